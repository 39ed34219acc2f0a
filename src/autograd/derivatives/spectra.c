/** The derivatives of eigenvalue and singular value decompositions, and of the pseudoinverse. They
 *  assume a loss that does not depend on the vectors' arbitrary phases. */
#include "autograd/derivatives/derivatives.h"
#include "ops/linalg/problem.h"

static wk_tensor *as_row(wk_ctx *c, wk_tensor *values) { return wk_unsqueeze(c, values, -2); }
static wk_tensor *as_column(wk_ctx *c, wk_tensor *values) { return wk_unsqueeze(c, values, -1); }

/** a b c, by way of the smaller intermediate. */
static wk_tensor *product(wk_ctx *c, wk_tensor *a, wk_tensor *b, wk_tensor *last) {
    if (!wk_ready(c)) return NULL;
    if (wk_rows_of(a) * wk_columns_in(b) <= wk_rows_of(b) * wk_columns_in(last))
        return wk_matmul(c, wk_matmul(c, a, b), last);
    return wk_matmul(c, a, wk_matmul(c, b, last));
}

/** a / b, where 0 / 0 is 0. A vector that the loss does not use then needs no gap between values.
 */
static wk_tensor *quotient(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    wk_tensor *zero = wk_int(c, 0);
    return wk_div(
        c, a,
        wk_where(c, wk_logical_and(c, wk_eq(c, a, zero), wk_eq(c, b, zero)), wk_int(c, 1), b));
}

/** values[j] - values[i] in row i and column j. */
static wk_tensor *gaps(wk_ctx *c, wk_tensor *values) {
    return wk_sub(c, as_row(c, values), as_column(c, values));
}

/** x / divisors off the diagonal, and `diagonal` on it. */
static wk_tensor *couplings(wk_ctx *c, wk_tensor *x, wk_tensor *divisors, wk_tensor *diagonal) {
    if (!wk_ready(c)) return NULL;
    wk_tensor *is_diagonal =
        wk_to_dtype(c, wk_identity_like(c, x, wk_rows_of(x), wk_rows_of(x)), WK_BOOL);
    x = quotient(c, wk_masked_fill(c, x, is_diagonal, wk_int(c, 0)), divisors);
    return wk_where(c, is_diagonal, as_row(c, diagonal), x);
}

/** a^H b - b^H a. */
static wk_tensor *skew(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    wk_tensor *x = wk_matmul(c, wk_mH(c, a), b);
    return wk_sub(c, x, wk_mH(c, x));
}

wk_tensor *wk_eigh_backward(wk_ctx *c, wk_tensor *for_values, wk_tensor *for_V, wk_tensor *values,
                            wk_tensor *V) {
    wk_tensor *half = wk_mul(c, skew(c, V, for_V), wk_float(c, 0.5));
    return product(c, V, couplings(c, half, gaps(c, values), for_values), wk_mH(c, V));
}

wk_tensor *wk_eigvalsh_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const char *UPLO) {
    wk_tensor *V;
    wk_eigh(c, self, &V, WK_UPLO(UPLO));
    return wk_matmul(c, wk_mul(c, V, as_row(c, grad)), wk_mH(c, V));
}

/** V^-H x V^H. */
static wk_tensor *in_basis(wk_ctx *c, wk_tensor *x, wk_tensor *V) {
    wk_tensor *adjoint = wk_mH(c, V);
    return wk_solve(c, adjoint, wk_matmul(c, x, adjoint));
}

wk_tensor *wk_eig_backward(wk_ctx *c, wk_tensor *for_values, wk_tensor *for_V, wk_tensor *values,
                           wk_tensor *V) {
    // Each vector has a norm of 1, so the gradient's part along it has no effect.
    wk_tensor *along = as_row(c, wk_real(c, wk_vecdot(c, V, for_V, WK_DIM(-2))));
    wk_tensor *x = wk_matmul(c, wk_mH(c, V), wk_sub(c, for_V, wk_mul(c, V, along)));
    return in_basis(c, couplings(c, x, wk_conj(c, gaps(c, values)), for_values), V);
}

/** LAPACK may find the values in another order when it finds vectors too. So they are paired by
 *  distance, and a repeated value shares its gradient among those that it is paired with. */
wk_tensor *wk_eigvals_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *values) {
    if (!wk_rows_of(self)) return wk_zeros_for(c, grad);
    wk_tensor *V, *again = wk_eig(c, self, &V);
    wk_tensor *distances =
        wk_abs(c, wk_detach(c, wk_sub(c, as_column(c, values), as_row(c, again))));
    wk_tensor *is_paired =
        wk_logical_or(c, wk_eq(c, distances, wk_amin(c, distances, WK_DIM(-1), WK_KEEPDIM)),
                      wk_eq(c, distances, wk_amin(c, distances, WK_DIM(-2), WK_KEEPDIM)));
    wk_tensor *total = wk_sum(c, wk_mul(c, as_column(c, grad), is_paired), WK_DIM(-2));
    return in_basis(c, wk_diag_embed(c, wk_div(c, total, wk_sum(c, is_paired, WK_DIM(-2)))), V);
}

/** The part of the gradient of some singular vectors that lies outside their span, over S. */
static wk_tensor *outside(wk_ctx *c, wk_tensor *grad, wk_tensor *vectors, wk_tensor *S) {
    return quotient(c, wk_sub(c, grad, product(c, vectors, wk_mH(c, vectors), grad)), as_row(c, S));
}

wk_tensor *wk_svd_backward(wk_ctx *c, wk_tensor *for_U, wk_tensor *for_S, wk_tensor *for_Vh,
                           wk_tensor *U, wk_tensor *S, wk_tensor *Vh) {
    const int64_t m = wk_rows_of(U), n = wk_columns_in(Vh), k = wk_columns_in(S);
    const bool is_complex = wk_dtype_is_complex(U->dtype);
    U = wk_narrow(c, U, -1, 0, k);
    Vh = wk_narrow(c, Vh, -2, 0, k);
    for_U = wk_narrow(c, for_U, -1, 0, k);
    wk_tensor *V = wk_mH(c, Vh), *for_V = wk_mH(c, wk_narrow(c, for_Vh, -2, 0, k));
    wk_tensor *left = skew(c, U, for_U), *right = skew(c, V, for_V);
    if (is_complex) for_S = wk_add(c, for_S, quotient(c, wk_diagonals(c, left), wk_add(c, S, S)));
    // In two parts, since the squares of the values could overflow.
    wk_tensor *turning = couplings(c, wk_add(c, left, right), gaps(c, S), wk_add(c, for_S, for_S));
    wk_tensor *mixing =
        couplings(c, wk_sub(c, left, right), wk_add(c, as_row(c, S), as_column(c, S)),
                  wk_zeros_like(c, for_S));
    wk_tensor *x = wk_matmul(c, U, wk_mul(c, wk_add(c, turning, mixing), wk_float(c, 0.5)));
    if (m > k) x = wk_add(c, x, outside(c, for_U, U, S));
    x = wk_matmul(c, x, Vh);
    return n > k ? wk_add(c, x, wk_matmul(c, U, wk_mH(c, outside(c, for_V, V, S)))) : x;
}

wk_tensor *wk_svdvals_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self) {
    wk_tensor *Vh, *U = wk_linalg_svd(c, self, NULL, &Vh, WK_FULL_MATRICES_IF(false));
    return wk_matmul(c, wk_mul(c, U, as_row(c, grad)), Vh);
}

wk_tensor *wk_pinv_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *A, wk_tensor *P) {
    wk_tensor *Ph = wk_mH(c, P), *adjoint = wk_mH(c, grad);
    wk_tensor *left = product(c, adjoint, P, Ph), *right = product(c, Ph, P, adjoint);
    wk_tensor *projected = wk_add(c, product(c, A, P, left), product(c, right, P, A));
    return wk_sub(c, wk_add(c, left, right), wk_add(c, projected, product(c, Ph, grad, Ph)));
}

void wk_least_squares_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *A, wk_tensor *b, double rcond,
                               const char *driver, wk_step_operand *to_A, wk_step_operand *to_b) {
    wk_tensor *P = wk_pinv(c, A, WK_RTOL(wk_is_text(driver, "gels") ? 0 : rcond));
    if (wk_wants(to_b)) wk_give(c, to_b, wk_matmul(c, wk_mH(c, P), grad));
    if (wk_wants(to_A))
        wk_give(c, to_A, wk_pinv_backward(c, wk_matmul(c, grad, wk_mH(c, b)), A, P));
}
