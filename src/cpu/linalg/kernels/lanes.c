/** Batches of small matrices: moving a matrix into each lane, and the results out again. */
#include "cpu/linalg/kernels.h"
#include "cpu/linalg/kernels/jacobi.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

/** From 1 to LANES matrices of the batch. The last one also fills the lanes that are left. */
typedef struct {
    int64_t first, count;
} group;

/** Goes through the places in a column-major matrix, in the order in which another one lies. */
typedef struct {
    int64_t at, step, last;
} cursor;

WK_INLINE cursor cursor_for(const wk_matrix_batch *m) {
    return (cursor){0, m->row_stride == 1 || m->columns == 1 ? 1 : m->rows,
                    m->rows * m->columns - 1};
}

WK_INLINE int64_t advance(cursor *place) {
    const int64_t at = place->at;
    place->at += place->step;
    if (place->at > place->last) place->at -= place->last;
    return at;
}

/** In elements: whole groups, and far enough to hide the memory's latency. */
WK_INLINE int64_t distance_ahead(const wk_matrix_batch *m) {
    const int64_t elements = LANES * m->batch_stride;
    return elements * (int64_t)sizeof(T) < 2048 ? 8 * elements : elements;
}

/** In integers, because the address may lie past the batch. */
WK_INLINE void prefetch(const T *place, int64_t ahead) {
    __builtin_prefetch((const void *)((uintptr_t)place + (uintptr_t)ahead * sizeof(T)));
}

static WK_NOINLINE void load(vec *target, const wk_matrix_batch *m, group g) {
    cursor place = cursor_for(m);
    const int64_t size = place.last + 1, stride = m->batch_stride, ahead = distance_ahead(m);
    for (int64_t at = 0; at < size; at += LANES) {
        const int64_t length = wk_imin(LANES, size - at);
        const T *from = (const T *)m->data + g.first * stride + at;
        vec lines[LANES];
        WK_UNROLL
        for (int i = 0; i < LANES; i++) {
            lines[i] = vload_first(from, length);
            prefetch(from, ahead);
            from += i + 1 < g.count ? stride : 0;
        }
        vtranspose_square(lines);
        WK_UNROLL
        for (int i = 0; i < LANES; i++)
            if (i < length) target[advance(&place)] = lines[i];
    }
}

static WK_NOINLINE void store(const wk_matrix_batch *m, group g, const vec *source) {
    if (!m->data) return;
    cursor place = cursor_for(m);
    const int64_t size = place.last + 1, stride = m->batch_stride, ahead = distance_ahead(m);
    for (int64_t at = 0; at < size; at += LANES) {
        const int64_t length = wk_imin(LANES, size - at);
        T *to = (T *)m->data + g.first * stride + at;
        vec lines[LANES];
        WK_UNROLL
        for (int i = 0; i < LANES; i++) lines[i] = i < length ? source[advance(&place)] : splat(0);
        vtranspose_square(lines);
        WK_UNROLL
        for (int i = 0; i < LANES; i++)
            if (i < g.count) {
                prefetch(to + i * stride, ahead);
                vstore_first(to + i * stride, lines[i], length);
            }
    }
}

static void store_integers(const wk_matrix_batch *m, group g, const vec *source) {
    int32_t *to = (int32_t *)m->data + g.first * m->rows;
    for (int64_t lane = 0; lane < g.count; lane++)
        for (int64_t i = 0; i < m->rows; i++) *to++ = (int32_t)source[i][lane];
}

/** The matrices follow one another in each row of `values`. */
static void store_signed_diagonal(const wk_matrix_batch *values, group g, const vec *factors,
                                  const vec *pivots) {
    for (int64_t i = 0, n = values->rows; i < n; i++) {
        const vec x = factors[i + i * n];
        vstore_first((T *)values->data + i * values->row_stride + g.first,
                     vselect(veq(pivots[i], splat((T)(i + 1))), x, -x), g.count);
    }
}

/** A wide matrix is transposed, so that its two sets of vectors change places. */
static void run_svd(const wk_linalg_problem *p, group g, vec *values, vec *a) {
    const bool is_wide = p->a.rows < p->a.columns;
    const wk_matrix_batch tall = is_wide ? wk_transposed(p->a) : p->a;
    const wk_matrix_batch left = is_wide ? wk_transposed(p->y) : p->x;
    const wk_matrix_batch right = is_wide ? p->x : wk_transposed(p->y);
    vec *u = a + wk_elements_in(&tall);
    load(a, &tall, g);
    svd(a, tall.rows, tall.columns, values, u, left.data ? left.columns : 0);
    store(&p->values, g, values);
    store(&left, g, u);
    store(&right, g, u + wk_elements_in(&left));
}

static void run_group(const wk_linalg_problem *p, group g, vec *workspace) {
    const int64_t m = p->a.rows, n = p->a.columns, columns = p->x.columns;
    vec *values = workspace, *a = values + 2 * wk_imin(m, n), *x = a + m * n, info = splat(0);
    if (p->kind == WK_LINALG_SVD) {
        run_svd(p, g, values, a);
        return;
    }
    const wk_matrix_batch source =
        p->kind == WK_LINALG_EIGH && p->is_upper ? wk_transposed(p->a) : p->a;
    load(a, &source, g);
    if (p->b.data) load(x, &p->b, g);
    switch (p->kind) {
    case WK_LINALG_CHOLESKY: info = cholesky(x = a, n); break;
    case WK_LINALG_LU:
        info = lu(x = a, m, n, values);
        if (p->pivots.data) store_integers(&p->pivots, g, values);
        if (p->values.data) store_signed_diagonal(&p->values, g, a, values);
        break;
    case WK_LINALG_SOLVE:
        if (!p->b.data) set_identity(x, n, n);
        info = lu(a, n, n + columns, values);
        solve_triangular(a, n, x, columns, true, false);
        break;
    case WK_LINALG_SOLVE_TRIANGULAR:
        solve_triangular(a, n, x, columns, p->is_upper, p->is_unit);
        break;
    case WK_LINALG_QR:
        qr(x = a, m, n, values);
        store(&p->values, g, values);
        break;
    case WK_LINALG_REFLECT:
        load(values, &p->values, g);
        reflect(a, values, m, n, x, columns, p->is_adjoint, !p->b.data);
        break;
    default: eigh(a, n, values, x, p->x.data ? n : 0); store(&p->values, g, values);
    }
    store(&p->x, g, x);
    if (p->info.data && vany(vgt(info, splat(0)))) store_integers(&p->info, g, &info);
}

static void lanes(const wk_linalg_problem *p, int64_t first, int64_t end, void *workspace) {
    for (; first < end; first += LANES)
        run_group(p, (group){first, wk_imin(LANES, end - first)}, workspace);
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->linalg->of[WK_T_DTYPE].lanes = lanes; }
