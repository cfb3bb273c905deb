"""The operator that packs the signs of a filter bank's responses."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport FILTER_GROUP, LARGEST_FILTER, OCTET, Bank, Run, Slopes, ceil_div

from .forms cimport Integers, doubles_of, integers_of, pixels_of
from .operators cimport Operator
from .tile cimport PAIRED_SLOPES_FORM, SLOPES_FORM, Form, Tile

from functools import partial

import numpy as np

MAX_SIZE = LARGEST_FILTER


@cython.final
cdef class SlopesForm(Form):
    """The differences between a tile's adjacent pixels, as float32 or as pairs of int16."""

    cdef Slopes slopes

    def __init__(self, bint are_paired, Py_ssize_t capacity):
        self.slopes = Slopes(self.allocate(4 * capacity), self.allocate(4 * capacity),
                             <float*>self.allocate(4 * capacity), are_paired, 0)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef const Integers* integers = integers_of(tile)
        cdef Py_ssize_t n = tile.size - tile.pitch
        cdef float* across = <float*>self.slopes.across
        cdef float* down = <float*>self.slopes.down
        cdef float* steepness = <float*>self.slopes.steepness
        if integers.size:
            self.slopes.span = integers.extent.span
            kernels.integer_slopes(integers.data, integers.size, tile.pitch, n,
                                   self.slopes.are_paired, across, down, steepness)
        else:
            kernels.to_slopes(doubles_of(tile), tile.pitch, n, across, down, steepness)


def _slope_weights(filters):
    """Turn weights of pixels into weights of slopes.

    A slope's weight is that of all the pixels whose path from the centre takes it. The result's
    axes are the filter, the place along a line, and the line: each row, then the centre's column.
    """
    halo = filters.shape[1] // 2
    weights = filters.copy()
    weights[:, halo, halo] = 0
    lines = np.concatenate([weights, weights.sum(axis=2)[:, None]], axis=1)
    before = lines[..., :halo]
    after = lines[..., halo + 1:]
    slopes = [-before.cumsum(axis=2), np.flip(np.flip(after, 2).cumsum(axis=2), 2)]
    return np.concatenate(slopes, axis=2).swapaxes(1, 2)


def _in_groups(weights):
    """Arrange (filter, term) weights as (group, term, filter), filling up with filters of zeros."""
    padded = np.pad(weights, ((0, -len(weights) & (FILTER_GROUP - 1)), (0, 0)))
    return padded.reshape(-1, FILTER_GROUP, weights.shape[1]).transpose(0, 2, 1).copy()


def _divide(weights, divisors):
    """Divide weights, except where the divisor is 0."""
    return weights / np.where(divisors, divisors, 1)


cdef class FilterBank(Operator):
    """A bit for each filter whose response is above 0, the first filter highest."""

    cdef Bank bank
    cdef double[:, :, ::1] weights
    cdef double[::1] l1_norms, gains
    cdef float[:, :, ::1] float_weights
    cdef int32_t[:, :, ::1] paired
    cdef readonly double widest_paired  # the widest range of pixels whose sums fit in 32 bits

    def __init__(self, filters, border):
        bits, size, _ = filters.shape
        super().__init__(((size // 2, size // 2), border), 1 << bits, 0.3 + 0.005 * filters.size)
        self.forms[SLOPES_FORM] = partial(SlopesForm, False)
        self.forms[PAIRED_SLOPES_FORM] = partial(SlopesForm, True)
        weights = np.ascontiguousarray(filters[::-1].reshape(bits, -1), np.float64)
        sums = weights.sum(axis=1)
        l1_norms = np.abs(weights).sum(axis=1)
        gains = np.where(np.abs(sums) > 1e-6 * l1_norms, sums, 0)
        slopes = _slope_weights(weights.reshape(filters.shape))

        terms = np.column_stack([slopes.reshape(bits, size * size - 1), gains])
        terms = _divide(terms, np.abs(terms).sum(axis=1, keepdims=True))
        self.l1_norms = l1_norms
        self.gains = gains
        self.float_weights = _in_groups(terms.astype(np.float32))
        self.weights = np.pad(weights.reshape(filters.shape), ((0, 0), (0, 0), (0, -size % 8)))
        self.bank = Bank(
            size=size,
            bits=bits,
            row_length=self.weights.shape[2],
            weights=&self.weights[0, 0, 0],
            l1_norms=&self.l1_norms[0],
            gains=&self.gains[0],
            has_gain=gains.any(),
            float_weights=&self.float_weights[0, 0, 0],
            paired=NULL,
            paired_error=0,
        )
        self.widest_paired = -1
        if size > 1 and not gains.any():
            self.pair_up(slopes)

    cdef pair_up(self, slopes):
        """Round the weights to int16, as finely as 8-bit pixels leave room for in the sums."""
        bits, length, lines = slopes.shape
        exact = slopes.reshape(bits, length // 2, 2, lines).swapaxes(2, 3).reshape(bits, -1)
        magnitudes = np.abs(exact)
        scales = np.maximum(magnitudes.max(axis=1), magnitudes.sum(axis=1) / 250)
        exact = _divide(exact, scales[:, None]) * 32767
        rounded = np.round(exact)
        self.paired = _in_groups(np.ascontiguousarray(rounded, np.int16).view(np.int32))
        self.bank.paired = &self.paired[0, 0, 0]
        # The one is for the bound's being rounded down, and the rest for its being float32.
        self.bank.paired_error = 1.001 * np.abs(rounded - exact).sum(axis=1).max() + 1.01
        self.widest_paired = min(32767, (2.0**31 - 1) / max(np.abs(rounded).sum(axis=1).max(), 1))

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        """Make the first pass in the quickest type that fits, and then settle its near ties."""
        cdef bint in_pairs = (kernels.prefers_pairs() and integers_of(tile).size != 0
                              and integers_of(tile).extent.span <= self.widest_paired)
        cdef void* form = tile.form(PAIRED_SLOPES_FORM if in_pairs else SLOPES_FORM)
        cdef uint8_t* bits = <uint8_t*>out if self.size == 1 else &tile.scratch.bits[0]
        cdef uint8_t* near_ties = tile.scratch.near_ties
        cdef const double* centres = NULL
        cdef double span = (<SlopesForm>form).slopes.span if in_pairs else 0
        cdef int k
        if self.bank.has_gain:
            centres = doubles_of(tile) + run.first
        kernels.filter_bank(&self.bank, &(<SlopesForm>form).slopes, centres, run, bits, near_ties)
        for k in range(ceil_div(self.bank.bits, 8)):
            if kernels.count_flags(near_ties + k * OCTET, run.length):
                kernels.settle_responses(&self.bank, 8 * k, pixels_of(tile, run, not centres), span,
                                         run, near_ties + k * OCTET, bits + k * OCTET)
        if self.size == 2:
            kernels.merge_octets(bits, 2, run.length, out)
