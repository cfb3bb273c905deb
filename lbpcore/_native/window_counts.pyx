"""Counting the windows of one tile of a map, in memory that serves an image of any size."""

cimport cython
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._walk.job cimport Axis
from lbpcore._walk.planes cimport Rect, place_in
from lbpcore._walk.walk cimport Windows, walk, walk_windows

from .spacing cimport n_windows, window_start


cdef void place(Span* span, Py_ssize_t length, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    """Take the windows of an axis from `first` on, and find the fewest cells that make them up."""
    cdef Py_ssize_t k, edge
    span.first = first
    span.count = min(most, n_windows(span.spacing, length) - first)
    for k in range(span.count):
        span.first_pixels[k] = window_start(span.spacing, length, first + k)

    cdef Py_ssize_t n_started = 0
    span.n_cells = 0
    span.edges[0] = span.first_pixels[0]
    for k in range(span.count):
        edge = span.first_pixels[k] + span.spacing.window
        while n_started < span.count and span.first_pixels[n_started] <= edge:
            span.starts[n_started] = add_edge(span, span.first_pixels[n_started])
            n_started += 1
        span.stops[k] = add_edge(span, edge)


cdef inline Py_ssize_t add_edge(Span* span, Py_ssize_t edge) noexcept nogil:
    """Append an edge, unless it is the last one already. Return its index."""
    if edge > span.edges[span.n_cells]:
        span.n_cells += 1
        span.edges[span.n_cells] = edge
    return span.n_cells


@cython.final
cdef class WindowCounter(Buffers):
    """Counts the windows at which its `rows` and `cols` are placed: `most_windows` at a time."""

    def __init__(
        self, Plan plan not None, Workspace workspace not None, Spacing down, Spacing across,
        Py_ssize_t most_windows,
    ):
        self.plan = plan
        self.workspace = workspace
        self.rows = self.new_span(down, most_windows)
        self.cols = self.new_span(across, most_windows)
        self.counts = <int64_t*>self.allocate(8 * most_windows * plan.n_bins)
        self.is_covered = <uint8_t*>self.allocate(most_windows)
        # A window adds up to two edges to each axis. With region means, cells count only the mask.
        cdef Py_ssize_t n_values = 4 * most_windows * (1 if plan.has_region_means else plan.n_bins)
        self.cells = <int64_t*>self.allocate(8 * n_values)
        self.sums = <int64_t*>self.allocate(8 * n_values)

    cdef Span new_span(self, Spacing spacing, Py_ssize_t most_windows):
        cdef Py_ssize_t size = most_windows * sizeof(Py_ssize_t)
        return Span(
            spacing, first=0, count=0, n_cells=0,
            first_pixels=<Py_ssize_t*>self.allocate(size),
            edges=<Py_ssize_t*>self.allocate(2 * size),
            starts=<Py_ssize_t*>self.allocate(size),
            stops=<Py_ssize_t*>self.allocate(size),
        )

    cdef Py_ssize_t find_covered(self, const Plane* mask, double min_coverage) noexcept nogil:
        """Flag the windows that have enough of their pixels under a mask. Return their number."""
        cdef Py_ssize_t n = self.rows.count * self.cols.count
        if not mask.data or not min_coverage:
            memset(self.is_covered, 1, n)
            return n
        self.count_mask(mask)
        self.sum_cells(1)
        cdef double area = <double>self.rows.spacing.window * self.cols.spacing.window
        cdef Py_ssize_t i, n_covered = 0
        for i in range(n):
            self.is_covered[i] = self.counts[i] / area >= min_coverage
            n_covered += self.is_covered[i]
        return n_covered

    cdef Outcome count(self, const Job* given) noexcept nogil:
        """Write the histograms of a job's image to `counts`."""
        cdef const Span* rows = &self.rows
        cdef const Span* cols = &self.cols
        cdef Py_ssize_t n_bins = self.plan.n_bins
        cdef Job job = given[0]
        cdef Windows windows = Windows(rows.first_pixels, cols.first_pixels, rows.count, cols.count,
                                       rows.spacing.window, cols.spacing.window)
        if self.plan.has_region_means:
            memset(self.counts, 0, 8 * rows.count * cols.count * n_bins)
            job.counts = self.counts
            return walk_windows(self.plan, self.workspace, &job, &windows)

        job.rows = Axis(rows.edges, rows.n_cells, job.image.height)
        job.cols = Axis(cols.edges, cols.n_cells, job.image.width)
        job.area = Rect(rows.edges[0], rows.edges[rows.n_cells],
                        cols.edges[0], cols.edges[cols.n_cells])
        job.counts = self.cells
        cdef Outcome outcome = walk(self.plan, self.workspace, &job)
        self.sum_cells(n_bins)  # Even after a failure, this must clear the cells.
        return outcome

    cdef void count_mask(self, const Plane* mask) noexcept nogil:
        """Count the pixels under a mask in each cell."""
        cdef const Py_ssize_t* edges = self.cols.edges
        cdef Py_ssize_t row, col, y
        for row in range(self.rows.n_cells):
            for y in range(self.rows.edges[row], self.rows.edges[row + 1]):
                for col in range(self.cols.n_cells):
                    self.cells[row * self.cols.n_cells + col] += count_nonzero(
                        place_in(mask, y, edges[col]), mask.col_stride, edges[col + 1] - edges[col]
                    )

    cdef void sum_cells(self, Py_ssize_t n_bins) noexcept nogil:
        """Write each window's sum of cells to `counts`, and clear the cells."""
        cdef Py_ssize_t row, length = self.cols.n_cells * n_bins
        memset(self.sums, 0, 8 * length)
        for row in range(self.rows.n_cells):
            kernels.add_cells(self.cells + row * length, self.sums + row * length, length,
                              self.sums + (row + 1) * length)
        for row in range(self.rows.count):
            kernels.slide(
                self.sums + self.rows.stops[row] * length,
                self.sums + self.rows.starts[row] * length,
                self.cols.starts, self.cols.stops, self.cols.count, n_bins,
                self.counts + row * self.cols.count * n_bins,
            )


cdef inline Py_ssize_t count_nonzero(
    const char* items, Py_ssize_t stride, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(n):
        count += items[i * stride] != 0
    return count
