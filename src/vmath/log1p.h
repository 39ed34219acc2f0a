/** log(1 + x), on the core of vmath/log.h.
 *  Constants: tools/fit/log.sollya. */
#pragma once

#include "vmath/log.h"

/** For -1 < x < 2 LOG_HUGE. `excess` is added to the exponent of 1 + x. */
WK_INLINE vec log1p_scaled(vec x, vec excess) {
    vec sum = x + 1;
    return log_corrected(sum, x - (sum - 1), excess);
}

/** float32: at most 0.78 ulp, at -0x1.972518p-4.
 *  float64: 0.79 ulp is the worst found, at -0x1.8e954b29a7cccp-4. */
WK_INLINE vec vlog1p(vec x) {
    vec result;
    if (WK_LIKELY(!vany(log_outside(x + 1, 1 / LOG_HUGE, LOG_HUGE)))) {
        result = log1p_scaled(x, LOG_NO_EXCESS);
    } else {
        log_shrunk shrunk = log_shrink(x);
        result = vselect(vle(x, splat(-1)), log_at_edges(x + 1),
                         log1p_scaled(shrunk.rest, shrunk.excess));
    }
    return (vec)((bits)result | vsign_bit(x)); // for -0
}
