/** softmax and log_softmax, in three passes: for the peak, for the sum of e^(x - peak), and for the
 *  results. A NaN or an infinite peak reaches every result through that sum. */
#pragma once

#include "cpu/nn/kernels/lines.h"
#include "vmath/exp.h"
#include "vmath/log.h"

#include <math.h>

#if WK_T_HALF
enum { OUTPUT_HOLDS_POWERS = false };
#else
enum { OUTPUT_HOLDS_POWERS = true };
#endif

// Each e^(x - peak) is multiplied by 2^LIFT, so that none that matters is subnormal.
#if WK_T_BITS == 32
#define LIFT 32
#define UNLIFT 0x1p-32f
#else
#define LIFT 64
#define UNLIFT 0x1p-64
#endif

/** 2^LIFT e^gap, for a gap that is not positive. At the lowest gap, the bits of the power come to
 *  exactly zero, so a masked element costs no slow underflow. The low part of ln 2 is left out: it
 *  would count for less than the gap's own rounding. */
WK_INLINE vec power_of(vec gap) {
    gap = vmax(splat(-(EXPONENT_BIAS + LIFT) * EXP_LN2[0]), gap);
    vec rounded = vfma(gap, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER + LIFT));
    vec r = vfma(rounded - (EXP_ROUNDER + LIFT), splat(-EXP_LN2[0]), gap);
    vec power = exp_power((bits)rounded);
    return vfma(power, r * horner(r, EXP_POLY, EXP_TERMS), power);
}

/** Turns a sum into the factor or the term that the last pass applies. */
static vec factor_for(vec sum, bool takes_log) { return takes_log ? vlog(sum * UNLIFT) : 1 / sum; }

/** `powers` is where the second pass has left them, or NULL. */
WK_INLINE vec result_of(const stored *x, const T *powers, int64_t i, int64_t count, vec peak,
                        vec factor, bool takes_log) {
    if (powers) return load_some(powers + i, count) * factor;
    vec gap = read_some(x + i, count) - peak;
    return takes_log ? gap - factor : power_of(gap) * factor;
}
