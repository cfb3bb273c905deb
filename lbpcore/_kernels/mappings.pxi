"""Turning bits and values into codes, which take 1, 2 or 4 bytes."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .table cimport GROUP, OCTET, RUN, Uniformity, ceil_div, code

ctypedef fused other_code:
    uint8_t
    uint16_t
    uint32_t

ctypedef fused count_type:
    uint8_t
    uint16_t


cdef void merge_octets(const uint8_t* bits, int count, Py_ssize_t n, void* codes) noexcept nogil:
    """Join 2 to 4 octets into patterns of 2 or 4 bytes."""
    cdef const uint8_t* second = bits + OCTET
    cdef const uint8_t* third = second + OCTET
    cdef const uint8_t* fourth = third + OCTET
    cdef uint8_t has_fourth = 255 if count == 4 else 0
    cdef Py_ssize_t i
    if count == 2:
        for i in range(n):
            (<uint16_t*>codes)[i] = bits[i] | second[i] << 8
        return
    for i in range(n):
        (<uint8_t*>codes)[4 * i] = bits[i]
        (<uint8_t*>codes)[4 * i + 1] = second[i]
        (<uint8_t*>codes)[4 * i + 2] = third[i]
        (<uint8_t*>codes)[4 * i + 3] = fourth[i] & has_fourth


cdef inline void look_up_in(
    const other_code* patterns, const uint32_t* entries, Py_ssize_t n, code* codes
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n // 4):
        for k in range(4):
            codes[4 * i + k] = <code>entries[patterns[4 * i + k]]


cdef inline void look_up_as(
    const other_code* patterns, const uint32_t* entries, Py_ssize_t n, void* codes, int size
) noexcept nogil:
    if size == 1:
        look_up_in(patterns, entries, n, <uint8_t*>codes)
    elif size == 2:
        look_up_in(patterns, entries, n, <uint16_t*>codes)
    else:
        look_up_in(patterns, entries, n, <uint32_t*>codes)


cdef void look_up(
    const void* patterns, int pattern_size, const uint32_t* entries, Py_ssize_t n, void* codes,
    int size,
) noexcept nogil:
    """Replace each pattern by its entry in a table. The sizes are in bytes."""
    if pattern_size == 1:
        look_up_as(<const uint8_t*>patterns, entries, n, codes, size)
    elif pattern_size == 2:
        look_up_as(<const uint16_t*>patterns, entries, n, codes, size)
    else:
        look_up_as(<const uint32_t*>patterns, entries, n, codes, size)


cdef void smallest_rotation(int P, Py_ssize_t n, uint32_t* codes) noexcept nogil:
    """Replace each pattern of P bits by its smallest rotation.

    A pattern is put at the top of its word and repeated below, where the bits cannot matter. A
    shift then turns it, by as many places as the word has to spare.
    """
    cdef uint32_t smallest[RUN]
    cdef uint32_t turned
    cdef Py_ssize_t i
    cdef int spare = min(32 - P, P, 3)
    cdef int one = min(1, spare)
    cdef int two = min(2, spare)
    cdef int turn = 1
    for i in range(n):
        codes[i] <<= 32 - P
        smallest[i] = codes[i] = codes[i] | codes[i] >> 1 >> (P - 1)
    while turn < P:
        for i in range(n):
            turned = codes[i] << turn | codes[i] >> (P - turn)
            smallest[i] = min(smallest[i], turned, turned << one, turned << two, turned << spare)
        turn += spare + 1
    for i in range(n):
        codes[i] = smallest[i] >> (32 - P)


cdef inline void count_group(
    const uint8_t* bits, int count, bint is_first, bint with_rise, Py_ssize_t n, Uniformity* state
) noexcept nogil:
    """Count the ones and the changes in a group of `count` bits, and find where the ones rise."""
    cdef Lanes octet, changed, rise, last, ones, changes, rises
    cdef Lanes last_used = splat8((2 << (count - 1) % 8) - 1)
    cdef Py_ssize_t i, x
    cdef int n_octets = ceil_div(count, 8)
    cdef int k
    for i in range(n // BYTES):
        x = i * BYTES
        ones = splat8(0)
        changes = splat8(0)
        rises = splat8(0)
        last = and_(load(bits + x), splat8(1)) if is_first else load(state.last + x)
        for k in range(n_octets):
            octet = load(bits + k * OCTET + x)
            changed = xor(octet, or_(add8(octet, octet), last))
            if k == n_octets - 1:
                changed = and_(changed, last_used)
            ones = add8(ones, ones8(octet))
            changes = add8(changes, ones8(changed))
            last = and_(shift_right16(octet, 7), splat8(1))
            if with_rise:  # a uniform pattern rises at most once, and no other's rise is used
                rise = and_(changed, octet)
                rises = add8(rises, where8(at_least8(rise, splat8(1)),
                                           add8(ones8(sub8(rise, splat8(1))), splat8(8 * k + 1))))
        store(state.ones + x, ones)
        store(state.changes + x, changes)
        if with_rise:
            store(state.rise + x, rises)
        if count == GROUP:
            store(state.last + x, last)


cdef inline void uniform_codes(
    const count_type* ones, const count_type* changes, const count_type* rises, code P,
    bint with_rotation, Py_ssize_t n, code* codes,
) noexcept nogil:
    """Make "riu2" codes or, `with_rotation`, "u2" codes from each pattern's counts.

    The change from the last bit to the first is not counted: it takes no pattern past two.
    """
    cdef code mixed = P * (P - 1) + 2 if with_rotation else P + 1
    cdef code first_of_kind, turn
    cdef Py_ssize_t i
    if not with_rotation:
        for i in range(n):
            codes[i] = max(<code>ones[i], <code>(mixed & -<code>(changes[i] > 2)))
        return
    for i in range(n):
        first_of_kind = <code>(<code>(ones[i] * P) + 1 - P) & -<code>(ones[i] != 0)
        turn = <code>(P + 1 - rises[i]) & -<code>(rises[i] != 0)
        codes[i] = min(<code>(<code>(first_of_kind + turn) | -<code>(changes[i] > 2)), mixed)


cdef inline void uniform_codes_as(
    const count_type* ones, const count_type* changes, const count_type* rises, int P,
    bint with_rotation, Py_ssize_t n, void* codes, int size,
) noexcept nogil:
    if size == 1:
        uniform_codes(ones, changes, rises, <uint8_t>P, with_rotation, n, <uint8_t*>codes)
    elif size == 2:
        uniform_codes(ones, changes, rises, <uint16_t>P, with_rotation, n, <uint16_t*>codes)
    else:
        uniform_codes(ones, changes, rises, <uint32_t>P, with_rotation, n, <uint32_t*>codes)


cdef void map_uniform(
    const uint8_t* bits, int first, int P, bint with_rotation, Py_ssize_t n, Uniformity* state,
    void* codes, int size,
) noexcept nogil:
    """Take the group that starts at bit `first`. The last group gives "u2" or "riu2" codes."""
    cdef uint16_t so_far = 0xFFFF if first else 0
    cdef uint16_t before = first
    cdef Py_ssize_t i
    if with_rotation:
        count_group(bits, min(GROUP, P - first), first == 0, True, n, state)
    elif P == 8:  # the commonest, where the loop over octets would be felt
        count_group(bits, 8, True, False, n, state)
    else:
        count_group(bits, min(GROUP, P - first), first == 0, False, n, state)
    if P <= GROUP:
        uniform_codes_as(&state.ones[0], &state.changes[0], &state.rise[0], P, with_rotation, n,
                         codes, size)
        return
    for i in range(n):
        state.all_ones[i] = (state.all_ones[i] & so_far) + state.ones[i]
        state.all_changes[i] = (state.all_changes[i] & so_far) + state.changes[i]
    if with_rotation:
        for i in range(n):
            state.all_rises[i] = state.all_rises[i] & so_far | (
                <uint16_t>(before + state.rise[i]) & -<uint16_t>(state.rise[i] != 0)
            )
    if first + GROUP >= P:
        uniform_codes_as(&state.all_ones[0], &state.all_changes[0], &state.all_rises[0], P,
                         with_rotation, n, codes, size)


cdef void quantise(
    const double* values, const double* cuts, int n_bins, Py_ssize_t n, void* codes, int size
) noexcept nogil:
    """Count the cuts at or below each value. NaN pads them to `n_bins`, a power of two."""
    cdef double sixteenths[RUN]
    cdef uint32_t below[RUN]
    cdef Doubles counts[UNROLL]
    cdef Py_ssize_t width = max(n_bins // 16, 1)
    cdef Py_ssize_t i, k, x, sixteenth
    cdef uint32_t half = width // 2
    # Vector comparisons find the sixteenth, and a binary search does the rest.
    for i in range(n // (UNROLL * DOUBLES)):
        x = i * UNROLL * DOUBLES
        for k in range(UNROLL):
            counts[k] = splat_d(0)
        for sixteenth in range(1, n_bins // width):
            for k in range(UNROLL):
                counts[k] = add_d(counts[k], where_d(
                    at_least_d(load_d(values + x + k * DOUBLES),
                               splat_d(cuts[sixteenth * width - 1])), splat_d(width),
                ))
        for k in range(UNROLL):
            store_d(sixteenths + x + k * DOUBLES, counts[k])
    for i in range(n):
        below[i] = <int32_t>sixteenths[i]
    while half:
        for i in range(n):
            below[i] += half & -<uint32_t>(values[i] >= cuts[<int32_t>(below[i] + half - 1)])
        half //= 2
    join(below, 4, 0, n, codes, size)


cdef void leading_bits(
    const double* values, int bits, uint32_t lowest, Py_ssize_t n, uint32_t* codes
) noexcept nogil:
    """Bin values on a logarithmic scale: by the `bits` that follow the sign, less `lowest`."""
    cdef uint64_t word
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&word, &values[i], 8)
        codes[i] = max(<uint32_t>(word << 1 >> (64 - bits)), lowest) - lowest


cdef void bytes_reach(
    const uint8_t* pixels, int least, Py_ssize_t n, uint8_t* codes
) noexcept nogil:
    """Write 1 where a byte is at least `least`, which may lie outside a byte's range."""
    cdef Lanes threshold = splat8(max(min(least, 255), 0))
    cdef Lanes one = splat8(least <= 255)
    cdef Py_ssize_t i
    for i in range(n // BYTES):
        store(codes + i * BYTES, where8(at_least8(load(pixels + i * BYTES), threshold), one))


cdef inline void join_to(
    const other_code* part, code n_bins, Py_ssize_t n, code* codes
) noexcept nogil:
    cdef Py_ssize_t i
    if n_bins:
        for i in range(n):
            codes[i] = <code>(<code>(<uint32_t>codes[i] * n_bins) + part[i])
    else:
        for i in range(n):
            codes[i] = <code>part[i]


cdef inline void join_as(
    const other_code* part, uint32_t n_bins, Py_ssize_t n, void* codes, int size
) noexcept nogil:
    if size == 1:
        join_to(part, <uint8_t>n_bins, n, <uint8_t*>codes)
    elif size == 2:
        join_to(part, <uint16_t>n_bins, n, <uint16_t*>codes)
    else:
        join_to(part, n_bins, n, <uint32_t*>codes)


cdef void join(
    const void* part, int part_size, uint32_t n_bins, Py_ssize_t n, void* codes, int size
) noexcept nogil:
    """Replace each code by code x n_bins + part. The sizes are in bytes.

    An n_bins of 0 converts the part to the codes' size.
    """
    if part_size == 1:
        join_as(<const uint8_t*>part, n_bins, n, codes, size)
    elif part_size == 2:
        join_as(<const uint16_t*>part, n_bins, n, codes, size)
    else:
        join_as(<const uint32_t*>part, n_bins, n, codes, size)


table.merge_octets = merge_octets
table.look_up = look_up
table.smallest_rotation = smallest_rotation
table.map_uniform = map_uniform
table.quantise = quantise
table.leading_bits = leading_bits
table.bytes_reach = bytes_reach
table.join = join
