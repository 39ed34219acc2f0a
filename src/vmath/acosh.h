/** acosh x = log(x + sqrt(x^2 - 1)), on the core of vmath/log.h.
 *  Constants: tools/fit/log.sollya. */
#pragma once

#include "vmath/log.h"

/** For 1 <= x < 2 LOG_HUGE. `excess` is added to the exponent of the log's argument. */
WK_INLINE vec acosh_scaled(vec x, vec excess) {
    twofold square = exact_product(x, x);
    vec root = vsqrt(vfma(x, x, splat(-1)));
    twofold u = exact_sum_ordered(x, root);

    // The root lacks residual / (2 root). That is below an ulp, so the reciprocal that comes from
    // negating the root's bits, good to 7%, will do. It is also finite at x = 1.
    vec residual = vfma(-root, root, square.high - 1) + square.low;
    vec half_reciprocal = (vec)((bits)splat(1) + (bits)splat(0.475) - (bits)root);
    return log_corrected(u.high, vfma(residual, half_reciprocal, u.low), excess);
}

/** float32: at most 0.77 ulp, at 0x1.0081ccp+0.
 *  float64: 0.78 ulp is the worst found, at 0x1.0084da5e4a15bp+0. */
WK_INLINE vec vacosh(vec x) {
    if (WK_LIKELY(!vany(log_outside(x, 1, LOG_HUGE)))) return acosh_scaled(x, LOG_NO_EXCESS);
    log_shrunk shrunk = log_shrink(x);
    return vselect(vlt(x, splat(1)), splat(NAN), acosh_scaled(shrunk.rest, shrunk.excess));
}
