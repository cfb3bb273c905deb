"""Scoring by the metrics that add up a term for each bin of two histograms."""

cimport cython

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Metric, Rows, ShareRows, ceil_div
from lbpcore._matching.rows cimport padded, read_row, total_of
from lbpcore._matching.scoring cimport CACHED_BYTES, Batch, Scorer
from lbpcore._walk.planes cimport Plane, Stack
from lbpcore._walk.tile cimport Buffers

import numpy as np

BINWISE_METRICS = {"chi2": Metric.CHI2, "intersection": Metric.INTERSECTION}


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
    cdef Py_ssize_t at_once  # models that stay in the cache while the samples go by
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
        self.at_once = CACHED_BYTES // self.row_bytes
        if self.at_once > 6:  # the kernel takes squares of 2 or 3 models
            self.at_once -= self.at_once % 6
        self.at_once = max(1, min(self.at_once, self.n_models))
        self.reserve(0 if keeps_shares else self.at_once, 0)
        if not keeps_shares:
            return
        cdef Buffers memory = Buffers()
        cdef Batch batch
        self.new_batch(memory, 0, &batch)
        batch.models = <char*>self.allocate(self.n_models * self.row_bytes)
        self.kept_shares = self.model_shares(0, self.n_models, &batch)

    def fill(self, samples, Py_ssize_t first, Py_ssize_t stop, out):
        """Write the distances from a few samples to some models into `out[:, first:stop]`."""
        cdef Stack source = Stack(samples)
        cdef Stack target = Stack(out, True)
        cdef Rows found = Rows(target.first.data, target.first.height, target.first.row_stride)
        cdef Buffers memory = Buffers()
        cdef Batch batch
        self.check_width(source.first.width)
        self.new_batch(memory, source.first.height, &batch)
        with nogil:
            self.load(&source.first, 0, &batch)
            self.compare(&batch, first, stop, &found)

    cdef void measure(self, const Batch* batch, const Rows* out) noexcept nogil:
        self.compare(batch, 0, self.n_models, out)

    cdef void compare(
        self, const Batch* batch, Py_ssize_t first, Py_ssize_t stop, const Rows* out
    ) noexcept nogil:
        """Measure from a batch to models `first` to `stop`, into those columns of `out`."""
        cdef Py_ssize_t group, low
        cdef Py_ssize_t at_once = self.at_once
        cdef ShareRows job = ShareRows(
            batch.vectors, Rows(NULL, 0, self.row_bytes), out[0], padded(self.n_features),
            self.weights, self.largest_weight, self.metric, self.is_double,
        )
        # Nothing reads them twice. With about a page at a time, the next arrives meanwhile.
        if batch.vectors.count == 1:
            at_once = min(at_once, max(1, 4096 // self.row_bytes))
        for group in range(ceil_div(stop - first, at_once)):
            low = first + group * at_once
            job.models.count = min(at_once, stop - low)
            job.models.data = self.model_shares(low, low + job.models.count, batch)
            job.out.data = out.data + low * (8 if self.is_double else 4)
            kernels.compare_shares(&job)

    cdef char* model_shares(
        self, Py_ssize_t first, Py_ssize_t stop, const Batch* batch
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
            row = read_row(matrix, j - matrix_start, batch.copy)
            if self.finds_totals:
                self.model_totals[j] = total_of(row, matrix.kind, self.n_features, batch.doubles)
            self.to_shares(row, matrix.kind, self.model_totals[j], batch,
                           batch.models + (j - first) * self.row_bytes)
        return batch.models
