"""Eight taps at radius 1 on pixels wider than a byte, with no first pass.

All eight blocks lie in one 3x3 square, so the taps share most of their work. That makes the
definition itself quicker than converting the pixels to fixed point and taking a second look.
"""

from libc.stdint cimport uint8_t, uint16_t

from .compiler cimport keep_in_register
from .table cimport RUN, Run, Tap, ceil_div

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


cdef void compare_unit_circle_integers(
    const float* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* bits
) noexcept nogil:
    """Set the octet for whole numbers within a 16-bit range, exactly, in float32.

    As in square.pxi, a corner's bit is whether d + k u is at least 0, with k = 29289 / 70711. If
    that is not 0, it is at least 1 / 70711 = 1.4e-5 away. Split k into 53 / 128 and the rest. Then
    d + 53 u / 128 is a multiple of 1 / 128 below 2^17, so it is exact. The rest of k times u is
    below 19, and its three roundings add up to under 3e-6. A margin of 7e-6 lies between those.
    """
    cdef Floats high = splat_f(53.0 / 128)
    cdef Floats low = splat_f(53.0 / 128 - 29289.0 / 70711)
    cdef Floats centre, u, d
    cdef Floats rises[8]
    cdef Mask32 passes
    cdef Lanes octets[2]
    cdef uint16_t wide_octets[RUN]
    cdef Py_ssize_t i, x
    cdef int half, p
    for i in range(n // SHORTS):
        for half in range(2):
            x = i * SHORTS + half * FLOATS
            centre = load_f(centres + x)
            for p in range(8):
                rises[p] = sub_f(load_f(centres + x + offset_of(p, pitch)), centre)
            octets[half] = splat8(0)
            for p in range(0, 8, 2):
                u = add_f(rises[p], rises[(p + 2) % 8])
                d = rises[p + 1]
                octets[half] = mark32(octets[half], at_least_f(rises[p], splat_f(0)),
                                      splat32(1 << p))
                passes = at_least_f(muladd_f(u, high, d), muladd_f(u, low, splat_f(-7e-6)))
                octets[half] = mark32(octets[half], passes, splat32(2 << p))
        store(wide_octets + i * SHORTS, in_order(pack32(octets[0], octets[1])))
    for i in range(n):
        bits[i] = <uint8_t>wide_octets[i]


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
table.compare_unit_circle_integers = compare_unit_circle_integers
table.compare_unit_circle_skimage = compare_unit_circle_skimage
