"""Walks over a stack of images, as Python calls them: without the GIL, but interruptible."""

cimport cython
from cpython.buffer cimport PyBuffer_IsContiguous
from libc.stdint cimport int64_t

from .plan cimport Plan, Workspace, borrow_workspace, return_workspace
from .planes cimport Rect, Stack
from .walk cimport Job, Outcome, Sink, new_job, walk

from lbpcore._util.interrupts import checkpoint

cdef double WORK_BETWEEN_CHECKPOINTS = 5e7  # about 50 ms
cdef Stack NOTHING = Stack(None)


@cython.final
cdef class Pass:
    """A plan applied to a stack. Each method walks images `first` to `stop`, and threads may call
    them at once on separate outputs. The caller has checked every shape.
    """

    cdef readonly Plan plan
    cdef readonly Py_ssize_t count, height, width
    cdef Stack images, mask, nodata
    cdef const double[:, ::1] means

    def __cinit__(self, Plan plan, images, mask=None, nodata=None, means=None):
        self.plan, self.images = plan, Stack(images)
        self.mask = NOTHING if mask is None else Stack(mask)
        self.nodata = NOTHING if nodata is None else Stack(nodata)
        if plan.surveys is not None:
            self.means = means
        self.count = self.images.count
        self.height, self.width = self.images.first.height, self.images.first.width

    def store(self, out, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t top, Py_ssize_t bottom):
        """Write the codes or values of rows `top` to `bottom`."""
        cdef Job job = new_job(Sink.STORE, Rect(top, bottom, 0, self.width))
        self.run(&job, first, stop, Stack(out, True), 0)

    def count_cells(
        self, counts, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t[::1] row_edges=None,
        Py_ssize_t[::1] col_edges=None,
    ):
        """Add to `counts[image - first, cell row, cell column, bin]`.

        If `counts` has room for one image only, they are pooled. Without edges, one cell is the
        whole image.
        """
        cdef Py_ssize_t[4] whole = [0, self.height, 0, self.width]
        cdef const Py_ssize_t* rows = &whole[0] if row_edges is None else &row_edges[0]
        cdef const Py_ssize_t* cols = &whole[2] if col_edges is None else &col_edges[0]
        cdef Py_ssize_t n_rows = 1 if row_edges is None else row_edges.shape[0] - 1
        cdef Py_ssize_t n_cols = 1 if col_edges is None else col_edges.shape[0] - 1
        cdef Job job = new_job(Sink.CELLS, Rect(rows[0], rows[n_rows], cols[0], cols[n_cols]))
        job.row_edges, job.n_cell_rows, job.col_edges, job.n_cell_cols = rows, n_rows, cols, n_cols
        cdef Stack target = Stack(counts, True)
        if not PyBuffer_IsContiguous(&target.view, b"C"):
            raise ValueError("counts must be contiguous")
        cdef Py_ssize_t each = n_rows * n_cols * self.plan.n_bins
        job.counts = <int64_t*>target.first.data
        self.run(&job, first, stop, NOTHING, each if target.view.len > 8 * each else 0)

    def count_labels(
        self, int64_t[:, :, ::1] counts, Py_ssize_t first, Py_ssize_t stop, labels, area
    ):
        """Add the (top, bottom, left, right) area to `counts[image - first, label, bin]`."""
        cdef Job job = new_job(Sink.LABELS, Rect(area[0], area[1], area[2], area[3]))
        job.counts, job.n_labels = &counts[0, 0, 0], counts.shape[1]
        self.run(&job, first, stop, Stack(labels), counts.shape[1] * counts.shape[2])

    def summarise(
        self, double[:, :, :, ::1] summaries, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t top,
        Py_ssize_t bottom,
    ):
        """Update the sum, count and maximum in `summaries[image - first, row, output]`."""
        cdef Job job = new_job(Sink.SUMMARY, Rect(top, bottom, 0, self.width))
        job.summaries = &summaries[0, 0, 0, 0]
        self.run(&job, first, stop, NOTHING, self.height * self.plan.n_outputs * 3)

    cdef run(self, Job* job, Py_ssize_t index, Py_ssize_t stop, Stack planes, Py_ssize_t each):
        """`planes` are the sink's, and its counts or summaries move on by `each` an image."""
        cdef Workspace workspace = borrow_workspace(self.plan, self.height, self.width)
        cdef Outcome outcome = Outcome.DONE
        while True:
            job.budget = WORK_BETWEEN_CHECKPOINTS
            with nogil:
                while index < stop:
                    job.image, job.mask = self.images.plane(index), self.mask.plane(index)
                    job.nodata = self.nodata.plane(index)
                    job.out = job.labels = planes.plane(index)
                    if self.plan.surveys is not None:
                        job.parameters = &self.means[index, 0]
                    outcome = walk(self.plan, workspace, job)
                    if outcome != Outcome.DONE:
                        break
                    index += 1
                    job.next_tile = 0
                    if job.sink == Sink.SUMMARY:
                        job.summaries += each
                    elif each:
                        job.counts += each
            if outcome != Outcome.PAUSED:
                break
            checkpoint()
        return_workspace(workspace)
        if outcome == Outcome.NOT_FINITE:
            raise ValueError(
                "image holds NaN or infinity: replace it or, for a histogram, exclude it with "
                "`mask` or a masked array"
            )
