/** The primitives of simd/vec.h on x86-64 with AVX2, FMA and F16C. */
#pragma once

#include "simd/types.h"

#include <immintrin.h>

// Only a lane's top bit counts, which is all that blendv and movemask read.
typedef ints mask;

WK_INLINE mask vlt_ints(ints a, ints b) { return (mask)(a < b); }
WK_INLINE mask vhas_bit(bits x, int n) { return (mask)(x << (WK_T_BITS - 1 - n)); }

#if WK_T_BITS == 32
WK_INLINE mask vlt(vec a, vec b) { return (mask)_mm256_cmp_ps(a, b, _CMP_LT_OQ); }
WK_INLINE mask vle(vec a, vec b) { return (mask)_mm256_cmp_ps(a, b, _CMP_LE_OQ); }
WK_INLINE mask veq(vec a, vec b) { return (mask)_mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
WK_INLINE vec vselect(mask m, vec a, vec b) { return _mm256_blendv_ps(b, a, (vec)m); }
WK_INLINE unsigned vlanes(mask m) { return (unsigned)_mm256_movemask_ps((vec)m); }

WK_INLINE vec vfma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
WK_INLINE vec vmin(vec limit, vec x) { return _mm256_min_ps(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return _mm256_max_ps(limit, x); }
WK_INLINE vec vsqrt(vec x) { return _mm256_sqrt_ps(x); }
WK_INLINE vec vfloor(vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF); }
WK_INLINE vec vceil(vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF); }
WK_INLINE vec vtrunc(vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_ZERO); }
WK_INLINE vec vround(vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT); }

WK_INLINE vec lookup_8(const T *table, bits index) {
    return _mm256_permutevar8x32_ps(vload(table), (__m256i)index);
}
WK_INLINE vec lookup_16(const T *table, bits index) {
    return vselect(vhas_bit(index, 3), lookup_8(table + 8, index), lookup_8(table, index));
}
WK_INLINE vec vlookup(const T *table, int size, bits index) {
    switch (size) {
    case 4: return _mm256_permutevar_ps(_mm256_broadcast_ps((const void *)table), (__m256i)index);
    case 8: return lookup_8(table, index);
    case 16: return lookup_16(table, index);
    case 32:
        return vselect(vhas_bit(index, 4), lookup_16(table + 16, index), lookup_16(table, index));
    default: return _mm256_i32gather_ps(table, (__m256i)(index & (unsigned_T)(size - 1)), 4);
    }
}

WK_INLINE doubles vwiden_low(vec x) { return _mm256_cvtps_pd(_mm256_castps256_ps128(x)); }
WK_INLINE doubles vwiden_high(vec x) { return _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1)); }
WK_INLINE vec vnarrow(doubles low, doubles high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
WK_INLINE doubles vfma_doubles(doubles a, doubles b, doubles c) { return _mm256_fmadd_pd(a, b, c); }

WK_INLINE bits vload_u16(const uint16_t *source) {
    return (bits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)source));
}
WK_INLINE void vstore_u16(uint16_t *target, bits x) {
    __m128i low = _mm256_castsi256_si128((__m256i)x),
            high = _mm256_extracti128_si256((__m256i)x, 1);
    _mm_storeu_si128((void *)target, _mm_packus_epi32(low, high));
}
WK_INLINE vec vload_float16(const uint16_t *source) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)source));
}
WK_INLINE void vstore_float16(uint16_t *target, vec x) {
    _mm_storeu_si128((void *)target, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#else
WK_INLINE mask vlt(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_LT_OQ); }
WK_INLINE mask vle(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_LE_OQ); }
WK_INLINE mask veq(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
WK_INLINE vec vselect(mask m, vec a, vec b) { return _mm256_blendv_pd(b, a, (vec)m); }
WK_INLINE unsigned vlanes(mask m) { return (unsigned)_mm256_movemask_pd((vec)m); }

WK_INLINE vec vfma(vec a, vec b, vec c) { return _mm256_fmadd_pd(a, b, c); }
WK_INLINE vec vmin(vec limit, vec x) { return _mm256_min_pd(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return _mm256_max_pd(limit, x); }
WK_INLINE vec vsqrt(vec x) { return _mm256_sqrt_pd(x); }
WK_INLINE vec vfloor(vec x) { return _mm256_round_pd(x, _MM_FROUND_TO_NEG_INF); }
WK_INLINE vec vceil(vec x) { return _mm256_round_pd(x, _MM_FROUND_TO_POS_INF); }
WK_INLINE vec vtrunc(vec x) { return _mm256_round_pd(x, _MM_FROUND_TO_ZERO); }
WK_INLINE vec vround(vec x) { return _mm256_round_pd(x, _MM_FROUND_TO_NEAREST_INT); }

WK_INLINE vec lookup_4(const T *table, bits index) {
    // AVX2 shuffles doubles by constants only, so each one moves as the two floats 2i and 2i + 1.
    __m256i twice = _mm256_shuffle_epi32((__m256i)(index + index), _MM_SHUFFLE(2, 2, 0, 0));
    __m256i pairs = (__m256i)((bits)twice | 1ULL << 32);
    return (vec)_mm256_permutevar8x32_ps((__m256)vload(table), pairs);
}
WK_INLINE vec lookup_8(const T *table, bits index) {
    // The low words of eight doubles fill one register and the high words another. The compiler
    // sorts a constant table into the two.
    __m256 first = (__m256)vload(table), second = (__m256)vload(table + 4);
    __m256 lows = __builtin_shufflevector(first, second, 0, 2, 4, 6, 8, 10, 12, 14);
    __m256 highs = __builtin_shufflevector(first, second, 1, 3, 5, 7, 9, 11, 13, 15);
    bits low_words = (bits)lows;
    bool is_short = !(low_words[0] | low_words[1] | low_words[2] | low_words[3]);
    if (__builtin_constant_p(is_short) && is_short)
        return (vec)((bits)_mm256_permutevar8x32_ps(highs, (__m256i)index) << 32);

    __m256i at = _mm256_shuffle_epi32((__m256i)index, _MM_SHUFFLE(2, 2, 0, 0));
    return (vec)_mm256_blend_ps(_mm256_permutevar8x32_ps(lows, at),
                                _mm256_permutevar8x32_ps(highs, at), 0xaa);
}
WK_INLINE vec vlookup(const T *table, int size, bits index) {
    if (size == 4) return lookup_4(table, index);
    if (size == 8) return lookup_8(table, index);
    bits at = index & (unsigned_T)(size - 1); // four loads beat the gather instruction
    return (vec){table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
}
#endif

WK_INLINE bool vany(mask m) { return vlanes(m) != 0; }
