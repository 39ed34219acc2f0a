/** Factorisations with a matrix in each lane. A matrix of vectors is dense and column-major. */
#pragma once

#include "simd/products.h"

#define SMALLEST_NORMAL (WK_T_BITS == 32 ? (T)0x1p-126 : (T)0x1p-1022)

WK_INLINE void subtract_multiple(vec *y, const vec *x, vec factor, int64_t length) {
    for (int64_t i = 0; i < length; i++) y[i] = vmultiply_add(-factor, x[i], y[i]);
}

WK_INLINE vec dot(const vec *x, const vec *y, int64_t length) {
    vec sum = splat(0);
    for (int64_t i = 0; i < length; i++) sum = vmultiply_add(x[i], y[i], sum);
    return sum;
}

static void swap_where(mask where, vec *x, vec *y, int64_t stride, int64_t length) {
    for (int64_t i = 0; i < length * stride; i += stride) {
        const vec kept = x[i];
        x[i] = vselect(where, y[i], kept);
        y[i] = vselect(where, kept, y[i]);
    }
}

static void set_identity(vec *x, int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++) x[i + j * rows] = splat(i == j);
}

/** A power of two that brings the largest magnitude close to 1. */
static vec unit_scale(const vec *x, int64_t length) {
    vec largest = splat(SMALLEST_NORMAL);
    for (int64_t i = 0; i < length; i++) largest = vmax(vabs(x[i]), largest);
    const bits exponent = (bits)vmin(splat(1 / SMALLEST_NORMAL), largest) >> FRACTION_BITS;
    return (vec)((2 * EXPONENT_BIAS - exponent) << FRACTION_BITS);
}

WK_INLINE vec with_failure(vec info, mask fails, int64_t step) {
    return vselect(fails & veq(info, splat(0)), splat((T)(step + 1)), info);
}

/** Returns `info`, as `lu` does. */
static vec cholesky(vec *a, int64_t n) {
    vec info = splat(0);
    for (int64_t j = 0; j < n; j++) {
        vec *column = a + j * n;
        info = with_failure(info, (mask)~vgt(column[j], splat(0)), j);
        const vec root = column[j] = vsqrt(column[j]);
        for (int64_t i = 0; i < j; i++) column[i] = splat(0);
        for (int64_t i = j + 1; i < n; i++) column[i] /= root;
        for (int64_t k = j + 1; k < n; k++)
            subtract_multiple(a + k * n + k, column + k, column[k], n - k);
    }
    return info;
}

/** Pivots count from 1. Right-hand sides that follow the matrix as more columns are solved for L.
 */
static vec lu(vec *a, int64_t m, int64_t n, vec *pivots) {
    vec info = splat(0);
    for (int64_t j = 0; j < wk_imin(m, n); j++) {
        vec *column = a + j * m, largest = vabs(column[j]), pivot = splat((T)j);
        for (int64_t i = j + 1; i < m; i++) {
            const mask is_larger = vgt(vabs(column[i]), largest);
            largest = vselect(is_larger, vabs(column[i]), largest);
            pivot = vselect(is_larger, splat((T)i), pivot);
        }
        pivots[j] = pivot + 1;
        for (int64_t i = j + 1; i < m; i++) {
            const mask is_pivot = veq(pivot, splat((T)i));
            if (vany(is_pivot)) swap_where(is_pivot, a + j, a + i, m, n);
        }
        const mask is_zero = veq(largest, splat(0));
        const vec divisor = vselect(is_zero, splat(1), column[j]);
        info = with_failure(info, is_zero, j);
        for (int64_t i = j + 1; i < m; i++) column[i] /= divisor;
        for (vec *later = column + m; later < a + n * m; later += m)
            subtract_multiple(later + j + 1, column + j + 1, later[j], m - j - 1);
    }
    return info;
}

static void solve_triangular(const vec *a, int64_t n, vec *b, int64_t columns, bool is_upper,
                             bool is_unit) {
    for (int64_t step = 0; step < n; step++) {
        const int64_t k = is_upper ? n - 1 - step : step, first = is_upper ? 0 : k + 1;
        for (vec *x = b; x < b + columns * n; x += n) {
            if (!is_unit) x[k] /= a[k * n + k];
            subtract_multiple(x + first, a + k * n + first, x[k], n - 1 - step);
        }
    }
}

/** Applies I - tau v v^T to `count` columns. v[0] stands for 1. */
static void apply_reflector(const vec *v, vec tau, int64_t length, vec *columns, int64_t pitch,
                            int64_t count) {
    const mask is_identity = veq(tau, splat(0));
    for (vec *x = columns; x < columns + count * pitch; x += pitch) {
        const vec sum = x[0] + dot(v + 1, x + 1, length - 1);
        const vec factor = vselect(is_identity, splat(0), tau * sum);
        x[0] -= factor;
        subtract_multiple(x + 1, v + 1, factor, length - 1);
    }
}

static void qr(vec *a, int64_t m, int64_t n, vec *tau) {
    for (int64_t j = 0; j < wk_imin(m, n); j++) {
        vec *x = a + j * m + j;
        const int64_t length = m - j;
        const vec scale = unit_scale(x, length), alpha = x[0] * scale;
        mask is_done = veq(scale, scale);
        for (int64_t i = 1; i < length; i++) {
            is_done &= veq(x[i], splat(0));
            x[i] *= scale;
        }
        const vec beta = vcopysign(vsqrt(alpha * alpha + dot(x + 1, x + 1, length - 1)), -alpha);
        const vec factor = vselect(is_done, splat(0), 1 / (alpha - beta));
        for (int64_t i = 1; i < length; i++) x[i] *= factor;
        tau[j] = vselect(is_done, splat(0), (beta - alpha) / beta);
        x[0] = vselect(is_done, x[0], beta / scale);
        apply_reflector(x, tau[j], length, x + m, m, n - j - 1);
    }
}

/** Applies the k reflectors in `v` to the columns of `x`, or of the identity. */
static void reflect(const vec *v, const vec *tau, int64_t m, int64_t k, vec *x, int64_t columns,
                    bool is_adjoint, bool is_identity) {
    if (is_identity) set_identity(x, m, columns);
    for (int64_t step = 0; step < k; step++) {
        const int64_t j = is_adjoint ? step : k - 1 - step;
        const int64_t first = is_identity && !is_adjoint ? j : 0;
        apply_reflector(v + j * m + j, tau[j], m - j, x + first * m + j, m, columns - first);
    }
}
