"""Distances between two histograms, summed in an order that no instruction set changes."""

from cython cimport floating

from .table cimport Metric, parts

cdef enum:
    PARTIAL_SUMS = 16  # rows are padded to a multiple of twice this
    STRETCH = 4096  # bins summed in their own precision, before float64 takes over


cdef inline double partial_distance(
    const floating* a, const floating* b, Py_ssize_t n, Metric metric
) noexcept nogil:
    cdef floating sums[PARTIAL_SUMS]
    cdef floating gap, other_gap, both, other_both
    cdef Py_ssize_t piece, i, x, y
    for i in range(PARTIAL_SUMS):
        sums[i] = 0
    if metric == Metric.CHI2:
        for piece in range(n // (2 * PARTIAL_SUMS)):
            x = piece * 2 * PARTIAL_SUMS
            y = x + PARTIAL_SUMS
            for i in range(PARTIAL_SUMS):
                # Two bins share a division. The caller has lifted every bin just above 0.
                gap, other_gap = a[x + i] - b[x + i], a[y + i] - b[y + i]
                both, other_both = a[x + i] + b[x + i], a[y + i] + b[y + i]
                sums[i] += (gap * gap * other_both + other_gap * other_gap * both) / (
                    both * other_both
                )
    else:
        # For rows that sum to 1, this is 1 - sum(min(a, b)), and exactly 0 for equal rows.
        for piece in range(n // (2 * PARTIAL_SUMS)):
            x = piece * 2 * PARTIAL_SUMS
            y = x + PARTIAL_SUMS
            for i in range(PARTIAL_SUMS):
                sums[i] += (abs(a[x + i] - b[x + i]) + abs(a[y + i] - b[y + i])) * <floating>0.5
    for i in range(8):
        sums[i] += sums[i + 8]
    for i in range(4):
        sums[i] += sums[i + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef double distance32(const float* a, const float* b, Py_ssize_t n, Metric metric) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t piece, x
    for piece in range(parts(n, STRETCH)):
        x = piece * STRETCH
        total += partial_distance(a + x, b + x, min(STRETCH, n - x), metric)
    return total


cdef double distance64(
    const double* a, const double* b, Py_ssize_t n, Metric metric
) noexcept nogil:
    return partial_distance(a, b, n, metric)


table.distance32 = distance32
table.distance64 = distance64
