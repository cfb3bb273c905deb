"""A piece of an image with its halo, in a flat buffer, and the forms that are made of it."""

cimport cython

from lbpcore._kernels.table cimport whole_blocks

from .planes cimport grown

import numpy as np

cdef Py_ssize_t NARROWEST = 8  # so that a vector of float64 spans at most two rows


cdef class Buffers:
    """Owns memory, which is made with the GIL so that a walk allocates nothing."""

    def __cinit__(self):
        self.arrays = []

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        """Allocate zeros that start on a cache line. A vector store that straddles two is slow."""
        cdef uint8_t[::1] room = np.zeros(size + 64, np.uint8)
        self.arrays.append(room.base)
        return &room[-<size_t>&room[0] % 64]


cdef class Form(Buffers):
    """A tile's pixels, converted for some kernel. A subclass is made by `Form(capacity)`."""

    cdef void make(self, Tile tile) noexcept nogil:
        """Convert the tile's present pixels."""
        pass


@cython.final
cdef class Tile(Buffers):
    """An area of an image with its halo, in a buffer of `capacity` pixels."""

    def __init__(self, Py_ssize_t capacity):
        self.capacity = capacity
        self.scratch = <Scratch*>self.allocate(sizeof(Scratch))

    cdef int provide(self, int name, maker) except -1:
        """Allocate the form with this name, by calling `maker(capacity)`, unless it exists."""
        if not self.forms[name]:
            form = <Form?>maker(self.capacity)
            self.arrays.append(form)
            self.forms[name] = <void*>form
        return 0

    cdef void place(self, Rect area, const Py_ssize_t* halo, bint aligns) noexcept nogil:
        """Move the tile to an area of centres. The loader then has to fill it.

        It `aligns` rows for filters down the columns: on 16 pixels, which suits their loads, but
        not on 256, at which the rows would share a few sets of the cache.
        """
        self.area = area
        self.padded = grown(area, halo[0], halo[1])
        self.pitch = max(self.padded.right - self.padded.left, NARROWEST)
        if aligns:
            self.pitch += -self.pitch & 15
            self.pitch += 16 if self.pitch % 256 == 0 else 0
        self.padded.right = self.padded.left + self.pitch
        self.size = (self.padded.bottom - self.padded.top) * self.pitch
        self.first_centre = halo[0] * self.pitch + halo[1]

    cdef Run run_from(self, Py_ssize_t start) noexcept nogil:
        """Make the longest run from a position towards the last centre. Past that, it is empty."""
        cdef Py_ssize_t last_row = (self.area.bottom - self.area.top - 1) * self.pitch
        cdef Py_ssize_t n = max(last_row + self.area.right - self.area.left - start, 0)
        return Run(min(whole_blocks(n), RUN), self.pitch, self.first_centre + start, start,
                   self.area.top, self.area.left)

    cdef void* form(self, int name) noexcept nogil:
        """Return a form of the present pixels. It is made on first use, and operators share it."""
        cdef void* form = self.forms[name]
        if (<Form>form).made_for != self.loading:
            (<Form>form).made_for = self.loading
            (<Form>form).make(self)
        return form
