/** The angle of a point. */
#pragma once

#include "vmath/log.h"
#include "vmath/rough_inverse.h"

// From tools/fit/atan2.sollya.
#if WK_T_BITS == 32
static const T ATAN2_EIGHTH_TURN[] = {0x1.921fb8p-1f, -0x1.5dde98p-24f};
static const T ATAN2_POLY[] = {-0x1.555512p-2f, 0x1.997b1ep-3f, -0x1.224ba2p-3f, 0x1.a01416p-4f,
                               -0x1.a43b3p-5f};
#else
static const T ATAN2_EIGHTH_TURN[] = {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
static const T ATAN2_POLY[] = {-0x1.5555555555516p-2, 0x1.9999999991142p-3,  -0x1.249249215de3bp-3,
                               0x1.c71c7090e8ec7p-4,  -0x1.745cf4cb39789p-4, 0x1.3b113dc14f3cdp-4,
                               -0x1.10f31f1dac3ebp-4, 0x1.dfe977c6dc21ep-5,  -0x1.a39864e5a4c39p-5,
                               0x1.56f5c027c5b34p-5,  -0x1.c17fb6ad560d1p-6, 0x1.4b83dcb5d9702p-7};
#endif

// Between these, neither a sum nor an inverse overflows, and a residual does not underflow.
#define ATAN2_TINY ((T)0x1p-60)
#define ATAN2_HUGE ((T)(WK_T_BITS == 32 ? 0x1p120 : 0x1p1016))

/** Brings the larger of two magnitudes into that range, keeping their ratio or its limit. */
WK_INLINE void atan2_rescale(vec *smaller, vec *larger) {
    vec scale = vselect(vlt(*larger, splat(ATAN2_TINY)), splat(ATAN2_HUGE),
                        vselect(vge(*larger, splat(ATAN2_HUGE)), splat(0x1p-10), splat(1)));
    mask infinite = veq(*larger, splat(INFINITY));
    vec limit = vselect(veq(*smaller, *larger), splat(1), *smaller * 0);
    *smaller = vselect(infinite, limit, *smaller * scale);
    *larger = vselect(infinite | veq(*larger, splat(0)), splat(1), *larger * scale);
}

/** The angle is eighths pi/4 + atan t, but for its sign. */
typedef struct {
    vec eighths;
    twofold t;
    vec y;
} atan2_argument;

/** With a <= b the two magnitudes, t is a / b, or (a - b) / (a + b) if a is over half of b. */
WK_INLINE atan2_argument atan2_reduce(vec y, vec x) {
    mask steep = vgt(vabs(y), vabs(x));
    vec a = vselect(steep, vabs(x), vabs(y)), b = vselect(steep, vabs(y), vabs(x));
    if (WK_UNLIKELY(vany(log_outside(b, ATAN2_TINY, ATAN2_HUGE)))) atan2_rescale(&a, &b);

    mask diagonal = vgt(a + a, b);
    vec above = vselect(diagonal, a - b, a);
    twofold below = exact_sum_ordered(b, vselect(diagonal, a, splat(0)));
    vec t = above / below.high;
    vec t_low = vfma(-t, below.low, vfma(-t, below.high, above)) * rough_inverse(below.high, 1);

    // Where the angle falls as t rises, this describes its negative.
    vec eighths = vselect(vhas_bit((bits)x, WK_T_BITS - 1), splat(-4), splat(0));
    eighths = vselect(steep, -2 - eighths, eighths);
    return (atan2_argument){vselect(diagonal, eighths + 1, eighths), {t, t_low}, y};
}

WK_INLINE vec atan2_finish(atan2_argument argument) {
    twofold t = argument.t;
    vec square = t.high * t.high;
    vec curve = horner(square, ATAN2_POLY, WK_COUNT_OF(ATAN2_POLY));
    vec rest = vfma(square, vfma(t.high, curve, -t.low), t.low);

    vec high = vfma(argument.eighths, splat(ATAN2_EIGHTH_TURN[0]), t.high);
    vec low = vfma(argument.eighths, splat(ATAN2_EIGHTH_TURN[0]), -high) + t.high;
    low = vfma(argument.eighths, splat(ATAN2_EIGHTH_TURN[1]), low);
    return vcopysign(high + (low + rest), argument.y);
}

/** float32: 0.81 ulp is the worst found, at -0x1.8a213ap-125 and 0x1.650c1ap-1.
 *  float64: 0.76 ulp is the worst found, at 0x1.df26f52de382bp-20 and 0x1.996ad4766a569p+1001. */
WK_INLINE vec vatan2(vec y, vec x) { return atan2_finish(atan2_reduce(y, x)); }
