cpdef enum Rule:
    MEAN  # each class's mean over the windows
    WORST  # those of the window that is furthest from the one class
    OUTLINED  # those of the window that is most surely a defect, or else as for WORST


cdef struct Pool:
    Rule rule
    Py_ssize_t n_classes
    double* distances
    double n_windows  # that had anything to count


cdef void start_pool(Pool* pool, Rule rule, Py_ssize_t n_classes, double* out) noexcept nogil
cdef bint add_windows(Pool* pool, const double* distances, double n_windows) noexcept nogil
