"""Moving pixels from the caller's arrays, and codes to them."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from .compiler cimport prefetch
from .table cimport PIECE_LENGTH, Patch, Piece, PixelType, ceil_div, code, item

ctypedef fused stored:
    uint8_t
    uint16_t
    uint32_t
    double


cdef inline void copy_bytes(const char* source, Py_ssize_t n, char* out) noexcept nogil:
    # The C library may use `rep movsb`, which crawls on AMD CPUs at some alignments.
    cdef Py_ssize_t i
    if n < BYTES:
        memmove(out, source, n)
        return
    for i in range(ceil_div(n, BYTES) - 1):
        store(out + i * BYTES, load(source + i * BYTES))
    store(out + n - BYTES, load(source + n - BYTES))


cdef inline void pick_every(
    const char* source, Py_ssize_t stride, Py_ssize_t n, item* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef item value
    for i in range(n):
        memcpy(&value, source + i * stride, sizeof(item))  # the source may be unaligned
        out[i] = value


cdef void pick_items(const char* source, Py_ssize_t stride, Py_ssize_t n, item* out) noexcept nogil:
    """Copy items of one type that lie `stride` bytes apart."""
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
    if stride == size:
        copy_bytes(source, n * size, out)
    elif size == 1:
        pick_items(source, stride, n, <uint8_t*>out)
    elif size == 2:
        pick_items(source, stride, n, <uint16_t*>out)
    elif size == 4:
        pick_items(source, stride, n, <uint32_t*>out)
    else:
        pick_items(source, stride, n, <uint64_t*>out)


cdef inline void shuffle(const item* items, item* out) noexcept nogil:
    """Interleave the two halves of 256 items."""
    cdef Py_ssize_t i
    for i in range(128):
        out[2 * i] = items[i]
        out[2 * i + 1] = items[128 + i]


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
            y = min(16 * i, height - 16)
            x = min(16 * j, width - 16)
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


cdef inline void swap_items(item* items, Py_ssize_t n) noexcept nogil:
    cdef uint8_t* place = <uint8_t*>items
    cdef uint8_t byte
    cdef Py_ssize_t size = sizeof(item)
    cdef Py_ssize_t i, k
    for i in range(n):
        for k in range(size // 2):
            byte = place[i * size + k]
            place[i * size + k] = place[i * size + size - 1 - k]
            place[i * size + size - 1 - k] = byte


cdef void swap_bytes(void* items, int size, Py_ssize_t n) noexcept nogil:
    """Reverse the byte order of n items of `size` bytes."""
    if size == 2:
        swap_items(<uint16_t*>items, n)
    elif size == 4:
        swap_items(<uint32_t*>items, n)
    elif size == 8:
        swap_items(<uint64_t*>items, n)


cdef inline void store_every(
    const code* codes, Py_ssize_t n, stored* out, Py_ssize_t stride
) noexcept nogil:
    """Convert n codes, and store them `stride` bytes apart."""
    cdef char* place = <char*>out
    cdef stored value
    cdef Py_ssize_t i
    for i in range(n):
        value = <stored>codes[i]
        memcpy(place + i * stride, &value, sizeof(stored))


cdef void store_row(const code* codes, Py_ssize_t n, stored* out, Py_ssize_t stride) noexcept nogil:
    if stride != sizeof(stored):
        store_every(codes, n, out, stride)
    elif sizeof(code) == sizeof(stored):
        copy_bytes(<const char*>codes, n * sizeof(code), <char*>out)
    else:
        store_every(codes, n, out, sizeof(stored))


cdef inline void store_row_as(
    const code* codes, Py_ssize_t n, PixelType kind, char* out, Py_ssize_t stride
) noexcept nogil:
    if kind == PixelType.UINT8:
        store_row(codes, n, <uint8_t*>out, stride)
    elif kind == PixelType.UINT16:
        store_row(codes, n, <uint16_t*>out, stride)
    elif kind == PixelType.UINT32:
        store_row(codes, n, <uint32_t*>out, stride)
    else:
        store_row(codes, n, <double*>out, stride)


cdef void store_codes(
    const Patch* patch, PixelType kind, char* out, Py_ssize_t row_stride, Py_ssize_t stride
) noexcept nogil:
    """Copy a patch into an array of this `kind`. Items of 8 bytes are float64 values."""
    cdef const char* row = patch.codes
    cdef Py_ssize_t x, _y
    for _y in range(patch.height):
        if patch.size == 1:
            store_row_as(<const uint8_t*>row, patch.width, kind, out, stride)
        elif patch.size == 2:
            store_row_as(<const uint16_t*>row, patch.width, kind, out, stride)
        elif patch.size == 4:
            store_row_as(<const uint32_t*>row, patch.width, kind, out, stride)
        elif stride == 8:
            copy_bytes(row, 8 * patch.width, out)
        else:
            for x in range(patch.width):
                memcpy(out + x * stride, row + 8 * x, 8)
        row = row + patch.pitch * patch.size
        out += row_stride


cdef inline void luma_every(
    const uint8_t* colours, int stride, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = (19595 * colours[i * stride] + 38470 * colours[i * stride + 1]
                  + 7471 * colours[i * stride + 2] + 32768) >> 16


cdef void luma(const uint8_t* colours, int channels, Py_ssize_t n, uint8_t* out) noexcept nogil:
    """Convert n RGB pixels, which may have a fourth channel, to grey by ITU-R 601's weights."""
    if channels == 3:
        luma_every(colours, 3, n, out)
    else:
        luma_every(colours, 4, n, out)


cdef inline void copy_pieces_of(
    const char* items, Py_ssize_t size, const Piece* pieces, Py_ssize_t n, char* out, char* end
) noexcept nogil:
    cdef char following[8 * PIECE_LENGTH]
    cdef Py_ssize_t i
    cdef Piece piece
    copy_piece(end, size, following)
    for i in range(n):
        piece = pieces[i]
        copy_piece(items + piece.source * size, size, out + piece.target * size)
    copy_piece(following, size, end)


cdef inline void copy_piece(const char* items, Py_ssize_t size, char* out) noexcept nogil:
    cdef Py_ssize_t i
    if PIECE_LENGTH * size < BYTES:
        memcpy(out, items, PIECE_LENGTH * size)
    for i in range(PIECE_LENGTH * size // BYTES):
        store(out + i * BYTES, load(items + i * BYTES))


cdef void copy_pieces(
    const char* items, int size, const Piece* pieces, Py_ssize_t n, char* out, Py_ssize_t stop
) noexcept nogil:
    """Copy n pieces in turn, of items with 1, 2, 4 or 8 bytes. `out` is kept from `stop` on."""
    if size == 1:
        copy_pieces_of(items, 1, pieces, n, out, out + stop)
    elif size == 2:
        copy_pieces_of(items, 2, pieces, n, out, out + 2 * stop)
    elif size == 4:
        copy_pieces_of(items, 4, pieces, n, out, out + 4 * stop)
    else:
        copy_pieces_of(items, 8, pieces, n, out, out + 8 * stop)


table.pick = pick
table.transpose = transpose
table.swap_bytes = swap_bytes
table.store_codes = store_codes
table.luma = luma
table.copy_pieces = copy_pieces
