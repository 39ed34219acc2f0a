/** Functions for ops/comparison.toml. */
#include "ops/ops.h"

#include <math.h>
#include <wick/ops.h>

/** Replaces an integer that the other tensor's dtype cannot hold by an infinity. It would wrap
 *  otherwise, and it compares with every element as an infinity does. */
static wk_tensor *comparable(wk_ctx *c, wk_tensor *operand, const wk_tensor *other) {
    if (!operand->is_number || wk_category_of(operand->dtype) != WK_INTEGRAL ||
        wk_category_of(other->dtype) > WK_INTEGRAL || other->is_number)
        return operand;
    wk_number number = wk_number_of(operand);
    int side = wk_side_of_range(&number, other->dtype == WK_BOOL ? WK_INT64 : other->dtype);
    if (!side) return operand;
    // As a number it would take the default dtype, in which an integer could be infinite too.
    return wk_to_dtype(c, wk_float(c, side < 0 ? -INFINITY : INFINITY), WK_FLOAT32);
}

wk_tensor *wk_op_compare(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *self, wk_tensor *other,
                         wk_tensor *out) {
    return wk_apply(c, kernel,
                    (wk_tensor *[]){comparable(c, self, other), comparable(c, other, self)}, out);
}

wk_tensor *wk_integer_distance(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    if (!wk_ready(c)) return NULL;
    wk_dtype wide = wk_item_size(a->dtype) == 8 ? WK_UINT64 : WK_UINT32;
    wk_tensor *wrapped = wk_sub(c, wk_to_dtype(c, wk_maximum(c, a, b), wide),
                                wk_to_dtype(c, wk_minimum(c, a, b), wide));
    return wrapped ? wk_to_dtype(c, wrapped, wk_widest_float(wk_backend_of(wrapped))) : NULL;
}

wk_tensor *wk_op_isclose(wk_ctx *c, wk_tensor *self, wk_tensor *other, double rtol, double atol,
                         bool equal_nan) {
    if (self->dtype != other->dtype)
        return wk_fail(c, WK_EDTYPE, "the dtypes must match, but are %s and %s",
                       wk_dtype_name(self->dtype), wk_dtype_name(other->dtype));
    if (!(rtol >= 0 && atol >= 0))
        return wk_fail(c, WK_EVALUE, "rtol and atol must be 0 or more, not %g and %g", rtol, atol);

    bool is_exact = wk_category_of(self->dtype) <= WK_INTEGRAL;
    wk_dtype wide = is_exact ? wk_widest_float(wk_backend_of(self)) : wk_compute_dtype(self->dtype);
    wk_tensor *expected = wk_to_dtype(c, other, wide);
    wk_tensor *distance = is_exact ? wk_integer_distance(c, self, other)
                                   : wk_abs(c, wk_sub(c, wk_to_dtype(c, self, wide), expected));
    wk_tensor *allowed =
        wk_add_(c, wk_mul_(c, wk_abs(c, expected), wk_float(c, rtol)), wk_float(c, atol));
    wk_tensor *close = wk_logical_and_(c, wk_le(c, distance, allowed), wk_isfinite(c, distance));
    wk_logical_or_(c, close, wk_eq(c, self, other));
    if (equal_nan)
        wk_logical_or_(c, close, wk_logical_and(c, wk_isnan(c, self), wk_isnan(c, other)));
    return close;
}
