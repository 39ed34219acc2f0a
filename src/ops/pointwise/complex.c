/** Functions for ops/complex.toml. */
#include "ops/ops.h"

#include <wick/ops.h>

wk_tensor *wk_op_conj_physical(wk_ctx *c, wk_tensor *self, wk_tensor *out) {
    if (wk_category_of(self->dtype) == WK_COMPLEX)
        return wk_apply(c, &wk_kernel_conj_physical, &self, out);
    if (!out) return wk_tensor_same(c, self);
    wk_tensor *copy = wk_clone(c, self);
    return copy && wk_deliver(c, &copy, &out, 1) ? out : NULL;
}

wk_tensor *wk_op_conj(wk_ctx *c, wk_tensor *self) {
    if (wk_category_of(self->dtype) != WK_COMPLEX) return wk_tensor_same(c, self);
    return wk_apply(c, &wk_kernel_conj_physical, &self, NULL);
}

/** A new complex tensor of the shape that the two real inputs broadcast to. */
static wk_tensor *new_for(wk_ctx *c, wk_tensor *first, wk_tensor *second, wk_tensor *dest) {
    if (first->dtype != second->dtype || (first->dtype != WK_FLOAT32 && first->dtype != WK_FLOAT64))
        return wk_fail(c, WK_EDTYPE, "both inputs must be float32 or both float64, not %s and %s",
                       wk_dtype_name(first->dtype), wk_dtype_name(second->dtype));
    wk_tensor *inputs[] = {first, second};
    wk_shape shape;
    int64_t strides[WK_MAX_DIMS];
    if (!wk_broadcast_shape(c, inputs, 2, &shape)) return NULL;
    return wk_new_result(c, dest, wk_backend_of(first), wk_complex_dtype(first->dtype), &shape,
                         wk_result_strides(&shape, inputs, 2, strides));
}

wk_tensor *wk_op_make_complex(wk_ctx *c, wk_tensor *real, wk_tensor *imag, wk_tensor *dest) {
    wk_tensor *result = new_for(c, real, imag, dest);
    wk_copy_(c, wk_real(c, result), real);
    wk_copy_(c, wk_imag(c, result), imag);
    return result;
}

wk_tensor *wk_op_polar(wk_ctx *c, wk_tensor *abs, wk_tensor *angle, wk_tensor *dest) {
    wk_tensor *result = new_for(c, abs, angle, dest);
    wk_mul(c, abs, wk_cos(c, angle), WK_OUT(wk_real(c, result)));
    wk_mul(c, abs, wk_sin(c, angle), WK_OUT(wk_imag(c, result)));
    return result;
}
