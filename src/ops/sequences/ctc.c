/** Connectionist temporal classification (Graves and others, 2006). A target's *states* are its
 *  labels, with a blank before, between and after them. */
#include "ops/nn/losses.h"
#include "ops/sequences/recurrent.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>

static void take_steps(wk_ctx *c, wk_tensor *alphas, wk_tensor *emissions, wk_tensor *penalties) {
    const int64_t states = emissions->sizes[2];
    const size_t mark = c->scope_count;
    for (int64_t t = 0; t < emissions->sizes[0] && wk_ready(c); t++) {
        wk_tensor *before = wk_select(c, alphas, 0, t);
        wk_tensor *sums = wk_add(c, wk_narrow(c, before, 1, 0, states), penalties);
        for (int first = 1; first <= WK_CTC_MARGIN; first++)
            sums = wk_logaddexp(c, sums, wk_narrow(c, before, 1, first, states));
        wk_add(c, sums, wk_select(c, emissions, 0, t),
               WK_OUT(wk_narrow(c, wk_select(c, alphas, 0, t + 1), 1, WK_CTC_MARGIN, states)));
        wk_scope_drop(c, mark);
    }
}

wk_tensor *wk_op_ctc_alphas(wk_ctx *c, wk_tensor *emissions, wk_tensor *labels) {
    wk_ctc_problem problem = {
        .steps = emissions->sizes[0], .batch = emissions->sizes[1], .states = emissions->sizes[2]};
    wk_tensor *never = wk_float(c, -INFINITY);
    wk_tensor *alphas = wk_new_full(
        c, emissions, WK_LIST(1 + problem.steps, problem.batch, WK_CTC_MARGIN + problem.states),
        never);
    wk_zero_(c, wk_select(c, wk_select(c, alphas, 0, 0), 1, WK_CTC_MARGIN));

    // A path may skip a blank, unless the labels on its two sides are equal.
    wk_tensor *is_repeat = wk_eq(c, labels, wk_roll(c, labels, WK_LIST(2), WK_DIMS(1)));
    wk_tensor *penalties =
        wk_masked_fill_(c, wk_new_zeros(c, emissions, labels->sizes, 2), is_repeat, never);
    emissions = wk_contiguous(c, emissions);
    if (!wk_ready(c)) return NULL;
    if (wk_has_primitive(alphas, WK_PRIMITIVE_CTC) && wk_tensor_numel(emissions)) {
        wk_problem_init(&problem.base, WK_PRIMITIVE_CTC,
                        (const wk_tensor *[]){alphas, emissions, penalties}, 3);
        wk_run_problem(c, &problem.base);
    } else {
        take_steps(c, alphas, emissions, penalties);
    }
    return alphas;
}

wk_tensor *wk_op_ctc_terms(wk_ctx *c, wk_tensor *log_probs, wk_tensor *labels,
                           wk_tensor *input_lengths, wk_tensor *last_states, bool zero_infinity,
                           wk_tensor **alphas) {
    const int64_t batch = labels->sizes[0];
    wk_tensor *each_step = wk_expand(c, labels, WK_LIST(log_probs->sizes[0], -1, -1));
    *alphas = wk_ctc_alphas(c, wk_gather(c, log_probs, 2, each_step), labels);
    wk_tensor *steps = wk_reshape(c, input_lengths, WK_LIST(1, batch, 1));
    wk_tensor *finals = wk_select(c, wk_take_along_dim(c, *alphas, steps, WK_DIM(0)), 0, 0);

    // A path ends in the last label or in the blank after it.
    wk_tensor *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = wk_gather(
            c, finals, 1, wk_add(c, wk_unsqueeze(c, last_states, 1), wk_int(c, WK_CTC_MARGIN - i)));
    wk_tensor *losses = wk_neg(c, wk_flatten(c, wk_logaddexp(c, ends[0], ends[1])));
    return zero_infinity ? wk_masked_fill_(c, losses, wk_isposinf(c, losses), wk_int(c, 0))
                         : losses;
}

/** Returns the greatest, or -1 and an error unless there are `batch`, each from 0 to `limit`. */
static int64_t longest(wk_ctx *c, wk_ints lengths, const char *name, int64_t batch, int64_t limit) {
    if (lengths.count != (size_t)batch)
        wk_report(c, WK_ESHAPE, "%s must have %" PRId64 " items, not %zu", name, batch,
                  lengths.count);
    int64_t most = 0;
    for (size_t i = 0; i < lengths.count; i++) {
        if (lengths.items[i] < 0 || lengths.items[i] > limit)
            wk_report(c, WK_EVALUE, "%s must be from 0 to %" PRId64 ", but holds %" PRId64, name,
                      limit, lengths.items[i]);
        most = wk_imax(most, lengths.items[i]);
    }
    return wk_ready(c) ? most : -1;
}

/** The label of each state, [batch, 2 most + 1], with blanks after a shorter target's. */
static wk_tensor *state_labels(wk_ctx *c, wk_tensor *targets, wk_tensor *lengths, int64_t most,
                               int64_t blank) {
    if (!wk_ready(c)) return NULL;
    wk_tensor *filler = wk_int(c, blank), *column = wk_unsqueeze(c, lengths, 1);
    wk_tensor *labels = wk_new_full(c, lengths, WK_LIST(lengths->sizes[0], 2 * most + 1), filler);
    wk_tensor *places =
        wk_arange(c, wk_int(c, 0), wk_int(c, most), WK_DEVICE(wk_device_of(lengths)));
    wk_tensor *is_used = wk_lt(c, places, column), *own = wk_slice(c, labels, 1, 1, INT64_MAX, 2);
    if (targets->ndim == 2)
        wk_copy_(c, own, wk_where(c, is_used, wk_narrow(c, targets, 1, 0, most), filler));
    else if (wk_item_int(c, wk_sum(c, lengths)) != targets->sizes[0])
        wk_report(c, WK_ESHAPE, "target_lengths do not add up to the %" PRId64 " targets",
                  targets->sizes[0]);
    else
        wk_masked_scatter_(c, own, is_used, targets);
    return labels;
}

wk_tensor *wk_op_ctc_loss(wk_ctx *c, wk_tensor *log_probs, wk_tensor *targets,
                          wk_ints input_lengths, wk_ints target_lengths, int64_t blank,
                          const char *reduction, bool zero_infinity) {
    if (!wk_check_reduction(c, reduction) || !wk_check_floating(c, log_probs->dtype)) return NULL;
    if (wk_category_of(targets->dtype) != WK_INTEGRAL)
        return wk_fail(c, WK_EDTYPE, "the targets must be integers, not %s",
                       wk_dtype_name(targets->dtype));
    const bool has_batch = log_probs->ndim == 3;
    const int64_t batch = has_batch ? log_probs->sizes[1] : 1;
    if ((!has_batch && log_probs->ndim != 2) ||
        (targets->ndim != 1 && (targets->ndim != 2 || targets->sizes[0] != batch)))
        return wk_fail(c, WK_ESHAPE, "log_probs of shape %s and targets of shape %s do not suit",
                       wk_shape_text(log_probs).chars, wk_shape_text(targets).chars);
    if (blank < 0 || blank >= wk_size_from_end(log_probs, 1))
        return wk_fail(c, WK_EVALUE, "blank, %" PRId64 ", is no class of shape %s", blank,
                       wk_shape_text(log_probs).chars);
    const int64_t steps = longest(c, input_lengths, "input_lengths", batch, log_probs->sizes[0]);
    const int64_t most = longest(c, target_lengths, "target_lengths", batch,
                                 wk_imin(wk_size_from_end(targets, 1), INT32_MAX));
    if (steps < 0 || most < 0) return NULL;

    const wk_device device = wk_device_of(log_probs);
    wk_tensor *ends = wk_from_data(c, input_lengths.items, WK_INT64, &batch, 1);
    wk_tensor *lengths = wk_from_data(c, target_lengths.items, WK_INT64, &batch, 1);
    ends = wk_dense_on(c, ends, device, WK_INT64);
    lengths = wk_dense_on(c, lengths, device, WK_INT64);
    wk_tensor *labels =
        state_labels(c, wk_dense_on(c, targets, device, WK_INT64), lengths, most, blank);
    wk_tensor *wide = wk_widened(c, has_batch ? log_probs : wk_unsqueeze(c, log_probs, 1));
    wk_tensor *losses =
        wk_ctc_terms(c, wide, labels, ends, wk_add(c, lengths, lengths), zero_infinity, NULL);
    if (!strcmp(reduction, "mean"))
        losses = wk_div(c, losses, wk_clamp_min(c, lengths, wk_int(c, 1)));
    if (!has_batch) losses = wk_select(c, losses, 0, 0);
    return wk_reduce_losses(c, losses, NULL, reduction, log_probs->dtype);
}

wk_tensor *wk_op_ctc_loss_by_tensors(wk_ctx *c, wk_tensor *log_probs, wk_tensor *targets,
                                     wk_tensor *input_lengths, wk_tensor *target_lengths,
                                     int64_t blank, const char *reduction, bool zero_infinity) {
    const wk_ints inputs = wk_read_counts(c, input_lengths, "input_lengths");
    const wk_ints outputs = wk_read_counts(c, target_lengths, "target_lengths");
    return wk_ready(c) ? wk_op_ctc_loss(c, log_probs, targets, inputs, outputs, blank, reduction,
                                        zero_infinity)
                       : NULL;
}
