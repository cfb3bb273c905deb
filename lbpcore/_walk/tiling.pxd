from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef Outcome walk_tiles(Plan plan, Workspace workspace, const Job* job) noexcept nogil
cdef Py_ssize_t n_positions_for(Plan plan, Rect centres) noexcept nogil
cdef bint fits_one_tile(Plan plan, Workspace workspace, Rect centres) noexcept nogil
cdef Rect centres_in(Plan plan, const Job* job) noexcept nogil
cdef Rect trim_to_mask(Workspace workspace, const Job* job, Rect area, Rect centres) noexcept nogil
