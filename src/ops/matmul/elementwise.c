/** The products that need no sum along a dimension: Kronecker's, and the cross product. */
#include "ops/nn/nn.h"

#include <wick/ops.h>

/** Whether the product's rows are short, and each factor's are used many times. */
static bool is_worth_lengthening(const wk_tensor *a, const wk_tensor *b) {
    enum { LONG_ROW = 256, MIN_REUSE = 3, MIN_ELEMENTS = 2048 };
    const int outer = a->ndim - 2;
    return a->sizes[outer + 1] * b->sizes[outer + 1] < LONG_ROW &&
           wk_imin(wk_product(a->sizes, outer), wk_product(b->sizes, outer)) >= MIN_REUSE &&
           (double)wk_tensor_numel(a) * (double)wk_tensor_numel(b) >= MIN_ELEMENTS;
}

/** A dense copy that has been broadcast along the last two dimensions. */
static wk_tensor *lengthened(wk_ctx *c, wk_tensor *self, const wk_tensor *other) {
    if (!wk_ready(c)) return NULL;
    wk_shape shape = wk_shape_of(self);
    for (int d = shape.ndim - 2; d < shape.ndim; d++)
        shape.sizes[d] = wk_imax(shape.sizes[d], other->sizes[d]);
    return wk_contiguous(c, wk_expand(c, self, shape.sizes, (size_t)shape.ndim));
}

wk_tensor *wk_op_kron(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_tensor *dest) {
    const int ndim = self->ndim > other->ndim ? self->ndim : other->ndim;
    // The two factors' dimensions are interleaved, leaving out those of size 1.
    int64_t sizes[WK_MAX_DIMS], left[2 * WK_MAX_DIMS], right[2 * WK_MAX_DIMS];
    size_t count = 0;
    for (int d = 0; d < ndim; d++) {
        const int64_t blocks = wk_size_from_end(self, ndim - d),
                      block_size = wk_size_from_end(other, ndim - d);
        if (__builtin_mul_overflow(blocks, block_size, &sizes[d]))
            return wk_fail(c, WK_ESHAPE, "the size of dimension %d overflows", d);
        if (blocks != 1) {
            left[count] = blocks;
            right[count++] = 1;
        }
        if (block_size != 1) {
            left[count] = 1;
            right[count++] = block_size;
        }
    }
    self = wk_reshape(c, wk_contiguous(c, self), left, count);
    other = wk_reshape(c, wk_contiguous(c, other), right, count);
    if (wk_ready(c) && count > 2 && is_worth_lengthening(self, other)) {
        self = lengthened(c, self, other);
        other = lengthened(c, other, self);
    }
    wk_tensor *out = NULL;
    if (dest && wk_is_row_major_dest(dest, wk_result_type(c, self, other), ndim, sizes)) {
        int64_t interleaved[2 * WK_MAX_DIMS];
        for (size_t i = 0; i < count; i++) interleaved[i] = left[i] * right[i];
        out = wk_view(c, dest, interleaved, count);
    }
    return wk_reshape(c, wk_mul(c, self, other, WK_OUT(out)), sizes, (size_t)ndim);
}

wk_tensor *wk_op_linalg_cross(wk_ctx *c, wk_tensor *self, wk_tensor *other, int64_t dim,
                              wk_tensor *dest) {
    if (self->ndim == other->ndim && !wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    if (self->ndim != other->ndim || !self->ndim || self->sizes[dim] != 3 || other->sizes[dim] != 3)
        return wk_fail(
            c, WK_ESHAPE,
            "shapes %s and %s must have as many dimensions, and a size of 3 in dimension %" PRId64,
            wk_shape_text(self).chars, wk_shape_text(other).chars, dim);
    if (self->dtype != other->dtype)
        return wk_fail(c, WK_EDTYPE, "the dtypes must match, but are %s and %s",
                       wk_dtype_name(self->dtype), wk_dtype_name(other->dtype));
    if (self->dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    if (!wk_broadcast_shape(c, (wk_tensor *[]){self, other}, 2, &(wk_shape){0})) return NULL;

    const wk_list *lefts = wk_unbind(c, wk_widened(c, self), WK_DIM(dim));
    const wk_list *rights = wk_unbind(c, wk_widened(c, other), WK_DIM(dim));
    if (!wk_ready(c)) return NULL;
    wk_tensor *const *a = wk_list_items(lefts), *const *b = wk_list_items(rights), *parts[3];
    for (int i = 0; i < 3; i++) {
        const int next = (i + 1) % 3, last = (i + 2) % 3;
        parts[i] = wk_sub_(c, wk_mul(c, a[next], b[last]), wk_mul(c, a[last], b[next]));
    }
    if (a[0]->dtype == self->dtype) return wk_stack(c, parts, 3, WK_DIM(dim), WK_OUT(dest));
    return wk_to_dtype(c, wk_stack(c, parts, 3, WK_DIM(dim)), self->dtype);
}

wk_tensor *wk_op_cross(wk_ctx *c, wk_tensor *self, wk_tensor *other, const int64_t *dim,
                       wk_tensor *dest) {
    if (dim) return wk_op_linalg_cross(c, self, other, *dim, dest);
    for (int d = 0; d < self->ndim; d++) {
        if (self->sizes[d] != 3) continue;
        if (d < self->ndim - 1)
            wk_warn(c,
                    "with no dim this takes dimension %d, the first of size 3; linalg.cross takes "
                    "the last",
                    d);
        return wk_op_linalg_cross(c, self, other, d, dest);
    }
    return wk_fail(c, WK_ESHAPE, "shape %s has no dimension of size 3", wk_shape_text(self).chars);
}
