/** e^x and 2^x, and the argument reduction that other functions borrow from them.
 *
 *  e^x = 2^k e^r, where k is a multiple of 1/8 and r = x - k ln 2 lies within ln 2 / 16 of zero.
 *  The eight powers 2^(j/8) come from a table. Constants: tools/fit/exp.sollya. */
#pragma once

#include "vmath/common.h"

// 2^(j/8) e^r = EXP_POWERS[j] (1 + EXP_OFFSETS[j] + r EXP_POLY(r)), and 2^r has EXP2_POLY.
// At EXP_LOWEST and EXP_HIGHEST, e^x is zero and infinite, and k is within vscale_eighths' range.
#if WK_T_BITS == 32
static const T EXP_LOG2_E[] = {0x1.715476p0f};
static const T EXP_LN2[] = {0x1.62e43p-1f, -0x1.05c61p-29f};
static const T EXP_POWERS[] = {0x1p0f,        0x1.172b84p0f, 0x1.306fep0f,  0x1.4bfdaep0f,
                               0x1.6a09e6p0f, 0x1.8ace54p0f, 0x1.ae89fap0f, 0x1.d5818ep0f};
static const T EXP_POWERS_LESS_INDEX[] = {0x1p0f,         0x1.f72b84p-1f, 0x1.f06fep-1f,
                                          0x1.ebfdaep-1f, 0x1.ea09e6p-1f, 0x1.eace54p-1f,
                                          0x1.ee89fap-1f, 0x1.f5818ep-1f};
static const T EXP_OFFSETS[] = {-0x1.3cc88p-26f, -0x1.05675p-25f, 0x1.cfafp-27f,  -0x1.a8999p-25f,
                                -0x1.6c326p-30f, -0x1.c5c02p-27f, -0x1.1cd5p-25f, -0x1.a610ep-26f};
static const T EXP_POLY[] = {0x1p0f, 0x1.000a46p-1f, 0x1.555cbap-3f};
static const T EXP2_POLY[] = {0x1.62e43p-1f, 0x1.ec0f9ep-3f, 0x1.c6b92ep-5f};
#define EXP_LOWEST (-105)
#define EXP_HIGHEST 90
#else
static const T EXP_LOG2_E[] = {0x1.71547652b82fep0};
static const T EXP_LN2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const T EXP_POWERS[] = {0x1p0,
                               0x1.172b83c7d517bp0,
                               0x1.306fe0a31b715p0,
                               0x1.4bfdad5362a27p0,
                               0x1.6a09e667f3bcdp0,
                               0x1.8ace5422aa0dbp0,
                               0x1.ae89f995ad3adp0,
                               0x1.d5818dcfba487p0};
static const T EXP_POWERS_LESS_INDEX[] = {0x1p0,
                                          0x1.f72b83c7d517bp-1,
                                          0x1.f06fe0a31b715p-1,
                                          0x1.ebfdad5362a27p-1,
                                          0x1.ea09e667f3bcdp-1,
                                          0x1.eace5422aa0dbp-1,
                                          0x1.ee89f995ad3adp-1,
                                          0x1.f5818dcfba487p-1};
static const T EXP_OFFSETS[] = {-0x1.64b0bp-59, -0x1.17fc7p-55, 0x1.1e8c5p-55, 0x1.3c76dp-56,
                                -0x1.46648p-54, 0x1.c527fp-55,  0x1.ab5c7p-55, 0x1.1da24p-56};
static const T EXP_POLY[] = {0x1p0,
                             0x1.0000000000173p-1,
                             0x1.5555555555624p-3,
                             0x1.5555554645d3p-5,
                             0x1.111111091e667p-7,
                             0x1.6c1d03acacebp-10,
                             0x1.a0200971cbc9cp-13};
static const T EXP2_POLY[] = {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c858p-3,  0x1.c6b08d704b5d6p-5,
                              0x1.3b2ab6edbc212p-7, 0x1.5d87fe2a001cbp-10, 0x1.430ea0afb1089p-13,
                              0x1.ffe51ee9dbeaep-17};
#define EXP_LOWEST (-746)
#define EXP_HIGHEST 711
#endif

enum { EXP_TERMS = WK_COUNT_OF(EXP_POLY) };

/** Adding this rounds a number to a multiple of 1/8, and counts the eighths in the low bits. */
#define EXP_ROUNDER (ROUNDER / 8)

/** 2^floor(k) EXP_POWERS[8 k mod 8], if that is normal, from the bits of EXP_ROUNDER + k. */
WK_INLINE vec exp_power(bits eighths) {
    // The shift adds the whole of k to the exponent, and the table takes the index off again.
    return (vec)((bits)vlookup(EXP_POWERS_LESS_INDEX, 8, eighths) +
                 (eighths << (FRACTION_BITS - 3)));
}

/** The p for which e^x = 2^floor(k) EXP_POWERS[8 k mod 8] (1 + p). */
WK_INLINE vec exp_excess(vec x, vec k, bits eighths) {
    vec r = vfma(k, splat(-EXP_LN2[1]), vfma(k, splat(-EXP_LN2[0]), x));
    return vfma(r, horner(r, EXP_POLY, EXP_TERMS), vlookup(EXP_OFFSETS, 8, eighths));
}

/** float32: at most 0.91 ulp, at -0x1.5d90d2p+6.
 *  float64: 0.78 ulp is the worst found, at -0x1.627b0ce7dabfcp+9. */
WK_INLINE vec vexp(vec x) {
    x = vclamp(x, splat(EXP_LOWEST), splat(EXP_HIGHEST));
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    return vscale_eighths(vfma(power, exp_excess(x, k, (bits)rounded), power), k);
}

/** float32: at most 0.90 ulp, at -0x1.f8049p+6.
 *  float64: 0.76 ulp is the worst found, at -0x1.ff0795efbf74ep+9. */
WK_INLINE vec vexp2(vec x) {
    x = vclamp(x, splat(-(EXPONENT_BIAS + FRACTION_BITS + 2)), splat(EXPONENT_BIAS + 1));
    vec rounded = x + EXP_ROUNDER;
    vec k = rounded - EXP_ROUNDER;
    vec r = x - k;
    // Only float64's polynomial is long enough to gain from a shorter chain.
    vec slope =
        EXP_TERMS > 4 ? estrin(r, r * r, EXP2_POLY, EXP_TERMS) : horner(r, EXP2_POLY, EXP_TERMS);
    vec excess = vfma(r, slope, vlookup(EXP_OFFSETS, 8, (bits)rounded));
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    return vscale_eighths(vfma(power, excess, power), k);
}
