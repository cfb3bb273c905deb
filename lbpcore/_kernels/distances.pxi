"""Distances between two histograms, summed in an order that no instruction set changes."""

from cython cimport floating
from libc.math cimport M_LN2, NAN, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .compiler cimport prefetch
from .table cimport BLOCK_MODELS, BLOCK_SAMPLES, Metric, ceil_div

cdef enum:
    PARTIAL_SUMS = 16  # rows are padded to a multiple of twice this
    FLOAT_BINS = 4096  # float32 bins that are summed as float32, before float64 takes over

ctypedef fused real_vector:
    Floats
    Doubles


cdef inline real_vector plus(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return add_f(a, b)
    else:
        return add_d(a, b)


cdef inline real_vector minus(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return sub_f(a, b)
    else:
        return sub_d(a, b)


cdef inline real_vector times(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return mul_f(a, b)
    else:
        return mul_d(a, b)


cdef inline real_vector divided(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return div_f(a, b)
    else:
        return div_d(a, b)


cdef inline real_vector absolute_difference(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return max_f(sub_f(a, b), sub_f(b, a))
    else:
        return abs_d(sub_d(a, b))


cdef inline void load_reals(const void* row, Py_ssize_t x, real_vector* out) noexcept nogil:
    if real_vector is Floats:
        out[0] = load_f(<const float*>row + x)
    else:
        out[0] = load_d(<const double*>row + x)


cdef double row_total(const double* row, Py_ssize_t n) noexcept nogil:
    """Add up a padded row. The sum is NaN if an entry is, and else negative if an entry is."""
    cdef Doubles sums[PARTIAL_SUMS >> 1]
    cdef Doubles lowest = splat_d(0)
    cdef Doubles first, second
    cdef double lanes[PARTIAL_SUMS]
    cdef Py_ssize_t i, k
    for k in range(PARTIAL_SUMS // DOUBLES):
        sums[k] = splat_d(0)
    for i in range(ceil_div(n, 2 * PARTIAL_SUMS)):
        for k in range(PARTIAL_SUMS // DOUBLES):
            first = load_d(row + 2 * i * PARTIAL_SUMS + k * DOUBLES)
            second = load_d(row + (2 * i + 1) * PARTIAL_SUMS + k * DOUBLES)
            sums[k] = add_d(sums[k], add_d(first, second))
            lowest = min_d(lowest, min_d(first, second))
    for k in range(PARTIAL_SUMS // DOUBLES):
        store_d(lanes + k * DOUBLES, sums[k])
    cdef double total = sum_of_partials(lanes)
    cdef double negatives = sum_of_lanes(lowest)
    return NAN if total - total != 0 else negatives if negatives else total


cdef inline void shares_of(
    const floating* row, floating total, floating epsilon, Py_ssize_t n, floating* out
) noexcept nogil:
    cdef Py_ssize_t width = 1024 // sizeof(floating)
    cdef Py_ssize_t piece, i, x
    for piece in range(ceil_div(n, width)):
        x = piece * width
        for i in range(16):  # the next row, which would otherwise arrive only when it is needed
            prefetch(<const char*>(row + n + x) + 64 * i)
        for i in range(x, min(x + width, n)):
            out[i] = row[i] / total + epsilon
    for i in range(n, ceil_div(n, 2 * PARTIAL_SUMS) * 2 * PARTIAL_SUMS):
        out[i] = epsilon


cdef void to_shares(
    const void* row, bint is_double, double total, Py_ssize_t n, void* out
) noexcept nogil:
    """Divide a row by its total, and pad it.

    Each share gains a tiny epsilon, so that chi-squared never divides by 0, even for two bins at
    once.
    """
    total = total if total else NAN
    if is_double:
        shares_of[double](<const double*>row, total, 1e-150, n, <double*>out)
    else:
        shares_of[float](<const float*>row, <float>total, <float>1e-18, n, <float*>out)


cdef inline floating sum_of_partials(floating* sums) noexcept nogil:
    """Add up the 16 partial sums, in one order for every instruction set."""
    cdef int i
    for i in range(8):
        sums[i] += sums[i + 8]
    for i in range(4):
        sums[i] += sums[i + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline void add_terms(
    const void* a, const void* b, const void* weights, Py_ssize_t start, Py_ssize_t stop,
    Metric metric, real_vector* sums,
) noexcept nogil:
    """Add the terms of bins `start` to `stop` to the partial sums.

    The intersection's terms are |a - b|, and still have to be halved.
    """
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector terms[2]
    cdef real_vector totals[2]
    cdef real_vector first, second, weight
    cdef Py_ssize_t i, k, half, x
    for i in range((stop - start) // (2 * PARTIAL_SUMS)):
        for k in range(PARTIAL_SUMS // lanes):
            for half in range(2):
                x = start + (2 * i + half) * PARTIAL_SUMS + k * lanes
                load_reals(a, x, &first)
                load_reals(b, x, &second)
                totals[half] = plus(first, second)
                if metric == Metric.CHI2:
                    terms[half] = times(minus(first, second), minus(first, second))
                else:
                    terms[half] = absolute_difference(first, second)
                if weights:
                    load_reals(weights, x, &weight)
                    terms[half] = times(terms[half], weight)
            if metric == Metric.CHI2:  # two bins share a division
                sums[k] = plus(sums[k], divided(
                    plus(times(terms[0], totals[1]), times(terms[1], totals[0])),
                    times(totals[0], totals[1]),
                ))
            else:
                sums[k] = plus(sums[k], plus(terms[0], terms[1]))


cdef inline double distance_by(
    const void* a, const void* b, const void* weights, bint is_double, Py_ssize_t n, Metric metric
) noexcept nogil:
    cdef Floats float_sums[PARTIAL_SUMS >> 1]
    cdef Doubles sums[PARTIAL_SUMS >> 1]
    cdef float float_lanes[PARTIAL_SUMS]
    cdef double lanes[PARTIAL_SUMS]
    cdef double total = 0
    cdef Py_ssize_t piece, k
    if is_double:
        for k in range(PARTIAL_SUMS // DOUBLES):
            sums[k] = splat_d(0)
        add_terms(a, b, weights, 0, n, metric, &sums[0])
        for k in range(PARTIAL_SUMS // DOUBLES):
            store_d(lanes + k * DOUBLES, sums[k])
        return sum_of_partials(&lanes[0])
    for piece in range(ceil_div(n, FLOAT_BINS)):
        for k in range(PARTIAL_SUMS // FLOATS):
            float_sums[k] = splat_f(0)
        add_terms(a, b, weights, piece * FLOAT_BINS, min((piece + 1) * FLOAT_BINS, n), metric,
                  &float_sums[0])
        for k in range(PARTIAL_SUMS // FLOATS):
            store_f(float_lanes + k * FLOATS, float_sums[k])
        total += sum_of_partials(&float_lanes[0])
    return total


cdef double distance(
    const void* a, const void* b, const void* weights, bint is_double, Py_ssize_t n, Metric metric
) noexcept nogil:
    """Measure the distance between two padded rows of shares, with any `weights` for the bins.

    For rows that sum to 1, half of sum(|a - b|) is 1 - sum(min(a, b)), and 0 for equal rows.
    """
    if metric == Metric.INTERSECTION:
        if weights:
            return distance_by(a, b, weights, is_double, n, Metric.INTERSECTION) / 2
        return distance_by(a, b, NULL, is_double, n, Metric.INTERSECTION) / 2
    if weights:
        return distance_by(a, b, weights, is_double, n, Metric.CHI2)
    return distance_by(a, b, NULL, is_double, n, Metric.CHI2)


cdef inline floating logarithm(floating value) noexcept nogil:
    """Give the natural logarithm of a normal number above 0, in steps that compilers vectorise.

    The value is m 2^e with m within a factor sqrt(2) of 1, and log m = 2 atanh((m - 1) / (m + 1)),
    whose series gains 5 bits with each term.
    """
    cdef int32_t bits, exponent
    cdef int64_t wide_bits
    cdef floating mantissa, ratio, square, series
    if floating is float:
        memcpy(&bits, &value, 4)
        exponent = (bits - 0x3F3504F3) >> 23
        bits -= exponent * (1 << 23)
        memcpy(&mantissa, &bits, 4)
    else:
        memcpy(&wide_bits, &value, 8)
        exponent = (<int32_t>(wide_bits >> 32) - 0x3FE6A09E) >> 20
        wide_bits -= <int64_t>exponent * 0x10000000000000LL
        memcpy(&mantissa, &wide_bits, 8)
    ratio = (mantissa - <floating>1) / (mantissa + <floating>1)
    square = ratio * ratio
    series = <floating>(2. / 9)
    if floating is double:
        series += square * (2. / 11 + square * (2. / 13 + square * (
            2. / 15 + square * (2. / 17 + square * (2. / 19))
        )))
    series = <floating>(2. / 5) + square * (<floating>(2. / 7) + square * series)
    series = <floating>2 + square * (<floating>(2. / 3) + square * series)
    return <floating>exponent * <floating>M_LN2 + ratio * series


cdef inline double dot_of(const floating* a, const floating* b, Py_ssize_t n) noexcept nogil:
    cdef floating sums[PARTIAL_SUMS]
    cdef double total = 0
    cdef Py_ssize_t whole = n - n % PARTIAL_SUMS
    cdef Py_ssize_t piece, i, k, x
    for piece in range(ceil_div(whole, FLOAT_BINS)):
        for k in range(PARTIAL_SUMS):
            sums[k] = 0
        for i in range(min(<Py_ssize_t>FLOAT_BINS, whole - piece * FLOAT_BINS) // PARTIAL_SUMS):
            x = piece * FLOAT_BINS + i * PARTIAL_SUMS
            for k in range(PARTIAL_SUMS):
                sums[k] += a[x + k] * b[x + k]
        total += sum_of_partials(&sums[0])
    for x in range(whole, n):
        total += a[x] * b[x]
    return total


cdef double dot(const void* a, const void* b, bint is_double, Py_ssize_t n) noexcept nogil:
    """Give the dot product of two rows, which need no padding."""
    if is_double:
        return dot_of[double](<const double*>a, <const double*>b, n)
    return dot_of[float](<const float*>a, <const float*>b, n)


cdef inline void dot_block_of(
    const floating** samples, const floating** models, Py_ssize_t n, real_vector zero,
    double* out,
) noexcept nogil:
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector sums[BLOCK_SAMPLES * BLOCK_MODELS]
    cdef real_vector from_models[BLOCK_MODELS]
    cdef real_vector from_sample
    cdef floating partials[FLOATS]
    cdef floating total
    cdef Py_ssize_t step, i, j, x
    for i in range(BLOCK_SAMPLES * BLOCK_MODELS):
        sums[i] = zero
    for step in range(n // lanes):
        for j in range(BLOCK_MODELS):
            load_reals(models[j], step * lanes, &from_models[j])
        for i in range(BLOCK_SAMPLES):
            load_reals(samples[i], step * lanes, &from_sample)
            for j in range(BLOCK_MODELS):
                x = i * BLOCK_MODELS + j
                if real_vector is Floats:
                    sums[x] = muladd_f(from_sample, from_models[j], sums[x])
                else:
                    sums[x] = muladd_d(from_sample, from_models[j], sums[x])
    for i in range(BLOCK_SAMPLES * BLOCK_MODELS):
        memcpy(partials, &sums[i], sizeof(real_vector))
        total = partials[0]
        for x in range(1, lanes):
            total += partials[x]
        out[i] = total
    for x in range(n - n % lanes, n):
        for i in range(BLOCK_SAMPLES):
            for j in range(BLOCK_MODELS):
                out[i * BLOCK_MODELS + j] += samples[i][x] * models[j][x]


cdef void dot_block(
    const char** samples, const char** models, bint is_double, Py_ssize_t n, double* out
) noexcept nogil:
    """Take the dot product of each of a few unpadded rows with each of a few others.

    Unlike the other sums here, its rounding depends on the instruction set, as BLAS's does.
    """
    if is_double:
        dot_block_of[double, Doubles](
            <const double**>samples, <const double**>models, n, splat_d(0), out
        )
    else:
        dot_block_of[float, Floats](
            <const float**>samples, <const float**>models, n, splat_f(0), out
        )


cdef void logarithms(const void* shares, bint is_double, Py_ssize_t n, void* out) noexcept nogil:
    """Take the logarithm of each of the shares that `to_shares` gave."""
    cdef Py_ssize_t i
    if is_double:
        for i in range(n):
            (<double*>out)[i] = logarithm[double]((<const double*>shares)[i])
    else:
        for i in range(n):
            (<float*>out)[i] = logarithm[float]((<const float*>shares)[i])


cdef void centre_roots(double* shares, const double* centre, Py_ssize_t n) noexcept nogil:
    """Replace each share by its square root less the centre's entry."""
    cdef Py_ssize_t i
    for i in range(n):
        shares[i] = sqrt(shares[i]) - centre[i]


table.dot = dot
table.dot_block = dot_block
table.logarithms = logarithms
table.centre_roots = centre_roots
table.row_total = row_total
table.to_shares = to_shares
table.distance = distance
