/** e^x and 2^x, and the argument reduction that other functions borrow from them.
 *
 *  e^x = 2^k e^r, where k is a multiple of 1/8 and r = x - k ln 2 lies within ln 2 / 16 of zero.
 *  The eight powers 2^(j/8) come from a table. Constants: tools/fit/exp.sollya. */
#pragma once

#include "vmath/common.h"

// 2^(j/8) = EXP_POWERS[j] e^EXP_TAILS[j], and e^r = 1 + r EXP_POLY(r).
#if WK_T_BITS == 32
static const T EXP_LOG2_E[] = {0x1.715476p0f};
static const T EXP_LN2[] = {0x1.62e43p-1f, -0x1.05c61p-29f};
static const T EXP_POWERS[] = {0x1p0f,        0x1.172b84p0f, 0x1.306fep0f,  0x1.4bfdaep0f,
                               0x1.6a09e6p0f, 0x1.8ace54p0f, 0x1.ae89fap0f, 0x1.d5818ep0f};
static const T EXP_POWERS_LESS_INDEX[] = {0x1p0f,         0x1.f72b84p-1f, 0x1.f06fep-1f,
                                          0x1.ebfdaep-1f, 0x1.ea09e6p-1f, 0x1.eace54p-1f,
                                          0x1.ee89fap-1f, 0x1.f5818ep-1f};
static const T EXP_TAILS[] = {0,
                              -0x1.9c0c22p-27f,
                              0x1.125002p-25f,
                              -0x1.0a3552p-25f,
                              0x1.26055cp-26f,
                              0x1.67a1cap-28f,
                              -0x1.f9c306p-27f,
                              -0x1.a5217cp-28f};
static const T EXP_POLY[] = {0x1p0f, 0x1.00000ep-1f, 0x1.555c7ap-3f, 0x1.5343p-5f};
static const T EXP2_POLY[] = {0x1.62e43p-1f, 0x1.ebfbep-3f, 0x1.c6b8eap-5f, 0x1.3b2f88p-7f};
// Far enough out that a clamped argument gives zero outright: subnormals cost Intel cores dearly.
#define EXP_LIMIT 128
#define EXP2_LIMIT 185
#else
static const T EXP_LOG2_E[] = {0x1.71547652b82fep0};
static const T EXP_LN2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const T EXP_POWERS[] = {0x1p0,
                               0x1.172b83c7d517bp0,
                               0x1.306fe0a31b715p0,
                               0x1.4bfdad5362a27p0,
                               0x1.6a09e667f3bcdp0,
                               0x1.8ace5422aa0dbp0,
                               0x1.ae89f995ad3adp0,
                               0x1.d5818dcfba487p0};
static const T EXP_POWERS_LESS_INDEX[] = {0x1p0,
                                          0x1.f72b83c7d517bp-1,
                                          0x1.f06fe0a31b715p-1,
                                          0x1.ebfdad5362a27p-1,
                                          0x1.ea09e667f3bcdp-1,
                                          0x1.eace5422aa0dbp-1,
                                          0x1.ee89f995ad3adp-1,
                                          0x1.f5818dcfba487p-1};
static const T EXP_TAILS[] = {0,
                              -0x1.01b15eaa59348p-55,
                              0x1.34d754db0abb6p-55,
                              0x1.690cebb7aafbp-56,
                              -0x1.3b3efbf5e2229p-54,
                              0x1.db72fc1f0eab4p-55,
                              0x1.c1a7792cb3387p-55,
                              0x1.4a385a63d07a7p-56};
static const T EXP_POLY[] = {0x1p0,
                             0x1.000000000011p-1,
                             0x1.5555555555662p-3,
                             0x1.55555547ec8b1p-5,
                             0x1.11111107c5f21p-7,
                             0x1.6c1cc402539cbp-10,
                             0x1.a0207b8d182f7p-13};
static const T EXP2_POLY[] = {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c79cp-3,  0x1.c6b08d704bcd5p-5,
                              0x1.3b2ab6ef3db94p-7, 0x1.5d87fe00cfe6ep-10, 0x1.430e68d63d94fp-13,
                              0x1.fff36731ca46bp-17};
#define EXP_LIMIT 1000
#define EXP2_LIMIT 1500
#endif

/** Adding this rounds a number to a multiple of 1/8, and counts the eighths in the low bits. */
#define EXP_ROUNDER (ROUNDER / 8)

/** 2^floor(k) EXP_POWERS[8 k mod 8], from the bits of EXP_ROUNDER + k. The result must be normal.
 */
WK_INLINE vec exp_power(bits eighths) {
    // The shift adds the whole of k to the exponent, and the table takes the index off again.
    return (vec)((bits)vlookup(EXP_POWERS_LESS_INDEX, 8, eighths) +
                 (eighths << (FRACTION_BITS - 3)));
}

/** The p for which e^x = 2^floor(k) EXP_POWERS[8 k mod 8] (1 + p). */
WK_INLINE vec exp_excess(vec x, vec k, bits eighths) {
    vec r = vfma(k, splat(-EXP_LN2[1]), vfma(k, splat(-EXP_LN2[0]), x));
    return vfma(r, horner(r, EXP_POLY, WK_COUNT_OF(EXP_POLY)), vlookup(EXP_TAILS, 8, eighths));
}

/** Within the limit of tools/accuracy for exp. */
WK_INLINE vec vexp(vec x) {
    x = vclamp(x, splat(-EXP_LIMIT), splat(EXP_LIMIT));
    vec rounded = vfma(x, splat(EXP_LOG2_E[0]), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    return vscale_eighths(vfma(power, exp_excess(x, k, (bits)rounded), power), k);
}

/** Within the limit of tools/accuracy for exp2. */
WK_INLINE vec vexp2(vec x) {
    x = vclamp(x, splat(-EXP2_LIMIT), splat(EXP2_LIMIT));
    vec rounded = x + EXP_ROUNDER;
    vec k = rounded - EXP_ROUNDER;
    vec r = x - k;
    vec power = vlookup(EXP_POWERS, 8, (bits)rounded);
    vec tail = vlookup(EXP_TAILS, 8, (bits)rounded);
    vec excess = vfma(r, horner(r, EXP2_POLY, WK_COUNT_OF(EXP2_POLY)), tail);
    return vscale_eighths(vfma(power, excess, power), k);
}
