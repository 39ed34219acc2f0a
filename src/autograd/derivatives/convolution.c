/** The derivatives of convolution and of its transpose. */
#include "ops/conv/convolution.h"

#include "autograd/derivatives/derivatives.h"
#include "ops/conv/taps.h"

enum {
    MAX_GATHERED = 1 << 18, // elements of the windows that are copied for one product
    MIN_PIXELS = 256,       // in a product, which with fewer would mostly move its result
    MIN_INNER_CHANNELS = 8, // with fewer, rows of pixels make the longer runs to copy
    PRODUCTS_TO_CARRY = 64, // after which their sum moves to the total, lest it drift
};

/** Of a call that has been checked. */
static wk_window window_of(wk_ctx *c, wk_ints weight_shape, wk_ints stride, const wk_ints *padding,
                           const char *padding_name, wk_ints dilation) {
    wk_geometry geometry = {.dims = (int)weight_shape.count - WK_FIRST_SPATIAL_DIM};
    wk_read_window(c, &geometry, weight_shape.items + WK_FIRST_SPATIAL_DIM, NULL,
                   (wk_window_options){&stride, padding, &dilation, false});
    for (int a = 0; a < WK_SPATIAL_AXES && wk_is_text(padding_name, "same"); a++)
        geometry.window.axes[a].padding = wk_same_padding(&geometry.window.axes[a]);
    return geometry.window;
}

/** A gradient of zero. With an empty batch it can be differentiated again, as any other batch's. */
static wk_tensor *nothing(wk_ctx *c, wk_tensor *grad) {
    return wk_tensor_numel(grad) ? wk_zeros_for(c, grad) : wk_sum(c, grad);
}

static wk_tensor *input_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *weight, wk_ints shape,
                                 wk_window window, int64_t groups) {
    if (!wk_tensor_numel(grad) || !wk_count_in(shape)) return nothing(c, grad);
    const int dims = weight->ndim - WK_FIRST_SPATIAL_DIM;
    int64_t sizes[] = {1, 1, 1};
    for (int back = 1; back <= dims; back++)
        sizes[WK_SPATIAL_AXES - back] = shape.items[shape.count - (size_t)back];
    wk_tensor *result = wk_convolve_transposed(c, wk_as_images(c, grad, dims),
                                               wk_as_images(c, wk_conjugated(c, weight), dims),
                                               &window, groups, sizes);
    return wk_reshape(c, result, shape.items, shape.count);
}

/** Conjugated images in the compute dtype, with as much padding as the outputs read. */
static wk_tensor *padded(wk_ctx *c, wk_tensor *images, const wk_tensor *grad,
                         const wk_window *window, bool channels_last) {
    if (!images) return NULL;
    wk_shape shape = wk_shape_of(images);
    wk_subscript inside[1 + WK_SPATIAL_AXES] = {WK_ELLIPSIS};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        const int64_t length = wk_spatial_sizes(images)[a];
        const int64_t last = wk_position_of(axis, wk_spatial_sizes(grad)[a] - 1, axis->taps - 1);
        shape.sizes[WK_FIRST_SPATIAL_DIM + a] = axis->padding + wk_imax(length, last + 1);
        inside[1 + a] = WK_RANGE(axis->padding, axis->padding + length);
    }
    wk_tensor *result =
        wk_empty(c, shape.sizes, WK_IMAGE_DIMS, WK_DTYPE(wk_compute_dtype(images->dtype)),
                 WK_DEVICE(wk_device_of(images)),
                 WK_MEMORY_FORMAT(channels_last ? WK_CHANNELS_LAST_3D : WK_CONTIGUOUS_FORMAT));
    if (!wk_has_sizes(images, WK_IMAGE_DIMS, shape.sizes)) wk_zero_(c, result);
    return wk_assign_(c, result, inside, WK_COUNT_OF(inside), wk_conjugated(c, images));
}

/** [groups, pixels, taps and channels]: the windows of the outputs that `grad` is of, which start
 * at that plane and row. The channels are inside the taps if they are inside the images. */
static wk_tensor *windows_of(wk_ctx *c, wk_tensor *images, const wk_tensor *grad, int64_t plane,
                             int64_t row, const wk_window *window, int64_t groups,
                             bool channels_last) {
    enum {
        GROUPS,
        BATCH,
        OUTPUTS,
        TAPS = OUTPUTS + WK_SPATIAL_AXES,
        CHANNELS = TAPS + WK_SPATIAL_AXES
    };
    const int64_t channels = images->sizes[1] / groups, *step = images->strides;
    int64_t sizes[CHANNELS + 1] = {groups, grad->sizes[0], [CHANNELS] = channels};
    int64_t strides[CHANNELS + 1] = {channels * step[1], step[0], [CHANNELS] = step[1]};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        sizes[OUTPUTS + a] = wk_spatial_sizes(grad)[a];
        sizes[TAPS + a] = axis->taps;
        strides[OUTPUTS + a] = wk_scale_stride(step[WK_FIRST_SPATIAL_DIM + a], axis->stride);
        strides[TAPS + a] = wk_scale_stride(step[WK_FIRST_SPATIAL_DIM + a], axis->dilation);
    }
    const int64_t offset =
        plane * strides[OUTPUTS + WK_AXIS_D] + row * strides[OUTPUTS + WK_AXIS_H];
    wk_tensor *view = wk_as_strided(c, images, sizes, WK_COUNT_OF(sizes), strides,
                                    WK_COUNT_OF(strides), WK_STORAGE_OFFSET(offset));
    const int64_t terms = wk_tap_count(window) * channels;
    if (channels_last) return wk_reshape(c, view, WK_LIST(groups, -1, terms));
    view = wk_permute(c, view,
                      WK_LIST(GROUPS, CHANNELS, TAPS, TAPS + 1, TAPS + 2, BATCH, OUTPUTS,
                              OUTPUTS + 1, OUTPUTS + 2));
    return wk_mT(c, wk_reshape(c, view, WK_LIST(groups, terms, -1)));
}

/** A matrix product of the gradient and the input's windows, which are gathered a few at a time.
 *  `sizes` are those of the weight as images. */
static wk_tensor *correlate(wk_ctx *c, wk_tensor *grad, wk_tensor *input, const int64_t *sizes,
                            const wk_window *window, int64_t groups) {
    const int64_t outputs = sizes[0], terms = wk_product(sizes + 1, WK_IMAGE_DIMS - 1);
    const bool channels_last = sizes[1] >= MIN_INNER_CHANNELS;
    const int64_t batch = grad->sizes[0], *out = wk_spatial_sizes(grad);
    const int64_t depth = out[WK_AXIS_D], height = out[WK_AXIS_H];

    // Each product takes so many rows, planes and images.
    const int64_t pixels = wk_imax(MAX_GATHERED / terms / groups, MIN_PIXELS);
    const int64_t rows = wk_imax(pixels / out[WK_AXIS_W], 1), planes = wk_imax(rows / height, 1);
    const int64_t samples = wk_imax(planes / depth, 1);
    const int64_t bands = wk_divide_up(height, rows), parts = bands * wk_divide_up(depth, planes);

    wk_tensor *sums = wk_new_zeros(c, grad, WK_LIST(groups, outputs / groups, terms),
                                   WK_DTYPE(wk_compute_dtype(grad->dtype)));
    const bool carries = wk_divide_up(batch, samples) * parts > PRODUCTS_TO_CARRY;
    wk_tensor *totals = carries ? wk_zeros_like(c, sums) : NULL;
    for (int64_t n = 0, done = 0; n < batch && wk_ready(c); n += samples) {
        const size_t mark = c->scope_count;
        const wk_subscript some = WK_RANGE(n, n + samples);
        wk_tensor *images = padded(c, wk_index(c, input, &some, 1), grad, window, channels_last);
        for (int64_t i = 0; i < parts && wk_ready(c); i++) {
            const int64_t plane = i / bands * planes, row = i % bands * rows;
            wk_tensor *part = wk_index(
                c, grad,
                WK_INDEX(some, WK_ALL, WK_RANGE(plane, plane + planes), WK_RANGE(row, row + rows)));
            if (!part) break;
            wk_tensor *windows =
                windows_of(c, images, part, plane, row, window, groups, channels_last);
            part =
                wk_reshape(c, wk_transpose(c, part, 0, 1), WK_LIST(groups, outputs / groups, -1));
            wk_baddbmm_(c, sums, wk_widened(c, part), windows);
            if (carries && ++done % PRODUCTS_TO_CARRY == 0) wk_carry(c, totals, sums);
            wk_scope_drop_but(c, mark, images);
        }
        wk_scope_drop(c, mark);
    }
    if (carries) wk_add_(c, sums, totals);
    if (channels_last) sums = wk_mT(c, wk_view(c, sums, WK_LIST(outputs, -1, sizes[1])));
    return wk_reshape(c, sums, sizes, WK_IMAGE_DIMS);
}

static bool reads_padding(const wk_window *window, const wk_tensor *grad, const wk_tensor *input) {
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &window->axes[a];
        const int64_t last = wk_position_of(axis, wk_spatial_sizes(grad)[a] - 1, axis->taps - 1);
        if (axis->padding || last >= wk_spatial_sizes(input)[a]) return true;
    }
    return false;
}

/** Gathered windows hold zeros for the padding, and a gradient that is not finite makes NaN of
 *  those. The sums that were spoilt are then taken tap by tap, which leaves the padding out. */
static wk_tensor *without_padding(wk_ctx *c, wk_tensor *sums, wk_tensor *grad, wk_tensor *input,
                                  const wk_window *window) {
    if (!reads_padding(window, grad, input) || !wk_may_hold_nan(c, sums)) return sums;
    wk_tensor *exact = wk_empty_like(c, sums);
    grad = wk_widened(c, grad);
    input = wk_conjugated(c, wk_widened(c, input));
    if (!wk_ready(c) || !wk_correlate_by_taps(c, grad, input, exact, window)) return NULL;
    return c->records ? exact : wk_where(c, wk_isnan(c, sums), exact, sums);
}

static wk_tensor *weight_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *input, wk_ints shape,
                                  wk_window window, int64_t groups) {
    if (!wk_tensor_numel(grad) || !wk_tensor_numel(input))
        return wk_add(c, nothing(c, grad), nothing(c, input));
    const int dims = (int)shape.count - WK_FIRST_SPATIAL_DIM;
    const int64_t sizes[] = {shape.items[0], shape.items[1], window.axes[WK_AXIS_D].taps,
                             window.axes[WK_AXIS_H].taps, window.axes[WK_AXIS_W].taps};
    grad = wk_as_images(c, grad, dims);
    input = wk_as_images(c, input, dims);
    if (!wk_ready(c)) return NULL;
    wk_tensor *sums = correlate(c, grad, input, sizes, &window, groups);
    return wk_reshape(c, without_padding(c, sums, grad, input, &window), shape.items, shape.count);
}

wk_tensor *wk_convolution_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                         wk_ints shape, wk_ints stride, wk_ints padding,
                                         wk_ints dilation, int64_t groups) {
    return input_gradient(c, grad, weight, shape,
                          window_of(c, wk_sizes_of(weight), stride, &padding, NULL, dilation),
                          groups);
}

wk_tensor *wk_convolution_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                          wk_ints shape, wk_ints stride, wk_ints padding,
                                          wk_ints dilation, int64_t groups) {
    return weight_gradient(c, grad, input, shape,
                           window_of(c, shape, stride, &padding, NULL, dilation), groups);
}

wk_tensor *wk_named_padding_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                           wk_ints shape, wk_ints stride, const char *padding,
                                           wk_ints dilation, int64_t groups) {
    return input_gradient(c, grad, weight, shape,
                          window_of(c, wk_sizes_of(weight), stride, NULL, padding, dilation),
                          groups);
}

wk_tensor *wk_named_padding_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                            wk_ints shape, wk_ints stride, const char *padding,
                                            wk_ints dilation, int64_t groups) {
    return weight_gradient(c, grad, input, shape,
                           window_of(c, shape, stride, NULL, padding, dilation), groups);
}

wk_tensor *wk_transposed_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                        wk_ints shape, wk_ints stride, wk_ints padding,
                                        wk_ints dilation, int64_t groups) {
    if (!wk_tensor_numel(grad)) return nothing(c, grad);
    const int dims = weight->ndim - WK_FIRST_SPATIAL_DIM;
    const wk_window window = window_of(c, wk_sizes_of(weight), stride, &padding, NULL, dilation);
    wk_tensor *result =
        wk_convolve_images(c, wk_as_images(c, grad, dims),
                           wk_as_images(c, wk_conjugated(c, weight), dims), &window, groups);
    // An output_padding of a whole stride makes room for more windows than there were.
    for (int back = 1; back <= dims; back++)
        result = wk_narrow(c, result, -back, 0, shape.items[shape.count - (size_t)back]);
    return wk_reshape(c, result, shape.items, shape.count);
}

wk_tensor *wk_convolution_bias_backward(wk_ctx *c, wk_tensor *grad, int weight_ndim) {
    if (!wk_tensor_numel(grad)) return nothing(c, grad);
    return wk_sum(c, wk_as_images(c, grad, weight_ndim - WK_FIRST_SPATIAL_DIM), WK_DIM(0, 2, 3, 4));
}
