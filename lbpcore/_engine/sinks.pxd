from libc.stdint cimport int64_t

from lbpcore._kernels.table cimport Patch

from .job cimport Job
from .planes cimport Rect


cdef struct Counts:
    # One output's bins within the job's counts.
    int64_t* first
    Py_ssize_t n_bins, stride


cdef void store(const Job* job, Rect area, const Patch* patch) noexcept nogil
cdef void count_cells(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil
cdef void count_labelled(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil


cdef inline Patch part_of(const Patch* patch, Rect whole, Rect part) noexcept nogil:
    cdef Py_ssize_t start = (part.top - whole.top) * patch.pitch + part.left - whole.left
    cdef Patch piece = patch[0]
    piece.height, piece.width = part.bottom - part.top, part.right - part.left
    piece.codes += start * patch.size
    if piece.keep:
        piece.keep += start
    return piece
