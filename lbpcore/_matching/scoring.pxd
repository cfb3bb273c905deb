from lbpcore._kernels.table cimport PixelType, Rows
from lbpcore._walk.planes cimport Plane
from lbpcore._walk.tile cimport Buffers


cdef enum:
    BATCH = 48  # samples, whose vectors stay in the cache while the models go by
    CACHED_BYTES = 1 << 18  # of the models, while the samples go by


cdef struct Batch:
    # Encoded samples, and the room that scoring them takes.
    Rows vectors
    double* own_terms  # the part of a sample's distances that no model changes
    char* copy  # for a padded row whose items are not contiguous, aligned and native
    double* doubles  # for a padded row
    char* models  # for the shares of `Scorer.n_cached` models
    Rows work  # `Scorer.work_bytes` for each sample


cdef class Scorer(Buffers):
    cdef readonly Py_ssize_t n_features, n_models, n_classes, scratch_bytes
    cdef readonly object dtype  # of the arithmetic: float32 or float64
    cdef bint is_double
    cdef Py_ssize_t row_bytes  # of a padded row of `dtype`
    cdef Py_ssize_t n_cached  # models that are scaled at a time
    cdef Py_ssize_t work_bytes
    cdef Py_ssize_t batch_size  # that `scratch_bytes` has room for
    cdef const Py_ssize_t[::1] model_classes
    cdef char* weights  # padded and divided by the largest, or NULL
    cdef double largest_weight

    cdef void class_distances(
        self, const void* row, PixelType kind, void* scratch, double* out
    ) noexcept nogil
    cdef void score_rows(
        self, const void* rows, PixelType kind, Py_ssize_t n_rows, void* scratch, double* out
    ) noexcept nogil

    cdef int reserve(self, Py_ssize_t n_cached, Py_ssize_t n_work_values) except -1
    cdef Py_ssize_t batch_bytes(self, Py_ssize_t size) noexcept nogil
    cdef Batch lay_out(self, void* scratch, Py_ssize_t size) noexcept nogil
    cdef int new_batch(self, Buffers memory, Py_ssize_t size, Batch* batch) except -1
    cdef int check_width(self, Py_ssize_t n_bins) except -1
    cdef void load(self, const Plane* samples, Py_ssize_t first, Batch* batch) noexcept nogil
    cdef void to_shares(
        self, const void* row, PixelType kind, double total, const Batch* batch, char* out
    ) noexcept nogil
    cdef double encode(
        self, const void* row, PixelType kind, const Batch* batch, char* vector
    ) noexcept nogil
    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil
    cdef void find_class_minima(self, const char* distances, double* out) noexcept nogil


cdef class ProductScorer(Scorer):
    pass
