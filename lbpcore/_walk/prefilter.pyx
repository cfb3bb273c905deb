"""What a prefilter is: a stage that a tile's pixels go through before its operators see them."""

from .planes import DTYPES


cdef class PrefilterStage:
    """The engine's side of a prefilter.

    `cost` is a rough guess at its nanoseconds a pixel. Stages with equal `key` do the same.
    """

    def __init__(self, Py_ssize_t halo, double cost):
        self.halo = halo
        self.cost = cost
        self.key = (type(self), halo)

    def result_dtype(self, dtype):
        return DTYPES[self.result_kind(<PixelType><int>DTYPES.index(dtype.newbyteorder("=")))]

    cdef PixelType result_kind(self, PixelType kind) noexcept nogil:
        return kind

    cdef bint apply(self, const PixelBuffer* buffer, Scratch* scratch, char* out) noexcept nogil:
        """Filter a buffer. False means that a pixel is out of the filter's range.

        Each result lies in `out` at the row and column of its window's first pixel.
        """
        return False
