/** Tangent. */
#pragma once

#include "vmath/angle.h"
#include "vmath/rough_inverse.h"

// From tools/fit/tan.sollya.
#if WK_T_BITS == 32
static const T TAN_NUMERATOR[] = {0x1.c835b4p-4f, -0x1.1a2b5cp-10f};
static const T TAN_DENOMINATOR[] = {0x1.c762c2p-2f, -0x1.05d36ep-6f};
#else
static const T TAN_NUMERATOR[] = {0x1.112b030091af9p-3, -0x1.c0e564fa80cfap-9,
                                  0x1.2ba58037e4d85p-16};
static const T TAN_DENOMINATOR[] = {0x1.ddead6d59e2d2p-2, -0x1.a4789ddf6883dp-6,
                                    0x1.46f295c167fd4p-12, -0x1.0b6e2b84e9092p-21};
#endif

/** tan r = (r - r^3 N(r^2)) / (1 - r^2 D(r^2)) for the reduced angle r, and odd quadrants take
 *  minus the reciprocal. Both sides keep their rounding errors, which then correct the quotient. */
WK_INLINE vec tan_of_reduced(reduced_angle angle) {
    vec r = angle.rest, square = r * r, cube = r * square;

    vec tail = vfma(cube, horner(square, TAN_NUMERATOR, WK_COUNT_OF(TAN_NUMERATOR)), angle.excess);
    vec sine = r - tail, sine_low = (r - sine) - tail;

    // The excess moves both sides. Its weight here gives the quotient the right slope at pi/4,
    // where that matters most.
    vec higher = horner(square, TAN_DENOMINATOR + 1, WK_COUNT_OF(TAN_DENOMINATOR) - 1);
    vec slope = vfma(r, splat(TAN_DENOMINATOR[0]), vfma(cube, higher, angle.excess * (T)-0.6));
    vec cosine = vfma(-r, slope, splat(1)), cosine_low = vfma(-r, slope, 1 - cosine);

    mask odd = vhas_bit(angle.quadrant, 0);
    twofold above = {vselect(odd, cosine, sine), vselect(odd, cosine_low, sine_low)};
    twofold below = {vselect(odd, sine, cosine), vselect(odd, sine_low, cosine_low)};
    vec quotient = above.high / below.high;
    vec excess = vfma(quotient, below.high, -above.high) + vfma(quotient, below.low, -above.low);
    return vxor(vfma(-excess, rough_inverse(below.high, 1), quotient),
                angle.quadrant << (WK_T_BITS - 1));
}

/** float32: at most 0.99 ulp, at 0x1.3f2d9ep+115.
 *  float64: 1.02 ulp is the worst found, at -0x1.5fdee25b0a458p+14.
 *  Coefficients: tools/fit/tan.sollya. */
WK_INLINE vec vtan(vec x) {
    return patch_large_angles(tan_of_reduced(reduce_angle(x, 0)), x, 0, tan_of_reduced);
}
