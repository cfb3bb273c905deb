from libc.stdint cimport uint8_t

from lbpcore._kernels.table cimport Total

from .job cimport Job, Outcome
from .operators cimport Operator
from .plan cimport Plan, Term
from .planes cimport Rect
from .tile cimport Tile
from .workspace cimport Workspace


cdef void place_tile(Plan plan, Workspace workspace, Rect centres) noexcept nogil
cdef Outcome reduce_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef Outcome code_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef uint8_t* flag_centres(
    Workspace workspace, const Job* job, Rect centres, bint heeds_mask
) noexcept nogil
cdef void apply(
    Operator operator, Tile tile, Rect area, char* out, const uint8_t* keep, Total* total
) noexcept nogil


cdef inline Outcome load(
    Plan plan, Workspace workspace, const Job* job, const Term* term
) noexcept nogil:
    return workspace.loader.load(workspace.tile, job, &term.source, plan.reach, plan.is_strict)


cdef inline void set_means(
    Tile tile, const Term* term, const double* means, double factor
) noexcept nogil:
    """Give a term's operator its own of the plan's means, times a factor."""
    cdef int k
    for k in range(term.n_means):
        tile.means[k] = factor * means[term.means[k]]
