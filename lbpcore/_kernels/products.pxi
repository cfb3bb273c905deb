"""Products of vectors and matrices. Like BLAS's, their rounding varies with the instruction set.

A *panel* is as many rows of a matrix as two vectors have lanes, stored column after column.
"""

from cython cimport floating
from libc.math cimport M_E, NAN, sqrt, sqrtf
from libc.string cimport memcpy

from .table cimport (
    BLOCK_MODELS, BLOCK_SAMPLES, LONE_PANELS, PANEL_SAMPLES, PRODUCT, SQUARED_GAP, Pairing, Rows,
    ceil_div, row_at,
)

cdef enum:
    BLOCK_STEPS = 512  # products that a lane adds up, before float64 takes over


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
    cdef Py_ssize_t piece, step, i, j, x
    cdef Py_ssize_t n_steps = n // lanes
    for i in range(BLOCK_SAMPLES * BLOCK_MODELS):
        out[i] = 0
    for piece in range(ceil_div(n_steps, BLOCK_STEPS)):
        for i in range(BLOCK_SAMPLES * BLOCK_MODELS):
            sums[i] = zero
        for step in range(piece * BLOCK_STEPS, min((piece + 1) * BLOCK_STEPS, n_steps)):
            for j in range(BLOCK_MODELS):
                load_reals(models[j], step * lanes, &from_models[j])
            for i in range(BLOCK_SAMPLES):
                load_reals(samples[i], step * lanes, &from_sample)
                for j in range(BLOCK_MODELS):
                    x = i * BLOCK_MODELS + j
                    sums[x] = times_plus(from_sample, from_models[j], sums[x])
        for i in range(BLOCK_SAMPLES * BLOCK_MODELS):
            memcpy(partials, &sums[i], sizeof(real_vector))
            total = partials[0]
            for x in range(1, lanes):
                total += partials[x]
            out[i] += total
    for x in range(n - n % lanes, n):
        for i in range(BLOCK_SAMPLES):
            for j in range(BLOCK_MODELS):
                out[i * BLOCK_MODELS + j] += samples[i][x] * models[j][x]


cdef void dot_block(
    const char** samples, const char** models, bint is_double, Py_ssize_t n, double* out
) noexcept nogil:
    """Take the dot product of each of a few unpadded rows with each of a few others."""
    if is_double:
        dot_block_of[double, Doubles](
            <const double**>samples, <const double**>models, n, splat_d(0), out
        )
    else:
        dot_block_of[float, Floats](
            <const float**>samples, <const float**>models, n, splat_f(0), out
        )


cdef Py_ssize_t panel_bytes() noexcept nogil:
    """Give the size of one column of a panel."""
    return 2 * BYTES


cdef inline void sum_over_columns(
    const floating** samples, int n_samples, const floating** panels, int n_panels,
    Py_ssize_t n_columns, Pairing pairing, real_vector zero, char** out,
) noexcept nogil:
    """Pair a few samples with one panel, or one with a few. Their sums share the registers."""
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector sums[PANEL_SAMPLES][2]
    cdef real_vector column[2]
    cdef real_vector entry, gap
    cdef Py_ssize_t x, i, j, half
    for i in range(n_samples * n_panels):
        sums[i][0] = zero
        sums[i][1] = zero
    for x in range(n_columns):
        for j in range(n_panels):
            for half in range(2):
                load_reals(panels[j], (2 * x + half) * lanes, &column[half])
            for i in range(n_samples):
                entry = splat_like(zero, samples[i][x])
                for half in range(2):
                    if pairing == PRODUCT:
                        sums[i + j][half] = times_plus(entry, column[half], sums[i + j][half])
                    else:
                        gap = minus(entry, column[half])
                        sums[i + j][half] = times_plus(gap, gap, sums[i + j][half])
    for i in range(n_samples * n_panels):
        for half in range(2):
            store_reals(out[i], half * lanes, sums[i][half])


cdef inline void pair_with_panels_by(
    const Rows* panels, Py_ssize_t n_columns, Pairing pairing, const Rows* samples,
    const Rows* out, const floating** starts, real_vector zero,
) noexcept nogil:
    """Where the samples or the panels run out, the last one is repeated."""
    cdef const floating* shared
    cdef char* targets[PANEL_SAMPLES]
    cdef Py_ssize_t j, group, i, index
    if samples.count == 1:  # with one panel, each term would wait for the last
        shared = <const floating*>samples.data
        for j in range(LONE_PANELS):
            index = min(j, panels.count - 1)
            starts[j] = <const floating*>row_at(panels, index)
            targets[j] = out.data + index * 2 * BYTES
        sum_over_columns(&shared, 1, starts, LONE_PANELS, n_columns, pairing, zero, &targets[0])
        return
    shared = <const floating*>panels.data
    for group in range(ceil_div(samples.count, PANEL_SAMPLES)):
        for i in range(PANEL_SAMPLES):
            index = min(group * PANEL_SAMPLES + i, samples.count - 1)
            starts[i] = <const floating*>row_at(samples, index)
            targets[i] = row_at(out, index)
        sum_over_columns(starts, PANEL_SAMPLES, &shared, 1, n_columns, pairing, zero, &targets[0])


cdef void pair_with_panels(
    const Rows* panels, bint is_double, Py_ssize_t n_columns, Pairing pairing, const Rows* samples,
    const Rows* out,
) noexcept nogil:
    """Sum a term over the columns, for each sample and each row of a panel.

    A lone sample can take up to LONE_PANELS panels. Each sum has a lane to itself, so it does not
    depend on the other samples.
    """
    cdef const double* doubles[PANEL_SAMPLES]
    cdef const float* floats[PANEL_SAMPLES]
    if is_double and pairing == PRODUCT:
        pair_with_panels_by(panels, n_columns, PRODUCT, samples, out, &doubles[0], splat_d(0))
    elif is_double:
        pair_with_panels_by(panels, n_columns, SQUARED_GAP, samples, out, &doubles[0], splat_d(0))
    elif pairing == PRODUCT:
        pair_with_panels_by(panels, n_columns, PRODUCT, samples, out, &floats[0], splat_f(0))
    else:
        pair_with_panels_by(panels, n_columns, SQUARED_GAP, samples, out, &floats[0], splat_f(0))


cdef void centred_roots(
    const void* row, bint is_row_double, double total, const void* centre, bint is_double,
    Py_ssize_t n, void* out,
) noexcept nogil:
    """Take the square roots of a row's shares, less the centre. A float32 row needs float32 out."""
    cdef const double* doubles = <const double*>row
    cdef double scale = 1 / sqrt(total) if total else NAN  # unlike 1 / total, it never overflows
    cdef Py_ssize_t i
    if is_double:
        for i in range(n):
            (<double*>out)[i] = sqrt(doubles[i]) * scale - (<const double*>centre)[i]
    elif is_row_double:
        for i in range(n):
            (<float*>out)[i] = <float>(sqrt(doubles[i]) * scale) - (<const float*>centre)[i]
    else:
        for i in range(n):
            (<float*>out)[i] = (
                sqrtf((<const float*>row)[i]) * <float>scale - (<const float*>centre)[i]
            )


cdef inline void exponentials_of(
    void* products, Py_ssize_t n, int degree, real_vector scales
) noexcept nogil:
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef real_vector factors[18]
    cdef real_vector cosines[2]
    cdef real_vector series[2]
    cdef double factor = 1 / M_E
    cdef Py_ssize_t i, power, half
    for power in range(1, degree + 1):
        factor /= power
        factors[degree - power] = splat_like(scales, factor)
    for i in range(ceil_div(n, 2 * lanes)):
        for half in range(2):
            load_reals(products, (2 * i + half) * lanes, &cosines[half])
            cosines[half] = times(cosines[half], scales)
            series[half] = factors[0]
        for power in range(1, degree):
            for half in range(2):
                series[half] = times_plus(series[half], cosines[half], factors[power])
        for half in range(2):
            store_reals(products, (2 * i + half) * lanes, times(series[half], cosines[half]))


cdef void exponentials(void* products, bint is_double, double scale, Py_ssize_t n) noexcept nogil:
    """Replace each p of a padded row by (exp(c) - 1) / e, where c = scale * p is a cosine.

    Over so short a range, Taylor's series is enough.
    """
    if is_double:
        exponentials_of(products, n, 18, splat_d(scale))
    else:
        exponentials_of(products, n, 10, splat_f(<float>scale))


table.dot = dot
table.dot_block = dot_block
table.panel_bytes = panel_bytes
table.pair_with_panels = pair_with_panels
table.centred_roots = centred_roots
table.exponentials = exponentials
