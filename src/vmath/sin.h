/** Sine and cosine. */
#pragma once

#include "vmath/angle.h"

// From tools/fit/sin.sollya.
#if WK_T_BITS == 32
static const T SIN_POLY[] = {0x1.55554p-3f, -0x1.110534p-7f, 0x1.9896a6p-13f};
static const T COS_POLY[] = {0x1.555546p-5f, -0x1.6c09d2p-10f, 0x1.9943a8p-16f};
static const T SIN_HALF_TURN_POLY[] = {-0x1.55554ep-3f, 0x1.110f2ep-7f, -0x1.9f80f6p-13f,
                                       0x1.5eb68p-19f};
#else
static const T SIN_POLY[] = {0x1.5555555555548p-3,  -0x1.111111110f751p-7, 0x1.a01a019befb93p-13,
                             -0x1.71de355c5f14p-19, 0x1.ae5e52092adc7p-26, -0x1.5d8d6e1091e0bp-33};
static const T COS_POLY[] = {0x1.555555555554bp-5,  -0x1.6c16c16c1500cp-10,
                             0x1.a01a019c8d949p-16, -0x1.27e4f7f008783p-22,
                             0x1.1ee9da88f4795p-29, -0x1.8fa5c165deabdp-37};
#endif

/** The sine of a reduced angle. Even quadrants need sin r = r - r^3 S(r^2), and odd ones
 *  cos r = 1 - r (r/2 - r^3 C(r^2)). The two have one shape, so each lane picks its coefficients
 *  and a single polynomial serves both. */
WK_INLINE vec sin_of_reduced(reduced_angle angle) {
    enum { TERMS = WK_COUNT_OF(SIN_POLY) };
    mask odd = vhas_bit(angle.quadrant, 0);
    vec r = angle.rest, square = r * r;
    vec poly = vselect(odd, splat(COS_POLY[TERMS - 1]), splat(SIN_POLY[TERMS - 1]));
    WK_UNROLL
    for (int i = TERMS - 2; i >= 0; i--)
        poly = vfma(poly, square, vselect(odd, splat(COS_POLY[i]), splat(SIN_POLY[i])));

    vec tail = vfma(r * square, poly, angle.excess);
    vec inner = vfma(r, vselect(odd, splat(0.5), splat(1)), -tail);
    vec size = vselect(odd, vfma(-r, inner, splat(1)), inner);
    return vxor(size, angle.quadrant << (WK_T_BITS - 2) & SIGN_BIT);
}

#if WK_T_HALF
/** sin(x + quarter_turns pi/2) for a result that is rounded to 16 bits, which can do with one
 *  polynomial over a whole half turn and no compensation. Every float16 and bfloat16 gives the
 *  result that the float32 function rounds to. */
WK_INLINE vec sin_shifted(vec x, int quarter_turns) {
    vec over_pi = splat(ANGLE_TWO_OVER_PI / 2);
    vec rounded =
        quarter_turns ? vfma(x, over_pi, splat(0.5)) + ROUNDER : vfma(x, over_pi, splat(ROUNDER));
    vec k = rounded - ROUNDER - (T)quarter_turns / 2;
    vec r = vfma(k, splat(-2 * ANGLE_HALF_PI[1]), vfma(k, splat(-2 * ANGLE_HALF_PI[0]), x));
    vec square = r * r;
    vec cube = vfma(r, square, splat(0)); // never -0, which would turn sin(-0) into +0
    vec size = vfma(cube, horner(square, SIN_HALF_TURN_POLY, WK_COUNT_OF(SIN_HALF_TURN_POLY)), r);
    return vxor(size, (bits)rounded << 31);
}

#else
WK_INLINE vec sin_shifted(vec x, int quarter_turns) {
    return sin_of_reduced(reduce_angle(x, quarter_turns));
}
#endif

/** float32: at most 0.91 ulp, at 0x1.3a1898p+59.
 *  float64: 0.85 ulp is the worst found, at 0x1.f19adea232d8ap+15.
 *  Coefficients: tools/fit/sin.sollya. */
WK_INLINE vec vsin(vec x) { return patch_large_angles(sin_shifted(x, 0), x, 0, sin_of_reduced); }

/** cos x = sin(x + pi/2).
 *  float32: at most 0.90 ulp, at 0x1.b7cc8ep+4.
 *  float64: 0.87 ulp is the worst found, at -0x1.9708a064890bap-1.
 *  Coefficients: tools/fit/sin.sollya. */
WK_INLINE vec vcos(vec x) { return patch_large_angles(sin_shifted(x, 1), x, 1, sin_of_reduced); }
