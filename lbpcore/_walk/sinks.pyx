"""Storing or counting a patch of codes that covers an area of the image."""

from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from libc.stdint cimport uint32_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport PixelType, item_size

from .job cimport Sink
from .planes cimport Border, gather, overlap, place_in

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]
cdef Py_ssize_t SMALL_CELL = 600  # A cell of fewer pixels does not repay a call of its own.


cdef void store(const Job* job, Rect area, const Patch* patch) noexcept nogil:
    """Copy a patch to its place in `job.out`."""
    cdef char* out = place_in(&job.out, area.top - job.out_top, area.left - job.out_left)
    cdef Py_ssize_t y
    if job.sink != Sink.FILTERED:
        kernels.store_codes(patch, job.out.kind, out, job.out.row_stride, job.out.col_stride)
        return
    for y in range(patch.height):
        kernels.pick(patch.codes + y * patch.pitch * patch.size, patch.size, patch.size,
                     patch.width, out + y * job.out.row_stride)


cdef void count_cells(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil:
    """Add a patch to the counts of the cells that it overlaps. `spare` has room for a row."""
    cdef Py_ssize_t first_row = cell_of(area.top, &job.rows)
    cdef Py_ssize_t first_col = cell_of(area.left, &job.cols)
    cdef Py_ssize_t i, j, x, n_rows = cell_of(area.bottom - 1, &job.rows) + 1 - first_row
    cdef Py_ssize_t n_cols = cell_of(area.right - 1, &job.cols) + 1 - first_col
    cdef bint are_small = n_cols > 1 and patch.height * patch.width < SMALL_CELL * n_rows * n_cols
    cdef uint32_t* cell_at = <uint32_t*>spare
    cdef int64_t* in_row
    cdef Patch piece
    cdef Rect cell
    if are_small:  # A row of small cells is counted as labels would be.
        for j in range(n_cols):
            for x in range(max(edge(&job.cols, first_col + j), area.left),
                           min(edge(&job.cols, first_col + j + 1), area.right)):
                cell_at[x - area.left] = j
    for i in range(first_row, first_row + n_rows):
        in_row = counts.first + (i * job.cols.number + first_col) * counts.stride
        cell = Rect(edge(&job.rows, i), edge(&job.rows, i + 1), area.left, area.right)
        if are_small:
            piece = part_of(patch, area, overlap(area, cell))
            kernels.count_labelled(&piece, cell_at, 4, 0, n_cols, counts.stride, in_row, False)
            continue
        for j in range(n_cols):
            cell.left = edge(&job.cols, first_col + j)
            cell.right = edge(&job.cols, first_col + j + 1)
            piece = part_of(patch, area, overlap(area, cell))
            kernels.count(&piece, counts.n_bins, in_row + j * counts.stride)


cdef void count_labelled(
    const Job* job, Rect area, const Patch* patch, Counts counts, void* spare
) noexcept nogil:
    """Add a patch to the counts of its pixels' labels. `spare` has room for a tile of labels."""
    cdef int size = item_size(job.labels.kind)
    cdef const void* labels = place_in(&job.labels, area.top, area.left)
    cdef Py_ssize_t pitch = job.labels.row_stride // size
    if not can_read_in_place(&job.labels):
        gather(&job.labels, area, NO_BORDER, spare, patch.pitch)
        labels = spare
        pitch = patch.pitch
    # Read as unsigned, a negative label of a narrow type must not pass for a high one.
    cdef Py_ssize_t n_labels = job.n_labels
    if job.labels.kind >= PixelType.INT8 and size < 8:
        n_labels = min(n_labels, 1LL << (8 * size - 1))
    cdef void* first = counts.first
    if job.has_narrow_counts:
        first = <uint32_t*>job.counts + (counts.first - job.counts)
    if job.counts_lock:
        PyThread_acquire_lock(job.counts_lock, WAIT_LOCK)
    kernels.count_labelled(patch, labels, size, pitch, n_labels, counts.stride, first,
                           job.has_narrow_counts)
    if job.counts_lock:
        PyThread_release_lock(job.counts_lock)
