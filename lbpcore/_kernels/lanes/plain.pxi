"""The vocabulary of lane operations, in plain loops: its definition, and the build for other CPUs.

A name's ending gives its lanes: 8, 16, 32 or 64 bits of integer, _f for float32 and _d for float64.
Sums wrap unless they are `clamped`. Only `min8`, `max8` and `at_least8` read lanes as unsigned.
A mask holds a truth for each lane, in a form that kernels must not look into.
"""

from libc.math cimport fabs, sqrtf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    BYTES = 16  # in a vector
    REGISTERS = 16  # vectors that a kernel may keep at hand
    ONES_COST = 10  # the instructions that `ones8` takes
    DOT16_IS_QUICK = 0  # whether `dot16` beats two `muladd_f`

cdef union Lanes:
    uint8_t u8[16]
    int8_t i8[16]
    uint16_t u16[8]
    int16_t i16[8]
    uint32_t u32[4]
    int32_t i32[4]
    int64_t i64[2]

cdef struct Floats:
    float f[4]

cdef struct Doubles:
    double d[2]

ctypedef Lanes Mask8
ctypedef Lanes Mask16
ctypedef Lanes Mask32
ctypedef Lanes Mask64


cdef inline int clamped8(int value) noexcept nogil:
    return max(min(value, 127), -128)


cdef inline Lanes load(const void* place) noexcept nogil:
    """Load a vector. No load or store needs to be aligned."""
    cdef Lanes out
    memcpy(&out, place, BYTES)
    return out


cdef inline void store(void* place, Lanes a) noexcept nogil:
    memcpy(place, &a, BYTES)


cdef inline Lanes and_(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(2):
        out.i64[i] = a.i64[i] & b.i64[i]
    return out


cdef inline Lanes not_and(Lanes a, Lanes b) noexcept nogil:
    """Keep the bits of b that a lacks."""
    cdef Lanes out
    cdef int i
    for i in range(2):
        out.i64[i] = ~a.i64[i] & b.i64[i]
    return out


cdef inline Lanes or_(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(2):
        out.i64[i] = a.i64[i] | b.i64[i]
    return out


cdef inline Lanes xor(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(2):
        out.i64[i] = a.i64[i] ^ b.i64[i]
    return out


cdef inline Lanes splat8(uint8_t value) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = value
    return out


cdef inline Lanes add8(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = a.u8[i] + b.u8[i]
    return out


cdef inline Lanes sub8(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = a.u8[i] - b.u8[i]
    return out


cdef inline Lanes add8_clamped(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.i8[i] = clamped8(a.i8[i] + b.i8[i])
    return out


cdef inline Lanes min8(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = min(a.u8[i], b.u8[i])
    return out


cdef inline Lanes max8(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = max(a.u8[i], b.u8[i])
    return out


cdef inline Mask8 equal8(Lanes a, Lanes b) noexcept nogil:
    cdef Mask8 out
    cdef int i
    for i in range(16):
        out.u8[i] = a.u8[i] == b.u8[i]
    return out


cdef inline Mask8 greater8(Lanes a, Lanes b) noexcept nogil:
    cdef Mask8 out
    cdef int i
    for i in range(16):
        out.u8[i] = a.i8[i] > b.i8[i]
    return out


cdef inline Mask8 at_least8(Lanes a, Lanes b) noexcept nogil:
    cdef Mask8 out
    cdef int i
    for i in range(16):
        out.u8[i] = a.u8[i] >= b.u8[i]
    return out


cdef inline Lanes where8(Mask8 mask, Lanes a) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = a.u8[i] * mask.u8[i]
    return out


cdef inline Lanes mark8(Lanes bits, Mask8 mask, Lanes bit) noexcept nogil:
    """Set a bit where the mask is true. It must not be set yet."""
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.u8[i] = bits.u8[i] | bit.u8[i] * mask.u8[i]
    return out


cdef inline bint any8(Lanes a) noexcept nogil:
    return a.i64[0] | a.i64[1] != 0


cdef inline uint64_t bits8(Mask8 mask) noexcept nogil:
    """Return a bit for each lane of the mask."""
    cdef uint64_t bits = 0
    cdef int i
    for i in range(16):
        bits |= mask.u8[i] << i
    return bits


cdef inline Lanes ones8(Lanes a) noexcept nogil:
    """Count the ones in each byte."""
    cdef Lanes out = splat8(0)
    cdef int bit, i
    for bit in range(8):
        for i in range(16):
            out.u8[i] += a.u8[i] >> bit & 1
    return out


cdef inline Lanes ones_where8(Lanes a, Lanes chosen) noexcept nogil:
    """Count the ones that both have in each byte. Calls with one `chosen` may share work."""
    return ones8(and_(a, chosen))


cdef inline Lanes next_bit8(Lanes octets, Mask8 mask, int k) noexcept nogil:
    """Take in bit k of each byte. Start from 0, and use the bytes only after k = 0 to 7 in turn."""
    return mark8(octets, mask, splat8(<uint8_t>(1 << k)))


cdef inline Lanes add_eights(Lanes sums, Lanes a) noexcept nogil:
    """Add each eight unsigned bytes to their 64-bit lane."""
    cdef int i
    for i in range(16):
        sums.i64[i // 8] += a.u8[i]
    return sums


cdef inline int64_t total64(Lanes sums) noexcept nogil:
    return sums.i64[0] + sums.i64[1]


cdef inline Lanes splat16(int16_t value) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = value
    return out


cdef inline Lanes add16(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.u16[i] = a.u16[i] + b.u16[i]
    return out


cdef inline Lanes sub16(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.u16[i] = a.u16[i] - b.u16[i]
    return out


cdef inline Lanes sub16_clamped(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = max(min(<int>a.i16[i] - b.i16[i], 32767), -32768)
    return out


cdef inline Lanes high16(Lanes a, Lanes b) noexcept nogil:
    """Return the product over 2^16, rounded down. b must not be -32768."""
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = <int>a.i16[i] * b.i16[i] >> 16
    return out


cdef inline Lanes min16(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = min(a.i16[i], b.i16[i])
    return out


cdef inline Lanes max16(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = max(a.i16[i], b.i16[i])
    return out


cdef inline Lanes shift_left16(Lanes a, int count) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.u16[i] = a.u16[i] << count
    return out


cdef inline Lanes shift_right16(Lanes a, int count) noexcept nogil:
    """Shift each lane, with zeros coming in from the top."""
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.u16[i] = a.u16[i] >> count
    return out


cdef inline Mask16 greater16(Lanes a, Lanes b) noexcept nogil:
    cdef Mask16 out
    cdef int i
    for i in range(8):
        out.u16[i] = a.i16[i] > b.i16[i]
    return out


cdef inline Lanes mark16(Lanes bits, Mask16 mask, Lanes bit) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.u16[i] = bits.u16[i] | bit.u16[i] * mask.u16[i]
    return out


cdef inline Lanes pack16(Lanes a, Lanes b) noexcept nogil:
    """Clamp the lanes of both to bytes, in an order that `in_order` puts right."""
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.i8[i] = clamped8(a.i16[i] if i < 8 else b.i16[i - 8])
    return out


cdef inline Lanes weave16(Lanes even, Lanes odd) noexcept nogil:
    """Clamp the lanes of both to bytes, and interleave them."""
    cdef Lanes out
    cdef int i
    for i in range(16):
        out.i8[i] = clamped8(odd.i16[i // 2] if i % 2 else even.i16[i // 2])
    return out


cdef inline Lanes splat32(int32_t value) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.i32[i] = value
    return out


cdef inline Lanes add32(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.u32[i] = a.u32[i] + b.u32[i]
    return out


cdef inline Lanes sub32(Lanes a, Lanes b) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.u32[i] = a.u32[i] - b.u32[i]
    return out


cdef inline Lanes shift_right32(Lanes a, int count) noexcept nogil:
    """Shift each lane, with zeros coming in from the top."""
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.u32[i] = a.u32[i] >> count
    return out


cdef inline Mask32 greater32(Lanes a, Lanes b) noexcept nogil:
    cdef Mask32 out
    cdef int i
    for i in range(4):
        out.u32[i] = a.i32[i] > b.i32[i]
    return out


cdef inline Lanes mark32(Lanes bits, Mask32 mask, Lanes bit) noexcept nogil:
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.u32[i] = bits.u32[i] | bit.u32[i] * mask.u32[i]
    return out


cdef inline Lanes pack32(Lanes a, Lanes b) noexcept nogil:
    """Clamp the lanes of both to 16 bits, in an order that `in_order` puts right."""
    cdef Lanes out
    cdef int i
    for i in range(8):
        out.i16[i] = max(min(a.i32[i] if i < 4 else b.i32[i - 4], 32767), -32768)
    return out


cdef inline Lanes in_order(Lanes packed) noexcept nogil:
    """Sort the 8-byte groups of a pack, so that all of its first operand's come first."""
    return packed


cdef inline Lanes dot16(Lanes sums, Lanes a, Lanes b) noexcept nogil:
    """Add each two products to their 32-bit lane."""
    cdef int i
    for i in range(8):
        sums.u32[i // 2] += <uint32_t>(<int>a.i16[i] * b.i16[i])
    return sums


cdef inline Floats load_f(const float* place) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = place[i]
    return out


cdef inline void store_f(float* place, Floats a) noexcept nogil:
    memcpy(place, &a, BYTES)


cdef inline Floats splat_f(float value) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = value
    return out


cdef inline Floats add_f(Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = a.f[i] + b.f[i]
    return out


cdef inline Floats sub_f(Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = a.f[i] - b.f[i]
    return out


cdef inline Floats mul_f(Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = a.f[i] * b.f[i]
    return out


cdef inline Floats div_f(Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = a.f[i] / b.f[i]
    return out


cdef inline Floats sqrt_f(Floats a) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = sqrtf(a.f[i])
    return out


cdef inline Floats min_f(Floats a, Floats b) noexcept nogil:
    """Return the smaller.

    What a minimum or maximum makes of NaN varies between instruction sets.
    """
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = min(a.f[i], b.f[i])
    return out


cdef inline Floats max_f(Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = max(a.f[i], b.f[i])
    return out


cdef inline Floats muladd_f(Floats a, Floats b, Floats c) noexcept nogil:
    """Return a b + c. Some CPUs fuse it, so the result must be exact or get a second look."""
    return add_f(mul_f(a, b), c)


cdef inline Mask32 greater_f(Floats a, Floats b) noexcept nogil:
    cdef Mask32 out
    cdef int i
    for i in range(4):
        out.u32[i] = a.f[i] > b.f[i]
    return out


cdef inline Mask32 at_least_f(Floats a, Floats b) noexcept nogil:
    cdef Mask32 out
    cdef int i
    for i in range(4):
        out.u32[i] = a.f[i] >= b.f[i]
    return out


cdef inline Floats select_f(Mask32 mask, Floats a, Floats b) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = a.f[i] if mask.u32[i] else b.f[i]
    return out


cdef inline Lanes truncate_f(Floats a) noexcept nogil:
    """Round towards 0. The values must fit in 32 bits."""
    cdef Lanes out
    cdef int i
    for i in range(4):
        out.i32[i] = <int32_t>a.f[i]
    return out


cdef inline Doubles load_d(const double* place) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = place[i]
    return out


cdef inline void store_d(double* place, Doubles a) noexcept nogil:
    memcpy(place, &a, BYTES)


cdef inline Doubles splat_d(double value) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = value
    return out


cdef inline Doubles add_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = a.d[i] + b.d[i]
    return out


cdef inline Doubles sub_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = a.d[i] - b.d[i]
    return out


cdef inline Doubles mul_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = a.d[i] * b.d[i]
    return out


cdef inline Doubles div_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = a.d[i] / b.d[i]
    return out


cdef inline Doubles min_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = min(a.d[i], b.d[i])
    return out


cdef inline Doubles max_d(Doubles a, Doubles b) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = max(a.d[i], b.d[i])
    return out


cdef inline Doubles muladd_d(Doubles a, Doubles b, Doubles c) noexcept nogil:
    return add_d(mul_d(a, b), c)


cdef inline Doubles abs_d(Doubles a) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = fabs(a.d[i])
    return out


cdef inline Mask64 at_least_d(Doubles a, Doubles b) noexcept nogil:
    cdef Mask64 out
    cdef int i
    for i in range(2):
        out.i64[i] = a.d[i] >= b.d[i]
    return out


cdef inline Doubles where_d(Mask64 mask, Doubles a) noexcept nogil:
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = a.d[i] if mask.i64[i] else 0
    return out


cdef inline int bits64(Mask64 mask) noexcept nogil:
    """Return a bit for each lane of the mask."""
    return mask.i64[0] | mask.i64[1] << 1


cdef inline void store_octets(uint8_t* place, const Mask64* masks) noexcept nogil:
    """Store a byte for each lane, whose bit k comes from mask k of eight."""
    cdef int i, k
    for i in range(2):
        place[i] = 0
        for k in range(8):
            place[i] |= masks[k].i64[i] << k


cdef inline Doubles load_bytes_d(const uint8_t* place) noexcept nogil:
    """Load a byte for each lane."""
    cdef Doubles out
    cdef int i
    for i in range(2):
        out.d[i] = place[i]
    return out


cdef inline Floats abs_f(Floats a) noexcept nogil:
    cdef Floats out
    cdef int i
    for i in range(4):
        out.f[i] = <float>fabs(a.f[i])
    return out


cdef inline Lanes pack_high_d(Doubles a, Doubles b) noexcept nogil:
    """Take the upper 32 bits of the lanes of both, in an order that `in_order` puts right."""
    cdef Lanes out
    cdef int i
    for i in range(2):
        memcpy(&out.u32[i], <char*>&a.d[i] + 4, 4)
        memcpy(&out.u32[2 + i], <char*>&b.d[i] + 4, 4)
    return out
