"""Passes over the rows of histograms, of any dtype and layout."""

cimport cython
from libc.math cimport NAN, log1p

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport RUN, PixelType, ceil_div, item_size
from lbpcore._walk.planes cimport Border, Plane, Rect, Stack, gather, place_in
from lbpcore._walk.tile cimport Buffers

import numpy as np

cdef double MOST_FILLED = 0.25  # the share that a model's empty bins may take together


cdef const void* read_row(const Plane* rows, Py_ssize_t index, char* copy) noexcept nogil:
    """Give a row as contiguous native items: in place if it is so stored, or else in `copy`."""
    cdef Border[2] border = [Border.VALID, Border.VALID]
    cdef const char* place = place_in(rows, index, 0)
    cdef int size = item_size(rows.kind)
    if size > 1 and rows.col_stride == size and not rows.swapped and not <size_t>place % size:
        return place
    gather(rows, Rect(index, index + 1, 0, rows.width), border, copy, rows.width)
    return copy


cdef double total_of(
    const void* row, PixelType kind, Py_ssize_t n_bins, double* doubles
) noexcept nogil:
    """Sum a row. The result is NaN if an entry is not finite, or else negative if an entry is.

    It goes a piece at a time, so that a long row's float64 copy stays in the cache.
    """
    cdef Py_ssize_t i, n
    cdef const char* start
    cdef double piece
    cdef double total = 0
    cdef double negative = 0
    for i in range(ceil_div(n_bins, RUN)):
        n = min(RUN, n_bins - i * RUN)
        start = <const char*>row + i * RUN * item_size(kind)
        if kind == PixelType.FLOAT32 or kind == PixelType.FLOAT64:
            piece = kernels.row_total(start, kind == PixelType.FLOAT64, n)
        else:
            kernels.to_doubles(start, kind, n, doubles)
            piece = kernels.row_total(doubles, True, n)
        total += piece
        negative = min(negative, piece)
    return NAN if total - total != 0 else negative if negative else total


@cython.final
cdef class RowReader(Buffers):
    """Gives the rows of a matrix in turn: as float64, or as the float32 that they are."""

    cdef Stack stack
    cdef Py_ssize_t height, width
    cdef bint is_double
    cdef char* copy
    cdef double* doubles

    def __init__(self, histograms, bint needs_double=False):
        self.stack = Stack(histograms)
        self.height = self.stack.first.height
        self.width = self.stack.first.width
        self.is_double = needs_double or self.stack.first.kind != PixelType.FLOAT32
        self.copy = <char*>self.allocate(8 * self.width)
        self.doubles = <double*>self.allocate(8 * self.width)

    cdef const void* row(self, Py_ssize_t index) noexcept nogil:
        cdef const void* row = read_row(&self.stack.first, index, self.copy)
        cdef PixelType kind = self.stack.first.kind
        if kind == PixelType.FLOAT64 or not self.is_double:
            return row
        kernels.to_doubles(row, kind, self.width, self.doubles)
        return self.doubles

    cdef double total(self, const void* row) noexcept nogil:
        return total_of(
            row, PixelType.FLOAT64 if self.is_double else PixelType.FLOAT32, self.width, NULL
        )


def row_totals(histograms):
    """Sum each row. A sum is NaN if an entry is not finite, or else negative if an entry is."""
    cdef RowReader rows = RowReader(histograms)
    cdef const Plane* plane = &rows.stack.first
    cdef const void* row
    cdef double[::1] totals = np.empty(rows.height)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.height):
            row = read_row(plane, i, rows.copy)
            totals[i] = total_of(row, plane.kind, rows.width, rows.doubles)
    return totals.base


cdef inline double fill_of(double smallest_share, Py_ssize_t n_empty) noexcept nogil:
    """Give the share that each of a model's empty bins takes."""
    return min(smallest_share, MOST_FILLED / max(n_empty, 1))


def smallest_and_fills(histograms, const double[:] totals):
    """Give each row's smallest entry above 0, and the share that its empty bins take."""
    cdef RowReader rows = RowReader(histograms)
    cdef double[::1] smallest = np.empty(rows.height)
    cdef double[::1] fills = np.empty(rows.height)
    cdef Py_ssize_t i, n_empty
    with nogil:
        for i in range(rows.height):
            n_empty = kernels.find_sparsity(rows.row(i), rows.is_double, rows.width, &smallest[i])
            fills[i] = fill_of(smallest[i] / totals[i], n_empty) if totals[i] else NAN
    return smallest.base, fills.base


def fill_negative_logs(histograms, double largest_fill, out):
    """Write minus the logarithms of each row's shares into `out`, and give the `row_totals`.

    First its empty bins are filled, and it is scaled to sum 1 again. An all-zero row gives NaN.
    `out` is contiguous, and float32 or float64.
    """
    cdef Stack target = Stack(out, True)
    cdef bint is_out_double = target.first.kind == PixelType.FLOAT64
    cdef RowReader rows = RowReader(histograms, is_out_double)
    cdef double[::1] totals = np.empty(rows.height)
    cdef const void* row
    cdef char* place
    cdef Py_ssize_t i, n_empty
    cdef double smallest, fill, log_of_sum
    cdef bint needs_rounding = rows.is_double and not is_out_double
    with nogil:
        for i in range(rows.height):
            row = rows.row(i)
            totals[i] = rows.total(row)
            n_empty = kernels.find_sparsity(row, rows.is_double, rows.width, &smallest)
            fill = min(fill_of(smallest / totals[i], n_empty), largest_fill)
            log_of_sum = log1p(n_empty * fill) if totals[i] > 0 else NAN
            place = place_in(&target.first, i, 0)
            kernels.negative_logs(row, rows.is_double, totals[i], fill, log_of_sum, rows.width,
                                  <char*>rows.doubles if needs_rounding else place)
            if needs_rounding:
                kernels.to_floats(rows.doubles, PixelType.FLOAT64, 0, rows.width, <float*>place)
    return totals.base
