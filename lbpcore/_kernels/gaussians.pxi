"""Gaussian smoothing and derivatives in float32, and LETRIST's codes of them.

No multiply-add is fused, so every CPU rounds alike. Pixels enter as differences from the centre, so
a flat patch stays exactly flat.
"""

from libc.math cimport INFINITY, fabsf, nextafterf, sqrtf
from libc.stdint cimport int32_t, uint8_t

from .table cimport BLOCK, RUN, Gaussian, ceil_div

cdef enum:
    LINE = RUN + BLOCK  # a run, with the tails on both sides

cdef struct Responses:
    Floats smooth, first, second


cdef inline void respond_on_lines(
    const Gaussian* gaussian, const float* centres, Py_ssize_t stride, int n_lines,
    Py_ssize_t apart, Responses* sums,
) noexcept nogil:
    """Along one axis. The compiler drops the responses that a caller does not use."""
    cdef Floats twice[3]
    cdef Floats after, before, bend, smooth, first, second
    cdef Py_ssize_t j, k
    for j in range(n_lines):
        twice[j] = add_f(load_f(centres + j * apart), load_f(centres + j * apart))
        sums[j] = Responses(splat_f(0), splat_f(0), splat_f(0))
    for k in range(gaussian.tail, 0, -1):
        smooth, first = splat_f(gaussian.smooth[k]), splat_f(gaussian.first[k])
        second = splat_f(gaussian.second[k])
        for j in range(n_lines):
            after = load_f(centres + j * apart + k * stride)
            before = load_f(centres + j * apart - k * stride)
            bend = sub_f(add_f(after, before), twice[j])
            sums[j].smooth = add_f(sums[j].smooth, mul_f(smooth, bend))
            sums[j].first = add_f(sums[j].first, mul_f(first, sub_f(after, before)))
            sums[j].second = add_f(sums[j].second, mul_f(second, bend))
    for j in range(n_lines):
        sums[j].smooth = add_f(sums[j].smooth, load_f(centres + j * apart))


cdef inline Responses respond(
    const Gaussian* gaussian, const float* centres, Py_ssize_t stride
) noexcept nogil:
    cdef Responses sums
    respond_on_lines(gaussian, centres, stride, 1, 0, &sums)
    return sums


cdef bint fourth_roots(float* pixels, Py_ssize_t n) noexcept nogil:
    """In place. False means that a pixel is negative or infinite."""
    cdef int32_t has_none = 0
    cdef Py_ssize_t i
    for i in range(n):
        has_none |= (pixels[i] < <float>0) | (pixels[i] == <float>INFINITY)
        pixels[i] = sqrtf(sqrtf(fabsf(pixels[i])))
    return not has_none


cdef void subtract_gaussians(
    const Gaussian* pair, const float* centres, Py_ssize_t pitch, Py_ssize_t n, float* out
) noexcept nogil:
    """For a run: smoothed by the first, less smoothed by the second."""
    cdef float columns[2][LINE]
    cdef Py_ssize_t i, k
    for k in range(2):
        for i in range(ceil_div(n + 2 * pair[k].tail, FLOATS)):
            store_f(&columns[k][i * FLOATS],
                    respond(&pair[k], centres - pair[k].tail + i * FLOATS, pitch).smooth)
    for i in range(n // FLOATS):
        store_f(out + i * FLOATS, sub_f(
            respond(&pair[0], &columns[0][pair[0].tail + i * FLOATS], 1).smooth,
            respond(&pair[1], &columns[1][pair[1].tail + i * FLOATS], 1).smooth,
        ))


cdef inline float length(float x, float y) noexcept nogil:
    """hypot. Scaling by a power of two keeps the squares of extreme values in range."""
    cdef float larger = max(fabsf(x), fabsf(y)), large = 2.0**90, small = 2.0**-90, one = 1
    cdef float scale = small if larger > <float>1e15 else one
    cdef float undo = large if larger > <float>1e15 else one
    scale = large if larger < <float>1e-15 else scale
    undo = small if larger < <float>1e-15 else undo
    x, y = x * scale, y * scale
    return sqrtf(x * x + y * y) * undo


cdef void differentiate(
    const Gaussian* gaussian, const float* centres, Py_ssize_t pitch, Py_ssize_t n, float* g,
    float* d, uint8_t* shapes,
) noexcept nogil:
    """For a run: the gradient's size g, the gap d between the curvatures, and 4 T + S."""
    cdef float columns[3][LINE]
    cdef float found[5][RUN]  # x, y, xx - yy, 2 xy and xx + yy
    cdef Responses sums[3]
    cdef Responses of_smooth, of_first
    cdef Floats yy
    cdef Py_ssize_t i, j, x, tail = gaussian.tail
    for i in range(ceil_div(n + 2 * tail, 2 * FLOATS)):
        x = 2 * i * FLOATS
        respond_on_lines(gaussian, centres - tail + x, pitch, 2, FLOATS, sums)
        for j in range(2):
            store_f(&columns[0][x + j * FLOATS], sums[j].smooth)
            store_f(&columns[1][x + j * FLOATS], sums[j].first)
            store_f(&columns[2][x + j * FLOATS], sums[j].second)
    for i in range(n // FLOATS):
        x = i * FLOATS
        respond_on_lines(gaussian, <float*>columns + tail + x, 1, 3, LINE, sums)
        of_smooth, of_first, yy = sums[0], sums[1], sums[2].smooth
        store_f(&found[0][x], of_smooth.first)
        store_f(&found[1][x], of_first.smooth)
        store_f(&found[2][x], sub_f(of_smooth.second, yy))
        store_f(&found[3][x], add_f(of_first.first, of_first.first))
        store_f(&found[4][x], add_f(of_smooth.second, yy))
    for i in range(n):
        g[i] = length(found[0][i], found[1][i])
    for i in range(n):
        d[i] = length(found[2][i], found[3][i])
    for i in range(n):
        shapes[i] = shape_of(g[i], d[i], found[4][i])


cdef inline int32_t shape_of(float g, float d, float laplacian) noexcept nogil:
    cdef float bar = d * <float>0.5773502691896258  # 1 / sqrt(3); the rest are tan(j pi / 10)
    return (laplacian >= -bar) + (laplacian >= bar) + 4 * (
        (d >= g * <float>0.3249196962329063) + (d >= g * <float>0.7265425280053609)
        + (d >= g * <float>1.3763819204711734) + (d >= g * <float>3.0776835371752527)
    )


cdef void structure_codes(
    const float** sizes, const uint8_t** shapes, const double* means, Py_ssize_t n, uint8_t* codes
) noexcept nogil:
    """`sizes` and their `means` are g, g', d and d'."""
    cdef const uint8_t* fine = shapes[0]
    cdef const uint8_t* coarse = shapes[1]
    cdef int32_t strong[RUN]
    cdef float bars[4]
    cdef Lanes bits
    cdef Py_ssize_t i, k
    for k in range(4):  # rounded down, it parts float32 values as the true bar does
        bars[k] = <float>(2 * means[k])
        bars[k] = nextafterf(bars[k], 0) if bars[k] > 2 * means[k] else bars[k]
    for i in range(n // FLOATS):
        bits = splat8(0)
        for k in range(4):
            bits = mark32(bits, greater_f(load_f(sizes[k] + i * FLOATS), splat_f(bars[k])),
                          splat32(8 >> k))
        store(strong + i * FLOATS, bits)
    for i in range(n):
        codes[i] = 9 * <uint8_t>strong[i] + 3 * (fine[i] & 3) + (coarse[i] & 3)


cdef void ratio_codes(const uint8_t** shapes, Py_ssize_t n, uint8_t* codes) noexcept nogil:
    cdef const uint8_t* fine = shapes[0]
    cdef const uint8_t* middle = shapes[1]
    cdef const uint8_t* coarse = shapes[2]
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = 25 * (fine[i] >> 2) + 5 * (middle[i] >> 2) + (coarse[i] >> 2)


table.fourth_roots = fourth_roots
table.subtract_gaussians = subtract_gaussians
table.differentiate = differentiate
table.structure_codes = structure_codes
table.ratio_codes = ratio_codes
