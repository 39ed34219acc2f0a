/** x times the standard normal distribution function, and its approximation by tanh.
 *  Constants: tools/fit/gelu.sollya. */
#pragma once

#include "vmath/silu.h"

#if WK_T_HALF
static const T GELU_KNEE = 0x1.8p1f;
static const T GELU_CENTRE = 0x1p-1f;
static const T GELU_LIMIT = 0x1.dp3f;
static const T GELU_POLY[] = {0x1.754a4cp-1f,  -0x1.04c952p0f, 0x1.d7321p-1f, -0x1.816b24p-2f,
                              -0x1.61cc5ap-3f, 0x1.9390f8p-3f, 0x1.6dc5c8p-4f};
#elif WK_T_BITS == 32
static const T GELU_KNEE = 0x1.8p1f;
static const T GELU_CENTRE = 0x1p-1f;
static const T GELU_LIMIT = 0x1.dp3f;
static const T GELU_POLY[] = {0x1.754a74p-1f, -0x1.04c736p0f,  0x1.d71466p-1f,
                              -0x1.831dbp-2f, -0x1.576abap-3f, 0x1.c5832ep-3f,
                              0x1.19b73cp-4f, -0x1.d6fba8p-4f, -0x1.14299ep-4f};
#else
static const T GELU_KNEE = 0x1.4p2;
static const T GELU_CENTRE = 0x1p-1;
static const T GELU_LIMIT = 0x1.35p5;
static const T GELU_POLY[] = {
    0x1.89d3abe1f95b1p-1,  -0x1.54ad03f27ca0ep0, 0x1.fb31653876f81p0,   -0x1.410ed5f8759e9p1,
    0x1.51f6329f021fp1,    -0x1.1b1c254c9d45ep1, 0x1.54b4d4f481c61p0,   -0x1.88590ea573223p-2,
    -0x1.a250379e2bc38p-3, 0x1.1daf1ca3ccfbfp-2, -0x1.f2147219f85ep-5,  -0x1.a170a2ce659e5p-4,
    0x1.17dd7e16a9729p-4,  0x1.0b22bed35f472p-5, -0x1.73b33c56435ecp-5, -0x1.68e1a3505e497p-7,
    0x1.d14d9a268e441p-6,  0x1.65cb21f3b9589p-8, -0x1.1c621bc87f831p-6, -0x1.31673e4e3d8a3p-8,
    0x1.0ea6d3ab7a157p-7,  0x1.bf350e9702dbap-9, -0x1.fe68e4b9803bbp-11};
#endif

#if WK_T_BITS == 32
static const T GELU_LINEAR[] = {0x1.988454p0f, -0x1.857936p-25f};
static const T GELU_CUBIC[] = {0x1.2444f2p-4f, 0x1.49b16ap-29f};
#else
static const T GELU_LINEAR[] = {0x1.9884533d43651p0, -0x1.cbc0d30ebfd15p-54};
static const T GELU_CUBIC[] = {0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c7p-61};
#endif

/** e^(-a^2 / 2) up to GELU_LIMIT, but for a slow drift that GELU_POLY takes out. The square's
 *  rounding error is put back, since it would count a^2 / 2 times. A result that is known to be
 *  normal takes fewer steps to the same bits. */
WK_INLINE vec gelu_bell(vec a, bool is_normal) {
    twofold square = exact_product(a, a);
    vec rounded = vfma(square.high, splat(-EXP_LOG2_E[0] / 2), splat(EXP_ROUNDER));
    vec k = rounded - EXP_ROUNDER;
    vec r = vfma(k, splat(2 * EXP_LN2[0]), square.high) + square.low; // -2 times exp's own

    T poly[EXP_TERMS], factor = 1;
    WK_UNROLL
    for (int i = 0; i < EXP_TERMS; i++) poly[i] = EXP_POLY[i] * (factor /= -2);
    vec excess = r * horner(r, poly, EXP_TERMS);
    vec power = is_normal ? exp_power((bits)rounded) : vlookup(EXP_POWERS, 8, (bits)rounded);
    vec bell = vfma(power, excess, power);
    return is_normal ? bell : vscale_eighths(bell, k);
}

WK_INLINE vec gelu_ratio(vec x) { return vabs(x) / (vabs(x) + GELU_KNEE); }

WK_INLINE vec gelu_at(vec x, vec a, vec s, bool is_normal) {
    vec depth = s * horner(s - GELU_CENTRE, GELU_POLY, WK_COUNT_OF(GELU_POLY));
    return vfma(-depth, gelu_bell(a, is_normal), vmax(splat(-0.0), x));
}

/** max(x, 0) less a dip of e^(-a^2 / 2) s GELU_POLY(s - GELU_CENTRE), where a = |x| and
 *  s = gelu_ratio(x). Nothing cancels on the left, so the tail keeps its relative accuracy.
 *  float32: 4.76 ulp is the worst found, at -0x1.5c8a48p-2.
 *  float64: 3.13 ulp is the worst found, at 0x1.e82779fe8eeccp-7. */
WK_INLINE vec vgelu(vec x, vec s) {
    vec a = vabs(x);
    if (WK_LIKELY(!vany(vgt(a, splat(GELU_LIMIT - 2))))) return gelu_at(x, a, s, true);
    a = vmin(splat(GELU_LIMIT), a);
    return gelu_at(x, a, gelu_ratio(a), false);
}

/** x sigmoid(z), where z = x (GELU_LINEAR + GELU_CUBIC x^2) is carried in two parts, because its
 *  absolute error is the relative error of the left tail.
 *  float32: 3.67 ulp is the worst found, at -0x1.3b7b7ep+3.
 *  float64: 2.17 ulp is the worst found, at -0x1.51f08d7d7fe87p+4. */
WK_INLINE vec vgelu_tanh(vec x) {
    vec t = vclamp(x, splat(-GELU_LIMIT), splat(GELU_LIMIT));
    twofold square = exact_product(t, t);
    vec slope = vfma(square.high, splat(GELU_CUBIC[0]), splat(GELU_LINEAR[0]));
    twofold rise = exact_sum_ordered(slope, splat(-GELU_LINEAR[0]));
    vec slope_low = vfma(square.high, splat(GELU_CUBIC[0]), -rise.high) - rise.low;
    slope_low += vfma(square.low, splat(GELU_CUBIC[0]),
                      vfma(square.high, splat(GELU_CUBIC[1]), splat(GELU_LINEAR[1])));
    twofold z = exact_product(t, slope);
    return sigmoid_gate(x, z.high, vfma(t, slope_low, z.low));
}

/** The derivative of vgelu. Its density lacks GELU_POLY, and so makes up for the bell's drift. */
WK_INLINE vec vgelu_slope(vec x) {
    const T peak = (T)0.39894228040143267794, drift = peak * EXP_LN2[1] * EXP_LOG2_E[0] / 2;
    vec a = vmin(splat(GELU_LIMIT), vabs(x)), share = 1 / (a + GELU_KNEE);
    vec tail =
        share * horner(vfma(a, share, splat(-GELU_CENTRE)), GELU_POLY, WK_COUNT_OF(GELU_POLY));
    vec left = vfma(-a, vfma(a * a, splat(drift), splat(peak)), tail) * gelu_bell(a, false);
    return vselect(vlt(x, splat(0)), left, 1 - left);
}
