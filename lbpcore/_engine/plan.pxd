cimport cython
from libc.stdint cimport uint8_t

from lbpcore._kernels.table cimport Total

from .loader cimport Loader, PixelInput
from .planes cimport Rect
from .tile cimport MOST_MEANS, Buffers, Tile


cdef struct Term:
    # One operator of an output.
    void* operator  # borrowed from Plan.operators
    PixelInput source
    Py_ssize_t reach[2]  # its halo, with those of its prefilters
    int n_means
    Py_ssize_t means[MOST_MEANS]  # the places of its reductions among the plan's

cdef struct Output:
    Py_ssize_t first_term, stop_term
    Py_ssize_t first_bin, n_bins
    Py_ssize_t margin[2]  # rows and columns at each edge that have no code
    bint heeds_mask


@cython.final
cdef class Plan(Buffers):
    cdef readonly list operators
    cdef Term* terms
    cdef Output* outputs
    cdef readonly Py_ssize_t n_outputs, n_bins
    cdef Py_ssize_t halo[2]
    cdef Py_ssize_t reach[2]
    cdef Py_ssize_t margin[2]  # the smallest of the outputs'
    cdef readonly tuple margins, reaches, wraps, bin_edges
    cdef Py_ssize_t* edges  # the same
    cdef Py_ssize_t tile_area, tile_height, tile_width
    cdef readonly double cost
    cdef dict forms
    cdef unsigned form_names  # a bit for each
    cdef int depth

    cdef readonly Plan reductions
    cdef readonly Py_ssize_t n_means
    cdef readonly bint heeds_mask
    cdef bint is_strict
    cdef readonly dict refusals
    cdef unsigned accepted  # a bit for each PixelType

    cdef add_term(self, Term* term, given, Output* output, dict sources, dict reductions)


@cython.final
cdef class Workspace(Buffers):
    cdef Tile tile
    cdef Loader loader
    cdef char* results
    cdef char* more_results
    cdef uint8_t* keep
    cdef Total* totals
    cdef double* means
    cdef Py_ssize_t pixels, centres, n_reductions
    cdef unsigned form_names

    cdef int fit(self, Plan plan, Py_ssize_t height, Py_ssize_t width) except -1


cdef Workspace borrow_workspace(Plan plan, Py_ssize_t height, Py_ssize_t width)
cdef void return_workspace(Workspace workspace)


cdef inline Rect within(
    const Py_ssize_t* margin, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    return Rect(margin[0], height - margin[0], margin[1], width - margin[1])
