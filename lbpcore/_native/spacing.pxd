"""Where a map's windows lie along one axis. Python's are those of a centred `Division`."""

from lbpcore._kernels.table cimport ceil_div


cdef struct Spacing:
    Py_ssize_t window, step  # The step is at most the window, which is at most the image.


cdef inline Py_ssize_t n_windows(Spacing spacing, Py_ssize_t length) noexcept nogil:
    return ceil_div(length, spacing.step)


cdef inline Py_ssize_t window_start(
    Spacing spacing, Py_ssize_t length, Py_ssize_t index
) noexcept nogil:
    """Centre a window on its step's pixels, and move it inward if an edge would cut it."""
    cdef Py_ssize_t centred = index * spacing.step - ceil_div(spacing.window - spacing.step, 2)
    return min(max(centred, 0), length - spacing.window)
