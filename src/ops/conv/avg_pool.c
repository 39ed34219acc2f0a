/** Average pooling, plain and adaptive. */
#include "ops/conv/avg_pool.h"

#include "ops/conv/taps.h"
#include "ops/resizing/taps.h"

#include <wick/ops.h>

enum { WIDE_TILE = 4 }; // from here on, the kernels would gather a plane's elements one by one

static bool tile_exactly(const wk_window *window, const wk_tensor *images) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        if (axis->taps != axis->stride || axis->padding || wk_spatial_sizes(images)[a] % axis->taps)
            return false;
    }
    return true;
}

/** Windows that tile the images take a reduction for each axis. The first ones read whole rows. */
static wk_tensor *sums_of_tiles(wk_ctx *c, const wk_window *window, wk_tensor *images,
                                wk_dtype dtype) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const int64_t taps = window->axes[a].taps, dim = WK_FIRST_SPATIAL_DIM + a;
        if (taps > 1)
            images = wk_sum(c, wk_unflatten(c, images, dim, WK_LIST(-1, taps)), WK_DIM(dim + 1),
                            WK_DTYPE(dtype));
    }
    return images;
}

static wk_tensor *sums_of(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images) {
    const wk_dtype dtype = wk_compute_dtype(images->dtype);
    const wk_window *window = &geometry->window;
    if (wk_is_global(geometry, images))
        return wk_sum(c, images, WK_DIM(2, 3, 4), WK_KEEPDIM, WK_DTYPE(dtype));
    if (geometry->format == WK_CONTIGUOUS_FORMAT && window->axes[WK_AXIS_W].taps >= WIDE_TILE &&
        tile_exactly(window, images))
        return sums_of_tiles(c, window, images, dtype);
    wk_tensor *out = wk_new_images(c, geometry, images, dtype);
    if (!out || !wk_tensor_numel(out)) return out;
    if (!wk_has_window_kernel(images, WK_PRIMITIVE_POOL))
        return wk_sum_by_taps(c, out, images, window) ? out : NULL;
    const wk_tensor *operands[WK_CONV_OPERANDS] = {out,
                                                   wk_dense_images(c, geometry, images, dtype)};
    return wk_ready(c) && wk_run_conv(c, WK_WINDOW_SUM, window, operands) ? out : NULL;
}

/** How many elements each window has along a dimension: one number, if that will do. */
static wk_tensor *window_lengths(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *images,
                                 int dim, bool count_include_pad) {
    const wk_window_axis *axis = &geometry->window.axes[dim - WK_FIRST_SPATIAL_DIM];
    const int64_t margin = count_include_pad ? axis->padding : 0;
    const int64_t first = -axis->padding,
                  last = wk_position_of(axis, geometry->out.sizes[dim] - 1, 0);
    const int64_t end = images->sizes[dim] + margin;
    if (first >= -margin && last + axis->taps <= end) return wk_int(c, axis->taps);
    wk_tensor *starts = wk_arange(c, wk_int(c, first), wk_int(c, last + 1), WK_STEP(axis->stride),
                                  WK_DEVICE(wk_backend_of(images)->device));
    wk_tensor *ends = wk_clamp_max(c, wk_add(c, starts, wk_int(c, axis->taps)), wk_int(c, end));
    wk_tensor *lengths = wk_sub(c, ends, wk_clamp_min(c, starts, wk_int(c, -margin)));
    for (int d = dim + 1; d < WK_IMAGE_DIMS; d++) lengths = wk_unsqueeze(c, lengths, -1);
    return lengths;
}

wk_tensor *wk_window_divisors(wk_ctx *c, const wk_geometry *geometry, const wk_tensor *images,
                              bool count_include_pad, const int64_t *divisor_override) {
    if (divisor_override) return wk_int(c, *divisor_override);
    wk_tensor *counts = window_lengths(c, geometry, images, WK_IMAGE_DIMS - 1, count_include_pad);
    for (int dim = WK_IMAGE_DIMS - geometry->dims; dim < WK_IMAGE_DIMS - 1; dim++)
        counts = wk_mul(c, window_lengths(c, geometry, images, dim, count_include_pad), counts);
    return counts;
}

/** As in PyTorch, a three-dimensional average is row-major whatever the layout of the images. */
static wk_tensor *as_result(wk_ctx *c, const wk_geometry *geometry, int dims, wk_tensor *means,
                            wk_dtype dtype) {
    wk_tensor *result = wk_from_images(c, geometry, means, dtype);
    return dims == WK_SPATIAL_AXES ? wk_contiguous(c, result) : result;
}

wk_tensor *wk_op_avg_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                          const wk_ints *stride, wk_ints padding, bool ceil_mode,
                          bool count_include_pad, const int64_t *divisor_override) {
    const wk_window_options options = {stride, &padding, NULL, ceil_mode};
    wk_geometry geometry;
    wk_tensor *images = wk_begin_pooling(c, &geometry, dims, self, kernel_size, options);
    if (!images) return NULL;
    if (divisor_override && !*divisor_override)
        return wk_fail(c, WK_EVALUE, "divisor_override must not be zero");
    if (self->dtype != WK_INT64 && !wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "needs a floating-point dtype or int64, not %s",
                       wk_dtype_name(self->dtype));
    if (!wk_tensor_numel(images))
        return wk_from_images(c, &geometry, wk_new_images(c, &geometry, images, self->dtype),
                              self->dtype);

    wk_tensor *divisors =
        wk_window_divisors(c, &geometry, images, count_include_pad, divisor_override);
    wk_tensor *sums = divisors ? sums_of(c, &geometry, images) : NULL;
    wk_tensor *means = self->dtype == WK_INT64
                           ? wk_div_(c, sums, divisors, WK_ROUNDING_MODE("trunc"))
                           : wk_div_(c, sums, divisors);
    return as_result(c, &geometry, dims, means, self->dtype);
}

/** NULL with no error if the kernel that resizes images cannot do it. */
static wk_tensor *adapt_by_kernel(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                                  int dim, int64_t count) {
    wk_taps taps;
    wk_tensor *lengths = wk_find_window_taps(c, images, dim, images->sizes[dim], count, &taps);
    if (!lengths) return NULL;
    const bool is_channels_last = geometry->format != WK_CONTIGUOUS_FORMAT;
    if (is_channels_last) images = wk_movedim(c, images, WK_LIST(1), WK_LIST(-1));
    wk_tensor *sums = wk_sum_by_kernel(c, images, dim - is_channels_last, taps);
    if (!sums) return NULL;
    return wk_div_(c, is_channels_last ? wk_movedim(c, sums, WK_LIST(-1), WK_LIST(1)) : sums,
                   lengths);
}

/** Averages along one dimension into `count` windows, in the compute dtype. Passes NULL on. */
static wk_tensor *adapt(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images, int dim,
                        int64_t count) {
    if (!images || images->sizes[dim] == count) return images;
    wk_tensor *means = adapt_by_kernel(c, geometry, images, dim, count);
    if (means || !wk_ready(c)) return means;
    wk_shape shape = wk_shape_of(images);
    shape.sizes[dim] = count;
    wk_geometry step = *geometry;
    if (!wk_shape_from(c, &step.out, shape.sizes, WK_IMAGE_DIMS)) return NULL;
    const wk_dtype dtype = wk_compute_dtype(images->dtype);
    wk_tensor *out = wk_new_images(c, &step, images, dtype);
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < count && wk_ready(c); i++) {
        const wk_span window = wk_adaptive_window(images->sizes[dim], count, i);
        wk_mean(c, wk_narrow(c, images, dim, window.begin, window.end - window.begin), WK_DIM(dim),
                WK_DTYPE(dtype), WK_OUT(wk_select(c, out, dim, i)));
        wk_scope_drop(c, mark);
    }
    return wk_ready(c) ? out : NULL;
}

static wk_tensor *adaptive_means(wk_ctx *c, wk_geometry *geometry, wk_tensor *images) {
    if (!wk_product(geometry->out.sizes, WK_IMAGE_DIMS))
        return wk_new_images(c, geometry, images, images->dtype);
    const int64_t *counts = geometry->out.sizes + WK_FIRST_SPATIAL_DIM;
    bool are_equal = true; // and so they are plain pooling's windows
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const int64_t length = wk_spatial_sizes(images)[a], taps = length / counts[a];
        geometry->window.axes[a] = (wk_window_axis){taps, taps, 0, 1};
        are_equal &= length % counts[a] == 0;
    }
    if (are_equal)
        return wk_div_(c, sums_of(c, geometry, images), wk_int(c, wk_tap_count(&geometry->window)));
    for (int a = 0; a < WK_SPATIAL_AXES; a++)
        images = adapt(c, geometry, images, WK_FIRST_SPATIAL_DIM + a, counts[a]);
    return images;
}

wk_tensor *wk_op_adaptive_avg_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size) {
    wk_geometry geometry;
    wk_tensor *images = wk_begin_geometry(c, &geometry, dims, self);
    if (!images) return NULL;
    wk_shape asked = geometry.out;
    if (!wk_read_axes(c, dims, "output_size", &output_size, 0,
                      asked.sizes + WK_FIRST_SPATIAL_DIM) ||
        !wk_shape_from(c, &geometry.out, asked.sizes, WK_IMAGE_DIMS))
        return NULL;
    if (wk_product(asked.sizes + WK_FIRST_SPATIAL_DIM, WK_SPATIAL_AXES) == 1)
        return wk_from_images(c, &geometry, wk_mean(c, images, WK_DIM(2, 3, 4), WK_KEEPDIM),
                              self->dtype);
    if (!wk_product(wk_spatial_sizes(images), WK_SPATIAL_AXES))
        return wk_fail(c, WK_ESHAPE, "shape %s has no elements to average",
                       wk_shape_text(self).chars);
    if (!wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented for %s", wk_dtype_name(self->dtype));
    return as_result(c, &geometry, dims, adaptive_means(c, &geometry, images), self->dtype);
}
