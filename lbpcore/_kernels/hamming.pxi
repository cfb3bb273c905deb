"""Packing code images into bit planes, and counting the bits that differ.

A byte of a plane holds one bit of the codes in eight rows, so a shift of the columns is an offset.
The first plane is the mask's. Plane k after it holds the parity of each code's lowest k bits. The
bits that differ between two codes add up as in a chain of full adders, whose running sums are those
planes' differences. That leaves only the carries to compute, and half as many planes to count.
"""

from libc.stdint cimport int64_t, uint8_t

from .compiler cimport prefetch
from .table cimport ceil_div

cdef enum:
    # What all the shifts go over at a time. It stays in the cache, and a byte can count its mask.
    PIECE = 28 * BYTES


cdef inline Lanes load_row(
    const uint8_t* rows, Py_ssize_t row, Py_ssize_t stride
) noexcept nogil:
    prefetch(rows + (row + 16) * stride)
    return load(rows + row * stride)


cdef bint pack_codes(
    const uint8_t* rows, Py_ssize_t stride, Py_ssize_t n, int bits, bint is_high_byte,
    uint8_t* planes, Py_ssize_t plane_size,
) noexcept nogil:
    """Pack one byte of eight rows of n codes, at least BYTES, and tell whether they fit in `bits`.

    The planes of a high byte go on from the plane before them.
    """
    cdef Lanes octets[8]
    cdef Lanes parity
    cdef Lanes excess = splat8(0)
    cdef Py_ssize_t i, k, x
    for i in range(ceil_div(n, BYTES)):
        x = min(i * BYTES, n - BYTES)
        for k in range(8):
            octets[k] = load_row(rows + x, k, stride)
        transpose_bits(octets)
        parity = load(planes - plane_size + x) if is_high_byte else splat8(0)
        for k in range(8):
            if k < bits:
                parity = xor(parity, octets[k])
                store(planes + k * plane_size + x, parity)
            else:
                excess = or_(excess, octets[k])
    return not any8(excess)


cdef void pack_mask(
    const uint8_t* rows, Py_ssize_t stride, Py_ssize_t n, uint8_t* plane
) noexcept nogil:
    """Pack eight rows of n truths, at least BYTES, as `pack_codes` does a bit of each code."""
    cdef Lanes hidden
    cdef Py_ssize_t i, k, x
    for i in range(ceil_div(n, BYTES)):
        x = min(i * BYTES, n - BYTES)
        hidden = splat8(0)
        for k in range(8):
            hidden = mark8(hidden, equal8(load_row(rows + x, k, stride), splat8(0)),
                           splat8(<uint8_t>(1 << k)))
        store(plane + x, xor(hidden, splat8(255)))


cdef inline Lanes differing_at(const uint8_t* a, const uint8_t* b, Py_ssize_t x) noexcept nogil:
    return xor(load(a + x), load(b + x))


cdef inline Lanes count_differing(
    const uint8_t* a, const uint8_t* b, int bits, Py_ssize_t plane_size, Lanes valid
) noexcept nogil:
    """Count the valid bits that differ, in each byte of a vector."""
    cdef Lanes parity = differing_at(a, b, plane_size)
    cdef Lanes carries = splat8(0)
    cdef Lanes before, between
    cdef Py_ssize_t plane = 1
    cdef Py_ssize_t k
    if bits % 2 == 0:
        plane = 2
        between = parity
        parity = differing_at(a, b, 2 * plane_size)
        carries = ones_where8(not_and(parity, between), valid)
    for k in range((bits - 1) // 2):  # a carry comes where the parity falls from 1 to 0
        before = parity
        between = differing_at(a, b, (plane + 2 * k + 1) * plane_size)
        parity = differing_at(a, b, (plane + 2 * k + 2) * plane_size)
        carries = add8(carries, ones_where8(
            or_(not_and(between, before), not_and(parity, between)), valid
        ))
    return add8(add8(carries, carries), ones_where8(parity, valid))


cdef inline void count_shifts(
    const uint8_t* a, const uint8_t* b, int bits, Py_ssize_t n, Py_ssize_t plane_size,
    Py_ssize_t n_shifts, int64_t* differing, int64_t* overlaps,
) noexcept nogil:
    cdef Lanes valid, unlike, shared
    cdef Py_ssize_t i, x, shift
    for shift in range(n_shifts):
        unlike = shared = splat8(0)
        for i in range(n // BYTES):
            x = i * BYTES
            valid = and_(load(a + shift + x), load(b + x))
            shared = add8(shared, ones8(valid))
            unlike = add_eights(unlike,
                                count_differing(a + shift + x, b + x, bits, plane_size, valid))
        differing[shift] += total64(unlike)
        overlaps[shift] += total64(add_eights(splat8(0), shared))


cdef void count_differing_bits(
    const uint8_t* a, const uint8_t* b, int bits, Py_ssize_t n, Py_ssize_t plane_size,
    Py_ssize_t n_shifts, int64_t* differing, int64_t* overlaps,
) noexcept nogil:
    """Compare n bytes of each plane of b with those of a, from each of its first `n_shifts` bytes.

    The mask's plane comes first. For each shift, add the bits that differ and the pixels that are
    valid in both.
    """
    cdef Py_ssize_t i, x, length
    for i in range(ceil_div(n, PIECE)):
        x = i * PIECE
        length = min(PIECE, n - x)
        # Constants unroll the loop over the planes, for BSIF's iris banks and for whole bytes.
        if bits == 5:
            count_shifts(a + x, b + x, 5, length, plane_size, n_shifts, differing, overlaps)
        elif bits == 8:
            count_shifts(a + x, b + x, 8, length, plane_size, n_shifts, differing, overlaps)
        else:
            count_shifts(a + x, b + x, bits, length, plane_size, n_shifts, differing, overlaps)


table.pack_codes = pack_codes
table.pack_mask = pack_mask
table.count_differing_bits = count_differing_bits
