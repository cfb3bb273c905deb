"""Gathering pixels, and converting them to the forms that operators read."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from .compiler cimport prefetch
from .table cimport PixelType, Scale, item, parts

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

cdef enum Form:
    DOUBLES, SINGLES, LEVELS


cdef inline void pick_every(
    const char* source, Py_ssize_t stride, Py_ssize_t n, item* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef item value
    for i in range(n):
        memcpy(&value, source + i * stride, sizeof(item))  # the source may be unaligned
        out[i] = value


cdef void pick_items(const char* source, Py_ssize_t stride, Py_ssize_t n, item* out) noexcept nogil:
    # A constant stride lets the compiler pick a channel of a colour image with shuffles.
    cdef Py_ssize_t size = sizeof(item)
    if stride == 2 * size:
        pick_every(source, 2 * size, n, out)
    elif stride == 3 * size:
        pick_every(source, 3 * size, n, out)
    elif stride == 4 * size:
        pick_every(source, 4 * size, n, out)
    elif stride == -size:
        pick_every(source, -size, n, out)
    else:
        pick_every(source, stride, n, out)


cdef void pick(
    const char* source, Py_ssize_t stride, int size, Py_ssize_t n, char* out
) noexcept nogil:
    """Copy n items of `size` bytes that lie `stride` bytes apart."""
    cdef Py_ssize_t piece
    if stride == size:
        # On longer pieces glibc uses `rep movsb`, which crawls on AMD CPUs at some alignments.
        # GCC would inline that too, for a memcpy whose length it knows to be bounded.
        for piece in range(parts(n * size, 2048)):
            memmove(out + 2048 * piece, source + 2048 * piece, min(2048, n * size - 2048 * piece))
    elif size == 1:
        pick_items(source, stride, n, <uint8_t*>out)
    elif size == 2:
        pick_items(source, stride, n, <uint16_t*>out)
    elif size == 4:
        pick_items(source, stride, n, <uint32_t*>out)
    else:
        pick_items(source, stride, n, <uint64_t*>out)


cdef inline void shuffle(const item* cards, item* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(128):
        out[2 * i] = cards[i]
        out[2 * i + 1] = cards[128 + i]


cdef void transpose_items(
    const char* source, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width, item* out,
    Py_ssize_t pitch,
) noexcept nogil:
    cdef item square[256]
    cdef item other[256]
    cdef const char* corner
    cdef Py_ssize_t i, j, k, x, y
    for j in range((width + 15) // 16):
        for i in range((height + 15) // 16):
            y, x = min(16 * i, height - 16), min(16 * j, width - 16)
            corner = source + x * stride + y * sizeof(item)
            for k in range(16):
                prefetch(corner + (k + 32) * stride)  # the CPU does not foresee long strides
                memcpy(&square[16 * k], corner + k * stride, 16 * sizeof(item))
            # Four perfect shuffles transpose a 16x16 square, and each is vector interleaving.
            shuffle(&square[0], &other[0])
            shuffle(&other[0], &square[0])
            shuffle(&square[0], &other[0])
            shuffle(&other[0], &square[0])
            for k in range(16):
                memcpy(out + (y + k) * pitch + x, &square[16 * k], 16 * sizeof(item))


cdef void transpose(
    const char* source, Py_ssize_t stride, int size, Py_ssize_t height, Py_ssize_t width,
    char* out, Py_ssize_t pitch,
) noexcept nogil:
    """Copy contiguous columns, `stride` bytes apart, into rows. Both sides are at least 16."""
    if size == 1:
        transpose_items(source, stride, height, width, <uint8_t*>out, pitch)
    elif size == 2:
        transpose_items(source, stride, height, width, <uint16_t*>out, pitch)
    elif size == 4:
        transpose_items(source, stride, height, width, <uint32_t*>out, pitch)
    else:
        transpose_items(source, stride, height, width, <uint64_t*>out, pitch)


cdef inline float from_half(uint16_t half) noexcept nogil:
    cdef uint32_t magnitude = half & 0x7FFF
    cdef uint32_t bits = (magnitude << 13) + (0x70000000 if magnitude >= 0x7C00 else 0x38000000)
    cdef float value
    memcpy(&value, &bits, 4)
    value = <int>magnitude / <float>16777216 if magnitude < 0x400 else value  # subnormal
    return -value if half & 0x8000 else value


cdef inline int32_t whole_number(number pixel) noexcept nogil:
    """The pixel, if it is a whole number of at most 17 bits; otherwise one with more."""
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


cdef bint levels_of(const number* pixels, Py_ssize_t n, uint16_t* out, Scale* scale) noexcept nogil:
    cdef int32_t low = 0, high = 255
    cdef uint16_t base, step
    cdef Py_ssize_t i
    if number is not uint8_t:
        low, high = 65535, -65535
        for i in range(0, n, 61):  # most float images are turned down here
            if whole_number(pixels[i]) >= 65536:
                return False
        for i in range(n):
            low = min(low, whole_number(pixels[i]))
            high = max(high, whole_number(pixels[i]))
        if low <= -65536 or high >= 65536 or high - low >= 65536:
            return False
    scale.base, scale.shift = low, 0
    while scale.shift < 8 and (high - low) << (scale.shift + 1) < 65536:
        scale.shift += 1
    base, step = <uint16_t>low, 1 << scale.shift
    for i in range(n):
        out[i] = <uint16_t>(<uint16_t><int32_t>pixels[i] - base) * step
    return True


cdef bint convert_numbers(
    const number* pixels, Py_ssize_t n, Form form, void* out, Scale* scale
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int lossy = 0
    if form == LEVELS:
        return levels_of(pixels, n, <uint16_t*>out, scale)
    if form == DOUBLES:
        for i in range(n):
            (<double*>out)[i] = <double>pixels[i]
    else:
        for i in range(n):
            if sizeof(number) <= 2:
                (<float*>out)[i] = <float>pixels[i]
            else:
                (<float*>out)[i] = <float><double>pixels[i]
                lossy |= <float><double>pixels[i] != <double>pixels[i]
    return not lossy


cdef bint convert(
    const void* pixels, PixelType kind, Py_ssize_t n, Form form, void* out, Scale* scale
) noexcept nogil:
    """Convert n pixels, and say whether the new form holds them exactly."""
    cdef Py_ssize_t i
    if kind == PixelType.UINT8 or kind == PixelType.BOOL:
        return convert_numbers(<const uint8_t*>pixels, n, form, out, scale)
    if kind == PixelType.UINT16:
        return convert_numbers(<const uint16_t*>pixels, n, form, out, scale)
    if kind == PixelType.UINT32:
        return convert_numbers(<const uint32_t*>pixels, n, form, out, scale)
    if kind == PixelType.UINT64:
        return convert_numbers(<const uint64_t*>pixels, n, form, out, scale)
    if kind == PixelType.INT8:
        return convert_numbers(<const int8_t*>pixels, n, form, out, scale)
    if kind == PixelType.INT16:
        return convert_numbers(<const int16_t*>pixels, n, form, out, scale)
    if kind == PixelType.INT32:
        return convert_numbers(<const int32_t*>pixels, n, form, out, scale)
    if kind == PixelType.INT64:
        return convert_numbers(<const int64_t*>pixels, n, form, out, scale)
    if kind == PixelType.FLOAT32:
        return convert_numbers(<const float*>pixels, n, form, out, scale)
    if kind == PixelType.FLOAT64:
        return convert_numbers(<const double*>pixels, n, form, out, scale)
    if form == DOUBLES:
        for i in range(n):
            (<double*>out)[i] = from_half((<const uint16_t*>pixels)[i])
    elif form == SINGLES:
        for i in range(n):
            (<float*>out)[i] = from_half((<const uint16_t*>pixels)[i])
    return form != LEVELS


cdef void to_doubles(const void* pixels, PixelType kind, Py_ssize_t n, double* out) noexcept nogil:
    convert(pixels, kind, n, DOUBLES, out, NULL)


cdef bint to_singles(const void* pixels, PixelType kind, Py_ssize_t n, float* out) noexcept nogil:
    return convert(pixels, kind, n, SINGLES, out, NULL)


cdef inline void steps_of(
    const number* pixels, Py_ssize_t stride, Py_ssize_t n, float* out
) noexcept nogil:
    cdef float tiny = 1e-37, rounded
    cdef double step
    cdef Py_ssize_t i
    for i in range(n):
        if number is double:
            step = pixels[i + stride] - pixels[i]
            rounded = <float>step
            out[i] = tiny if (rounded == <float>0) & (step != 0) else rounded  # only flat is 0
        else:
            out[i] = <float>(pixels[i + stride] - pixels[i])


cdef void to_steps(
    const void* pixels, PixelType kind, Py_ssize_t stride, Py_ssize_t n, float* out
) noexcept nogil:
    """The difference from each pixel to the one `stride` on. Other kinds come as float64."""
    if kind == PixelType.UINT8:
        steps_of(<const uint8_t*>pixels, stride, n, out)
    else:
        steps_of(<const double*>pixels, stride, n, out)


cdef bint to_levels(
    const void* pixels, PixelType kind, Py_ssize_t n, uint16_t* out, Scale* scale
) noexcept nogil:
    return convert(pixels, kind, n, LEVELS, out, scale)


cdef inline void block_minima(
    const number* pixels, Py_ssize_t pitch, Py_ssize_t n, number* out
) noexcept nogil:
    cdef const number* below = pixels + pitch
    cdef number upper, lower
    cdef Py_ssize_t i
    for i in range(n):
        upper, lower = min(pixels[i], pixels[i + 1]), min(below[i], below[i + 1])
        out[i] = min(upper, lower)


cdef void level_minima(
    const uint16_t* levels, Py_ssize_t pitch, Py_ssize_t n, uint16_t* out
) noexcept nogil:
    block_minima(levels, pitch, n, out)


cdef float single_minima(
    const float* singles, Py_ssize_t pitch, Py_ssize_t n, float* out
) noexcept nogil:
    """Also returns the largest magnitude, or NaN if there is one."""
    cdef int32_t bits, largest_bits = 0
    cdef float largest
    cdef Py_ssize_t i
    block_minima(singles, pitch, n, out)
    for i in range(n):  # magnitudes are in the order of their bits, and integer maxima vectorise
        memcpy(&bits, &singles[i], 4)
        largest_bits = max(largest_bits, <int32_t>(bits & 0x7FFFFFFF))
    memcpy(&largest, &largest_bits, 4)
    return largest


cdef bint all_finite(const void* pixels, PixelType kind, Py_ssize_t n) noexcept nogil:
    cdef int64_t wide = 0
    cdef int bad = 0
    cdef Py_ssize_t i
    if kind == PixelType.FLOAT16:
        for i in range(n):
            bad |= (<const uint16_t*>pixels)[i] & 0x7C00 == 0x7C00
    elif kind == PixelType.FLOAT32:
        for i in range(n):
            bad |= (<const uint32_t*>pixels)[i] & 0x7F800000 == 0x7F800000
    elif kind == PixelType.FLOAT64:
        for i in range(n):
            wide |= not fabs((<const double*>pixels)[i]) < INFINITY
    return not (bad or wide)


cdef bint mark_missing(
    const double* pixels, const uint8_t* mask, Py_ssize_t n, uint8_t* missing
) noexcept nogil:
    """Mark the NaNs and infinities, and say whether a new one is among the mask's pixels."""
    cdef uint8_t bad, stray = 0
    cdef Py_ssize_t i
    for i in range(n):
        bad = not fabs(pixels[i]) < INFINITY
        stray |= bad & mask[i] & ~missing[i]
        missing[i] |= bad
    return stray


cdef inline void swap_items(item* items, Py_ssize_t n) noexcept nogil:
    cdef uint8_t* place = <uint8_t*>items
    cdef Py_ssize_t i, k, size = sizeof(item)
    for i in range(n):
        for k in range(size // 2):
            place[i * size + k], place[i * size + size - 1 - k] = (
                place[i * size + size - 1 - k], place[i * size + k]
            )


cdef void swap_bytes(void* items, int size, Py_ssize_t n) noexcept nogil:
    if size == 2:
        swap_items(<uint16_t*>items, n)
    elif size == 4:
        swap_items(<uint32_t*>items, n)
    elif size == 8:
        swap_items(<uint64_t*>items, n)


cdef void either(const uint8_t* a, const uint8_t* b, Py_ssize_t n, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a[i] | b[i]


table.pick = pick
table.transpose = transpose
table.to_doubles = to_doubles
table.to_singles = to_singles
table.to_steps = to_steps
table.to_levels = to_levels
table.level_minima = level_minima
table.single_minima = single_minima
table.all_finite = all_finite
table.mark_missing = mark_missing
table.swap_bytes = swap_bytes
table.either = either
