/** Max pooling. */
#include "ops/conv/taps.h"
#include "tensor/list.h"

#include <wick/ops.h>

/** Whether the kernel for floats can pool these integers. A dilated window may hold only padding.
 */
static bool fits_float32(const wk_tensor *images, const wk_window *window) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++)
        if (window->axes[a].dilation > 1) return false;
    return wk_category_of(images->dtype) == WK_INTEGRAL && wk_item_size(images->dtype) <= 2 &&
           wk_has_primitive(images, WK_PRIMITIVE_POOL);
}

/** `indices` may be NULL. */
static wk_tensor *maxima(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                         wk_tensor *indices) {
    if (!indices && wk_is_global(geometry, images))
        return wk_amax(c, images, WK_DIM(2, 3, 4), WK_KEEPDIM);
    wk_tensor *places = NULL;
    if (wk_is_global(geometry, images) && geometry->format == WK_CONTIGUOUS_FORMAT) {
        wk_tensor *found = wk_global_maxima(c, images, &places);
        if (found || !wk_ready(c)) return wk_copy_(c, indices, places) ? found : NULL;
    }
    const bool is_exact = fits_float32(images, &geometry->window);
    const bool has_kernel = (is_exact || wk_has_window_kernel(images, WK_PRIMITIVE_POOL)) &&
                            wk_product(wk_spatial_sizes(images), WK_SPATIAL_AXES) <= INT32_MAX;
    const wk_dtype dtype = !has_kernel ? images->dtype
                           : is_exact  ? WK_FLOAT32
                                       : wk_compute_dtype(images->dtype);
    wk_tensor *out = wk_new_images(c, geometry, images, dtype);
    if (!out || !wk_tensor_numel(out)) return out;
    if (!has_kernel) return wk_max_by_taps(c, out, indices, images, &geometry->window) ? out : NULL;
    images = wk_dense_images(c, geometry, images, dtype);
    const wk_tensor *operands[] = {out, images, NULL, NULL, indices};
    const wk_window_kind kind = indices ? WK_WINDOW_MAX_AND_INDEX : WK_WINDOW_MAX;
    return images && wk_run_conv(c, kind, &geometry->window, operands) ? out : NULL;
}

/** The form with indices is the one that is recorded: it saves those, and not the input. */
static wk_tensor *recorded_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                                    wk_window_options options, wk_tensor **indices) {
    const wk_ints stride = options.stride ? *options.stride : kernel_size;
    const wk_arg keywords[] = {WK_STRIDE_LIST(stride.items, stride.count),
                               WK_PADDING_LIST(options.padding->items, options.padding->count),
                               WK_DILATION_LIST(options.dilation->items, options.dilation->count),
                               WK_CEIL_MODE_IF(options.ceil_mode), WK_END};
    return (dims == 1   ? wk_max_pool1d_with_indices
            : dims == 2 ? wk_max_pool2d_with_indices
                        : wk_max_pool3d_with_indices)(c, self, kernel_size.items, kernel_size.count,
                                                      indices, keywords);
}

wk_tensor *wk_op_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                          const wk_ints *stride, wk_ints padding, wk_ints dilation, bool ceil_mode,
                          wk_tensor **indices) {
    const wk_window_options options = {stride, &padding, &dilation, ceil_mode};
    if (wk_is_recorded(c, self))
        return recorded_max_pool(c, dims, self, kernel_size, options, indices);
    wk_geometry geometry;
    wk_tensor *images = wk_begin_pooling(c, &geometry, dims, self, kernel_size, options);
    if (!images) return NULL;
    if (self->dtype == WK_BOOL || wk_dtype_is_complex(self->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented for %s", wk_dtype_name(self->dtype));
    wk_tensor *places = indices ? wk_new_images(c, &geometry, images, WK_INT64) : NULL;
    if (!wk_ready(c)) return NULL;
    wk_tensor *out = maxima(c, &geometry, images, places);
    if (indices) *indices = wk_from_images(c, &geometry, places, WK_INT64);
    return wk_from_images(c, &geometry, out, self->dtype);
}

wk_arg wk_with_any_indices(wk_ctx *c, wk_tensor *values, wk_tensor *indices) {
    if (!values || !indices) return wk_arg_tensor(WK_KEY_POSITIONAL, values);
    wk_list *list = wk_list_new(c, 2);
    if (list) {
        wk_list_append(list, values);
        wk_list_append(list, indices);
    }
    return (wk_arg){.kind = WK_KIND_LIST, .as.list = list};
}

wk_arg wk_op_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                              const wk_ints *stride, wk_ints padding, wk_ints dilation,
                              bool ceil_mode, bool return_indices) {
    wk_tensor *indices = NULL;
    wk_tensor *values = wk_op_max_pool(c, dims, self, kernel_size, stride, padding, dilation,
                                       ceil_mode, return_indices ? &indices : NULL);
    return wk_with_any_indices(c, values, indices);
}
