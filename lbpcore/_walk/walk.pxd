from .job cimport Job, Outcome, Windows
from .means cimport conclude  # no-cython-lint
from .plan cimport Plan
from .workspace cimport Workspace


cdef Outcome walk(Plan plan, Workspace workspace, const Job* job) noexcept nogil
cdef Outcome take_image_means(Plan plan, Workspace workspace, const Job* job) noexcept nogil
cdef Outcome walk_windows(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows
) noexcept nogil
