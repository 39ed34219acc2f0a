/** The inverse hyperbolic tangent. Up to 1/2 it is a polynomial. Beyond, 1 - |x| = 2^-k m exactly,
 *  with m near 1 + |x|, and
 *
 *      atanh |x| = k ln 2 / 2 + atanh s,  where s = (1 + |x| - m) / (1 + |x| + m)
 *
 *  is small enough for the same polynomial. Constants: tools/fit/atanh.sollya. */
#pragma once

#include "vmath/log.h"

// atanh s = s + s^3 ATANH_POLY(s^2).
#if WK_T_BITS == 32
static const T ATANH_HALF_LN2[] = {0x1.62e43p-2f};
static const T ATANH_POLY[] = {0x1.55553ep-2f, 0x1.99a73cp-3f, 0x1.234076p-3f,
                               0x1.e4c808p-4f, 0x1.a13f9p-5f,  0x1.6b0906p-3f};
#else
static const T ATANH_HALF_LN2[] = {0x1.62e42fefa39efp-2};
static const T ATANH_POLY[] = {0x1.55555555555d1p-2, 0x1.9999999986df4p-3, 0x1.2492492c80244p-3,
                               0x1.c71c6e6664469p-4, 0x1.745d83b23fe3fp-4, 0x1.3b0afba48bbb3p-4,
                               0x1.1189822127afep-4, 0x1.d8e699c71e8adp-5, 0x1.ead6ee38b8da7p-5,
                               0x1.d1ec9a1efc117p-7, 0x1.2a83067d5ae6fp-3, -0x1.3b800e3491b2bp-3,
                               0x1.cdce30ea9e137p-3};
#endif

/** float32: at most 0.97 ulp, at 0x1.68c278p-1.
 *  float64: 1.22 ulp is the worst found, at -0x1.692ef0d4b1924p-1. */
WK_INLINE vec vatanh(vec x) {
    vec size = vabs(x), gap = 1 - size;
    bits offset = (bits)gap - (bits)splat(1.1875); // m runs from here to twice this
    vec m = (vec)((bits)gap - log_top_bits(offset));

    mask far = vgt(size, splat(0.5));
    vec s = vselect(far, ((1 - m) + size) / ((1 + m) + size), size), s2 = s * s;
    vec minus_k = vselect(far, log_top_field(offset), splat(0));
    vec series = vfma(s * s2, estrin(s2, s2 * s2, ATANH_POLY, WK_COUNT_OF(ATANH_POLY)), s);
    vec result = vfma(minus_k, splat(-ATANH_HALF_LN2[0]), series);

    mask outside = vge(size, splat(1));
    if (WK_UNLIKELY(vany(outside))) result = vselect(outside, -log_at_edges(gap), result);
    return vxor(result, vsign_bit(x));
}
