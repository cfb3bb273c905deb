"""The signs of a filter bank's responses: a float32 first pass, and a float64 second look.

A pixel less the centre is a sum of steps between adjacent pixels: down the centre's column, then
along the pixel's row. The first pass weights those steps, which every window shares, so that its
loop has nothing to subtract and its error still shrinks to 0 on a flat patch.
"""

from libc.math cimport fabsf
from libc.stdint cimport uint32_t

from .compiler cimport FOUR_VECTORS_OF_FLOATS, TWO_VECTORS_OF_FLOATS, lowest_bit, muladdf
from .table cimport BLOCK, FILTER_GROUP, LARGEST_FILTER, RUN, Bank, Run, parts

cdef enum:
    BOUNDS_SPAN = FOUR_VECTORS_OF_FLOATS
    FILTER_SPAN = TWO_VECTORS_OF_FLOATS
    REDONE = 8  # pixels redone together: they take no longer than one


cdef struct Responses:
    # A group of filters, whose sums fill eight registers.
    float a[FILTER_SPAN]
    float b[FILTER_SPAN]
    float c[FILTER_SPAN]
    float d[FILTER_SPAN]


cdef inline void widen(const float* steps, Py_ssize_t stride, int n, float* largest) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef float step
    for k in range(n):
        for i in range(BOUNDS_SPAN):
            step = fabsf(steps[k * stride + i])
            largest[i] = largest[i] if largest[i] > step else step


cdef inline void error_bounds(
    const Bank* bank, int size, const Run* run, float* bounds
) noexcept nogil:
    """How far each response can be from the true one; negative where it is exact."""
    cdef float in_column[RUN + LARGEST_FILTER + BLOCK]
    cdef float largest[BOUNDS_SPAN]
    cdef float underflow = 1e-30, exact = -1
    cdef float relative = (size * size + 6) * 1.1 / (1 << 24)
    cdef Py_ssize_t piece, i, x, halo = size // 2, n = run.length
    for piece in range(parts(n + size - 1, BOUNDS_SPAN)):
        x = piece * BOUNDS_SPAN
        for i in range(BOUNDS_SPAN):
            largest[i] = 0
        widen(run.across + x - halo * (run.pitch + 1), run.pitch, size, largest)
        for i in range(BOUNDS_SPAN):
            in_column[x + i] = largest[i]
    for piece in range(n // BOUNDS_SPAN):
        x = piece * BOUNDS_SPAN
        for i in range(BOUNDS_SPAN):
            largest[i] = 0
        if bank.has_gain:
            for i in range(BOUNDS_SPAN):
                largest[i] = fabsf(<float>run.pixels[x + i]) + underflow
        widen(&in_column[x], 1, size - 1, largest)
        widen(run.down + x - halo * run.pitch, run.pitch, size - 1, largest)
        for i in range(BOUNDS_SPAN):
            bounds[x + i] = exact if largest[i] == <float>0 else relative * largest[i] + underflow


cdef inline uint32_t positive(float response, uint32_t bit) noexcept nogil:
    return bit & -<uint32_t>(response > <float>0)


cdef inline uint32_t uncertain(float response, float bound, uint32_t bit) noexcept nogil:
    return bit & (<uint32_t>(fabsf(response) > bound) - 1)  # so NaN is uncertain


cdef inline void weigh(const float* weights, const float* values, Responses* r) noexcept nogil:
    cdef float wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3], value
    cdef Py_ssize_t i
    for i in range(FILTER_SPAN):
        value = values[i]
        r.a[i], r.b[i] = muladdf(wa, value, r.a[i]), muladdf(wb, value, r.b[i])
        r.c[i], r.d[i] = muladdf(wc, value, r.c[i]), muladdf(wd, value, r.d[i])


cdef inline void filter_group(
    const Bank* bank, int size, Py_ssize_t group, const Run* run, Py_ssize_t x, const float* bounds,
    uint32_t* signs, uint32_t* doubts,
) noexcept nogil:
    """Shift in four filters' bits for a span of pixels."""
    cdef Py_ssize_t i, k, y, pitch = run.pitch
    cdef const float* weights = bank.coarse + group * FILTER_GROUP * size * size
    cdef const float* across = run.across + x - size // 2 * (pitch + 1)
    cdef const float* down = run.down + x - size // 2 * pitch
    cdef float centres[FILTER_SPAN]
    cdef Responses r
    for i in range(FILTER_SPAN):
        r.a[i] = r.b[i] = r.c[i] = r.d[i] = 0
    for k in range(size - 1):
        for y in range(size):
            weigh(weights + (y * (size - 1) + k) * FILTER_GROUP, across + y * pitch + k, &r)
        weigh(weights + (size * (size - 1) + k) * FILTER_GROUP, down + k * pitch, &r)
    if bank.has_gain:
        for i in range(FILTER_SPAN):
            centres[i] = <float>run.pixels[x + i]
        weigh(weights + (size * size - 1) * FILTER_GROUP, centres, &r)
    for i in range(FILTER_SPAN):
        signs[i] = (signs[i] << 4 | positive(r.a[i], 8) | positive(r.b[i], 4)
                    | positive(r.c[i], 2) | positive(r.d[i], 1))
        doubts[i] = (doubts[i] << 4 | uncertain(r.a[i], bounds[i], 8)
                     | uncertain(r.b[i], bounds[i], 4) | uncertain(r.c[i], bounds[i], 2)
                     | uncertain(r.d[i], bounds[i], 1))


cdef bint filter_bank(
    const Bank* bank, const Run* run, uint32_t* codes, uint32_t* doubts
) noexcept nogil:
    """Set a bit where a response is above 0, and a doubt where it is within its error of 0.

    Returns whether there is any doubt.
    """
    if bank.size == 3:  # a constant lets the compiler unroll loops that are this short
        return filter_run(bank, 3, run, codes, doubts)
    return filter_run(bank, bank.size, run, codes, doubts)


cdef inline bint filter_run(
    const Bank* bank, int size, const Run* run, uint32_t* codes, uint32_t* doubts
) noexcept nogil:
    cdef float bounds[RUN]
    cdef uint32_t signs[FILTER_SPAN]
    cdef uint32_t unsure[FILTER_SPAN]
    cdef uint32_t any_doubt = 0
    cdef Py_ssize_t piece, i, x, group, n_groups = parts(bank.bits, FILTER_GROUP)
    cdef int padding = n_groups * FILTER_GROUP - bank.bits
    error_bounds(bank, size, run, bounds)
    for piece in range(run.length // FILTER_SPAN):
        x = piece * FILTER_SPAN
        for i in range(FILTER_SPAN):
            signs[i] = unsure[i] = 0
        for group in range(n_groups):
            filter_group(bank, size, group, run, x, &bounds[x], signs, unsure)
        for i in range(FILTER_SPAN):
            codes[x + i] = signs[i] >> padding
        for i in range(FILTER_SPAN):
            doubts[x + i] = unsure[i] >> padding
    for i in range(run.length):
        any_doubt |= doubts[i]
    return any_doubt != 0


cdef inline void redo_filter(
    const Bank* bank, int place, const double* centres, Py_ssize_t pitch, uint32_t* codes
) noexcept nogil:
    """The defining formula, for the filter whose bit is at `place`."""
    cdef int k = bank.bits - 1 - place
    cdef const double* weight = bank.weights + k * bank.size * bank.size
    cdef double sums[REDONE]
    cdef Py_ssize_t i, y, x, halo = bank.size // 2
    for i in range(REDONE):
        sums[i] = 0
    for y in range(-halo, halo + 1):
        for x in range(-halo, halo + 1):
            for i in range(REDONE):
                sums[i] += weight[0] * (centres[y * pitch + x + i] - centres[i])
            weight += 1
    for i in range(REDONE):
        sums[i] += bank.gains[k] * centres[i]
        codes[i] = codes[i] & ~(<uint32_t>1 << place) | <uint32_t>(sums[i] > 0) << place


cdef void filter_again(
    const Bank* bank, const Run* run, const uint32_t* doubts, uint32_t* codes
) noexcept nogil:
    cdef Py_ssize_t piece, i, x
    cdef uint32_t left
    for piece in range(run.length // REDONE):
        x = piece * REDONE
        left = 0
        for i in range(REDONE):
            left |= doubts[x + i]
        while left:
            redo_filter(bank, lowest_bit(left), run.pixels + x, run.pitch, codes + x)
            left &= left - 1


table.filter_bank = filter_bank
table.filter_again = filter_again
