"""What an operator is, and the operators that sample no neighbours of their own."""

from libc.math cimport ceil
from libc.stdint cimport uint32_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport PixelType, ScaleSigns, whole_blocks

from .forms cimport doubles_of, pixels_of

import numpy as np

from .forms import PIXELS
from .planes import BORDERS


cdef class Operator:
    """Turns a run of centres into codes or, if `n_bins` is 0, into float64 values.

    An operator of values can also serve as a reduction: the walk then adds its values up.

    Attributes
    ----------
    window : tuple
        Its halo and its border, each for rows and for columns.
    size : int
        The bytes of one result.
    cost : float
        A rough guess at the nanoseconds that it takes for a pixel.
    forms : dict
        The makers of the forms that it reads, by name.
    reductions : list of Operator
        Those whose means it finds in `tile.means`.
    means_cover : {"image", "mask", "region"}
        What those means cover: the whole image, all of it under the mask, or the counted region.
    n_deferred_bytes : int
        How much `defer` saves for a pixel. It is 0 unless the means are costly enough to guess.
    n_layers, layer_bytes : int
        How many layers `prepare` makes, and the most bytes that they have for a pixel.
    has_slow_layers : bool
        Whether making those takes much longer than making its codes.
    key : hashable
        Reductions with the same key and window are taken once.
    prefilters : tuple of PrefilterStage
        What the image goes through before it gets here, in order.
    """

    def __init__(self, window, Py_ssize_t n_bins, double cost):
        halo, border = window
        self.window = (tuple(halo), tuple(border))
        self.halo = halo
        self.border = [BORDERS.index(name) for name in border]
        self.n_bins = n_bins
        self.size = size_for(n_bins)
        self.cost = cost
        self.forms = dict(PIXELS)
        self.reductions = []
        self.means_cover = "image"
        self.key = object()
        self.prefilters = ()

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        """Write the result for each position of a run."""

    cdef bint read_in_place(
        self, const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* out
    ) noexcept nogil:
        """Code exactly n of the caller's own bytes, at least BLOCK. Return False if it cannot."""
        return False

    cdef bint bin_quickly(
        self, Tile tile, const Run* run, const double* cuts, int n_cuts, uint8_t* out
    ) noexcept nogil:
        """Count the cuts at or below each value by a first pass. Return False if it has none."""
        return False

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        """Add the values of a run that `keep` flags to a total."""
        self.compute(tile, run, tile.scratch.values)
        kernels.add_values(tile.scratch.values, keep, run.length, total)

    cdef double conclude(self, const Total* total) noexcept nogil:
        """Turn a region's total into its mean."""
        return kernels.mean(total, 1)

    cdef void defer(
        self, Tile tile, const int32_t* positions, Py_ssize_t n, char* saved
    ) noexcept nogil:
        """Save all that the codes at n positions need, apart from the means.

        An operator that does this has one-byte codes. If a pixel has the same code under two sets
        of means, it must have that code under any means between them.
        """

    cdef void compute_deferred(
        self, const char* saved, Py_ssize_t n, const double* means, uint8_t* out
    ) noexcept nogil:
        """Write the codes of the n pixels that `defer` saved."""

    cdef bint prepare(self, Tile tile, char* room, Py_ssize_t stride, Layer* layers) noexcept nogil:
        """Do all the work on a tile that needs no means. Return False if its pixels rule that out.

        The first layers hold the values of the reductions: bytes, float32 that is not negative, or
        float64. Any layer that is not a form goes in `room`, and takes `stride` items there.
        """
        return False

    cdef void finish(
        self, Tile tile, const Layer* layers, Py_ssize_t start, Py_ssize_t n, void* out
    ) noexcept nogil:
        """Write the codes of up to RUN pixels, from `start` on in the gathered layers."""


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
    """An operator whose codes are made from another operator's values."""

    cdef Operator values

    def __init__(self, Operator values, Py_ssize_t n_bins, double cost):
        super().__init__(values.window, n_bins, values.cost + cost)
        self.values = values
        self.forms = values.forms


cdef class AboveMean(Derived):
    """Gives 1 where a pixel is at least the mean of the pixels."""

    def __init__(self, Centre values):
        super().__init__(values, 2, 0.1)
        self.reductions = [values]
        self.n_layers = 1
        self.layer_bytes = 8

    cdef Layer pixels(self, Tile tile, const Run* run) noexcept nogil:
        cdef Pixels pixels = (<Centre>self.values).pixels(tile, run)
        return Layer(<char*>pixels.bytes, 1) if pixels.bytes else Layer(<char*>pixels.doubles, 8)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef Layer pixels = self.pixels(tile, run)
        self.finish(tile, &pixels, 0, run.length, out)

    cdef bint prepare(self, Tile tile, char* room, Py_ssize_t stride, Layer* layers) noexcept nogil:
        cdef Run run = tile.run_from(0)
        layers[0] = self.pixels(tile, &run)
        return True

    cdef void finish(
        self, Tile tile, const Layer* layers, Py_ssize_t start, Py_ssize_t n, void* out
    ) noexcept nogil:
        if layers.size == 1:
            kernels.bytes_reach(<const uint8_t*>layers.items + start, <int>ceil(tile.means[0]),
                                whole_blocks(n), <uint8_t*>out)
        else:
            kernels.quantise(<const double*>layers.items + start, tile.means, 2, whole_blocks(n),
                             out, 1)


cdef class Quantised(Derived):
    """Gives the number of cuts at or below a value."""

    cdef double[::1] cuts
    cdef uint32_t[::1] codes_of_bytes
    cdef bint reads_pixels

    def __init__(self, Operator values, cuts):
        super().__init__(values, len(cuts) + 1, 0.5)
        padded = np.full(1 << len(cuts).bit_length(), np.nan)  # The kernel searches by halves.
        padded[:len(cuts)] = cuts
        self.cuts = padded
        self.codes_of_bytes = np.searchsorted(cuts, np.arange(256), "right").astype(np.uint32)
        self.reads_pixels = type(values) is Centre

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef double* values = tile.scratch.values
        if self.reads_pixels and tile.kind == PixelType.UINT8:
            kernels.look_up(tile.pixels + run.first, 1, &self.codes_of_bytes[0], run.length, out,
                            self.size)
        elif not self.values.bin_quickly(tile, run, &self.cuts[0], self.n_bins - 1, <uint8_t*>out):
            self.values.compute(tile, run, values)
            kernels.quantise(values, &self.cuts[0], self.cuts.shape[0], run.length, out, self.size)


cdef class Logarithmic(Derived):
    """Bins values by their exponent and some more bits, so bins have nearly equal relative width.

    Parameters
    ----------
    values : Operator
    more_bits : int
        How many bits of the mantissa divide each power of two.
    low, high : int
        The bins cover magnitudes from 2^low up to 2^high. The first and the last take any beyond.
    is_signed : bool
        Whether negative values get bins of their own, before the others. If not, signs are dropped.
    """

    cdef int bits
    cdef uint32_t lowest, n_magnitudes
    cdef bint is_signed

    def __init__(
        self, Operator values, int more_bits, int low=-1023, int high=1025, bint is_signed=False
    ):
        self.n_magnitudes = (high - low) << more_bits
        super().__init__(values, self.n_magnitudes * (1 + is_signed), 0.5)
        self.bits = 11 + more_bits
        self.lowest = (low + 1023) << more_bits
        self.is_signed = is_signed

    def lower_edges(self, codes):
        """Give the value at which each of some bins starts."""
        steps = codes.astype(np.int64) - self.n_magnitudes * self.is_signed
        magnitudes = ((np.abs(steps) + self.lowest) << (63 - self.bits)).view(np.float64)
        return np.where(steps, np.copysign(magnitudes, steps), 0)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef double* values = tile.scratch.values
        cdef uint32_t* codes = tile.scratch.patterns
        cdef uint32_t last = self.n_magnitudes - 1
        cdef Py_ssize_t i
        self.values.compute(tile, run, values)
        kernels.leading_bits(values, self.bits, self.lowest, run.length, codes)
        for i in range(run.length):
            codes[i] = min(codes[i], last)
        if self.is_signed:
            for i in range(run.length):
                codes[i] = last - codes[i] if values[i] < 0 else last + 1 + codes[i]
        kernels.join(codes, 4, 0, run.length, out, self.size)


cdef class ScaleCheck(Operator):
    """A reduction that comes to 0, unless the pixels are not on the training images' scale.

    It comes to 1 if over 1% of the pixels are larger than `ceiling`. If `refuses_fractions`, it
    comes to 2 for an image that is scaled to 0-1. `refusals` has the message for each.
    """

    WINDOW = ((1, 1), ("nearest", "nearest"))

    cdef double ceiling
    cdef bint refuses_fractions
    cdef readonly tuple refusals

    def __init__(self, double ceiling, bint refuses_fractions, refusals):
        super().__init__(self.WINDOW, 0, 0.3)
        self.ceiling = ceiling
        self.refuses_fractions = refuses_fractions
        self.refusals = refusals
        self.key = (ScaleCheck, ceiling, refuses_fractions)

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        kernels.count_scale_signs(doubles_of(tile) + run.first, keep, self.ceiling, run,
                                  <ScaleSigns*>total.limbs)

    cdef double conclude(self, const Total* total) noexcept nogil:
        cdef const ScaleSigns* signs = <const ScaleSigns*>total.limbs
        if not signs.unlike_next:  # A flat image has the same patterns on any scale.
            return 0
        if signs.above_ceiling > total.count // 100:
            return 1
        return 2 if self.refuses_fractions and signs.fractions and not signs.outside_unit else 0
