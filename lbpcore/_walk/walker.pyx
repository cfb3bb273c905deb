"""Walks over a stack of images, as Python calls them: without the GIL, but interruptible."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from lbpcore._kernels.table cimport PixelType, Total

from . cimport guessing
from .compact_labels cimport LARGE_LABEL, Census, LabelExtent, count_compact, find_extents
from .counts cimport SharedCounts, bins_of
from .job cimport Axis, Job, Outcome, Sink, Windows, edge, new_job
from .means cimport conclude
from .plan cimport ANY_COST, COSTLY, EVERY_KIND, REGION_MEAN, SCALE_CHECK, Plan
from .planes cimport Plane, Rect, Stack, describe, whole_of
from .walk cimport take_image_means, walk, walk_windows
from .workspace cimport Workspace, borrow_workspace, return_workspace

import numpy as np

from lbpcore._util.errors import BadInput

TOTAL_LENGTH = sizeof(Total) // 8
# What `Walker.store` can write for each centre. A validity flag is 0 beside no-data.
STORED = {"results": Sink.STORE, "filtered pixels": Sink.FILTERED, "validity": Sink.KEPT}

cdef Stack NOTHING = Stack(None)
cdef object ndarray = np.ndarray

cdef enum:
    LISTED_AT_ONCE = 64

cdef struct Strides:
    # How many items each of a job's arrays moves on from one image to the next.
    Py_ssize_t counts, totals, label_means, counted_labels


@cython.final
cdef class Walker:
    """A plan applied to a stack of images. The caller has checked every shape.

    Most methods walk the images from `first` to `stop`, and their arrays start with image `first`.
    Threads may call them at once, with separate results. An area is (top, bottom, left, right).

    Parameters
    ----------
    plan : Plan
    images : ndarray
        Rows and columns are the last two axes.
    mask, nodata : ndarray of bool, optional
        They have the shape of `images`.
    means : (image, reduction) ndarray, optional
        Without them, each call takes the means of each whole image that it walks.
    """

    cdef readonly Plan plan
    cdef readonly Py_ssize_t count, height, width
    cdef Stack images, mask, nodata
    cdef const double[:, ::1] means
    cdef bint has_means

    def __cinit__(self, Plan plan not None, images, mask=None, nodata=None, means=None):
        self.plan = plan
        self.images = Stack(images)
        self.mask = NOTHING if mask is None else Stack(mask)
        self.nodata = NOTHING if nodata is None else Stack(nodata)
        if means is not None:
            self.means = means
            self.has_means = True
        self.count = self.images.count
        self.height = self.images.first.height
        self.width = self.images.first.width

    def store(self, out, Py_ssize_t first, Py_ssize_t stop, area, origin, what="results"):
        """Write one of STORED for each centre to `out`, which starts at the centre `origin`."""
        cdef Job job = new_job(STORED[what], rect(area))
        job.out_top, job.out_left = origin
        self.run(&job, first, stop, Stack(out, True), Strides(0, 0, 0, 0), NULL)

    def count_cells(self, counts, Py_ssize_t first, Py_ssize_t stop, rows=1, cols=1):
        """Add to `counts[image, cell row, cell column, bin]`.

        The cells along each axis are given by their edges, or by their number if they are even. If
        `counts` has room for one image only, the images are pooled.
        """
        cdef Job job = self.cells_job(rows, cols)
        cdef Py_ssize_t each = job.rows.number * job.cols.number * self.plan.n_bins
        cdef Py_buffer view
        PyObject_GetBuffer(counts, &view, PyBUF_WRITABLE)  # This refuses an array that has gaps.
        try:
            job.counts = <int64_t*>view.buf
            each = each if view.len > 8 * each else 0
            self.run(&job, first, stop, NOTHING, Strides(each, 0, 0, 0), NULL)
        finally:
            PyBuffer_Release(&view)

    def count_windows(
        self, int64_t[:, :, :, ::1] counts, Py_ssize_t first, Py_ssize_t stop,
        const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts, size,
    ):
        """Add to `counts[image, window row, window column, bin]`, with each window's own means."""
        cdef Job job = new_job(Sink.CELLS, Rect(0, 0, 0, 0))
        cdef Windows windows = Windows(
            &tops[0], &lefts[0], tops.shape[0], lefts.shape[0], size[0], size[1]
        )
        cdef Py_ssize_t each = windows.n_rows * windows.n_cols * self.plan.n_bins
        job.counts = &counts[0, 0, 0, 0]
        self.run(&job, first, stop, NOTHING, Strides(each, 0, 0, 0), &windows)

    def count_labels(
        self, int64_t[:, :, ::1] counts, Py_ssize_t first, Py_ssize_t stop, labels, area,
        const double[:, :, ::1] label_means=None, Py_ssize_t first_label=0,
        const uint8_t[:, ::1] is_counted=None,
    ):
        """Add to `counts[image, label - first_label, bin]`. It pools as `count_cells` does.

        Without `label_means[image, label - first_label, reduction]`, the call takes any that the
        plan needs. Only a plan with means over regions can start from another label than 0, or skip
        those that `is_counted[image, label - first_label]` flags.
        """
        cdef Job job = new_job(Sink.LABELS, rect(area))
        cdef Strides strides = skip_counted(&job, is_counted)
        job.counts = &counts[0, 0, 0]
        job.first_label = first_label
        job.n_labels = counts.shape[1]
        if counts.shape[0] > 1:
            strides.counts = job.n_labels * self.plan.n_bins
        if label_means is not None:
            job.label_means = &label_means[0, 0, 0]
            strides.label_means = job.n_labels * self.plan.n_reductions
        self.run(&job, first, stop, Stack(labels), strides, NULL)

    def count_shared_labels(self, SharedCounts counts not None, Py_ssize_t index, labels, area):
        """Add an area of one image to counts that threads share. The plan has no region means."""
        cdef Job job = new_job(Sink.LABELS, rect(area))
        job.counts = <int64_t*>&counts.rows[0, 0]
        job.n_labels = counts.rows.shape[0]
        job.has_narrow_counts = counts.are_narrow
        job.counts_lock = counts.lock
        self.run(&job, index, index + 1, Stack(labels), Strides(0, 0, 0, 0), NULL)

    def add_totals(
        self, int64_t[:, :, ::1] totals, Py_ssize_t first, Py_ssize_t stop, area, int kinds
    ):
        """Add some kinds of reduction to `totals[image, reduction]`, each of TOTAL_LENGTH."""
        cdef Job job = new_job(Sink.NOWHERE, rect(area))
        job.totals = <Total*>&totals[0, 0, 0]
        job.reduction_kinds = kinds
        self.run(&job, first, stop, NOTHING, Strides(0, self.plan.n_reductions, 0, 0), NULL)

    def add_label_totals(
        self, int64_t[:, :, :, ::1] totals, Py_ssize_t first, Py_ssize_t stop, labels, area,
        Py_ssize_t first_label=0, const uint8_t[:, ::1] is_counted=None,
    ):
        """Add the reductions over regions to `totals[image, label - first_label, reduction]`."""
        cdef Job job = new_job(Sink.NOWHERE, rect(area))
        job.totals = <Total*>&totals[0, 0, 0, 0]
        job.reduction_kinds = REGION_MEAN | ANY_COST
        job.first_label = first_label
        job.n_labels = totals.shape[1]
        cdef Strides strides = skip_counted(&job, is_counted)
        strides.totals = job.n_labels * self.plan.n_reductions
        self.run(&job, first, stop, Stack(labels), strides, NULL)

    def find_label_extents(self, Py_ssize_t first, Py_ssize_t stop, labels, Py_ssize_t n_labels):
        """Give the area and then the number of pixels of each label, as `[image, label]`.

        Give None if the labels are so large that the search would be wasted.
        """
        if self.height * self.width // LARGE_LABEL >= n_labels:
            return None
        length = sizeof(LabelExtent) // sizeof(Py_ssize_t)
        found = np.zeros((stop - first, n_labels, length), np.intp)
        cdef Py_ssize_t[:, :, ::1] extents = found
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef Job job = new_job(Sink.NOWHERE, whole_of(&self.images.first))
        cdef Stack planes = Stack(labels)
        cdef Outcome outcome = Outcome.DONE
        cdef Py_ssize_t i
        job.n_labels = n_labels
        with nogil:
            for i in range(stop - first):
                job.labels = planes.plane(first + i)
                outcome = outcome or find_extents(self.plan, workspace, &job,
                                                  <LabelExtent*>&extents[i, 0, 0])
        check_outcome(outcome, self.plan, workspace, job.image.kind)
        return_workspace(workspace)
        return found

    def count_compact_labels(
        self, out, Py_ssize_t first, Py_ssize_t stop, labels, area, Py_ssize_t[:, :, ::1] extents,
        uint8_t[:, ::1] is_counted, norm, Py_ssize_t first_label,
    ):
        """Fill the zeroed `out[image, label, bin]` for the compact labels that start in some rows.

        It flags those in `is_counted[image, label]`. Threads with separate rows may share both.
        Each array starts at `first_label`.
        """
        cdef int64_t[:, :, ::1] counts = np.zeros_like(out[:, :1], np.int64) if norm else out
        cdef float[:, :, ::1] normalised = out if norm else None
        cdef Py_ssize_t[::1] members = np.empty(extents.shape[1], np.intp)
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef Job job = new_job(Sink.LABELS, rect(area))
        cdef Stack planes = Stack(labels)
        cdef Outcome outcome = Outcome.DONE
        cdef Census census = Census(NULL, NULL, &members[0], NULL, bins_of(self.plan, norm))
        cdef Py_ssize_t i
        job.first_label = first_label
        job.n_labels = extents.shape[1]
        with nogil:
            for i in range(stop - first):
                self.select_image(&job, first + i)
                job.labels = planes.plane(first + i)
                job.counts = &counts[i, 0, 0]
                census.extents = <LabelExtent*>&extents[i, 0, 0]
                census.is_counted = &is_counted[i, 0]
                if normalised is not None:
                    census.normalised = &normalised[i, 0, 0]
                outcome = (outcome or take_image_means(self.plan, workspace, &job)
                           or count_compact(self.plan, workspace, &job, &census))
        check_outcome(outcome, self.plan, workspace, job.image.kind)
        return_workspace(workspace)

    def guess_tolerance(self, Py_ssize_t n_cells):
        """Tell how far off a guess at an image's means may be. 0 means that guessing cannot pay."""
        return guessing.tolerance_for(self.plan, whole_of(&self.images.first), n_cells)

    def add_samples(self, int64_t[:, ::1] totals, Py_ssize_t index, area):
        """Add the costly reductions over a sample of one image's area to `totals[reduction]`."""
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef Job job = new_job(Sink.NOWHERE, rect(area))
        job.totals = <Total*>&totals[0, 0]
        job.reduction_kinds = EVERY_KIND | COSTLY
        with nogil:
            self.select_image(&job, index)
            outcome = guessing.add_samples(self.plan, workspace, &job, whole_of(&job.image))
        check_outcome(outcome, self.plan, workspace, job.image.kind)
        return_workspace(workspace)

    def count_provisionally(
        self, Py_ssize_t index, rows, cols, const double[::1] guesses, double tolerance
    ):
        """Count some cells of one image with guessed means. The cells are as for `count_cells`."""
        cdef ProvisionalCounts found = ProvisionalCounts()
        cdef Job job = self.cells_job(rows, cols)
        found.plan = self.plan
        found.workspace = borrow_workspace(self.plan, self.height, self.width)
        found.guesses = guesses
        found.tolerance = tolerance
        found.n_cells = job.rows.number * job.cols.number
        with nogil:
            self.select_image(&job, index)
            job.means = &guesses[0]
            outcome = guessing.count_provisionally(self.plan, found.workspace, &job, EVERY_KIND,
                                                   tolerance)
        check_outcome(outcome, self.plan, found.workspace, job.image.kind)
        return found

    cdef Job cells_job(self, rows, cols):
        cdef Job job = new_job(Sink.CELLS, Rect(0, 0, 0, 0))
        job.rows = axis_of(rows, self.height)
        job.cols = axis_of(cols, self.width)
        job.area = Rect(edge(&job.rows, 0), edge(&job.rows, job.rows.number),
                        edge(&job.cols, 0), edge(&job.cols, job.cols.number))
        return job

    cdef void select_image(self, Job* job, Py_ssize_t index) noexcept nogil:
        job.image = self.images.plane(index)
        job.mask = self.mask.plane(index)
        job.nodata = self.nodata.plane(index)
        if self.has_means:
            job.means = &self.means[index, 0]

    cdef run(
        self, Job* job, Py_ssize_t first, Py_ssize_t stop, Stack planes, Strides strides,
        const Windows* windows,
    ):
        """Do a job on each image. `planes` are its stored results, or else its labels."""
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef bint has_labels = job.sink == Sink.LABELS or job.sink == Sink.NOWHERE
        cdef Plane* plane = &job.labels if has_labels else &job.out
        cdef Outcome outcome = Outcome.DONE
        cdef Py_ssize_t index
        with nogil:
            for index in range(first, stop):
                self.select_image(job, index)
                plane[0] = planes.plane(index)
                if windows:
                    outcome = walk_windows(self.plan, workspace, job, windows)
                else:
                    outcome = walk(self.plan, workspace, job)
                if outcome:
                    break
                if strides.counts:
                    job.counts += strides.counts
                if strides.totals:
                    job.totals += strides.totals
                if strides.label_means:
                    job.label_means += strides.label_means
                if strides.counted_labels:
                    job.counted_labels += strides.counted_labels
        check_outcome(outcome, self.plan, workspace, job.image.kind)
        return_workspace(workspace)


@cython.final
cdef class ProvisionalCounts:
    """One thread's share of a count with guessed means, which waits for the true means."""

    cdef Plan plan
    cdef Workspace workspace
    cdef const double[::1] guesses
    cdef double tolerance
    cdef Py_ssize_t n_cells

    def totals(self):
        """Give the true totals of the costly reductions over this share."""
        cdef int64_t* totals = <int64_t*>self.workspace.totals
        return np.array(<int64_t[:self.plan.n_reductions, :TOTAL_LENGTH]>totals)

    def can_finish(self, const double[::1] means):
        """Tell whether the guesses were close enough to the true means."""
        return not self.workspace.has_overflowed and guessing.was_close_enough(
            self.plan, &self.guesses[0], &means[0], self.tolerance
        )

    def finish(self, const double[::1] means, int64_t[:, :, ::1] counts):
        """Add this share to `counts[cell row, cell column, bin]`. It can be done only once."""
        with nogil:
            guessing.finish_counts(self.plan, self.workspace, &means[0], self.n_cells,
                                   &counts[0, 0, 0])
        return_workspace(self.workspace)


cdef Strides skip_counted(Job* job, const uint8_t[:, ::1] is_counted):
    """Have a job skip any labels that are flagged, and return strides that have only that set."""
    if is_counted is None:
        return Strides(0, 0, 0, 0)
    job.counted_labels = &is_counted[0, 0]
    return Strides(0, 0, 0, is_counted.shape[1])


cdef Rect rect(area):
    return Rect(area[0], area[1], area[2], area[3])


cdef Axis axis_of(cells, Py_ssize_t length):
    """Describe cells from their number or their edges, which the caller keeps alive."""
    if isinstance(cells, int):
        return Axis(NULL, cells, length)
    cdef const Py_ssize_t[::1] edges = cells
    return Axis(&edges[0], edges.shape[0] - 1, length)


cdef int check_outcome(Outcome outcome, Plan plan, Workspace workspace, PixelType kind) except -1:
    """Raise the exception that a walk's outcome stands for, if it stands for one."""
    if outcome == Outcome.INTERRUPTED:
        raise workspace.interruption
    if outcome:
        raise BadInput(explain(outcome, plan, workspace.means, kind))
    return 0


cdef str explain(Outcome outcome, Plan plan, const double* means, PixelType kind):
    """Say why an image was refused. `means` are those that `conclude` last wrote."""
    cdef Py_ssize_t i = 0
    if outcome == Outcome.OTHER_SCALE:
        while not (plan.reductions[i].kind & SCALE_CHECK and means[i]):
            i += 1
        return plan.reduction_operators[i].refusals[<int>means[i] - 1]
    if outcome == Outcome.OVERFLOW:
        return "image holds values so large that this descriptor's sums overflow: scale it down"
    if outcome == Outcome.NEGATIVE:
        return ("image holds a pixel that is negative, or beyond float32's range, and TanTriggs "
                "takes its root: shift or scale the image, or mask that pixel")
    if kind < PixelType.FLOAT16:
        return ("image holds an integer beyond 2^53, which would be rounded: subtract an offset "
                "or, for a histogram, exclude it with `mask` or a masked array")
    return ("image holds NaN or infinity: replace it or, for a histogram, exclude it with `mask` "
            "or a masked array")


def new_totals(Plan plan, *shape):
    """Make zeroed totals for each of a plan's reductions, in an array with these leading axes."""
    return np.zeros((*shape, plan.n_reductions, TOTAL_LENGTH), np.int64)


def means_of(Plan plan, totals):
    """Turn `totals[..., reduction]` into means. A failed scale check raises its error here."""
    means = np.zeros(totals.shape[:totals.ndim - 1])
    rows = np.ascontiguousarray(totals).reshape(-1, plan.n_reductions, TOTAL_LENGTH)
    cdef const int64_t[:, :, ::1] given = rows
    cdef double[:, ::1] out = means.reshape(-1, plan.n_reductions)
    cdef Outcome outcome = Outcome.DONE
    cdef Py_ssize_t i = 0
    with nogil:
        for i in range(given.shape[0]):
            outcome = conclude(plan, <const Total*>&given[i, 0, 0], EVERY_KIND | ANY_COST,
                               &out[i, 0])
            if outcome:
                break
    if outcome:
        raise BadInput(explain(outcome, plan, &out[i, 0], PixelType.FLOAT64))
    return means


def count_listed(Plan plan, list images, grid, int64_t[:, ::1] counts):
    """Add each image's histograms, in a grid, to its zeroed row. No Python runs for each image.

    It takes only plain, small 2-D arrays. It returns the indices of the images that it left out or
    failed on.
    """
    cdef Py_buffer views[LISTED_AT_ONCE]
    cdef Plane planes[LISTED_AT_ONCE]
    cdef Py_ssize_t indices[LISTED_AT_ONCE]
    cdef Outcome outcomes[LISTED_AT_ONCE]
    cdef Py_ssize_t i, n_taken, n_pixels, index = 0
    cdef Py_ssize_t most_pixels = <Py_ssize_t>(1e7 / plan.cost)
    cdef Py_ssize_t n_rows = grid[0]
    cdef Py_ssize_t n_cols = grid[1]
    cdef Workspace workspace = borrow_workspace(plan, most_pixels, most_pixels)
    cdef list left_out = []
    cdef Job job
    while index < len(images):
        n_taken = n_pixels = 0
        while index < len(images) and n_taken < LISTED_AT_ONCE and n_pixels < most_pixels:
            if take_view(images[index], plan, most_pixels, &views[n_taken], &planes[n_taken]):
                indices[n_taken] = index
                n_pixels += planes[n_taken].height * planes[n_taken].width
                n_taken += 1
            else:
                left_out.append(index)
            index += 1
        with nogil:
            for i in range(n_taken):
                job = new_job(Sink.CELLS, whole_of(&planes[i]))
                job.image = planes[i]
                job.counts = &counts[indices[i], 0]
                job.rows = Axis(NULL, n_rows, planes[i].height)
                job.cols = Axis(NULL, n_cols, planes[i].width)
                outcomes[i] = walk(plan, workspace, &job)
        for i in range(n_taken):
            PyBuffer_Release(&views[i])
            if outcomes[i]:
                memset(&counts[indices[i], 0], 0, counts.shape[1] * sizeof(int64_t))
                left_out.append(indices[i])
        if workspace.interruption is not None:
            raise workspace.interruption
    return_workspace(workspace)
    return sorted(left_out)


cdef bint take_view(
    image, Plan plan, Py_ssize_t most_pixels, Py_buffer* view, Plane* plane
) except -1:
    """Take a view of an image, if it is one that `count_listed` takes. Return whether it is."""
    if type(image) is not ndarray or image.ndim != 2:
        return False
    try:
        describe(image, view, False, plane)
    except KeyError:  # Its dtype holds no pixels.
        return False
    if (plan.accepted >> plane.kind & 1 and plane.height * plane.width <= most_pixels
            and plane.height > 2 * <Py_ssize_t>plan.margins[0]
            and plane.width > 2 * <Py_ssize_t>plan.margins[1]):
        return True
    PyBuffer_Release(view)
    return False
