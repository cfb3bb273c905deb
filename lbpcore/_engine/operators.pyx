"""What an operator is, and the ones that need no neighbours of their own."""

from libc.math cimport ceil
from libc.stdint cimport uint32_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport PixelType, ScaleSigns

from .forms cimport doubles_of, pixels_of

import numpy as np

from .forms import PIXELS
from .planes import BORDERS


cdef class Operator:
    """Turns a run of centres into codes or, if `n_bins` is 0, float64 values.

    window
        Its halo and its border, each for rows and for columns.
    cost
        A rough guess at its nanoseconds a pixel.
    forms
        The makers of the forms that it reads, by name.
    reductions
        Operators whose means over the image it finds in `tile.means`.
    key
        Reductions with one key and window are taken once.
    prefilters
        What the image goes through before it gets here, in order.
    """

    def __init__(self, window, Py_ssize_t n_bins, double cost):
        self.window = halo, border = tuple(window[0]), tuple(window[1])
        self.halo, self.border = halo, [BORDERS.index(name) for name in border]
        self.n_bins, self.size, self.cost = n_bins, size_for(n_bins), cost
        self.forms, self.reductions, self.key, self.prefilters = dict(PIXELS), [], object(), ()

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        pass

    cdef bint read_in_place(
        self, const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* out
    ) noexcept nogil:
        """Code exactly n of the caller's own bytes, at least BLOCK. False means that it cannot."""
        return False

    cdef bint bin_quickly(
        self, Tile tile, const Run* run, const double* cuts, int n_cuts, uint8_t* out
    ) noexcept nogil:
        """Count the cuts at or below each value by a first pass. False means that it has none."""
        return False

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        """As a reduction: add the values that are kept."""
        self.compute(tile, run, tile.scratch.values)
        kernels.add_values(tile.scratch.values, keep, run.length, total)

    cdef double conclude(self, const Total* total) noexcept nogil:
        """As a reduction: what the whole image's total comes to."""
        return kernels.mean(total, 1)


cdef class Centre(Operator):
    """The pixel itself, wherever an operator with this window has a code."""

    def __init__(self, window):
        super().__init__(window, 0, 0.1)
        self.key = type(self)

    cdef Pixels pixels(self, Tile tile, const Run* run) noexcept nogil:
        return pixels_of(tile, run, False)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef Pixels pixels = self.pixels(tile, run)
        if pixels.bytes:
            kernels.to_doubles(pixels.bytes, PixelType.UINT8, run.length, <double*>out)
        else:
            kernels.pick(<const char*>pixels.doubles, 8, 8, run.length, <char*>out)

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        cdef Pixels pixels = self.pixels(tile, run)
        if pixels.bytes:
            kernels.add_bytes(pixels.bytes, keep, run.length, total)
        else:
            Operator.add_up(self, tile, run, keep, total)


cdef class Derived(Operator):
    """Codes made of another operator's values."""

    cdef Operator values

    def __init__(self, Operator values, Py_ssize_t n_bins, double cost):
        super().__init__(values.window, n_bins, values.cost + cost)
        self.values, self.forms = values, values.forms


cdef class AboveMean(Derived):
    """1 where a pixel is at least the image's mean."""

    def __init__(self, Centre values):
        super().__init__(values, 2, 0.1)
        self.reductions = [values]

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef Pixels pixels = (<Centre>self.values).pixels(tile, run)
        cdef int least
        if pixels.bytes:
            least = <int>ceil(tile.means[0])
            kernels.bytes_reach(pixels.bytes, least, run.length, <uint8_t*>out)
        else:
            kernels.quantise(pixels.doubles, tile.means, 2, run.length, out, 1)


cdef class Quantised(Derived):
    """The number of cuts at or below a value."""

    cdef double[::1] cuts

    def __init__(self, Operator values, cuts):
        super().__init__(values, len(cuts) + 1, 0.5)
        padded = np.full(1 << len(cuts).bit_length(), np.nan)
        padded[:len(cuts)] = cuts
        self.cuts = padded

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef double* values = tile.scratch.values
        if not self.values.bin_quickly(tile, run, &self.cuts[0], self.n_bins - 1, <uint8_t*>out):
            self.values.compute(tile, run, values)
            kernels.quantise(values, &self.cuts[0], self.cuts.shape[0], run.length, out, self.size)


cdef class Logarithmic(Derived):
    """A value's exponent and some more of its bits: bins of nearly equal relative width.

    Sizes lie from 2^low up to 2^high, except that bin 0 takes all the smaller ones.
    """

    cdef int bits
    cdef uint32_t lowest

    def __init__(self, Operator values, int more_bits, int low=-1023, int high=1025):
        super().__init__(values, (high - low) << more_bits, 0.5)
        self.bits, self.lowest = 11 + more_bits, (low + 1023) << more_bits

    def lower_edges(self, codes):
        edges = ((codes.astype(np.int64) + self.lowest) << (63 - self.bits)).view(np.float64)
        return np.where(codes, edges, 0)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        self.values.compute(tile, run, tile.scratch.values)
        kernels.leading_bits(tile.scratch.values, self.bits, self.lowest, run.length,
                             tile.scratch.patterns)
        kernels.join(tile.scratch.patterns, 4, 0, run.length, out, self.size)


cdef class ScaleCheck(Operator):
    """A reduction that concludes 0, unless the pixels are not on the scale of the training images.

    It concludes 1 if over 1% of them are beyond 4 times the largest of those, and 2 if they vary
    within 1 where those went far above it. `refusals` has the message for each.
    """

    cdef double largest
    cdef readonly tuple refusals

    def __init__(self, double largest, refusals):
        super().__init__(((1, 1), ("nearest", "nearest")), 0, 0.3)
        self.largest, self.refusals, self.key = largest, refusals, (ScaleCheck, largest)

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        kernels.count_scale_signs(doubles_of(tile) + run.first, keep, 4 * self.largest, run,
                                  <ScaleSigns*>total.limbs)

    cdef double conclude(self, const Total* total) noexcept nogil:
        cdef const ScaleSigns* signs = <const ScaleSigns*>total.limbs
        if not signs.unlike_next:  # a flat image has the same codes on any scale
            return 0
        if signs.above_ceiling > total.count // 100:
            return 1
        return 2 if self.largest > 8 and signs.fractions and not signs.outside_unit else 0
