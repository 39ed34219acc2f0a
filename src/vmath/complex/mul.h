/** The complex product, for factors of any size. */
#pragma once

#include "vmath/complex/range.h"

/** a b + c d, where a term overflows. The terms' rounding errors are added back, since even those
 *  may be out of range. What scaling loses of a small factor is far below the large term. */
WK_INLINE vec sum_of_huge_products(vec a, vec b, vec c, vec d) {
    const T scale = (T)(WK_T_BITS == 32 ? 0x1p65 : 0x1p513);
    a /= scale, b /= scale, c /= scale, d /= scale;
    vec first = a * b, second = c * d;
    return ((first + second) + (vfma(a, b, -first) + vfma(c, d, -second))) * scale * scale;
}

WK_SHARED cvec without_overflow(cvec product, cvec a, cvec b) {
    mask finite = zis_finite(a) & zis_finite(b);
    return (cvec){vselect(finite & (mask)~is_finite(product.re),
                          sum_of_huge_products(a.re, b.re, -a.im, b.im), product.re),
                  vselect(finite & (mask)~is_finite(product.im),
                          sum_of_huge_products(a.re, b.im, a.im, b.re), product.im)};
}

/** A part of a product of finite numbers is infinite only if its true value overflows. Nothing is
 *  fused, so that equal terms cancel: the square of x + x i has no real part. */
WK_INLINE cvec zproduct(cvec a, cvec b) {
    cvec product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    if (WK_LIKELY(!vlanes((mask)~zis_finite(product)))) return product;
    return without_overflow(product, a, b);
}
