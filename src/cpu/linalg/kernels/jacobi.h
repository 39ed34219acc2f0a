/** Symmetric eigenproblems and singular values by Jacobi's rotations, with a matrix in each lane. A
 *  lane that has converged is rotated by exactly nothing while the others go on. */
#pragma once

#include "cpu/linalg/kernels/lane_factors.h"

#define EPSILON (WK_T_BITS == 32 ? (T)0x1p-23 : (T)0x1p-52)
#define NEGLIGIBLE (EPSILON / 16) // beside a largest element of about 1

enum { MAX_SWEEPS = 60 }; // convergence is quadratic, and takes about ten at most

/** Scales the elements to about 1, and returns the factor. Where one is not finite, all become
 *  zeros and the factor is NaN. */
static vec normalize(vec *a, int64_t count) {
    mask is_finite = visfinite(a[0]);
    for (int64_t i = 1; i < count; i++) is_finite &= visfinite(a[i]);
    const vec scale = unit_scale(a, count);
    for (int64_t i = 0; i < count; i++) a[i] = vselect(is_finite, a[i] * scale, splat(0));
    return vselect(is_finite, scale, splat((T)__builtin_nan("")));
}

/** Undoes `normalize` for the values, and passes its NaN on to the vectors. */
static void restore(vec scale, vec *values, int64_t n, vec *vectors, int64_t count) {
    for (int64_t i = 0; i < n; i++) values[i] /= scale;
    for (int64_t i = 0; vany(visnan(scale)) && i < count; i++)
        vectors[i] = vselect(visnan(scale), scale, vectors[i]);
}

typedef struct {
    vec tangent, sine, half_tangent; // the last is of half the angle
} rotation;

/** The smaller rotation that makes [pp pq; pq qq] diagonal. */
WK_INLINE rotation rotation_for(mask where, vec pp, vec qq, vec pq) {
    const vec half_gap = (qq - pp) / 2;
    const vec root = vsqrt(half_gap * half_gap + pq * pq);
    const vec tangent = vselect(where, pq / (half_gap + vcopysign(root, half_gap)), splat(0));
    const vec secant = vsqrt(tangent * tangent + 1);
    return (rotation){tangent, tangent / secant, tangent / (secant + 1)};
}

/** As small changes (Rutishauser, 1966). A cosine that rounds to 1 would stretch the vectors. */
WK_INLINE void rotate(rotation by, vec *x, vec *y, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        const vec kept = x[i];
        x[i] = vmultiply_add(-by.sine, vmultiply_add(by.half_tangent, kept, y[i]), kept);
        y[i] = vmultiply_add(by.sine, vmultiply_add(-by.half_tangent, y[i], kept), y[i]);
    }
}

/** Sorts n values, and with them the columns of two matrices, which may have no rows. */
static void sort(vec *values, int64_t n, bool falls, vec *a, int64_t a_rows, vec *b,
                 int64_t b_rows) {
    for (int64_t p = 0; p < n; p++)
        for (int64_t q = p + 1; q < n; q++) {
            const mask where = falls ? vlt(values[p], values[q]) : vgt(values[p], values[q]);
            if (!vany(where)) continue;
            swap_where(where, values + p, values + q, 1, 1);
            swap_where(where, a + p * a_rows, a + q * a_rows, 1, a_rows);
            swap_where(where, b + p * b_rows, b + q * b_rows, 1, b_rows);
        }
}

/** Reads the lower triangle. `v` has n rows, or none if no vectors are wanted. */
static void eigh(vec *a, int64_t n, vec *values, vec *v, int64_t v_rows) {
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < j; i++) a[i + j * n] = a[j + i * n];
    const vec scale = normalize(a, n * n);
    for (int64_t i = 0; i < n; i++) values[i] = a[i + i * n];
    set_identity(v, v_rows, n);
    for (int sweep = 0, rotates = 1; rotates && sweep < MAX_SWEEPS; sweep++) {
        rotates = 0;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++) {
                vec *x = a + p * n, *y = a + q * n;
                const vec pq = x[q];
                const mask where = vgt(vabs(pq), splat(NEGLIGIBLE));
                if (!vany(where)) continue;
                rotates = 1;
                const rotation by = rotation_for(where, values[p], values[q], pq);
                values[p] -= by.tangent * pq;
                values[q] += by.tangent * pq;
                rotate(by, x, y, n);
                x[p] = y[q] = splat(0);
                x[q] = y[p] = vselect(where, splat(0), pq);
                for (int64_t i = 0; i < n; i++) {
                    a[p + i * n] = x[i];
                    a[q + i * n] = y[i];
                }
                rotate(by, v + p * v_rows, v + q * v_rows, v_rows);
            }
    }
    sort(values, n, false, v, v_rows, v, 0);
    restore(scale, values, n, v, v_rows * n);
}

/** Rotates the columns of `a`, and those of `v` with them, until they are orthogonal. */
static void orthogonalize(vec *a, int64_t m, int64_t n, vec *v, int64_t v_rows) {
    const vec tolerance = EPSILON * vsqrt(splat((T)m));
    for (int sweep = 0, rotates = 1; rotates && sweep < MAX_SWEEPS; sweep++) {
        rotates = 0;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++) {
                vec *x = a + p * m, *y = a + q * m, pp = splat(0), qq = pp, pq = pp;
                for (int64_t i = 0; i < m; i++) {
                    pp = vmultiply_add(x[i], x[i], pp);
                    qq = vmultiply_add(y[i], y[i], qq);
                    pq = vmultiply_add(x[i], y[i], pq);
                }
                const mask where = vgt(vmin(pp, qq), splat(NEGLIGIBLE * NEGLIGIBLE)) &
                                   vgt(vabs(pq), tolerance * vsqrt(pp * qq));
                if (!vany(where)) continue;
                rotates = 1;
                const rotation by = rotation_for(where, pp, qq, pq);
                rotate(by, x, y, m);
                rotate(by, v + p * v_rows, v + q * v_rows, v_rows);
            }
    }
}

/** For m >= n. `u` has `u_columns`, and is followed by `v`, unless no vectors are wanted. There is
 *  room for 2 n values. */
static void svd(vec *a, int64_t m, int64_t n, vec *values, vec *u, int64_t u_columns) {
    const int64_t v_rows = u_columns ? n : 0;
    vec *v = u + m * u_columns, *tau = values + n;
    const vec scale = normalize(a, m * n);
    set_identity(v, v_rows, n);
    orthogonalize(a, m, n, v, v_rows);
    for (int64_t j = 0; j < n; j++) values[j] = vsqrt(dot(a + j * m, a + j * m, m));
    sort(values, n, true, a, u_columns ? m : 0, v, v_rows);
    if (u_columns) { // unlike dividing by the norms, QR gives a basis whatever the rank is
        qr(a, m, n, tau);
        reflect(a, tau, m, n, u, u_columns, false, true);
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < m; i++)
                u[i + j * m] = vxor(u[i + j * m], vsign_bit(a[j + j * m]));
    }
    restore(scale, values, n, u, m * u_columns + v_rows * n);
}
