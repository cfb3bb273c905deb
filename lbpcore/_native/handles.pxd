cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from lbpcore._walk.job cimport Job, Outcome
from lbpcore._walk.plan cimport Plan
from lbpcore._walk.tile cimport Buffers
from lbpcore._walk.workspace cimport Workspace

from .lifetime cimport Handle
from .spacing cimport Spacing


cdef enum:
    UNKNOWN = -1
    MASKED = -2

cdef struct Frame:
    # An image to judge.
    Job job  # It counts the first channel in the model's grid.
    int64_t channel_stride

cdef struct Match:
    int32_t index  # of a class, or UNKNOWN or MASKED
    double distance


cdef class NativePlan(Handle):
    cdef Plan plan
    cdef int64_t halo, margin_rows, margin_cols
    cdef int out_dtype
    cdef bint can_count
    cdef object __weakref__


@cython.final
cdef class NativeModel(NativePlan):
    cdef int64_t grid_rows, grid_cols, n_channels, n_classes
    cdef bint has_window
    cdef Spacing down, across
    cdef double max_distance
    cdef bint can_classify, takes_votes
    cdef tuple encoded_names
    cdef const char** class_names  # they point into encoded_names
    cdef Buffers memory
    cdef object new_judge


cdef class Judge(Buffers):
    # These are what `measure` last found.
    cdef double* distances
    cdef int64_t worst_top, worst_left

    cdef Outcome measure(self, const Frame* frame) noexcept nogil
    cdef Outcome map(self, const Frame* frame, int32_t* classes, float* distances) noexcept nogil


@cython.final
cdef class NativeWorkspace(Handle):
    cdef NativePlan owner
    cdef Workspace buffers
    cdef PyThread_type_lock in_use
    cdef Judge judge  # Only a model's workspace has one.


cdef inline Match best_match(NativeModel model, const double* distances) noexcept nogil:
    """Choose the nearest class, if it is near enough. Of equals, the first wins."""
    cdef Match best = Match(MASKED, INFINITY)
    cdef int32_t index
    for index in range(model.n_classes):
        if distances[index] < best.distance:
            best = Match(index, distances[index])
    if best.index != MASKED and best.distance > model.max_distance:
        best.index = UNKNOWN
    return best
