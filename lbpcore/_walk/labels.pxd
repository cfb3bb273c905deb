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
