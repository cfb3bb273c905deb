from libc.stdint cimport int64_t

from lbpcore._kernels.table cimport Patch, item_size

from .job cimport Axis, Job, edge
from .planes cimport Plane, Rect


cdef struct Counts:
    # One output's bins within the job's counts. `stride` leads from one region's to the next.
    int64_t* first
    Py_ssize_t n_bins, stride


cdef void store(const Job* job, Rect area, const Patch* patch) noexcept nogil
cdef void count_cells(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil
cdef void count_labelled(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil


cdef inline bint can_read_in_place(const Plane* labels) noexcept nogil:
    """Tell whether a kernel can read each row of labels where it lies. Booleans can be any byte."""
    cdef int size = item_size(labels.kind)
    cdef bint is_aligned = (<size_t>labels.data | labels.row_stride) % size == 0
    return size > 1 and labels.col_stride == size and is_aligned and not labels.swapped


cdef inline Py_ssize_t cell_of(Py_ssize_t index, const Axis* axis) noexcept nogil:
    """Find the cell that holds a row or a column."""
    cdef Py_ssize_t middle, low = 0, high = axis.number
    while high - low > 1:
        middle = (low + high) // 2
        if edge(axis, middle) <= index:
            low = middle
        else:
            high = middle
    return low


cdef inline Patch part_of(const Patch* patch, Rect whole, Rect part) noexcept nogil:
    """Cut a part out of a patch that covers the area `whole`."""
    cdef Py_ssize_t start = (part.top - whole.top) * patch.pitch + part.left - whole.left
    cdef Patch piece = patch[0]
    piece.height = part.bottom - part.top
    piece.width = part.right - part.left
    piece.codes += start * patch.size
    if piece.keep:
        piece.keep += start
    return piece
