/** The normal distribution's functions, in float64. docs/accuracy.md has their errors. */
#pragma once

#include "vmath/fits/normal.h"
#include "vmath/log1p.h"
#include "vmath/series.h"

#define ROOT_HALF 0.70710678118654752440

static WK_NOINLINE vec called_log1p(vec x) { return vlog1p(x); }

/** For x >= 0. (x + 1/2) erfcx x is smooth in (x - 4) / (x + 4), and nearly constant. */
static WK_NOINLINE vec erfcx_of_size(vec x) {
    const vec bounded = vmin(splat(0x1p60), x);
    return chebyshev((bounded - 4) / (bounded + 4), (series)SERIES(ERFCX)) / (x + 0.5);
}

/** exp(factor x^2), for a factor that is a power of two, without the rounding of the square. */
WK_INLINE vec exp_of_square(vec x, T factor) {
    const vec size = vmin(splat(64), vabs(x));
    const twofold square = exact_product(size, size * factor);
    const vec power = called_exp(square.high);
    return vselect(visinf(power), power, vfma(power, square.low, power));
}

WK_INLINE vec verfcx(vec x) {
    const vec result = vselect(vis_zero(x), splat(1), erfcx_of_size(vabs(x)));
    if (!vany(vis_negative(x))) return result;
    return vselect(vis_negative(x), 2 * exp_of_square(x, 1) - result, result);
}

/** exp(x^2 / 2) times the probability beyond |x|. */
WK_INLINE vec scaled_tail(vec x) {
    return vselect(vis_zero(x), splat(0.5), erfcx_of_size(vabs(x) * ROOT_HALF) * 0.5);
}

WK_INLINE vec vndtr(vec x) {
    const vec tail = scaled_tail(x) * exp_of_square(x, -0.5);
    return vselect(vis_negative(x), tail, 1 - tail);
}

WK_INLINE vec vlog_ndtr(vec x) {
    const vec scaled = scaled_tail(x);
    return vselect(vis_negative(x), vfma(x * -0.5, x, called_log(scaled)),
                   called_log1p(-scaled * exp_of_square(x, -0.5)));
}

/** An odd function of p - 1/2 in the middle half. In the tails it is near r = sqrt(-2 log p), and
 *  its ratio to that is smooth in log r. */
WK_INLINE vec vndtri(vec p) {
    const vec q = p - 0.5, tail = vselect(vgt(p, splat(0.5)), 1 - p, p);
    const vec centre = q * chebyshev(vfma(32 * q, q, splat(-1)), (series)SERIES(NDTRI_CENTRE));
    const mask is_far = vlt(tail, splat(0.25));
    if (!vany(is_far)) return centre;
    const vec r = vsqrt(-2 * called_log(tail));
    const vec t = vfma(called_log(r), splat(0.625), splat(-1.3125));
    const vec size = vselect(visinf(r), r, r * chebyshev(t, (series)SERIES(NDTRI_TAIL)));
    return vselect(is_far, vcopysign(size, q), centre);
}
