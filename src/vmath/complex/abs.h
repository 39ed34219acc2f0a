/** The polar form of a complex number: its modulus, its direction and its angle. */
#pragma once

#include "vmath/atan2.h"
#include "vmath/complex/range.h"
#include "vmath/hypot.h"

WK_INLINE vec zabs(cvec z) { return vhypot(z.re, z.im); }

/** From -pi to pi. On the negative real axis the sign of the zero picks the side. */
WK_INLINE vec zangle(cvec z) { return vatan2(z.im, z.re); }

/** z / |z|, and 0 for 0. 2 ulp is the worst found in a part. */
WK_INLINE cvec zsgn(cvec z) {
    vec size = zabs(z);
    mask small = vlt(size, splat(MODERATE_LOW)), overflows = veq(size, splat(INFINITY));
    if (WK_UNLIKELY(vany(small | overflows))) {
        z = zscale(z,
                   vselect(small, splat(MODERATE_HIGH), vselect(overflows, splat(0.5), splat(1))));
        z = zselect(is_zero(size), zsplat(0, 0), z);
        size = vselect(is_zero(size), splat(1), zabs(z));
    }
    return (cvec){z.re / size, z.im / size};
}
