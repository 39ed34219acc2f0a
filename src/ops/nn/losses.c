/** The losses that compare an input with its target element by element. */
#include "ops/nn/losses.h"

#include "iter/promote.h"

#include <float.h>
#include <string.h>
#include <wick/ops.h>

static bool is_reduction(const char *name) {
    return !strcmp(name, "none") || !strcmp(name, "mean") || !strcmp(name, "sum");
}

bool wk_check_reduction(wk_ctx *c, const char *reduction) {
    if (is_reduction(reduction)) return true;
    return wk_fail(c, WK_EARGUMENT, "reduction must be 'none', 'mean' or 'sum', not %s",
                   wk_quote(reduction).chars);
}

const char *wk_reduction_by_flags(wk_ctx *c, const bool *size_average, const bool *reduce,
                                  const char *reduction) {
    if (!size_average && !reduce) return reduction;
    reduction = reduce && !*reduce ? "none" : size_average && !*size_average ? "sum" : "mean";
    wk_warn(c, "size_average and reduce are deprecated; pass reduction='%s'", reduction);
    return reduction;
}

wk_tensor *wk_reduce_losses(wk_ctx *c, wk_tensor *losses, wk_tensor *weights, const char *reduction,
                            wk_dtype dtype) {
    if (!strcmp(reduction, "sum"))
        losses = wk_sum(c, losses);
    else if (!strcmp(reduction, "mean"))
        losses = weights ? wk_div_(c, wk_sum(c, losses), wk_sum(c, weights)) : wk_mean(c, losses);
    return wk_to_dtype(c, losses, dtype);
}

static bool check_input_shape(wk_ctx *c, const wk_tensor *self, const wk_tensor *other,
                              const char *name) {
    if (!other || wk_has_sizes(other, self->ndim, self->sizes)) return true;
    return wk_fail(c, WK_EARGUMENT, "%s must be of the input's shape %s, not %s", name,
                   wk_shape_text(self).chars, wk_shape_text(other).chars);
}

static void warn_if_broadcast(wk_ctx *c, const wk_tensor *self, const wk_tensor *target) {
    if (wk_has_sizes(target, self->ndim, self->sizes)) return;
    wk_warn(c, "a target of shape %s is broadcast with an input of shape %s, which is rarely meant",
            wk_shape_text(target).chars, wk_shape_text(self).chars);
}

/** Weights the losses. A weight of 0 gives 0 even for an infinite or NaN loss. Passes NULL losses
 *  on. */
static wk_tensor *weigh(wk_ctx *c, wk_tensor *losses, wk_tensor *weight) {
    if (!losses || !weight) return losses;
    if (!wk_broadcasts_to(weight, losses->ndim, losses->sizes))
        return wk_fail(c, WK_ESHAPE, "the weight, of shape %s, does not broadcast to shape %s",
                       wk_shape_text(weight).chars, wk_shape_text(losses).chars);
    return wk_weighted(c, losses, weight);
}

static wk_tensor *distance(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                           wk_tensor *weight, bool squares) {
    if (!wk_check_reduction(c, reduction) || !check_input_shape(c, self, weight, "the weight"))
        return NULL;
    wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, target, weight}, weight ? 3 : 2);
    if (!dtype || (squares && !wk_check_floating(c, dtype))) return NULL;
    warn_if_broadcast(c, self, target);

    self = wk_to_dtype(c, self, wk_compute_dtype(dtype));
    target = wk_to_dtype(c, target, wk_compute_dtype(dtype));
    wk_tensor *losses =
        squares ? wk_squared_error(c, self, target) : wk_abs(c, wk_sub(c, self, target));
    weight = wk_widened(c, weight);
    losses = weigh(c, losses, weight);
    return wk_reduce_losses(c, losses, weight, reduction, wk_part_dtype(dtype));
}

wk_tensor *wk_op_mse_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                          wk_tensor *weight) {
    return distance(c, self, target, reduction, weight, true);
}

wk_tensor *wk_op_l1_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                         wk_tensor *weight) {
    return distance(c, self, target, reduction, weight, false);
}

wk_tensor *wk_op_huber_terms(wk_ctx *c, wk_tensor *self, double delta, double divisor) {
    wk_tensor *slopes = wk_clamp(c, self, WK_MIN(-delta), WK_MAX(delta));
    wk_tensor *terms = wk_sub(c, self, slopes, WK_ALPHA(0.5));
    return wk_mul_(c, terms, divisor == 1 ? slopes : wk_div_(c, slopes, wk_float(c, divisor)));
}

static wk_tensor *huber(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                        double delta, double divisor, wk_tensor *weight, wk_dtype dtype) {
    const wk_dtype wide = wk_compute_dtype(wk_common_dtype(c, (wk_tensor *[]){self, target}, 2));
    if (!wk_ready(c) || !wk_check_reduction(c, reduction) || !wk_check_floating(c, wide) ||
        !wk_check_floating(c, dtype))
        return NULL;
    warn_if_broadcast(c, self, target);
    self = wk_to_dtype(c, self, wide);
    target = wk_to_dtype(c, target, wide);
    wk_tensor *losses = wk_huber_terms(c, wk_sub(c, self, target), delta, divisor);
    losses = weigh(c, losses, weight);
    return wk_reduce_losses(c, losses, NULL, reduction, dtype);
}

wk_tensor *wk_op_huber_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                            double delta, wk_tensor *weight) {
    if (!(delta > 0)) return wk_fail(c, WK_EVALUE, "delta must be positive, not %g", delta);
    if (!check_input_shape(c, self, weight, "the weight")) return NULL;
    // As in PyTorch, the target has no say in the result's dtype.
    const wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, weight}, weight ? 2 : 1);
    return huber(c, self, target, reduction, delta, 1, weight, dtype);
}

wk_tensor *wk_op_smooth_l1_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                const char *reduction, double beta) {
    if (!(beta >= 0)) return wk_fail(c, WK_EVALUE, "beta must be 0 or more, not %g", beta);
    const wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, target}, 2);
    if (beta == 0 || (dtype != WK_FLOAT64 && beta < FLT_TRUE_MIN))
        return wk_op_l1_loss(c, self, target, reduction, NULL);
    return huber(c, self, target, reduction, beta, beta, NULL, dtype);
}

wk_tensor *wk_op_divergence_terms(wk_ctx *c, wk_tensor *self, wk_tensor *target, bool log_target) {
    return wk_weighted(c, wk_sub(c, log_target ? target : wk_log(c, target), self),
                       log_target ? wk_exp(c, target) : target);
}

wk_tensor *wk_op_kl_div(wk_ctx *c, wk_tensor *self, wk_tensor *target, const char *reduction,
                        bool log_target) {
    const bool by_batch = !strcmp(reduction, "batchmean");
    if (!by_batch && !is_reduction(reduction))
        return wk_fail(c, WK_EARGUMENT,
                       "reduction must be 'none', 'mean', 'sum' or 'batchmean', not %s",
                       wk_quote(reduction).chars);
    if (!wk_check_floating(c, self->dtype) || !wk_check_floating(c, target->dtype)) return NULL;
    if (!strcmp(reduction, "mean"))
        wk_warn(c, "reduction 'mean' divides by the count of all elements; 'batchmean' gives the "
                   "divergence");
    const wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, target}, 2);
    const int64_t batch = self->ndim ? self->sizes[0] : 1;
    self = wk_to_dtype(c, self, wk_compute_dtype(dtype));
    target = wk_to_dtype(c, target, wk_compute_dtype(dtype));
    wk_tensor *losses = wk_divergence_terms(c, self, target, log_target);
    if (!by_batch) return wk_reduce_losses(c, losses, NULL, reduction, dtype);
    return wk_to_dtype(c, wk_div(c, wk_sum(c, losses), wk_int(c, batch)), dtype);
}

wk_tensor *wk_op_probability_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target) {
    wk_tensor *least = wk_int(c, -100);
    wk_tensor *if_true = wk_clamp_min_(c, wk_log(c, self), least);
    wk_tensor *if_false = wk_clamp_min_(c, wk_log1p_(c, wk_neg(c, self)), least);
    wk_mul_(c, if_false, wk_sub(c, target, wk_int(c, 1)));
    return wk_addcmul_(c, if_false, target, if_true, WK_VALUE(-1));
}

static bool check_probabilities(wk_ctx *c, wk_tensor *self, const char *name) {
    double least, greatest;
    if (!wk_tensor_numel(self)) return true;
    if (!(self = wk_detach(c, self)) || !wk_read_extremes(c, self, &least, &greatest)) return false;
    if (least >= 0 && greatest <= 1) return true;
    return wk_fail(c, WK_EVALUE, "%s must be from 0 to 1, but holds %g", name,
                   least < 0 ? least : greatest);
}

wk_tensor *wk_op_binary_cross_entropy(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                      wk_tensor *weight, const char *reduction) {
    if (!wk_check_reduction(c, reduction) || !check_input_shape(c, self, target, "the target") ||
        !wk_check_floating(c, self->dtype) ||
        !wk_check_parameter_dtype(c, self, target, "the target") ||
        !check_probabilities(c, self, "the input") || !check_probabilities(c, target, "the target"))
        return NULL;
    wk_tensor *losses = wk_probability_loss(c, wk_widened(c, self), wk_widened(c, target));
    losses = weigh(c, losses, weight);
    return wk_reduce_losses(c, losses, NULL, reduction, self->dtype);
}

wk_tensor *wk_op_binary_cross_entropy_with_logits(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                                  wk_tensor *weight, const char *reduction,
                                                  wk_tensor *pos_weight) {
    if (!wk_check_reduction(c, reduction) || !check_input_shape(c, self, target, "the target") ||
        !wk_check_floating(c, self->dtype))
        return NULL;
    wk_dtype dtype = target->dtype; // as in PyTorch
    if (!wk_dtype_is_float(dtype))
        return wk_fail(c, WK_EDTYPE, "the target must be floating-point, not %s",
                       wk_dtype_name(dtype));
    if (pos_weight && !wk_broadcasts_to(pos_weight, self->ndim, self->sizes))
        return wk_fail(c, WK_ESHAPE, "pos_weight, of shape %s, does not broadcast to shape %s",
                       wk_shape_text(pos_weight).chars, wk_shape_text(self).chars);

    wk_tensor *losses =
        wk_logistic_loss(c, wk_widened(c, self), target, pos_weight ? pos_weight : wk_int(c, 1));
    losses = weigh(c, losses, weight);
    return wk_reduce_losses(c, losses, NULL, reduction, dtype);
}

wk_tensor *wk_op_mse_loss_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                   const bool *size_average, const bool *reduce,
                                   const char *reduction, wk_tensor *weight) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_mse_loss(c, self, target, reduction, weight);
}

wk_tensor *wk_op_l1_loss_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                  const bool *size_average, const bool *reduce,
                                  const char *reduction, wk_tensor *weight) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_l1_loss(c, self, target, reduction, weight);
}

wk_tensor *wk_op_smooth_l1_loss_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                         const bool *size_average, const bool *reduce,
                                         const char *reduction, double beta) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_smooth_l1_loss(c, self, target, reduction, beta);
}

wk_tensor *wk_op_kl_div_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                 const bool *size_average, const bool *reduce,
                                 const char *reduction, bool log_target) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_kl_div(c, self, target, reduction, log_target);
}

wk_tensor *wk_op_binary_cross_entropy_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                               wk_tensor *weight, const bool *size_average,
                                               const bool *reduce, const char *reduction) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_binary_cross_entropy(c, self, target, weight, reduction);
}

wk_tensor *wk_op_binary_cross_entropy_with_logits_by_flags(
    wk_ctx *c, wk_tensor *self, wk_tensor *target, wk_tensor *weight, const bool *size_average,
    const bool *reduce, const char *reduction, wk_tensor *pos_weight) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_binary_cross_entropy_with_logits(c, self, target, weight, reduction, pos_weight);
}
