/** log(e^x + e^y). */
#pragma once

#include "vmath/exp.h"
#include "vmath/log1p.h"

/** The larger of e^x and e^y as its logarithm, and the smaller as a fraction of it. */
typedef struct {
    vec larger, ratio;
} logaddexp_argument;

/** The difference's rounding error is put back: it counts in full where the larger is near zero. */
WK_INLINE logaddexp_argument logaddexp_reduce(vec x, vec y) {
    mask swapped = vlt(x, y);
    vec larger = vselect(swapped, y, x), smaller = vselect(swapped, x, y);
    twofold gap = exact_sum(smaller, -larger);
    vec ratio = vexp(vselect(veq(x, y), splat(0), gap.high)); // infinities may be equal
    return (logaddexp_argument){larger,
                                vselect(visnan(gap.low), ratio, vfma(ratio, gap.low, ratio))};
}

/** Where the two terms cancel, errors are in the ulps of the logarithm, which is at most log 2.
 *  float32: 2.90 ulp is the worst found, at 0x1.a07a94p-21 and -0x1.ba16dap+1.
 *  float64: 1.70 ulp is the worst found, at -0x1.ab9b402c9a123p-24 and -0x1.b9cd278a3a858p+1. */
WK_INLINE vec logaddexp_finish(logaddexp_argument argument) {
    return argument.larger + log1p_scaled(argument.ratio, LOG_NO_EXCESS);
}
