/** The losses over classes: nll_loss and cross_entropy. */
#include "ops/nn/losses.h"

#include <wick/ops.h>

static int class_dim(const wk_tensor *self) { return self->ndim > 1; }

static bool check_input(wk_ctx *c, const wk_tensor *self, const wk_tensor *weight) {
    if (!self->ndim) return wk_fail(c, WK_EARGUMENT, "the input needs a dimension of classes");
    const int64_t *classes = &self->sizes[class_dim(self)];
    if (weight && !wk_has_sizes(weight, 1, classes))
        return wk_fail(c, WK_ESHAPE,
                       "the weight, of shape %s, must have an element for each of %" PRId64
                       " classes",
                       wk_shape_text(weight).chars, *classes);
    return wk_check_floating(c, self->dtype) &&
           wk_check_parameter_dtype(c, self, weight, "the weight");
}

/** The targets as int64, of the input's shape without the classes. */
static wk_tensor *classes_of(wk_ctx *c, wk_tensor *self, wk_tensor *target) {
    if (target->dtype != WK_INT64 && target->dtype != WK_UINT8)
        return wk_fail(c, WK_EDTYPE, "target classes must be int64 or uint8, not %s",
                       wk_dtype_name(target->dtype));
    if (self->ndim == 1 && wk_has_sizes(target, 1, (int64_t[]){1}))
        return wk_to_dtype(c, wk_squeeze(c, target), WK_INT64);
    bool same_batch = self->ndim == 1 || !target->ndim || target->sizes[0] == self->sizes[0];
    bool fits = same_batch && target->ndim == self->ndim - 1;
    for (int d = 1; fits && d < target->ndim; d++) fits = target->sizes[d] == self->sizes[d + 1];
    if (fits) return wk_to_dtype(c, target, WK_INT64);
    return wk_fail(c, same_batch && self->ndim > 1 ? WK_ESHAPE : WK_EARGUMENT,
                   "a target of shape %s does not give one class for each sample of shape %s",
                   wk_shape_text(target).chars, wk_shape_text(self).chars);
}

/** The sum over the classes, each times its weight if there is one. Passes NULL on. */
static wk_tensor *weighted_sum(wk_ctx *c, wk_tensor *terms, wk_tensor *weight) {
    if (!terms) return NULL;
    int dim = class_dim(terms);
    for (int d = dim + 1; weight && d < terms->ndim; d++) weight = wk_unsqueeze(c, weight, -1);
    return wk_sum(c, weight ? wk_weighted(c, terms, weight) : terms, WK_DIM(dim));
}

wk_tensor *wk_op_log_softmax_at(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                wk_tensor **logs) {
    *logs = wk_log_softmax(c, self, dim);
    return wk_gather(c, *logs, dim, index);
}

/** The loss for targets that are classes. With `are_logits`, it first takes the log_softmax. Passes
 *  NULL log-probabilities on. */
static wk_tensor *loss_of_classes(wk_ctx *c, wk_tensor *logs, bool are_logits, wk_tensor *target,
                                  wk_tensor *weight, int64_t ignore_index, const char *reduction,
                                  double smoothing, wk_dtype dtype) {
    target = logs ? classes_of(c, logs, target) : NULL;
    if (!target) return NULL;
    int dim = class_dim(logs);
    int64_t classes = logs->sizes[dim];
    wk_tensor *zero = wk_int(c, 0), *counts = wk_ne(c, target, wk_int(c, ignore_index));
    target = wk_where(c, counts, target, zero);
    if (!wk_check_classes(c, target, classes, WK_EINDEX)) return NULL;

    wk_tensor *index = wk_unsqueeze(c, target, dim);
    wk_tensor *losses =
        are_logits ? wk_log_softmax_at(c, logs, dim, index, &logs) : wk_gather(c, logs, dim, index);
    losses = wk_neg(c, wk_widened(c, wk_select(c, losses, dim, 0)));
    wk_tensor *shares = counts;
    if (weight) {
        shares = wk_where(c, counts, wk_widened(c, wk_take(c, weight, target)), zero);
        losses = wk_weighted(c, losses, shares);
    }
    if (smoothing > 0 && classes)
        losses = wk_sub_(c, wk_weighted(c, losses, wk_float(c, 1 - smoothing)),
                         weighted_sum(c, logs, weight), WK_ALPHA(smoothing / (double)classes));
    return wk_reduce_losses(c, wk_where(c, counts, losses, zero), shares, reduction, dtype);
}

wk_tensor *wk_op_nll_loss(wk_ctx *c, wk_tensor *self, wk_tensor *target, wk_tensor *weight,
                          int64_t ignore_index, const char *reduction) {
    if (!wk_check_reduction(c, reduction) || !check_input(c, self, weight)) return NULL;
    return loss_of_classes(c, self, false, target, weight, ignore_index, reduction, 0, self->dtype);
}

wk_tensor *wk_op_cross_entropy(wk_ctx *c, wk_tensor *self, wk_tensor *target, wk_tensor *weight,
                               int64_t ignore_index, const char *reduction,
                               double label_smoothing) {
    if (!wk_check_reduction(c, reduction) || !check_input(c, self, weight)) return NULL;
    if (!(label_smoothing >= 0 && label_smoothing <= 1))
        return wk_fail(c, WK_EVALUE, "label_smoothing must be from 0 to 1, not %g",
                       label_smoothing);
    int dim = class_dim(self);
    int64_t classes = self->sizes[dim];
    if (!wk_has_sizes(target, self->ndim, self->sizes))
        return loss_of_classes(c, wk_widened(c, self), true, target, weight, ignore_index,
                               reduction, label_smoothing, self->dtype);

    if (!wk_dtype_is_float(target->dtype))
        return wk_fail(c, WK_EDTYPE,
                       "a target of the input's shape holds probabilities, and cannot be %s",
                       wk_dtype_name(target->dtype));
    if (ignore_index >= 0)
        return wk_fail(c, WK_EVALUE, "ignore_index needs targets that are classes");
    wk_dtype dtype = wk_promote_types(self->dtype, target->dtype);
    target = wk_widened(c, target);
    if (label_smoothing > 0 && classes)
        target = wk_add_(c, wk_mul(c, target, wk_float(c, 1 - label_smoothing)),
                         wk_float(c, label_smoothing / (double)classes));
    wk_tensor *terms = wk_weighted_logs(c, wk_log_softmax(c, wk_widened(c, self), dim), target);
    return wk_reduce_losses(c, wk_neg_(c, weighted_sum(c, terms, weight)), NULL, reduction, dtype);
}

wk_tensor *wk_op_nll_loss_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target, wk_tensor *weight,
                                   const bool *size_average, int64_t ignore_index,
                                   const bool *reduce, const char *reduction) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_nll_loss(c, self, target, weight, ignore_index, reduction);
}

wk_tensor *wk_op_cross_entropy_by_flags(wk_ctx *c, wk_tensor *self, wk_tensor *target,
                                        wk_tensor *weight, const bool *size_average,
                                        int64_t ignore_index, const bool *reduce,
                                        const char *reduction, double label_smoothing) {
    reduction = wk_reduction_by_flags(c, size_average, reduce, reduction);
    return wk_op_cross_entropy(c, self, target, weight, ignore_index, reduction, label_smoothing);
}

wk_tensor *wk_op_weighted_logs(wk_ctx *c, wk_tensor *self, wk_tensor *probabilities) {
    return wk_apply(c, &wk_kernel_weighted, (wk_tensor *[]){self, probabilities}, NULL);
}
