/** The hyperbolic tangent. */
#pragma once

#include "vmath/expm1.h"

#if WK_T_BITS == 32
static const T TANH_CENTRES[] = {
    0x1.cfb29ep-1f, 0x1.8269bp0f, 0x1.3521c2p1f, 0x1.cfb2c8p1f, 0x1.5bc00ap2f, 0x1.f70406p2f, 0,
    0x1.cfb2a2p-2f};
static const T TANH_C0[] = {
    0x1.702656p-1f, 0x1.d04cfp-1f, 0x1.f7e35ap-1f, 0x1.ff4516p-1f, 0x1.fffbp-1f, 0x1.fffff6p-1f, 0,
    0x1.b2675ap-2f};
static const T TANH_C1[] = {0x1.ee91c2p-2f,  0x1.6bd206p-3f,  0x1.018668p-5f, 0x1.758fbcp-9f,
                            0x1.3ff0e2p-14f, 0x1.3fee1ap-21f, 0x1p0f,         0x1.a3dbaep-1f};
static const T TANH_C2[] = {-0x1.639e24p-2f,  -0x1.49ecf2p-3f,  -0x1.fae094p-6f,  -0x1.7509bcp-9f,
                            -0x1.40a362p-14f, -0x1.40a994p-21f, -0x1.236554p-23f, -0x1.6439fcp-2f};
static const T TANH_C3[] = {0x1.6b64d2p-4f,  0x1.63d49cp-4f,  0x1.4726e6p-6f,  0x1.eff67ep-10f,
                            0x1.ab8d5cp-15f, 0x1.abe2dep-22f, -0x1.55531ep-2f, -0x1.019742p-3f};
static const T TANH_C4[] = {0x1.aa6e94p-5f,   -0x1.9b0f32p-6f,  -0x1.3270ep-7f,   -0x1.ec8738p-11f,
                            -0x1.9fc796p-16f, -0x1.9fd27ap-23f, -0x1.6ca0e6p-13f, 0x1.5ac21cp-3f};
static const T TANH_C5[] = {-0x1.ccd8fcp-5f, -0x1.28e298p-9f, 0x1.a998a4p-9f, 0x1.859cc8p-12f,
                            0x1.4cad9p-17f,  0x1.4ae87cp-24f, 0x1.145e18p-3f, -0x1.647b12p-7f};
static const T TANH_C6[] = {0x1.c28dbcp-7f,   0x1.cb136p-8f,    -0x1.712a1p-11f, -0x1.090756p-13f,
                            -0x1.14c5f2p-18f, -0x1.155b2ep-25f, -0x1.d797dp-8f,  -0x1.e24656p-5f};
static const T TANH_C7[] = {0x1.2ddcbap-7f,  -0x1.fb8bb2p-9f, 0x1.53281ep-19f, 0x1.1e354cp-15f,
                            0x1.3aad54p-20f, 0x1.430646p-27f, -0x1.4c1a74p-5f, 0x1.e98f3ap-9f};

/** One polynomial for each of eight pieces of |x|. Tables: tools/fit/tanh.sollya.
 *  Within the limit of tools/accuracy for tanh. */
WK_INLINE vec vtanh(vec x) {
    vec size = vmin(splat(9.03125f), vabs(x)); // from here on the result is 1
    bits piece = (bits)vfma(size, splat(1.65625f), splat(1)) >> (FRACTION_BITS - 1);
    vec t = size - vlookup(TANH_CENTRES, 8, piece);

    vec curve = vfma(vlookup(TANH_C7, 8, piece), t, vlookup(TANH_C6, 8, piece));
    curve = vfma(curve, t, vlookup(TANH_C5, 8, piece));
    curve = vfma(curve, t, vlookup(TANH_C4, 8, piece));
    curve = vfma(curve, t, vlookup(TANH_C3, 8, piece));
    curve = vfma(curve, t, vlookup(TANH_C2, 8, piece));
    // Horner's rule would round the slope, which near zero is half an ulp of the result.
    vec rise = vfma(vlookup(TANH_C1, 8, piece), t, curve * (t * t));
    return vxor(vlookup(TANH_C0, 8, piece) + rise, vsign_bit(x));
}

#else
/** tanh |x| = -m / (2 + m), where m = e^(-2 |x|) - 1.
 *  Within the limit of tools/accuracy for tanh. */
WK_INLINE vec vtanh(vec x) {
    vec m = expm1_moderate(vmax(splat(EXPM1_LOWEST), vabs(x) * -2));
    vec q = m / (-2 - m);

    // One Newton step takes out the rounding of 2 + m, whose reciprocal is (1 + q) / 2.
    vec residual = vfma(q, m, m + (q + q));
    return vcopysign(vfma(residual, vfma(q, splat(-0.5), splat(-0.5)), q), x);
}
#endif
