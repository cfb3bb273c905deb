from lbpcore._kernels.table cimport PixelType, ceil_div
from lbpcore._walk.planes cimport Plane


cdef const void* read_row(const Plane* rows, Py_ssize_t index, char* copy) noexcept nogil

cdef double total_of(
    const void* row, PixelType kind, Py_ssize_t n_bins, double* doubles
) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t n_bins) noexcept nogil:
    """Give the length of row that the kernels need."""
    return ceil_div(n_bins, 32) * 32


cdef inline double get(const char* values, Py_ssize_t index, bint is_double) noexcept nogil:
    return (<const double*>values)[index] if is_double else (<const float*>values)[index]


cdef inline void put(char* values, Py_ssize_t index, bint is_double, double value) noexcept nogil:
    if is_double:
        (<double*>values)[index] = value
    else:
        (<float*>values)[index] = <float>value
