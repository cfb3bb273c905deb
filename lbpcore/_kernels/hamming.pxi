"""Packing code images into bit planes, and counting the bits that differ."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from .table cimport PixelType

ctypedef fused code:
    uint8_t
    uint16_t

cdef enum:
    WORDS = 8  # 64-bit words taken at a time; planes are padded for it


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


cdef inline uint64_t word_at(const uint8_t* place) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, place, 8)
    return word


cdef inline uint64_t ones_in_each_byte(uint64_t word) noexcept nogil:
    # Unlike the popcount instruction, this vectorises.
    word -= word >> 1 & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL)
    return word + (word >> 4) & 0x0F0F0F0F0F0F0F0FULL


cdef inline uint64_t sum_of_bytes(uint64_t word) noexcept nogil:
    word = (word & 0x00FF00FF00FF00FFULL) + (word >> 8 & 0x00FF00FF00FF00FFULL)
    word += word >> 16
    return word + (word >> 32) & 0xFFFFULL


cdef int64_t differing_bits(
    const uint8_t* a, const uint8_t* b, int bits, Py_ssize_t n, Py_ssize_t plane_size,
    int64_t* overlap,
) noexcept nogil:
    """Count the bits that differ in n bytes of each plane. The mask's plane comes first."""
    cdef uint64_t valid[WORDS]
    cdef uint64_t ones[WORDS]
    cdef uint64_t differing[WORDS]
    cdef uint64_t shared[WORDS]
    cdef uint64_t changed, total = 0
    cdef Py_ssize_t piece, i, x, _plane
    for i in range(WORDS):
        differing[i] = shared[i] = 0
    for piece in range(n // (8 * WORDS)):
        x = piece * 8 * WORDS
        for i in range(WORDS):
            valid[i] = word_at(a + x + 8 * i) & word_at(b + x + 8 * i)
            shared[i] += sum_of_bytes(ones_in_each_byte(valid[i]))
            ones[i] = 0
        for _plane in range(bits):
            x += plane_size
            for i in range(WORDS):
                changed = word_at(a + x + 8 * i) ^ word_at(b + x + 8 * i)
                ones[i] += ones_in_each_byte(changed & valid[i])
        for i in range(WORDS):
            differing[i] += sum_of_bytes(ones[i])
    overlap[0] = 0
    for i in range(WORDS):
        total += differing[i]
        overlap[0] += shared[i]
    return total


table.pack_row = pack_row
table.differing_bits = differing_bits
