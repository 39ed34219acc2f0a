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

WK_INLINE cvec zadd(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
WK_INLINE cvec zsub(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
WK_INLINE cvec zneg(cvec z) { return (cvec){-z.re, -z.im}; }
WK_INLINE cvec zconj(cvec z) { return (cvec){z.re, -z.im}; }
WK_INLINE cvec zscale(cvec z, vec factor) { return (cvec){z.re * factor, z.im * factor}; }

/** i z and z / i, which are exact for infinities and keep the signs of zeros. */
WK_INLINE cvec ztimes_i(cvec z) { return (cvec){-z.im, z.re}; }
WK_INLINE cvec zover_i(cvec z) { return (cvec){z.im, -z.re}; }

/** Each part is within 2 ulp of the product's modulus. Only the real part is fused: a fused
 *  imaginary part would make a b differ from b a, and z conj(z) not quite real. */
WK_INLINE cvec zmul(cvec a, cvec b) {
    return (cvec){vfma(a.re, b.re, -(a.im * b.im)), a.re * b.im + a.im * b.re};
}
