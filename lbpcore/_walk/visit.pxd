from .job cimport Job, Outcome
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


cdef void place_tile(Plan plan, Workspace workspace, Rect centres) noexcept nogil
cdef Outcome reduce_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
cdef Outcome code_tile(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil
