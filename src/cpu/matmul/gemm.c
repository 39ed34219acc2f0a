/** Running one product block by block, as its plan says. */
#include "cpu/matmul/restating.h"

enum { LOOK_AHEAD_ROWS = 512 }; // with more, packing takes too little of the time to matter

/** A plan at work. */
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

static void pack_panels(const worker *w, wk_matrix right, int64_t depth, int64_t columns) {
    wk_panel_packer pack = packer_of(w, right.dtype);
    // Dense rows are read a few at a time from end to end, which the processor can foresee.
    const int64_t step = right.column_stride == 1 && columns > w->tile_columns ? 8 : depth;
    const int64_t size = wk_item_size(w->plan->wide), width = w->tile_columns;
    for (int64_t k = 0; k < depth; k += step)
        for (int64_t j = 0; j < columns; j += width) {
            wk_matrix source = wk_matrix_from(right, k, j);
            pack(w->scratch + (j * depth + k * width) * size, width, &source,
                 wk_imin(step, depth - k), wk_imin(width, columns - j));
        }
}

/** Keeps the order that `left` lies in, where the kernel takes either. */
static wk_matrix pack_left(const worker *w, wk_matrix left, int64_t rows, int64_t depth) {
    wk_panel_packer pack = packer_of(w, left.dtype);
    void *target = w->scratch + w->plan->left_offset;
    if (left.row_stride == 1 && w->plan->method != WK_GEMM_DOTS) {
        wk_matrix source = wk_matrix_transposed(left);
        pack(target, BAND_ROWS, &source, depth, rows);
        return (wk_matrix){target, w->plan->wide, 1, BAND_ROWS};
    }
    pack(target, padded(depth), &left, rows, depth);
    return (wk_matrix){target, w->plan->wide, padded(depth), 1};
}

/** The memory of the block of `right` that is packed after the one at k and `column`. */
static wk_runs next_block(const wk_gemm_plan *plan, const wk_gemm *g, int64_t k, int64_t column) {
    k += plan->depth_block;
    if (k >= g->depth) {
        k = 0;
        column += plan->column_block;
    }
    if (column >= g->columns) return (wk_runs){0};
    wk_matrix next = wk_matrix_from(g->right, k, column);
    int64_t count = wk_imin(plan->depth_block, g->depth - k);
    int64_t length = wk_imin(plan->column_block, g->columns - column);
    const int64_t size = wk_item_size(next.dtype);
    const int64_t split = plan->in_pairs && next.dtype == WK_BFLOAT16 ? 2 : 1; // rows for a step
    if (next.column_stride == 1)
        return (wk_runs){(uintptr_t)next.data, (uintptr_t)(length * size),
                         (uintptr_t)(next.row_stride / split * size), .count = count * split};
    return (wk_runs){(uintptr_t)next.data, (uintptr_t)(count * size),
                     (uintptr_t)(next.column_stride * size),
                     .count = next.row_stride == 1 ? length : 0};
}

/** `block` has `right` as it lies; its columns from `in_place` on are in the panels. */
WK_INLINE void multiply_band(const worker *w, wk_block_product *block, int64_t in_place) {
    const wk_gemm_plan *plan = w->plan;
    const wk_product_kernels *wide =
        plan->in_pairs ? &w->kernels->pairs : &w->kernels->of[plan->wide];
    const wk_product_kernels *own = plan->in_pairs ? wide : &w->kernels->of[block->right.dtype];
    const int64_t packed = block->columns - in_place;
    if (in_place) {
        block->columns = in_place;
        block->panel_stride = w->tile_columns;
        (plan->method == WK_GEMM_DOTS     ? own->dots
         : plan->method == WK_GEMM_STREAM ? own->stream
                                          : own->tiles)(block);
    }
    if (packed) {
        block->columns = packed;
        block->right = (wk_matrix){w->scratch, plan->wide, w->tile_columns, 1};
        block->panel_stride = w->tile_columns * block->depth;
        block->addend = wk_matrix_from(block->addend, 0, in_place);
        block->sums = wk_matrix_from(block->sums, 0, in_place);
        wide->tiles(block);
    }
}

/** Adds the steps of depth from k on to a block of the result. */
WK_INLINE void multiply_block(const worker *w, const wk_gemm *g, int64_t row, int64_t column,
                              int64_t k) {
    const wk_gemm_plan *plan = w->plan;
    const int64_t end = wk_imin(g->rows, row + plan->row_block);
    const int64_t columns = wk_imin(plan->column_block, g->columns - column);
    const int64_t depth = wk_imin(plan->depth_block, g->depth - k);
    const int64_t in_place = columns_in_place(w, columns);
    const wk_matrix right = wk_matrix_from(g->right, k, column);
    if (in_place < columns)
        pack_panels(w, wk_matrix_from(right, 0, in_place), depth, columns - in_place);

    const wk_matrix stage = {w->scratch + plan->sums_offset, plan->wide, padded(columns), 1};
    for (int64_t i = row; i < end; i += plan->band_rows) {
        const int64_t rows = wk_imin(plan->band_rows, end - i);
        wk_matrix left = wk_matrix_from(g->left, i, k), out = wk_matrix_from(g->out, i, column);
        wk_matrix addend = wk_matrix_from(g->addend, i, column), sums = out, first = addend;
        if (plan->packs_left) left = pack_left(w, left, rows, depth);
        if (plan->stages) {
            sums = wk_matrix_from(stage, depth < g->depth ? i - row : 0, 0);
            first.data = NULL;
        }
        wk_block_product block = {rows,  columns,          depth,        left,
                                  right, k ? sums : first, .sums = sums, .is_lone = plan->is_lone};
        if (plan->method == WK_GEMM_PACKED && i == row && end - row <= LOOK_AHEAD_ROWS)
            block.ahead = next_block(plan, g, k, column);
        multiply_band(w, &block, in_place);
        if (plan->stages && k + depth == g->depth)
            w->kernels->of[out.dtype].finish(&out, &sums, &addend, rows, columns, g->alpha,
                                             g->beta);
    }
}

void wk_run_gemm(const wk_gemm_plan *plan, const wk_gemm *gemm, void *scratch) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const worker w = {plan, kernels->matmul, scratch, kernels->matmul->of[plan->wide].tile_columns,
                      kernels->vector_bytes / (int)wk_item_size(plan->wide)};
    wk_gemm g = *gemm;
    if (plan->transposes) transpose(&g);
    if (plan->in_pairs) pair_up(&g);
    for (int64_t row = 0; row < g.rows; row += plan->row_block)
        for (int64_t column = 0; column < g.columns; column += plan->column_block)
            for (int64_t k = 0; k < g.depth; k += plan->depth_block)
                multiply_block(&w, &g, row, column, k);
}
