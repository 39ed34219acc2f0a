/** atanh z = log1p(4 x / |1 - z|^2) / 4 + i atan2(2 y, 1 - |z|^2) / 2 for x >= 0, and through it
 *  atan.
 *
 *  The worst error found in a part is 2.7 ulp for complex64 and 2.4 for complex128. */
#pragma once

#include "vmath/complex/div.h"
#include "vmath/complex/log.h"
#include "vmath/log1p.h"

/** From here on atanh z is 1 / z + i pi/2, and this near to 1 it is a logarithm. */
#define ATANH_FAR ((T)(WK_T_BITS == 32 ? 0x1p25 : 0x1p55))

/** For x and y that are sizes, and z far out, beside 1, or NaN. */
WK_SHARED cvec atanh_at_extremes(vec x, vec y) {
    const vec half_pi = splat((T)0x1.921fb54442d18p0);
    cvec z = {x, y};
    cvec far = {vselect(is_zero(x), x, zreciprocal(z).re),
                vselect(visnan(y) | (visnan(x) & visfinite(y)), splat(NAN), half_pi)};
    far.re = vselect(zis_infinite(z), splat(0), far.re);
    cvec pole = {(LOG_OF_2[0] + LOG_OF_2[1] - vlog(y)) * (T)0.5,
                 vselect(is_zero(y), y, vfma(y, splat(0.25), half_pi * (T)0.5))};
    return zselect(veq(x, splat(1)) & vlt(y, splat(1)), pole, far);
}

WK_SHARED cvec atanh_of_sizes(vec x, vec y) {
    twofold gap = exact_sum(splat(1), -x);
    vec distance2 = vfma(gap.high, gap.high, vfma(y, y, 2 * gap.high * gap.low));
    cvec result = {log1p_scaled(4 * x / distance2, LOG_NO_EXCESS) * (T)0.25,
                   vatan2(2 * y, -norm_less_one((cvec){x, y})) * (T)0.5};
    mask extreme = log_outside(distance2, 1 / (ATANH_FAR * ATANH_FAR), ATANH_FAR * ATANH_FAR);
    if (WK_LIKELY(!vany(extreme))) return result;
    return zselect(extreme, atanh_at_extremes(x, y), result);
}

WK_INLINE cvec zatanh(cvec z) {
    cvec w = atanh_of_sizes(vabs(z.re), vabs(z.im));
    return (cvec){vcopysign(w.re, z.re), vcopysign(w.im, z.im)};
}

WK_INLINE cvec zatan(cvec z) { return zover_i(zatanh(ztimes_i(z))); }
