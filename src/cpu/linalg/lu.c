/** Blocked LU factorisation with partial pivoting, and the solver built on it. */
#include "cpu/linalg/blocks.h"

#include <string.h>

enum { LEAF = 16 };

typedef struct {
    const wk_linalg_job *job;
    wk_matrix_batch lu;
    int32_t *pivots;
    int64_t info;
} factors;

static void load(void *state, int64_t first, int64_t end) {
    const factors *f = state;
    wk_load_columns(f->job->kernels, f->lu, f->job->p.a, first, end);
}

static void swap_rows(const factors *f, int64_t first, int64_t end, int64_t first_pivot,
                      int64_t end_pivot) {
    const wk_matrix_batch columns = wk_columns_of(f->lu, 0, first, end);
    f->job->kernels->swap_rows(&columns, f->pivots, first_pivot, end_pivot);
}

static void update(void *state, int64_t panel, int64_t panel_end, int64_t first, int64_t end) {
    const factors *f = state;
    const int64_t width = panel_end - panel;
    const wk_matrix_batch top = wk_block_of(f->lu, panel, width, first, end - first);
    const wk_matrix_batch rest = wk_columns_of(f->lu, panel_end, first, end);
    const wk_matrix_batch below = wk_columns_of(f->lu, panel_end, panel, panel_end);
    swap_rows(f, first, end, panel, panel_end);
    wk_solve_triangle(f->job->kernels, wk_block_of(f->lu, panel, width, panel, width), top, false,
                      true);
    f->job->kernels->subtract_product(&rest, &below, &top, false);
}

static void factor(void *state, int64_t first, int64_t end) {
    factors *f = state;
    if (end - first <= LEAF) {
        const wk_matrix_batch panel = wk_columns_of(f->lu, first, first, end);
        const int64_t info = f->job->kernels->lu(&panel, f->pivots + first);
        if (info && !f->info) f->info = first + info;
        for (int64_t j = first; j < end; j++) f->pivots[j] += (int32_t)first;
        return;
    }
    const int64_t middle = first + wk_half_of(end - first, LEAF);
    factor(state, first, middle);
    update(state, first, middle, middle, end);
    factor(state, middle, end);
    swap_rows(f, first, middle, middle, end);
}

/** Gives each panel the exchanges of the later ones. */
static void finish_exchanges(void *state, int64_t first, int64_t end) {
    const factors *f = state;
    const int64_t width = wk_panel_width(&f->lu), side = wk_imin(f->lu.rows, f->lu.columns);
    for (int64_t next; first < end; first = next) {
        const int64_t panel_end = (first / width + 1) * width;
        next = wk_imin(end, panel_end);
        swap_rows(f, first, next, panel_end, side);
    }
}

int64_t wk_lu_workspace(const wk_linalg_problem *p) {
    if (p->pivots.data) return 0;
    return (wk_spread_pitch(&p->a) * wk_item_size(p->a.dtype) + (int64_t)sizeof(int32_t)) *
           p->a.columns;
}

/** The factors go to the workspace unless they are results. */
static factors factored(const wk_linalg_job *job) {
    static const wk_factorisation steps = {load, factor, update};
    const wk_linalg_problem *p = &job->p;
    factors f = {job, p->x, (int32_t *)p->pivots.data, 0};
    if (!f.pivots) {
        f.lu = wk_matrix_in(job->workspace, p->a.dtype, p->a.rows, p->a.columns);
        f.lu.column_stride = wk_spread_pitch(&p->a);
        f.pivots = (int32_t *)wk_element_at(&f.lu, 0, f.lu.columns);
    }
    wk_factor_by_panels(job->threads, &f.lu, wk_panel_width(&f.lu), &steps, &f);
    if (!p->values.data) wk_for_columns(job->threads, &f.lu, 0, finish_exchanges, &f);
    return f;
}

int32_t wk_blocked_lu(const wk_linalg_job *job) {
    const factors f = factored(job);
    if (job->p.values.data) job->kernels->signed_diagonal(&job->p.values, &f.lu, f.pivots);
    return (int32_t)f.info;
}

/** For an inverse, the exchanges come last, so that the zeros above the identity's diagonal can be
 *  skipped. */
static void solve_columns(void *state, int64_t first, int64_t end) {
    const factors *f = state;
    const wk_factor_kernels *kernels = f->job->kernels;
    const wk_linalg_problem *p = &f->job->p;
    const wk_matrix_batch x = wk_columns_of(p->x, 0, first, end);
    const int64_t n = x.rows, top = p->b.data ? 0 : first;
    wk_load_columns(kernels, p->x, p->b, first, end);
    if (p->b.data) kernels->swap_rows(&x, f->pivots, 0, n);
    wk_solve_triangle(kernels, wk_columns_of(f->lu, top, top, n),
                      wk_columns_of(x, top, 0, x.columns), false, true);
    wk_solve_triangle(kernels, f->lu, x, true, false);
}

int32_t wk_blocked_solve(const wk_linalg_job *job) {
    const wk_matrix_batch *x = &job->p.x;
    factors f = factored(job);
    wk_for_columns(job->threads, x, x->rows, solve_columns, &f);

    const size_t bytes = (size_t)(x->rows * wk_item_size(x->dtype));
    char *spare = f.lu.data;
    for (int64_t j = x->rows - 1; !job->p.b.data && j >= 0; j--) {
        char *column = wk_element_at(x, 0, j), *other = wk_element_at(x, 0, f.pivots[j] - 1);
        if (column == other) continue;
        memcpy(spare, column, bytes);
        memcpy(column, other, bytes);
        memcpy(other, spare, bytes);
    }
    return (int32_t)f.info;
}
