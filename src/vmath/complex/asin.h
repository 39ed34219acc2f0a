/** asin, acos, asinh and acosh. If z = sin(u + i v), then sinh v + i cos u is, up to signs, the
 *  square root of |z|^2 - 1 + 2 i y. That gives v, and u is atan2(x, hypot(y, cos u)). Nothing
 *  cancels on the way, not even beside the branch points 1 and -1.
 *
 *  The worst errors found in a part, in ulp of complex64 and complex128:
 *  asin and asinh 2.6, 2.5; acos and acosh 2.8, 2.5. */
#pragma once

#include "vmath/asinh.h"
#include "vmath/complex/log.h"
#include "vmath/complex/sqrt.h"

/** From here on cosh v is |z|. */
#define ASIN_FAR ((T)(WK_T_BITS == 32 ? 0x1p20 : 0x1p40))

/** The real part of asin z or acos z, and the size of the imaginary part. */
WK_SHARED cvec inverse_sine_or_cosine(vec x, vec y, bool is_sine) {
    cvec root = zsqrt((cvec){vfma(y, y, vfma(x, x, splat(-1))), 2 * vabs(y)});
    vec height = vasinh(root.re), leg = vhypot(y, root.im);

    mask far = is_beyond(x, ASIN_FAR) | is_beyond(y, ASIN_FAR);
    if (WK_UNLIKELY(vany(far))) {
        twofold size = precise_log_of(x, y).re;
        height = vselect(far, size.high + (size.low + (LOG_OF_2[0] + LOG_OF_2[1])), height);
        leg = vselect(far, vselect(is_zero(x), splat(1), vabs(y)), leg); // also if y is NaN
    }
    return (cvec){vatan2(is_sine ? x : leg, is_sine ? leg : x), height};
}

WK_INLINE cvec zasin(cvec z) {
    cvec w = inverse_sine_or_cosine(z.re, z.im, true);
    return (cvec){w.re, vcopysign(w.im, z.im)};
}

WK_INLINE cvec zacos(cvec z) {
    cvec w = inverse_sine_or_cosine(z.re, z.im, false);
    return (cvec){w.re, vcopysign(w.im, -z.im)};
}

WK_INLINE cvec zasinh(cvec z) { return zover_i(zasin(ztimes_i(z))); }

WK_INLINE cvec zacosh(cvec z) {
    cvec w = inverse_sine_or_cosine(z.re, z.im, false);
    return (cvec){w.im, vcopysign(w.re, z.im)};
}
