#include "ops/nn/nn.h"

#include <math.h>
#include <wick/ops.h>

wk_tensor *wk_widened(wk_ctx *c, wk_tensor *self) {
    return self && wk_is_half(self->dtype) ? wk_to_dtype(c, self, WK_FLOAT32) : self;
}

bool wk_may_hold_nan(wk_ctx *c, wk_tensor *self) {
    const size_t mark = c->scope_count;
    const bool found = wk_item_int(c, wk_isnan(c, wk_sum(c, wk_detach(c, self))));
    wk_scope_drop(c, mark);
    return found;
}

static wk_memory_format channels_last_for(const wk_tensor *self) {
    return self->ndim == 4 ? WK_CHANNELS_LAST : WK_CHANNELS_LAST_3D;
}

bool wk_looks_channels_last(const wk_tensor *self) {
    wk_order order;
    if (!wk_order_of_format(channels_last_for(self), self->ndim, &order) || !self->strides[1] ||
        !wk_tensor_numel(self))
        return false;
    int64_t reach = 0;
    for (int rank = 0; rank < self->ndim; rank++) {
        const int d = order.dims[rank];
        if (self->strides[d] < reach || (d == 0 && reach == self->strides[1])) return false;
        reach = wk_scale_stride(self->strides[d], self->sizes[d]);
    }
    return true;
}

wk_memory_format wk_format_to_keep(const wk_tensor *self) {
    return !wk_is_row_major(self) && wk_looks_channels_last(self) ? channels_last_for(self)
                                                                  : WK_CONTIGUOUS_FORMAT;
}

bool wk_check_parameter_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *parameter,
                              const char *name) {
    if (!parameter || parameter->dtype == self->dtype ||
        parameter->dtype == wk_compute_dtype(self->dtype))
        return true;
    return wk_fail(c, WK_EDTYPE, "%s is of dtype %s, which does not suit an input of %s", name,
                   wk_dtype_name(parameter->dtype), wk_dtype_name(self->dtype));
}

bool wk_check_norm_parameter_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *parameter,
                                   const char *name) {
    if (parameter && self->dtype == WK_FLOAT32 && wk_is_half(parameter->dtype)) return true;
    return wk_check_parameter_dtype(c, self, parameter, name);
}

wk_tensor *wk_inverse_spread(wk_ctx *c, wk_tensor *spread, double eps) {
    if (eps < 0) return wk_rsqrt_(c, wk_add_(c, wk_square(c, spread), wk_float(c, eps)));
    return wk_reciprocal(c, wk_hypot(c, spread, wk_float(c, sqrt(eps))));
}
