"""Median filters: as a prefilter, and as the forms that MRELBP's operators read."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    NETWORK_BYTES,
    OCTET,
    Network,
    Pixels,
    PixelType,
    Run,
    Swap,
    item_size,
)

from .mapping cimport Mapper
from .operators cimport Centre, Operator
from .prefilter cimport PrefilterStage, Sheet
from .taps cimport Taps
from .tile cimport MEDIANS, NETWORK_ROOM, Form, Scratch, Tile

from functools import partial

from .networks import median_program
from .taps import circle_offsets


@cython.final
cdef class MedianFilter(PrefilterStage):
    cdef Network network
    cdef int32_t[:, ::1] swaps
    cdef int32_t[::1] results

    def __init__(self, int size):
        program = median_program(size)
        super().__init__(size // 2, 0.01 * len(program.swaps) / program.rows)
        if program.n_slots * NETWORK_BYTES > NETWORK_ROOM:
            raise ValueError(f"a median of size {size} needs too many slots")
        self.swaps, self.results = program.swaps * NETWORK_BYTES, program.results * NETWORK_BYTES
        self.network = Network(
            size, program.rows, len(program.swaps), <Swap*>&self.swaps[0, 0], &self.results[0]
        )

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        if kind in (PixelType.INT8, PixelType.FLOAT16):
            return PixelType.FLOAT32
        return kind if item_size(kind) <= 2 or kind == PixelType.FLOAT32 else PixelType.FLOAT64

    cdef bint apply(self, const Sheet* sheet, Scratch* scratch, char* out) noexcept nogil:
        cdef PixelType kind = self.result_kind(sheet.kind)
        cdef Py_ssize_t n = sheet.height * sheet.pitch
        if kind != sheet.kind and kind == PixelType.FLOAT32:
            kernels.to_floats(sheet.pixels, sheet.kind, 0, n, <float*>sheet.spare)
        elif kind != sheet.kind:
            kernels.to_doubles(sheet.pixels, sheet.kind, n, <double*>sheet.spare)
        kernels.medians(&self.network, sheet.pixels if kind == sheet.kind else sheet.spare, kind,
                        sheet.height - 2 * self.halo, sheet.pitch, scratch.network, out)
        return True


@cython.final
cdef class MediansForm(Form):
    """As far from the centres as the window is wide, less one. Each lies at its window's centre."""

    cdef MedianFilter median
    cdef char* own
    cdef double* doubles
    cdef Pixels pixels

    def __init__(self, int size, Py_ssize_t capacity):
        self.median = MedianFilter(size)
        self.own = <char*>self.allocate(8 * capacity)
        self.doubles = <double*>self.allocate(8 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef Py_ssize_t halo = self.median.halo, height = tile.area.bottom - tile.area.top
        cdef Py_ssize_t start = (tile.area.top - tile.padded.top - 3 * halo) * tile.pitch
        cdef Py_ssize_t centre = start + halo * (tile.pitch + 1)
        cdef PixelType kind = self.median.result_kind(tile.kind)
        cdef char* medians = self.own + centre * item_size(kind)
        cdef Sheet sheet = Sheet(<char*>tile.pixels + start * item_size(tile.kind),
                                 <char*>self.doubles, tile.kind, height + 6 * halo, tile.pitch)
        self.median.apply(&sheet, tile.scratch, medians)
        kernels.to_doubles(medians, kind, (height + 4 * halo) * tile.pitch, self.doubles + centre)
        self.pixels = Pixels(NULL, self.doubles)
        if item_size(kind) == 1:
            self.pixels.bytes = <const uint8_t*>self.own


cdef inline int form_name(int size) noexcept nogil:
    return MEDIANS + size // 2 - 1


cdef Pixels medians_of(Tile tile, int size, const Run* run) noexcept nogil:
    cdef Pixels pixels = (<MediansForm>tile.form(form_name(size))).pixels
    pixels.doubles += run.first
    if pixels.bytes:
        pixels.bytes += run.first
    return pixels


cdef class CentreMedian(Centre):
    """The 3x3 median at each pixel."""

    def __init__(self, window):
        super().__init__(window)
        self.forms |= {form_name(3): partial(MediansForm, 3)}

    cdef Pixels pixels(self, Tile tile, const Run* run) noexcept nogil:
        return medians_of(tile, 3, run)


cdef class Rings(Operator):
    """10 NI + RD: the riu2 codes of a ring of medians against its mean and the ring inside.

    Each ring's medians are one wider than its radius. Inside the first is the centre's median.
    """

    cdef Taps outer, inner
    cdef int outer_size, inner_size
    cdef Mapper mapper

    def __init__(self, int radius, window):
        super().__init__(window, 100, radius)
        self.outer_size, self.inner_size = radius + 1, max(radius - 1, 3)
        self.outer = Taps(circle_offsets(8, (radius, radius)), window[0])
        self.inner = Taps(circle_offsets(8, (radius - 2, radius - 2)), window[0])
        self.mapper = Mapper(8, 10, "riu2")
        for size in (self.outer_size, self.inner_size):
            self.forms[form_name(size)] = partial(MediansForm, size)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef uint8_t* bits = tile.scratch.bits
        kernels.compare_rings(self.outer.each, medians_of(tile, self.outer_size, run),
                              self.inner.each, medians_of(tile, self.inner_size, run), run, bits)
        self.mapper.take(bits, 0, run.length, tile.scratch, out)
        self.mapper.take(bits + OCTET, 0, run.length, tile.scratch, bits)
        kernels.join(bits, 1, 10, run.length, out, 1)
