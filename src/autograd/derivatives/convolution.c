/** The derivatives of convolution. */
#include "autograd/derivatives/derivatives.h"
#include "ops/windows/windows.h"

enum {
    MAX_GATHERED = 1 << 18, // elements of the windows that are copied for one product
    MIN_PIXELS = 256,       // but a product this deep is worth its result's traffic
    MIN_INNER_CHANNELS = 8, // with fewer, rows of pixels make the longer runs to copy
    PRODUCTS_TO_CARRY = 64, // after which their sum moves to the total, lest it drift
};

static wk_window window_of(const int64_t *weight_sizes, int dims, wk_ints stride, wk_ints padding,
                           wk_ints dilation) {
    const wk_sweep across = {weight_sizes[dims + 1], stride.items[stride.count - 1],
                             padding.items[padding.count - 1], dilation.items[dilation.count - 1]};
    const wk_sweep down = {weight_sizes[2], stride.items[0], padding.items[0], dilation.items[0]};
    return (wk_window){dims == 2 ? down : (wk_sweep){1, 1, 0, 1}, across};
}

wk_tensor *wk_convolution_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                         wk_ints shape, wk_ints stride, wk_ints padding,
                                         wk_ints dilation, int64_t groups) {
    if (!wk_tensor_numel(grad) || !wk_count_in(shape)) return wk_zeros_for(c, grad);
    const int dims = weight->ndim - 2;
    const wk_window window = window_of(weight->sizes, dims, stride, padding, dilation);
    const int64_t height = dims == 2 ? shape.items[shape.count - 2] : 1;
    wk_tensor *result = wk_convolve_transposed(
        c, wk_as_images(c, grad, dims), wk_as_images(c, wk_conjugated(c, weight), dims), &window,
        groups, height, shape.items[shape.count - 1]);
    return wk_reshape(c, result, shape.items, shape.count);
}

wk_tensor *wk_transposed_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                        wk_ints shape, wk_ints stride, wk_ints padding,
                                        wk_ints dilation, int64_t groups) {
    const int dims = weight->ndim - 2;
    const wk_arg keywords[] = {
        WK_STRIDE_LIST(stride.items, stride.count), WK_PADDING_LIST(padding.items, padding.count),
        WK_DILATION_LIST(dilation.items, dilation.count), WK_GROUPS(groups), WK_END};
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    wk_tensor *result =
        (dims == 1 ? wk_conv1d : wk_conv2d)(c, grad, wk_conjugated(c, weight), keywords);
    // An output_padding of a whole stride makes room for more windows than there were.
    for (int d = (int)shape.count - dims; d < (int)shape.count; d++)
        result = wk_narrow(c, result, d, 0, shape.items[d]);
    return result;
}

/** Images with their padding, in the compute dtype, and with the channels inside or outside. */
static wk_tensor *padded(wk_ctx *c, wk_tensor *images, const wk_window *window,
                         bool channels_last) {
    if (!images) return NULL;
    const int64_t *sizes = images->sizes, top = window->down.padding, left = window->across.padding;
    wk_tensor *result =
        wk_empty(c, WK_LIST(sizes[0], sizes[1], sizes[2] + 2 * top, sizes[3] + 2 * left),
                 WK_DTYPE(wk_compute_dtype(images->dtype)), WK_DEVICE(wk_device_of(images)),
                 WK_MEMORY_FORMAT(channels_last ? WK_CHANNELS_LAST : WK_CONTIGUOUS_FORMAT));
    if (top || left) wk_zero_(c, result);
    return wk_assign_(
        c, result,
        WK_INDEX(WK_ELLIPSIS, WK_RANGE(top, top + sizes[2]), WK_RANGE(left, left + sizes[3])),
        wk_conjugated(c, images));
}

/** [groups, pixels, taps and channels]: the windows of the outputs that `grad` is of, which start
 *  at that row. The channels are inside the taps if they are inside the images. */
static wk_tensor *windows_of(wk_ctx *c, wk_tensor *images, const wk_tensor *grad, int64_t row,
                             const wk_window *window, int64_t groups, bool channels_last) {
    const int64_t *step = images->strides, channels = images->sizes[1] / groups;
    const wk_sweep *y = &window->down, *x = &window->across;
    wk_tensor *view = wk_as_strided(
        c, images,
        WK_LIST(groups, grad->sizes[0], grad->sizes[2], grad->sizes[3], y->taps, x->taps, channels),
        WK_LIST(channels * step[1], step[0], wk_scale_stride(step[2], y->stride),
                wk_scale_stride(step[3], x->stride), wk_scale_stride(step[2], y->dilation),
                wk_scale_stride(step[3], x->dilation), step[1]),
        WK_STORAGE_OFFSET(row * y->stride * step[2]));
    const int64_t depth = y->taps * x->taps * channels;
    if (channels_last) return wk_reshape(c, view, WK_LIST(groups, -1, depth));
    view = wk_permute(c, view, WK_LIST(0, 6, 4, 5, 1, 2, 3));
    return wk_mT(c, wk_reshape(c, view, WK_LIST(groups, depth, -1)));
}

/** A matrix product of the gradient and the input's windows, which are gathered a few at a time.
 *  `sizes` are those of a weight for images. */
static wk_tensor *correlate(wk_ctx *c, wk_tensor *grad, wk_tensor *input, const int64_t *sizes,
                            const wk_window *window, int64_t groups) {
    const int64_t outputs = sizes[0], depth = wk_product(sizes + 1, 3);
    const bool channels_last = sizes[1] >= MIN_INNER_CHANNELS;
    const int64_t batch = grad->sizes[0], height = grad->sizes[2];
    const int64_t pixels = wk_imax(MAX_GATHERED / depth / groups, MIN_PIXELS);
    const int64_t rows = wk_imax(pixels / grad->sizes[3], 1), samples = wk_imax(rows / height, 1);
    wk_tensor *sums = wk_new_zeros(c, grad, WK_LIST(groups, outputs / groups, depth),
                                   WK_DTYPE(wk_compute_dtype(grad->dtype)));
    const bool carries =
        wk_divide_up(batch, samples) * wk_divide_up(height, rows) > PRODUCTS_TO_CARRY;
    wk_tensor *totals = carries ? wk_zeros_like(c, sums) : NULL;
    for (int64_t n = 0, done = 0; n < batch && wk_ready(c); n += samples) {
        const size_t mark = c->scope_count;
        const wk_subscript some = WK_RANGE(n, n + samples);
        wk_tensor *images = padded(c, wk_index(c, input, &some, 1), window, channels_last);
        for (int64_t row = 0; row < height && wk_ready(c); row += rows) {
            wk_tensor *part = wk_index(c, grad, WK_INDEX(some, WK_ALL, WK_RANGE(row, row + rows)));
            if (!part) break;
            wk_tensor *windows = windows_of(c, images, part, row, window, groups, channels_last);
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
    return wk_reshape(c, sums, sizes, 4);
}

/** Gathered windows hold zeros for the padding, and a gradient that is not finite makes NaN of
 *  those. The sums that were spoilt are then taken tap by tap, which leaves the padding out. */
static wk_tensor *without_padding(wk_ctx *c, wk_tensor *sums, wk_tensor *grad, wk_tensor *input,
                                  const wk_window *window) {
    if (!(window->down.padding || window->across.padding) || !wk_may_hold_nan(c, sums)) return sums;
    wk_tensor *exact = wk_empty_like(c, sums);
    grad = wk_widened(c, grad);
    input = wk_conjugated(c, wk_widened(c, input));
    if (!wk_ready(c) || !wk_correlate_by_taps(c, grad, input, exact, window)) return NULL;
    return c->records ? exact : wk_where(c, wk_isnan(c, sums), exact, sums);
}

wk_tensor *wk_convolution_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                          wk_ints shape, wk_ints stride, wk_ints padding,
                                          wk_ints dilation, int64_t groups) {
    if (!wk_tensor_numel(grad) || !wk_tensor_numel(input)) return wk_zeros_for(c, grad);
    const int dims = (int)shape.count - 2;
    const wk_window window = window_of(shape.items, dims, stride, padding, dilation);
    const int64_t sizes[] = {shape.items[0], shape.items[1], window.down.taps, window.across.taps};
    grad = wk_as_images(c, grad, dims);
    input = wk_as_images(c, input, dims);
    if (!wk_ready(c)) return NULL;
    wk_tensor *sums = correlate(c, grad, input, sizes, &window, groups);
    return wk_reshape(c, without_padding(c, sums, grad, input, &window), shape.items, shape.count);
}

wk_tensor *wk_convolution_bias_backward(wk_ctx *c, wk_tensor *grad, int weight_ndim) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    return wk_sum(c, wk_as_images(c, grad, weight_ndim - 2), WK_DIM(0, 2, 3));
}
