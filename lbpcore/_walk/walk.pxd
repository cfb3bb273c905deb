from lbpcore._kernels.table cimport Total

from .job cimport Job, Outcome
from .plan cimport Plan
from .workspace cimport Workspace


cdef struct Windows:
    # Windows of one size. One starts at each pair of a top row and a left column, which ascend.
    const Py_ssize_t* tops
    const Py_ssize_t* lefts
    Py_ssize_t n_rows, n_cols, height, width


cdef Outcome walk(Plan plan, Workspace workspace, const Job* job) noexcept nogil
cdef Outcome take_image_means(Plan plan, Workspace workspace, const Job* job) noexcept nogil
cdef Outcome walk_windows(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows
) noexcept nogil
cdef Outcome conclude(Plan plan, const Total* totals, int kinds, double* means) noexcept nogil
