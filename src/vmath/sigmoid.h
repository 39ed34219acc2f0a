/** The logistic function 1 / (1 + e^-x), on the reduction of vmath/exp.h.
 *  Constants: tools/fit/exp.sollya. */
#pragma once

#include "vmath/exp.h"

// Both sides of the fraction are scaled by SIGMOID_ONE = 2^-SIGMOID_SHIFT, so that e^-x is still
// finite where the result is subnormal. From SIGMOID_HIGHEST on the result is 1.
#if WK_T_BITS == 32
#define SIGMOID_SHIFT 60
#define SIGMOID_ONE 0x1p-60f
#define SIGMOID_HIGHEST 20
#else
#define SIGMOID_SHIFT 500
#define SIGMOID_ONE 0x1p-500
#define SIGMOID_HIGHEST 40
#endif

#if WK_T_HALF
/** a + b + b excess. Two roundings do no harm in a 16-bit result. */
WK_INLINE vec sigmoid_sum(vec a, vec b, vec excess) { return vfma(b, excess, a + b); }
#else
/** a + b + b excess, rounded only once, since each rounding costs up to 1 ulp of the quotient. */
WK_INLINE vec sigmoid_sum(vec a, vec b, vec excess) {
    twofold sum = exact_sum_ordered(vmax(a, b), vmin(a, b));
    return sum.high + vfma(b, excess, sum.low);
}
#endif

/** float32: at most 1.81 ulp, at -0x1.8f4322p+3.
 *  float64: 1.53 ulp is the worst found, at -0x1.f29e8f428dd4ep+0. */
WK_INLINE vec vsigmoid(vec x) {
    x = vclamp(x, splat(EXP_LOWEST), splat(SIGMOID_HIGHEST));
    vec rounded = vfma(x, splat(-EXP_LOG2_E[0]), splat(EXP_ROUNDER - SIGMOID_SHIFT));
    vec k = rounded - (EXP_ROUNDER - SIGMOID_SHIFT);
    vec one = splat(SIGMOID_ONE);
    vec sum = sigmoid_sum(one, exp_power((bits)rounded), exp_excess(-x, k, (bits)rounded));
    // A quotient that underflows to zero takes three times as long as one of zero.
    return vmin(one, x - EXP_LOWEST) / sum;
}
