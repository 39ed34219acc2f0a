/** Logarithms, and the core that log1p and the inverse hyperbolic functions share.
 *
 *  x = 2^e m, with m from 0.96 to 1.92. A table gives a short number c near 1 / m, for which
 *  z = m c - 1 is exact and below 0.065 in size. Then log x = e log 2 - log c + log(1 + z).
 *  Constants: tools/fit/log.sollya. */
#pragma once

#include "vmath/common.h"

#include <math.h>

// -log c = HIGHS + LOWS, where HIGHS + e OF_2[0] is exact.
// log(1 + z) = z + z^2 LOG_POLY(z), or in the other bases SLOPE z + z POLY(z).
#if WK_T_BITS == 32
static const T LOG_OF_2[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
static const T LOG_HIGHS[] = {0,           0x1.933p-4f,  0x1.a94p-3f,  0x1.2698p-2f,
                              0x1.7fbp-2f, 0x1.e148p-2f, 0x1.2696p-1f, 0x1.43dap-1f};
static const T LOG_LOWS[] = {0,
                             0x1.79756p-18f,
                             -0x1.2c375p-19f,
                             -0x1.deecbp-18f,
                             -0x1.710ap-20f,
                             0x1.4344ep-19f,
                             0x1.089a7p-20f,
                             -0x1.a0db8p-26f};
static const T LOG_POLY[] = {-0x1p-1f, 0x1.555514p-2f, -0x1.00008ap-2f, 0x1.9b36d8p-3f,
                             -0x1.54882cp-3f};
static const T LOG2_HIGHS[] = {
    0, 0x1.22d8p-3f, 0x1.32cp-2f, 0x1.a9p-2f, 0x1.14c6p-1f, 0x1.5b2cp-1f, 0x1.a9p-1f, 0x1.d338p-1f};
static const T LOG2_LOWS[] = {0,
                              0x1.6e156p-18f,
                              -0x1.1c8f1p-22f,
                              -0x1.a39fcp-20f,
                              -0x1.3e033p-18f,
                              0x1.ed0ccp-20f,
                              -0x1.a39fcp-19f,
                              0x1.20a6ep-21f};
static const T LOG2_SLOPE[] = {0x1.715476p0f};
static const T LOG2_POLY[] = {0x1.51a318p-26f, -0x1.715476p-1f, 0x1.ec7026p-2f,
                              -0x1.715724p-2f, 0x1.28b42ep-2f,  -0x1.e8d15cp-3f};
static const T LOG10_OF_2[] = {0x1.344p-2f, 0x1.3509f8p-18f};
static const T LOG10_HIGHS[] = {0,           0x1.5e4p-5f,  0x1.716p-4f, 0x1.ffcp-4f,
                                0x1.4d4p-3f, 0x1.a208p-3f, 0x1.ffcp-3f, 0x1.194cp-2f};
static const T LOG10_LOWS[] = {0,
                               -0x1.a652p-19f,
                               -0x1.798e5p-19f,
                               -0x1.ea21cp-23f,
                               0x1.fc13bp-18f,
                               0x1.a84fcp-19f,
                               -0x1.ea21cp-22f,
                               -0x1.88421p-19f};
static const T LOG10_SLOPE[] = {0x1.bcb7b2p-2f};
static const T LOG10_POLY[] = {-0x1.56fe16p-27f, -0x1.bcb7b2p-3f, 0x1.287a2cp-3f,
                               -0x1.bcb436p-4f,  0x1.654aecp-4f,  -0x1.2b0594p-4f};
#else
static const T LOG_OF_2[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
static const T LOG_HIGHS[] = {0,
                              0x1.9335e5d594p-4,
                              0x1.a93ed3c8aep-3,
                              0x1.269621134ep-2,
                              0x1.7fafa3bd81p-2,
                              0x1.e148a1a272p-2,
                              0x1.269621134d8p-1,
                              0x1.43d9ff2f92p-1};
static const T LOG_LOWS[] = {0,
                             0x1.3115cp-45,
                             -0x1.87243p-45,
                             -0x1.1b61fp-44,
                             0x1.46fb8p-44,
                             0x1.b3653p-44,
                             0x1.c93c2p-44,
                             0x1.e267bp-44};
static const T LOG_POLY[] = {-0x1.0000000000006p-1, 0x1.5555555555416p-2,  -0x1.ffffffffdeb4cp-3,
                             0x1.9999999b3fa3ap-3,  -0x1.555556176b75cp-3, 0x1.249243d91d91ap-3,
                             -0x1.fffc735f0e30ep-4, 0x1.c7290a08c19d7p-4,  -0x1.9d37186e8525bp-4,
                             0x1.7085432e2c8b5p-4};
static const T LOG2_HIGHS[] = {0,
                               0x1.22dadc2ab4p-3,
                               0x1.32bfee370fp-2,
                               0x1.a8ff971811p-2,
                               0x1.14c560fe688p-1,
                               0x1.5b2c3da197p-1,
                               0x1.a8ff9718108p-1,
                               0x1.d338120a6ep-1};
static const T LOG2_LOWS[] = {0,
                              -0x1.6d25ap-44,
                              -0x1.979a6p-46,
                              -0x1.687ap-44,
                              0x1.7c407p-44,
                              0x1.1d407p-44,
                              0x1.2f0c1p-44,
                              -0x1.3167dp-44};
static const T LOG2_SLOPE[] = {0x1.71547652b82fep0};
static const T LOG2_POLY[] = {0x1.9ed83693541c2p-56, -0x1.71547652b8309p-1, 0x1.ec709dc3a01b7p-2,
                              -0x1.715476529d7ecp-2, 0x1.2776c510447cdp-2,  -0x1.ec709eebaf2c2p-3,
                              0x1.a6175ac7bf9a2p-3,  -0x1.7151d3bc884fep-3, 0x1.485430cffee6dp-3,
                              -0x1.2a1a4d46ec254p-3, 0x1.09e45ee157295p-3};
static const T LOG10_OF_2[] = {0x1.34413509f7p-2, 0x1.3fde623e2566bp-43};
static const T LOG10_HIGHS[] = {0,
                                0x1.5e3966b7e8p-5,
                                0x1.715d0ce368p-4,
                                0x1.ffbfc2bbc8p-4,
                                0x1.4d43f8275ap-3,
                                0x1.a209a84fbcp-3,
                                0x1.ffbfc2bbc8p-3,
                                0x1.194b3bdef7p-2};
static const T LOG10_LOWS[] = {0,
                               0x1.2951cp-45,
                               -0x1.4114ap-46,
                               -0x1.ff22ap-46,
                               0x1.20caap-45,
                               0x1.fef31p-44,
                               -0x1.ff22ap-45,
                               -0x1.1881dp-44};
static const T LOG10_SLOPE[] = {0x1.bcb7b1526e50ep-2};
static const T LOG10_POLY[] = {0x1.ad239a479a31dp-57, -0x1.bcb7b1526e51bp-3, 0x1.287a7636f41fdp-3,
                               -0x1.bcb7b1524e952p-4, 0x1.63c62776b6d1cp-4,  -0x1.287a76e7f396p-4,
                               0x1.fc3f9c837b488p-5,  -0x1.bcb48811bf3a3p-5, 0x1.8b5908686a708p-5,
                               -0x1.66f24d293d029p-5, 0x1.401df2a4bc891p-5};
#endif

static const T LOG_RECIPROCALS[] = {1,        29 / 32., 13 / 16., 3 / 4.,
                                    11 / 16., 5 / 8.,   9 / 16.,  17 / 32.};
#define LOG_LOWEST_MANTISSA (983 / (T)1024)

typedef struct {
    vec e, z;
    bits piece; // the index of c
} log_parts;

/** The signed number that the sign and exponent fields spell together. */
#if WK_T_BITS == 32
WK_INLINE vec log_top_field(bits x) {
    return __builtin_convertvector((ints)x >> FRACTION_BITS, vec);
}
#else // AVX2 can neither shift nor convert signed 64-bit lanes
WK_INLINE vec log_top_field(bits x) {
    return (vec)((x >> FRACTION_BITS) ^ (bits)splat(ROUNDER + 2048)) - (ROUNDER + 2048);
}
#endif

/** The sign and exponent fields, in place. */
WK_INLINE bits log_top_bits(bits x) { return x >> FRACTION_BITS << FRACTION_BITS; }

/** Takes apart a positive normal number. For any other x the parts are still finite. */
WK_INLINE log_parts log_split(vec x) {
    bits offset = (bits)x - (bits)splat(LOG_LOWEST_MANTISSA);
    bits piece = offset >> (FRACTION_BITS - 3);
    vec m = (vec)((bits)x - log_top_bits(offset));
    vec z = vfma(m, vlookup(LOG_RECIPROCALS, 8, piece), splat(-1));
    return (log_parts){log_top_field(offset), z, piece};
}

/** The logarithm, in any base, of what is not positive and finite. */
WK_INLINE vec log_at_edges(vec x) {
    return vselect(veq(x, splat(0)), splat(-INFINITY), vselect(vlt(x, splat(0)), splat(NAN), x));
}

/** Takes apart any number. A result that is not finite travels in e. */
WK_INLINE log_parts log_split_any(vec x) {
    const bits smallest = splat_bits((unsigned_T)1 << FRACTION_BITS);
    // Adding this turns infinity into the lowest integer.
    mask unusual = vlt_ints((ints)((bits)x + smallest), (ints)(smallest + smallest));
    if (WK_LIKELY(!vany(unusual))) return log_split(x);

    mask subnormal = vlt(x, (vec)smallest);
    log_parts parts = log_split(x * vselect(subnormal, splat(0x1p60), splat(1)));
    parts.e -= vselect(subnormal, splat(60), splat(0));
    mask regular = vgt(x, splat(0)) & vlt(x, splat(INFINITY));
    parts.e = vselect(regular, parts.e, log_at_edges(x));
    return parts;
}

/** The natural logarithm from its parts, with `low` added. `z` is parts.z, or nearer the truth. */
WK_INLINE vec log_join(log_parts parts, vec z, vec low) {
    vec high = vfma(parts.e, splat(LOG_OF_2[0]), vlookup(LOG_HIGHS, 8, parts.piece));
    vec z2 = z * z;
    // Where the last sum cancels it is exact, so it needs no compensation.
    return high + (parts.z + vfma(z2, estrin(z, z2, LOG_POLY, WK_COUNT_OF(LOG_POLY)), low));
}

WK_INLINE vec log_low_part(log_parts parts) {
    return vfma(parts.e, splat(LOG_OF_2[1]), vlookup(LOG_LOWS, 8, parts.piece));
}

/** log(2^excess (x + correction)), for x from 2^-100 to 2^100 and a correction of a few ulp. */
WK_INLINE vec log_corrected(vec x, vec correction, vec excess) {
    bits offset = (bits)x - (bits)splat(LOG_LOWEST_MANTISSA);
    bits piece = offset >> (FRACTION_BITS - 3);
    vec scaled_c = (vec)((bits)vlookup(LOG_RECIPROCALS, 8, piece) - log_top_bits(offset));
    log_parts parts = {log_top_field(offset) + excess, vfma(x, scaled_c, splat(-1)), piece};
    return log_join(parts, vfma(correction, scaled_c, parts.z),
                    vfma(correction, scaled_c, log_low_part(parts)));
}

/** For log1p, asinh and acosh, which from here on differ from log x by a constant. */
#define LOG_HUGE ((T)0x1p60)

/** An excess of nothing. Unlike +0, the compiler may drop -0 from a sum. */
#define LOG_NO_EXCESS splat(-0.0)

/** Whether x is outside [low, high) or NaN, for positive constants: one comparison, on the bits. */
WK_INLINE mask log_outside(vec x, T low, T high) {
    bits shift = SIGN_BIT - (bits)splat(high); // turns high into the lowest integer
    return vlt_ints((ints)((bits)x + shift), (ints)((bits)splat(low) + shift));
}

/** x = 2^excess rest, where rest is below 2 LOG_HUGE. */
typedef struct {
    vec excess, rest;
} log_shrunk;

/** Leaves numbers up to LOG_HUGE as they are. An infinity goes into the excess. */
WK_INLINE log_shrunk log_shrink(vec x) {
    mask huge = vgt(x, splat(LOG_HUGE));
    bits above = (bits)x - (bits)splat(LOG_HUGE);
    vec rest = (vec)((bits)x - log_top_bits(above));
    vec excess = vselect(vlt(x, splat(INFINITY)), log_top_field(above), x);
    return (log_shrunk){vselect(huge, excess, splat(0)), vselect(huge, rest, x)};
}

/** float32: at most 0.77 ulp, at 0x1.ccee02p-1.
 *  float64: 0.78 ulp is the worst found, at 0x1.ceea210007b49p-1. */
WK_INLINE vec vlog(vec x) {
    log_parts parts = log_split_any(x);
    return log_join(parts, parts.z, log_low_part(parts));
}

/** float32: at most 0.77 ulp, at 0x1.29d1acp+0.
 *  float64: 0.78 ulp is the worst found, at 0x1.0fcaebc3e86fp+0. */
WK_INLINE vec vlog2(vec x) {
    log_parts parts = log_split_any(x);
    vec high = parts.e + vlookup(LOG2_HIGHS, 8, parts.piece);
    vec low = vlookup(LOG2_LOWS, 8, parts.piece);
    low = vfma(parts.z, estrin(parts.z, parts.z * parts.z, LOG2_POLY, WK_COUNT_OF(LOG2_POLY)), low);
    return high + vfma(parts.z, splat(LOG2_SLOPE[0]), low);
}

/** float32: at most 0.77 ulp, at 0x1.257bb6p+0.
 *  float64: 0.78 ulp is the worst found, at 0x1.1084fc2f4759fp+0. */
WK_INLINE vec vlog10(vec x) {
    log_parts parts = log_split_any(x);
    vec high = vfma(parts.e, splat(LOG10_OF_2[0]), vlookup(LOG10_HIGHS, 8, parts.piece));
    vec low = vfma(parts.e, splat(LOG10_OF_2[1]), vlookup(LOG10_LOWS, 8, parts.piece));
    low =
        vfma(parts.z, estrin(parts.z, parts.z * parts.z, LOG10_POLY, WK_COUNT_OF(LOG10_POLY)), low);
    return high + vfma(parts.z, splat(LOG10_SLOPE[0]), low);
}
