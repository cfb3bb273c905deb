"""Distances between two histograms, summed in an order that no instruction set changes."""

from cython cimport floating
from libc.math cimport NAN

from .compiler cimport keep_in_register, prefetch
from .table cimport Metric, ShareRows, ceil_div, row_at

cdef enum:
    PARTIAL_SUMS = 16  # rows are padded to a multiple of twice this
    FLOAT_BINS = 4096  # float32 bins that are summed as float32, before float64 takes over
    PAIR_SIDE = 1 + (BYTES >> 5)  # samples, and as many models, whose sums share the registers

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


cdef inline real_vector times_plus(real_vector a, real_vector b, real_vector c) noexcept nogil:
    if real_vector is Floats:
        return muladd_f(a, b, c)
    else:
        return muladd_d(a, b, c)


cdef inline real_vector lower_of(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return min_f(a, b)
    else:
        return min_d(a, b)


cdef inline real_vector higher_of(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return max_f(a, b)
    else:
        return max_d(a, b)


cdef inline real_vector absolute_difference(real_vector a, real_vector b) noexcept nogil:
    if real_vector is Floats:
        return abs_f(sub_f(a, b))
    else:
        return abs_d(sub_d(a, b))


cdef inline void load_reals(const void* row, Py_ssize_t x, real_vector* out) noexcept nogil:
    if real_vector is Floats:
        out[0] = load_f(<const float*>row + x)
    else:
        out[0] = load_d(<const double*>row + x)


cdef inline void store_reals(void* row, Py_ssize_t x, real_vector values) noexcept nogil:
    if real_vector is Floats:
        store_f(<float*>row + x, values)
    else:
        store_d(<double*>row + x, values)


cdef inline real_vector splat_like(real_vector like, double value) noexcept nogil:
    if real_vector is Floats:
        return splat_f(<float>value)
    else:
        return splat_d(value)


cdef inline void add_to_partials(
    const floating* values, double* sums, real_vector* lowest
) noexcept nogil:
    """Add twice PARTIAL_SUMS values to the sums, and lower `lowest` to the least of them."""
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector first, second
    cdef int k
    if real_vector is Floats:
        for k in range(PARTIAL_SUMS):
            sums[k] += <double>values[k] + <double>values[PARTIAL_SUMS + k]
    for k in range(PARTIAL_SUMS // lanes):
        load_reals(values, k * lanes, &first)
        load_reals(values, PARTIAL_SUMS + k * lanes, &second)
        lowest[0] = lower_of(lowest[0], lower_of(first, second))
        if real_vector is Doubles:
            store_d(sums + k * lanes, add_d(load_d(sums + k * lanes), add_d(first, second)))


cdef inline double row_total_of(
    const floating* row, Py_ssize_t n, real_vector lowest
) noexcept nogil:
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef double sums[PARTIAL_SUMS]
    cdef floating last[2 * PARTIAL_SUMS]
    cdef int k, n_last = <size_t>n % (2 * PARTIAL_SUMS)
    cdef const floating* tail = row + n - n_last
    cdef Py_ssize_t i
    for k in range(PARTIAL_SUMS // DOUBLES):
        store_d(sums + k * DOUBLES, splat_d(0))
    for k in range(2 * PARTIAL_SUMS):
        last[k] = tail[k] if k < n_last else <floating>0
    for i in range(n // (2 * PARTIAL_SUMS)):
        add_to_partials(row + 2 * PARTIAL_SUMS * i, &sums[0], &lowest)
    add_to_partials(&last[0], &sums[0], &lowest)
    cdef double total = sum_of_partials(&sums[0])
    cdef floating negatives = 0
    store_reals(last, 0, lowest)
    for k in range(lanes):
        negatives += last[k]
    return NAN if total - total != 0 else negatives if negatives else total


cdef double row_total(const void* row, bint is_double, Py_ssize_t n) noexcept nogil:
    """Add up a row. The sum is NaN if an entry is not finite, and else negative if an entry is."""
    if is_double:
        return row_total_of[double, Doubles](<const double*>row, n, splat_d(0))
    return row_total_of[float, Floats](<const float*>row, n, splat_f(0))


cdef inline void shares_of(
    const floating* row, floating total, floating epsilon, Py_ssize_t n, floating* out
) noexcept nogil:
    cdef Py_ssize_t width = 1024 // sizeof(floating)
    # The next row, or page of short rows, would otherwise arrive only when it is needed.
    cdef const floating* coming = row + max(n, 4 * width)
    cdef Py_ssize_t piece, i, x, stop
    for piece in range(ceil_div(n, width)):
        x = piece * width
        stop = min(x + width, n)
        for i in range(ceil_div((stop - x) * sizeof(floating), 64)):
            prefetch(<const char*>(coming + x) + 64 * i)
        for i in range(x, stop):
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


cdef inline real_vector two_terms(
    const real_vector* a, const real_vector* b, const real_vector* weights, Metric metric
) noexcept nogil:
    """Add the terms of two vectors of bins. The intersection's are |a - b|, and not yet halved."""
    cdef real_vector terms[2]
    cdef real_vector totals[2]
    cdef int half
    for half in range(2):
        totals[half] = plus(a[half], b[half])
        if metric == Metric.CHI2:
            terms[half] = times(minus(a[half], b[half]), minus(a[half], b[half]))
        else:
            terms[half] = absolute_difference(a[half], b[half])
        if weights:
            terms[half] = times(terms[half], weights[half])
    if metric == Metric.INTERSECTION:
        return plus(terms[0], terms[1])
    return divided(  # two bins share a division
        plus(times(terms[0], totals[1]), times(terms[1], totals[0])), times(totals[0], totals[1])
    )


cdef inline void load_two(const void* row, Py_ssize_t x, real_vector* out) noexcept nogil:
    load_reals(row, x, &out[0])
    load_reals(row, x + PARTIAL_SUMS, &out[1])
    keep_in_register(out[0])
    keep_in_register(out[1])


cdef inline void add_terms(
    const floating** samples, const floating** models, int side, const void* weights,
    Py_ssize_t start, Py_ssize_t stop, Metric metric, real_vector zero, double* totals,
) noexcept nogil:
    """Add the terms of bins `start` to `stop` to the total of each sample with each model."""
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector sums[PAIR_SIDE * PAIR_SIDE][PARTIAL_SUMS >> 1]
    cdef real_vector sample[2]
    cdef real_vector model[2]
    cdef real_vector weight[2]
    cdef floating partials[PARTIAL_SUMS]
    cdef Py_ssize_t step, i, j, k, x, pair
    for pair in range(side * side):
        for k in range(PARTIAL_SUMS // lanes):
            sums[pair][k] = zero
    for step in range((stop - start) // (2 * PARTIAL_SUMS)):
        for k in range(PARTIAL_SUMS // lanes):
            x = start + 2 * step * PARTIAL_SUMS + k * lanes
            if weights:
                load_two(weights, x, &weight[0])
            for j in range(side):
                load_two(models[j], x, &model[0])
                for i in range(side):
                    load_two(samples[i], x, &sample[0])
                    sums[i * side + j][k] = plus(sums[i * side + j][k], two_terms(
                        &sample[0], &model[0], &weight[0] if weights else NULL, metric
                    ))
    for pair in range(side * side):
        for k in range(PARTIAL_SUMS // lanes):
            store_reals(partials, k * lanes, sums[pair][k])
        totals[pair] += sum_of_partials(&partials[0])


cdef inline void measure_square(
    const ShareRows* job, Py_ssize_t first_sample, Py_ssize_t first_model, int side, Metric metric,
    const floating* weights, real_vector zero,
) noexcept nogil:
    """Measure from `side` samples to as many models."""
    cdef const floating* samples[PAIR_SIDE]
    cdef const floating* models[PAIR_SIDE]
    cdef double totals[PAIR_SIDE * PAIR_SIDE]
    cdef floating* out
    cdef Py_ssize_t piece, i, j
    cdef Py_ssize_t at_once = FLOAT_BINS if floating is float else job.n_bins
    cdef double scale = job.scale if metric == Metric.CHI2 else job.scale / 2
    for i in range(side):
        samples[i] = <const floating*>row_at(&job.samples, first_sample + i)
        models[i] = <const floating*>row_at(&job.models, first_model + i)
    for i in range(side * side):
        totals[i] = 0
    for piece in range(ceil_div(job.n_bins, FLOAT_BINS) if floating is float else 1):
        add_terms(&samples[0], &models[0], side, weights, piece * at_once,
                  min((piece + 1) * at_once, job.n_bins), metric, zero, &totals[0])
    for i in range(side):
        out = <floating*>row_at(&job.out, first_sample + i) + first_model
        for j in range(side):
            out[j] = <floating>(totals[i * side + j] * scale)


cdef inline void measure_by(
    const ShareRows* job, int side, Metric metric, const floating* weights, real_vector zero
) noexcept nogil:
    """Cover what whole squares of this side can, and then the edges pair by pair."""
    cdef Py_ssize_t n_down = job.samples.count // side if side > 1 else 0
    cdef Py_ssize_t n_across = job.models.count // side
    cdef Py_ssize_t i, j
    for i in range(n_down):
        for j in range(n_across):
            measure_square(job, i * side, j * side, side, metric, weights, zero)
    for i in range(job.samples.count):
        for j in range(n_across * side if i < n_down * side else 0, job.models.count):
            measure_square(job, i, j, 1, metric, weights, zero)


cdef inline void measure_as(
    const ShareRows* job, const floating* weights, real_vector zero
) noexcept nogil:
    if job.metric == Metric.INTERSECTION and weights:
        measure_by(job, PAIR_SIDE, Metric.INTERSECTION, weights, zero)
    elif job.metric == Metric.INTERSECTION:
        measure_by(job, PAIR_SIDE, Metric.INTERSECTION, <const floating*>NULL, zero)
    elif weights:
        measure_by(job, PAIR_SIDE, Metric.CHI2, weights, zero)
    else:
        measure_by(job, PAIR_SIDE, Metric.CHI2, <const floating*>NULL, zero)


cdef void compare_shares(const ShareRows* job) noexcept nogil:
    """Measure the distance from each of some samples to each of some models.

    For rows that sum to 1, half of sum(|a - b|) is 1 - sum(min(a, b)), and 0 for equal rows.
    """
    if job.is_double:
        measure_as[double, Doubles](job, <const double*>job.weights, splat_d(0))
    else:
        measure_as[float, Floats](job, <const float*>job.weights, splat_f(0))


table.row_total = row_total
table.to_shares = to_shares
table.compare_shares = compare_shares
