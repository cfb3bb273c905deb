from lbpcore._kernels.table cimport Tap

from .tile cimport Buffers


cdef class Taps(Buffers):
    cdef Tap* each
    cdef int count
    cdef readonly double error
    cdef bint all_inside, on_pixels, are_unit_circle
