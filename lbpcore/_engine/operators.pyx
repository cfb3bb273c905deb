"""What an operator is, and the ones that need no neighbours of their own."""

from libc.stdint cimport uint32_t

from lbpcore._kernels.dispatch cimport kernels

from .planes cimport item_size

import numpy as np

from lbpcore._engine.planes import BORDERS


cdef class Operator:
    """Turns a run of centres into uint32 codes or, if `n_bins` is 0, float64 values.

    `cost` is a rough guess at its nanoseconds a pixel. If it has a `survey`, a first walk takes the
    mean of that operator's values over each image, and `compute` finds it in `tile.parameter`.
    """

    def __init__(self, halo, border, Py_ssize_t n_bins, double cost, Operator survey=None):
        self.halo = halo
        self.border[0], self.border[1] = BORDERS.index(border[0]), BORDERS.index(border[1])
        self.n_bins, self.cost, self.survey = n_bins, cost, survey

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        pass


cdef class Centre(Operator):
    """The pixel itself, wherever an operator with this halo and border has a code."""

    def __init__(self, halo, border):
        super().__init__(halo, border, 0, 0.5)

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        cdef Py_ssize_t first = (tile.first_centre + run.start) * item_size(tile.image.kind)
        kernels.to_doubles(&tile.raw[first], tile.image.kind, run.length, <double*>out)


cdef class Binned(Operator):
    cdef Operator values

    def __init__(self, Operator values, Py_ssize_t n_bins, Operator survey=None):
        border = BORDERS[values.border[0]], BORDERS[values.border[1]]
        super().__init__(values.halo, border, n_bins, values.cost + 1, survey)
        self.values = values


cdef class Quantised(Binned):
    """The number of cuts at or below a value. Without cuts, the image's mean value is the one."""

    cdef double[::1] cuts

    def __init__(self, Operator values, cuts=None):
        n_cuts = 1 if cuts is None else len(cuts)
        super().__init__(values, n_cuts + 1, values if cuts is None else None)
        padded = np.full(1 << n_cuts.bit_length(), np.nan)
        padded[:n_cuts] = cuts
        self.cuts = padded

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        cdef double* values = tile.scratch.values
        cdef const double* cuts = &self.cuts[0] if self.survey is None else &tile.parameter
        self.values.compute(tile, run, values)
        kernels.quantise(values, cuts, self.cuts.shape[0], run.length, <uint32_t*>out)


cdef class Logarithmic(Binned):
    """The leading bits of a value's float64 form: bins of nearly equal relative width."""

    cdef int bits

    def __init__(self, Operator values, int bits):
        super().__init__(values, 1 << bits)
        self.bits = bits

    cdef void compute(self, Tile tile, Run* run, void* out) noexcept nogil:
        cdef double* values = tile.scratch.values
        self.values.compute(tile, run, values)
        kernels.leading_bits(values, self.bits, run.length, <uint32_t*>out)
