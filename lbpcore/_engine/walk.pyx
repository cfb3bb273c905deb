"""The one walk: cut an image into tiles, run a plan's operators on each, and feed a sink."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memchr, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    BLOCK,
    RUN,
    Patch,
    PixelType,
    Run,
    ceil_div,
    item_size,
    whole_blocks,
)

from . cimport sinks
from .job cimport Sink, new_job
from .operators cimport Operator, size_for
from .plan cimport Output, Term, within
from .planes cimport Border, Rect, contains, gather, grown, is_empty, overlap, place_in, whole_of
from .tile cimport Tile

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]


cdef Outcome walk(Plan plan, Workspace workspace, Job* job) noexcept nogil:
    cdef Rect area = overlap(job.area, within(plan.margin, job.image.height, job.image.width))
    cdef Py_ssize_t width = area.right - area.left, widest = plan.tile_width
    cdef Py_ssize_t across, tile_height, tile_width, row, col
    cdef Outcome outcome = Outcome.DONE
    cdef Rect centres
    if is_empty(area):
        return outcome
    if plan.reductions is not None and not job.means and not job.next_tile:
        outcome = take_means(plan, workspace, job)
    # Column-major images are read faster in tall tiles.
    if llabs(job.image.row_stride) < llabs(job.image.col_stride):
        widest = min(widest, max(254, 4 * plan.reach[1]))
    across = ceil_div(width, widest)
    tile_width = ceil_div(width, across)
    across = ceil_div(width, tile_width)
    tile_height = max(plan.tile_height, plan.tile_area // (tile_width + 2 * plan.reach[1] + 8))

    while not outcome and job.next_tile < across * ceil_div(area.bottom - area.top, tile_height):
        if job.budget < 0:
            return Outcome.PAUSED
        row = area.top + job.next_tile // across * tile_height
        col = area.left + job.next_tile % across * tile_width
        centres = overlap(area, Rect(row, row + tile_height, col, col + tile_width))
        job.next_tile += 1
        job.budget -= plan.cost * (centres.bottom - row) * (centres.right - col)
        if job.mask.data and plan.heeds_mask:
            centres = trim_to_mask(job, area, centres, <uint8_t*>workspace.loader.pixels)
        if not is_empty(centres) and not store_in_place(plan, job, centres):
            workspace.tile.place(centres, plan.halo)
            outcome = visit(plan, workspace, job)
    return outcome


cdef Outcome take_means(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Take the means of the whole image, into the workspace."""
    cdef Job before = new_job(Sink.TOTALS, whole_of(&job.image))
    before.image, before.mask, before.nodata = job.image, job.mask, job.nodata
    before.totals, before.budget = workspace.totals, INFINITY
    memset(workspace.totals, 0, plan.reductions.n_outputs * sizeof(Total))
    return (walk(plan.reductions, workspace, &before)
            or conclude(plan, workspace.totals, workspace.means))


cdef Outcome conclude(Plan plan, const Total* totals, double* means) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(plan.reductions.n_outputs):
        means[i] = (<Operator>plan.reductions.terms[i].operator).conclude(&totals[i])
        if not isfinite(means[i]):
            return Outcome.OVERFLOW
        if i >= plan.n_means and means[i]:
            return Outcome.OTHER_SCALE
    return Outcome.DONE


cdef Rect trim_to_mask(const Job* job, Rect area, Rect centres, uint8_t* spare) noexcept nogil:
    """Shrink a tile to the mask's bounding box.

    A tile at the edge answers for the margin beside it, so that a NaN there is still seen.
    """
    cdef Rect seen = Rect(
        job.area.top if centres.top == area.top else centres.top,
        job.area.bottom if centres.bottom == area.bottom else centres.bottom,
        job.area.left if centres.left == area.left else centres.left,
        job.area.right if centres.right == area.right else centres.right,
    )
    cdef Py_ssize_t y, width = seen.right - seen.left
    cdef uint8_t* columns = spare
    cdef uint8_t* rows = columns + width
    cdef Rect box = Rect(seen.bottom, seen.top, seen.left, seen.right)
    memset(columns, 0, width)
    gather(&job.mask, seen, NO_BORDER, rows, width)
    for y in range(seen.top, seen.bottom):
        if memchr(rows, 1, width):
            box.top, box.bottom = min(box.top, y), y + 1
            kernels.merge_flags(columns, rows, width, columns)
        rows += width
    if is_empty(box):
        return box
    while not columns[box.left - seen.left]:
        box.left += 1
    while not columns[box.right - seen.left - 1]:
        box.right -= 1
    return overlap(centres, Rect(
        min(box.top, centres.bottom - 1), max(box.bottom, centres.top + 1),
        min(box.left, centres.right - 1), max(box.right, centres.left + 1),
    ))


cdef bint store_in_place(Plan plan, const Job* job, Rect centres) noexcept nogil:
    """The quickest operators take little longer than a copy, so they go from array to array."""
    cdef Py_ssize_t y, width = centres.right - centres.left
    if not (job.sink == Sink.STORE and plan.outputs[0].stop_term == 1 and not plan.depth
            and job.image.kind == job.out.kind == PixelType.UINT8 and width >= BLOCK
            and job.image.col_stride == job.out.col_stride == 1
            and contains(whole_of(&job.image), grown(centres, plan.halo[0], plan.halo[1]))):
        return False
    for y in range(centres.top, centres.bottom):
        if not (<Operator>plan.terms[0].operator).read_in_place(
            <const uint8_t*>place_in(&job.image, y, centres.left), job.image.row_stride, width,
            <uint8_t*>place_in(&job.out, y - job.out_top, centres.left - job.out_left),
        ):
            return False
    return True


cdef Outcome visit(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Compute every output on the placed tile."""
    cdef const double* means = job.means if job.means else workspace.means
    cdef const Output* output
    cdef const Term* term
    cdef Py_ssize_t i, j, k
    cdef Outcome outcome
    cdef uint8_t* keep
    cdef Rect area
    workspace.loader.loaded = NULL
    for i in range(plan.n_outputs):
        output, keep = &plan.outputs[i], NULL
        area = within(output.margin, job.image.height, job.image.width)
        area = overlap(workspace.tile.area, area)
        if is_empty(area):
            continue
        if job.sink == Sink.TOTALS or job.sink == Sink.KEPT or job.mask.data:
            keep = choose(workspace, job, area, output.heeds_mask)
        for j in range(output.first_term, output.stop_term):
            term = &plan.terms[j]
            outcome = workspace.loader.load(workspace.tile, job, &term.source, plan.reach,
                                            plan.is_strict)
            if outcome:
                return outcome
            if workspace.loader.has_missing:
                keep = keep if keep else choose(workspace, job, area, False)
                workspace.loader.drop_near_missing(workspace.tile, term.reach, keep)
            for k in range(term.n_means):
                workspace.tile.means[k] = means[term.means[k]]
            if job.sink == Sink.TOTALS:
                apply(<Operator>term.operator, workspace.tile, NULL, keep, &job.totals[i])
            elif job.sink != Sink.FILTERED and job.sink != Sink.KEPT:
                add_codes(<Operator>term.operator, workspace, output, j == output.first_term)
        deliver(plan, workspace, job, output, area, keep)
    return Outcome.DONE


cdef inline Py_ssize_t n_positions(Tile tile) noexcept nogil:
    """From the first centre to the last."""
    return (tile.area.bottom - tile.area.top - 1) * tile.pitch + tile.area.right - tile.area.left


cdef uint8_t* choose(Workspace workspace, const Job* job, Rect area, bint by_mask) noexcept nogil:
    """Flag the positions to keep: the centres in the area, or those of them in the mask."""
    cdef Py_ssize_t y, pitch = workspace.tile.pitch
    cdef uint8_t* corner = (workspace.keep + (area.top - workspace.tile.area.top) * pitch
                            + area.left - workspace.tile.area.left)
    if job.sink == Sink.TOTALS:  # it reads whole runs
        memset(workspace.keep, 0, n_positions(workspace.tile) + BLOCK)
    if by_mask and job.mask.data:
        gather(&job.mask, area, NO_BORDER, corner, pitch)
    else:
        for y in range(area.bottom - area.top):
            memset(corner + y * pitch, 1, area.right - area.left)
    return workspace.keep


cdef void add_codes(
    Operator operator, Workspace workspace, const Output* output, bint is_first
) noexcept nogil:
    """Join an operator's codes to the output's."""
    cdef int size = size_for(output.n_bins)
    if is_first and operator.size == size:
        apply(operator, workspace.tile, workspace.results, NULL, NULL)
        return
    apply(operator, workspace.tile, workspace.more_results, NULL, NULL)
    kernels.join(workspace.more_results, operator.size, 0 if is_first else operator.n_bins,
                 n_positions(workspace.tile), workspace.results, size)


cdef void apply(
    Operator operator, Tile tile, char* out, const uint8_t* keep, Total* total
) noexcept nogil:
    """Run an operator over a tile. Its results lie as the pixels do, or else go to a total."""
    cdef Py_ssize_t piece, y, x
    cdef Py_ssize_t height = tile.area.bottom - tile.area.top
    cdef Py_ssize_t width = tile.area.right - tile.area.left
    cdef Run run
    run.pitch, run.top, run.left = tile.pitch, tile.area.top, tile.area.left
    # Unless the halo is wide, running straight through it beats stopping at the end of each row.
    if tile.pitch <= whole_blocks(width) + 16:
        height, width = 1, n_positions(tile)
    for y in range(height):
        for piece in range(ceil_div(width, RUN)):
            x = piece * RUN
            run.start, run.length = y * tile.pitch + x, whole_blocks(min(RUN, width - x))
            run.first = tile.first_centre + run.start
            if total:
                total.count += kernels.count_flags(keep + run.start, run.length)
                operator.add_up(tile, &run, keep + run.start, total)
            else:
                operator.compute(tile, &run, out + run.start * operator.size)


cdef void deliver(
    Plan plan, Workspace workspace, const Job* job, const Output* output, Rect area,
    const uint8_t* keep,
) noexcept nogil:
    """Hand one output's part of the tile to the job's sink."""
    cdef Patch whole = Patch(
        workspace.results, keep, size_for(output.n_bins), 0, 0, workspace.tile.pitch
    )
    if job.sink == Sink.FILTERED:
        whole.size = item_size(workspace.tile.kind)
        whole.codes = workspace.tile.pixels + workspace.tile.first_centre * whole.size
    elif job.sink == Sink.KEPT:
        whole.codes, whole.size = <const char*>keep, 1
    cdef Patch patch = sinks.part_of(&whole, workspace.tile.area, area)
    cdef sinks.Counts counts
    if job.out.data:
        sinks.store(job, area, &patch)
    elif job.sink != Sink.TOTALS:
        counts = sinks.Counts(job.counts + output.first_bin, output.n_bins, plan.n_bins)
        if job.sink == Sink.CELLS:
            sinks.count_cells(job, area, &patch, counts, workspace.more_results)
        else:
            sinks.count_labelled(job, area, &patch, counts, workspace.more_results)
