"""Turning bits and values into codes."""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .compiler cimport FOUR_VECTORS_OF_DOUBLES, lowest_bit
from .table cimport BLOCK, Uniformity

cdef enum:
    SEARCHED = FOUR_VECTORS_OF_DOUBLES  # values quantised at a time


cdef void merge_sides(
    uint16_t* bits, const uint16_t* not_below, uint16_t used, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        bits[i] |= not_below[i] ^ used


cdef void place_word(const uint16_t* bits, int first, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    cdef Py_ssize_t i
    if first == 0:
        for i in range(n):
            codes[i] = bits[i]
    else:
        for i in range(n):
            codes[i] |= <uint32_t>bits[i] << first


cdef void look_up_word(
    const uint16_t* bits, const uint32_t* labels, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n // 4):
        for k in range(4):
            codes[4 * i + k] = labels[bits[4 * i + k]]


cdef void look_up(const uint32_t* labels, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = labels[codes[i]]


cdef void smallest_rotation(int P, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    cdef uint32_t smallest[BLOCK]
    cdef uint32_t turned, used = (<uint64_t>1 << P) - 1
    cdef Py_ssize_t piece, i, x
    cdef int turn
    for piece in range(n // BLOCK):
        x = piece * BLOCK
        memcpy(smallest, codes + x, sizeof(smallest))
        for turn in range(1, P):
            for i in range(BLOCK):
                turned = (codes[x + i] >> turn | codes[x + i] << (P - turn)) & used
                smallest[i] = min(smallest[i], turned)
        memcpy(codes + x, smallest, sizeof(smallest))


cdef inline uint16_t count_ones(uint16_t word) noexcept nogil:
    # Unlike the popcount instruction, this vectorises.
    cdef uint16_t pairs = word - <uint16_t>(<uint16_t>(word >> 1) & 0x5555)
    cdef uint16_t nibbles = <uint16_t>(pairs & 0x3333) + <uint16_t>(<uint16_t>(pairs >> 2) & 0x3333)
    cdef uint16_t halves = <uint16_t>(nibbles + <uint16_t>(nibbles >> 4)) & 0x0F0F
    return <uint16_t>(halves + <uint16_t>(halves >> 8)) & 0x1F


cdef void track_word(
    const uint16_t* bits, int first, int count, bint find_start, Py_ssize_t n, Uniformity* state
) noexcept nogil:
    """Add bits `first` to `first + count` of each pattern to what is known of it."""
    cdef uint16_t used = (1 << count) - 1, place = first, word, changed, rise
    cdef Py_ssize_t i
    if first == 0:
        for i in range(n):
            state.ones[i] = state.changes[i] = state.start[i] = 0
            state.last[i] = bits[i] & 1
    if find_start:
        for i in range(n):
            rise = bits[i] & ~(bits[i] + bits[i] + state.last[i])
            # A uniform pattern rises at most once, and the start of any other is not used.
            state.start[i] |= <uint16_t>(place + count_ones(rise - 1)) & -<uint16_t>(rise != 0)
    for i in range(n):
        word = bits[i]
        changed = (word ^ (word + word + state.last[i])) & used
        state.ones[i] += count_ones(word)
        state.changes[i] += count_ones(changed)
        state.last[i] = word >> 15


cdef void uniform_labels(
    const Uniformity* state, int P, bint with_rotation, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    """Label the patterns as "u2" (with their rotation) or "riu2" (without).

    The change from the last bit to the first is not counted: it cannot take a pattern past two.
    """
    cdef uint32_t label, points = P, mixed = points * (points - 1) + 2
    cdef uint32_t ones, start
    cdef Py_ssize_t i
    if not with_rotation:
        for i in range(n):
            ones = state.ones[i]
            codes[i] = max(ones, (points + 1) & -<uint32_t>(state.changes[i] > 2))
        return
    for i in range(n):
        ones, start = state.ones[i], state.start[i]
        label = 1 + (ones - 1) * points + ((points - start) & -<uint32_t>(start != 0))
        label &= -<uint32_t>(ones != 0)
        codes[i] = min(label | -<uint32_t>(state.changes[i] > 2), mixed)


cdef void riu2_of_word(const uint16_t* bits, int P, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    """For P up to 16, where it is three times as quick as a table."""
    cdef uint16_t inner = (1 << (P - 1)) - 1, mixed = P + 1, changed, ones
    cdef Py_ssize_t i
    for i in range(n):
        changed, ones = (bits[i] ^ <uint16_t>(bits[i] >> 1)) & inner, count_ones(bits[i])
        changed &= <uint16_t>(changed - 1)
        changed &= <uint16_t>(changed - 1)
        ones = mixed if changed else ones
        codes[i] = ones


cdef void quantise(
    const double* values, const double* cuts, int size, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    """Count the cuts at or below each value. NaN pads them to `size`, a power of two."""
    cdef int64_t below[SEARCHED]
    cdef int64_t step = max(size // 16, 1), half
    cdef Py_ssize_t piece, i, x, k
    cdef double cut
    cdef int shift = lowest_bit(step)
    for piece in range(n // SEARCHED):
        x = piece * SEARCHED
        # Vector comparisons find the sixteenth, and a binary search does the rest.
        for i in range(SEARCHED):
            below[i] = 0
        for k in range(1, size // step):
            cut = cuts[k * step - 1]
            for i in range(SEARCHED):
                below[i] += values[x + i] >= cut
        for i in range(SEARCHED):
            below[i] <<= shift
        half = step // 2
        while half:
            for i in range(SEARCHED):
                below[i] += half * (values[x + i] >= cuts[below[i] + half - 1])
            half //= 2
        for i in range(SEARCHED):
            codes[x + i] = <uint32_t>below[i]


cdef void leading_bits(
    const double* values, int bits, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    """The bits that follow each value's sign: its bin on a logarithmic scale."""
    cdef uint64_t word
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&word, &values[i], 8)
        codes[i] = <uint32_t>(word << 1 >> (64 - bits))


cdef void join(const uint32_t* part, uint32_t n_bins, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = codes[i] * n_bins + part[i]


table.merge_sides = merge_sides
table.place_word = place_word
table.look_up_word = look_up_word
table.look_up = look_up
table.smallest_rotation = smallest_rotation
table.track_word = track_word
table.uniform_labels = uniform_labels
table.riu2_of_word = riu2_of_word
table.quantise = quantise
table.leading_bits = leading_bits
table.join = join
