"""Median filters, which run sorting networks down strips of columns, two rows at a step.

tools/generate_medians.py explains the networks, and writes their code when the library is built.
"""

from libc.stdint cimport int16_t

from .compiler cimport keep_in_register
from .table cimport PixelType, ceil_div, item_size

cdef enum:
    CACHED_RECORDS = 1 << 14  # the bytes that a strip's records should stay within

cdef struct MedianStep:
    const char* upper  # the two new rows, from the strip's first column
    const char* lower
    char* upper_out  # NULL until the steps have seen a whole window
    char* lower_out
    char* records[5]  # this step's record, then those of the steps before
    Py_ssize_t n_vectors  # in the strip
    Py_ssize_t last  # the furthest byte at which a vector may start
    int16_t bias  # what makes 16-bit pixels signed, which is how vectors compare them

ctypedef void (*MedianStepper)(const MedianStep*) noexcept nogil

cdef MedianStepper MEDIAN_STEPS[4][4]  # for each size, and each width of pixel
cdef Py_ssize_t RECORD_LENGTHS[4]  # for each size: a step's vectors for each vector of pixels


cdef inline Lanes load_uint8(const char* place, int column, Lanes bias) noexcept nogil:
    cdef Lanes pixels = load(place + column)
    keep_in_register(pixels)
    return pixels


cdef inline Lanes load_int16(const char* place, int column, Lanes bias) noexcept nogil:
    return xor(load(place + 2 * column), bias)


cdef inline Floats load_float32(const char* place, int column, Lanes bias) noexcept nogil:
    return load_f(<const float*>place + column)


cdef inline Doubles load_float64(const char* place, int column, Lanes bias) noexcept nogil:
    return load_d(<const double*>place + column)


cdef inline void store_uint8(char* place, Lanes pixels, Lanes bias) noexcept nogil:
    store(place, pixels)


cdef inline void store_int16(char* place, Lanes pixels, Lanes bias) noexcept nogil:
    store(place, xor(pixels, bias))


cdef inline void store_float32(char* place, Floats pixels, Lanes bias) noexcept nogil:
    store_f(<float*>place, pixels)


cdef inline void store_float64(char* place, Doubles pixels, Lanes bias) noexcept nogil:
    store_d(<double*>place, pixels)


include "build/generated/median_steps.pxi"


cdef void median_filter(
    int size, const char* pixels, PixelType kind, Py_ssize_t height, Py_ssize_t pitch,
    char* records, char* out, Py_ssize_t out_pitch,
) noexcept nogil:
    """Find `height` rows of medians. Each lies where its square's first pixel does in `pixels`.

    Pixels are uint8, 16-bit, float32 or float64. `records` is RECORD_ROOM bytes to work in. A row
    that is shorter than a vector is rounded up, and for an odd height one more row is read.
    """
    cdef Py_ssize_t halo = size // 2
    cdef Py_ssize_t item = item_size(kind)
    cdef MedianStepper take_step = MEDIAN_STEPS[halo - 1][3 if item == 8 else item // 2]
    cdef Py_ssize_t row_bytes = max((pitch - 2 * halo) * item, BYTES)
    cdef Py_ssize_t vector_record = RECORD_LENGTHS[halo - 1] * BYTES
    cdef Py_ssize_t strip_vectors = max(CACHED_RECORDS // (vector_record * (halo + 1)), 1)
    cdef Py_ssize_t strip, pair, x, k
    cdef char* oldest
    cdef MedianStep step
    step.bias = -0x8000 if kind == PixelType.UINT16 else 0
    for k in range(halo + 1):
        step.records[k] = records + k * strip_vectors * vector_record
    for strip in range(ceil_div(row_bytes, strip_vectors * BYTES)):
        x = strip * strip_vectors * BYTES
        step.last = row_bytes - BYTES - x
        step.n_vectors = min(strip_vectors, ceil_div(row_bytes - x, BYTES))
        step.upper_out = step.lower_out = NULL
        for pair in range(halo + ceil_div(height, 2)):
            step.upper = pixels + 2 * pair * pitch * item + x
            step.lower = step.upper + pitch * item
            if pair >= halo:
                step.upper_out = out + 2 * (pair - halo) * out_pitch * item + x
                step.lower_out = step.upper_out  # which a step writes last
                if 2 * (pair - halo) + 1 < height:
                    step.lower_out += out_pitch * item
            take_step(&step)
            oldest = step.records[halo]
            for k in range(halo, 0, -1):
                step.records[k] = step.records[k - 1]
            step.records[0] = oldest


table.median_filter = median_filter
