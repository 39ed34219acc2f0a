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

WK_INLINE vec logaddexp_finish(logaddexp_argument argument) {
    return argument.larger + log1p_scaled(argument.ratio, LOG_NO_EXCESS);
}

/** Its error is bounded in tests/python/test_special.py. */
WK_INLINE vec vlogaddexp(vec x, vec y) { return logaddexp_finish(logaddexp_reduce(x, y)); }
