from libc.stdint cimport uint8_t, uint32_t

from .tile cimport Scratch


cdef enum Formula:
    RAW, SMALLEST_ROTATION, U2, RIU2


cdef class Mapper:
    cdef int P, size, formula_size
    cdef readonly Py_ssize_t n_bins
    cdef Formula formula
    cdef const uint32_t[::1] table
    cdef bint has_table, keeps_octet

    cdef void map_group(
        self, const uint8_t* bits, int first, Py_ssize_t n, Scratch* scratch, void* codes,
        int pattern=*,
    ) noexcept nogil
