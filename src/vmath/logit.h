/** log(p / (1 - p)). */
#pragma once

#include "vmath/log1p.h"

/** log(p / q), where p + q = 1 and the lesser of the two is exact. With s the lesser, its size is
 *  log1p((1 - 2 s) / s), which loses nothing near 1/2. */
WK_INLINE vec log_of_odds(vec p, vec q) {
    vec smaller = vmin(q, p);
    vec size = log1p_scaled(vfma(smaller, splat(-2), splat(1)) / smaller, LOG_NO_EXCESS);
    mask extreme = log_outside(smaller, 1 / LOG_HUGE, 1);
    if (WK_UNLIKELY(vany(extreme))) size = vselect(extreme, vlog(smaller), size);
    return vcopysign(size, p - q);
}

/** float32: 1.49 ulp is the worst found, at 0x1.e17e5ap-2.
 *  float64: 1.27 ulp is the worst found, at 0x1.0f2b0b9e3ade6p-1. */
WK_INLINE vec vlogit(vec p) { return log_of_odds(p, 1 - p); }

/** The same after clamping p to [eps, 1 - eps]. The upper bound is never rounded, so 1 gives the
 *  negative of what 0 gives, however small eps is. */
WK_INLINE vec vlogit_clamped(vec p, vec eps) {
    vec q = 1 - p;
    mask low = vlt(p, eps), high = vlt(q, eps);
    return log_of_odds(vselect(low, eps, vselect(high, 1 - eps, p)),
                       vselect(low, 1 - eps, vselect(high, eps, q)));
}
