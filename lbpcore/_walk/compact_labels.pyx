"""Counting compact labels, each under its own means, in a tile that holds the whole of it.

That takes one pass, however many labels there are and in whatever order. Neighbours share the
layers of their area where that pays. The labels that are left are those that are large or
scattered, and `labels.pyx` counts them in two passes.
"""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from lbpcore._kernels.compiler cimport prefetch
from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Total, ceil_div

from . cimport layers
from .job cimport totals_job
from .labels cimport end_of_stretch, index_labels
from .means cimport conclude
from .plan cimport ANY_COST, REGION_MEAN
from .planes cimport overlap, spanning
from .tiling cimport n_positions_for
from .visit cimport code_tile, place_tile, reduce_tile

# A label's box is searched for its pixels, so it may be only so many times as large as they are.
cdef Py_ssize_t MOST_SPREAD = 16
# Larger labels are quicker one by one than from slow layers.
cdef Py_ssize_t SMALL_LABEL = 150


cdef Outcome find_extents(
    Plan plan, Workspace workspace, const Job* job, LabelExtent* extents
) noexcept nogil:
    """Add the labels in a job's area to their extents, which start as zeros."""
    cdef Py_ssize_t i, j, top, left
    cdef Py_ssize_t height = plan.tile_height
    cdef Py_ssize_t width = plan.tile_width
    for i in range(ceil_div(job.area.bottom - job.area.top, height)):
        for j in range(ceil_div(job.area.right - job.area.left, width)):
            top = job.area.top + i * height
            left = job.area.left + j * width
            place_tile(plan, workspace,
                       overlap(job.area, Rect(top, top + height, left, left + width)))
            if workspace.is_interrupted_after(height * width):
                return Outcome.INTERRUPTED
            if index_labels(workspace, job):
                extend_over_tile(workspace, extents)
    return Outcome.DONE


cdef void extend_over_tile(Workspace workspace, LabelExtent* extents) noexcept nogil:
    cdef Rect tile = workspace.tile.area
    cdef Py_ssize_t y, start, stop, width = tile.right - tile.left
    cdef const int32_t* row
    cdef LabelExtent* extent
    cdef Rect box
    for y in range(tile.top, tile.bottom):
        row = workspace.label_indices + (y - tile.top) * workspace.tile.pitch
        stop = 0
        while stop < width:
            start = stop
            stop = end_of_stretch(row, start, width)
            if row[start] >= 0:
                extent = &extents[row[start]]
                box = Rect(y, y + 1, tile.left + start, tile.left + stop)
                extent.box = spanning(extent.box, box) if extent.n_pixels else box
                extent.n_pixels += stop - start


cdef Outcome count_compact(
    Plan plan, Workspace workspace, const Job* job, const Census* census
) noexcept nogil:
    """Count the compact labels whose top row is in a job's area, and flag them in the census."""
    cdef const LabelExtent* extent
    cdef Py_ssize_t label, n = 0
    for label in range(job.n_labels):
        extent = &census.extents[label]
        if job.area.top <= extent.box.top < job.area.bottom and is_compact(plan, workspace, extent):
            census.members[n] = label
            n += 1
    return count_group(plan, workspace, job, census, census.members, n) if n else Outcome.DONE


cdef bint is_compact(Plan plan, Workspace workspace, const LabelExtent* extent) noexcept nogil:
    cdef Rect box = extent.box
    if not extent.n_pixels:
        return False
    return ((box.bottom - box.top) * (box.right - box.left) <= MOST_SPREAD * extent.n_pixels
            and layers.fits(plan, workspace, box, extent.n_pixels, 0))


cdef Outcome count_group(
    Plan plan, Workspace workspace, const Job* job, const Census* census, Py_ssize_t* members,
    Py_ssize_t n,
) noexcept nogil:
    """Count n labels. They are halved until their area fits, and they cover enough of it."""
    cdef Rect area = census.extents[members[0]].box
    cdef Py_ssize_t i, covered = 0, n_pixels = 0, largest = 0
    for i in range(n):
        area = spanning(area, census.extents[members[i]].box)
        covered += n_positions_for(plan, census.extents[members[i]].box)
        n_pixels += census.extents[members[i]].n_pixels
        largest = max(largest, census.extents[members[i]].n_pixels)
    cdef double share = 0
    if n_positions_for(plan, area) <= covered and layers.fits(plan, workspace, area, largest, 0):
        share = layers.share_under_mask(workspace, job, area)
        if not share:
            for i in range(n):
                census.is_counted[members[i]] = True
            return Outcome.DONE
    if share < 0.5 and n > 1:
        i = halve(census.extents, area, members, n)
        return (count_group(plan, workspace, job, census, members, i)
                or count_group(plan, workspace, job, census, members + i, n - i))

    cdef Outcome outcome = Outcome.DONE
    if (layers.would_pay(plan, area, covered)
            and (n_pixels < n * SMALL_LABEL or not plan.has_slow_layers)
            and layers.prepare(plan, workspace, job, area)):
        layers.make_room(plan, workspace, largest)
        index_labels(workspace, job)
        for i in range(n):
            outcome = outcome or count_from_layers(plan, workspace, job, census, members[i])
    else:
        for i in range(n):
            outcome = outcome or count_alone(plan, workspace, job, census, members[i])
    return outcome


cdef Py_ssize_t halve(
    const LabelExtent* extents, Rect area, Py_ssize_t* members, Py_ssize_t n
) noexcept nogil:
    """Put the members in the first half of their area before the others. Return their number."""
    cdef bint is_tall = area.bottom - area.top > area.right - area.left
    cdef Py_ssize_t i, n_first = 0
    cdef Rect box
    for i in range(n):
        box = extents[members[i]].box
        # Swapping always spares a branch, which shuffled labels would make unpredictable.
        members[i], members[n_first] = members[n_first], members[i]
        n_first += (box.top + box.bottom < area.top + area.bottom if is_tall
                    else box.left + box.right < area.left + area.right)
    return n_first or n // 2  # The member at the far edge is never in the first half.


cdef Outcome count_from_layers(
    Plan plan, Workspace workspace, const Job* job, const Census* census, Py_ssize_t label
) noexcept nogil:
    """Count a label that lies within the prepared tile."""
    cdef Rect box = census.extents[label].box
    cdef Rect tile = workspace.tile.area
    cdef Py_ssize_t pitch = workspace.tile.pitch
    cdef Py_ssize_t y, start, stop, end, n_pixels = 0
    cdef const int32_t* indices = workspace.label_indices
    fetch_counts(job, census, label)
    for y in range(box.top, box.bottom):
        stop = (y - tile.top) * pitch + box.left - tile.left
        end = stop + box.right - box.left
        while stop < end:
            start = stop
            stop = end_of_stretch(indices, start, end)
            if indices[start] == label:
                layers.choose(workspace, start, stop - start, n_pixels)
                n_pixels += stop - start
    layers.gather(workspace, n_pixels)
    memset(workspace.totals, 0, plan.n_reductions * sizeof(Total))
    layers.add_up(plan, workspace, 0, n_pixels, workspace.totals)
    return (layers.count(plan, workspace, n_pixels, workspace.totals, counts_of(job, census, label))
            or finish(job, census, label))


cdef Outcome count_alone(
    Plan plan, Workspace workspace, const Job* job, const Census* census, Py_ssize_t label
) noexcept nogil:
    """Place the tile on one label's box, and take its means and then its codes."""
    cdef Rect box = census.extents[label].box
    cdef Job own = job[0]
    cdef Job totals = totals_job(job, box, REGION_MEAN | ANY_COST, workspace.totals)
    own.first_label = job.first_label + label
    own.n_labels = totals.n_labels = 1
    own.means = own.label_means = workspace.means
    own.counts = counts_of(job, census, label)
    if workspace.is_interrupted_after(plan.cost * n_positions_for(plan, box)):
        return Outcome.INTERRUPTED
    place_tile(plan, workspace, box)
    index_labels(workspace, &own)
    memset(workspace.totals, 0, plan.n_reductions * sizeof(Total))
    if reduce_tile(plan, workspace, &totals, box):  # The bad pixel may be far from the label.
        return Outcome.DONE
    return (conclude(plan, workspace.totals, totals.reduction_kinds, workspace.means)
            or code_tile(plan, workspace, &own, box)
            or finish(job, census, label))


cdef inline int64_t* counts_of(
    const Job* job, const Census* census, Py_ssize_t label
) noexcept nogil:
    return job.counts if census.normalised else job.counts + label * census.bins.count


cdef inline void fetch_counts(
    const Job* job, const Census* census, Py_ssize_t label
) noexcept nogil:
    """Start to fetch a label's counts, which lie far from its neighbours' if labels are shuffled.

    It takes no more lines of the cache than the label has pixels.
    """
    cdef const int64_t* counts = counts_of(job, census, label)
    cdef Py_ssize_t line
    for line in range(min(ceil_div(census.bins.count, 8), census.extents[label].n_pixels)):
        prefetch(counts + 8 * line)


cdef Outcome finish(const Job* job, const Census* census, Py_ssize_t label) noexcept nogil:
    """Flag a label that has been counted, and apply any norm to it."""
    cdef Py_ssize_t n_bins = census.bins.count
    census.is_counted[label] = True
    if census.normalised:
        kernels.normalise(job.counts, 1, &census.bins, census.normalised + label * n_bins)
        memset(job.counts, 0, n_bins * sizeof(int64_t))
    return Outcome.DONE
