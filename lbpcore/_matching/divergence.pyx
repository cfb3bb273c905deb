"""Scoring by the log-likelihood, as the divergence of a model's shares from a sample's."""

cimport cython
from libc.math cimport INFINITY

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK_MODELS, BLOCK_SAMPLES, PixelType, Rows, ceil_div, row_at
from lbpcore._matching.rows cimport get, padded, put
from lbpcore._matching.scoring cimport CACHED_BYTES, Batch, ProductScorer, Scorer
from lbpcore._walk.planes cimport Stack, place_in
from lbpcore._walk.tile cimport Buffers

import numpy as np


@cython.final
cdef class LikelihoodScorer(ProductScorer):
    """The sum of a log(a / b), given a contiguous matrix of minus the logs of the models' b."""

    cdef readonly object matrix
    cdef Stack rows

    def __init__(self, negative_logs, model_classes, weights):
        Scorer.__init__(self, negative_logs.shape[1], model_classes, negative_logs.dtype, weights)
        self.matrix = negative_logs
        self.rows = Stack(negative_logs)
        self.reserve(0, 0)

    def distances(self, samples, bint uses_blas):
        if not uses_blas or not len(samples):
            return ProductScorer.distances(self, samples, False)
        cdef Stack source = Stack(samples)
        cdef Buffers memory = Buffers()
        cdef Batch batch
        self.check_width(source.first.width)
        self.new_batch(memory, source.first.height, &batch)
        with nogil:
            self.load(&source.first, 0, &batch)
        cdef unsigned char[:, ::1] vectors = (
            <unsigned char[:source.first.height, :self.row_bytes]><unsigned char*>batch.vectors.data
        )
        found = np.asarray(vectors).view(self.dtype)[:, : self.n_features] @ self.matrix.T
        cdef Stack target = Stack(found, True)
        cdef Rows out = Rows(target.first.data, target.first.height, target.first.row_stride)
        with nogil:
            self.finish(&batch, &out)
        return found

    cdef double encode(
        self, const void* row, PixelType kind, const Batch* batch, char* vector
    ) noexcept nogil:
        """Make the vector of weighted shares. Return the weighted sum of a log a."""
        cdef Py_ssize_t i, n = padded(self.n_features)
        cdef bint is_double = self.is_double
        Scorer.encode(self, row, kind, batch, vector)
        kernels.negative_logs(vector, is_double, 1, 0, 0, n, batch.doubles)
        if self.weights:
            for i in range(n):
                put(vector, i, is_double,
                    get(vector, i, is_double) * get(self.weights, i, is_double))
        return -kernels.dot(vector, batch.doubles, is_double, n)

    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil:
        cdef Py_ssize_t j
        cdef double product
        if batch.vectors.count > 1:
            self.multiply(&batch.vectors, out)
        else:
            for j in range(self.n_models):
                product = kernels.dot(batch.vectors.data, place_in(&self.rows.first, j, 0),
                                      self.is_double, self.n_features)
                put(out.data, j, self.is_double, product)
        self.finish(batch, out)

    cdef void multiply(self, const Rows* vectors, const Rows* out) noexcept nogil:
        """Take the matrix in bands that stay in the cache, while all the vectors go by."""
        cdef Py_ssize_t band, i, j, n_blocks = ceil_div(self.n_models, BLOCK_MODELS)
        cdef Py_ssize_t at_once = ceil_div(CACHED_BYTES, BLOCK_MODELS * self.row_bytes)
        for band in range(ceil_div(n_blocks, at_once)):
            for i in range(ceil_div(vectors.count, BLOCK_SAMPLES)):
                for j in range(band * at_once, min((band + 1) * at_once, n_blocks)):
                    self.multiply_block(vectors, i * BLOCK_SAMPLES, j * BLOCK_MODELS, out)

    cdef void multiply_block(
        self, const Rows* vectors, Py_ssize_t first_vector, Py_ssize_t first_row, const Rows* out
    ) noexcept nogil:
        """Multiply a few vectors by a few rows. At either's end, the last one is repeated."""
        cdef const char* samples[BLOCK_SAMPLES]
        cdef const char* models[BLOCK_MODELS]
        cdef double products[BLOCK_SAMPLES * BLOCK_MODELS]
        cdef Py_ssize_t n_vectors = min(<Py_ssize_t>BLOCK_SAMPLES, vectors.count - first_vector)
        cdef Py_ssize_t n_rows = min(<Py_ssize_t>BLOCK_MODELS, self.n_models - first_row)
        cdef Py_ssize_t i, j
        for i in range(BLOCK_SAMPLES):
            samples[i] = row_at(vectors, first_vector + min(i, n_vectors - 1))
        for j in range(BLOCK_MODELS):
            models[j] = place_in(&self.rows.first, first_row + min(j, n_rows - 1), 0)
        kernels.dot_block(samples, models, self.is_double, self.n_features, products)
        for i in range(n_vectors):
            for j in range(n_rows):
                put(row_at(out, first_vector + i), first_row + j, self.is_double,
                    products[i * BLOCK_MODELS + j])

    cdef void finish(self, const Batch* batch, const Rows* out) noexcept nogil:
        """Replace the samples' products with the models by their distances."""
        cdef Py_ssize_t i, j
        cdef char* products
        cdef bint is_double = self.is_double
        cdef double own_term, distance, scale = self.largest_weight
        # Without weights, only rounding takes a distance below 0.
        cdef double lowest = -INFINITY if self.weights else 0
        for i in range(batch.vectors.count):
            products = row_at(out, i)
            own_term = batch.own_terms[i]
            for j in range(self.n_models):
                distance = (get(products, j, is_double) + own_term) * scale
                put(products, j, is_double, lowest if distance < lowest else distance)
