"""Running an operator on a tile whose labels each have means of their own.

An operator takes one set of means for a whole run. So each run serves one label, and its results at
other positions are dropped. A run starts at a position that is still pending, and takes every
position of that label that it covers. However many labels there are, a position then costs at most
one shortest run.
"""

from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, RUN, PixelType, Run, code, item_size

from .planes cimport Border, Rect, gather
from .tile cimport Tile

ctypedef fused label:
    uint8_t
    uint16_t
    uint32_t
    int8_t
    int16_t
    int32_t
    int64_t

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]


cdef inline Py_ssize_t n_positions(Tile tile) noexcept nogil:
    """Count the positions that the runs over a whole tile can cover."""
    return (tile.area.bottom - tile.area.top) * tile.pitch + BLOCK


cdef bint index_labels(Workspace workspace, const Job* job) noexcept nogil:
    """Fill `workspace.label_indices` for the tile. Return whether any of the labels is there."""
    cdef Rect area = workspace.tile.area
    cdef Py_ssize_t y, pitch = workspace.tile.pitch, width = area.right - area.left
    cdef PixelType kind = job.labels.kind
    cdef const char* row
    cdef int32_t* out
    cdef bint has_any = False
    gather(&job.labels, area, NO_BORDER, workspace.more_results, width)
    memset(workspace.label_indices, -1, 4 * n_positions(workspace.tile))
    for y in range(area.bottom - area.top):
        row = workspace.more_results + y * width * item_size(kind)
        out = workspace.label_indices + y * pitch
        if kind == PixelType.UINT8 or kind == PixelType.BOOL:
            has_any |= index_row(<const uint8_t*>row, job, width, out)
        elif kind == PixelType.UINT16:
            has_any |= index_row(<const uint16_t*>row, job, width, out)
        elif kind == PixelType.UINT32:
            has_any |= index_row(<const uint32_t*>row, job, width, out)
        elif kind == PixelType.INT8:
            has_any |= index_row(<const int8_t*>row, job, width, out)
        elif kind == PixelType.INT16:
            has_any |= index_row(<const int16_t*>row, job, width, out)
        elif kind == PixelType.INT32:
            has_any |= index_row(<const int32_t*>row, job, width, out)
        else:
            has_any |= index_row(<const int64_t*>row, job, width, out)
    return has_any


cdef inline bint index_row(
    const label* labels, const Job* job, Py_ssize_t n, int32_t* out
) noexcept nogil:
    """Write each label less the job's first, or -1 if it is not among the job's labels."""
    cdef uint64_t index, first = job.first_label, n_labels = job.n_labels
    cdef int32_t in_all = -1
    cdef Py_ssize_t x
    for x in range(n):
        index = <uint64_t><int64_t>labels[x] - first
        out[x] = <int32_t>index | -<int32_t>(index >= n_labels)
        in_all &= out[x]
    return in_all >= 0


cdef int32_t take_run(Workspace workspace, Run* run) noexcept nogil:
    """Find the next run from `run.start` on, and flag its label's positions in `run_flags`.

    Those positions are no longer pending. Return the label's index, or -1 if none is left.
    """
    cdef int32_t* pending = workspace.pending_labels
    cdef uint8_t* flags = workspace.run_flags
    cdef Py_ssize_t i, start = run.start, length = BLOCK
    cdef Py_ssize_t stop = n_positions(workspace.tile) - BLOCK
    while start < stop and pending[start] < 0:
        start += 1
    if start >= stop:
        return -1
    pending += start
    cdef int32_t index = pending[0]
    while length < RUN and start + length < stop and pending[length] == index:
        length += BLOCK
    for i in range(length):
        flags[i] = pending[i] == index
        pending[i] |= -<int32_t>(pending[i] == index)

    run.start = start
    run.first = workspace.tile.first_centre + start
    run.length = length
    return index


cdef Run start_runs(Workspace workspace) noexcept nogil:
    """Make every labelled position pending, and return a run for `take_run` to move on."""
    cdef Run run
    run.start = run.first = run.length = 0
    run.pitch = workspace.tile.pitch
    run.top = workspace.tile.area.top
    run.left = workspace.tile.area.left
    memcpy(workspace.pending_labels, workspace.label_indices, 4 * n_positions(workspace.tile))
    return run


cdef void add_by_label(
    Operator operator, Workspace workspace, Total* totals, Py_ssize_t n_reductions
) noexcept nogil:
    """Add the values that `workspace.keep` flags to `totals[label index * n_reductions]`."""
    cdef Run run = start_runs(workspace)
    cdef uint8_t* flags = workspace.run_flags
    cdef const uint8_t* keep
    cdef Total* total
    cdef Py_ssize_t i, count
    cdef int32_t index = take_run(workspace, &run)
    while index >= 0:
        keep = workspace.keep + run.start
        for i in range(run.length):
            flags[i] &= keep[i]
        count = kernels.count_flags(flags, run.length)
        if count:
            total = totals + index * n_reductions
            total.count += count
            operator.add_up(workspace.tile, &run, flags, total)
        index = take_run(workspace, &run)


cdef void compute_by_label(
    const Term* term, Workspace workspace, const double* label_means, Py_ssize_t n_reductions,
    char* out,
) noexcept nogil:
    """Write a term's code for each position, under its label's means. Others get the code 0."""
    cdef Run run = start_runs(workspace)
    cdef int k, size = (<Operator>term.operator).size
    cdef char* codes = workspace.run_codes
    cdef const uint8_t* flags = workspace.run_flags
    cdef int32_t index = take_run(workspace, &run)
    memset(out, 0, size * n_positions(workspace.tile))
    while index >= 0:
        for k in range(term.n_means):
            workspace.tile.means[k] = label_means[index * n_reductions + term.means[k]]
        (<Operator>term.operator).compute(workspace.tile, &run, codes)
        if size == 1:
            add_flagged(<const uint8_t*>codes, flags, run.length, <uint8_t*>out + run.start)
        elif size == 2:
            add_flagged(<const uint16_t*>codes, flags, run.length, <uint16_t*>out + run.start)
        else:
            add_flagged(<const uint32_t*>codes, flags, run.length, <uint32_t*>out + run.start)
        index = take_run(workspace, &run)


cdef inline void add_flagged(
    const code* codes, const uint8_t* flags, Py_ssize_t n, code* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] |= codes[i] & -<code>flags[i]
