"""The commonest case of all: 8 neighbours at radius 1, in an 8-bit range.

All eight blocks lie in one 3x3 square and hold the centre, so nine loads serve them all. With
u the sum of the differences at a corner's two sides and d the corner's own, the excess is
70711 x (29289 u + 70711 d), and 70711 / 29289 is 2 + 27148.3 / 2^16. In 16 bits that has the
right sign for every u and d.
"""

from libc.math cimport ceil, floor
from libc.stdint cimport int16_t, int32_t, uint16_t

from .table cimport BLOCK, RUN, Rule, Run


cdef enum Doubts:
    NO_DOUBTS
    TIES  # scikit-image may round one down, unless its block is flat
    NEAR_THRESHOLD

cdef struct Limits:
    # In sixteenths: what a side's difference and a corner's sum must reach, and the least that may.
    int16_t side, corner, doubtful_corner

cdef struct Square:
    # Each neighbour less the centre, in sixteenths.
    int16_t east, north_east, north, north_west, west, south_west, south, south_east

cdef struct Corners:
    int16_t ne, nw, sw, se


cdef inline Square square_at(const uint16_t* centre, Py_ssize_t pitch) noexcept nogil:
    cdef const uint16_t* middle = centre - 1
    cdef const uint16_t* upper = middle - pitch
    cdef const uint16_t* lower = middle + pitch
    cdef int16_t level = middle[1] >> 4
    return Square(
        (middle[2] >> 4) - level, (upper[2] >> 4) - level, (upper[1] >> 4) - level,
        (upper[0] >> 4) - level, (middle[0] >> 4) - level, (lower[0] >> 4) - level,
        (lower[1] >> 4) - level, (lower[2] >> 4) - level,
    )


cdef inline int16_t clamped(double value) noexcept nogil:
    return <int16_t>max(min(value, 30000), -30000)


cdef inline int16_t corner_sum(int16_t side, int16_t corner, int16_t next_side) noexcept nogil:
    return side + next_side + corner + corner + <int16_t>((<int32_t>corner * 27148) >> 16)


cdef inline Corners corner_sums(Square s) noexcept nogil:
    return Corners(
        corner_sum(s.east, s.north_east, s.north), corner_sum(s.north, s.north_west, s.west),
        corner_sum(s.west, s.south_west, s.south), corner_sum(s.south, s.south_east, s.east),
    )


cdef inline uint16_t reaches(int16_t value, int16_t limit, uint16_t bit) noexcept nogil:
    return bit & -<uint16_t>(value >= limit)


cdef inline uint16_t uneven_tie(int16_t total, int16_t side, uint16_t bit) noexcept nogil:
    return bit & -<uint16_t>(total == 0) & -<uint16_t>(side != 0)


cdef inline uint16_t corners_reach(Corners c, int16_t limit) noexcept nogil:
    return (reaches(c.ne, limit, 2) | reaches(c.nw, limit, 8) | reaches(c.sw, limit, 32)
            | reaches(c.se, limit, 128))


cdef inline void pass_square(
    const Run* run, Limits limits, Doubts kind, uint16_t* bits, uint16_t* doubts
) noexcept nogil:
    cdef uint16_t sure[BLOCK]
    cdef uint16_t doubt[BLOCK]
    cdef const uint16_t* row
    cdef Square s
    cdef Corners c
    cdef Py_ssize_t piece, i, pitch = run.pitch
    cdef uint16_t corners
    for piece in range(run.length // BLOCK):
        row = run.levels + piece * BLOCK
        for i in range(BLOCK):
            s = square_at(row + i, pitch)
            c = corner_sums(s)
            corners = corners_reach(c, limits.corner)
            sure[i] = (corners | reaches(s.east, limits.side, 1) | reaches(s.north, limits.side, 4)
                       | reaches(s.west, limits.side, 16) | reaches(s.south, limits.side, 64))
            if kind == TIES:
                doubt[i] = (uneven_tie(c.ne, s.east, 2) | uneven_tie(c.nw, s.west, 8)
                            | uneven_tie(c.sw, s.west, 32) | uneven_tie(c.se, s.east, 128))
            elif kind == NEAR_THRESHOLD:
                doubt[i] = corners ^ corners_reach(c, limits.doubtful_corner)
        for i in range(BLOCK):
            bits[piece * BLOCK + i] = sure[i]
        if kind != NO_DOUBTS:
            for i in range(BLOCK):
                doubts[piece * BLOCK + i] = doubt[i]


cdef bint pass_unit_circle(
    const Run* run, Rule rule, double threshold, uint16_t* bits, uint16_t* doubts
) noexcept nogil:
    """A first pass on levels whose shift is 8. False means it was exact, and wrote no doubts."""
    cdef double needed = threshold * 16 / (70711.0 * 29289)
    cdef Limits limits = Limits(0, 0, 0)
    if threshold != 0:  # a corner's sum is up to 1.05 too low, or 0.05 too high
        limits.side = clamped(ceil(ceil(threshold) * 16 / 1e10))
        limits.corner = clamped(ceil(needed + 0.05))
        limits.doubtful_corner = clamped(floor(needed - 0.05))
        pass_square(run, limits, NEAR_THRESHOLD, bits, doubts)
    elif rule == Rule.SKIMAGE:
        pass_square(run, limits, TIES, bits, doubts)
    else:
        pass_square(run, limits, NO_DOUBTS, bits, doubts)
        return False
    return True


cdef inline int16_t negated_if(int16_t value, int16_t negative) noexcept nogil:
    return (value ^ (negative >> 15)) - (negative >> 15)


cdef void unit_circle_distance(const Run* run, double* out) noexcept nogil:
    """What `distance` gives. With each corner's sign known, its u and d are added up apart."""
    cdef int16_t sides[RUN]
    cdef int16_t all_u[RUN]
    cdef int16_t all_d[RUN]
    cdef Square s
    cdef Corners c
    cdef const uint16_t* levels = run.levels
    cdef Py_ssize_t i, pitch = run.pitch, n = run.length
    for i in range(n):
        s = square_at(levels + i, pitch)
        c = corner_sums(s)
        sides[i] = (negated_if(s.east, s.east) + negated_if(s.north, s.north)
                    + negated_if(s.west, s.west) + negated_if(s.south, s.south))
        all_u[i] = (negated_if(s.east + s.north, c.ne) + negated_if(s.north + s.west, c.nw)
                    + negated_if(s.west + s.south, c.sw) + negated_if(s.south + s.east, c.se))
        all_d[i] = (negated_if(s.north_east, c.ne) + negated_if(s.north_west, c.nw)
                    + negated_if(s.south_west, c.sw) + negated_if(s.south_east, c.se))
    for i in range(n):
        out[i] = (1e10 / 16 * sides[i]
                  + 70711.0 / 16 * <int32_t>(29289 * all_u[i] + 70711 * all_d[i]))


table.pass_unit_circle = pass_unit_circle
table.unit_circle_distance = unit_circle_distance
