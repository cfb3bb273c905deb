"""Every row kernel. Each included file enters its own in the table."""

from cpython.pycapsule cimport PyCapsule_New

from .table cimport Kernels

cdef Kernels table

include "pixels.pxi"
include "first_pass.pxi"
include "square.pxi"
include "sampling.pxi"
include "mappings.pxi"
include "filters.pxi"
include "counting.pxi"
include "distances.pxi"
include "hamming.pxi"

capsule = PyCapsule_New(&table, b"lbpcore.kernels", NULL)
