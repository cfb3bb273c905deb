"""Making labels of patterns, whose bits arrive a word at a time."""

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport RUN, WORD, parts

import numpy as np

LABELLINGS = {"raw": RAW, "ror": SMALLEST_ROTATION, "u2": U2, "riu2": RIU2}


cdef void label_word(
    Labelling labelling, int P, int first, const uint16_t* bits, Py_ssize_t n, Uniformity* state,
    uint32_t* codes,
) noexcept nogil:
    """Take the word that starts at bit `first`. After the last one, `codes` holds the labels."""
    cdef bint last = first + WORD >= P
    if labelling == RIU2 and P <= WORD:
        kernels.riu2_of_word(bits, P, n, codes)
    elif labelling == U2 or labelling == RIU2:
        kernels.track_word(bits, first, min(WORD, P - first), labelling == U2, n, state)
        if last:
            kernels.uniform_labels(state, P, labelling == U2, n, codes)
    else:
        kernels.place_word(bits, first, n, codes)
        if last and labelling == SMALLEST_ROTATION:
            kernels.smallest_rotation(P, n, codes)


def label_table(int P, name):
    """The label of each of the 2^P patterns."""
    cdef Labelling labelling = LABELLINGS[name]
    table = np.empty(max(1 << P, RUN), np.uint32)
    cdef uint32_t[::1] labels = table
    cdef uint16_t bits[RUN]
    cdef Uniformity state
    cdef Py_ssize_t i, piece, word
    with nogil:
        for piece in range(labels.shape[0] // RUN):
            for word in range(parts(P, WORD)):
                for i in range(RUN):
                    bits[i] = <uint16_t>((piece * RUN + i) >> (word * WORD))
                label_word(labelling, P, word * WORD, bits, RUN, &state, &labels[piece * RUN])
    return table[:1 << P]
