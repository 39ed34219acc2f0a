/** Reducing a real matrix to a diagonal and one beside it, with the same eigenvalues or singular
 *  values. Each step goes through the matrix once: it finishes the last step's update of a column
 *  and starts its own. Columns are read in whole, aligned vectors, with zeros in the factors for
 * the rows that are done. */
#include "cpu/linalg/kernels.h"
#include "cpu/linalg/kernels/columns.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { GROUP = LANES < 4 ? LANES : 4 }; // columns that share their loads of the factors

/** Scales the elements to at most 1, and returns the exponent that undoes that. False if one is not
 *  finite. */
static bool normalize(T *a, int64_t count, int *exponent) {
    vec check = splat(0);
    for (int64_t i = 0; i < count; i += LANES) check += vload(a + i) * 0;
    if (vany(visnan(check))) return false;
    __builtin_frexp(a[largest_at(a, count)], exponent);
    const T first = (T)__builtin_ldexp(1, -*exponent / 2);
    const T second = (T)__builtin_ldexp(1, -*exponent + *exponent / 2);
    for (int64_t i = 0; i < count; i += LANES) vstore(a + i, vload(a + i) * first * second);
    return true;
}

/** Makes `v` the reflector for `x` from `first` on, with zeros before. Returns its factor, and
 *  leaves what the reflection makes of `x` in x[first]. */
static T reflector_for(T *v, T *x, int64_t first, int64_t end) {
    const wk_matrix_batch column = wk_matrix_in(x + first, WK_T_DTYPE, end - first, 1);
    T tau;
    wk_cpu_best_kernels()->linalg->of[WK_T_DTYPE].qr(&column, &tau);
    memset(v, 0, (size_t)first * sizeof(T));
    memcpy(v + first, x + first, (size_t)(end - first) * sizeof(T));
    v[first] = 1;
    return tau;
}

typedef struct {
    T *last_v, *last_w; // a -= last_v last_w^T + last_w last_v^T is still to be done
    T *v, *w, *sums;    // a v gathers in `w` by columns, and in `sums` by rows
} symmetric_step;

WK_INLINE void update_rows(T *a, int64_t pitch, int64_t column, int64_t row, symmetric_step s,
                           vec factors[3][GROUP], vec sums[GROUP], bool meets_diagonal) {
    const vec last_v = vload(s.last_v + row), last_w = vload(s.last_w + row), v = vload(s.v + row);
    vec w = vload(s.w + row);
    WK_UNROLL
    for (int k = 0; k < GROUP; k++) {
        T *at = a + (column + k) * pitch + row;
        vec x =
            vmultiply_add(-last_w, factors[0][k], vmultiply_add(-last_v, factors[1][k], vload(at)));
        if (meets_diagonal) x = vselect(vfirst_lanes(column + k - row), splat(0), x);
        vstore(at, x);
        sums[k] = vmultiply_add(x, v, sums[k]);
        if (meets_diagonal) x = vselect(vfirst_lanes(column + k - row + 1), splat(0), x);
        w = vmultiply_add(x, factors[2][k], w);
    }
    vstore(s.w + row, w);
}

static void update_and_multiply(T *a, int64_t pitch, int64_t first, int64_t n, symmetric_step s) {
    for (int64_t column = first & -GROUP; column < n; column += GROUP) {
        vec factors[3][GROUP], sums[GROUP];
        WK_UNROLL
        for (int k = 0; k < GROUP; k++) {
            factors[0][k] = splat(s.last_v[column + k]);
            factors[1][k] = splat(s.last_w[column + k]);
            factors[2][k] = splat(s.v[column + k]);
            sums[k] = splat(0);
        }
        int64_t row = column & -LANES;
        update_rows(a, pitch, column, row, s, factors, sums, true);
        while ((row += LANES) < n) update_rows(a, pitch, column, row, s, factors, sums, false);
        WK_UNROLL
        for (int k = 0; k < GROUP; k++) s.sums[column + k] = sum_of_lanes(sums[k]);
    }
}

static void tridiagonalize(T *a, int64_t pitch, int64_t n, T *diagonal, T *beside, T *work) {
    work += (GROUP - 1) * pitch; // the last group of columns may reach that far
    symmetric_step s = {work, work + pitch, work + 2 * pitch, work + 3 * pitch, work + 4 * pitch};
    for (int64_t j = 0; j < n; j++) {
        T *column = a + j * pitch;
        const int64_t next = j + 1, rest = n - next;
        subtract_multiple(column + j, s.last_v + j, s.last_w[j], n - j);
        subtract_multiple(column + j, s.last_w + j, s.last_v[j], n - j);
        s.last_v[j] = s.last_w[j] = 0;
        diagonal[j] = column[j];
        if (!rest) break;
        const T tau = reflector_for(s.v, column, next, n);
        beside[j] = column[next];
        column[j] = tau;
        memset(s.w, 0, (size_t)pitch * sizeof(T));
        update_and_multiply(a, pitch, next, n, s);
        for (int64_t i = next & -LANES; i < n; i += LANES)
            vstore(s.w + i, (vload(s.w + i) + vload(s.sums + i)) * tau);
        memset(s.w, 0, (size_t)next * sizeof(T));
        subtract_multiple(s.w + next, s.v + next,
                          tau / 2 * dot(s.w + next, s.v + next, rest, false), rest);
        s = (symmetric_step){s.v, s.w, s.last_v, s.last_w, s.sums};
    }
}

typedef struct {
    T *image, *u; // a -= image u^T is still to be done
    T *v, tau;    // the reflector from the left
    T *row;       // the top row that it leaves
    T *sum;       // of the columns, each times its element of that row
} general_step;

/** `count` is a constant. */
WK_INLINE void reflect_columns(T *a, int64_t pitch, int64_t m, int64_t top, int64_t column,
                               general_step s, int count, bool adds) {
    T *x = a + column * pitch;
    vec factors[GROUP], sums[GROUP], weights[GROUP];
    WK_UNROLL
    for (int k = 0; k < count; k++) {
        factors[k] = splat(s.u[column + k]);
        sums[k] = splat(0);
    }
    for (int64_t i = top & -LANES; i < m; i += LANES) {
        const vec image = vload(s.image + i), v = vload(s.v + i);
        WK_UNROLL
        for (int k = 0; k < count; k++) {
            const vec updated = vmultiply_add(-image, factors[k], vload(x + k * pitch + i));
            sums[k] = vmultiply_add(updated, v, sums[k]);
            vstore(x + k * pitch + i, updated);
        }
    }
    WK_UNROLL
    for (int k = 0; k < count; k++) {
        const T factor = s.tau * sum_of_lanes(sums[k]);
        s.row[column + k] = x[k * pitch + top] - factor;
        factors[k] = splat(factor);
        weights[k] = splat(adds ? s.row[column + k] : 0);
    }
    for (int64_t i = top & -LANES; i < m; i += LANES) {
        const vec v = vload(s.v + i);
        vec sum = vload(s.sum + i);
        WK_UNROLL
        for (int k = 0; k < count; k++) {
            const vec reflected = vmultiply_add(-v, factors[k], vload(x + k * pitch + i));
            sum = vmultiply_add(reflected, weights[k], sum);
            vstore(x + k * pitch + i, reflected);
        }
        vstore(s.sum + i, sum);
    }
}

/** The reflector from the right is the top row over a number, but for its first element. So its
 *  image can be summed before that number is known. */
static void bidiagonalize(T *a, int64_t pitch, int64_t m, int64_t n, T *diagonal, T *beside,
                          T *work) {
    const T negligible = WK_T_BITS == 32 ? 0x1p-60 : 0x1p-500; // a row whose products may underflow
    general_step s = {work, work + pitch, work + 2 * pitch, 0, work + 3 * pitch, work + 4 * pitch};
    for (int64_t j = 0; j < n; j++) {
        T *column = a + j * pitch;
        const int64_t next = j + 1;
        subtract_multiple(column + j, s.image + j, s.u[j], m - j);
        s.tau = reflector_for(s.v, column, j, m);
        diagonal[j] = column[j];
        if (next == n) break;
        memset(s.sum, 0, (size_t)pitch * sizeof(T));
        int64_t k = next;
        for (; k == next || (n - k) % GROUP; k++)
            reflect_columns(a, pitch, m, j, k, s, 1, k > next);
        for (; k < n; k += GROUP) reflect_columns(a, pitch, m, j, k, s, GROUP, true);

        const T first = s.row[next], tau = reflector_for(s.u, s.row, next, n);
        beside[j] = s.row[next];
        memset(s.image, 0, (size_t)pitch * sizeof(T));
        if (tau == 0 || absolute(beside[j]) < negligible) continue;
        subtract_multiple(s.image + next, column + pitch + next, -tau, m - next);
        subtract_multiple(s.image + next, s.sum + next, tau / (beside[j] - first), m - next);
    }
}

static bool condense(const wk_matrix_batch *a, bool is_symmetric, void *diagonal, void *beside,
                     void *work, int *exponent) {
    T *data = (T *)a->data;
    const int64_t pitch = a->column_stride;
    if (!normalize(data, pitch * a->columns, exponent)) return false;
    if (is_symmetric)
        tridiagonalize(data, pitch, a->rows, diagonal, beside, work);
    else
        bidiagonalize(data, pitch, a->rows, a->columns, diagonal, beside, work);
    return true;
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->linalg->of[WK_T_DTYPE].condense = condense; }
