/** log(1 + x), on the core of vmath/log.h. */
#pragma once

#include "vmath/log.h"

/** For -1 < x < 2 LOG_HUGE. `excess` is added to the exponent of 1 + x. */
WK_INLINE vec log1p_scaled(vec x, vec excess) {
    vec sum = x + 1;
    log_parts parts = log_split(sum);
    parts.e += excess;
    return log_corrected(parts, x - (sum - 1));
}

/** Within the limit of tools/accuracy for log1p. */
WK_INLINE vec vlog1p(vec x) {
    vec result;
    if (WK_LIKELY(!vany(vle(x, splat(-1)) | vgt(x, splat(LOG_HUGE))))) {
        result = log1p_scaled(x, splat(-0.0));
    } else {
        log_shrunk shrunk = log_shrink(x);
        result = vselect(vle(x, splat(-1)), log_at_edges(x + 1),
                         log1p_scaled(shrunk.rest, shrunk.excess));
    }
    return (vec)((bits)result | vsign_bit(x)); // for -0
}
