"""The objects that native callers' handles point at."""

cimport cython
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock

from lbpcore._engine.planes import DTYPES
from lbpcore._execution.histograms import MOST_BINS

import numpy as np

LONGEST_SIDE = 1 << 40  # of an image; with the limit on strides, no offset can overflow


@cython.final
cdef class NativePlan(Handle):
    """The engine's plan, with the facts about it that native calls read without the GIL."""

    def __init__(self, Plan plan not None, out_dtype):
        self.plan = plan
        self.halo = max(plan.reaches)
        self.margin_rows, self.margin_cols = plan.margins
        self.out_dtype = DTYPES.index(np.dtype(out_dtype))
        self.can_count = 0 < np.diff(plan.bin_edges).max() <= MOST_BINS


@cython.final
cdef class NativeWorkspace(Handle):
    """Scratch memory for one plan, on images of any size. It keeps the plan alive."""

    def __init__(self, NativePlan owner not None):
        self.owner = owner
        self.buffers = Workspace(owner.plan)
        self.in_use = PyThread_allocate_lock()
        if not self.in_use:
            raise MemoryError

    def __dealloc__(self):
        if self.in_use:
            PyThread_free_lock(self.in_use)
