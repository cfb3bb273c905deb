"""The scratch memory of one thread.

A workspace is made whole from a plan, and never grows. So a call gets the same buffers whether they
are new or were left by an earlier call.
"""

cimport cython
from libc.math cimport INFINITY

from lbpcore._kernels.table cimport RUN

import os

import numpy as np

from lbpcore._util.interrupts import checkpoint

cdef double WORK_BETWEEN_CHECKPOINTS = 5e7  # This is about 50 ms.
cdef Py_ssize_t MOST_LABEL_TOTALS = 1 << 14  # These take 9 MB, which is less than LARGE_ROOM.


@cython.final
cdef class Workspace(Buffers):
    """The buffers that a plan needs, for any image or up to a `size`. A walk allocates nothing."""

    def __init__(self, Plan plan not None, size=None):
        self.capacity = plan.capacity if size is None else plan.capacity_for(size[0], size[1])
        self.buffer_sizes = plan.buffer_sizes if size is None else None
        self.work_left = INFINITY
        self.tile = Tile(self.capacity.pixels)
        for name, maker in plan.forms.items():
            self.tile.provide(name, maker)
        self.loader = Loader(self.capacity.pixels)
        self.loader.deepen(plan.depth)
        self.results = <char*>self.allocate(8 * self.capacity.centres)
        self.more_results = <char*>self.allocate(8 * self.capacity.centres)
        self.keep = <uint8_t*>self.allocate(self.capacity.centres)
        self.totals = <Total*>self.allocate(plan.n_reductions * sizeof(Total))
        self.means = <double*>self.allocate(plan.n_reductions * sizeof(double))
        self.guesses = <double*>self.allocate(plan.n_reductions * sizeof(double))

        cdef Py_ssize_t n_totals = max(MOST_LABEL_TOTALS, plan.n_reductions)
        if plan.can_guess_means or plan.has_region_means:
            self.large_room = <char*>self.reserve(max(<size_t>LARGE_ROOM, n_totals * sizeof(Total)))
            self.small_room = <char*>self.reserve(SMALL_ROOM)
        if plan.can_guess_means:
            self.provisional_counts = <int64_t*>self.small_room
            self.deferred = self.large_room
        if plan.has_region_means:
            self.label_indices = <int32_t*>self.reserve(4 * self.capacity.centres)
            self.pending_labels = <int32_t*>self.reserve(4 * self.capacity.centres)
            self.label_boxes = <LabelBox*>self.reserve(MOST_LABEL_BOXES * sizeof(LabelBox))
            self.run_flags = <uint8_t*>self.allocate(RUN)
            self.run_codes = <char*>self.allocate(8 * RUN)
            self.labels_at_once = n_totals // plan.n_reductions
            self.label_totals = <Total*>self.large_room
            self.label_means = <double*>self.reserve(n_totals * sizeof(double))
            self.layers = <Layers*>self.allocate(sizeof(Layers))

    cdef void* reserve(self, Py_ssize_t size) except NULL:
        """Allocate memory without clearing it, so that it costs nothing until it is used."""
        cdef uint8_t[::1] room = np.empty(size + 64, np.uint8)
        self.arrays.append(room.base)
        return &room[-<size_t>&room[0] % 64]

    cdef bint is_interrupted_after(self, double work) noexcept nogil:
        """Note some nanoseconds of work, and now and then ask Python whether to stop."""
        self.work_left -= work
        return self.work_left < 0 and is_interrupted(self)


cdef bint is_interrupted(Workspace workspace) noexcept with gil:
    workspace.work_left = WORK_BETWEEN_CHECKPOINTS
    try:
        checkpoint()
    except BaseException as interruption:
        workspace.interruption = interruption
        return True
    return False


# Making a workspace takes longer than a small image does, so the most recent ones are kept.
cdef list idle_workspaces = []
cdef Py_ssize_t MOST_IDLE = 4 + (os.cpu_count() or 1)
cdef Py_ssize_t MOST_PIXELS_KEPT = 1 << 19


cdef Workspace borrow_workspace(Plan plan, Py_ssize_t height, Py_ssize_t width):
    """Get a workspace for a call from Python on images up to this size. Ctrl-C can interrupt it."""
    cdef Workspace workspace = None
    cdef Py_ssize_t i
    with cython.critical_section(idle_workspaces):
        for i in range(len(idle_workspaces) - 1, -1, -1):
            if (<Workspace>idle_workspaces[i]).buffer_sizes == plan.buffer_sizes:
                workspace = idle_workspaces.pop(i)
                break
    if workspace is None:
        # One with a huge halo will not be kept, so it need serve no other call's images.
        is_huge = plan.capacity.pixels > MOST_PIXELS_KEPT
        workspace = Workspace(plan, (height, width) if is_huge else None)
    workspace.work_left = WORK_BETWEEN_CHECKPOINTS
    return workspace


cdef void return_workspace(Workspace workspace):
    """Keep a workspace for a later call, unless it was made for one size of image."""
    if workspace.buffer_sizes is None:
        return
    with cython.critical_section(idle_workspaces):
        idle_workspaces.append(workspace)
        if len(idle_workspaces) > MOST_IDLE:
            del idle_workspaces[0]


def discard_idle_workspaces():
    """Free the kept workspaces, so that the next call starts as it would in a new process."""
    with cython.critical_section(idle_workspaces):
        idle_workspaces.clear()
