/** The loops of matrix products. Sums are kept in the compute dtype, which is float32 for the
 * 16-bit floats. The integers have the entries of their unsigned dtype. */
#pragma once

#include "cpu/kernels.h"

/** Strides count elements. */
typedef struct {
    void *data;
    wk_dtype dtype;
    int64_t row_stride, column_stride;
} wk_matrix;

/** Runs of bytes in memory, `stride` apart, of which the first has `done` behind it. */
typedef struct {
    uintptr_t start, bytes, stride, done;
    int64_t count;
} wk_runs;

/** sums = a b + c, where all but `b` are of the compute dtype, and `sums` and `c` have dense rows.
 *  With no data `c` is zero; it may be the sums themselves. */
typedef struct {
    int64_t m, n, k;
    wk_matrix a, b, c, sums;
    int64_t panel_stride; // for `tiles`: from each tile_columns of `b` to the next
    wk_runs ahead;        // for `tiles`: memory to bring into the cache meanwhile, if any
    bool is_lone;         // for `dots`: the whole product is this one sum
} wk_block_product;

enum { WK_MAX_SMALL_K = 8 };

/** `count` products out = a b + c, whose matrices lie so many elements apart. All are of one dtype,
 *  and `out` and `c` have dense rows. `c` may have no data. */
typedef struct {
    int64_t count, m, n, k;
    wk_matrix a, b, c, out;
    int64_t a_step, b_step, c_step, out_step;
} wk_small_products;

typedef void (*wk_block_kernel)(const wk_block_product *block);

/** Copies a matrix of any strides to rows of the compute dtype, `pitch` apart and padded with zeros
 * to whole vectors.
 */
typedef void (*wk_panel_packer)(void *target, int64_t pitch, const wk_matrix *source, int64_t rows,
                                int64_t columns);

typedef struct {
    int tile_rows, tile_columns;
    wk_panel_packer pack;

    /** By register tiles. `b` is of the compute dtype, and its dense rows are read in whole
     * vectors. */
    wk_block_kernel tiles;

    /** For a few rows, and a `b` of this dtype that is read once as it lies. `stream` takes
     *  dense rows of a multiple of tile_columns; `dots` dense columns, and dense rows of `a`. */
    wk_block_kernel stream, dots;

    void (*small)(const wk_small_products *products); // for float32 and float64

    /** out = alpha sums + beta c, rounded once. `out` and `c` are of this dtype, with
     *  any strides. Integers ignore the factors. */
    void (*finish)(const wk_matrix *out, const wk_matrix *sums, const wk_matrix *c, int64_t rows,
                   int64_t columns, double alpha, double beta);
} wk_product_kernels;

/** Some successive k, whose elements of a row lie side by side. */
typedef struct {
    int64_t offset, length;
} wk_k_run;

/** One panel of a packed product, for a block of rows and a block of k. */
typedef struct {
    const float *const *rows;
    int64_t m, n;
    const wk_k_run *runs;
    int64_t run_count, k;
    const float *panel; // k rows of n, each padded to whole vectors. The next block follows it.
    float *out;
    int64_t pitch;     // of `out` and `residual`
    bool is_cached;    // the rows and the results are, and so need not be fetched ahead
    const float *bias; // for the first block of k, padded likewise; NULL for the others

    bool is_last; // and so the rest applies
    bool clamps;
    float low, high;
    const float *residual;
    wk_loop activation;
} wk_panel_block;

struct wk_matmul_kernels {
    void (*multiply_panel)(const wk_panel_block *block); // of up to float32's tile_columns
    wk_product_kernels of[WK_DTYPE_END];

    /** Where the processor multiplies bfloat16 in pairs: `tiles` and `dots` for which each float32
     *  of the factors stands for two steps of depth, and a `pack` that joins each of the source's
     *  dense rows with the one that lies half a row_stride on. */
    wk_product_kernels pairs;
    void (*multiply_panel_of_pairs)(const wk_panel_block *block); // likewise
};
