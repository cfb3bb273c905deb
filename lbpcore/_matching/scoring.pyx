"""Distances from histograms to a set of models, for Python and for native callers alike.

A scorer encodes a sample as a vector, and measures from that to each model. Batches and single rows
share both steps, except that a batch takes its dot products as one matrix product. The distance
from or to an all-zero row is NaN, and a class without any other distance is infinitely far.

A scorer does not change once it is made, so threads can share one.
"""

cimport cython
from libc.math cimport INFINITY, NAN, exp, sqrt
from libc.string cimport memset

from lbpcore._walk.planes cimport Border, Plane, Rect, Stack, gather, place_in
from lbpcore._walk.tile cimport Buffers
from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    BLOCK_MODELS, BLOCK_SAMPLES, RUN, Metric, PixelType, ceil_div, item_size,
)

import numpy as np

BINWISE_METRICS = {"chi2": Metric.CHI2, "intersection": Metric.INTERSECTION}

cdef Py_ssize_t CACHED_BYTES = 1 << 18  # of the models, while the samples go by
cdef Py_ssize_t BAND = 192  # rows of a triangular matrix in one product


cdef inline Py_ssize_t padded(Py_ssize_t n_bins) noexcept nogil:
    """Give the length of row that the kernels need."""
    return ceil_div(n_bins, 32) * 32


cdef inline double get(const char* values, Py_ssize_t index, bint is_double) noexcept nogil:
    return (<const double*>values)[index] if is_double else (<const float*>values)[index]


cdef inline void put(char* values, Py_ssize_t index, bint is_double, double value) noexcept nogil:
    if is_double:
        (<double*>values)[index] = value
    else:
        (<float*>values)[index] = <float>value


cdef const void* read_row(const Plane* rows, Py_ssize_t index, char* copy) noexcept nogil:
    """Give a row as contiguous native items: in place if it is so stored, or else in `copy`."""
    cdef Border[2] border = [Border.VALID, Border.VALID]
    cdef const char* place = place_in(rows, index, 0)
    cdef int size = item_size(rows.kind)
    if size > 1 and rows.col_stride == size and not rows.swapped and not <size_t>place % size:
        return place
    gather(rows, Rect(index, index + 1, 0, rows.width), border, copy, rows.width)
    return copy


cdef double total_of(
    const void* row, PixelType kind, Py_ssize_t n_bins, double* doubles
) noexcept nogil:
    """Sum a row. The result is NaN if an entry is not finite, or else negative if an entry is.

    It goes a piece at a time, so that a long row's float64 copy stays in the cache.
    """
    cdef Py_ssize_t i, n
    cdef double piece
    cdef double total = 0
    cdef double negative = 0
    for i in range(ceil_div(n_bins, RUN)):
        n = min(RUN, n_bins - i * RUN)
        kernels.to_doubles(<const char*>row + i * RUN * item_size(kind), kind, n, doubles)
        memset(doubles + n, 0, 8 * (padded(n) - n))
        piece = kernels.row_total(doubles, n)
        total += piece
        negative = min(negative, piece)
    return NAN if total - total != 0 else negative if negative else total


def row_totals(histograms):
    """Sum each row. A sum is NaN if an entry is not finite, or else negative if an entry is."""
    cdef Stack stack = Stack(histograms)
    cdef const Plane* rows = &stack.first
    cdef Buffers memory = Buffers()
    cdef char* copy = <char*>memory.allocate(8 * rows.width)
    cdef double* doubles = <double*>memory.allocate(8 * padded(rows.width))
    cdef double[::1] totals = np.empty(rows.height)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.height):
            totals[i] = total_of(read_row(rows, i, copy), rows.kind, rows.width, doubles)
    return totals.base


cdef class Scorer(Buffers):
    """What all metrics share. `model_classes` has the number of each model's class."""

    def __init__(self, Py_ssize_t n_features, model_classes, dtype, weights):
        self.n_features = n_features
        self.model_classes = np.ascontiguousarray(model_classes, np.intp)
        self.n_models = len(model_classes)
        self.n_classes = model_classes.max(initial=-1) + 1
        self.dtype = np.dtype(dtype)
        self.is_double = self.dtype == np.float64
        self.row_bytes = padded(n_features) * self.dtype.itemsize
        self.largest_weight = 1
        if weights is None:
            return
        # The kernels' products have little range to spare, so the weights' own scale comes after.
        self.largest_weight = weights.max()
        self.weights = <char*>self.allocate(self.row_bytes)
        cdef const double[::1] factors = weights / self.largest_weight
        cdef Py_ssize_t i
        for i in range(n_features):
            put(self.weights, i, self.is_double, factors[i])

    cdef void class_distances(
        self, const void* row, PixelType kind, void* scratch, double* out
    ) noexcept nogil:
        """Measure from one contiguous row to each class, using `scratch_bytes` of scratch."""
        cdef RowBuffers buffers
        cdef char* vector = self.lay_out(scratch, &buffers)
        cdef char* distances = vector + self.row_bytes
        self.measure(vector, self.encode(row, kind, &buffers, vector), &buffers, distances)
        self.find_class_minima(distances, out)

    cdef void score_rows(
        self, const void* rows, PixelType kind, Py_ssize_t n_rows, void* scratch, double* out
    ) noexcept nogil:
        """Do as `class_distances` does for contiguous rows, into a row of `out` each."""
        cdef Py_ssize_t i, stride = self.n_features * item_size(kind)
        for i in range(n_rows):
            self.class_distances(
                <const char*>rows + i * stride, kind, scratch, out + i * self.n_classes
            )

    def score_row(self, row):
        """Measure from one row to each class, by the way that native callers take."""
        cdef Stack stack = Stack(np.ascontiguousarray(row, row.dtype.newbyteorder("="))[None])
        cdef Buffers memory = Buffers()
        cdef double[::1] out = np.empty(self.n_classes)
        if stack.first.width != self.n_features:
            raise ValueError(f"the row must have {self.n_features} bins")
        self.class_distances(
            stack.first.data, stack.first.kind, memory.allocate(self.scratch_bytes), &out[0]
        )
        return out.base

    def class_minima(self, distances):
        """Reduce rows of distances to the models to the least for each class, in float64."""
        cdef Stack stack = Stack(distances)
        cdef double[:, ::1] out = np.empty((len(distances), self.n_classes))
        cdef Py_ssize_t i
        with nogil:
            for i in range(out.shape[0]):
                self.find_class_minima(place_in(&stack.first, i, 0), &out[i, 0])
        return out.base

    def nearest_classes(self, distances):
        """Give each row's nearest class and its distance. Of equals, the lowest class wins.

        A row without any distance gets the class -1.
        """
        cdef Stack stack = Stack(distances)
        cdef Py_ssize_t[::1] classes = np.empty(len(distances), np.intp)
        cdef double[::1] least = np.empty(len(distances))
        cdef double[::1] minima = np.empty(self.n_classes)
        cdef Py_ssize_t i, k, best_class
        cdef double best
        with nogil:
            for i in range(classes.shape[0]):
                self.find_class_minima(place_in(&stack.first, i, 0), &minima[0])
                best_class = -1
                best = INFINITY
                for k in range(self.n_classes):
                    best_class = k if minima[k] < best else best_class
                    best = minima[k] if minima[k] < best else best
                classes[i] = best_class
                least[i] = best
        return classes.base, least.base

    cdef int reserve(self, Py_ssize_t n_cached, Py_ssize_t n_values) except -1:
        """Size the scratch for so many models' shares, and so many values from `measure`."""
        self.n_cached = n_cached
        self.scratch_bytes = 16 * padded(self.n_features) + (n_cached + 1) * self.row_bytes
        self.scratch_bytes += 8 * n_values
        return 0

    cdef char* lay_out(self, void* scratch, RowBuffers* buffers) noexcept nogil:
        """Point the buffers into the scratch, and give the start of what is left."""
        buffers.copy = <char*>scratch
        buffers.doubles = <double*>scratch + padded(self.n_features)
        buffers.models = <char*>(buffers.doubles + padded(self.n_features))
        return buffers.models + self.n_cached * self.row_bytes

    cdef void to_shares(
        self, const void* row, PixelType kind, double total, const RowBuffers* buffers, char* out
    ) noexcept nogil:
        """Scale a row to sum 1, as a padded row of the scorer's dtype."""
        cdef Py_ssize_t i
        if kind == (PixelType.FLOAT64 if self.is_double else PixelType.FLOAT32):
            kernels.to_shares(row, self.is_double, total, self.n_features, out)
            return
        kernels.to_doubles(row, kind, self.n_features, buffers.doubles)
        if self.is_double:
            kernels.to_shares(buffers.doubles, True, total, self.n_features, out)
            return
        for i in range(self.n_features):  # the row's own values may be beyond float32
            (<float*>buffers.copy)[i] = <float>(buffers.doubles[i] / total)
        kernels.to_shares(buffers.copy, False, 1, self.n_features, out)

    cdef double encode(
        self, const void* row, PixelType kind, const RowBuffers* buffers, char* vector
    ) noexcept nogil:
        """Turn a sample into its vector. Return the term of a distance that no model changes."""
        cdef double total = total_of(row, kind, self.n_features, buffers.doubles)
        self.to_shares(row, kind, total, buffers, vector)
        return 0

    cdef void measure(
        self, const char* vector, double own_term, const RowBuffers* buffers, char* out
    ) noexcept nogil:
        """Write the distance from one encoded sample to each model."""

    cdef void find_class_minima(self, const char* distances, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double distance, so_far
        for i in range(self.n_classes):
            out[i] = INFINITY
        for i in range(self.n_models):
            distance = get(distances, i, self.is_double)
            so_far = out[self.model_classes[i]]
            out[self.model_classes[i]] = distance if distance < so_far else so_far

    cdef tuple encode_rows(self, samples):
        """Encode a matrix of samples. Give their padded vectors, and their own terms."""
        cdef Stack stack = Stack(samples)
        cdef Py_ssize_t i, n = stack.first.height
        if stack.first.width != self.n_features:
            raise ValueError(f"the rows must have {self.n_features} bins")
        cdef unsigned char[::1] room = np.empty(n * self.row_bytes + 64, np.uint8)
        cdef Py_ssize_t start = -<size_t>&room[0] % 64
        cdef double[::1] own_terms = np.empty(n)
        cdef Buffers memory = Buffers()
        cdef RowBuffers buffers
        self.lay_out(memory.allocate(16 * padded(self.n_features)), &buffers)
        with nogil:
            for i in range(n):
                own_terms[i] = self.encode(
                    read_row(&stack.first, i, buffers.copy), stack.first.kind, &buffers,
                    <char*>&room[start + i * self.row_bytes],
                )
        vectors = room.base[start : start + n * self.row_bytes].view(self.dtype)
        return vectors.reshape(n, padded(self.n_features)), own_terms.base


@cython.final
cdef class BinwiseScorer(Scorer):
    """Chi-squared or intersection distances, to the rows of some matrices of any dtype and layout.

    Unless it `keeps_shares`, the models are never copied whole: as many as the cache holds are
    scaled at a time. Without `totals`, their sums are taken just before that, into `self.totals`.
    """

    cdef Metric metric
    cdef Plane* matrices
    cdef readonly object totals
    cdef double[::1] model_totals
    cdef bint finds_totals
    cdef char* kept_shares

    def __init__(self, metric, matrices, totals, model_classes, dtype, weights, bint keeps_shares):
        Scorer.__init__(self, matrices[0].shape[1], model_classes, dtype, weights)
        self.metric = BINWISE_METRICS[metric]
        self.finds_totals = totals is None
        self.totals = np.zeros(self.n_models) if totals is None else totals
        self.model_totals = self.totals
        self.matrices = <Plane*>self.allocate(len(matrices) * sizeof(Plane))
        cdef Stack stack
        for index, matrix in enumerate(matrices):
            stack = Stack(matrix)
            self.arrays.append(stack)
            self.matrices[index] = stack.first
        n_cached = max(1, min(CACHED_BYTES // self.row_bytes, self.n_models))
        self.reserve(0 if keeps_shares else n_cached, self.n_models)
        if not keeps_shares:
            return
        cdef Buffers memory = Buffers()
        cdef RowBuffers buffers
        self.lay_out(memory.allocate(self.scratch_bytes), &buffers)
        buffers.models = <char*>self.allocate(self.n_models * self.row_bytes)
        self.kept_shares = self.model_shares(0, self.n_models, &buffers)

    def fill(self, samples, Py_ssize_t first, Py_ssize_t stop, out):
        """Write the distances from a few samples to some models into `out[:, first:stop]`."""
        cdef Stack vectors = Stack(self.encode_rows(samples)[0])
        cdef Stack target = Stack(out, True)
        cdef Buffers memory = Buffers()
        cdef RowBuffers buffers
        self.lay_out(memory.allocate(self.scratch_bytes - 8 * self.n_models), &buffers)
        with nogil:
            self.compare(vectors.first.data, vectors.first.height, first, stop, &buffers,
                         target.first.data, target.first.row_stride)

    cdef void measure(
        self, const char* vector, double own_term, const RowBuffers* buffers, char* out
    ) noexcept nogil:
        self.compare(vector, 1, 0, self.n_models, buffers, out, 0)

    cdef void compare(
        self, const char* vectors, Py_ssize_t n_vectors, Py_ssize_t first, Py_ssize_t stop,
        const RowBuffers* buffers, char* out, Py_ssize_t out_stride,
    ) noexcept nogil:
        """Measure from consecutive vectors to models `first` to `stop`, into a row of out each."""
        cdef Py_ssize_t i, j, group, low, high
        cdef Py_ssize_t at_once = max(CACHED_BYTES // self.row_bytes, 1) if n_vectors > 1 else 1
        cdef const char* models
        cdef double distance
        for group in range(ceil_div(stop - first, at_once)):
            low = first + group * at_once
            high = min(low + at_once, stop)
            models = self.model_shares(low, high, buffers)
            for i in range(n_vectors):
                for j in range(low, high):
                    distance = kernels.distance(
                        vectors + i * self.row_bytes, models + (j - low) * self.row_bytes,
                        self.weights, self.is_double, padded(self.n_features), self.metric,
                    )
                    put(out + i * out_stride, j, self.is_double, distance * self.largest_weight)

    cdef char* model_shares(
        self, Py_ssize_t first, Py_ssize_t stop, const RowBuffers* buffers
    ) noexcept nogil:
        """Give the shares of some models, one padded row after another."""
        if self.kept_shares:
            return self.kept_shares + first * self.row_bytes
        cdef const Plane* matrix = self.matrices
        cdef Py_ssize_t j, matrix_start = 0
        cdef const void* row
        for j in range(first, stop):
            while j >= matrix_start + matrix.height:
                matrix_start += matrix.height
                matrix += 1
            row = read_row(matrix, j - matrix_start, buffers.copy)
            if self.finds_totals:
                self.model_totals[j] = total_of(row, matrix.kind, self.n_features, buffers.doubles)
            self.to_shares(row, matrix.kind, self.model_totals[j], buffers,
                           buffers.models + (j - first) * self.row_bytes)
        return buffers.models


cdef class ProductScorer(Scorer):
    """A metric whose distances follow from the product of a matrix with the sample's vector.

    The matrix is contiguous, and starts with a row for each model. If it `is_triangular`, the rows
    after those are a lower triangle.
    """

    cdef readonly object matrix
    cdef Stack rows
    cdef bint is_triangular
    cdef Py_ssize_t n_targets

    def __init__(self, matrix, model_classes, weights, bint is_triangular):
        Scorer.__init__(self, matrix.shape[1], model_classes, matrix.dtype, weights)
        self.matrix = matrix
        self.rows = Stack(matrix)
        self.is_triangular = is_triangular
        self.n_targets = self.n_models
        self.reserve(0, len(matrix))

    def distances(self, samples, bint uses_blas):
        """Give the distance from each of a few samples to each model.

        Without BLAS it keeps to this thread. BLAS's threads spin for a while after each product,
        and would take the cores from any threads of our own.
        """
        vectors, own_terms = self.encode_rows(samples)
        products = np.empty((len(vectors), len(self.matrix)), self.dtype)
        cdef Stack source = Stack(vectors)
        cdef Stack target = Stack(products, True)
        cdef const double[::1] terms = own_terms
        cdef Py_ssize_t i
        if uses_blas:
            self.multiply_with_blas(vectors, products)
        with nogil:
            if not uses_blas:
                self.multiply(&source.first, &target.first)
            for i in range(terms.shape[0]):
                self.finish(place_in(&target.first, i, 0), terms[i])
        return products[:, : self.n_models]

    cdef int multiply_with_blas(self, vectors, out) except -1:
        at_once = BAND if self.is_triangular else len(self.matrix)
        for first in range(0, len(self.matrix), at_once):
            band = slice(first, first + at_once)
            length = self.longest_row(first, first + at_once - 1)
            np.matmul(vectors[:, :length], self.matrix[band, :length].T, out=out[:, band])
        return 0

    cdef void multiply(self, const Plane* vectors, const Plane* out) noexcept nogil:
        """Take the matrix in bands that stay in the cache, while all the vectors go by."""
        cdef Py_ssize_t band, i, j, n_blocks = ceil_div(self.rows.first.height, BLOCK_MODELS)
        cdef Py_ssize_t at_once = ceil_div(CACHED_BYTES, BLOCK_MODELS * self.row_bytes)
        for band in range(ceil_div(n_blocks, at_once)):
            for i in range(ceil_div(vectors.height, BLOCK_SAMPLES)):
                for j in range(band * at_once, min((band + 1) * at_once, n_blocks)):
                    self.multiply_block(vectors, i * BLOCK_SAMPLES, j * BLOCK_MODELS, out)

    cdef void multiply_block(
        self, const Plane* vectors, Py_ssize_t first_vector, Py_ssize_t first_row, const Plane* out
    ) noexcept nogil:
        """Multiply a few vectors by a few rows. At either's end, the last one is repeated."""
        cdef const char* samples[BLOCK_SAMPLES]
        cdef const char* models[BLOCK_MODELS]
        cdef double products[BLOCK_SAMPLES * BLOCK_MODELS]
        cdef Py_ssize_t n_vectors = min(<Py_ssize_t>BLOCK_SAMPLES, vectors.height - first_vector)
        cdef Py_ssize_t n_rows = min(<Py_ssize_t>BLOCK_MODELS, out.width - first_row)
        cdef Py_ssize_t i, j, length = self.longest_row(first_row, first_row + n_rows - 1)
        for i in range(BLOCK_SAMPLES):
            samples[i] = place_in(vectors, first_vector + min(i, n_vectors - 1), 0)
        for j in range(BLOCK_MODELS):
            models[j] = place_in(&self.rows.first, first_row + min(j, n_rows - 1), 0)
        kernels.dot_block(samples, models, self.is_double, length, products)
        for i in range(n_vectors):
            for j in range(n_rows):
                put(place_in(out, first_vector + i, 0), first_row + j, self.is_double,
                    products[i * BLOCK_MODELS + j])

    cdef void measure(
        self, const char* vector, double own_term, const RowBuffers* buffers, char* out
    ) noexcept nogil:
        cdef Py_ssize_t j
        cdef double product
        for j in range(self.rows.first.height):
            product = kernels.dot(vector, place_in(&self.rows.first, j, 0), self.is_double,
                                  self.longest_row(j, j))
            put(out, j, self.is_double, product)
        self.finish(out, own_term)

    cdef Py_ssize_t longest_row(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Count the columns after which the rows from `first` to `last` hold only zeros."""
        if self.is_triangular and first >= self.n_targets:
            return min(8 * ceil_div(last - self.n_targets + 1, 8), self.n_features)  # whole vectors
        return self.n_features

    cdef void finish(self, char* products, double own_term) noexcept nogil:
        """Replace the first of a sample's products by its distances to the models."""


@cython.final
cdef class LikelihoodScorer(ProductScorer):
    """The sum of a log(a / b), given minus the logarithms of each model's shares b."""

    def __init__(self, negative_logs, model_classes, weights):
        ProductScorer.__init__(self, negative_logs, model_classes, weights, False)

    cdef double encode(
        self, const void* row, PixelType kind, const RowBuffers* buffers, char* vector
    ) noexcept nogil:
        """Make the vector of weighted shares. Return the weighted sum of a log a."""
        cdef Py_ssize_t i, n = padded(self.n_features)
        cdef bint is_double = self.is_double
        Scorer.encode(self, row, kind, buffers, vector)
        kernels.logarithms(vector, is_double, n, buffers.doubles)
        if self.weights:
            for i in range(n):
                put(vector, i, is_double,
                    get(vector, i, is_double) * get(self.weights, i, is_double))
        return kernels.dot(vector, buffers.doubles, is_double, n)

    cdef void finish(self, char* products, double own_term) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint is_double = self.is_double
        cdef double distance, scale = self.largest_weight
        # Without weights, only rounding takes a distance below 0.
        cdef double lowest = -INFINITY if self.weights else 0
        for j in range(self.n_models):
            distance = (get(products, j, is_double) + own_term) * scale
            put(products, j, is_double, lowest if distance < lowest else distance)


cdef class WhitenedScorer(ProductScorer):
    """A metric of the products of a sample's centred roots with some targets, under a whitening."""

    cdef const double[::1] centre, offsets
    cdef double plain_factor, projected_factor

    def __init__(self, whitening, targets, offsets):
        if whitening.is_triangular:
            targets = targets @ whitening.projection
        spare = np.zeros((max(len(offsets) - len(targets), 0), targets.shape[1]))
        matrix = np.concatenate([targets, spare, whitening.projection])
        ProductScorer.__init__(self, matrix, np.arange(len(offsets)), None, whitening.is_triangular)
        self.n_targets = len(targets) + len(spare)
        self.centre = whitening.centre
        self.offsets = offsets
        self.plain_factor = 0 if whitening.is_triangular else 1 / whitening.ridge
        self.projected_factor = 1 if whitening.is_triangular else -1 / whitening.ridge

    cdef double encode(
        self, const void* row, PixelType kind, const RowBuffers* buffers, char* vector
    ) noexcept nogil:
        """Make the vector of centred square roots. Return its squared length, times its factor."""
        Scorer.encode(self, row, kind, buffers, vector)
        kernels.centre_roots(<double*>vector, &self.centre[0], self.n_features)
        return self.plain_factor * kernels.dot(vector, vector, True, self.n_features)

    cdef double squared_length(self, const double* products, double own_term) noexcept nogil:
        cdef const double* projection = products + self.n_targets
        cdef Py_ssize_t rank = self.rows.first.height - self.n_targets
        return own_term + self.projected_factor * kernels.dot(projection, projection, True, rank)


@cython.final
cdef class MahalanobisScorer(WhitenedScorer):
    """The Mahalanobis distance to each class's mean, from a `Discriminant`.

    Any `handicaps`, one for each class, are added to the squares of the distances.
    """

    def __init__(self, discriminant, dtype, handicaps=0):
        whitening = discriminant.whitening
        targets, squares = whitening.targets(discriminant.means - whitening.centre)
        offsets = np.where(discriminant.has_rows, squares + handicaps, np.nan)
        WhitenedScorer.__init__(self, whitening, targets, offsets)

    def nearest_linear(self, samples):
        """Give each row's nearest class alone, or -1 for an all-zero row."""
        vectors = self.encode_rows(samples)[0][:, : self.n_features]
        scores = self.offsets - 2 * vectors @ self.matrix[: self.n_models].T
        return self.nearest_classes(scores)[0]

    cdef void finish(self, char* products, double own_term) noexcept nogil:
        cdef double* values = <double*>products
        cdef Py_ssize_t j
        cdef double square
        own_term = self.squared_length(values, own_term)
        for j in range(self.n_models):
            square = own_term - 2 * values[j] + self.offsets[j]
            values[j] = 0 if square < 0 else sqrt(square)


@cython.final
cdef class KernelScorer(WhitenedScorer):
    """The distance to each class, from a `KernelRidge`."""

    cdef const double[:, ::1] coefficients

    def __init__(self, ridge, dtype):
        offsets = np.where(ridge.has_rows, 1 - 1 / ridge.has_rows.sum(), np.nan)
        WhitenedScorer.__init__(self, ridge.whitening, ridge.centres, offsets)
        self.coefficients = ridge.coefficients

    cdef void finish(self, char* products, double own_term) noexcept nogil:
        cdef double* values = <double*>products
        cdef double[1000] found
        cdef Py_ssize_t j, n_centres = self.coefficients.shape[1]
        cdef double square = self.squared_length(values, own_term)
        cdef double scale = 0 if square <= 0 else 1 / sqrt(square)
        for j in range(n_centres):
            values[j] = exp(values[j] * scale - 1)
        for j in range(self.n_models):
            found[j] = self.offsets[j] - kernels.dot(values, &self.coefficients[j, 0], True, n_centres)
        for j in range(self.n_models):
            values[j] = 0 if found[j] < 0 else found[j]
