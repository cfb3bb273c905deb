from lbpcore._kernels.table cimport PixelType


cdef enum Border:  # in the order of BORDERS
    VALID, CONSTANT, NEAREST, REFLECT, MIRROR, WRAP

cdef struct Rect:
    Py_ssize_t top, bottom, left, right

cdef struct Plane:
    # A 2-D array that the caller owns. No data means that there is none.
    char* data
    Py_ssize_t height, width, row_stride, col_stride
    PixelType kind
    bint swapped


cdef class Stack:
    cdef Py_buffer view
    cdef Plane first
    cdef readonly Py_ssize_t count

    cdef Plane plane(self, Py_ssize_t index) noexcept nogil


cdef int describe(array, Py_buffer* view, bint writable, Plane* plane) except -1

cdef Py_ssize_t source_index(Py_ssize_t index, Py_ssize_t size, Border border) noexcept nogil

cdef void gather(
    const Plane* plane, Rect area, const Border* border, void* out, Py_ssize_t pitch
) noexcept nogil


cdef inline Rect overlap(Rect a, Rect b) noexcept nogil:
    return Rect(
        max(a.top, b.top), min(a.bottom, b.bottom), max(a.left, b.left), min(a.right, b.right)
    )


cdef inline Rect spanning(Rect a, Rect b) noexcept nogil:
    """Find the smallest area that holds both."""
    return Rect(
        min(a.top, b.top), max(a.bottom, b.bottom), min(a.left, b.left), max(a.right, b.right)
    )


cdef inline bint is_empty(Rect area) noexcept nogil:
    return area.top >= area.bottom or area.left >= area.right


cdef inline Rect grown(Rect area, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    """Widen an area by so many rows and columns on each side."""
    return Rect(area.top - rows, area.bottom + rows, area.left - cols, area.right + cols)


cdef inline Rect whole_of(const Plane* plane) noexcept nogil:
    return Rect(0, plane.height, 0, plane.width)


cdef inline bint contains(Rect outer, Rect inner) noexcept nogil:
    return (outer.top <= inner.top and inner.bottom <= outer.bottom
            and outer.left <= inner.left and inner.right <= outer.right)


cdef inline char* place_in(const Plane* plane, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    """Return the address of a pixel."""
    return plane.data + row * plane.row_stride + col * plane.col_stride
