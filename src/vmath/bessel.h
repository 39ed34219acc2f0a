/** Bessel functions of orders 0 and 1, in float64. docs/accuracy.md has their errors. */
#pragma once

#include "vmath/fits/bessel.h"
#include "vmath/series.h"
#include "vmath/sin.h"

#define TWO_OVER_PI 0.63661977236758134308

static const struct {
    series i_poly, k_poly, i_large, k_large, j_small, y_small, p_large, q_large;
} BESSEL[] = {
    {SERIES(I0_POLY), SERIES(K0_POLY), SERIES(I0_LARGE), SERIES(K0_LARGE), SERIES(J0_SMALL),
     SERIES(Y0_SMALL), SERIES(P0_LARGE), SERIES(Q0_LARGE)},
    {SERIES(I1_POLY), SERIES(K1_POLY), SERIES(I1_LARGE), SERIES(K1_LARGE), SERIES(J1_SMALL),
     SERIES(Y1_SMALL), SERIES(P1_LARGE), SERIES(Q1_LARGE)},
};

/** I(x), or if it is scaled, exp(-|x|) I(x). Up to 8 by its power series, and from there
 *  sqrt(x) exp(-x) I(x) is smooth in 1 / x. */
static WK_NOINLINE vec vbessel_i(vec x, int order, bool is_scaled) {
    const vec size = vabs(x);
    const mask is_large = vgt(size, splat(8));
    vec result = size;
    if (vany((mask)~is_large)) {
        result = polynomial(x * x, BESSEL[order].i_poly) * (order ? size : splat(1));
        if (is_scaled) result *= called_exp(-size);
    }
    if (vany(is_large)) {
        const vec bounded = is_scaled ? size : vmin(splat(1000), size);
        vec large = chebyshev(16 / bounded - 1, BESSEL[order].i_large) / vsqrt(bounded);
        if (!is_scaled) { // exp(x) overflows before the result does
            const vec root = called_exp(bounded * 0.5);
            large = large * root * root;
        }
        result = vselect(is_large, large, result);
    }
    return order ? vcopysign(result, x) : result;
}

/** K(x). Up to 1 by power series and a logarithm, and from there sqrt(x) exp(x) K(x) is smooth in
 *  1 / sqrt(x). */
static WK_NOINLINE vec vbessel_k(vec x, int order) {
    const mask is_large = vgt(x, splat(1));
    vec result = x;
    if (vany((mask)~is_large)) {
        const series k_poly = BESSEL[order].k_poly;
        const vec i = polynomial(x * x, (series){BESSEL[order].i_poly.terms, k_poly.count});
        const vec regular = polynomial(x * x, k_poly), log = called_log(x);
        result = order ? vfma(x, vfma(log, i, regular), 1 / x) : vfma(-log, i, regular);
        result = vselect(vis_zero(x), splat(INFINITY), result);
    }
    if (!vany(is_large)) return result;
    const vec root = vsqrt(x);
    return vselect(is_large, chebyshev(2 / root - 1, BESSEL[order].k_large) / root * called_exp(-x),
                   result);
}

/** J(x), or Y(x) for the second kind. Up to 4 by series in x^2, and from there as a wave whose two
 *  amplitudes are smooth in 1 / x. Beside a zero the error is absolute. */
static WK_NOINLINE vec vbessel_j_or_y(vec x, int order, bool is_second_kind) {
    const vec size = is_second_kind ? x : vabs(x);
    const mask is_large = vgt(size, splat(4));
    vec result = size;
    if (vany((mask)~is_large)) {
        const vec t = vfma(x, x * 0.125, splat(-1)), factor = order ? size : splat(1);
        result = chebyshev(t, BESSEL[order].j_small) * factor;
        if (is_second_kind) {
            result = vfma(called_log(x) * TWO_OVER_PI, result,
                          chebyshev(t, BESSEL[order].y_small) * factor);
            if (order) result -= TWO_OVER_PI / x;
            result = vselect(vis_zero(x), splat(-INFINITY), result);
        } else if (!order) {
            result = vselect(vlt(size, splat(0x1p-27)), splat(1), result);
        }
    }
    if (vany(is_large)) {
        const vec t = 8 / size - 1, sine = vsin(size), cosine = vcos(size);
        const vec p = chebyshev(t, BESSEL[order].p_large), q = chebyshev(t, BESSEL[order].q_large);
        // sqrt(2) times the cosine of x - pi/4, and then of each further quarter turn back
        const vec waves[] = {sine + cosine, sine - cosine, -sine - cosine, cosine - sine};
        const int turns = order + is_second_kind;
        const vec large = vfma(p, waves[turns], -q * waves[turns + 1]) / vsqrt(size);
        result = vselect(is_large, vselect(visinf(size), splat(0), large), result);
    }
    return order && !is_second_kind ? vxor(result, vsign_bit(x)) : result;
}
