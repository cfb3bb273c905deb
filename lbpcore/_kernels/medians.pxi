"""Median filters, by running a sorting network on vectors; and comparing rings of medians."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from .table cimport NETWORK_BYTES, OCTET, Network, PixelType, Run, Swap, Tap, ceil_div, item_size


cdef inline void keep_one(
    const char* a, const char* b, PixelType kind, bint higher, char* out
) noexcept nogil:
    cdef Floats first_f, second_f
    cdef Doubles first_d, second_d
    if kind == PixelType.UINT8:
        store(out, max8(load(a), load(b)) if higher else min8(load(a), load(b)))
    elif kind == PixelType.INT16:
        store(out, max16(load(a), load(b)) if higher else min16(load(a), load(b)))
    elif kind == PixelType.FLOAT32:
        first_f, second_f = load_f(<const float*>a), load_f(<const float*>b)
        store_f(<float*>out, max_f(first_f, second_f) if higher else min_f(first_f, second_f))
    else:
        first_d, second_d = load_d(<const double*>a), load_d(<const double*>b)
        store_d(<double*>out, max_d(first_d, second_d) if higher else min_d(first_d, second_d))


cdef inline void run_network(const Network* network, PixelType kind, char* slots) noexcept nogil:
    """No swap writes the slots that it reads, except that `higher` may be one of them."""
    cdef const Swap* swaps = network.swaps
    cdef Swap swap
    cdef int i, k, n = network.n_swaps
    for i in range(n):
        swap = swaps[i]
        if swap.lower >= 0:
            for k in range(NETWORK_BYTES // BYTES):
                keep_one(slots + swap.a + k * BYTES, slots + swap.b + k * BYTES, kind, False,
                         slots + swap.lower + k * BYTES)
        if swap.higher >= 0:
            for k in range(NETWORK_BYTES // BYTES):
                keep_one(slots + swap.a + k * BYTES, slots + swap.b + k * BYTES, kind, True,
                         slots + swap.higher + k * BYTES)


cdef inline void copy_slot(const char* source, Lanes flip, char* out) noexcept nogil:
    cdef int k
    for k in range(NETWORK_BYTES // BYTES):
        store(out + k * BYTES, xor(load(source + k * BYTES), flip))


cdef void medians(
    const Network* network, const void* pixels, PixelType kind, Py_ssize_t height,
    Py_ssize_t pitch, char* slots, void* out,
) noexcept nogil:
    """Position i of `out` is the median of the square whose first pixel is at position i.

    Pixels are uint8, 16-bit, float32 or float64. Rows are read and written in whole batches.
    """
    cdef Py_ssize_t size = item_size(kind), side = network.size, rows = network.rows
    cdef Py_ssize_t batch, piece, y, x, start, row_bytes = pitch * size
    cdef Lanes flip = splat16(-0x8000 if kind == PixelType.UINT16 else 0)
    for batch in range(ceil_div(height, rows)):
        for piece in range(ceil_div((pitch - side + 1) * size, NETWORK_BYTES)):
            start = batch * rows * row_bytes + piece * NETWORK_BYTES
            for y in range(rows + side - 1):
                for x in range(side):
                    copy_slot(<const char*>pixels + start + y * row_bytes + x * size, flip,
                              slots + (y * side + x) * NETWORK_BYTES)
            if size == 1:
                run_network(network, PixelType.UINT8, slots)
            elif size == 2:
                run_network(network, PixelType.INT16, slots)
            elif size == 4:
                run_network(network, PixelType.FLOAT32, slots)
            else:
                run_network(network, PixelType.FLOAT64, slots)
            for y in range(rows):
                copy_slot(slots + network.results[y], flip, <char*>out + start + y * row_bytes)


cdef inline Doubles ring_sample(
    const Tap* tap, bint is_blended, const double* pixels, Py_ssize_t pitch, Doubles origin
) noexcept nogil:
    """1e10 x (sample - origin). Every flat block of one value gives the same, whatever its tap."""
    cdef const double* upper = pixels + tap.top * pitch + tap.left
    cdef const double* lower = upper + tap.down * pitch
    cdef Doubles a = load_d(upper), total = mul_d(splat_d(1e10), sub_d(a, origin))
    if is_blended:
        total = add_d(total, mul_d(splat_d(tap.weights[1]), sub_d(load_d(upper + tap.right), a)))
        total = add_d(total, mul_d(splat_d(tap.weights[2]), sub_d(load_d(lower), a)))
        total = add_d(total, mul_d(splat_d(tap.weights[3]), sub_d(load_d(lower + tap.right), a)))
    return total


cdef void compare_rings(
    const Tap* outer_taps, const double* outer, const Tap* inner_taps, const double* inner,
    const Run* run, uint8_t* bits,
) noexcept nogil:
    """Two octets: which outer samples are at least their mean, and at least the inner ones."""
    cdef Doubles samples[8]
    cdef Doubles origin, total, inside
    cdef uint64_t over_mean, over_inner
    cdef Py_ssize_t i, x, pitch = run.pitch, n = run.length
    cdef int p
    for i in range(n // DOUBLES):
        x, over_mean, over_inner = i * DOUBLES, 0, 0
        origin = load_d(outer + x)
        for p in range(8):
            samples[p] = ring_sample(&outer_taps[p], p % 2, outer + x, pitch, origin)
            inside = ring_sample(&inner_taps[p], p % 2, inner + x, pitch, origin)
            over_inner |= SPREAD[bits64(at_least_d(samples[p], inside))] << p
        total = add_d(add_d(add_d(samples[0], samples[4]), add_d(samples[2], samples[6])),
                      add_d(add_d(samples[1], samples[5]), add_d(samples[3], samples[7])))
        for p in range(8):
            over_mean |= SPREAD[bits64(at_least_d(samples[p], mul_d(total, splat_d(0.125))))] << p
        memcpy(bits + x, &over_mean, DOUBLES)
        memcpy(bits + OCTET + x, &over_inner, DOUBLES)


table.medians = medians
table.compare_rings = compare_rings
