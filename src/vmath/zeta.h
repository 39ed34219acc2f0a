/** Hurwitz's zeta function and the derivatives of digamma, in float64. docs/accuracy.md has their
 *  errors. */
#pragma once

#include "vmath/fits/gamma.h"
#include "vmath/pow.h"
#include "vmath/series.h"

enum { ZETA_TERMS = 10, MAX_MULTIPLIED_POWER = 4 };

/** x^-s. If `power` is not 0, it is s in every lane. */
static WK_NOINLINE vec inverse_power(vec x, vec s, int power) {
    if (!power) return vpow(x, -s);
    const vec inverse = 1 / x;
    vec product = inverse;
    while (--power) product *= inverse;
    return product;
}

/** The sum of (unit (q + k))^-s over k >= 0, for q > 0: ten terms, and the rest by Euler and
 *  Maclaurin's formula. Where that would diverge, the rest is negligible. */
static WK_NOINLINE vec zeta_sum(vec s, vec q, T unit, int power) {
    const vec end = q + ZETA_TERMS, inverse = 1 / end;
    vec corrections = splat(0);
    for (int j = WK_COUNT_OF(EULER_MACLAURIN); j--;)
        corrections = vfma(corrections * ((s + (2 * j + 1)) * inverse), (s + (2 * j + 2)) * inverse,
                           splat(EULER_MACLAURIN[j]));
    // One factor of `end` is inside the power, which would otherwise underflow too soon.
    const vec last = inverse_power(end * unit, s - 1, power ? power - 1 : 0) / unit;
    vec sum = last * vfma(vfma(corrections, s * inverse, splat(0.5)), inverse, 1 / (s - 1));
    sum = vselect(vis_zero(last), last, sum);
    for (int k = ZETA_TERMS; k--;) sum += inverse_power((q + k) * unit, s, power);
    return sum;
}

/** For a negative q, s must be whole. The terms before 0 are then a difference of two sums. */
WK_INLINE vec scaled_zeta(vec s, vec q, T unit, int power) {
    const mask is_negative = vis_negative(q);
    vec sum = zeta_sum(s, vselect(is_negative, q - vfloor(q), q), unit, power);
    if (vany(is_negative)) {
        const vec before = zeta_sum(s, vceil(q) - q, unit, power) - zeta_sum(s, 1 - q, unit, power);
        const vec whole = vselect(veq(vfloor(s * 0.5), s * 0.5), sum + before, sum - before);
        sum = vselect(is_negative, vselect(veq(vfloor(s), s), whole, splat(NAN)), sum);
    }
    return vselect(vle(q, splat(0)) & veq(vfloor(q), q), splat(INFINITY), sum);
}

WK_INLINE vec vzeta(vec s, vec q) {
    const vec result = vselect(vgt(s, splat(1)), scaled_zeta(s, q, 1, 0), splat(NAN));
    return vselect(veq(s, splat(1)), splat(INFINITY), result);
}

/** polygamma(n, x) = (-1)^(n + 1) n! zeta(n + 1, x) = factor scaled_zeta(n + 1, x, unit). */
typedef struct {
    T s, factor, unit;
} polygamma_order;

/** n! may overflow, and zeta underflow, where their product does neither. So most of n! goes into
 *  the terms: as a power of two while that leaves a factor in range, since it then rounds nothing.
 */
WK_INLINE polygamma_order polygamma_order_of(T n) {
    const T sign = fmod(n, 2) ? 1 : -1;
    if (n > 500) {
        const T log_factorial = n * (log(n) - 1) + log(6.28318530717958647693 * n) / 2 +
                                (1 - 1 / (30 * n * n)) / (12 * n);
        return (polygamma_order){n + 1, sign, exp(-log_factorial / (n + 1))};
    }
    const T unit = ldexp(1, -ilogb(1 + n / 2));
    T factor = sign * unit;
    for (int k = 1; k <= n; k++) factor *= k * unit;
    return (polygamma_order){n + 1, factor, unit};
}

/** For an order of at least 1. */
WK_INLINE vec vpolygamma(polygamma_order order, vec x) {
    const int power = order.s <= MAX_MULTIPLIED_POWER ? (int)order.s : 0;
    return order.factor * scaled_zeta(splat(order.s), x, order.unit, power);
}
