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

/** (e^|x| + sign e^-|x|) / 2, for a constant sign of 1 or -1. */
WK_INLINE vec sinh_or_cosh(vec x, T sign) {
    const T rounder = ROUNDER + (EXPONENT_BIAS - 2); // leaves the exponent field of 2^(k - 2)
    vec size = vmin(splat(SINH_OVERFLOW), vabs(x));
    vec rounded = vfma(size, splat(EXP_LOG2_E[0]), splat(rounder));
    vec k = rounded - rounder;
    vec r_high = vfma(k, splat(-EXP_LN2[0]), size); // exact
    vec r = vfma(k, splat(-EXP_LN2[1]), r_high), r2 = r * r;

    // b has long ceased to count when k reaches 40, and must not underflow.
    bits twice_k = (bits)vmin(splat(rounder + 40), rounded) << (FRACTION_BITS + 1);
    vec b = (vec)((bits)splat(2 * sign) + ((bits)splat(rounder) << (FRACTION_BITS + 1)) - twice_k);
    twofold lead = exact_sum_ordered(splat(2), b);
    vec slope = 2 - b;

    vec curve = vfma(slope * r, horner(r2, SINH_ODD, WK_COUNT_OF(SINH_ODD)),
                     lead.high * horner(r2, SINH_EVEN, WK_COUNT_OF(SINH_EVEN)));
    vec low = vfma(k, splat(-2 * EXP_LN2[1]), lead.low); // what r_high leaves out of slope r
    vec sum = lead.high + vfma(slope, r_high, vfma(r2, curve, low));
    return sum * (vec)((bits)rounded << FRACTION_BITS);
}

/** Within the limit of tools/accuracy for sinh. */
WK_INLINE vec vsinh(vec x) { return vxor(sinh_or_cosh(x, -1), vsign_bit(x)); }

/** Within the limit of tools/accuracy for cosh. */
WK_INLINE vec vcosh(vec x) { return sinh_or_cosh(x, 1); }
