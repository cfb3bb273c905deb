from lbpcore._kernels.table cimport PixelType

from .tile cimport Scratch


cdef struct PixelBuffer:
    # Pixels in a flat buffer, which has room to spare for a conversion to float64.
    char* pixels
    char* spare
    PixelType kind
    Py_ssize_t height, pitch
    Py_ssize_t out_pitch  # of the result: `pitch`, unless the prefilter `writes_any_pitch`


cdef class PrefilterStage:
    cdef readonly Py_ssize_t halo
    cdef double cost
    cdef object key
    cdef bint writes_any_pitch  # for rows of at least BLOCK pixels

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil
    cdef bint apply(self, const PixelBuffer* buffer, Scratch* scratch, char* out) noexcept nogil
