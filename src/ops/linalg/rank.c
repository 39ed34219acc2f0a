/** What follows from singular values: the pseudoinverse, the rank and the condition number. */
#include "ops/linalg/problem.h"

#include <math.h>

static bool check_tolerance(wk_ctx *c, const wk_tensor *tolerance) {
    return !tolerance || !wk_dtype_is_complex(tolerance->dtype) ||
           wk_fail(c, WK_EDTYPE, "a tolerance must be real, not %s",
                   wk_dtype_name(tolerance->dtype));
}

/** NaN counts, so that it reaches the result. */
wk_tensor *wk_above_tolerance(wk_ctx *c, const wk_tensor *matrix, wk_tensor *values,
                              wk_tensor *atol, wk_tensor *rtol) {
    if (!wk_ready(c) || !check_tolerance(c, atol) || !check_tolerance(c, rtol)) return NULL;
    if (!wk_columns_in(values)) return wk_isnan(c, values);
    wk_tensor *largest = wk_amax(c, values, WK_DIM(-1)), *zero = wk_int(c, 0);
    const double side = (double)wk_imax(wk_rows_of(matrix), wk_columns_in(matrix));
    wk_tensor *limit =
        wk_mul(c, largest, rtol ? rtol : wk_float(c, side * wk_dtype_epsilon(matrix->dtype)));
    if (atol && !rtol) limit = wk_where(c, wk_gt(c, atol, zero), zero, limit);
    if (atol) limit = wk_clamp_min(c, limit, atol);
    return wk_logical_not(c, wk_le(c, values, wk_unsqueeze(c, limit, -1)));
}

wk_tensor *wk_op_pinv(wk_ctx *c, wk_tensor *self, wk_tensor *atol, wk_tensor *rtol,
                      bool hermitian) {
    wk_tensor *U, *values, *Vh = NULL;
    if (hermitian)
        values = wk_eigh(c, self, &U);
    else
        U = wk_linalg_svd(c, self, &values, &Vh, WK_FULL_MATRICES_IF(false));
    wk_tensor *counts = wk_above_tolerance(c, self, wk_abs(c, values), atol, rtol);
    wk_tensor *divisors = wk_unsqueeze(c, wk_where(c, counts, values, wk_float(c, INFINITY)), -2);
    return wk_matmul(c, wk_div(c, hermitian ? U : wk_mH(c, Vh), divisors), wk_mH(c, U));
}

wk_tensor *wk_op_pinv_by_rcond(wk_ctx *c, wk_tensor *self, wk_tensor *rcond, bool hermitian) {
    return wk_pinv(c, self, wk_arg_tensor(WK_KEY_RTOL, rcond), WK_HERMITIAN_IF(hermitian));
}

wk_tensor *wk_op_pinverse(wk_ctx *c, wk_tensor *self, double rcond) {
    return wk_pinv(c, self, WK_RTOL(rcond));
}

wk_tensor *wk_op_matrix_rank(wk_ctx *c, wk_tensor *self, wk_tensor *atol, wk_tensor *rtol,
                             bool hermitian) {
    wk_tensor *values = hermitian ? wk_abs(c, wk_eigvalsh(c, self)) : wk_svdvals(c, self);
    if (!wk_check_info(c, wk_any(c, wk_isnan(c, values), WK_DIM(-1)), WK_NOT_FINITE)) return NULL;
    return wk_sum(c, wk_above_tolerance(c, self, values, atol, rtol), WK_DIM(-1));
}

static wk_tensor *norm_in(wk_ctx *c, wk_tensor *self, const wk_number *p, const char *name) {
    return name ? wk_matrix_norm_by_name(c, self, wk_arg_text(WK_KEY_ORD, name))
                : wk_matrix_norm(c, self, wk_number_tensor(c, p));
}

/** The norm has either a number or a name. */
static wk_tensor *cond_by_inverse(wk_ctx *c, wk_tensor *self, const wk_number *p,
                                  const char *name) {
    wk_tensor *info, *inverse = wk_inv_ex(c, self, &info);
    wk_tensor *product = wk_mul(c, norm_in(c, self, p, name), norm_in(c, inverse, p, name));
    return wk_masked_fill(c, product, wk_ne(c, info, wk_int(c, 0)), wk_float(c, INFINITY));
}

wk_tensor *wk_op_cond(wk_ctx *c, wk_tensor *self, const wk_number *p) {
    if (!wk_check_matrices(c, self)) return NULL;
    if (p && p->kind == WK_KIND_COMPLEX) return wk_fail(c, WK_EVALUE, "the order must be real");
    if (!wk_shorter_side(self))
        return wk_new_zeros(c, self, self->sizes, (size_t)self->ndim - 2,
                            WK_DTYPE(wk_part_dtype(self->dtype)));
    const double order = p ? wk_number_real(p) : 2;
    if (fabs(order) != 2) return cond_by_inverse(c, self, p, NULL);
    wk_tensor *values = wk_svdvals(c, self);
    wk_tensor *largest = wk_select(c, values, -1, 0), *smallest = wk_select(c, values, -1, -1);
    return order > 0 ? wk_div(c, largest, smallest) : wk_div(c, smallest, largest);
}

wk_tensor *wk_op_cond_by_name(wk_ctx *c, wk_tensor *self, const char *p) {
    return cond_by_inverse(c, self, NULL, p);
}
