/** Tests for the ends of the range, and numbers whose exponent has no limit. The complex functions
 *  take a short path in ordinary lanes, and work the others out again with these. */
#pragma once

#include "simd/complex.h"

#include <math.h>

/** For functions that are not inlined: large ones with several callers, and rare paths. */
#define WK_SHARED static WK_NOINLINE __attribute__((unused))

/** Products of two numbers between these, and their rounding errors, stay in range. */
#define MODERATE_HIGH ((T)(WK_T_BITS == 32 ? 0x1p50 : 0x1p480))
#define MODERATE_LOW (1 / MODERATE_HIGH)

WK_INLINE mask is_zero(vec x) { return veq(x, splat(0)); }

/** Whether |x| exceeds `limit` or is NaN. */
WK_INLINE mask is_beyond(vec x, T limit) { return vlt_ints((ints)splat(limit), (ints)vabs(x)); }

/** Whether 0 < |x| <= limit. Taking one from the bits turns a zero into a NaN. */
WK_INLINE mask is_tiny(vec x, T limit) { return vlt((vec)((bits)vabs(x) - 1), splat(limit)); }

/** Whether a part is neither zero nor between `low` and `high` in size. */
WK_INLINE mask has_part_outside(cvec z, T low, T high) {
    return is_tiny(z.re, low) | is_tiny(z.im, low) | is_beyond(z.re, high) | is_beyond(z.im, high);
}

WK_INLINE mask zis_zero(cvec z) { return is_zero(z.re) & is_zero(z.im); }
WK_INLINE mask zis_finite(cvec z) { return visfinite(z.re) & visfinite(z.im); }

/** One infinite part makes an infinity, even beside a NaN. */
WK_INLINE mask zis_infinite(cvec z) { return visinf(z.re) | visinf(z.im); }

/** The number fraction 2^exponent. */
typedef struct {
    vec fraction, exponent;
} unbounded;

/** Gives a fraction from 1 to 2 in size. Zeros, infinities and NaN stay as they are, with an
 *  exponent lower than any other. */
WK_INLINE unbounded unbound(vec x) {
    mask regular = visfinite(x) & (mask)~is_zero(x);
    return (unbounded){vselect(regular, vcopysign(vmantissa(vabs(x)), x), x),
                       vselect(regular, vexponent(vabs(x)), splat(-0x1p20))};
}

/** x 2^exponent, rounded once, for any x and any whole exponent. */
WK_INLINE vec rebound(vec x, vec exponent) {
    enum { LIMIT = EXPONENT_BIAS * 3 / 2 };
    unbounded parts = unbound(x);
    return vscale(parts.fraction, vclamp(parts.exponent + exponent, splat(-LIMIT), splat(LIMIT)));
}
