"""CLBP's magnitudes as 16-bit keys, which are made once and compared with many means.

A key is the leading bits of 1e10 x |sample - centre| in float64: 11 of the mantissa, and enough of
the exponent for 32 powers of two. Keys are in the order of their magnitudes, so only one that
equals the threshold's key is a near tie, and no bound is needed.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t

from .table cimport OCTET, Keys, Rule, Run, Side, Tap, whole_blocks

cdef enum:
    DROPPED_BITS = 41  # of a mantissa's 52
    BELOW_EVERY_KEY = -0x8000


cdef inline int32_t leading_bits_of(double magnitude) noexcept nogil:
    return <int32_t>(word_at(<const uint8_t*>&magnitude) >> DROPPED_BITS)


cdef inline int32_t key_origin(double ceiling) noexcept nogil:
    """Find the leading bits whose key is 0, if those of the `ceiling` get the highest key."""
    return leading_bits_of(ceiling) - 0x7FFF


cdef inline int16_t key_of(double magnitude, int32_t origin) noexcept nogil:
    return max(min(leading_bits_of(magnitude) - origin, 0x7FFF), BELOW_EVERY_KEY + 1)


cdef inline Lanes keys_of(const Doubles* magnitudes, Lanes origin) noexcept nogil:
    """Do as `key_of` does, for four vectors."""
    cdef Lanes halves[2]
    cdef int k
    for k in range(2):
        halves[k] = in_order(pack_high_d(magnitudes[2 * k], magnitudes[2 * k + 1]))
        halves[k] = sub32(shift_right32(halves[k], DROPPED_BITS - 32), origin)
    return max16(in_order(pack32(halves[0], halves[1])), splat16(BELOW_EVERY_KEY + 1))


cdef inline void make_keys_by(
    const Keys* keys, const Run* run, Rule rule, double* sums
) noexcept nogil:
    cdef const double* pixels = keys.pixels + run.start
    cdef const Tap* taps = keys.taps
    cdef Lanes origin = splat32(key_origin(keys.ceiling))
    cdef Run here = run[0]
    cdef Centres centres[4]
    cdef Doubles values[4]
    cdef Doubles so_far[4]
    cdef Py_ssize_t i, x
    cdef int k, p, count = keys.count
    for i in range(here.length // SHORTS):
        x = i * SHORTS
        for k in range(4):
            centres[k] = centre_at(pixels, &here, x + k * DOUBLES, rule)
            so_far[k] = splat_d(0)
        for p in range(count):
            sample(&taps[p], pixels + x, here.pitch, centres, 4, rule, values)
            for k in range(4):
                values[k] = abs_d(values[k])
                so_far[k] = add_d(so_far[k], values[k])
            store(keys.of_tap[p] + here.start + x, keys_of(values, origin))
        for k in range(4):
            store_d(sums + x + k * DOUBLES, so_far[k])


cdef void make_keys(const Keys* keys, const Run* run, Rule rule, double* sums) noexcept nogil:
    """Write each tap's keys along a run, and what `sum_magnitudes` would."""
    if rule == Rule.INTEGER:
        make_keys_by(keys, run, Rule.INTEGER, sums)
    else:
        make_keys_by(keys, run, Rule.EXACT, sums)


cdef inline bint compare_eight_keys(
    int16_t** of_tap, int count, int16_t limit, Py_ssize_t n, uint8_t* bits, uint8_t* near_ties
) noexcept nogil:
    """Set the octet of up to 8 taps. Flag the pixels with a near tie, and tell whether any has."""
    cdef const int16_t* keys[8]
    cdef Lanes limits = splat16(limit)
    cdef Lanes all_ties = splat8(0)
    cdef Lanes margin, nearest, octet, ties
    cdef Py_ssize_t i, x
    cdef int p
    for p in range(8):
        keys[p] = of_tap[min(p, count - 1)]
    for i in range(n // BYTES):
        x = i * BYTES
        nearest = splat8(1)
        octet = splat8(0)
        for p in range(8):
            margin = pack16(sub16_clamped(load(keys[p] + x), limits),
                            sub16_clamped(load(keys[p] + x + SHORTS), limits))
            octet = next_bit8(octet, greater8(margin, splat8(0)), p)
            nearest = min8(nearest, margin)
        ties = xor(nearest, splat8(1))
        all_ties = or_(all_ties, ties)
        store(bits + x, in_order(and_(octet, splat8((1 << count) - 1))))
        store(near_ties + x, in_order(ties))
    return any8(all_ties)


cdef void compare_keys(
    const Keys* keys, const int32_t* positions, Py_ssize_t pitch, double threshold, Py_ssize_t n,
    uint8_t* bits,
) noexcept nogil:
    """Set the octets of the magnitudes that reach a threshold, for n pixels at these positions."""
    cdef int16_t limit = BELOW_EVERY_KEY
    cdef uint8_t flags[OCTET]
    cdef NearTieQueue near_ties
    cdef const double* pixel
    cdef Centres centre
    cdef Doubles value
    cdef unsigned reaches
    cdef Py_ssize_t x
    cdef int first, stop, p
    if threshold:
        limit = key_of(threshold, key_origin(keys.ceiling))
    for first in range(0, keys.count, 8):
        stop = min(first + 8, keys.count)
        if compare_eight_keys(<int16_t**>&keys.of_tap[first], stop - first, limit, whole_blocks(n),
                              bits, flags):
            store(flags + n, splat8(0))
            list_near_ties(&near_ties, flags, n + BYTES - 1)
            while near_ties.head < near_ties.tail:
                x = take_near_tie(&near_ties, 1).x
                pixel = keys.pixels + positions[x]
                centre = centre_at(pixel, NULL, 0, Rule.EXACT)
                for p in range(first, stop):
                    if keys.of_tap[p][x] == limit:
                        sample(&keys.taps[p], pixel, pitch, &centre, 1, Rule.EXACT, &value)
                        reaches = passing(value, &centre, Rule.EXACT, Side.EITHER, threshold) & 1
                        bits[x] |= reaches << (p - first)
        bits += OCTET


table.make_keys = make_keys
table.compare_keys = compare_keys
