/** The transforms of Winograd's minimal filtering (Lavin and Gray, 2015), along one axis. F(m, 3)
 *  gives m outputs of three taps from m + 2 multiplications. Each function works on elements that
 *  are `step` apart, for a constant m of 2 or 4.
 *
 *  F(2, 3) evaluates polynomials at 0, 1, -1 and infinity, and so only adds, subtracts and halves.
 *  F(4, 3) does at 0, NEAR, -NEAR, FAR, -FAR and infinity. Those lose fewer bits than the usual 1
 *  and 2, and their powers are exact. */
#pragma once

#include "simd/products.h"

#define NEAR ((T)0.625)
#define FAR ((T)1.5)

WK_INLINE vec plus_times(vec sum, T factor, vec x) { return vmultiply_add(splat(factor), x, sum); }

/** The terms for a point and its negative. */
WK_INLINE void spread_at(vec *terms, const vec *taps, int64_t step, T point, T other) {
    const T share = 1 / (2 * point * point * (point * point - other * other));
    const vec even = plus_times(taps[0], point * point, taps[2 * step]);
    terms[0] = plus_times(even, point, taps[step]) * share;
    terms[step] = plus_times(even, -point, taps[step]) * share;
}

WK_INLINE void spread_taps(vec *terms, const vec *taps, int64_t step, int m) {
    terms[(m + 1) * step] = taps[2 * step];
    if (m == 2) {
        const vec ends = (taps[0] + taps[2 * step]) * (T)0.5, middle = taps[step] * (T)0.5;
        terms[0] = taps[0];
        terms[step] = ends + middle;
        terms[2 * step] = ends - middle;
        return;
    }
    terms[0] = taps[0] * (1 / (NEAR * NEAR * FAR * FAR));
    spread_at(terms + step, taps, step, NEAR, FAR);
    spread_at(terms + 3 * step, taps, step, FAR, NEAR);
}

WK_INLINE void mix_pixels(vec *x, int64_t step, int m) {
    const vec a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];
    if (m == 2) {
        x[0] = a - c;
        x[step] = b + c;
        x[2 * step] = c - b;
        x[3 * step] = b - d;
        return;
    }
    const T near = NEAR * NEAR, far = FAR * FAR;
    const vec e = x[4 * step], f = x[5 * step];
    const vec near_even = plus_times(e, -far, c), near_odd = plus_times(d, -far, b);
    const vec far_even = plus_times(e, -near, c), far_odd = plus_times(d, -near, b);
    x[0] = plus_times(plus_times(e, -(near + far), c), near * far, a);
    x[step] = plus_times(near_even, NEAR, near_odd);
    x[2 * step] = plus_times(near_even, -NEAR, near_odd);
    x[3 * step] = plus_times(far_even, FAR, far_odd);
    x[4 * step] = plus_times(far_even, -FAR, far_odd);
    x[5 * step] = plus_times(plus_times(f, -(near + far), d), near * far, b);
}

/** Leaves the outputs in the first m places. */
WK_INLINE void join_terms(vec *x, int64_t step, int m) {
    if (m == 2) {
        x[0] = x[0] + x[step] + x[2 * step];
        x[step] = x[step] - x[2 * step] - x[3 * step];
        return;
    }
    const vec near_sum = x[step] + x[2 * step], far_sum = x[3 * step] + x[4 * step];
    const vec near_odd = (x[step] - x[2 * step]) * NEAR, far_odd = x[3 * step] - x[4 * step];
    x[0] = x[0] + near_sum + far_sum;
    x[step] = plus_times(near_odd, FAR, far_odd);
    x[2 * step] = plus_times(near_sum * (NEAR * NEAR), FAR * FAR, far_sum);
    x[3 * step] =
        plus_times(plus_times(x[5 * step], NEAR * NEAR, near_odd), FAR * FAR * FAR, far_odd);
}

/** Along both axes, from 3 x 3 taps to a row-major square with a side of m + 2. */
WK_INLINE void spread_filter(vec *terms, const vec *taps, int m) {
    vec rows[3 * 6];
    WK_UNROLL
    for (int64_t y = 0; y < 3; y++) spread_taps(rows + (m + 2) * y, taps + 3 * y, 1, m);
    WK_UNROLL
    for (int x = 0; x < m + 2; x++) spread_taps(terms + x, rows + x, m + 2, m);
}
