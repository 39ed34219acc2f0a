/** Matrix products as a step of other kernels, by the register tiles that matmul has compiled. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/matmul/kernels/tile.h"

/** The columns that a block should have: whole tiles on any instruction set. */
enum { BLOCK_COLUMNS = 256 / sizeof(T), LINE = WK_CACHE_LINE / sizeof(T) };

// For a multiplication and an addition, at the full rate. It only sizes the shares of a job.
#define NANOSECONDS_FOR_A_PRODUCT (0.075 * sizeof(T) / WK_VECTOR_BYTES * 4)

WK_INLINE wk_matrix matrix_of(const T *data, int64_t row_stride, int64_t column_stride) {
    return (wk_matrix){(T *)data, WK_T_DTYPE, row_stride, column_stride};
}

/** Rows of `length` elements that will be needed next. They may lie outside any memory. */
WK_INLINE wk_runs rows_ahead(const T *data, int64_t offset, int64_t rows, int64_t length,
                             int64_t pitch) {
    return (wk_runs){.start = (uintptr_t)data + (uintptr_t)offset * sizeof(T),
                     .bytes = (uintptr_t)length * sizeof(T),
                     .stride = (uintptr_t)pitch * sizeof(T),
                     .count = length > 0 ? rows : 0};
}

/** sums = a b, or with `adds` sums += a b. The rows of `b` and `sums` are dense,
 *  and those of `b` are read in whole vectors. */
WK_INLINE wk_block_product block_product(wk_matrix sums, bool adds, wk_matrix a, wk_matrix b,
                                         int64_t m, int64_t n, int64_t k) {
    return (wk_block_product){.m = m,
                              .n = n,
                              .k = k,
                              .a = a,
                              .b = b,
                              .c = adds ? sums : (wk_matrix){0},
                              .sums = sums,
                              .panel_stride = TILE_COLUMNS};
}

WK_INLINE void multiply_block(const wk_product_kernels *products, wk_block_product block,
                              wk_runs ahead) {
    block.ahead = ahead;
    products->tiles(&block);
}

/** The size of blocks that are as even as can be: at most `limit`, and like it whole `unit`s. */
WK_INLINE int64_t even_block(int64_t count, int64_t limit, int64_t unit) {
    return wk_divide_up(wk_divide_up(count, wk_divide_up(count, limit)), unit) * unit;
}
