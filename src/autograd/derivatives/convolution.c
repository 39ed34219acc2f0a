/** The derivatives of convolution and of its transpose. */
#include "ops/conv/convolution.h"

#include "autograd/derivatives/derivatives.h"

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

static wk_tensor *weight_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *input, wk_ints shape,
                                  wk_window window, int64_t groups) {
    if (!wk_tensor_numel(grad) || !wk_tensor_numel(input))
        return wk_add(c, nothing(c, grad), nothing(c, input));
    const int dims = (int)shape.count - WK_FIRST_SPATIAL_DIM;
    const int64_t sizes[] = {shape.items[0], shape.items[1], window.axes[WK_AXIS_D].taps,
                             window.axes[WK_AXIS_H].taps, window.axes[WK_AXIS_W].taps};
    grad = wk_as_images(c, grad, dims);
    input = wk_as_images(c, input, dims);
    wk_tensor *sums = wk_correlate(c, grad, input, sizes, &window, groups);
    return wk_reshape(c, sums, shape.items, shape.count);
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
