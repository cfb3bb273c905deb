cimport cython
from libc.stdint cimport int16_t, uint8_t, uint32_t, uint64_t

from lbpcore._kernels.table cimport (
    BLEND,
    BLOCK,
    GROUP,
    GROUP_BYTES,
    RECORD_ROOM,
    RUN,
    PixelType,
    Run,
    Uniformity,
)

from .planes cimport Rect


cdef enum FormName:
    DOUBLES_FORM, INTEGERS_FORM, FLOATS_FORM, SHIFTED_FLOATS_FORM, FIXED_POINT_FORM
    SLOPES_FORM, PAIRED_SLOPES_FORM, POSITIONS_FORM
    MEDIANS_FORM  # one for each of four sizes
    DERIVATIVES_FORM = MEDIANS_FORM + 4
    N_FORMS

cdef enum:
    MOST_MEANS = 4  # that one operator reads
    SPARE_ROWS = 9  # beyond a tile, which kernels may read and write to no effect

cdef struct Scratch:
    # For operators, within one run. Unlike arrays on the stack, these are aligned for any vector.
    uint8_t bits[2 * GROUP_BYTES]
    uint8_t near_ties[2 * GROUP_BYTES]
    uint32_t patterns[RUN]
    double values[RUN + BLOCK]
    uint32_t halves[2][RUN]  # the two codes that a joint code is made of
    Uniformity uniformity[2]
    int16_t blends[GROUP * BLEND]
    char median_records[RECORD_ROOM]


cdef class Buffers:
    cdef list arrays

    cdef void* allocate(self, Py_ssize_t size) except NULL


cdef class Tile


cdef class Form(Buffers):
    cdef uint64_t made_for  # the loading of the tile that it shows

    cdef void make(self, Tile tile) noexcept nogil


@cython.final
cdef class Tile(Buffers):
    cdef Scratch* scratch
    cdef Py_ssize_t capacity
    cdef void* forms[<int>N_FORMS]

    cdef Rect area  # the centres
    cdef Rect padded  # with the halo
    cdef Py_ssize_t pitch, size, first_centre
    cdef const char* pixels
    cdef PixelType kind
    cdef uint64_t loading  # counts the times that the pixels have changed
    cdef double means[MOST_MEANS]  # of the current operator's reductions

    cdef int provide(self, int name, maker) except -1
    cdef void place(self, Rect area, const Py_ssize_t* halo, bint aligns) noexcept nogil
    cdef Run run_from(self, Py_ssize_t start) noexcept nogil
    cdef void* form(self, int name) noexcept nogil
