/** New tensors that are empty or of one value. */
#include "ops/ops.h"

bool wk_check_differentiable(wk_ctx *c, wk_dtype dtype) {
    if (wk_category_of(dtype) >= WK_FLOATING) return true;
    return wk_fail(c, WK_EDTYPE,
                   "only floating-point and complex tensors can require grad, not those of %s",
                   wk_dtype_name(dtype));
}

/** Checks requires_grad before anything is filled: dispatch sets that flag afterwards, when it is
 *  too late to refuse the call. */
static const wk_backend *checked_backend(wk_ctx *c, const wk_options *all) {
    if (all->requires_grad && !wk_check_differentiable(c, all->dtype)) return NULL;
    return wk_backend_for(c, all->device);
}

/** The options, with what they leave open taken from `dtype` and `device`. */
static wk_options completed(const wk_options *options, wk_dtype dtype, wk_device device) {
    return (wk_options){options->dtype ? options->dtype : dtype,
                        options->device == WK_NO_DEVICE ? device : options->device,
                        options->requires_grad};
}

wk_tensor *wk_new_result_with(wk_ctx *c, wk_tensor *dest, wk_ints size, const wk_options *options,
                              wk_dtype usual_dtype) {
    wk_options all = completed(options, usual_dtype, WK_CPU);
    return wk_op_empty(c, size, &all, WK_CONTIGUOUS_FORMAT, dest);
}

wk_tensor *wk_new_with(wk_ctx *c, wk_ints size, const wk_options *options, wk_dtype usual_dtype) {
    return wk_new_result_with(c, NULL, size, options, usual_dtype);
}

wk_tensor *wk_op_empty(wk_ctx *c, wk_ints size, const wk_options *options,
                       wk_memory_format memory_format, wk_tensor *dest) {
    wk_shape shape;
    if (!wk_shape_from(c, &shape, size.items, size.count)) return NULL;
    wk_options all = completed(options, c->default_dtype, WK_CPU);
    const wk_backend *backend = checked_backend(c, &all);
    return backend ? wk_new_result_in_format(c, dest, backend, all.dtype, &shape, memory_format)
                   : NULL;
}

wk_tensor *wk_op_empty_strided(wk_ctx *c, wk_ints size, wk_ints stride, const wk_options *options) {
    wk_shape shape;
    int64_t bytes;
    wk_dtype dtype = options->dtype ? options->dtype : c->default_dtype;
    if (!wk_shape_with_strides(c, &shape, size, stride) ||
        !wk_strided_bytes(c, &shape, stride.items, 0, dtype, &bytes))
        return NULL;
    int64_t extent = bytes / wk_item_size(dtype);
    wk_tensor *result = wk_new_with(c, (wk_ints){&extent, 1}, options, dtype);
    if (result) wk_tensor_set_shape(result, &shape, stride.items);
    return result;
}

wk_tensor *wk_op_new_empty_strided(wk_ctx *c, wk_tensor *self, wk_ints size, wk_ints stride,
                                   const wk_options *options) {
    wk_options all = completed(options, self->dtype, wk_device_of(self));
    return wk_op_empty_strided(c, size, stride, &all);
}

wk_tensor *wk_op_empty_permuted(wk_ctx *c, wk_ints size, wk_ints physical_layout,
                                const wk_options *options) {
    wk_shape shape;
    if (!wk_shape_from(c, &shape, size.items, size.count)) return NULL;
    int64_t strides[WK_MAX_DIMS] = {0}, stride = 1;
    bool is_order = physical_layout.count == size.count;
    for (size_t i = size.count; is_order && i-- > 0;) {
        const int64_t d = physical_layout.items[i];
        is_order = d >= 0 && d < shape.ndim && !strides[d];
        if (!is_order) break;
        strides[d] = stride;
        stride = wk_scale_stride(stride, wk_imax(shape.sizes[d], 1));
    }
    if (!is_order)
        return wk_fail(c, WK_EVALUE, "physical_layout %s is no order of %d dimensions",
                       wk_ints_text(physical_layout.items, physical_layout.count).chars,
                       shape.ndim);
    return wk_op_empty_strided(c, size, (wk_ints){strides, size.count}, options);
}

wk_tensor *wk_op_zeros(wk_ctx *c, wk_ints size, const wk_options *options, wk_tensor *dest) {
    return wk_fill_with(c, wk_new_result_with(c, dest, size, options, c->default_dtype), &wk_zero);
}

wk_tensor *wk_op_ones(wk_ctx *c, wk_ints size, const wk_options *options, wk_tensor *dest) {
    return wk_fill_with(c, wk_new_result_with(c, dest, size, options, c->default_dtype), &wk_one);
}

wk_tensor *wk_op_full(wk_ctx *c, wk_ints size, const wk_number *fill_value,
                      const wk_options *options, wk_tensor *dest) {
    if (dest && !wk_check_number_fits(c, fill_value, options->dtype)) return NULL;
    wk_dtype usual = wk_number_default_dtype(c, wk_number_category(fill_value));
    return wk_fill_with(c, wk_new_result_with(c, dest, size, options, usual), fill_value);
}

wk_tensor *wk_op_empty_like(wk_ctx *c, wk_tensor *self, const wk_options *options,
                            wk_memory_format memory_format) {
    wk_options all = completed(options, self->dtype, wk_device_of(self));
    const wk_backend *backend = checked_backend(c, &all);
    return backend ? wk_new_like(c, self, backend, all.dtype, memory_format) : NULL;
}

wk_tensor *wk_op_full_like(wk_ctx *c, wk_tensor *self, const wk_number *fill_value,
                           const wk_options *options, wk_memory_format memory_format) {
    return wk_fill_with(c, wk_op_empty_like(c, self, options, memory_format), fill_value);
}

wk_tensor *wk_op_new_empty(wk_ctx *c, wk_tensor *self, wk_ints size, const wk_options *options) {
    wk_options all = completed(options, self->dtype, wk_device_of(self));
    return wk_op_empty(c, size, &all, WK_CONTIGUOUS_FORMAT, NULL);
}

wk_tensor *wk_op_new_full(wk_ctx *c, wk_tensor *self, wk_ints size, const wk_number *fill_value,
                          const wk_options *options) {
    return wk_fill_with(c, wk_op_new_empty(c, self, size, options), fill_value);
}

wk_tensor *wk_op_eye(wk_ctx *c, int64_t n, int64_t m, const wk_options *options, wk_tensor *dest) {
    wk_tensor *result = wk_op_zeros(c, (wk_ints){WK_LIST(n, m)}, options, dest);
    return result && wk_fill_with(c, wk_op_diagonal(c, result, 0, 0, 1), &wk_one) ? result : NULL;
}
