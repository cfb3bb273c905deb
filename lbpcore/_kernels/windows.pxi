"""Finishing counts: sums over windows, and norms."""

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from .table cimport RUN, Bins, Norm, ceil_div


cdef inline double divisor_of(const int64_t* counts, Py_ssize_t n, Norm norm) noexcept nogil:
    """Return what a histogram is divided by under a norm."""
    cdef int64_t total = 0
    cdef int64_t squares = 0
    cdef double float_squares = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += counts[i]
    if norm != Norm.L2:
        return total
    if total < 1 << 30:
        for i in range(n):
            squares += <int64_t><int32_t>counts[i] * <int32_t>counts[i]
        return sqrt(<double>squares)
    for i in range(n):
        float_squares += <double>counts[i] * counts[i]
    return sqrt(float_squares)


cdef inline double as_double(int64_t count) noexcept nogil:
    """Convert a count below 2^52. Before AVX-512, vectors have no such conversion."""
    return double_with_bits(0x4330000000000000ULL | count) - 2.0**52


cdef void normalise(
    const int64_t* counts, Py_ssize_t n_rows, const Bins* bins, float* out
) noexcept nogil:
    """Normalise each histogram in some rows of counts.

    Short histograms would waste most of a vector, so each bin gets a copy of its scale.
    """
    cdef double scales[RUN + 2 * DOUBLES]
    cdef Py_ssize_t done = 0
    cdef Py_ssize_t waiting = 0
    cdef Py_ssize_t i, k, n, _row, histogram
    cdef double scale
    for _row in range(n_rows):
        for histogram in range(bins.n_histograms):
            n = bins.edges[histogram + 1] - bins.edges[histogram]
            scale = divisor_of(counts + done + waiting, n, bins.norm)
            scale = 1 / scale if scale else 0
            while n:
                k = min(n, RUN - waiting)
                for i in range(ceil_div(k, 2 * DOUBLES)):
                    store_d(scales + waiting + 2 * i * DOUBLES, splat_d(scale))
                    store_d(scales + waiting + (2 * i + 1) * DOUBLES, splat_d(scale))
                waiting += k
                n -= k
                if waiting == RUN:
                    scale_counts(counts + done, scales, RUN, bins.norm, out + done)
                    done += RUN
                    waiting = 0
    scale_counts(counts + done, scales, waiting, bins.norm, out + done)


cdef void scale_counts(
    const int64_t* counts, const double* scales, Py_ssize_t n, Norm norm, float* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <float>(as_double(counts[i]) * scales[i])
    if norm == Norm.HELLINGER:
        for i in range(n):
            out[i] = sqrtf(out[i])


cdef void add_cells(
    int64_t* cells, const int64_t* so_far, Py_ssize_t n, int64_t* out
) noexcept nogil:
    """Write so_far + cells to `out`, and clear the cells for their next use."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = so_far[i] + cells[i]
        cells[i] = 0


cdef void slide(
    const int64_t* newer, const int64_t* older, const Py_ssize_t* starts, const Py_ssize_t* stops,
    Py_ssize_t count, Py_ssize_t n_bins, int64_t* out,
) noexcept nogil:
    """Add up `count` windows of cells.

    Window k is the sum of `newer - older` over cells starts[k] to stops[k], which both ascend.
    Where windows move on by one cell, each is the one before plus a change. The changes of a whole
    stretch are taken in one long loop.
    """
    cdef Py_ssize_t k = 0
    cdef Py_ssize_t i, cell, entering, leaving, stop
    cdef int64_t* window
    while k < count:
        window = out + k * n_bins
        stop = k
        while (k and stop < count and starts[stop] == starts[stop - 1] + 1
               and stops[stop] == stops[stop - 1] + 1):
            stop += 1
        if stop > k:
            entering = stops[k - 1] * n_bins
            leaving = starts[k - 1] * n_bins
            for i in range((stop - k) * n_bins):
                window[i] = (newer[entering + i] - older[entering + i]
                             - newer[leaving + i] + older[leaving + i])
            add_up(window - n_bins, n_bins, stop - k)
            k = stop
            continue
        if k and 2 * (starts[k] - starts[k - 1]) < stops[k] - starts[k]:
            memcpy(window, window - n_bins, n_bins * sizeof(int64_t))
            for cell in range(starts[k - 1], starts[k]):
                add_change(older + cell * n_bins, newer + cell * n_bins, n_bins, window)
            entering = stops[k - 1]
        else:
            memset(window, 0, n_bins * sizeof(int64_t))
            entering = starts[k]
        for cell in range(entering, stops[k]):
            add_change(newer + cell * n_bins, older + cell * n_bins, n_bins, window)
        k += 1


cdef inline void add_change(
    const int64_t* plus, const int64_t* minus, Py_ssize_t n, int64_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += plus[i] - minus[i]


cdef inline void add_up(int64_t* rows, Py_ssize_t n_bins, Py_ssize_t n_changes) noexcept nogil:
    """Turn the changes that follow the first row into running sums."""
    cdef Py_ssize_t i
    for i in range(n_changes * n_bins):
        rows[n_bins + i] += rows[i]


table.normalise = normalise
table.add_cells = add_cells
table.slide = slide
