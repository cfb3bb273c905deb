cimport cython
from libc.stdint cimport int64_t, uint8_t

from lbpcore._walk.job cimport Job, Outcome
from lbpcore._walk.plan cimport Plan
from lbpcore._walk.planes cimport Plane
from lbpcore._walk.tile cimport Buffers
from lbpcore._walk.workspace cimport Workspace

from .spacing cimport Spacing


cdef struct Span:
    # Some consecutive windows along one axis. Window k is the sum of the cells from `starts[k]` to
    # `stops[k]`, which lie between the `edges`.
    Spacing spacing
    Py_ssize_t first, count, n_cells
    Py_ssize_t* first_pixels
    Py_ssize_t* edges
    Py_ssize_t* starts
    Py_ssize_t* stops


@cython.final
cdef class WindowCounter(Buffers):
    cdef Plan plan
    cdef Workspace workspace
    cdef Span rows, cols
    cdef int64_t* counts  # (window, bin)
    cdef uint8_t* is_covered  # for each window
    cdef int64_t* cells  # (row, column, bin), which are 0 between calls
    cdef int64_t* sums  # of the cells above each edge

    cdef Span new_span(self, Spacing spacing, Py_ssize_t most_windows)
    cdef Py_ssize_t find_covered(self, const Plane* mask, double min_coverage) noexcept nogil
    cdef Outcome count(self, const Job* given) noexcept nogil
    cdef void count_mask(self, const Plane* mask) noexcept nogil
    cdef void sum_cells(self, Py_ssize_t n_bins) noexcept nogil


cdef void place(Span* span, Py_ssize_t length, Py_ssize_t first, Py_ssize_t most) noexcept nogil
