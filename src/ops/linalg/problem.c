#include "ops/linalg/problem.h"

#include <stdio.h>

bool wk_check_matrix_shape(wk_ctx *c, const wk_tensor *self) {
    return self->ndim >= 2 ||
           wk_fail(c, WK_ESHAPE, "needs matrices, with at least 2 dimensions, not shape %s",
                   wk_shape_text(self).chars);
}

bool wk_check_square_shape(wk_ctx *c, const wk_tensor *self) {
    return wk_check_matrix_shape(c, self) &&
           (wk_rows_of(self) == wk_columns_in(self) ||
            wk_fail(c, WK_ESHAPE, "needs square matrices, not shape %s",
                    wk_shape_text(self).chars));
}

static bool check_device(wk_ctx *c, const wk_tensor *self) {
    return wk_backend_of(self)->linalg ||
           wk_fail(c, WK_EUNSUPPORTED,
                   "%s has no matrix factorisations; move the tensor to the CPU",
                   wk_device_name(wk_device_of(self)));
}

bool wk_check_matrices(wk_ctx *c, const wk_tensor *self) {
    if (!wk_check_matrix_shape(c, self) || !check_device(c, self)) return false;
    if (wk_category_of(self->dtype) < WK_FLOATING || wk_is_half(self->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "needs float32, float64 or a complex dtype, not %s",
                       wk_dtype_name(self->dtype));
    return wk_imax(wk_rows_of(self), wk_columns_in(self)) <= INT32_MAX ||
           wk_fail(c, WK_ESHAPE, "the matrices of shape %s are too large",
                   wk_shape_text(self).chars);
}

bool wk_check_square(wk_ctx *c, const wk_tensor *self) {
    return wk_check_square_shape(c, self) && wk_check_matrices(c, self);
}

bool wk_check_right_side(wk_ctx *c, const wk_tensor *a, const wk_tensor *b, bool left) {
    if (!wk_check_matrix_shape(c, b)) return false;
    if (a->dtype != b->dtype)
        return wk_fail(c, WK_EDTYPE, "the dtypes must match, but are %s and %s",
                       wk_dtype_name(a->dtype), wk_dtype_name(b->dtype));
    if (wk_rows_of(a) != (left ? wk_rows_of(b) : wk_columns_in(b)))
        return wk_fail(c, WK_ESHAPE,
                       "matrices of shape %s need %" PRId64 " %s on the other side, not shape %s",
                       wk_shape_text(a).chars, wk_rows_of(a), left ? "rows" : "columns",
                       wk_shape_text(b).chars);
    return wk_broadcast_batches(c, a, b, wk_rows_of(b), wk_columns_in(b), &(wk_shape){0});
}

bool wk_holds_vectors(const wk_tensor *a, const wk_tensor *b) {
    return b->ndim == 1 || wk_has_sizes(b, a->ndim - 1, a->sizes);
}

wk_tensor *wk_identity_like(wk_ctx *c, wk_tensor *like, int64_t rows, int64_t columns) {
    if (!like) return NULL;
    return wk_eye(c, rows, columns, WK_DTYPE(like->dtype), WK_DEVICE(wk_device_of(like)));
}

wk_tensor *wk_diagonals(wk_ctx *c, wk_tensor *self) {
    return wk_diagonal(c, self, WK_DIM1(-2), WK_DIM2(-1));
}

static WK_COLD void report_fault(wk_ctx *c, wk_tensor *info, wk_linalg_fault fault) {
    wk_tensor *flat = wk_ravel(c, wk_to_dtype(c, info, WK_INT64));
    int64_t place[WK_MAX_DIMS];
    int64_t first = wk_item_int(c, wk_argmax(c, wk_sign(c, wk_abs(c, flat))));
    const int64_t value = wk_item_int(c, wk_select(c, flat, 0, first));
    for (int d = info->ndim - 1; d >= 0; first /= info->sizes[d--])
        place[d] = first % info->sizes[d];
    char which[sizeof(wk_text) + 32] = "the matrix";
    if (info->ndim)
        snprintf(which, sizeof which, "matrix %s of the batch",
                 wk_ints_text(place, (size_t)info->ndim).chars);
    if (fault == WK_SINGULAR)
        wk_report(c, WK_ELINALG, "%s is singular: pivot %" PRId64 " is zero", which, value);
    else if (fault == WK_NOT_DEFINITE)
        wk_report(c, WK_ELINALG,
                  "%s is not positive-definite, from its leading minor of order %" PRId64 " on",
                  which, value);
    else if (fault == WK_NOT_CONVERGED)
        wk_report(c, WK_ELINALG, "the algorithm failed to converge for %s", which);
    else if (fault == WK_NOT_FINITE)
        wk_report(c, WK_ELINALG, "%s has elements that are not finite", which);
    else
        wk_report(c, WK_EVALUE, "each pivot of %s must be from 1 to the number of its rows", which);
}

bool wk_check_info(wk_ctx *c, wk_tensor *info, wk_linalg_fault fault) {
    if (wk_ready(c) && wk_item_int(c, info->ndim ? wk_any(c, info) : info))
        report_fault(c, info, fault);
    return wk_ready(c);
}

wk_linalg_call wk_linalg_on(wk_ctx *c, wk_linalg_kind kind, wk_tensor *a, wk_tensor *b) {
    wk_linalg_call call = {.p.kind = kind};
    if (!wk_ready(c) || !wk_broadcast_batches(c, a, b ? b : a, 1, 1, &call.batch)) return call;
    call.backend = wk_backend_of(a);
    call.batch.ndim -= 2;
    call.p.count = wk_product(call.batch.sizes, call.batch.ndim);
    wk_give_matrices(c, &call, &call.p.a, a);
    if (b) wk_give_matrices(c, &call, &call.p.b, b);
    return call;
}

static wk_tensor *described(wk_linalg_call *call, wk_matrix_batch *operand, wk_tensor *self,
                            int64_t rows, int64_t columns) {
    if (!self) return NULL;
    *operand = wk_matrix_in(wk_tensor_data(self), self->dtype, rows, columns);
    operand->storage = self->storage;
    operand->batch_stride = rows * columns;
    call->is_empty |= !rows || !columns || !call->p.count;
    return self;
}

/** Sets the one stride that steps through the broadcast batch, if there is one. */
static bool find_batch_stride(const wk_shape *batch, const wk_tensor *self, int64_t *stride) {
    int64_t inner = 1;
    *stride = 0;
    for (int d = batch->ndim - 1; d >= 0; inner *= batch->sizes[d--]) {
        const int64_t own = wk_stride_from_end(self, batch->ndim + 2 - d);
        if (batch->sizes[d] == 1) continue;
        if (inner == 1) *stride = own;
        if (!wk_can_coalesce(inner, *stride, own)) return false;
    }
    return true;
}

static bool is_dense_along(const wk_tensor *self, int inner, int outer) {
    const int64_t length = wk_size_from_end(self, inner);
    return (length == 1 || wk_stride_from_end(self, inner) == 1) &&
           (wk_size_from_end(self, outer) == 1 || wk_stride_from_end(self, outer) == length);
}

void wk_give_matrices(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand, wk_tensor *self) {
    if (!wk_ready(c)) return;
    const int64_t rows = wk_rows_of(self), columns = wk_columns_in(self);
    const bool may_be_row_major = call->p.kind != WK_LINALG_REFLECT || operand != &call->p.a;
    const bool is_row_major = !is_dense_along(self, 2, 1);
    int64_t stride;
    if ((is_row_major && !(may_be_row_major && is_dense_along(self, 1, 2))) ||
        !find_batch_stride(&call->batch, self, &stride)) {
        wk_copy_(c, wk_new_matrices(c, call, operand, self->dtype, rows, columns), self);
        return;
    }
    described(call, operand, self, rows, columns);
    operand->batch_stride = stride;
    if (is_row_major) {
        operand->row_stride = columns;
        operand->column_stride = 1;
    }
}

/** A row-major tensor with the batch's sizes, and then these. */
static wk_tensor *new_batch(wk_ctx *c, const wk_linalg_call *call, wk_dtype dtype, wk_ints own) {
    int64_t sizes[WK_MAX_DIMS + 2];
    size_t count = 0;
    for (int d = 0; d < call->batch.ndim; d++) sizes[count++] = call->batch.sizes[d];
    for (size_t i = 0; i < own.count; i++) sizes[count++] = own.items[i];
    wk_shape shape;
    if (!wk_ready(c) || !wk_shape_from(c, &shape, sizes, count)) return NULL;
    return wk_tensor_new(c, call->backend, dtype, shape.ndim, sizes, NULL);
}

wk_tensor *wk_new_matrices(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand,
                           wk_dtype dtype, int64_t rows, int64_t columns) {
    wk_tensor *made = new_batch(c, call, dtype, (wk_ints){WK_LIST(rows, columns)});
    if (!made) return NULL;
    made->strides[made->ndim - 2] = 1;
    made->strides[made->ndim - 1] = wk_imax(rows, 1);
    return described(call, operand, made, rows, columns);
}

wk_tensor *wk_new_vectors(wk_ctx *c, wk_linalg_call *call, wk_matrix_batch *operand, wk_dtype dtype,
                          int64_t length) {
    return described(call, operand, new_batch(c, call, dtype, (wk_ints){&length, 1}), length, 1);
}

wk_tensor *wk_new_info(wk_ctx *c, wk_linalg_call *call) {
    wk_tensor *info = new_batch(c, call, WK_INT32, (wk_ints){WK_EMPTY_LIST});
    return described(call, &call->p.info, wk_fill_with(c, info, &wk_zero), 1, 1);
}

bool wk_run_linalg(wk_ctx *c, const wk_linalg_call *call) {
    if (!wk_ready(c)) return false;
    wk_assume(call->backend != NULL);
    return call->is_empty || call->backend->linalg(c, &call->p);
}

wk_tensor *wk_row_order(wk_ctx *c, wk_tensor *pivots, int64_t rows) {
    if (!wk_ready(c) || !check_device(c, pivots)) return NULL;
    if (!wk_columns_in(pivots))
        return wk_expand_as(
            c, wk_arange(c, wk_int(c, 0), wk_int(c, rows), WK_DEVICE(wk_device_of(pivots))),
            wk_pad(c, pivots, WK_LIST(0, rows)));
    wk_linalg_call call = wk_linalg_on(c, WK_LINALG_PERMUTATION, wk_unsqueeze(c, pivots, -1), NULL);
    wk_tensor *order = wk_new_vectors(c, &call, &call.p.x, WK_INT64, rows);
    wk_tensor *info = wk_new_info(c, &call);
    return wk_run_linalg(c, &call) && wk_check_info(c, info, WK_BAD_PIVOTS) ? order : NULL;
}

bool wk_check_diagonal(wk_ctx *c, wk_tensor *triangle) {
    wk_tensor *is_zero = wk_eq(c, wk_diagonals(c, triangle), wk_int(c, 0));
    if (!wk_item_int(c, wk_any(c, is_zero))) return wk_ready(c);
    wk_tensor *first = wk_argmax(c, wk_to_dtype(c, is_zero, WK_UINT8), WK_DIM(-1));
    wk_tensor *info = wk_mul(c, wk_add(c, first, wk_int(c, 1)), wk_any(c, is_zero, WK_DIM(-1)));
    return wk_check_info(c, info, WK_SINGULAR);
}
