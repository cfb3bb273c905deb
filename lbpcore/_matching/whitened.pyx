"""Scoring by the metrics that whiten the square roots of histograms' shares.

They do without BLAS, which is no quicker on a thread. So a row's distances are the very same in any
batch, and for native callers.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    LONE_PANELS, Kernels, Pairing, PixelType, Rows, ceil_div, row_at,
)
from lbpcore._matching.rows cimport get, padded, put, total_of
from lbpcore._matching.scoring cimport BATCH, Batch, ProductScorer, Scorer
from lbpcore._walk.planes cimport Stack
from lbpcore._walk.tile cimport Buffers

import numpy as np

# In float32, a kernel's distance errs by up to about 1e-6 of the length of its coefficients.
cdef double LONGEST_FLOAT32_COEFFICIENTS = 100


@cython.final
cdef class Panels(Buffers):
    """A matrix, laid out for products with many samples. The zeros of a triangle are skipped."""

    cdef const Kernels* kernels  # the build whose vectors the layout fits
    cdef char* data
    cdef Py_ssize_t height, width, panel_height, column_bytes
    cdef bint is_double, is_triangular

    def __init__(self, matrix, dtype, bint is_triangular=False):
        self.kernels = kernels
        self.height, self.width = matrix.shape
        self.column_bytes = kernels.panel_bytes()
        self.panel_height = self.column_bytes // dtype.itemsize
        self.is_double = dtype == np.float64
        self.is_triangular = is_triangular
        cdef Py_ssize_t number, n_panels = ceil_div(self.height, self.panel_height)
        cdef Py_ssize_t size = n_panels * self.width * self.column_bytes
        self.data = <char*>self.allocate(size)
        if not size:
            return
        panels = np.asarray(<unsigned char[:size]><unsigned char*>self.data).view(dtype)
        for number, panel in enumerate(panels.reshape(n_panels, self.width, self.panel_height)):
            first = number * self.panel_height
            rows = matrix[first : first + self.panel_height, : self.n_columns(number)]
            panel[: rows.shape[1], : len(rows)] = rows.T

    cdef Py_ssize_t n_columns(self, Py_ssize_t number) noexcept nogil:
        """Count the columns after which a panel holds only zeros."""
        if self.is_triangular:
            return min((number + 1) * self.panel_height, self.width)
        return self.width

    cdef void pair(self, Pairing pairing, const Rows* samples, const Rows* out) noexcept nogil:
        """Sum the terms of each sample with each of the rows, into a padded row of `out`."""
        cdef Py_ssize_t group, first, n_panels = ceil_div(self.height, self.panel_height)
        cdef Py_ssize_t at_once = LONE_PANELS if samples.count == 1 else 1
        cdef Rows panels = Rows(NULL, 0, self.width * self.column_bytes)
        cdef Rows part = out[0]
        for group in range(ceil_div(n_panels, at_once)):
            first = group * at_once
            panels.data = self.data + first * panels.stride
            panels.count = min(at_once, n_panels - first)
            part.data = out.data + first * self.column_bytes
            self.kernels.pair_with_panels(&panels, self.is_double,
                                          self.n_columns(first + panels.count - 1), pairing,
                                          samples, &part)


cdef class WhitenedScorer(ProductScorer):
    """What the metrics under a `Whitening` share. They have one model for each class.

    A sample's work is its projection, then a value for each class, then any of a metric's own.
    """

    cdef char* centre
    cdef Panels projection
    cdef double ridge

    def __init__(self, whitening, Py_ssize_t n_classes, bint is_single, Py_ssize_t n_own_values):
        dtype = np.float32 if is_single else np.float64
        Scorer.__init__(self, len(whitening.centre), np.arange(n_classes), dtype, None)
        self.centre = <char*>self.allocate(self.row_bytes)
        cdef const double[:] centre = whitening.centre
        cdef Py_ssize_t i
        for i in range(self.n_features):
            put(self.centre, i, self.is_double, centre[i])
        self.projection = Panels(whitening.projection, self.dtype, whitening.is_triangular)
        self.ridge = whitening.ridge
        self.reserve(0, padded(self.projection.height) + padded(n_classes) + padded(n_own_values))

    cdef double encode(
        self, const void* row, PixelType kind, const Batch* batch, char* vector
    ) noexcept nogil:
        """Make the vector of centred square roots."""
        if kind != PixelType.FLOAT64 and (self.is_double or kind != PixelType.FLOAT32):
            kernels.to_doubles(row, kind, self.n_features, batch.doubles)
            row = batch.doubles
            kind = PixelType.FLOAT64
        kernels.centred_roots(
            row, kind == PixelType.FLOAT64, total_of(row, kind, self.n_features, NULL), self.centre,
            self.is_double, self.n_features, vector,
        )
        return 0

    cdef Rows work_after(self, const Batch* batch, Py_ssize_t n_values) noexcept nogil:
        """Give the samples' work, from so many values on."""
        cdef Py_ssize_t offset = n_values * (8 if self.is_double else 4)
        return Rows(batch.work.data + offset, batch.vectors.count, batch.work.stride)

    cdef Rows class_values(self, const Batch* batch) noexcept nogil:
        return self.work_after(batch, padded(self.projection.height))

    cdef Rows project(self, const Batch* batch) noexcept nogil:
        """Project the vectors into the work, and give what `Whitening.probes` would."""
        cdef Rows projected = self.work_after(batch, 0)
        self.projection.pair(Pairing.PRODUCT, &batch.vectors, &projected)
        return projected if self.projection.is_triangular else batch.vectors

    cdef double squared_length(self, const Batch* batch, Py_ssize_t index) noexcept nogil:
        """Give that of a sample that has been projected."""
        cdef const char* projected = row_at(&batch.work, index)
        cdef const char* vector = row_at(&batch.vectors, index)
        cdef Py_ssize_t rank = self.projection.height
        cdef double square = kernels.dot(projected, projected, self.is_double, rank)
        if self.projection.is_triangular:
            return square
        return (kernels.dot(vector, vector, self.is_double, self.n_features) - square) / self.ridge


@cython.final
cdef class MahalanobisScorer(WhitenedScorer):
    """The Mahalanobis distance to each class's mean, from a `Discriminant`.

    Any `handicaps`, one for each class, are added to the squares of the distances. It works in
    float32 if that is the `dtype` of the rows, and precise enough.
    """

    # A squared distance is the sample's squared length, plus an offset, plus a product with slopes.
    cdef Panels slopes
    cdef const double[::1] offsets, handicaps
    cdef Panels whitened_means  # for a triangular whitening

    def __init__(self, discriminant, dtype, handicaps=0):
        whitening, means, has_rows = discriminant
        is_single = dtype == np.float32 and whitening.suits_float32()
        WhitenedScorer.__init__(self, whitening, len(means), is_single, 0)
        targets, squares = whitening.targets(
            np.where(has_rows[:, None], means - whitening.centre, np.nan)
        )
        if whitening.is_triangular:
            self.whitened_means = Panels(targets, self.dtype)
            targets = targets @ whitening.projection
        self.slopes = Panels(-2 * targets, self.dtype)
        self.offsets = squares + handicaps
        self.handicaps = np.zeros(len(means)) + handicaps

    def nearest_linear(self, samples):
        """Give each row's nearest class alone, which needs no projection. A zero row gets -1."""
        cdef Stack source = Stack(samples)
        cdef Py_ssize_t[::1] classes = np.empty(source.first.height, np.intp)
        cdef Buffers memory = Buffers()
        cdef Batch batch
        cdef Rows products
        cdef Py_ssize_t number, i
        self.check_width(source.first.width)
        self.new_batch(memory, min(source.first.height, <Py_ssize_t>BATCH), &batch)
        with nogil:
            for number in range(ceil_div(source.first.height, BATCH)):
                self.load(&source.first, number * BATCH, &batch)
                products = self.class_values(&batch)
                self.slopes.pair(Pairing.PRODUCT, &batch.vectors, &products)
                for i in range(products.count):
                    classes[number * BATCH + i] = self.nearest_class(row_at(&products, i))
        return classes.base

    cdef Py_ssize_t nearest_class(self, const char* products) noexcept nogil:
        cdef Py_ssize_t k, nearest = -1
        cdef double score, least = INFINITY
        for k in range(self.n_classes):
            score = self.offsets[k] + get(products, k, self.is_double)
            nearest = k if score < least else nearest
            least = score if score < least else least
        return nearest

    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil:
        cdef Rows probes = self.project(batch)
        cdef Rows values = self.class_values(batch)
        cdef bint is_whitened = self.projection.is_triangular
        cdef Py_ssize_t i, k
        cdef double square, own_square
        if is_whitened:  # differences do not cancel, as the three terms would in float32
            self.whitened_means.pair(Pairing.SQUARED_GAP, &probes, &values)
        else:
            self.slopes.pair(Pairing.PRODUCT, &probes, &values)
        for i in range(probes.count):
            own_square = 0 if is_whitened else self.squared_length(batch, i)
            for k in range(self.n_classes):
                square = get(row_at(&values, i), k, self.is_double)
                square += self.handicaps[k] if is_whitened else own_square + self.offsets[k]
                put(row_at(out, i), k, self.is_double, 0 if square < 0 else sqrt(square))


@cython.final
cdef class KernelScorer(WhitenedScorer):
    """The distance to each class, from a `KernelRidge`.

    It works in float32 if that is the `dtype` of the rows, and precise enough.
    """

    cdef Panels centres, coefficients
    cdef const double[::1] aims  # NaN for a class without rows

    def __init__(self, ridge, dtype):
        whitening, centres, coefficients, has_rows = ridge
        is_tame = np.linalg.norm(coefficients, axis=1).max() < LONGEST_FLOAT32_COEFFICIENTS
        is_single = dtype == np.float32 and is_tame and whitening.suits_float32()
        WhitenedScorer.__init__(self, whitening, len(has_rows), is_single, len(centres))
        self.centres = Panels(centres, self.dtype)
        self.coefficients = Panels(coefficients, self.dtype)
        # The likenesses are the kernel's values less 1 / e, which leaves less to round.
        aims = 1 - 1 / has_rows.sum() - coefficients.sum(axis=1) / np.e
        self.aims = np.where(has_rows, aims, np.nan)

    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil:
        cdef Rows probes = self.project(batch)
        cdef Rows predictions = self.class_values(batch)
        cdef Rows likenesses = self.work_after(
            batch, padded(self.projection.height) + padded(self.n_classes)
        )
        cdef Py_ssize_t i, k
        cdef double square, distance
        self.centres.pair(Pairing.PRODUCT, &probes, &likenesses)
        for i in range(probes.count):
            square = self.squared_length(batch, i)
            kernels.exponentials(row_at(&likenesses, i), self.is_double,
                                 0 if square <= 0 else 1 / sqrt(square), self.centres.height)
        self.coefficients.pair(Pairing.PRODUCT, &likenesses, &predictions)
        for i in range(probes.count):
            for k in range(self.n_classes):
                distance = self.aims[k] - get(row_at(&predictions, i), k, self.is_double)
                put(row_at(out, i), k, self.is_double, 0 if distance < 0 else distance)
