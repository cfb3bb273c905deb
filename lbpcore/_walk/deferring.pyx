"""Setting aside the pixels whose codes depend on a mean that is not known exactly yet.

The list in `workspace.deferred` is a sequence of groups. Each is a header, and then what its
operator needs to compute the codes of some pixels of one cell.
"""

from libc.stdint cimport int32_t, int64_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport RUN, ceil_div

from .job cimport edge
from .operators cimport Operator
from .plan cimport Output, Term
from .planes cimport overlap
from .sinks cimport cell_of
from .workspace cimport LARGE_ROOM

cdef enum:
    WIDEST_VECTOR = 16  # The kernels take whole vectors of float32.
    PIECE = RUN >> 1  # of a row, searched at a time

cdef struct DeferredGroup:
    const Term* term
    int64_t* counts  # These are the bins of the pixels' cell.
    Py_ssize_t n_pixels


cdef void defer_differing(
    Plan plan, Workspace workspace, const Job* job, Py_ssize_t output_index, Rect centres,
    const uint8_t* keep,
) noexcept nogil:
    """Defer the pixels whose code under the lowest means differs from that under the highest.

    Those one-byte codes are in `workspace.results` and `workspace.more_results`. The first have
    been counted, so a deferred pixel is taken out of the counts again.
    """
    cdef const Output* output = &plan.outputs[output_index]
    cdef DeferredGroup group = DeferredGroup(&plan.terms[output.first_term], NULL, 0)
    cdef Py_ssize_t i, j
    cdef Rect cell
    for i in range(cell_of(centres.top, &job.rows), cell_of(centres.bottom - 1, &job.rows) + 1):
        for j in range(cell_of(centres.left, &job.cols), cell_of(centres.right - 1, &job.cols) + 1):
            cell = Rect(edge(&job.rows, i), edge(&job.rows, i + 1),
                        edge(&job.cols, j), edge(&job.cols, j + 1))
            group.counts = job.counts + (i * job.cols.number + j) * plan.n_bins + output.first_bin
            defer_in_cell(workspace, group, overlap(centres, cell), keep)


cdef void defer_in_cell(
    Workspace workspace, DeferredGroup group, Rect centres, const uint8_t* keep
) noexcept nogil:
    """Do `defer_differing` within one cell."""
    cdef Rect tile = workspace.tile.area
    cdef Py_ssize_t width = centres.right - centres.left
    cdef int32_t positions[RUN + 1]
    cdef Py_ssize_t y, piece, start, length
    cdef Py_ssize_t n = 0
    for y in range(centres.top, centres.bottom):
        for piece in range(ceil_div(width, PIECE)):
            start = (y - tile.top) * workspace.tile.pitch + centres.left - tile.left + PIECE * piece
            length = min(PIECE, width - PIECE * piece)
            n += kernels.list_differences(workspace.results, workspace.more_results, keep, start,
                                          start + length, positions + n)
            if n > RUN - PIECE:
                append_group(workspace, group, positions, n)
                n = 0
    if n:
        append_group(workspace, group, positions, n)


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n_pixels) noexcept nogil:
    return ceil_div(n_pixels, WIDEST_VECTOR) * WIDEST_VECTOR


cdef inline Py_ssize_t group_bytes(const DeferredGroup* group) noexcept nogil:
    cdef Py_ssize_t each = (<Operator>group.term.operator).n_deferred_bytes
    return sizeof(DeferredGroup) + whole_vectors(group.n_pixels) * each


cdef void append_group(
    Workspace workspace, DeferredGroup group, int32_t* positions, Py_ssize_t n
) noexcept nogil:
    """Add the pixels at n positions of the tile to the list, or note that it is full."""
    cdef const uint8_t* counted = <const uint8_t*>workspace.results
    cdef DeferredGroup* header = <DeferredGroup*>&workspace.deferred[workspace.deferred_bytes]
    cdef Py_ssize_t i
    group.n_pixels = n
    if workspace.deferred_bytes + group_bytes(&group) > LARGE_ROOM:
        workspace.has_overflowed = True
        return
    workspace.deferred_bytes += group_bytes(&group)
    header[0] = group
    for i in range(n):
        group.counts[counted[positions[i]]] -= 1
    for i in range(n, whole_vectors(n)):
        positions[i] = positions[0]
    (<Operator>group.term.operator).defer(workspace.tile, positions, whole_vectors(n),
                                          <char*>(header + 1))


cdef void count_deferred(Plan plan, Workspace workspace, const double* means) noexcept nogil:
    """Count every pixel of the list, now that the plan's true means are known."""
    cdef uint8_t* codes = <uint8_t*>workspace.results
    cdef const DeferredGroup* group
    cdef Py_ssize_t i, done = 0
    while done < workspace.deferred_bytes:
        group = <const DeferredGroup*>(workspace.deferred + done)
        for i in range(group.term.n_means):
            workspace.tile.means[i] = means[group.term.means[i]]
        (<Operator>group.term.operator).compute_deferred(
            <const char*>(group + 1), whole_vectors(group.n_pixels), workspace.tile.means, codes
        )
        for i in range(group.n_pixels):
            group.counts[codes[i]] += 1
        done += group_bytes(group)
