/** Running sums of products of signed bytes, four to a 32-bit lane. For a float32 template.
 *
 *  vadd_dot(sums, codes, x) takes any codes, and an x from -127 to 127. */
#pragma once

#include "simd/byte_dots.h"

// The products take unsigned codes, so each sign moves to x. Then no pair overflows 16 bits.
#if WK_ISA_AVX512
WK_INLINE shorts add_signed_products(byte_lanes codes, ints x) {
    const __mmask64 negative = _mm512_movepi8_mask((__m512i)codes);
    return add_byte_products(
        (byte_lanes)_mm512_abs_epi8((__m512i)codes),
        (ints)_mm512_mask_sub_epi8((__m512i)x, negative, (__m512i){0}, (__m512i)x));
}
#elif WK_ISA_AVX2
WK_INLINE shorts add_signed_products(byte_lanes codes, ints x) {
    return add_byte_products((byte_lanes)_mm256_abs_epi8((__m256i)codes),
                             (ints)_mm256_sign_epi8((__m256i)x, (__m256i)codes));
}
#else
WK_INLINE shorts add_signed_products(byte_lanes codes, ints x) {
    const shorts even_codes = (shorts)((unsigned_shorts)codes << 8) >> 8;
    return even_codes * ((shorts)((unsigned_shorts)x << 8) >> 8) +
           ((shorts)codes >> 8) * ((shorts)x >> 8);
}
#endif

WK_INLINE ints vadd_dot(ints sums, byte_lanes codes, ints x) {
    return sums + add_neighbours(add_signed_products(codes, x));
}

// vadd_dot_at_once is the same in one instruction, on the terms of vdot_bytes_at_once. Where
// DOT_CODES_ARE_UNSIGNED, it reads the codes as unsigned.
enum { DOT_CODES_ARE_UNSIGNED = WK_VECTOR_BYTES == 64 };

#if WK_ISA_AVX512
WK_INLINE ints vadd_dot_at_once(ints sums, byte_lanes codes, ints x) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(x));
    return sums;
}
#elif WK_ISA_NEON
WK_INLINE ints vadd_dot_at_once(ints sums, byte_lanes codes, ints x) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(codes), "w"(x));
    return sums;
}
#endif
