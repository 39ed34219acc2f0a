/** Complex powers: e^(exponent log base), or repeated products for small whole exponents, which
 *  are exact wherever the products are. Anything to the power 0 is 1.
 *
 *  The worst error found is 2.0 ulp of the modulus for complex64 and 1.6 for complex128, times the
 *  condition number where that exceeds 1. */
#pragma once

#include "vmath/complex/div.h"
#include "vmath/complex/exp.h"
#include "vmath/complex/log.h"

enum { POW_LARGEST_WHOLE = 64 };

/** base^n for a whole n, and 1 where n is zero. */
WK_INLINE cvec whole_power(cvec base, vec n) {
    cvec power = zsplat(1, 0);
    mask started = is_zero(splat(1));
    for (vec rest = vabs(n); vany(vgt(rest, splat(0))); base = zmul(base, base)) {
        vec half = vfloor(rest * (T)0.5);
        mask odd = vlt(half + half, rest);
        // The first factor is copied: a product with 1 could change the sign of a zero.
        power = zselect(odd, zselect(started, zmul(power, base), base), power);
        started |= odd;
        rest = half;
    }
    return power;
}

/** a b + c d + low as a twofold number, whose low part is zero unless the sum is finite. */
WK_INLINE twofold twofold_sum_of_products(vec a, vec b, vec c, vec d, vec low) {
    twofold first = exact_product(a, b), second = exact_product(c, d);
    twofold sum = exact_sum(first.high, second.high);
    low += sum.low + (first.low + second.low);
    mask counts = visfinite(low) & (mask)~is_zero(low); // adding a zero could change one's sign
    twofold total = exact_sum(sum.high, low);
    return (twofold){vselect(counts, total.high, sum.high),
                     vselect(counts & visfinite(total.low), total.low, splat(0))};
}

/** A factor as Annex G takes it, once a product with an infinity has come out as NaN. */
WK_INLINE cvec recovered_factor(cvec z) {
    cvec known = {vselect(visnan(z.re), splat(0), z.re), vselect(visnan(z.im), splat(0), z.im)};
    return zselect(zis_infinite(z), direction_of_infinity(z), known);
}

WK_SHARED cvec general_power(cvec base, cvec exponent) {
    precise_log l = precise_log_of(base.re, base.im);
    // A real exponent must not turn the infinite logarithm of 0 or infinity into a NaN angle.
    vec turning = vselect(is_zero(exponent.im) & visinf(l.re.high), vcopysign(splat(1), l.re.high),
                          l.re.high);
    twofold re =
        twofold_sum_of_products(exponent.re, l.re.high, -exponent.im, l.im, exponent.re * l.re.low);
    twofold im =
        twofold_sum_of_products(exponent.re, l.im, exponent.im, turning, exponent.im * l.re.low);

    cvec point = cis_of_twofold(im);
    vec growth = vclamp(re.low, splat(-0.5), splat(0.5)); // larger only far beyond overflow
    point = (cvec){vfma(point.re, growth, point.re),
                   vcopysign(vfma(point.im, growth, point.im), point.im)};
    cvec result = zscale(point, vexp(re.high));
    mask extreme = (mask) ~(vle(re.high, splat(EXP_FINITE)) & visfinite(im.high));
    if (WK_LIKELY(!vany(extreme))) return result;

    cvec logarithm = {l.re.high, l.im};
    cvec recovered = zmul(recovered_factor(exponent), recovered_factor(logarithm));
    mask lost =
        visnan(re.high) & visnan(im.high) & (zis_infinite(exponent) | zis_infinite(logarithm));
    cvec product = zselect(lost, zscale(recovered, splat(INFINITY)), (cvec){re.high, im.high});
    cvec other = scale_unbounded(point, unbounded_exp(product.re));
    return zselect(extreme, exp_at_edges(other, product), result);
}

WK_INLINE cvec zpow(cvec base, cvec exponent) {
    vec n = exponent.re;
    mask whole = is_zero(exponent.im) & veq(vround(n), n) & vle(vabs(n), splat(POW_LARGEST_WHOLE));
    if (!vany(whole)) return general_power(base, exponent);

    cvec power = whole_power(base, vselect(whole, n, splat(0)));
    // Products that left the range on the way are of no use.
    vec size = vabs(power.re) + vabs(power.im);
    mask in_range = visfinite(size) & vgt(size, splat(MODERATE_LOW * MODERATE_LOW));
    mask done = whole & (in_range | veq(n, splat(1)) | (zis_zero(base) & vgt(n, splat(0))));
    mask inverted = whole & vlt(n, splat(0));
    if (vany(inverted)) power = zselect(inverted, zreciprocal(power), power);
    if (WK_LIKELY(!vany((mask)~done))) return power;
    return zselect(done, power, general_power(base, exponent));
}
