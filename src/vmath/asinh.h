/** asinh |x| = log(|x| + sqrt(x^2 + 1)), on the core of vmath/log.h.
 *  Constants: tools/fit/log.sollya. */
#pragma once

#include "vmath/log.h"
#include "vmath/pieces.h"

// Below this, x is the nearest number to asinh x.
#if WK_T_BITS == 32
#define ASINH_TINY 0x1p-12f
#else
#define ASINH_TINY 0x1p-26
#endif

/** For ASINH_TINY <= x < 2 LOG_HUGE. `excess` is added to the exponent of the log's argument. */
WK_INLINE vec asinh_scaled(vec x, vec excess) {
    vec root = vsqrt(vfma(x, x, splat(1)));
    vec u = x + root;

    // One Newton step on u^2 - 2 x u - 1 = 0 recovers all three roundings; only the last operation
    // of the residual is inexact. Negating the bits of the root gives 1 / (2 root) to 12.5%, and
    // far better near x = 0, where the step matters most.
    vec above_one = u - 1;
    vec residual = vfma(u, (x + x) - above_one, -above_one);
    vec half_reciprocal = (vec)((bits)splat(1) + (bits)splat(0.5) - (bits)root);
    return log_corrected(u, residual * half_reciprocal, excess);
}

/** For any x. */
WK_INLINE vec asinh_by_log(vec x) {
    vec size = vabs(x), result;
    if (WK_LIKELY(!vany(vgt(size, splat(LOG_HUGE))))) {
        result = asinh_scaled(size, LOG_NO_EXCESS);
    } else {
        log_shrunk shrunk = log_shrink(size);
        result = asinh_scaled(shrunk.rest, shrunk.excess);
    }
    return vselect(vge(size, splat(ASINH_TINY)), vxor(result, vsign_bit(x)), x);
}

#if WK_T_BITS == 32
// clang-format off
static const T ASINH_PIECES[] = {
    0x1.333316p0f, 0x1.ffffb8p0f, 0x1.999936p1f, 0x1.33331cp2f, // centres
    0x1.ccccbcp2f, 0x1.4cccc4p3f, 0, 0x1.333142p-1f,
    0x1.0416bep0f, 0x1.7191f8p0f, 0x1.e13e82p0f, 0x1.22df52p1f, // 1
    0x1.56049cp1f, 0x1.84c4cep1f, 0, 0x1.233b5ap-1f,
    0x1.47c652p-1f, 0x1.c9f29p-2f, 0x1.316f44p-2f, 0x1.a1b2e2p-3f, // t
    0x1.19bd7cp-3f, 0x1.8809c6p-4f, 0x1p0f, 0x1.b70a0cp-1f,
    -0x1.42669cp-3f, -0x1.6e5bbcp-4f, -0x1.5bd3c4p-5f, -0x1.4d9a02p-6f, // t^2
    -0x1.331f0cp-7f, -0x1.2ace2ep-8f, -0x1.0514bap-20f, -0x1.8361dcp-3f,
    0x1.14039p-5f, 0x1.55eec4p-6f, 0x1.f65808p-8f, 0x1.5b8d84p-9f, // t^3
    0x1.ba15aap-11f, 0x1.2e40fp-12f, -0x1.553ce8p-3f, -0x1.6282e6p-6f,
    0x1.9b34cep-11f, -0x1.2536a6p-8f, -0x1.80f2aep-10f, -0x1.8e4caap-12f, // t^4
    -0x1.620b0ap-14f, -0x1.564706p-16f, -0x1.830756p-11f, 0x1.dd6982p-5f,
    -0x1.bc0fc2p-8f, 0x1.497c36p-11f, 0x1.2461ap-12f, 0x1.d743c8p-15f, // t^5
    0x1.2b42p-17f, 0x1.9bfcd4p-20f, 0x1.48e11cp-4f, -0x1.d9553ep-6f,
    0x1.41dd2ap-8f, 0x1.04fe7ap-13f, -0x1.a1bb92p-15f, -0x1.13ccbap-17f, // t^6
    -0x1.1550c8p-20f, -0x1.082142p-23f, -0x1.2d9346p-6f, -0x1.0196ccp-8f,
    -0x1.ff2488p-10f, -0x1.4222aap-13f, 0x1.c784b4p-18f, 0x1.979476p-20f, // t^7
    0x1.f53b3cp-24f, 0x1.44677ap-27f, -0x1.1f7d46p-6f, 0x1.035fe4p-6f,
};
// clang-format on

/** Below 12, polynomials need neither the root nor the logarithm. */
WK_INLINE vec asinh_by_pieces(vec x) {
    return vxor(pieces_at(vabs(x), ASINH_PIECES, 1.25f), vsign_bit(x));
}

/** Table: tools/fit/asinh.sollya.
 *  float32: at most 0.83 ulp, at 0x1.99df84p-1. */
WK_INLINE vec vasinh(vec x) {
    mask far = vge(vabs(x), splat(11.99f));
    if (WK_LIKELY(!vany(far))) return asinh_by_pieces(x);
    vec result = asinh_by_log(x);
    return vany((mask)~far) ? vselect(far, result, asinh_by_pieces(x)) : result;
}

#else
/** float64: 0.78 ulp is the worst found, at -0x1.0222c58a01403p-4. */
WK_INLINE vec vasinh(vec x) { return asinh_by_log(x); }
#endif
