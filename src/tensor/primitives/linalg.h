/** Factorisations and solvers, on batches of matrices of one dtype: float32, float64, complex64 or
 *  complex128. The conventions are LAPACK's. */
#pragma once

#include "tensor/backend.h"

/** A batch of matrices, with strides in elements. A vector is one column. */
typedef struct {
    char *data; // NULL for an operand that is left out
    wk_storage *storage;
    wk_dtype dtype;
    bool conjugates; // only within a back end
    int64_t rows, columns, row_stride, column_stride, batch_stride;
} wk_matrix_batch;

/** A column-major matrix. */
WK_INLINE wk_matrix_batch wk_matrix_in(void *data, wk_dtype dtype, int64_t rows, int64_t columns) {
    return (wk_matrix_batch){data, NULL, dtype, false, rows, columns, 1, rows, 0};
}

/** What each kind reads and writes, where k is the shorter side of `a`. */
typedef enum {
    /** x, lower triangular, with x x^H = a. `info` is the order of the first leading minor that is
     *  not positive definite, or 0. Only the lower triangle of `a` is read. */
    WK_LINALG_CHOLESKY,

    /** Either `x` gets both factors and `pivots` the row exchanges, counted from 1; or `values`
     *  gets numbers whose product is the determinant. `info` is the place of the first zero pivot,
     *  counted from 1, or 0. */
    WK_LINALG_LU,

    /** x with a x = b, where no `b` stands for the identity. `info` is as for LU. */
    WK_LINALG_SOLVE,

    /** x with a x = b, for the triangle of `a` that `is_upper` and `is_unit` describe. */
    WK_LINALG_SOLVE_TRIANGULAR,

    /** x, in int64: the order into which the pivots in `a` put the rows. `info` is 1 for a bad
       pivot. */
    WK_LINALG_PERMUTATION,

    /** x gets R, and below it k Householder vectors, whose factors go to `values`. */
    WK_LINALG_QR,

    /** x = Q b, or Q^H b if `is_adjoint`, for the reflectors in `a` and `values`. No `b` stands
     *  for the identity. `a` is column-major. */
    WK_LINALG_REFLECT,

    // In the rest, a matrix that is not finite gives NaN, and `info` is not 0 where the method did
    // not converge. `x` and `y` may be left out.

    /** Rising `values` and the eigenvectors x of the Hermitian matrix in one triangle of `a`. */
    WK_LINALG_EIGH,

    /** a = x diag(values) y, with falling values. x and y are both square, or both have k vectors.
     */
    WK_LINALG_SVD,

    /** Complex `values`, and the eigenvectors x. */
    WK_LINALG_EIG,
} wk_linalg_kind;

/** No operand is empty. Each input matrix is dense, in either order, and each output matrix is
 *  column-major. The vectors are dense too, except for the `values` of LU. `pivots` and `info` are
 *  int32, and `info` starts as zeros. */
typedef struct wk_linalg_problem {
    wk_linalg_kind kind;
    int64_t count;
    wk_matrix_batch a, b, x, y, values, pivots, info;
    bool is_upper, is_unit, is_adjoint;
} wk_linalg_problem;
