cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from lbpcore._kernels.table cimport Piece, Total

from .loader cimport Loader
from .operators cimport Layer
from .plan cimport MOST_LAYERS, Capacity, Plan
from .planes cimport Rect
from .tile cimport Buffers, Tile


cdef enum:
    LARGE_ROOM = 24 << 20
    SMALL_ROOM = 2 << 20
    MOST_PROVISIONAL_COUNTS = SMALL_ROOM >> 3
    MOST_LABEL_BOXES = 1024

cdef struct LabelBox:
    # The bounding box of one label's pixels within a tile.
    int32_t index
    Rect area

cdef struct Layers:
    # The layers of the tile, and their copies for one region.
    Layer prepared[MOST_LAYERS]
    Layer gathered[MOST_LAYERS]
    Py_ssize_t distinct[MOST_LAYERS]  # These index the layers that have to be copied.
    Py_ssize_t n_distinct
    char* free  # This is the part of the workspace's large room that is not taken yet.
    Py_ssize_t stride  # A prepared layer takes so many items.
    Piece* pieces  # These are to be gathered next.
    Py_ssize_t n_pieces


@cython.final
cdef class Workspace(Buffers):
    cdef tuple buffer_sizes
    cdef Capacity capacity
    cdef Tile tile
    cdef Loader loader

    # These have an item for each position of the tile, from its first centre on.
    cdef char* results
    cdef char* more_results
    cdef uint8_t* keep

    # These have an item for each of the plan's reductions.
    cdef Total* totals
    cdef double* means
    cdef double* guesses

    # These serve labels, if the plan has means over regions.
    cdef int32_t* label_indices  # For each position, this is its label less the first, or -1.
    cdef int32_t* pending_labels  # This is a copy of those, from which finished positions go.
    cdef LabelBox* label_boxes
    cdef uint8_t* run_flags
    cdef char* run_codes
    cdef Py_ssize_t labels_at_once
    cdef Total* label_totals  # (label, reduction)
    cdef double* label_means  # (label, reduction)

    # It holds the labels' totals, the layers or the deferred pixels. No walk needs two at once.
    cdef char* large_room
    cdef char* small_room  # Likewise, it holds a census of labels or the provisional counts.
    cdef Layers* layers

    # These serve a walk with guessed means.
    cdef double tolerance  # It is 0 unless the means are guessed.
    cdef int64_t* provisional_counts
    cdef char* deferred
    cdef Py_ssize_t deferred_bytes
    cdef bint has_overflowed

    cdef double work_left  # Python is asked about Ctrl-C once this is spent, in nanoseconds.
    cdef object interruption

    cdef void* reserve(self, Py_ssize_t size) except NULL
    cdef bint is_interrupted_after(self, double work) noexcept nogil


cdef Workspace borrow_workspace(Plan plan, Py_ssize_t height, Py_ssize_t width)
cdef void return_workspace(Workspace workspace)
