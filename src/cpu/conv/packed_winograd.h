/** Packed products by Winograd's method, for flat 3 x 3 filters at every position. Each plane of a
 *  deeper filter counts as further channels. */
#pragma once

#include "cpu/matmul/gemm.h"
#include "tensor/primitives/packed_product.h"

/** The side of the tiles that suit a problem of such filters: 2 or 4, or 0 for the direct method.
 *  It depends on the sizes alone. */
int wk_cpu_winograd_tile(const wk_packed_product_problem *problem);

/** `filters` is the problem's operand of that name. `bias` is dense, or NULL. */
wk_tensor *wk_cpu_pack_winograd(wk_ctx *c, const wk_tensor *filters, const wk_tensor *bias,
                                int tile);

bool wk_cpu_prepare_winograd(const wk_packed_product_problem *problem, wk_task *task);

// For the kernels

/** The packed weights are panels of outputs. Each has a row for the bias, a row for the scale of
 *  the errors, and then k rows for each term. The last term gives the errors' estimate. */
enum { WK_BIAS_ROW, WK_SCALE_ROW, WK_FIRST_TERM_ROW };

WK_INLINE int64_t wk_winograd_terms(int tile) { return (tile + 2) * (tile + 2) + 1; }

typedef struct {
    int tile;
    int64_t planes, channels, outputs;
    const float *filters, *bias;
    float *packed;
} wk_winograd_packing;

/** An item is a block of tiles, for some of the panels. */
typedef struct {
    const wk_packed_product_problem *problem;
    char *const *operands;
    wk_loop activation;
    int64_t tile_rows, tile_columns, tiles; // the first two of one plane of one image
    int64_t blocks, panel_groups;
    int64_t pitch;                       // of k, in whole vectors
    int64_t patches_offset, sums_offset; // in scratch memory, which starts with a pixel of zeros
} wk_winograd_job;
