/** asinh |x| = log(|x| + sqrt(x^2 + 1)), on the core of vmath/log.h. */
#pragma once

#include "vmath/log.h"

// Below this, x is the nearest number to asinh x.
#if WK_T_BITS == 32
#define ASINH_TINY 0x1p-12f
#else
#define ASINH_TINY 0x1p-26
#endif

/** For ASINH_TINY <= x < 2 LOG_HUGE. `excess` is added to the exponent of the log's argument. */
WK_INLINE vec asinh_scaled(vec x, vec excess) {
    vec root = vsqrt(vfma(x, x, splat(1)));
    vec u = x + root;
    log_parts parts = log_split(u);
    parts.e += excess;

    // One Newton step on u^2 - 2 x u - 1 = 0 recovers all three roundings; only the last operation
    // of the residual is inexact. Negating the bits of the root gives 1 / (2 root) to 12%, and far
    // better near x = 0, where the step matters most.
    vec above_one = u - 1;
    vec residual = vfma(u, (x + x) - above_one, -above_one);
    vec half_reciprocal = (vec)((bits)splat(1) + (bits)splat(0.5) - (bits)root);
    return log_corrected(parts, residual * half_reciprocal);
}

/** Within the limit of tools/accuracy for asinh. */
WK_INLINE vec vasinh(vec x) {
    vec size = vabs(x), result;
    if (WK_LIKELY(!vany(vgt(size, splat(LOG_HUGE))))) {
        result = asinh_scaled(size, splat(-0.0));
    } else {
        log_shrunk shrunk = log_shrink(size);
        result = asinh_scaled(shrunk.rest, shrunk.excess);
    }
    return vselect(vge(size, splat(ASINH_TINY)), vxor(result, vsign_bit(x)), x);
}
