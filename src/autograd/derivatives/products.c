/** The derivatives of matrix products. */
#include "autograd/derivatives/derivatives.h"

/** A matrix product whose factors may differ in dtype, as they do after a call with `out_dtype`. */
static wk_tensor *product(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    if (!wk_ready(c) || a->dtype == b->dtype) return wk_matmul(c, a, b);
    return wk_matmul(c, a, b, WK_OUT_DTYPE(WK_FLOAT32));
}

static bool is_column_major(const wk_tensor_meta *meta) {
    return meta->ndim == 2 && meta->strides[0] == 1 && meta->strides[1] > 1;
}

/** a b, laid out as the factor that it is the gradient of, so that a leaf can keep it as it is. */
static wk_tensor *product_for(wk_ctx *c, const wk_tensor_meta *meta, wk_tensor *a, wk_tensor *b) {
    if (!is_column_major(meta)) return product(c, a, b);
    return wk_mT(c, product(c, wk_mT(c, b), wk_mT(c, a)));
}

/** All but the last dimension as one. Passes NULL on. */
static wk_tensor *as_rows(wk_ctx *c, wk_tensor *self) {
    if (!self || self->ndim == 2) return self;
    const int last = self->ndim - 1;
    return wk_reshape(c, self, WK_LIST(wk_product(self->sizes, last), self->sizes[last]));
}

/** The gradient, with the dimensions put back that the result lacks where a factor is a vector. */
static wk_tensor *as_matrices(wk_ctx *c, wk_tensor *grad, int left_ndim, int right_ndim) {
    if (right_ndim == 1) grad = wk_unsqueeze(c, grad, -1);
    return left_ndim == 1 ? wk_unsqueeze(c, grad, -2) : grad;
}

wk_tensor *wk_matmul_left_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *left,
                                   wk_tensor *right) {
    grad = as_matrices(c, grad, left->ndim, right->ndim);
    right = wk_conjugated(c, right->ndim == 1 ? wk_unsqueeze(c, right, 1) : right);
    if (left->ndim > 2 || !right || right->ndim == 2)
        return product_for(c, left, grad, wk_mT(c, right));
    // Fold the batch into the summed dimension, so that no gradient is made for each batch item.
    return product_for(c, left, wk_mT(c, as_rows(c, wk_mT(c, grad))), as_rows(c, wk_mT(c, right)));
}

wk_tensor *wk_matmul_right_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *left,
                                    const wk_tensor_meta *right) {
    grad = as_matrices(c, grad, left->ndim, right->ndim);
    left = wk_conjugated(c, left->ndim == 1 ? wk_unsqueeze(c, left, 0) : left);
    if (right->ndim > 2) return product(c, wk_mT(c, left), grad);
    wk_tensor *result = product_for(c, right, wk_mT(c, as_rows(c, left)), as_rows(c, grad));
    return right->ndim == 1 ? wk_select(c, result, 1, 0) : result;
}

wk_tensor *wk_linear_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight) {
    if (weight->ndim == 1) return wk_mul(c, wk_unsqueeze(c, grad, -1), wk_conjugated(c, weight));
    return product(c, grad, wk_conjugated(c, weight));
}

wk_tensor *wk_linear_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                     const wk_tensor_meta *weight) {
    if (weight->ndim == 1) grad = wk_unsqueeze(c, grad, -1);
    return product_for(c, weight, wk_mT(c, as_rows(c, grad)), as_rows(c, wk_conjugated(c, input)));
}
