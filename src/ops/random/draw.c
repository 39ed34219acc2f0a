/** Back ends draw into dense, real tensors. This adapts them to any strides and to complex
 *  dtypes. */
#include "iter/overlap.h"
#include "ops/random/random.h"

#include <wick/ops.h>

/** A row-major complex tensor as one row of reals. */
static wk_tensor *parts_of(wk_ctx *c, wk_tensor *self) {
    wk_tensor *parts = wk_tensor_alias(c, self);
    if (!parts) return NULL;
    parts->dtype = wk_part_dtype(self->dtype);
    parts->offset *= 2;
    wk_tensor_set_shape(parts, &(wk_shape){1, {2 * wk_tensor_numel(self)}}, NULL);
    return parts;
}

wk_tensor *wk_draw(wk_ctx *c, wk_tensor *self, const wk_law *law, wk_generator *generator) {
    if (!wk_check_output(c, self)) return NULL;
    const wk_backend *backend = wk_backend_of(self);
    wk_stream stream;
    if (!wk_tensor_numel(self))
        return wk_next_stream(c, generator, law, 0, backend, &stream) ? self : NULL;

    wk_tensor *dense = wk_is_row_major(self)
                           ? self
                           : wk_tensor_new(c, backend, self->dtype, self->ndim, self->sizes, NULL);
    wk_tensor *reals = dense && wk_dtype_is_complex(dense->dtype) ? parts_of(c, dense) : dense;
    if (!reals || !wk_next_stream(c, generator, law, wk_tensor_numel(reals), backend, &stream))
        return NULL;
    wk_storage_note_write(c, self->storage);
    wk_note_unrecorded_work(c);
    if (!backend->random->fill(c, reals, law, &stream)) return NULL;
    return dense == self || wk_run_copy(c, self, dense) ? self : NULL;
}

wk_tensor *wk_begin_result(wk_ctx *c, wk_ints size, const wk_options *options, wk_dtype usual_dtype,
                           wk_tensor *out) {
    if (!out) return wk_new_with(c, size, options, usual_dtype);
    wk_shape shape;
    wk_dtype dtype = options->dtype ? options->dtype : out->dtype;
    if (!wk_shape_from(c, &shape, size.items, size.count) || !wk_check_out(c, out, dtype, &shape))
        return NULL;
    bool has_size = wk_has_sizes(out, shape.ndim, shape.sizes);
    if (has_size && dtype == out->dtype && !options->requires_grad) return out;
    if (!has_size && !wk_tensor_reserve(c, out, &shape)) return NULL;
    return wk_new_with(c, size, options, dtype);
}

wk_tensor *wk_finish_result(wk_ctx *c, wk_tensor *result, wk_tensor *out) {
    if (!result || !out || result == out) return result;
    return wk_deliver(c, &result, &out, 1) ? out : NULL;
}

bool wk_check_real(wk_ctx *c, wk_dtype dtype) {
    return !wk_dtype_is_complex(dtype) ||
           wk_fail(c, WK_EUNSUPPORTED, "needs a real dtype, not %s", wk_dtype_name(dtype));
}

bool wk_check_floating(wk_ctx *c, wk_dtype dtype) {
    return wk_dtype_is_float(dtype) ||
           wk_fail(c, WK_EUNSUPPORTED, "needs a floating-point dtype, not %s",
                   wk_dtype_name(dtype));
}

bool wk_read_extremes(wk_ctx *c, wk_tensor *self, double *least, double *greatest) {
    wk_tensor *high = self, *low = self;
    if (wk_tensor_numel(self) > 1) low = wk_aminmax(c, wk_unbroadcast(c, self), &high);
    *least = wk_item_float(c, low);
    *greatest = wk_item_float(c, high);
    return wk_ready(c);
}
