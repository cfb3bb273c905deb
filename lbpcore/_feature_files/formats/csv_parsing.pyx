"""Reading the lines of a CSV feature file. `numpy.loadtxt` takes several times as long.

The file may have been saved again by a spreadsheet or by pandas, with other quotes and line ends.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp

import numpy as np

# A double holds numbers and powers of ten up to these exactly, so one division rounds as it should.
cdef enum:
    EXACT_DIGITS = 15
    EXACT_POWER = 22

cdef double[EXACT_POWER + 1] POWERS_OF_TEN = [float(f"1e{n}") for n in range(EXACT_POWER + 1)]


cdef inline bint ends_line(char letter) noexcept:
    return letter == c'\r' or letter == c'\n'


cdef inline bint ends_field(char letter) noexcept:
    return letter == c',' or ends_line(letter)


cdef inline const char* get_digits(const char* at, uint64_t* value) noexcept:
    """Append digits to a number, and return their end."""
    while c'0' <= at[0] <= c'9':
        value[0] = 10 * value[0] + (at[0] - c'0')
        at += 1
    return at


cdef inline const char* get_decimal(const char* start, double* value) noexcept:
    """Read a field like ``12``, ``0.25`` or ``2.5e-05``, and return its end. Others give NULL."""
    cdef uint64_t digits = 0
    cdef uint64_t power = 0
    cdef const char* point = get_digits(start, &digits)
    cdef const char* fraction = point + (point[0] == c'.')
    cdef const char* exponent = get_digits(fraction, &digits)
    cdef const char* end = exponent
    if end[0] == c'e' and end[1] == c'-' and c'0' <= end[2] <= c'9':
        end = get_digits(end + 2, &power)
    power += exponent - fraction
    if point == start or end - start > EXACT_DIGITS or power > EXACT_POWER:
        return NULL
    value[0] = <double>digits / POWERS_OF_TEN[power]
    return end if ends_field(end[0]) else NULL


cdef const char* field_end(const char* start, const char* last) except NULL:
    """Return the end of any field. `last` is the end of the last line."""
    cdef const char* at = start
    while not ends_field(at[0]):
        if at[0] == start[0] == c'"':
            at = <const char*>memchr(at + 1, c'"', last - at)
            if not at:
                raise ValueError("it ends inside quotes")
        at += 1
    return at


cdef str field_text(const char* start, const char* end):
    if start[0] != c'"' or (end - 1)[0] != c'"':
        return start[:end - start].decode("utf-8", "surrogateescape")
    cdef str text = start[1:end - start - 1].decode("utf-8", "surrogateescape")
    return text.replace('""', '"') if memchr(start + 1, c'"', end - start - 2) else text


def starts_a_formula(str text):
    """Tell whether a spreadsheet might evaluate a field."""
    return text.startswith(("=", "+", "-", "@")) or text[:1].isspace()


cdef str path_as_given(const char* start, const char* end):
    """Read a path, without any "./" that was written to keep it from being a formula."""
    cdef str path = field_text(start, end)
    return path[2:] if path.startswith("./") and starts_a_formula(path[2:]) else path


def parse_lines(const unsigned char[::1] text, Py_ssize_t n_numbers):
    """Return a list of the lines' paths, and a float64 matrix of their numbers.

    A run of lines with one path shares one string. Lines without a value are passed over.
    """
    # The last line's end also keeps every loop below inside the text.
    if not len(text) or not ends_line(text[len(text) - 1]):
        raise ValueError("it is cut short: its last line has no end")
    cdef const char* start = <const char*>&text[0]
    cdef const char* last = start + len(text) - 1
    cdef const char* end
    cdef const char* path_start = NULL
    cdef Py_ssize_t i, path_length = -1
    cdef str path = None
    cdef list paths = []
    cdef bytearray numbers = bytearray()
    cdef bytearray row_bytes = bytearray(n_numbers * sizeof(double))
    cdef double* row = <double*><char*>row_bytes
    while start <= last:
        end = start
        while end[0] == c',':
            end += 1
        if not ends_line(end[0]):
            end = field_end(start, last)
            if end - start != path_length or memcmp(start, path_start, path_length):
                path_start = start
                path_length = end - start
                path = path_as_given(start, end)
            paths.append(path)
            for i in range(n_numbers):
                if ends_line(end[0]):
                    raise ValueError(f"row {len(paths)} has {i + 1} fields, not {n_numbers + 1}")
                start = end + 1
                end = get_decimal(start, &row[i])
                if end == NULL:
                    end = field_end(start, last)
                    row[i] = float(field_text(start, end))
            if not ends_line(end[0]):
                raise ValueError(f"row {len(paths)} has more than {n_numbers + 1} fields")
            numbers += row_bytes
        start = end + 1
    return paths, np.frombuffer(numbers).reshape(len(paths), n_numbers)
