/** e^z = e^x (cos y + i sin y), 2^z and e^z - 1.
 *
 *  The worst errors found in a part, in ulp of complex64 and complex128:
 *  exp 2.4, 2.1; exp2 2.3, 2.0; expm1 2.4, 2.1. For exp2 and the real part of expm1, which pass
 *  through zero, that is times the part's condition number where it exceeds 1. */
#pragma once

#include "vmath/complex/cis.h"
#include "vmath/expm1.h"

/** Up to here e^x is finite. */
#define EXP_FINITE (EXP_HIGHEST - 2)

/** e^x. It stops growing where its product with any number but zero is out of range. */
WK_INLINE unbounded unbounded_exp(vec x) {
    x = vclamp(x, splat(3 * EXP_LOWEST), splat(3 * EXP_HIGHEST));
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    return (unbounded){vfma(power, exp_excess(x, k, (bits)rounded), power),
                       vselect(visnan(x), splat(0), vfloor(k))};
}

/** size z. A part that is zero stays so, even if the size is NaN. */
WK_SHARED cvec scale_unbounded(cvec z, unbounded size) {
    unbounded re = unbound(z.re), im = unbound(z.im);
    re.fraction *= vselect(is_zero(z.re), splat(1), size.fraction);
    im.fraction *= vselect(is_zero(z.im), splat(1), size.fraction);
    return (cvec){rebound(re.fraction, re.exponent + size.exponent),
                  rebound(im.fraction, im.exponent + size.exponent)};
}

/** `result`, put right where x is infinite and the angle is not finite. */
WK_INLINE cvec exp_at_edges(cvec result, cvec z) {
    cvec edge = zselect(vlt(z.re, splat(0)), (cvec){splat(0), vcopysign(splat(0), z.im)},
                        zsplat(INFINITY, NAN));
    return zselect(visinf(z.re) & (mask)~visfinite(z.im), edge, result);
}

WK_SHARED cvec exp_anywhere(cvec z) {
    return exp_at_edges(scale_unbounded(zcis(reduce_any_angle(z.im)), unbounded_exp(z.re)), z);
}

WK_INLINE mask exp_is_extreme(cvec z) {
    return (mask) ~(vle(z.re, splat(EXP_FINITE)) & vle(vabs(z.im), splat(ANGLE_LIMIT)));
}

WK_INLINE cvec zexp(cvec z) {
    cvec result = zscale(zcis(reduce_angle(z.im, 0)), vexp(z.re));
    mask extreme = exp_is_extreme(z);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, exp_anywhere(z), result);
}

/** The product of x and a constant that is given in two parts. */
WK_INLINE twofold times_constant(vec x, T high, T low) {
    twofold product = exact_product(x, splat(high));
    return (twofold){product.high, vfma(x, splat(low), product.low)};
}

WK_SHARED cvec exp2_anywhere(cvec z) {
    vec x = vclamp(z.re, splat(-3 * EXPONENT_BIAS), splat(3 * EXPONENT_BIAS));
    vec whole = vselect(visnan(x), splat(0), vround(x));
    unbounded size = {vexp2(x - whole), whole};

    // A subnormal angle would lose bits, so a tiny one is taken larger: its sine is linear.
    mask tiny = is_tiny(z.im, MODERATE_LOW * MODERATE_LOW);
    vec boost = vselect(tiny, splat(MODERATE_HIGH), splat(1));
    cvec point = cis_of_twofold(times_constant(z.im * boost, EXP_LN2[0], EXP_LN2[1]));
    cvec result = scale_unbounded(point, size);
    size.exponent -= vexponent(boost);
    if (vany(tiny)) result.im = scale_unbounded(point, size).im;
    return exp_at_edges(result, z);
}

WK_INLINE cvec zexp2(cvec z) {
    twofold angle = times_constant(z.im, EXP_LN2[0], EXP_LN2[1]);
    cvec result = zscale(zcis(nudge_angle(reduce_angle(angle.high, 0), angle.low)), vexp2(z.re));
    mask extreme = (mask)~vle(z.re, splat(EXPONENT_BIAS)) | is_beyond(z.im, TWOFOLD_ANGLE_LIMIT) |
                   is_tiny(z.im, MODERATE_LOW * MODERATE_LOW);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, exp2_anywhere(z), result);
}

/** The real part is (e^x - 1) cos y - (1 - cos y), which keeps its accuracy near zero. */
WK_INLINE cvec zexpm1(cvec z) {
    mask extreme = exp_is_extreme(z);
    reduced_angle angle =
        WK_LIKELY(!vany(extreme)) ? reduce_angle(z.im, 0) : reduce_any_angle(z.im);
    cvec point = zcis(angle), power = zscale(point, vexp(z.re));
    if (WK_UNLIKELY(vany(extreme))) power = zselect(extreme, exp_anywhere(z), power);

    vec rise = expm1_moderate(vclamp(z.re, splat(-1), splat(1)));
    vec near = vfma(vcopysign(rise, z.re), point.re, -versine(angle));
    return (cvec){vselect(vlt(vabs(z.re), splat(1)), near, power.re - 1), power.im};
}
