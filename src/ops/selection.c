/** Functions for ops/selection.toml. */
#include "ops/ops.h"

/** Drops an integer bound that lies past the dtype's range on its own side, where it binds nothing.
 *  On the other side it is an error, since no result could equal it. */
static bool check_bound(wk_ctx *c, const wk_tensor *self, wk_tensor **bound, int own_side) {
    if (!*bound || !(*bound)->is_number || wk_category_of((*bound)->dtype) != WK_INTEGRAL ||
        wk_category_of(self->dtype) != WK_INTEGRAL)
        return true;
    wk_number number = wk_number_of(*bound);
    int side = wk_side_of_range(&number, self->dtype);
    if (side == own_side) *bound = NULL;
    if (side != -own_side) return true;
    return wk_fail(c, WK_EVALUE, "the bound %s cannot be converted to %s without overflow",
                   wk_number_text(&number).chars, wk_dtype_name(self->dtype));
}

wk_tensor *wk_op_clamp(wk_ctx *c, wk_tensor *self, wk_tensor *min, wk_tensor *max, wk_tensor *out) {
    if (!min && !max) return wk_fail(c, WK_EVALUE, "at least one of min and max must be given");
    if (!check_bound(c, self, &min, -1) || !check_bound(c, self, &max, 1)) return NULL;
    if (min && max) return wk_apply(c, &wk_kernel_clamp, (wk_tensor *[]){self, min, max}, out);
    if (max) return wk_apply(c, &wk_kernel_minimum, (wk_tensor *[]){self, max}, out);
    return wk_apply(c, &wk_kernel_maximum, (wk_tensor *[]){self, min ? min : self}, out);
}

static bool check_bool(wk_ctx *c, const wk_tensor *tensor, const char *name) {
    if (tensor->dtype == WK_BOOL) return true;
    return wk_fail(c, WK_EDTYPE, "the %s must be bool, not %s", name, wk_dtype_name(tensor->dtype));
}

wk_tensor *wk_op_where(wk_ctx *c, wk_tensor *condition, wk_tensor *self, wk_tensor *other,
                       wk_tensor *out) {
    if (!check_bool(c, condition, "condition")) return NULL;
    return wk_apply(c, &wk_kernel_where, (wk_tensor *[]){condition, self, other}, out);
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
    return wk_apply(c, &wk_kernel_where, (wk_tensor *[]){mask, filler, self}, out);
}

wk_tensor *wk_op_nan_to_num(wk_ctx *c, wk_tensor *self, const double *nan, const double *posinf,
                            const double *neginf, wk_tensor *out) {
    double greatest = wk_dtype_greatest(self->dtype);
    double values[] = {nan ? *nan : 0, posinf ? *posinf : greatest, neginf ? *neginf : -greatest};
    wk_tensor *inputs[] = {self, NULL, NULL, NULL};
    for (int i = 0; i < 3; i++) // an integer tensor uses none, so any value will do for it
        inputs[1 + i] = wk_float(c, wk_category_of(self->dtype) < WK_FLOATING ? 0 : values[i]);
    return wk_apply(c, &wk_kernel_replace_non_finite, inputs, out);
}
