/** The derivatives of softmax and of the norms. For x' = (x - mean) scale, and g the gradient of
 *  that, the gradient of x is scale (g - mean(g) - x' mean(g x')). */
#include "autograd/derivatives/derivatives.h"

#include <math.h>
#include <wick/capture.h>

wk_tensor *wk_softmax_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *result, int64_t dim) {
    wk_tensor *terms = wk_mul(c, wk_widened(c, grad), result);
    wk_tensor *total = wk_sum(c, terms, WK_DIM(dim), WK_KEEPDIM);
    return wk_addcmul(c, terms, result, total, WK_VALUE(-1), wk_reusing(c, terms));
}

wk_tensor *wk_log_softmax_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *result, int64_t dim) {
    wk_tensor *total =
        wk_sum(c, grad, WK_DIM(dim), WK_KEEPDIM, WK_DTYPE(wk_compute_dtype(grad->dtype)));
    return wk_log_softmax_gradient(c, grad, result, total);
}

wk_tensor *wk_log_softmax_at_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *grad_logs,
                                      wk_tensor *logs, int64_t dim, wk_tensor *index) {
    if (grad_logs) {
        if (grad) grad_logs = wk_scatter_add(c, grad_logs, dim, index, grad);
        return grad_logs ? wk_log_softmax_backward(c, grad_logs, logs, dim) : NULL;
    }
    wk_tensor *shares = wk_log_softmax_gradient(c, wk_zeros_for(c, grad), logs, grad);
    return c->records ? wk_scatter_add(c, shares, dim, index, grad)
                      : wk_scatter_add_(c, shares, dim, index, grad);
}

static wk_over last_dims(wk_tensor *self, size_t count) {
    int64_t dims[WK_MAX_DIMS];
    for (size_t i = 0; i < count; i++) dims[i] = -1 - (int64_t)i;
    const wk_tensor_meta meta = wk_meta_of(self);
    return wk_over_dims(&meta, &(wk_ints){dims, count});
}

static wk_tensor *mean_of(wk_ctx *c, wk_tensor *self, const wk_over *over) {
    return wk_mean(c, self, WK_DIM_LIST(over->dims, over->dim_count), WK_KEEPDIM);
}

/** `standard` is x' and `scale` is as above, both conjugated. Overwrites `standard`. */
static void lines_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *standard, wk_tensor *scale,
                           wk_tensor *weight, bool centers, const wk_over *over,
                           wk_step_operand *to_self, wk_step_operand *to_weight) {
    wk_tensor *terms = wk_mul(c, grad, standard);
    if (wk_wants(to_weight)) // it may have the terms' own shape, and they are overwritten
        wk_give(c, to_weight, over->count == wk_numel(terms) ? wk_clone(c, terms) : terms);
    if (!wk_wants(to_self)) return;
    weight = wk_conjugated(c, weight);
    if (weight) terms = wk_mul(c, terms, weight, wk_reusing(c, terms));
    wk_tensor *along = mean_of(c, terms, over);
    grad = wk_widened(c, grad);
    if (weight) grad = wk_mul(c, grad, weight, wk_reusing(c, terms));
    wk_tensor *sum = wk_addcmul(c, grad, standard, along, WK_VALUE(-1), wk_reusing(c, standard));
    if (centers) sum = wk_sub(c, sum, mean_of(c, grad, over), wk_reusing(c, sum));
    wk_give(c, to_self, wk_mul(c, sum, scale, wk_reusing(c, sum)));
}

/** If there are no elements, gives zeros to every input and returns true. */
static bool gives_zeros(wk_ctx *c, wk_tensor *grad, wk_step_operand *const *inputs, size_t count) {
    for (size_t i = 0; i < count && !wk_tensor_numel(grad); i++)
        wk_give(c, inputs[i], wk_zeros_for(c, grad));
    return !wk_tensor_numel(grad);
}

/** By the back end's kernel, if it has one and this pass is not recorded. False if not. */
static bool tries_kernel(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *weight,
                         wk_normalize_problem of, wk_step_operand *to_self,
                         wk_step_operand *to_weight) {
    enum { MAX_PARTS = 256, MIN_LINES_IN_PART = 16 };
    if (!wk_has_primitive(self, WK_PRIMITIVE_NORMALIZE_BACKWARD) || c->records ||
        wk_dtype_is_complex(self->dtype))
        return false;
    const wk_dtype wide = wk_compute_dtype(self->dtype);
    of.lines = wk_tensor_numel(self) / of.length;
    const int64_t part = wk_imax(wk_divide_up(of.lines, MAX_PARTS), MIN_LINES_IN_PART);
    wk_tensor *result = wk_new_empty(c, self, self->sizes, (size_t)self->ndim);
    wk_tensor *sums = weight
                          ? wk_new_zeros(c, self, WK_LIST(wk_divide_up(of.lines, part), of.length),
                                         WK_DTYPE(wide))
                          : NULL;
    const wk_tensor *operands[] = {result, wk_dense_in(c, self, self->dtype),
                                   wk_dense_in(c, weight, wide), wk_dense_in(c, grad, self->dtype),
                                   sums};
    if (!wk_ready(c)) return true;
    of.lines_in_part = part;
    wk_problem_init(&of.base, WK_PRIMITIVE_NORMALIZE_BACKWARD, operands, WK_COUNT_OF(operands));
    wk_run_problem(c, &of.base);
    wk_give(c, to_self, result);
    if (wk_wants(to_weight))
        wk_give(c, to_weight, wk_reshape_as(c, wk_sum(c, sums, WK_DIM(0)), weight));
    return true;
}

void wk_layer_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_ints shape,
                            wk_tensor *weight, double eps, wk_step_operand *to_self,
                            wk_step_operand *to_weight) {
    if (gives_zeros(c, grad, WK_COUNTED_(wk_step_operand *, to_self, to_weight))) return;
    const wk_over over = last_dims(self, shape.count);
    const wk_normalize_problem of = {.centers = true, .eps = eps, .length = over.count};
    if (tries_kernel(c, grad, self, weight, of, to_self, to_weight)) return;
    self = wk_widened(c, self);
    wk_tensor *spread =
        wk_std(c, self, WK_DIM_LIST(over.dims, over.dim_count), WK_CORRECTION(0), WK_KEEPDIM);
    lines_backward(c, grad, wk_layer_norm(c, self, shape.items, shape.count, WK_EPS(eps)),
                   wk_inverse_spread(c, spread, eps), weight, true, &over, to_self, to_weight);
}

void wk_rms_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_ints shape,
                          wk_tensor *weight, const double *eps, wk_step_operand *to_self,
                          wk_step_operand *to_weight) {
    if (gives_zeros(c, grad, WK_COUNTED_(wk_step_operand *, to_self, to_weight))) return;
    const wk_over over = last_dims(self, shape.count);
    const double added = eps ? *eps : wk_usual_rms_eps(self->dtype);
    const wk_normalize_problem of = {.eps = added, .length = over.count};
    if (tries_kernel(c, grad, self, weight, of, to_self, to_weight)) return;
    const bool is_complex = wk_dtype_is_complex(self->dtype);
    self = wk_conjugated(c, wk_widened(c, self));
    wk_tensor *scale;
    if (is_complex) {
        scale = wk_rsqrt(c, wk_add(c, mean_of(c, wk_square(c, self), &over), wk_float(c, added)));
    } else {
        wk_tensor *norm =
            wk_vector_norm(c, self, WK_DIM_LIST(over.dims, over.dim_count), WK_KEEPDIM);
        scale = wk_inverse_spread(c, wk_div(c, norm, wk_float(c, sqrt((double)over.count))), added);
    }
    lines_backward(c, grad, wk_mul(c, self, scale), scale, weight, false, &over, to_self,
                   to_weight);
}

/** [batch, channels, ...] as [batch, groups, channels of one, positions]; for the batch's own
 *  statistics, each channel is a group. Passes NULL on. */
static wk_tensor *in_groups(wk_ctx *c, wk_tensor *self, int64_t groups) {
    if (!self) return NULL;
    const int64_t count = groups > 0 ? groups : self->sizes[1];
    return wk_reshape(c, self, WK_LIST(self->sizes[0], count, self->sizes[1] / count, -1));
}

static void give_by_channel(wk_ctx *c, wk_step_operand *input, wk_tensor *sums) {
    if (!wk_wants(input)) return;
    sums = wk_sum(c, sums, WK_DIM(0));
    wk_give(c, input, wk_reshape(c, sums, input->meta->sizes, (size_t)input->meta->ndim));
}

/** Each of these passes over the input is fused, and keeps only its result. */
typedef struct {
    wk_tensor *x, *grad, *mean, *result;
    const wk_arg *dims;
    wk_tensor *offset, *slope, *factor;
} channel_pass;

static void sum_products(wk_ctx *c, void *state) {
    channel_pass *p = state;
    const size_t mark = c->scope_count;
    wk_tensor *terms = wk_mul(c, p->grad, wk_sub(c, p->x, p->mean));
    p->result = wk_scope_drop_but(c, mark, (wk_sum)(c, terms, p->dims));
}

static void combine(wk_ctx *c, void *state) {
    channel_pass *p = state;
    const size_t mark = c->scope_count;
    wk_tensor *sum = wk_addcmul(c, p->offset, wk_sub(c, p->x, p->mean), p->slope);
    p->result = wk_scope_drop_but(c, mark, wk_addcmul(c, sum, p->grad, p->factor));
}

static wk_tensor *run_pass(wk_ctx *c, void (*function)(wk_ctx *, void *), channel_pass *p) {
    if (!p->x) return NULL;
    if (wk_is_worth_fusing(p->x))
        wk_run_deferred(c, function, p);
    else
        function(c, p);
    return wk_ready(c) ? p->result : NULL;
}

void wk_channel_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *mean,
                              wk_tensor *scale, wk_tensor *weight, int64_t groups, double eps,
                              wk_step_operand *to_self, wk_step_operand *to_weight,
                              wk_step_operand *to_bias) {
    if (gives_zeros(c, grad, WK_COUNTED_(wk_step_operand *, to_self, to_weight, to_bias))) return;
    wk_tensor *x = in_groups(c, wk_widened(c, self), groups);
    const wk_memory_format format = wk_format_to_keep(self);
    if (format != wk_format_to_keep(grad)) grad = wk_contiguous(c, grad, WK_MEMORY_FORMAT(format));
    grad = in_groups(c, wk_widened(c, grad), groups);
    if (!wk_ready(c)) return;
    const int64_t measured[] = {groups > 0 ? 2 : 0, 3};
    if (c->records && groups >= 0) { // the statistics that were saved have no history
        wk_tensor *spread =
            wk_std_mean(c, x, &mean, WK_DIM_LIST(measured, 2), WK_CORRECTION(0), WK_KEEPDIM);
        scale = wk_inverse_spread(c, spread, eps);
    } else {
        mean = in_groups(c, mean, groups);
        scale = in_groups(c, scale, groups);
    }

    // Sums by channel come first, so that the weight touches nothing as large as the input.
    const wk_arg by_channel[] = {groups > 0 ? WK_DIM(3) : WK_DIM(0, 3), WK_KEEPDIM, WK_END};
    channel_pass pass = {.x = x, .grad = grad, .mean = mean, .dims = by_channel};
    wk_tensor *sums[] = {(wk_sum)(c, grad, by_channel),
                         wk_mul(c, run_pass(c, sum_products, &pass), scale)};
    give_by_channel(c, to_bias, sums[0]);
    give_by_channel(c, to_weight, sums[1]);
    if (!wk_wants(to_self)) return;

    wk_tensor *factor = scale;
    if (weight)
        factor = wk_mul(c, scale, wk_reshape(c, weight, WK_LIST(1, x->sizes[1], x->sizes[2], 1)));
    if (groups < 0) {
        wk_give(c, to_self, wk_reshape_as(c, wk_mul(c, grad, factor), self));
        return;
    }
    wk_tensor *count = wk_int(c, -x->sizes[measured[0]] * x->sizes[3]);
    for (int i = 0; i < 2; i++)
        sums[i] = wk_div(c, wk_sum(c, wk_mul(c, sums[i], factor), WK_DIM(2), WK_KEEPDIM), count);
    // With a value for each channel, a channels-last pixel is one run of every operand.
    pass.offset = wk_contiguous(c, wk_expand_as(c, sums[0], scale));
    pass.slope = wk_mul(c, sums[1], scale);
    pass.factor = factor;
    wk_give(c, to_self, wk_reshape_as(c, run_pass(c, combine, &pass), self));
}
