/** Square systems and inverses. */
#include "ops/generated/internal.h"
#include "ops/linalg/problem.h"

#include <string.h>

/** With no `b`, the inverse. */
static wk_tensor *solved(wk_ctx *c, wk_tensor *a, wk_tensor *b, wk_tensor **info) {
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_SOLVE, a, b);
    wk_tensor *x =
        wk_new_matrices(c, &call, &call.p.x, a->dtype, wk_rows_of(a), wk_columns_in(b ? b : a));
    *info = wk_new_info(c, &call);
    return wk_run_linalg(c, &call) ? x : NULL;
}

wk_tensor *wk_op_inv_ex(wk_ctx *c, wk_tensor *A, bool check_errors, wk_tensor **info) {
    wk_tensor *inverse = wk_check_square(c, A) ? solved(c, A, NULL, info) : NULL;
    return inverse && (!check_errors || wk_check_info(c, *info, WK_SINGULAR)) ? inverse : NULL;
}

wk_tensor *wk_op_inv(wk_ctx *c, wk_tensor *A) { return wk_inv_ex(c, A, NULL, WK_CHECK_ERRORS); }

wk_tensor *wk_op_solve_left(wk_ctx *c, wk_tensor *A, wk_tensor *B, wk_tensor **info) {
    wk_shape shape;
    if (!wk_broadcast_batches(c, A, B, wk_rows_of(A), wk_rows_of(A), &shape)) return NULL;
    if (wk_has_sizes(A, shape.ndim, shape.sizes) && wk_columns_in(B)) return solved(c, A, B, info);
    // A matrix that several right-hand sides share is factored once.
    wk_tensor *pivots, *lu = wk_lu_factor_ex(c, A, &pivots, info);
    return wk_linalg_lu_solve(c, lu, pivots, B);
}

wk_tensor *wk_op_solve_ex(wk_ctx *c, wk_tensor *A, wk_tensor *B, bool left, bool check_errors,
                          wk_tensor **info) {
    if (!wk_check_square(c, A)) return NULL;
    const bool has_vectors = wk_holds_vectors(A, B);
    if (has_vectors) B = wk_unsqueeze(c, B, left ? -1 : -2);
    if (!B || !wk_check_right_side(c, A, B, left)) return NULL;
    wk_tensor *x = left ? wk_solve_left(c, A, B, info)
                        : wk_mT(c, wk_solve_left(c, wk_mT(c, A), wk_mT(c, B), info));
    if (check_errors && !wk_check_info(c, *info, WK_SINGULAR)) return NULL;
    return has_vectors ? wk_squeeze(c, x, WK_DIM(left ? -1 : -2)) : x;
}

wk_tensor *wk_op_solve(wk_ctx *c, wk_tensor *A, wk_tensor *B, bool left) {
    return wk_solve_ex(c, A, B, NULL, WK_LEFT_IF(left), WK_CHECK_ERRORS);
}

wk_tensor *wk_op_solve_with_factors(wk_ctx *c, wk_tensor *A, wk_tensor *B, bool left,
                                    bool check_errors, wk_tensor **LU, wk_tensor **pivots,
                                    wk_tensor **info) {
    *LU = wk_lu_factor_ex(c, A, pivots, info, WK_CHECK_ERRORS_IF(check_errors));
    if (!*LU || !wk_holds_vectors(A, B))
        return wk_linalg_lu_solve(c, *LU, *pivots, B, WK_LEFT_IF(left));
    const int64_t dim = left ? -1 : -2;
    return wk_squeeze(
        c, wk_linalg_lu_solve(c, *LU, *pivots, wk_unsqueeze(c, B, dim), WK_LEFT_IF(left)),
        WK_DIM(dim));
}

wk_tensor *wk_op_check_linalg_errors(wk_ctx *c, wk_tensor *info, const char *api_name) {
    const wk_linalg_fault fault = strstr(api_name, "cholesky") ? WK_NOT_DEFINITE
                                  : strstr(api_name, "eig") || strstr(api_name, "svd")
                                      ? WK_NOT_CONVERGED
                                      : WK_SINGULAR;
    return wk_check_info(c, info, fault) ? wk_tensor_same(c, info) : NULL;
}

/** The square matrix whose rows are the first `split` dimensions. */
static wk_tensor *as_square(wk_ctx *c, wk_tensor *self, int64_t split) {
    if (split < 0 || split > self->ndim)
        return wk_fail(c, WK_ESHAPE, "shape %s does not have %" PRId64 " dimensions",
                       wk_shape_text(self).chars, split);
    const int64_t rows = wk_product(self->sizes, (int)split);
    if (rows != wk_product(self->sizes + split, self->ndim - (int)split))
        return wk_fail(c, WK_ESHAPE,
                       "the first %" PRId64
                       " sizes of shape %s must have the same product as the rest",
                       split, wk_shape_text(self).chars);
    return wk_reshape(c, self, WK_LIST(rows, rows));
}

wk_tensor *wk_op_tensorinv(wk_ctx *c, wk_tensor *self, int64_t ind) {
    if (ind < 1) return wk_fail(c, WK_EVALUE, "ind must be positive, not %" PRId64, ind);
    wk_tensor *inverse = wk_inv(c, as_square(c, self, ind));
    int64_t sizes[WK_MAX_DIMS];
    for (int d = 0; inverse && d < self->ndim; d++) sizes[d] = self->sizes[(d + ind) % self->ndim];
    return inverse ? wk_reshape(c, inverse, sizes, (size_t)self->ndim) : NULL;
}

wk_tensor *wk_op_tensorsolve(wk_ctx *c, wk_tensor *self, wk_tensor *other, const wk_ints *dims) {
    if (dims) {
        int64_t last[WK_MAX_DIMS];
        if (!wk_check_ndim(c, dims->count)) return NULL;
        for (size_t i = 0; i < dims->count; i++) last[i] = (int64_t)i - (int64_t)dims->count;
        self = wk_movedim(c, self, dims->items, dims->count, last, dims->count);
    }
    wk_tensor *x = self ? wk_solve(c, as_square(c, self, other->ndim), wk_ravel(c, other)) : NULL;
    return x ? wk_reshape(c, x, self->sizes + other->ndim, (size_t)(self->ndim - other->ndim))
             : NULL;
}
