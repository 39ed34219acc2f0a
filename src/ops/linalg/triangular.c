/** Triangular systems, and the Cholesky factorisation. */
#include "ops/linalg/problem.h"

wk_tensor *wk_op_solve_triangular(wk_ctx *c, wk_tensor *self, wk_tensor *B, bool upper, bool left,
                                  bool unitriangular) {
    if (!wk_check_square(c, self) || !wk_check_right_side(c, self, B, left)) return NULL;
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_SOLVE_TRIANGULAR, left ? self : wk_mT(c, self),
                                       left ? B : wk_mT(c, B));
    call.p.is_upper = upper == left;
    call.p.is_unit = unitriangular;
    wk_tensor *x = wk_new_matrices(c, &call, &call.p.x, B->dtype, call.p.b.rows, call.p.b.columns);
    if (!wk_run_linalg(c, &call)) return NULL;
    return left ? x : wk_mT(c, x);
}

wk_tensor *wk_op_triangular_solve(wk_ctx *c, wk_tensor *self, wk_tensor *A, bool upper,
                                  bool transpose, bool unitriangular,
                                  wk_tensor **cloned_coefficient) {
    wk_shape shape;
    if (!wk_check_square(c, A) || !wk_check_right_side(c, A, self, true) ||
        !wk_broadcast_batches(c, A, self, wk_rows_of(A), wk_rows_of(A), &shape))
        return NULL;
    *cloned_coefficient = wk_clone(c, wk_expand(c, A, shape.sizes, (size_t)shape.ndim));
    return wk_solve_triangular(c, transpose ? wk_mT(c, A) : A, self, upper != transpose,
                               WK_UNITRIANGULAR_IF(unitriangular));
}

/** The upper factor is the transpose of the lower factor of the transpose. */
wk_tensor *wk_op_cholesky_ex(wk_ctx *c, wk_tensor *self, bool upper, bool check_errors,
                             wk_tensor **info) {
    if (!wk_check_square(c, self)) return NULL;
    const int64_t n = wk_rows_of(self);
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_CHOLESKY, upper ? wk_mT(c, self) : self, NULL);
    wk_tensor *factor = wk_new_matrices(c, &call, &call.p.x, self->dtype, n, n);
    *info = wk_new_info(c, &call);
    if (!wk_run_linalg(c, &call) || (check_errors && !wk_check_info(c, *info, WK_NOT_DEFINITE)))
        return NULL;
    return upper ? wk_mT(c, factor) : factor;
}

wk_tensor *wk_op_cholesky(wk_ctx *c, wk_tensor *self, bool upper) {
    return wk_cholesky_ex(c, self, NULL, WK_UPPER_IF(upper), WK_CHECK_ERRORS);
}

wk_tensor *wk_op_cholesky_solve(wk_ctx *c, wk_tensor *self, wk_tensor *input2, bool upper) {
    if (!wk_check_square(c, input2)) return NULL;
    wk_tensor *adjoint = wk_mH(c, input2);
    wk_tensor *half = wk_solve_triangular(c, upper ? adjoint : input2, self, false);
    return wk_solve_triangular(c, upper ? input2 : adjoint, half, true);
}

wk_tensor *wk_op_cholesky_inverse(wk_ctx *c, wk_tensor *self, bool upper) {
    if (!wk_check_square(c, self)) return NULL;
    const int64_t n = wk_rows_of(self);
    if (!wk_check_diagonal(c, self)) return NULL;
    wk_tensor *inverse = wk_solve_triangular(c, self, wk_identity_like(c, self, n, n), upper);
    wk_tensor *adjoint = wk_mH(c, inverse);
    return upper ? wk_matmul(c, inverse, adjoint) : wk_matmul(c, adjoint, inverse);
}
