/** Conversions, with the results of cpu/copy/kernels/cast.c. They are done in integers, since Vulkan
 *  leaves open how its own round, and so that a device without float64 can convert that too. */

/** Whether more is needed than going between float32 and the 16-bit floats. */
layout(constant_id = CONVERTS_ID) const int CONVERTS = 1;

/** magnitude 2^exponent, if it is finite. */
struct number {
    bool is_negative, is_finite, is_nan;
    uvec2 magnitude;
    int exponent;
};

int exponent_bias(int dtype) { return dtype == FLOAT16 ? 15 : dtype == FLOAT64 ? 1023 : 127; }

number unpacked(int dtype, uvec2 bits) {
    if (is_integer(dtype)) {
        bool is_negative = is_signed_integer(dtype) && long_has_sign(bits);
        if (is_negative) bits = long_minus(LONG_ZERO, bits);
        return number(is_negative, true, false, bits, 0);
    }
    uvec2 size = bits & ~sign_bit(dtype);
    int digits = fraction_bits(dtype), field = max(int(long_right(size, digits).x), 1);
    return number(size != bits, long_below(size, infinite_bits(dtype)), is_nan_in(dtype, bits),
                  long_minus(size, long_left(long_of(field - 1), digits)),
                  field - exponent_bias(dtype) - digits);
}

/** x / 2^count, to the nearest integer, or else the even one. */
uvec2 rounded_shift(uvec2 x, int count) {
    if (count <= 0) return long_left(x, -count);
    if (count > 64) return LONG_ZERO;
    uvec2 kept = long_right(x, count), rest = long_left(x, 64 - count) | kept & LONG_ONE;
    return long_plus(kept, uvec2(long_below(uvec2(0, 0x80000000u), rest), 0));
}

uvec2 packed_float(int dtype, number x) {
    int digits = fraction_bits(dtype), bias = exponent_bias(dtype);
    int field = max(long_top_bit(x.magnitude) + x.exponent + bias, 1);
    uvec2 size = long_plus(long_left(long_of(field - 1), digits),
                           rounded_shift(x.magnitude, field - bias - digits - x.exponent));
    if (!x.is_finite || field > 2 * bias) size = infinite_bits(dtype);
    if (x.magnitude == LONG_ZERO) size = LONG_ZERO;
    if (x.is_nan) size |= long_left(LONG_ONE, digits - 1);
    return x.is_negative ? size | sign_bit(dtype) : size;
}

uvec2 packed_integer(int dtype, number x) {
    int limit = size_of(dtype) == 8 || dtype == UINT32 ? 63 : 31;
    int top = long_top_bit(x.magnitude) + x.exponent;
    bool fits = top < limit || (dtype == UINT64 && top == 63 && !x.is_negative);
    uvec2 size = long_right(long_left(x.magnitude, max(x.exponent, 0)), max(-x.exponent, 0));
    if (x.is_negative) size = long_minus(LONG_ZERO, size);
    return wrapped(dtype, x.is_finite && fits ? size : long_left(LONG_ONE, limit));
}

uvec2 converted_part(int from, int to, uvec2 bits) {
    if (from == to) return bits;
    if (is_integer(from) && is_integer(to)) return wrapped(to, bits);
    if (is_integer(from) && size_of(from) <= 2 && to == FLOAT32)
        return long_of(floatBitsToUint(float(int(bits.x))));
    number x = unpacked(from, bits);
    return is_integer(to) ? packed_integer(to, x) : packed_float(to, x);
}

uvec4 converted_in_general(int from, int to, uvec4 bits) {
    if (!is_complex(from)) bits.zw = LONG_ZERO;
    if (to == BOOL) {
        uvec2 ignored = is_integer(from) ? LONG_ZERO : sign_bit(part_dtype(from));
        return uvec4(((bits.xy | bits.zw) & ~ignored) != LONG_ZERO, 0, 0, 0);
    }
    bits.xy = converted_part(part_dtype(from), part_dtype(to), bits.xy);
    if (is_complex(from) && is_complex(to))
        bits.zw = packed_float(part_dtype(to), unpacked(part_dtype(from), bits.zw));
    return bits;
}

uint widened(int from, uint bits) {
    if (from == BFLOAT16) return bits << 16;
    uint size = bits & 0x7fff, rebias = size < 0x7c00 ? 127 - 15 : 255 - 31;
    uint subnormal = floatBitsToUint(float(size) * (1.0 / 16777216.0));
    return (bits & 0x8000) << 16 | (size < 0x0400 ? subnormal : (size << 13) + (rebias << 23));
}

uint narrowed(int to, uint bits) {
    uint size = bits & 0x7fffffff;
    if (to == BFLOAT16)
        return size > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    uint field = clamp(size >> 23, 101, 113), dropped = 126 - field;
    uint digits = size - min((field - 1) << 23, size);
    uint rounded = (digits + (1u << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    return bits >> 16 & 0x8000 | (size > 0x7f800000 ? 0x7e00 : min(rounded, 0x7c00));
}

uvec4 converted(int from, int to, uvec4 bits) {
    if (from == to) return bits;
    if (is_half(from) && to == FLOAT32) return uvec4(widened(from, bits.x), 0, 0, 0);
    if (from == FLOAT32 && is_half(to)) return uvec4(narrowed(to, bits.x), 0, 0, 0);
    switch (CONVERTS) {
    case 1: return converted_in_general(from, to, bits);
    }
    return bits;
}
