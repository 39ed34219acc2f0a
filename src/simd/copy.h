/** Copying long runs of bytes. */
#pragma once

#include "simd/types.h"

#include <string.h>

/** Copies bytes. The target and the source are the same, or do not overlap.
 *
 *  glibc's memmove takes twenty times as long on AMD's processors if the target lies just past the
 *  source within a page, as it does when a row is padded or rolled. Going backwards avoids that. */
WK_INLINE void copy_bytes(void *target, const void *source, size_t size) {
    enum { PAGE = 4096, NEAR = 32, SHORT = 2048 };
    const uintptr_t lead = ((uintptr_t)target - (uintptr_t)source) % PAGE;
    if (size < SHORT || lead == 0 || lead >= NEAR) {
        memmove(target, source, size);
        return;
    }
    const size_t odd = (uintptr_t)((char *)target + size) % sizeof(vec);
    size_t at = size - sizeof(vec);
    memcpy((char *)target + at, (const char *)source + at, sizeof(vec));
    for (at = size - odd; at >= sizeof(vec); at -= sizeof(vec)) {
        vec piece;
        memcpy(&piece, (const char *)source + at - sizeof(vec), sizeof piece);
        memcpy((char *)target + at - sizeof(vec), &piece, sizeof piece);
    }
    memcpy(target, source, sizeof(vec));
}

/** Copies every second element for as many whole vectors as it can do better than the compiler,
 *  whose shuffles cross the halves of a register. Returns how many elements that is. */
#if WK_ISA_AVX2 && WK_T_BITS == 32
#include <immintrin.h>

WK_INLINE int64_t copy_evens(void *target, const void *source, int64_t count) {
    int64_t done = 0;
    for (; done + LANES < count; done += LANES) { // it reads one past the last that it takes
        const float *from = (const float *)source + 2 * done;
        __m256 a = _mm256_loadu2_m128(from + 8, from), b = _mm256_loadu2_m128(from + 12, from + 4);
        _mm256_storeu_ps((float *)target + done, _mm256_shuffle_ps(a, b, 0x88));
    }
    return done;
}
#else
WK_INLINE int64_t copy_evens(WK_UNUSED void *target, WK_UNUSED const void *source,
                             WK_UNUSED int64_t count) {
    return 0;
}
#endif

/** Copies the first few of `count` elements to every other place, and returns how many. The places
 *  between are not touched, since another thread may be writing them. */
#if WK_ISA_AVX512 && WK_T_BITS >= 32
#include <immintrin.h>

WK_INLINE int64_t copy_to_evens(void *target, const void *source, int64_t count) {
    int64_t done = 0;
    for (; done + LANES / 2 <= count; done += LANES / 2) {
        const __m256i x = _mm256_loadu_si256((const void *)((const T *)source + done));
        if (WK_T_BITS == 32)
            _mm512_mask_storeu_epi32((T *)target + 2 * done, 0x5555, _mm512_cvtepu32_epi64(x));
        else
            _mm512_mask_storeu_epi64((T *)target + 2 * done, 0x55,
                                     _mm512_maskz_expand_epi64(0x55, _mm512_castsi256_si512(x)));
    }
    return done;
}
#else
WK_INLINE int64_t copy_to_evens(WK_UNUSED void *target, WK_UNUSED const void *source,
                                WK_UNUSED int64_t count) {
    return 0;
}
#endif
