/** The logistic function 1 / (1 + e^-x), on the reduction of vmath/exp.h. */
#pragma once

#include "vmath/exp.h"

// Both sides of the fraction are scaled by SIGMOID_ONE = 2^-SIGMOID_SHIFT, so that e^-x is still
// finite where the result is subnormal. Outside the two bounds the result is 0 or 1.
#if WK_T_BITS == 32
#define SIGMOID_SHIFT 60
#define SIGMOID_ONE 0x1p-60f
#define SIGMOID_LOWEST (-128)
#define SIGMOID_HIGHEST 20
#else
#define SIGMOID_SHIFT 500
#define SIGMOID_ONE 0x1p-500
#define SIGMOID_LOWEST (-1000)
#define SIGMOID_HIGHEST 40
#endif

/** Within the limit of tools/accuracy for sigmoid. */
WK_INLINE vec vsigmoid(vec x) {
    vec y = -vclamp(x, splat(SIGMOID_LOWEST), splat(SIGMOID_HIGHEST));
    vec rounded = vfma(y, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER - SIGMOID_SHIFT));
    vec k = rounded - (EXP_ROUNDER - SIGMOID_SHIFT);
    vec power = exp_power((bits)rounded), one = splat(SIGMOID_ONE);

    // Rounding the denominator costs up to 1 ulp of the result, so that must happen only once.
    twofold sum = exact_sum_ordered(vmax(one, power), vmin(one, power));
    return one / (sum.high + vfma(power, exp_excess(y, k, (bits)rounded), sum.low));
}
