/** The primitive behind every matrix product. */
#pragma once

#include "tensor/task.h"

enum { WK_MATMUL_OUT, WK_MATMUL_A, WK_MATMUL_B, WK_MATMUL_C, WK_MATMUL_OPERANDS };

/** Of a batch of matrices, in elements. The stride of a single row or column is 1 or 0. */
typedef struct {
    int64_t row, column, batch[WK_MAX_DIMS];
} wk_matrix_strides;

/** out = alpha a b + beta c, for each matrix of a batch. `a` is m by k and `b` is k by n. No size
 * is 0, and `c` may be absent.
 *
 *  All have one dtype: a floating-point one, int32 or int64, signed or not. But beside an `out` and
 *  a `c` of float32, each factor may be of 16-bit floats. Those are summed in float32 and rounded
 *  once. For integers, alpha and beta are 1.
 *
 *  `out` is row-major, and overlaps nothing but `c`, which may be `out` itself. */
typedef struct {
    wk_problem base;
    int batch_ndim;
    int64_t batch_sizes[WK_MAX_DIMS];
    int64_t m, n, k;
    wk_matrix_strides strides[WK_MATMUL_OPERANDS];
    double alpha, beta;
} wk_matmul_problem;
