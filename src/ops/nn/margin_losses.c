/** Functions for ops/margins.toml. */
#include "iter/promote.h"
#include "ops/nn/losses.h"

#include <wick/ops.h>

#define LOG_2_PI 1.8378770664093453

/** Reduces losses that were computed from the widened `inputs`, and undoes that widening. */
static wk_tensor *finish(wk_ctx *c, wk_tensor *losses, const char *reduction,
                         wk_tensor *const *inputs, size_t count) {
    if (!losses || !wk_check_reduction(c, reduction)) return NULL;
    const wk_dtype dtype = wk_common_dtype(c, inputs, count);
    return wk_reduce_losses(c, losses, NULL, reduction, wk_is_half(dtype) ? dtype : losses->dtype);
}

static wk_tensor *hinge(wk_ctx *c, wk_tensor *x, double margin) {
    return wk_clamp_min(c, wk_add(c, x, wk_float(c, margin)), wk_int(c, 0));
}

static bool check_ranks(wk_ctx *c, const wk_tensor *first, const wk_tensor *second,
                        const wk_tensor *third) {
    if (first->ndim == second->ndim && first->ndim == third->ndim) return true;
    return wk_fail(c, WK_ESHAPE, "shapes %s, %s and %s must have one number of dimensions",
                   wk_shape_text(first).chars, wk_shape_text(second).chars,
                   wk_shape_text(third).chars);
}

static wk_tensor *unsuited(wk_ctx *c, const char *name, const wk_tensor *other,
                           const wk_tensor *self) {
    return wk_fail(c, WK_ESHAPE, "%s of shape %s does not suit an input of shape %s", name,
                   wk_shape_text(other).chars, wk_shape_text(self).chars);
}

wk_tensor *wk_op_margin_ranking_loss(wk_ctx *c, wk_tensor *input1, wk_tensor *input2,
                                     wk_tensor *target, double margin, const char *reduction) {
    if (!check_ranks(c, input1, input2, target)) return NULL;
    wk_tensor *gaps = wk_sub(c, wk_widened(c, input2), wk_widened(c, input1));
    return finish(c, hinge(c, wk_mul(c, gaps, target), margin), reduction,
                  WK_TENSORS(input1, input2, target));
}

wk_tensor *wk_op_hinge_embedding_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, double margin,
                                      const char *reduction) {
    wk_tensor *wide = wk_widened(c, self), *zero = wk_int(c, 0);
    wk_tensor *apart =
        wk_where(c, wk_eq(c, target, wk_int(c, 1)), zero, hinge(c, wk_neg(c, wide), margin));
    wk_tensor *together = wk_where(c, wk_eq(c, target, wk_int(c, -1)), zero, wide);
    return finish(c, wk_add(c, apart, together), reduction, &self, 1);
}

static wk_tensor *row_dots(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    return wk_sum(c, wk_mul(c, a, b), WK_DIM(-1));
}

wk_tensor *wk_op_cosine_embedding_loss(wk_ctx *c, wk_tensor *input1, wk_tensor *input2,
                                       wk_tensor *target, double margin, const char *reduction) {
    if (target->ndim > 1 || input1->ndim != target->ndim + 1 || input2->ndim != input1->ndim)
        return unsuited(c, "a target", target, input1->ndim == target->ndim + 1 ? input2 : input1);
    wk_tensor *a = wk_widened(c, input1), *b = wk_widened(c, input2), *tiny = wk_float(c, 1e-12);
    wk_tensor *lengths = wk_mul(c, wk_sqrt(c, wk_add(c, row_dots(c, a, a), tiny)),
                                wk_sqrt(c, wk_add(c, row_dots(c, b, b), tiny)));
    wk_tensor *cosines = wk_div(c, row_dots(c, a, b), lengths), *one = wk_int(c, 1);
    wk_tensor *apart =
        wk_where(c, wk_eq(c, target, wk_int(c, -1)), hinge(c, cosines, -margin), wk_int(c, 0));
    return finish(c, wk_where(c, wk_eq(c, target, one), wk_rsub(c, cosines, one), apart), reduction,
                  WK_TENSORS(input1, input2));
}

wk_tensor *wk_op_triplet_margin_loss(wk_ctx *c, wk_tensor *anchor, wk_tensor *positive,
                                     wk_tensor *negative, double margin, double p, double eps,
                                     bool swap, const char *reduction) {
    if (!(margin > 0)) return wk_fail(c, WK_EARGUMENT, "margin must be positive, not %g", margin);
    if (!check_ranks(c, anchor, positive, negative)) return NULL;
    wk_tensor *a = wk_widened(c, anchor), *b = wk_widened(c, positive);
    wk_tensor *far = wk_pairwise_distance(c, a, negative, WK_P(p), WK_EPS(eps));
    if (swap) far = wk_minimum(c, far, wk_pairwise_distance(c, b, negative, WK_P(p), WK_EPS(eps)));
    wk_tensor *gaps = wk_sub(c, wk_pairwise_distance(c, a, b, WK_P(p), WK_EPS(eps)), far);
    return finish(c, hinge(c, gaps, margin), reduction, WK_TENSORS(anchor, positive, negative));
}

wk_tensor *wk_op_soft_margin_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                  const char *reduction) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    if (!wk_broadcasts_to(target, self->ndim, self->sizes))
        return unsuited(c, "a target", target, self);
    wk_tensor *scores = wk_mul(c, wk_widened(c, self), target);
    wk_tensor *losses = wk_neg(c, wk_logsigmoid(c, scores));
    return finish(c, wk_to_dtype(c, losses, wk_compute_dtype(self->dtype)), reduction, &self, 1);
}

/** The scores as a widened matrix with a row for each sample. */
static wk_tensor *class_scores(wk_ctx *c, wk_tensor *self, const wk_tensor *target) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    if (target->dtype != WK_INT64)
        return wk_fail(c, WK_EDTYPE, "the target must be int64, not %s",
                       wk_dtype_name(target->dtype));
    if (self->ndim > 2 || !wk_size_from_end(self, 1))
        return wk_fail(c, WK_ESHAPE, "needs a vector or matrix of scores, not shape %s",
                       wk_shape_text(self).chars);
    return wk_atleast_2d(c, wk_widened(c, self));
}

wk_tensor *wk_op_multi_margin_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, double p,
                                   double margin, wk_tensor *weight, const char *reduction) {
    if (p != 1 && p != 2) return wk_fail(c, WK_EARGUMENT, "p must be 1 or 2, not %g", p);
    wk_tensor *scores = class_scores(c, self, target);
    if (!scores) return NULL;
    if (target->ndim > 1 || wk_tensor_numel(target) != scores->sizes[0])
        return unsuited(c, "a target", target, self);
    if (weight && !wk_has_sizes(weight, 1, scores->sizes + 1))
        return unsuited(c, "a weight", weight, self);
    wk_tensor *classes = wk_reshape(c, target, WK_LIST(scores->sizes[0], 1));
    wk_tensor *terms = wk_sub(c, scores, wk_gather(c, scores, 1, classes));
    terms = wk_relu(c, wk_add(c, terms, wk_float(c, margin)));
    if (p == 2) terms = wk_square(c, terms);
    wk_tensor *losses = wk_mean(c, wk_scatter_value(c, terms, 1, classes, wk_int(c, 0)), WK_DIM(1));
    if (weight) losses = wk_mul(c, losses, wk_take(c, weight, target));
    return finish(c, wk_reshape_as(c, losses, target), reduction, &self, 1);
}

wk_tensor *wk_op_multilabel_margin_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                        const char *reduction) {
    wk_tensor *scores = class_scores(c, self, target), *zero = wk_int(c, 0);
    if (!scores) return NULL;
    if ((target->ndim == 2) != (self->ndim == 2) || target->ndim > 2 ||
        wk_size_from_end(target, 1) != scores->sizes[1] ||
        wk_size_from_end(target, 2) != scores->sizes[0])
        return unsuited(c, "a target", target, self);
    const int64_t count = scores->sizes[1];
    target = wk_atleast_2d(c, target);
    if (!wk_check_classes(c, wk_masked_fill(c, target, wk_eq(c, target, wk_int(c, -1)), zero),
                          count, WK_EVALUE))
        return NULL;

    // Only as many columns as the sample with most targets has are compared with every class.
    wk_tensor *is_listed = wk_eq(c, wk_cumsum(c, wk_lt(c, target, zero), 1), zero);
    const int64_t most = wk_item_int(c, wk_sum(c, wk_any(c, is_listed, WK_DIM(0))));
    is_listed = wk_narrow(c, is_listed, 1, 0, most);
    wk_tensor *classes = wk_clamp_min(c, wk_narrow(c, target, 1, 0, most), zero);
    wk_tensor *listings = wk_scatter_add_(c, wk_zeros_like(c, target), 1, classes,
                                          wk_to_dtype(c, is_listed, WK_INT64));
    wk_tensor *counts = wk_logical_and(c, wk_unsqueeze(c, is_listed, 2),
                                       wk_unsqueeze(c, wk_eq(c, listings, zero), 1));
    wk_tensor *gaps =
        wk_sub(c, wk_unsqueeze(c, scores, 1), wk_unsqueeze(c, wk_gather(c, scores, 1, classes), 2));
    wk_tensor *terms = wk_where(c, counts, wk_relu(c, wk_add(c, gaps, wk_int(c, 1))), zero);
    wk_tensor *losses = wk_div(c, wk_sum(c, terms, WK_DIM(1, 2)), wk_int(c, count));
    return finish(c, self->ndim == 2 ? losses : wk_select(c, losses, 0, 0), reduction, &self, 1);
}

wk_tensor *wk_op_multilabel_soft_margin_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                             wk_tensor *weight, const char *reduction) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    wk_tensor *terms = wk_logistic_loss(c, wk_widened(c, self), target, wk_int(c, 1));
    if (weight) terms = wk_weighted(c, terms, weight);
    return finish(c, wk_mean(c, terms, WK_DIM(-1)), reduction,
                  (wk_tensor *[]){self, target, weight}, weight ? 3 : 2);
}

wk_tensor *wk_op_poisson_nll_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, bool log_input,
                                  bool full, double eps, const char *reduction) {
    wk_tensor *x = wk_widened(c, self), *counts = wk_widened(c, target);
    wk_tensor *logs = log_input ? x : wk_log(c, wk_add(c, x, wk_float(c, eps)));
    wk_tensor *losses = wk_sub(c, log_input ? wk_exp(c, x) : x, wk_mul(c, counts, logs));
    if (full) {
        wk_tensor *one = wk_int(c, 1), *is_small = wk_le(c, counts, one);
        wk_tensor *n = wk_masked_fill(c, counts, is_small, one);
        wk_tensor *stirling = wk_mul(c, wk_add(c, n, wk_float(c, 0.5)), wk_log(c, n));
        stirling = wk_add(c, wk_sub(c, stirling, n), wk_float(c, LOG_2_PI / 2));
        losses = wk_add(c, losses, wk_where(c, is_small, wk_int(c, 0), stirling));
    }
    return finish(c, losses, reduction, WK_TENSORS(self, target));
}

wk_tensor *wk_op_gaussian_nll_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, wk_tensor *var,
                                   bool full, double eps, const char *reduction) {
    if (!wk_check_floating(c, self->dtype)) return NULL;
    const bool lacks_last = self->ndim && wk_has_sizes(var, self->ndim - 1, self->sizes);
    if (!lacks_last && !var->is_number &&
        (var->ndim != self->ndim || !wk_broadcasts_to(var, self->ndim, self->sizes)))
        return unsuited(c, "a variance", var, self);
    if (wk_item_int(c, wk_any(c, wk_lt(c, var, wk_int(c, 0)))))
        return wk_fail(c, WK_EARGUMENT, "a variance is negative");
    wk_tensor *wide = var->is_number ? wk_to_dtype(c, var, wk_compute_dtype(self->dtype))
                                     : wk_widened(c, lacks_last ? wk_unsqueeze(c, var, -1) : var);

    // A variance that is raised to eps still gets a gradient, so that it can grow again.
    wk_tensor *fixed = wk_detach(c, wide), *least = wk_float(c, eps);
    wide = wk_where(c, wk_lt(c, fixed, least), wk_add(c, wk_sub(c, wide, fixed), least), wide);
    wk_tensor *losses = wk_div(c, wk_squared_error(c, wk_widened(c, self), target), wide);
    losses = wk_add(c, losses, wk_log(c, wide));
    if (full) losses = wk_add(c, losses, wk_float(c, LOG_2_PI));
    return finish(c, wk_mul(c, losses, wk_float(c, 0.5)), reduction, WK_TENSORS(self, target, var));
}

wk_tensor *wk_op_linear_cross_entropy(wk_ctx *c, wk_tensor *self, wk_tensor *linear_weight,
                                      wk_tensor *target, wk_tensor *linear_bias, wk_tensor *weight,
                                      const char *reduction, const int64_t *ignore_index,
                                      double label_smoothing) {
    const int outputs = linear_weight->ndim - 1;
    if (self->ndim < 1 || self->ndim > 2 || outputs < 1 || (outputs > 1 && self->ndim == 1))
        return unsuited(c, "a linear_weight", linear_weight, self);
    if (linear_bias && !wk_has_sizes(linear_bias, outputs, linear_weight->sizes))
        return unsuited(c, "a linear_bias", linear_bias, self);
    if (ignore_index && wk_dtype_is_float(target->dtype))
        return wk_fail(c, WK_EVALUE, "ignore_index does not apply to probabilities");
    if (!wk_check_floating(c, self->dtype)) return NULL;
    wk_tensor *bias = linear_bias ? wk_widened(c, wk_flatten(c, linear_bias)) : NULL;
    wk_tensor *matrix = wk_widened(c, wk_flatten(c, linear_weight, WK_END_DIM(-2)));
    wk_tensor *logits = wk_unflatten(c, wk_linear(c, wk_widened(c, self), matrix, WK_BIAS(bias)),
                                     -1, linear_weight->sizes, (size_t)outputs);
    wk_tensor *losses =
        wk_cross_entropy(c, logits, wk_widened(c, target), WK_WEIGHT(wk_widened(c, weight)),
                         WK_REDUCTION(reduction), WK_LABEL_SMOOTHING(label_smoothing),
                         ignore_index ? WK_IGNORE_INDEX(*ignore_index) : WK_END);
    return wk_to_dtype(c, losses, self->dtype);
}
