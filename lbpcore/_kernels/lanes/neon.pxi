"""Lane operations for NEON on 64-bit Arm. plain.pxi says what each one means.

One type serves all integer lanes, as on x86, so GCC needs -flax-vector-conversions.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t


cdef extern from "<arm_neon.h>" nogil:
    ctypedef struct Lanes "uint8x16_t":
        pass
    ctypedef struct Half "uint8x8_t":
        pass
    ctypedef struct Floats "float32x4_t":
        pass
    ctypedef struct Doubles "float64x2_t":
        pass
    ctypedef Lanes Mask8 "uint8x16_t"
    ctypedef Lanes Mask16 "uint8x16_t"
    ctypedef Lanes Mask32 "uint8x16_t"
    ctypedef Lanes Mask64 "uint8x16_t"

    Lanes and_ "vandq_u8" (Lanes, Lanes)
    Lanes or_ "vorrq_u8" (Lanes, Lanes)
    Lanes xor "veorq_u8" (Lanes, Lanes)
    Lanes splat8 "vdupq_n_u8" (uint8_t)
    Lanes add8 "vaddq_u8" (Lanes, Lanes)
    Lanes sub8 "vsubq_u8" (Lanes, Lanes)
    Lanes add8_clamped "vqaddq_s8" (Lanes, Lanes)
    Lanes min8 "vminq_u8" (Lanes, Lanes)
    Lanes max8 "vmaxq_u8" (Lanes, Lanes)
    Mask8 equal8 "vceqq_u8" (Lanes, Lanes)
    Mask8 greater8 "vcgtq_s8" (Lanes, Lanes)
    Mask8 at_least8 "vcgeq_u8" (Lanes, Lanes)
    Lanes where8 "vandq_u8" (Mask8, Lanes)
    bint any8 "vmaxvq_u8" (Lanes)
    Lanes ones8 "vcntq_u8" (Lanes)
    int64_t total64 "vaddvq_s64" (Lanes)
    Lanes splat16 "vdupq_n_s16" (int16_t)
    Lanes add16 "vaddq_u16" (Lanes, Lanes)
    Lanes sub16 "vsubq_u16" (Lanes, Lanes)
    Lanes sub16_clamped "vqsubq_s16" (Lanes, Lanes)
    Lanes min16 "vminq_s16" (Lanes, Lanes)
    Lanes max16 "vmaxq_s16" (Lanes, Lanes)
    Mask16 greater16 "vcgtq_s16" (Lanes, Lanes)
    Lanes splat32 "vdupq_n_s32" (int32_t)
    Lanes add32 "vaddq_u32" (Lanes, Lanes)
    Lanes sub32 "vsubq_u32" (Lanes, Lanes)
    Mask32 greater32 "vcgtq_s32" (Lanes, Lanes)
    Lanes truncate_f "vcvtq_s32_f32" (Floats)
    Floats load_f "vld1q_f32" (const float*)
    void store_f "vst1q_f32" (float*, Floats)
    Floats splat_f "vdupq_n_f32" (float)
    Floats add_f "vaddq_f32" (Floats, Floats)
    Floats sub_f "vsubq_f32" (Floats, Floats)
    Floats mul_f "vmulq_f32" (Floats, Floats)
    Floats div_f "vdivq_f32" (Floats, Floats)
    Floats abs_f "vabsq_f32" (Floats)
    Floats sqrt_f "vsqrtq_f32" (Floats)
    Floats min_f "vminq_f32" (Floats, Floats)
    Floats max_f "vmaxq_f32" (Floats, Floats)
    Doubles load_d "vld1q_f64" (const double*)
    void store_d "vst1q_f64" (double*, Doubles)
    Doubles splat_d "vdupq_n_f64" (double)
    Doubles add_d "vaddq_f64" (Doubles, Doubles)
    Doubles sub_d "vsubq_f64" (Doubles, Doubles)
    Doubles mul_d "vmulq_f64" (Doubles, Doubles)
    Doubles div_d "vdivq_f64" (Doubles, Doubles)
    Doubles min_d "vminq_f64" (Doubles, Doubles)
    Doubles max_d "vmaxq_f64" (Doubles, Doubles)
    Mask32 greater_f "vcgtq_f32" (Floats, Floats)
    Mask32 at_least_f "vcgeq_f32" (Floats, Floats)
    Floats select_f "vbslq_f32" (Mask32, Floats, Floats)
    Doubles abs_d "vabsq_f64" (Doubles)
    Mask64 at_least_d "vcgeq_f64" (Doubles, Doubles)

    # What the operations below are composed of.
    Lanes vld1q_u8(const uint8_t*)
    void vst1q_u8(uint8_t*, Lanes)
    Lanes vdupq_n_u64(uint64_t)
    Lanes vshlq_u32(Lanes, Lanes)
    Lanes vbicq_u8(Lanes, Lanes)
    Lanes vpaddq_s32(Lanes, Lanes)
    Lanes vshlq_u16(Lanes, Lanes)
    Lanes vqdmulhq_s16(Lanes, Lanes)
    Lanes vmull_high_s16(Lanes, Lanes)
    Lanes vpadalq_u32(Lanes, Lanes)
    Lanes vzip1q_u8(Lanes, Lanes)
    Lanes vshrq_n_s16(Lanes, int)
    Lanes vpaddlq_u8(Lanes)
    Lanes vpaddlq_u16(Lanes)
    Lanes vmull_s16(Half, Half)
    Lanes vcombine_u8(Half, Half)
    Half vget_low_u8(Lanes)
    Half vqmovn_s16(Lanes)
    Half vqmovn_s32(Lanes)
    int64_t vgetq_lane_s64(Lanes, int)
    Floats vfmaq_f32(Floats, Floats, Floats)
    Doubles vfmaq_f64(Doubles, Doubles, Doubles)
    Doubles vbslq_f64(Mask64, Doubles, Doubles)
    Doubles vsetq_lane_f64(double, Doubles, int)
    Lanes vreinterpretq_u32_f64(Doubles)
    Lanes vuzp2q_u32(Lanes, Lanes)

cdef enum:
    BYTES = 16
    REGISTERS = 32
    ONES_COST = 1
    DOT16_IS_QUICK = 0  # it takes twice the instructions of float32


cdef inline Lanes load(const void* place) noexcept nogil:
    return vld1q_u8(<const uint8_t*>place)


cdef inline void store(void* place, Lanes a) noexcept nogil:
    vst1q_u8(<uint8_t*>place, a)


cdef inline Lanes mark8(Lanes bits, Mask8 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes not_and(Lanes a, Lanes b) noexcept nogil:
    return vbicq_u8(b, a)


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    return ones8(and_(a, chosen))


cdef inline Lanes next_bit8(Lanes octets, Mask8 mask, int k) noexcept nogil:
    return mark8(octets, mask, splat8(<uint8_t>(1 << k)))


cdef inline Lanes add_eights(Lanes sums, Lanes a) noexcept nogil:
    return vpadalq_u32(sums, vpaddlq_u16(vpaddlq_u8(a)))


cdef inline Lanes high16(Lanes a, Lanes b) noexcept nogil:
    return vshrq_n_s16(vqdmulhq_s16(a, b), 1)


cdef inline Lanes shift_left16(Lanes a, int count) noexcept nogil:
    return vshlq_u16(a, splat16(count))


cdef inline Lanes shift_right16(Lanes a, int count) noexcept nogil:
    return vshlq_u16(a, splat16(-count))


cdef inline Lanes mark16(Lanes bits, Mask16 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes pack16(Lanes a, Lanes b) noexcept nogil:
    return vcombine_u8(vqmovn_s16(a), vqmovn_s16(b))


cdef inline Lanes weave16(Lanes even, Lanes odd) noexcept nogil:
    cdef Half evens = vqmovn_s16(even)
    cdef Half odds = vqmovn_s16(odd)
    return vzip1q_u8(vcombine_u8(evens, evens), vcombine_u8(odds, odds))


cdef inline Lanes shift_right32(Lanes a, int count) noexcept nogil:
    return vshlq_u32(a, splat32(-count))


cdef inline Lanes mark32(Lanes bits, Mask32 mask, Lanes bit) noexcept nogil:
    return or_(bits, and_(mask, bit))


cdef inline Lanes dot16(Lanes sums, Lanes a, Lanes b) noexcept nogil:
    cdef Lanes low = vmull_s16(vget_low_u8(a), vget_low_u8(b))
    return add32(sums, vpaddq_s32(low, vmull_high_s16(a, b)))


cdef inline Floats muladd_f(Floats a, Floats b, Floats c) noexcept nogil:
    return vfmaq_f32(c, a, b)


cdef inline Doubles muladd_d(Doubles a, Doubles b, Doubles c) noexcept nogil:
    return vfmaq_f64(c, a, b)


cdef inline Doubles where_d(Mask64 mask, Doubles a) noexcept nogil:
    return vbslq_f64(mask, a, splat_d(0))


cdef inline uint64_t bits8(Mask8 mask) noexcept nogil:
    cdef Lanes halves = add_eights(splat8(0), and_(mask, vdupq_n_u64(0x8040201008040201ULL)))
    return vgetq_lane_s64(halves, 0) | vgetq_lane_s64(halves, 1) << 8


cdef inline int bits64(Mask64 mask) noexcept nogil:
    return vgetq_lane_s64(mask, 0) & 1 | vgetq_lane_s64(mask, 1) & 2


cdef inline void store_octets(uint8_t* place, const Mask64* masks) noexcept nogil:
    cdef Lanes octets = splat8(0)
    cdef int k
    for k in range(8):
        octets = next_bit8(octets, masks[k], k)
    place[0] = <uint8_t>vgetq_lane_s64(octets, 0)
    place[1] = <uint8_t>vgetq_lane_s64(octets, 1)


cdef inline Doubles load_bytes_d(const uint8_t* place) noexcept nogil:
    return vsetq_lane_f64(place[1], splat_d(place[0]), 1)


cdef inline Lanes pack32(Lanes a, Lanes b) noexcept nogil:
    return vcombine_u8(vqmovn_s32(a), vqmovn_s32(b))


cdef inline Lanes in_order(Lanes packed) noexcept nogil:
    return packed


cdef inline Lanes pack_high_d(Doubles a, Doubles b) noexcept nogil:
    return vuzp2q_u32(vreinterpretq_u32_f64(a), vreinterpretq_u32_f64(b))
