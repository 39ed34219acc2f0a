/** Copies that move pixels to channels, or back. */
#include "ops/conv/geometry.h"

#include <wick/ops.h>

/** Adds a last dimension for the taps of the windows along `dim`. */
static wk_tensor *windows_along(wk_ctx *c, wk_tensor *images, int dim, const wk_window_axis *axis) {
    images = wk_unfold(c, images, dim, wk_window_extent(axis), axis->stride);
    if (axis->dilation == 1) return images;
    return wk_index(c, images, WK_INDEX(WK_ELLIPSIS, WK_EVERY(axis->dilation)));
}

wk_tensor *wk_op_im2col(wk_ctx *c, wk_tensor *self, wk_ints kernel_size, wk_ints dilation,
                        wk_ints padding, wk_ints stride) {
    wk_geometry geometry;
    int64_t taps[WK_SPATIAL_AXES];
    const wk_window_options options = {&stride, &padding, &dilation, false};
    const wk_tensor *images = wk_begin_geometry(c, &geometry, 2, self);
    if (!images || !wk_read_axes(c, 2, "kernel_size", &kernel_size, 1, taps) ||
        !wk_read_window(c, &geometry, taps + WK_AXIS_H, NULL, options) ||
        !wk_count_windows(c, &geometry, images, false))
        return NULL;
    if (!wk_product(images->sizes + 1, WK_IMAGE_DIMS - 1))
        return wk_fail(c, WK_ESHAPE, "shape %s is empty, which only a batch may be",
                       wk_shape_text(self).chars);

    const wk_window_axis *y = &geometry.window.axes[WK_AXIS_H],
                         *x = &geometry.window.axes[WK_AXIS_W];
    wk_tensor *windows = geometry.has_batch ? self : wk_unsqueeze(c, self, 0);
    if (y->padding || x->padding)
        windows = wk_pad(c, windows, WK_LIST(x->padding, x->padding, y->padding, y->padding));
    windows = windows_along(c, windows_along(c, windows, 2, y), 3, x);
    wk_tensor *columns = wk_clone(c, wk_permute(c, windows, WK_LIST(0, 1, 4, 5, 2, 3)),
                                  WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return wk_flatten(c, wk_flatten(c, columns, WK_START_DIM(4)), WK_START_DIM(geometry.has_batch),
                      WK_END_DIM(3));
}

static bool check_images(wk_ctx *c, const wk_tensor *self, int64_t factor) {
    if (self->ndim < 3)
        return wk_fail(c, WK_ESHAPE,
                       "needs an input of shape [..., channels, height, width], not %s",
                       wk_shape_text(self).chars);
    if (factor >= 1 && factor <= INT32_MAX) return true;
    return wk_fail(c, WK_EVALUE, "the factor must be from 1 to %d, not %" PRId64, INT32_MAX,
                   factor);
}

/** Copies between `deep` images, with more channels, and `broad` ones, with more pixels. */
static bool shuffle(wk_ctx *c, wk_tensor *deep, wk_tensor *broad, int64_t factor,
                    bool is_to_broad) {
    if (!wk_tensor_numel(deep)) return true;
    const int64_t channels = broad->sizes[broad->ndim - 3];
    const int64_t height = deep->sizes[deep->ndim - 2], width = deep->sizes[deep->ndim - 1];
    deep = wk_reshape(c, deep, WK_LIST(-1, channels, factor, factor, height, width));
    broad = wk_reshape(c, broad, WK_LIST(-1, channels, height, factor, width, factor));
    broad = wk_permute(c, broad, WK_LIST(0, 1, 3, 5, 2, 4));
    return is_to_broad ? wk_copy_(c, broad, deep) : wk_copy_(c, deep, broad);
}

static wk_tensor *new_like_images(wk_ctx *c, const wk_tensor *self, const wk_shape *shape) {
    const wk_memory_format format =
        self->ndim == 4 && wk_looks_channels_last(self) ? WK_CHANNELS_LAST : WK_CONTIGUOUS_FORMAT;
    return wk_empty(c, shape->sizes, (size_t)shape->ndim, WK_DTYPE(self->dtype),
                    WK_DEVICE(wk_device_of(self)), WK_MEMORY_FORMAT(format));
}

wk_tensor *wk_op_pixel_shuffle(wk_ctx *c, wk_tensor *self, int64_t upscale_factor) {
    if (!check_images(c, self, upscale_factor)) return NULL;
    wk_shape shape = wk_shape_of(self);
    int64_t *sizes = shape.sizes + shape.ndim - 3;
    if (sizes[0] % (upscale_factor * upscale_factor))
        return wk_fail(c, WK_ESHAPE,
                       "%" PRId64 " channels are no multiple of the square of %" PRId64, sizes[0],
                       upscale_factor);
    sizes[0] /= upscale_factor * upscale_factor;
    if (__builtin_mul_overflow(sizes[1], upscale_factor, &sizes[1]) ||
        __builtin_mul_overflow(sizes[2], upscale_factor, &sizes[2]))
        return wk_fail(c, WK_ESHAPE, "the result's size overflows");
    wk_tensor *result = new_like_images(c, self, &shape);
    return result && shuffle(c, self, result, upscale_factor, true) ? result : NULL;
}

wk_tensor *wk_op_pixel_unshuffle(wk_ctx *c, wk_tensor *self, int64_t downscale_factor) {
    if (!check_images(c, self, downscale_factor)) return NULL;
    wk_shape shape = wk_shape_of(self);
    int64_t *sizes = shape.sizes + shape.ndim - 3;
    if (sizes[1] % downscale_factor || sizes[2] % downscale_factor)
        return wk_fail(c, WK_ESHAPE,
                       "the height and width of shape %s must be multiples of %" PRId64,
                       wk_shape_text(self).chars, downscale_factor);
    sizes[1] /= downscale_factor;
    sizes[2] /= downscale_factor;
    if (__builtin_mul_overflow(sizes[0], downscale_factor * downscale_factor, &sizes[0]))
        return wk_fail(c, WK_ESHAPE, "the result's size overflows");
    wk_tensor *result = new_like_images(c, self, &shape);
    return result && shuffle(c, result, self, downscale_factor, false) ? result : NULL;
}
