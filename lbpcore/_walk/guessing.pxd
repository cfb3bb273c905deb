from libc.stdint cimport int64_t

from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef double tolerance_for(Plan plan, Rect region, Py_ssize_t n_cells) noexcept nogil
cdef Outcome add_samples(Plan plan, Workspace workspace, const Job* job, Rect region) noexcept nogil
cdef Outcome count_provisionally(
    Plan plan, Workspace workspace, const Job* job, int kinds, double tolerance
) noexcept nogil
cdef bint was_close_enough(
    Plan plan, const double* guesses, const double* means, double tolerance
) noexcept nogil
cdef void finish_counts(
    Plan plan, Workspace workspace, const double* means, Py_ssize_t n_cells, int64_t* counts
) noexcept nogil
