from .job cimport Job, Outcome, Windows
from .plan cimport Plan
from .planes cimport Rect
from .workspace cimport Workspace


# In these, a group of windows is a rectangle of their rows and columns.
cdef Rect area_of(const Windows* windows, Rect group) noexcept nogil
cdef bint can_slide(
    Plan plan, Workspace workspace, const Windows* windows, Rect group
) noexcept nogil
cdef Outcome slide(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows, Rect group
) noexcept nogil
