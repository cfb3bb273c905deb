"""Running an operator on a tile whose labels each have means of their own.

An operator takes one set of means for a whole run. So each run serves one label, and its results at
other positions are dropped. A run starts at a position that is still pending, and takes every
position of that label that it covers. However many labels there are, a position then costs at most
one shortest run.

A small object would waste most of each run on a wide tile. So where the labels are compact, the
walk first narrows the tile to each one's bounding box.
"""

from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, RUN, Run, code, item_size

from .planes cimport Border, Rect, gather, place_in
from .sinks cimport can_read_in_place
from .tile cimport Tile
from .workspace cimport MOST_LABEL_BOXES, LabelBox

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]


cdef inline Py_ssize_t n_positions(Tile tile) noexcept nogil:
    """Count the positions that the runs over a whole tile can cover."""
    return (tile.area.bottom - tile.area.top) * tile.pitch + BLOCK


cdef bint index_labels(Workspace workspace, const Job* job) noexcept nogil:
    """Fill `workspace.label_indices` for the tile. Return whether any of the labels is there."""
    cdef Rect area = workspace.tile.area
    cdef Py_ssize_t y, pitch = workspace.tile.pitch, width = area.right - area.left
    cdef int size = item_size(job.labels.kind)
    cdef const char* rows = place_in(&job.labels, area.top, area.left)
    cdef Py_ssize_t row_stride = job.labels.row_stride
    cdef bint has_any = False
    if not can_read_in_place(&job.labels):
        gather(&job.labels, area, NO_BORDER, workspace.more_results, width)
        rows = workspace.more_results
        row_stride = width * size
    memset(workspace.label_indices, -1, 4 * n_positions(workspace.tile))
    for y in range(area.bottom - area.top):
        has_any |= kernels.index_labels(rows + y * row_stride, job.labels.kind, width,
                                        job.first_label, job.n_labels,
                                        workspace.label_indices + y * pitch)
    if has_any and job.counted_labels:
        return drop_counted(workspace, job.counted_labels)
    return has_any


cdef bint drop_counted(Workspace workspace, const uint8_t* is_counted) noexcept nogil:
    """Take the labels that are counted already out of the tile. Return whether any is left."""
    cdef int32_t* indices = workspace.label_indices
    cdef int32_t bits_in_all = -1
    cdef Py_ssize_t i
    for i in range(n_positions(workspace.tile)):
        indices[i] |= -<int32_t>is_counted[max(indices[i], 0)]
        bits_in_all &= indices[i]
    return bits_in_all >= 0


cdef void drop_unlabelled(Workspace workspace) noexcept nogil:
    """Clear `workspace.keep` wherever the tile has none of the job's labels."""
    cdef const int32_t* indices = workspace.label_indices
    cdef uint8_t* keep = workspace.keep
    cdef Py_ssize_t i, n = n_positions(workspace.tile)
    for i in range(n):
        keep[i] &= indices[i] >= 0


cdef Py_ssize_t find_label_boxes(Workspace workspace) noexcept nogil:
    """Fill `workspace.label_boxes` from the tile's label indices, and return their number.

    Return 0 if the labels are so many or so scattered that their boxes would not repay a visit.
    """
    cdef Rect tile = workspace.tile.area
    cdef LabelBox* boxes = workspace.label_boxes
    cdef int16_t slots[2 * MOST_LABEL_BOXES]  # This hash table leads from an index to its box.
    cdef const int32_t* row
    cdef Rect* area
    cdef Py_ssize_t y, slot, start, stop, n_boxes = 0
    cdef Py_ssize_t width = tile.right - tile.left
    memset(slots, -1, sizeof(slots))
    for y in range(tile.top, tile.bottom):
        row = workspace.label_indices + (y - tile.top) * workspace.tile.pitch
        stop = 0
        while stop < width:
            start = stop
            stop = end_of_stretch(row, start, width)
            if row[start] < 0:
                continue
            slot = row[start] % (2 * MOST_LABEL_BOXES)
            while slots[slot] >= 0 and boxes[slots[slot]].index != row[start]:
                slot = (slot + 1) % (2 * MOST_LABEL_BOXES)
            if slots[slot] < 0:
                if n_boxes == MOST_LABEL_BOXES:
                    return 0
                slots[slot] = n_boxes
                boxes[n_boxes] = LabelBox(row[start], Rect(y, y, tile.right, tile.left))
                n_boxes += 1
            area = &boxes[slots[slot]].area
            area.bottom = y + 1
            area.left = min(area.left, tile.left + start)
            area.right = max(area.right, tile.left + stop)

    cdef Py_ssize_t i, covered = 0
    for i in range(n_boxes):
        area = &boxes[i].area
        covered += (area.bottom - area.top) * (area.right - area.left)
    return n_boxes if covered <= 3 * (tile.bottom - tile.top) * width else 0


cdef inline bint has_index(const int32_t* indices, int32_t index) noexcept nogil:
    """Tell whether an index occurs among the next BLOCK."""
    cdef int32_t found = 0
    cdef Py_ssize_t i
    for i in range(BLOCK):
        found |= indices[i] == index
    return found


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
    while length < RUN and start + length < stop and has_index(pending + length, index):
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
