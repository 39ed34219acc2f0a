/** Copies that move pixels to channels, or back. */
#include "ops/conv/geometry.h"

#include <wick/ops.h>

/** Adds a last dimension for the taps of the windows along `dim`. */
static wk_tensor *windows_along(wk_ctx *c, wk_tensor *images, int dim, const wk_window_axis *axis) {
    images = wk_unfold(c, images, dim, wk_window_extent(axis), axis->stride);
    if (axis->dilation == 1) return images;
    return wk_index(c, images, WK_INDEX(WK_ELLIPSIS, WK_EVERY(axis->dilation)));
}

static bool read_geometry(wk_ctx *c, wk_geometry *geometry, wk_tensor *input, wk_ints kernel_size,
                          wk_window_options options) {
    int64_t taps[WK_SPATIAL_AXES];
    const wk_tensor *images = wk_begin_geometry(c, geometry, 2, input);
    if (!images || !wk_read_axes(c, 2, "kernel_size", &kernel_size, 1, taps) ||
        !wk_read_window(c, geometry, taps + WK_AXIS_H, NULL, options) ||
        !wk_count_windows(c, geometry, images, false))
        return false;
    if (wk_product(images->sizes + 1, WK_IMAGE_DIMS - 1)) return true;
    return wk_fail(c, WK_ESHAPE, "shape %s is empty, which only a batch may be",
                   wk_shape_text(input).chars);
}

/** With a `sign` of -1, takes the padding away again. */
static wk_tensor *padded(wk_ctx *c, wk_tensor *images, const wk_window *window, int sign) {
    const int64_t y = sign * window->axes[WK_AXIS_H].padding;
    const int64_t x = sign * window->axes[WK_AXIS_W].padding;
    return y || x ? wk_pad(c, images, WK_LIST(x, x, y, y)) : images;
}

/** A view of padded images, as [batch, channels, two of taps, two of windows]. */
static wk_tensor *windows_of(wk_ctx *c, wk_tensor *images, const wk_geometry *geometry) {
    if (!geometry->has_batch) images = wk_unsqueeze(c, images, 0);
    images = windows_along(c, images, 2, &geometry->window.axes[WK_AXIS_H]);
    images = windows_along(c, images, 3, &geometry->window.axes[WK_AXIS_W]);
    return wk_permute(c, images, WK_LIST(0, 1, 4, 5, 2, 3));
}

wk_tensor *wk_op_im2col(wk_ctx *c, wk_tensor *self, wk_ints kernel_size, wk_ints dilation,
                        wk_ints padding, wk_ints stride) {
    wk_geometry geometry;
    const wk_window_options options = {&stride, &padding, &dilation, false};
    if (!read_geometry(c, &geometry, self, kernel_size, options)) return NULL;
    wk_tensor *windows = windows_of(c, padded(c, self, &geometry.window, 1), &geometry);
    wk_tensor *columns = wk_clone(c, windows, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return wk_flatten(c, wk_flatten(c, columns, WK_START_DIM(4)), WK_START_DIM(geometry.has_batch),
                      WK_END_DIM(3));
}

/** Images of zeros, in the compute dtype, that take no memory yet. */
static wk_tensor *blank_images(wk_ctx *c, wk_tensor *columns, wk_ints output_size,
                               wk_ints kernel_size) {
    if (columns->ndim != 2 && columns->ndim != 3)
        return wk_fail(c, WK_ESHAPE, "the input must have 2 dimensions, or 3 with a batch, not %s",
                       wk_shape_text(columns).chars);
    int64_t size[WK_SPATIAL_AXES], taps[WK_SPATIAL_AXES];
    if (!wk_read_axes(c, 2, "output_size", &output_size, 1, size) ||
        !wk_read_axes(c, 2, "kernel_size", &kernel_size, 1, taps))
        return NULL;
    const int64_t rows = columns->sizes[columns->ndim - 2],
                  area = taps[WK_AXIS_H] * taps[WK_AXIS_W];
    if (rows % area)
        return wk_fail(c, WK_ESHAPE, "%" PRId64 " rows are no multiple of %" PRId64 " taps", rows,
                       area);
    const int64_t sizes[] = {columns->sizes[0], rows / area, size[WK_AXIS_H], size[WK_AXIS_W]};
    wk_tensor *zero = wk_new_zeros(c, columns, NULL, 0, WK_DTYPE(wk_compute_dtype(columns->dtype)));
    return wk_expand(c, zero, sizes + (columns->ndim == 2), (size_t)columns->ndim + 1);
}

wk_tensor *wk_op_col2im(wk_ctx *c, wk_tensor *self, wk_ints output_size, wk_ints kernel_size,
                        wk_ints dilation, wk_ints padding, wk_ints stride) {
    wk_geometry geometry;
    const wk_window_options options = {&stride, &padding, &dilation, false};
    wk_tensor *blank = blank_images(c, self, output_size, kernel_size);
    if (!blank || !read_geometry(c, &geometry, blank, kernel_size, options)) return NULL;
    const int64_t count = wk_product(geometry.out.sizes + WK_FIRST_SPATIAL_DIM, WK_SPATIAL_AXES);
    if (self->sizes[self->ndim - 1] != count)
        return wk_fail(c, WK_ESHAPE, "shape %s needs a column for each of %" PRId64 " windows",
                       wk_shape_text(self).chars, count);

    wk_tensor *sums = wk_contiguous(c, padded(c, blank, &geometry.window, 1));
    wk_tensor *windows = windows_of(c, sums, &geometry), *columns = wk_reshape_as(c, self, windows);
    if (!columns || !wk_tensor_numel(columns)) return wk_to_dtype(c, blank, self->dtype, WK_COPY);
    // Windows overlap, but one tap of all of them does not.
    const size_t mark = c->scope_count;
    for (int64_t y = 0; y < windows->sizes[2]; y++)
        for (int64_t x = 0; x < windows->sizes[3] && wk_ready(c); x++) {
            const wk_subscript tap[] = {WK_ALL, WK_ALL, WK_AT(y), WK_AT(x)};
            wk_add_(c, wk_index(c, windows, tap, 4), wk_index(c, columns, tap, 4));
            wk_scope_drop(c, mark);
        }
    return wk_to_dtype(c, padded(c, sums, &geometry.window, -1), self->dtype);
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
