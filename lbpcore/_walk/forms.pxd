from libc.stdint cimport int32_t

from lbpcore._kernels.table cimport Extent, FixedPixels, Pixels, Run

from .tile cimport Tile


cdef struct Integers:
    # The pixels less `extent.low`, if they are whole numbers within a 16-bit range.
    const char* data
    int size  # of each, in bytes; 0 if they are not
    Extent extent

cdef enum Ties:  # where a sample of pixels that all equal its centre is known to set its bit
    NOWHERE, ON_PIXELS, ANYWHERE

cdef struct FixedPoint:
    FixedPixels fixed
    double gain  # fixed-point units in a grey value; 0 if the pixels have no such form
    bint lossless


cdef const double* doubles_of(Tile tile) noexcept nogil
cdef const float* floats_of(Tile tile) noexcept nogil
cdef const float* shifted_floats_of(Tile tile) noexcept nogil
cdef const Integers* integers_of(Tile tile) noexcept nogil
cdef const int32_t* positions_of(Tile tile) noexcept nogil
cdef Extent extent_of(Tile tile) noexcept nogil
cdef const FixedPoint* fixed_point_of(Tile tile, double error, Ties ties) noexcept nogil
cdef Pixels pixels_of(Tile tile, const Run* run, bint up_to_a_constant) noexcept nogil
