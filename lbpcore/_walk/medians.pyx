"""Median filters: as a prefilter, and as the forms that MRELBP's operators read."""

cimport cython
from libc.stdint cimport int16_t, uint8_t

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    OCTET,
    Medians,
    Pixels,
    PixelType,
    Rule,
    Run,
    is_small_integer,
    item_size,
)

from .mapping cimport Mapper
from .operators cimport Centre, Operator
from .prefilter cimport PixelBuffer, PrefilterStage
from .taps cimport Taps
from .tile cimport MEDIANS_FORM, Form, Scratch, Tile

from functools import partial

from .taps import circle_offsets


@cython.final
cdef class MedianFilter(PrefilterStage):
    """The median of each square of 1, 3, 5, 7 or 9 pixels a side."""

    def __init__(self, int size):
        if size not in (1, 3, 5, 7, 9):
            raise ValueError(f"there is no median filter of size {size}")
        super().__init__(size // 2, 0.01 * size * size)
        self.writes_any_pitch = size > 1

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        """Return the narrowest type that holds these pixels and that vectors can compare."""
        if kind in (PixelType.INT8, PixelType.FLOAT16):
            return PixelType.FLOAT32
        return kind if item_size(kind) <= 2 or kind == PixelType.FLOAT32 else PixelType.FLOAT64

    cdef bint apply(self, const PixelBuffer* buffer, Scratch* scratch, char* out) noexcept nogil:
        cdef PixelType kind = self.result_kind(buffer.kind)
        cdef Py_ssize_t n = buffer.height * buffer.pitch
        if kind != buffer.kind and kind == PixelType.FLOAT32:
            kernels.to_floats(buffer.pixels, buffer.kind, 0, n, <float*>buffer.spare)
        elif kind != buffer.kind:
            kernels.to_doubles(buffer.pixels, buffer.kind, n, <double*>buffer.spare)
        cdef const char* pixels = buffer.pixels if kind == buffer.kind else buffer.spare
        if self.halo:
            kernels.median_filter(2 * self.halo + 1, pixels, kind, buffer.height - 2 * self.halo,
                                  buffer.pitch, scratch.median_records, out, buffer.out_pitch)
        else:
            kernels.pick(pixels, 1, 1, n * item_size(kind), out)
        return True


@cython.final
cdef class MediansForm(Form):
    """A tile's medians of one size, each at its square's centre.

    They reach size - 1 rows beyond the tile's centres, which is the radius of their ring.
    """

    cdef MedianFilter median
    cdef char* filtered  # in the filter's own type
    cdef char* widened  # as float64; or, for bytes, as int16 and then the slacks
    cdef Py_ssize_t capacity
    cdef Medians medians

    def __init__(self, int size, Py_ssize_t capacity):
        self.median = MedianFilter(size)
        self.capacity = capacity
        self.filtered = <char*>self.allocate(8 * capacity)
        self.widened = <char*>self.allocate(8 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef Py_ssize_t halo = self.median.halo
        cdef Py_ssize_t height = tile.area.bottom - tile.area.top + 4 * halo
        cdef Py_ssize_t n = height * tile.pitch
        cdef Py_ssize_t corner = (tile.area.top - tile.padded.top - 3 * halo) * tile.pitch
        cdef Py_ssize_t first = corner + halo * (tile.pitch + 1)
        cdef PixelType kind = self.median.result_kind(tile.kind)
        cdef char* filtered = self.filtered + first * item_size(kind)
        cdef PixelBuffer buffer = PixelBuffer(<char*>tile.pixels + corner * item_size(tile.kind),
                                              self.widened, tile.kind, height + 2 * halo,
                                              tile.pitch, tile.pitch)
        self.median.apply(&buffer, tile.scratch, filtered)

        cdef int16_t* shorts = <int16_t*>self.widened
        cdef uint8_t* slacks = <uint8_t*>(shorts + self.capacity)
        if item_size(kind) == 1:
            kernels.join(filtered, 1, 0, n, shorts + first, 2)
            kernels.find_slacks(<uint8_t*>filtered, tile.pitch, n, slacks + first)
            self.medians = Medians(Pixels(<uint8_t*>self.filtered, NULL), shorts, slacks)
        elif kind == PixelType.FLOAT64:
            self.medians = Medians(Pixels(NULL, <double*>self.filtered), NULL, NULL)
        else:
            kernels.to_doubles(filtered, kind, n, <double*>self.widened + first)
            self.medians = Medians(Pixels(NULL, <double*>self.widened), NULL, NULL)


cdef inline int form_name(int size) noexcept nogil:
    """Return the number of the form with the medians of this size."""
    return MEDIANS_FORM + size // 2 - 1


cdef Medians medians_of(Tile tile, int size, const Run* run) noexcept nogil:
    """Return the medians of one size, from the run's first centre on."""
    cdef Medians medians = (<MediansForm>tile.form(form_name(size))).medians
    if medians.pixels.bytes:
        medians.pixels.bytes += run.first
        medians.shorts += run.first
        medians.slacks += run.first
    else:
        medians.pixels.doubles += run.first
    return medians


cdef class CentreMedian(Centre):
    """The 3x3 median at each pixel."""

    def __init__(self, window):
        super().__init__(window)
        self.forms |= {form_name(3): partial(MediansForm, 3)}

    cdef Pixels pixels(self, Tile tile, const Run* run) noexcept nogil:
        return medians_of(tile, 3, run).pixels


cdef class Rings(Operator):
    """10 NI + RD: the riu2 codes of a ring of medians against its mean and the ring inside.

    Each ring's medians are one wider than its radius. Inside the first is the centre's median.
    """

    cdef Taps outer, inner
    cdef int outer_size, inner_size
    cdef Mapper mapper

    def __init__(self, int radius, window):
        super().__init__(window, 100, radius)
        self.outer_size = radius + 1
        self.inner_size = max(radius - 1, 3)
        self.outer = Taps(circle_offsets(8, (radius, radius)), window[0])
        self.inner = Taps(circle_offsets(8, (radius - 2, radius - 2)), window[0])
        self.mapper = Mapper(8, 10, "riu2")
        for size in (self.outer_size, self.inner_size):
            self.forms[form_name(size)] = partial(MediansForm, size)

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil:
        cdef uint8_t* bits = tile.scratch.bits
        cdef Medians outer = medians_of(tile, self.outer_size, run)
        cdef Medians inner = medians_of(tile, self.inner_size, run)
        cdef Rule rule = Rule.INTEGER if is_small_integer(tile.kind) else Rule.EXACT
        kernels.compare_rings(self.outer.each, &outer, self.inner.each, &inner, run, rule, bits)
        self.mapper.map_group(bits, 0, run.length, tile.scratch, out)
        self.mapper.map_group(bits + OCTET, 0, run.length, tile.scratch, bits)
        kernels.join(bits, 1, 10, run.length, out, 1)
