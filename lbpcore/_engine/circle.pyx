"""Operators that sample neighbours around each pixel."""

from libc.math cimport INFINITY, fabs, floor, isfinite, llrint, nextafter
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport WORD, Rule, Run, Tap, Uniformity, parts

from .mapping cimport Labelling, label_word
from .operators cimport Operator
from .tile cimport Tile

import numpy as np

from lbpcore._engine.mapping import LABELLINGS


cdef enum Side:
    ABOVE, BELOW, EITHER

UNIT_CIRCLE = [
    (0, 1), (-0.70711, 0.70711), (-1, 0), (-0.70711, -0.70711),
    (0, -1), (0.70711, -0.70711), (1, 0), (0.70711, 0.70711),
]
SIDES = {"above": ABOVE, "below": BELOW, "either": EITHER}


cdef void set_tap(Tap* tap, double row, double col) noexcept:
    """Describe the neighbour at an offset of five decimals; one that is not finite is outside."""
    cdef int64_t unit = 100_000, down, right
    cdef int k
    tap.outside = not (isfinite(row) and isfinite(col))
    if tap.outside:
        return
    tap.row, tap.col, tap.top, tap.left = row, col, <Py_ssize_t>floor(row), <Py_ssize_t>floor(col)
    down, right = llrint(row * unit) - tap.top * unit, llrint(col * unit) - tap.left * unit
    tap.down, tap.right = down != 0, right != 0
    tap.slack = 4  # each product loses under a level; modulo 2^16, the loop adds the lost weight
    for k in range(4):
        tap.weights[k] = (down if k & 2 else unit - down) * (right if k & 1 else unit - right)
        tap.shares[k] = tap.weights[k] / 1e10
        # The quarter keeps it below scikit-image's weight too, however that rounds.
        tap.coarse[k] = <uint16_t>max(tap.weights[k] * 65536 / 1e10 - 0.25, 0)
        tap.slack -= tap.coarse[k]


cdef class Circle(Operator):
    """Neighbours at (row, column) offsets, sampled exactly or as scikit-image rounds them."""

    cdef uint8_t[::1] storage
    cdef Tap* taps
    cdef int P
    cdef Rule rule
    cdef bint unit_circle

    def __init__(
        self, const double[:, :] offsets, halo, border, *, bint skimage=False,
        Py_ssize_t n_bins=0, Operator survey=None,
    ):
        self.P, self.rule = offsets.shape[0], Rule.SKIMAGE if skimage else Rule.EXACT
        super().__init__(halo, border, n_bins, 0.25 * self.P, survey)
        self.storage = np.zeros(self.P * sizeof(Tap), np.uint8)
        self.taps = <Tap*>&self.storage[0]
        self.unit_circle = np.array_equal(offsets, UNIT_CIRCLE)
        cdef int p
        for p in range(self.P):
            set_tap(&self.taps[p], offsets[p, 0], offsets[p, 1])
            if abs(self.taps[p].row) > halo[0] or abs(self.taps[p].col) > halo[1]:
                raise ValueError("a neighbour lies beyond the halo")


cdef class Variance(Circle):
    """The variance of the samples."""

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        tile.read_doubles(run)
        kernels.variance(self.taps, self.P, run, self.rule, <double*>out)


cdef class Distance(Circle):
    """The sum of 1e10 x |sample - centre|."""

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        if self.unit_circle and tile.read_levels(run) and run.scale.shift == 8:
            kernels.unit_circle_distance(run, <double*>out)
        else:
            tile.read_doubles(run)
            kernels.distance(self.taps, self.P, run, <double*>out)


cdef class Pattern(Circle):
    """A bit for each sample that is at least `threshold` to one side of the centre.

    `labelling` makes a code of the bits, and `table`, if given, is then indexed by it.
    A threshold of None is the mean of |sample - centre| over the image.
    """

    cdef double threshold
    cdef Side side
    cdef Labelling labelling
    cdef const uint32_t[::1] table
    cdef bint has_table, all_inside, near_centre

    def __init__(
        self, offsets, halo, border, Py_ssize_t n_bins, labelling, table=None, *, threshold=0.0,
        side="above", bint skimage=False,
    ):
        survey = Distance(offsets, halo, border) if threshold is None else None
        super().__init__(offsets, halo, border, skimage=skimage, n_bins=n_bins, survey=survey)
        self.threshold = 1e10 * (threshold or 0)
        self.side, self.labelling = SIDES[side], LABELLINGS[labelling]
        self.table, self.has_table = table, table is not None
        self.all_inside = np.isfinite(offsets).all()
        self.near_centre = skimage and ((offsets > 0) & (offsets < 0.5)).any()

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        cdef uint32_t* codes = <uint32_t*>out
        cdef uint16_t* bits = tile.scratch.bits
        cdef Uniformity* state = &tile.scratch.uniformity
        cdef int piece, first
        if self.has_table and self.P <= WORD:
            self.word(tile, run, 0, self.P, bits)
            kernels.look_up_word(bits, &self.table[0], run.length, codes)
            return
        for piece in range(parts(self.P, WORD)):
            first = piece * WORD
            self.word(tile, run, first, min(WORD, self.P - first), bits)
            label_word(self.labelling, self.P, first, bits, run.length, state, codes)
        if self.has_table:
            kernels.look_up(&self.table[0], run.length, codes)

    cdef void word(self, Tile tile, Run* run, int first, int count, uint16_t* bits) noexcept nogil:
        cdef uint16_t* not_below = tile.scratch.other_bits
        cdef double threshold = self.threshold if self.survey is None else tile.parameter / self.P
        if self.side == BELOW:
            memset(bits, 0, run.length * sizeof(uint16_t))
        else:
            self.at_least(tile, run, self.taps + first, count, threshold, bits)
        if self.side != ABOVE:
            threshold = nextafter(-threshold, INFINITY)
            self.at_least(tile, run, self.taps + first, count, threshold, not_below)
            kernels.merge_sides(bits, not_below, (1 << count) - 1, run.length)

    cdef void at_least(
        self, Tile tile, Run* run, const Tap* taps, int count, double threshold, uint16_t* bits
    ) noexcept nogil:
        cdef uint16_t* doubts = <uint16_t*>tile.scratch.doubts
        cdef unsigned crowded = 0, every_tap = (1 << count) - 1
        if self.unit_circle and tile.read_levels(run) and run.scale.shift == 8:
            if not kernels.pass_unit_circle(run, self.rule, threshold, bits, doubts):
                return
        elif self.all_inside and tile.read_levels(run):
            tile.read_minima(run)
            kernels.pass_levels(taps, count, run, threshold, bits, doubts)
        elif self.all_inside and tile.read_minima(run) + fabs(threshold) < 1e37:  # and not NaN
            kernels.pass_singles(taps, count, run, threshold, bits, doubts)
        else:
            memset(bits, 0, run.length * sizeof(uint16_t))
            tile.read_doubles(run)
            kernels.compare(taps, every_tap, run, self.rule, threshold, bits)
            return

        if self.near_centre:
            doubt_first_row_and_column(taps, count, run, doubts)
        cdef Py_ssize_t doubtful = kernels.count_doubtful(doubts, run.length, every_tap)
        if doubtful > run.length // 4:
            crowded = kernels.take_crowded(doubts, run.length, count)
        if crowded or doubtful and not (run.levels or run.lossless):
            tile.read_doubles(run)
        if crowded:
            kernels.compare(taps, crowded, run, self.rule, threshold, bits)
        if doubtful:
            kernels.second_look(taps, run, self.rule, threshold, doubts, bits)


cdef void doubt_first_row_and_column(
    const Tap* taps, int count, const Run* run, uint16_t* doubts
) noexcept nogil:
    """Doubt the samples for which scikit-image's two weights may not add up to 1.

    That takes a position between 0 and 0.5. Anywhere else it blends equal pixels exactly, provided
    that their float64 form ends in a 0 bit, as it does wherever a first pass trusts a tie.
    """
    cdef uint16_t in_row = 0, in_column = 0
    cdef Py_ssize_t x
    cdef int p
    for p in range(count):
        in_row |= (0 < taps[p].row < 0.5) << p
        in_column |= (0 < taps[p].col < 0.5) << p
    if run.top == 0:
        for x in range(min(run.pitch - run.start, run.length)):
            doubts[x] |= in_row
    x = (run.pitch - run.start % run.pitch) % run.pitch
    while run.left == 0 and x < run.length:
        doubts[x] |= in_column
        x += run.pitch
