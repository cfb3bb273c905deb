"""Reading the caller's arrays: any dtype, strides, byte order and border."""

from cpython.buffer cimport PyBUF_STRIDED, PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport item_size

import numpy as np

BORDERS = ("valid", "constant", "nearest", "reflect", "mirror", "wrap")

# In the order of PixelType, which the native interface's lbp_dtype shares.
DTYPES = tuple([np.dtype(name) for name in "? u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8".split()])

cdef dict kinds = {dtype.newbyteorder(): (kind, True) for kind, dtype in enumerate(DTYPES)}
kinds.update({dtype: (kind, False) for kind, dtype in enumerate(DTYPES)})


cdef int describe(array, Py_buffer* view, bint writable, Plane* plane) except -1:
    """Take a view of an array of 2 or more axes, and its first plane. The caller releases it."""
    plane.kind, plane.swapped = kinds[array.dtype]
    PyObject_GetBuffer(array, view, PyBUF_STRIDED if writable else PyBUF_STRIDED_RO)
    cdef int rows = view.ndim - 2
    plane.data = <char*>view.buf
    plane.height = view.shape[rows]
    plane.width = view.shape[rows + 1]
    plane.row_stride = view.strides[rows]
    plane.col_stride = view.strides[rows + 1]
    return 0


cdef class Stack:
    """An array, seen as the planes of its last two axes. None gives planes without data."""

    def __cinit__(self, array, bint writable=False):
        if array is None:
            return
        describe(array, &self.view, writable, &self.first)
        self.count = 1
        for axis in range(self.view.ndim - 2):
            self.count *= self.view.shape[axis]

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef Plane plane(self, Py_ssize_t index) noexcept nogil:
        """Return the plane with this index, counting the leading axes in row-major order."""
        cdef Plane plane = self.first
        cdef int axis
        for axis in range(self.view.ndim - 3, -1, -1):
            plane.data += index % self.view.shape[axis] * self.view.strides[axis]
            index //= self.view.shape[axis]
        return plane


def contiguous(array):
    """Copy a stack to native byte order and row-major layout. NumPy is several times slower."""
    copy = np.empty(array.shape, array.dtype.newbyteorder("="))
    cdef Stack source = Stack(array)
    cdef Stack target = Stack(copy, True)
    cdef Border[2] border = [VALID, VALID]
    cdef Plane plane
    cdef Py_ssize_t index
    with nogil:
        for index in range(source.count):
            plane = source.plane(index)
            gather(&plane, whole_of(&plane), border, target.plane(index).data, plane.width)
    return copy


def luma(const uint8_t[:, :, ::1] colours):
    """Convert 8-bit RGB or RGBA pixels to grey."""
    grey = np.empty((colours.shape[0], colours.shape[1]), np.uint8)
    cdef uint8_t[:, ::1] out = grey
    with nogil:
        kernels.luma(&colours[0, 0, 0], colours.shape[2], out.shape[0] * out.shape[1], &out[0, 0])
    return grey


cdef Py_ssize_t source_index(Py_ssize_t index, Py_ssize_t size, Border border) noexcept nogil:
    """Find where the pixel at `index` comes from under a border, or -1 if it is a zero."""
    cdef Py_ssize_t period = size
    if 0 <= index < size:
        return index
    if border == VALID or border == CONSTANT:
        return -1
    if border == NEAREST:
        return 0 if index < 0 else size - 1
    if border != WRAP:
        period = 2 * size if border == REFLECT else max(2 * size - 2, 1)
    index %= period
    index += period if index < 0 else 0
    return index if index < size else period - index - (border == REFLECT)


cdef inline void fill_columns(
    const Plane* plane, const char* row, Py_ssize_t start, Py_ssize_t stop, Border border,
    int size, char* out,
) noexcept nogil:
    """Write the columns `start` to `stop` of a row, which lie beyond the plane, by the border."""
    cdef const char* pixel
    cdef Py_ssize_t x
    if start >= stop:
        return
    if border == VALID or border == CONSTANT:
        memset(out, 0, (stop - start) * size)
        return
    if border == NEAREST and size == 1:
        pixel = row + source_index(start, plane.width, border) * plane.col_stride
        memset(out, pixel[0], stop - start)
        return
    for x in range(start, stop):
        pixel = row + source_index(x, plane.width, border) * plane.col_stride
        if size == 1:
            out[x - start] = pixel[0]
        else:
            memcpy(out + (x - start) * size, pixel, size)


cdef void gather(
    const Plane* plane, Rect area, const Border* border, void* out, Py_ssize_t pitch
) noexcept nogil:
    """Copy an area into native items, `pitch` to a row. Only beyond the plane is `border` read."""
    cdef Rect inside = overlap(area, whole_of(plane))
    if inside.left > inside.right:  # the area lies to one side
        inside.left = inside.right = area.right if area.left < 0 else area.left
    cdef Py_ssize_t n = (area.bottom - area.top - 1) * pitch + area.right - area.left
    cdef Py_ssize_t y, source
    cdef Py_ssize_t height = inside.bottom - inside.top
    cdef Py_ssize_t width = inside.right - inside.left
    cdef int size = item_size(plane.kind)
    cdef Py_ssize_t indent = (inside.left - area.left) * size
    cdef bint by_columns = plane.row_stride == size and height >= 16 and width >= 16
    cdef const char* row
    cdef char* line

    if by_columns:
        kernels.transpose(
            place_in(plane, inside.top, inside.left), plane.col_stride, size, height, width,
            <char*>out + (inside.top - area.top) * pitch * size + indent, pitch,
        )
    elif height * width == n and width == pitch and plane.row_stride == width * plane.col_stride:
        kernels.pick(place_in(plane, area.top, area.left), plane.col_stride, size, n, <char*>out)
        area.bottom = area.top
    for y in range(area.top, area.bottom):
        line = <char*>out + (y - area.top) * pitch * size
        source = source_index(y, plane.height, border[0])
        if source < 0:
            memset(line, 0, (area.right - area.left) * size)
            continue
        row = plane.data + source * plane.row_stride
        if not by_columns or source != y:
            kernels.pick(row + inside.left * plane.col_stride, plane.col_stride, size, width,
                         line + indent)
        fill_columns(plane, row, area.left, inside.left, border[1], size, line)
        fill_columns(plane, row, inside.right, area.right, border[1], size,
                     line + indent + width * size)

    if plane.swapped:
        kernels.swap_bytes(out, size, n)
    if plane.kind == PixelType.BOOL:  # Pillow's true is the byte 255
        kernels.to_flags(<uint8_t*>out, n)
