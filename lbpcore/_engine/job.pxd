"""One image's walk, as its caller describes it."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from lbpcore._kernels.table cimport Total

from .planes cimport Plane, Rect


cdef enum Sink:
    STORE  # codes or values, into `out`
    FILTERED  # the pixels as the operator would get them, into `out`
    KEPT  # whether each centre counts, into `out`
    CELLS  # counts in the cells between edges
    LABELS  # counts by label
    TOTALS  # each output's total, for a plan of reductions

cdef enum Outcome:
    DONE, PAUSED
    UNUSABLE  # a NaN, an infinity or a huge integer that is not no-data
    NEGATIVE  # a pixel that a prefilter cannot take
    OVERFLOW  # a mean that is not finite
    OTHER_SCALE

cdef struct Axis:
    # Cells along one axis. Without edges, they divide `length` evenly.
    const Py_ssize_t* edges
    Py_ssize_t number, length

cdef struct Job:
    # Everything is in the image's coordinates; what a sink does not use is zero.
    Plane image, mask, nodata
    Rect area  # the centres to visit, as far as they have a code
    const double* means  # what each of the plan's reductions came to; if NULL, the walk takes them
    Sink sink

    Plane out
    Py_ssize_t out_top, out_left  # the centre that its first item is for
    Plane labels
    Py_ssize_t n_labels
    Axis rows, cols
    int64_t* counts  # (cell row, cell column, bin), or (label, bin)
    Total* totals

    Py_ssize_t next_tile  # where a paused walk goes on
    double budget  # the work that is left before it pauses, in Plan.cost's units


cdef inline Job new_job(Sink sink, Rect area) noexcept nogil:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.sink, job.area = sink, area
    return job


cdef inline Py_ssize_t edge(const Axis* axis, Py_ssize_t index) noexcept nogil:
    if axis.edges:
        return axis.edges[index]
    return index * axis.length if axis.number == 1 else index * axis.length // axis.number
