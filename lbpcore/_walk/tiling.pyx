"""The one traversal: cut an area into tiles, and visit each."""

from libc.stdint cimport uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memchr, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, PixelType, ceil_div

from .job cimport Sink
from .labels cimport find_label_boxes, index_labels
from .operators cimport Operator
from .plan cimport IMAGE_MEAN, within
from .planes cimport Border, contains, gather, grown, is_empty, overlap, place_in, whole_of
from .tile cimport SPARE_ROWS
from .visit cimport code_tile, place_tile, reduce_tile

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]
cdef Py_ssize_t WIDEST_PITCH = 8192  # The loader searches for no-data in strips of this size.


cdef Outcome walk_tiles(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Take a job's totals and compute its codes, tile by tile. Codes need the job's means."""
    cdef Rect area = centres_in(plan, job)
    if is_empty(area):
        return Outcome.DONE
    cdef Py_ssize_t height = area.bottom - area.top
    cdef Py_ssize_t width = area.right - area.left
    cdef Py_ssize_t widest = plan.tile_width
    # Column-major images are read faster in tall tiles.
    if llabs(job.image.row_stride) < llabs(job.image.col_stride):
        widest = min(widest, max(254, 4 * plan.reach[1]))
    if has_means_by_label(job):  # A squarer tile cuts fewer objects in two.
        widest = min(widest, 232)
    cdef Py_ssize_t tile_width = ceil_div(width, ceil_div(width, widest))
    cdef Py_ssize_t tile_height = plan.tile_area // pitch_for(plan, tile_width)
    tile_height = max(tile_height, plan.tile_height)

    cdef Py_ssize_t i, j, top, left
    cdef Outcome outcome
    cdef Rect centres
    for i in range(ceil_div(height, tile_height)):
        for j in range(ceil_div(width, tile_width)):
            top = area.top + i * tile_height
            left = area.left + j * tile_width
            centres = overlap(area, Rect(top, top + tile_height, left, left + tile_width))
            if workspace.is_interrupted_after(
                plan.cost * (centres.bottom - top) * (centres.right - left)
            ):
                return Outcome.INTERRUPTED
            if job.mask.data and not job.reduction_kinds & plan.reduction_kinds & IMAGE_MEAN:
                centres = trim_to_mask(workspace, job, area, centres)
            if is_empty(centres) or store_in_place(plan, job, centres):
                continue
            if job.sink == Sink.FILTERED and plan.depth and workspace.loader.store_filtered(
                job, &plan.terms[0].source, centres, workspace.tile.scratch
            ):
                continue
            outcome = visit(plan, workspace, job, centres, True)
            if outcome:
                return outcome
    return Outcome.DONE


cdef inline bint has_means_by_label(const Job* job) noexcept nogil:
    return job.labels.data and (job.label_means or job.reduction_kinds)


cdef Outcome visit(
    Plan plan, Workspace workspace, const Job* job, Rect centres, bint may_narrow
) noexcept nogil:
    """Place the tile on some centres, and do a job's work there.

    If it `may_narrow`, labels with their own means can each get a visit to their bounding box.
    """
    cdef Py_ssize_t n_boxes
    cdef Outcome outcome = Outcome.DONE
    place_tile(plan, workspace, centres)
    if has_means_by_label(job):
        if not index_labels(workspace, job):
            return outcome
        n_boxes = find_label_boxes(workspace) if may_narrow else 0
        if n_boxes:
            return visit_label_boxes(plan, workspace, job, n_boxes)
    if job.reduction_kinds:
        outcome = reduce_tile(plan, workspace, job, centres)
    if job.sink != Sink.NOWHERE and not outcome:
        outcome = code_tile(plan, workspace, job, centres)
    return outcome


cdef Outcome visit_label_boxes(
    Plan plan, Workspace workspace, const Job* job, Py_ssize_t n_boxes
) noexcept nogil:
    """Do a job's work for one label at a time, in each of the workspace's label boxes."""
    cdef Job own = job[0]
    cdef Outcome outcome
    cdef Py_ssize_t i, index
    own.n_labels = 1
    own.counted_labels = NULL
    for i in range(n_boxes):
        index = workspace.label_boxes[i].index
        own.first_label = job.first_label + index
        if job.totals:
            own.totals = job.totals + index * plan.n_reductions
        else:
            own.label_means = job.label_means + index * plan.n_reductions
            own.counts = job.counts + index * plan.n_bins
        outcome = visit(plan, workspace, &own, workspace.label_boxes[i].area, False)
        if outcome:
            return outcome
    return Outcome.DONE


cdef Rect centres_in(Plan plan, const Job* job) noexcept nogil:
    """Cut a job's area down to the centres at which it has something to compute."""
    cdef Py_ssize_t smallest[2]
    cdef int axis
    for axis in range(2):
        smallest[axis] = plan.margin[axis]
        if job.reduction_kinds:
            smallest[axis] = min(smallest[axis], plan.reduction_margin[axis])
    return overlap(job.area, within(smallest, job.image.height, job.image.width))


cdef inline Py_ssize_t pitch_for(Plan plan, Py_ssize_t width) noexcept nogil:
    """Find the longest row of a buffer for a tile of this width."""
    return width + 2 * plan.padding[1] + plan.spare_columns


cdef Py_ssize_t n_positions_for(Plan plan, Rect centres) noexcept nogil:
    """Count the most positions that a tile of these centres has, with the halo between its rows."""
    return (centres.bottom - centres.top) * pitch_for(plan, centres.right - centres.left)


cdef bint fits_one_tile(Plan plan, Workspace workspace, Rect centres) noexcept nogil:
    """Tell whether a workspace's buffers can hold all these centres at once."""
    cdef Py_ssize_t pitch = pitch_for(plan, centres.right - centres.left)
    if pitch > WIDEST_PITCH:
        return False
    cdef Py_ssize_t n_centres = n_positions_for(plan, centres) + 4 * BLOCK
    cdef Py_ssize_t n_pixels = n_centres + (2 * plan.padding[0] + SPARE_ROWS) * pitch
    return n_centres <= workspace.capacity.centres and n_pixels <= workspace.capacity.pixels


cdef Rect trim_to_mask(Workspace workspace, const Job* job, Rect area, Rect centres) noexcept nogil:
    """Shrink a tile's centres to the bounding box of the mask within them.

    `area` holds the centres of all the job's tiles. A tile at its edge also looks at the margin
    beside it, and keeps its nearest centres if the mask is set there, so that a NaN there is seen.
    """
    cdef Rect seen = Rect(
        job.area.top if centres.top == area.top else centres.top,
        job.area.bottom if centres.bottom == area.bottom else centres.bottom,
        job.area.left if centres.left == area.left else centres.left,
        job.area.right if centres.right == area.right else centres.right,
    )
    cdef Py_ssize_t y, width = seen.right - seen.left
    cdef uint8_t* columns = <uint8_t*>workspace.loader.pixels  # The tile is not loaded yet.
    cdef uint8_t* rows = columns + width
    cdef Rect box = Rect(seen.bottom, seen.top, seen.left, seen.right)
    memset(columns, 0, width)
    gather(&job.mask, seen, NO_BORDER, rows, width)
    for y in range(seen.top, seen.bottom):
        if memchr(rows, 1, width):
            box.top = min(box.top, y)
            box.bottom = y + 1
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
    """Code some centres straight from the caller's array into `out`. Return whether that worked.

    The quickest operators take little longer than a copy, so loading a tile would slow them down.
    """
    cdef Py_ssize_t y, width = centres.right - centres.left
    if not (job.sink == Sink.STORE and plan.outputs[0].stop_term == 1 and not plan.depth
            and job.image.kind == job.out.kind == PixelType.UINT8 and width >= BLOCK
            and job.image.col_stride == job.out.col_stride == 1 and not job.nodata.data
            and contains(whole_of(&job.image), grown(centres, plan.halo[0], plan.halo[1]))):
        return False
    for y in range(centres.top, centres.bottom):
        if not (<Operator>plan.terms[0].operator).read_in_place(
            <const uint8_t*>place_in(&job.image, y, centres.left), job.image.row_stride, width,
            <uint8_t*>place_in(&job.out, y - job.out_top, centres.left - job.out_left),
        ):
            return False
    return True
