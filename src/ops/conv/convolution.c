/** Convolution in one to three dimensions. */
#include "ops/conv/convolution.h"

#include "ops/conv/taps.h"
#include "ops/nn/nn.h"

#include <string.h>
#include <wick/ops.h>

static bool check_dtype(wk_ctx *c, const wk_tensor *input, const wk_tensor *parameter,
                        const char *name) {
    if (!parameter || parameter->dtype == input->dtype ||
        (input->dtype == WK_FLOAT32 && wk_is_half(parameter->dtype)))
        return true;
    return wk_fail(c, WK_EDTYPE, "the input is %s, but the %s is %s", wk_dtype_name(input->dtype),
                   name, wk_dtype_name(parameter->dtype));
}

static bool check_taps(wk_ctx *c, int dims, const wk_tensor *weight) {
    if (weight->ndim != dims + 2)
        return wk_fail(c, WK_ESHAPE, "the weight must have %d dimensions, not shape %s", dims + 2,
                       wk_shape_text(weight).chars);
    for (int d = WK_FIRST_SPATIAL_DIM; d < weight->ndim; d++)
        if (weight->sizes[d] < 1 || weight->sizes[d] > INT32_MAX)
            return wk_fail(c, WK_ESHAPE, "the weight must have from 1 to %d taps, not shape %s",
                           INT32_MAX, wk_shape_text(weight).chars);
    return true;
}

wk_tensor *wk_begin_convolution(wk_ctx *c, wk_geometry *geometry, int dims, wk_tensor *input,
                                const wk_tensor *weight, const wk_tensor *bias,
                                wk_window_options options, int64_t groups) {
    wk_tensor *images = wk_begin_geometry(c, geometry, dims, input);
    if (!images) return NULL;
    if (groups < 1) return wk_fail(c, WK_EVALUE, "groups must be positive, not %" PRId64, groups);
    if (!check_taps(c, dims, weight) || !check_dtype(c, input, weight, "weight") ||
        !check_dtype(c, input, bias, "bias"))
        return NULL;
    if (input->dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    if (wk_looks_channels_last(weight)) geometry->format = WK_CHANNELS_LAST_3D;
    return wk_read_window(c, geometry, weight->sizes + WK_FIRST_SPATIAL_DIM, NULL, options) ? images
                                                                                            : NULL;
}

bool wk_check_bias(wk_ctx *c, const wk_tensor *bias, int64_t outputs) {
    if (!bias || wk_has_sizes(bias, 1, &outputs)) return true;
    return wk_fail(c, WK_ESHAPE, "the bias must have shape [%" PRId64 "], not %s", outputs,
                   wk_shape_text(bias).chars);
}

static bool check_shapes(wk_ctx *c, const wk_tensor *images, const wk_tensor *weight,
                         const wk_tensor *bias, int64_t groups) {
    const int64_t outputs = weight->sizes[0], channels = images->sizes[1];
    if (!outputs || outputs % groups)
        return wk_fail(c, WK_ESHAPE,
                       "the weight of shape %s must have a positive multiple of %" PRId64
                       " output channels",
                       wk_shape_text(weight).chars, groups);
    if (channels % groups || channels / groups != weight->sizes[1])
        return wk_fail(c, WK_ESHAPE,
                       "the input has %" PRId64 " channels, but a weight of shape %s takes %" PRId64
                       " in each of %" PRId64 " groups",
                       channels, wk_shape_text(weight).chars, weight->sizes[1], groups);
    if (images->sizes[0] && channels && !wk_tensor_numel(images))
        return wk_fail(c, WK_ESHAPE, "only the input's batch and channels may be empty");
    return wk_check_bias(c, bias, outputs);
}

static bool pad_to_same_size(wk_ctx *c, wk_geometry *geometry) {
    wk_window_axis *axes = geometry->window.axes;
    for (wk_window_axis *axis = axes; axis < axes + WK_SPATIAL_AXES; axis++) {
        if (axis->stride != 1)
            return wk_fail(c, WK_EVALUE, "padding \"same\" needs a stride of 1, not %" PRId64,
                           axis->stride);
        axis->padding = wk_same_padding(axis);
    }
    return wk_shape_from(c, &(wk_shape){0}, geometry->out.sizes, WK_IMAGE_DIMS);
}

static bool apply_padding(wk_ctx *c, wk_geometry *geometry, const wk_tensor *images,
                          const char *name) {
    if (!strcmp(name, "valid")) return wk_count_windows(c, geometry, images, false);
    if (!strcmp(name, "same")) return pad_to_same_size(c, geometry);
    return wk_fail(c, WK_EVALUE, "padding must be numbers, \"valid\" or \"same\", not %s",
                   wk_quote(name).chars);
}

static wk_tensor *compute(wk_ctx *c, const wk_geometry *geometry, wk_tensor *images,
                          wk_tensor *weight, wk_tensor *bias, wk_tensor *dest) {
    const wk_dtype dtype = wk_compute_dtype(images->dtype);
    wk_tensor *out =
        wk_new_result_in_format(c, dtype == images->dtype ? dest : NULL, wk_backend_of(images),
                                dtype, &geometry->out, geometry->format);
    if (!out || !wk_tensor_numel(out)) return out;

    images = wk_dense_images(c, geometry, images, dtype);
    weight = wk_dense_in(c, weight, dtype);
    bias = wk_dense_in(c, bias, dtype);
    if (!wk_ready(c)) return NULL;
    const wk_window *window = &geometry->window;
    const bool has_kernel = wk_has_window_kernel(images, WK_PRIMITIVE_CONVOLVE);
    if (has_kernel && wk_suits_planes(geometry, images, weight))
        return wk_convolve_by_planes(c, out, images, weight, bias, window) ? out : NULL;
    const bool is_done =
        has_kernel ? wk_run_conv(c, WK_WINDOW_CONVOLVE, window,
                                 (const wk_tensor *[]){out, images, weight, bias, NULL})
                   : wk_convolve_by_taps(c, out, images, wk_as_images(c, weight, geometry->dims),
                                         bias, window);
    return is_done ? out : NULL;
}

/** A padding named "valid" adds none to that of the options. */
static wk_tensor *convolve(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                           wk_tensor *bias, wk_window_options options, const char *padding_name,
                           int64_t groups, wk_tensor *dest) {
    wk_geometry geometry;
    wk_tensor *images =
        wk_begin_convolution(c, &geometry, dims, input, weight, bias, options, groups);
    if (!images || !check_shapes(c, images, weight, bias, groups)) return NULL;
    geometry.out.sizes[1] = images->sizes[1] ? weight->sizes[0] : 0; // as in PyTorch
    if (!apply_padding(c, &geometry, images, padding_name)) return NULL;
    return wk_from_images(c, &geometry, compute(c, &geometry, images, weight, bias, dest),
                          input->dtype);
}

wk_tensor *wk_op_convolve(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                          wk_ints stride, wk_ints padding, wk_ints dilation, int64_t groups,
                          wk_tensor *dest) {
    const wk_window_options options = {&stride, &padding, &dilation, false};
    return convolve(c, dims, input, weight, bias, options, "valid", groups, dest);
}

wk_tensor *wk_op_convolve_by_padding_name(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                                          wk_tensor *bias, wk_ints stride, const char *padding,
                                          wk_ints dilation, int64_t groups, wk_tensor *dest) {
    const wk_window_options options = {&stride, NULL, &dilation, false};
    return convolve(c, dims, input, weight, bias, options, padding, groups, dest);
}

wk_tensor *wk_convolve_images(wk_ctx *c, wk_tensor *images, wk_tensor *weight,
                              const wk_window *window, int64_t groups) {
    const wk_window_axis *d = &window->axes[WK_AXIS_D], *h = d + 1, *w = d + 2;
    return wk_conv3d(c, images, weight, WK_STRIDE(d->stride, h->stride, w->stride),
                     WK_PADDING(d->padding, h->padding, w->padding),
                     WK_DILATION(d->dilation, h->dilation, w->dilation), WK_GROUPS(groups));
}
