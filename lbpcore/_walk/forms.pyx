"""The forms of a tile that several operators read."""

cimport cython
from libc.math cimport ceil, fabs
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport PixelType, whole_blocks

from .tile cimport (
    DOUBLES_FORM,
    FIXED_POINT_FORM,
    FLOATS_FORM,
    INTEGERS_FORM,
    POSITIONS_FORM,
    SHIFTED_FLOATS_FORM,
    Form,
)


@cython.final
cdef class DoublesForm(Form):
    """The pixels as float64."""

    cdef double* values

    def __init__(self, Py_ssize_t capacity):
        self.values = <double*>self.allocate(8 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        kernels.to_doubles(tile.pixels, tile.kind, tile.size, self.values)


cdef const double* doubles_of(Tile tile) noexcept nogil:
    if tile.kind == PixelType.FLOAT64:
        return <const double*>tile.pixels
    return (<DoublesForm>tile.form(DOUBLES_FORM)).values


cdef class FloatsForm(Form):
    """The pixels as float32."""

    cdef float* values

    def __init__(self, Py_ssize_t capacity):
        self.values = <float*>self.allocate(4 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        kernels.to_floats(tile.pixels, tile.kind, 0, tile.size, self.values)


cdef const float* floats_of(Tile tile) noexcept nogil:
    if tile.kind == PixelType.FLOAT32:
        return <const float*>tile.pixels
    return (<FloatsForm>tile.form(FLOATS_FORM)).values


cdef class ShiftedFloatsForm(FloatsForm):
    """The pixels less the lowest, as float32, so that an offset costs no precision."""

    cdef void make(self, Tile tile) noexcept nogil:
        kernels.to_floats(tile.pixels, tile.kind, extent_of(tile).low, tile.size, self.values)


cdef const float* shifted_floats_of(Tile tile) noexcept nogil:
    return (<FloatsForm>tile.form(SHIFTED_FLOATS_FORM)).values


@cython.final
cdef class PositionsForm(Form):
    """The numbers from 0 on. Gathered as a layer, they say where each pixel came from."""

    cdef int32_t* values

    def __init__(self, Py_ssize_t capacity):
        self.values = <int32_t*>self.allocate(4 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef int32_t* values = self.values
        cdef int32_t i
        for i in range(<int32_t>tile.size):
            values[i] = i


cdef const int32_t* positions_of(Tile tile) noexcept nogil:
    return (<PositionsForm>tile.form(POSITIONS_FORM)).values


@cython.final
cdef class IntegersForm(Form):
    """The pixels less the lowest in 1 or 2 bytes, if they fit; and the range of their values."""

    cdef Integers integers
    cdef char* room
    cdef bint has_extent

    def __init__(self, Py_ssize_t capacity):
        self.room = <char*>self.allocate(2 * capacity)

    cdef void make(self, Tile tile) noexcept nogil:
        if tile.kind == PixelType.UINT8 or tile.kind == PixelType.BOOL:
            self.integers = Integers(tile.pixels, 1, Extent(0, 255))
        else:
            self.integers.data = self.room
            self.integers.size = kernels.to_integers(
                tile.pixels, tile.kind, tile.size, self.room, &self.integers.extent
            )
        self.has_extent = self.integers.size != 0


cdef const Integers* integers_of(Tile tile) noexcept nogil:
    """Return the tile's pixels as small integers. Their `size` is 0 if they have no such form."""
    return &(<IntegersForm>tile.form(INTEGERS_FORM)).integers


cdef Extent extent_of(Tile tile) noexcept nogil:
    """Return a range that holds all the tile's pixels."""
    cdef void* form = tile.form(INTEGERS_FORM)
    if not (<IntegersForm>form).has_extent:
        (<IntegersForm>form).integers.extent = kernels.find_extent(doubles_of(tile), tile.size)
        (<IntegersForm>form).has_extent = True
    return (<IntegersForm>form).integers.extent


cdef enum Answer:
    UNKNOWN, YES, NO


@cython.final
cdef class FixedPointForm(Form):
    """The pixels in 16-bit fixed point: integers are shifted up, and others rounded to fit."""

    cdef FixedPoint point
    cdef Integers source
    cdef Answer keeps_distinct
    cdef int16_t* halves[2]
    cdef uint16_t* rounded
    cdef uint64_t* seen
    cdef uint8_t* uneven[2]  # at every block, and only at those that are not flat
    cdef int slacks[2]  # that those were marked with

    def __init__(self, Py_ssize_t capacity):
        for half in range(2):
            self.point.fixed.halves[half] = self.halves[half] = <int16_t*>self.allocate(capacity)
            self.uneven[half] = <uint8_t*>self.allocate(capacity)
        self.rounded = <uint16_t*>self.allocate(2 * capacity)
        self.seen = <uint64_t*>self.allocate(8 << 16)

    cdef void make(self, Tile tile) noexcept nogil:
        cdef Extent extent = extent_of(tile)
        cdef int shift = 0
        self.source = integers_of(tile)[0]
        self.point.lossless = self.source.size != 0
        self.slacks[0] = 0
        self.slacks[1] = 0
        self.keeps_distinct = YES if self.point.lossless else UNKNOWN
        if self.point.lossless:
            while shift < 8 and extent.span * (2 << shift) < 65536:
                shift += 1
            self.point.gain = 1 << shift
        # Beyond these limits, float64's own rounding would show in the fixed point.
        elif 1e-280 + 1e-9 * fabs(extent.low) < (extent.span or 1 + fabs(extent.low)) < 1e280:
            self.point.gain = 65535 / (extent.span or 1 + fabs(extent.low))
            kernels.round_to_integers(
                doubles_of(tile), extent.low, self.point.gain, tile.size, self.rounded
            )
            self.source.data = <const char*>self.rounded
            self.source.size = 2
        else:
            self.point.gain = 0
            return
        kernels.to_fixed(self.source.data, self.source.size, shift, tile.size, self.halves[0],
                         self.halves[1])

    cdef void mark_uneven(self, Tile tile, double error, Ties ties) noexcept nogil:
        """Mark the blocks whose samples can be off, for taps with this `error`."""
        cdef int slack = <int>ceil(error + (not self.point.lossless))
        if ties != Ties.NOWHERE and self.keeps_distinct == UNKNOWN:
            self.keeps_distinct = YES if kernels.keeps_distinct(
                doubles_of(tile), self.rounded, tile.size, self.seen
            ) else NO
        if self.point.lossless or self.keeps_distinct != YES:
            ties = Ties.ANYWHERE if self.point.lossless else Ties.NOWHERE
        cdef int k = ties == Ties.ANYWHERE  # an operator may ask for both in turn, on each run
        if slack > self.slacks[k] and k:
            kernels.mark_uneven(self.source.data, self.source.size, tile.pitch,
                                whole_blocks(tile.size), slack, self.uneven[k])
        elif slack > self.slacks[k]:
            memset(self.uneven[k], -slack, whole_blocks(tile.size))
        self.point.fixed.slack = self.slacks[k] = max(slack, self.slacks[k])
        self.point.fixed.uneven = self.uneven[k]
        self.point.fixed.keeps_distinct = ties != Ties.NOWHERE


cdef const FixedPoint* fixed_point_of(Tile tile, double error, Ties ties) noexcept nogil:
    """Return the tile in fixed point.

    `error` bounds that of the caller's samples, apart from any rounding of the pixels. `ties` says
    where the caller's rule is known to set the bit of a flat block.
    """
    cdef void* form = tile.form(FIXED_POINT_FORM)
    if (<FixedPointForm>form).point.gain:
        (<FixedPointForm>form).mark_uneven(tile, error, ties)
    return &(<FixedPointForm>form).point


cdef Pixels pixels_of(Tile tile, const Run* run, bint up_to_a_constant) noexcept nogil:
    """Return the true pixels from a run's first centre on, for a second look.

    Bytes are read as they are, since a few near ties do not repay converting the tile. With
    `up_to_a_constant`, the caller only needs differences between pixels.
    """
    if tile.kind == PixelType.UINT8 or tile.kind == PixelType.BOOL:
        return Pixels(<const uint8_t*>tile.pixels + run.first, NULL)
    if up_to_a_constant and integers_of(tile).size == 1:
        return Pixels(<const uint8_t*>integers_of(tile).data + run.first, NULL)
    return Pixels(NULL, doubles_of(tile) + run.first)


# For an operator's `forms`.
PIXELS = {DOUBLES_FORM: DoublesForm, INTEGERS_FORM: IntegersForm}
POSITIONS = {POSITIONS_FORM: PositionsForm}
AS_FLOATS = {FLOATS_FORM: FloatsForm}
AS_SHIFTED_FLOATS = {SHIFTED_FLOATS_FORM: ShiftedFloatsForm}
AS_FIXED_POINT = {FIXED_POINT_FORM: FixedPointForm}
