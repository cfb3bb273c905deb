"""The description of one walk over one image."""

from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from lbpcore._kernels.table cimport Total

from .planes cimport Plane, Rect


cdef enum Sink:
    # Where the results of a walk go.
    STORE  # The codes or values go to `out`.
    FILTERED  # The pixels, after any prefilters, go to `out`.
    KEPT  # A flag that says whether each centre counts goes to `out`.
    CELLS  # The codes are counted in the cells of a grid.
    LABELS  # The codes are counted by label.
    NOWHERE  # No codes are computed: the walk only takes totals.

cdef enum Outcome:
    DONE
    INTERRUPTED  # Python raised an exception, which the workspace now holds.
    UNUSABLE  # The image has a NaN, an infinity or a huge integer that is not no-data.
    NEGATIVE  # The image has a pixel that a prefilter cannot take.
    OVERFLOW  # A mean is not finite.
    OTHER_SCALE  # A scale check has failed.

cdef struct Axis:
    # The cells along one axis. If there are no `edges`, the cells divide `length` evenly.
    const Py_ssize_t* edges
    Py_ssize_t number, length

cdef struct Windows:
    # Windows of one size. One starts at each pair of a top row and a left column, which ascend.
    const Py_ssize_t* tops
    const Py_ssize_t* lefts
    Py_ssize_t n_rows, n_cols, height, width

cdef struct Job:
    # Positions are in the image's coordinates. Fields that a job does not use are zero.
    Plane image, mask, nodata
    Rect area  # The walk visits the centres in here that have a code.
    Sink sink

    # There is a mean for each of the plan's reductions. If they are NULL, `walk` takes them.
    const double* means
    const double* label_means  # (label, reduction), for the means that cover one region

    # The walk adds the reductions of these kinds to `totals[reduction]` or, if the job has labels,
    # to `totals[label, reduction]`.
    int reduction_kinds
    Total* totals

    Plane out
    Py_ssize_t out_top, out_left  # This centre's result is the first item of `out`.

    Plane labels
    Py_ssize_t first_label, n_labels  # Arrays that are indexed by label start at the first.
    const uint8_t* counted_labels  # The walk skips the labels that these flag.

    Axis rows, cols
    int64_t* counts  # (cell row, cell column, bin), or (label, bin)
    # Only labels without means of their own can have these: see `SharedCounts`.
    bint has_narrow_counts
    PyThread_type_lock counts_lock


cdef inline Job new_job(Sink sink, Rect area) noexcept nogil:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.sink = sink
    job.area = area
    return job


cdef inline Job totals_job(const Job* job, Rect area, int kinds, Total* totals) noexcept nogil:
    """Make a job that adds some kinds of reduction to `totals`, on another job's image."""
    cdef Job made = new_job(Sink.NOWHERE, area)
    made.image = job.image
    made.mask = job.mask
    made.nodata = job.nodata
    made.reduction_kinds = kinds
    made.totals = totals
    return made


cdef inline Py_ssize_t edge(const Axis* axis, Py_ssize_t index) noexcept nogil:
    """Find where a cell starts. One index past the last cell gives that cell's end."""
    if axis.edges:
        return axis.edges[index]
    if axis.number == 1:  # A division would take a noticeable share of a tiny image's time.
        return index * axis.length
    return index * axis.length // axis.number
