cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport uint8_t

from lbpcore._kernels.table cimport Bins

from .plan cimport Plan


cdef Bins bins_of(Plan plan, norm)


@cython.final
cdef class SharedCounts:
    cdef uint8_t[:, ::1] rows
    cdef bint are_narrow
    cdef PyThread_type_lock lock
