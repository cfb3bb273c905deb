"""Adding up terms that a table gives for each bin's count."""

from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef enum:
    MODELS_AT_ONCE = 6  # whose sums stay in registers

GROUP = MODELS_AT_ONCE


cdef inline bint add_terms(
    const double* table, Py_ssize_t n_counts, const int64_t* counts, Py_ssize_t n_bins,
    int64_t total, double* out,
) noexcept nogil:
    """Sum one row's terms for one group of models. Return whether the table holds for the row."""
    cdef double sums[MODELS_AT_ONCE]
    cdef const double* terms
    cdef Py_ssize_t i, k
    for k in range(MODELS_AT_ONCE):
        sums[k] = 0
    for i in range(n_bins):
        if <size_t>counts[i] >= <size_t>n_counts:
            return False
        total -= counts[i]
        terms = table + (i * n_counts + counts[i]) * MODELS_AT_ONCE
        for k in range(MODELS_AT_ONCE):
            sums[k] += terms[k]
    for k in range(MODELS_AT_ONCE):
        out[k] = sums[k]
    return total == 0


def sum_terms(const double[:, :, :, ::1] table, const int64_t[:, ::1] counts, int64_t total):
    """Sum `table[group, bin, count, model]` over the bins of each row of counts.

    Returns the sums, with a column for each model of each group; and whether each row's sums hold,
    which needs the row to add up to `total`, and all its counts to be in the table.
    """
    cdef Py_ssize_t i, group
    cdef double[:, ::1] sums = np.zeros((len(counts), len(table) * MODELS_AT_ONCE))
    cdef uint8_t[::1] is_done = np.empty(len(counts), np.uint8)
    if table.shape[1] != counts.shape[1] or table.shape[3] != MODELS_AT_ONCE:
        raise ValueError("the table does not fit the counts")
    with nogil:
        for group in range(table.shape[0]):
            for i in range(counts.shape[0]):
                is_done[i] = add_terms(
                    &table[group, 0, 0, 0], table.shape[2], &counts[i, 0], counts.shape[1], total,
                    &sums[i, group * MODELS_AT_ONCE],
                )
    return sums.base, is_done.base.view(bool)
