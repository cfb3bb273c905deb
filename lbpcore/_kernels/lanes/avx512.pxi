"""Lane operations for every CPU with AVX-512."""

include "avx512_shared.pxi"

cdef extern from "<immintrin.h>" nogil:
    Lanes _mm512_madd_epi16(Lanes, Lanes)

cdef enum:
    ONES_COST = 6


cdef inline Lanes ones8(Lanes a) noexcept nogil:
    cdef Lanes in_nibble = in_each_block(0x0302020102010100, 0x0403030203020201)
    cdef Lanes low = and_(a, splat8(15))
    cdef Lanes high = and_(shift_right16(a, 4), splat8(15))
    return add8(_mm512_shuffle_epi8(in_nibble, low), _mm512_shuffle_epi8(in_nibble, high))


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    cdef Lanes in_nibble = in_each_block(0x0302020102010100, 0x0403030203020201)
    cdef Lanes low = and_(chosen, splat8(15))
    cdef Lanes high = and_(shift_right16(chosen, 4), splat8(15))
    return add8(_mm512_shuffle_epi8(in_nibble, and_(a, low)),
                _mm512_shuffle_epi8(in_nibble, and_(shift_right16(a, 4), high)))


cdef inline Lanes dot16(Lanes sums, Lanes a, Lanes b) noexcept nogil:
    return add32(sums, _mm512_madd_epi16(a, b))
