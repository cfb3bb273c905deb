"""Packing code images into bit planes, and counting the bits that differ."""

from libc.stdint cimport int64_t, uint8_t, uint16_t

from .table cimport PixelType, code


cdef inline void pack_codes(
    const code* codes, Py_ssize_t n, int bits, int row, uint8_t* planes, Py_ssize_t plane_size
) noexcept nogil:
    cdef uint8_t place = 1 << row
    cdef Py_ssize_t i
    cdef code bit
    cdef int b
    for b in range(bits):
        bit = 1 << b
        for i in range(n):
            planes[i] |= place if <code>(codes[i] & bit) else 0
        planes += plane_size


cdef void pack_row(
    const void* codes, PixelType kind, Py_ssize_t n, int bits, int row, uint8_t* planes,
    Py_ssize_t plane_size,
) noexcept nogil:
    """Put bit b of each code into bit `row` of a byte of plane b."""
    if kind == PixelType.UINT16:
        pack_codes(<const uint16_t*>codes, n, bits, row, planes, plane_size)
    else:
        pack_codes(<const uint8_t*>codes, n, bits, row, planes, plane_size)


cdef int64_t differing_bits(
    const uint8_t* a, const uint8_t* b, int bits, Py_ssize_t n, Py_ssize_t plane_size,
    int64_t* overlap,
) noexcept nogil:
    """Count the bits that differ in n bytes of each plane. The mask's plane comes first."""
    cdef Lanes valid, ones, differing = splat8(0), shared = splat8(0)
    cdef Py_ssize_t i, x, _plane
    for i in range(n // BYTES):
        x, ones = i * BYTES, splat8(0)
        valid = and_(load(a + x), load(b + x))
        shared = add_eights(shared, ones8(valid))
        for _plane in range(bits):
            x += plane_size
            ones = add8(ones, ones8(and_(xor(load(a + x), load(b + x)), valid)))
        differing = add_eights(differing, ones)
    overlap[0] = total64(shared)
    return total64(differing)


table.pack_row = pack_row
table.differing_bits = differing_bits
