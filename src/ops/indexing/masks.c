/** The operators that select by a mask: masked_select, nonzero and masked_scatter. */
#include "ops/indexing/lookup.h"

#include <wick/ops.h>

/** A row-major tensor of that shape, which no other thread can reshape. Passes NULL on. */
static wk_tensor *laid_out(wk_ctx *c, wk_tensor *self, const wk_shape *shape) {
    if (!self) return NULL;
    if (wk_has_sizes(self, shape->ndim, shape->sizes) && wk_is_row_major(self))
        return wk_tensor_alias(c, self);
    wk_tensor *copy =
        wk_tensor_new(c, wk_backend_of(self), self->dtype, shape->ndim, shape->sizes, NULL);
    return copy ? wk_op_copy_(c, copy, self, false) : NULL;
}

static bool broadcast_with_mask(wk_ctx *c, wk_tensor *self, wk_tensor *mask, wk_shape *shape) {
    if (mask->dtype != WK_BOOL)
        return wk_fail(c, WK_EDTYPE, "the mask must be bool, not %s", wk_dtype_name(mask->dtype));
    return wk_broadcast_shape(c, (wk_tensor *[]){self, mask}, 2, shape);
}

wk_tensor *wk_op_masked_select(wk_ctx *c, wk_tensor *self, wk_tensor *mask) {
    wk_shape shape;
    if (!broadcast_with_mask(c, self, mask, &shape)) return NULL;
    if (!wk_product(shape.sizes, shape.ndim)) return wk_new_empty(c, self, WK_LIST(0));
    wk_tensor *values = laid_out(c, self, &shape);
    wk_tensor *truths = values ? laid_out(c, mask, &shape) : NULL;
    return truths ? wk_backend_of(values)->indexing->compact(c, truths, values) : NULL;
}

wk_tensor *wk_coordinates_of(wk_ctx *c, wk_tensor *self) {
    if (!self) return NULL;
    wk_shape shape = wk_shape_of(self);
    if (!wk_tensor_numel(self))
        return wk_new_empty(c, self, WK_LIST(shape.ndim, 0), WK_DTYPE(WK_INT64));
    wk_tensor *truths = self->dtype == WK_BOOL ? self : wk_to_dtype(c, self, WK_BOOL);
    truths = laid_out(c, truths, &shape);
    return truths ? wk_backend_of(truths)->indexing->compact(c, truths, NULL) : NULL;
}

wk_tensor *wk_op_nonzero(wk_ctx *c, wk_tensor *self) {
    wk_tensor *found = wk_coordinates_of(c, self);
    if (!found) return NULL;
    // As in PyTorch, the result is column-major.
    int64_t ndim = found->sizes[0], count = found->sizes[1];
    wk_tensor_set_shape(found, &(wk_shape){2, {count, ndim}}, (int64_t[]){1, count});
    return found;
}

wk_list *wk_op_nonzero_tuple(wk_ctx *c, wk_tensor *condition) {
    wk_tensor *at_least_1d = condition->ndim ? condition : wk_unsqueeze(c, condition, 0);
    return wk_unbind(c, wk_coordinates_of(c, at_least_1d));
}

wk_arg wk_op_nonzero_in_either_form(wk_ctx *c, wk_tensor *self, bool as_tuple, wk_tensor *out) {
    if (!as_tuple) return wk_arg_tensor(WK_KEY_POSITIONAL, wk_nonzero(c, self, WK_OUT(out)));
    if (out) wk_report(c, WK_ETYPE, "out cannot be given with as_tuple");
    return (wk_arg){.kind = WK_KIND_LIST, .as.list = out ? NULL : wk_op_nonzero_tuple(c, self)};
}

/** The first `count` elements in row-major order. No more than about twice that many are copied. */
static wk_tensor *first_elements(wk_ctx *c, wk_tensor *self, int64_t count) {
    wk_tensor *front = wk_tensor_alias(c, self);
    for (int d = 0; front && d < front->ndim && wk_tensor_numel(front); d++) {
        int64_t in_slice = wk_product(front->sizes + d + 1, front->ndim - d - 1);
        front->sizes[d] = wk_imin(front->sizes[d], wk_divide_up(count, in_slice));
    }
    return wk_narrow(c, wk_flatten(c, front), 0, 0, count);
}

wk_tensor *wk_op_masked_scatter_(wk_ctx *c, wk_tensor *self, wk_tensor *mask, wk_tensor *source) {
    wk_shape shape;
    if (!broadcast_with_mask(c, self, mask, &shape) ||
        !wk_check_same_dtype(c, self, source, "the source"))
        return NULL;
    if (!wk_has_sizes(self, shape.ndim, shape.sizes))
        return wk_fail(c, WK_ESHAPE, "the mask, of shape %s, does not broadcast to shape %s",
                       wk_shape_text(mask).chars, wk_shape_text(self).chars);
    wk_tensor *places = wk_coordinates_of(c, wk_flatten(c, laid_out(c, mask, &shape)));
    if (!places) return NULL;
    int64_t count = places->sizes[1];
    if (count > wk_tensor_numel(source))
        return wk_fail(c, WK_ESHAPE,
                       "the mask chooses %" PRId64 " elements, but the source has only %" PRId64,
                       count, wk_tensor_numel(source));
    return wk_put_(c, self, places, first_elements(c, source, count));
}

wk_tensor *wk_op_masked_scatter(wk_ctx *c, wk_tensor *self, wk_tensor *mask, wk_tensor *source) {
    wk_shape shape;
    if (!broadcast_with_mask(c, self, mask, &shape)) return NULL;
    wk_tensor *result =
        wk_tensor_new(c, wk_backend_of(self), self->dtype, shape.ndim, shape.sizes, NULL);
    return wk_masked_scatter_(c, wk_copy_(c, result, self), mask, source);
}
