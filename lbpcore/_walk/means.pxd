from lbpcore._kernels.table cimport Total

from .job cimport Outcome
from .plan cimport Plan


cdef Outcome conclude(Plan plan, const Total* totals, int kinds, double* means) noexcept nogil
