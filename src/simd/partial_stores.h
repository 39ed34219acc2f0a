/** Writing only the first lanes of a vector. */
#pragma once

#include "simd/partial.h"

/** Writes the first `count` lanes, from 1 to LANES. */
#if WK_ISA_AVX512
WK_INLINE void vstore_first(T *target, vec x, int64_t count) {
    unsigned words = 0xffffU >> (16 - count * (WK_T_BITS / 32));
    _mm512_mask_storeu_epi32(target, (__mmask16)words, (__m512i)x);
}
#else // AVX2's masked store is microcode on AMD's processors
WK_INLINE void vstore_first(T *target, vec x, int64_t count) {
    if (count == LANES) {
        vstore(target, x);
        return;
    }
    T lanes[LANES];
    vstore(lanes, x);
    WK_UNROLL
    for (int64_t part = LANES / 2; part; part /= 2) { // one store for each bit of the count
        const int64_t done = count & -(2 * part);
        if (count & part) memcpy(target + done, lanes + done, (size_t)part * sizeof(T));
    }
}
#endif

/** The same for elements of the template's own dtype. */
WK_INLINE void vwrite_first(stored *target, vec x, int64_t count) {
#if WK_T_HALF
    stored whole[LANES];
    vwrite(whole, x);
#if WK_ISA_AVX512
    _mm256_mask_storeu_epi16(target, (__mmask16)(0xffff >> (16 - count)),
                             _mm256_loadu_si256((const void *)whole));
#else
    for (int i = 0; i < LANES; i++)
        if (i < count) target[i] = whole[i];
#endif
#else
    vstore_first(target, x, count);
#endif
}
