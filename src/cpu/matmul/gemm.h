/** A matrix product on one thread, which may be a worker:
 *
 *      wk_gemm_plan plan = wk_plan_gemm(&gemm);     // before the work: it gives scratch_bytes
 *      wk_run_gemm(&plan, &gemm, scratch);          // any number of times, on any threads */
#pragma once

#include "cpu/matmul/kernels.h"

#include <stddef.h>

/** The panels of a whole factor, from wk_pack_gemm. With no data, they are packed block by block.
 */
typedef struct {
    const char *data;
    int64_t columns;      // that they have, in whole tiles
    int64_t first_column; // of those, the one at which this product starts; it may be negative
} wk_panels;

/** out = alpha a b + beta c, with any strides. `a` is m by k, `b` is k by n, and k is at least 1.
 *
 *  All four are float64, all uint32 or all uint64; or else each is float32, float16 or bfloat16,
 *  and `c` has the dtype of `out`. `c` may have no data, and may be `out` itself; nothing
 *  else overlaps `out`. For integers, alpha and beta are 1. */
typedef struct {
    int64_t m, n, k;
    wk_matrix a, b, c, out;
    double alpha, beta;
    wk_panels panels;
} wk_gemm;

typedef enum {
    WK_GEMM_PACKED, // register tiles, on blocks of `b` that are copied into panels
    WK_GEMM_DIRECT, // the same on a small `b`, as it lies
    WK_GEMM_STREAM, // a few rows, by the kernels of these names
    WK_GEMM_DOTS,
} wk_gemm_method;

/** Only scratch_bytes is for callers outside this folder. */
typedef struct {
    size_t scratch_bytes; // a multiple of WK_CACHE_LINE
    wk_gemm_method method;
    wk_dtype compute_dtype;
    bool transposes; // it computes the transpose of `out`, so that `a` and `b` change places
    bool in_pairs;   // of bfloat16
    bool is_lone;    // it has one row and one column
    bool packs_a;
    bool stages; // the sums gather in scratch memory, and are finished into `out`
    int64_t m_block, n_block, k_block, band_rows;
    size_t a_offset, sums_offset; // in scratch memory, which starts with the panels
} wk_gemm_plan;

wk_gemm_plan wk_plan_gemm(const wk_gemm *gemm);

/** `gemm` is the planned one, but for its data and, if need be, fewer rows, columns or steps of
 *  depth (an even number of them if the plan's was). Scratch memory is best aligned to a cache
 *  line. Rows and columns that are cut off at multiples of 64 change no bit of the others. */
void wk_run_gemm(const wk_gemm_plan *plan, const wk_gemm *gemm, void *scratch);

/** The size of all the panels that the plan would pack as it runs: those of `b`, or of `a` if it
 *  transposes. It is 0 if that factor is read as it lies. */
int64_t wk_packed_bytes(const wk_gemm_plan *plan, const wk_gemm *gemm);

/** Packs them, for a product that is run many times with one value of that factor. */
wk_panels wk_pack_gemm(const wk_gemm_plan *plan, const wk_gemm *gemm, char *target);

/** The part of a matrix from a row and a column on. */
WK_INLINE wk_matrix wk_matrix_from(wk_matrix matrix, int64_t row, int64_t column) {
    int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
    if (matrix.data) matrix.data = (char *)matrix.data + offset * wk_item_size(matrix.dtype);
    return matrix;
}

WK_INLINE wk_matrix wk_matrix_transposed(wk_matrix matrix) {
    return (wk_matrix){matrix.data, matrix.dtype, matrix.column_stride, matrix.row_stride};
}
