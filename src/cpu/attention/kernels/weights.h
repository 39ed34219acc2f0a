/** The arithmetic of a softmax that sees its scores a block at a time. */
#pragma once

#include "vmath/exp.h"

#include <float.h>

// Peaks start from the lowest finite number, so that a score of minus infinity always weighs zero.
// Below MIN_EXPONENT, a weight would be subnormal, or nearly.
#if WK_T_BITS == 32
#define NO_PEAK (-FLT_MAX)
#define MIN_EXPONENT (-87)
#else
#define NO_PEAK (-DBL_MAX)
#define MIN_EXPONENT (-708)
#endif

#define UNSEEN (-(T)__builtin_inf())

/** A mask of minus infinity hides a key even if its score is NaN or infinite. */
WK_INLINE vec masked(vec score, vec addend) {
    return vselect(veq(addend, splat(UNSEEN)), addend, score + addend);
}

/** exp(score - peak) for a score that is no higher, with the error of vexp. Beside the peak's own
 *  weight of 1 a subnormal one is nothing, and many processors are slow on it, so that is zero. */
WK_INLINE vec weight_of(vec score, vec peak) {
    vec x = score - peak;
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec power = exp_power((bits)rounded);
    vec weight = vfma(power, exp_excess(x, rounded - EXP_ROUNDER, (bits)rounded), power);
    return vselect(vlt(x, splat(MIN_EXPONENT)), splat(0), weight);
}

/** The total of the weights is at least 1, unless the query saw no key and has sums of zero. */
WK_INLINE vec divided_by(vec sums, vec total) { return sums / vmax(splat(1), total); }
