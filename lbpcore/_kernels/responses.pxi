"""A filter bank's responses in float64. This formula defines every bit."""

from libc.math cimport fabs
from libc.stdint cimport uint8_t

from .compiler cimport lowest_bit
from .table cimport Bank, Pixels, Run, ceil_div


cdef inline Doubles add_term(Doubles total, double weight, Doubles difference) noexcept nogil:
    return add_d(total, mul_d(splat_d(weight), difference))


cdef inline unsigned above_zero(
    const Bank* bank, int index, Doubles total, Doubles centre
) noexcept nogil:
    """Finish the sums of filter `index`, and return a bit for each that is above 0."""
    if bank.has_gain:
        total = add_term(total, bank.gains[index], centre)
    return bits64(at_least_d(total, splat_d(5e-324)))


cdef inline void refilter(
    const Bank* bank, int index, const pixel_type* centres, Py_ssize_t pitch, int n_vectors,
    uint8_t* octet,
) noexcept nogil:
    """Set the bit of filter `index` by the definition, for some vectors of pixels."""
    cdef const double* weights = bank.weights + index * bank.size * bank.row_length
    cdef const pixel_type* corners = centres - bank.size // 2 * (pitch + 1)
    cdef Doubles middles[UNROLL]
    cdef Doubles sums[UNROLL]
    cdef Py_ssize_t y, x, k
    cdef unsigned truths = 0
    for k in range(n_vectors):
        middles[k] = load_pixels(centres + k * DOUBLES)
        sums[k] = splat_d(0)
    for y in range(bank.size):
        for x in range(bank.size):
            for k in range(n_vectors):
                sums[k] = add_term(sums[k], weights[y * bank.row_length + x], sub_d(
                    load_pixels(corners + y * pitch + x + k * DOUBLES), middles[k]
                ))
    for k in range(n_vectors):
        truths |= above_zero(bank, index, sums[k], middles[k]) << k * DOUBLES
    for k in range(ceil_div(n_vectors * DOUBLES, 8)):
        set_bits(octet + 8 * k, index & 7, truths >> 8 * k & 255, min(8, n_vectors * DOUBLES))


cdef inline void refilter_squares(
    const Bank* bank, int first, unsigned chosen, const pixel_type* centres, Py_ssize_t pitch,
    uint8_t* octet,
) noexcept nogil:
    """Set the `chosen` bits of 3x3 filters by the definition, for a vector of pixels.

    Such filters tie often, and can share their differences in registers.
    """
    cdef Doubles middle = load_pixels(centres)
    cdef Doubles total
    cdef Doubles differences[9]
    cdef const double* weights
    cdef int k, bit
    for k in range(9):
        differences[k] = sub_d(load_pixels(centres + (k // 3 - 1) * pitch + k % 3 - 1), middle)
    while chosen:
        bit = lowest_bit(chosen)
        chosen = chosen & (chosen - 1)
        weights = bank.weights + (first + bit) * 3 * 8
        total = mul_d(splat_d(weights[0]), differences[0])
        for k in range(1, 9):
            if k != 4:
                total = add_term(total, weights[k // 3 * 8 + k % 3], differences[k])
        set_bits(octet, bit, above_zero(bank, first + bit, total, middle), DOUBLES)


cdef inline bint settle_one(
    const Bank* bank, int index, const pixel_type* centre, Py_ssize_t pitch, double span,
    uint8_t* octet,
) noexcept nogil:
    """Set one pixel's bit from a sum in the order that suits vectors. Tell whether that is sure.

    Any order is within 2^-53 x the number of terms x the sum of their magnitudes of the truth, and
    no filter has 10^5 terms.
    """
    cdef int size = bank.size
    cdef const double* weights = bank.weights + index * size * bank.row_length
    cdef const pixel_type* corner = centre - size // 2 * (pitch + 1)
    cdef Doubles total = splat_d(0)
    cdef Doubles middle = splat_d(centre[0])
    cdef Doubles in_row
    cdef Py_ssize_t y, x
    for y in range(size):
        in_row = splat_d(0)
        for x in range(ceil_div(size, DOUBLES)):
            in_row = muladd_d(load_d(weights + y * bank.row_length + x * DOUBLES),
                              sub_d(load_pixels(corner + y * pitch + x * DOUBLES), middle), in_row)
        total = add_d(total, in_row)
    cdef double found = sum_of_lanes(total)
    octet[0] = octet[0] & ~(1 << (index & 7)) | (found > 0) << (index & 7)
    return fabs(found) > 3e-11 * span * bank.l1_norms[index] + 1e-300


cdef inline void refilter_near_ties(
    const Bank* bank, int first, const pixel_type* pixels, double span, const Run* run,
    uint8_t* octet, uint8_t* bits,
) noexcept nogil:
    cdef Bank here = bank[0]  # writing bytes could otherwise change it, for all the compiler knows
    cdef NearTieQueue near_ties
    cdef NearTie near_tie
    cdef Py_ssize_t n = run.length
    cdef Py_ssize_t pitch = run.pitch
    cdef Py_ssize_t i, x
    list_near_ties(&near_ties, octet, n)
    cdef unsigned dense = take_dense_bits(&near_ties, n, 3 if here.size == 3 else 2)
    if here.size == 3:
        for i in range(n // DOUBLES if dense else 0):
            refilter_squares(&here, first, dense, pixels + i * DOUBLES, pitch, bits + i * DOUBLES)
        while near_ties.head < near_ties.tail:
            near_tie = take_near_tie(&near_ties, DOUBLES)
            refilter_squares(&here, first, 1 << near_tie.bit, pixels + near_tie.x, pitch,
                             bits + near_tie.x)
        return
    while dense:
        for i in range(n // (UNROLL * DOUBLES)):
            x = i * UNROLL * DOUBLES
            refilter(&here, first + lowest_bit(dense), pixels + x, pitch, UNROLL, bits + x)
        dense &= dense - 1
    while near_ties.head < near_ties.tail:
        near_tie = next_near_tie(&near_ties)
        if span and settle_one(&here, first + near_tie.bit, pixels + near_tie.x, pitch, span,
                               bits + near_tie.x):
            take_near_tie(&near_ties, 1)
        else:
            near_tie = take_near_tie(&near_ties, DOUBLES)
            refilter(&here, first + near_tie.bit, pixels + near_tie.x, pitch, 1, bits + near_tie.x)


cdef void settle_responses(
    const Bank* bank, int first, Pixels pixels, double span, const Run* run, uint8_t* near_ties,
    uint8_t* bits,
) noexcept nogil:
    """Settle the near ties in the octet that starts at bit `first`.

    `span` is the range of the pixels if their slopes are paired, and otherwise 0.
    """
    if pixels.bytes:
        refilter_near_ties(bank, first, pixels.bytes, span, run, near_ties, bits)
    else:
        refilter_near_ties(bank, first, pixels.doubles, span, run, near_ties, bits)


table.settle_responses = settle_responses
