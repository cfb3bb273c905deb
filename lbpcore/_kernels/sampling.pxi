"""Sampling a circle in float64. These formulas define every bit."""

from libc.stdint cimport uint8_t

from .compiler cimport lowest_bit
from .table cimport OCTET, Comparison, Pixels, Rule, Run, Side, Tap

cdef enum:
    UNROLL = 4  # vectors that are sampled at a time, to repay fetching a tap's weights

ctypedef fused pixel_type:
    uint8_t
    double

cdef struct Centres:
    # A vector of centres.
    Doubles value
    Doubles start  # under INTEGER, what a sum starts from
    Doubles row, col  # under SKIMAGE, their places in the image

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline Doubles load_pixels(const pixel_type* place) noexcept nogil:
    if pixel_type is double:
        return load_d(place)
    else:
        return load_bytes_d(place)


cdef inline Py_ssize_t row_of(const Run* run, Py_ssize_t x) noexcept nogil:
    """Return the row of the tile in which position x of a run lies."""
    return <Py_ssize_t>((run.start + x + 0.5) * (1.0 / run.pitch))


cdef inline bint is_in_one_row(const Run* run, Py_ssize_t x) noexcept nogil:
    """Tell whether the UNROLL vectors from position x on lie in one row."""
    return row_of(run, x) == row_of(run, x + UNROLL * DOUBLES - 1)


cdef inline Centres centre_at(
    const pixel_type* pixels, const Run* run, Py_ssize_t x, Rule rule
) noexcept nogil:
    """Load a vector of centres from position x of a run."""
    cdef Centres centre
    cdef Py_ssize_t row
    cdef Mask64 in_next_row
    centre.value = centre.row = centre.col = load_pixels(pixels + x)
    centre.start = mul_d(splat_d(-1e10), centre.value)
    if rule == Rule.SKIMAGE:  # a tile is at least a vector wide
        row = row_of(run, x)
        centre.col = add_d(splat_d(run.start + x - row * run.pitch), load_d(LANE_NUMBERS))
        in_next_row = at_least_d(centre.col, splat_d(run.pitch))
        centre.row = add_d(splat_d(run.top + row), where_d(in_next_row, splat_d(1)))
        centre.col = sub_d(add_d(centre.col, splat_d(run.left)),
                           where_d(in_next_row, splat_d(run.pitch)))
    return centre


cdef inline void centres_at(
    const pixel_type* pixels, const Run* run, Py_ssize_t x, int n_vectors, Rule rule,
    bint in_one_row, Centres* out,
) noexcept nogil:
    """Load several vectors of centres. Those `in_one_row` share scikit-image's row weights."""
    cdef int k
    for k in range(n_vectors):
        out[k] = centre_at(pixels, run, x + k * DOUBLES, rule)
        if in_one_row and k:
            out[k].row = out[0].row
            out[k].col = add_d(out[k - 1].col, splat_d(DOUBLES))


cdef inline Doubles fraction(Doubles index, double offset, double floor) noexcept nogil:
    """Return scikit-image's weight for one axis. The larger the index, the coarser it rounds."""
    return sub_d(add_d(index, splat_d(offset)), add_d(index, splat_d(floor)))


cdef inline Doubles blend(Doubles first, Doubles second, Doubles share) noexcept nogil:
    return add_d(mul_d(sub_d(splat_d(1), share), first), mul_d(share, second))


cdef inline Doubles weighted(double weight, Doubles pixel, const Centres* centre) noexcept nogil:
    """Return weight x (pixel - centre)."""
    return mul_d(splat_d(weight), sub_d(pixel, centre.value))


cdef inline Doubles between_pixels(
    const Tap* tap, const pixel_type* pixels, Py_ssize_t pitch, const Centres* centre, Rule rule
) noexcept nogil:
    """Interpolate 1e10 x (sample - centre) or, under SKIMAGE, the sample itself."""
    cdef const pixel_type* upper = pixels + tap.top * pitch + tap.left
    cdef const pixel_type* lower = upper + tap.down * pitch
    cdef Doubles a = load_pixels(upper)
    cdef Doubles b = load_pixels(upper + tap.right)
    cdef Doubles c = load_pixels(lower)
    cdef Doubles d = load_pixels(lower + tap.right)
    cdef Doubles right, total
    cdef const double* w = &tap.weights[0]
    if rule == Rule.SKIMAGE:
        right = fraction(centre.col, tap.col, tap.left)
        return blend(blend(a, b, right), blend(c, d, right), fraction(centre.row, tap.row, tap.top))
    if rule == Rule.INTEGER:
        total = muladd_d(splat_d(w[0]), a, muladd_d(splat_d(w[1]), b, centre.start))
        return muladd_d(splat_d(w[2]), c, muladd_d(splat_d(w[3]), d, total))
    total = add_d(weighted(w[0], a, centre), weighted(w[1], b, centre))
    return add_d(add_d(total, weighted(w[2], c, centre)), weighted(w[3], d, centre))


cdef inline Doubles on_pixel(
    const Tap* tap, const pixel_type* pixels, Py_ssize_t pitch, const Centres* centre, Rule rule
) noexcept nogil:
    """Do what `between_pixels` does, more quickly, for a tap with a whole offset."""
    cdef Doubles a = load_pixels(pixels + tap.top * pitch + tap.left)
    if rule == Rule.SKIMAGE:
        return splat_d(0) if tap.outside else blend(a, a, splat_d(0))  # an infinity becomes NaN
    if rule == Rule.INTEGER:
        return muladd_d(splat_d(1e10), a, centre.start)
    return weighted(1e10, a, centre)


cdef inline void sample(
    const Tap* tap, const pixel_type* pixels, Py_ssize_t pitch, const Centres* centres,
    int n_vectors, Rule rule, Doubles* out,
) noexcept nogil:
    """Sample one tap around several vectors of centres."""
    cdef int k
    if tap.down | tap.right:
        for k in range(n_vectors):
            out[k] = between_pixels(tap, pixels + k * DOUBLES, pitch, &centres[k], rule)
    else:
        for k in range(n_vectors):
            out[k] = on_pixel(tap, pixels + k * DOUBLES, pitch, &centres[k], rule)


cdef inline unsigned passing(
    Doubles value, const Centres* centre, Rule rule, Side side, double threshold
) noexcept nogil:
    """Return a bit for each lane whose sample passes the comparison."""
    if rule == Rule.SKIMAGE:
        return bits64(at_least_d(sub_d(value, centre.value), splat_d(0)))
    if side == Side.BELOW:
        return bits64(at_least_d(splat_d(-threshold), value))
    return bits64(at_least_d(value if side == Side.ABOVE else abs_d(value), splat_d(threshold)))


cdef inline void compare_vectors(
    const Tap* taps, unsigned chosen, const double* pixels, const Run* run, Py_ssize_t x, Rule rule,
    bint in_one_row, Side side, double threshold, uint8_t* bits,
) noexcept nogil:
    """Set the bits of the `chosen` taps, for UNROLL vectors from position x."""
    cdef Centres centres[UNROLL]
    cdef Doubles values[UNROLL]
    cdef unsigned truths
    cdef int k, p
    centres_at(pixels, run, x, UNROLL, rule, in_one_row, centres)
    while chosen:
        p = lowest_bit(chosen)
        chosen &= chosen - 1
        truths = 0
        sample(&taps[p], pixels + x, run.pitch, centres, UNROLL, rule, values)
        for k in range(UNROLL):
            truths |= passing(values[k], &centres[k], rule, side, threshold) << k * DOUBLES
        for k in range(UNROLL * DOUBLES // 8):
            set_bits(bits + (p >> 3) * OCTET + x + 8 * k, p & 7, truths >> 8 * k & 255, 8)


cdef inline void compare_by(
    const Tap* taps, unsigned chosen, const double* pixels, const Run* run, Rule rule, Side side,
    double threshold, uint8_t* bits,
) noexcept nogil:
    cdef Run here = run[0]  # writing bytes could otherwise change it, for all the compiler knows
    cdef Py_ssize_t i, x
    for i in range(here.length // (UNROLL * DOUBLES)):
        x = i * UNROLL * DOUBLES
        if rule == Rule.SKIMAGE and is_in_one_row(&here, x):
            compare_vectors(taps, chosen, pixels, &here, x, rule, True, side, threshold, bits)
        else:
            compare_vectors(taps, chosen, pixels, &here, x, rule, False, side, threshold, bits)


cdef void compare(
    const Tap* taps, unsigned chosen, const double* pixels, const Run* run, Rule rule,
    const Comparison* comparison, uint8_t* bits,
) noexcept nogil:
    """Set the bits of the chosen taps of a group, for a whole run."""
    cdef double threshold = comparison.threshold
    if rule == Rule.SKIMAGE:
        compare_by(taps, chosen, pixels, run, Rule.SKIMAGE, Side.ABOVE, 0, bits)
    elif rule == Rule.INTEGER:
        compare_by(taps, chosen, pixels, run, Rule.INTEGER, comparison.side, threshold, bits)
    else:
        compare_by(taps, chosen, pixels, run, Rule.EXACT, comparison.side, threshold, bits)


cdef inline void settle_by(
    const Tap* taps, const pixel_type* pixels, const Run* run, Rule rule,
    const Comparison* comparison, NearTieQueue* near_ties, uint8_t* bits,
) noexcept nogil:
    """Settle each near tie in the queue, with those of its tap in the same vector."""
    cdef Run here = run[0]
    cdef Side side = comparison.side
    cdef double threshold = comparison.threshold
    cdef Centres centre
    cdef Doubles value
    cdef NearTie near_tie
    while near_ties.head < near_ties.tail:
        near_tie = take_near_tie(near_ties, DOUBLES)
        centre = centre_at(pixels, &here, near_tie.x, rule)
        value = between_pixels(&taps[near_tie.bit], pixels + near_tie.x, here.pitch, &centre, rule)
        set_bits(bits + near_tie.x, near_tie.bit, passing(value, &centre, rule, side, threshold),
                 DOUBLES)


cdef unsigned second_look(
    const Tap* taps, Pixels pixels, const Run* run, const Comparison* comparison, uint8_t* octet,
    uint8_t* bits,
) noexcept nogil:
    """Settle an octet of near ties, except for the taps whose bits it returns.

    Those have so many near ties that `compare` is quicker.
    """
    cdef NearTieQueue near_ties
    list_near_ties(&near_ties, octet, run.length)
    cdef unsigned dense = take_dense_bits(&near_ties, run.length, 4)
    if comparison.rule == Rule.SKIMAGE and pixels.bytes:
        settle_by(taps, pixels.bytes, run, Rule.SKIMAGE, comparison, &near_ties, bits)
    elif comparison.rule == Rule.SKIMAGE:
        settle_by(taps, pixels.doubles, run, Rule.SKIMAGE, comparison, &near_ties, bits)
    elif pixels.bytes:
        settle_by(taps, pixels.bytes, run, Rule.INTEGER, comparison, &near_ties, bits)
    else:
        settle_by(taps, pixels.doubles, run, Rule.EXACT, comparison, &near_ties, bits)
    return dense


cdef inline void sum_magnitudes_by(
    const Tap* taps, int count, const double* pixels, const Run* run, Rule rule, double* out
) noexcept nogil:
    cdef Centres centres[UNROLL]
    cdef Doubles values[UNROLL]
    cdef Doubles sums[UNROLL]
    cdef Py_ssize_t i, x
    cdef int k, p
    for i in range(run.length // (UNROLL * DOUBLES)):
        x = i * UNROLL * DOUBLES
        for k in range(UNROLL):
            centres[k] = centre_at(pixels, run, x + k * DOUBLES, rule)
            sums[k] = splat_d(0)
        for p in range(count):
            sample(&taps[p], pixels + x, run.pitch, centres, UNROLL, rule, values)
            for k in range(UNROLL):
                sums[k] = add_d(sums[k], abs_d(values[k]))
        for k in range(UNROLL):
            store_d(out + x + k * DOUBLES, sums[k])


cdef void sum_magnitudes(
    const Tap* taps, int count, const double* pixels, const Run* run, Rule rule, double* out
) noexcept nogil:
    """Add up 1e10 x |sample - centre| over the taps, for each centre of a run."""
    if rule == Rule.INTEGER:
        sum_magnitudes_by(taps, count, pixels, run, Rule.INTEGER, out)
    else:
        sum_magnitudes_by(taps, count, pixels, run, Rule.EXACT, out)


table.compare = compare
table.second_look = second_look
table.sum_magnitudes = sum_magnitudes
