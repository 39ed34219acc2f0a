/** The QR factorisation, and products of Householder reflectors. */
#include "ops/generated/internal.h"
#include "ops/linalg/problem.h"

#include <string.h>

wk_tensor *wk_op_geqrf(wk_ctx *c, wk_tensor *self, wk_tensor **tau) {
    if (!wk_check_matrices(c, self)) return NULL;
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_QR, self, NULL);
    wk_tensor *packed =
        wk_new_matrices(c, &call, &call.p.x, self->dtype, wk_rows_of(self), wk_columns_in(self));
    *tau = wk_new_vectors(c, &call, &call.p.values, self->dtype, wk_shorter_side(self));
    return wk_run_linalg(c, &call) ? packed : NULL;
}

/** With no `other`, it reflects that many columns of the identity. */
static wk_tensor *reflected(wk_ctx *c, wk_tensor *vectors, wk_tensor *tau, wk_tensor *other,
                            int64_t columns, bool adjoint) {
    const int64_t m = wk_rows_of(vectors), k = wk_columns_in(tau);
    wk_linalg_call call =
        wk_linalg_on(c, WK_LINALG_REFLECT, wk_narrow(c, vectors, -1, 0, k), other);
    call.p.is_adjoint = adjoint;
    wk_give_matrices(c, &call, &call.p.values, wk_unsqueeze(c, tau, -1));
    wk_tensor *x = wk_new_matrices(c, &call, &call.p.x, tau->dtype, m, columns);
    if (!k) return wk_copy_(c, x, other ? other : wk_identity_like(c, x, m, columns));
    return wk_run_linalg(c, &call) ? x : NULL;
}

wk_tensor *wk_op_reflect(wk_ctx *c, wk_tensor *self, wk_tensor *tau, wk_tensor *other,
                         bool adjoint) {
    return reflected(c, self, tau, other, wk_columns_in(other), adjoint);
}

static bool check_reflectors(wk_ctx *c, const wk_tensor *vectors, const wk_tensor *tau) {
    if (!wk_check_matrices(c, vectors)) return false;
    if (tau->dtype != vectors->dtype)
        return wk_fail(c, WK_EDTYPE, "tau must be %s like the reflectors, not %s",
                       wk_dtype_name(vectors->dtype), wk_dtype_name(tau->dtype));
    wk_shape shape = wk_shape_of(vectors);
    shape.sizes[--shape.ndim - 1] = wk_imin(wk_columns_in(tau), wk_shorter_side(vectors));
    return wk_has_sizes(tau, shape.ndim, shape.sizes) ||
           wk_fail(c, WK_ESHAPE,
                   "reflectors of shape %s need up to %" PRId64
                   " factors for each matrix, not shape %s",
                   wk_shape_text(vectors).chars, wk_shorter_side(vectors),
                   wk_shape_text(tau).chars);
}

wk_tensor *wk_op_householder_product(wk_ctx *c, wk_tensor *self, wk_tensor *tau) {
    if (!check_reflectors(c, self, tau)) return NULL;
    if (wk_rows_of(self) < wk_columns_in(self))
        return wk_fail(c, WK_ESHAPE, "needs at least as many rows as columns, not shape %s",
                       wk_shape_text(self).chars);
    return reflected(c, self, tau, NULL, wk_columns_in(self), false);
}

wk_tensor *wk_op_orgqr(wk_ctx *c, wk_tensor *self, wk_tensor *input2) {
    return wk_householder_product(c, self, input2);
}

wk_tensor *wk_op_ormqr(wk_ctx *c, wk_tensor *self, wk_tensor *input2, wk_tensor *input3, bool left,
                       bool transpose) {
    if (!check_reflectors(c, self, input2) || !wk_check_right_side(c, self, input3, left))
        return NULL;
    if (left) return wk_reflect(c, self, input2, input3, transpose);
    return wk_mH(c, wk_reflect(c, self, input2, wk_mH(c, input3), !transpose));
}

wk_tensor *wk_op_qr(wk_ctx *c, wk_tensor *A, const char *mode, wk_tensor **R) {
    const bool is_complete = !strcmp(mode, "complete"), has_q = strcmp(mode, "r") != 0;
    if (has_q && !is_complete && strcmp(mode, "reduced") != 0)
        return wk_fail(c, WK_EVALUE, "mode must be 'reduced', 'complete' or 'r', not %s",
                       wk_quote(mode).chars);
    wk_tensor *tau, *packed = wk_op_geqrf(c, A, &tau);
    if (!packed) return NULL;
    const int64_t k = is_complete ? wk_rows_of(A) : wk_shorter_side(A);
    wk_tensor *Q =
        has_q ? reflected(c, packed, tau, NULL, k, false) : wk_new_empty(c, A, WK_LIST(0));
    // Transposed, since the rows are then dense.
    wk_tensor *top = wk_mT(c, wk_narrow(c, packed, -2, 0, k));
    *R = wk_mT(c, k == wk_rows_of(A) ? wk_tril_(c, top) : wk_tril(c, top));
    return Q;
}
