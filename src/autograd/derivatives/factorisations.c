/** The derivatives of the Cholesky, LU and QR factorisations, and of what is solved with them. */
#include "autograd/derivatives/derivatives.h"
#include "ops/generated/internal.h"
#include "ops/linalg/problem.h"

/** a^H b and a b^H. */
static wk_tensor *inner(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    return wk_matmul(c, wk_mH(c, a), b);
}
static wk_tensor *outer(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    return wk_matmul(c, a, wk_mH(c, b));
}

/** b t^-H, for a triangle. */
static wk_tensor *over_adjoint(wk_ctx *c, wk_tensor *b, wk_tensor *t, bool upper) {
    return wk_solve_triangular(c, wk_mH(c, t), b, !upper, WK_LEFT_IF(false));
}

/** The lower triangle, and its adjoint above the diagonal. */
static wk_tensor *mirrored(wk_ctx *c, wk_tensor *x) {
    return wk_add(c, wk_tril(c, x), wk_mH(c, wk_tril(c, x, WK_DIAGONAL(-1))));
}

static wk_tensor *plus_adjoint(wk_ctx *c, wk_tensor *x) { return wk_add(c, x, wk_mH(c, x)); }

wk_tensor *wk_cholesky_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *factor, bool upper) {
    wk_tensor *L = upper ? wk_mH(c, factor) : factor;
    wk_tensor *middle = mirrored(c, inner(c, L, upper ? wk_mH(c, grad) : grad));
    wk_tensor *half =
        wk_solve_triangular(c, wk_mH(c, L), wk_mul(c, middle, wk_float(c, 0.5)), true);
    return wk_solve_triangular(c, L, half, false, WK_LEFT_IF(false));
}

/** As in PyTorch, the factor counts as a whole matrix, so its other triangle gets a gradient too.
 */
wk_tensor *wk_cholesky_factor_backward(wk_ctx *c, wk_tensor *for_b, wk_tensor *x, wk_tensor *factor,
                                       bool upper) {
    wk_tensor *for_matrix = wk_neg(c, plus_adjoint(c, outer(c, for_b, x)));
    return upper ? wk_matmul(c, factor, for_matrix) : wk_matmul(c, for_matrix, factor);
}

void wk_solve_triangular_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *x,
                                  bool upper, bool left, bool is_unit, wk_step_operand *to_a,
                                  wk_step_operand *to_b) {
    wk_tensor *for_b = wk_solve_triangular(c, wk_mH(c, a), grad, !upper, WK_LEFT_IF(left),
                                           WK_UNITRIANGULAR_IF(is_unit));
    wk_give(c, to_b, for_b);
    if (!wk_wants(to_a)) return;
    wk_tensor *whole = wk_neg(c, left ? outer(c, for_b, x) : inner(c, x, for_b));
    wk_give(c, to_a,
            upper ? wk_triu(c, whole, WK_DIAGONAL(is_unit))
                  : wk_tril(c, whole, WK_DIAGONAL(-is_unit)));
}

void wk_solve_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *x,
                       wk_step_operand *to_a, wk_step_operand *to_b) {
    wk_tensor *for_b = wk_solve_left(c, wk_mH(c, a), grad, NULL);
    wk_give(c, to_b, for_b);
    if (for_b && wk_wants(to_a))
        wk_give(c, to_a, wk_matmul_left_backward(c, wk_neg(c, for_b), to_a->meta, x));
}

static wk_tensor *as_scalars(wk_ctx *c, wk_tensor *batch) {
    return wk_unsqueeze(c, wk_unsqueeze(c, batch, -1), -1);
}

static wk_tensor *times_inverse_adjoint(wk_ctx *c, wk_tensor *factors, wk_tensor *self) {
    return wk_mul(c, as_scalars(c, factors), wk_mH(c, wk_inv_ex(c, self, NULL)));
}

/** A singular matrix has cofactors too, which come from products of all its singular values but
 * one. */
wk_tensor *wk_det_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *det) {
    const int64_t n = wk_rows_of(self);
    if (!wk_item_int(c, wk_any(c, wk_eq(c, det, wk_int(c, 0)))))
        return times_inverse_adjoint(c, wk_mul(c, grad, wk_conj(c, det)), self);
    wk_tensor *S, *Vh, *U = wk_linalg_svd(c, self, &S, &Vh);
    wk_tensor *is_own = wk_to_dtype(c, wk_identity_like(c, self, n, n), WK_BOOL);
    wk_tensor *others = wk_prod(c, wk_where(c, is_own, wk_int(c, 1), wk_unsqueeze(c, S, -1)),
                                WK_DIM(-2), WK_KEEPDIM);
    wk_tensor *phase = wk_conj(c, wk_mul(c, wk_det(c, U), wk_det(c, Vh)));
    return wk_mul(c, as_scalars(c, wk_mul(c, grad, phase)), wk_matmul(c, wk_mul(c, U, others), Vh));
}

wk_tensor *wk_slogdet_backward(wk_ctx *c, wk_tensor *for_sign, wk_tensor *for_logarithm,
                               wk_tensor *self, wk_tensor *sign) {
    if (!wk_dtype_is_complex(self->dtype)) return times_inverse_adjoint(c, for_logarithm, self);
    wk_tensor *for_angle = wk_imag(c, wk_mul(c, for_sign, wk_conj(c, sign)));
    return times_inverse_adjoint(c, wk_make_complex(c, for_logarithm, for_angle), self);
}

/** Splits a dimension at k. Returns the first part. */
static wk_tensor *split_at(wk_ctx *c, wk_tensor *x, int dim, int64_t k, wk_tensor **rest) {
    *rest = x ? wk_narrow(c, x, dim, k, wk_size_from_end(x, -dim) - k) : NULL;
    return wk_narrow(c, x, dim, 0, k);
}

/** What lies beside or below the leading square is a triangular solve with that square's factors.
 */
wk_tensor *wk_lu_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *lu, wk_tensor *pivots) {
    const int64_t m = wk_rows_of(lu), k = wk_shorter_side(lu);
    const int dim = m > k ? -2 : -1;
    wk_tensor *rest, *for_rest, *L, *U, *square = split_at(c, lu, dim, k, &rest);
    wk_tensor *for_L = split_at(c, grad, dim, k, &for_rest), *for_U = for_L;
    wk_lu_unpack(c, square, pivots, &L, &U, WK_UNPACK_PIVOTS_IF(false));
    if (m > k) {
        for_rest = over_adjoint(c, for_rest, U, true);
        for_U = wk_sub(c, for_U, inner(c, rest, for_rest));
    } else {
        for_rest = wk_solve_triangular(c, wk_mH(c, L), for_rest, true);
        for_L = wk_sub(c, for_L, outer(c, for_rest, rest));
    }
    wk_tensor *middle =
        wk_add(c, wk_tril(c, inner(c, L, for_L), WK_DIAGONAL(-1)), wk_triu(c, outer(c, for_U, U)));
    wk_tensor *for_square =
        over_adjoint(c, wk_solve_triangular(c, wk_mH(c, L), middle, true), U, true);
    wk_tensor *whole = wk_cat(c, WK_TENSORS(for_square, for_rest), WK_DIM(dim));
    return wk_take_along_dim(
        c, whole, wk_unsqueeze(c, wk_argsort(c, wk_row_order(c, pivots, m)), -1), WK_DIM(-2));
}

wk_tensor *wk_qr_backward(wk_ctx *c, wk_tensor *for_Q, wk_tensor *for_R, wk_tensor *Q, wk_tensor *R,
                          const char *mode) {
    const int64_t k = wk_rows_of(R);
    if (wk_is_text(mode, "r") || k > wk_columns_in(R))
        return wk_fail(c, WK_EUNSUPPORTED,
                       "backward: qr has no derivative in the mode '%s'%s; use 'reduced'", mode,
                       wk_is_text(mode, "r") ? "" : " for a tall matrix");
    wk_tensor *rest, *for_rest;
    R = split_at(c, R, -1, k, &rest);
    for_R = split_at(c, for_R, -1, k, &for_rest);
    if (rest && wk_columns_in(rest))
        for_Q = wk_add(c, for_Q, wk_matmul(c, Q, outer(c, rest, for_rest)));
    wk_tensor *middle = mirrored(c, wk_sub(c, outer(c, R, for_R), inner(c, for_Q, Q)));
    middle = wk_mul(c, plus_adjoint(c, middle), wk_float(c, 0.5)); // for a real diagonal
    wk_tensor *for_square = over_adjoint(c, wk_add(c, for_Q, wk_matmul(c, Q, middle)), R, true);
    return wk_cat(c, WK_TENSORS(for_square, wk_matmul(c, Q, for_rest)), WK_DIM(-1));
}

/** Q = I - V D (I + N D)^-1 V^H, where D = diag(tau) and N is V^H V above its diagonal. No `other`
 *  stands for the identity. */
void wk_reflect_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *vectors, wk_tensor *tau,
                         wk_tensor *other, bool adjoint, wk_step_operand *to_vectors,
                         wk_step_operand *to_tau) {
    const int64_t m = wk_rows_of(vectors), n = wk_columns_in(vectors), k = wk_columns_in(tau);
    if (!other) other = wk_identity_like(c, vectors, m, n);
    wk_tensor *X = adjoint ? grad : other, *G = adjoint ? other : grad;
    wk_tensor *V = wk_add(c, wk_tril(c, wk_narrow(c, vectors, -1, 0, k), WK_DIAGONAL(-1)),
                          wk_identity_like(c, vectors, m, k));
    wk_tensor *gram = inner(c, V, V), *down = wk_unsqueeze(c, tau, -1);
    wk_tensor *Z = wk_solve_triangular(c, wk_mul(c, gram, wk_mT(c, down)), inner(c, V, X), true,
                                       WK_UNITRIANGULAR);
    wk_tensor *P = wk_solve_triangular(c, wk_mul(c, gram, wk_mH(c, down)), inner(c, V, G), false,
                                       WK_UNITRIANGULAR);
    wk_give(c, to_tau, wk_neg(c, wk_vecdot(c, Z, P)));
    if (!wk_wants(to_vectors)) return;
    Z = wk_mul(c, down, Z);
    P = wk_mul(c, wk_conj(c, down), P);
    wk_tensor *for_N = wk_triu(c, outer(c, P, Z), WK_DIAGONAL(1));
    wk_tensor *for_V = wk_sub(c, wk_matmul(c, V, plus_adjoint(c, for_N)),
                              wk_add(c, outer(c, G, Z), outer(c, X, P)));
    wk_give(c, to_vectors, wk_pad(c, wk_tril(c, for_V, WK_DIAGONAL(-1)), WK_LIST(0, n - k)));
}
