"""Lane operations for AVX-512 with VNNI and BITALG: Ice Lake, Zen 4 and later."""

include "avx512_shared.pxi"

cdef extern from "<immintrin.h>" nogil:
    Lanes ones8 "_mm512_popcnt_epi8" (Lanes)
    Lanes dot16 "_mm512_dpwssd_epi32" (Lanes, Lanes, Lanes)

cdef enum:
    ONES_COST = 1


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    return ones8(and_(a, chosen))
