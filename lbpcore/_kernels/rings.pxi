"""MRELBP's rings of eight samples: their definition in float64, and a first pass for bytes.

The first pass rounds each diagonal tap's weights to whole multiples of 2^-14 that add up to 1, and
then sums exactly. Its error bound, in those units, where a tap's 2x2 block has a range of r:

- Three weights are off by at most a half, and the fourth by at most their sum. The errors add up
  to 0, so the sample is off by at most 1.5 r. On a flat block it is exact.
- The difference of two samples is off by at most 1.5 (r + r').
- With R the widest range of a ring, its mean is off by at most 0.75 R, and by under 1 more from
  rounding down, unless R is 0. A sample less the mean is off by under 2.25 R + 1.

Differences are compared in bytes, as multiples of 8. A block's `slack`, which is r / 4 rounded up,
then covers 2 r. So the two slacks cover a difference of samples, and twice the largest covers one
from the mean. A slack that is clamped at 127 still covers the largest error, 3 x 255.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport int16_t, int32_t, uint8_t

from .table cimport OCTET, RUN, Medians, Rule, Run, Tap, ceil_div, on_cache_line, tap_offset

cdef enum:
    RING_UNIT = 1 << 14
    RING_UNROLL = 8  # vectors of float64 at a time, to repay fetching each tap

cdef struct Diagonal:
    # A diagonal tap of a ring, as the first pass reads it.
    Py_ssize_t offset  # from the centre to its block's first pixel
    Lanes upper, lower  # the weights of the block's two rows, as pairs of int16

cdef struct FirstPass:
    # What the first pass keeps of a run between its loops.
    int32_t samples[4][RUN]  # of each diagonal tap; each vector of pixels is in its four quarters
    uint8_t widest[RUN]  # the largest slack of those taps
    uint8_t near_ties[RUN]  # nonzero where any bit is a near tie


cdef inline Doubles diagonal_sample(
    const Tap* tap, const pixel_type* pixels, Py_ssize_t pitch, const Centres* origin, Rule rule
) noexcept nogil:
    """Sample between pixels, so that every flat block of one value gives the same result."""
    if rule == Rule.INTEGER:
        return between_pixels(tap, pixels, pitch, origin, rule)
    cdef const pixel_type* upper = pixels + tap.top * pitch + tap.left
    cdef const pixel_type* lower = upper + tap.down * pitch
    cdef Doubles a = load_pixels(upper)
    cdef Doubles total = weighted(1e10, a, origin)
    total = add_d(total, mul_d(splat_d(tap.weights[1]), sub_d(load_pixels(upper + tap.right), a)))
    total = add_d(total, mul_d(splat_d(tap.weights[2]), sub_d(load_pixels(lower), a)))
    return add_d(total, mul_d(splat_d(tap.weights[3]), sub_d(load_pixels(lower + tap.right), a)))


cdef inline void sample_ring(
    const Tap* taps, const pixel_type* pixels, const pixel_type* origins, Py_ssize_t pitch,
    int n_vectors, Rule rule, Doubles* out,
) noexcept nogil:
    """Find 1e10 x each sample into `out[vector, tap]`. EXACT measures them from the `origins`."""
    cdef Centres origin
    cdef Tap tap
    cdef int k, p
    origin.start = splat_d(0)
    for p in range(0, 8, 2):
        tap = taps[p]
        for k in range(n_vectors):
            origin.value = load_pixels(origins + k * DOUBLES)
            out[8 * k + p] = on_pixel(&tap, pixels + k * DOUBLES, pitch, &origin, rule)
        tap = taps[p + 1]
        for k in range(n_vectors):
            origin.value = load_pixels(origins + k * DOUBLES)
            out[8 * k + p + 1] = diagonal_sample(&tap, pixels + k * DOUBLES, pitch, &origin, rule)


cdef inline Doubles sum_of_ring(const Doubles* a) noexcept nogil:
    """Add eight samples, in an order that turning the image by 90 degrees does not change."""
    return add_d(add_d(add_d(a[0], a[4]), add_d(a[2], a[6])),
                 add_d(add_d(a[1], a[5]), add_d(a[3], a[7])))


cdef inline Doubles mean_of_ring(const Doubles* samples, Rule rule) noexcept nogil:
    """Average eight samples. Where their sum overflows, they are divided first."""
    cdef Doubles mean = mul_d(sum_of_ring(samples), splat_d(0.125))
    cdef Mask64 is_finite = at_least_d(splat_d(DBL_MAX), abs_d(mean))
    if rule == Rule.INTEGER or bits64(is_finite) == (1 << DOUBLES) - 1:
        return mean
    cdef Mask64 overflows = at_least_d(splat_d(0), where_d(is_finite, splat_d(1)))
    cdef Doubles eighths[8]
    cdef int p
    for p in range(8):
        eighths[p] = mul_d(samples[p], splat_d(0.125))
    return add_d(where_d(is_finite, mean), where_d(overflows, sum_of_ring(eighths)))


cdef inline void compare_rings_at(
    const Tap* outer_taps, const pixel_type* outer, const Tap* inner_taps, const pixel_type* inner,
    Py_ssize_t pitch, int n_vectors, Rule rule, uint8_t* bits,
) noexcept nogil:
    """Set both octets by the definition, for up to RING_UNROLL vectors of float64."""
    cdef Doubles samples[RING_UNROLL][8]
    cdef Doubles inner_samples[RING_UNROLL][8]
    cdef Doubles mean
    cdef Mask64 passes[8]
    cdef int k, p
    sample_ring(outer_taps, outer, outer, pitch, n_vectors, rule, &samples[0][0])
    sample_ring(inner_taps, inner, outer, pitch, n_vectors, rule, &inner_samples[0][0])
    for k in range(n_vectors):
        for p in range(8):
            passes[p] = at_least_d(samples[k][p], inner_samples[k][p])
        store_octets(bits + OCTET + k * DOUBLES, passes)
        mean = mean_of_ring(samples[k], rule)
        for p in range(8):
            passes[p] = at_least_d(samples[k][p], mean)
        store_octets(bits + k * DOUBLES, passes)


cdef inline void compare_rings_by(
    const Tap* outer_taps, const pixel_type* outer, const Tap* inner_taps, const pixel_type* inner,
    const Run* run, Rule rule, uint8_t* bits,
) noexcept nogil:
    """Set both octets by the definition, for a whole run."""
    cdef Py_ssize_t i, x
    for i in range(run.length // (RING_UNROLL * DOUBLES)):
        x = i * RING_UNROLL * DOUBLES
        compare_rings_at(outer_taps, outer + x, inner_taps, inner + x, run.pitch, RING_UNROLL, rule,
                         bits + x)


cdef void find_slacks(
    const uint8_t* pixels, Py_ssize_t pitch, Py_ssize_t n, uint8_t* slacks
) noexcept nogil:
    """Find a quarter of the range of the 2x2 block at each position, rounded up."""
    cdef Lanes a, b, c, d, span, quarter
    cdef Py_ssize_t i, x
    for i in range(ceil_div(n, BYTES)):
        x = i * BYTES
        a = load(pixels + x)
        b = load(pixels + x + 1)
        c = load(pixels + x + pitch)
        d = load(pixels + x + pitch + 1)
        span = sub8(max8(max8(a, b), max8(c, d)), min8(min8(a, b), min8(c, d)))
        quarter = and_(shift_right16(span, 2), splat8(63))
        store(slacks + x, add8(quarter, min8(and_(span, splat8(3)), splat8(1))))


cdef inline Diagonal round_weights(const Tap* tap, Py_ssize_t pitch, int sign) noexcept nogil:
    cdef int weights[4]
    cdef int k
    weights[0] = sign * RING_UNIT
    for k in range(1, 4):
        weights[k] = sign * <int>(tap.weights[k] * (RING_UNIT / 1e10) + 0.5)
        weights[0] -= weights[k]
    return Diagonal(tap_offset(tap, pitch), pair_of(weights[0], weights[1]),
                    pair_of(weights[2], weights[3]))


cdef inline Lanes add_diagonal(
    Lanes sums, const Diagonal* tap, const int16_t* pixels, Py_ssize_t pitch
) noexcept nogil:
    sums = dot16(sums, load(pixels + tap.offset), tap.upper)
    return dot16(sums, load(pixels + tap.offset + pitch), tap.lower)


cdef inline Lanes margins_of(const Lanes* quarters) noexcept nogil:
    """Divide differences by 8, rounding down, and clamp them to bytes. `in_order` sorts those."""
    cdef Lanes eighth = splat16(1 << 13)
    return weave16(high16(pack32(quarters[0], quarters[2]), eighth),
                   high16(pack32(quarters[1], quarters[3]), eighth))


cdef inline void compare_with_inner(
    const Tap* outer_taps, Medians outer, const Tap* inner_taps, Medians inner, int k,
    const Run* run, FirstPass* state, uint8_t* bits,
) noexcept nogil:
    """Make the first pass for taps 2 k and 2 k + 1 against the inner ring. k counts up from 0."""
    cdef Py_ssize_t pitch = run.pitch
    cdef Diagonal tap = round_weights(&outer_taps[2 * k + 1], pitch, 1)
    cdef Diagonal inner_tap = round_weights(&inner_taps[2 * k + 1], pitch, -1)
    cdef const uint8_t* on_axis = outer.pixels.bytes + tap_offset(&outer_taps[2 * k], pitch)
    cdef const uint8_t* inner_on_axis = inner.pixels.bytes + tap_offset(&inner_taps[2 * k], pitch)
    cdef Lanes inner_is_blended = splat8(255 if inner_taps[1].down else 0)
    cdef Lanes axis_bit = splat8(<uint8_t>(1 << 2 * k))
    cdef Lanes diagonal_bit = add8(axis_bit, axis_bit)
    cdef Lanes differences[4]
    cdef Lanes sample, margin, slack, widest, near_ties, octet
    cdef Py_ssize_t i, x, quarter, start
    for i in range(run.length // BYTES):
        x = i * BYTES
        for quarter in range(4):
            start = x + quarter_start(quarter)
            sample = add_diagonal(splat8(0), &tap, outer.shorts + start, pitch)
            store(&state.samples[k][x + quarter * FLOATS], sample)
            differences[quarter] = add_diagonal(sample, &inner_tap, inner.shorts + start, pitch)
        margin = in_order(margins_of(differences))
        widest = load(outer.slacks + tap.offset + x)
        slack = add8_clamped(widest,
                             and_(load(inner.slacks + inner_tap.offset + x), inner_is_blended))
        near_ties = flag_near_ties(margin, slack)
        octet = where8(greater8(margin, splat8(-1)), diagonal_bit)
        octet = mark8(octet, at_least8(load(on_axis + x), load(inner_on_axis + x)), axis_bit)
        if k:
            widest = max8(widest, load(&state.widest[x]))
            near_ties = or_(near_ties, load(&state.near_ties[x]))
            octet = or_(octet, load(bits + x))
        store(&state.widest[x], widest)
        store(&state.near_ties[x], near_ties)
        store(bits + x, octet)


cdef inline Lanes add_pixels(Lanes sums, const int16_t* pixels, int quarter) noexcept nogil:
    """Add the pixels of one quarter, in units of the fixed point."""
    return dot16(sums, load(pixels + (quarter >> 1) * SHORTS),
                 splat32(RING_UNIT << 16 * (quarter & 1)))


cdef inline void compare_with_mean(
    const Tap* taps, const int16_t* shorts, const Run* run, FirstPass* state, uint8_t* bits
) noexcept nogil:
    """Make the first pass against the ring's mean, after that against the inner ring."""
    cdef const int16_t* on_axis[4]
    cdef Lanes less_mean[4]
    cdef Lanes differences[4]
    cdef Lanes total, margin, slack, octet, bit
    cdef Lanes lowest, highest  # of the margins, read as unsigned: those nearest to 0 and to -1
    cdef Py_ssize_t i, x
    cdef int k, quarter, is_diagonal
    for k in range(4):
        on_axis[k] = shorts + tap_offset(&taps[2 * k], run.pitch)
    for i in range(run.length // BYTES):
        x = i * BYTES
        for quarter in range(4):
            total = splat8(0)
            for k in range(4):
                total = add32(total, load(&state.samples[k][x + quarter * FLOATS]))
                total = add_pixels(total, on_axis[k] + x, quarter)
            less_mean[quarter] = sub32(splat8(0), shift_right32(total, 3))
        octet = highest = splat8(0)
        lowest = splat8(255)
        bit = splat8(1)
        for k in range(4):
            for is_diagonal in range(2):
                for quarter in range(4):
                    if is_diagonal:
                        differences[quarter] = add32(
                            less_mean[quarter], load(&state.samples[k][x + quarter * FLOATS])
                        )
                    else:
                        differences[quarter] = add_pixels(less_mean[quarter], on_axis[k] + x,
                                                          quarter)
                margin = margins_of(differences)
                lowest = min8(lowest, margin)
                highest = max8(highest, margin)
                octet = mark8(octet, greater8(margin, splat8(-1)), bit)
                bit = add8(bit, bit)
        store(bits + x, in_order(octet))
        slack = add8_clamped(load(&state.widest[x]), load(&state.widest[x]))
        total = or_(flag_near_ties(in_order(lowest), slack),
                    flag_near_ties(in_order(highest), slack))
        store(&state.near_ties[x], min8(or_(total, load(&state.near_ties[x])), splat8(1)))


cdef void compare_byte_rings(
    const Tap* outer_taps, const Medians* outer, const Tap* inner_taps, const Medians* inner,
    const Run* run, uint8_t* bits,
) noexcept nogil:
    cdef Run here = run[0]  # writing bytes could otherwise change it, for all the compiler knows
    cdef FirstPass room[2]
    cdef FirstPass* state = <FirstPass*>on_cache_line(room)
    cdef NearTieQueue near_ties
    cdef Py_ssize_t x
    cdef int k
    compare_with_inner(outer_taps, outer[0], inner_taps, inner[0], 0, &here, state, bits + OCTET)
    for k in range(1, 4):
        compare_with_inner(outer_taps, outer[0], inner_taps, inner[0], k, &here, state,
                           bits + OCTET)
    compare_with_mean(outer_taps, outer.shorts, &here, state, bits)
    list_near_ties(&near_ties, state.near_ties, here.length)
    if take_dense_bits(&near_ties, here.length, 2):
        compare_rings_by(outer_taps, outer.pixels.bytes, inner_taps, inner.pixels.bytes, &here,
                         Rule.INTEGER, bits)
    while near_ties.head < near_ties.tail:
        x = take_near_tie(&near_ties, DOUBLES).x
        compare_rings_at(outer_taps, outer.pixels.bytes + x, inner_taps, inner.pixels.bytes + x,
                         here.pitch, 1, Rule.INTEGER, bits + x)


cdef void compare_rings(
    const Tap* outer_taps, const Medians* outer, const Tap* inner_taps, const Medians* inner,
    const Run* run, Rule rule, uint8_t* bits,
) noexcept nogil:
    """Set two octets: the outer samples that reach their mean, and those that reach the inner."""
    if outer.pixels.bytes:
        compare_byte_rings(outer_taps, outer, inner_taps, inner, run, bits)
    elif rule == Rule.INTEGER:
        compare_rings_by(outer_taps, outer.pixels.doubles, inner_taps, inner.pixels.doubles, run,
                         Rule.INTEGER, bits)
    else:
        compare_rings_by(outer_taps, outer.pixels.doubles, inner_taps, inner.pixels.doubles, run,
                         Rule.EXACT, bits)


table.find_slacks = find_slacks
table.compare_rings = compare_rings
