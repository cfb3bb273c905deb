"""Gaussian filters: Tan and Triggs's prefilter, and LETRIST's operators."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    RUN,
    SCALES,
    Derivatives,
    Gaussian,
    PixelType,
    Run,
    Total,
    ceil_div,
    whole_blocks,
)

from .forms cimport floats_of
from .operators cimport Layer, Operator
from .prefilter cimport PrefilterStage, PixelBuffer
from .tile cimport DERIVATIVES_FORM, Form, Scratch, Tile

import math

from .forms import AS_FLOATS

SIGMAS = 1, 2, 4


cdef Gaussian gaussian(int sigma):
    """Make the three kernels. Rounding them hides the last bits of exp, which vary by machine."""
    cdef Gaussian made
    made.tail = 3 * sigma
    places = [k / <double>sigma for k in range(-made.tail, made.tail + 1)]
    bell = [math.exp(-t * t / 2) for t in places]
    smooth = [value / math.fsum(bell) for value in bell]
    spread = math.fsum([t * t * weight for t, weight in zip(places, smooth)])
    for k in range(made.tail + 1):
        t = places[made.tail + k]
        weight = smooth[made.tail + k]
        made.smooth[k] = weight
        made.first[k] = -t * weight
        made.second[k] = (t * t - spread) * weight
    return made


@cython.final
cdef class RootContrast(PrefilterStage):
    """Smooths the fourth root at sigma 1, and subtracts the same at sigma 2."""

    cdef Gaussian pair[2]

    def __init__(self):
        self.pair[0] = gaussian(1)
        self.pair[1] = gaussian(2)
        super().__init__(self.pair[1].tail, 1.5)

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        return PixelType.FLOAT32

    cdef bint apply(self, const PixelBuffer* buffer, Scratch* scratch, char* out) noexcept nogil:
        cdef float* roots = <float*>buffer.spare
        cdef Py_ssize_t first = self.halo * (buffer.pitch + 1)
        cdef Py_ssize_t i, n = buffer.height * buffer.pitch
        kernels.to_floats(buffer.pixels, buffer.kind, 0, n, roots)
        if not kernels.fourth_roots(roots, n):
            return False
        n -= 2 * first
        for i in range(ceil_div(n, RUN)):
            kernels.subtract_gaussians(self.pair, roots + first + i * RUN, buffer.pitch,
                                       whole_blocks(min(RUN, n - i * RUN)), <float*>out + i * RUN)
        return True


cdef enum Magnitude:
    GRADIENT  # The manual's conventions call it g.
    ANISOTROPY  # They call it d.


@cython.final
cdef class DerivativesForm(Form):
    """What LETRIST needs at each scale, from the first centre on: two magnitudes and a shape."""

    cdef Gaussian gaussians[SCALES]
    cdef Derivatives each[SCALES]

    def __init__(self, Py_ssize_t capacity):
        cdef int scale
        for scale in range(SCALES):
            self.gaussians[scale] = gaussian(SIGMAS[scale])
            self.each[scale].magnitudes[<int>GRADIENT] = <float*>self.allocate(4 * capacity)
            self.each[scale].magnitudes[<int>ANISOTROPY] = <float*>self.allocate(4 * capacity)
            self.each[scale].shapes = <uint8_t*>self.allocate(capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        kernels.differentiate(self.gaussians, floats_of(tile) + tile.first_centre, tile.pitch,
                              tile.area.bottom - tile.area.top, tile.area.right - tile.area.left,
                              self.each)


cdef inline Derivatives* derivatives_of(Tile tile) noexcept nogil:
    return (<DerivativesForm>tile.form(DERIVATIVES_FORM)).each


cdef class Differential(Operator):
    """An operator on the derivatives. `scale` is the index in SIGMAS of the first that it reads."""

    cdef int scale

    def __init__(self, window, Py_ssize_t n_bins, int scale):
        super().__init__(window, n_bins, 1.5 if n_bins else 0.7)
        self.scale = scale
        self.forms |= AS_FLOATS | {DERIVATIVES_FORM: DerivativesForm}


cdef class MagnitudeAtScale(Differential):
    """Gives the gradient or the anisotropy at one scale, for its mean."""

    cdef Magnitude which

    def __init__(self, window, int scale, Magnitude which):
        super().__init__(window, 0, scale)
        self.which = which
        self.key = (MagnitudeAtScale, scale, which)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef const float* values = derivatives_of(tile)[self.scale].magnitudes[<int>self.which]
        kernels.to_doubles(values + run.start, PixelType.FLOAT32, run.length, <double*>out)

    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil:
        cdef const float* values = derivatives_of(tile)[self.scale].magnitudes[<int>self.which]
        values += run.start
        cdef const uint8_t* any_flags = NULL
        if memchr(keep, 0, run.length):
            any_flags = keep
        if not kernels.add_floats(values, any_flags, run.length, total):
            Operator.add_up(self, tile, run, keep, total)


cdef struct StructureInputs:
    const float* magnitudes[4]  # The gradient at two scales comes first, then the anisotropy.
    const uint8_t* shapes[2]


cdef class Structure(Differential):
    """Gives the joint code of G, D and S at two adjacent scales."""

    def __init__(self, window, int scale):
        super().__init__(window, 144, scale)
        for which in (GRADIENT, ANISOTROPY):
            self.reductions += [MagnitudeAtScale(window, scale + k, which) for k in range(2)]
        self.n_deferred_bytes = 4 * sizeof(float) + 2
        self.n_layers = 6
        self.layer_bytes = self.n_deferred_bytes

    cdef StructureInputs inputs_from(self, Tile tile, Py_ssize_t start) noexcept nogil:
        cdef StructureInputs inputs
        cdef Derivatives* pair = derivatives_of(tile) + self.scale
        cdef int k
        for k in range(2):
            inputs.magnitudes[k] = pair[k].magnitudes[<int>GRADIENT] + start
            inputs.magnitudes[2 + k] = pair[k].magnitudes[<int>ANISOTROPY] + start
            inputs.shapes[k] = pair[k].shapes + start
        return inputs

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef StructureInputs inputs = self.inputs_from(tile, run.start)
        kernels.structure_codes(inputs.magnitudes, inputs.shapes, tile.means, run.length,
                                <uint8_t*>out)

    cdef void defer(
        self, Tile tile, const int32_t* positions, Py_ssize_t n, char* saved
    ) noexcept nogil:
        cdef StructureInputs inputs = self.inputs_from(tile, 0)
        cdef StructureInputs copies = saved_inputs(saved, n)
        cdef Py_ssize_t i, k, position
        for i in range(n):
            position = positions[i]
            for k in range(4):
                (<float*>copies.magnitudes[k])[i] = inputs.magnitudes[k][position]
            for k in range(2):
                (<uint8_t*>copies.shapes[k])[i] = inputs.shapes[k][position]

    cdef void compute_deferred(
        self, const char* saved, Py_ssize_t n, const double* means, uint8_t* out
    ) noexcept nogil:
        cdef StructureInputs inputs = saved_inputs(saved, n)
        kernels.structure_codes(inputs.magnitudes, inputs.shapes, means, n, out)

    cdef bint prepare(self, Tile tile, char* room, Py_ssize_t stride, Layer* layers) noexcept nogil:
        cdef StructureInputs inputs = self.inputs_from(tile, 0)
        cdef int k
        for k in range(4):
            layers[k] = Layer(<char*>inputs.magnitudes[k], sizeof(float))
        for k in range(2):
            layers[4 + k] = Layer(<char*>inputs.shapes[k], 1)
        return True

    cdef void finish(
        self, Tile tile, const Layer* layers, Py_ssize_t start, Py_ssize_t n, void* out
    ) noexcept nogil:
        cdef StructureInputs inputs
        cdef int k
        for k in range(4):
            inputs.magnitudes[k] = <const float*>layers[k].items + start
        for k in range(2):
            inputs.shapes[k] = <const uint8_t*>layers[4 + k].items + start
        kernels.structure_codes(inputs.magnitudes, inputs.shapes, tile.means, whole_blocks(n),
                                <uint8_t*>out)


cdef inline StructureInputs saved_inputs(const char* saved, Py_ssize_t n) noexcept nogil:
    """Lay the six inputs of n deferred pixels out, one after another."""
    cdef StructureInputs inputs
    cdef int k
    for k in range(4):
        inputs.magnitudes[k] = <const float*>saved + k * n
    for k in range(2):
        inputs.shapes[k] = <const uint8_t*>saved + (4 * sizeof(float) + k) * n
    return inputs


cdef class Ratios(Differential):
    """Gives the joint code of T at all three scales."""

    def __init__(self, window):
        super().__init__(window, 125, 0)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef const uint8_t* shapes[3]
        cdef int k
        for k in range(3):
            shapes[k] = derivatives_of(tile)[k].shapes + run.start
        kernels.ratio_codes(shapes, run.length, <uint8_t*>out)
