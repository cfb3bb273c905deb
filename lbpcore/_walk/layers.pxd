from libc.stdint cimport int64_t

from lbpcore._kernels.table cimport Stretch, Total

from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef bint fits(Plan plan, Workspace workspace, Rect area) noexcept nogil
cdef double share_under_mask(Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef bint prepare(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef void make_room(Plan plan, Workspace workspace, Py_ssize_t n) noexcept nogil
cdef void gather(
    Workspace workspace, const Stretch* stretches, Py_ssize_t n_stretches, Py_ssize_t start
) noexcept nogil
cdef void add_up(
    Plan plan, Workspace workspace, Py_ssize_t start, Py_ssize_t stop, Total* totals
) noexcept nogil
cdef Outcome count(
    Plan plan, Workspace workspace, Py_ssize_t n, const Total* totals, int64_t* counts
) noexcept nogil
