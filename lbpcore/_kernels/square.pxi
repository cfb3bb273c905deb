"""The commonest cases on 8-bit pixels: taps that lie on pixels, and 8 taps at radius 1.

At radius 1, all eight blocks lie in one 3x3 square and hold the centre. With u the sum of the
differences at a corner's two sides and d the corner's own, the excess is 70711 (29289 u + 70711 d).
Since d is whole, that is at least 0 exactly where d + floor(u 29289 / 70711) is. 27146 / 2^16 gives
the same floor for every u from -510 to 510, so this pass has no error.
"""

from libc.math cimport ceil, floor
from libc.stdint cimport uint8_t

from .compiler cimport keep_in_register
from .table cimport OCTET, Comparison, Run, Side, Tap, ceil_div


cdef void compare_bytes(
    const Tap* taps, int count, const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n,
    uint8_t* bits,
) noexcept nogil:
    """Set the octets of taps that lie on pixels. Any n of at least BYTES will do."""
    cdef Py_ssize_t offsets[8]
    cdef Py_ssize_t i, x, first
    cdef Lanes centre, octet, pixels, used
    cdef int p
    for first in range(0, count, 8):
        used = splat8((1 << min(count - first, 8)) - 1)
        for p in range(8):
            offsets[p] = 0
            if first + p < count:
                offsets[p] = taps[first + p].top * pitch + taps[first + p].left
        for i in range(ceil_div(n, BYTES)):
            x = min(i * BYTES, n - BYTES)
            centre = load(centres + x)
            octet = splat8(0)
            for p in range(8):  # Holding all eight masks would spill AVX-512's registers.
                pixels = load(centres + x + offsets[p])
                keep_in_register(pixels)
                octet = next_bit8(octet, at_least8(pixels, centre), p)
            store(bits + x, and_(octet, used))
        bits += OCTET


cdef struct Square:
    Lanes centre, east, north_east, north, north_west, west, south_west, south, south_east


cdef inline Square square_at(const uint8_t* middle, Py_ssize_t pitch) noexcept nogil:
    cdef const uint8_t* upper = middle - pitch
    cdef const uint8_t* lower = middle + pitch
    return Square(load(middle), load(middle + 1), load(upper + 1), load(upper), load(upper - 1),
                  load(middle - 1), load(lower - 1), load(lower), load(lower + 1))


cdef inline Lanes evens(Lanes a) noexcept nogil:
    return and_(a, splat16(255))


cdef inline Lanes odds(Lanes a) noexcept nogil:
    return shift_right16(a, 8)


cdef inline Square widened(Square s, bint odd) noexcept nogil:
    """Widen the squares of the even or the odd pixels to 16 bits. The two share columns."""
    if odd:
        return Square(odds(s.centre), odds(s.east), odds(s.north_east), odds(s.north),
                      evens(s.north), evens(s.centre), evens(s.south), odds(s.south),
                      odds(s.south_east))
    return Square(evens(s.centre), odds(s.centre), odds(s.north), evens(s.north),
                  evens(s.north_west), evens(s.west), evens(s.south_west), evens(s.south),
                  odds(s.south))


cdef inline Lanes mark_low_corner(
    Lanes low, Lanes centre, Lanes corner, Lanes u, int bit
) noexcept nogil:
    """Set a bit where a corner's sample is below the centre."""
    return mark16(low, greater16(centre, add16(corner, high16(u, splat16(27146)))), splat16(bit))


cdef inline Lanes mark_low_corners(Lanes low, Square s, int unit) noexcept nogil:
    """Mark the four corners that are below the centre. `unit` is bit 0 of their octet."""
    cdef Lanes twice = add16(s.centre, s.centre)
    cdef Lanes east = sub16(s.east, twice)
    cdef Lanes west = sub16(s.west, twice)
    low = mark_low_corner(low, s.centre, s.north_east, add16(east, s.north), 2 * unit)
    low = mark_low_corner(low, s.centre, s.north_west, add16(west, s.north), 8 * unit)
    low = mark_low_corner(low, s.centre, s.south_west, add16(west, s.south), 32 * unit)
    return mark_low_corner(low, s.centre, s.south_east, add16(east, s.south), 128 * unit)


cdef inline Lanes in_even_bits(Mask8 east, Mask8 north, Mask8 west, Mask8 south) noexcept nogil:
    """Put the four sides' truths in their bits of the octet."""
    return or_(or_(where8(east, splat8(1)), where8(north, splat8(4))),
               or_(where8(west, splat8(16)), where8(south, splat8(64))))


cdef inline Lanes uneven_tie(
    Lanes centre, Lanes side, Lanes corner, Lanes other_side, int bit
) noexcept nogil:
    """Set a bit where u and d are 0 but the block is not flat.

    scikit-image may round either way.
    """
    cdef Lanes rise = sub8(side, centre)
    cdef Lanes untied = or_(add8(rise, sub8(other_side, centre)), xor(corner, centre))
    return where8(equal8(untied, splat8(0)), where8(at_least8(rise, splat8(1)), splat8(bit)))


cdef inline void compare_squares(
    const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* bits, uint8_t* near_ties,
    bint flags_ties,
) noexcept nogil:
    cdef Square s
    cdef Lanes octet
    cdef Py_ssize_t i, x
    for i in range(ceil_div(n, BYTES)):
        x = min(i * BYTES, n - BYTES)
        s = square_at(centres + x, pitch)
        octet = in_even_bits(at_least8(s.east, s.centre), at_least8(s.north, s.centre),
                             at_least8(s.west, s.centre), at_least8(s.south, s.centre))
        octet = mark_low_corners(octet, widened(s, False), 1)
        octet = mark_low_corners(octet, widened(s, True), 256)
        store(bits + x, xor(octet, splat8(-0x56)))  # 0b10101010: a corner that is not low
        if flags_ties:
            store(near_ties + x, or_(
                or_(uneven_tie(s.centre, s.east, s.north_east, s.north, 2),
                    uneven_tie(s.centre, s.west, s.north_west, s.north, 8)),
                or_(uneven_tie(s.centre, s.west, s.south_west, s.south, 32),
                    uneven_tie(s.centre, s.east, s.south_east, s.south, -128)),
            ))


cdef void compare_unit_circle(
    const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* bits, uint8_t* near_ties
) noexcept nogil:
    """Set the octet of (8, 1) on bytes. Any n of at least BYTES will do.

    Only scikit-image's rule needs `near_ties`, which may be NULL.
    """
    if near_ties:
        compare_squares(centres, pitch, n, bits, near_ties, True)
    else:
        compare_squares(centres, pitch, n, bits, NULL, False)


cdef inline Mask8 side_exceeds(Lanes side, Lanes centre, Lanes least, Side where) noexcept nogil:
    """Tell where a side is at least `least` from the centre, on that side. `least` is not 0."""
    return at_least8(sub8(centre if where == Side.BELOW else max8(side, centre),
                          centre if where == Side.ABOVE else min8(side, centre)), least)


cdef struct ThresholdBits:
    Lanes sure, maybe
    Lanes sure_above, maybe_above


cdef inline void mark_corner(
    ThresholdBits* reached, Lanes d, Lanes u, int bit, Side where
) noexcept nogil:
    """Mark where a corner surely reaches the threshold, and where it may.

    In 64ths, d + u 29289 / 70711 is at most 0.27 below the sum here, and under 1.27 above it.
    """
    cdef Lanes total = add16(d, high16(u, splat16(27146)))
    if where != Side.ABOVE:  # -1 - total is as far from the negated excess
        total = xor(total, splat16(-1)) if where == Side.BELOW else max16(
            total, xor(total, splat16(-1))
        )
    reached.sure = mark16(reached.sure, greater16(total, reached.sure_above), splat16(bit))
    reached.maybe = mark16(reached.maybe, greater16(total, reached.maybe_above), splat16(bit))


cdef inline void mark_corners(
    ThresholdBits* reached, Square s, int unit, Side where
) noexcept nogil:
    cdef Lanes centre = shift_left16(s.centre, 6)
    cdef Lanes twice = add16(centre, centre)
    cdef Lanes east = sub16(shift_left16(s.east, 6), twice)
    cdef Lanes north = shift_left16(s.north, 6)
    cdef Lanes west = sub16(shift_left16(s.west, 6), twice)
    cdef Lanes south = shift_left16(s.south, 6)
    mark_corner(reached, sub16(shift_left16(s.north_east, 6), centre), add16(east, north),
                2 * unit, where)
    mark_corner(reached, sub16(shift_left16(s.north_west, 6), centre), add16(west, north),
                8 * unit, where)
    mark_corner(reached, sub16(shift_left16(s.south_west, 6), centre), add16(west, south),
                32 * unit, where)
    mark_corner(reached, sub16(shift_left16(s.south_east, 6), centre), add16(east, south),
                128 * unit, where)


cdef inline void exceed_squares(
    const uint8_t* centres, const Run* run, double threshold, Side where, uint8_t* bits,
    uint8_t* near_ties,
) noexcept nogil:
    # 27146 / 2^16 is 0.53 / 2^16 too high, which u of up to 510 x 64 makes 0.27 either way.
    cdef double needed = min(threshold * 64 / (70711.0 * 70711), 32765)
    cdef Lanes least = splat8(<int>ceil(ceil(threshold) / 1e10))
    cdef ThresholdBits reached
    cdef Square s
    cdef Py_ssize_t i
    reached.sure_above = splat16(<int>ceil(needed + 0.27) - 1)
    reached.maybe_above = splat16(<int>floor(needed - 1.27))
    for i in range(run.length // BYTES):
        s = square_at(centres + i * BYTES, run.pitch)
        reached.sure = reached.maybe = in_even_bits(
            side_exceeds(s.east, s.centre, least, where),
            side_exceeds(s.north, s.centre, least, where),
            side_exceeds(s.west, s.centre, least, where),
            side_exceeds(s.south, s.centre, least, where),
        )
        mark_corners(&reached, widened(s, False), 1, where)
        mark_corners(&reached, widened(s, True), 256, where)
        store(bits + i * BYTES, reached.sure)
        store(near_ties + i * BYTES, xor(reached.sure, reached.maybe))


cdef void exceed_unit_circle(
    const uint8_t* centres, const Run* run, const Comparison* comparison, uint8_t* bits,
    uint8_t* near_ties,
) noexcept nogil:
    """Make a first pass at (8, 1), for a threshold above 0 and of at most 255 grey values."""
    if comparison.side == Side.ABOVE:
        exceed_squares(centres, run, comparison.threshold, Side.ABOVE, bits, near_ties)
    elif comparison.side == Side.BELOW:
        exceed_squares(centres, run, comparison.threshold, Side.BELOW, bits, near_ties)
    else:
        exceed_squares(centres, run, comparison.threshold, Side.EITHER, bits, near_ties)


table.compare_bytes = compare_bytes
table.compare_unit_circle = compare_unit_circle
table.exceed_unit_circle = exceed_unit_circle
