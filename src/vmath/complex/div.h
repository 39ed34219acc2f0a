/** Complex division, as a conj(b) / |b|^2. Each part is accurate even where its terms cancel, and
 *  nothing overflows or underflows before the result does. Zeros and infinities follow C's Annex G.
 *  complex64: 0.5 ulp is the worst found in a part. complex128: 3.3 ulp. */
#pragma once

#include "vmath/complex/range.h"

/** a b + c d within 1.5 ulp, however much cancels (Kahan's method). */
WK_INLINE vec sum_of_products(vec a, vec b, vec c, vec d) {
    vec product = c * d;
    return vfma(a, b, product) - vfma(-c, d, product);
}

/** The direction of an infinity: 1 for each infinite part and 0 for the other, with their signs. */
WK_INLINE cvec direction_of_infinity(cvec z) {
    return (cvec){vcopysign(vselect(visinf(z.re), splat(1), splat(0)), z.re),
                  vcopysign(vselect(visinf(z.im), splat(1), splat(0)), z.im)};
}

/** `quotient`, put right where an operand is not finite or the divisor is zero. */
WK_SHARED cvec divide_at_edges(cvec quotient, cvec a, cvec b) {
    cvec infinite = zscale(zmul(direction_of_infinity(a), zconj(b)), splat(INFINITY));
    quotient = zselect(zis_infinite(a) & zis_finite(b), infinite, quotient);

    cvec towards = zmul(zscale(a, splat(0.5)), zconj(direction_of_infinity(b)));
    quotient = zselect(zis_finite(a) & zis_infinite(b), zscale(towards, splat(0)), quotient);
    return zselect(zis_zero(b), zscale(a, vcopysign(splat(INFINITY), b.re)), quotient);
}

#if WK_T_BITS == 32
typedef struct {
    doubles re, im;
} cdoubles;

/** Products of floats are exact in double precision, and far from the ends of its range. */
WK_INLINE cdoubles divide_doubles(cdoubles a, cdoubles b) {
    doubles inverse = 1 / vfma_doubles(b.re, b.re, b.im * b.im);
    return (cdoubles){vfma_doubles(a.re, b.re, a.im * b.im) * inverse,
                      vfma_doubles(a.im, b.re, -(a.re * b.im)) * inverse};
}

WK_INLINE cvec zdiv(cvec a, cvec b) {
    cdoubles low = divide_doubles((cdoubles){vwiden_low(a.re), vwiden_low(a.im)},
                                  (cdoubles){vwiden_low(b.re), vwiden_low(b.im)});
    cdoubles high = divide_doubles((cdoubles){vwiden_high(a.re), vwiden_high(a.im)},
                                   (cdoubles){vwiden_high(b.re), vwiden_high(b.im)});
    cvec quotient = {vnarrow(low.re, high.re), vnarrow(low.im, high.im)};
    mask undefined = visnan(quotient.re) & visnan(quotient.im);
    if (WK_LIKELY(!vany(undefined))) return quotient;
    return zselect(undefined, divide_at_edges(quotient, a, b), quotient);
}

#else
WK_INLINE unbounded unbounded_sum_of_products(unbounded a, unbounded b, unbounded c, unbounded d) {
    vec first = a.exponent + b.exponent, second = c.exponent + d.exponent;
    vec top = vmax(first, second), negligible = splat(-3 * FRACTION_BITS);
    return (unbounded){
        sum_of_products(vscale(a.fraction, vmax(negligible, first - top)), b.fraction,
                        vscale(c.fraction, vmax(negligible, second - top)), d.fraction),
        top};
}

WK_SHARED cvec divide_anywhere(cvec a, cvec b) {
    unbounded a_re = unbound(a.re), a_im = unbound(a.im);
    unbounded b_re = unbound(b.re), b_im = unbound(b.im);
    unbounded norm = unbounded_sum_of_products(b_re, b_re, b_im, b_im);
    unbounded re = unbounded_sum_of_products(a_re, b_re, a_im, b_im);
    a_re.fraction = -a_re.fraction;
    unbounded im = unbounded_sum_of_products(a_im, b_re, a_re, b_im);
    cvec quotient = {rebound(re.fraction / norm.fraction, re.exponent - norm.exponent),
                     rebound(im.fraction / norm.fraction, im.exponent - norm.exponent)};
    return divide_at_edges(quotient, a, b);
}

WK_INLINE cvec zdiv(cvec a, cvec b) {
    vec norm = vfma(b.re, b.re, b.im * b.im);
    cvec quotient = {sum_of_products(a.re, b.re, a.im, b.im) / norm,
                     sum_of_products(a.im, b.re, -a.re, b.im) / norm};
    mask extreme = has_part_outside(a, MODERATE_LOW, MODERATE_HIGH) |
                   has_part_outside(b, MODERATE_LOW, MODERATE_HIGH) | is_zero(norm);
    if (WK_LIKELY(!vany(extreme))) return quotient;
    return zselect(extreme, divide_anywhere(a, b), quotient);
}
#endif

WK_INLINE cvec zreciprocal(cvec z) { return zdiv(zsplat(1, 0), z); }
