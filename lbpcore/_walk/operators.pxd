from libc.stdint cimport int32_t, uint8_t

from lbpcore._kernels.table cimport Pixels, Run, Total

from .planes cimport Border
from .tile cimport Tile


cdef struct Layer:
    # An item of `size` bytes for each of some pixels.
    char* items
    int size


cdef class Operator:
    cdef Py_ssize_t halo[2]
    cdef Border border[2]
    cdef readonly tuple window
    cdef readonly Py_ssize_t n_bins
    cdef int size
    cdef double cost
    cdef dict forms
    cdef list reductions
    cdef public str means_cover
    cdef Py_ssize_t n_deferred_bytes
    cdef int n_layers, layer_bytes
    cdef bint has_slow_layers
    cdef object key
    cdef public tuple prefilters

    cdef void compute(self, Tile tile, const Run* run, void* out) noexcept nogil
    cdef bint read_in_place(
        self, const uint8_t* centres, Py_ssize_t pitch, Py_ssize_t n, uint8_t* out
    ) noexcept nogil
    cdef bint bin_quickly(
        self, Tile tile, const Run* run, const double* cuts, int n_cuts, uint8_t* out
    ) noexcept nogil
    cdef void add_up(self, Tile tile, const Run* run, const uint8_t* keep,
                     Total* total) noexcept nogil
    cdef double conclude(self, const Total* total) noexcept nogil
    cdef void defer(
        self, Tile tile, const int32_t* positions, Py_ssize_t n, char* saved
    ) noexcept nogil
    cdef void compute_deferred(
        self, const char* saved, Py_ssize_t n, const double* means, uint8_t* out
    ) noexcept nogil
    cdef bint prepare(self, Tile tile, char* room, Py_ssize_t stride, Layer* layers) noexcept nogil
    cdef void finish(
        self, Tile tile, const Layer* layers, Py_ssize_t start, Py_ssize_t n, void* out
    ) noexcept nogil


cdef class Centre(Operator):
    cdef Pixels pixels(self, Tile tile, const Run* run) noexcept nogil


cdef inline int size_for(Py_ssize_t n_bins) noexcept nogil:
    """Find how many bytes a code takes. With no bins, the result is a float64 value."""
    if not n_bins:
        return 8
    return 1 if n_bins <= 256 else 2 if n_bins <= 65536 else 4
