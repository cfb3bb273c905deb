cimport cython
from libc.stdint cimport uint8_t

from lbpcore._kernels.table cimport PixelType

from .job cimport Job, Outcome
from .planes cimport Border, Rect
from .tile cimport Buffers, Scratch, Tile


cdef enum:
    MOST_PREFILTERS = 8

cdef struct PixelInput:
    # The pixels that an operator reads: the image, through prefilters, continued by a border.
    void* prefilters[MOST_PREFILTERS]
    int depth
    int number  # in one plan, the same for the same prefilters
    Border border[2]


@cython.final
cdef class Loader(Buffers):
    cdef Py_ssize_t capacity
    cdef int depth
    cdef char* pixels
    cdef char* inputs[MOST_PREFILTERS]
    cdef char* outputs[MOST_PREFILTERS]
    cdef char* spare
    cdef uint8_t* flags[2]
    cdef uint8_t* missing
    cdef Rect reached  # what `missing` covers

    cdef const PixelInput* loaded
    cdef bint has_missing

    cdef int deepen(self, int depth) except -1
    cdef Outcome load(
        self, Tile tile, const Job* job, const PixelInput* source, const Py_ssize_t* reach,
        bint is_strict,
    ) noexcept nogil
    cdef bint store_filtered(
        self, const Job* job, const PixelInput* source, Rect area, Scratch* scratch
    ) noexcept nogil
    cdef void drop_near_missing(
        self, Tile tile, const Py_ssize_t* reach, uint8_t* keep
    ) noexcept nogil

    cdef bint is_loaded(self, Tile tile, const Job* job, const PixelInput* source) noexcept nogil
    cdef void read(
        self, const Job* job, Rect area, const Border* border, char* out
    ) noexcept nogil
    cdef bint fill(
        self, const Job* job, const PixelInput* source, int depth, Rect area, const Border* border,
        Scratch* scratch, char* out, Py_ssize_t pitch,
    ) noexcept nogil
    cdef bint find_missing(self, const Job* job, const Border* border) noexcept nogil


cdef PixelType kind_after(const PixelInput* source, int depth, PixelType kind) noexcept nogil
