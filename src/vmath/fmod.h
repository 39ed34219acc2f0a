/** Floating-point remainders, exact for all operands. */
#pragma once

#include "vmath/common.h"

#include <float.h>
#include <math.h>

#define FMOD_LARGEST (WK_T_BITS == 32 ? FLT_MAX : DBL_MAX)

/** Below this, a rounded quotient's floor is the true one or one more. */
#define FMOD_QUOTIENT_LIMIT ((T)((unsigned_T)2 << FRACTION_BITS))

/** x - size floor(x / size), given the rounded quotient, which is within the limit. */
WK_INLINE vec fmod_step(vec x, vec size, vec quotient) {
    vec finite = vmin(splat(FMOD_LARGEST), size); // zero times infinity would be NaN
    vec rest = vfma(-vfloor(quotient), finite, x);
    return vselect(vlt(rest, splat(0)), rest + size, rest);
}

/** x less a whole number of sizes, with x's sign and a quotient within the limit. It is long
 *  division, with a significand's worth of digits in each step. */
static WK_NOINLINE __attribute__((unused)) vec fmod_shorten(vec x, vec size) {
    vec rest = vselect(vlt(vabs(x), splat(INFINITY)) & vgt(size, splat(0)), vabs(x), splat(NAN));
    vec threshold = size * (FMOD_QUOTIENT_LIMIT / 2), digits = vmantissa(size);
    for (mask unfinished; vany(unfinished = vge(rest, threshold));) {
        vec exponent = vselect(unfinished, vexponent(rest) - FRACTION_BITS, splat(0));
        vec multiple = vmax(size, vscale(digits, exponent));
        rest = vselect(unfinished, fmod_step(rest, multiple, rest / multiple), rest);
    }
    return vxor(rest, vsign_bit(x));
}

/** x - size floor(x / size), for a size that is not negative. It rounds only if x is negative. */
WK_INLINE vec fmod_floored(vec x, vec size) {
    vec quotient = x / size;
    if (WK_UNLIKELY(vany(vge(vabs(quotient), splat(FMOD_QUOTIENT_LIMIT))))) {
        x = fmod_shorten(x, size);
        quotient = x / size;
    }
    return fmod_step(x, size, quotient);
}

/** With the sign of x, as in C. */
WK_INLINE vec vfmod(vec x, vec y) { return vxor(fmod_floored(vabs(x), vabs(y)), vsign_bit(x)); }

/** With the sign of y, as in Python. Correctly rounded. */
WK_INLINE vec vremainder(vec x, vec y) {
    return vxor(fmod_floored(vxor(x, vsign_bit(y)), vabs(y)), vsign_bit(y));
}
