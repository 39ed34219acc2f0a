/** Choosing the method and the blocks for one product. The bits of a result depend
 *  on the method and on k_block alone. */
#include "base/assume.h"
#include "cpu/matmul/restating.h"

enum {
    FEW_ROWS = 16,     // up to which `b` is streamed rather than packed
    MAX_DOT_ROWS = 24, // the same for dot products, which save a transposition too
    MIN_K_FOR_A_DOT_ROW =
        12, // below this, adding up each result's lanes costs more than that saves

    // A `b` within both limits stays in the cache as it lies, and is not worth packing.
    DIRECT_BYTES = 96 << 10,
    DIRECT_COLUMNS = 1024,

    STAGED_ROWS =
        10 * BAND_ROWS, // whose sums wait in scratch memory from one block of k to the next

    // Blocks of k. A tile's rows of `a` stay in the L1 cache. So do those of dot products, which
    // therefore take less of k the more rows they have.
    TILE_K = 384,
    DOT_K_FOR_ONE_ROW = 32768,
    DOT_K_FOR_FOUR_ROWS = 16384,
    DOT_K_FOR_MORE_ROWS = 4096,
    K_UNIT = 16, // whole vectors on any instruction set

    // Blocks of n. Their panels stay in the L2 cache, of which a core with AVX-512 has at least 1
    // MiB.
    PANEL_BYTES = 192 << 10,
    PANEL_BYTES_WITH_AVX512 = 384 << 10,
    N_UNIT = 64,        // the widest tile
    SKINNY_SUMS = 8192, // that a block of a few rows keeps in the L1 cache
    SKINNY_ROWS = 8,    // that count towards those
    ROWS_FOR_NARROW_BLOCKS = 128,
};

static bool can_be_paired(wk_matrix factor, wk_gemm_method method) {
    return factor.dtype == WK_BFLOAT16 &&
           (lies_in_pairs(factor) || (factor.column_stride == 1 && method == WK_GEMM_PACKED));
}

WK_INLINE bool can_pair_up(const wk_gemm *g, wk_gemm_method method) {
    return g->k % 2 == 0 && method != WK_GEMM_STREAM && can_be_paired(g->b, method) &&
           can_be_paired(wk_matrix_transposed(g->a), method) &&
           wk_cpu_best_kernels()->matmul->pairs.tiles;
}

/** Whether a block of a factor stays in the cache as it lies, with steps of depth so far apart. */
WK_INLINE bool is_compact(int64_t depth, int64_t depth_stride, wk_dtype dtype) {
    return depth_stride <= DIRECT_BYTES &&
           wk_imin(depth, TILE_K) * depth_stride * wk_item_size(dtype) <= DIRECT_BYTES;
}

/** Whether adding up the lanes of each result costs less than transposing `b`. */
WK_INLINE bool suits_dots(int64_t rows, int64_t depth, int64_t depth_stride) {
    return depth_stride == 1 && rows <= MAX_DOT_ROWS && depth >= MIN_K_FOR_A_DOT_ROW * rows;
}

WK_INLINE bool is_better_transposed(const wk_gemm *g, int64_t lanes) {
    if (g->n == 1 && g->m == 1) return g->b.row_stride != 1;
    if (g->n >= g->m || g->n > FEW_ROWS)
        return g->out.column_stride != 1 && g->out.row_stride == 1 && g->m > FEW_ROWS;
    if (g->a.row_stride == 1 && g->a.column_stride != 1) return true;
    return g->n < lanes && suits_dots(g->n, g->k, g->a.column_stride);
}

WK_INLINE wk_gemm_method method_for(const wk_gemm *g, wk_dtype compute_dtype,
                                    int64_t tile_columns) {
    const wk_matrix *b = &g->b;
    if (suits_dots(g->m, g->k, b->row_stride)) return WK_GEMM_DOTS;
    if (b->column_stride != 1) return WK_GEMM_PACKED;
    if (b->dtype == compute_dtype && g->n <= DIRECT_COLUMNS &&
        is_compact(g->k, b->row_stride, compute_dtype))
        return WK_GEMM_DIRECT;
    bool is_float = wk_category_of(compute_dtype) == WK_FLOATING;
    return is_float && g->m <= FEW_ROWS && g->n >= tile_columns ? WK_GEMM_STREAM : WK_GEMM_PACKED;
}

/** Blocks as even as can be, of at limit `limit`, which is a multiple of `unit`. */
WK_INLINE int64_t even_block(int64_t count, int64_t limit, int64_t unit) {
    wk_assume(limit > 0);
    if (count <= limit) return count;
    const int64_t blocks = wk_divide_up(count, limit);
    wk_assume(blocks > 0);
    return wk_round_up_to(wk_divide_up(count, blocks), unit);
}

static void choose_blocks(wk_gemm_plan *plan, const wk_gemm *g, const wk_cpu_kernels *kernels) {
    const int64_t size = wk_item_size(plan->compute_dtype);
    const int64_t tile_columns = kernels->matmul->of[plan->compute_dtype].tile_columns;
    const bool is_skinny = plan->method == WK_GEMM_STREAM || plan->method == WK_GEMM_DOTS;
    int64_t deepest = TILE_K;
    if (plan->method == WK_GEMM_DOTS)
        deepest = g->m == 1   ? DOT_K_FOR_ONE_ROW
                  : g->m <= 4 ? DOT_K_FOR_FOUR_ROWS
                              : DOT_K_FOR_MORE_ROWS;
    plan->k_block = even_block(g->k, deepest, K_UNIT);
    wk_assume(plan->k_block > 0);

    int64_t panel_bytes = kernels->vector_bytes == 64 ? PANEL_BYTES_WITH_AVX512 : PANEL_BYTES;
    plan->n_block = g->n;
    if (g->n > N_UNIT) {
        int64_t limit = is_skinny ? SKINNY_SUMS / wk_imin(g->m, SKINNY_ROWS)
                                  : panel_bytes / size / wk_imax(plan->k_block, N_UNIT);
        // Nothing fetches the first block ahead of time, so with few rows it should be small.
        if (!is_skinny && g->m <= ROWS_FOR_NARROW_BLOCKS && g->b.row_stride == 1 && !plan->packs_a)
            limit = wk_imin(limit, N_UNIT * wk_imax(1, TILE_K / 2 / plan->k_block));
        plan->n_block = even_block(g->n, limit / N_UNIT * N_UNIT, N_UNIT);
    }
    bool keeps_sums = plan->stages && plan->k_block < g->k;
    plan->m_block = keeps_sums ? even_block(g->m, STAGED_ROWS, BAND_ROWS) : g->m;
    plan->band_rows = plan->stages || plan->packs_a ? wk_imin(g->m, BAND_ROWS) : g->m;

    int64_t panel_columns = plan->method == WK_GEMM_DOTS ? 0 : tile_columns;
    if (plan->method == WK_GEMM_PACKED) panel_columns = wk_round_up_to(plan->n_block, tile_columns);
    int64_t a_elements = g->a.row_stride == 1 ? BAND_ROWS : plan->band_rows;
    a_elements = plan->packs_a ? a_elements * padded(plan->k_block) : 0;
    int64_t sums = plan->stages ? padded(plan->n_block) : 0;
    sums *= keeps_sums ? plan->m_block : plan->band_rows;
    plan->a_offset = (size_t)(wk_round_up_to(panel_columns * plan->k_block, K_UNIT) * size);
    plan->sums_offset = plan->a_offset + (size_t)(a_elements * size);
    plan->scratch_bytes = plan->sums_offset + (size_t)(sums * size);
}

wk_gemm_plan wk_plan_gemm(const wk_gemm *gemm) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    wk_gemm g = *gemm;
    wk_gemm_plan plan = {.compute_dtype = wk_compute_dtype(g.out.dtype)};
    plan.transposes =
        is_better_transposed(&g, kernels->vector_bytes / wk_item_size(plan.compute_dtype));
    if (plan.transposes) transpose(&g);
    plan.method =
        method_for(&g, plan.compute_dtype, kernels->matmul->of[plan.compute_dtype].tile_columns);
    plan.is_lone = g.m == 1 && g.n == 1;
    plan.in_pairs = can_pair_up(&g, plan.method);
    if (plan.in_pairs) pair_up(&g);

    bool is_small = is_compact(g.k, g.a.column_stride, plan.compute_dtype);
    plan.packs_a = g.a.dtype != plan.compute_dtype ||
                   (g.a.column_stride != 1 && (plan.method == WK_GEMM_DOTS || !is_small));
    plan.stages = g.out.dtype != plan.compute_dtype || (g.out.column_stride != 1 && g.n > 1) ||
                  g.alpha != 1 || (g.c.data && (g.beta != 1 || g.c.column_stride != 1));
    choose_blocks(&plan, &g, kernels);
    return plan;
}
