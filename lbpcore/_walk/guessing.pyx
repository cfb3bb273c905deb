"""Counting a large region in one pass, though its codes depend on its means.

LETRIST's means take nearly as long as its codes, so two passes would take twice as long. Instead:

1. The costly means are guessed from a sample of short rows.
2. One pass takes their true totals. It counts each pixel whose code is the same for any mean within
   a tolerance of the guess, and defers the others.
3. If the true means lie within that tolerance, the deferred pixels are counted with them.

The counts are exact. If the guess was too far off, they are dropped, and the caller makes the usual
second pass with the true means.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from lbpcore._kernels.table cimport BLOCK, Total, ceil_div

from .deferring cimport count_deferred
from .plan cimport COSTLY
from .planes cimport overlap
from .tiling cimport walk_tiles
from .workspace cimport MOST_PROVISIONAL_COUNTS

# A sparser sample often misses where a few strong edges make up most of a mean.
cdef Py_ssize_t ROWS_FOR_EACH_SAMPLE = 16


cdef inline double n_pixels(Rect region) noexcept nogil:
    return <double>(region.bottom - region.top) * (region.right - region.left)


cdef double tolerance_for(Plan plan, Rect region, Py_ssize_t n_cells) noexcept nogil:
    """Choose how far off a guess may be, as a share of itself. 0 means that guessing cannot pay."""
    if not plan.can_guess_means or <double>n_cells * plan.n_bins > MOST_PROVISIONAL_COUNTS:
        return 0
    cdef double n_samples = n_pixels(region) / (BLOCK * ROWS_FOR_EACH_SAMPLE)
    cdef double likely_error = max(0.9 / sqrt(n_samples), 0.032)  # as found on photographs
    cdef double most_that_fits = 2.0e5 / n_pixels(region)  # in the list of deferred pixels
    cdef double tolerance = min(likely_error, most_that_fits)
    return tolerance if 0.003 < tolerance < 0.15 else 0


cdef Outcome add_samples(
    Plan plan, Workspace workspace, const Job* job, Rect region
) noexcept nogil:
    """Do a job of totals on a sample of its area, which is all or part of the region."""
    cdef Py_ssize_t i, j, top, left, height = ROWS_FOR_EACH_SAMPLE
    cdef uint32_t random = 0
    cdef Job sample = job[0]
    cdef Outcome outcome
    for i in range(ceil_div(job.area.bottom - job.area.top, height)):
        for j in range(ceil_div(job.area.right - job.area.left, BLOCK)):
            # Evenly spaced rows could fall in step with a regular texture.
            random = 1664525 * random + 1013904223
            top = job.area.top + i * height + (random >> 16) % height
            left = job.area.left + j * BLOCK
            sample.area = overlap(job.area, Rect(top, top + 1, left, left + BLOCK))
            outcome = walk_tiles(plan, workspace, &sample)
            if outcome:
                return outcome
    return Outcome.DONE


cdef Outcome count_provisionally(
    Plan plan, Workspace workspace, const Job* job, int kinds, double tolerance
) noexcept nogil:
    """Count a job's cells into the workspace, with guesses for the costly ones among its means.

    The true totals of those, as far as they are of these `kinds`, go to `workspace.totals`.
    """
    cdef Job provisional = job[0]
    provisional.counts = workspace.provisional_counts
    provisional.totals = workspace.totals
    provisional.reduction_kinds = kinds | COSTLY
    memset(provisional.counts, 0, job.rows.number * job.cols.number * plan.n_bins * sizeof(int64_t))
    memset(provisional.totals, 0, plan.n_reductions * sizeof(Total))
    workspace.deferred_bytes = 0
    workspace.has_overflowed = False
    workspace.tolerance = tolerance
    cdef Outcome outcome = walk_tiles(plan, workspace, &provisional)
    workspace.tolerance = 0
    return outcome


cdef bint was_close_enough(
    Plan plan, const double* guesses, const double* means, double tolerance
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(plan.n_reductions):
        if plan.reductions[i].kind & COSTLY:
            if not (1 - tolerance) * guesses[i] <= means[i] <= (1 + tolerance) * guesses[i]:
                return False
    return True


cdef void finish_counts(
    Plan plan, Workspace workspace, const double* means, Py_ssize_t n_cells, int64_t* counts
) noexcept nogil:
    """Add the workspace's provisional counts and its deferred pixels to `counts`."""
    cdef Py_ssize_t i
    count_deferred(plan, workspace, means)
    for i in range(n_cells * plan.n_bins):
        counts[i] += workspace.provisional_counts[i]
