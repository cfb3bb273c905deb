"""Every kernel, on top of one file of lane operations. Each file enters its own in the table."""

from cpython.pycapsule cimport PyCapsule_New

from .table cimport Kernels

cdef Kernels table

cdef enum:  # the lanes in a vector
    SHORTS = BYTES >> 1
    FLOATS = BYTES >> 2
    DOUBLES = BYTES >> 3

include "copying.pxi"
include "flags.pxi"
include "pixels.pxi"
include "near_ties.pxi"
include "first_pass.pxi"
include "square.pxi"
include "sampling.pxi"
include "magnitudes.pxi"
include "wide_square.pxi"
include "variance.pxi"
include "mappings.pxi"
include "filters.pxi"
include "responses.pxi"
include "medians.pxi"
include "rings.pxi"
include "gaussians.pxi"
include "counting.pxi"
include "labels.pxi"
include "totals.pxi"
include "windows.pxi"
include "distances.pxi"
include "logarithms.pxi"
include "products.pxi"
include "hamming.pxi"

capsule = PyCapsule_New(&table, b"lbpcore.kernels", NULL)
