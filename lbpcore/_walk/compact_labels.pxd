from libc.stdint cimport uint8_t

from lbpcore._kernels.table cimport Bins

from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef enum:
    LARGE_LABEL = 1 << 16  # pixels. If labels average more, a search for compact ones is wasted.

cdef struct LabelExtent:
    Rect box
    Py_ssize_t n_pixels

cdef struct Census:
    # Each of these has an item for each of the job's labels, in one image.
    LabelExtent* extents
    uint8_t* is_counted
    Py_ssize_t* members  # This is room for a list of labels.
    # With a norm, each label's row goes here when it is done, and the job's counts are one row.
    float* normalised
    Bins bins


cdef Outcome find_extents(
    Plan plan, Workspace workspace, const Job* job, LabelExtent* extents
) noexcept nogil
cdef Outcome count_compact(
    Plan plan, Workspace workspace, const Job* job, const Census* census
) noexcept nogil
