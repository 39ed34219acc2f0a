/** Masks to and from LANES bools in memory. Part of simd/vec.h. */
#pragma once

typedef uint8_t lane_bytes __attribute__((vector_size(WK_VECTOR_BYTES * 8 / WK_T_BITS)));

// Narrowing lanes by more than half is something that gcc would do byte by byte.
#if WK_ISA_AVX512 && WK_T_BITS >= 32
#include <immintrin.h>

WK_INLINE void vstore_mask(uint8_t *target, mask m) {
#if WK_T_INEXACT
    __mmask16 lanes = m;
#else
    __mmask16 lanes =
        WK_T_BITS == 32 ? _mm512_movepi32_mask((__m512i)m) : _mm512_movepi64_mask((__m512i)m);
#endif
    __m128i truths = _mm_maskz_set1_epi8(lanes, 1);
    memcpy(target, &truths, LANES);
}

#elif WK_ISA_AVX2 && WK_T_BITS >= 32

typedef float lanes_32 __attribute__((vector_size(WK_VECTOR_BYTES)));
typedef double lanes_64 __attribute__((vector_size(WK_VECTOR_BYTES)));

WK_INLINE void vstore_mask(uint8_t *target, mask m) {
    uint64_t lanes = (unsigned)(WK_T_BITS == 32 ? __builtin_ia32_movmskps256((lanes_32)m)
                                                : __builtin_ia32_movmskpd256((lanes_64)m));
    // Byte i keeps bit i of a copy, and a carry takes that to the byte's top.
    uint64_t spread = lanes * 0x0101010101010101 & 0x8040201008040201;
    uint64_t truths = (spread + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101;
    memcpy(target, &truths, LANES);
}

#else

WK_INLINE void vstore_mask(uint8_t *target, mask m) {
    bits ones = (bits)vselect(m, (vec)splat_bits(1), (vec)splat_bits(0));
    lane_bytes truths = __builtin_convertvector(ones, lane_bytes);
    memcpy(target, &truths, sizeof truths);
}

#endif

WK_INLINE mask vload_mask(const uint8_t *source) {
    bits truths;
    for (int i = 0; i < LANES; i++) truths[i] = source[i];
    return WK_T_BITS == 8 ? (mask)~veq((vec)truths, splat(0)) : vlt_ints((ints){0}, (ints)truths);
}
