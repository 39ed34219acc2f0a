/** Convolution in one and two dimensions. */
#include "ops/nn/nn.h"
#include "ops/windows/windows.h"

#include <string.h>
#include <wick/ops.h>

bool wk_check_convolution_dtypes(wk_ctx *c, const wk_tensor *input, const wk_tensor *weight,
                                 const wk_tensor *bias) {
    const wk_tensor *odd = bias && weight->dtype == input->dtype ? bias : weight;
    if (odd->dtype != input->dtype)
        return wk_fail(c, WK_EDTYPE, "the input is %s, but the %s is %s",
                       wk_dtype_name(input->dtype), odd == weight ? "weight" : "bias",
                       wk_dtype_name(odd->dtype));
    return input->dtype != WK_BOOL || wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
}

bool wk_check_taps(wk_ctx *c, int dims, const wk_tensor *weight) {
    if (weight->ndim != dims + 2)
        return wk_fail(c, WK_ESHAPE, "the weight must have %d dimensions, not shape %s", dims + 2,
                       wk_shape_text(weight).chars);
    for (int d = 2; d < weight->ndim; d++)
        if (weight->sizes[d] < 1 || weight->sizes[d] > INT32_MAX)
            return wk_fail(c, WK_ESHAPE, "the weight must have from 1 to %d taps, not shape %s",
                           INT32_MAX, wk_shape_text(weight).chars);
    return true;
}

static bool check_shapes(wk_ctx *c, int dims, const wk_tensor *images, const wk_tensor *weight,
                         const wk_tensor *bias, int64_t groups) {
    if (groups < 1) return wk_fail(c, WK_EVALUE, "groups must be positive, not %" PRId64, groups);
    if (!wk_check_taps(c, dims, weight)) return false;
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
    if (bias && !wk_has_sizes(bias, 1, &outputs))
        return wk_fail(c, WK_ESHAPE, "the bias must have shape [%" PRId64 "], not %s", outputs,
                       wk_shape_text(bias).chars);
    if (images->sizes[0] && channels && !wk_tensor_numel(images))
        return wk_fail(c, WK_ESHAPE, "only the input's batch and channels may be empty");
    return true;
}

static bool pad_to_same_size(wk_ctx *c, wk_sliding *sliding) {
    wk_sweep *sweeps[] = {&sliding->window.down, &sliding->window.across};
    for (size_t d = 0; d < WK_COUNT_OF(sweeps); d++) {
        if (sweeps[d]->stride != 1)
            return wk_fail(c, WK_EVALUE, "padding \"same\" needs a stride of 1, not %" PRId64,
                           sweeps[d]->stride);
        sweeps[d]->padding = (sweeps[d]->taps - 1) * sweeps[d]->dilation / 2;
    }
    return wk_shape_from(c, &(wk_shape){0}, sliding->out.sizes, 4);
}

static bool apply_padding(wk_ctx *c, wk_sliding *sliding, const wk_tensor *images,
                          const char *name) {
    if (!strcmp(name, "valid")) return wk_count_windows(c, sliding, images, false);
    if (!strcmp(name, "same")) return pad_to_same_size(c, sliding);
    return wk_fail(c, WK_EVALUE, "padding must be numbers, \"valid\" or \"same\", not %s",
                   wk_quote(name).chars);
}

/** Passes NULL on. */
static wk_tensor *row_major(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if (!self || !wk_ready(c)) return NULL;
    return wk_op_to(c, self, WK_NO_DEVICE, dtype, false, false, WK_CONTIGUOUS_FORMAT);
}

static wk_tensor *slide(wk_ctx *c, const wk_sliding *sliding, wk_tensor *images, wk_tensor *weight,
                        wk_tensor *bias) {
    const wk_dtype wide = wk_compute_dtype(images->dtype);
    wk_tensor *out = wk_new_images(c, sliding, images, wide);
    if (!out || !wk_tensor_numel(out)) return out;

    images = wk_dense_images(c, sliding, images, wide);
    weight = row_major(c, sliding->dims == 1 ? wk_op_unsqueeze(c, weight, 2) : weight, wide);
    bias = row_major(c, bias, wide);
    if (!wk_ready(c)) return NULL;
    const struct wk_windows_primitives *kernels = wk_window_kernels(images);
    bool is_done = kernels->convolve
                       ? kernels->convolve(c, out, images, weight, bias, &sliding->window)
                       : wk_convolve_by_taps(c, out, images, weight, bias, &sliding->window);
    return is_done ? out : NULL;
}

/** Waits for the device. May also be false of elements whose sum overflows. */
static bool is_finite(wk_ctx *c, wk_tensor *self) {
    wk_tensor *sum = wk_sum(c, wk_detach(c, self), WK_DTYPE(wk_compute_dtype(self->dtype)));
    return wk_item_int(c, wk_isfinite(c, sum));
}

/** A copy of a convolution's result, with a history that takes one tap at a time. */
static wk_tensor *recorded_by_taps(wk_ctx *c, const wk_sliding *sliding, wk_tensor *result,
                                   wk_tensor *input, wk_tensor *weight, wk_tensor *bias) {
    wk_tensor *sums = wk_new_images(c, sliding, input, wk_compute_dtype(input->dtype));
    input = wk_as_images(c, wk_widened(c, input), sliding->dims);
    weight = wk_as_images(c, wk_widened(c, weight), sliding->dims);
    if (!wk_ready(c) || !wk_convolve_by_taps(c, sums, input, weight, bias, &sliding->window))
        return NULL;
    // Empty sums tie both to the result even if every tap lies over the padding.
    wk_add_(c, sums, wk_sum(c, wk_narrow(c, input, 0, 0, 0)));
    wk_add_(c, sums, wk_sum(c, wk_narrow(c, weight, 0, 0, 0)));
    wk_tensor *copy = wk_copy_(c, wk_empty_like(c, result), wk_reshape_as(c, sums, result));
    return wk_copy_(c, wk_detach(c, copy), wk_detach(c, result)) ? copy : NULL;
}

/** A padding with a name is recorded as one of numbers. Where "same" needs one more element at the
 *  end than at the start, both get it, and the first output is left out. Its gradient of 0 would
 *  make NaN of an element that is not finite, so such a convolution is recorded by taps. */
static wk_tensor *convolve_by_numbers(wk_ctx *c, const wk_sliding *sliding, wk_tensor *input,
                                      wk_tensor *weight, wk_tensor *bias, bool is_same,
                                      int64_t groups) {
    const wk_sweep *y = &sliding->window.down, *x = &sliding->window.across;
    const int64_t top = is_same && (y->taps - 1) * y->dilation % 2;
    const int64_t left = is_same && (x->taps - 1) * x->dilation % 2;
    wk_tensor *result =
        sliding->dims == 1
            ? wk_conv1d(c, input, weight, WK_BIAS(bias), WK_STRIDE(x->stride),
                        WK_PADDING(x->padding + left), WK_DILATION(x->dilation), WK_GROUPS(groups))
            : wk_conv2d(c, input, weight, WK_BIAS(bias), WK_STRIDE(y->stride, x->stride),
                        WK_PADDING(y->padding + top, x->padding + left),
                        WK_DILATION(y->dilation, x->dilation), WK_GROUPS(groups));
    if (top) result = wk_narrow(c, result, -2, 1, sliding->out.sizes[2]);
    if (left) result = wk_narrow(c, result, -1, 1, sliding->out.sizes[3]);
    if (!result || !(top || left)) return result;
    if (!wk_tensor_numel(result) || (is_finite(c, input) && is_finite(c, weight)))
        return wk_clone(c, result);
    return recorded_by_taps(c, sliding, result, input, weight, bias);
}

/** A padding named "valid" adds none to that of the options. */
static wk_tensor *convolve(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                           wk_tensor *bias, wk_window_options options, const char *padding_name,
                           int64_t groups) {
    wk_sliding sliding;
    wk_tensor *images = wk_begin_sliding(c, &sliding, dims, input);
    if (!images || !check_shapes(c, dims, images, weight, bias, groups) ||
        !wk_check_convolution_dtypes(c, input, weight, bias))
        return NULL;
    if (wk_looks_channels_last(weight)) sliding.format = WK_CHANNELS_LAST;
    sliding.out.sizes[1] = images->sizes[1] ? weight->sizes[0] : 0; // as in PyTorch

    const int64_t taps[] = {dims == 2 ? weight->sizes[2] : 1, weight->sizes[dims + 1]};
    if (!wk_read_window(c, &sliding, taps, (int64_t[]){1, 1}, options) ||
        !apply_padding(c, &sliding, images, padding_name))
        return NULL;
    if (wk_is_recorded(c, input) || wk_is_recorded(c, weight) || wk_is_recorded(c, bias))
        return convolve_by_numbers(c, &sliding, input, weight, bias, !strcmp(padding_name, "same"),
                                   groups);
    return wk_end_sliding(c, &sliding, slide(c, &sliding, images, weight, bias), input->dtype);
}

wk_tensor *wk_op_conv1d(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                        wk_ints stride, wk_ints padding, wk_ints dilation, int64_t groups) {
    const wk_window_options options = {&stride, &padding, &dilation, false};
    return convolve(c, 1, input, weight, bias, options, "valid", groups);
}

wk_tensor *wk_op_conv1d_by_padding_name(wk_ctx *c, wk_tensor *input, wk_tensor *weight,
                                        wk_tensor *bias, wk_ints stride, const char *padding,
                                        wk_ints dilation, int64_t groups) {
    const wk_window_options options = {&stride, NULL, &dilation, false};
    return convolve(c, 1, input, weight, bias, options, padding, groups);
}

wk_tensor *wk_op_conv2d(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                        wk_ints stride, wk_ints padding, wk_ints dilation, int64_t groups) {
    const wk_window_options options = {&stride, &padding, &dilation, false};
    return convolve(c, 2, input, weight, bias, options, "valid", groups);
}

wk_tensor *wk_op_conv2d_by_padding_name(wk_ctx *c, wk_tensor *input, wk_tensor *weight,
                                        wk_tensor *bias, wk_ints stride, const char *padding,
                                        wk_ints dilation, int64_t groups) {
    const wk_window_options options = {&stride, NULL, &dilation, false};
    return convolve(c, 2, input, weight, bias, options, padding, groups);
}
