"""The variance of a circle's samples: its definition in float64, and a float32 first pass for bins.

The first pass's error bound, with u = 2^-24, on pixels from 0 to `span`:

- A sample less the first has eight roundings behind it (the pixel, the weight, the product, four
  sums and the first sample's own share), each of at most u span. The standard deviation moves by no
  more than its samples do: 8 u span.
- The variance is Q / P - (S / P)^2, from the sum S and the sum of squares Q of those differences.
  Its roundings add up to less than 3 (P + 3) u Q / P. The first sample is one of the P, so Q / P is
  at most P times the variance: a relative error of 3 (P + 3) P u.

A value is a near tie if both errors together could take it across a cut.
"""

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from .table cimport QUICK_CUTS, RUN, Pixels, Rule, Run, Tap


cdef inline void add_sample(
    Doubles value, Doubles origin, Rule rule, double scale, Doubles* total, Doubles* squares
) noexcept nogil:
    if rule == Rule.EXACT:
        value = mul_d(sub_d(value, origin), splat_d(scale))
    total[0] = add_d(total[0], value)
    squares[0] = add_d(squares[0], mul_d(value, value))


cdef inline void variances(
    const Tap* taps, int count, const pixel_type* pixels, const Run* run, Py_ssize_t x,
    int n_vectors, Rule rule, bint in_one_row, double scale, double* out,
) noexcept nogil:
    """Find the variances from position x on. Under EXACT, the samples are multiplied by `scale`."""
    cdef Centres centres[UNROLL]
    cdef Doubles origins[UNROLL]
    cdef Doubles sums[UNROLL]
    cdef Doubles squares[UNROLL]
    cdef Doubles P = splat_d(count)
    cdef Doubles value
    cdef const pixel_type* first = pixels + x
    cdef int k, p
    centres_at(pixels, run, x, n_vectors, rule, in_one_row, centres)
    for k in range(n_vectors):
        sums[k] = squares[k] = origins[k] = splat_d(0)
    if rule != Rule.SKIMAGE:
        # Measured from the first sample, equal samples give exactly 0 and little cancels.
        sample(&taps[0], first, run.pitch, centres, n_vectors, rule, origins)
        for k in range(n_vectors):
            centres[k].start = sub_d(centres[k].start, origins[k])
    for p in range(rule != Rule.SKIMAGE, count):
        if taps[p].down | taps[p].right:  # `sample` would hold all the values, and spill some
            for k in range(n_vectors):
                value = between_pixels(&taps[p], first + k * DOUBLES, run.pitch, &centres[k], rule)
                add_sample(value, origins[k], rule, scale, &sums[k], &squares[k])
        else:
            for k in range(n_vectors):
                value = on_pixel(&taps[p], first + k * DOUBLES, run.pitch, &centres[k], rule)
                add_sample(value, origins[k], rule, scale, &sums[k], &squares[k])
    for k in range(n_vectors):
        value = mul_d(sums[k], sums[k])
        if rule == Rule.SKIMAGE:
            value = div_d(sub_d(squares[k], div_d(value, P)), P)
        else:
            value = div_d(sub_d(mul_d(squares[k], P), value), splat_d(1e20 * count * count))
        store_d(out + k * DOUBLES, max_d(value, splat_d(0)) if rule == Rule.INTEGER else value)


cdef void redo_overflows(
    const Tap* taps, int count, const double* pixels, const Run* run, double* out
) noexcept nogil:
    """Find the infinite variances of a run again, from samples that are scaled down.

    The sums reach (1e10 P)^2 times the variance, by up to P times more before they cancel. That is
    under 2^128, so after scaling they overflow only if the variance itself does.
    """
    cdef double scaled[DOUBLES]
    cdef Py_ssize_t i, k, x
    for i in range(run.length // DOUBLES):
        x = i * DOUBLES
        variances(taps, count, pixels, run, x, 1, Rule.EXACT, False, 2.0**-64, scaled)
        for k in range(DOUBLES):
            if out[x + k] == INFINITY and scaled[k] > 0:
                out[x + k] = scaled[k] * 2.0**128


cdef inline double clip_variance(double value) noexcept nogil:
    """Raise a value that rounding made negative to 0. Any sign of overflow becomes infinity."""
    value = value if value > -INFINITY else INFINITY
    return value if value > 0 else 0


cdef void variance(
    const Tap* taps, int count, const double* pixels, const Run* run, Rule rule, double* out
) noexcept nogil:
    """Find the variance of the samples around each centre of a run."""
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t i, x
    cdef Py_ssize_t n_overflows = 0
    cdef Run here = run[0]
    for i in range(n // (UNROLL * DOUBLES)):
        x = i * UNROLL * DOUBLES
        if rule == Rule.SKIMAGE and is_in_one_row(&here, x):
            variances(taps, count, pixels, &here, x, UNROLL, Rule.SKIMAGE, True, 1, out + x)
        elif rule == Rule.SKIMAGE:
            variances(taps, count, pixels, &here, x, UNROLL, Rule.SKIMAGE, False, 1, out + x)
        elif rule == Rule.INTEGER:
            variances(taps, count, pixels, &here, x, UNROLL, Rule.INTEGER, False, 1, out + x)
        else:
            variances(taps, count, pixels, &here, x, UNROLL, Rule.EXACT, False, 1, out + x)
    if rule == Rule.SKIMAGE:
        for i in range(n):
            out[i] = out[i] if out[i] != 0 else NAN
    elif rule == Rule.EXACT:
        for i in range(n):
            out[i] = clip_variance(out[i])
            n_overflows += out[i] == INFINITY
        if n_overflows:
            redo_overflows(taps, count, pixels, run, out)


cdef inline void float_samples(
    const Tap* tap, const float* pixels, Py_ssize_t pitch, const Floats* starts, Floats* out
) noexcept nogil:
    """Sample one tap in float32 for UNROLL vectors, and add each result to its start."""
    cdef const float* upper = pixels + tap.top * pitch + tap.left
    cdef const float* lower = upper + tap.down * pitch
    cdef const float* w = &tap.shares[0]
    cdef int k, x
    if not (tap.down | tap.right):
        for k in range(UNROLL):
            out[k] = add_f(load_f(upper + k * FLOATS), starts[k])
        return
    for k in range(UNROLL):
        x = k * FLOATS
        out[k] = muladd_f(splat_f(w[0]), load_f(upper + x), starts[k])
        out[k] = muladd_f(splat_f(w[1]), load_f(upper + tap.right + x), out[k])
        out[k] = muladd_f(splat_f(w[2]), load_f(lower + x), out[k])
        out[k] = muladd_f(splat_f(w[3]), load_f(lower + tap.right + x), out[k])


cdef inline void float_variances(
    const Tap* taps, int count, const float* pixels, Py_ssize_t pitch, Floats* out
) noexcept nogil:
    """Find P^2 times the variance in float32, for UNROLL vectors."""
    cdef Floats starts[UNROLL]
    cdef Floats values[UNROLL]
    cdef Floats sums[UNROLL]
    cdef int k, p
    for k in range(UNROLL):
        starts[k] = sums[k] = out[k] = splat_f(0)
    float_samples(&taps[0], pixels, pitch, starts, values)
    for k in range(UNROLL):
        starts[k] = sub_f(starts[k], values[k])
    for p in range(1, count):
        float_samples(&taps[p], pixels, pitch, starts, values)
        for k in range(UNROLL):
            sums[k] = add_f(sums[k], values[k])
            out[k] = muladd_f(values[k], values[k], out[k])
    for k in range(UNROLL):
        out[k] = sub_f(mul_f(out[k], splat_f(count)), mul_f(sums[k], sums[k]))


cdef void bin_variance(
    const Tap* taps, int count, const float* floats, double span, Pixels pixels, const Run* run,
    const double* cuts, int n_cuts, uint8_t* codes,
) noexcept nogil:
    """Count the cuts at or below each variance of a run.

    The first pass reads `floats`, which lie from 0 to `span`, and the second look reads `pixels`.
    """
    # Values from a cut's `lower` to its `upper` end are near ties. The upper end's lowest bits are
    # given up to hold the cut's number, so that one selection finds both.
    cdef float lower[QUICK_CUTS]
    cdef float upper[QUICK_CUTS]
    cdef float found[RUN]
    cdef uint8_t octet[RUN]
    cdef double exact[DOUBLES]
    cdef double drift = 8.1 * span / 2**24
    cdef double spread = (3.1 * (count + 3) * count + 4) / 2**24
    cdef Floats values[UNROLL]
    cdef Floats reached[UNROLL]
    cdef float none_reached = tag_with_number(-1, 0)
    cdef NearTieQueue near_ties
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t i, x
    cdef int32_t bits
    cdef int k, cut
    for cut in range(n_cuts):
        lower[cut] = -INFINITY
        upper[cut] = tag_with_number(-1, cut + 1)
        if cuts[cut] > 0:
            if sqrt(cuts[cut]) > drift:
                lower[cut] = min(((sqrt(cuts[cut]) - drift) * count) ** 2 * (1 - spread), 1e38)
            upper[cut] = tag_with_number(
                min(((sqrt(cuts[cut]) + drift) * count) ** 2 * (1 + spread), 1e38), cut + 1
            )

    for i in range(n // (UNROLL * FLOATS)):
        x = i * UNROLL * FLOATS
        float_variances(taps, count, floats + x, run.pitch, values)
        for k in range(UNROLL):
            values[k] = max_f(values[k], splat_f(0))
            reached[k] = splat_f(none_reached)
        for cut in range(n_cuts):
            for k in range(UNROLL):
                reached[k] = select_f(
                    at_least_f(values[k], splat_f(lower[cut])), splat_f(upper[cut]), reached[k]
                )
        for k in range(UNROLL):
            store_f(found + x + k * FLOATS,
                    select_f(greater_f(values[k], reached[k]), reached[k],
                             splat_f(tag_with_number(-1, 63))))
    for i in range(n):
        memcpy(&bits, &found[i], 4)
        codes[i] = bits & 63
    for i in range(n // BYTES):
        store(octet + i * BYTES, where8(equal8(load(codes + i * BYTES), splat8(63)), splat8(1)))

    list_near_ties(&near_ties, octet, n)
    while near_ties.head < near_ties.tail:
        x = take_near_tie(&near_ties, DOUBLES).x
        if pixels.bytes:
            variances(taps, count, pixels.bytes, run, x, 1, Rule.INTEGER, False, 1, exact)
        else:
            variances(taps, count, pixels.doubles, run, x, 1, Rule.EXACT, False, 1, exact)
        count_cuts(exact, cuts, n_cuts, codes + x)


cdef inline float tag_with_number(float value, int number) noexcept nogil:
    """Return a float of slightly more magnitude, whose lowest six bits are the number."""
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    bits = (bits | 63) + 1 + number
    memcpy(&value, &bits, 4)
    return value


cdef inline void count_cuts(
    double* values, const double* cuts, int n_cuts, uint8_t* codes
) noexcept nogil:
    """Count the cuts at or below each of a vector of `values`, which it overwrites."""
    cdef Doubles below = splat_d(0)
    cdef Doubles value = max_d(load_d(values), splat_d(0))
    cdef int i
    for i in range(n_cuts):
        below = add_d(below, where_d(at_least_d(value, splat_d(cuts[i])), splat_d(1)))
    store_d(values, below)
    for i in range(DOUBLES):
        codes[i] = <uint8_t>values[i]


table.variance = variance
table.bin_variance = bin_variance
