#include "iter/overlap.h"
#include "ops/calls.h"

#include <math.h>
#include <wick/ops.h>

/** Drawing advances the generator, and a refused call must change nothing. So callers allocate
 *  all that they need before this. */
static wk_tensor *draw_mask(wk_ctx *c, const wk_tensor *self, double p, wk_generator *generator) {
    wk_tensor *mask = wk_tensor_new(c, wk_backend_of(self), WK_BOOL, self->ndim, self->sizes, NULL);
    return wk_ready(c) ? wk_op_bernoulli_(c, mask, 1 - p, generator) : NULL;
}

wk_tensor *wk_op_native_dropout(wk_ctx *c, wk_tensor *self, wk_tensor *scale, double p,
                                wk_generator *generator, wk_tensor **mask) {
    wk_tensor *result = wk_new_like(c, self, wk_backend_of(self), self->dtype, WK_PRESERVE_FORMAT);
    *mask = result ? draw_mask(c, self, p, generator) : NULL;
    return wk_apply(c, &wk_kernel_scale_survivors, (wk_tensor *[]){*mask, self, scale}, result);
}

wk_tensor *wk_op_apply_dropout_mask_(wk_ctx *c, wk_tensor *self, wk_tensor *mask,
                                     wk_tensor *scale) {
    return wk_apply(c, &wk_kernel_scale_survivors, (wk_tensor *[]){mask, self, scale}, self);
}

bool wk_check_dropout_rate(wk_ctx *c, double p) {
    return (p >= 0 && p <= 1) || wk_fail(c, WK_EARGUMENT, "p must be from 0 to 1, not %g", p);
}

wk_tensor *wk_dropout_scale(wk_ctx *c, double p) { return wk_float(c, p < 1 ? 1 / (1 - p) : 0); }

wk_tensor *wk_op_dropout_by_flag(wk_ctx *c, wk_tensor *self, double p, bool training, bool inplace,
                                 wk_generator *generator) {
    if (!wk_check_dropout_rate(c, p)) return NULL;
    if (!training || p == 0 || !wk_tensor_numel(self))
        return inplace ? self : wk_tensor_same(c, self);
    if (!wk_check_floating(c, self->dtype) || (inplace && !wk_check_output(c, self))) return NULL;

    wk_tensor *scale = wk_dropout_scale(c, p);
    if (!inplace) return wk_native_dropout(c, self, scale, p, generator, NULL);
    return wk_apply_dropout_mask_(c, self, draw_mask(c, self, p, generator), scale);
}

wk_tensor *wk_op_dropout(wk_ctx *c, wk_tensor *self, double p, bool training,
                         wk_generator *generator) {
    return wk_op_dropout_by_flag(c, self, p, training, false, generator);
}

wk_tensor *wk_op_dropout_(wk_ctx *c, wk_tensor *self, double p, bool training,
                          wk_generator *generator) {
    return wk_op_dropout_by_flag(c, self, p, training, true, generator);
}

wk_tensor *wk_op_drop(wk_ctx *c, wk_tensor *self, double p, bool training, bool inplace,
                      int drawn_dims, bool is_alpha, wk_generator *generator) {
    if (!wk_check_dropout_rate(c, p)) return NULL;
    if (!training || p == 0 || !wk_tensor_numel(self))
        return inplace ? self : wk_tensor_same(c, self);
    if (!wk_check_floating(c, self->dtype) || (inplace && !wk_check_output(c, self))) return NULL;
    if (self->ndim < drawn_dims)
        return wk_fail(c, WK_ESHAPE, "shape %s has no channels", wk_shape_text(self).chars);
    wk_shape shape = wk_shape_of(self);
    for (int d = drawn_dims; drawn_dims && d < shape.ndim; d++) shape.sizes[d] = 1;
    wk_tensor *drawn = wk_new_empty(c, self, shape.sizes, (size_t)shape.ndim, WK_DTYPE(WK_BOOL));
    wk_tensor *mask = drawn ? wk_op_bernoulli_(c, drawn, 1 - p, generator) : NULL;
    if (!is_alpha)
        return inplace ? wk_apply_dropout_mask_(c, self, mask, wk_dropout_scale(c, p))
                       : wk_scale_survivors(c, mask, self, wk_dropout_scale(c, p));

    const double depth = WK_SELU_ALPHA * WK_SELU_SCALE; // of selu's lower limit
    const double scale = p < 1 ? 1 / sqrt((1 + depth * depth * p) * (1 - p)) : 0;
    wk_tensor *result = wk_where(c, mask, wk_widened(c, self), wk_float(c, -depth));
    result = wk_mul(c, wk_add(c, result, wk_float(c, depth * p)), wk_float(c, scale));
    return inplace ? wk_copy_(c, self, result) : wk_to_dtype(c, result, self->dtype);
}

wk_tensor *wk_op_drop_channels(wk_ctx *c, int dims, wk_tensor *self, double p, bool training,
                               bool inplace, wk_generator *generator) {
    if (dims == 1 && self->ndim != 2 && self->ndim != 3)
        return wk_fail(c, WK_ESHAPE, "needs 2 or 3 dimensions, not shape %s",
                       wk_shape_text(self).chars);
    const bool has_batch = dims == 2 || self->ndim == dims + 2; // as in PyTorch
    return wk_op_drop(c, self, p, training, inplace, 1 + has_batch, false, generator);
}
