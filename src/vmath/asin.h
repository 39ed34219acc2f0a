/** Inverse sine and cosine.
 *
 *  Both rest on the arc over a chord u of the unit circle, 2 asin(u/2) = u + u^3 P(u^2), for u up
 *  to 1. Up to |x| = 1/2, asin x is half the arc over 2x. From there on, acos |x| is the arc over
 *  sqrt(2 - 2|x|). The smaller of the two chords is always the right one. */
#pragma once

#include "vmath/common.h"
#include "vmath/rough_inverse.h"

// From tools/fit/asin.sollya.
#if WK_T_BITS == 32
static const T ASIN_POLY[] = {0x1.5555c8p-5f, 0x1.330206p-8f, 0x1.747b72p-11f, 0x1.8c415ap-14f,
                              0x1.5959aap-15f};
static const T ASIN_HALF_PI[] = {0x1.921fb6p0f, -0x1.777a5cp-25f};
#else
static const T ASIN_POLY[] = {0x1.555555555539p-5,   0x1.333333336e80fp-8,   0x1.6db6db427a4f8p-11,
                              0x1.f1c72c38fb342p-14, 0x1.6e89f440197a8p-16,  0x1.1c6be1a68770bp-18,
                              0x1.c6fdc1aaa59bcp-21, 0x1.8ec2fca6002c5p-23,  0x1.abcf5cd7f42b6p-26,
                              0x1.3ff4a9908979ep-26, -0x1.09d3283354289p-28, 0x1.056d6c811bcb5p-29};
static const T ASIN_HALF_PI[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54};
#endif

/** Only float64's polynomial is long enough to gain from a shorter chain. */
WK_INLINE vec asin_poly(vec square) {
    if (WK_T_BITS == 32) return horner(square, ASIN_POLY, WK_COUNT_OF(ASIN_POLY));
    return horner_in_pairs(square, square * square, ASIN_POLY, WK_COUNT_OF(ASIN_POLY));
}

/** float32: at most 0.71 ulp, at 0x1.0ed4cap-1.
 *  float64: 0.78 ulp is the worst found, at -0x1.03a0a49af59cdp-1.
 *  Coefficients: tools/fit/asin.sollya. */
WK_INLINE vec vasin(vec x) {
    vec size = vabs(x), twice = size + size, far_square = 2 - twice;
    mask far = vlt(far_square, splat(1));
    vec square = vselect(far, far_square, twice * twice);

    // Far lanes are pi/2 minus an arc. Their u is minus the chord as the subtraction really took
    // it, so that one correction serves the roundings of both the root and the difference.
    vec head = vselect(far, ASIN_HALF_PI[0] - vsqrt(far_square), size);
    vec u = vselect(far, head - ASIN_HALF_PI[0], size);
    vec low = vfma(vfma(-u, u, far_square), rough_inverse(u, 0.5), splat(ASIN_HALF_PI[1]));
    vec tail = vfma(u * square, asin_poly(square), vselect(far, low, splat(0)));
    return vxor(head + tail, vsign_bit(x));
}

/** acos x is pi/2 - asin x near zero, an arc near 1, and pi minus an arc near -1.
 *  float32: at most 0.69 ulp, at 0x1.164fa2p-1.
 *  float64: 0.76 ulp is the worst found, at 0x1.1ea0ad5b5a768p-1.
 *  Coefficients: tools/fit/asin.sollya. */
WK_INLINE vec vacos(vec x) {
    vec size = vabs(x), twice = size + size, far_square = 2 - twice;
    mask far = vlt(far_square, splat(1));
    vec square = vselect(far, far_square, twice * twice);

    // acos x = base - (u + u square P(square)), with u as the subtraction really took it.
    vec base = ASIN_HALF_PI[0] - vselect(far, vcopysign(splat(ASIN_HALF_PI[0]), x), splat(0));
    vec head = base - vselect(far, vxor(vsqrt(far_square), vsign_bit(x) ^ SIGN_BIT), x);
    vec u = base - head;
    vec low = vselect(far, vfma(-u, u, far_square) * rough_inverse(u, 0.5), x - u);
    low = vfma(base, splat(-ASIN_HALF_PI[1] / ASIN_HALF_PI[0]), low);
    return head - vfma(u * square, asin_poly(square), low);
}
