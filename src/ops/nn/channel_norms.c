/** The norms of tensors of shape [batch, channels, ...]: batch_norm, group_norm and instance_norm.
 */
#include "ops/nn/nn.h"

#include <math.h>
#include <wick/ops.h>

enum { MIN_FUSED_LENGTH = 4 }; // shorter lines are faster in the pointwise kernel

static bool check_input(wk_ctx *c, const wk_tensor *self) {
    if (self->ndim >= 2) return wk_check_floating(c, self->dtype);
    return wk_fail(c, WK_ESHAPE, "needs an input of shape [batch, channels, ...], not %s",
                   wk_shape_text(self).chars);
}

static bool check_per_channel(wk_ctx *c, const wk_tensor *self, const wk_tensor *parameter,
                              const char *name) {
    if (parameter && wk_tensor_numel(parameter) != self->sizes[1])
        return wk_fail(c, WK_ESHAPE,
                       "%s, of shape %s, must have an element for each of %" PRId64 " channels",
                       name, wk_shape_text(parameter).chars, self->sizes[1]);
    return wk_check_norm_parameter_dtype(c, self, parameter, name);
}

static bool check_running(wk_ctx *c, const wk_tensor *self, const wk_tensor *mean,
                          const wk_tensor *var) {
    if (!mean != !var)
        return wk_fail(c, WK_EARGUMENT, "needs both running_mean and running_var, or neither");
    return check_per_channel(c, self, mean, "running_mean") &&
           check_per_channel(c, self, var, "running_var");
}

/** Values for each channel, or each sample's, as a widened tensor that broadcasts to the input.
 *  Passes NULL on. */
static wk_tensor *by_channel(wk_ctx *c, const wk_tensor *self, wk_tensor *values) {
    if (!values) return NULL;
    int64_t sizes[WK_MAX_DIMS] = {-1, self->sizes[1]};
    for (int d = 2; d < self->ndim; d++) sizes[d] = 1;
    return wk_reshape(c, wk_widened(c, values), sizes, (size_t)self->ndim);
}

static wk_tensor *new_result(wk_ctx *c, const wk_tensor *self) {
    return wk_new_like(c, self, wk_backend_of(self), self->dtype, wk_format_to_keep(self));
}

wk_tensor *wk_op_standardize_channels(wk_ctx *c, wk_tensor *self, wk_tensor *mean, wk_tensor *scale,
                                      wk_tensor *weight, wk_tensor *bias, WK_UNUSED int64_t groups,
                                      WK_UNUSED double eps) {
    if (!wk_tensor_numel(self)) return new_result(c, self);
    if (weight) scale = wk_mul(c, scale, by_channel(c, self, weight));
    bias = bias ? by_channel(c, self, bias) : wk_float(c, 0);
    wk_tensor *result = new_result(c, self);
    if (!wk_ready(c)) return NULL;

    int64_t length = wk_product(self->sizes + 2, self->ndim - 2);
    if (!wk_has_primitive(self, WK_PRIMITIVE_STANDARDIZE) || length < MIN_FUSED_LENGTH ||
        !wk_is_row_major(self))
        return wk_apply(c, &wk_kernel_standardize, (wk_tensor *[]){self, mean, scale, bias},
                        result);
    wk_dtype dtype = wk_compute_dtype(self->dtype);
    const wk_tensor *operands[] = {result, self, wk_dense_in(c, scale, dtype),
                                   wk_dense_in(c, bias, dtype), wk_dense_in(c, mean, dtype)};
    if (!wk_ready(c)) return NULL;
    wk_standardize_problem problem = {.lines = self->sizes[0] * self->sizes[1],
                                      .length = length,
                                      .mean_count = wk_tensor_numel(mean),
                                      .weight_count = wk_tensor_numel(scale),
                                      .bias_count = wk_tensor_numel(bias)};
    wk_problem_init(&problem.base, WK_PRIMITIVE_STANDARDIZE, operands, WK_COUNT_OF(operands));
    return wk_run_problem(c, &problem.base) ? result : NULL;
}

enum { GIVEN_STATISTICS = -1, BATCH_STATISTICS = 0 }; // special values of `groups`

/** Applies the statistics through an internal row, which carries the norms' derivative. An empty
 *  input has no statistics, and stands in for them. */
static wk_tensor *standardize(wk_ctx *c, wk_tensor *self, wk_tensor *mean, wk_tensor *scale,
                              wk_tensor *weight, wk_tensor *bias, int64_t groups, double eps) {
    if (!wk_tensor_numel(self))
        return wk_standardize_channels(c, self, self, self, weight, bias, groups, eps);
    return wk_standardize_channels(c, self, by_channel(c, self, mean), by_channel(c, self, scale),
                                   weight, bias, groups, eps);
}

/** Returns the standard deviation, in the compute dtype. */
static wk_tensor *measure(wk_ctx *c, wk_tensor *self, wk_reduced over, wk_tensor **mean) {
    wk_dtype dtype = wk_compute_dtype(self->dtype);
    *mean = NULL;
    return wk_reduce(c, self, over, (wk_reduce_request){WK_REDUCE_STD, {dtype, dtype}, 0, {NULL}},
                     mean);
}

/** Moves both running statistics towards the batch's, or neither. */
static bool update(wk_ctx *c, wk_tensor *const *running, wk_tensor *const *batch, double momentum) {
    wk_tensor *moved[2];
    for (int i = 0; i < 2; i++) {
        moved[i] = wk_mul(c, wk_widened(c, running[i]), wk_float(c, 1 - momentum));
        wk_add_(c, moved[i], wk_reshape_as(c, batch[i], running[i]), WK_ALPHA(momentum));
    }
    return wk_ready(c) && wk_deliver(c, moved, running, 2);
}

wk_tensor *wk_op_batch_norm(wk_ctx *c, wk_tensor *self, wk_tensor *running_mean,
                            wk_tensor *running_var, wk_tensor *weight, wk_tensor *bias,
                            bool training, double momentum, double eps) {
    if (self->ndim == 1 && !self->sizes[0]) // PyTorch accepts a shape of [0]
        return standardize(c, self, NULL, NULL, weight, bias, GIVEN_STATISTICS, eps);
    if (!check_input(c, self)) return NULL;
    wk_reduced over = wk_dims_between(self, 2, self->ndim);
    over.dims |= 1;
    over.count *= self->sizes[0];
    if (training && over.count == 1)
        return wk_fail(c, WK_EARGUMENT,
                       "training needs more than one value for each channel, and shape %s has one",
                       wk_shape_text(self).chars);
    if (training ? eps <= 0 : eps < 0)
        return wk_fail(c, WK_EARGUMENT, "eps must be positive, or 0 outside training, not %g", eps);
    if (!training && !(running_mean && running_var))
        return wk_fail(c, WK_EVALUE, "needs running_mean and running_var outside training");
    if (!check_running(c, self, running_mean, running_var) ||
        !check_per_channel(c, self, weight, "the weight") ||
        !check_per_channel(c, self, bias, "the bias"))
        return NULL;
    if (!wk_tensor_numel(self))
        return standardize(c, self, NULL, NULL, weight, bias, GIVEN_STATISTICS, eps);

    if (!training) {
        wk_tensor *scale = wk_rsqrt_(c, wk_add(c, wk_widened(c, running_var), wk_float(c, eps)));
        return standardize(c, self, running_mean, scale, weight, bias, GIVEN_STATISTICS, eps);
    }
    wk_tensor *plain = wk_op_detach(c, self), *mean;
    if (!plain) return NULL;
    wk_tensor *spread = measure(c, plain, over, &mean);
    wk_tensor *result = standardize(c, self, mean, wk_inverse_spread(c, spread, eps), weight, bias,
                                    BATCH_STATISTICS, eps);
    if (!running_mean || !result) return result;
    double correction = (double)over.count / (double)(over.count - 1);
    wk_tensor *batch[] = {mean, wk_mul_(c, wk_square(c, spread), wk_float(c, correction))};
    return update(c, (wk_tensor *[]){running_mean, running_var}, batch, momentum) ? result : NULL;
}

/** For [batch, groups, channels, positions] with the channels innermost. A group is then scattered
 *  in short runs, so whole rows are measured by channel, and a group's channels are combined. */
static wk_tensor *measure_across_channels(wk_ctx *c, wk_tensor *groups, wk_tensor **mean) {
    wk_tensor *means, *spreads = measure(c, groups, wk_dims_between(groups, 3, 4), &means);
    if (!spreads) return NULL;
    wk_reduced channels = wk_dims_between(spreads, 2, 3);
    wk_tensor *between = measure(c, means, channels, mean);
    wk_tensor *within = wk_reduce_to(c, spreads, channels, WK_REDUCE_NORM_2, spreads->dtype);
    return wk_hypot_(c, between, wk_div_(c, within, wk_float(c, sqrt((double)channels.count))));
}

wk_tensor *wk_op_group_norm(wk_ctx *c, wk_tensor *self, int64_t num_groups, wk_tensor *weight,
                            wk_tensor *bias, double eps) {
    if (!check_input(c, self)) return NULL;
    if (num_groups <= 0 || self->sizes[1] % num_groups)
        return wk_fail(c, WK_ESHAPE, "cannot divide %" PRId64 " channels into %" PRId64 " groups",
                       self->sizes[1], num_groups);
    if (!check_per_channel(c, self, weight, "the weight") ||
        !check_per_channel(c, self, bias, "the bias"))
        return NULL;
    if (!wk_tensor_numel(self))
        return standardize(c, self, NULL, NULL, weight, bias, num_groups, eps);

    int64_t sizes[] = {self->sizes[0], num_groups, self->sizes[1] / num_groups, -1};
    wk_tensor *groups = wk_reshape(c, wk_op_detach(c, self), sizes, 4);
    if (!groups) return NULL;
    wk_tensor *mean = NULL;
    wk_tensor *spread = wk_format_to_keep(self) == WK_CONTIGUOUS_FORMAT
                            ? measure(c, groups, wk_dims_between(groups, 2, 4), &mean)
                            : measure_across_channels(c, groups, &mean);
    return standardize(c, self, wk_expand(c, mean, sizes, 4),
                       wk_expand(c, wk_inverse_spread(c, spread, eps), sizes, 4), weight, bias,
                       num_groups, eps);
}

wk_tensor *wk_op_instance_norm(wk_ctx *c, wk_tensor *self, wk_tensor *running_mean,
                               wk_tensor *running_var, wk_tensor *weight, wk_tensor *bias,
                               bool use_input_stats, double momentum, double eps) {
    if (!check_input(c, self) || !(self = wk_contiguous(c, self))) return NULL;
    if (!use_input_stats)
        return wk_op_batch_norm(c, self, running_mean, running_var, weight, bias, false, momentum,
                                eps);
    const wk_reduced over = wk_dims_between(self, 2, self->ndim);
    if (over.count == 1)
        return wk_fail(
            c, WK_EARGUMENT,
            "needs more than one value for each channel of a sample, and shape %s has one",
            wk_shape_text(self).chars);
    if (!check_running(c, self, running_mean, running_var)) return NULL;
    wk_tensor *result = wk_op_group_norm(c, self, wk_imax(self->sizes[1], 1), weight, bias, eps);
    if (!result || !running_mean || !wk_tensor_numel(self)) return result;

    wk_tensor *plain = wk_op_detach(c, self), *means;
    if (!plain) return NULL;
    wk_tensor *variances = wk_square_(c, measure(c, plain, over, &means));
    const double correction = (double)over.count / (double)(over.count - 1);
    wk_tensor *batch[] = {wk_mean(c, means, WK_DIM(0)),
                          wk_mul_(c, wk_mean(c, variances, WK_DIM(0)), wk_float(c, correction))};
    return update(c, (wk_tensor *[]){running_mean, running_var}, batch, momentum) ? result : NULL;
}
