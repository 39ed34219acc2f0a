/** The gradients that core ATen has operators for. Those that are linear in an input differentiate
 *  the forward operator, which thereby checks their arguments too. */
#include "ops/aten/aten.h"
#include "ops/nn/nn.h"

#include <wick/autograd.h>

/** A recorded call of a forward operator, whether or not the caller records. */
typedef struct {
    bool was_enabled, creates_graph;
    wk_tensor *inputs[3];
    size_t count;
} forward_pass;

static forward_pass begin(wk_ctx *c, wk_tensor *const *arguments, size_t count) {
    forward_pass pass = {.was_enabled = wk_set_grad_enabled(c, true)};
    for (size_t i = 0; i < count; i++)
        pass.creates_graph |= pass.was_enabled && wk_requires_grad(arguments[i]);
    return pass;
}

/** What to pass to the forward operator for a tensor whose gradient is wanted. */
static wk_tensor *watch(wk_ctx *c, forward_pass *pass, wk_tensor *tensor) {
    const bool keeps_history = pass->creates_graph && wk_requires_grad(tensor);
    return pass->inputs[pass->count++] = keeps_history
                                             ? wk_view_as(c, tensor, tensor)
                                             : wk_set_requires_grad(c, wk_detach(c, tensor), true);
}

/** Writes the gradients of the watched tensors to `grads`, and returns the first. */
static wk_tensor *finish(wk_ctx *c, const forward_pass *pass, wk_tensor *output, wk_tensor *grad,
                         wk_tensor **grads) {
    const bool succeeds =
        wk_ready(c) && wk_gradients(c, &output, 1, pass->inputs, pass->count, grads,
                                    WK_GRAD_OUTPUTS(grad), WK_CREATE_GRAPH_IF(pass->creates_graph));
    wk_set_grad_enabled(c, pass->was_enabled);
    return succeeds ? grads[0] : NULL;
}

wk_tensor *wk_op_adaptive_avg_pool2d_backward(wk_ctx *c, wk_tensor *grad_output, wk_tensor *self) {
    if (grad_output->ndim < 2)
        return wk_fail(c, WK_ESHAPE, "the gradient, of shape %s, has no height and width",
                       wk_shape_text(grad_output).chars);
    forward_pass pass = begin(c, &grad_output, 1);
    const int64_t *size = grad_output->sizes + grad_output->ndim - 2;
    wk_tensor *output = wk_adaptive_avg_pool2d(c, watch(c, &pass, self), size, 2), *grad;
    return finish(c, &pass, output, grad_output, &grad);
}

wk_tensor *wk_op_avg_pool2d_backward(wk_ctx *c, wk_tensor *grad_output, wk_tensor *self,
                                     wk_ints kernel_size, wk_ints stride, wk_ints padding,
                                     bool ceil_mode, bool count_include_pad,
                                     const int64_t *divisor_override) {
    forward_pass pass = begin(c, &grad_output, 1);
    wk_tensor *output = wk_avg_pool2d(
        c, watch(c, &pass, self), kernel_size.items, kernel_size.count,
        WK_STRIDE_LIST(stride.items, stride.count), WK_PADDING_LIST(padding.items, padding.count),
        WK_CEIL_MODE_IF(ceil_mode), WK_COUNT_INCLUDE_PAD_IF(count_include_pad),
        divisor_override ? WK_DIVISOR_OVERRIDE(*divisor_override) : WK_END);
    wk_tensor *grad;
    return finish(c, &pass, output, grad_output, &grad);
}

wk_tensor *wk_op_max_pool2d_backward(wk_ctx *c, wk_tensor *grad_output, wk_tensor *self,
                                     wk_tensor *indices) {
    wk_tensor *positions = wk_flatten(c, indices, WK_START_DIM(-2));
    // A window that holds only padding has the index -1.
    wk_tensor *grads = wk_masked_fill(c, wk_flatten(c, grad_output, WK_START_DIM(-2)),
                                      wk_lt(c, positions, wk_int(c, 0)), wk_int(c, 0));
    wk_tensor *zeros =
        wk_flatten(c, wk_new_zeros(c, self, self->sizes, (size_t)self->ndim), WK_START_DIM(-2));
    return wk_view_as(c, wk_scatter_add_(c, zeros, -1, wk_relu(c, positions), grads), self);
}

wk_tensor *wk_op_embedding_dense_backward(wk_ctx *c, wk_tensor *grad_output, wk_tensor *indices,
                                          int64_t num_weights, int64_t padding_idx,
                                          bool scale_grad_by_freq) {
    const int64_t width = grad_output->ndim ? grad_output->sizes[grad_output->ndim - 1] : 1;
    forward_pass pass = begin(c, &grad_output, 1);
    wk_tensor *weight = watch(c, &pass, wk_new_zeros(c, grad_output, WK_LIST(num_weights, width)));
    wk_tensor *output = wk_op_embedding_rows(c, weight, indices, padding_idx, scale_grad_by_freq);
    wk_tensor *grad;
    return finish(c, &pass, output, grad_output, &grad);
}

static bool check_mask(wk_ctx *c, wk_ints output_mask) {
    if (output_mask.count == 3) return true;
    return wk_fail(c, WK_EVALUE, "output_mask needs 3 flags, not %zu", output_mask.count);
}

wk_tensor *wk_op_convolution_backward(wk_ctx *c, wk_tensor *grad_output, wk_tensor *input,
                                      wk_tensor *weight, wk_ints stride, wk_ints padding,
                                      wk_ints dilation, bool transposed, wk_ints output_padding,
                                      int64_t groups, wk_ints output_mask, wk_tensor **grad_weight,
                                      wk_tensor **grad_bias) {
    if (!check_mask(c, output_mask)) return NULL;
    const int64_t channels = grad_output->ndim > 1 ? grad_output->sizes[1] : 0;
    wk_tensor *operands[] = {input, weight, wk_new_zeros(c, weight, WK_LIST(channels))};
    forward_pass pass = begin(c, WK_TENSORS(grad_output, input, weight));
    const bool wants_none = !(output_mask.items[0] || output_mask.items[1]);
    for (int i = 0; i < 3; i++)
        if (output_mask.items[i] || (i == 2 && wants_none))
            operands[i] = watch(c, &pass, operands[i]);
    wk_tensor *grads[3], *results[3], *output = NULL;
    if (wk_ready(c))
        output = wk_op_convolution(c, operands[0], operands[1], operands[2], stride, padding,
                                   dilation, transposed, output_padding, groups);
    if (!finish(c, &pass, output, grad_output, grads)) return NULL;
    for (int i = 0, found = 0; i < 3; i++)
        results[i] = output_mask.items[i] ? grads[found++] : wk_new_empty(c, input, WK_LIST(0));
    *grad_weight = results[1];
    *grad_bias = results[2];
    return results[0];
}

/** The input's gradient, for a norm over `dims`. Sets `standardized` to (input - mean) * rstd. */
static wk_tensor *norm_input_gradient(wk_ctx *c, wk_tensor *grad, wk_tensor *input, wk_tensor *mean,
                                      wk_tensor *rstd, wk_tensor *weight, wk_ints dims,
                                      wk_tensor **standardized) {
    const wk_arg over = WK_DIM_LIST(dims.items, dims.count);
    wk_tensor *x = *standardized = wk_mul(c, wk_sub(c, wk_widened(c, input), mean), rstd);
    if (weight) grad = wk_mul(c, grad, weight);
    wk_tensor *along_x = wk_mul(c, x, wk_mean(c, wk_mul(c, grad, x), over, WK_KEEPDIM));
    wk_tensor *centered = wk_sub(c, grad, wk_mean(c, grad, over, WK_KEEPDIM));
    return wk_mul(c, wk_sub(c, centered, along_x), rstd);
}

wk_tensor *wk_op_native_layer_norm_backward(wk_ctx *c, wk_tensor *grad_out, wk_tensor *input,
                                            wk_ints normalized_shape, wk_tensor *mean,
                                            wk_tensor *rstd, wk_tensor *weight,
                                            wk_tensor **grad_weight, wk_tensor **grad_bias) {
    const size_t count = normalized_shape.count;
    if (!count || count > (size_t)input->ndim)
        return wk_fail(c, WK_ESHAPE, "normalized_shape %s does not suit shape %s",
                       wk_ints_text(normalized_shape.items, count).chars,
                       wk_shape_text(input).chars);
    wk_tensor *grad = wk_widened(c, grad_out), *x;
    wk_tensor *result =
        norm_input_gradient(c, grad, input, mean, rstd, weight, wk_last_dims(count), &x);

    wk_tensor *terms[] = {wk_mul(c, grad, x), grad}, **sums[] = {grad_weight, grad_bias};
    const int outer = input->ndim - (int)count;
    for (int i = 0; i < 2; i++) {
        wk_tensor *rows =
            outer ? wk_flatten(c, terms[i], WK_END_DIM(outer - 1)) : wk_unsqueeze(c, terms[i], 0);
        *sums[i] = wk_type_as(c, wk_sum(c, rows, WK_DIM(0)), weight ? weight : input);
    }
    return wk_type_as(c, result, input);
}

wk_tensor *wk_op_native_group_norm_backward(wk_ctx *c, wk_tensor *grad_out, wk_tensor *input,
                                            wk_tensor *mean, wk_tensor *rstd, wk_tensor *weight,
                                            int64_t batch, int64_t channels, int64_t positions,
                                            int64_t group, wk_tensor **grad_weight,
                                            wk_tensor **grad_bias) {
    if (group <= 0) return wk_fail(c, WK_EVALUE, "group must be positive, not %" PRId64, group);
    const int64_t sizes[] = {batch, group, channels / group, positions};
    wk_tensor *grad = wk_reshape(c, wk_widened(c, grad_out), sizes, 4), *x;
    wk_tensor *result = norm_input_gradient(
        c, grad, wk_reshape(c, input, sizes, 4), wk_reshape(c, mean, WK_LIST(batch, group, 1, 1)),
        wk_reshape(c, rstd, WK_LIST(batch, group, 1, 1)),
        weight ? wk_reshape(c, weight, WK_LIST(group, sizes[2], 1)) : NULL, wk_last_dims(2), &x);

    wk_tensor *terms[] = {wk_mul(c, grad, x), grad}, **sums[] = {grad_weight, grad_bias};
    for (int i = 0; i < 2; i++)
        *sums[i] = wk_type_as(c, wk_flatten(c, wk_sum(c, terms[i], WK_DIM(0, 3))),
                              weight ? weight : input);
    return wk_type_as(c, wk_reshape_as(c, result, input), input);
}
