from libc.stdint cimport uint16_t, uint32_t

from lbpcore._kernels.table cimport Uniformity


cdef enum Labelling:
    RAW, SMALLEST_ROTATION, U2, RIU2


cdef void label_word(
    Labelling labelling, int P, int first, const uint16_t* bits, Py_ssize_t n, Uniformity* state,
    uint32_t* codes,
) noexcept nogil
