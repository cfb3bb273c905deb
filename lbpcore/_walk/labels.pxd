from libc.stdint cimport int32_t

from lbpcore._kernels.table cimport Total

from .job cimport Job
from .operators cimport Operator
from .plan cimport Term
from .workspace cimport Workspace


cdef bint index_labels(Workspace workspace, const Job* job) noexcept nogil
cdef void drop_unlabelled(Workspace workspace) noexcept nogil
cdef Py_ssize_t find_label_boxes(Workspace workspace) noexcept nogil
cdef void add_by_label(
    Operator operator, Workspace workspace, Total* totals, Py_ssize_t n_reductions
) noexcept nogil
cdef void compute_by_label(
    const Term* term, Workspace workspace, const double* label_means, Py_ssize_t n_reductions,
    char* out,
) noexcept nogil


cdef inline Py_ssize_t end_of_stretch(
    const int32_t* indices, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """Find where the index at `start` gives way to another, or else the `end`."""
    cdef Py_ssize_t stop = start + 1
    while stop < end and indices[stop] == indices[start]:
        stop += 1
    return stop
