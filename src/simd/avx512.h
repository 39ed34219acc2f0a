/** The primitives of simd/vec.h on x86-64 with AVX-512 F, DQ, BW and VL. */
#pragma once

#include "simd/types.h"

#include <immintrin.h>

#if WK_T_BITS == 32
typedef __mmask16 mask;

WK_INLINE mask vlt(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
WK_INLINE mask vle(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
WK_INLINE mask veq(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
WK_INLINE mask vlt_ints(ints a, ints b) { return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b); }
WK_INLINE mask vhas_bit(bits x, int n) {
    return _mm512_test_epi32_mask((__m512i)x, (__m512i)splat_bits(1U << n));
}
WK_INLINE vec vselect(mask m, vec a, vec b) { return _mm512_mask_blend_ps(m, b, a); }

WK_INLINE vec vfma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
WK_INLINE vec vmin(vec limit, vec x) { return _mm512_min_ps(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return _mm512_max_ps(limit, x); }
WK_INLINE vec vsqrt(vec x) { return _mm512_sqrt_ps(x); }
WK_INLINE vec vfloor(vec x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF); }
WK_INLINE vec vceil(vec x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF); }
WK_INLINE vec vtrunc(vec x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_ZERO); }
WK_INLINE vec vround(vec x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT); }

WK_INLINE vec vscale(vec x, vec k) { return _mm512_scalef_ps(x, k); }
WK_INLINE vec vexponent(vec x) { return _mm512_getexp_ps(x); }
WK_INLINE vec vmantissa(vec x) {
    return _mm512_getmant_ps(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src);
}

/** Spelled so that a constant table folds. gcc 12 repeats a broadcast intrinsic inside loops. */
WK_INLINE vec load_twice(const T *t) {
    return (vec){t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7],
                 t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]};
}

WK_INLINE vec vlookup(const T *table, int size, bits index) {
    __m512i at = (__m512i)index;
    switch (size) {
    case 4: return _mm512_permutevar_ps(_mm512_broadcast_f32x4(_mm_loadu_ps(table)), at);
    case 8: return _mm512_permutexvar_ps(at, load_twice(table));
    case 16: return _mm512_permutexvar_ps(at, vload(table));
    case 32: return _mm512_permutex2var_ps(vload(table), at, vload(table + LANES));
    default: return _mm512_i32gather_ps((__m512i)(index & (unsigned_T)(size - 1)), table, 4);
    }
}

WK_INLINE doubles vwiden_low(vec x) { return _mm512_cvtps_pd(_mm512_castps512_ps256(x)); }
WK_INLINE doubles vwiden_high(vec x) { return _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1)); }
WK_INLINE vec vnarrow(doubles low, doubles high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}
WK_INLINE doubles vfma_doubles(doubles a, doubles b, doubles c) { return _mm512_fmadd_pd(a, b, c); }

WK_INLINE bits vload_u16(const uint16_t *source) {
    return (bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)source));
}
WK_INLINE void vstore_u16(uint16_t *target, bits x) {
    _mm256_storeu_si256((void *)target, _mm512_cvtepi32_epi16((__m512i)x));
}
WK_INLINE vec vload_float16(const uint16_t *source) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)source));
}
WK_INLINE void vstore_float16(uint16_t *target, vec x) {
    _mm256_storeu_si256((void *)target, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#else
typedef __mmask8 mask;

WK_INLINE mask vlt(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
WK_INLINE mask vle(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
WK_INLINE mask veq(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
WK_INLINE mask vlt_ints(ints a, ints b) { return _mm512_cmplt_epi64_mask((__m512i)a, (__m512i)b); }
WK_INLINE mask vhas_bit(bits x, int n) {
    return _mm512_test_epi64_mask((__m512i)x, (__m512i)splat_bits(1ULL << n));
}
WK_INLINE vec vselect(mask m, vec a, vec b) { return _mm512_mask_blend_pd(m, b, a); }

WK_INLINE vec vfma(vec a, vec b, vec c) { return _mm512_fmadd_pd(a, b, c); }
WK_INLINE vec vmin(vec limit, vec x) { return _mm512_min_pd(limit, x); }
WK_INLINE vec vmax(vec limit, vec x) { return _mm512_max_pd(limit, x); }
WK_INLINE vec vsqrt(vec x) { return _mm512_sqrt_pd(x); }
WK_INLINE vec vfloor(vec x) { return _mm512_roundscale_pd(x, _MM_FROUND_TO_NEG_INF); }
WK_INLINE vec vceil(vec x) { return _mm512_roundscale_pd(x, _MM_FROUND_TO_POS_INF); }
WK_INLINE vec vtrunc(vec x) { return _mm512_roundscale_pd(x, _MM_FROUND_TO_ZERO); }
WK_INLINE vec vround(vec x) { return _mm512_roundscale_pd(x, _MM_FROUND_TO_NEAREST_INT); }

WK_INLINE vec vscale(vec x, vec k) { return _mm512_scalef_pd(x, k); }
WK_INLINE vec vexponent(vec x) { return _mm512_getexp_pd(x); }
WK_INLINE vec vmantissa(vec x) {
    return _mm512_getmant_pd(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src);
}

WK_INLINE vec vlookup(const T *table, int size, bits index) {
    __m512i at = (__m512i)index;
    switch (size) {
    case 4: return _mm512_permutexvar_pd(at, _mm512_broadcast_f64x4(_mm256_loadu_pd(table)));
    case 8: return _mm512_permutexvar_pd(at, vload(table));
    case 16: return _mm512_permutex2var_pd(vload(table), at, vload(table + LANES));
    case 32:
        return vselect(vhas_bit(index, 4),
                       _mm512_permutex2var_pd(vload(table + 16), at, vload(table + 24)),
                       _mm512_permutex2var_pd(vload(table), at, vload(table + 8)));
    default: return _mm512_i64gather_pd((__m512i)(index & (unsigned_T)(size - 1)), table, 8);
    }
}
#endif

WK_INLINE vec vscale_eighths(vec x, vec k) { return vscale(x, k); } // the instruction floors k

WK_INLINE unsigned vlanes(mask m) { return m; }
WK_INLINE bool vany(mask m) { return m != 0; }
