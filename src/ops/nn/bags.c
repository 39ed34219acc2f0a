/** embedding_bag. */
#include "ops/nn/bags.h"

#include "ops/indexing/lookup.h"
#include "tensor/primitives/layers.h"

#include <string.h>
#include <wick/ops.h>

wk_tensor *wk_bag_numbers(wk_ctx *c, wk_tensor *bounds, const wk_tensor *indices) {
    return wk_repeat_interleave_positions(c, wk_diff(c, bounds), WK_OUTPUT_SIZE(indices->sizes[0]));
}

wk_tensor *wk_bag_divisors(wk_ctx *c, wk_tensor *bounds, wk_tensor *indices, int64_t padding_idx) {
    wk_tensor *running = wk_cumsum(c, wk_ne(c, indices, wk_int(c, padding_idx)), 0);
    wk_tensor *counts = wk_diff(c, wk_take(c, wk_pad(c, running, WK_LIST(1, 0)), bounds));
    return wk_unsqueeze(c, wk_clamp_min_(c, counts, wk_int(c, 1)), 1);
}

/** Reduces the rows of each bag. Those of padding_idx go to a spare one. */
static wk_tensor *reduce_rows(wk_ctx *c, wk_tensor *rows, wk_tensor *indices, wk_tensor *bounds,
                              int64_t padding_idx, const char *reduction) {
    if (!wk_ready(c)) return NULL;
    const int64_t bags = bounds->sizes[0] - 1;
    wk_tensor *numbers =
        wk_masked_fill_(c, wk_bag_numbers(c, bounds, indices),
                        wk_eq(c, indices, wk_int(c, padding_idx)), wk_int(c, bags));
    wk_tensor *all = wk_scatter_reduce(c, wk_new_zeros(c, rows, WK_LIST(bags + 1, rows->sizes[1])),
                                       0, wk_expand_as(c, wk_unsqueeze(c, numbers, 1), rows), rows,
                                       reduction, WK_INCLUDE_SELF_IF(false));
    return wk_narrow(c, all, 0, 0, bags);
}

wk_tensor *wk_op_sum_bags(wk_ctx *c, wk_tensor *weight, wk_tensor *indices, wk_tensor *bounds,
                          wk_tensor *scales, int64_t padding_idx, bool averages,
                          WK_UNUSED bool scale_grad_by_freq) {
    wk_bags_problem p = {.averages = averages,
                         .bags = bounds->sizes[0] - 1,
                         .indices = indices->sizes[0],
                         .rows = weight->sizes[0],
                         .columns = weight->sizes[1],
                         .row_stride = weight->strides[0],
                         .padding_idx = padding_idx};
    if (!wk_has_primitive(weight, WK_PRIMITIVE_SUM_BAGS) || !p.indices ||
        !wk_tensor_numel(weight) || weight->strides[1] != 1) {
        wk_tensor *rows = wk_widened(c, wk_embedding(c, indices, weight));
        if (scales) wk_mul_(c, rows, wk_unsqueeze(c, scales, 1));
        return wk_to_dtype(
            c, reduce_rows(c, rows, indices, bounds, padding_idx, averages ? "mean" : "sum"),
            weight->dtype);
    }
    wk_tensor *result = wk_new_empty(c, weight, WK_LIST(p.bags, p.columns));
    const wk_tensor *operands[] = {result, weight, wk_contiguous(c, indices), bounds,
                                   wk_dense_in(c, scales, wk_compute_dtype(weight->dtype))};
    if (!wk_ready(c)) return NULL;
    wk_problem_init(&p.base, WK_PRIMITIVE_SUM_BAGS, operands, WK_COUNT_OF(operands));
    return wk_run_problem(c, &p.base) ? result : NULL;
}

/** Where each bag starts, and then where the last one ends, which is also set in `*end`. */
static wk_tensor *bounds_of(wk_ctx *c, wk_tensor *indices, wk_tensor *offsets, bool includes_end,
                            int64_t *end) {
    *end = wk_tensor_numel(indices);
    if (indices->ndim == 2 && !offsets) {
        wk_tensor *bags = wk_arange(c, wk_int(c, 0), wk_uint(c, (uint64_t)indices->sizes[0] + 1),
                                    WK_DEVICE(wk_device_of(indices)));
        return wk_mul_(c, bags, wk_int(c, indices->sizes[1]));
    }
    if (indices->ndim != 1 || !offsets || offsets->ndim != 1 || offsets->sizes[0] < includes_end)
        return wk_fail(c, WK_EARGUMENT,
                       "needs a matrix of indices, or vectors of indices and of offsets");
    wk_tensor *bounds =
        wk_pad(c, wk_as_positions(c, offsets), WK_LIST(0, !includes_end), WK_VALUE(*end));
    const int64_t count = *end;
    *end = offsets->sizes[0] ? wk_item_int(c, wk_select(c, bounds, 0, -1)) : 0;
    if (offsets->sizes[0] &&
        (*end > count || wk_item_int(c, wk_select(c, bounds, 0, 0)) ||
         wk_item_int(c, wk_any(c, wk_lt(c, wk_slice(c, bounds, 0, 1, INT64_MAX, 1),
                                        wk_slice(c, bounds, 0, 0, -1, 1))))))
        return wk_fail(c, WK_EVALUE, "the offsets must rise from 0 to at most %" PRId64, count);
    return bounds;
}

wk_tensor *wk_op_embedding_bag(wk_ctx *c, wk_tensor *self, wk_tensor *weight, wk_tensor *offsets,
                               const double *max_norm, double norm_type, bool scale_grad_by_freq,
                               const char *mode, WK_UNUSED bool sparse,
                               wk_tensor *per_sample_weights, bool include_last_offset,
                               const int64_t *padding_idx) {
    const bool is_sum = !strcmp(mode, "sum"), is_max = !strcmp(mode, "max");
    if (!is_sum && !is_max && strcmp(mode, "mean") != 0)
        return wk_fail(c, WK_EARGUMENT, "mode must be 'sum', 'mean' or 'max', not %s",
                       wk_quote(mode).chars);
    if (!wk_check_floating(c, weight->dtype) || !wk_check_embedding(c, weight, padding_idx) ||
        !wk_check_parameter_dtype(c, weight, per_sample_weights, "per_sample_weights"))
        return NULL;
    if (per_sample_weights &&
        (!is_sum || !wk_has_sizes(per_sample_weights, self->ndim, self->sizes)))
        return wk_fail(c, WK_EARGUMENT, "per_sample_weights need mode 'sum', and shape %s",
                       wk_shape_text(self).chars);
    const int64_t padding =
        !padding_idx ? -1 : *padding_idx + (*padding_idx < 0 ? weight->sizes[0] : 0);
    int64_t end;
    wk_tensor *bounds = bounds_of(c, self, offsets, include_last_offset, &end);
    wk_tensor *indices = wk_narrow(c, wk_flatten(c, wk_as_positions(c, self)), 0, 0, end);
    if (max_norm)
        wk_embedding(c, indices, wk_detach(c, weight), WK_MAX_NORM(*max_norm),
                     WK_NORM_TYPE(norm_type));
    if (is_max) {
        wk_tensor *rows =
            wk_embedding(c, indices, weight, WK_SCALE_GRAD_BY_FREQ_IF(scale_grad_by_freq));
        return wk_clone(c, reduce_rows(c, rows, indices, bounds, padding, "amax"));
    }
    wk_tensor *scales =
        per_sample_weights ? wk_narrow(c, wk_flatten(c, per_sample_weights), 0, 0, end) : NULL;
    return wk_sum_bags(c, weight, indices, bounds, scales, padding, !is_sum, scale_grad_by_freq);
}

wk_tensor *wk_op_embedding_bag_with_padding(wk_ctx *c, wk_tensor *weight, wk_tensor *indices,
                                            wk_tensor *offsets, bool scale_grad_by_freq,
                                            int64_t mode, wk_tensor *per_sample_weights,
                                            bool include_last_offset, const int64_t *padding_idx) {
    const char *name = mode == 0 ? "sum" : mode == 1 ? "mean" : mode == 2 ? "max" : "unknown";
    return wk_op_embedding_bag(c, indices, weight, offsets, NULL, 2, scale_grad_by_freq, name,
                               false, per_sample_weights, include_last_offset, padding_idx);
}

wk_tensor *wk_op_embedding_bag_by_number(wk_ctx *c, wk_tensor *weight, wk_tensor *indices,
                                         wk_tensor *offsets, bool scale_grad_by_freq, int64_t mode,
                                         wk_tensor *per_sample_weights, bool include_last_offset,
                                         int64_t padding_idx) {
    return wk_op_embedding_bag_with_padding(c, weight, indices, offsets, scale_grad_by_freq, mode,
                                            per_sample_weights, include_last_offset,
                                            padding_idx < 0 ? NULL : &padding_idx);
}
