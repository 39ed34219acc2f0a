/** Powers with the commonest exponents, which need no logarithm. Each is within 1 ulp, and has
 *  pow's results for zeros, infinities and NaN. */
#pragma once

#include "vmath/rsqrt.h"

/** Where the plain product overflows, a correction may give NaN or an infinity of either sign. */
WK_INLINE vec corrected_or_plain(vec corrected, vec plain) {
    return vselect(visnan(corrected), plain, corrected);
}

/** Unlike a root, a power of -0 or of -infinity is that of its magnitude. */
WK_INLINE vec base_for_root(vec x) { return vselect(veq(x, splat(-INFINITY)), -x, x + 0); }

WK_INLINE vec power_1(vec x) { return x; }
WK_INLINE vec power_2(vec x) { return x * x; }
WK_INLINE vec power_minus_1(vec x) { return 1 / x; }
WK_INLINE vec power_half(vec x) { return vsqrt(base_for_root(x)); }
WK_INLINE vec power_minus_half(vec x) { return vrsqrt(base_for_root(x)); }

WK_INLINE vec power_3(vec x) {
    twofold square = exact_product(x, x);
    return vcopysign(corrected_or_plain(vfma(square.high, x, square.low * x), square.high * x), x);
}

WK_INLINE vec power_4(vec x) {
    twofold square = exact_product(x, x);
    vec correction = square.high * (square.low + square.low);
    return vabs(
        corrected_or_plain(vfma(square.high, square.high, correction), square.high * square.high));
}

WK_INLINE vec power_minus_2(vec x) {
    vec inverse = 1 / x, square = inverse * inverse;
    vec correction = 2 * vfma(-inverse, x, splat(1)) * square;
    return vabs(corrected_or_plain(vfma(inverse, inverse, correction), square));
}
