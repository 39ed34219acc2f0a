/** Choosing the method and the blocks for one product. The bits of a result depend
 *  on the method and on depth_block alone. */
#include "base/assume.h"
#include "cpu/matmul/restating.h"

enum {
    FEW_ROWS = 16,     // up to which `right` is streamed rather than packed
    MAX_DOT_ROWS = 24, // the same for dot products, which save a transposition too
    DIRECT_BYTES = 96 << 10,
    DIRECT_COLUMNS = 1024,
    STAGED_ROWS = 10 * BAND_ROWS,
    TILE_DEPTH = 384,
    DOT_FACTORS = 32768, // of `left`, that dot products keep in the cache
    SKINNY_SUMS = 8192,  // that a block of a few rows keeps in the cache
};

static bool can_be_paired(wk_matrix factor, wk_gemm_method method) {
    return factor.dtype == WK_BFLOAT16 &&
           (lies_in_pairs(factor) || (factor.column_stride == 1 && method == WK_GEMM_PACKED));
}

WK_INLINE bool can_pair_up(const wk_gemm *g, wk_gemm_method method) {
    return g->depth % 2 == 0 && method != WK_GEMM_STREAM && can_be_paired(g->right, method) &&
           can_be_paired(wk_matrix_transposed(g->left), method) &&
           wk_cpu_best_kernels()->matmul->pairs.tiles;
}

/** Whether a block of a factor stays in the cache as it lies, with steps of depth so far apart. */
WK_INLINE bool is_compact(int64_t depth, int64_t depth_stride, wk_dtype dtype) {
    return depth_stride <= DIRECT_BYTES &&
           wk_imin(depth, TILE_DEPTH) * depth_stride * wk_item_size(dtype) <= DIRECT_BYTES;
}

/** Whether adding up the lanes of each result costs less than transposing `right`. */
WK_INLINE bool suits_dots(int64_t rows, int64_t depth, int64_t depth_stride) {
    return depth_stride == 1 && rows <= MAX_DOT_ROWS && depth >= 12 * rows;
}

WK_INLINE bool is_better_transposed(const wk_gemm *g, int64_t lanes) {
    if (g->columns == 1 && g->rows == 1) return g->right.row_stride != 1;
    if (g->columns >= g->rows || g->columns > FEW_ROWS)
        return g->out.column_stride != 1 && g->out.row_stride == 1 && g->rows > FEW_ROWS;
    if (g->left.row_stride == 1 && g->left.column_stride != 1) return true;
    return g->columns < lanes && suits_dots(g->columns, g->depth, g->left.column_stride);
}

WK_INLINE wk_gemm_method method_for(const wk_gemm *g, wk_dtype wide, int64_t tile_columns) {
    const wk_matrix *right = &g->right;
    if (suits_dots(g->rows, g->depth, right->row_stride)) return WK_GEMM_DOTS;
    if (right->column_stride != 1) return WK_GEMM_PACKED;
    if (right->dtype == wide && g->columns <= DIRECT_COLUMNS &&
        is_compact(g->depth, right->row_stride, wide))
        return WK_GEMM_DIRECT;
    bool is_float = wk_category_of(wide) == WK_FLOATING;
    return is_float && g->rows <= FEW_ROWS && g->columns >= tile_columns ? WK_GEMM_STREAM
                                                                         : WK_GEMM_PACKED;
}

/** Blocks as even as can be, of at most `most`, which is a multiple of `unit`. */
WK_INLINE int64_t even_block(int64_t count, int64_t most, int64_t unit) {
    wk_assume(most > 0);
    if (count <= most) return count;
    const int64_t blocks = wk_divide_up(count, most);
    wk_assume(blocks > 0);
    return wk_round_up_to(wk_divide_up(count, blocks), unit);
}

static void choose_blocks(wk_gemm_plan *plan, const wk_gemm *g, const wk_cpu_kernels *kernels) {
    const int64_t size = wk_item_size(plan->wide);
    const int64_t tile_columns = kernels->matmul->of[plan->wide].tile_columns;
    const bool is_skinny = plan->method == WK_GEMM_STREAM || plan->method == WK_GEMM_DOTS;
    int64_t deepest = TILE_DEPTH;
    if (plan->method == WK_GEMM_DOTS) deepest = DOT_FACTORS >> (g->rows > 4 ? 3 : g->rows > 1);
    plan->depth_block = even_block(g->depth, deepest, 16);
    wk_assume(plan->depth_block > 0);

    // Processors with AVX-512 have at least 1 MiB of L2 cache for each core.
    int64_t panel_bytes = kernels->vector_bytes == 64 ? 384 << 10 : 192 << 10;
    plan->column_block = g->columns;
    if (g->columns > 64) {
        int64_t most = is_skinny ? SKINNY_SUMS / wk_imin(g->rows, 8)
                                 : panel_bytes / size / wk_imax(plan->depth_block, 64);
        // Narrow blocks leave less of `right` to be read before the first can look ahead.
        if (!is_skinny && g->rows <= 128 && g->right.row_stride == 1 && !plan->packs_left)
            most = wk_imin(most, 64 * wk_imax(1, TILE_DEPTH / 2 / plan->depth_block));
        plan->column_block = even_block(g->columns, most / 64 * 64, 64);
    }
    bool keeps_sums = plan->stages && plan->depth_block < g->depth;
    plan->row_block = keeps_sums ? even_block(g->rows, STAGED_ROWS, BAND_ROWS) : g->rows;
    plan->band_rows = plan->stages || plan->packs_left ? wk_imin(g->rows, BAND_ROWS) : g->rows;

    int64_t panel_columns = plan->method == WK_GEMM_DOTS ? 0 : tile_columns;
    if (plan->method == WK_GEMM_PACKED)
        panel_columns = wk_round_up_to(plan->column_block, tile_columns);
    int64_t left = g->left.row_stride == 1 ? BAND_ROWS : plan->band_rows;
    left = plan->packs_left ? left * padded(plan->depth_block) : 0;
    int64_t sums = plan->stages ? padded(plan->column_block) : 0;
    sums *= keeps_sums ? plan->row_block : plan->band_rows;
    plan->left_offset = (size_t)(wk_round_up_to(panel_columns * plan->depth_block, 16) * size);
    plan->sums_offset = plan->left_offset + (size_t)(left * size);
    plan->scratch_bytes = plan->sums_offset + (size_t)(sums * size);
}

wk_gemm_plan wk_plan_gemm(const wk_gemm *gemm) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    wk_gemm g = *gemm;
    wk_gemm_plan plan = {.wide = wk_compute_dtype(g.out.dtype)};
    plan.transposes = is_better_transposed(&g, kernels->vector_bytes / wk_item_size(plan.wide));
    if (plan.transposes) transpose(&g);
    plan.method = method_for(&g, plan.wide, kernels->matmul->of[plan.wide].tile_columns);
    plan.is_lone = g.rows == 1 && g.columns == 1;
    plan.in_pairs = can_pair_up(&g, plan.method);
    if (plan.in_pairs) pair_up(&g);

    bool is_small = is_compact(g.depth, g.left.column_stride, plan.wide);
    plan.packs_left = g.left.dtype != plan.wide ||
                      (g.left.column_stride != 1 && (plan.method == WK_GEMM_DOTS || !is_small));
    plan.stages = g.out.dtype != plan.wide || (g.out.column_stride != 1 && g.columns > 1) ||
                  g.alpha != 1 || (g.addend.data && (g.beta != 1 || g.addend.column_stride != 1));
    choose_blocks(&plan, &g, kernels);
    return plan;
}
