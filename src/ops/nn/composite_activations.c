/** The activations that are written with other operators. */
#include "iter/overlap.h"
#include "ops/calls.h"

#include <wick/ops.h>

/** Ends a pointwise row's function. `out` may be NULL, or the input. */
static wk_tensor *finish(wk_ctx *c, wk_tensor *result, wk_dtype dtype, wk_tensor *out) {
    if (!(result = wk_to_dtype(c, result, dtype)) || !out) return result;
    return wk_deliver(c, &result, &out, 1) ? out : NULL;
}

wk_tensor *wk_op_selu(wk_ctx *c, wk_tensor *self, wk_tensor *out) {
    wk_tensor *curve = wk_elu(c, wk_widened(c, self), WK_ALPHA(WK_SELU_ALPHA));
    return finish(c, wk_mul_(c, curve, wk_float(c, WK_SELU_SCALE)), self->dtype, out);
}

wk_tensor *wk_op_celu(wk_ctx *c, wk_tensor *self, const wk_number *alpha, wk_tensor *out) {
    if (!wk_check_floating(c, self->dtype) || !wk_check_number_fits(c, alpha, WK_FLOAT64))
        return NULL;
    if (wk_number_real(alpha) == 0) return wk_fail(c, WK_EVALUE, "alpha cannot be 0");
    if (wk_number_real(alpha) == 1) return wk_elu(c, self, WK_OUT(out));
    wk_tensor *factor = wk_number_tensor(c, alpha), *wide = wk_widened(c, self);
    wk_tensor *curve = wk_mul_(c, wk_expm1_(c, wk_div(c, wide, factor)), factor);
    return finish(c, wk_where(c, wk_gt(c, self, wk_int(c, 0)), wide, curve), self->dtype, out);
}

wk_tensor *wk_op_threshold(wk_ctx *c, wk_tensor *self, const wk_number *threshold,
                           const wk_number *value, wk_tensor *out) {
    if (!wk_check_ordered(c, self->dtype) || !wk_check_number_fits(c, threshold, self->dtype))
        return NULL;
    // For an integer tensor, the threshold loses its fraction.
    wk_tensor *limit = wk_to_dtype(c, wk_number_tensor(c, threshold), self->dtype);
    if (!wk_check_number_fits(c, value, self->dtype)) return NULL;
    wk_tensor *filler = wk_to_dtype(c, wk_number_tensor(c, value), self->dtype);
    return finish(c, wk_where(c, wk_le(c, self, limit), filler, self), self->dtype, out);
}

wk_tensor *wk_op_hardshrink(wk_ctx *c, wk_tensor *self, double lambd) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    wk_tensor *is_small = wk_le(c, wk_abs(c, wk_detach(c, self)), wk_float(c, lambd));
    return wk_where(c, is_small, wk_int(c, 0), self);
}

wk_tensor *wk_op_softshrink(wk_ctx *c, wk_tensor *self, double lambd) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    if (!(lambd >= 0 && lambd <= wk_dtype_greatest(self->dtype)))
        return wk_fail(c, WK_EVALUE, "lambd must be 0 or more and fit in %s, but is %g",
                       wk_dtype_name(self->dtype), lambd);
    wk_tensor *shifts = wk_clamp(c, wk_widened(c, self), WK_MIN(-lambd), WK_MAX(lambd));
    return wk_to_dtype(c, wk_sub(c, self, shifts, WK_OUT(shifts)), self->dtype);
}

wk_tensor *wk_op_tanhshrink(wk_ctx *c, wk_tensor *self) {
    wk_tensor *wide = wk_widened(c, self), *result = wk_sub(c, wide, wk_tanh(c, wide));
    return wide == self ? result : wk_to_dtype(c, result, self->dtype);
}

wk_tensor *wk_op_softmin_functional(wk_ctx *c, wk_tensor *self, const int64_t *dim,
                                    int64_t _stacklevel, wk_dtype dtype) {
    self = wk_neg(c, self);
    return self ? wk_op_softmax_functional(c, self, dim, _stacklevel, dtype) : NULL;
}

wk_tensor *wk_op_rrelu_by_flag(wk_ctx *c, wk_tensor *self, double lower, double upper,
                               bool training, bool inplace, wk_generator *generator) {
    if (!(lower <= upper))
        return wk_fail(c, WK_EVALUE, "lower, %g, must not be over upper, %g", lower, upper);
    const wk_arg mean[] = {WK_NEGATIVE_SLOPE((lower + upper) / 2), WK_END};
    if (!training) return (inplace ? wk_leaky_relu_ : wk_leaky_relu)(c, self, mean);
    if (!wk_check_floating(c, self->dtype) || (inplace && !wk_check_output(c, self))) return NULL;
    wk_tensor *is_positive = wk_gt(c, self, wk_int(c, 0));
    wk_tensor *slopes = wk_uniform_(c, wk_empty_like(c, self), WK_LOW(lower), WK_HIGH(upper),
                                    WK_GENERATOR(generator));
    wk_masked_fill_(c, slopes, is_positive, wk_int(c, 1));
    return inplace ? wk_mul_(c, self, slopes) : wk_mul(c, self, slopes);
}
