from libc.stdint cimport uint8_t

from .job cimport Job
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef void defer_differing(
    Plan plan, Workspace workspace, const Job* job, Py_ssize_t output_index, Rect centres,
    const uint8_t* keep,
) noexcept nogil
cdef void count_deferred(Plan plan, Workspace workspace, const double* means) noexcept nogil
