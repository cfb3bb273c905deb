"""Distances from histograms to a set of models, for Python and for native callers alike.

A scorer encodes a batch of samples as vectors, and measures from those to each model. The distance
from or to an all-zero row is NaN, and a class without any other distance is infinitely far.

A scorer does not change once it is made, so threads can share one.
"""

from libc.math cimport INFINITY

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport (
    PANEL_SAMPLES, PixelType, Rows, ceil_div, item_size, on_cache_line, row_at,
)
from lbpcore._matching.rows cimport get, padded, put, read_row, total_of
from lbpcore._walk.planes cimport Plane, Stack, place_in
from lbpcore._walk.tile cimport Buffers

import numpy as np

cdef Py_ssize_t SCRATCH_BYTES = 1 << 21  # that a native caller's batch may take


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
        self.score_rows(row, kind, 1, scratch, out)

    cdef void score_rows(
        self, const void* rows, PixelType kind, Py_ssize_t n_rows, void* scratch, double* out
    ) noexcept nogil:
        """Do as `class_distances` does for contiguous rows, into a row of `out` each."""
        cdef Py_ssize_t size = min(n_rows, self.batch_size)
        cdef Batch batch = self.lay_out(scratch, size)
        cdef Rows found = Rows(<char*>scratch + self.batch_bytes(size), size, 8 * self.n_models)
        cdef Py_ssize_t number, first, i, stride = self.n_features * item_size(kind)
        cdef const char* row
        for number in range(ceil_div(n_rows, self.batch_size)):
            first = number * size
            batch.vectors.count = min(size, n_rows - first)
            for i in range(batch.vectors.count):
                row = <const char*>rows + (first + i) * stride
                batch.own_terms[i] = self.encode(row, kind, &batch, row_at(&batch.vectors, i))
            self.measure(&batch, &found)
            for i in range(batch.vectors.count):
                self.find_class_minima(row_at(&found, i), out + (first + i) * self.n_classes)

    def score_row(self, row):
        """Measure from a row, or from each of a matrix, to each class, as native callers do."""
        rows = np.require(np.atleast_2d(row), row.dtype.newbyteorder("="), ["C", "A"])
        cdef Stack stack = Stack(rows)
        cdef Buffers memory = Buffers()
        cdef double[:, ::1] out = np.empty((stack.first.height, self.n_classes))
        self.check_width(stack.first.width)
        self.score_rows(stack.first.data, stack.first.kind, stack.first.height,
                        memory.allocate(self.scratch_bytes), &out[0, 0])
        return out.base[0] if row.ndim == 1 else out.base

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

    cdef int reserve(self, Py_ssize_t n_cached, Py_ssize_t n_work_values) except -1:
        """Size the scratch for so many models' shares, and so many values for each sample."""
        self.n_cached = n_cached
        self.work_bytes = n_work_values * self.dtype.itemsize
        cdef Py_ssize_t sample_bytes = self.row_bytes + self.work_bytes + 8 * self.n_models
        cdef Py_ssize_t size = SCRATCH_BYTES // sample_bytes
        self.batch_size = max(1, min(size - size % PANEL_SAMPLES, <Py_ssize_t>BATCH))
        self.scratch_bytes = self.batch_bytes(self.batch_size) + 8 * self.batch_size * self.n_models
        return 0

    cdef Py_ssize_t batch_bytes(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t shared = 16 * padded(self.n_features) + self.n_cached * self.row_bytes
        return shared + size * (self.row_bytes + self.work_bytes + 8)

    cdef Batch lay_out(self, void* scratch, Py_ssize_t size) noexcept nogil:
        """Divide `batch_bytes` of scratch among the parts of a batch of this size."""
        cdef Batch batch
        batch.copy = <char*>scratch
        batch.doubles = <double*>scratch + padded(self.n_features)
        batch.models = <char*>(batch.doubles + padded(self.n_features))
        batch.vectors = Rows(batch.models + self.n_cached * self.row_bytes, size, self.row_bytes)
        batch.work = Rows(row_at(&batch.vectors, size), size, self.work_bytes)
        batch.own_terms = <double*>row_at(&batch.work, size)
        return batch

    cdef int new_batch(self, Buffers memory, Py_ssize_t size, Batch* batch) except -1:
        """Lay a batch out in new scratch, which `memory` then owns."""
        # Clearing it, as `allocate` does, would be one more pass over memory.
        cdef unsigned char[::1] room = np.empty(self.batch_bytes(size) + 64, np.uint8)
        memory.arrays.append(room.base)
        batch[0] = self.lay_out(on_cache_line(&room[0]), size)
        return 0

    cdef int check_width(self, Py_ssize_t n_bins) except -1:
        if n_bins != self.n_features:
            raise ValueError(f"the rows must have {self.n_features} bins")
        return 0

    cdef void load(self, const Plane* samples, Py_ssize_t first, Batch* batch) noexcept nogil:
        """Encode the samples from `first` on, as many as the batch has room for."""
        cdef Py_ssize_t i
        batch.vectors.count = min(batch.work.count, samples.height - first)
        for i in range(batch.vectors.count):
            batch.own_terms[i] = self.encode(
                read_row(samples, first + i, batch.copy), samples.kind, batch,
                row_at(&batch.vectors, i),
            )

    cdef void to_shares(
        self, const void* row, PixelType kind, double total, const Batch* batch, char* out
    ) noexcept nogil:
        """Scale a row to sum 1, as a padded row of the scorer's dtype."""
        cdef Py_ssize_t i
        if kind == (PixelType.FLOAT64 if self.is_double else PixelType.FLOAT32):
            kernels.to_shares(row, self.is_double, total, self.n_features, out)
            return
        kernels.to_doubles(row, kind, self.n_features, batch.doubles)
        if self.is_double:
            kernels.to_shares(batch.doubles, True, total, self.n_features, out)
            return
        for i in range(self.n_features):  # the row's own values may be beyond float32
            (<float*>batch.copy)[i] = <float>(batch.doubles[i] / total)
        kernels.to_shares(batch.copy, False, 1, self.n_features, out)

    cdef double encode(
        self, const void* row, PixelType kind, const Batch* batch, char* vector
    ) noexcept nogil:
        """Turn a sample into its vector. Return the term of a distance that no model changes."""
        cdef double total = total_of(row, kind, self.n_features, batch.doubles)
        self.to_shares(row, kind, total, batch, vector)
        return 0

    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil:
        """Write the distances from each encoded sample to the models into a row of `out`."""

    cdef void find_class_minima(self, const char* distances, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double distance, so_far
        for i in range(self.n_classes):
            out[i] = INFINITY
        for i in range(self.n_models):
            distance = get(distances, i, self.is_double)
            so_far = out[self.model_classes[i]]
            out[self.model_classes[i]] = distance if distance < so_far else so_far


cdef class ProductScorer(Scorer):
    """A metric whose distances follow from the products of matrices with the samples' vectors."""

    def distances(self, samples, bint uses_blas):
        """Give the distance from each sample to each model.

        Unless it `uses_blas`, it must keep to this thread. BLAS's threads spin for a while after
        each product, and would take the cores from any threads of our own.
        """
        cdef Stack source = Stack(samples)
        self.check_width(source.first.width)
        found = np.empty((source.first.height, self.n_models), self.dtype)
        cdef Stack target = Stack(found, True)
        cdef Buffers memory = Buffers()
        cdef Batch batch
        cdef Rows out = Rows(NULL, BATCH, self.n_models * self.dtype.itemsize)
        cdef Py_ssize_t number
        self.new_batch(memory, min(source.first.height, <Py_ssize_t>BATCH), &batch)
        with nogil:
            for number in range(ceil_div(source.first.height, BATCH)):
                self.load(&source.first, number * BATCH, &batch)
                out.data = target.first.data + number * BATCH * out.stride
                self.measure(&batch, &out)
        return found
