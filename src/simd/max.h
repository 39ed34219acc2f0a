/** The maximum of floats or of signed integers, and the lane that holds it. */
#pragma once

#include "simd/vec.h"

#if WK_ISA_AVX512 || WK_ISA_AVX2
#include <immintrin.h>
#endif

// vmax_nan is the maximum, and NaN if either input is. vfirst_lane is the first lane in which a
// mask holds, or LANES.

#if WK_T_INEXACT
#define LOWEST (-(T)__builtin_inf())

WK_INLINE bool is_nan(T x) { return __builtin_isnan(x); }
WK_INLINE vec vmax_nan(vec a, vec b) { return vselect(veq(a, a), vmax(a, b), a); }
WK_INLINE int vfirst_lane(mask m) { return __builtin_ctz(vlanes(m) | 1U << LANES); }

#else
#define LOWEST ((T)((unsigned_T)1 << (WK_T_BITS - 1)))

WK_INLINE bool is_nan(T x) {
    (void)x;
    return false;
}

#if WK_ISA_AVX512
WK_INLINE vec vmax_nan(vec a, vec b) {
    switch (sizeof(T)) {
    case 1: return (vec)_mm512_max_epi8((__m512i)a, (__m512i)b);
    case 2: return (vec)_mm512_max_epi16((__m512i)a, (__m512i)b);
    case 4: return (vec)_mm512_max_epi32((__m512i)a, (__m512i)b);
    default: return (vec)_mm512_max_epi64((__m512i)a, (__m512i)b);
    }
}

WK_INLINE int vfirst_lane(mask m) {
    uint64_t bytes = _mm512_movepi8_mask((__m512i)m);
    return bytes ? __builtin_ctzll(bytes) / (int)sizeof(T) : LANES;
}

#elif WK_ISA_AVX2
WK_INLINE vec vmax_nan(vec a, vec b) {
    switch (sizeof(T)) {
    case 1: return (vec)_mm256_max_epi8((__m256i)a, (__m256i)b);
    case 2: return (vec)_mm256_max_epi16((__m256i)a, (__m256i)b);
    case 4: return (vec)_mm256_max_epi32((__m256i)a, (__m256i)b);
    default: return vselect(vlt(a, b), b, a);
    }
}

WK_INLINE int vfirst_lane(mask m) {
    uint64_t bytes = (uint32_t)_mm256_movemask_epi8((__m256i)m);
    return __builtin_ctzll(bytes | UINT64_C(1) << 32) / (int)sizeof(T);
}

#else
WK_INLINE vec vmax_nan(vec a, vec b) { return vselect(vlt(a, b), b, a); }

WK_INLINE int vfirst_lane(mask m) {
    uint64_t words[2];
    memcpy(words, &m, sizeof words);
    int bit = words[0]   ? __builtin_ctzll(words[0])
              : words[1] ? 64 + __builtin_ctzll(words[1])
                         : 128;
    return bit / WK_T_BITS;
}
#endif
#endif
