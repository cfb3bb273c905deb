"""The lines of a CSV feature file. Python takes thirty times as long to format their numbers."""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused Feature:
    float
    int64_t

cdef enum:
    DIGITS = 9  # This many tell any float32 from its neighbours.
    LONGEST_FIELD = 21  # An int64 has 19 digits and a sign, and follows a comma.


@cython.cdivision(True)
cdef char* put_integer(char* out, uint64_t value) noexcept nogil:
    """Write an integer, and return the end of its text."""
    cdef char reversed_digits[20]
    cdef int count = 0
    while count == 0 or value:
        reversed_digits[count] = <char>(c'0' + value % 10)
        value //= 10
        count += 1
    while count:
        count -= 1
        out[0] = reversed_digits[count]
        out += 1
    return out


@cython.cdivision(True)
cdef char* put_share(char* out, double value) noexcept nogil:
    """Write a number from 0 to 1 as ``%.9g`` does, but always with a point. Return its end."""
    cdef int n_zeros = 0  # It counts the zero before the point, and those after it.
    cdef int i
    cdef uint32_t digits
    if not value > 0:
        memcpy(out, b"0.0", 3)
        return out + 3
    while value < 0.9999999995:
        value *= 10
        n_zeros += 1
    digits = <uint32_t>(value * 1e8 + 0.5)

    cdef bint has_leading_zeros = 0 < n_zeros <= 4
    cdef char* start = out + 1
    if has_leading_zeros:
        memcpy(out, b"0.000", 5)
        start += n_zeros
    for i in range(DIGITS - 1, -1, -1):
        start[i] = <char>(c'0' + digits % 10)
        digits //= 10
    if not has_leading_zeros:
        out[0] = start[0]
        out[1] = c'.'
    out = start + DIGITS
    while (out - 1)[0] == c'0' and (out - 2)[0] != c'.':
        out -= 1
    if n_zeros > 4:
        memcpy(out, b"e-0", 3)
        out = put_integer(out + (3 if n_zeros < 10 else 2), n_zeros)
    return out


def format_lines(
    const unsigned char[::1] paths,
    const int64_t[::1] path_edges,
    const int64_t[::1] owners,
    const int64_t[:, :] places,
    const Feature[:, ::1] features,
):
    """Return a line for each row of features, as an array of bytes.

    `paths` holds the quoted paths end to end, between `path_edges`. `owners` says which of them
    each row has. No place or feature is negative.
    """
    cdef Py_ssize_t row, i, length
    cdef Py_ssize_t n_rows = features.shape[0]
    cdef Py_ssize_t size = n_rows * (LONGEST_FIELD * (places.shape[1] + features.shape[1]) + 2)
    for row in range(n_rows):
        size += path_edges[owners[row] + 1] - path_edges[owners[row]]
    lines = np.empty(size + 1, np.uint8)
    cdef unsigned char[::1] view = lines
    cdef char* out = <char*>&view[0]
    with nogil:
        for row in range(n_rows):
            length = path_edges[owners[row] + 1] - path_edges[owners[row]]
            memcpy(out, &paths[path_edges[owners[row]]], length)
            out += length
            for i in range(places.shape[1]):
                out[0] = c','
                out = put_integer(out + 1, places[row, i])
            for i in range(features.shape[1]):
                out[0] = c','
                if Feature is float:
                    out = put_share(out + 1, features[row, i])
                else:
                    out = put_integer(out + 1, features[row, i])
            memcpy(out, b"\r\n", 2)
            out += 2
    return lines[:out - <char*>&view[0]]
