/** Blocked Cholesky factorisation. */
#include "cpu/linalg/blocks.h"

enum { LEAF = 32, SHORT_COLUMN = 96 }; // a panel within either limit is factored column by column

typedef struct {
    const wk_linalg_job *job;
    int64_t info;
} cholesky;

static void load(void *state, int64_t first, int64_t end) {
    const wk_linalg_job *job = ((cholesky *)state)->job;
    const wk_matrix_batch to = wk_columns_of(job->p.x, first, first, end);
    const wk_matrix_batch from = wk_columns_of(job->p.a, first, first, end);
    job->kernels->copy(&to, &from);
}

/** The product needs a part of the panel transposed, which borrows its mirror image's place. */
static void update(void *state, int64_t panel, int64_t panel_end, int64_t first, int64_t end) {
    const wk_linalg_job *job = ((cholesky *)state)->job;
    const wk_matrix_batch x = job->p.x, below = wk_columns_of(x, first, panel, panel_end);
    const wk_matrix_batch beside =
        wk_adjoint_of(wk_block_of(below, 0, end - first, 0, below.columns));
    const wk_matrix_batch mirror = wk_block_of(x, panel, below.columns, first, end - first);
    const wk_matrix_batch target = wk_columns_of(x, first, first, end);
    job->kernels->copy(&mirror, &beside);
    job->kernels->subtract_product(&target, &below, &mirror, true);
    wk_zero_block(mirror);
}

static void factor(void *state, int64_t first, int64_t end) {
    cholesky *own = state;
    const wk_matrix_batch panel = wk_columns_of(own->job->p.x, first, first, end);
    if (panel.columns <= LEAF || panel.rows <= SHORT_COLUMN) {
        const int64_t info = own->job->kernels->cholesky(&panel);
        if (info && !own->info) own->info = first + info;
        return;
    }
    const int64_t middle = first + wk_half_of(panel.columns, LEAF);
    factor(state, first, middle);
    update(state, first, middle, middle, end);
    factor(state, middle, end);
}

int32_t wk_blocked_cholesky(const wk_linalg_job *job) {
    static const wk_factorisation steps = {load, factor, update};
    cholesky state = {job, 0};
    wk_factor_by_panels(job->threads, &job->p.x, wk_panel_width(&job->p.x), &steps, &state);
    return (int32_t)state.info;
}
