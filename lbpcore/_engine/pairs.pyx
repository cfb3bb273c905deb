"""Comparing every item of one stack with every item of another."""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport RUN, Metric, PixelType, ceil_div, item_size

from .planes cimport Border, Plane, Rect, Stack, gather, place_in
from .tile cimport Buffers

import numpy as np

METRICS = {"chi2": Metric.CHI2, "intersection": Metric.INTERSECTION}

cdef Py_ssize_t CACHED_BYTES = 1 << 18  # of the second stack, while the first goes by


cdef inline Py_ssize_t padded(Py_ssize_t n_bins) noexcept nogil:
    return ceil_div(n_bins, 32) * 32


@cython.final
cdef class Rows(Buffers):
    """Histograms of any dtype and layout, read where they lie, one at a time."""

    cdef Stack stack
    cdef char* own
    cdef double* doubles

    def __init__(self, histograms):
        self.stack = Stack(histograms)
        self.own = <char*>self.allocate(8 * self.stack.first.width)
        self.doubles = <double*>self.allocate(8 * padded(self.stack.first.width))

    cdef const void* row(self, Py_ssize_t index) noexcept nogil:
        cdef const Plane* rows = &self.stack.first
        cdef Border[2] border = [Border.VALID, Border.VALID]
        cdef const char* place = place_in(rows, index, 0)
        cdef int size = item_size(rows.kind)
        if size > 1 and rows.col_stride == size and not rows.swapped and not <size_t>place % size:
            return place
        gather(rows, Rect(index, index + 1, 0, rows.width), border, self.own, rows.width)
        return self.own

    cdef const double* as_doubles(self, Py_ssize_t index) noexcept nogil:
        kernels.to_doubles(self.row(index), self.stack.first.kind, self.stack.first.width,
                           self.doubles)
        return self.doubles

    cdef double total(self, Py_ssize_t index) noexcept nogil:
        """A piece at a time, so that a long row's float64 copy stays in the cache."""
        cdef const char* row = <const char*>self.row(index)
        cdef PixelType kind = self.stack.first.kind
        cdef Py_ssize_t i, n, width = self.stack.first.width
        cdef double piece, total = 0, negative = 0
        for i in range(ceil_div(width, RUN)):
            n = min(RUN, width - i * RUN)
            kernels.to_doubles(row + i * RUN * item_size(kind), kind, n, self.doubles)
            memset(self.doubles + n, 0, 8 * (padded(n) - n))
            piece = kernels.row_total(self.doubles, n)
            total, negative = total + piece, min(negative, piece)
        return NAN if total - total != 0 else negative if negative else total

    cdef void shares(self, Py_ssize_t index, double total, bint wide, void* out) noexcept nogil:
        cdef bint converts = wide and self.stack.first.kind != PixelType.FLOAT64
        kernels.to_shares(<const void*>self.as_doubles(index) if converts else self.row(index),
                          wide, total, self.stack.first.width, out)


def row_totals(histograms):
    """Each row's sum: NaN if an entry is not finite, and otherwise negative if an entry is."""
    totals = np.empty(len(histograms))
    cdef double[::1] out = totals
    cdef Rows rows = Rows(histograms)
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = rows.total(i)
    return totals


def distances(
    samples, const double[::1] sample_totals, models, double[::1] model_totals, bint finds_totals,
    weights, metric, floating[:, :] out,
):
    """Compare a few samples with the models, in `out`'s precision. The models are never copied
    whole: as many as the cache holds are scaled at a time, just after their totals are taken.
    """
    cdef Metric kind = METRICS[metric]
    cdef Rows a = Rows(samples), b = Rows(models)
    cdef bint wide = floating is double
    cdef Py_ssize_t i, j, first, piece, n = padded(a.stack.first.width)
    cdef Py_ssize_t cached = max(CACHED_BYTES // (n * <int>sizeof(floating)), 1)
    cached = min(cached, out.shape[1]) if out.shape[0] > 1 else 1
    cdef floating* sample_shares = <floating*>a.allocate(out.shape[0] * n * sizeof(floating))
    cdef floating* model_shares = <floating*>b.allocate(cached * n * sizeof(floating))
    cdef floating* factors = NULL
    cdef const double[::1] given = weights
    if weights is not None:
        factors = <floating*>a.allocate(n * sizeof(floating))
        for i in range(given.shape[0]):
            factors[i] = <floating>given[i]
    with nogil:
        for i in range(out.shape[0]):
            a.shares(i, sample_totals[i], wide, sample_shares + i * n)
        for piece in range(ceil_div(out.shape[1], cached)):
            first = piece * cached
            for j in range(first, min(first + cached, out.shape[1])):
                if finds_totals:
                    model_totals[j] = b.total(j)
                b.shares(j, model_totals[j], wide, model_shares + (j - first) * n)
            for i in range(out.shape[0]):
                for j in range(first, min(first + cached, out.shape[1])):
                    out[i, j] = <floating>kernels.distance(
                        sample_shares + i * n, model_shares + (j - first) * n, factors, wide, n,
                        kind,
                    )


def pack(images, int bits, Py_ssize_t wrap, Py_ssize_t pitch, uint8_t[:, :, :] out):
    """Pack code images into zeroed `out[image, bit]`, eight rows to a row of `pitch` bytes.

    Each row is continued cyclically by `wrap` columns on both sides.
    """
    cdef Stack stack = Stack(images)
    cdef Plane plane = stack.first
    cdef Py_ssize_t index, group, y, width = plane.width + 2 * wrap
    cdef Py_ssize_t row_bytes = width * item_size(plane.kind)
    cdef Border[2] border = [Border.VALID, Border.WRAP]
    cdef uint8_t[::1] rows = np.empty(8 * row_bytes, np.uint8)
    cdef Rect area
    with nogil:
        for index in range(stack.count):
            plane = stack.plane(index)
            for group in range(ceil_div(plane.height, 8)):
                area = Rect(8 * group, min(8 * group + 8, plane.height), -wrap, plane.width + wrap)
                gather(&plane, area, border, &rows[0], width)
                for y in range(area.bottom - area.top):
                    kernels.pack_row(&rows[y * row_bytes], plane.kind, width, bits, y,
                                     &out[index, 0, group * pitch], out.strides[1])


def best_shifts(
    const uint8_t[:, :, ::1] a, const uint8_t[:, :, ::1] b, Py_ssize_t n, Py_ssize_t n_shifts,
    double least_overlap, double[:, :] out, int64_t[:, :] shifts,
):
    """The lowest share of differing bits, as the first n bytes of b slide along a.

    `shifts` gets its distance from the middle position. Of equals, the nearest to that wins.
    """
    cdef Py_ssize_t i, j, turn, shift
    cdef int bits = a.shape[1] - 1
    cdef int64_t differing, overlap
    cdef double best, share
    with nogil:
        for j in range(b.shape[0]):
            for i in range(a.shape[0]):
                best, shifts[i, j] = INFINITY, 0
                for turn in range(n_shifts):
                    shift = (turn + 1) // 2 if turn % 2 else -(turn // 2)
                    differing = kernels.differing_bits(
                        &a[i, 0, n_shifts // 2 + shift], &b[j, 0, 0], bits, n, a.shape[2], &overlap
                    )
                    if overlap and overlap >= least_overlap:
                        share = differing / <double>(overlap * bits)
                        if share < best:
                            best, shifts[i, j] = share, shift
                out[i, j] = best if best < INFINITY else NAN
