"""The signs of a filter bank's responses: the first pass, in int16 or float32.

A pixel less the centre is a sum of *slopes*, the differences between adjacent pixels: down the
centre's column, then along the pixel's row. The first pass weights the slopes, which every window
shares. So its loop has nothing to subtract, and its error shrinks to 0 on a flat patch.

The error bound, where no slope in the window is steeper than m:

- In int16, only the weights are rounded. A response is off by at most m times the sum of what they
  lost, which the engine works out. It also checks that no sum can pass 2^31.
- In float32, the n weights are scaled so that their magnitudes add up to 1. A term's slope, weight
  and product are rounded, then up to n sums, each by at most 2^-24 m in all: (n + 3) 2^-24 m. A
  tenth more covers the products of errors and the rounding of the float64 sum that defines the bit.
"""

from libc.math cimport fabsf
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from .table cimport BLOCK, FILTER_GROUP, LARGEST_FILTER, OCTET, RUN, Bank, Run, Slopes, ceil_div

cdef enum:
    FILTER_UNROLL = REGISTERS >> 3  # vectors at a time, whose sums fill half the registers

ctypedef fused integer:
    uint8_t
    uint16_t

ctypedef fused response:
    Lanes
    Floats


cdef bint prefers_pairs() noexcept nogil:
    """Tell whether this instruction set weights pairs of int16 more quickly than float32."""
    return DOT16_IS_QUICK


cdef inline float slope(double start, double end) noexcept nogil:
    """Return end - start in float32. Only equal pixels give 0."""
    cdef float tiny = 1e-37
    cdef float rounded = <float>(end - start)
    return tiny if (rounded == <float>0) & (end != start) else rounded


cdef void to_slopes(
    const double* pixels, Py_ssize_t pitch, Py_ssize_t n, float* across, float* down,
    float* steepness,
) noexcept nogil:
    """Find the slopes and the steepness of a tile of float64."""
    cdef const double* below = pixels + pitch
    cdef const float* across_below = across + pitch
    cdef Py_ssize_t i
    for i in range(n + pitch):
        across[i] = slope(pixels[i], pixels[i + 1])
    for i in range(n):
        down[i] = slope(pixels[i], below[i])
    for i in range(n):
        steepness[i] = max(fabsf(across[i]), fabsf(across_below[i]), fabsf(down[i]))


cdef inline integer absolute_gap(integer a, integer b) noexcept nogil:
    return max(a, b) - min(a, b)


cdef inline void slopes_along(
    const integer* pixels, Py_ssize_t stride, Py_ssize_t n, bint paired, void* out
) noexcept nogil:
    """Find the slopes along one axis: as float32 or, if `paired`, each with the next as int16."""
    cdef const integer* second = pixels + stride
    cdef const integer* third = second + stride
    cdef Py_ssize_t i
    if paired:
        for i in range(n):
            (<uint16_t*>out)[2 * i] = <uint16_t>(second[i] - pixels[i])
            (<uint16_t*>out)[2 * i + 1] = <uint16_t>(third[i] - second[i])
    else:
        for i in range(n):
            (<float*>out)[i] = <float>(<int32_t>second[i] - <int32_t>pixels[i])


cdef inline void slopes_of(
    const integer* pixels, Py_ssize_t pitch, Py_ssize_t n, bint paired, void* across, void* down,
    float* steepness,
) noexcept nogil:
    cdef const integer* below = pixels + pitch
    cdef Py_ssize_t i
    slopes_along(pixels, 1, n + pitch, paired, across)
    slopes_along(pixels, pitch, n, paired, down)
    for i in range(n):
        steepness[i] = <float><int32_t>max(absolute_gap(pixels[i], pixels[i + 1]),
                                           absolute_gap(below[i], below[i + 1]),
                                           absolute_gap(pixels[i], below[i]))


cdef void integer_slopes(
    const void* integers, int size, Py_ssize_t pitch, Py_ssize_t n, bint paired, void* across,
    void* down, float* steepness,
) noexcept nogil:
    """Find the slopes and the steepness of a tile of integers of `size` bytes."""
    if size == 1:
        slopes_of(<const uint8_t*>integers, pitch, n, paired, across, down, steepness)
    else:
        slopes_of(<const uint16_t*>integers, pitch, n, paired, across, down, steepness)


cdef inline void largest_of(
    const float* values, Py_ssize_t stride, int count, Py_ssize_t n, float* out
) noexcept nogil:
    """Find the largest of the `count` values, `stride` apart, that start at each position."""
    cdef Floats largest[2]
    cdef Py_ssize_t i, j, k
    for i in range(ceil_div(n, 2 * FLOATS)):
        largest[0] = largest[1] = splat_f(0)
        for j in range(count):
            for k in range(2):
                largest[k] = max_f(largest[k], load_f(values + j * stride + (2 * i + k) * FLOATS))
        for k in range(2):
            store_f(out + (2 * i + k) * FLOATS, largest[k])


cdef inline void weigh(const void* weights, const void* values, response* sums) noexcept nogil:
    """Add one term to the sums of a group of filters, for FILTER_UNROLL vectors of pixels."""
    cdef int f, k
    for f in range(FILTER_GROUP):
        for k in range(FILTER_UNROLL):
            if response is Lanes:
                sums[f * FILTER_UNROLL + k] = dot16(
                    sums[f * FILTER_UNROLL + k], load(<const int32_t*>values + k * FLOATS),
                    splat32((<const int32_t*>weights)[f]),
                )
            else:
                sums[f * FILTER_UNROLL + k] = muladd_f(
                    load_f(<const float*>values + k * FLOATS), splat_f((<const float*>weights)[f]),
                    sums[f * FILTER_UNROLL + k],
                )


cdef inline Lanes integer_bound(const float* steepest, float error, bint from_below) noexcept nogil:
    """Return the error bound b of integer responses or, `from_below`, 1 - b."""
    if from_below:
        return truncate_f(muladd_f(load_f(steepest), splat_f(-error), splat_f(1)))
    return truncate_f(mul_f(load_f(steepest), splat_f(error)))


cdef inline Lanes classify_vector(
    const response* sums, const float* steepest, float error, int first
) noexcept nogil:
    """Mark a group's responses that are surely above 0 and, 8 bits up, those surely not.

    `first` is the bit of the group's first filter.
    """
    cdef Lanes marks = splat8(0)
    cdef Floats steep = load_f(steepest)
    cdef Floats bound
    cdef Mask32 above, not_above
    cdef int f
    if response is Floats:  # underflow can lose 1e-30, and an infinite slope makes the bound NaN
        bound = add_f(muladd_f(steep, splat_f(error), sub_f(steep, steep)),
                      select_f(greater_f(steep, splat_f(0)), splat_f(1e-30), splat_f(0)))
    for f in range(FILTER_GROUP):
        if response is Lanes:
            above = greater32(sums[f * FILTER_UNROLL], integer_bound(steepest, error, False))
            not_above = greater32(integer_bound(steepest, error, True), sums[f * FILTER_UNROLL])
        else:
            above = greater_f(sums[f * FILTER_UNROLL], bound)
            not_above = at_least_f(sub_f(splat_f(0), bound), sums[f * FILTER_UNROLL])
        marks = mark32(marks, above, splat32(1 << (first + f)))
        marks = mark32(marks, not_above, splat32(<int16_t>(256 << (first + f))))
    return marks


cdef inline Lanes classify_two_vectors(
    const Lanes* sums, const float* steepest, float error, int first
) noexcept nogil:
    """Do `classify_vector` twice in half the instructions. The bounds must fit in 16 bits."""
    cdef Lanes marks = splat8(0)
    cdef Lanes packed
    cdef Lanes bound = pack32(integer_bound(steepest, error, False),
                              integer_bound(steepest + FLOATS, error, False))
    cdef int f
    for f in range(FILTER_GROUP):
        packed = pack32(sums[f * FILTER_UNROLL], sums[f * FILTER_UNROLL + 1])
        marks = mark16(marks, greater16(packed, bound), splat16(1 << (first + f)))
        marks = mark16(marks, greater16(sub16(splat16(1), bound), packed),
                       splat16(<int16_t>(256 << (first + f))))
    return marks


cdef inline void filter_group(
    const Bank* bank, int size, int group, const Slopes* slopes, const float* centres,
    const float* steepest, const Run* run, response* sums, uint16_t* results,
) noexcept nogil:
    """Make the first pass for one group of filters, and add its marks to `results`.

    `steepest` is the steepest slope in each window. `centres` are the pixels, if a filter has a
    gain. `sums` is room for the responses, and its type chooses the arithmetic.
    """
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t pitch = run.pitch
    cdef Py_ssize_t halo = size // 2
    cdef Py_ssize_t i, k, x, y
    cdef int at_once = 2 if response is Lanes else 1
    cdef int first = group * FILTER_GROUP & 7
    cdef float error = bank.paired_error if response is Lanes else (size * size + 3) * 1.1 / 2**24
    cdef bint bounds_are_short = slopes.span * error < 32767
    cdef const float* across = <const float*>slopes.across + run.first - halo * (pitch + 1)
    cdef const float* down = <const float*>slopes.down + run.first - halo * pitch
    cdef const float* all_weights = (
        <const float*>bank.paired if response is Lanes else bank.float_weights
    )
    cdef const float* weights
    cdef Lanes marks
    for i in range(n // (FILTER_UNROLL * FLOATS)):
        x = i * FILTER_UNROLL * FLOATS
        weights = all_weights + group * FILTER_GROUP * (size * size // at_once)
        for k in range(FILTER_GROUP * FILTER_UNROLL):
            if response is Lanes:
                sums[k] = splat8(0)
            else:
                sums[k] = splat_f(0)
        for k in range((size - 1) // at_once):
            for y in range(size):
                weigh(weights + y * FILTER_GROUP, across + x + y * pitch + k * at_once, sums)
            weigh(weights + size * FILTER_GROUP, down + x + k * at_once * pitch, sums)
            weights += (size + 1) * FILTER_GROUP
        if response is Floats:
            if centres:
                weigh(weights, centres + x, sums)
        for k in range(FILTER_UNROLL // 2):
            if at_once == 2 and bounds_are_short:
                marks = classify_two_vectors(<Lanes*>sums + 2 * k, steepest + x, error, first)
            else:
                marks = pack32(
                    classify_vector(sums + 2 * k, steepest + x, error, first),
                    classify_vector(sums + 2 * k + 1, steepest + x + FLOATS, error, first),
                )
            marks = in_order(marks)
            store(results + x, or_(marks, load(results + x)) if first else marks)
            x += SHORTS


cdef inline void filter_run(
    const Bank* bank, int size, const Slopes* slopes, const double* pixels, const Run* run,
    response* sums, uint8_t* bits, uint8_t* near_ties,
) noexcept nogil:
    """Make the first pass for the whole bank, whose `size` may come as a constant."""
    cdef float in_column[RUN + LARGEST_FILTER + BLOCK]
    cdef float steepest[RUN]
    cdef float centres[RUN]
    cdef uint16_t results[RUN]
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t i
    cdef int octet, group, count
    cdef uint8_t used
    largest_of(slopes.steepness + run.first - size // 2 * (run.pitch + 1), run.pitch, size - 1,
               n + size, in_column)
    largest_of(in_column, 1, size - 1, n, steepest)
    if pixels:
        for i in range(n):
            centres[i] = <float>pixels[i]
            steepest[i] = max(steepest[i], fabsf(centres[i]), <float>1e-37)
    for octet in range(ceil_div(bank.bits, 8)):
        count = min(8, bank.bits - 8 * octet)
        for group in range(2 * octet, 2 * octet + ceil_div(count, FILTER_GROUP)):
            filter_group(bank, size, group, slopes, &centres[0] if pixels else <float*>NULL,
                         steepest, run, sums, results)
        used = (1 << count) - 1
        for i in range(n):
            bits[i] = <uint8_t>results[i] & used
        for i in range(n):
            near_ties[i] = <uint8_t>~(results[i] | results[i] >> 8) & used
        bits += OCTET
        near_ties += OCTET


cdef void filter_bank(
    const Bank* bank, const Slopes* slopes, const double* pixels, const Run* run, uint8_t* bits,
    uint8_t* near_ties,
) noexcept nogil:
    """Set the octets of the responses above 0, and of their near ties.

    Only a bank with a gain needs the `pixels`.
    """
    cdef Lanes integer_sums[FILTER_GROUP * FILTER_UNROLL]
    cdef Floats float_sums[FILTER_GROUP * FILTER_UNROLL]
    if slopes.are_paired and bank.size == 3:  # a constant lets the compiler unroll short loops
        filter_run(bank, 3, slopes, NULL, run, &integer_sums[0], bits, near_ties)
    elif slopes.are_paired:
        filter_run(bank, bank.size, slopes, NULL, run, &integer_sums[0], bits, near_ties)
    elif bank.size == 3:
        filter_run(bank, 3, slopes, pixels, run, &float_sums[0], bits, near_ties)
    else:
        filter_run(bank, bank.size, slopes, pixels, run, &float_sums[0], bits, near_ties)


table.prefers_pairs = prefers_pairs
table.to_slopes = to_slopes
table.integer_slopes = integer_slopes
table.filter_bank = filter_bank
