"""Gaussian filters: Tan and Triggs's prefilter, and LETRIST's operators."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport RUN, Gaussian, PixelType, Run, ceil_div, whole_blocks

from .forms cimport floats_of
from .operators cimport Operator
from .prefilter cimport PrefilterStage, Sheet
from .tile cimport DERIVATIVES, Form, Scratch, Tile

import math
from functools import partial

from .forms import AS_FLOATS

SIGMAS = 1, 2, 4


cdef Gaussian gaussian(int sigma):
    """Rounding to float32 hides the last bits of exp, which vary between machines."""
    cdef Gaussian made
    made.tail = 3 * sigma
    places = [k / <double>sigma for k in range(-made.tail, made.tail + 1)]
    bell = [math.exp(-t * t / 2) for t in places]
    smooth = [value / math.fsum(bell) for value in bell]
    spread = math.fsum([t * t * weight for t, weight in zip(places, smooth)])
    for k in range(made.tail + 1):
        t, weight = places[made.tail + k], smooth[made.tail + k]
        made.smooth[k], made.first[k] = weight, -t * weight
        made.second[k] = (t * t - spread) * weight
    return made


@cython.final
cdef class RootContrast(PrefilterStage):
    """The fourth root, smoothed at sigma 1, less the same at sigma 2."""

    cdef Gaussian pair[2]

    def __init__(self):
        self.pair[0], self.pair[1] = gaussian(1), gaussian(2)
        super().__init__(self.pair[1].tail, 1.5)

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        return PixelType.FLOAT32

    cdef bint apply(self, const Sheet* sheet, Scratch* scratch, char* out) noexcept nogil:
        cdef float* roots = <float*>sheet.spare
        cdef Py_ssize_t i, first = self.halo * (sheet.pitch + 1), n = sheet.height * sheet.pitch
        kernels.to_floats(sheet.pixels, sheet.kind, 0, n, roots)
        if not kernels.fourth_roots(roots, n):
            return False
        n -= 2 * first
        for i in range(ceil_div(n, RUN)):
            kernels.subtract_gaussians(self.pair, roots + first + i * RUN, sheet.pitch,
                                       whole_blocks(min(RUN, n - i * RUN)), <float*>out + i * RUN)
        return True


@cython.final
cdef class DerivativesForm(Form):
    """At one scale, from the first centre on: the sizes g and d, and the shapes, 4 T + S."""

    cdef Gaussian gaussian
    cdef float* sizes[2]
    cdef uint8_t* shapes

    def __init__(self, int sigma, Py_ssize_t capacity):
        self.gaussian, self.shapes = gaussian(sigma), <uint8_t*>self.allocate(capacity)
        for k in range(2):
            self.sizes[k] = <float*>self.allocate(4 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef Py_ssize_t i, x, n = tile.size - 2 * tile.first_centre
        for i in range(ceil_div(n, RUN)):
            x = i * RUN
            kernels.differentiate(
                &self.gaussian, floats_of(tile) + tile.first_centre + x, tile.pitch,
                whole_blocks(min(RUN, n - x)), self.sizes[0] + x, self.sizes[1] + x,
                self.shapes + x,
            )


cdef inline const float* sizes_of(Tile tile, int scale, int which, const Run* run) noexcept nogil:
    return (<DerivativesForm>tile.form(DERIVATIVES + scale)).sizes[which] + run.start


cdef inline const uint8_t* shapes_of(Tile tile, int scale, const Run* run) noexcept nogil:
    return (<DerivativesForm>tile.form(DERIVATIVES + scale)).shapes + run.start


cdef class Differential(Operator):
    """An operator on the derivatives, from the scale with this index in SIGMAS on."""

    cdef int scale

    def __init__(self, window, Py_ssize_t n_bins, int scale):
        super().__init__(window, n_bins, 1.5 if n_bins else 0.7)
        self.scale = scale
        self.forms |= AS_FLOATS
        for k, sigma in enumerate(SIGMAS):
            self.forms[DERIVATIVES + k] = partial(DerivativesForm, sigma)


cdef class Size(Differential):
    """g, or d, at one scale."""

    cdef int which

    def __init__(self, window, int scale, int which):
        super().__init__(window, 0, scale)
        self.which, self.key = which, (Size, scale, which)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        kernels.to_doubles(sizes_of(tile, self.scale, self.which, run), PixelType.FLOAT32,
                           run.length, <double*>out)


cdef class Structure(Differential):
    """G, D and S at two adjacent scales."""

    def __init__(self, window, int scale):
        super().__init__(window, 144, scale)
        self.reductions = [Size(window, scale + k % 2, k // 2) for k in range(4)]
        self.n_deferred_bytes = 4 * sizeof(float) + 2

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef const float* sizes[4]
        cdef const uint8_t* shapes[2]
        cdef int k
        for k in range(4):
            sizes[k] = sizes_of(tile, self.scale + k % 2, k // 2, run)
        for k in range(2):
            shapes[k] = shapes_of(tile, self.scale + k, run)
        kernels.structure_codes(sizes, shapes, tile.means, run.length, <uint8_t*>out)

    cdef void defer(
        self, Tile tile, const int32_t* positions, Py_ssize_t n, char* saved
    ) noexcept nogil:
        """Save n of each of the four sizes, and then n of each of the two shapes."""
        cdef float* saved_sizes = <float*>saved
        cdef uint8_t* saved_shapes = <uint8_t*>(saved_sizes + 4 * n)
        cdef const float* sizes
        cdef const uint8_t* shapes
        cdef Run whole
        cdef Py_ssize_t i, k
        whole.start = 0
        for k in range(4):
            sizes = sizes_of(tile, self.scale + k % 2, k // 2, &whole)
            for i in range(n):
                saved_sizes[k * n + i] = sizes[positions[i]]
        for k in range(2):
            shapes = shapes_of(tile, self.scale + k, &whole)
            for i in range(n):
                saved_shapes[k * n + i] = shapes[positions[i]]

    cdef void compute_deferred(
        self, const char* saved, Py_ssize_t n, const double* means, uint8_t* out
    ) noexcept nogil:
        cdef const float* sizes[4]
        cdef const uint8_t* shapes[2]
        cdef int k
        for k in range(4):
            sizes[k] = <const float*>saved + k * n
        for k in range(2):
            shapes[k] = <const uint8_t*>saved + (4 * sizeof(float) + k) * n
        kernels.structure_codes(sizes, shapes, means, n, out)


cdef class Ratios(Differential):
    """T at all three scales."""

    def __init__(self, window):
        super().__init__(window, 125, 0)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef const uint8_t* shapes[3]
        cdef int k
        for k in range(3):
            shapes[k] = shapes_of(tile, k, run)
        kernels.ratio_codes(shapes, run.length, <uint8_t*>out)
