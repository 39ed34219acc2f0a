/** tanh, tan and the sigmoid, which are all quotients with e^w + 1 below. For w = u + i v, u >= 0,
 *
 *      |e^w + 1|^2 = (e^u - 1)^2 + 2 e^u (1 + cos v)
 *
 *  has no terms that cancel, not even beside a pole.
 *
 *  The worst errors found in a part, in ulp of complex64 and complex128:
 *  tanh and tan 3.2, 3.1; sigmoid 2.6, 2.5. For the sigmoid's real part, which passes through zero,
 *  that is times its condition number where it exceeds 1. */
#pragma once

#include "vmath/complex/exp.h"

/** From this u on the 1 no longer counts, and up to it e^2u is finite. */
#define TANH_FAR ((T)(WK_T_BITS == 32 ? 40 : 300))

/** e^u - 1 for u from 0 to TANH_FAR, on the reduction of expm1_moderate. */
WK_INLINE twofold twofold_expm1(vec u) {
    vec rounded = vfma(u, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec r_high = vfma(k, splat(-EXP_LN2[0]), u);
    vec r_low = vfma(k, splat(-EXP_LN2[1]), vlookup(EXPM1_TAILS, 8, (bits)rounded));
    vec r = r_high + r_low, r2 = r * r;
    vec rest = vfma(r2, estrin(r, r2, EXPM1_POLY, WK_COUNT_OF(EXPM1_POLY)), r_low);

    vec power = exp_power((bits)rounded);
    twofold base = exact_sum_ordered(power, splat(-1));
    vec lead = vfma(power, r_high, base.high);
    vec low = vfma(power, r_high, base.high - lead) + base.low;
    return exact_sum_ordered(lead, vfma(power, rest, low));
}

/** x times a positive factor, rounded once. */
WK_INLINE vec times_twofold(vec x, twofold factor) {
    return vcopysign(vfma(x, factor.high, x * factor.low), x);
}

/** The rounding errors of so many steps would add up to over 5 ulp, so they are carried along. */
typedef struct {
    twofold rise;    // e^u - 1
    twofold inverse; // 1 / |e^w + 1|^2
    twofold share;   // e^u / |e^w + 1|^2
} tanh_terms;

WK_INLINE tanh_terms tanh_terms_of(vec u, reduced_angle v) {
    twofold rise = twofold_expm1(vmin(splat(TANH_FAR), u));
    twofold power = exact_sum_ordered(vmax(splat(1), rise.high), vmin(splat(1), rise.high));
    power.low += rise.low;

    vec lift = 2 * vercosine(v);
    twofold first = exact_product(rise.high, rise.high), second = exact_product(power.high, lift);
    twofold norm = exact_sum(first.high, second.high);
    norm.low += vfma(2 * rise.high, rise.low, first.low) + vfma(power.low, lift, second.low);

    vec high = 1 / norm.high, error = vfma(-high, norm.low, vfma(-high, norm.high, splat(1)));
    twofold share = exact_product(power.high, high);
    share.low = vfma(share.high, error, vfma(power.low, high, share.low));
    return (tanh_terms){rise, {high, high * error}, share};
}

/** tanh z = (e^2u - 1 + 2 i e^u sin v) / |e^w + 1|^2, where w = 2 z. */
WK_INLINE cvec tanh_near(vec x, reduced_angle v) {
    tanh_terms terms = tanh_terms_of(2 * vabs(x), v);
    vec rise = terms.rise.high;
    vec re = vfma(rise, rise, 2 * vfma(rise + 1, terms.rise.low, rise));
    return (cvec){times_twofold(vcopysign(re, x), terms.inverse),
                  times_twofold(2 * zcis(v).im, terms.share)};
}

/** Twice an angle that might overflow if it were doubled first. */
WK_INLINE reduced_angle reduce_double_angle(vec x) {
    reduced_angle half = reduce_any_angle(x);
    reduced_angle angle = nudge_angle(reduce_angle(2 * half.rest, 0), -2 * half.excess);
    angle.quadrant += 2 * half.quadrant;
    return angle;
}

WK_SHARED cvec tanh_anywhere(cvec z) {
    mask overflows = visinf(2 * z.im);
    reduced_angle v = reduce_any_angle(2 * z.im);
    if (vany(overflows)) v = select_angle(overflows, reduce_double_angle(z.im), v);

    cvec far = {vcopysign(splat(1), z.re),
                scale_unbounded(zscale(zcis(v), splat(2)), unbounded_exp(-2 * vabs(z.re))).im};
    cvec result = zselect(vgt(2 * vabs(z.re), splat(TANH_FAR)), far, tanh_near(z.re, v));

    mask no_angle = (mask)~visfinite(z.im), at_infinity = visinf(z.re);
    result.re = vselect(no_angle & (mask)~at_infinity, splat(NAN), result.re);
    result.im = vselect(no_angle & at_infinity, vcopysign(splat(0), z.im), result.im);
    return (cvec){vselect(is_zero(z.re), z.re, result.re), vselect(is_zero(z.im), z.im, result.im)};
}

WK_INLINE cvec ztanh(cvec z) {
    cvec result = tanh_near(z.re, reduce_angle(2 * z.im, 0));
    mask extreme = is_beyond(z.re, TANH_FAR / 2) | is_beyond(z.im, ANGLE_LIMIT / 2);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, tanh_anywhere(z), result);
}

WK_INLINE cvec ztan(cvec z) { return zover_i(ztanh(ztimes_i(z))); }

/** With w = |x| + i y, the numerator's real part is e^u (e^u + cos y) for positive x, and otherwise
 *  1 + e^u cos y. */
WK_INLINE cvec sigmoid_near(vec x, reduced_angle y) {
    tanh_terms terms = tanh_terms_of(vabs(x), y);
    cvec point = zcis(y);
    vec lift = vercosine(y);
    vec left = times_twofold(vfma(terms.rise.high, point.re, lift), terms.inverse);
    vec right = times_twofold(terms.rise.high + (terms.rise.low + lift), terms.share);
    return (cvec){vselect(vlt(x, splat(0)), left, right), times_twofold(point.im, terms.share)};
}

WK_SHARED cvec sigmoid_anywhere(cvec z) {
    cvec far = exp_anywhere((cvec){-vabs(z.re), z.im});
    far.re = vselect(vgt(z.re, splat(0)) & (mask)~visnan(far.re), splat(1), far.re);
    return zselect(is_beyond(z.re, TANH_FAR), far, sigmoid_near(z.re, reduce_any_angle(z.im)));
}

WK_INLINE cvec zsigmoid(cvec z) {
    cvec result = sigmoid_near(z.re, reduce_angle(z.im, 0));
    mask extreme = is_beyond(z.re, TANH_FAR) | is_beyond(z.im, ANGLE_LIMIT);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, sigmoid_anywhere(z), result);
}
