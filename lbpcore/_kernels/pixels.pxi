"""Converting pixels to other types."""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .table cimport Extent, PixelType, ceil_div

ctypedef fused number:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    int8_t
    int16_t
    int32_t
    int64_t
    float
    double

cdef enum Target:
    TO_DOUBLES, TO_FLOATS, TO_INTEGERS


cdef inline float from_half(uint16_t half) noexcept nogil:
    """Convert the bits of a float16."""
    cdef uint32_t magnitude = half & 0x7FFF
    cdef uint32_t bits = (magnitude << 13) + (0x70000000 if magnitude >= 0x7C00 else 0x38000000)
    cdef float value
    memcpy(&value, &bits, 4)
    value = <int>magnitude / <float>16777216 if magnitude < 0x400 else value  # subnormal
    return -value if half & 0x8000 else value


cdef inline double double_with_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double to_double(number pixel) noexcept nogil:
    """Round a pixel to float64. AVX2 cannot convert 64-bit integers, so their halves go apart."""
    cdef uint64_t word
    cdef double high
    if number is int64_t:
        word = <uint64_t>pixel ^ 1ULL << 63  # This adds 2^63, so that it is not negative.
        high = double_with_bits(0x4530000000000000ULL | word >> 32) - (2.0**84 + 2.0**63 + 2.0**52)
        return high + double_with_bits(0x4330000000000000ULL | word & 0xFFFFFFFFULL)
    else:
        return <double>pixel


cdef inline int32_t as_small_integer(number pixel) noexcept nogil:
    """Return the pixel if it is an integer of at most 17 bits, and else one with more."""
    cdef int32_t whole
    if number is float or number is double:
        whole = <int32_t>(pixel if abs(pixel) < <number>65536 else <number>65536)
        return whole if <number>whole == pixel else 65536
    elif number is uint32_t or number is uint64_t:
        return <int32_t>min(pixel, <number>65536)
    elif number is int64_t:
        return <int32_t>max(min(pixel, <number>65536), <number>-65536)
    else:
        return pixel


cdef int convert_to_integers(
    const number* pixels, Py_ssize_t n, void* out, Extent* extent
) noexcept nogil:
    cdef int32_t low = 65535
    cdef int32_t high = -65535
    cdef number lowest = pixels[0]
    cdef number highest = pixels[0]
    cdef Py_ssize_t i
    if sizeof(number) <= 2:
        for i in range(n):
            lowest = min(lowest, pixels[i])
            highest = max(highest, pixels[i])
        low = <int32_t>lowest
        high = <int32_t>highest
    else:
        for i in range(0, n, 61):  # most float images are turned down here
            if as_small_integer(pixels[i]) >= 65536:
                return 0
        for i in range(n):
            low = min(low, as_small_integer(pixels[i]))
            high = max(high, as_small_integer(pixels[i]))
        if low <= -65536 or high >= 65536 or high - low >= 65536:
            return 0
    extent.low = low
    extent.span = high - low
    if high - low < 256:
        for i in range(n):
            (<uint8_t*>out)[i] = <uint8_t>(<int32_t>pixels[i] - low)
        return 1
    for i in range(n):
        (<uint16_t*>out)[i] = <uint16_t>(<int32_t>pixels[i] - low)
    return 2


cdef int convert_numbers(
    const number* pixels, Py_ssize_t n, Target target, void* out, Extent* extent
) noexcept nogil:
    cdef double low = extent.low
    cdef int32_t integer_low
    cdef Py_ssize_t i
    if target == TO_INTEGERS:
        return convert_to_integers(pixels, n, out, extent)
    if target == TO_DOUBLES:
        for i in range(n):
            (<double*>out)[i] = to_double(pixels[i])
    elif sizeof(number) <= 2:
        integer_low = <int32_t>low
        for i in range(n):
            (<float*>out)[i] = <float>(<int32_t>pixels[i] - integer_low)
    else:
        for i in range(n):
            (<float*>out)[i] = <float>(to_double(pixels[i]) - low)
    return 0


cdef int convert(
    const void* pixels, PixelType kind, Py_ssize_t n, Target target, void* out, Extent* extent
) noexcept nogil:
    """Convert pixels of any `kind` to a `target`. Return what `to_integers` does, or else 0."""
    cdef double low = extent.low
    cdef Py_ssize_t i
    if kind == PixelType.UINT8 or kind == PixelType.BOOL:
        return convert_numbers(<const uint8_t*>pixels, n, target, out, extent)
    if kind == PixelType.UINT16:
        return convert_numbers(<const uint16_t*>pixels, n, target, out, extent)
    if kind == PixelType.UINT32:
        return convert_numbers(<const uint32_t*>pixels, n, target, out, extent)
    if kind == PixelType.UINT64:
        return convert_numbers(<const uint64_t*>pixels, n, target, out, extent)
    if kind == PixelType.INT8:
        return convert_numbers(<const int8_t*>pixels, n, target, out, extent)
    if kind == PixelType.INT16:
        return convert_numbers(<const int16_t*>pixels, n, target, out, extent)
    if kind == PixelType.INT32:
        return convert_numbers(<const int32_t*>pixels, n, target, out, extent)
    if kind == PixelType.INT64:
        return convert_numbers(<const int64_t*>pixels, n, target, out, extent)
    if kind == PixelType.FLOAT32:
        return convert_numbers(<const float*>pixels, n, target, out, extent)
    if kind == PixelType.FLOAT64:
        return convert_numbers(<const double*>pixels, n, target, out, extent)
    if target == TO_DOUBLES:
        for i in range(n):
            (<double*>out)[i] = from_half((<const uint16_t*>pixels)[i])
    elif target == TO_FLOATS:
        for i in range(n):
            (<float*>out)[i] = <float>(from_half((<const uint16_t*>pixels)[i]) - low)
    return 0


cdef void to_doubles(const void* pixels, PixelType kind, Py_ssize_t n, double* out) noexcept nogil:
    cdef Extent unused = Extent(0, 0)
    convert(pixels, kind, n, TO_DOUBLES, out, &unused)


cdef void to_floats(
    const void* pixels, PixelType kind, double low, Py_ssize_t n, float* out
) noexcept nogil:
    """Convert each pixel less `low` to float32, with one rounding."""
    cdef Extent extent = Extent(low, 0)
    convert(pixels, kind, n, TO_FLOATS, out, &extent)


cdef int to_integers(
    const void* pixels, PixelType kind, Py_ssize_t n, void* out, Extent* extent
) noexcept nogil:
    """Convert each pixel less the lowest to 1 or 2 bytes, and set their `extent`.

    Return the number of bytes, or 0 if neither holds the pixels.
    """
    return convert(pixels, kind, n, TO_INTEGERS, out, extent)


cdef Extent find_extent(const double* pixels, Py_ssize_t n) noexcept nogil:
    """Find the range of at least DOUBLES pixels."""
    cdef Doubles lows[2]
    cdef Doubles highs[2]
    cdef Doubles nans = splat_d(0)  # a NaN or an infinity less itself is NaN
    cdef Doubles values
    cdef double found[3][DOUBLES]
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef double zero = 0
    cdef Py_ssize_t i, k
    lows[0] = lows[1] = highs[0] = highs[1] = load_d(pixels)
    for i in range(ceil_div(n, 2 * DOUBLES)):
        for k in range(2):
            values = load_d(pixels + min((2 * i + k) * DOUBLES, n - DOUBLES))
            lows[k] = min_d(lows[k], values)
            highs[k] = max_d(highs[k], values)
            nans = add_d(nans, sub_d(values, values))
    store_d(found[0], min_d(lows[0], lows[1]))
    store_d(found[1], max_d(highs[0], highs[1]))
    store_d(found[2], nans)
    for i in range(DOUBLES):
        low = min(low, found[0][i])
        high = max(high, found[1][i])
        zero = zero + found[2][i]
    return Extent(low, high - low + zero)


cdef void round_to_integers(
    const double* pixels, double low, double gain, Py_ssize_t n, uint16_t* out
) noexcept nogil:
    """Round (pixel - low) x gain to 16 bits."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <uint16_t><int32_t>((pixels[i] - low) * gain + 0.5)


cdef bint keeps_distinct(
    const double* pixels, const uint16_t* integers, Py_ssize_t n, uint64_t* seen
) noexcept nogil:
    """Tell whether rounding made no two pixels equal, as with 8-bit values scaled to 0-1.

    It gives up on many distinct values, which seldom tie. `seen` is 65,536 zeros, and stays so.
    """
    cdef const uint64_t* bits = <const uint64_t*>pixels
    cdef uint16_t used[512]
    cdef uint64_t unlike
    cdef Py_ssize_t i = 0
    cdef Py_ssize_t n_used = 0
    cdef Py_ssize_t k
    while i < n:
        while i + 4 <= n:
            unlike = 0
            for k in range(4):
                unlike |= ~seen[integers[i + k]] ^ bits[i + k]
            if unlike:
                break
            i += 4
        if i < n and ~seen[integers[i]] != bits[i]:
            if seen[integers[i]] or n_used == 512:
                break
            seen[integers[i]] = ~bits[i]
            used[n_used] = integers[i]
            n_used += 1
        i += 1
    for k in range(n_used):
        seen[used[k]] = 0
    return i >= n


table.to_doubles = to_doubles
table.to_floats = to_floats
table.to_integers = to_integers
table.find_extent = find_extent
table.round_to_integers = round_to_integers
table.keeps_distinct = keeps_distinct
