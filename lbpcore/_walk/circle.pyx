"""Operators that sample neighbours around each pixel."""

from libc.math cimport ceil, isfinite
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    GROUP,
    GROUP_BYTES,
    OCTET,
    QUICK_CUTS,
    Comparison,
    Keys,
    Rule,
    Run,
    Side,
    Tap,
    Total,
    ceil_div,
    is_small_integer,
    item_size,
    whole_blocks,
)

from .forms cimport (
    FixedPoint,
    Integers,
    Ties,
    doubles_of,
    extent_of,
    fixed_point_of,
    integers_of,
    pixels_of,
    positions_of,
    shifted_floats_of,
)
from .mapping cimport Mapper
from .operators cimport Layer, Operator
from .taps cimport Taps
from .tile cimport Tile

from .forms import AS_FIXED_POINT, AS_SHIFTED_FLOATS, POSITIONS

SIDES = {"above": Side.ABOVE, "below": Side.BELOW}

cdef enum Progress:  # how far a first pass got with a group of taps
    NOT_COMPARED, HAS_NEAR_TIES, SETTLED


cdef class Circle(Operator):
    """The base of operators that sample neighbours at (row, column) offsets.

    `cost_each` is the cost of one neighbour. With `skimage`, samples are rounded as scikit-image
    rounds them.
    """

    cdef Taps taps
    cdef Rule rule
    cdef bint near_centre  # whether `flag_first_row_and_column` has anything to flag

    def __init__(self, offsets, window, Py_ssize_t n_bins, double cost_each, bint skimage):
        super().__init__(window, n_bins, cost_each * len(offsets))
        self.taps = Taps(offsets, window[0])
        self.rule = Rule.SKIMAGE if skimage else Rule.EXACT
        self.near_centre = skimage and ((offsets > 0) & (offsets < 0.5)).any()

    cdef Rule quickest_rule(self, Tile tile) noexcept nogil:
        """Choose the rule that gives this operator's samples in the fewest operations."""
        return Rule.INTEGER if self.rule == Rule.EXACT and is_small_integer(
            tile.kind
        ) else self.rule

    cdef void compare(
        self, Tile tile, const Run* run, int first, Side side, double threshold, uint8_t* bits
    ) noexcept nogil:
        """Set the octets of the group of taps that starts at `first`.

        A bit is 1 where 1e10 x (sample - centre) lies on that `side` by at least the `threshold`.
        """
        cdef const Tap* taps = self.taps.each + first
        cdef int count = min(GROUP, self.taps.count - first)
        cdef Comparison comparison = Comparison(side, self.rule, threshold)
        cdef Progress progress = NOT_COMPARED
        if self.taps.all_inside:
            progress = (self.pass_bytes(tile, run, taps, count, &comparison, bits)
                        or self.pass_wide_square(tile, run, &comparison, bits)
                        or self.pass_fixed_point(tile, run, taps, count, &comparison, bits))
        if progress == NOT_COMPARED:
            clear_octets(bits, count, run.length)
            kernels.compare(taps, (1ULL << count) - 1, doubles_of(tile) + run.first, run,
                            self.quickest_rule(tile), &comparison, bits)
        elif progress == HAS_NEAR_TIES:
            self.settle_near_ties(tile, run, taps, count, &comparison, tile.scratch.near_ties, bits)

    cdef void settle_near_ties(
        self, Tile tile, const Run* run, const Tap* taps, int count, const Comparison* comparison,
        uint8_t* near_ties, uint8_t* bits,
    ) noexcept nogil:
        """Take the second look at `count` taps, and correct their `bits`."""
        cdef unsigned dense
        cdef int k
        if self.near_centre:
            flag_first_row_and_column(taps, count, run, near_ties)
        for k in range(ceil_div(count, 8)):
            if not kernels.count_flags(near_ties + k * OCTET, run.length):
                continue
            dense = kernels.second_look(
                taps + 8 * k, pixels_of(tile, run, self.rule == Rule.EXACT), run, comparison,
                near_ties + k * OCTET, bits + k * OCTET,
            )
            if dense:
                kernels.compare(taps + 8 * k, dense, doubles_of(tile) + run.first, run,
                                self.quickest_rule(tile), comparison, bits + k * OCTET)

    cdef Progress pass_bytes(
        self, Tile tile, const Run* run, const Tap* taps, int count, const Comparison* comparison,
        uint8_t* bits,
    ) noexcept nogil:
        """Compare with the kernels for an 8-bit range, if there is one for these taps."""
        if integers_of(tile).size != 1:
            return NOT_COMPARED
        cdef const uint8_t* centres = <const uint8_t*>integers_of(tile).data + run.first
        cdef bint is_plain = comparison.threshold == 0 and comparison.side == Side.ABOVE
        if is_plain and self.taps.on_pixels:
            kernels.compare_bytes(taps, count, centres, run.pitch, run.length, bits)
            return SETTLED
        if not self.taps.are_unit_circle:
            return NOT_COMPARED
        if is_plain and self.rule == Rule.EXACT:
            kernels.compare_unit_circle(centres, run.pitch, run.length, bits, NULL)
            return SETTLED
        if is_plain:
            kernels.compare_unit_circle(centres, run.pitch, run.length, bits,
                                        tile.scratch.near_ties)
        elif 0 < comparison.threshold <= 255e10:
            kernels.exceed_unit_circle(centres, run, comparison, bits, tile.scratch.near_ties)
        else:
            return NOT_COMPARED
        return HAS_NEAR_TIES

    cdef Progress pass_wide_square(
        self, Tile tile, const Run* run, const Comparison* comparison, uint8_t* bits
    ) noexcept nogil:
        """Compare (8, 1) with no threshold, on pixels that do not fit in a byte."""
        if not self.taps.are_unit_circle or comparison.threshold or comparison.side != Side.ABOVE:
            return NOT_COMPARED
        cdef const Integers* integers = integers_of(tile)
        if integers.size and self.rule == Rule.SKIMAGE:  # the first pass in fixed point is quicker
            return NOT_COMPARED
        if integers.size:
            if kernels.compare_unit_circle_shorts(
                <const uint16_t*>integers.data + run.first, integers.extent.span, run, bits,
                tile.scratch.near_ties,
            ):
                return HAS_NEAR_TIES
        elif self.rule == Rule.SKIMAGE:
            kernels.compare_unit_circle_skimage(self.taps.each, doubles_of(tile) + run.first, run,
                                                bits)
        else:
            kernels.compare_unit_circle_doubles(doubles_of(tile) + run.first, run.pitch, run.length,
                                                bits)
        return SETTLED

    cdef Progress pass_fixed_point(
        self, Tile tile, const Run* run, const Tap* taps, int count, const Comparison* comparison,
        uint8_t* bits,
    ) noexcept nogil:
        """Make the first pass in 16-bit fixed point, if the tile's pixels have such a form."""
        # scikit-image blends equal pixels exactly only if their float64 form ends in a 0 bit.
        cdef Ties ties = Ties.ANYWHERE
        if self.rule == Rule.SKIMAGE and item_size(tile.kind) == 8:
            ties = Ties.ON_PIXELS
        cdef const FixedPoint* point = fixed_point_of(
            tile, self.taps.error, Ties.NOWHERE if comparison.threshold else ties
        )
        cdef double scaled = comparison.threshold / 1e10 * point.gain
        cdef int64_t threshold
        if not point.gain or self.rule == Rule.SKIMAGE and max(run.top, run.left) >> 31:
            return NOT_COMPARED
        if scaled > 65600:  # beyond the tile's whole range
            clear_octets(bits, count, run.length)
            return SETTLED
        if point.lossless:  # an excess is whole, so the fewest units that reach it are known
            threshold = <int64_t>ceil(comparison.threshold) * <int64_t>point.gain
            threshold = (threshold + 9_999_999_999LL) // 10_000_000_000LL
        else:
            threshold = max(<int64_t>ceil(scaled), <int64_t>(comparison.threshold > 0))
        if threshold > 65535:
            return NOT_COMPARED
        kernels.compare_fixed(taps, count, &point.fixed, run, comparison.side, threshold,
                              tile.scratch.blends, bits, tile.scratch.near_ties)
        return HAS_NEAR_TIES


cdef void clear_octets(uint8_t* bits, int count, Py_ssize_t n) noexcept nogil:
    cdef int k
    for k in range(ceil_div(count, 8)):
        memset(bits + k * OCTET, 0, n)


cdef void flag_first_row_and_column(
    const Tap* taps, int count, const Run* run, uint8_t* near_ties
) noexcept nogil:
    """Flag as near ties the samples whose two weights in scikit-image may not add up to 1.

    That takes a position between 0 and 0.5. Anywhere else it blends equal pixels exactly.
    """
    cdef Py_ssize_t x
    cdef int p
    for p in range(count):
        if run.top == 0 and 0 < taps[p].row < 0.5:
            for x in range(min(run.pitch - run.start, run.length)):
                near_ties[p // 8 * OCTET + x] |= 1 << p % 8
        x = (run.pitch - run.start % run.pitch) % run.pitch
        while run.left == 0 and 0 < taps[p].col < 0.5 and x < run.length:
            near_ties[p // 8 * OCTET + x] |= 1 << p % 8
            x += run.pitch


cdef class Variance(Circle):
    """The variance of the samples."""

    def __init__(self, offsets, window, *, bint skimage=False):
        super().__init__(offsets, window, 0, 0.12, skimage)
        self.forms |= AS_SHIFTED_FLOATS

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        kernels.variance(self.taps.each, self.taps.count, doubles_of(tile) + run.first, run,
                         self.quickest_rule(tile), <double*>out)

    cdef bint bin_quickly(
        self, Tile tile, const Run* run, const double* cuts, int n_cuts, uint8_t* out
    ) noexcept nogil:
        # With more taps the error bound is too wide, and with other spans float32 is too short.
        if n_cuts > QUICK_CUTS or self.taps.count > 64:
            return False
        cdef double span = extent_of(tile).span
        if not (span == 0 or 1e-10 < span < 1e15):
            return False
        kernels.bin_variance(self.taps.each, self.taps.count, shifted_floats_of(tile) + run.first,
                             span, pixels_of(tile, run, True), run, cuts, n_cuts, out)
        return True


cdef class DistanceFromCentre(Circle):
    """A reduction of 1e10 x |sample - centre|, over all the taps."""

    def __init__(self, offsets, window):
        super().__init__(offsets, window, 0, 0.08, False)
        self.forms |= AS_FIXED_POINT

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        kernels.sum_magnitudes(self.taps.each, self.taps.count, doubles_of(tile) + run.first, run,
                               self.quickest_rule(tile), <double*>out)

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        """Add the kept pixels' magnitudes to the total. Bytes can do that in integers."""
        cdef int64_t infinities = total.infinities
        cdef int group, first
        if integers_of(tile).size != 1:
            Operator.add_up(self, tile, run, keep, total)
            if total.infinities > infinities:
                total.infinities = infinities
                self.add_overflows(tile, run, keep, total)
            return
        for group in range(ceil_div(self.taps.count, GROUP)):
            first = group * GROUP
            self.compare(tile, run, first, Side.ABOVE, 0, tile.scratch.bits)
            kernels.add_magnitudes(
                self.taps.each + first, min(GROUP, self.taps.count - first),
                <const uint8_t*>integers_of(tile).data + run.first, tile.scratch.bits, keep, run,
                total,
            )

    cdef void add_overflows(
        self, Tile tile, const Run* run, const uint8_t* keep, Total* total
    ) noexcept nogil:
        """Add the kept pixels whose sum over the taps overflows, one tap at a time."""
        cdef double* values = tile.scratch.values
        cdef uint8_t* overflows = tile.scratch.near_ties
        cdef Py_ssize_t i
        self.compute(tile, run, values)
        for i in range(run.length):
            overflows[i] = keep[i] and not isfinite(values[i])
        for i in range(self.taps.count):
            kernels.sum_magnitudes(self.taps.each + i, 1, doubles_of(tile) + run.first, run,
                                   self.rule, values)
            kernels.add_values(values, overflows, run.length, total)

    cdef double conclude(self, const Total* total) noexcept nogil:
        return kernels.mean(total, self.taps.count)


cdef class Pattern(Circle):
    """A bit for each sample that is at least `threshold` to one side of the centre, as a code."""

    cdef double threshold
    cdef Side side
    cdef Mapper mapper

    def __init__(
        self, offsets, window, Mapper mapper, *, threshold=0.0, side="above", bint skimage=False
    ):
        super().__init__(offsets, window, mapper.n_bins, 0.05, skimage)
        self.mapper = mapper
        self.side = SIDES[side]
        self.threshold = 1e10 * threshold
        self.forms |= AS_FIXED_POINT
        if self.taps.are_unit_circle or self.taps.on_pixels:
            self.cost /= 3

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef double threshold = self.threshold
        cdef int group
        if self.mapper.keeps_octet:
            self.compare(tile, run, 0, self.side, threshold, <uint8_t*>out)
            return
        for group in range(ceil_div(self.taps.count, GROUP)):
            self.compare(tile, run, group * GROUP, self.side, threshold, tile.scratch.bits)
            self.mapper.map_group(tile.scratch.bits, group * GROUP, run.length, tile.scratch, out)

    cdef bint read_in_place(
        self, const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* out
    ) noexcept nogil:
        """Code the caller's own bytes, if one kernel gives the whole code with no second look."""
        if not self.mapper.keeps_octet or self.side != Side.ABOVE or self.threshold:
            return False
        if self.taps.on_pixels:
            kernels.compare_bytes(self.taps.each, self.taps.count, centres, pitch, n, out)
        elif self.taps.are_unit_circle and self.rule == Rule.EXACT:
            kernels.compare_unit_circle(centres, pitch, n, out, NULL)
        else:
            return False
        return True


cdef enum:  # CLBP's layers. The last is followed by one for each further tap.
    SUMS_LAYER, POSITIONS_LAYER, SIGNS_LAYER, KEYS_LAYER


cdef class SignAndMagnitude(Circle):
    """CLBP's joint code of two patterns.

    One has the samples that are at least the centre. The other has those whose distance from the
    centre is at least the mean of that distance.
    """

    cdef Mapper mapper

    def __init__(self, offsets, window, Mapper mapper):
        super().__init__(offsets, window, mapper.n_bins**2, 0.1, False)
        self.mapper = mapper
        self.reductions = [DistanceFromCentre(offsets, window)]
        self.forms |= AS_FIXED_POINT | POSITIONS
        if self.taps.count <= GROUP:
            self.n_layers = KEYS_LAYER + self.taps.count
            self.layer_bytes = 8 + 4 + mapper.size + 2 * self.taps.count
            self.has_slow_layers = True

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef uint8_t* bits = tile.scratch.bits
        cdef int group, k
        for group in range(ceil_div(self.taps.count, GROUP)):
            if not self.compare_both(tile, run, group * GROUP, bits):
                self.compare(tile, run, group * GROUP, Side.EITHER, tile.means[0], bits)
                self.compare(tile, run, group * GROUP, Side.ABOVE, 0, bits + GROUP_BYTES)
            for k in range(2):
                self.mapper.map_group(bits + k * GROUP_BYTES, group * GROUP, run.length,
                                      tile.scratch, tile.scratch.halves[k], k)
        self.join(tile.scratch.halves[1], tile.scratch.halves[0], run.length, out)

    cdef void join(
        self, const void* signs, const void* magnitudes, Py_ssize_t n, void* out
    ) noexcept nogil:
        kernels.join(signs, self.mapper.size, 0, n, out, self.size)
        kernels.join(magnitudes, self.mapper.size, self.mapper.n_bins, n, out, self.size)

    cdef Keys keys_in(self, Tile tile, const Layer* layers, Py_ssize_t start) noexcept nogil:
        """Describe the keys in some layers, from `start` on."""
        cdef Keys keys
        cdef int p
        keys.taps = self.taps.each
        keys.count = self.taps.count
        keys.pixels = doubles_of(tile) + tile.first_centre
        keys.ceiling = 1e10 * extent_of(tile).span
        for p in range(keys.count):
            keys.of_tap[p] = <int16_t*>layers[KEYS_LAYER + p].items + start
        return keys

    cdef bint prepare(self, Tile tile, char* room, Py_ssize_t stride, Layer* layers) noexcept nogil:
        if not extent_of(tile).span < 1e290:  # The sum over the taps could overflow.
            return False
        cdef double* sums = <double*>room
        cdef char* signs = room + 8 * stride
        cdef int p, size = self.mapper.size
        layers[<int>SUMS_LAYER] = Layer(<char*>sums, 8)
        layers[<int>POSITIONS_LAYER] = Layer(<char*>positions_of(tile), 4)
        layers[<int>SIGNS_LAYER] = Layer(signs, size)
        for p in range(self.taps.count):
            layers[KEYS_LAYER + p] = Layer(signs + (size + 2 * p) * stride, 2)
        cdef Keys keys = self.keys_in(tile, layers, 0)
        cdef Run run = tile.run_from(0)
        while run.length:
            kernels.make_keys(&keys, &run, self.quickest_rule(tile), sums + run.start)
            self.compare(tile, &run, 0, Side.ABOVE, 0, tile.scratch.bits)
            self.mapper.map_group(tile.scratch.bits, 0, run.length, tile.scratch,
                                  signs + run.start * size)
            run = tile.run_from(run.start + run.length)
        return True

    cdef void finish(
        self, Tile tile, const Layer* layers, Py_ssize_t start, Py_ssize_t n, void* out
    ) noexcept nogil:
        cdef Keys keys = self.keys_in(tile, layers, start)
        cdef void* magnitudes = tile.scratch.halves[0]
        kernels.compare_keys(&keys, <const int32_t*>layers[<int>POSITIONS_LAYER].items + start,
                             tile.pitch, tile.means[0], n, tile.scratch.bits)
        self.mapper.map_group(tile.scratch.bits, 0, whole_blocks(n), tile.scratch, magnitudes)
        self.join(layers[<int>SIGNS_LAYER].items + start * self.mapper.size, magnitudes,
                  whole_blocks(n), out)

    cdef bint compare_both(
        self, Tile tile, const Run* run, int first, uint8_t* bits
    ) noexcept nogil:
        """Set both patterns' octets from one sampling. False means that it takes two."""
        cdef const Tap* taps = self.taps.each + first
        cdef int count = min(GROUP, self.taps.count - first)
        cdef Comparison comparison = Comparison(Side.MAGNITUDE_AND_SIGN, self.rule, tile.means[0])
        cdef int size = integers_of(tile).size
        if not size or not comparison.threshold or (size == 1 and self.taps.are_unit_circle):
            return False
        if self.pass_fixed_point(tile, run, taps, count, &comparison, bits) != HAS_NEAR_TIES:
            return False
        comparison.side = Side.EITHER
        self.settle_near_ties(tile, run, taps, count, &comparison, tile.scratch.near_ties, bits)
        comparison = Comparison(Side.ABOVE, self.rule, 0)
        self.settle_near_ties(tile, run, taps, count, &comparison,
                              tile.scratch.near_ties + GROUP_BYTES, bits + GROUP_BYTES)
        return True
