/** Reciprocal square root. 1 / sqrt(x) rounds twice, to over 1 ulp, and waits twice for the
 *  divider; the processors' own estimates differ from one another. So this only multiplies. */
#pragma once

#include "vmath/common.h"

#include <math.h>

// From tools/fit/rsqrt.sollya.
#if WK_T_BITS == 32
static const T RSQRT_POLY[] = {0x1.ae91eap0f, -0x1.686c68p-1f};
#else
static const T RSQRT_POLY[] = {0x1.39f2c2082da59p1, -0x1.8a855110d47f6p1, 0x1.294a83f517fe3p1,
                               -0x1.63634e5a65652p-1};
#endif

/** For x from 2^-120 to 2^120 (2^-1016 to 2^1016 in float64). */
WK_INLINE vec rsqrt_of_ordinary(vec x) {
    // Halving and negating the exponent gives a y for which x y^2 lies in [3/4, 27/32].
    vec y = (vec)((bits)splat(0.875) + ((bits)splat(1) >> 1) - ((bits)x >> 1));
    y *= horner(x * y * y, RSQRT_POLY, WK_COUNT_OF(RSQRT_POLY));

    // With half of its bits cleared y has an exact square, so e = 1 - x y^2 rounds only once.
    y = (vec)((bits)y & ~(unsigned_T)0 << (FRACTION_BITS / 2 + 1));
    vec e = vfma(-x, y * y, splat(1));
    return vfma(y * e, vfma(e, splat(0.375), splat(0.5)), y); // y / sqrt(1 - e)
}

/** float32: at most 0.53 ulp, at 0x1.8221cep-126.
 *  float64: 0.51 ulp is the worst found, at 0x1.1986420231394p+2.
 *  Coefficients: tools/fit/rsqrt.sollya. */
WK_INLINE vec vrsqrt(vec x) {
    // One signed comparison, after a shift that puts the ordinary range at the very bottom.
    const unsigned_T lowest = (unsigned_T)7 << FRACTION_BITS;
    const unsigned_T span = (unsigned_T)(2 * (EXPONENT_BIAS - 7)) << FRACTION_BITS;
    mask unusual =
        vlt_ints((ints)splat_bits(SIGN_BIT + span), (ints)((bits)x + (SIGN_BIT - lowest)));
    if (WK_LIKELY(!vany(unusual))) return rsqrt_of_ordinary(x);

    // Scaling by a power of 4 changes no bit of an ordinary lane's result.
    vec scale = vselect(vlt(x, splat(1)), splat(0x1p32), splat(0x1p-32));
    vec scaled = rsqrt_of_ordinary(x * scale * scale) * scale;
    return vselect(vgt(x, splat(0)) & vlt(x, splat(INFINITY)), scaled, 1 / vsqrt(x));
}
