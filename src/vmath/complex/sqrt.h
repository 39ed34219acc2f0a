/** The square root and its reciprocal. The root's larger part is sqrt((|z| + |x|) / 2), and the
 *  other follows by a division, so nothing cancels. The cut is the negative real axis.
 *
 *  The worst errors found in a part, in ulp of complex64 and complex128:
 *  sqrt 2.4, 2.3; rsqrt 3.3, 2.9. */
#pragma once

#include "vmath/complex/norm.h"

/** The root in the right half plane and on z's side of the real axis, from its parts' sizes. */
WK_INLINE cvec arrange_root(cvec z, vec larger, vec smaller) {
    mask left = vlt(z.re, splat(0));
    return (cvec){vselect(left, smaller, larger),
                  vxor(vselect(left, larger, smaller), vsign_bit(z.im))};
}

WK_INLINE vec larger_part_of_root(cvec z) { return vsqrt((vsqrt(znorm(z)) + vabs(z.re)) * (T)0.5); }

WK_SHARED cvec sqrt_of_extreme(cvec z) {
    moderated scaled = moderate(z);
    vec larger = larger_part_of_root(scaled.z) / scaled.root;
    vec smaller = vselect(zis_zero(z), splat(0), vabs(z.im) / (larger + larger));

    larger = vselect(zis_infinite(z), splat(INFINITY), larger);
    smaller = vselect(visinf(z.im), splat(INFINITY), smaller);
    return arrange_root(z, larger, smaller);
}

WK_INLINE cvec zsqrt(cvec z) {
    vec larger = larger_part_of_root(z);
    cvec result = arrange_root(z, larger, vabs(z.im) / (larger + larger));
    mask extreme = norm_is_extreme(znorm(z));
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, sqrt_of_extreme(z), result);
}

/** conj(sqrt z) / |z|. */
WK_INLINE cvec rsqrt_of_moderate(cvec z) {
    vec norm = znorm(z), sum = vsqrt(norm) + vabs(z.re);
    vec larger = vsqrt(sum / (norm + norm));
    return arrange_root(zconj(z), larger, vabs(z.im) * (larger / sum));
}

WK_SHARED cvec rsqrt_of_extreme(cvec z) {
    moderated scaled = moderate(z);
    cvec result = zscale(rsqrt_of_moderate(scaled.z), scaled.root);
    result = zselect(zis_infinite(z), (cvec){splat(0), vcopysign(splat(0), -z.im)}, result);
    return zselect(zis_zero(z), zsplat(INFINITY, NAN), result); // as 1 / 0 is
}

WK_INLINE cvec zrsqrt(cvec z) {
    cvec result = rsqrt_of_moderate(z);
    mask extreme = norm_is_extreme(znorm(z));
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, rsqrt_of_extreme(z), result);
}
