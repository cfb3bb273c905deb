cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from lbpcore._walk.job cimport Job, Outcome
from lbpcore._walk.plan cimport Plan
from lbpcore._walk.tile cimport Buffers
from lbpcore._walk.workspace cimport Workspace
from lbpcore._kernels.table cimport Bins
from lbpcore._matching.scoring cimport Scorer

from .lifetime cimport Handle


cdef class NativePlan(Handle):
    cdef Plan plan
    cdef int64_t halo, margin_rows, margin_cols
    cdef int out_dtype
    cdef bint can_count
    cdef object __weakref__


@cython.final
cdef class NativeModel(NativePlan):
    cdef Scorer scorer
    cdef int64_t grid_rows, grid_cols, n_channels
    cdef Bins bins
    cdef double max_distance
    cdef tuple encoded_names
    cdef const char** class_names  # they point into encoded_names
    cdef Buffers memory

    cdef Outcome classify(
        self, NativeWorkspace workspace, const Job* job, int64_t channel_stride, double* distances
    ) noexcept nogil


@cython.final
cdef class NativeWorkspace(Handle):
    cdef NativePlan owner
    cdef Workspace buffers
    cdef PyThread_type_lock in_use
    # Only a model's workspace has these.
    cdef Buffers memory
    cdef int64_t* counts  # (channel, cell row, cell column, bin)
    cdef float* features  # the same, normalised
    cdef void* scratch  # for the scorer
