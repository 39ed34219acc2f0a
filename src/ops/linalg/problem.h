/** Checking matrices, and describing them to the back end's linear algebra.
 *
 *      wk_linalg_call call = wk_linalg_on(c, WK_LINALG_CHOLESKY, self, NULL);
 *      wk_tensor *factor = wk_new_matrices(c, &call, &call.p.x, self->dtype, n, n);
 *      wk_run_linalg(c, &call);
 *
 *  Each step does nothing while an error is pending. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/linalg.h"

#include <wick/ops.h>

WK_INLINE int64_t wk_rows_of(const wk_tensor *self) { return wk_size_from_end(self, 2); }
WK_INLINE int64_t wk_columns_in(const wk_tensor *self) { return wk_size_from_end(self, 1); }

WK_INLINE int64_t wk_shorter_side(const wk_tensor *self) {
    return wk_imin(wk_rows_of(self), wk_columns_in(self));
}

/** These fail unless it has two dimensions or more, and for the second equal last sizes. */
bool wk_check_matrix_shape(wk_ctx *c, const wk_tensor *self);
bool wk_check_square_shape(wk_ctx *c, const wk_tensor *self);

/** The same, and unless the device can factor matrices of that dtype. */
bool wk_check_matrices(wk_ctx *c, const wk_tensor *self);
bool wk_check_square(wk_ctx *c, const wk_tensor *self);

/** Fails unless `b` holds matrices of the same dtype that can be multiplied by the adjoint of `a`,
 *  from the left or the right. */
bool wk_check_right_side(wk_ctx *c, const wk_tensor *a, const wk_tensor *b, bool left);

/** Whether `b` holds one vector for each matrix of `a`, or a single one. */
bool wk_holds_vectors(const wk_tensor *a, const wk_tensor *b);

/** The ones of an identity matrix, with the dtype and device of `like`. Passes NULL on. */
wk_tensor *wk_identity_like(wk_ctx *c, wk_tensor *like, int64_t rows, int64_t columns);

/** The main diagonals, as a view. */
wk_tensor *wk_diagonals(wk_ctx *c, wk_tensor *self);

typedef enum {
    WK_SINGULAR,
    WK_NOT_DEFINITE,
    WK_NOT_CONVERGED,
    WK_NOT_FINITE,
    WK_BAD_PIVOTS
} wk_linalg_fault;

/** Fails for the first matrix whose `info` is not 0, and names its place in the batch. */
bool wk_check_info(wk_ctx *c, wk_tensor *info, wk_linalg_fault fault);

/** Fails likewise for a triangular matrix with a zero on its diagonal. */
bool wk_check_diagonal(wk_ctx *c, wk_tensor *triangle);

typedef struct {
    wk_linalg_problem p;
    const wk_backend *backend;
    wk_shape batch;
    bool is_empty; // some operand is
} wk_linalg_call;

/** Starts a call on checked matrices, whose batches broadcast. `b` may be NULL. */
wk_linalg_call wk_linalg_on(wk_ctx *c, wk_linalg_kind kind, wk_tensor *a, wk_tensor *b);

/** Makes matrices an input, broadcast to the batch, and copied if their layout does not suit. */
void wk_give_matrices(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand, wk_tensor *self);

// New results. Matrices are column-major, as PyTorch's are.

wk_tensor *wk_new_matrices(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand,
                           wk_dtype dtype, int64_t rows, int64_t columns);
wk_tensor *wk_new_vectors(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand, wk_dtype dtype,
                          int64_t length);
wk_tensor *wk_new_info(wk_ctx *c, wk_linalg_call *call);

/** An empty call succeeds at once. */
bool wk_run_linalg(wk_ctx *c, const wk_linalg_call *call);

/** The order, in int64, into which pivots put the rows of a matrix that has so many. */
wk_tensor *wk_row_order(wk_ctx *c, wk_tensor *pivots, int64_t rows);

/** Which of a matrix's singular values `pinv` counts. Either tolerance may be NULL. */
wk_tensor *wk_above_tolerance(wk_ctx *c, const wk_tensor *matrix, wk_tensor *values,
                              wk_tensor *atol, wk_tensor *rtol);
