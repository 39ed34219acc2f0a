/** Functions for ops/arithmetic.toml. */
#include "ops/ops.h"

static wk_tensor *apply_scaled(wk_ctx *c, const wk_pointwise *scaled, wk_tensor *self,
                               wk_tensor *other, const wk_number *alpha, wk_tensor *out) {
    wk_dtype dtype = wk_kernel_dtype(c, scaled, (wk_tensor *[]){self, other});
    if (!dtype) return NULL;
    wk_category of_result = wk_category_of(dtype), of_alpha = wk_number_category(alpha);
    bool suits = of_alpha == WK_BOOLEAN ? of_result == WK_BOOLEAN
                                        : of_alpha == WK_INTEGRAL || of_alpha <= of_result;
    if (!suits)
        return wk_fail(c, WK_EDTYPE, "alpha cannot be a %s number for a result of dtype %s",
                       of_alpha == WK_BOOLEAN    ? "boolean"
                       : of_alpha == WK_FLOATING ? "floating-point"
                                                 : "complex",
                       wk_dtype_name(dtype));
    return wk_apply(c, scaled, (wk_tensor *[]){self, other, wk_number_tensor(c, alpha)}, out);
}

static bool is_one(const wk_number *alpha) {
    return alpha->kind == WK_KIND_INT && alpha->as.integer == 1;
}

wk_tensor *wk_op_add(wk_ctx *c, wk_tensor *self, wk_tensor *other, const wk_number *alpha,
                     wk_tensor *out) {
    if (is_one(alpha)) return wk_apply(c, &wk_kernel_add, (wk_tensor *[]){self, other}, out);
    return apply_scaled(c, &wk_kernel_add_scaled, self, other, alpha, out);
}

wk_tensor *wk_op_sub(wk_ctx *c, wk_tensor *self, wk_tensor *other, const wk_number *alpha,
                     wk_tensor *out) {
    if (self->dtype == WK_BOOL || other->dtype == WK_BOOL)
        return wk_fail(c, WK_EUNSUPPORTED,
                       "cannot subtract with a bool; convert it to a number first");
    if (is_one(alpha)) return wk_apply(c, &wk_kernel_sub, (wk_tensor *[]){self, other}, out);
    return apply_scaled(c, &wk_kernel_sub_scaled, self, other, alpha, out);
}

wk_tensor *wk_op_positive(wk_ctx *c, wk_tensor *self) {
    if (self->dtype != WK_BOOL) return wk_tensor_same(c, self);
    return wk_fail(c, WK_EUNSUPPORTED, "a bool has no sign; convert it to a number first");
}

wk_tensor *wk_op_square(wk_ctx *c, wk_tensor *self, wk_tensor *out) {
    wk_tensor *other = self;
    if (self->dtype == WK_BOOL)
        other = wk_op_to(c, self, WK_NO_DEVICE, WK_INT64, false, false, WK_PRESERVE_FORMAT);
    return wk_apply(c, &wk_kernel_mul, (wk_tensor *[]){self, other}, out);
}
