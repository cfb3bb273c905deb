"""Eight taps at radius 1 on pixels wider than a byte.

All eight blocks lie in one 3x3 square, so the taps share most of their work. For floats, that makes
the definition itself quicker than a first pass in fixed point.

For 16-bit integers, take u and d as in square.pxi. A corner's bit is whether T = 70711 d + 29289 u
is at least 0. The weights of A = 16907 d + 7003 u fit in 16 bits, and 16907 T = 70711 A - 10 u.

- 7003 / 16907 and 828 / 1999 are neighbours in a Farey sequence, and 29289 / 70711 lies between
  them. So every fraction between the weights' two ratios has a denominator of at least 16907, and
  A has the sign of T while |u| is less than that. This covers pixels within a range of 8453.
- On any range |u| <= 131070, so the signs can differ only where |A| < 19. That is a near tie,
  unless d = 0, which makes A = 7003 u and so u = 0.
"""

from libc.stdint cimport uint8_t, uint16_t

from .compiler cimport keep_in_register
from .table cimport Run, Tap, ceil_div

cdef enum:
    CORNER_WEIGHT = 16907
    SIDE_WEIGHT = 7003
    NEAR_TIE_BOUND = 19

cdef enum:  # the taps, in the order of their bits
    EAST, NORTH_EAST, NORTH, NORTH_WEST, WEST, SOUTH_WEST, SOUTH, SOUTH_EAST


cdef inline Py_ssize_t offset_of(int tap, Py_ssize_t pitch) noexcept nogil:
    """Return the distance from the centre to the pixel in a tap's direction."""
    cdef Py_ssize_t row = (tap > WEST) - (EAST < tap < WEST)
    cdef Py_ssize_t column = (tap < NORTH or tap > SOUTH) - (NORTH < tap < SOUTH)
    return row * pitch + column


cdef void compare_unit_circle_doubles(
    const double* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* bits
) noexcept nogil:
    """Set the octet by sampling.pxi's EXACT formula, less the centre's own term, which is 0."""
    cdef Doubles side_weight = splat_d(70711.0 * 29289)
    cdef Doubles corner_weight = splat_d(70711.0 * 70711)
    cdef Doubles zero = splat_d(0)
    cdef Doubles centre
    cdef Doubles terms[8]
    cdef Mask64 passes[8]
    cdef Py_ssize_t i, x
    cdef int p
    for i in range(n // DOUBLES):
        x = i * DOUBLES
        centre = load_d(centres + x)
        for p in range(8):
            terms[p] = mul_d(corner_weight if p % 2 else side_weight,
                             sub_d(load_d(centres + x + offset_of(p, pitch)), centre))
        # Each sum takes its block's pixels in row order.
        terms[NORTH_EAST] = add_d(add_d(terms[NORTH], terms[NORTH_EAST]), terms[EAST])
        terms[NORTH_WEST] = add_d(add_d(terms[NORTH_WEST], terms[NORTH]), terms[WEST])
        terms[SOUTH_WEST] = add_d(add_d(terms[WEST], terms[SOUTH_WEST]), terms[SOUTH])
        terms[SOUTH_EAST] = add_d(add_d(terms[EAST], terms[SOUTH]), terms[SOUTH_EAST])
        for p in range(8):
            passes[p] = at_least_d(terms[p], zero)
        store_octets(bits + x, passes)


cdef inline Lanes load_signed(const uint16_t* place, bint is_wide) noexcept nogil:
    """Load pixels as int16. Those of a wide range are shifted down, which changes no difference."""
    return xor(load(place), splat16(-0x8000)) if is_wide else load(place)


cdef inline Py_ssize_t quarter_start(int quarter) noexcept nogil:
    """Return a quarter's first pixel.

    A vector of bytes takes four of 32-bit sums: the even and the odd pixels of each half.
    """
    return (quarter >> 1) * SHORTS + (quarter & 1)


cdef inline Lanes pair_of(int first, int second) noexcept nogil:
    """Repeat two int16 weights, for `dot16`."""
    return splat32(second * 65536 + (first & 0xFFFF))


cdef inline Lanes rise_to(
    const uint16_t* centres, Py_ssize_t offset, bint is_wide
) noexcept nogil:
    """Return neighbour - centre for BYTES centres, clamped to bytes that `in_order` sorts."""
    return pack16(
        sub16_clamped(load_signed(centres + offset, is_wide), load_signed(centres, is_wide)),
        sub16_clamped(load_signed(centres + SHORTS + offset, is_wide),
                      load_signed(centres + SHORTS, is_wide)),
    )


cdef inline Lanes corner_margin(
    const uint16_t* centres, Py_ssize_t other_row, bint is_west, bint is_wide
) noexcept nogil:
    """Return one corner's A for BYTES centres, clamped to bytes that `in_order` sorts."""
    cdef int centre_weight = -CORNER_WEIGHT - 2 * SIDE_WEIGHT
    cdef Lanes own_weights = pair_of(centre_weight, SIDE_WEIGHT)
    cdef Lanes other_weights = pair_of(SIDE_WEIGHT, CORNER_WEIGHT)
    if is_west:
        own_weights = pair_of(SIDE_WEIGHT, centre_weight)
        other_weights = pair_of(CORNER_WEIGHT, SIDE_WEIGHT)
    cdef const uint16_t* block
    cdef Lanes sums[4]
    cdef int quarter
    for quarter in range(4):
        block = centres + quarter_start(quarter) - is_west
        sums[quarter] = dot16(dot16(splat8(0), load_signed(block, is_wide), own_weights),
                              load_signed(block + other_row, is_wide), other_weights)
    return weave16(pack32(sums[0], sums[2]), pack32(sums[1], sums[3]))


cdef inline void compare_shorts(
    const uint16_t* centres, Py_ssize_t pitch, Py_ssize_t n, bint is_wide, uint8_t* bits,
    uint8_t* near_ties,
) noexcept nogil:
    cdef Lanes margins[8]
    cdef Lanes octet, flags, is_near
    cdef const uint16_t* here
    cdef Py_ssize_t i
    cdef int p
    for i in range(n // BYTES):
        here = centres + i * BYTES
        margins[NORTH_EAST] = corner_margin(here, -pitch, False, is_wide)
        margins[NORTH_WEST] = corner_margin(here, -pitch, True, is_wide)
        margins[SOUTH_WEST] = corner_margin(here, pitch, True, is_wide)
        margins[SOUTH_EAST] = corner_margin(here, pitch, False, is_wide)
        for p in range(0, 8, 2):
            margins[p] = rise_to(here, offset_of(p, pitch), is_wide)
        octet = splat8(0)
        for p in range(8):
            octet = next_bit8(octet, greater8(margins[p], splat8(-1)), p)
        store(bits + i * BYTES, in_order(octet))
        if is_wide:
            flags = splat8(0)
            for p in range(1, 8, 2):
                is_near = min8(flag_near_ties(margins[p], splat8(NEAR_TIE_BOUND)),
                               rise_to(here, offset_of(p, pitch), is_wide))
                flags = mark8(flags, at_least8(is_near, splat8(1)), splat8(<uint8_t>(1 << p)))
            store(near_ties + i * BYTES, in_order(flags))


cdef bint compare_unit_circle_shorts(
    const uint16_t* centres, double span, const Run* run, uint8_t* bits, uint8_t* near_ties
) noexcept nogil:
    """Set the octet for integers from 0 to `span`. Tell whether it had to flag `near_ties`."""
    if 2 * span < CORNER_WEIGHT:
        compare_shorts(centres, run.pitch, run.length, False, bits, NULL)
        return False
    compare_shorts(centres, run.pitch, run.length, True, bits, near_ties)
    return True


cdef inline Doubles nan_if_infinite(Doubles a) noexcept nogil:
    """Return 1 a + 0 a, which is how scikit-image blends a pixel with itself."""
    return muladd_d(a, splat_d(0), a)


cdef inline void compare_skimage_row(
    const Tap* taps, const double* centres, Py_ssize_t pitch, Py_ssize_t row, Py_ssize_t column,
    Py_ssize_t n, uint8_t* bits,
) noexcept nogil:
    """Set the octets of n centres in one row, the first of which is at (row, column).

    scikit-image tests whether sample - centre is at least 0. Comparing the two gives the same,
    except for equal infinities: those are NaN here, on one side or the other.
    """
    cdef double step = taps[SOUTH_EAST].col
    cdef Doubles up = fraction(splat_d(row), -step, -1)
    cdef Doubles down = fraction(splat_d(row), step, 0)
    cdef Doubles columns = add_d(splat_d(column), load_d(LANE_NUMBERS))
    cdef Doubles share, centre, finite_centre, north, south, side, middle
    cdef Mask64 passes[8]
    cdef const double* here
    cdef Py_ssize_t i
    for i in range(ceil_div(n, DOUBLES)):
        here = centres + i * DOUBLES
        centre = load_d(here)
        north = load_d(here - pitch)
        south = load_d(here + pitch)
        keep_in_register(centre)
        keep_in_register(north)
        keep_in_register(south)
        finite_centre = nan_if_infinite(centre)
        passes[NORTH] = at_least_d(nan_if_infinite(north), centre)
        passes[SOUTH] = at_least_d(nan_if_infinite(south), centre)

        side = load_d(here + 1)
        share = sub_d(add_d(columns, splat_d(step)), columns)
        middle = blend(centre, side, share)
        passes[EAST] = at_least_d(nan_if_infinite(side), centre)
        passes[NORTH_EAST] = at_least_d(
            blend(blend(north, load_d(here - pitch + 1), share), middle, up), finite_centre
        )
        passes[SOUTH_EAST] = at_least_d(
            blend(middle, blend(south, load_d(here + pitch + 1), share), down), finite_centre
        )

        side = load_d(here - 1)
        share = fraction(columns, -step, -1)
        middle = blend(side, centre, share)
        passes[WEST] = at_least_d(nan_if_infinite(side), centre)
        passes[NORTH_WEST] = at_least_d(
            blend(blend(load_d(here - pitch - 1), north, share), middle, up), finite_centre
        )
        passes[SOUTH_WEST] = at_least_d(
            blend(middle, blend(load_d(here + pitch - 1), south, share), down), finite_centre
        )
        store_octets(bits + i * DOUBLES, passes)
        columns = add_d(columns, splat_d(DOUBLES))


cdef void compare_unit_circle_skimage(
    const Tap* taps, const double* centres, const Run* run, uint8_t* bits
) noexcept nogil:
    """Set the octet by scikit-image's formula. Up to 7 bytes beyond the run may be overwritten."""
    cdef Py_ssize_t row = run.start // run.pitch
    cdef Py_ssize_t column = run.start % run.pitch
    cdef Py_ssize_t x = 0
    cdef Py_ssize_t n
    while x < run.length:
        n = min(run.pitch - column, run.length - x)
        compare_skimage_row(taps, centres + x, run.pitch, run.top + row, run.left + column, n,
                            bits + x)
        x += n
        row += 1
        column = 0


table.compare_unit_circle_doubles = compare_unit_circle_doubles
table.compare_unit_circle_shorts = compare_unit_circle_shorts
table.compare_unit_circle_skimage = compare_unit_circle_skimage
