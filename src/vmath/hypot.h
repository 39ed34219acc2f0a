/** The length of a vector in the plane. */
#pragma once

#include "vmath/log.h"

// Sums of squares from HYPOT_TINY on lose nothing to underflow. The factor brings any other there.
#define HYPOT_TINY ((T)(WK_T_BITS == 32 ? 0x1p-96 : 0x1p-960))
#define HYPOT_FACTOR ((T)(WK_T_BITS == 32 ? 0x1p104 : 0x1p600))

/** a^2 + b^2 for a >= b >= 0. Where b is over half of a it is 2 a b + (a - b)^2, so the product
 *  that is rounded is at most a fifth of the sum. That keeps the root within 0.91 ulp. */
WK_INLINE vec sum_of_squares(vec a, vec b) {
    vec smaller = vmin(a - b, b);
    return vfma(a, vmax(a, b + b), smaller * smaller);
}

/** float32: 0.90 ulp is the worst found, at 0x1.767008p-128 and 0x1.6d93d4p-127.
 *  float64: 0.88 ulp is the worst found, at -0x1.252395886498cp+1 and -0x1.53d1434a2efa7p+2. */
WK_INLINE vec vhypot(vec x, vec y) {
    vec a = vmax(vabs(y), vabs(x)), b = vmin(vabs(x), vabs(y)); // a NaN is kept in one of them
    vec sum = sum_of_squares(a, b);
    mask extreme = log_outside(sum, HYPOT_TINY, INFINITY);
    if (WK_LIKELY(!vany(extreme))) return vsqrt(sum);

    mask tiny = vlt(a, splat(1));
    vec up = splat(HYPOT_FACTOR), down = splat(1 / HYPOT_FACTOR);
    vec scale = vselect(extreme, vselect(tiny, up, down), splat(1));
    vec back = vselect(extreme, vselect(tiny, down, up), splat(1));
    vec length = vsqrt(sum_of_squares(a * scale, b * scale)) * back;
    mask infinite = veq(vabs(x), splat(INFINITY)) | veq(vabs(y), splat(INFINITY));
    return vselect(infinite, splat(INFINITY), length);
}
