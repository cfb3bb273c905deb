from lbpcore._walk.tile cimport Buffers
from lbpcore._kernels.table cimport PixelType


cdef struct RowBuffers:
    # Each has room for a padded row of float64.
    char* copy  # for a row whose items are not contiguous, aligned and native
    double* doubles
    char* models  # for the shares of `Scorer.n_cached` models


cdef class Scorer(Buffers):
    cdef readonly Py_ssize_t n_features, n_models, n_classes, scratch_bytes
    cdef readonly object dtype  # of the arithmetic: float32 or float64
    cdef bint is_double
    cdef Py_ssize_t row_bytes  # of a padded row of `dtype`
    cdef Py_ssize_t n_cached  # models that are scaled at a time
    cdef const Py_ssize_t[::1] model_classes
    cdef char* weights  # padded and divided by the largest, or NULL
    cdef double largest_weight

    cdef void class_distances(
        self, const void* row, PixelType kind, void* scratch, double* out
    ) noexcept nogil

    cdef void score_rows(
        self, const void* rows, PixelType kind, Py_ssize_t n_rows, void* scratch, double* out
    ) noexcept nogil

    cdef int reserve(self, Py_ssize_t n_cached, Py_ssize_t n_values) except -1
    cdef char* lay_out(self, void* scratch, RowBuffers* buffers) noexcept nogil
    cdef void to_shares(
        self, const void* row, PixelType kind, double total, const RowBuffers* buffers, char* out
    ) noexcept nogil
    cdef double encode(
        self, const void* row, PixelType kind, const RowBuffers* buffers, char* vector
    ) noexcept nogil
    cdef void measure(
        self, const char* vector, double own_term, const RowBuffers* buffers, char* out
    ) noexcept nogil
    cdef void find_class_minima(self, const char* distances, double* out) noexcept nogil
    cdef tuple encode_rows(self, samples)
