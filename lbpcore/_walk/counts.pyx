"""Arrays of counts: sharing them between threads, sums over windows, and norms."""

cimport cython
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock
from libc.stdint cimport int64_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Bins, Norm

from .plan cimport Plan
from .planes cimport Stack

import numpy as np

NORMS = {"l1": Norm.L1, "l2": Norm.L2, "hellinger": Norm.HELLINGER}


cdef Bins bins_of(Plan plan, norm):
    """Describe a plan's row of counts, with a norm's name or None, as the kernels take it."""
    return Bins(plan.n_bins, plan.n_outputs, plan.edges, NORMS.get(norm, Norm.COUNTS))


def normalise(Plan plan, counts, norm, out):
    """Normalise rows of int64 counts into rows of float32. Both are contiguous and aligned."""
    cdef Bins bins = bins_of(plan, norm)
    cdef Stack source = Stack(counts)
    cdef Stack target = Stack(out, True)
    with nogil:
        kernels.normalise(<const int64_t*>source.first.data, source.view.len // (8 * bins.count),
                          &bins, <float*>target.first.data)


@cython.final
cdef class SharedCounts:
    """Counts by label and bin, as int64 or uint32, that are too many for each thread to copy.

    The threads compute their tiles' codes at once, and take turns to count them.
    """

    def __cinit__(self, counts):
        self.rows = counts.view(np.uint8)
        self.are_narrow = counts.dtype == np.uint32
        self.lock = PyThread_allocate_lock()
        if not self.lock:
            raise MemoryError

    def __dealloc__(self):
        if self.lock:
            PyThread_free_lock(self.lock)


@cython.final
cdef class Slider:
    """Turns rows of cells into rows of windows, each the sum of a range of cells along both axes.

    It keeps the running sums of the last few rows of cells: as many as a window spans.
    """

    cdef Plan plan
    cdef Bins bins
    cdef const Py_ssize_t[::1] row_starts, row_stops, col_starts, col_stops
    cdef int64_t[:, ::1] sums
    cdef int64_t[::1] counts
    cdef Py_ssize_t n_fed, n_done

    def __init__(self, Plan plan, rows, cols, norm):
        """Start on the windows that two `Cells` describe, for the rows and for the columns."""
        self.plan = plan
        self.bins = bins_of(plan, norm)
        self.row_starts = rows.starts
        self.row_stops = rows.stops
        self.col_starts = cols.starts
        self.col_stops = cols.stops
        tallest = (rows.stops - rows.starts).max()
        self.sums = np.zeros((tallest + 1, (len(cols.edges) - 1) * plan.n_bins), np.int64)
        self.counts = np.empty(len(cols.starts) * plan.n_bins, np.int64)

    def feed(self, int64_t[:, :, :] cells, out):
        """Take the next rows of `cells[image, row]`, and clear them.

        Finished windows go to `out[image, row, column]`. If there are several images, this must be
        the only call, with all their rows.
        """
        cdef Stack target = Stack(out, True)
        cdef Py_ssize_t image, i, held = self.sums.shape[0]
        cdef char* rows
        with nogil:
            for image in range(cells.shape[0]):
                rows = target.first.data + image * target.view.strides[0]
                if image:
                    self.n_fed = self.n_done = 0  # Only differences of the sums matter.
                for i in range(cells.shape[1]):
                    kernels.add_cells(&cells[image, i, 0], &self.sums[self.n_fed % held, 0],
                                      cells.shape[2], &self.sums[(self.n_fed + 1) % held, 0])
                    self.n_fed += 1
                    self.finish_windows(rows, target.view.strides[1])

    cdef void finish_windows(self, char* out, Py_ssize_t row_stride) noexcept nogil:
        """Write each row of windows that ends at the row of cells that was just fed."""
        cdef Py_ssize_t held = self.sums.shape[0], n = self.col_starts.shape[0]
        cdef bint are_counts = self.bins.norm == Norm.COUNTS
        cdef char* row
        while self.n_done < self.row_stops.shape[0] and self.row_stops[self.n_done] == self.n_fed:
            row = out + self.n_done * row_stride
            kernels.slide(&self.sums[self.n_fed % held, 0],
                          &self.sums[self.row_starts[self.n_done] % held, 0], &self.col_starts[0],
                          &self.col_stops[0], n, self.bins.count,
                          <int64_t*>row if are_counts else &self.counts[0])
            if not are_counts:
                kernels.normalise(&self.counts[0], n, &self.bins, <float*>row)
            self.n_done += 1
