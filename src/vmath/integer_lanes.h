/** What the integer functions share: signs, magnitudes, and a summary of all lanes. */
#pragma once

#include "simd/vec.h"

typedef uint64_t words __attribute__((vector_size(WK_VECTOR_BYTES)));

/** All ones in the negative lanes. */
WK_INLINE bits signs_of(vec x) {
#if WK_T_SIGNED
    return (bits)(x < 0);
#else
    return (bits)x & 0;
#endif
}

/** -x in the lanes where `which` is all ones. */
WK_INLINE bits negate_where(bits which, bits x) { return (x ^ which) - which; }

/** |x|, which unsigned lanes hold even for the lowest integer. */
WK_INLINE bits magnitude_of(vec x) { return negate_where(signs_of(x), (bits)x); }

/** The bits that are set in any lane. */
WK_INLINE unsigned_T union_of_lanes(bits x) {
    uint64_t all = 0;
    for (int i = 0; i < WK_VECTOR_BYTES / 8; i++) all |= ((words)x)[i];
    for (int width = 32; width >= WK_T_BITS; width /= 2) all |= all >> width;
    return (unsigned_T)all;
}
