/** Writing around the caches, which saves reading in lines that are about to be overwritten. */
#pragma once

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>

enum { WK_CAN_STREAM = 1 };

WK_INLINE void wk_stream_bytes(char *target, const char *source, size_t size) {
    size_t done = -(uintptr_t)target % WK_CACHE_LINE; // only whole lines gain by it
    if (done > size) done = size;
    if (done) memcpy(target, source, done);
    for (; done + WK_CACHE_LINE <= size; done += WK_CACHE_LINE)
        for (size_t i = done; i < done + WK_CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((void *)(target + i), _mm_loadu_si128((const void *)(source + i)));
    if (done < size) memcpy(target + done, source + done, size - done);
}

/** Such writes are not ordered with others until this is called. */
WK_INLINE void wk_end_streaming(void) { _mm_sfence(); }

#else // Arm's cores notice a run of whole lines by themselves.

enum { WK_CAN_STREAM = 0 };

WK_INLINE void wk_stream_bytes(char *target, const char *source, size_t size) {
    memcpy(target, source, size);
}

WK_INLINE void wk_end_streaming(void) {}

#endif
