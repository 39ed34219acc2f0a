/** The normalised sinc, sin(pi z) / (pi z), which is 1 at 0 and 0 at every other whole number.
 *
 *  The worst error found is 3.5 ulp of the modulus for complex64 and 3.8 for complex128. */
#pragma once

#include "vmath/complex/div.h"
#include "vmath/complex/norm.h"
#include "vmath/complex/sinh.h"

WK_INLINE twofold times_pi(vec x) {
    const T high = (T)0x1.921fb54442d18p1;
    return times_constant(x, high, (T)(0x1.921fb54442d18p1 - high + 0x1.1a62633145c07p-53));
}

/** The angle pi x. Whole quarter turns come off before the product with pi, and so exactly. */
WK_INLINE reduced_angle reduce_half_turns(vec x) {
    x = vfma(vround(x * (T)0.5), splat(-2), x);
    vec rounded = vfma(x, splat(2), splat(ROUNDER));
    twofold rest = times_pi(vfma(rounded - ROUNDER, splat(-0.5), x));
    return (reduced_angle){(bits)rounded, rest.high, -rest.low};
}

/** The Taylor series in (pi z)^2, for |pi z| < 1, where the quotient's imaginary part cancels. */
WK_INLINE cvec sinc_near_zero(cvec z) {
    cvec w = {times_pi(z.re).high, times_pi(z.im).high};
    cvec square = zmul(w, w), sum = zsplat(1, 0);
    WK_UNROLL
    for (int k = WK_T_BITS == 32 ? 6 : 10; k > 0; k--)
        sum = zsub(zsplat(1, 0), zmul(zscale(square, splat(1 / (T)(2 * k * (2 * k + 1)))), sum));
    return sum;
}

/** (x + low) / pi, rounded once. */
WK_INLINE vec over_pi(vec x, vec low) {
    const T high = (T)0x1.45f306dc9c883p-2;
    const T rest = (T)(0x1.45f306dc9c883p-2 - high - 0x1.6b01ec5417056p-56);
    return vfma(x, splat(high), vfma(x, splat(rest), low * high));
}

WK_INLINE cvec zsinc(cvec z) {
    cvec point = zcis(reduce_half_turns(z.re));
    twofold y = times_pi(vclamp(z.im, splat(-EXP_HIGHEST), splat(EXP_HIGHEST)));

    // Far out, sinh and cosh are both e^|pi y| / 2, and that factor waits until after the division.
    mask far = vgt(vabs(y.high), splat(EXP_FINITE));
    vec odd = vselect(far, vcopysign(splat(MODERATE_HIGH), z.im), vsinh(y.high));
    vec even = vselect(far, splat(MODERATE_HIGH), vcosh(y.high));
    cvec sine = {point.im * over_pi(even, odd * y.low), point.re * over_pi(odd, even * y.low)};
    cvec result = zdiv(sine, z);
    if (WK_UNLIKELY(vany(far))) {
        unbounded size = unbounded_exp(vabs(y.high));
        size.exponent -= vexponent(splat(2 * MODERATE_HIGH));
        result = zselect(far, scale_unbounded(result, size), result);
        result = zselect(visinf(z.im), zsplat(NAN, NAN), result);
    }

    mask near = vlt(znorm(z), splat((T)0.1));
    return vany(near) ? zselect(near, sinc_near_zero(z), result) : result;
}
