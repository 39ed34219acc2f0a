/** Functions for ops/selection.toml. */
#include "ops/ops.h"

#include <wick/ops.h>

/** Handles an integer bound outside the dtype's range. A min below it, or a max above it, has no
 *  effect and is dropped. The reverse is an error, since no result could equal the bound. */
static bool check_bound(wk_ctx *c, wk_dtype dtype, wk_tensor **bound, int own_side) {
    if (!*bound || !(*bound)->is_number || wk_category_of((*bound)->dtype) != WK_INTEGRAL ||
        wk_category_of(dtype) != WK_INTEGRAL)
        return true;
    wk_number number = wk_number_of(*bound);
    int side = wk_side_of_range(&number, dtype);
    if (side == own_side) *bound = NULL;
    if (side != -own_side) return true;
    return wk_fail(c, WK_EVALUE, "the bound %s cannot be converted to %s without overflow",
                   wk_number_text(&number).chars, wk_dtype_name(dtype));
}

wk_tensor *wk_op_clamp(wk_ctx *c, wk_tensor *self, wk_tensor *min, wk_tensor *max, wk_tensor *out) {
    if (!min && !max) return wk_fail(c, WK_EVALUE, "at least one of min and max must be given");
    wk_dtype dtype = wk_kernel_dtype(c, &wk_kernel_clamp,
                                     (wk_tensor *[]){self, min ? min : self, max ? max : self});
    if (!dtype || !check_bound(c, dtype, &min, -1) || !check_bound(c, dtype, &max, 1)) return NULL;
    if (min && max) return wk_apply(c, &wk_kernel_clamp, (wk_tensor *[]){self, min, max}, out);
    if (max) return wk_apply(c, &wk_kernel_minimum, (wk_tensor *[]){self, max}, out);
    if (min) return wk_apply(c, &wk_kernel_maximum, (wk_tensor *[]){self, min}, out);
    self = wk_to_dtype(c, self, dtype);
    return wk_apply(c, &wk_kernel_maximum, (wk_tensor *[]){self, self}, out);
}

static bool check_bool(wk_ctx *c, const wk_tensor *tensor, const char *name) {
    if (tensor->dtype == WK_BOOL) return true;
    return wk_fail(c, WK_EDTYPE, "the %s must be bool, not %s", name, wk_dtype_name(tensor->dtype));
}

wk_tensor *wk_op_where(wk_ctx *c, wk_tensor *condition, wk_tensor *self, wk_tensor *other,
                       wk_tensor *out) {
    if (!check_bool(c, condition, "condition")) return NULL;
    wk_tensor *inputs[] = {condition, self, other};
    for (int i = 1; i < 3; i++) {
        if (!inputs[i]->is_number) continue;
        wk_dtype dtype = wk_kernel_dtype(c, &wk_kernel_where, inputs);
        wk_number number = wk_number_of(inputs[i]);
        if (!dtype) return NULL;
        // As in PyTorch, a number too large for a 16-bit float becomes an infinity: masks use that.
        if (wk_compute_dtype(dtype) == dtype && !wk_check_number_fits(c, &number, dtype))
            return NULL;
    }
    return wk_apply(c, &wk_kernel_where, inputs, out);
}

wk_tensor *wk_op_masked_fill(wk_ctx *c, wk_tensor *self, wk_tensor *mask, wk_tensor *value,
                             wk_tensor *out) {
    if (!check_bool(c, mask, "mask")) return NULL;
    wk_number number;
    if (value->ndim == 0 &&
        !(wk_item(c, value, &number) && wk_check_number_fits(c, &number, self->dtype)))
        return NULL;
    wk_tensor *filler = wk_tensor_new(c, wk_backend_of(self), self->dtype, 0, NULL, NULL);
    if (!filler || !wk_op_fill_(c, filler, value)) return NULL;
    wk_tensor *inputs[] = {mask, filler, self};
    wk_shape shape;
    if (!out && wk_broadcast_shape(c, inputs, 3, &shape)) // row-major for any inputs, as in PyTorch
        out = wk_tensor_new(c, wk_backend_of(self), self->dtype, shape.ndim, shape.sizes, NULL);
    return wk_apply(c, &wk_kernel_where, inputs, out);
}

wk_tensor *wk_op_nan_to_num(wk_ctx *c, wk_tensor *self, const double *nan, const double *posinf,
                            const double *neginf, wk_tensor *out) {
    double greatest = wk_dtype_greatest(self->dtype);
    double values[] = {nan ? *nan : 0, posinf ? *posinf : greatest, neginf ? *neginf : -greatest};
    wk_tensor *inputs[] = {self, NULL, NULL, NULL};
    for (int i = 0; i < 3; i++) // an integer tensor has nothing to replace
        inputs[1 + i] = wk_float(c, wk_category_of(self->dtype) < WK_FLOATING ? 0 : values[i]);
    return wk_apply(c, &wk_kernel_replace_non_finite, inputs, out);
}
