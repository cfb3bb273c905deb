"""Walks over a stack of images, as Python calls them: without the GIL, but interruptible."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t
from libc.string cimport memset

from lbpcore._kernels.table cimport PixelType, Total

from .job cimport Axis, Job, Outcome, Sink, edge, new_job
from .plan cimport Plan, Workspace, borrow_workspace, return_workspace
from .planes cimport Plane, Rect, Stack, describe, whole_of
from .walk cimport conclude, walk

import numpy as np

from lbpcore._util.interrupts import checkpoint

TOTAL_LENGTH = sizeof(Total) // 8
STORED = {"results": Sink.STORE, "filtered pixels": Sink.FILTERED, "whether kept": Sink.KEPT}

cdef double WORK_BETWEEN_CHECKPOINTS = 5e7  # about 50 ms
cdef Stack NOTHING = Stack(None)
cdef object ndarray = np.ndarray

cdef enum:
    LISTED = 64  # images of a list that are walked at a time


@cython.final
cdef class Walker:
    """A plan applied to a stack. Each method walks images `first` to `stop`, and threads may call
    them at once on separate outputs. The caller has checked every shape.

    Without `means`, each call reduces each whole image that it walks. An area is (top, bottom,
    left, right).
    """

    cdef readonly Plan plan
    cdef readonly Py_ssize_t count, height, width
    cdef Stack images, mask, nodata
    cdef const double[:, ::1] means
    cdef bint has_means

    def __cinit__(self, Plan plan not None, images, mask=None, nodata=None, means=None):
        self.plan, self.images = plan, Stack(images)
        self.mask = NOTHING if mask is None else Stack(mask)
        self.nodata = NOTHING if nodata is None else Stack(nodata)
        if means is not None:
            self.means, self.has_means = means, True
        self.count = self.images.count
        self.height, self.width = self.images.first.height, self.images.first.width

    def store(self, out, Py_ssize_t first, Py_ssize_t stop, area, origin, what="results"):
        """Write one of STORED for each centre. `out` starts at the centre `origin`."""
        cdef Job job = new_job(STORED[what], rect(area))
        job.out_top, job.out_left = origin
        self.run(&job, first, stop, Stack(out, True), 0)

    def count_cells(self, counts, Py_ssize_t first, Py_ssize_t stop, rows=1, cols=1):
        """Add to `counts[image - first, cell row, cell column, bin]`.

        The cells along each axis are given by their edges, or by their number if they are even. If
        `counts` has room for one image only, the images are pooled.
        """
        cdef Job job = new_job(Sink.CELLS, Rect(0, 0, 0, 0))
        job.rows, job.cols = axis_of(rows, self.height), axis_of(cols, self.width)
        job.area = Rect(edge(&job.rows, 0), edge(&job.rows, job.rows.number),
                        edge(&job.cols, 0), edge(&job.cols, job.cols.number))
        cdef Py_ssize_t each = job.rows.number * job.cols.number * self.plan.n_bins
        cdef Py_buffer view
        PyObject_GetBuffer(counts, &view, PyBUF_WRITABLE)  # which refuses one that has gaps
        try:
            job.counts = <int64_t*>view.buf
            self.run(&job, first, stop, NOTHING, each if view.len > 8 * each else 0)
        finally:
            PyBuffer_Release(&view)

    def count_labels(
        self, int64_t[:, :, ::1] counts, Py_ssize_t first, Py_ssize_t stop, labels, area
    ):
        """Add to `counts[image - first, label, bin]`, or pool the images as `count_cells` does."""
        cdef Job job = new_job(Sink.LABELS, rect(area))
        job.counts, job.n_labels = &counts[0, 0, 0], counts.shape[1]
        cdef Py_ssize_t each = counts.shape[1] * counts.shape[2] if counts.shape[0] > 1 else 0
        self.run(&job, first, stop, Stack(labels), each)

    def add_totals(self, int64_t[:, :, ::1] totals, Py_ssize_t first, Py_ssize_t stop, area):
        """Add to `totals[image - first, output]`, for a plan of reductions."""
        cdef Job job = new_job(Sink.TOTALS, rect(area))
        job.totals = <Total*>&totals[0, 0, 0]
        self.run(&job, first, stop, NOTHING, self.plan.n_outputs)

    cdef run(self, Job* job, Py_ssize_t index, Py_ssize_t stop, Stack planes, Py_ssize_t each):
        """`planes` are the sink's, and its counts or totals move on by `each` an image."""
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef Outcome outcome = Outcome.DONE
        while True:
            job.budget = WORK_BETWEEN_CHECKPOINTS
            with nogil:
                while index < stop:
                    job.image, job.mask = self.images.plane(index), self.mask.plane(index)
                    job.nodata = self.nodata.plane(index)
                    if job.sink == Sink.LABELS:
                        job.labels = planes.plane(index)
                    else:
                        job.out = planes.plane(index)
                    if self.has_means:
                        job.means = &self.means[index, 0]
                    outcome = walk(self.plan, workspace, job)
                    if outcome != Outcome.DONE:
                        break
                    index += 1
                    job.next_tile = 0
                    if job.sink == Sink.TOTALS:
                        job.totals += each
                    elif each:
                        job.counts += each
            if outcome != Outcome.PAUSED:
                break
            checkpoint()
        if outcome:
            raise ValueError(explain(outcome, self.plan, workspace.means, job.image.kind))
        return_workspace(workspace)


cdef Rect rect(area):
    return Rect(area[0], area[1], area[2], area[3])


cdef Axis axis_of(cells, Py_ssize_t length):
    """The caller keeps the edges alive."""
    if isinstance(cells, int):
        return Axis(NULL, cells, length)
    cdef const Py_ssize_t[::1] edges = cells
    return Axis(&edges[0], edges.shape[0] - 1, length)


cdef str explain(Outcome outcome, Plan plan, const double* means, PixelType kind):
    cdef Py_ssize_t i = plan.n_means
    if outcome == Outcome.OTHER_SCALE:
        while not means[i]:
            i += 1
        return plan.reductions.operators[i].refusals[<int>means[i] - 1]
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


def means_of(Plan plan, const int64_t[:, :, ::1] totals):
    """What each image's totals come to. It is here that a check refuses an image."""
    means = np.zeros((totals.shape[0], totals.shape[1]))
    cdef double[:, ::1] out = means
    cdef Outcome outcome
    cdef Py_ssize_t i
    for i in range(totals.shape[0]):
        outcome = conclude(plan, <const Total*>&totals[i, 0, 0], &out[i, 0])
        if outcome:
            raise ValueError(explain(outcome, plan, &out[i, 0], PixelType.FLOAT64))
    return means


def count_listed(Plan plan, list images, grid, int64_t[:, ::1] counts):
    """Add each image's histograms, in a grid, to its zeroed row. There is no Python for each one.

    It takes only plain, small 2-D arrays, and returns the indices of all that it left or failed on.
    """
    cdef Py_buffer views[LISTED]
    cdef Plane planes[LISTED]
    cdef Py_ssize_t places[LISTED]
    cdef bint failed[LISTED]
    cdef Py_ssize_t i, n, index = 0, most_pixels = <Py_ssize_t>(1e7 / plan.cost)
    cdef Py_ssize_t n_rows = grid[0], n_cols = grid[1], pixels
    cdef Workspace workspace = borrow_workspace(plan, most_pixels, most_pixels)
    cdef list left = []
    cdef Job job
    while index < len(images):
        n = pixels = 0
        while index < len(images) and n < LISTED and pixels < most_pixels:
            if is_listable(images[index], plan, most_pixels, &views[n], &planes[n]):
                places[n], pixels, n = index, pixels + planes[n].height * planes[n].width, n + 1
            else:
                left.append(index)
            index += 1
        with nogil:
            for i in range(n):
                job = new_job(Sink.CELLS, whole_of(&planes[i]))
                job.image, job.counts, job.budget = planes[i], &counts[places[i], 0], 1e300
                job.rows = Axis(NULL, n_rows, planes[i].height)
                job.cols = Axis(NULL, n_cols, planes[i].width)
                failed[i] = walk(plan, workspace, &job) != Outcome.DONE
        for i in range(n):
            PyBuffer_Release(&views[i])
            if failed[i]:
                memset(&counts[places[i], 0], 0, counts.shape[1] * sizeof(int64_t))
                left.append(places[i])
        checkpoint()
    return_workspace(workspace)
    return sorted(left)


cdef bint is_listable(
    image, Plan plan, Py_ssize_t most_pixels, Py_buffer* view, Plane* plane
) except -1:
    if type(image) is not ndarray or image.ndim != 2:
        return False
    try:
        describe(image, view, False, plane)
    except KeyError:  # a dtype that holds no pixels
        return False
    if (plan.accepted >> plane.kind & 1 and plane.height * plane.width <= most_pixels
            and plane.height > 2 * <Py_ssize_t>plan.margins[0]
            and plane.width > 2 * <Py_ssize_t>plan.margins[1]):
        return True
    PyBuffer_Release(view)
    return False
