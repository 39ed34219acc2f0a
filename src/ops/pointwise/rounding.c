/** Functions for ops/rounding.toml. */
#include "ops/ops.h"

#include <math.h>

wk_tensor *wk_op_round(wk_ctx *c, wk_tensor *self, int64_t decimals, wk_tensor *out) {
    if (decimals == 0) return wk_apply(c, &wk_kernel_round, &self, out);
    if (wk_category_of(self->dtype) != WK_FLOATING)
        return wk_fail(c, WK_EUNSUPPORTED, "decimals are not implemented for %s",
                       wk_dtype_name(self->dtype));
    double power = pow(10, fabs((double)decimals));
    wk_tensor *scale =
        wk_float(c, power > wk_dtype_greatest(wk_compute_dtype(self->dtype)) ? INFINITY : power);
    return wk_apply(c, decimals > 0 ? &wk_kernel_round_right : &wk_kernel_round_left,
                    (wk_tensor *[]){self, scale}, out);
}

wk_tensor *wk_op_frexp(wk_ctx *c, wk_tensor *self, wk_tensor **exponent) {
    if (!wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EDTYPE, "needs a floating-point tensor, not one of %s",
                       wk_dtype_name(self->dtype));

    // bfloat16 holds every exponent exactly, as the wider floats do.
    wk_tensor *as_float = wk_apply(c, &wk_kernel_frexp_exponent, &self, NULL);
    if (!as_float) return NULL;
    *exponent = wk_op_to(c, as_float, WK_NO_DEVICE, WK_INT32, false, false, WK_PRESERVE_FORMAT);
    return wk_apply(c, &wk_kernel_frexp_mantissa, &self, NULL);
}
