/** LANES complex numbers, with the real parts in one register and the imaginary in another. */
#pragma once

#include "simd/vec.h"

typedef struct {
    vec re, im;
} cvec;

WK_INLINE cvec zsplat(T re, T im) { return (cvec){splat(re), splat(im)}; }

WK_INLINE cvec zselect(mask m, cvec a, cvec b) {
    return (cvec){vselect(m, a.re, b.re), vselect(m, a.im, b.im)};
}

/** In memory the parts alternate. */
WK_INLINE cvec zload(const T *parts) {
    vec first = vload(parts), second = vload(parts + LANES);
    return (cvec){vevens(first, second), vodds(first, second)};
}

WK_INLINE void zstore(T *parts, cvec z) {
    vstore(parts, vzip_low(z.re, z.im));
    vstore(parts + LANES, vzip_high(z.re, z.im));
}
