/** Sharing blocks of columns among threads, and triangular solves. */
#include "cpu/linalg/blocks.h"

#include "base/pool.h"

#include <string.h>

double wk_linalg_nanoseconds(wk_dtype dtype, int64_t m, int64_t n, int64_t k) {
    const double for_a_vector = 0.3, for_an_element = 0.5;
    const double bytes = (double)wk_item_size(dtype) * (wk_part_dtype(dtype) == dtype ? 1 : 2);
    return (double)m * (double)n *
           (for_an_element +
            (double)k * bytes / wk_cpu_best_kernels()->vector_bytes * for_a_vector);
}

void wk_zero_block(wk_matrix_batch m) {
    for (int64_t j = 0; j < m.columns; j++)
        memset(wk_element_at(&m, 0, j), 0, (size_t)(m.rows * wk_item_size(m.dtype)));
}

void wk_load_columns(const wk_factor_kernels *kernels, wk_matrix_batch target,
                     wk_matrix_batch source, int64_t first, int64_t end) {
    const wk_matrix_batch to = wk_columns_of(target, 0, first, end);
    if (source.data) {
        const wk_matrix_batch from = wk_columns_of(source, 0, first, end);
        if (from.data != to.data) kernels->copy(&to, &from);
    } else {
        const wk_matrix_batch corner = wk_columns_of(target, first, first, end);
        wk_zero_block(to);
        kernels->set_diagonal(&corner, NULL, false);
    }
}

void wk_solve_triangle(const wk_factor_kernels *kernels, wk_matrix_batch a, wk_matrix_batch b,
                       bool is_upper, bool is_unit) {
    const int64_t n = a.rows;
    if (n <= WK_SOLVE_LEAF) {
        kernels->solve(&a, &b, is_upper, is_unit);
        return;
    }
    const int64_t half = wk_half_of(n, n > 4 * WK_SOLVE_LEAF ? 2 * WK_SOLVE_LEAF : WK_SOLVE_LEAF);
    const int64_t first = is_upper ? half : 0, count = is_upper ? n - half : half;
    const int64_t rest = is_upper ? 0 : half;
    const wk_matrix_batch known = wk_block_of(b, first, count, 0, b.columns);
    const wk_matrix_batch unknown = wk_block_of(b, rest, n - count, 0, b.columns);
    const wk_matrix_batch coupling = wk_block_of(a, rest, n - count, first, count);
    wk_solve_triangle(kernels, wk_block_of(a, first, count, first, count), known, is_upper,
                      is_unit);
    kernels->subtract_product(&unknown, &coupling, &known, false);
    wk_solve_triangle(kernels, wk_block_of(a, rest, n - count, rest, n - count), unknown, is_upper,
                      is_unit);
}

typedef struct {
    wk_columns_function function;
    void *state;
    int64_t width, columns;
} column_blocks;

static void run_column_blocks(void *context, int64_t begin, int64_t end) {
    const column_blocks *job = context;
    for (int64_t i = begin; i < end; i++)
        job->function(job->state, i * job->width, wk_imin(job->columns, (i + 1) * job->width));
}

void wk_for_columns(int threads, const wk_matrix_batch *x, int64_t depth,
                    wk_columns_function function, void *state) {
    // Each block packs the other factor again, so it is narrow only if there would be too few.
    const int64_t columns = x->columns;
    const int64_t width = columns >= 512 ? 128 : columns > 96 || x->rows < 96 ? 64 : 32;
    column_blocks job = {function, state, width, columns};
    wk_parallel_for(threads, wk_divide_up(columns, width), 1,
                    wk_linalg_nanoseconds(x->dtype, x->rows, columns, depth), run_column_blocks,
                    &job);
}

static void solve_columns(void *state, int64_t first, int64_t end) {
    const wk_linalg_job *job = state;
    const wk_linalg_problem *p = &job->p;
    wk_load_columns(job->kernels, p->x, p->b, first, end);
    wk_solve_triangle(job->kernels, p->a, wk_columns_of(p->x, 0, first, end), p->is_upper,
                      p->is_unit);
}

int32_t wk_blocked_solve_triangular(const wk_linalg_job *job) {
    wk_for_columns(job->threads, &job->p.x, job->p.a.rows / 2, solve_columns, (void *)job);
    return 0;
}

int64_t wk_panel_width(const wk_matrix_batch *a) {
    const int64_t side = wk_imin(a->rows, a->columns);
    return side >= 768 ? 128 : 64;
}

/** One round of wk_factor_by_panels. The columns past the last panel start a block of their own. */
typedef struct {
    const wk_factorisation *steps;
    void *state;
    int64_t width, side, columns, panels;
    int64_t next; // the block to be factored; all before it are done
} panel_round;

static int64_t block_start(const panel_round *r, int64_t block) {
    return block < r->panels ? block * r->width
                             : wk_imin(r->columns, r->side + (block - r->panels) * r->width);
}

static void run_round(void *context, int64_t begin, int64_t end) {
    const panel_round *r = context;
    for (int64_t block = r->next + begin; block < r->next + end; block++) {
        const int64_t first = block_start(r, block), last = block_start(r, block + 1);
        if (r->next)
            r->steps->update(r->state, block_start(r, r->next - 1), block_start(r, r->next), first,
                             last);
        else
            r->steps->load(r->state, first, last);
        if (block == r->next && block < r->panels) r->steps->factor(r->state, first, last);
    }
}

void wk_factor_by_panels(int threads, const wk_matrix_batch *a, int64_t width,
                         const wk_factorisation *steps, void *state) {
    const int64_t side = wk_imin(a->rows, a->columns), panels = wk_divide_up(side, width);
    const int64_t blocks = panels + wk_divide_up(a->columns - side, width);
    panel_round r = {steps, state, width, side, a->columns, panels, 0};
    for (; r.next <= panels && r.next < blocks; r.next++) {
        const int64_t done = r.next ? block_start(&r, r.next - 1) : 0;
        wk_parallel_for(threads, blocks - r.next, 1,
                        wk_linalg_nanoseconds(a->dtype, a->rows - done, a->columns - done, width),
                        run_round, &r);
    }
}
