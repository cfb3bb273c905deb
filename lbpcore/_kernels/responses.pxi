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
    if bank.has_gain:
        total = add_term(total, bank.gains[index], centre)
    return bits64(at_least_d(total, splat_d(5e-324)))


cdef inline void refilter(
    const Bank* bank, int index, const source* centres, Py_ssize_t pitch, int n_vectors,
    uint8_t* octet,
) noexcept nogil:
    cdef const double* weights = bank.weights + index * bank.size * bank.row_length
    cdef const source* corners = centres - bank.size // 2 * (pitch + 1)
    cdef Doubles middles[SPAN]
    cdef Doubles sums[SPAN]
    cdef Py_ssize_t y, x, k
    cdef unsigned truths = 0
    for k in range(n_vectors):
        middles[k], sums[k] = load_pixels(centres + k * DOUBLES), splat_d(0)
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
    const Bank* bank, int first, unsigned chosen, const source* centres, Py_ssize_t pitch,
    uint8_t* octet,
) noexcept nogil:
    """The same for 3x3 filters, which tie often and can share their differences in registers."""
    cdef Doubles total, middle = load_pixels(centres)
    cdef Doubles differences[9]
    cdef const double* weights
    cdef int k, bit
    for k in range(9):
        differences[k] = sub_d(load_pixels(centres + (k // 3 - 1) * pitch + k % 3 - 1), middle)
    while chosen:
        bit, chosen = lowest_bit(chosen), chosen & (chosen - 1)
        weights = bank.weights + (first + bit) * 3 * 8
        total = mul_d(splat_d(weights[0]), differences[0])
        for k in range(1, 9):
            if k != 4:
                total = add_term(total, weights[k // 3 * 8 + k % 3], differences[k])
        set_bits(octet, bit, above_zero(bank, first + bit, total, middle), DOUBLES)


cdef inline bint settle_one(
    const Bank* bank, int index, const source* centre, Py_ssize_t pitch, double span, uint8_t* octet
) noexcept nogil:
    """Try one pixel's sum in the order that suits vectors. Any order is within 2^-53 x the number
    of terms x the sum of their sizes of the truth, and no filter has 10^5 terms.
    """
    cdef int size = bank.size
    cdef const double* weights = bank.weights + index * size * bank.row_length
    cdef const source* corner = centre - size // 2 * (pitch + 1)
    cdef Doubles in_row, total = splat_d(0), middle = splat_d(centre[0])
    cdef Py_ssize_t y, x
    for y in range(size):
        in_row = splat_d(0)
        for x in range(ceil_div(size, DOUBLES)):
            in_row = muladd_d(load_d(weights + y * bank.row_length + x * DOUBLES),
                              sub_d(load_pixels(corner + y * pitch + x * DOUBLES), middle), in_row)
        total = add_d(total, in_row)
    cdef double found = sum_of_lanes(total)
    octet[0] = octet[0] & ~(1 << (index & 7)) | (found > 0) << (index & 7)
    return fabs(found) > 3e-11 * span * bank.sizes[index] + 1e-300


cdef inline void refilter_doubts(
    const Bank* bank, int first, const source* pixels, double span, const Run* run, uint8_t* octet,
    uint8_t* bits,
) noexcept nogil:
    cdef Bank here = bank[0]  # writing bytes could otherwise change it, for all the compiler knows
    cdef Doubts doubts
    cdef Doubt doubt
    cdef Py_ssize_t i, x, n = run.length, pitch = run.pitch
    list_doubts(&doubts, octet, n)
    cdef unsigned crowded = take_crowded(&doubts, n, 3 if here.size == 3 else 2)
    if here.size == 3:
        for i in range(n // DOUBLES if crowded else 0):
            refilter_squares(&here, first, crowded, pixels + i * DOUBLES, pitch, bits + i * DOUBLES)
        while doubts.head < doubts.tail:
            doubt = take_doubt(&doubts, DOUBLES)
            refilter_squares(&here, first, 1 << doubt.bit, pixels + doubt.x, pitch, bits + doubt.x)
        return
    while crowded:
        for i in range(n // (SPAN * DOUBLES)):
            x = i * SPAN * DOUBLES
            refilter(&here, first + lowest_bit(crowded), pixels + x, pitch, SPAN, bits + x)
        crowded &= crowded - 1
    while doubts.head < doubts.tail:
        doubt = next_doubt(&doubts)
        if span and settle_one(&here, first + doubt.bit, pixels + doubt.x, pitch, span,
                               bits + doubt.x):
            take_doubt(&doubts, 1)
        else:
            doubt = take_doubt(&doubts, DOUBLES)
            refilter(&here, first + doubt.bit, pixels + doubt.x, pitch, 1, bits + doubt.x)


cdef void filter_again(
    const Bank* bank, int first, Pixels pixels, double span, const Run* run, uint8_t* doubts,
    uint8_t* bits,
) noexcept nogil:
    """Settle the octet from bit `first`. The pixels' `span` is 0 unless they are paired."""
    if pixels.bytes:
        refilter_doubts(bank, first, pixels.bytes, span, run, doubts, bits)
    else:
        refilter_doubts(bank, first, pixels.doubles, span, run, doubts, bits)


table.filter_again = filter_again
