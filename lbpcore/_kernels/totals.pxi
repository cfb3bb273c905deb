"""Sums with no rounding, so that a mean is the same however an image is cut up."""

from libc.math cimport NAN, fabs, frexp, isfinite, ldexp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .compiler cimport highest_bit
from .table cimport LIMBS, OCTET, RUN, PixelType, Run, ScaleSigns, Tap, Total, ceil_div

cdef enum:
    PARTS = 32


cdef void add_value(double value, Total* total) noexcept nogil:
    """Add one value to a total. Its 53 bits fall into three of the 32-bit limbs."""
    if not isfinite(value):
        total.infinities += 1
        return
    cdef uint64_t word
    memcpy(&word, &value, 8)
    cdef int exponent = word >> 52 & 0x7FF
    cdef int place = max(exponent - 1, 0)
    cdef int shift = place % 32
    cdef uint64_t digits = word & 0xFFFFFFFFFFFFFULL | <uint64_t>(exponent != 0) << 52
    cdef int64_t sign = -1 if value < 0 else 1
    cdef int64_t* limbs = &total.limbs[place // 32]
    limbs[0] += sign * <int64_t>(digits << shift & 0xFFFFFFFFULL)
    limbs[1] += sign * <int64_t>(digits >> (32 - shift) & 0xFFFFFFFFULL)
    limbs[2] += sign * <int64_t>(digits >> (32 - shift) >> 32)


cdef inline double sum_of_lanes(Doubles a) noexcept nogil:
    cdef double lanes[DOUBLES]
    cdef double total = 0
    cdef int i
    store_d(lanes, a)
    for i in range(DOUBLES):
        total += lanes[i]
    return total


cdef void add_values(
    double* values, const uint8_t* keep, Py_ssize_t n, Total* total
) noexcept nogil:
    """Add the kept values of a run, and overwrite them.

    Each round takes from every value its multiple of one power of two, which is so large that those
    multiples add up exactly. That leaves at least 38 bits less for the next round.
    """
    cdef Doubles magnitudes = splat_d(0)
    cdef Doubles value, rounded, rounder, sums
    cdef Py_ssize_t i
    cdef int exponent
    for i in range(n // DOUBLES):
        value = where_d(at_least_d(load_bytes_d(keep + i * DOUBLES), splat_d(1)),
                        load_d(values + i * DOUBLES))
        store_d(values + i * DOUBLES, value)
        magnitudes = add_d(magnitudes, abs_d(value))
    cdef double magnitude = sum_of_lanes(magnitudes)
    if not magnitude < 1e300:
        for i in range(n):
            add_value(values[i], total)
        return
    while magnitude:
        frexp(magnitude, &exponent)
        rounder = splat_d(ldexp(6, exponent))  # Adding and subtracting it drops the low bits.
        sums = splat_d(0)
        magnitudes = splat_d(0)
        for i in range(n // DOUBLES):
            value = load_d(values + i * DOUBLES)
            rounded = sub_d(add_d(value, rounder), rounder)
            value = sub_d(value, rounded)
            store_d(values + i * DOUBLES, value)
            sums = add_d(sums, rounded)
            magnitudes = add_d(magnitudes, abs_d(value))
        add_value(sum_of_lanes(sums), total)
        magnitude = sum_of_lanes(magnitudes)


cdef inline uint32_t add_in_parts(const float* values, Py_ssize_t n, double* sums) noexcept nogil:
    """Add values to PARTS sums in turn. Return the bits of the lowest but 0, less 1."""
    cdef const uint32_t* words = <const uint32_t*>values
    cdef uint32_t lowest = 0xFFFFFFFFU  # Taking 1 from a zero wraps it out of the way.
    cdef uint32_t lows[PARTS]
    cdef Py_ssize_t i, k
    for k in range(PARTS):
        sums[k] = 0
        lows[k] = lowest
    for i in range(n // PARTS):
        for k in range(PARTS):
            sums[k] += values[PARTS * i + k]
            lows[k] = min(lows[k], <uint32_t>(words[PARTS * i + k] - 1U))
    for k in range(PARTS):
        lowest = min(lowest, lows[k])
    return lowest


cdef bint add_floats(
    const float* values, const uint8_t* keep, Py_ssize_t n, Total* total
) noexcept nogil:
    """Add a run's values, or the kept ones, none of which is negative. Return False if it cannot.

    Each is a multiple of the lowest one's last bit. So plain float64 additions are exact, in any
    order, while they stay below 2^53 of those. Partial sums may do so where the whole does not.
    """
    cdef double sums[PARTS]
    cdef uint32_t kept[RUN]
    cdef Py_ssize_t k
    if keep:
        for k in range(n):
            kept[k] = (<const uint32_t*>values)[k] & -<uint32_t>keep[k]
        values = <const float*>kept
    cdef uint32_t lowest = add_in_parts(values, n, sums)
    cdef uint64_t word = <uint64_t>((lowest >> 23) - 150 + 53 + 1023) << 52
    cdef double limit
    memcpy(&limit, &word, 8)
    cdef Doubles folded = load_d(sums)
    for k in range(1, PARTS // DOUBLES):
        folded = add_d(folded, load_d(sums + k * DOUBLES))
    cdef double whole = sum_of_lanes(folded)
    if whole < limit:
        add_value(whole, total)
        return True
    for k in range(PARTS):
        if not sums[k] < limit:
            return False
    for k in range(PARTS):
        add_value(sums[k], total)
    return True


cdef inline Lanes add_kept(Lanes sums, Lanes pixels, Lanes kept) noexcept nogil:
    return add_eights(sums, and_(pixels, kept))


cdef inline Lanes kept_at(const uint8_t* keep) noexcept nogil:
    """Load flags of 0 and 1 as bytes of all zeros and all ones."""
    return sub8(splat8(0), load(keep))


cdef void add_bytes(
    const uint8_t* pixels, const uint8_t* keep, Py_ssize_t n, Total* total
) noexcept nogil:
    """Add the kept bytes of a run."""
    cdef Lanes sums = splat8(0)
    cdef Py_ssize_t i
    for i in range(n // BYTES):
        sums = add_kept(sums, load(pixels + i * BYTES), kept_at(keep + i * BYTES))
    add_value(total64(sums), total)


cdef void add_items(
    const char* items, int size, const uint8_t* keep, Py_ssize_t n, Total* total
) noexcept nogil:
    """Count and add up to RUN items, or those kept: bytes, float32 from 0 up, or float64."""
    cdef double values[RUN]
    cdef uint8_t flags[RUN + 64]
    cdef Py_ssize_t i, length = ceil_div(n, max(BYTES, 32)) * max(BYTES, 32)
    for i in range(length // BYTES):
        store(flags + i * BYTES, load(keep + i * BYTES) if keep else splat8(1))
    for i in range(64 // BYTES):
        store(flags + n + i * BYTES, splat8(0))
    cdef Py_ssize_t n_kept = count_flags(flags, length) if keep else n
    total.count += n_kept
    if size == 1:
        add_bytes(<const uint8_t*>items, flags, length, total)
    elif size == 8 or not add_floats(<const float*>items, flags if n_kept < length else NULL,
                                     length, total):
        to_doubles(items, PixelType.FLOAT64 if size == 8 else PixelType.FLOAT32, length, values)
        add_values(values, flags, length, total)


cdef void subtract_totals(const Total* later, Py_ssize_t n, Total* earlier) noexcept nogil:
    """Replace each of n earlier totals by what has been added since."""
    cdef Py_ssize_t i
    for i in range(n * <Py_ssize_t>(sizeof(Total) // 8)):
        (<int64_t*>earlier)[i] = (<const int64_t*>later)[i] - (<int64_t*>earlier)[i]


cdef inline int64_t magnitudes_on_pixel(
    const uint8_t* pixels, const uint8_t* centres, const uint8_t* keep, Py_ssize_t n
) noexcept nogil:
    """Sum 1e10 x |sample - centre| over the kept centres, for a sample that lies on a pixel."""
    cdef Lanes sums = splat8(0)
    cdef Lanes pixel, centre
    cdef Py_ssize_t i
    for i in range(n // BYTES):
        pixel = load(pixels + i * BYTES)
        centre = load(centres + i * BYTES)
        sums = add_kept(sums, sub8(max8(pixel, centre), min8(pixel, centre)),
                        kept_at(keep + i * BYTES))
    return 10_000_000_000LL * total64(sums)


cdef inline int64_t magnitudes_between_pixels(
    const Tap* tap, const uint8_t* centres, const uint8_t* octet, int bit, const uint8_t* keep,
    const Run* run,
) noexcept nogil:
    """Sum 1e10 x |sample - centre| over the kept centres, for a sample between pixels.

    Once its sign is known, that is linear in the pixels. So they are added up, and then weighted.
    Where the sign is negative, each pixel is taken from 255, and so is the centre.
    """
    cdef const uint8_t* upper = centres + tap.top * run.pitch + tap.left
    cdef const uint8_t* lower = upper + tap.down * run.pitch
    cdef const uint8_t* places[5]
    cdef Lanes sums[5]
    cdef Lanes flip, kept
    cdef int64_t total = 0
    cdef Py_ssize_t i, k, x
    places[:] = [upper, upper + tap.right, lower, lower + tap.right, centres]
    for k in range(5):
        sums[k] = splat8(0)
    for i in range(run.length // BYTES):
        x = i * BYTES
        flip = where8(equal8(and_(load(octet + x), splat8(1 << bit)), splat8(0)), splat8(-1))
        kept = kept_at(keep + x)
        for k in range(5):
            sums[k] = add_kept(sums[k], xor(load(places[k] + x), flip), kept)
    for k in range(4):
        total += <int64_t>tap.weights[k] * total64(sums[k])
    return total - 10_000_000_000LL * total64(sums[4])


cdef void add_magnitudes(
    const Tap* taps, int count, const uint8_t* centres, const uint8_t* bits, const uint8_t* keep,
    const Run* run, Total* total,
) noexcept nogil:
    """Add 1e10 x |sample - centre| for a group of taps on bytes, given their exact bits."""
    cdef int64_t magnitude = 0
    cdef int p
    for p in range(count):
        if taps[p].down | taps[p].right:
            magnitude += magnitudes_between_pixels(&taps[p], centres, bits + p // 8 * OCTET, p % 8,
                                                   keep, run)
        else:
            magnitude += magnitudes_on_pixel(centres + taps[p].top * run.pitch + taps[p].left,
                                             centres, keep, run.length)
    add_value(magnitude & 0xFFFFFFF, total)  # The sum may have more digits than a float64.
    add_value(magnitude - (magnitude & 0xFFFFFFF), total)


cdef void count_scale_signs(
    const double* pixels, const uint8_t* keep, double ceiling, const Run* run, ScaleSigns* signs
) noexcept nogil:
    """Count the kept pixels of a run that show each sign of the image's scale."""
    cdef const double* below = pixels + run.pitch
    cdef int64_t above_ceiling = 0
    cdef int64_t outside_unit = 0
    cdef int64_t fractions = 0
    cdef int64_t unlike_next = 0
    cdef int64_t kept
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t i
    for i in range(n):
        kept = keep[i]
        above_ceiling += kept & (fabs(pixels[i]) > ceiling)
        outside_unit += kept & (fabs(pixels[i]) > 1)
        fractions += kept & (fabs(pixels[i]) > 0) & (fabs(pixels[i]) < 1)
        unlike_next += kept & ((pixels[i] != pixels[i + 1]) | (pixels[i] != below[i]))
    signs.above_ceiling += above_ceiling
    signs.outside_unit += outside_unit
    signs.fractions += fractions
    signs.unlike_next += unlike_next


cdef inline bint are_zero(const int64_t* limbs) noexcept nogil:
    """Tell whether 8 limbs are all 0."""
    cdef Lanes bits = splat8(0)
    cdef int i
    for i in range(64 // BYTES):
        bits = or_(bits, load(limbs + i * DOUBLES))
    return not any8(bits)


cdef struct Digits:
    # The magnitude of a sum in base 2^32. Those outside `low` to `high` are 0, and are not set.
    uint64_t each[LIMBS + 1]
    int low, high
    int64_t sign


cdef inline void find_digits(const int64_t* limbs, Digits* digits) noexcept nogil:
    """Carry the limbs of a total. Most are 0, and are skipped."""
    cdef int i, low = 0, high = LIMBS
    cdef int64_t carry, sign
    while low + 8 <= LIMBS and are_zero(limbs + low):
        low += 8
    while high - 8 >= low and are_zero(limbs + high - 8):
        high -= 8
    while low < high and not limbs[low]:
        low += 1
    while low < high and not limbs[high - 1]:
        high -= 1
    for sign in range(1, -2, -2):  # Find the sign that makes the sum positive.
        carry = 0
        for i in range(low, high):
            carry += sign * limbs[i]
            digits.each[i] = carry & 0xFFFFFFFFULL
            carry >>= 32
        if carry >= 0:
            break
    digits.each[high] = carry
    while high >= low and not digits.each[high]:
        high -= 1
    digits.low = low
    digits.high = high
    digits.sign = sign


cdef double mean(const Total* total, int terms) noexcept nogil:
    """Divide a total by `terms` times its count, rounding once. A non-finite value gives NaN."""
    cdef uint64_t divisor = total.count * terms
    if total.infinities or not divisor:
        return NAN if total.infinities else 0
    cdef Digits digits
    find_digits(total.limbs, &digits)
    if digits.high < digits.low:
        return 0
    # This is long division. Each step takes as many bits of one digit as the words have room for.
    cdef uint64_t quotient = 0
    cdef uint64_t rest = 0
    cdef uint64_t digit = 0
    cdef int room = 63 - highest_bit(divisor)
    cdef int i, n_bits, unread = 0, index = digits.high + 1
    while quotient < 1ULL << 55:
        if not unread:
            index -= 1
            digit = digits.each[index] if index >= digits.low else 0
            unread = 32
        n_bits = min(unread, room, 62 - highest_bit(quotient | 1))
        unread -= n_bits
        rest = rest << n_bits | digit >> unread
        digit &= (1ULL << unread) - 1
        quotient = quotient << n_bits | rest // divisor
        rest %= divisor
    rest |= digit
    for i in range(digits.low, index):
        rest |= digits.each[i]
    return digits.sign * ldexp(<double><int64_t>(quotient | (rest != 0)),
                               32 * index + unread - 1074)


table.add_values = add_values
table.add_floats = add_floats
table.add_bytes = add_bytes
table.add_items = add_items
table.subtract_totals = subtract_totals
table.add_magnitudes = add_magnitudes
table.count_scale_signs = count_scale_signs
table.mean = mean
