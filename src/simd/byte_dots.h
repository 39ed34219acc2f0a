/** Sums of products of bytes, four to a 32-bit lane. For a float32 template.
 *
 *  vdot_bytes(codes, x, width) takes eight vectors of codes of `width` bits, which are signed if
 *  that is 8, and 32 signed bytes from -127 to 127. Each lane of vector s meets x[4 s] to x[4 s +
 * 3]. */
#pragma once

#include "simd/vec.h"

typedef uint64_t byte_lanes __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef int16_t shorts __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE ints splat_four(const int8_t *x) {
    uint32_t word;
    memcpy(&word, x, sizeof word);
    return (ints)splat_bits(word);
}

// add_byte_products: the sums of neighbouring products.  add_neighbours: those of their results.
#if WK_ISA_AVX512
WK_INLINE shorts add_byte_products(byte_lanes codes, ints x) {
    return (shorts)_mm512_maddubs_epi16((__m512i)codes, (__m512i)x);
}
WK_INLINE ints add_neighbours(shorts x) {
    return (ints)_mm512_madd_epi16((__m512i)x, _mm512_set1_epi16(1));
}
#elif WK_ISA_AVX2
WK_INLINE shorts add_byte_products(byte_lanes codes, ints x) {
    return (shorts)_mm256_maddubs_epi16((__m256i)codes, (__m256i)x);
}
WK_INLINE ints add_neighbours(shorts x) {
    return (ints)_mm256_madd_epi16((__m256i)x, _mm256_set1_epi16(1));
}
#else
typedef uint16_t unsigned_shorts __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE shorts add_byte_products(byte_lanes codes, ints x) {
    shorts evens = (shorts)((unsigned_shorts)x << 8) >> 8, odds = (shorts)x >> 8;
    return ((shorts)codes & 0xff) * evens + ((shorts)codes >> 8) * odds;
}
WK_INLINE ints add_neighbours(shorts x) { return ((ints)((bits)x << 16) >> 16) + ((ints)x >> 16); }
#endif

/** Keeps a sum from being regrouped, for which gcc would hold all its terms at once. */
WK_INLINE shorts settled(shorts x) {
#if WK_ISA_AVX512 || WK_ISA_AVX2
    __asm__("" : "+v"(x));
#endif
    return x;
}

WK_INLINE ints dot_small_bytes(const byte_lanes *codes, const int8_t *x, int width) {
    int run = width <= 4 ? 8 : 1 << (7 - width); // that many sums of two products fit 16 bits
    ints total = {0};
    WK_UNROLL
    for (int first = 0; first < 8; first += run) {
        shorts sum = add_byte_products(codes[first], splat_four(x + 4 * first));
        WK_UNROLL
        for (int s = first + 1; s < first + run; s++)
            sum = settled(sum + add_byte_products(codes[s], splat_four(x + 4 * s)));
        total += add_neighbours(sum);
    }
    return total;
}

// For whole signed bytes. Each code's sign moves to x, and then no pair overflows 16 bits.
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

WK_INLINE ints vdot_bytes(const byte_lanes *codes, const int8_t *x, int width) {
    if (width < 8) return dot_small_bytes(codes, x, width);
    ints total = {0};
    WK_UNROLL
    for (int s = 0; s < 8; s++)
        total = (ints)settled(
            (shorts)(total + add_neighbours(add_signed_products(codes[s], splat_four(x + 4 * s)))));
    return total;
}

/** table[code] for each byte, where the codes are below 16 and each 16 bytes repeat the table. */
WK_INLINE byte_lanes vlookup_bytes(byte_lanes table, byte_lanes codes) {
#if WK_ISA_AVX512
    return (byte_lanes)_mm512_shuffle_epi8((__m512i)table, (__m512i)codes);
#elif WK_ISA_AVX2
    return (byte_lanes)_mm256_shuffle_epi8((__m256i)table, (__m256i)codes);
#elif WK_ISA_NEON
    return (byte_lanes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)codes);
#else
    typedef uint8_t bytes __attribute__((vector_size(WK_VECTOR_BYTES)));
    bytes found = (bytes)codes;
    for (int i = 0; i < WK_VECTOR_BYTES; i++) found[i] = ((bytes)table)[found[i]];
    return (byte_lanes)found;
#endif
}

// vadd_dot(sums, codes, x, s) adds the products of vector s in one instruction, where the processor
// has that. It is in assembly, since an intrinsic would need the whole file built for those
// processors. The function that it is inlined in must be marked WK_USES_DOT_PRODUCT.
#if WK_ISA_AVX512
#define WK_DOT_PRODUCT_ISA "avx512_vnni"
#define WK_USES_DOT_PRODUCT
enum { DOT_CODES_ARE_SIGNED = false };

WK_INLINE ints vadd_dot(ints sums, byte_lanes codes, const int8_t *x, int s) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(splat_four(x + 4 * s)));
    return sums;
}

#elif WK_ISA_NEON
#define WK_DOT_PRODUCT_ISA "neon_dotprod"
#if defined(__clang__)
#define WK_USES_DOT_PRODUCT __attribute__((target("dotprod")))
#else
#define WK_USES_DOT_PRODUCT __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
enum { DOT_CODES_ARE_SIGNED = true };

WK_INLINE ints vadd_dot(ints sums, byte_lanes codes, const int8_t *x, int s) {
    const int8x16_t half = vld1q_s8(x + s / 4 * 16);
    switch (s % 4) {
    case 0: __asm__("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(codes), "w"(half)); break;
    case 1: __asm__("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(sums) : "w"(codes), "w"(half)); break;
    case 2: __asm__("sdot %0.4s, %1.16b, %2.4b[2]" : "+w"(sums) : "w"(codes), "w"(half)); break;
    default: __asm__("sdot %0.4s, %1.16b, %2.4b[3]" : "+w"(sums) : "w"(codes), "w"(half));
    }
    return sums;
}
#else
enum { DOT_CODES_ARE_SIGNED = false };
#endif
