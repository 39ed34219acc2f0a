/** The derivatives of pooling. */
#include "autograd/derivatives/derivatives.h"
#include "ops/conv/avg_pool.h"
#include "ops/conv/taps.h"
#include "ops/resizing/taps.h"

/** Channels-last if `like` is. Passes NULL on. */
static wk_tensor *empty_in_format_of(wk_ctx *c, const wk_tensor *like, wk_ints shape,
                                     wk_dtype dtype) {
    if (!like) return NULL;
    return wk_empty(c, shape.items, shape.count, WK_DTYPE(dtype), WK_DEVICE(wk_device_of(like)),
                    WK_MEMORY_FORMAT(wk_format_to_keep(like)));
}

wk_tensor *wk_max_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                int dims, wk_ints dilation) {
    wk_tensor *result = wk_zero_(c, empty_in_format_of(c, indices, shape, grad->dtype));
    bool is_dilated = false;
    for (size_t i = 0; i < dilation.count; i++) is_dilated |= dilation.items[i] > 1;
    if (is_dilated) {
        wk_tensor *zero = wk_int(c, 0); // a window may then hold only padding, and an index be -1
        grad = wk_where(c, wk_lt(c, indices, zero), zero, grad);
        indices = wk_clamp_min(c, indices, zero);
    }
    const wk_arg planes = WK_START_DIM(-dims);
    wk_scatter_add_(c, wk_flatten(c, result, planes), -1, wk_flatten(c, indices, planes),
                    wk_flatten(c, grad, planes));
    return result;
}

/** Where each tap of each of `count` windows lies, or -1 for the padding. */
static wk_taps taps_of(wk_ctx *c, const wk_window_axis *axis, int64_t count, int64_t length) {
    wk_tensor *table =
        wk_empty(c, WK_LIST(axis->taps, count), WK_DTYPE(WK_INT64), WK_DEVICE(WK_CPU));
    for (int64_t i = 0; table && i < axis->taps * count; i++) {
        const int64_t position = wk_position_of(axis, i % count, i / count);
        ((int64_t *)wk_tensor_data(table))[i] = position < length ? wk_imax(position, -1) : -1;
    }
    return (wk_taps){table, NULL};
}

/** Adds each share to its window, an axis at a time. NULL with no error if the kernel cannot. */
static wk_tensor *spread_by_axes(wk_ctx *c, wk_tensor *shares, const wk_geometry *geometry,
                                 const wk_tensor *images) {
    const bool is_channels_last = geometry->format != WK_CONTIGUOUS_FORMAT;
    if (is_channels_last) shares = wk_movedim(c, shares, WK_LIST(1), WK_LIST(-1));
    for (int a = WK_AXIS_W; a >= WK_SPATIAL_AXES - geometry->dims && shares; a--) {
        const wk_window_axis *axis = &geometry->window.axes[a];
        const int dim = WK_FIRST_SPATIAL_DIM + a - is_channels_last;
        const int64_t length = wk_spatial_sizes(images)[a];
        if (axis->taps > wk_most_taps_for(shares, shares->sizes[dim])) return NULL;
        shares = wk_spread_by_kernel(c, shares, dim, taps_of(c, axis, shares->sizes[dim], length),
                                     length);
    }
    return is_channels_last && shares ? wk_movedim(c, shares, WK_LIST(-1), WK_LIST(1)) : shares;
}

wk_tensor *wk_avg_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int dims,
                                wk_ints kernel_size, const wk_ints *stride, wk_ints padding,
                                bool ceil_mode, bool count_include_pad,
                                const int64_t *divisor_override) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    wk_tensor *result = empty_in_format_of(c, grad, shape, wk_compute_dtype(grad->dtype));
    wk_geometry geometry;
    const wk_window_options options = {stride, &padding, NULL, ceil_mode};
    wk_tensor *images =
        result ? wk_begin_pooling(c, &geometry, dims, result, kernel_size, options) : NULL;
    if (!images) return NULL;
    wk_tensor *shares =
        wk_div(c, wk_reshape(c, wk_widened(c, grad), geometry.out.sizes, WK_IMAGE_DIMS),
               wk_window_divisors(c, &geometry, images, count_include_pad, divisor_override));
    if (wk_is_global(&geometry, images)) return wk_reshape_as(c, shares, grad);
    wk_tensor *spread = shares ? spread_by_axes(c, shares, &geometry, images) : NULL;
    if (spread) return wk_reshape(c, spread, shape.items, shape.count);
    return wk_zero_(c, result) && wk_spread_by_taps(c, shares, images, &geometry.window) ? result
                                                                                         : NULL;
}

/** From the windows of one dimension to its `length` positions. Passes NULL on. */
static wk_tensor *unadapt(wk_ctx *c, wk_tensor *grad, int dim, int64_t length) {
    if (!grad) return NULL;
    const int64_t count = grad->sizes[dim];
    if (length % count == 0) {
        grad = wk_div(c, grad, wk_int(c, length / count));
        return count == 1 ? grad
                          : wk_repeat_interleave_evenly(c, grad, length / count, WK_DIM(dim));
    }
    wk_taps taps;
    wk_tensor *lengths = wk_find_window_taps(c, grad, dim, length, count, &taps);
    wk_tensor *spread =
        lengths ? wk_spread_by_kernel(c, wk_div(c, grad, lengths), dim, taps, length) : NULL;
    if (spread) return spread;
    wk_shape shape = wk_shape_of(grad);
    shape.sizes[dim] = length;
    wk_tensor *result = wk_new_zeros(c, grad, shape.sizes, (size_t)shape.ndim);
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < count && wk_ready(c); i++) {
        const wk_span window = wk_adaptive_window(length, count, i);
        const int64_t size = window.end - window.begin;
        wk_add_(c, wk_narrow(c, result, dim, window.begin, size), wk_narrow(c, grad, dim, i, 1),
                WK_ALPHA(1 / (double)size));
        wk_scope_drop(c, mark);
    }
    return result;
}

wk_tensor *wk_adaptive_avg_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int dims) {
    if (!wk_tensor_numel(grad) || !wk_count_in(shape)) return wk_zeros_for(c, grad);
    grad = wk_widened(c, grad);
    for (int d = (int)shape.count - 1; dims--; d--) grad = unadapt(c, grad, d, shape.items[d]);
    return grad;
}
