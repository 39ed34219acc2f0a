#include "autograd/derivatives/derivatives.h"

wk_tensor *wk_promoted(wk_ctx *c, const wk_step *s, wk_tensor *self) {
    if (!self) return NULL;
    wk_dtype dtype = wk_compute_dtype(wk_part_dtype(s->results->meta->dtype));
    if (wk_dtype_is_complex(self->dtype)) dtype = wk_complex_dtype(dtype);
    return self->dtype == dtype && !self->is_number ? self : wk_to_dtype(c, self, dtype);
}

wk_tensor *wk_conjugated(wk_ctx *c, wk_tensor *self) {
    if (!self || !wk_dtype_is_complex(self->dtype)) return self;
    if (!self->is_number) return wk_conj(c, self);
    const wk_number number = wk_number_of(self);
    return wk_complex(c, number.as.parts[0], -number.as.parts[1]);
}

wk_tensor *wk_scaled(wk_ctx *c, wk_tensor *grad, const wk_number *factor) {
    if (!wk_ready(c) || (factor->kind != WK_KIND_COMPLEX && wk_number_real(factor) == 1))
        return grad;
    return wk_mul(c, grad, wk_conjugated(c, wk_number_tensor(c, factor)));
}

wk_tensor *wk_divided(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    // The divisor is replaced too, or the quotient's own derivative would be NaN there.
    wk_tensor *zero = wk_int(c, 0), *is_zero = wk_eq(c, b, zero);
    return wk_where(c, is_zero, zero, wk_div(c, a, wk_where(c, is_zero, wk_int(c, 1), b)));
}

wk_tensor *wk_zeros_for(wk_ctx *c, wk_tensor *grad) { return wk_new_zeros(c, grad, WK_EMPTY_LIST); }

wk_tensor *wk_blank(wk_ctx *c, const wk_tensor_meta *meta, wk_tensor *grad) {
    return wk_new_zeros(c, grad, meta->sizes, (size_t)meta->ndim);
}

wk_tensor *wk_refusal(wk_ctx *c, const char *name) {
    return wk_fail(c, WK_EUNSUPPORTED, "backward: %s has no derivative; detach its input", name);
}
