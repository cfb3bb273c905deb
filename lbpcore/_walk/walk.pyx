"""A whole job on one image: take the means that its codes need, and then compute the codes."""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy, memset

from lbpcore._kernels.table cimport Total

from . cimport guessing, layers, sliding
from .compact_labels cimport LARGE_LABEL, Census, LabelExtent, count_compact, find_extents
from .job cimport Axis, Sink, totals_job
from .plan cimport (
    ANY_COST,
    CHEAP,
    COSTLY,
    EVERY_KIND,
    IMAGE_MEAN,
    REGION_MEAN,
    SHARED_KINDS,
)
from .planes cimport Rect, contains, is_empty, overlap, whole_of
from .tiling cimport centres_in, fits_one_tile, n_positions_for, trim_to_mask, walk_tiles
from .visit cimport code_tile, place_tile, reduce_tile
from .workspace cimport SMALL_ROOM

# Windows must overlap so many times as much, to gain from slow layers.
cdef double SLOWNESS = 3


cdef Outcome walk(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Do a job. Any means that it lacks are taken from the whole image, whatever its area."""
    if not plan.n_reductions or job.sink == Sink.NOWHERE:
        return walk_tiles(plan, workspace, job)
    if job.sink == Sink.LABELS and plan.has_region_means and not job.label_means:
        return walk_labels(plan, workspace, job)
    if job.means or job.label_means:
        return walk_tiles(plan, workspace, job)
    return walk_region(plan, workspace, job, whole_of(&job.image), EVERY_KIND)


cdef Job start_totals(
    Plan plan, Workspace workspace, const Job* job, Rect region, int kinds
) noexcept nogil:
    """Clear the workspace's totals, and make a job that adds some kinds of reduction to them."""
    memset(workspace.totals, 0, plan.n_reductions * sizeof(Total))
    return totals_job(job, region, kinds, workspace.totals)


cdef Outcome take_means(
    Plan plan, Workspace workspace, const Job* job, Rect region, int kinds
) noexcept nogil:
    """Take some kinds of mean over a region, in a pass of their own, into `workspace.means`."""
    if not plan.has_any_of(kinds):
        return Outcome.DONE
    cdef Job totals = start_totals(plan, workspace, job, region, kinds)
    return (walk_tiles(plan, workspace, &totals)
            or conclude(plan, workspace.totals, kinds, workspace.means))


cdef Outcome take_image_means(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Put the means that all of an image's regions share into `workspace.means`."""
    if job.means:
        memcpy(workspace.means, job.means, plan.n_reductions * sizeof(double))
        return Outcome.DONE
    return take_means(plan, workspace, job, whole_of(&job.image), SHARED_KINDS | ANY_COST)


cdef Outcome walk_region(
    Plan plan, Workspace workspace, const Job* given, Rect region, int kinds
) noexcept nogil:
    """Take some kinds of mean over a region, and do a job with them in the quickest way."""
    cdef Job job = given[0]
    job.means = workspace.means
    cdef bint has_whole_rows = job.area.left == region.left and job.area.right == region.right
    if has_whole_rows and fits_one_tile(plan, workspace, region):
        if not place_on_region(plan, workspace, &job, region, kinds):
            return Outcome.DONE
        return walk_within_tile(plan, workspace, &job, region, kinds)

    cdef double tolerance = 0
    cdef bint has_all_rows = job.area.top == region.top and job.area.bottom == region.bottom
    if job.sink == Sink.CELLS and has_whole_rows and has_all_rows:
        tolerance = guessing.tolerance_for(plan, region, job.rows.number * job.cols.number)
    if tolerance and not has_shared_costly_means(plan, kinds):
        return walk_with_guesses(plan, workspace, &job, kinds, tolerance)
    return (take_means(plan, workspace, &job, region, kinds | ANY_COST)
            or walk_tiles(plan, workspace, &job))


cdef inline bint has_shared_costly_means(Plan plan, int kinds) noexcept nogil:
    """Tell whether some costly means are not of these kinds, and so are known already."""
    return plan.has_any_of(EVERY_KIND & ~kinds | COSTLY)


cdef bint place_on_region(
    Plan plan, Workspace workspace, const Job* job, Rect region, int kinds
) noexcept nogil:
    """Place the tile on all the centres of a region that matter. Return whether there are any."""
    cdef Job totals = totals_job(job, region, kinds, NULL)
    cdef Rect centres = centres_in(plan, &totals)
    if job.mask.data and not kinds & plan.reduction_kinds & IMAGE_MEAN and not is_empty(centres):
        centres = trim_to_mask(workspace, &totals, centres, centres)
    if is_empty(centres):
        return False
    place_tile(plan, workspace, centres)
    return True


cdef Outcome walk_within_tile(
    Plan plan, Workspace workspace, const Job* job, Rect region, int kinds
) noexcept nogil:
    """Take a region's means and then a job's codes, from one loading of the placed tile."""
    cdef Rect centres = overlap(region, workspace.tile.area)
    if is_empty(centres):
        return Outcome.DONE
    if workspace.is_interrupted_after(
        plan.cost * (centres.bottom - centres.top) * (centres.right - centres.left)
    ):
        return Outcome.INTERRUPTED
    cdef Job totals = start_totals(plan, workspace, job, region, kinds | ANY_COST)
    return (reduce_tile(plan, workspace, &totals, centres)
            or conclude(plan, workspace.totals, kinds | ANY_COST, workspace.means)
            or code_tile(plan, workspace, job, overlap(job.area, centres)))


cdef Outcome walk_with_guesses(
    Plan plan, Workspace workspace, const Job* job, int kinds, double tolerance
) noexcept nogil:
    """Count a job's cells as `guessing.pyx` describes. The job's area is the whole region."""
    cdef Outcome outcome = take_means(plan, workspace, job, job.area, kinds | CHEAP)
    if outcome:
        return outcome
    cdef Job samples = start_totals(plan, workspace, job, job.area, kinds | COSTLY)
    outcome = (guessing.add_samples(plan, workspace, &samples, job.area)
               or conclude(plan, workspace.totals, kinds | COSTLY, workspace.means)
               or guessing.count_provisionally(plan, workspace, job, kinds, tolerance))
    if outcome:
        return outcome
    memcpy(workspace.guesses, workspace.means, plan.n_reductions * sizeof(double))
    outcome = conclude(plan, workspace.totals, kinds | COSTLY, workspace.means)
    if outcome:
        return outcome
    if workspace.has_overflowed or not guessing.was_close_enough(
        plan, workspace.guesses, workspace.means, tolerance
    ):
        return walk_tiles(plan, workspace, job)
    guessing.finish_counts(plan, workspace, workspace.means, job.rows.number * job.cols.number,
                           job.counts)
    return Outcome.DONE


cdef Outcome walk_labels(Plan plan, Workspace workspace, const Job* given) noexcept nogil:
    """Count by label with each label's own means: the compact labels first, and then the others."""
    cdef Outcome outcome = take_image_means(plan, workspace, given)
    cdef Rect whole = whole_of(&given.image)
    if (given.counted_labels or not contains(given.area, whole)
            or whole.bottom * whole.right // LARGE_LABEL >= given.n_labels):
        return outcome or walk_labels_twice(plan, workspace, given)

    cdef Py_ssize_t at_once = SMALL_ROOM // (sizeof(LabelExtent) + sizeof(Py_ssize_t) + 1)
    cdef Census census
    census.extents = <LabelExtent*>workspace.small_room
    census.members = <Py_ssize_t*>(census.extents + at_once)
    census.is_counted = <uint8_t*>(census.members + at_once)
    census.normalised = NULL
    census.bins.count = plan.n_bins
    cdef Job job = given[0]
    cdef Py_ssize_t done = 0
    while done < given.n_labels and not outcome:
        job.first_label = given.first_label + done
        job.n_labels = min(at_once, given.n_labels - done)
        job.counts = given.counts + done * plan.n_bins
        outcome = walk_census(plan, workspace, &job, &census)
        done += job.n_labels
    return outcome


cdef Outcome walk_census(
    Plan plan, Workspace workspace, const Job* job, const Census* census
) noexcept nogil:
    """Count as many labels as a census has room for, over a whole image."""
    cdef Job others = job[0]
    cdef Py_ssize_t i
    memset(census.extents, 0, job.n_labels * sizeof(LabelExtent))
    cdef Outcome outcome = find_extents(plan, workspace, job, census.extents)
    for i in range(job.n_labels):
        census.is_counted[i] = not census.extents[i].n_pixels
    others.counted_labels = census.is_counted
    return (outcome or count_compact(plan, workspace, job, census)
            or walk_labels_twice(plan, workspace, &others))


cdef Outcome walk_labels_twice(Plan plan, Workspace workspace, const Job* given) noexcept nogil:
    """Count labels of any shape, in two passes for each batch. The image's means are at hand."""
    cdef Outcome outcome = Outcome.DONE
    cdef Job job = given[0]
    cdef Job totals = totals_job(given, whole_of(&job.image), REGION_MEAN | ANY_COST,
                                 workspace.label_totals)
    cdef Py_ssize_t i, done = 0, each = plan.n_reductions
    job.means = workspace.means
    job.label_means = workspace.label_means
    totals.labels = job.labels
    while done < given.n_labels and not outcome:
        job.first_label = totals.first_label = given.first_label + done
        job.n_labels = totals.n_labels = min(workspace.labels_at_once, given.n_labels - done)
        job.counts = given.counts + done * plan.n_bins
        if given.counted_labels:
            job.counted_labels = totals.counted_labels = given.counted_labels + done
        done += job.n_labels
        if job.counted_labels and not memchr(job.counted_labels, 0, job.n_labels):
            continue
        memset(totals.totals, 0, job.n_labels * each * sizeof(Total))
        outcome = walk_tiles(plan, workspace, &totals)
        for i in range(job.n_labels):
            outcome = outcome or conclude(plan, totals.totals + i * each, totals.reduction_kinds,
                                          workspace.label_means + i * each)
        outcome = outcome or walk_tiles(plan, workspace, &job)
    return outcome


cdef Outcome walk_windows(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows
) noexcept nogil:
    """Add each window's codes, under its own means, to `job.counts[row, column, bin]`."""
    return (take_image_means(plan, workspace, job)
            or walk_group(plan, workspace, job, windows,
                          Rect(0, windows.n_rows, 0, windows.n_cols)))


cdef Outcome walk_group(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows, Rect group
) noexcept nogil:
    """Count a rectangle of windows. It is halved until they can share the layers of their area."""
    if is_empty(group):
        return Outcome.DONE
    cdef Rect area = sliding.area_of(windows, group)
    cdef Py_ssize_t n_rows = group.bottom - group.top
    cdef Py_ssize_t n_cols = group.right - group.left
    cdef Rect window = Rect(0, windows.height, 0, windows.width)
    cdef double covered = <double>n_rows * n_cols * n_positions_for(plan, window)
    if not layers.would_pay(plan, area, covered / SLOWNESS if plan.has_slow_layers else covered):
        return walk_separately(plan, workspace, job, windows, group)
    cdef double share = 0
    if sliding.can_slide(plan, workspace, windows, group):
        share = layers.share_under_mask(workspace, job, area)
        if not share:
            return Outcome.DONE
    if share >= 0.5:
        if layers.prepare(plan, workspace, job, area):
            return sliding.slide(plan, workspace, job, windows, group)
        return walk_separately(plan, workspace, job, windows, group)
    cdef Rect first = group
    cdef Rect second = group
    if n_cols == 1 or (n_rows > 1 and area.bottom - area.top > area.right - area.left):
        first.bottom = second.top = group.top + n_rows // 2
    else:
        first.right = second.left = group.left + n_cols // 2
    return (walk_group(plan, workspace, job, windows, first)
            or walk_group(plan, workspace, job, windows, second))


cdef Outcome walk_separately(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows, Rect group
) noexcept nogil:
    """Count each of a rectangle of windows as a region of its own."""
    cdef Job own = job[0]
    cdef Outcome outcome
    cdef Py_ssize_t row, col
    own.rows = Axis(NULL, 1, job.image.height)  # The job's area cuts this one cell to a window.
    own.cols = Axis(NULL, 1, job.image.width)
    for row in range(group.top, group.bottom):
        for col in range(group.left, group.right):
            own.area = sliding.area_of(windows, Rect(row, row + 1, col, col + 1))
            own.counts = job.counts + (row * windows.n_cols + col) * plan.n_bins
            outcome = walk_region(plan, workspace, &own, own.area, REGION_MEAN)
            if outcome:
                return outcome
    return Outcome.DONE
