/** The complex product, for factors of any size. */
#pragma once

#include "vmath/complex/range.h"

/** a b + c d, with the rounding errors of the terms and of their sum added back. */
WK_INLINE vec compensated_dot(vec a, vec b, vec c, vec d) {
    vec first = a * b, second = c * d, sum = first + second;
    vec lost =
        vselect(vgt(vabs(first), vabs(second)), second - (sum - first), first - (sum - second));
    vec error = lost + (vfma(a, b, -first) + vfma(c, d, -second));
    return vselect(is_zero(error), sum, sum + error); // keeps the sign of a zero
}

/** The same where a term may overflow, and even its rounding error. What scaling then loses of a
 *  small factor is far below that term. */
WK_INLINE vec unbounded_dot(vec a, vec b, vec c, vec d) {
    const T scale = (T)(WK_T_BITS == 32 ? 0x1p65 : 0x1p513);
    vec plain = compensated_dot(a, b, c, d);
    vec scaled = compensated_dot(a / scale, b / scale, c / scale, d / scale);
    return vselect(visfinite(plain), plain, scaled * scale * scale);
}

WK_SHARED cvec without_overflow(cvec product, cvec a, cvec b) {
    cvec again = {unbounded_dot(a.re, b.re, -a.im, b.im), unbounded_dot(a.re, b.im, a.im, b.re)};
    return zselect(zis_finite(a) & zis_finite(b) & (mask)~zis_finite(product), again, product);
}

/** A part of a product of finite numbers is infinite only if its true value overflows. Nothing is
 *  fused, so that equal terms cancel: the square of x + x i has no real part. */
WK_INLINE cvec zproduct(cvec a, cvec b) {
    cvec product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    if (WK_LIKELY(!vlanes((mask)~zis_finite(product)))) return product;
    return without_overflow(product, a, b);
}
