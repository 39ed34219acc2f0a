/** Products of vectors, matrices and batches of them. */
#include "iter/promote.h"
#include "ops/matmul/product.h"

#include <wick/ops.h>

/** A batch of matrices with fewer rows than this is copied into one tall matrix, so that a shared
 *  `right` is read once and not once for each. */
enum { ROWS_WORTH_STACKING = 128 };

static bool check_ndims(wk_ctx *c, const wk_tensor *a, int a_ndim, const wk_tensor *b, int b_ndim) {
    if (a->ndim == a_ndim && b->ndim == b_ndim) return true;
    return wk_fail(c, WK_ESHAPE, "the factors must be %d-d and %d-d, but have shapes %s and %s",
                   a_ndim, b_ndim, wk_shape_text(a).chars, wk_shape_text(b).chars);
}

/** Checks the summed dimension: the last of `a`, and for `b` the one that is `back` from the end,
 *  or its only one. */
static bool check_inner_sizes(wk_ctx *c, const wk_tensor *a, const wk_tensor *b, int back) {
    if (a->ndim && b->ndim && a->sizes[a->ndim - 1] == b->sizes[b->ndim > 1 ? b->ndim - back : 0])
        return true;
    return wk_fail(c, WK_ESHAPE, "shapes %s and %s cannot be multiplied", wk_shape_text(a).chars,
                   wk_shape_text(b).chars);
}

static bool check_batches(wk_ctx *c, const wk_tensor *a, const wk_tensor *b) {
    if (!check_ndims(c, a, 3, b, 3) || !check_inner_sizes(c, a, b, 2)) return false;
    if (a->sizes[0] == b->sizes[0]) return true;
    return wk_fail(c, WK_ESHAPE, "the batches of shapes %s and %s differ in size",
                   wk_shape_text(a).chars, wk_shape_text(b).chars);
}

/** A view of a vector as one row, for a `dim` of 0, or as one column. */
static wk_tensor *as_matrix(wk_ctx *c, wk_tensor *vector, int dim) {
    wk_tensor *view = wk_ready(c) ? wk_tensor_alias(c, vector) : NULL;
    if (view) wk_insert_dim(view, dim, 1, 1);
    return view;
}

/** wk_run_matmul for checked factors, either of which may be a vector. */
static wk_tensor *matmul_with_vectors(wk_ctx *c, wk_matmul_args args) {
    if (!wk_ready(c)) return NULL;
    const bool has_rows = args.left->ndim > 1, has_columns = args.right->ndim > 1;
    if (!has_rows) args.left = as_matrix(c, args.left, 0);
    if (!has_columns) args.right = as_matrix(c, args.right, 1);
    if (!wk_ready(c)) return NULL;
    const wk_tensor *left = args.left;
    if (left->ndim > 2 && args.right->ndim == 2 && !wk_is_row_major(left) &&
        left->sizes[left->ndim - 2] < ROWS_WORTH_STACKING &&
        args.right->sizes[1] >= ROWS_WORTH_STACKING)
        args.left = wk_contiguous(c, args.left);

    wk_tensor *result = wk_run_matmul(c, &args);
    if (result && !has_rows) wk_remove_dim(result, result->ndim - 2);
    if (result && !has_columns) wk_remove_dim(result, result->ndim - 1);
    return result;
}

wk_tensor *wk_op_matmul(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_dtype out_dtype,
                        wk_tensor *dest) {
    if (!check_inner_sizes(c, self, other, 2)) return NULL;
    return matmul_with_vectors(c,
                               (wk_matmul_args){self, other, .out_dtype = out_dtype, .dest = dest});
}

wk_tensor *wk_op_mm(wk_ctx *c, wk_tensor *self, wk_tensor *mat2, wk_dtype out_dtype,
                    wk_tensor *dest) {
    return check_ndims(c, self, 2, mat2, 2) ? wk_op_matmul(c, self, mat2, out_dtype, dest) : NULL;
}

wk_tensor *wk_op_bmm(wk_ctx *c, wk_tensor *self, wk_tensor *mat2, wk_dtype out_dtype,
                     wk_tensor *dest) {
    return check_batches(c, self, mat2) ? wk_op_matmul(c, self, mat2, out_dtype, dest) : NULL;
}

wk_tensor *wk_op_mv(wk_ctx *c, wk_tensor *self, wk_tensor *vec, wk_dtype out_dtype,
                    wk_tensor *dest) {
    return check_ndims(c, self, 2, vec, 1) ? wk_op_matmul(c, self, vec, out_dtype, dest) : NULL;
}

wk_tensor *wk_op_dot(wk_ctx *c, wk_tensor *self, wk_tensor *tensor, wk_tensor *dest) {
    return check_ndims(c, self, 1, tensor, 1) ? wk_op_matmul(c, self, tensor, WK_NO_DTYPE, dest)
                                              : NULL;
}

wk_tensor *wk_op_vdot(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_tensor *dest) {
    if (wk_category_of(self->dtype) == WK_COMPLEX) self = wk_conj_physical(c, self);
    return self ? wk_op_dot(c, self, other, dest) : NULL;
}

wk_tensor *wk_op_linear(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                        wk_dtype out_dtype, wk_tensor *dest) {
    if (weight->ndim > 2)
        return wk_fail(c, WK_ESHAPE, "a weight of shape %s is neither a matrix nor a vector",
                       wk_shape_text(weight).chars);
    if (!check_inner_sizes(c, input, weight, 1)) return NULL;
    if (bias && bias->ndim && weight->ndim == 1) bias = wk_unsqueeze(c, bias, -1);
    return matmul_with_vectors(
        c, (wk_matmul_args){input, wk_t(c, weight), bias, .out_dtype = out_dtype, .dest = dest});
}

wk_tensor *wk_op_addmm(wk_ctx *c, wk_tensor *self, wk_tensor *mat1, wk_tensor *mat2,
                       wk_dtype out_dtype, const wk_number *beta, const wk_number *alpha,
                       wk_tensor *dest) {
    if (!check_ndims(c, mat1, 2, mat2, 2) || !check_inner_sizes(c, mat1, mat2, 2)) return NULL;
    return wk_run_matmul(c,
                         &(wk_matmul_args){mat1, mat2, self, alpha, beta, out_dtype, .dest = dest});
}

wk_tensor *wk_op_addmm_(wk_ctx *c, wk_tensor *self, wk_tensor *mat1, wk_tensor *mat2,
                        const wk_number *beta, const wk_number *alpha) {
    if (!check_ndims(c, mat1, 2, mat2, 2) || !check_inner_sizes(c, mat1, mat2, 2)) return NULL;
    return wk_run_matmul(c, &(wk_matmul_args){mat1, mat2, self, alpha, beta, .in_place = true});
}

wk_tensor *wk_op_baddbmm(wk_ctx *c, wk_tensor *self, wk_tensor *batch1, wk_tensor *batch2,
                         wk_dtype out_dtype, const wk_number *beta, const wk_number *alpha,
                         wk_tensor *dest) {
    if (!check_batches(c, batch1, batch2)) return NULL;
    return wk_run_matmul(
        c, &(wk_matmul_args){batch1, batch2, self, alpha, beta, out_dtype, .dest = dest});
}

wk_tensor *wk_op_baddbmm_(wk_ctx *c, wk_tensor *self, wk_tensor *batch1, wk_tensor *batch2,
                          const wk_number *beta, const wk_number *alpha) {
    if (!check_batches(c, batch1, batch2)) return NULL;
    return wk_run_matmul(c, &(wk_matmul_args){batch1, batch2, self, alpha, beta, .in_place = true});
}

/** Overwrites `self` with a result of its shape. Passes a NULL result on. */
static wk_tensor *replace(wk_ctx *c, wk_tensor *self, wk_tensor *result) {
    if (!result) return NULL;
    wk_shape shape = wk_shape_of(result);
    return wk_check_addend(c, self, &shape, true) && wk_deliver(c, &result, &self, 1) ? self : NULL;
}

wk_tensor *wk_op_addmv(wk_ctx *c, wk_tensor *self, wk_tensor *mat, wk_tensor *vec,
                       const wk_number *beta, const wk_number *alpha, wk_tensor *dest) {
    if (!check_ndims(c, mat, 2, vec, 1) || !check_inner_sizes(c, mat, vec, 1) ||
        !wk_check_addend(c, self, &(wk_shape){1, {mat->sizes[0]}}, false))
        return NULL;
    return matmul_with_vectors(
        c, (wk_matmul_args){vec, wk_t(c, mat), self, alpha, beta, .dest = dest});
}

wk_tensor *wk_op_addmv_(wk_ctx *c, wk_tensor *self, wk_tensor *mat, wk_tensor *vec,
                        const wk_number *beta, const wk_number *alpha) {
    return replace(c, self, wk_op_addmv(c, self, mat, vec, beta, alpha, NULL));
}

wk_tensor *wk_op_addbmm(wk_ctx *c, wk_tensor *self, wk_tensor *batch1, wk_tensor *batch2,
                        const wk_number *beta, const wk_number *alpha, wk_tensor *dest) {
    if (!check_batches(c, batch1, batch2)) return NULL;
    wk_tensor *left = wk_flatten(c, wk_transpose(c, batch1, 0, 1), WK_START_DIM(1));
    wk_tensor *right = wk_flatten(c, batch2, WK_END_DIM(1));
    return wk_run_matmul(c, &(wk_matmul_args){left, right, self, alpha, beta, .dest = dest});
}

wk_tensor *wk_op_addbmm_(wk_ctx *c, wk_tensor *self, wk_tensor *batch1, wk_tensor *batch2,
                         const wk_number *beta, const wk_number *alpha) {
    return replace(c, self, wk_op_addbmm(c, self, batch1, batch2, beta, alpha, NULL));
}

wk_tensor *wk_op_outer(wk_ctx *c, wk_tensor *self, wk_tensor *vec2, wk_tensor *dest) {
    return check_ndims(c, self, 1, vec2, 1) ? wk_mul(c, as_matrix(c, self, 1), vec2, WK_OUT(dest))
                                            : NULL;
}

static bool check_addr_scale(wk_ctx *c, const wk_number *scale, wk_dtype dtype) {
    wk_category category = wk_number_category(scale), own = wk_category_of(dtype);
    if (category == WK_BOOLEAN ? own == WK_BOOLEAN : category == WK_INTEGRAL || own >= WK_FLOATING)
        return wk_check_scale(c, scale, dtype);
    return wk_fail(c, WK_EDTYPE, "a result of dtype %s cannot be scaled by %s",
                   wk_dtype_name(dtype), wk_number_text(scale).chars);
}

wk_tensor *wk_op_addr(wk_ctx *c, wk_tensor *self, wk_tensor *vec1, wk_tensor *vec2,
                      const wk_number *beta, const wk_number *alpha, wk_tensor *dest) {
    if (!check_ndims(c, vec1, 1, vec2, 1) ||
        !wk_check_addend(c, self, &(wk_shape){2, {vec1->sizes[0], vec2->sizes[0]}}, false))
        return NULL;
    wk_tensor *addend = wk_expand(c, self, WK_LIST(vec1->sizes[0], vec2->sizes[0]));
    if (!addend) return NULL;
    wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){addend, vec1, vec2}, 3);
    if (!dtype || !check_addr_scale(c, beta, dtype) || !check_addr_scale(c, alpha, dtype))
        return NULL;
    wk_matmul_args args = {
        .left = as_matrix(c, wk_as_dtype(c, vec1, dtype), 1),
        .right = as_matrix(c, wk_as_dtype(c, vec2, dtype), 0),
        .addend = wk_as_dtype(c, addend, dtype),
        .alpha = alpha,
        .beta = beta,
        .dest = dest,
    };
    if (wk_category_of(dtype) == WK_FLOATING && !wk_number_is(alpha, 0))
        return wk_run_matmul(c, &args);
    return wk_scale_and_add(c, wk_mul(c, args.left, args.right), &args);
}

wk_tensor *wk_op_addr_(wk_ctx *c, wk_tensor *self, wk_tensor *vec1, wk_tensor *vec2,
                       const wk_number *beta, const wk_number *alpha) {
    const bool is_transposed = self->ndim == 2 && self->strides[0] < self->strides[1] &&
                               wk_has_sizes(vec1, 1, self->sizes) &&
                               wk_has_sizes(vec2, 1, self->sizes + 1);
    if (!is_transposed) return replace(c, self, wk_op_addr(c, self, vec1, vec2, beta, alpha, NULL));
    wk_tensor *rows = wk_mT(c, self);
    return rows && replace(c, rows, wk_op_addr(c, rows, vec2, vec1, beta, alpha, NULL)) ? self
                                                                                        : NULL;
}
