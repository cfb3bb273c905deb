"""Median filters, by running a sorting network on vectors; and comparing rings of medians."""

from libc.stdint cimport int32_t, uint8_t

from .table cimport (
    NETWORK_BYTES,
    OCTET,
    RUN,
    Network,
    Pixels,
    PixelType,
    Rule,
    Run,
    Swap,
    Tap,
    ceil_div,
    item_size,
)

ctypedef fused ranked:
    Lanes
    Floats
    Doubles


cdef inline void fetch(const char* place, PixelType kind, ranked* out) noexcept nogil:
    """Vectors compare 16 bits as signed, so unsigned ones are shifted down."""
    if ranked is Lanes:
        out[0] = xor(load(place), splat16(-0x8000)) if kind == PixelType.UINT16 else load(place)
    elif ranked is Floats:
        out[0] = load_f(<const float*>place)
    else:
        out[0] = load_d(<const double*>place)


cdef inline void put(char* place, PixelType kind, ranked value) noexcept nogil:
    if ranked is Lanes:
        store(place, xor(value, splat16(-0x8000)) if kind == PixelType.UINT16 else value)
    elif ranked is Floats:
        store_f(<float*>place, value)
    else:
        store_d(<double*>place, value)


cdef inline ranked least(ranked a, ranked b, PixelType kind) noexcept nogil:
    if ranked is Lanes:
        return min8(a, b) if kind == PixelType.UINT8 else min16(a, b)
    elif ranked is Floats:
        return min_f(a, b)
    else:
        return min_d(a, b)


cdef inline ranked most(ranked a, ranked b, PixelType kind) noexcept nogil:
    if ranked is Lanes:
        return max8(a, b) if kind == PixelType.UINT8 else max16(a, b)
    elif ranked is Floats:
        return max_f(a, b)
    else:
        return max_d(a, b)


cdef inline ranked middle(ranked a, ranked b, ranked c, PixelType kind) noexcept nogil:
    return most(least(a, b, kind), least(most(a, b, kind), c, kind), kind)


cdef inline void sort_three(const char* place, PixelType kind, ranked* out) noexcept nogil:
    cdef ranked a, b, c
    fetch(place, kind, &a)
    fetch(place + item_size(kind), kind, &b)
    fetch(place + 2 * item_size(kind), kind, &c)
    out[0], out[1] = least(least(a, b, kind), c, kind), middle(a, b, c, kind)
    out[2] = most(most(a, b, kind), c, kind)


cdef inline void medians_of_nine(
    const char* pixels, PixelType kind, Py_ssize_t row_bytes, ranked* rows, char* out
) noexcept nogil:
    """A vector in each of four rows. This network is small enough for the registers."""
    cdef int y
    sort_three(pixels, kind, rows)
    sort_three(pixels + row_bytes, kind, rows + 3)
    for y in range(4):
        sort_three(pixels + (y + 2) * row_bytes, kind, rows + (y + 2) % 3 * 3)
        put(out + y * row_bytes, kind, middle(
            most(most(rows[0], rows[3], kind), rows[6], kind),
            middle(rows[1], rows[4], rows[7], kind),
            least(least(rows[2], rows[5], kind), rows[8], kind), kind,
        ))


cdef inline void run_network(
    const Network* network, PixelType kind, ranked* held, char* slots
) noexcept nogil:
    cdef const Swap* swaps = network.swaps
    cdef Swap swap
    cdef int i, k, n = network.n_swaps, count = NETWORK_BYTES // BYTES
    for i in range(n):
        swap = swaps[i]
        for k in range(count):
            fetch(slots + swap.a + k * BYTES, kind, &held[k])
            fetch(slots + swap.b + k * BYTES, kind, &held[count + k])
        if swap.lower >= 0:
            for k in range(count):
                put(slots + swap.lower + k * BYTES, kind, least(held[k], held[count + k], kind))
        if swap.higher >= 0:
            for k in range(count):
                put(slots + swap.higher + k * BYTES, kind, most(held[k], held[count + k], kind))


cdef inline void copy_slot(const char* source, PixelType kind, char* out) noexcept nogil:
    cdef int k
    for k in range(NETWORK_BYTES // BYTES):
        put(out + k * BYTES, kind, load(source + k * BYTES))


cdef inline void medians_as(
    const Network* network, const char* pixels, PixelType kind, Py_ssize_t height,
    Py_ssize_t pitch, ranked* held, char* slots, char* out,
) noexcept nogil:
    cdef Py_ssize_t size = item_size(kind), side = network.size, rows = network.rows
    cdef Py_ssize_t batch, piece, y, x, start, row_bytes = pitch * size
    cdef Py_ssize_t needed = (pitch - side + 1) * size
    for batch in range(ceil_div(height, rows)):
        for piece in range(ceil_div(needed, BYTES if side == 3 else NETWORK_BYTES)):
            if side == 3:
                start = batch * rows * row_bytes + piece * BYTES
                medians_of_nine(pixels + start, kind, row_bytes, held, out + start)
                continue
            start = batch * rows * row_bytes + piece * NETWORK_BYTES
            for y in range(rows + side - 1):
                for x in range(side):
                    copy_slot(pixels + start + y * row_bytes + x * size, kind,
                              slots + (y * side + x) * NETWORK_BYTES)
            run_network(network, PixelType.INT16 if size == 2 else kind, held, slots)
            for y in range(rows):
                copy_slot(slots + network.results[y], kind, out + start + y * row_bytes)


cdef void medians(
    const Network* network, const char* pixels, PixelType kind, Py_ssize_t height,
    Py_ssize_t pitch, char* slots, char* out,
) noexcept nogil:
    """Position i of `out` is the median of the square whose first pixel is at position i.

    Pixels are uint8, 16-bit, float32 or float64. Rows are read and written in whole batches.
    """
    cdef Lanes wholes[16]
    cdef Floats floats[16]
    cdef Doubles doubles[16]
    if item_size(kind) == 1:
        medians_as(network, pixels, PixelType.UINT8, height, pitch, &wholes[0], slots, out)
    elif kind == PixelType.UINT16:
        medians_as(network, pixels, PixelType.UINT16, height, pitch, &wholes[0], slots, out)
    elif kind == PixelType.INT16:
        medians_as(network, pixels, PixelType.INT16, height, pitch, &wholes[0], slots, out)
    elif kind == PixelType.FLOAT32:
        medians_as(network, pixels, PixelType.FLOAT32, height, pitch, &floats[0], slots, out)
    else:
        medians_as(network, pixels, PixelType.FLOAT64, height, pitch, &doubles[0], slots, out)


cdef inline Doubles diagonal_sample(
    const Tap* tap, const source* pixels, Py_ssize_t pitch, const Centre* origin, Rule rule
) noexcept nogil:
    """Every flat block of one value gives the same, whatever its tap."""
    if rule == Rule.WHOLE:
        return between_pixels(tap, pixels, pitch, origin, rule)
    cdef const source* upper = pixels + tap.top * pitch + tap.left
    cdef const source* lower = upper + tap.down * pitch
    cdef Doubles a = load_pixels(upper), total = weighted(1e10, a, origin)
    total = add_d(total, mul_d(splat_d(tap.weights[1]), sub_d(load_pixels(upper + tap.right), a)))
    total = add_d(total, mul_d(splat_d(tap.weights[2]), sub_d(load_pixels(lower), a)))
    return add_d(total, mul_d(splat_d(tap.weights[3]), sub_d(load_pixels(lower + tap.right), a)))


cdef inline void sample_ring(
    const Tap* taps, const source* pixels, Py_ssize_t pitch, const Centre* origin, Rule rule,
    Doubles* out,
) noexcept nogil:
    """1e10 x each sample, less a constant. GCC would not unroll a loop over the diagonals."""
    cdef int p
    for p in range(0, 8, 2):
        out[p] = on_pixel(&taps[p], pixels, pitch, origin, rule)
    out[1] = diagonal_sample(&taps[1], pixels, pitch, origin, rule)
    out[3] = diagonal_sample(&taps[3], pixels, pitch, origin, rule)
    out[5] = diagonal_sample(&taps[5], pixels, pitch, origin, rule)
    out[7] = diagonal_sample(&taps[7], pixels, pitch, origin, rule)


cdef inline void compare_rings_by(
    const Tap* outer_taps, const source* outer, const Tap* inner_taps, const source* inner,
    const Run* run, Rule rule, uint8_t* bits,
) noexcept nogil:
    cdef Doubles a[8]
    cdef Doubles b[8]
    cdef Doubles total, around, radial
    cdef Centre origin
    cdef double found[RUN]  # both octets, as a whole number
    cdef int32_t both[RUN]
    cdef Py_ssize_t i, x, pitch = run.pitch, n = run.length
    cdef int p
    for i in range(n // DOUBLES):
        x = i * DOUBLES
        origin.value = load_pixels(outer + x)
        origin.start = around = radial = splat_d(0)
        sample_ring(outer_taps, outer + x, pitch, &origin, rule, a)
        sample_ring(inner_taps, inner + x, pitch, &origin, rule, b)
        total = add_d(add_d(add_d(a[0], a[4]), add_d(a[2], a[6])),
                      add_d(add_d(a[1], a[5]), add_d(a[3], a[7])))
        total = mul_d(total, splat_d(0.125))
        for p in range(8):
            around = add_d(around, where_d(at_least_d(a[p], total), splat_d(1 << p)))
            radial = add_d(radial, where_d(at_least_d(a[p], b[p]), splat_d(256 << p)))
        store_d(found + x, add_d(around, radial))
    for i in range(n):
        both[i] = <int32_t>found[i]
    for i in range(n):
        bits[i], bits[OCTET + i] = both[i], both[i] >> 8


cdef void compare_rings(
    const Tap* taps, Pixels outer, const Tap* inner_taps, Pixels inner, const Run* run,
    uint8_t* bits,
) noexcept nogil:
    """Two octets: which outer samples are at least their mean, and at least the inner ones."""
    if not outer.bytes:
        compare_rings_by(taps, outer.doubles, inner_taps, inner.doubles, run, Rule.EXACT, bits)
    elif BYTES < 64:
        compare_rings_by(taps, outer.doubles, inner_taps, inner.doubles, run, Rule.WHOLE, bits)
    else:  # widening bytes costs less than loads that straddle two cache lines
        compare_rings_by(taps, outer.bytes, inner_taps, inner.bytes, run, Rule.WHOLE, bits)


table.medians = medians
table.compare_rings = compare_rings
