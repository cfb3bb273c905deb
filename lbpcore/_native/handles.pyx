"""The objects that native callers' handles point at."""

cimport cython
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock

import numpy as np

from lbpcore._regions.histograms import MOST_BINS
from lbpcore._walk import DTYPES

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
    """A plan, with the facts about a model. `new_judge(model, buffers)` serves each workspace."""

    def __init__(
        self, Plan plan, out_dtype, *, grid, window, step, n_channels, n_classes, class_names,
        max_distance, can_classify, takes_votes, new_judge,
    ):
        super().__init__(plan, out_dtype)
        self.grid_rows, self.grid_cols = grid
        self.has_window = window is not None
        if self.has_window:
            self.down = Spacing(window[0], step[0])
            self.across = Spacing(window[1], step[1])
        self.n_channels = n_channels
        self.n_classes = n_classes
        self.max_distance = max_distance
        self.can_classify = can_classify
        self.takes_votes = takes_votes
        self.new_judge = new_judge
        self.encoded_names = tuple([name.encode(errors="backslashreplace") for name in class_names])
        self.memory = Buffers()
        self.class_names = <const char**>self.memory.allocate(self.n_classes * sizeof(char*))
        for index in range(self.n_classes):
            self.class_names[index] = <bytes>self.encoded_names[index]


cdef class Judge(Buffers):
    """One thread's means of applying a model.

    The work is in subclasses, so that a program that only makes plans need not import the scorers.
    """

    cdef Outcome measure(self, const Frame* frame) noexcept nogil:
        """Find an image's distances and, for an inspector, the corner of its worst window."""
        return Outcome.DONE

    cdef Outcome map(self, const Frame* frame, int32_t* classes, float* distances) noexcept nogil:
        """Write each window's class and distance. Only a model with a window can."""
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
        if isinstance(owner, NativeModel):
            self.judge = (<NativeModel>owner).new_judge(owner, self.buffers)

    def __dealloc__(self):
        if self.in_use:
            PyThread_free_lock(self.in_use)
