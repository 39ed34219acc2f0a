/** x^y = e^(y log x). The exponential magnifies an error in log x by up to the range of exponents,
 *  so the logarithm is found as two floats, with ten bits to spare (thirteen in float64).
 *  Constants: tools/fit/pow.sollya. */
#pragma once

#include "vmath/exp.h"
#include "vmath/log.h"

#if WK_T_BITS == 32
static const T POW_LOG_LOWS[] = {0,
                                 0x1.797566p-18f,
                                 -0x1.2c3752p-19f,
                                 -0x1.deecb2p-18f,
                                 -0x1.7109fap-20f,
                                 0x1.4344e4p-19f,
                                 0x1.089a6ep-20f,
                                 -0x1.a0db88p-26f};
static const T POW_LN2[] = {0x1.62ep-1f, 0x1.0bfbe8p-15f};
static const T POW_LOG_POLY[] = {0x1.555556p-2f,  -0x1.000004p-2f, 0x1.99953ep-3f,
                                 -0x1.553c86p-3f, 0x1.288ecep-3f,  -0x1.12bda6p-3f};
#else
static const T POW_LOG_LOWS[] = {0,
                                 0x1.3115c3abd47dap-45,
                                 -0x1.8724350562169p-45,
                                 -0x1.1b61f10522625p-44,
                                 0x1.46fb79bf6d4cbp-44,
                                 0x1.b36537e3375b2p-44,
                                 0x1.c93c1df5bb3b6p-44,
                                 0x1.e267b0b7efae1p-44};
static const T POW_LN2[] = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
static const T POW_LOG_THIRD[] = {0x1.5555555555555p-2, 0x1.391930fbf364cp-56};
static const T POW_LOG_POLY[] = {
    -0x1.0000000000001p-2, 0x1.9999999999ac6p-3, -0x1.5555555553dbbp-3, 0x1.2492492412c68p-3,
    -0x1.000000061aa4bp-3, 0x1.c71c74d818144p-4, -0x1.999982fa3fb12p-4, 0x1.745858332105fp-4,
    -0x1.5567e7fc23b17p-4, 0x1.3eaec4c42a45cp-4, -0x1.2019443f404f3p-4};
#endif

/** a b + c with its rounding error, where c less the sum is exact. */
WK_INLINE twofold pow_multiply_add(vec a, vec b, vec c) {
    vec high = vfma(a, b, c);
    return (twofold){high, vfma(a, b, c - high)};
}

#if WK_T_BITS == 32
/** (log(1 + z) - z) / z^2 */
WK_INLINE twofold pow_log_curve(vec z) {
    vec rest = estrin(z, z * z, POW_LOG_POLY + 1, WK_COUNT_OF(POW_LOG_POLY) - 1);
    return pow_multiply_add(z, vfma(z, rest, splat(POW_LOG_POLY[0])), splat(-0.5));
}
#else
WK_INLINE twofold pow_log_curve(vec z) {
    vec rest = vfma(z, estrin(z, z * z, POW_LOG_POLY + 1, WK_COUNT_OF(POW_LOG_POLY) - 1),
                    splat(POW_LOG_POLY[0]));
    twofold third = pow_multiply_add(z, rest, splat(POW_LOG_THIRD[0]));
    twofold curve = pow_multiply_add(z, third.high, splat(-0.5));
    return (twofold){curve.high, vfma(z, third.low + POW_LOG_THIRD[1], curve.low)};
}
#endif

/** log |x|. Where that is not finite, only the high part has a meaning. */
WK_INLINE twofold pow_log(vec x) {
    log_parts parts = log_split_any(vabs(x));
    vec z = parts.z;
    vec high = vfma(parts.e, splat(LOG_OF_2[0]), vlookup(LOG_HIGHS, 8, parts.piece));
    vec low = vfma(parts.e, splat(LOG_OF_2[1]), vlookup(POW_LOG_LOWS, 8, parts.piece));

    twofold curve = pow_log_curve(z);
    twofold slope = pow_multiply_add(z, curve.high, splat(1));
    twofold sum = pow_multiply_add(z, slope.high, high);
    return (twofold){sum.high, sum.low + vfma(z, vfma(z, curve.low, slope.low), low)};
}

/** `power`, put right for a negative x, a result out of range, and C's special cases. */
WK_INLINE vec pow_at_edges(vec power, vec x, vec y, vec exponent) {
    power = vselect(vlt(exponent, splat(EXP_LOWEST + (T)0.25)), splat(0), power);
    power = vselect(vgt(exponent, splat(EXP_HIGHEST - (T)0.25)), splat(INFINITY), power);

    mask whole = veq(vtrunc(y), y), even = veq(vtrunc(y / 2), y / 2);
    power = vselect(whole & ~even, vcopysign(power, x), power);
    power = vselect(vlt(x, splat(0)) & vgt(x, splat(-INFINITY)) & ~whole, splat(NAN), power);
    mask is_one = veq(y, splat(0)) | veq(x, splat(1)) | (veq(x, splat(-1)) & whole & even);
    return vselect(is_one, splat(1), power);
}

/** x^y, given pow_log(x). */
WK_INLINE vec pow_from_log(vec x, vec y, twofold log_x) {
    vec exponent = y * (log_x.high + log_x.low);
    vec rounded = vfma(exponent, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec r = vfma(y, log_x.high, k * -POW_LN2[0]) + vfma(y, log_x.low, k * -POW_LN2[1]);
    vec excess = vfma(r, horner(r, EXP_POLY, EXP_TERMS), vlookup(EXP_OFFSETS, 8, (bits)rounded));
    vec nearest = vlookup(EXP_POWERS, 8, (bits)rounded);
    vec power = vscale_eighths(vfma(nearest, excess, nearest), k);

    mask ordinary = vgt(x, splat(0)) & vlt(vabs(exponent), splat(EXP_HIGHEST - 1));
    if (WK_LIKELY(!vany((mask)~ordinary))) return power;
    return pow_at_edges(power, x, y, y * log_x.high);
}

/** float32: 0.93 ulp is the worst found, at 0x1.e5b0dap-1 and 0x1.9e2912p+10.
 *  float64: 0.77 ulp is the worst found, at 0x1.ffffffff22b2cp-1 and 0x1.99cd506c65c3bp+42. */
WK_INLINE vec vpow(vec x, vec y) { return pow_from_log(x, y, pow_log(x)); }
