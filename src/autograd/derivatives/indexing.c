/** The derivatives of reading and writing by indices. */
#include "autograd/derivatives/derivatives.h"
#include "ops/resizing/taps.h"

wk_tensor *wk_cornered(wk_ctx *c, wk_tensor *self, wk_ints shape) {
    if (!self) return NULL;
    if (!wk_tensor_numel(self)) return wk_zeros_for(c, self);
    if (wk_tensor_numel(self) == wk_count_in(shape))
        return wk_reshape(c, self, shape.items, shape.count);
    wk_tensor *blank = wk_new_zeros(c, self, shape.items, shape.count);
    const size_t ndim = (size_t)self->ndim;
    return wk_filled(c, blank, wk_as_strided(c, blank, self->sizes, ndim, wk_strides(blank), ndim),
                     self);
}

wk_tensor *wk_indexed_by(wk_ctx *c, wk_tensor *self, wk_tensors indices) {
    wk_subscript subscripts[WK_MAX_DIMS];
    for (size_t i = 0; i < indices.count; i++) subscripts[i] = WK_BY(indices.items[i]);
    return wk_index(c, self, subscripts, indices.count);
}

wk_tensor *wk_masked_scatter_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *mask, wk_ints shape) {
    wk_tensor *used = wk_masked_select(c, grad, mask);
    used = wk_pad(c, used, WK_LIST(0, wk_count_in(shape) - wk_numel(used)));
    return wk_reshape(c, used, shape.items, shape.count);
}

wk_tensor *wk_take_along_dim_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                      const int64_t *dim) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    if (!dim || !shape.count)
        return wk_put_(c, wk_new_zeros(c, grad, shape.items, shape.count), indices, grad,
                       WK_ACCUMULATE);
    const int64_t along = wk_wrapped(*dim, shape.count);
    wk_shape sizes = wk_shape_of(grad);
    sizes.sizes[along] = shape.items[along];
    indices = wk_expand_as(c, wk_remainder(c, indices, wk_int(c, shape.items[along])), grad);
    return wk_scatter_add_(c, wk_new_zeros(c, grad, sizes.sizes, shape.count), along, indices,
                           grad);
}

/** The number of elements before the repeated dimension, and that dimension's length. */
static void split_at(wk_ints shape, const int64_t *dim, int64_t *outer, int64_t *length) {
    const int along = dim && shape.count ? (int)wk_wrapped(*dim, shape.count) : 0;
    *outer = wk_product(shape.items, along);
    *length = dim && shape.count ? shape.items[along] : wk_count_in(shape);
}

wk_tensor *wk_repeat_evenly_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int64_t repeats,
                                     const int64_t *dim) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    int64_t outer, length;
    split_at(shape, dim, &outer, &length);
    grad = wk_sum(c, wk_reshape(c, grad, WK_LIST(outer * length, repeats, -1)), WK_DIM(1));
    return wk_reshape(c, grad, shape.items, shape.count);
}

wk_tensor *wk_repeat_interleave_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape,
                                         wk_tensor *repeats, const int64_t *dim) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    int64_t outer, length;
    split_at(shape, dim, &outer, &length);
    const int64_t inner = wk_count_in(shape) / outer / length;
    wk_tensor *sources = wk_repeat_interleave_positions(c, wk_expand(c, repeats, WK_LIST(length)));
    wk_tensor *sums = wk_index_add_(c, wk_new_zeros(c, grad, WK_LIST(outer, length, inner)), 1,
                                    sources, wk_reshape(c, grad, WK_LIST(outer, -1, inner)));
    return wk_reshape(c, sums, shape.items, shape.count);
}

wk_tensor *wk_add_to_part(wk_ctx *c, wk_tensor *part, wk_tensor *grad, bool has_total) {
    return has_total ? wk_add_(c, part, grad) : wk_copy_(c, part, grad);
}

wk_tensor *wk_embedding_backward(wk_ctx *c, wk_tensor *total, wk_tensor *grad, wk_tensor *indices,
                                 const int64_t *padding_idx, bool scale_grad_by_freq) {
    wk_tensor *rows = wk_reshape(c, grad, WK_LIST(wk_tensor_numel(indices), total->sizes[1]));
    indices = wk_flatten(c, indices);
    // Putting the padding's row back afterwards is cheaper than masking every row of the gradient.
    wk_tensor *padding = padding_idx ? wk_clone(c, wk_select(c, total, 0, *padding_idx)) : NULL;
    if (scale_grad_by_freq) {
        wk_tensor *sums = wk_index_add_(c, wk_zeros_like(c, total), 0, indices, rows);
        wk_tensor *counts = wk_index_add_(c, wk_new_zeros(c, indices, total->sizes, 1), 0, indices,
                                          wk_ones_like(c, indices));
        wk_addcdiv_(c, total, sums, wk_unsqueeze(c, wk_clamp_min(c, counts, wk_int(c, 1)), 1));
    } else {
        wk_index_add_(c, total, 0, indices, rows);
    }
    if (padding) wk_copy_(c, wk_select(c, total, 0, *padding_idx), padding);
    return wk_ready(c) ? total : NULL;
}

wk_tensor *wk_sum_of_taps_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                   wk_tensor *weights) {
    wk_tensor *sums = wk_spread_by_kernel(c, grad, 1, (wk_taps){indices, weights}, shape.items[1]);
    if (sums) return sums;
    const int64_t taps = indices->sizes[0], group = wk_divide_up(taps, WK_MAX_TAP_GROUPS);
    sums = wk_new_zeros(c, grad, shape.items, shape.count);
    if (!weights) return wk_index_add_(c, sums, 1, wk_flatten(c, indices), grad);
    grad = wk_unsqueeze(c, grad, 1); // [outer, 1, results, inner], to broadcast along the taps
    const size_t mark = c->scope_count;
    for (int64_t first = 0; first < taps && wk_ready(c); first += group) {
        const wk_subscript some = WK_RANGE(first, first + group);
        wk_tensor *terms = wk_mul(c, grad, wk_index(c, weights, &some, 1));
        wk_index_add_(c, sums, 1, wk_flatten(c, wk_index(c, indices, &some, 1)),
                      wk_flatten(c, terms, WK_START_DIM(1), WK_END_DIM(2)));
        wk_scope_drop(c, mark);
    }
    return sums;
}

/** What is combined into each element: its own value, where that counts, and the sources. */
typedef struct {
    int64_t dim;
    wk_tensor *index, *counts_itself;
    wk_tensor *own, *sources; // the second is of the index's shape
    bool is_for_sources;
} combination;

/** Maps a value for each result to the terms whose gradients are wanted. */
static wk_tensor *for_terms(wk_ctx *c, const combination *k, wk_tensor *values) {
    return k->is_for_sources ? wk_gather(c, values, k->dim, k->index) : values;
}

/** For each result, how many of its terms are true in the masks `own` and `sources`. */
static wk_tensor *count_terms(wk_ctx *c, const combination *k, wk_tensor *own, wk_tensor *sources) {
    wk_tensor *counts = wk_to_dtype(c, wk_logical_and(c, own, k->counts_itself), WK_INT64);
    return wk_scatter_add_(c, counts, k->dim, k->index, wk_to_dtype(c, sources, WK_INT64));
}

/** A term's derivative is the product of the other terms. That is the product of the nonzero terms,
 *  divided by this one unless it is zero, times any other zero term. Multiplying by those zeros,
 *  and not by a constant, keeps the second derivative right. */
static wk_tensor *product_backward(wk_ctx *c, const combination *k, wk_tensor *grad) {
    wk_tensor *zero = wk_int(c, 0), *one = wk_int(c, 1);
    wk_tensor *own = wk_where(c, k->counts_itself, k->own, one);
    wk_tensor *own_is_zero = wk_eq(c, own, zero), *source_is_zero = wk_eq(c, k->sources, zero);
    wk_tensor *product = wk_scatter_reduce(c, wk_where(c, own_is_zero, one, own), k->dim, k->index,
                                           wk_where(c, source_is_zero, one, k->sources), "prod");
    wk_tensor *zeros = wk_scatter_add(c, wk_where(c, own_is_zero, own, zero), k->dim, k->index,
                                      wk_where(c, source_is_zero, k->sources, zero));
    wk_tensor *count = for_terms(c, k, count_terms(c, k, own_is_zero, source_is_zero));

    wk_tensor *term = k->is_for_sources ? k->sources : own;
    wk_tensor *is_zero = k->is_for_sources ? source_is_zero : own_is_zero;
    count = wk_sub(c, count, wk_to_dtype(c, is_zero, WK_INT64));
    zeros = wk_sub(c, for_terms(c, k, zeros), wk_where(c, is_zero, term, zero));
    zeros = wk_where(c, wk_eq(c, count, zero), one, wk_where(c, wk_eq(c, count, one), zeros, zero));
    wk_tensor *others = wk_div(c, for_terms(c, k, product), wk_where(c, is_zero, one, term));
    return wk_mul(c, for_terms(c, k, grad), wk_conjugated(c, wk_mul(c, others, zeros)));
}

static wk_tensor *extreme_backward(wk_ctx *c, const combination *k, wk_tensor *grad,
                                   wk_tensor *result) {
    wk_tensor *own_wins = wk_eq(c, k->own, result);
    wk_tensor *source_wins = wk_eq(c, k->sources, wk_gather(c, result, k->dim, k->index));
    wk_tensor *ties = wk_clamp_min(c, count_terms(c, k, own_wins, source_wins), wk_int(c, 1));
    return wk_where(c, k->is_for_sources ? source_wins : own_wins,
                    for_terms(c, k, wk_div(c, grad, ties)), wk_int(c, 0));
}

wk_tensor *wk_scatter_reduce_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, int64_t dim,
                                      wk_tensor *index, wk_tensor *src, const char *reduce,
                                      bool include_self, bool is_for_src) {
    if (!wk_tensor_numel(index)) return is_for_src ? wk_zeros_for(c, grad) : grad;
    // The product of all the terms may be out of range where that of the others is not.
    wk_dtype wide = wk_compute_dtype(self->dtype);
    if (wk_is_text(reduce, "prod"))
        wide = wk_promote_types(wide, wk_widest_float(wk_backend_of(self)));
    wk_tensor *all = wk_ones_like(c, self, WK_DTYPE(WK_BOOL)), *sources = wk_to_dtype(c, src, wide);
    for (int d = 0; d < src->ndim; d++)
        sources = wk_narrow(c, sources, d, 0, index->ndim ? index->sizes[d] : 1);
    const combination k = {dim,
                           index,
                           include_self ? all : wk_scatter_value(c, all, dim, index, wk_int(c, 0)),
                           wk_to_dtype(c, self, wide),
                           wk_reshape_as(c, sources, index),
                           is_for_src};
    grad = wk_widened(c, grad);
    if (wk_is_text(reduce, "mean"))
        grad = wk_div(c, grad, count_terms(c, &k, all, wk_ones_like(c, index)));

    if (wk_is_text(reduce, "prod"))
        grad = product_backward(c, &k, grad);
    else if (wk_is_text(reduce, "sum") || wk_is_text(reduce, "mean"))
        grad = for_terms(c, &k, grad);
    else
        grad = extreme_backward(c, &k, grad,
                                wk_scatter_reduce(c, k.own, dim, index, k.sources, reduce,
                                                  WK_INCLUDE_SELF_IF(include_self)));
    return is_for_src ? wk_cornered(c, grad, wk_sizes_of(src))
                      : wk_where(c, k.counts_itself, grad, wk_int(c, 0));
}
