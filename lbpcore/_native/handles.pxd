cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from lbpcore._engine.plan cimport Plan
from lbpcore._engine.workspace cimport Workspace

from .lifetime cimport Handle


@cython.final
cdef class NativePlan(Handle):
    cdef Plan plan
    cdef int64_t halo, margin_rows, margin_cols
    cdef int out_dtype
    cdef bint can_count
    cdef object __weakref__


@cython.final
cdef class NativeWorkspace(Handle):
    cdef NativePlan owner
    cdef Workspace buffers
    cdef PyThread_type_lock in_use
