/** sinh and cosh. With |x| = k ln 2 + r for a whole k, and b = 2^(1 - 2k),
 *
 *      sinh |x| = 2^(k - 2) ((2 - b) cosh r + (2 + b) sinh r)
 *      cosh  x  = 2^(k - 2) ((2 + b) cosh r + (2 - b) sinh r)
 *
 *  which needs no division and no second case near zero. The first factor is finite for as long as
 *  the result is. Polynomials: tools/fit/sinh.sollya. */
#pragma once

#include "vmath/exp.h"

// cosh r = 1 + r^2 SINH_EVEN(r^2) and sinh r = r + r^3 SINH_ODD(r^2).
#if WK_T_BITS == 32
static const T SINH_EVEN[] = {0x1p-1f, 0x1.5554e4p-5f, 0x1.6d5168p-10f};
static const T SINH_ODD[] = {0x1.555556p-3f, 0x1.110fe2p-7f, 0x1.a28f22p-13f};
#define SINH_OVERFLOW 89.5f
#else
static const T SINH_EVEN[] = {0x1.000000000000cp-1, 0x1.555555554fddbp-5, 0x1.6c16c18616151p-10,
                              0x1.a0199587605e3p-16, 0x1.28b12dab31a9cp-22};
static const T SINH_ODD[] = {0x1.5555555555559p-3, 0x1.111111110f643p-7, 0x1.a01a01b00f3cp-13,
                             0x1.71ddf7e925402p-19, 0x1.af5f7b0c632dbp-26};
#define SINH_OVERFLOW 710.5
#endif

/** Adding this rounds to a whole k, and leaves the exponent field of 2^(k - 2) in the low bits. */
#define SINH_ROUNDER (ROUNDER + (EXPONENT_BIAS - 2))

#if WK_T_HALF
// These results have 13 bits or more to spare, which allows a shorter way. Both functions are
// within 0.501 ulp on every float16 and bfloat16.
static const T SINH_EXPM1[] = {0x1p0f, 0x1.fffe6p-2f, 0x1.555456p-3f, 0x1.570a72p-5f,
                               0x1.125f3ep-7f};

/** (e^|x| - 1) / 4, which is finite. */
WK_INLINE vec sinh_quarter_expm1(vec x) {
    vec size = vmin(splat(SINH_OVERFLOW), vabs(x));
    vec rounded = vfma(size, splat(EXP_LOG2_E[0]), splat(SINH_ROUNDER));
    vec r = vfma(rounded - SINH_ROUNDER, splat(-EXP_LN2[0]), size);
    vec scale = (vec)((bits)rounded << FRACTION_BITS);
    return vfma(scale * r, horner(r, SINH_EXPM1, WK_COUNT_OF(SINH_EXPM1)), scale - 0.25f);
}

WK_INLINE vec vsinh(vec x) {
    vec h = sinh_quarter_expm1(x);
    return vxor(h * vfma(h / (h + 0.25f), splat(-2), splat(4)), vsign_bit(x));
}

WK_INLINE vec vcosh(vec x) {
    vec h = sinh_quarter_expm1(x);
    return vfma(h + h, h / (h + 0.25f), splat(1));
}

#else
/** The terms of the formulas above. r_high is exact, and r is r_high - k EXP_LN2[1]. */
typedef struct {
    vec k, r_high, r, b, scale;
} sinh_parts;

WK_INLINE sinh_parts sinh_split(vec x) {
    vec size = vmin(splat(SINH_OVERFLOW), vabs(x));
    vec rounded = vfma(size, splat(EXP_LOG2_E[0]), splat(SINH_ROUNDER));
    vec k = rounded - SINH_ROUNDER;
    vec r_high = vfma(k, splat(-EXP_LN2[0]), size);

    // b has long ceased to count when k reaches 40, and must not underflow.
    bits twice_k = (bits)vmin(splat(SINH_ROUNDER + 40), rounded) << (FRACTION_BITS + 1);
    bits two = (bits)splat(2) + ((bits)splat(SINH_ROUNDER) << (FRACTION_BITS + 1));
    return (sinh_parts){k, r_high, vfma(k, splat(-EXP_LN2[1]), r_high), (vec)(two - twice_k),
                        (vec)((bits)rounded << FRACTION_BITS)};
}

/** even (cosh r - 1) + odd sinh r + low, where odd is near 2 unless k is small. */
WK_INLINE vec sinh_rise(sinh_parts parts, vec even, vec odd, vec low) {
    vec r2 = parts.r * parts.r;
    vec curve = vfma(odd * parts.r, horner(r2, SINH_ODD, WK_COUNT_OF(SINH_ODD)),
                     even * horner(r2, SINH_EVEN, WK_COUNT_OF(SINH_EVEN)));
    low = vfma(parts.k, splat(-2 * EXP_LN2[1]), low); // what r_high leaves out
    return vfma(odd, parts.r_high, vfma(r2, curve, low));
}

/** float32: at most 0.96 ulp, at 0x1.e810f8p+1.
 *  float64: 1.02 ulp is the worst found, at 0x1.e9ca75f9663bp+1. */
WK_INLINE vec vsinh(vec x) {
    sinh_parts parts = sinh_split(x);
    // The part of b that 2 + b loses is missing from both factors: it counts as -odd.low e^-r.
    twofold odd = exact_sum_ordered(splat(2), parts.b);
    vec even = 4 - odd.high;
    vec sum = even + sinh_rise(parts, even, odd.high, vfma(odd.low, parts.r, -odd.low));
    return vxor(sum * parts.scale, vsign_bit(x));
}

/** float32: at most 0.97 ulp, at 0x1.e91746p+1.
 *  float64: 1.07 ulp is the worst found, at -0x1.25e5d5a8ee51cp+4. */
WK_INLINE vec vcosh(vec x) {
    sinh_parts parts = sinh_split(x);
    return (2 + sinh_rise(parts, 2 + parts.b, 2 - parts.b, parts.b)) * parts.scale;
}
#endif
