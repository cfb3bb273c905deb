"""The objects that native callers' handles point at."""

cimport cython
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock
from libc.string cimport memset

from lbpcore._walk.counts cimport bins_of
from lbpcore._walk.walk cimport walk
from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Norm, PixelType

from lbpcore._walk.planes import DTYPES
from lbpcore._regions.histograms import MOST_BINS

import numpy as np

LONGEST_SIDE = 1 << 40  # of an image; with the limit on strides, no offset can overflow


cdef class NativePlan(Handle):
    """The engine's plan, with the facts about it that native calls read without the GIL."""

    def __init__(self, Plan plan not None, out_dtype):
        self.plan = plan
        self.halo = max(plan.reaches)
        self.margin_rows, self.margin_cols = plan.margins
        self.out_dtype = DTYPES.index(np.dtype(out_dtype))
        self.can_count = 0 < np.diff(plan.bin_edges).max() <= MOST_BINS


@cython.final
cdef class NativeModel(NativePlan):
    """A plan, with the settings that make a row of features and the scorer of such rows."""

    def __init__(
        self, Plan plan, out_dtype, *, Scorer scorer not None, grid, norm, n_channels, class_names,
        max_distance,
    ):
        super().__init__(plan, out_dtype)
        self.scorer = scorer
        self.grid_rows, self.grid_cols = grid
        self.n_channels = n_channels
        self.bins = bins_of(plan, norm)
        self.max_distance = max_distance
        self.encoded_names = tuple([name.encode(errors="backslashreplace") for name in class_names])
        self.memory = Buffers()
        self.class_names = <const char**>self.memory.allocate(scorer.n_classes * sizeof(char*))
        for index in range(scorer.n_classes):
            self.class_names[index] = <bytes>self.encoded_names[index]

    cdef Outcome classify(
        self, NativeWorkspace workspace, const Job* job, int64_t channel_stride, double* distances
    ) noexcept nogil:
        """Count each channel of an image, and score the row. The job is for the first channel."""
        cdef int64_t n_cells = self.grid_rows * self.grid_cols
        cdef int64_t channel
        cdef Outcome outcome
        cdef Job one
        memset(workspace.counts, 0, self.scorer.n_features * sizeof(int64_t))
        for channel in range(self.n_channels):
            one = job[0]
            one.image.data += channel * channel_stride
            one.counts = workspace.counts + channel * n_cells * self.plan.n_bins
            outcome = walk(self.plan, workspace.buffers, &one)
            if outcome != Outcome.DONE:
                return outcome
        cdef const void* row = workspace.counts
        cdef PixelType kind = PixelType.INT64
        if self.bins.norm != Norm.COUNTS:
            kernels.normalise(workspace.counts, self.n_channels * n_cells, &self.bins,
                              workspace.features)
            row = workspace.features
            kind = PixelType.FLOAT32
        self.scorer.class_distances(row, kind, workspace.scratch, distances)
        return Outcome.DONE


@cython.final
cdef class NativeWorkspace(Handle):
    """Scratch memory for one plan, on images of any size. It keeps the plan alive."""

    def __init__(self, NativePlan owner not None):
        self.owner = owner
        self.buffers = Workspace(owner.plan)
        self.in_use = PyThread_allocate_lock()
        if not self.in_use:
            raise MemoryError
        cdef Scorer scorer
        if isinstance(owner, NativeModel):
            scorer = (<NativeModel>owner).scorer
            self.memory = Buffers()
            self.counts = <int64_t*>self.memory.allocate(scorer.n_features * sizeof(int64_t))
            self.features = <float*>self.memory.allocate(scorer.n_features * sizeof(float))
            self.scratch = self.memory.allocate(scorer.scratch_bytes)

    def __dealloc__(self):
        if self.in_use:
            PyThread_free_lock(self.in_use)
