/** e^x - 1, on the reduction of vmath/exp.h. Constants: tools/fit/expm1.sollya. */
#pragma once

#include "vmath/exp.h"

// 2^(j/8) = EXP_POWERS[j] e^EXPM1_TAILS[j], and e^r = 1 + r + r^2 EXPM1_POLY(r). Below
// EXPM1_LOWEST the result is -1, and up to EXPM1_MODERATE it is exact to take 1 from e^x.
#if WK_T_BITS == 32
static const T EXPM1_TAILS[] = {0,
                                -0x1.9c0c2p-27f,
                                0x1.125p-25f,
                                -0x1.0a355p-25f,
                                0x1.26056p-26f,
                                0x1.67a1dp-28f,
                                -0x1.f9c3p-27f,
                                -0x1.a5218p-28f};
static const T EXPM1_POLY[] = {0x1p-1f, 0x1.555c26p-3f, 0x1.555b1ap-5f};
#define EXPM1_LOWEST (-20)
#define EXPM1_MODERATE 16
#else
static const T EXPM1_TAILS[] = {0,
                                -0x1.01b16p-55,
                                0x1.34d75p-55,
                                0x1.690cfp-56,
                                -0x1.3b3fp-54,
                                0x1.db73p-55,
                                0x1.c1a78p-55,
                                0x1.4a386p-56};
static const T EXPM1_POLY[] = {0x1p-1,
                               0x1.55555555555cfp-3,
                               0x1.55555555555c1p-5,
                               0x1.1111110b15be9p-7,
                               0x1.6c16c163f90c6p-10,
                               0x1.a01f5b8dead9p-13,
                               0x1.a01fa364d57dfp-16};
#define EXPM1_LOWEST (-40)
#define EXPM1_MODERATE 36
#endif

/** e^x - 1 from EXPM1_LOWEST to EXPM1_MODERATE. A zero loses its sign. */
WK_INLINE vec expm1_moderate(vec x) {
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec r_high = vfma(k, splat(-EXP_LN2[0]), x); // exact
    vec r_low = vfma(k, splat(-EXP_LN2[1]), vlookup(EXPM1_TAILS, 8, (bits)rounded));
    vec r = r_high + r_low, r2 = r * r;
    vec rest = vfma(r2, estrin(r, r2, EXPM1_POLY, WK_COUNT_OF(EXPM1_POLY)), r_low);

    // The result is power (1 + r_high + rest) - 1, whose leading terms may cancel.
    vec power = exp_power((bits)rounded);
    vec high = vfma(power, r_high, power) - 1;
    vec low = vfma(power, r_high, power - (high + 1));
    return high + vfma(power, rest, low);
}

/** e^x - 1 above EXPM1_MODERATE, where the 1 only sways the rounding. */
WK_INLINE vec expm1_large(vec x) {
    x = vclamp(x, splat(EXPM1_MODERATE), splat(EXP_HIGHEST));
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    vec scaled_one = 1 / exp_power((bits)vmin(splat(EXP_ROUNDER + 100), rounded));
    return vscale_eighths(vfma(power, exp_excess(x, k, (bits)rounded) - scaled_one, power), k);
}

/** float32: at most 0.88 ulp, at 0x1.e7486cp+4.
 *  float64: 0.75 ulp is the worst found, at -0x1.6a69b0f13f143p-54. */
WK_INLINE vec vexpm1(vec x) {
    vec result = expm1_moderate(vmax(splat(EXPM1_LOWEST), x));
    mask large = vgt(x, splat(EXPM1_MODERATE));
    if (WK_UNLIKELY(vany(large))) result = vselect(large, expm1_large(x), result);
    return (vec)((bits)result | vsign_bit(x)); // for -0
}
