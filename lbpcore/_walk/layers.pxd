from libc.stdint cimport int64_t

from lbpcore._kernels.table cimport PIECE_LENGTH, Piece, Total, ceil_div

from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Layers, Workspace


cdef bint would_pay(Plan plan, Rect area, double covered) noexcept nogil
cdef bint fits(
    Plan plan, Workspace workspace, Rect area, Py_ssize_t n_gathered, Py_ssize_t more_bytes
) noexcept nogil
cdef double share_under_mask(Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef bint prepare(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef void make_room(Plan plan, Workspace workspace, Py_ssize_t n) noexcept nogil
cdef void gather(Workspace workspace, Py_ssize_t stop) noexcept nogil
cdef void add_up(
    Plan plan, Workspace workspace, Py_ssize_t start, Py_ssize_t stop, Total* totals
) noexcept nogil
cdef Outcome count(
    Plan plan, Workspace workspace, Py_ssize_t n, const Total* totals, int64_t* counts
) noexcept nogil


cdef inline void choose(
    Workspace workspace, Py_ssize_t source, Py_ssize_t n, Py_ssize_t target
) noexcept nogil:
    """Have `gather` copy n positions from `source` on, to follow those that were chosen last."""
    cdef Layers* layers = workspace.layers
    cdef Py_ssize_t i
    for i in range(ceil_div(n, PIECE_LENGTH)):
        layers.pieces[layers.n_pieces] = Piece(source + i * PIECE_LENGTH, target + i * PIECE_LENGTH)
        layers.n_pieces += 1
