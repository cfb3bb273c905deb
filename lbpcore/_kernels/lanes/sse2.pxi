"""Lane operations for SSE2. plain.pxi says what each one means."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy


cdef extern from "<emmintrin.h>" nogil:
    ctypedef struct Lanes "__m128i":
        pass
    ctypedef struct Floats "__m128":
        pass
    ctypedef struct Doubles "__m128d":
        pass
    ctypedef Lanes Mask8 "__m128i"
    ctypedef Lanes Mask16 "__m128i"
    ctypedef Lanes Mask32 "__m128i"
    ctypedef Doubles Mask64 "__m128d"

    Lanes and_ "_mm_and_si128" (Lanes, Lanes)
    Lanes not_and "_mm_andnot_si128" (Lanes, Lanes)
    Lanes or_ "_mm_or_si128" (Lanes, Lanes)
    Lanes xor "_mm_xor_si128" (Lanes, Lanes)
    Lanes splat8 "_mm_set1_epi8" (char)
    Lanes add8 "_mm_add_epi8" (Lanes, Lanes)
    Lanes sub8 "_mm_sub_epi8" (Lanes, Lanes)
    Lanes add8_clamped "_mm_adds_epi8" (Lanes, Lanes)
    Lanes min8 "_mm_min_epu8" (Lanes, Lanes)
    Lanes max8 "_mm_max_epu8" (Lanes, Lanes)
    Mask8 equal8 "_mm_cmpeq_epi8" (Lanes, Lanes)
    Mask8 greater8 "_mm_cmpgt_epi8" (Lanes, Lanes)
    Lanes where8 "_mm_and_si128" (Mask8, Lanes)
    Lanes splat16 "_mm_set1_epi16" (short)
    Lanes add16 "_mm_add_epi16" (Lanes, Lanes)
    Lanes sub16 "_mm_sub_epi16" (Lanes, Lanes)
    Lanes sub16_clamped "_mm_subs_epi16" (Lanes, Lanes)
    Lanes high16 "_mm_mulhi_epi16" (Lanes, Lanes)
    Lanes min16 "_mm_min_epi16" (Lanes, Lanes)
    Lanes max16 "_mm_max_epi16" (Lanes, Lanes)
    Lanes shift_left16 "_mm_slli_epi16" (Lanes, int)
    Lanes shift_right16 "_mm_srli_epi16" (Lanes, int)
    Mask16 greater16 "_mm_cmpgt_epi16" (Lanes, Lanes)
    Lanes pack16 "_mm_packs_epi16" (Lanes, Lanes)
    Lanes splat32 "_mm_set1_epi32" (int)
    Lanes add32 "_mm_add_epi32" (Lanes, Lanes)
    Lanes sub32 "_mm_sub_epi32" (Lanes, Lanes)
    Lanes shift_right32 "_mm_srli_epi32" (Lanes, int)
    Mask32 greater32 "_mm_cmpgt_epi32" (Lanes, Lanes)
    Lanes pack32 "_mm_packs_epi32" (Lanes, Lanes)
    Lanes truncate_f "_mm_cvttps_epi32" (Floats)
    Floats load_f "_mm_loadu_ps" (const float*)
    void store_f "_mm_storeu_ps" (float*, Floats)
    Floats splat_f "_mm_set1_ps" (float)
    Floats add_f "_mm_add_ps" (Floats, Floats)
    Floats sub_f "_mm_sub_ps" (Floats, Floats)
    Floats mul_f "_mm_mul_ps" (Floats, Floats)
    Floats div_f "_mm_div_ps" (Floats, Floats)
    Floats sqrt_f "_mm_sqrt_ps" (Floats)
    Floats min_f "_mm_min_ps" (Floats, Floats)
    Floats max_f "_mm_max_ps" (Floats, Floats)
    Doubles load_d "_mm_loadu_pd" (const double*)
    void store_d "_mm_storeu_pd" (double*, Doubles)
    Doubles splat_d "_mm_set1_pd" (double)
    Doubles add_d "_mm_add_pd" (Doubles, Doubles)
    Doubles sub_d "_mm_sub_pd" (Doubles, Doubles)
    Doubles mul_d "_mm_mul_pd" (Doubles, Doubles)
    Doubles div_d "_mm_div_pd" (Doubles, Doubles)
    Doubles min_d "_mm_min_pd" (Doubles, Doubles)
    Doubles max_d "_mm_max_pd" (Doubles, Doubles)
    Mask64 at_least_d "_mm_cmpge_pd" (Doubles, Doubles)
    int bits64 "_mm_movemask_pd" (Mask64)

    # What the operations below are composed of.
    Lanes _mm_loadu_si128(const Lanes*)
    void _mm_storeu_si128(Lanes*, Lanes)
    Lanes _mm_add_epi64(Lanes, Lanes)
    Lanes _mm_madd_epi16(Lanes, Lanes)
    Lanes _mm_avg_epu8(Lanes, Lanes)
    Lanes _mm_sad_epu8(Lanes, Lanes)
    Lanes _mm_unpacklo_epi8(Lanes, Lanes)
    Lanes _mm_unpackhi_epi64(Lanes, Lanes)
    int _mm_movemask_epi8(Lanes)
    Floats _mm_cmpgt_ps(Floats, Floats)
    Floats _mm_cmpge_ps(Floats, Floats)
    Lanes _mm_castps_si128(Floats)
    Lanes _mm_castpd_si128(Doubles)
    Lanes _mm_set1_epi64x(int64_t)
    Floats _mm_castsi128_ps(Lanes)
    Doubles _mm_and_pd(Doubles, Doubles)
    Doubles _mm_andnot_pd(Doubles, Doubles)
    Doubles _mm_cvtepi32_pd(Lanes)
    Lanes _mm_setr_epi32(int, int, int, int)
    Floats _mm_castpd_ps(Doubles)
    Floats _mm_shuffle_ps(Floats, Floats, int)

cdef enum:
    BYTES = 16
    REGISTERS = 16
    ONES_COST = 10
    DOT16_IS_QUICK = 1


cdef inline Lanes load(const void* place) noexcept nogil:
    return _mm_loadu_si128(<const Lanes*>place)


cdef inline void store(void* place, Lanes a) noexcept nogil:
    _mm_storeu_si128(<Lanes*>place, a)


cdef inline Mask8 at_least8(Lanes a, Lanes b) noexcept nogil:
    return equal8(max8(a, b), a)


cdef inline Lanes mark8(Lanes bits, Mask8 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes mark16(Lanes bits, Mask16 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes mark32(Lanes bits, Mask32 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline uint64_t bits8(Mask8 mask) noexcept nogil:
    return _mm_movemask_epi8(mask)


cdef inline bint any8(Lanes a) noexcept nogil:
    return _mm_movemask_epi8(equal8(a, splat8(0))) != 0xFFFF


cdef inline Lanes ones8(Lanes a) noexcept nogil:
    a = sub8(a, and_(shift_right16(a, 1), splat8(0x55)))
    a = add8(and_(a, splat8(0x33)), and_(shift_right16(a, 2), splat8(0x33)))
    return and_(add8(a, shift_right16(a, 4)), splat8(15))


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    return ones8(and_(a, chosen))


cdef inline Lanes next_bit8(Lanes octets, Mask8 mask, int k) noexcept nogil:
    return _mm_avg_epu8(octets, mask)  # It shifts the bits down, and brings one in at the top.


cdef inline Lanes add_eights(Lanes sums, Lanes a) noexcept nogil:
    return _mm_add_epi64(sums, _mm_sad_epu8(a, splat8(0)))


cdef inline int64_t total64(Lanes sums) noexcept nogil:
    cdef int64_t halves[2]
    store(halves, sums)
    return halves[0] + halves[1]


cdef inline Lanes weave16(Lanes even, Lanes odd) noexcept nogil:
    cdef Lanes packed = pack16(even, odd)
    return _mm_unpacklo_epi8(packed, _mm_unpackhi_epi64(packed, packed))


cdef inline Lanes dot16(Lanes sums, Lanes a, Lanes b) noexcept nogil:
    return add32(sums, _mm_madd_epi16(a, b))


cdef inline Floats muladd_f(Floats a, Floats b, Floats c) noexcept nogil:
    return add_f(mul_f(a, b), c)


cdef inline Mask32 greater_f(Floats a, Floats b) noexcept nogil:
    return _mm_castps_si128(_mm_cmpgt_ps(a, b))


cdef inline Mask32 at_least_f(Floats a, Floats b) noexcept nogil:
    return _mm_castps_si128(_mm_cmpge_ps(a, b))


cdef inline Floats select_f(Mask32 mask, Floats a, Floats b) noexcept nogil:
    cdef Lanes other = _mm_castps_si128(b)
    return _mm_castsi128_ps(xor(other, and_(mask, xor(other, _mm_castps_si128(a)))))


cdef inline Doubles muladd_d(Doubles a, Doubles b, Doubles c) noexcept nogil:
    return add_d(mul_d(a, b), c)


cdef inline Doubles abs_d(Doubles a) noexcept nogil:
    return _mm_andnot_pd(splat_d(-0.0), a)


cdef inline Doubles where_d(Mask64 mask, Doubles a) noexcept nogil:
    return _mm_and_pd(mask, a)


cdef inline void store_octets(uint8_t* place, const Mask64* masks) noexcept nogil:
    cdef Lanes spread = splat8(0)  # a byte for each bit
    cdef int64_t byte
    cdef int k
    for k in range(8):
        byte = <int64_t>(0xFFULL << 8 * k)
        spread = or_(spread, and_(_mm_castpd_si128(masks[k]), _mm_set1_epi64x(byte)))
    cdef int octets = _mm_movemask_epi8(spread)
    memcpy(place, &octets, 2)


cdef inline Doubles load_bytes_d(const uint8_t* place) noexcept nogil:
    return _mm_cvtepi32_pd(_mm_setr_epi32(place[0], place[1], 0, 0))


cdef inline Lanes in_order(Lanes packed) noexcept nogil:
    return packed


cdef inline Floats abs_f(Floats a) noexcept nogil:
    return _mm_castsi128_ps(and_(_mm_castps_si128(a), splat32(0x7FFFFFFF)))


cdef inline Lanes pack_high_d(Doubles a, Doubles b) noexcept nogil:
    cdef Floats odd = _mm_shuffle_ps(_mm_castpd_ps(a), _mm_castpd_ps(b), 0b11_01_11_01)
    return _mm_castps_si128(odd)
