/** The LU factorisation, and determinants. */
#include "ops/linalg/problem.h"

#include "tensor/list.h"

#include <math.h>

wk_tensor *wk_op_lu_factor_ex(wk_ctx *c, wk_tensor *A, bool pivot, bool check_errors,
                              wk_tensor **pivots, wk_tensor **info) {
    if (!wk_check_matrices(c, A)) return NULL;
    if (!pivot) return wk_fail(c, WK_EUNSUPPORTED, "LU without pivoting is not implemented");
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_LU, A, NULL);
    wk_tensor *lu = wk_new_matrices(c, &call, &call.p.x, A->dtype, wk_rows_of(A), wk_columns_in(A));
    *pivots = wk_new_vectors(c, &call, &call.p.pivots, WK_INT32, wk_shorter_side(A));
    *info = wk_new_info(c, &call);
    return wk_run_linalg(c, &call) && (!check_errors || wk_check_info(c, *info, WK_SINGULAR))
               ? lu
               : NULL;
}

wk_tensor *wk_op_lu_factor(wk_ctx *c, wk_tensor *A, bool pivot, wk_tensor **pivots) {
    return wk_lu_factor_ex(c, A, pivots, NULL, WK_PIVOT_IF(pivot), WK_CHECK_ERRORS);
}

wk_list *wk_op_lu_as_list(wk_ctx *c, wk_tensor *self, bool pivot, bool get_infos) {
    wk_tensor *parts[3];
    parts[0] = wk_lu_factor_ex(c, self, &parts[1], &parts[2], WK_PIVOT_IF(pivot),
                               WK_CHECK_ERRORS_IF(!get_infos));
    wk_list *list = parts[0] ? wk_list_new(c, 3) : NULL;
    for (int i = 0; list && i < 2 + get_infos; i++) wk_list_append(list, parts[i]);
    return list;
}

static bool check_pivots(wk_ctx *c, const wk_tensor *lu, const wk_tensor *pivots) {
    wk_shape shape = wk_shape_of(lu);
    shape.sizes[--shape.ndim - 1] = wk_shorter_side(lu);
    if (pivots->dtype != WK_INT32)
        return wk_fail(c, WK_EDTYPE, "the pivots must be int32, not %s",
                       wk_dtype_name(pivots->dtype));
    return wk_has_sizes(pivots, shape.ndim, shape.sizes) ||
           wk_fail(c, WK_ESHAPE, "factors of shape %s need pivots of shape %s, not %s",
                   wk_shape_text(lu).chars, wk_ints_text(shape.sizes, (size_t)shape.ndim).chars,
                   wk_shape_text(pivots).chars);
}

wk_tensor *wk_op_lu_unpack(wk_ctx *c, wk_tensor *LU_data, wk_tensor *LU_pivots, bool unpack_data,
                           bool unpack_pivots, wk_tensor **L, wk_tensor **U) {
    if (!wk_check_matrix_shape(c, LU_data) ||
        (unpack_pivots && !check_pivots(c, LU_data, LU_pivots)))
        return NULL;
    const int64_t m = wk_rows_of(LU_data), k = wk_shorter_side(LU_data);
    if (unpack_data) {
        *L = wk_add(c, wk_tril(c, wk_narrow(c, LU_data, -1, 0, k), WK_DIAGONAL(-1)),
                    wk_identity_like(c, LU_data, m, k));
        *U = wk_triu(c, wk_narrow(c, LU_data, -2, 0, k));
    } else {
        *L = wk_new_empty(c, LU_data, WK_LIST(0));
        *U = wk_new_empty(c, LU_data, WK_LIST(0));
    }
    if (!unpack_pivots) return wk_new_empty(c, LU_data, WK_LIST(0));
    wk_tensor *rows = wk_arange(c, wk_int(c, 0), wk_int(c, m), WK_DEVICE(wk_device_of(LU_data)));
    wk_tensor *order = wk_unsqueeze(c, wk_row_order(c, LU_pivots, m), -2);
    return wk_to_dtype(c, wk_eq(c, wk_unsqueeze(c, rows, -1), order), LU_data->dtype);
}

wk_tensor *wk_op_linalg_lu(wk_ctx *c, wk_tensor *A, bool pivot, wk_tensor **L, wk_tensor **U) {
    wk_tensor *pivots, *lu = wk_lu_factor_ex(c, A, &pivots, NULL, WK_PIVOT_IF(pivot));
    return wk_lu_unpack(c, lu, pivots, L, U);
}

/** Row i of the result is row order[i] of `self`. The batches broadcast. */
static wk_tensor *rows_in_order(wk_ctx *c, wk_tensor *self, wk_tensor *order) {
    const wk_list *both = wk_broadcast_tensors(c, WK_TENSORS(self, wk_unsqueeze(c, order, -1)));
    return both ? wk_gather(c, both->items[0], -2, both->items[1]) : NULL;
}

wk_tensor *wk_op_linalg_lu_solve(wk_ctx *c, wk_tensor *LU, wk_tensor *pivots, wk_tensor *B,
                                 bool left, bool adjoint) {
    if (!wk_check_square(c, LU) || !check_pivots(c, LU, pivots) ||
        !wk_check_right_side(c, LU, B, left))
        return NULL;
    wk_tensor *order = wk_row_order(c, pivots, wk_rows_of(LU)), *x = left ? B : wk_mH(c, B);
    if (adjoint != left) {
        x = wk_solve_triangular(c, LU, rows_in_order(c, x, order), false, WK_UNITRIANGULAR);
        x = wk_solve_triangular(c, LU, x, true);
    } else {
        wk_tensor *factors = wk_mH(c, LU);
        x = wk_solve_triangular(c, factors, x, false);
        x = wk_solve_triangular(c, factors, x, true, WK_UNITRIANGULAR);
        x = rows_in_order(c, x, wk_argsort(c, order));
    }
    return left ? x : wk_mH(c, x);
}

/** Numbers whose product along the first dimension is the determinant. The batch comes last, so
 *  that a short product is vectorised across it. */
static wk_tensor *determinant_factors(wk_ctx *c, wk_tensor *self) {
    if (!wk_check_square(c, self)) return NULL;
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_LU, self, NULL);
    wk_tensor *factors = wk_new_vectors(c, &call, &call.p.values, self->dtype, wk_rows_of(self));
    call.p.values.row_stride = call.p.count;
    call.p.values.batch_stride = 1;
    if (!wk_run_linalg(c, &call)) return NULL;
    wk_shape shape = {self->ndim - 1, {wk_rows_of(self)}};
    for (int d = 1; d < shape.ndim; d++) shape.sizes[d] = self->sizes[d - 1];
    wk_tensor_set_shape(factors, &shape, NULL);
    return factors;
}

wk_tensor *wk_op_det(wk_ctx *c, wk_tensor *self) {
    return wk_prod(c, determinant_factors(c, self), WK_DIM(0));
}

wk_tensor *wk_op_slogdet(wk_ctx *c, wk_tensor *self, wk_tensor **logabsdet) {
    wk_tensor *factors = determinant_factors(c, self);
    *logabsdet = wk_sum(c, wk_log_(c, wk_abs(c, factors)), WK_DIM(0));
    return wk_prod(c, wk_sgn_(c, factors), WK_DIM(0));
}

wk_tensor *wk_op_logdet(wk_ctx *c, wk_tensor *self) {
    wk_tensor *logarithm, *sign = wk_slogdet(c, self, &logarithm);
    if (wk_dtype_is_complex(self->dtype)) return wk_add(c, wk_log(c, sign), logarithm);
    return wk_masked_fill(c, logarithm, wk_lt(c, sign, wk_int(c, 0)), wk_float(c, NAN));
}
