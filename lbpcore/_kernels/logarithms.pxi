"""The logarithms of histograms' shares, for the log-likelihood."""

from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport INFINITY, M_LN2
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .compiler cimport prefetch

cdef enum:
    LOG_VECTORS = 4  # that go through each step together, since one's steps wait for each other


cdef Py_ssize_t find_sparsity(
    const void* row, bint is_double, Py_ssize_t n, double* smallest
) noexcept nogil:
    """Count a histogram's empty bins, and set the smallest of its other entries, or 0 for none.

    Compilers vectorise a minimum of integers, and a float's bits are in its own order. Less 1, and
    without the sign, those of a zero come last.
    """
    cdef int32_t key, least = INT32_MAX
    cdef int64_t wide_key, wide_least = INT64_MAX
    cdef uint32_t bits
    cdef uint64_t wide_bits
    cdef uint32_t n_empty = 0
    cdef Py_ssize_t i, wide_n_empty = 0
    if is_double:
        for i in range(n):
            wide_key = ((<const uint64_t*>row)[i] - 1U) & INT64_MAX
            wide_least = min(wide_least, wide_key)
            wide_n_empty += wide_key == INT64_MAX
        wide_bits = (<uint64_t>wide_least + 1U) & INT64_MAX
        smallest[0] = (<double*>&wide_bits)[0]
    else:
        for i in range(n):
            key = ((<const uint32_t*>row)[i] - 1U) & INT32_MAX
            least = min(least, key)
            n_empty += key == INT32_MAX
        bits = (<uint32_t>least + 1U) & INT32_MAX
        smallest[0] = (<float*>&bits)[0]
    return wide_n_empty if is_double else n_empty


cdef inline Lanes bits_of(real_vector values) noexcept nogil:
    cdef Lanes bits
    memcpy(&bits, &values, BYTES)
    return bits


cdef inline real_vector from_bits(real_vector like, Lanes bits) noexcept nogil:
    memcpy(&like, &bits, BYTES)
    return like


cdef inline real_vector split_exponent(real_vector* values) noexcept nogil:
    """Write normal numbers above 0 as m 2^e, with m from about 0.7 to 1.4. Leave m, and give e."""
    cdef real_vector like = values[0]
    cdef int width = 8 if real_vector is Floats else 11  # of an exponent
    # The low half of this as a float64 is zero, so that 32-bit lanes serve both types.
    cdef Lanes shift = sub32(bits_of(splat_like(like, 1)), bits_of(splat_like(like, 181. / 256)))
    cdef Lanes biased = and_(add32(bits_of(like), shift), bits_of(splat_like(like, INFINITY)))
    values[0] = from_bits(like, add32(sub32(bits_of(like), biased), bits_of(splat_like(like, 1))))
    # At the top of the mantissa of 2^width, the exponent's bits count in ones.
    biased = or_(shift_right32(biased, width), bits_of(splat_like(like, 1 << width)))
    return minus(from_bits(like, biased), splat_like(like, 3 * (1 << (width - 1)) - 1))


cdef inline void subtract_logs(
    const void* row, real_vector total, real_vector least, real_vector offset, void* out
) noexcept nogil:
    """Do LOG_VECTORS vectors. log m is 2 atanh((m - 1) / (m + 1)), whose terms gain 5 bits each."""
    cdef int lanes = FLOATS if real_vector is Floats else DOUBLES
    cdef int n_terms = 4 if real_vector is Floats else 10
    cdef real_vector one = splat_like(total, 1)
    cdef real_vector wholes[LOG_VECTORS]
    cdef real_vector ratios[LOG_VECTORS]
    cdef real_vector squares[LOG_VECTORS]
    cdef real_vector series[LOG_VECTORS]
    cdef real_vector share
    cdef int k, term
    for k in range(LOG_VECTORS):
        load_reals(row, k * lanes, &share)
        ratios[k] = higher_of(divided(share, total), least)
    for k in range(LOG_VECTORS):
        share = ratios[k]
        wholes[k] = times_plus(split_exponent(&share), splat_like(one, -M_LN2), offset)
        ratios[k] = divided(minus(one, share), plus(one, share))
    for k in range(LOG_VECTORS):
        squares[k] = times(ratios[k], ratios[k])
        series[k] = splat_like(one, 2. / (2 * n_terms - 1))
    for term in range(1, n_terms):
        for k in range(LOG_VECTORS):
            series[k] = times_plus(
                series[k], squares[k], splat_like(one, 2. / (2 * (n_terms - term) - 1))
            )
    for k in range(LOG_VECTORS):
        store_reals(out, k * lanes, times_plus(ratios[k], series[k], wholes[k]))


cdef inline void negative_logs_of(
    const char* row, real_vector total, real_vector least, real_vector offset, Py_ssize_t n_bytes,
    char* out,
) noexcept nogil:
    cdef Lanes last[LOG_VECTORS]
    cdef Py_ssize_t step = sizeof(last)
    cdef Py_ssize_t i, line, n_last = n_bytes % step
    for i in range(n_bytes // step):
        for line in range(step // 64):  # the next row
            prefetch(row + n_bytes + i * step + 64 * line)
        subtract_logs(row + i * step, total, least, offset, out + i * step)
    if n_last:
        memset(last, 0, step)
        memcpy(last, row + n_bytes - n_last, n_last)
        subtract_logs(last, total, least, offset, last)
        memcpy(out + n_bytes - n_last, last, n_last)


cdef void negative_logs(
    const void* row, bint is_double, double total, double least, double offset, Py_ssize_t n,
    void* out,
) noexcept nogil:
    """Subtract from an offset the logarithm of each of a row's shares, or of `least` if more."""
    if is_double:
        negative_logs_of(<const char*>row, splat_d(total), splat_d(max(least, DBL_MIN)),
                         splat_d(offset), 8 * n, <char*>out)
    else:
        negative_logs_of(<const char*>row, splat_f(<float>total), splat_f(max(least, FLT_MIN)),
                         splat_f(<float>offset), 4 * n, <char*>out)


table.find_sparsity = find_sparsity
table.negative_logs = negative_logs
