"""Gaussian smoothing and derivatives in float32, and LETRIST's codes of them.

No rounded product is fused with a sum, so every CPU rounds alike. Pixels enter as differences from
the centre, so a flat patch stays exactly flat. Every sum goes from the outermost weight inwards.
"""

from libc.math cimport INFINITY, fabsf, nextafterf, sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t

from .compiler cimport keep_in_register
from .table cimport BLOCK, RUN, Gaussian, ceil_div, on_cache_line

cdef enum:
    STRIP = 256  # the columns that are filtered at a time, which the first-level cache holds
    LINE = STRIP + 64  # a strip, with the tails on both sides

cdef enum:  # the kinds of response
    SMOOTH = 1
    FIRST = 2
    SECOND = 4

cdef struct Responses:
    # The correlations with a Gaussian's three kernels along one axis.
    Floats smooth, first, second

cdef struct Neighbours:
    # Two pixels at one distance from a centre.
    Floats slope  # after - before
    Floats bend  # after + before - 2 centre

cdef struct Strip:
    # At one scale: the responses down the columns, and the partial derivatives made of them.
    float smooth[LINE]
    float first[LINE]
    float second[LINE]
    float x[STRIP]
    float y[STRIP]
    float xx[STRIP]
    float xy[STRIP]
    float yy[STRIP]


cdef inline Floats load_centres(const float* place) noexcept nogil:
    """Load centres. One whose double overflows becomes infinite, with or without fusing."""
    return mul_f(add_f(load_f(place), load_f(place)), splat_f(0.5))


cdef inline Neighbours neighbours_at(
    const float* place, Py_ssize_t distance, Floats centres
) noexcept nogil:
    """Load the pixels before and after. The multiply-add is exact, and spares the busy adders."""
    cdef Floats after = load_f(place + distance)
    cdef Floats before = load_f(place - distance)
    keep_in_register(after)
    keep_in_register(before)
    return Neighbours(sub_f(after, before), muladd_f(centres, splat_f(-2), add_f(after, before)))


cdef inline Responses weigh_neighbours(
    const Gaussian* gaussian, Py_ssize_t k, Neighbours neighbours
) noexcept nogil:
    """Return the terms of the neighbours at distance k. The compiler drops any that go unused."""
    return Responses(mul_f(splat_f(gaussian.smooth[k]), neighbours.bend),
                     mul_f(splat_f(gaussian.first[k]), neighbours.slope),
                     mul_f(splat_f(gaussian.second[k]), neighbours.bend))


cdef inline Responses add_neighbours(
    Responses sums, const Gaussian* gaussian, Py_ssize_t k, Neighbours neighbours
) noexcept nogil:
    cdef Responses terms = weigh_neighbours(gaussian, k, neighbours)
    return Responses(add_f(sums.smooth, terms.smooth), add_f(sums.first, terms.first),
                     add_f(sums.second, terms.second))


cdef inline void correlate(
    const Gaussian* gaussian, const float* place, Py_ssize_t stride, Responses* sums
) noexcept nogil:
    """Correlate two adjacent vectors along the axis with this stride. They share each weight."""
    cdef Floats centres[2]
    cdef Py_ssize_t k = gaussian.tail
    cdef Py_ssize_t j
    for j in range(2):
        centres[j] = load_centres(place + j * FLOATS)
        sums[j] = weigh_neighbours(gaussian, k,
                                   neighbours_at(place + j * FLOATS, k * stride, centres[j]))
    for k in range(gaussian.tail - 1, 0, -1):
        for j in range(2):
            sums[j] = add_neighbours(sums[j], gaussian, k,
                                     neighbours_at(place + j * FLOATS, k * stride, centres[j]))
    for j in range(2):
        sums[j].smooth = add_f(sums[j].smooth, centres[j])


cdef inline void correlate_line(
    const Gaussian* gaussian, const float* line, Py_ssize_t stride, Py_ssize_t n, int kinds,
    float* smooth, float* first, float* second,
) noexcept nogil:
    """Correlate n items along an axis, and store the `kinds` of response that are asked for."""
    cdef Responses sums[2]
    cdef Py_ssize_t i, j, x
    for i in range(ceil_div(n, 2 * FLOATS)):
        correlate(gaussian, line + 2 * i * FLOATS, stride, sums)
        for j in range(2):
            x = (2 * i + j) * FLOATS
            if kinds & SMOOTH:
                store_f(smooth + x, sums[j].smooth)
            if kinds & FIRST:
                store_f(first + x, sums[j].first)
            if kinds & SECOND:
                store_f(second + x, sums[j].second)


cdef bint fourth_roots(float* pixels, Py_ssize_t n) noexcept nogil:
    """Take fourth roots in place. False means that a pixel is negative or infinite."""
    cdef int32_t has_none = 0
    cdef Py_ssize_t i
    for i in range(n):
        has_none |= (pixels[i] < <float>0) | (pixels[i] == <float>INFINITY)
        pixels[i] = sqrtf(sqrtf(fabsf(pixels[i])))
    return not has_none


cdef void subtract_gaussians(
    const Gaussian* pair, const float* centres, Py_ssize_t pitch, Py_ssize_t n, float* out
) noexcept nogil:
    """Subtract a run's smoothing at sigma 2 from that at sigma 1."""
    cdef float columns[RUN + BLOCK]
    cdef float smoothed[2][RUN]
    cdef Py_ssize_t i, k, tail
    for k in range(2):
        tail = pair[k].tail
        correlate_line(&pair[k], centres - tail, pitch, n + 2 * tail, SMOOTH, columns, NULL, NULL)
        correlate_line(&pair[k], columns + tail, 1, n, SMOOTH, smoothed[k], NULL, NULL)
    for i in range(n):
        out[i] = smoothed[0][i] - smoothed[1][i]


cdef inline Floats square_length(Floats x, Floats y) noexcept nogil:
    return add_f(mul_f(x, x), mul_f(y, y))


cdef inline Floats scaled_length(Floats x, Floats y) noexcept nogil:
    """Return hypot(x, y). Scaling by a power of two keeps extreme values' squares in range."""
    cdef Floats zero = splat_f(0)
    cdef Floats larger = max_f(max_f(x, sub_f(zero, x)), max_f(y, sub_f(zero, y)))
    cdef Mask32 is_huge = greater_f(larger, splat_f(1e15))
    cdef Mask32 is_tiny = greater_f(splat_f(1e-15), larger)
    cdef Floats up = splat_f(2.0**90)
    cdef Floats down = splat_f(2.0**-90)
    cdef Floats scale = select_f(is_tiny, up, select_f(is_huge, down, splat_f(1)))
    cdef Floats undo = select_f(is_tiny, down, select_f(is_huge, up, splat_f(1)))
    return mul_f(sqrt_f(square_length(mul_f(x, scale), mul_f(y, scale))), undo)


cdef inline bint need_scaling(Floats squares, Floats more_squares) noexcept nogil:
    """Tell whether `scaled_length` might scale any of the vectors with these square lengths."""
    cdef Lanes marks = mark32(splat8(0), greater_f(splat_f(4e-30), min_f(squares, more_squares)),
                              splat32(1))
    return any8(mark32(marks, greater_f(add_f(squares, more_squares), splat_f(9e29)), splat32(2)))


cdef inline Lanes shape_codes(Floats g, Floats d, Floats laplacian) noexcept nogil:
    """Return 4 T + S. The constants are 1 / sqrt(3), then tan(j pi / 10) for j from 1 to 4."""
    cdef Floats limit = mul_f(d, splat_f(0.5773502691896258))
    cdef Floats S = splat_f(0)
    cdef Floats T = splat_f(0)
    S = select_f(at_least_f(laplacian, sub_f(splat_f(0), limit)), splat_f(1), S)
    S = select_f(at_least_f(laplacian, limit), splat_f(2), S)
    T = select_f(at_least_f(d, mul_f(g, splat_f(0.3249196962329063))), splat_f(4), T)
    T = select_f(at_least_f(d, mul_f(g, splat_f(0.7265425280053609))), splat_f(8), T)
    T = select_f(at_least_f(d, mul_f(g, splat_f(1.3763819204711734))), splat_f(12), T)
    T = select_f(at_least_f(d, mul_f(g, splat_f(3.0776835371752527))), splat_f(16), T)
    return truncate_f(add_f(S, T))


cdef void differentiate_strip(
    const Gaussian* gaussian, const float* centres, Py_ssize_t pitch, Py_ssize_t n, Strip* strip
) noexcept nogil:
    """Take the partial derivatives of n centres: down the columns, then along the row."""
    cdef int tail = gaussian.tail
    correlate_line(gaussian, centres - tail, pitch, n + 2 * tail, SMOOTH | FIRST | SECOND,
                   strip.smooth, strip.first, strip.second)
    correlate_line(gaussian, &strip.smooth[tail], 1, n, FIRST | SECOND, NULL, strip.x, strip.xx)
    correlate_line(gaussian, &strip.first[tail], 1, n, SMOOTH | FIRST, strip.y, strip.xy, NULL)
    correlate_line(gaussian, &strip.second[tail], 1, n, SMOOTH, strip.yy, NULL, NULL)


cdef void store_derivatives(
    const Strip* strip, Py_ssize_t n, float* gradient, float* anisotropy, uint8_t* shapes
) noexcept nogil:
    """Make g, d and the shape codes of n centres from their partial derivatives."""
    cdef int32_t wide_shapes[STRIP]
    cdef Floats dx, dy, stretch, shear, g, d
    cdef Py_ssize_t i, x
    for i in range(ceil_div(n, FLOATS)):
        x = i * FLOATS
        dx = load_f(&strip.x[x])
        dy = load_f(&strip.y[x])
        stretch = sub_f(load_f(&strip.xx[x]), load_f(&strip.yy[x]))
        shear = add_f(load_f(&strip.xy[x]), load_f(&strip.xy[x]))
        g = square_length(dx, dy)
        d = square_length(stretch, shear)
        if need_scaling(g, d):
            g = scaled_length(dx, dy)
            d = scaled_length(stretch, shear)
        else:
            g = sqrt_f(g)
            d = sqrt_f(d)
        store_f(gradient + x, g)
        store_f(anisotropy + x, d)
        store(wide_shapes + x, shape_codes(g, d, add_f(load_f(&strip.xx[x]), load_f(&strip.yy[x]))))
    for i in range(n):
        shapes[i] = wide_shapes[i]


cdef void differentiate(
    const Gaussian* gaussian, const float* centres, Py_ssize_t pitch, Py_ssize_t width, float* g,
    float* d, uint8_t* shapes,
) noexcept nogil:
    """Take LETRIST's derivatives of consecutive centres, at one scale.

    docs/conventions.md defines the results: g, d, and 4 T + S as the shape. Up to 15 items beyond
    them may be overwritten.
    """
    cdef Strip room[2]
    cdef Strip* strip = <Strip*>on_cache_line(room)
    cdef Py_ssize_t i, x, n
    for i in range(ceil_div(width, STRIP)):
        x = i * STRIP
        n = min(STRIP, width - x)
        differentiate_strip(gaussian, centres + x, pitch, n, strip)
        store_derivatives(strip, n, g + x, d + x, shapes + x)


cdef inline float rounded_down(double threshold) noexcept nogil:
    """Return the float32 that other float32 values exceed exactly if they exceed the threshold."""
    cdef float nearest = <float>threshold
    return nextafterf(nearest, 0) if nearest > threshold else nearest


cdef void structure_codes(
    const float** magnitudes, const uint8_t** shapes, const double* means, Py_ssize_t n,
    uint8_t* codes,
) noexcept nogil:
    """Make LETRIST's codes of two adjacent scales, for a multiple of 16 pixels.

    `magnitudes` and their `means` are g, g', d and d'. `shapes` are those of the two scales.
    """
    cdef const uint8_t* fine = shapes[0]
    cdef const uint8_t* coarse = shapes[1]
    cdef int16_t strong[RUN]  # G, G', D and D', highest bit first
    cdef const float* values[4]
    cdef Floats thresholds[4]
    cdef Lanes bits[2]
    cdef Py_ssize_t i, k, half, x
    for k in range(4):
        values[k] = magnitudes[k]
        thresholds[k] = splat_f(rounded_down(2 * means[k]))
    for i in range(ceil_div(n, SHORTS)):
        for half in range(2):
            x = min(i * SHORTS + half * FLOATS, n - FLOATS)
            bits[half] = splat8(0)
            for k in range(4):
                bits[half] = mark32(bits[half], greater_f(load_f(values[k] + x), thresholds[k]),
                                    splat32(8 >> k))
        store(strong + i * SHORTS, in_order(pack32(bits[0], bits[1])))
    for i in range(n):
        codes[i] = <uint8_t>(9 * strong[i]) + 3 * (fine[i] & 3) + (coarse[i] & 3)


cdef void ratio_codes(const uint8_t** shapes, Py_ssize_t n, uint8_t* codes) noexcept nogil:
    """Make LETRIST's codes of T at all three scales."""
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
