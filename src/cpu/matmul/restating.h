/** Ways of restating a product, which its plan and its run must apply alike. */
#pragma once

#include "cpu/matmul/gemm.h"

enum { BAND_ROWS = 48 }; // of `a`, that are packed or finished at a time

WK_INLINE void transpose(wk_gemm *g) {
    wk_matrix a = g->a;
    int64_t m = g->m;
    g->m = g->n;
    g->n = m;
    g->a = wk_matrix_transposed(g->b);
    g->b = wk_matrix_transposed(a);
    g->c = wk_matrix_transposed(g->c);
    g->out = wk_matrix_transposed(g->out);
}

/** For a bfloat16 factor with a row for each k: whether each pair of successive k is adjacent in
 *  memory, and so can be read as one float32. */
WK_INLINE bool lies_in_pairs(wk_matrix factor) {
    return factor.row_stride == 1 && factor.column_stride % 2 == 0;
}

/** The factor with a row for each pair. If its pairs are not adjacent it stays bfloat16, and
 * packing joins them. */
WK_INLINE wk_matrix paired(wk_matrix factor) {
    if (lies_in_pairs(factor))
        return (wk_matrix){factor.data, WK_FLOAT32, 1, factor.column_stride / 2};
    factor.row_stride *= 2;
    return factor;
}

/** Restates a product of bfloat16 as one with half the k, for the instruction that multiplies
 * pairs. */
WK_INLINE void pair_up(wk_gemm *g) {
    g->k /= 2;
    g->a = wk_matrix_transposed(paired(wk_matrix_transposed(g->a)));
    g->b = paired(g->b);
}

/** From one packed row of `a` to the next: never a power of two, which caches take badly. */
WK_INLINE int64_t padded(int64_t count) { return wk_round_up_to(count, 16) | 16; }
