/** The hyperbolic tangent. */
#pragma once

#include "vmath/expm1.h"
#include "vmath/pieces.h"

#if WK_T_BITS == 32
// clang-format off
static const T TANH_PIECES[] = {
    0x1.cfb29ep-1f, 0x1.826a0ap0f, 0x1.3521d2p1f, 0x1.cfb2c8p1f, // centres
    0x1.5bc00ap2f, 0x1.f70406p2f, 0, 0x1.cfb2b8p-2f,
    0x1.702656p-1f, 0x1.d04d1p-1f, 0x1.f7e35cp-1f, 0x1.ff4516p-1f, // 1
    0x1.fffbp-1f, 0x1.fffff6p-1f, 0, 0x1.b2676cp-2f,
    0x1.ee91c2p-2f, 0x1.6bd11ep-3f, 0x1.01862ap-5f, 0x1.758fbcp-9f, // t
    0x1.3ff0e2p-14f, 0x1.3fee1ap-21f, 0x1p0f, 0x1.a3dba6p-1f,
    -0x1.639e24p-2f, -0x1.49ec42p-3f, -0x1.fae012p-6f, -0x1.7509bcp-9f, // t^2
    -0x1.40a362p-14f, -0x1.40a994p-21f, -0x1.236554p-23f, -0x1.6439e4p-2f,
    0x1.6b64d2p-4f, 0x1.63d414p-4f, 0x1.47266ep-6f, 0x1.eff67ep-10f, // t^3
    0x1.ab8d5cp-15f, 0x1.abe2dep-22f, -0x1.55531ep-2f, -0x1.01953cp-3f,
    0x1.aa6e94p-5f, -0x1.9b0662p-6f, -0x1.3270eap-7f, -0x1.ec8738p-11f, // t^4
    -0x1.9fc796p-16f, -0x1.9fd27ap-23f, -0x1.6ca0e6p-13f, 0x1.5aa504p-3f,
    -0x1.ccd8fcp-5f, -0x1.28f6c6p-9f, 0x1.a99e9ep-9f, 0x1.859cc8p-12f, // t^5
    0x1.4cad9p-17f, 0x1.4ae87cp-24f, 0x1.145e18p-3f, -0x1.6efe0ap-7f,
    0x1.c28dbcp-7f, 0x1.ca1dc8p-8f, -0x1.7122bcp-11f, -0x1.090756p-13f, // t^6
    -0x1.14c5f2p-18f, -0x1.155b2ep-25f, -0x1.d797dp-8f, -0x1.d5202p-5f,
    0x1.2ddcbap-7f, -0x1.facf52p-9f, 0x1.3021bap-19f, 0x1.1e354cp-15f, // t^7
    0x1.3aad54p-20f, 0x1.430646p-27f, -0x1.4c1a74p-5f, 0x1.84b0f4p-7f,
};
// clang-format on

/** Table: tools/fit/tanh.sollya.
 *  float32: at most 0.80 ulp, at 0x1.361e6ap-2. */
WK_INLINE vec vtanh(vec x) {
    vec size = vmin(splat(9.03125f), vabs(x)); // from here on the result is 1
    return vxor(pieces_at(size, TANH_PIECES, 1.65625f), vsign_bit(x));
}

#else
/** tanh |x| = -m / (2 + m), where m = e^(-2 |x|) - 1.
 *  float64: 1.62 ulp is the worst found, at 0x1.18ffb63fa0757p-1. */
WK_INLINE vec vtanh(vec x) {
    vec m = expm1_moderate(vmax(splat(EXPM1_LOWEST), vabs(x) * -2));
    vec q = m / (-2 - m);

    // One Newton step takes out the rounding of 2 + m, whose reciprocal is (1 + q) / 2.
    vec residual = vfma(q, m, vfma(q, splat(2), m));
    return vcopysign(vfma(residual, vfma(q, splat(-0.5), splat(-0.5)), q), x);
}
#endif
