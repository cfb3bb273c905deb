"""The work on one tile.

`tiling.pyx` chooses where each tile lies. Here its pixels are loaded, and the plan's operators run
over them: `reduce_tile` adds their values to the totals from which means are made, and `code_tile`
hands their codes to the job's sink, which stores or counts them.
"""

from libc.stdint cimport int32_t
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, RUN, Patch, Run, ceil_div, item_size, whole_blocks

from . cimport deferring, labels, sinks
from .job cimport Sink
from .operators cimport size_for
from .plan cimport COSTLY, IMAGE_MEAN, REGION_MEAN, Output, Reduction, is_among, within
from .planes cimport Border, gather, is_empty, overlap

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]


cdef void place_tile(Plan plan, Workspace workspace, Rect centres) noexcept nogil:
    """Move the workspace's tile. Its pixels are loaded when a term first needs them."""
    workspace.tile.place(centres, plan.halo, plan.reduction_kinds & COSTLY)
    workspace.loader.loaded = NULL


cdef Outcome reduce_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil:
    """Add the reductions that a job asks for to its totals, over some whole rows of the tile."""
    cdef const Reduction* reduction
    cdef const Reduction* flagged = NULL  # `workspace.keep` is set for this one.
    cdef Outcome outcome
    cdef Py_ssize_t i, n_kept = 0
    cdef Rect centres
    for i in range(plan.n_reductions):
        reduction = &plan.reductions[i]
        centres = overlap(area, within(reduction.margin, job.image.height, job.image.width))
        if is_empty(centres) or not is_among(reduction.kind, job.reduction_kinds):
            continue
        outcome = load(plan, workspace, job, &reduction.term)
        if outcome:
            return outcome
        if not flagged or not cover_the_same(flagged, reduction):
            n_kept = flag_reduced(workspace, job, reduction, area, centres)
            flagged = reduction
        if job.n_labels > 1:
            labels.add_by_label(<Operator>reduction.term.operator, workspace, job.totals + i,
                                plan.n_reductions)
            continue
        job.totals[i].count += n_kept
        apply(<Operator>reduction.term.operator, workspace.tile, area, NULL, workspace.keep,
              &job.totals[i])
    return Outcome.DONE


cdef inline bint cover_the_same(const Reduction* a, const Reduction* b) noexcept nogil:
    """Tell whether two reductions always add up the same centres."""
    cdef int axis
    for axis in range(2):
        if (a.margin[axis] != b.margin[axis] or a.term.reach[axis] != b.term.reach[axis]
                or a.term.source.border[axis] != b.term.source.border[axis]):
            return False
    return a.kind == b.kind and a.term.source.number == b.term.source.number


cdef Py_ssize_t flag_reduced(
    Workspace workspace, const Job* job, const Reduction* reduction, Rect area, Rect centres
) noexcept nogil:
    """Set `workspace.keep`, over some whole rows, to those `centres` that a reduction adds up.

    Return how many they are.
    """
    cdef uint8_t* keep = workspace.keep + row_start(workspace.tile, area.top)
    cdef Py_ssize_t n = n_positions(workspace.tile, area)
    # Totals read whole runs, so every position that is not a centre has to be cleared.
    memset(keep, 0, n + BLOCK)
    flag_centres(workspace, job, centres, not reduction.kind & IMAGE_MEAN)
    if workspace.loader.has_missing:
        workspace.loader.drop_near_missing(workspace.tile, reduction.term.reach, workspace.keep)
    if job.n_labels == 1:
        labels.drop_unlabelled(workspace)
    return kernels.count_flags(keep, whole_blocks(n))


cdef Outcome code_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil:
    """Compute every output over some whole rows of the tile, and hand each to the job's sink."""
    cdef const Output* output
    cdef const Term* term
    cdef Outcome outcome
    cdef Py_ssize_t i, j
    cdef uint8_t* keep  # It stays NULL while every centre counts.
    cdef Rect centres
    for i in range(plan.n_outputs):
        output = &plan.outputs[i]
        centres = overlap(area, within(output.margin, job.image.height, job.image.width))
        if is_empty(centres):
            continue
        keep = NULL
        if job.sink == Sink.KEPT or job.mask.data:
            keep = flag_centres(workspace, job, centres, True)
        for j in range(output.first_term, output.stop_term):
            term = &plan.terms[j]
            outcome = load(plan, workspace, job, term)
            if outcome:
                return outcome
            if workspace.loader.has_missing:
                if not keep:
                    keep = flag_centres(workspace, job, centres, False)
                workspace.loader.drop_near_missing(workspace.tile, term.reach, keep)
            if job.sink != Sink.FILTERED and job.sink != Sink.KEPT:
                join_codes(plan, workspace, job, output, term, area)
        deliver(plan, workspace, job, output, centres, keep)
        if workspace.tolerance and term.means_kind & COSTLY:
            set_means(workspace.tile, term, job.means, 1 + workspace.tolerance)
            apply(<Operator>term.operator, workspace.tile, area, workspace.more_results, NULL, NULL)
            deferring.defer_differing(plan, workspace, job, i, centres, keep)
    return Outcome.DONE


cdef inline Py_ssize_t row_start(Tile tile, Py_ssize_t row) noexcept nogil:
    """Find the position of an image row's first centre, counted from the tile's first."""
    return (row - tile.area.top) * tile.pitch


cdef inline Py_ssize_t n_positions(Tile tile, Rect area) noexcept nogil:
    """Count the positions from an area's first centre to its last, with the halo between rows."""
    return (area.bottom - area.top - 1) * tile.pitch + area.right - area.left


cdef uint8_t* flag_centres(
    Workspace workspace, const Job* job, Rect centres, bint heeds_mask
) noexcept nogil:
    """Set `workspace.keep` for an area of the tile, to the mask or else to 1, and return it."""
    cdef Py_ssize_t y, pitch = workspace.tile.pitch
    cdef uint8_t* corner = workspace.keep + row_start(workspace.tile, centres.top)
    corner += centres.left - workspace.tile.area.left
    if heeds_mask and job.mask.data:
        gather(&job.mask, centres, NO_BORDER, corner, pitch)
    else:
        for y in range(centres.bottom - centres.top):
            memset(corner + y * pitch, 1, centres.right - centres.left)
    return workspace.keep


cdef void join_codes(
    Plan plan, Workspace workspace, const Job* job, const Output* output, const Term* term,
    Rect area,
) noexcept nogil:
    """Compute a term's codes, and join them to its output's codes in `workspace.results`."""
    cdef int size = size_for(output.n_bins)
    cdef int own_size = (<Operator>term.operator).size
    cdef bint is_first = term == &plan.terms[output.first_term]
    cdef bint is_direct = is_first and own_size == size
    cdef char* own_codes = workspace.results if is_direct else workspace.more_results
    cdef Py_ssize_t start = row_start(workspace.tile, area.top)
    cdef bint is_by_label = job.label_means and term.means_kind & REGION_MEAN

    if is_by_label and job.n_labels > 1:
        labels.compute_by_label(term, workspace, job.label_means, plan.n_reductions, own_codes)
    else:
        set_means(workspace.tile, term, job.label_means if is_by_label else job.means,
                  1 - workspace.tolerance if term.means_kind & COSTLY else 1)
        apply(<Operator>term.operator, workspace.tile, area, own_codes, NULL, NULL)
    if not is_direct:
        kernels.join(own_codes + start * own_size, own_size,
                     0 if is_first else (<Operator>term.operator).n_bins,
                     n_positions(workspace.tile, area), workspace.results + start * size, size)


cdef void apply(
    Operator operator, Tile tile, Rect area, char* out, const uint8_t* keep, Total* total
) noexcept nogil:
    """Run an operator over some whole rows of a tile.

    Its results go to `out`, where they lie as the tile's pixels do. If there is a `total`, those
    that `keep` flags are added to it instead.
    """
    cdef Py_ssize_t piece, y, x
    cdef Py_ssize_t height = area.bottom - area.top
    cdef Py_ssize_t width = area.right - area.left
    cdef Run run
    run.pitch = tile.pitch
    run.top = tile.area.top
    run.left = tile.area.left
    # Unless the halo is wide, running straight through it beats stopping at the end of each row.
    if tile.pitch <= whole_blocks(width) + 16:
        height = 1
        width = n_positions(tile, area)
    for y in range(height):
        for piece in range(ceil_div(width, RUN)):
            x = piece * RUN
            run.start = row_start(tile, area.top + y) + x
            run.first = tile.first_centre + run.start
            run.length = whole_blocks(min(RUN, width - x))
            if total:
                operator.add_up(tile, &run, keep + run.start, total)
            else:
                operator.compute(tile, &run, out + run.start * operator.size)


cdef void deliver(
    Plan plan, Workspace workspace, const Job* job, const Output* output, Rect centres,
    const uint8_t* keep,
) noexcept nogil:
    """Hand an output's codes for an area of the tile to the job's sink."""
    cdef Patch whole = Patch(
        workspace.results, keep, size_for(output.n_bins), 0, 0, workspace.tile.pitch
    )
    if job.sink == Sink.FILTERED:
        whole.size = item_size(workspace.tile.kind)
        whole.codes = workspace.tile.pixels + workspace.tile.first_centre * whole.size
    elif job.sink == Sink.KEPT:
        whole.size = 1
        whole.codes = <const char*>keep
    cdef Patch patch = sinks.part_of(&whole, workspace.tile.area, centres)
    if job.out.data:
        sinks.store(job, centres, &patch)
        return

    cdef sinks.Counts counts = sinks.Counts(
        job.counts + output.first_bin, output.n_bins, plan.n_bins
    )
    cdef const int32_t* indices
    if job.sink == Sink.CELLS:
        sinks.count_cells(job, centres, &patch, counts, workspace.more_results)
    elif job.label_means:
        indices = workspace.label_indices + (patch.codes - whole.codes) // patch.size
        kernels.count_labelled(&patch, indices, 4, patch.pitch, job.n_labels, counts.stride,
                               counts.first, False)
    else:
        sinks.count_labelled(job, centres, &patch, counts, workspace.more_results)
