"""Going through the *near ties*: the bits that lie within a first pass's error bound of a tie.

Bits come in *octets*: a byte for each pixel of a run, which holds eight taps' or filters' bits.
Near ties are flagged in the same layout. A second look settles one tap for a whole vector of
pixels, which takes no longer than for one. Few branches depend on the flags, since those would be
mispredicted.
"""

from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from .compiler cimport lowest_bit
from .table cimport RUN

cdef enum:
    QUEUE = RUN >> 2  # twice the words in an octet

cdef struct NearTieQueue:
    # The words of 8 pixels that hold a near tie, in a ring buffer.
    uint8_t* octet
    uint16_t words[QUEUE]
    Py_ssize_t head, tail

cdef struct NearTie:
    Py_ssize_t x  # its position in the run
    int bit

cdef uint64_t SPREAD[256]  # the bits of a byte, each in a byte of its own
cdef Py_ssize_t _byte
for _byte in range(1, 256):
    SPREAD[_byte] = SPREAD[_byte >> 1] << 8 | _byte & 1


cdef inline Lanes flag_near_ties(Lanes margin, Lanes slack) noexcept nogil:
    """Return nonzero where -slack <= margin < slack, which one unsigned comparison finds."""
    cdef Lanes shifted = add8(margin, slack)
    return xor(max8(shifted, add8(slack, slack)), shifted)


cdef inline uint64_t word_at(const uint8_t* place) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, place, 8)
    return word


cdef inline uint64_t in_each_byte(int bit, int n_bytes) noexcept nogil:
    """Return a word with this bit set in each of its first bytes."""
    return 0x0101010101010101ULL >> 8 * (8 - n_bytes) << bit


cdef inline void set_bits(uint8_t* octet, int bit, unsigned truths, int n) noexcept nogil:
    """Set one bit of n pixels, up to 8, from the bits of `truths`."""
    cdef uint64_t word = 0
    memcpy(&word, octet, n)
    word = word & ~in_each_byte(bit, n) | SPREAD[truths] << bit
    memcpy(octet, &word, n)


cdef inline void list_near_ties(
    NearTieQueue* near_ties, uint8_t* octet, Py_ssize_t n
) noexcept nogil:
    """Queue the words of an octet that hold a near tie."""
    cdef uint16_t vectors[RUN >> 4]
    cdef Py_ssize_t n_vectors = 0
    cdef Py_ssize_t tail = 0
    cdef Py_ssize_t i, k
    for i in range(n // BYTES):
        vectors[n_vectors] = i * BYTES
        n_vectors += any8(load(octet + i * BYTES)) != 0
    for i in range(n_vectors):
        for k in range(BYTES // 8):
            near_ties.words[tail] = vectors[i] + 8 * k
            tail += word_at(octet + vectors[i] + 8 * k) != 0
    near_ties.octet = octet
    near_ties.head = 0
    near_ties.tail = tail


cdef inline NearTie next_near_tie(const NearTieQueue* near_ties) noexcept nogil:
    """Return the first near tie in the queue, and leave it there."""
    cdef Py_ssize_t x = near_ties.words[<size_t>near_ties.head % QUEUE]
    cdef int place = lowest_bit(word_at(near_ties.octet + x))
    return NearTie(x + (place >> 3), place & 7)


cdef inline NearTie take_near_tie(NearTieQueue* near_ties, int n_pixels) noexcept nogil:
    """Remove the next near tie, with those of its tap in the same `n_pixels` pixels.

    The result has the first of those pixels. The rest of its word joins the queue again.
    """
    cdef NearTie near_tie = next_near_tie(near_ties)
    cdef Py_ssize_t x = near_tie.x & -8
    near_tie.x &= -n_pixels
    cdef uint64_t word = word_at(near_ties.octet + x)
    word &= ~(in_each_byte(near_tie.bit, n_pixels) << 8 * (near_tie.x - x))
    memcpy(near_ties.octet + x, &word, 8)
    near_ties.words[<size_t>near_ties.tail % QUEUE] = x
    near_ties.head += 1
    near_ties.tail += (word != 0)
    return near_tie


cdef inline unsigned take_dense_bits(
    NearTieQueue* near_ties, Py_ssize_t n, int one_in
) noexcept nogil:
    """Remove and return the bits that are near ties in at least one word in `one_in`.

    They are quicker to settle for the whole run, which has n pixels.
    """
    cdef uint64_t counts = 0
    cdef uint64_t word
    cdef unsigned dense = 0
    cdef Py_ssize_t least = n // 8 // one_in
    cdef Py_ssize_t i
    if near_ties.tail < least:
        return 0
    for i in range(near_ties.tail):
        word = word_at(near_ties.octet + near_ties.words[i])
        word |= word >> 32
        word |= word >> 16
        counts += SPREAD[(word | word >> 8) & 255]
    for i in range(8):
        dense |= <unsigned>(<Py_ssize_t>(counts >> 8 * i & 255) >= least) << i
    if dense:
        for i in range(n // BYTES):
            store(near_ties.octet + i * BYTES,
                  and_(load(near_ties.octet + i * BYTES), splat8(~dense)))
        list_near_ties(near_ties, near_ties.octet, n)
    return dense
