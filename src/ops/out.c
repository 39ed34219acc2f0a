/** The rules for a tensor that is given to hold a result. */
#include "iter/overlap.h"
#include "ops/ops.h"

bool wk_check_out(wk_ctx *c, const wk_tensor *out, wk_dtype dtype, const wk_shape *shape) {
    if (!wk_can_cast(dtype, out->dtype))
        return wk_fail(c, WK_EDTYPE, "the result, of dtype %s, can't be cast to the output's %s",
                       wk_dtype_name(dtype), wk_dtype_name(out->dtype));
    // Resizing lays it out anew, so then its present strides do not matter.
    return wk_has_sizes(out, shape->ndim, shape->sizes) ? wk_check_output(c, out)
                                                        : wk_check_writable(c, out);
}

bool wk_resize_out(wk_ctx *c, wk_tensor *out, const wk_shape *shape, const int64_t *strides) {
    if (wk_has_sizes(out, shape->ndim, shape->sizes)) return true;
    wk_shape before = wk_shape_of(out);
    if (!wk_tensor_resize(c, out, shape, strides)) return false;
    if (wk_product(before.sizes, before.ndim))
        wk_warn(c, "out had shape %s and was resized to %s; pass an empty tensor to resize quietly",
                wk_ints_text(before.sizes, (size_t)before.ndim).chars, wk_shape_text(out).chars);
    return true;
}

bool wk_deliver(wk_ctx *c, wk_tensor *const *results, wk_tensor *const *outs, size_t count) {
    // All can be refused, so memory for all comes before any is changed.
    for (size_t i = 0; i < count; i++) {
        wk_shape shape = wk_shape_of(results[i]);
        if (!wk_check_out(c, outs[i], results[i]->dtype, &shape)) return false;
        if (!wk_has_sizes(outs[i], shape.ndim, shape.sizes) &&
            !wk_tensor_reserve(c, outs[i], &shape))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        wk_shape shape = wk_shape_of(results[i]);
        if (!wk_resize_out(c, outs[i], &shape, results[i]->strides)) return false;
        wk_storage_note_write(outs[i]->storage);
        if (!wk_run_copy(c, outs[i], results[i])) return false;
    }
    return true;
}
