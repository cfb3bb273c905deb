"""Turning binary patterns into codes, such as the number of ones in a uniform pattern.

An operator compares up to GROUP neighbours at a time, so a longer pattern arrives in several groups
of bits. A mapper keeps what it needs of each group, and writes the code after the last.
"""

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport GROUP, OCTET, RUN, ceil_div

from .operators cimport size_for
from .tile cimport Tile

import numpy as np

FORMULAS = {"raw": RAW, "ror": SMALLEST_ROTATION, "u2": U2, "riu2": RIU2}


cdef class Mapper:
    """Maps patterns of P bits to codes: by a formula, and then by any lookup table."""

    def __init__(self, int P, Py_ssize_t n_bins, formula, table=None):
        self.P = P
        self.n_bins = n_bins
        self.formula = FORMULAS[formula]
        self.table = table
        self.has_table = table is not None
        self.formula_size = self.size = size_for(n_bins)
        if self.has_table:
            self.formula_size = size_for(len(table))
        if self.formula == SMALLEST_ROTATION:
            self.formula_size = 4
        self.keeps_octet = P <= 8 and self.formula == RAW and not self.has_table

    cdef void map_group(
        self, const uint8_t* bits, int first, Py_ssize_t n, Scratch* scratch, void* codes,
        int pattern=0,
    ) noexcept nogil:
        """Take in a run's group of bits from bit `first` on. The last group completes the `codes`.

        Two patterns can be under way at once, and `pattern` says which this is.
        """
        cdef bint is_final = not self.has_table and self.formula_size == self.size
        cdef void* result = codes if is_final else <void*>scratch.patterns
        cdef int n_octets = ceil_div(self.P, 8)
        cdef int size = size_for(1LL << min(self.P, GROUP))
        if self.formula == U2 or self.formula == RIU2:
            kernels.map_uniform(bits, first, self.P, self.formula == U2, n,
                                &scratch.uniformity[pattern], result, self.formula_size)
        elif n_octets == 1:
            kernels.join(bits, 1, 0, n, result, self.formula_size)
        elif size == self.formula_size:
            kernels.merge_octets(bits, n_octets, n, result)
        else:
            kernels.merge_octets(bits, n_octets, n, scratch.values)
            kernels.join(scratch.values, size, 0, n, result, self.formula_size)
        if self.formula == SMALLEST_ROTATION:
            kernels.smallest_rotation(self.P, n, <uint32_t*>result)
        if is_final or first + GROUP < self.P:
            return
        if self.has_table:
            kernels.look_up(result, self.formula_size, &self.table[0], n, codes, self.size)
        else:
            kernels.join(result, self.formula_size, 0, n, codes, self.size)


def code_table(int P, formula):
    """Return the code of each of the 2^P patterns."""
    cdef Mapper mapper = Mapper(P, 1LL << 32, formula)
    cdef Tile tile = Tile(0)
    table = np.empty(max(1 << P, RUN), np.uint32)
    cdef uint32_t[::1] codes = table
    cdef Py_ssize_t i, run, octet
    with nogil:
        for run in range(codes.shape[0] // RUN):
            for octet in range(ceil_div(P, 8)):
                for i in range(RUN):
                    tile.scratch.bits[octet * OCTET + i] = (run * RUN + i) % (1 << P) >> 8 * octet
            mapper.map_group(tile.scratch.bits, 0, RUN, tile.scratch, &codes[run * RUN])
    return table[:1 << P]
