/** Running one product block by block, as its plan says. */
#include "cpu/matmul/restating.h"

enum {
    LOOK_AHEAD_ROWS = 512, // with more, fetching `b` takes too little of the time to matter
    PACKED_ROWS = 8,       // dense rows that are read together, which the processor can foresee
};

/** What one thread needs to run a plan. */
typedef struct {
    const wk_gemm_plan *plan;
    const struct wk_matmul_kernels *kernels;
    char *scratch;
    int64_t tile_columns, lanes;
} worker;

/** How many of a block's columns are read as they lie. The rest are packed. */
WK_INLINE int64_t columns_in_place(const worker *w, int64_t columns) {
    wk_gemm_method method = w->plan->method;
    if (method == WK_GEMM_PACKED) return 0;
    if (method == WK_GEMM_DOTS || (method == WK_GEMM_DIRECT && !(columns & (w->lanes - 1))))
        return columns;
    return columns & -w->tile_columns;
}

WK_INLINE wk_panel_packer packer_of(const worker *w, wk_dtype dtype) {
    return w->plan->in_pairs && dtype == WK_BFLOAT16 ? w->kernels->pairs.pack
                                                     : w->kernels->of[dtype].pack;
}

static void pack_panels(const worker *w, char *target, wk_matrix b, int64_t depth,
                        int64_t columns) {
    wk_panel_packer pack = packer_of(w, b.dtype);
    const int64_t step = b.column_stride == 1 && columns > w->tile_columns ? PACKED_ROWS : depth;
    const int64_t size = wk_item_size(w->plan->compute_dtype), width = w->tile_columns;
    for (int64_t k = 0; k < depth; k += step)
        for (int64_t j = 0; j < columns; j += width) {
            wk_matrix source = wk_matrix_from(b, k, j);
            pack(target + (j * depth + k * width) * size, width, &source, wk_imin(step, depth - k),
                 wk_imin(width, columns - j));
        }
}

/** Keeps the order that `a` lies in, where the kernel takes either. */
static wk_matrix pack_a(const worker *w, wk_matrix a, int64_t rows, int64_t depth) {
    wk_panel_packer pack = packer_of(w, a.dtype);
    void *target = w->scratch + w->plan->a_offset;
    if (a.row_stride == 1 && w->plan->method != WK_GEMM_DOTS) {
        wk_matrix source = wk_matrix_transposed(a);
        pack(target, BAND_ROWS, &source, depth, rows);
        return (wk_matrix){target, w->plan->compute_dtype, 1, BAND_ROWS};
    }
    pack(target, padded(depth), &a, rows, depth);
    return (wk_matrix){target, w->plan->compute_dtype, padded(depth), 1};
}

/** Where the panels of the block at k and `column` lie, among those of the whole of `b`. */
WK_INLINE const char *packed_block(const wk_gemm_plan *plan, const wk_gemm *g, int64_t k,
                                   int64_t column) {
    const int64_t depth = wk_imin(plan->k_block, g->k - k);
    const int64_t elements = k * g->panels.columns + (g->panels.first_column + column) * depth;
    return g->panels.data + elements * wk_item_size(plan->compute_dtype);
}

/** The memory that the block after the one at k and `column` will read. */
static wk_runs next_block(const wk_gemm_plan *plan, const wk_gemm *g, int64_t k, int64_t column) {
    k += plan->k_block;
    if (k >= g->k) {
        k = 0;
        column += plan->n_block;
    }
    if (column >= g->n) return (wk_runs){0};
    wk_matrix next = wk_matrix_from(g->b, k, column);
    int64_t count = wk_imin(plan->k_block, g->k - k);
    int64_t length = wk_imin(plan->n_block, g->n - column);
    if (g->panels.data)
        return (wk_runs){(uintptr_t)packed_block(plan, g, k, column),
                         (uintptr_t)(count * length * wk_item_size(plan->compute_dtype)),
                         .count = 1};
    const int64_t size = wk_item_size(next.dtype);
    const int64_t split = plan->in_pairs && next.dtype == WK_BFLOAT16 ? 2 : 1; // rows for a step
    if (next.column_stride == 1)
        return (wk_runs){(uintptr_t)next.data, (uintptr_t)(length * size),
                         (uintptr_t)(next.row_stride / split * size), .count = count * split};
    return (wk_runs){(uintptr_t)next.data, (uintptr_t)(count * size),
                     (uintptr_t)(next.column_stride * size),
                     .count = next.row_stride == 1 ? length : 0};
}

/** `block` has `b` as it lies; its columns from `in_place` on are in the panels. */
WK_INLINE void multiply_band(const worker *w, wk_block_product *block, int64_t in_place,
                             const char *panels) {
    const wk_gemm_plan *plan = w->plan;
    const wk_product_kernels *computing =
        plan->in_pairs ? &w->kernels->pairs : &w->kernels->of[plan->compute_dtype];
    const wk_product_kernels *own = plan->in_pairs ? computing : &w->kernels->of[block->b.dtype];
    const int64_t packed = block->n - in_place;
    if (in_place) {
        block->n = in_place;
        block->panel_stride = w->tile_columns;
        (plan->method == WK_GEMM_DOTS     ? own->dots
         : plan->method == WK_GEMM_STREAM ? own->stream
                                          : own->tiles)(block);
    }
    if (packed) {
        block->n = packed;
        block->b = (wk_matrix){(char *)panels, plan->compute_dtype, w->tile_columns, 1};
        block->panel_stride = w->tile_columns * block->k;
        block->c = wk_matrix_from(block->c, 0, in_place);
        block->sums = wk_matrix_from(block->sums, 0, in_place);
        computing->tiles(block);
    }
}

/** Adds the products of one block of k to a block of the result. */
WK_INLINE void multiply_block(const worker *w, const wk_gemm *g, int64_t row, int64_t column,
                              int64_t k) {
    const wk_gemm_plan *plan = w->plan;
    const int64_t end = wk_imin(g->m, row + plan->m_block);
    const int64_t columns = wk_imin(plan->n_block, g->n - column);
    const int64_t depth = wk_imin(plan->k_block, g->k - k);
    const int64_t in_place = columns_in_place(w, columns);
    const wk_matrix b = wk_matrix_from(g->b, k, column);
    const char *panels = w->scratch;
    if (in_place < columns && g->panels.data)
        panels = packed_block(plan, g, k, column + in_place);
    else if (in_place < columns)
        pack_panels(w, w->scratch, wk_matrix_from(b, 0, in_place), depth, columns - in_place);

    const wk_matrix stage = {w->scratch + plan->sums_offset, plan->compute_dtype, padded(columns),
                             1};
    for (int64_t i = row; i < end; i += plan->band_rows) {
        const int64_t rows = wk_imin(plan->band_rows, end - i);
        wk_matrix a = wk_matrix_from(g->a, i, k), out = wk_matrix_from(g->out, i, column);
        wk_matrix c = wk_matrix_from(g->c, i, column), sums = out, first = c;
        if (plan->packs_a) a = pack_a(w, a, rows, depth);
        if (plan->stages) {
            sums = wk_matrix_from(stage, depth < g->k ? i - row : 0, 0);
            first.data = NULL;
        }
        wk_block_product block = {rows, columns,          depth,        a,
                                  b,    k ? sums : first, .sums = sums, .is_lone = plan->is_lone};
        if (plan->method == WK_GEMM_PACKED && i == row && end - row <= LOOK_AHEAD_ROWS)
            block.ahead = next_block(plan, g, k, column);
        multiply_band(w, &block, in_place, panels);
        if (plan->stages && k + depth == g->k)
            w->kernels->of[out.dtype].finish(&out, &sums, &c, rows, columns, g->alpha, g->beta);
    }
}

WK_INLINE worker worker_for(const wk_gemm_plan *plan, char *scratch) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    return (worker){plan, kernels->matmul, scratch,
                    kernels->matmul->of[plan->compute_dtype].tile_columns,
                    kernels->vector_bytes / (int)wk_item_size(plan->compute_dtype)};
}

/** The product as the plan's kernels see it. */
WK_INLINE wk_gemm restated(const wk_gemm_plan *plan, wk_gemm g) {
    if (plan->transposes) transpose(&g);
    if (plan->in_pairs) pair_up(&g);
    return g;
}

void wk_run_gemm(const wk_gemm_plan *plan, const wk_gemm *gemm, void *scratch) {
    const worker w = worker_for(plan, scratch);
    const wk_gemm g = restated(plan, *gemm);
    for (int64_t row = 0; row < g.m; row += plan->m_block)
        for (int64_t column = 0; column < g.n; column += plan->n_block)
            for (int64_t k = 0; k < g.k; k += plan->k_block) multiply_block(&w, &g, row, column, k);
}

/** Blocks and parts start at whole tiles, so only the last can have columns both in place and
 *  packed. The panels are those of the columns from there on. */
static wk_panels panels_for(const worker *w, const wk_gemm *g) {
    const int64_t in_place = columns_in_place(w, g->n);
    return (wk_panels){NULL, wk_round_up_to(g->n - in_place, w->tile_columns), -in_place};
}

int64_t wk_packed_bytes(const wk_gemm_plan *plan, const wk_gemm *gemm) {
    const worker w = worker_for(plan, NULL);
    const wk_gemm g = restated(plan, *gemm);
    int64_t bytes = panels_for(&w, &g).columns * wk_item_size(plan->compute_dtype);
    return __builtin_mul_overflow(bytes, g.k, &bytes) ? INT64_MAX : bytes;
}

wk_panels wk_pack_gemm(const wk_gemm_plan *plan, const wk_gemm *gemm, char *target) {
    const worker w = worker_for(plan, NULL);
    wk_gemm g = restated(plan, *gemm);
    g.panels = panels_for(&w, &g);
    g.panels.data = target;
    const int64_t first = -g.panels.first_column;
    for (int64_t k = 0; k < g.k; k += plan->k_block)
        pack_panels(&w, (char *)packed_block(plan, &g, k, first), wk_matrix_from(g.b, k, first),
                    wk_imin(plan->k_block, g.k - k), g.n - first);
    return g.panels;
}
