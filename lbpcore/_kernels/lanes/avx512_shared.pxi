"""Lane operations for AVX-512, but for two that its later extensions do better.

plain.pxi says what each one means.
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "<immintrin.h>" nogil:
    ctypedef struct Lanes "__m512i":
        pass
    ctypedef struct Floats "__m512":
        pass
    ctypedef struct Doubles "__m512d":
        pass
    ctypedef struct Xmm "__m128i":
        pass
    ctypedef uint64_t Mask8 "__mmask64"
    ctypedef uint32_t Mask16 "__mmask32"
    ctypedef uint16_t Mask32 "__mmask16"
    ctypedef uint8_t Mask64 "__mmask8"

    Lanes and_ "_mm512_and_si512" (Lanes, Lanes)
    Lanes not_and "_mm512_andnot_si512" (Lanes, Lanes)
    Lanes or_ "_mm512_or_si512" (Lanes, Lanes)
    Lanes xor "_mm512_xor_si512" (Lanes, Lanes)
    Lanes splat8 "_mm512_set1_epi8" (char)
    Lanes add8 "_mm512_add_epi8" (Lanes, Lanes)
    Lanes sub8 "_mm512_sub_epi8" (Lanes, Lanes)
    Lanes add8_clamped "_mm512_adds_epi8" (Lanes, Lanes)
    Lanes min8 "_mm512_min_epu8" (Lanes, Lanes)
    Lanes max8 "_mm512_max_epu8" (Lanes, Lanes)
    Mask8 equal8 "_mm512_cmpeq_epi8_mask" (Lanes, Lanes)
    Mask8 greater8 "_mm512_cmpgt_epi8_mask" (Lanes, Lanes)
    Mask8 at_least8 "_mm512_cmpge_epu8_mask" (Lanes, Lanes)
    Lanes where8 "_mm512_maskz_mov_epi8" (Mask8, Lanes)
    Lanes splat16 "_mm512_set1_epi16" (short)
    Lanes add16 "_mm512_add_epi16" (Lanes, Lanes)
    Lanes sub16 "_mm512_sub_epi16" (Lanes, Lanes)
    Lanes sub16_clamped "_mm512_subs_epi16" (Lanes, Lanes)
    Lanes high16 "_mm512_mulhi_epi16" (Lanes, Lanes)
    Lanes min16 "_mm512_min_epi16" (Lanes, Lanes)
    Lanes max16 "_mm512_max_epi16" (Lanes, Lanes)
    Lanes shift_left16 "_mm512_slli_epi16" (Lanes, int)
    Lanes shift_right16 "_mm512_srli_epi16" (Lanes, int)
    Mask16 greater16 "_mm512_cmpgt_epi16_mask" (Lanes, Lanes)
    Lanes pack16 "_mm512_packs_epi16" (Lanes, Lanes)
    Lanes splat32 "_mm512_set1_epi32" (int)
    Lanes add32 "_mm512_add_epi32" (Lanes, Lanes)
    Lanes sub32 "_mm512_sub_epi32" (Lanes, Lanes)
    Lanes shift_right32 "_mm512_srli_epi32" (Lanes, int)
    Mask32 greater32 "_mm512_cmpgt_epi32_mask" (Lanes, Lanes)
    Lanes pack32 "_mm512_packs_epi32" (Lanes, Lanes)
    Lanes truncate_f "_mm512_cvttps_epi32" (Floats)
    Floats load_f "_mm512_loadu_ps" (const float*)
    void store_f "_mm512_storeu_ps" (float*, Floats)
    Floats splat_f "_mm512_set1_ps" (float)
    Floats add_f "_mm512_add_ps" (Floats, Floats)
    Floats sub_f "_mm512_sub_ps" (Floats, Floats)
    Floats mul_f "_mm512_mul_ps" (Floats, Floats)
    Floats div_f "_mm512_div_ps" (Floats, Floats)
    Floats abs_f "_mm512_abs_ps" (Floats)
    Floats sqrt_f "_mm512_sqrt_ps" (Floats)
    Floats min_f "_mm512_min_ps" (Floats, Floats)
    Floats max_f "_mm512_max_ps" (Floats, Floats)
    Floats muladd_f "_mm512_fmadd_ps" (Floats, Floats, Floats)
    Doubles load_d "_mm512_loadu_pd" (const double*)
    void store_d "_mm512_storeu_pd" (double*, Doubles)
    Doubles splat_d "_mm512_set1_pd" (double)
    Doubles add_d "_mm512_add_pd" (Doubles, Doubles)
    Doubles sub_d "_mm512_sub_pd" (Doubles, Doubles)
    Doubles mul_d "_mm512_mul_pd" (Doubles, Doubles)
    Doubles div_d "_mm512_div_pd" (Doubles, Doubles)
    Doubles min_d "_mm512_min_pd" (Doubles, Doubles)
    Doubles max_d "_mm512_max_pd" (Doubles, Doubles)
    Doubles muladd_d "_mm512_fmadd_pd" (Doubles, Doubles, Doubles)
    Doubles abs_d "_mm512_abs_pd" (Doubles)
    Doubles where_d "_mm512_maskz_mov_pd" (Mask64, Doubles)
    int64_t total64 "_mm512_reduce_add_epi64" (Lanes)

    # What the operations below are composed of.
    enum: _CMP_GE_OQ, _CMP_GT_OQ
    Lanes _mm512_loadu_si512(const Lanes*)
    void _mm512_storeu_si512(Lanes*, Lanes)
    Lanes _mm512_add_epi64(Lanes, Lanes)
    Lanes _mm512_sad_epu8(Lanes, Lanes)
    Lanes _mm512_shuffle_epi8(Lanes, Lanes)
    Lanes _mm512_permutexvar_epi64(Lanes, Lanes)
    Lanes _mm512_set_epi64(int, int, int, int, int, int, int, int)
    Lanes _mm512_mask_add_epi8(Lanes, Mask8, Lanes, Lanes)
    Lanes _mm512_mask_add_epi16(Lanes, Mask16, Lanes, Lanes)
    Lanes _mm512_mask_add_epi32(Lanes, Mask32, Lanes, Lanes)
    Lanes _mm512_set4_epi64(int64_t, int64_t, int64_t, int64_t)
    Mask32 _mm512_test_epi32_mask(Lanes, Lanes)
    Mask32 _mm512_cmp_ps_mask(Floats, Floats, int)
    Floats _mm512_mask_blend_ps(Mask32, Floats, Floats)
    Mask64 _mm512_cmp_pd_mask(Doubles, Doubles, int)
    Doubles _mm512_cvtepi64_pd(Lanes)
    Lanes _mm512_cvtepu8_epi64(Xmm)
    Lanes _mm512_mask_add_epi64(Lanes, Mask64, Lanes, Lanes)
    Lanes _mm512_set1_epi64(int64_t)
    Xmm _mm512_cvtepi64_epi8(Lanes)
    void _mm_storel_epi64(Xmm*, Xmm)
    Xmm _mm_loadl_epi64(const Xmm*)
    Floats _mm512_castpd_ps(Doubles)
    Floats _mm512_shuffle_ps(Floats, Floats, int)
    Lanes _mm512_castps_si512(Floats)

cdef extern from *:
    """
    /* Clang would load a known constant again for each masked use. */
    #ifdef __clang__
    #define lbp_keep_opaque(vector) __asm__("" : "+v"(vector))
    #else
    #define lbp_keep_opaque(vector) ((void)0)
    #endif
    """
    void keep_opaque "lbp_keep_opaque" (...) noexcept nogil

cdef enum:
    BYTES = 64
    REGISTERS = 32
    DOT16_IS_QUICK = 1


cdef inline Lanes in_each_block(int64_t low, int64_t high) noexcept nogil:
    return _mm512_set4_epi64(high, low, high, low)


cdef inline Lanes load(const void* place) noexcept nogil:
    return _mm512_loadu_si512(<const Lanes*>place)


cdef inline void store(void* place, Lanes a) noexcept nogil:
    _mm512_storeu_si512(<Lanes*>place, a)


cdef inline Lanes mark8(Lanes bits, Mask8 mask, Lanes bit) noexcept nogil:
    return _mm512_mask_add_epi8(bits, mask, bits, bit)


cdef inline Lanes mark16(Lanes bits, Mask16 mask, Lanes bit) noexcept nogil:
    return _mm512_mask_add_epi16(bits, mask, bits, bit)


cdef inline Lanes mark32(Lanes bits, Mask32 mask, Lanes bit) noexcept nogil:
    return _mm512_mask_add_epi32(bits, mask, bits, bit)


cdef inline bint any8(Lanes a) noexcept nogil:
    return _mm512_test_epi32_mask(a, a) != 0


cdef inline Lanes next_bit8(Lanes octets, Mask8 mask, int k) noexcept nogil:
    cdef Lanes bit = splat8(<uint8_t>(1 << k))
    keep_opaque(bit)
    return mark8(octets, mask, bit)


cdef inline Lanes add_eights(Lanes sums, Lanes a) noexcept nogil:
    return _mm512_add_epi64(sums, _mm512_sad_epu8(a, splat8(0)))


cdef inline Lanes weave16(Lanes even, Lanes odd) noexcept nogil:
    cdef Lanes order = in_each_block(0x0B030A0209010800, 0x0F070E060D050C04)
    return _mm512_shuffle_epi8(pack16(even, odd), order)


cdef inline Mask32 greater_f(Floats a, Floats b) noexcept nogil:
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)


cdef inline Mask32 at_least_f(Floats a, Floats b) noexcept nogil:
    return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ)


cdef inline Floats select_f(Mask32 mask, Floats a, Floats b) noexcept nogil:
    return _mm512_mask_blend_ps(mask, b, a)


cdef inline Mask64 at_least_d(Doubles a, Doubles b) noexcept nogil:
    return _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ)


cdef inline uint64_t bits8(Mask8 mask) noexcept nogil:
    return mask


cdef inline int bits64(Mask64 mask) noexcept nogil:
    return mask


cdef inline void store_octets(uint8_t* place, const Mask64* masks) noexcept nogil:
    cdef Lanes octets = splat8(0)
    cdef int k
    for k in range(8):
        octets = _mm512_mask_add_epi64(octets, masks[k], octets, _mm512_set1_epi64(1 << k))
    _mm_storel_epi64(<Xmm*>place, _mm512_cvtepi64_epi8(octets))


cdef inline Doubles load_bytes_d(const uint8_t* place) noexcept nogil:
    return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadl_epi64(<const Xmm*>place)))


cdef inline Lanes in_order(Lanes packed) noexcept nogil:
    return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed)


cdef inline Lanes pack_high_d(Doubles a, Doubles b) noexcept nogil:
    cdef Floats odd = _mm512_shuffle_ps(_mm512_castpd_ps(a), _mm512_castpd_ps(b), 0b11_01_11_01)
    return _mm512_castps_si512(odd)
