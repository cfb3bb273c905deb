from lbpcore._kernels.table cimport Total

from .job cimport Job, Outcome
from .plan cimport Plan, Workspace


cdef Outcome walk(Plan plan, Workspace workspace, Job* job) noexcept nogil
cdef Outcome conclude(Plan plan, const Total* totals, double* means) noexcept nogil
