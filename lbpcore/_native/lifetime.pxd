cdef class Handle:
    cdef void* next_freed  # the next one in the list of those that wait for the GIL


cdef bint enter_python() noexcept nogil
cdef void leave_python() noexcept nogil
cdef void free_later(void* handle) noexcept nogil
cdef void free_waiting() noexcept
