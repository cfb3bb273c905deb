"""Turning labels of any integer type into indices among some consecutive labels."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .table cimport PixelType

ctypedef fused any_label:
    uint8_t
    uint16_t
    uint32_t
    int8_t
    int16_t
    int32_t
    int64_t


cdef inline bint index_labels_of(
    const any_label* labels, Py_ssize_t n, uint64_t first, uint64_t n_labels, int32_t* indices
) noexcept nogil:
    cdef uint64_t index
    cdef int32_t bits_in_all = -1
    cdef Py_ssize_t i
    for i in range(n):
        index = <uint64_t><int64_t>labels[i] - first
        indices[i] = <int32_t>index | -<int32_t>(index >= n_labels)
        bits_in_all &= indices[i]
    return bits_in_all >= 0


cdef bint index_labels(
    const void* labels, PixelType kind, Py_ssize_t n, Py_ssize_t first, Py_ssize_t n_labels,
    int32_t* indices,
) noexcept nogil:
    """Write each label less `first`, or -1 if it is out of range. Return whether any is not."""
    if kind == PixelType.UINT8 or kind == PixelType.BOOL:
        return index_labels_of(<const uint8_t*>labels, n, first, n_labels, indices)
    if kind == PixelType.UINT16:
        return index_labels_of(<const uint16_t*>labels, n, first, n_labels, indices)
    if kind == PixelType.UINT32:
        return index_labels_of(<const uint32_t*>labels, n, first, n_labels, indices)
    if kind == PixelType.INT8:
        return index_labels_of(<const int8_t*>labels, n, first, n_labels, indices)
    if kind == PixelType.INT16:
        return index_labels_of(<const int16_t*>labels, n, first, n_labels, indices)
    if kind == PixelType.INT32:
        return index_labels_of(<const int32_t*>labels, n, first, n_labels, indices)
    return index_labels_of(<const int64_t*>labels, n, first, n_labels, indices)


table.index_labels = index_labels
