cimport cython

from .loader cimport PixelInput
from .planes cimport Rect
from .tile cimport MOST_MEANS, Buffers


cdef enum:
    # The kinds of reduction, as bits. Each reduction is of one kind, and a job can ask for several.
    IMAGE_MEAN = 1  # It covers the whole image, whatever the mask.
    SCALE_CHECK = 2  # It covers the image under the mask, and must come to 0.
    REGION_MEAN = 4  # It covers one region under the mask: the image, a window or a label.
    MASK_MEAN = 8  # It covers the image under the mask.
    SHARED_KINDS = IMAGE_MEAN | SCALE_CHECK | MASK_MEAN  # All of an image's regions share these.
    EVERY_KIND = SHARED_KINDS | REGION_MEAN
    # Each reduction also has one of these two bits. A job takes it only if it asks for both.
    CHEAP = 16
    COSTLY = 32  # It needs most of the work that the codes need.
    ANY_COST = CHEAP | COSTLY

cdef enum:
    MOST_LAYERS = 256

cdef struct Term:
    # One operator, with what it reads.
    void* operator  # It is borrowed from `Plan.operators`.
    PixelInput source
    Py_ssize_t reach[2]  # This is its halo, with those of its prefilters.
    int n_means
    Py_ssize_t means[MOST_MEANS]  # These index the plan's reductions.
    int means_kind  # The reductions of one operator are all of one kind.
    Py_ssize_t first_layer

cdef struct Output:
    # One histogram or code image: the joint code of some consecutive terms.
    Py_ssize_t first_term, stop_term
    Py_ssize_t first_bin, n_bins
    Py_ssize_t margin[2]  # So many rows and columns at each edge have no code.

cdef struct Reduction:
    # An operator whose values are added up.
    Term term
    Py_ssize_t margin[2]
    int kind
    Py_ssize_t layer  # This one holds its values, if it covers a region.

cdef struct Capacity:
    # How many positions the buffers of a tile hold: for its centres, and for all its pixels.
    Py_ssize_t centres, pixels


@cython.final
cdef class Plan(Buffers):
    cdef readonly list operators, reduction_operators
    cdef Term* terms
    cdef Output* outputs
    cdef Reduction* reductions
    cdef readonly Py_ssize_t n_outputs, n_reductions, n_bins
    cdef int reduction_kinds  # It has the bits of all the reductions' kinds.
    cdef readonly bint has_image_means, has_shared_reductions, has_region_means, can_guess_means

    cdef Py_ssize_t halo[2]
    cdef Py_ssize_t reach[2]
    cdef Py_ssize_t padding[2]  # The loader reads this far around a tile's centres.
    cdef Py_ssize_t spare_columns  # `Tile.place` adds up to so many more to a row.
    cdef Py_ssize_t margin[2]  # This is the smallest of the outputs' margins.
    cdef Py_ssize_t reduction_margin[2]  # This is the smallest of the reductions' margins.
    cdef readonly tuple margins, reaches, wraps, bin_edges
    cdef Py_ssize_t* edges  # These are `bin_edges`, for the kernels.

    cdef readonly double cost
    cdef dict forms
    cdef int depth  # No operator has more prefilters than this.
    cdef Py_ssize_t n_term_layers
    cdef Py_ssize_t layer_bytes  # A pixel takes up to so many. 0 means that there are no layers.
    cdef bint has_slow_layers  # Much of the cost is in operators that have those.
    cdef bint is_strict
    cdef readonly dict refusals
    cdef unsigned accepted  # It has a bit for each PixelType that is not refused.

    cdef Py_ssize_t tile_area, tile_height, tile_width
    cdef Capacity capacity  # This serves an image of any size.
    cdef tuple buffer_sizes  # Plans for which these are equal can use the same workspace.

    cdef Capacity capacity_for(self, Py_ssize_t height, Py_ssize_t width)
    cdef bint has_any_of(self, int kinds) noexcept nogil


cdef inline Rect within(
    const Py_ssize_t* margin, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """Find the part of an image that lies inside a margin."""
    return Rect(margin[0], height - margin[0], margin[1], width - margin[1])


cdef inline bint is_among(int kind, int kinds) noexcept nogil:
    return kind & kinds == kind
