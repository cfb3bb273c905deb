"""How the distances of an image's windows make up the image's, for Python and native callers."""

from libc.math cimport INFINITY

import numpy as np

cdef enum:
    DEFECT = 0  # The classes of an inspector with outlines are in the order of their names.
    GOOD = 1


cdef void start_pool(Pool* pool, Rule rule, Py_ssize_t n_classes, double* out) noexcept nogil:
    """Prepare to keep an image's distances in `out`. Until a window counts, they are infinite."""
    cdef Py_ssize_t k
    pool[0] = Pool(rule, n_classes, out, 0)
    for k in range(n_classes):
        out[k] = INFINITY


cdef bint add_windows(Pool* pool, const double* distances, double n_windows) noexcept nogil:
    """Add one window's distances, or another pool's. Tell whether they took the place of the old.

    A window in which nothing was counted is infinitely far from every class, and is left out.
    """
    cdef Py_ssize_t k
    cdef double nearest = INFINITY
    for k in range(pool.n_classes):
        nearest = min(nearest, distances[k])
    if not nearest < INFINITY:
        return False

    cdef bint is_first = pool.n_windows == 0
    pool.n_windows += n_windows
    if is_first or is_worse(pool.rule, distances, pool.distances):
        for k in range(pool.n_classes):
            pool.distances[k] = distances[k]
        return True
    if pool.rule == Rule.MEAN:
        for k in range(pool.n_classes):
            if distances[k] != pool.distances[k]:  # Both are infinite for a class with no model.
                pool.distances[k] += (distances[k] - pool.distances[k]) * n_windows / pool.n_windows
    return False


cdef inline bint is_worse(Rule rule, const double* window, const double* worst) noexcept nogil:
    if rule == Rule.MEAN:
        return False
    if rule == Rule.WORST:
        return window[0] > worst[0]
    if margin(window) > 0 or margin(worst) > 0:
        return margin(window) > margin(worst)
    return window[GOOD] > worst[GOOD]


cdef inline double margin(const double* distances) noexcept nogil:
    """Measure by how much a window is nearer to a defect than to good."""
    return distances[GOOD] * distances[GOOD] - distances[DEFECT] * distances[DEFECT]


def pooled(Rule rule, const double[:, ::1] distances, const double[::1] n_windows=None):
    """Pool rows of distances, each of one window or of so many. Give the result, and its number."""
    cdef double[::1] out = np.empty(distances.shape[1])
    cdef Pool pool
    cdef Py_ssize_t i
    cdef bint are_single = n_windows is None
    with nogil:
        start_pool(&pool, rule, distances.shape[1], &out[0])
        for i in range(distances.shape[0]):
            add_windows(&pool, &distances[i, 0], 1 if are_single else n_windows[i])
    return out.base, pool.n_windows
