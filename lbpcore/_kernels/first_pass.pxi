"""Comparing neighbours with their centre in 16-bit fixed point, which settles all but a few bits.

A sample is a blend of two rows, then of two columns of that. Taps on one row share the first blend.
Even and odd positions lie apart, so three loads give the two blends of two vectors of pixels.

The error bound, in units of the fixed point. A blend is near + floor(far w) - floor(near w):

- The two floors each lose from 0 to 1, so their difference is off by less than 1.
- w is the true weight rounded to 16 bits. If that is e 65536ths off, the blend is off by less than
  e, since far - near is under 65536. e is at most a half, or 1 for a weight of exactly a half.
- A blend of values that are off by less than d is, apart from its own error, off by less than d.

So a sample is off by less than 2 + e(row) + e(column). Where pixels were rounded to fit, the sample
and the centre are each off by up to another half. The engine rounds that sum up to the `slack`. An
excess that reaches the threshold by the slack is sure to, and one that falls short by it is sure
not to. A flat block has no error at all, which settles the ties in flat areas.
"""

from libc.stdint cimport int16_t, uint8_t, uint16_t

from .table cimport BLEND, GROUP, GROUP_BYTES, OCTET, FixedPixels, Run, Side, Tap, ceil_div

cdef enum Reading:  # how a tap takes its sample from a row
    ON_PIXEL, ON_COLUMN, FROM_LEFT, FROM_RIGHT

cdef enum Excess:  # sample - centre, its negative, or its magnitude; OVER means less a threshold
    RISE, RISE_OVER, FALL, FALL_OVER, MAGNITUDE_OVER

cdef struct TapReader:
    # Where and how one tap takes its samples along a run.
    const int16_t* columns[3]  # at the block's left for even centres, then for the next two
    const uint8_t* uneven
    int far_weight
    Reading reading


cdef void to_fixed(
    const void* integers, int size, int shift, Py_ssize_t n, int16_t* even, int16_t* odd
) noexcept nogil:
    """Convert integers to (integer << shift) - 2^15, with even and odd positions apart.

    Vectors multiply and compare signed numbers best.
    """
    cdef const uint16_t* shorts = <const uint16_t*>integers
    cdef uint16_t gain = 1 << shift
    cdef Lanes pairs
    cdef Py_ssize_t i
    if size == 1:  # the shift is 8
        for i in range(ceil_div(n, BYTES)):
            pairs = xor(load(<const uint8_t*>integers + i * BYTES), splat8(-128))
            store(even + i * SHORTS, shift_left16(pairs, 8))
            store(odd + i * SHORTS, and_(pairs, splat16(-256)))
    else:
        for i in range(ceil_div(n, 2)):
            even[i] = <int16_t>(<uint16_t>(shorts[2 * i] * gain) ^ 0x8000)
            odd[i] = <int16_t>(<uint16_t>(shorts[2 * i + 1] * gain) ^ 0x8000)


cdef inline Lanes differs_in_block(const char* corner, int size, Py_ssize_t below) noexcept nogil:
    """Return nonzero where a 2x2 block of bytes is not flat."""
    cdef Lanes first = load(corner)
    return or_(xor(first, load(corner + size)),
               or_(xor(first, load(corner + below)), xor(first, load(corner + below + size))))


cdef void mark_uneven(
    const void* integers, int size, Py_ssize_t pitch, Py_ssize_t n, int slack, uint8_t* out
) noexcept nogil:
    """Write -slack where the 2x2 block of integers at a position is not flat, and 0 elsewhere."""
    cdef const uint16_t* upper = <const uint16_t*>integers
    cdef const uint16_t* lower = upper + pitch
    cdef uint8_t mark = -slack
    cdef Lanes unlike
    cdef Py_ssize_t i
    if size == 1:
        for i in range(ceil_div(n, BYTES)):
            unlike = differs_in_block(<const char*>integers + i * BYTES, 1, pitch)
            store(out + i * BYTES, where8(at_least8(unlike, splat8(1)), splat8(mark)))
    else:
        for i in range(n):
            out[i] = mark if <uint16_t>(
                upper[i] ^ upper[i + 1] | upper[i] ^ lower[i] | upper[i] ^ lower[i + 1]
            ) else 0


cdef inline const int16_t* fixed_at(const FixedPixels* fixed, Py_ssize_t position) noexcept nogil:
    return fixed.halves[position & 1] + (position >> 1)


cdef inline void blend_rows(
    const Tap* tap, const FixedPixels* fixed, const Run* run, int16_t* out
) noexcept nogil:
    """Blend the two rows of a tap's block along a run, for all the taps that share them."""
    cdef Py_ssize_t upper = run.first + tap.top * run.pitch + tap.blend_left
    cdef Py_ssize_t near = upper + tap.from_last[0] * run.pitch
    cdef Py_ssize_t far = 2 * upper + run.pitch - near
    cdef Py_ssize_t n = ceil_div(run.length + tap.blend_right - tap.blend_left, BYTES)
    cdef Py_ssize_t half, i
    cdef const int16_t* nears[2]
    cdef const int16_t* fars[2]
    cdef Lanes far_weight = splat16(tap.far_weight[0])
    cdef Lanes start, blended
    for half in range(2):
        nears[half] = fixed_at(fixed, near + half)
        fars[half] = fixed_at(fixed, far + half)
    for i in range(n):
        for half in range(2):
            start = load(nears[half] + i * SHORTS)
            blended = add16(sub16(start, high16(start, far_weight)),
                            high16(load(fars[half] + i * SHORTS), far_weight))
            store(out + half * (BLEND // 2) + i * SHORTS, blended)


cdef inline Lanes beyond(Lanes sample, Lanes centre, Lanes target, Excess excess) noexcept nogil:
    """Find how far a sample is past the threshold, in the sense that `excess` gives.

    With a threshold the distance is unsigned, so `target` is the threshold less 2^15.
    """
    cdef Lanes distance
    if excess == RISE:
        return sub16_clamped(sample, centre)
    if excess == FALL:
        return sub16_clamped(centre, sample)
    distance = sub16(centre if excess == FALL_OVER else max16(sample, centre),
                     centre if excess == RISE_OVER else min16(sample, centre))
    return sub16_clamped(xor(distance, splat16(-0x8000)), target)


cdef struct TapResults:
    # What the taps so far gave for a vector of pixels. Item 1 of a pair is for `with_signs`.
    Lanes even_centre, odd_centre
    Lanes unsure[2]  # the bits that are not surely 1
    Lanes possible[2]  # those that the error could make 1

cdef struct Limits:
    # What a tap's margins are compared with.
    Lanes target
    Lanes surely_short[2]  # the highest margin at which a bit is surely 0
    Lanes bit  # the next tap's


cdef inline void compare_tap(
    const TapReader* reader, Reading reading, Py_ssize_t x, Excess excess, bint with_signs,
    const Limits* limits, TapResults* results,
) noexcept nogil:
    """Add one tap's bit to the results for a vector of pixels, which starts at pair x."""
    cdef Lanes even = load(reader.columns[0] + x)
    cdef Lanes odd = load(reader.columns[1] + x)
    cdef Lanes last, far_weight, weighted_odd, margin
    cdef Excess kind
    cdef int k
    if reading == FROM_LEFT:
        last = load(reader.columns[2] + x)
        far_weight = splat32(reader.far_weight)
        weighted_odd = high16(odd, far_weight)
        even = add16(even, sub16(weighted_odd, high16(even, far_weight)))
        odd = add16(odd, sub16(high16(last, far_weight), weighted_odd))
    elif reading == FROM_RIGHT:
        last = load(reader.columns[2] + x)
        far_weight = splat32(reader.far_weight)
        weighted_odd = high16(odd, far_weight)
        even = add16(odd, sub16(high16(even, far_weight), weighted_odd))
        odd = add16(last, sub16(weighted_odd, high16(last, far_weight)))
    for k in range(1 + with_signs):
        kind = RISE if k else excess
        # In bytes: not negative where the bit is surely 1.
        margin = weave16(beyond(even, results.even_centre, limits.target, kind),
                         beyond(odd, results.odd_centre, limits.target, kind))
        if reading != ON_PIXEL:
            margin = add8_clamped(margin, load(reader.uneven + 2 * x))
            results.possible[k] = mark8(
                results.possible[k], greater8(margin, limits.surely_short[k]), limits.bit
            )
        results.unsure[k] = mark8(results.unsure[k], greater8(splat8(0), margin), limits.bit)


cdef inline void compare_octet(
    const TapReader* readers, int count, const FixedPixels* fixed, const Run* run, int threshold,
    Excess excess, bint with_signs, uint8_t* bits, uint8_t* near_ties,
) noexcept nogil:
    """Compare up to eight taps along a run.

    With `with_signs`, the plain comparison also goes to the octets that lie a group further on.
    """
    cdef const int16_t* even = fixed_at(fixed, run.first)
    cdef const int16_t* odd = fixed_at(fixed, run.first + 1)
    cdef const TapReader* one
    cdef TapResults results[2]
    cdef Limits limits
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t i, j, k, x, p, place
    cdef int at_once = 1 if with_signs and REGISTERS < 32 else 2
    limits.target = splat16(threshold - 0x8000)
    limits.surely_short[1] = splat8(-2 * fixed.slack)
    # The threshold was rounded up, which makes one more margin a near tie.
    limits.surely_short[0] = splat8(-2 * fixed.slack - (threshold != 0))
    for i in range(n // (at_once * BYTES)):
        x = i * at_once * SHORTS
        limits.bit = splat8(1)
        for k in range(at_once):
            results[k].even_centre = load(even + x + k * SHORTS)
            results[k].odd_centre = load(odd + x + k * SHORTS)
            for j in range(2):
                results[k].unsure[j] = results[k].possible[j] = splat8(0)
        for p in range(count):
            one = &readers[p]
            if one.reading == FROM_LEFT:
                for k in range(at_once):
                    compare_tap(one, FROM_LEFT, x + k * SHORTS, excess, with_signs, &limits,
                                &results[k])
            elif one.reading == FROM_RIGHT:
                for k in range(at_once):
                    compare_tap(one, FROM_RIGHT, x + k * SHORTS, excess, with_signs, &limits,
                                &results[k])
            elif one.reading == ON_PIXEL:
                for k in range(at_once):
                    compare_tap(one, ON_PIXEL, x + k * SHORTS, excess, with_signs, &limits,
                                &results[k])
            else:
                for k in range(at_once):
                    compare_tap(one, ON_COLUMN, x + k * SHORTS, excess, with_signs, &limits,
                                &results[k])
            limits.bit = add8(limits.bit, limits.bit)
        for k in range(at_once):
            for j in range(1 + with_signs):
                place = j * GROUP_BYTES + 2 * x + k * BYTES
                store(bits + place, xor(results[k].unsure[j], splat8((1 << count) - 1)))
                store(near_ties + place, and_(results[k].unsure[j], results[k].possible[j]))


cdef void compare_fixed(
    const Tap* taps, int count, const FixedPixels* fixed, const Run* run, Side side, int threshold,
    int16_t* blends, uint8_t* bits, uint8_t* near_ties,
) noexcept nogil:
    """Set the octets of a group of taps, and of their near ties.

    The threshold is from 0 to 65535. `blends` is room for a blend of two rows for each tap.
    """
    cdef TapReader readers[GROUP]
    cdef TapReader* reader
    cdef const Tap* tap
    cdef FixedPixels row
    cdef Py_ssize_t corner, position
    cdef int p, k, n
    for p in range(count):
        tap = &taps[p]
        reader = &readers[p]
        corner = position = run.first + tap.top * run.pitch + tap.left
        row = fixed[0]
        if tap.down:
            row.halves[0] = blends + tap.blend * BLEND
            row.halves[1] = row.halves[0] + BLEND // 2
            position = tap.left - taps[tap.blend].blend_left
            if tap.blend == p:
                blend_rows(tap, fixed, run, blends + p * BLEND)
        for k in range(3):
            reader.columns[k] = fixed_at(&row, position + k)
        reader.uneven = fixed.uneven + corner
        reader.far_weight = tap.far_weight[1] * 0x10001
        if tap.right:
            reader.reading = FROM_RIGHT if tap.from_last[1] else FROM_LEFT
        else:
            reader.reading = ON_PIXEL if fixed.keeps_distinct and not tap.down else ON_COLUMN

    for k in range(ceil_div(count, 8)):
        reader = readers + 8 * k
        n = min(8, count - 8 * k)
        if side == Side.MAGNITUDE_AND_SIGN:
            compare_octet(reader, n, fixed, run, threshold, MAGNITUDE_OVER, True, bits, near_ties)
        elif side == Side.EITHER:
            compare_octet(reader, n, fixed, run, threshold, MAGNITUDE_OVER, False, bits, near_ties)
        elif side == Side.ABOVE and threshold:
            compare_octet(reader, n, fixed, run, threshold, RISE_OVER, False, bits, near_ties)
        elif side == Side.ABOVE:
            compare_octet(reader, n, fixed, run, 0, RISE, False, bits, near_ties)
        elif threshold:
            compare_octet(reader, n, fixed, run, threshold, FALL_OVER, False, bits, near_ties)
        else:
            compare_octet(reader, n, fixed, run, 0, FALL, False, bits, near_ties)
        bits += OCTET
        near_ties += OCTET


table.to_fixed = to_fixed
table.mark_uneven = mark_uneven
table.compare_fixed = compare_fixed
