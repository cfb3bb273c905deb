"""Gaussian smoothing and derivatives in float32, and LETRIST's codes of them.

No rounded product is fused with a sum, so every CPU rounds alike. Pixels enter as differences from
the centre, so a flat patch stays exactly flat. Every sum goes from the outermost weight inwards.
"""

from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy

from .compiler cimport keep_in_register
from .table cimport BLOCK, LONGEST_TAIL, RUN, SCALES, Derivatives, Gaussian, ceil_div, on_cache_line

cdef enum:
    STRIP = 512  # the most columns that are filtered at a time
    LINE = STRIP + 64  # a strip, with the tails on both sides
    ABREAST = REGISTERS >> 3  # the vectors whose derivatives along a row fit the registers

cdef struct Responses:
    # The correlations with a Gaussian's three kernels along one axis.
    Floats smooth, first, second

cdef struct Neighbours:
    # Two pixels at one distance from a centre.
    Floats slope  # after - before
    Floats bend  # after + before - 2 centre

cdef struct Columns:
    # The responses down the columns at one scale, from LONGEST_TAIL before a strip's first centre.
    float smooth[LINE]
    float first[LINE]
    float second[LINE]

cdef struct Strip:
    Columns columns[SCALES]
    # These two are for one scale at a time.
    float laplacian[STRIP]
    int32_t shapes[STRIP]

cdef struct StripRoom:
    Strip strip
    char slack[64]  # for aligning it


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


cdef inline Responses weights_at(const Gaussian* gaussian, Py_ssize_t distance) noexcept nogil:
    return Responses(splat_f(gaussian.smooth[distance]), splat_f(gaussian.first[distance]),
                     splat_f(gaussian.second[distance]))


cdef inline Responses weigh_neighbours(Responses weights, Neighbours neighbours) noexcept nogil:
    """Return the terms of two neighbours. The compiler drops any that go unused."""
    return Responses(mul_f(weights.smooth, neighbours.bend), mul_f(weights.first, neighbours.slope),
                     mul_f(weights.second, neighbours.bend))


cdef inline Responses add_neighbours(
    Responses sums, Responses weights, Neighbours neighbours
) noexcept nogil:
    cdef Responses terms = weigh_neighbours(weights, neighbours)
    return Responses(add_f(sums.smooth, terms.smooth), add_f(sums.first, terms.first),
                     add_f(sums.second, terms.second))


cdef inline void correlate(
    const Gaussian* gaussian, const float* place, Py_ssize_t stride, int n_vectors, Responses* sums
) noexcept nogil:
    """Correlate adjacent vectors along the axis with this stride. They share each weight."""
    cdef Floats centres[4]
    cdef Py_ssize_t k = gaussian.tail
    cdef Py_ssize_t j
    for j in range(n_vectors):
        centres[j] = load_centres(place + j * FLOATS)
        sums[j] = weigh_neighbours(weights_at(gaussian, k),
                                   neighbours_at(place + j * FLOATS, k * stride, centres[j]))
    for k in range(gaussian.tail - 1, 0, -1):
        for j in range(n_vectors):
            sums[j] = add_neighbours(sums[j], weights_at(gaussian, k),
                                     neighbours_at(place + j * FLOATS, k * stride, centres[j]))
    for j in range(n_vectors):
        sums[j].smooth = add_f(sums[j].smooth, centres[j])


cdef inline void smooth_line(
    const Gaussian* gaussian, const float* line, Py_ssize_t stride, Py_ssize_t n, float* out
) noexcept nogil:
    """Smooth n items along the axis with this stride."""
    cdef Responses sums[4]
    cdef int n_vectors = 4 if FLOATS <= 8 else 2
    cdef Py_ssize_t i, j
    for i in range(ceil_div(n, n_vectors * FLOATS)):
        correlate(gaussian, line + n_vectors * i * FLOATS, stride, n_vectors, sums)
        for j in range(n_vectors):
            store_f(out + (n_vectors * i + j) * FLOATS, sums[j].smooth)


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
        smooth_line(&pair[k], centres - tail, pitch, n + 2 * tail, columns)
        smooth_line(&pair[k], columns + tail, 1, n, smoothed[k])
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


cdef inline void take_up_scale(
    const Gaussian* gaussians, int scale, const float* place, Py_ssize_t pitch, Floats centres,
    Responses* sums,
) noexcept nogil:
    """Start a scale's sums at its tail. They and the coarser ones go in as far as the next tail."""
    cdef Py_ssize_t k = gaussians[scale].tail
    cdef Py_ssize_t next_tail = gaussians[scale - 1].tail if scale else 0
    cdef Neighbours neighbours = neighbours_at(place, k * pitch, centres)
    cdef int j
    sums[scale] = weigh_neighbours(weights_at(&gaussians[scale], k), neighbours)
    for j in range(scale + 1, SCALES):
        sums[j] = add_neighbours(sums[j], weights_at(&gaussians[j], k), neighbours)
    for k in range(gaussians[scale].tail - 1, next_tail, -1):
        neighbours = neighbours_at(place, k * pitch, centres)
        for j in range(scale, SCALES):
            sums[j] = add_neighbours(sums[j], weights_at(&gaussians[j], k), neighbours)


cdef inline void correlate_columns(
    const Gaussian* gaussians, const float* first, Py_ssize_t pitch, Py_ssize_t n, Strip* strip
) noexcept nogil:
    """Correlate n columns at every scale at once. The scales share their nearer neighbours."""
    cdef Responses sums[SCALES]
    cdef Floats centres
    cdef Py_ssize_t i, x
    cdef int j
    for i in range(ceil_div(n, FLOATS)):
        x = i * FLOATS
        centres = load_centres(first + x)
        take_up_scale(gaussians, 2, first + x, pitch, centres, sums)
        take_up_scale(gaussians, 1, first + x, pitch, centres, sums)
        take_up_scale(gaussians, 0, first + x, pitch, centres, sums)
        for j in range(SCALES):
            store_f(strip.columns[j].smooth + x, add_f(sums[j].smooth, centres))
            store_f(strip.columns[j].first + x, sums[j].first)
            store_f(strip.columns[j].second + x, sums[j].second)


cdef inline void correlate_row(
    const Gaussian* gaussians, int scale, Strip* strip, Py_ssize_t start, int n_vectors,
    float* gradient, float* anisotropy,
) noexcept nogil:
    """Make g, d and the Laplacian of adjacent vectors, from the responses of their columns.

    The square roots are slow, but the CPU takes them while it correlates the next vectors.
    """
    cdef const Columns* columns = &strip.columns[scale]
    cdef Responses of_smooth[ABREAST]
    cdef Responses of_first[ABREAST]
    cdef Responses of_second[ABREAST]
    cdef Floats dx, dy, dxx, dxy, dyy, stretch, shear, g, d
    cdef Py_ssize_t j, x
    correlate(&gaussians[scale], &columns.smooth[LONGEST_TAIL + start], 1, n_vectors, of_smooth)
    correlate(&gaussians[scale], &columns.first[LONGEST_TAIL + start], 1, n_vectors, of_first)
    correlate(&gaussians[scale], &columns.second[LONGEST_TAIL + start], 1, n_vectors, of_second)
    for j in range(n_vectors):
        dx = of_smooth[j].first
        dy = of_first[j].smooth
        dxx = of_smooth[j].second
        dxy = of_first[j].first
        dyy = of_second[j].smooth
        stretch = sub_f(dxx, dyy)
        shear = add_f(dxy, dxy)
        g = square_length(dx, dy)
        d = square_length(stretch, shear)
        if need_scaling(g, d):
            g = scaled_length(dx, dy)
            d = scaled_length(stretch, shear)
        else:
            g = sqrt_f(g)
            d = sqrt_f(d)
        x = start + j * FLOATS
        store_f(gradient + x, g)
        store_f(anisotropy + x, d)
        store_f(&strip.laplacian[x], add_f(dxx, dyy))


cdef void store_derivatives(
    const Gaussian* gaussians, int scale, Strip* strip, Py_ssize_t n, float* gradient,
    float* anisotropy, uint8_t* shapes,
) noexcept nogil:
    """Make g, d and the shape codes of a strip's n centres at one scale."""
    cdef Py_ssize_t n_vectors = ceil_div(n, FLOATS)
    cdef Py_ssize_t i, x
    for i in range(n_vectors // ABREAST):
        correlate_row(gaussians, scale, strip, i * ABREAST * FLOATS, ABREAST, gradient, anisotropy)
    for i in range(n_vectors - n_vectors % ABREAST, n_vectors):
        correlate_row(gaussians, scale, strip, i * FLOATS, 1, gradient, anisotropy)
    for i in range(n_vectors):  # In the loops above, this would wait for the roots.
        x = i * FLOATS
        store(&strip.shapes[x], shape_codes(load_f(gradient + x), load_f(anisotropy + x),
                                            load_f(&strip.laplacian[x])))
    for i in range(n):
        shapes[i] = strip.shapes[i]


cdef void differentiate(
    const Gaussian* gaussians, const float* centres, Py_ssize_t pitch, Py_ssize_t height,
    Py_ssize_t width, const Derivatives* out,
) noexcept nogil:
    """Take LETRIST's derivatives of a rectangle of centres, at each scale.

    docs/conventions.md defines the results, which lie as the pixels do. Up to 15 items beyond each
    row of them may be overwritten.
    """
    cdef StripRoom room
    cdef Strip* strip = <Strip*>on_cache_line(&room)
    # The widest vectors outrun the second-level cache, so their rows have to fit the first.
    cdef Py_ssize_t strip_width = STRIP // 2 if BYTES == 64 else STRIP
    cdef Py_ssize_t i, y, start, n
    cdef int j
    for i in range(ceil_div(width, strip_width)):
        for y in range(height):
            start = y * pitch + i * strip_width
            n = min(strip_width, width - i * strip_width)
            correlate_columns(gaussians, centres + start - LONGEST_TAIL, pitch,
                              n + 2 * LONGEST_TAIL, strip)
            for j in range(SCALES):
                store_derivatives(gaussians, j, strip, n, out[j].magnitudes[0] + start,
                                  out[j].magnitudes[1] + start, out[j].shapes + start)


cdef inline float rounded_down(double threshold) noexcept nogil:
    """Return the float32 that other float32 values exceed exactly if they exceed the threshold."""
    cdef float nearest = <float>threshold
    cdef int32_t word
    memcpy(&word, &nearest, 4)
    word -= nearest > threshold  # No threshold is negative, so this gives the next one down.
    memcpy(&nearest, &word, 4)
    return nearest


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
