"""Running one lane operation from Python, for the tests that compare instruction sets."""

from libc.stdint cimport int64_t, uint8_t


cdef Lanes try_integers(str name, Lanes a, Lanes b, Lanes c) except *:
    cdef Lanes octets = splat8(0)
    cdef int k
    if name == "and_":
        return and_(a, b)
    if name == "not_and":
        return not_and(a, b)
    if name == "or_":
        return or_(a, b)
    if name == "xor":
        return xor(a, b)
    if name == "add8":
        return add8(a, b)
    if name == "sub8":
        return sub8(a, b)
    if name == "add8_clamped":
        return add8_clamped(a, b)
    if name == "min8":
        return min8(a, b)
    if name == "max8":
        return max8(a, b)
    if name == "add_eights":
        return add_eights(a, b)
    if name == "add16":
        return add16(a, b)
    if name == "sub16":
        return sub16(a, b)
    if name == "sub16_clamped":
        return sub16_clamped(a, b)
    if name == "high16":
        return high16(a, b)
    if name == "min16":
        return min16(a, b)
    if name == "max16":
        return max16(a, b)
    if name == "weave16":
        return weave16(a, b)
    if name == "splats":
        return xor(xor(splat8(99), splat16(-12345)), splat32(123456789))
    if name == "equal8":
        return where8(equal8(a, b), c)
    if name == "greater8":
        return where8(greater8(a, b), c)
    if name == "at_least8":
        return mark8(and_(c, splat8(3)), at_least8(a, b), splat8(8))
    if name == "ones8":
        return ones8(a)
    if name == "ones_where8":
        return ones_where8(a, b)
    if name == "next_bit8":
        for k in range(8):
            octets = next_bit8(octets, greater8(add8(a, splat8(17 * k)), b if k % 2 else c), k)
        return octets
    if name == "shift_left16":
        return shift_left16(a, 3)
    if name == "shift_right16":
        return shift_right16(a, 3)
    if name == "greater16":
        return mark16(and_(c, splat16(3)), greater16(a, b), splat16(512))
    if name == "add32":
        return add32(a, b)
    if name == "sub32":
        return sub32(a, b)
    if name == "shift_right32":
        return shift_right32(a, 3)
    if name == "greater32":
        return mark32(and_(c, splat32(3)), greater32(a, b), splat32(1 << 20))
    if name == "dot16":
        return dot16(c, a, b)
    raise KeyError(name)


cdef Floats try_floats(str name, Floats a, Floats b, Floats c) except *:
    if name == "add_f":
        return add_f(a, b)
    if name == "sub_f":
        return sub_f(a, b)
    if name == "mul_f":
        return mul_f(a, b)
    if name == "div_f":
        return div_f(a, b)
    if name == "sqrt_f":
        return sqrt_f(mul_f(a, add_f(a, a)))
    if name == "abs_f":
        return abs_f(a)
    if name == "min_f":
        return min_f(a, b)
    if name == "max_f":
        return max_f(a, b)
    if name == "muladd_f":
        return muladd_f(a, b, c)
    if name == "greater_f":
        return select_f(greater_f(a, b), c, splat_f(7))
    if name == "at_least_f":
        return select_f(at_least_f(a, b), c, splat_f(7))
    raise KeyError(name)


cdef Doubles try_doubles(str name, Doubles a, Doubles b, Doubles c) except *:
    if name == "add_d":
        return add_d(a, b)
    if name == "sub_d":
        return sub_d(a, b)
    if name == "mul_d":
        return mul_d(a, b)
    if name == "div_d":
        return div_d(a, b)
    if name == "min_d":
        return min_d(a, b)
    if name == "max_d":
        return max_d(a, b)
    if name == "muladd_d":
        return muladd_d(a, b, c)
    if name == "abs_d":
        return abs_d(a)
    if name == "at_least_d":
        return where_d(at_least_d(a, b), add_d(c, splat_d(7)))
    raise KeyError(name)


def try_operation(str name, bytes a, bytes b, bytes c):
    """Apply an operation to every vector of the inputs, whose length is a multiple of 64.

    Masks are shown by what they select. A result for a whole vector is summed over the vectors.
    """
    cdef bytearray result = bytearray(len(a))
    cdef char* out = result
    cdef const char* first = a
    cdef const char* second = b
    cdef const char* third = c
    cdef int64_t bits, lane
    cdef Mask64 masks[8]
    cdef Py_ssize_t done
    cdef Lanes low, high
    for _ in range(len(a) // BYTES):
        if name == "total64":
            (<int64_t*><char*>result)[0] += total64(load(first))
        elif name == "any8":
            (<int64_t*><char*>result)[0] += any8(load(first)) != 0
        elif name == "bits8":
            for lane in range(BYTES):
                out[lane] = bits8(greater8(load(first), load(second))) >> lane & 1
        elif name == "bits64":
            bits = bits64(at_least_d(load_d(<const double*>first), load_d(<const double*>second)))
            for lane in range(BYTES // 8):
                (<int64_t*>out)[lane] = bits >> lane & 1
        elif name == "store_octets":
            for lane in range(8):
                masks[lane] = at_least_d(load_d(<const double*>(first if lane % 2 else second)),
                                         splat_d((lane - 4) / 3.0))
            store_octets(<uint8_t*><char*>result + (first - <const char*>a) // 8, masks)
        elif name == "load_bytes_d":
            store_d(<double*>out, load_bytes_d(<const uint8_t*>a + (first - <const char*>a) // 8))
        elif name == "pack16" or name == "pack32":  # of each two vectors of a
            done = out - <char*>result
            if done < len(a) // 2:
                low = load(first + done)
                high = load(first + done + BYTES)
                low = pack32(low, high) if name.endswith("32") else pack16(low, high)
                store(out, in_order(low))
        elif name == "pack_high_d":  # likewise
            done = out - <char*>result
            if done < len(a) // 2:
                store(out, in_order(pack_high_d(load_d(<const double*>(first + done)),
                                                load_d(<const double*>(first + done + BYTES)))))
        elif name == "truncate_f":
            store(out, truncate_f(load_f(<const float*>first)))
        elif name.endswith("_f"):
            store_f(<float*>out, try_floats(
                name, load_f(<const float*>first), load_f(<const float*>second),
                load_f(<const float*>third),
            ))
        elif name.endswith("_d"):
            store_d(<double*>out, try_doubles(
                name, load_d(<const double*>first), load_d(<const double*>second),
                load_d(<const double*>third),
            ))
        else:
            store(out, try_integers(name, load(first), load(second), load(third)))
        first += BYTES
        second += BYTES
        third += BYTES
        out += BYTES
    return bytes(result)
