"""Sampling a circle in float64. These formulas define every bit and every variance."""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .compiler cimport FOUR_VECTORS_OF_DOUBLES, lowest_bit, muladd
from .table cimport RUN, Rule, Run, Tap

cdef enum:
    SPAN = FOUR_VECTORS_OF_DOUBLES  # pixels sampled at a time, so that tallies stay in registers


cdef inline double exact_excess(
    const double* weights, double a, double b, double c, double d, double centre
) noexcept nogil:
    """1e10 x (sample - centre), from a block in row order."""
    return (weights[0] * (a - centre) + weights[1] * (b - centre)
            + weights[2] * (c - centre) + weights[3] * (d - centre))


cdef inline double fraction(double index, double offset, double floor) noexcept nogil:
    """scikit-image's weight for one axis: the larger the index, the coarser its rounding."""
    return (index + offset) - (index + floor)


cdef inline double blend(double first, double second, double share) noexcept nogil:
    return (1 - share) * first + share * second


cdef inline double skimage_sample(
    double down, double right, double a, double b, double c, double d
) noexcept nogil:
    return blend(blend(a, b, right), blend(c, d, right), down)


cdef struct Span:
    # SPAN centres; under scikit-image's rule, those that count lie in one row.
    const double* pixels
    Py_ssize_t pitch, x, counted, row, col
    double centres[SPAN]
    double starts[SPAN]  # under WHOLE, what a sum starts from
    double cols[SPAN]

# What is kept of a span's samples.
cdef struct Samples:
    double values[SPAN]

cdef struct Bits:
    int64_t words[SPAN]
    int64_t bit
    double threshold

cdef struct Moments:
    double origin[SPAN]
    double sums[SPAN]
    double squares[SPAN]

cdef struct Sizes:
    double sums[SPAN]

ctypedef fused Tally:
    Samples
    Bits
    Moments
    Sizes


cdef inline Rule quickest(Rule rule, const Run* run) noexcept nogil:
    return Rule.WHOLE if rule == Rule.EXACT and run.small_integers else rule


cdef inline void start_spans(Span* span, const Run* run) noexcept nogil:
    span.pitch, span.x, span.counted = run.pitch, 0, 0
    span.row, span.col = run.start // run.pitch, run.start % run.pitch


cdef inline bint next_span(Span* span, const Run* run, Rule rule) noexcept nogil:
    cdef int i
    span.x += span.counted
    if span.x >= run.length:
        return False
    span.pixels = run.pixels + span.x
    for i in range(SPAN):
        span.centres[i] = span.pixels[i]
    if rule == Rule.WHOLE:
        for i in range(SPAN):
            span.starts[i] = -1e10 * span.centres[i]
    if rule != Rule.SKIMAGE:
        span.counted = SPAN
        return True
    span.col += span.counted
    if span.col == run.pitch:
        span.row, span.col = span.row + 1, 0
    span.counted = min(SPAN, run.pitch - span.col)
    for i in range(SPAN):
        span.cols[i] = <double>(run.left + span.col) + i
    return True


cdef inline void take(
    Tally* tally, Py_ssize_t i, double value, double centre, Rule rule
) noexcept nogil:
    """Tally a tap's excess over the centre or, under SKIMAGE, its sample."""
    if Tally is Samples:
        tally.values[i] = value
    elif Tally is Bits:
        value = value - centre if rule == Rule.SKIMAGE else value
        tally.words[i] |= tally.bit & -<int64_t>(value >= tally.threshold)
    elif Tally is Moments:
        value = value - tally.origin[i] if rule == Rule.EXACT else value
        tally.sums[i] += value
        tally.squares[i] += value * value
    else:
        tally.sums[i] += fabs(value)


cdef inline void sample(
    const Tap* tap, const Run* run, const Span* span, Rule rule, Tally* tally
) noexcept nogil:
    cdef const double* a = span.pixels + tap.top * span.pitch + tap.left
    cdef const double* b = a + tap.right
    cdef const double* c = a + tap.down * span.pitch
    cdef const double* d = c + tap.right
    cdef const double* centres = &span.centres[0]
    cdef const double* w = &tap.weights[0]
    cdef bint on_pixel = not (tap.down | tap.right)
    cdef double down, right, value
    cdef Py_ssize_t i
    if rule == Rule.WHOLE and on_pixel:
        for i in range(SPAN):
            take(tally, i, muladd(1e10, a[i], span.starts[i]), centres[i], rule)
    elif rule == Rule.WHOLE:
        for i in range(SPAN):
            value = muladd(w[0], a[i], muladd(w[1], b[i], span.starts[i]))
            take(tally, i, muladd(w[2], c[i], muladd(w[3], d[i], value)), centres[i], rule)
    elif rule == Rule.EXACT and on_pixel:
        for i in range(SPAN):
            take(tally, i, 1e10 * (a[i] - centres[i]), centres[i], rule)
    elif rule == Rule.EXACT:
        for i in range(SPAN):
            value = exact_excess(w, a[i], b[i], c[i], d[i], centres[i])
            take(tally, i, value, centres[i], rule)
    elif on_pixel:
        for i in range(SPAN):
            value = 0 if tap.outside else blend(a[i], a[i], 0)  # an infinity becomes NaN
            take(tally, i, value, centres[i], rule)
    else:
        down = fraction(run.top + span.row, tap.row, tap.top)
        for i in range(SPAN):
            right = fraction(span.cols[i], tap.col, tap.left)
            take(tally, i, skimage_sample(down, right, a[i], b[i], c[i], d[i]), centres[i], rule)


cdef void compare(
    const Tap* taps, unsigned chosen, const Run* run, Rule rule, double threshold, uint16_t* bits
) noexcept nogil:
    """For each chosen tap, set its bit to whether its excess is at least the threshold."""
    cdef Span span
    cdef Bits tally
    cdef unsigned left
    cdef uint16_t others = ~chosen
    cdef Py_ssize_t i
    tally.threshold, rule = threshold, quickest(rule, run)
    start_spans(&span, run)
    while next_span(&span, run, rule):
        for i in range(SPAN):
            tally.words[i] = 0
        left = chosen
        while left:
            tally.bit = 1 << lowest_bit(left)
            sample(&taps[lowest_bit(left)], run, &span, rule, &tally)
            left &= left - 1
        for i in range(SPAN):
            bits[span.x + i] = bits[span.x + i] & others | <uint16_t>tally.words[i]


cdef inline double pixel_at(const Run* run, Py_ssize_t x) noexcept nogil:
    """From the first pass's form, if exact: a few pixels do not repay converting the tile."""
    if run.levels:
        return (run.levels[x] >> run.scale.shift) + run.scale.base
    return run.singles[x] if run.lossless else run.pixels[x]


cdef inline bint look_again(
    const Tap* tap, const Run* run, Py_ssize_t x, Rule rule, double threshold
) noexcept nogil:
    cdef Py_ssize_t upper = x + tap.top * run.pitch + tap.left, lower = upper + tap.down * run.pitch
    cdef double a = pixel_at(run, upper), b = pixel_at(run, upper + tap.right)
    cdef double c = pixel_at(run, lower), d = pixel_at(run, lower + tap.right)
    cdef double centre = pixel_at(run, x), down, right
    if rule == Rule.EXACT:
        return exact_excess(tap.weights, a, b, c, d, centre) >= threshold
    down = fraction(run.top + (run.start + x) // run.pitch, tap.row, tap.top)
    right = fraction(run.left + (run.start + x) % run.pitch, tap.col, tap.left)
    return skimage_sample(down, right, a, b, c, d) - centre >= 0


cdef void second_look(
    const Tap* taps, const Run* run, Rule rule, double threshold, const uint16_t* doubts,
    uint16_t* bits,
) noexcept nogil:
    """Settle scattered doubts one by one."""
    cdef uint16_t sixteens[RUN]
    cdef uint16_t found[RUN]
    cdef uint64_t four
    cdef uint64_t fours[4]
    cdef Py_ssize_t i, k, x, n_sixteens = 0, n_found = 0
    cdef int p, bit
    # Listing the groups of 16, then of 4, that hold one takes no branch, so none is mispredicted.
    for x in range(0, run.length, 16):
        memcpy(fours, doubts + x, sizeof(fours))
        sixteens[n_sixteens] = x
        n_sixteens += fours[0] | fours[1] | fours[2] | fours[3] != 0
    for i in range(n_sixteens):
        for k in range(4):
            found[n_found] = x = sixteens[i] + 4 * k
            memcpy(&four, doubts + x, sizeof(four))
            n_found += four != 0
    for i in range(n_found):
        x = found[i]
        four = (doubts[x] | <uint64_t>doubts[x + 1] << 16 | <uint64_t>doubts[x + 2] << 32
                | <uint64_t>doubts[x + 3] << 48)
        while four:
            x, p = found[i] + lowest_bit(four) // 16, lowest_bit(four) % 16
            four &= four - 1
            bit = look_again(&taps[p], run, x, rule, threshold)
            bits[x] = bits[x] & ~(<uint32_t>1 << p) | bit << p


cdef inline void variance_by(
    const Tap* taps, int count, const Run* run, Rule rule, double* out
) noexcept nogil:
    cdef Span span
    cdef Samples first
    cdef Moments tally
    cdef double value, divisor = 1e20 * count * count
    cdef Py_ssize_t i
    cdef int p
    start_spans(&span, run)
    while next_span(&span, run, rule):
        for i in range(SPAN):
            tally.sums[i] = tally.squares[i] = 0
        if rule != Rule.SKIMAGE:
            # Measured from the first sample, equal samples give exactly 0 and little cancels.
            sample(&taps[0], run, &span, rule, &first)
            for i in range(SPAN):
                if rule == Rule.WHOLE:
                    span.starts[i] -= first.values[i]
                else:
                    tally.origin[i] = first.values[i]
        for p in range(rule != Rule.SKIMAGE, count):
            sample(&taps[p], run, &span, rule, &tally)
        for i in range(SPAN):
            if rule == Rule.SKIMAGE:
                value = (tally.squares[i] - tally.sums[i] * tally.sums[i] / count) / count
                out[span.x + i] = value if value != 0 else NAN
            else:
                value = (tally.squares[i] * count - tally.sums[i] * tally.sums[i]) / divisor
                value = value if value > -INFINITY else INFINITY  # it overflowed
                out[span.x + i] = value if value > 0 else 0


cdef void variance(
    const Tap* taps, int count, const Run* run, Rule rule, double* out
) noexcept nogil:
    # A copy for each rule, so that each has the registers to itself.
    if rule == Rule.SKIMAGE:
        variance_by(taps, count, run, Rule.SKIMAGE, out)
    elif quickest(rule, run) == Rule.WHOLE:
        variance_by(taps, count, run, Rule.WHOLE, out)
    else:
        variance_by(taps, count, run, Rule.EXACT, out)


cdef void distance(const Tap* taps, int count, const Run* run, double* out) noexcept nogil:
    """The sum over the taps of 1e10 x |sample - centre|."""
    cdef Span span
    cdef Sizes tally
    cdef Py_ssize_t i
    cdef int p
    cdef Rule rule = quickest(Rule.EXACT, run)
    start_spans(&span, run)
    while next_span(&span, run, rule):
        for i in range(SPAN):
            tally.sums[i] = 0
        for p in range(count):
            sample(&taps[p], run, &span, rule, &tally)
        for i in range(SPAN):
            out[span.x + i] = tally.sums[i]


table.compare = compare
table.second_look = second_look
table.variance = variance
table.distance = distance
