"""What a prefilter is: a stage that a tile's pixels go through before its operators see them."""

from .planes import DTYPES


cdef class PrefilterStage:
    """`cost` is a rough guess at its nanoseconds a pixel. Those with one `key` do the same."""

    def __init__(self, Py_ssize_t halo, double cost):
        self.halo = halo
        self.cost = cost
        self.key = (type(self), halo)

    def result_dtype(self, dtype):
        return DTYPES[self.result_kind(<PixelType><int>DTYPES.index(dtype.newbyteorder("=")))]

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        return kind

    cdef bint apply(self, const PixelBuffer* buffer, Scratch* scratch, char* out) noexcept nogil:
        """Position i of `out` is for the window whose first pixel is at position i.

        False means that a pixel is out of its range.
        """
        return False
