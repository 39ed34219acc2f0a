/** A complex product as one real product with four times as many multiplications. Only the smaller
 * factor is rearranged, unless the larger is dense in neither direction. */
#include "ops/matmul/product.h"

#include <wick/ops.h>

/** The matrix as reals, with each real part followed by its imaginary part. It is a view if the
 *  rows are dense. */
static wk_tensor *as_real_matrix(wk_ctx *c, wk_tensor *self) {
    if (!wk_ready(c)) return NULL;
    if (self->strides[self->ndim - 1] != 1)
        self = wk_clone(c, self, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return self ? wk_view_dtype(c, self, wk_part_dtype(self->dtype)) : NULL;
}

/** Multiplies real matrices, and reads each pair of the result's columns as one complex column. */
static wk_tensor *multiply_parts(wk_ctx *c, wk_tensor *left, wk_tensor *right) {
    wk_tensor *parts = wk_run_matmul(c, &(wk_matmul_args){.left = left, .right = right});
    if (!parts) return NULL;
    wk_shape shape = wk_shape_of(parts);
    shape.sizes[shape.ndim - 1] /= 2;
    parts->dtype = wk_complex_dtype(parts->dtype);
    wk_tensor_set_shape(parts, &shape, NULL);
    return parts;
}

/** Reads each a + bi of `left` as the row [a, b], and expands each of `right` to the block [[a, b],
 *  [-b, a]]. */
static wk_tensor *by_expanding_right(wk_ctx *c, wk_tensor *left, wk_tensor *right) {
    const int64_t columns = right->sizes[right->ndim - 1];
    wk_shape shape = wk_shape_of(right);
    shape.sizes[shape.ndim - 1] *= 2;
    wk_tensor *blocks = wk_new_empty(c, right, shape.sizes, (size_t)shape.ndim);
    wk_copy_(c, wk_narrow(c, blocks, -1, 0, columns), right);
    wk_tensor *times_i = wk_narrow(c, blocks, -1, columns, columns);
    wk_neg(c, wk_imag(c, right), WK_OUT(wk_real(c, times_i)));
    wk_copy_(c, wk_imag(c, times_i), wk_real(c, right));
    shape.sizes[shape.ndim - 2] *= 2;
    return multiply_parts(c, as_real_matrix(c, left),
                          wk_view(c, as_real_matrix(c, blocks), shape.sizes, (size_t)shape.ndim));
}

/** Re(left) right + i Im(left) right, in one pass over `right`. */
static wk_tensor *by_splitting_left(wk_ctx *c, wk_tensor *left, wk_tensor *right) {
    const int64_t rows = left->sizes[left->ndim - 2];
    wk_tensor *split = wk_cat(c, WK_TENSORS(wk_real(c, left), wk_imag(c, left)), WK_DIM(-2));
    wk_tensor *both = multiply_parts(c, split, as_real_matrix(c, right));
    wk_tensor *result =
        wk_clone(c, wk_narrow(c, both, -2, 0, rows), WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    wk_tensor *times_i = wk_narrow(c, both, -2, rows, rows);
    wk_sub_(c, wk_real(c, result), wk_imag(c, times_i));
    wk_add_(c, wk_imag(c, result), wk_real(c, times_i));
    return wk_ready(c) ? result : NULL;
}

wk_tensor *wk_complex_product(wk_ctx *c, wk_tensor *left, wk_tensor *right) {
    const bool right_is_larger = wk_tensor_numel(right) / 4 > wk_tensor_numel(left);
    const bool left_is_larger = wk_tensor_numel(left) / 4 > wk_tensor_numel(right);
    const bool is_dot = left->sizes[left->ndim - 2] == 1 && right->sizes[right->ndim - 1] == 1;
    if (is_dot || (right_is_larger && right->strides[right->ndim - 1] == 1))
        return by_splitting_left(c, left, right);
    if (!right_is_larger && (!left_is_larger || left->strides[left->ndim - 1] == 1))
        return by_expanding_right(c, left, right);

    wk_tensor *first = wk_mT(c, right), *second = wk_mT(c, left);
    if (!wk_ready(c)) return NULL;
    wk_tensor *transposed =
        (right_is_larger ? by_expanding_right : by_splitting_left)(c, first, second);
    return wk_contiguous(c, wk_mT(c, transposed));
}
