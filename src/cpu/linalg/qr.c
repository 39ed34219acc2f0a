/** Blocked Householder QR factorisation, and products with its Q.
 *
 *  A block of reflectors is I - V S^-1 V^H, where S is the upper triangle of V^H V with 1 / tau on
 *  its diagonal (Joffrain and others, 2006). So a block is applied by two products and a solve. */
#include "cpu/linalg/blocks.h"

#include "base/pool.h"

enum {
    WIDTH = 64,      // of a block of reflectors
    LEAF = 16,       // reflectors that are made one at a time
    FEW_COLUMNS = 8, // to which reflectors are applied one at a time
};

/** Each matrix of the workspace has a column for each of V's, or for `sums` of the target's. */
typedef struct {
    const wk_linalg_job *job;
    wk_matrix_batch v, target;
    wk_matrix_batch tops;  // the squares of R that V's ones and zeros have displaced
    wk_matrix_batch grams; // -S, and its adjoint in the lower triangle
    wk_matrix_batch sums;
    bool is_adjoint;
} reflectors;

static bool is_unblocked(const wk_linalg_problem *p) {
    return p->kind == WK_LINALG_REFLECT &&
           (p->x.columns <= FEW_COLUMNS || p->a.columns <= LEAF / 2);
}

int64_t wk_qr_workspace(const wk_linalg_problem *p) {
    if (is_unblocked(p)) return 0;
    const int64_t k = p->values.rows, copy = p->kind == WK_LINALG_REFLECT ? p->a.rows * k : 0;
    return (wk_imin(WIDTH, k) * (2 * k + p->x.columns) + copy) * wk_item_size(p->a.dtype);
}

static reflectors laid_out(const wk_linalg_job *job) {
    const wk_linalg_problem *p = &job->p;
    const int64_t k = p->values.rows, width = wk_imin(WIDTH, k);
    reflectors r = {job, p->x, p->x, .is_adjoint = p->kind == WK_LINALG_QR || p->is_adjoint};
    r.tops = wk_matrix_in(job->workspace, p->a.dtype, width, k);
    r.grams = wk_matrix_in(wk_element_at(&r.tops, 0, k), p->a.dtype, width, k);
    r.sums = wk_matrix_in(wk_element_at(&r.grams, 0, k), p->a.dtype, width, p->x.columns);
    if (p->kind == WK_LINALG_REFLECT)
        r.v = wk_matrix_in(wk_element_at(&r.sums, 0, p->x.columns), p->a.dtype, p->a.rows, k);
    return r;
}

static wk_matrix_batch square_for(wk_matrix_batch m, int64_t first, int64_t end) {
    return wk_block_of(m, 0, end - first, first, end - first);
}

/** Makes a block ready to be applied, by writing out its V and computing its S. */
static void open_block(const reflectors *r, int64_t first, int64_t end) {
    const wk_factor_kernels *kernels = r->job->kernels;
    const wk_matrix_batch v = wk_columns_of(r->v, first, first, end), adjoint = wk_adjoint_of(v);
    const wk_matrix_batch top = square_for(v, 0, v.columns),
                          saved = square_for(r->tops, first, end);
    const wk_matrix_batch gram = square_for(r->grams, first, end);
    kernels->copy(&saved, &top);
    for (int64_t j = 1; j < v.columns; j++) wk_zero_block(wk_block_of(v, 0, j, j, 1));
    kernels->set_diagonal(&top, NULL, false);
    wk_zero_block(gram);
    kernels->subtract_product(&gram, &adjoint, &v, r->is_adjoint);
    kernels->set_diagonal(&gram, wk_element_at(&r->job->p.values, first, 0), r->is_adjoint);
}

static void close_block(const reflectors *r, int64_t first, int64_t end) {
    const wk_matrix_batch top = wk_block_of(r->v, first, end - first, first, end - first);
    const wk_matrix_batch saved = square_for(r->tops, first, end);
    r->job->kernels->copy(&top, &saved);
}

static void apply_block(void *state, int64_t block, int64_t block_end, int64_t first, int64_t end) {
    const reflectors *r = state;
    const wk_factor_kernels *kernels = r->job->kernels;
    const wk_matrix_batch v = wk_columns_of(r->v, block, block, block_end),
                          adjoint = wk_adjoint_of(v);
    const wk_matrix_batch target = wk_columns_of(r->target, block, first, end);
    const wk_matrix_batch sums = wk_block_of(r->sums, 0, v.columns, first, end - first);
    wk_zero_block(sums);
    kernels->subtract_product(&sums, &adjoint, &target, false);
    wk_solve_triangle(kernels, square_for(r->grams, block, block_end), sums, !r->is_adjoint, false);
    kernels->subtract_product(&target, &v, &sums, false);
}

static void factor_panel(reflectors *r, int64_t first, int64_t end) {
    if (end - first <= LEAF) {
        const wk_matrix_batch panel = wk_columns_of(r->v, first, first, end);
        r->job->kernels->qr(&panel, wk_element_at(&r->job->p.values, first, 0));
        return;
    }
    const int64_t middle = first + wk_half_of(end - first, LEAF);
    factor_panel(r, first, middle);
    open_block(r, first, middle);
    apply_block(r, first, middle, middle, end);
    close_block(r, first, middle);
    factor_panel(r, middle, end);
}

static void factor(void *state, int64_t first, int64_t end) {
    reflectors *r = state;
    factor_panel(r, first, end);
    if (end < r->v.columns) open_block(r, first, end);
}

static void load(void *state, int64_t first, int64_t end) {
    const reflectors *r = state;
    wk_load_columns(r->job->kernels, r->v, r->job->p.a, first, end);
}

int32_t wk_blocked_qr(const wk_linalg_job *job) {
    static const wk_factorisation steps = {load, factor, apply_block};
    reflectors r = laid_out(job);
    wk_factor_by_panels(job->threads, &r.v, WIDTH, &steps, &r);
    for (int64_t first = 0, k = job->p.values.rows; first < k; first += WIDTH) {
        const int64_t end = wk_imin(k, first + WIDTH);
        if (end < r.v.columns) close_block(&r, first, end);
    }
    return 0;
}

static void load_and_open(void *state, int64_t begin, int64_t end) {
    const reflectors *r = state;
    for (int64_t first = begin * WIDTH; first < end * WIDTH; first += WIDTH) {
        const int64_t last = wk_imin(r->v.columns, first + WIDTH);
        load(state, first, last);
        open_block(r, first, last);
    }
}

static void reflect_columns(void *state, int64_t first, int64_t end) {
    const reflectors *r = state;
    const wk_linalg_problem *p = &r->job->p;
    wk_load_columns(r->job->kernels, p->x, p->b, first, end);
    if (is_unblocked(p)) {
        const wk_matrix_batch target = wk_columns_of(p->x, 0, first, end);
        r->job->kernels->reflect(&p->a, p->values.data, &target, p->is_adjoint);
        return;
    }
    for (int64_t step = 0, blocks = wk_divide_up(p->a.columns, WIDTH); step < blocks; step++) {
        const int64_t block = (p->is_adjoint ? step : blocks - 1 - step) * WIDTH;
        // A block leaves alone the columns of the identity that come before it.
        const int64_t from = p->b.data || p->is_adjoint ? first : wk_imax(first, block);
        if (from < end) apply_block(state, block, wk_imin(p->a.columns, block + WIDTH), from, end);
    }
}

int32_t wk_blocked_reflect(const wk_linalg_job *job) {
    const wk_matrix_batch *a = &job->p.a;
    reflectors r = {.job = job};
    if (!is_unblocked(&job->p)) {
        r = laid_out(job);
        wk_parallel_for(job->threads, wk_divide_up(a->columns, WIDTH), 1,
                        wk_linalg_nanoseconds(a->dtype, a->rows, a->columns, WIDTH), load_and_open,
                        &r);
    }
    wk_for_columns(job->threads, &job->p.x, a->columns, reflect_columns, &r);
    return 0;
}
