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

from .table cimport BLEND, GROUP, GROUP_BYTES, OCTET, Fixed, Run, Side, Tap, ceil_div

cdef enum Reading:  # how a tap takes its sample from a row
    ON_PIXEL, ON_COLUMN, FROM_LEFT, FROM_RIGHT

cdef enum Excess:
    RISE, RISE_OVER, FALL, FALL_OVER, SIZE_OVER

cdef struct Reader:
    const int16_t* columns[3]  # at the block's left for even centres, then for the next two
    const uint8_t* uneven
    int pull
    Reading reading


cdef void to_fixed(
    const void* wholes, int size, int shift, Py_ssize_t n, int16_t* even, int16_t* odd
) noexcept nogil:
    """(whole << shift) - 2^15, since vectors multiply and compare signed numbers best."""
    cdef const uint16_t* shorts = <const uint16_t*>wholes
    cdef uint16_t gain = 1 << shift
    cdef Lanes pairs
    cdef Py_ssize_t i
    if size == 1:  # the shift is 8
        for i in range(ceil_div(n, BYTES)):
            pairs = xor(load(<const uint8_t*>wholes + i * BYTES), splat8(-128))
            store(even + i * SHORTS, shift_left16(pairs, 8))
            store(odd + i * SHORTS, and_(pairs, splat16(-256)))
    else:
        for i in range(ceil_div(n, 2)):
            even[i] = <int16_t>(<uint16_t>(shorts[2 * i] * gain) ^ 0x8000)
            odd[i] = <int16_t>(<uint16_t>(shorts[2 * i + 1] * gain) ^ 0x8000)


cdef inline Lanes unlike_corner(const char* corner, int size, Py_ssize_t below) noexcept nogil:
    cdef Lanes first = load(corner)
    return or_(xor(first, load(corner + size)),
               or_(xor(first, load(corner + below)), xor(first, load(corner + below + size))))


cdef void mark_uneven(
    const void* wholes, int size, Py_ssize_t pitch, Py_ssize_t n, int slack, uint8_t* out
) noexcept nogil:
    cdef const uint16_t* upper = <const uint16_t*>wholes
    cdef const uint16_t* lower = upper + pitch
    cdef uint8_t mark = -slack
    cdef Lanes unlike
    cdef Py_ssize_t i
    if size == 1:
        for i in range(ceil_div(n, BYTES)):
            unlike = unlike_corner(<const char*>wholes + i * BYTES, 1, pitch)
            store(out + i * BYTES, where8(at_least8(unlike, splat8(1)), splat8(mark)))
    else:
        for i in range(n):
            out[i] = mark if <uint16_t>(
                upper[i] ^ upper[i + 1] | upper[i] ^ lower[i] | upper[i] ^ lower[i + 1]
            ) else 0


cdef inline const int16_t* fixed_at(const Fixed* fixed, Py_ssize_t position) noexcept nogil:
    return fixed.halves[position & 1] + (position >> 1)


cdef inline void blend_rows(
    const Tap* tap, const Fixed* fixed, const Run* run, int16_t* out
) noexcept nogil:
    cdef Py_ssize_t upper = run.first + tap.top * run.pitch + tap.blend_left
    cdef Py_ssize_t near = upper + tap.from_last[0] * run.pitch, far = 2 * upper + run.pitch - near
    cdef Py_ssize_t half, i, n = ceil_div(run.length + tap.blend_right - tap.blend_left, BYTES)
    cdef const int16_t* nears[2]
    cdef const int16_t* fars[2]
    cdef Lanes start, pull = splat16(tap.pull[0])
    for half in range(2):
        nears[half], fars[half] = fixed_at(fixed, near + half), fixed_at(fixed, far + half)
    for i in range(n):
        for half in range(2):
            start = load(nears[half] + i * SHORTS)
            store(out + half * (BLEND // 2) + i * SHORTS, add16(
                sub16(start, high16(start, pull)), high16(load(fars[half] + i * SHORTS), pull)
            ))


cdef inline Lanes beyond(Lanes sample, Lanes centre, Lanes target, Excess excess) noexcept nogil:
    """How far past the threshold. Under one, the distance is unsigned and `target` is less 2^15."""
    cdef Lanes distance
    if excess == RISE:
        return sub16_clamped(sample, centre)
    if excess == FALL:
        return sub16_clamped(centre, sample)
    distance = sub16(centre if excess == FALL_OVER else max16(sample, centre),
                     centre if excess == RISE_OVER else min16(sample, centre))
    return sub16_clamped(xor(distance, splat16(-0x8000)), target)


cdef struct Verdicts:
    # For a vector of pixels.
    Lanes even_centre, odd_centre
    Lanes unsure[2]  # the bits that are not surely 1
    Lanes possible[2]  # those that the error could make 1

cdef struct Bars:
    Lanes target
    Lanes surely_short[2]  # the highest margin at which a bit is surely 0
    Lanes bit  # the next tap's


cdef inline void judge(
    const Reader* reader, Reading reading, Py_ssize_t x, Excess excess, bint with_signs,
    const Bars* bars, Verdicts* verdicts,
) noexcept nogil:
    cdef Lanes even = load(reader.columns[0] + x), odd = load(reader.columns[1] + x)
    cdef Lanes last, pull, pulled, margin
    cdef Excess kind
    cdef int k
    if reading == FROM_LEFT:
        last, pull = load(reader.columns[2] + x), splat32(reader.pull)
        pulled = high16(odd, pull)
        even = add16(even, sub16(pulled, high16(even, pull)))
        odd = add16(odd, sub16(high16(last, pull), pulled))
    elif reading == FROM_RIGHT:
        last, pull = load(reader.columns[2] + x), splat32(reader.pull)
        pulled = high16(odd, pull)
        even = add16(odd, sub16(high16(even, pull), pulled))
        odd = add16(last, sub16(pulled, high16(last, pull)))
    for k in range(1 + with_signs):
        kind = RISE if k else excess
        # In bytes: not negative where the bit is surely 1.
        margin = weave16(beyond(even, verdicts.even_centre, bars.target, kind),
                         beyond(odd, verdicts.odd_centre, bars.target, kind))
        if reading != ON_PIXEL:
            margin = add8_clamped(margin, load(reader.uneven + 2 * x))
            verdicts.possible[k] = mark8(
                verdicts.possible[k], greater8(margin, bars.surely_short[k]), bars.bit
            )
        verdicts.unsure[k] = mark8(verdicts.unsure[k], greater8(splat8(0), margin), bars.bit)


cdef inline void compare_octet(
    const Reader* readers, int count, const Fixed* fixed, const Run* run, int threshold,
    Excess excess, bint with_signs, uint8_t* bits, uint8_t* doubts,
) noexcept nogil:
    """With signs, theirs are the octets a group further on."""
    cdef const int16_t* even = fixed_at(fixed, run.first)
    cdef const int16_t* odd = fixed_at(fixed, run.first + 1)
    cdef const Reader* one
    cdef Verdicts verdicts[2]
    cdef Bars bars
    cdef Py_ssize_t i, j, k, x, p, place, n = run.length
    cdef int at_once = 1 if with_signs and REGISTERS < 32 else 2
    bars.target = splat16(threshold - 0x8000)
    bars.surely_short[1] = splat8(-2 * fixed.slack)
    # The threshold was rounded up, which widens the doubt by one.
    bars.surely_short[0] = splat8(-2 * fixed.slack - (threshold != 0))
    for i in range(n // (at_once * BYTES)):
        x, bars.bit = i * at_once * SHORTS, splat8(1)
        for k in range(at_once):
            verdicts[k].even_centre = load(even + x + k * SHORTS)
            verdicts[k].odd_centre = load(odd + x + k * SHORTS)
            for j in range(2):
                verdicts[k].unsure[j] = verdicts[k].possible[j] = splat8(0)
        for p in range(count):
            one = &readers[p]
            if one.reading == FROM_LEFT:
                for k in range(at_once):
                    judge(one, FROM_LEFT, x + k * SHORTS, excess, with_signs, &bars, &verdicts[k])
            elif one.reading == FROM_RIGHT:
                for k in range(at_once):
                    judge(one, FROM_RIGHT, x + k * SHORTS, excess, with_signs, &bars, &verdicts[k])
            elif one.reading == ON_PIXEL:
                for k in range(at_once):
                    judge(one, ON_PIXEL, x + k * SHORTS, excess, with_signs, &bars, &verdicts[k])
            else:
                for k in range(at_once):
                    judge(one, ON_COLUMN, x + k * SHORTS, excess, with_signs, &bars, &verdicts[k])
            bars.bit = add8(bars.bit, bars.bit)
        for k in range(at_once):
            for j in range(1 + with_signs):
                place = j * GROUP_BYTES + 2 * x + k * BYTES
                store(bits + place, xor(verdicts[k].unsure[j], splat8((1 << count) - 1)))
                store(doubts + place, and_(verdicts[k].unsure[j], verdicts[k].possible[j]))


cdef void compare_fixed(
    const Tap* taps, int count, const Fixed* fixed, const Run* run, Side side, int threshold,
    int16_t* blends, uint8_t* bits, uint8_t* doubts,
) noexcept nogil:
    """The octets of a group of taps, and their doubts. The threshold is from 0 to 65535."""
    cdef Reader readers[GROUP]
    cdef Reader* reader
    cdef const Tap* tap
    cdef Fixed row
    cdef Py_ssize_t corner, position
    cdef int p, k, n
    for p in range(count):
        tap, reader = &taps[p], &readers[p]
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
        reader.uneven, reader.pull = fixed.uneven + corner, tap.pull[1] * 0x10001
        if tap.right:
            reader.reading = FROM_RIGHT if tap.from_last[1] else FROM_LEFT
        else:
            reader.reading = ON_PIXEL if fixed.faithful and not tap.down else ON_COLUMN

    for k in range(ceil_div(count, 8)):
        reader, n = readers + 8 * k, min(8, count - 8 * k)
        if side == Side.SIZE_AND_SIGN:
            compare_octet(reader, n, fixed, run, threshold, SIZE_OVER, True, bits, doubts)
        elif side == Side.EITHER:
            compare_octet(reader, n, fixed, run, threshold, SIZE_OVER, False, bits, doubts)
        elif side == Side.ABOVE and threshold:
            compare_octet(reader, n, fixed, run, threshold, RISE_OVER, False, bits, doubts)
        elif side == Side.ABOVE:
            compare_octet(reader, n, fixed, run, 0, RISE, False, bits, doubts)
        elif threshold:
            compare_octet(reader, n, fixed, run, threshold, FALL_OVER, False, bits, doubts)
        else:
            compare_octet(reader, n, fixed, run, 0, FALL, False, bits, doubts)
        bits, doubts = bits + OCTET, doubts + OCTET


table.to_fixed = to_fixed
table.mark_uneven = mark_uneven
table.compare_fixed = compare_fixed
