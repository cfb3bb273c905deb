"""Lane operations for AVX2. plain.pxi says what each one means."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from "<immintrin.h>" nogil:
    ctypedef struct Lanes "__m256i":
        pass
    ctypedef struct Floats "__m256":
        pass
    ctypedef struct Doubles "__m256d":
        pass
    ctypedef struct Xmm "__m128i":
        pass
    ctypedef Lanes Mask8 "__m256i"
    ctypedef Lanes Mask16 "__m256i"
    ctypedef Lanes Mask32 "__m256i"
    ctypedef Doubles Mask64 "__m256d"

    Lanes and_ "_mm256_and_si256" (Lanes, Lanes)
    Lanes not_and "_mm256_andnot_si256" (Lanes, Lanes)
    Lanes or_ "_mm256_or_si256" (Lanes, Lanes)
    Lanes xor "_mm256_xor_si256" (Lanes, Lanes)
    Lanes splat8 "_mm256_set1_epi8" (char)
    Lanes add8 "_mm256_add_epi8" (Lanes, Lanes)
    Lanes sub8 "_mm256_sub_epi8" (Lanes, Lanes)
    Lanes add8_clamped "_mm256_adds_epi8" (Lanes, Lanes)
    Lanes min8 "_mm256_min_epu8" (Lanes, Lanes)
    Lanes max8 "_mm256_max_epu8" (Lanes, Lanes)
    Mask8 equal8 "_mm256_cmpeq_epi8" (Lanes, Lanes)
    Mask8 greater8 "_mm256_cmpgt_epi8" (Lanes, Lanes)
    Lanes where8 "_mm256_and_si256" (Mask8, Lanes)
    Lanes splat16 "_mm256_set1_epi16" (short)
    Lanes add16 "_mm256_add_epi16" (Lanes, Lanes)
    Lanes sub16 "_mm256_sub_epi16" (Lanes, Lanes)
    Lanes sub16_clamped "_mm256_subs_epi16" (Lanes, Lanes)
    Lanes high16 "_mm256_mulhi_epi16" (Lanes, Lanes)
    Lanes min16 "_mm256_min_epi16" (Lanes, Lanes)
    Lanes max16 "_mm256_max_epi16" (Lanes, Lanes)
    Lanes shift_left16 "_mm256_slli_epi16" (Lanes, int)
    Lanes shift_right16 "_mm256_srli_epi16" (Lanes, int)
    Mask16 greater16 "_mm256_cmpgt_epi16" (Lanes, Lanes)
    Lanes pack16 "_mm256_packs_epi16" (Lanes, Lanes)
    Lanes splat32 "_mm256_set1_epi32" (int)
    Lanes add32 "_mm256_add_epi32" (Lanes, Lanes)
    Lanes sub32 "_mm256_sub_epi32" (Lanes, Lanes)
    Lanes shift_right32 "_mm256_srli_epi32" (Lanes, int)
    Mask32 greater32 "_mm256_cmpgt_epi32" (Lanes, Lanes)
    Lanes pack32 "_mm256_packs_epi32" (Lanes, Lanes)
    Lanes truncate_f "_mm256_cvttps_epi32" (Floats)
    Floats load_f "_mm256_loadu_ps" (const float*)
    void store_f "_mm256_storeu_ps" (float*, Floats)
    Floats splat_f "_mm256_set1_ps" (float)
    Floats add_f "_mm256_add_ps" (Floats, Floats)
    Floats sub_f "_mm256_sub_ps" (Floats, Floats)
    Floats mul_f "_mm256_mul_ps" (Floats, Floats)
    Floats div_f "_mm256_div_ps" (Floats, Floats)
    Floats sqrt_f "_mm256_sqrt_ps" (Floats)
    Floats min_f "_mm256_min_ps" (Floats, Floats)
    Floats max_f "_mm256_max_ps" (Floats, Floats)
    Floats muladd_f "_mm256_fmadd_ps" (Floats, Floats, Floats)
    Doubles load_d "_mm256_loadu_pd" (const double*)
    void store_d "_mm256_storeu_pd" (double*, Doubles)
    Doubles splat_d "_mm256_set1_pd" (double)
    Doubles add_d "_mm256_add_pd" (Doubles, Doubles)
    Doubles sub_d "_mm256_sub_pd" (Doubles, Doubles)
    Doubles mul_d "_mm256_mul_pd" (Doubles, Doubles)
    Doubles div_d "_mm256_div_pd" (Doubles, Doubles)
    Doubles min_d "_mm256_min_pd" (Doubles, Doubles)
    Doubles max_d "_mm256_max_pd" (Doubles, Doubles)
    Doubles muladd_d "_mm256_fmadd_pd" (Doubles, Doubles, Doubles)
    Doubles where_d "_mm256_and_pd" (Mask64, Doubles)
    int bits64 "_mm256_movemask_pd" (Mask64)

    # What the operations below are composed of.
    enum: _CMP_GE_OQ, _CMP_GT_OQ
    Lanes _mm256_loadu_si256(const Lanes*)
    void _mm256_storeu_si256(Lanes*, Lanes)
    Lanes _mm256_add_epi64(Lanes, Lanes)
    Lanes _mm256_madd_epi16(Lanes, Lanes)
    Lanes _mm256_avg_epu8(Lanes, Lanes)
    Lanes _mm256_sad_epu8(Lanes, Lanes)
    Lanes _mm256_shuffle_epi8(Lanes, Lanes)
    Lanes _mm256_permute4x64_epi64(Lanes, int)
    Lanes _mm256_set_epi64x(int64_t, int64_t, int64_t, int64_t)
    Lanes _mm256_blend_epi32(Lanes, Lanes, int)
    Lanes _mm256_blend_epi16(Lanes, Lanes, int)
    Lanes _mm256_blendv_epi8(Lanes, Lanes, Lanes)
    Lanes _mm256_castpd_si256(Doubles)
    int _mm256_movemask_epi8(Lanes)
    int _mm256_testz_si256(Lanes, Lanes)
    Floats _mm256_cmp_ps(Floats, Floats, int)
    Floats _mm256_blendv_ps(Floats, Floats, Floats)
    Lanes _mm256_castps_si256(Floats)
    Floats _mm256_castsi256_ps(Lanes)
    Doubles _mm256_cmp_pd(Doubles, Doubles, int)
    Doubles _mm256_andnot_pd(Doubles, Doubles)
    Doubles _mm256_cvtepi32_pd(Xmm)
    Xmm _mm_cvtepu8_epi32(Xmm)
    Xmm _mm_cvtsi32_si128(int)
    Floats _mm256_castpd_ps(Doubles)
    Floats _mm256_shuffle_ps(Floats, Floats, int)

cdef enum:
    BYTES = 32
    REGISTERS = 16
    ONES_COST = 6
    DOT16_IS_QUICK = 1


cdef inline Lanes in_each_block(int64_t low, int64_t high) noexcept nogil:
    return _mm256_set_epi64x(high, low, high, low)


cdef inline Lanes load(const void* place) noexcept nogil:
    return _mm256_loadu_si256(<const Lanes*>place)


cdef inline void store(void* place, Lanes a) noexcept nogil:
    _mm256_storeu_si256(<Lanes*>place, a)


cdef inline Mask8 at_least8(Lanes a, Lanes b) noexcept nogil:
    return equal8(max8(a, b), a)


cdef inline Lanes mark8(Lanes bits, Mask8 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes mark16(Lanes bits, Mask16 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes mark32(Lanes bits, Mask32 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline bint any8(Lanes a) noexcept nogil:
    return not _mm256_testz_si256(a, a)


cdef inline uint64_t bits8(Mask8 mask) noexcept nogil:
    return <uint32_t>_mm256_movemask_epi8(mask)


cdef inline Lanes ones8(Lanes a) noexcept nogil:
    cdef Lanes in_nibble = in_each_block(0x0302020102010100, 0x0403030203020201)
    cdef Lanes low = and_(a, splat8(15))
    cdef Lanes high = and_(shift_right16(a, 4), splat8(15))
    return add8(_mm256_shuffle_epi8(in_nibble, low), _mm256_shuffle_epi8(in_nibble, high))


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    cdef Lanes in_nibble = in_each_block(0x0302020102010100, 0x0403030203020201)
    cdef Lanes low = and_(chosen, splat8(15))
    cdef Lanes high = and_(shift_right16(chosen, 4), splat8(15))
    return add8(_mm256_shuffle_epi8(in_nibble, and_(a, low)),
                _mm256_shuffle_epi8(in_nibble, and_(shift_right16(a, 4), high)))


cdef inline Lanes next_bit8(Lanes octets, Mask8 mask, int k) noexcept nogil:
    return _mm256_avg_epu8(octets, mask)  # It shifts the bits down, and brings one in at the top.


cdef inline Lanes add_eights(Lanes sums, Lanes a) noexcept nogil:
    return _mm256_add_epi64(sums, _mm256_sad_epu8(a, splat8(0)))


cdef inline int64_t total64(Lanes sums) noexcept nogil:
    cdef int64_t quarters[4]
    store(quarters, sums)
    return quarters[0] + quarters[1] + quarters[2] + quarters[3]


cdef inline Lanes weave16(Lanes even, Lanes odd) noexcept nogil:
    cdef Lanes order = in_each_block(0x0B030A0209010800, 0x0F070E060D050C04)
    return _mm256_shuffle_epi8(pack16(even, odd), order)


cdef inline Lanes dot16(Lanes sums, Lanes a, Lanes b) noexcept nogil:
    return add32(sums, _mm256_madd_epi16(a, b))


cdef inline Mask32 greater_f(Floats a, Floats b) noexcept nogil:
    return _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_GT_OQ))


cdef inline Mask32 at_least_f(Floats a, Floats b) noexcept nogil:
    return _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_GE_OQ))


cdef inline Floats select_f(Mask32 mask, Floats a, Floats b) noexcept nogil:
    return _mm256_blendv_ps(b, a, _mm256_castsi256_ps(mask))


cdef inline Doubles abs_d(Doubles a) noexcept nogil:
    return _mm256_andnot_pd(splat_d(-0.0), a)


cdef inline Mask64 at_least_d(Doubles a, Doubles b) noexcept nogil:
    return _mm256_cmp_pd(a, b, _CMP_GE_OQ)


cdef inline void store_octets(uint8_t* place, const Mask64* masks) noexcept nogil:
    # Three rounds of blends leave mask k in byte k of each 64-bit lane.
    cdef Lanes pairs[4]
    cdef int k
    for k in range(4):
        pairs[k] = _mm256_blend_epi32(_mm256_castpd_si256(masks[k]),
                                      _mm256_castpd_si256(masks[k + 4]), 0b10101010)
    cdef Lanes even = _mm256_blend_epi16(pairs[0], pairs[2], 0b10101010)
    cdef Lanes odd = _mm256_blend_epi16(pairs[1], pairs[3], 0b10101010)
    cdef int32_t octets = _mm256_movemask_epi8(_mm256_blendv_epi8(even, odd, splat16(-256)))
    memcpy(place, &octets, 4)


cdef inline Doubles load_bytes_d(const uint8_t* place) noexcept nogil:
    cdef int32_t four
    memcpy(&four, place, 4)
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four)))


cdef inline Lanes in_order(Lanes packed) noexcept nogil:
    return _mm256_permute4x64_epi64(packed, 0b11_01_10_00)


cdef inline Floats abs_f(Floats a) noexcept nogil:
    return _mm256_castsi256_ps(and_(_mm256_castps_si256(a), splat32(0x7FFFFFFF)))


cdef inline Lanes pack_high_d(Doubles a, Doubles b) noexcept nogil:
    cdef Floats odd = _mm256_shuffle_ps(_mm256_castpd_ps(a), _mm256_castpd_ps(b), 0b11_01_11_01)
    return _mm256_castps_si256(odd)
