/** What the blocked algorithms share. Each works on one matrix. */
#pragma once

#include "cpu/linalg/kernels.h"

/** One problem of a batch, and what solves it. */
typedef struct {
    wk_linalg_problem p; // with a count of 1
    const wk_factor_kernels *kernels;
    int threads;
    char *workspace;
} wk_linalg_job;

// These return `info`. Those that need a workspace have a function that gives its bytes.

int32_t wk_blocked_cholesky(const wk_linalg_job *job);
int32_t wk_blocked_lu(const wk_linalg_job *job);
int32_t wk_blocked_solve(const wk_linalg_job *job);
int32_t wk_blocked_solve_triangular(const wk_linalg_job *job);
int32_t wk_blocked_qr(const wk_linalg_job *job);
int32_t wk_blocked_reflect(const wk_linalg_job *job);
int64_t wk_lu_workspace(const wk_linalg_problem *p);
int64_t wk_qr_workspace(const wk_linalg_problem *p);

WK_INLINE wk_matrix_batch wk_block_of(wk_matrix_batch m, int64_t row, int64_t rows, int64_t column,
                                      int64_t columns) {
    m.data = wk_element_at(&m, row, column);
    m.rows = rows;
    m.columns = columns;
    return m;
}

/** Columns `first` to end - 1, from a row on. */
WK_INLINE wk_matrix_batch wk_columns_of(wk_matrix_batch m, int64_t row, int64_t first,
                                        int64_t end) {
    return wk_block_of(m, row, m.rows - row, first, end - first);
}

WK_INLINE wk_matrix_batch wk_adjoint_of(wk_matrix_batch m) {
    m.conjugates = true;
    return wk_transposed(m);
}

/** Where to halve `count` columns, which are more than a leaf's: at a multiple of those. */
WK_INLINE int64_t wk_half_of(int64_t count, int64_t leaf) {
    return wk_divide_up(count, leaf) / 2 * leaf;
}

/** An odd number of cache lines for each column. Columns that lie a large power of two apart would
 * compete for the same sets of the cache. */
WK_INLINE int64_t wk_spread_pitch(const wk_matrix_batch *a) {
    const int64_t line = WK_CACHE_LINE / wk_item_size(a->dtype);
    return (wk_divide_up(a->rows, line) | 1) * line;
}

/** The time of m n k multiplications and additions. It only sizes the shares of a job. */
double wk_linalg_nanoseconds(wk_dtype dtype, int64_t m, int64_t n, int64_t k);

void wk_zero_block(wk_matrix_batch m);

/** Columns `first` to end - 1 of `target` become those of `source`, or of the identity if that has
 *  no data. */
void wk_load_columns(const wk_factor_kernels *kernels, wk_matrix_batch target,
                     wk_matrix_batch source, int64_t first, int64_t end);

/** Solves in place of `b`, on this thread. */
void wk_solve_triangle(const wk_factor_kernels *kernels, wk_matrix_batch a, wk_matrix_batch b,
                       bool is_upper, bool is_unit);

/** Works on columns `first` to end - 1. */
typedef void (*wk_columns_function)(void *state, int64_t first, int64_t end);

/** Shares the columns of `x` among the threads, in blocks that depend only on its shape. Each
 *  element takes about `depth` multiplications. */
void wk_for_columns(int threads, const wk_matrix_batch *x, int64_t depth,
                    wk_columns_function function, void *state);

/** A factorisation that goes from left to right, in place, by blocks of columns. */
typedef struct {
    wk_columns_function load, factor;

    /** Applies the factored columns `panel` to panel_end - 1 to later ones. */
    void (*update)(void *state, int64_t panel, int64_t panel_end, int64_t first, int64_t end);
} wk_factorisation;

/** The width of its blocks. */
int64_t wk_panel_width(const wk_matrix_batch *a);

/** The thread that updates the next block also factors it, while the others update the rest. */
void wk_factor_by_panels(int threads, const wk_matrix_batch *a, int64_t width,
                         const wk_factorisation *steps, void *state);
