"""Arrays with a byte of 0 or 1 for each pixel."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .compiler cimport lowest_bit
from .table cimport PixelType, ceil_div, item


cdef void to_flags(uint8_t* truths, Py_ssize_t n) noexcept nogil:
    """Replace each byte that is not 0 by 1."""
    cdef Py_ssize_t i
    for i in range(n):
        truths[i] = truths[i] != 0


cdef void merge_flags(
    const uint8_t* a, const uint8_t* b, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    """Flag what is flagged in either array. `out` may be one of them."""
    cdef Py_ssize_t i
    for i in range(n // BYTES):  # Clang's own vectors give way to a scalar loop if arrays overlap.
        store(out + i * BYTES, or_(load(a + i * BYTES), load(b + i * BYTES)))
    for i in range(n - n % BYTES, n):
        out[i] = a[i] | b[i]


cdef Py_ssize_t count_flags(const uint8_t* flags, Py_ssize_t n) noexcept nogil:
    """Count the ones among n flags. n is a multiple of BLOCK."""
    cdef Lanes sums = splat8(0)
    cdef Py_ssize_t i
    for i in range(n // BYTES):
        sums = add_eights(sums, load(flags + i * BYTES))
    return total64(sums)


cdef inline uint64_t kept_differences(
    const char* a, const char* b, const uint8_t* keep, Py_ssize_t start
) noexcept nogil:
    """Compare 64 bytes from `start` on, and return a bit for each kept one that differs."""
    cdef uint64_t others = 0
    cdef Py_ssize_t i, x
    for i in range(64 // BYTES):
        x = start + i * BYTES
        others |= bits8(equal8(load(a + x), load(b + x))) << i * BYTES
        if keep:
            others |= bits8(equal8(load(keep + x), splat8(0))) << i * BYTES
    return ~others


cdef Py_ssize_t list_differences(
    const char* a, const char* b, const uint8_t* keep, Py_ssize_t start, Py_ssize_t stop,
    int32_t* positions,
) noexcept nogil:
    """List the kept positions at which two arrays of bytes differ, and return their number.

    One more position may be overwritten.
    """
    cdef Py_ssize_t piece, x, _turn, n = 0
    cdef uint64_t bits
    for piece in range(ceil_div(stop - start, 64)):
        x = start + 64 * piece
        bits = kept_differences(a, b, keep, x)
        if stop - x < 64:
            bits &= (1ULL << (stop - x)) - 1
        while bits:
            for _turn in range(8):  # A branch for each bit would often be mispredicted.
                positions[n] = x + lowest_bit(bits | 1ULL << 63)
                n += bits != 0
                bits &= bits - 1
    return n


cdef inline bint flag_above(
    const item* pixels, item offset, item kept_bits, item highest, Py_ssize_t n, uint8_t* flags
) noexcept nogil:
    """Tell whether (pixel + offset) & kept_bits is ever above `highest`, and if so flag where.

    `highest` lacks the top bit. Gathering that bit is quicker than a maximum of wide numbers.
    """
    cdef item gathered = 0
    cdef item value
    cdef Py_ssize_t i
    for i in range(n):
        value = <item>(pixels[i] + offset) & kept_bits
        gathered |= value | <item>(highest - value)
    if not gathered >> (8 * sizeof(item) - 1):
        return False
    for i in range(n):
        flags[i] = <item>(<item>(pixels[i] + offset) & kept_bits) > highest
    return True


cdef bint find_unusable(
    const void* pixels, PixelType kind, Py_ssize_t n, uint8_t* flags
) noexcept nogil:
    """Tell whether a pixel is NaN, infinite, or an integer that float64 may round.

    If so, flag those that are.
    """
    cdef uint64_t every_bit = <uint64_t><int64_t>-1
    cdef uint64_t exact = 1ULL << 53
    cdef const uint64_t* wide = <const uint64_t*>pixels
    if kind == PixelType.FLOAT16:
        return flag_above[uint16_t](<const uint16_t*>pixels, 0, 0x7FFF, 0x7BFF, n, flags)
    if kind == PixelType.FLOAT32:
        return flag_above[uint32_t](<const uint32_t*>pixels, 0, 0x7FFFFFFF, 0x7F7FFFFF, n, flags)
    if kind == PixelType.FLOAT64:
        return flag_above[uint64_t](wide, 0, every_bit >> 1, 0x7FEFFFFFFFFFFFFFULL, n, flags)
    if kind == PixelType.UINT64:
        return flag_above[uint64_t](wide, 0, every_bit, exact, n, flags)
    if kind == PixelType.INT64:
        return flag_above[uint64_t](wide, exact, every_bit, 2 * exact, n, flags)
    return False


cdef inline void clear_items(item* pixels, const uint8_t* flags, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pixels[i] &= <item>flags[i] - 1


cdef void clear_flagged(void* pixels, int size, const uint8_t* flags, Py_ssize_t n) noexcept nogil:
    """Set the flagged pixels, of `size` bytes each, to 0."""
    if size == 1:
        clear_items(<uint8_t*>pixels, flags, n)
    elif size == 2:
        clear_items(<uint16_t*>pixels, flags, n)
    elif size == 4:
        clear_items(<uint32_t*>pixels, flags, n)
    else:
        clear_items(<uint64_t*>pixels, flags, n)


table.to_flags = to_flags
table.merge_flags = merge_flags
table.count_flags = count_flags
table.list_differences = list_differences
table.find_unusable = find_unusable
table.clear_flagged = clear_flagged
