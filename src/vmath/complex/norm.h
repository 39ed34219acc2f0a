/** The norm |z|^2, and what it takes to compute it near 1 and at the ends of the range. */
#pragma once

#include "vmath/common.h"
#include "vmath/complex/range.h"

WK_INLINE vec znorm(cvec z) { return vfma(z.re, z.re, z.im * z.im); }

/** Whether a norm has overflowed, may have lost bits to underflow, or is NaN. */
WK_INLINE mask norm_is_extreme(vec norm) {
    return (mask) ~(vge(norm, splat(MODERATE_LOW * MODERATE_LOW)) &
                    vle(norm, splat(MODERATE_HIGH * MODERATE_HIGH)));
}

/** A finite z other than zero, times root^2, which brings its larger part between 1 and 4. */
typedef struct {
    cvec z;
    vec root;
} moderated;

WK_INLINE moderated moderate(cvec z) {
    vec half = vfloor(unbound(vmax(vabs(z.re), vabs(z.im))).exponent * (T)0.5);
    vec root = vscale(splat(1), vmin(splat(EXPONENT_BIAS), -half));
    return (moderated){zscale(zscale(z, root), root), root};
}

/** |z|^2 = sum.high + sum.low + errors.high + errors.low, exactly. */
typedef struct {
    twofold sum, errors;
} exact_norm;

WK_INLINE exact_norm exact_norm_of(cvec z) {
    twofold a = exact_product(z.re, z.re), b = exact_product(z.im, z.im);
    return (exact_norm){exact_sum(a.high, b.high), exact_sum(a.low, b.low)};
}

/** |z|^2 - 1, accurate however near z is to the unit circle: each sum that cancels is exact. */
WK_INLINE vec norm_less_one(cvec z) {
    exact_norm norm = exact_norm_of(z);
    return norm.sum.high - 1 + norm.sum.low + norm.errors.high + norm.errors.low;
}
