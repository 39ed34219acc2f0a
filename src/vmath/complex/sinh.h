/** sinh z = sinh x cos y + i cosh x sin y, cosh z = cosh x cos y + i sinh x sin y, and through
 *  them sin and cos.
 *
 *  2.5 ulp is the worst error found in a part, for complex64 and complex128 alike. */
#pragma once

#include "vmath/complex/exp.h"
#include "vmath/sinh.h"

/** Multiplies the parts of `point` by sinh x and cosh x: in that order if `is_sinh`. */
WK_INLINE cvec stretch_hyperbolically(cvec point, vec x, bool is_sinh) {
    vec odd = vsinh(x), even = vcosh(x);
    return (cvec){point.re * (is_sinh ? odd : even), point.im * (is_sinh ? even : odd)};
}

WK_SHARED cvec hyperbolic_anywhere(cvec z, bool is_sinh) {
    cvec point = zcis(reduce_any_angle(z.im));
    point.re = vselect(visinf(z.re) & visnan(point.re), splat(INFINITY), point.re);
    if (is_sinh)
        point.re = vselect(is_zero(z.re) & visnan(point.re), splat(1), point.re);
    else
        point.im = vselect(is_zero(z.re) & visnan(point.im), splat(1), point.im);
    cvec near = stretch_hyperbolically(point, z.re, is_sinh);

    // Far out, sinh |x| and cosh x are both e^|x| / 2.
    unbounded size = unbounded_exp(vabs(z.re));
    size.exponent -= 1;
    if (is_sinh)
        point.re = vxor(point.re, vsign_bit(z.re));
    else
        point.im = vxor(point.im, vsign_bit(z.re));
    return zselect(is_beyond(z.re, EXP_FINITE), scale_unbounded(point, size), near);
}

WK_INLINE cvec hyperbolic(cvec z, bool is_sinh) {
    cvec result = stretch_hyperbolically(zcis(reduce_angle(z.im, 0)), z.re, is_sinh);
    mask extreme = is_beyond(z.re, EXP_FINITE) | is_beyond(z.im, ANGLE_LIMIT);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, hyperbolic_anywhere(z, is_sinh), result);
}

WK_INLINE cvec zsinh(cvec z) { return hyperbolic(z, true); }
WK_INLINE cvec zcosh(cvec z) { return hyperbolic(z, false); }
WK_INLINE cvec zsin(cvec z) { return zover_i(zsinh(ztimes_i(z))); }
WK_INLINE cvec zcos(cvec z) { return zcosh(ztimes_i(z)); }
