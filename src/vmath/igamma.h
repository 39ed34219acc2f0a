/** The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), in float64. Each
 *  lane computes the one that is not near 1. docs/accuracy.md has their errors. */
#pragma once

#include "vmath/expm1.h"
#include "vmath/fits/gamma.h"
#include "vmath/lgamma.h"
#include "vmath/normal.h"

// Every sum ends sooner. Temme's expansion takes over where one would grow with a.
enum { MAX_GAMMA_TERMS = 200, TEMME_COLUMNS = 19 };
#define MIN_TEMME_A 50
#define MAX_TEMME_MU 0.4

/** mu - log(1 + mu), where mu = x / a - 1. */
WK_INLINE vec log_shortfall(vec a, vec x, vec mu) {
    const vec s = mu / (2 + mu), curve = polynomial(s * s, (series)SERIES(ATANH_EXCESS_POLY));
    return vselect(vlt(vabs(mu), splat(MAX_TEMME_MU)), s * vfma(-2 * s * s, curve, mu),
                   mu - called_log(x / a));
}

/** log(x^a / gamma(a + 1)). What rounding takes from a + 1 is put back by lgamma's slope. */
WK_INLINE vec log_of_power_ratio(vec a, vec x) {
    const twofold next = exact_sum(a, splat(1));
    const vec slope = called_log(next.high) - 0.5772156649015329 / next.high;
    return vfma(a, called_log(x), -vfma(next.low, slope, vlgamma(next.high)));
}

/** The sum of x^k / ((a + 1) ... (a + k)). A lane stops by itself, whatever the others need. */
WK_INLINE vec lower_series(vec a, vec x, mask is_active) {
    vec term = splat(1), sum = term;
    for (int k = 1; k < MAX_GAMMA_TERMS && vany(is_active); k++) {
        term *= x / (a + k);
        sum = vselect(is_active, sum + term, sum);
        is_active &= vgt(term, sum * 0x1p-55);
    }
    return sum;
}

/** Legendre's continued fraction for Q, as the sum of the differences of its convergents. */
WK_INLINE vec upper_fraction(vec a, vec x, mask is_active) {
    const vec gap = x - a;
    vec term = splat(1), sum = splat(0), ratio = sum;
    for (int k = 1; k < MAX_GAMMA_TERMS && vany(is_active); k++) {
        const vec part = (a - k) * k * (1 + ratio);
        ratio = -part / vfma(gap + (2 * k - 1), gap + (2 * k + 1), part);
        term *= ratio;
        sum = vselect(is_active, sum + term, sum);
        is_active &= vgt(vabs(term), splat(0x1p-56));
    }
    return a / (gap + 1) * (1 + sum);
}

/** Q for a and x below 1, where it may be far smaller than P. */
WK_INLINE vec upper_series(vec a, vec x, vec log_ratio) {
    vec term = splat(1), sum = splat(0);
    for (int k = 1; k < 20; k++) {
        term *= x * (-1.0 / k);
        sum += term / (a + k);
    }
    return -vfma(called_exp(log_ratio) * a, sum, vexpm1(log_ratio));
}

/** The lesser tail by Temme's uniform expansion, divided by exp(-a shortfall). */
WK_INLINE vec temme_tail(vec a, vec mu, vec shortfall, vec root) {
    const vec eta = vcopysign(vsqrt(2 * shortfall), mu), inverse = 1 / a;
    vec sum = splat(0);
    for (int k = WK_COUNT_OF(TEMME_POLYS) / TEMME_COLUMNS; k--;)
        sum = vfma(sum, inverse,
                   polynomial(eta, (series){TEMME_POLYS + k * TEMME_COLUMNS, TEMME_COLUMNS}));
    return vfma(erfcx_of_size(vsqrt(a * shortfall)), splat(0.5), vxor(sum, vsign_bit(mu)) / root);
}

static WK_NOINLINE vec vigamma(vec a, vec x, bool is_upper) {
    const vec mu = (x - a) / a, shortfall = log_shortfall(a, x, mu);
    const vec root = vsqrt(a) * 2.50662827463100050242, decay = called_exp(-a * shortfall);
    const vec log_ratio = log_of_power_ratio(a, x);
    const vec stirling = polynomial(1 / (a * a), (series)SERIES(STIRLING_POLY)) / a;
    // x^a exp(-x) / gamma(a + 1)
    const vec factor =
        vselect(vlt(a, splat(10)), called_exp(log_ratio - x), decay * called_exp(-stirling) / root);

    const mask is_uniform = vge(a, splat(MIN_TEMME_A)) & vlt(vabs(mu), splat(MAX_TEMME_MU));
    const mask is_summed = vgt(factor, splat(0)) & ~is_uniform;
    const mask is_low = vlt(x, a) | vlt(x, splat(1));
    vec tail = factor * vselect(is_low, lower_series(a, x, is_low & is_summed),
                                upper_fraction(a, x, is_summed & ~is_low));
    if (vany(is_uniform))
        tail = vselect(is_uniform, decay * temme_tail(a, mu, shortfall, root), tail);
    vec result = is_upper ? vselect(is_low, 1 - tail, tail) : vselect(is_low, tail, 1 - tail);
    const mask is_small = vlt(a, splat(1)) & vlt(x, splat(1));
    if (is_upper && vany(is_small))
        result = vselect(is_small, upper_series(a, x, log_ratio), result);

    const mask has_none = vis_zero(x) | visinf(a), has_all = vis_zero(a) | visinf(x);
    result = vselect(has_none, splat(is_upper), vselect(has_all, splat(!is_upper), result));
    const mask is_undefined = (vis_zero(a) & vis_zero(x)) | (visinf(a) & visinf(x));
    return vselect(vge(a, splat(0)) & vge(x, splat(0)) & ~is_undefined, result, splat(NAN));
}
