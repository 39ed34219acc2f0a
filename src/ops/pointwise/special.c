/** Functions for ops/special.toml. */
#include "ops/ops.h"

wk_tensor *wk_op_pow(wk_ctx *c, wk_tensor *self, wk_tensor *exponent, wk_tensor *out) {
    wk_tensor *inputs[] = {self, exponent};
    if (!exponent->is_number) return wk_apply(c, &wk_kernel_pow, inputs, out);

    wk_dtype dtype = wk_kernel_dtype(c, &wk_kernel_pow, inputs);
    if (!dtype) return NULL;
    if (wk_category_of(dtype) == WK_INTEGRAL) {
        wk_number number = wk_number_of(exponent);
        if (wk_number_real(&number) < 0)
            return wk_fail(c, WK_EVALUE,
                           "cannot raise integers to the negative power %s; convert them to floats",
                           wk_number_text(&number).chars);
        if (!wk_check_number_fits(c, &number, dtype)) return NULL;
    }
    return wk_apply(c, &wk_kernel_pow_number, inputs, out);
}

static wk_tensor *converted(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    return wk_op_to(c, self, WK_NO_DEVICE, dtype, false, false, WK_PRESERVE_FORMAT);
}

wk_tensor *wk_op_float_power(wk_ctx *c, wk_tensor *self, wk_tensor *exponent, wk_tensor *out) {
    bool is_complex =
        wk_category_of(self->dtype) > WK_FLOATING || wk_category_of(exponent->dtype) > WK_FLOATING;
    wk_dtype dtype = is_complex ? WK_COMPLEX128 : WK_FLOAT64;
    if (out && out->dtype != dtype)
        return wk_fail(c, WK_EDTYPE, "the result has dtype %s, and so must the output, not %s",
                       wk_dtype_name(dtype), wk_dtype_name(out->dtype));

    // A number takes the dtype of the other input.
    if (!self->is_number || exponent->is_number) self = converted(c, self, dtype);
    if (self && !exponent->is_number) exponent = converted(c, exponent, dtype);
    return self && exponent ? wk_op_pow(c, self, exponent, out) : NULL;
}

wk_tensor *wk_op_logit(wk_ctx *c, wk_tensor *self, const double *eps, wk_tensor *out) {
    if (!eps) return wk_apply(c, &wk_kernel_logit, &self, out);
    return wk_apply(c, &wk_kernel_logit_clamped, (wk_tensor *[]){self, wk_float(c, *eps)}, out);
}
