"""Products of vectors and matrices. Like BLAS's, their rounding varies with the instruction set.

A *panel* is as many rows of a matrix as two vectors have lanes, stored column after column.
"""

from cython cimport floating
from libc.math cimport M_E, NAN, sqrt, sqrtf
from libc.string cimport memcpy

from .table cimport BLOCK_MODELS, BLOCK_SAMPLES, PANEL_SAMPLES, Pairing, Rows, ceil_div, row_at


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
                sums[x] = times_plus(from_sample, from_models[j], sums[x])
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


cdef inline void pair_samples(
    const floating* panel, Py_ssize_t n_columns, Pairing pairing, const Rows* samples,
    Py_ssize_t first, int at_once, const Rows* out, real_vector zero,
) noexcept nogil:
    """Do `at_once` samples, whose sums share the registers. At the end, the last is repeated."""
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef const floating* starts[PANEL_SAMPLES]
    cdef real_vector sums[PANEL_SAMPLES][2]
    cdef real_vector column[2]
    cdef real_vector entry, gap
    cdef Py_ssize_t x, i, half, row
    for i in range(at_once):
        row = min(first + i, samples.count - 1)
        starts[i] = <const floating*>row_at(samples, row)
        sums[i][0] = zero
        sums[i][1] = zero
    for x in range(n_columns):
        for half in range(2):
            load_reals(panel, (2 * x + half) * lanes, &column[half])
        for i in range(at_once):
            entry = splat_like(zero, starts[i][x])
            for half in range(2):
                if pairing == Pairing.PRODUCT:
                    sums[i][half] = times_plus(entry, column[half], sums[i][half])
                else:
                    gap = minus(entry, column[half])
                    sums[i][half] = times_plus(gap, gap, sums[i][half])
    for i in range(at_once):
        row = min(first + i, samples.count - 1)
        for half in range(2):
            store_reals(row_at(out, row), half * lanes, sums[i][half])


cdef inline void pair_with_panel_of(
    const floating* panel, Py_ssize_t n_columns, Pairing pairing, const Rows* samples,
    const Rows* out, real_vector zero,
) noexcept nogil:
    cdef Py_ssize_t group, first
    for group in range(ceil_div(samples.count, PANEL_SAMPLES)):
        first = group * PANEL_SAMPLES
        if pairing != Pairing.PRODUCT:
            pair_samples(panel, n_columns, Pairing.SQUARED_GAP, samples, first, PANEL_SAMPLES, out,
                         zero)
        elif first + 1 < samples.count:
            pair_samples(panel, n_columns, Pairing.PRODUCT, samples, first, PANEL_SAMPLES, out,
                         zero)
        else:
            pair_samples(panel, n_columns, Pairing.PRODUCT, samples, first, 1, out, zero)


cdef void pair_with_panel(
    const void* panel, bint is_double, Py_ssize_t n_columns, Pairing pairing, const Rows* samples,
    const Rows* out,
) noexcept nogil:
    """Sum a term over the columns, for each sample and each of a panel's rows.

    Each sum has a lane to itself, so it does not depend on the other samples.
    """
    if is_double:
        pair_with_panel_of[double, Doubles](
            <const double*>panel, n_columns, pairing, samples, out, splat_d(0)
        )
    else:
        pair_with_panel_of[float, Floats](
            <const float*>panel, n_columns, pairing, samples, out, splat_f(0)
        )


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
table.pair_with_panel = pair_with_panel
table.centred_roots = centred_roots
table.exponentials = exponentials
