#include "ops/attention/attention.h"

#include <math.h>
#include <wick/generator.h>
#include <wick/ops.h>

enum { MAX_CAUSAL_QUERIES = 96 }; // in a slice, which needs no key after its last query

static int64_t heads_of(const wk_tensor *self) {
    return self->ndim > 2 ? self->sizes[self->ndim - 3] : 1;
}

/** The fewest groups of consecutive heads in which all have the same keys and values, not counting
 *  an operand that has a head for each. */
static int64_t count_groups(const wk_tensor *out, const wk_attention *a) {
    const int64_t heads = heads_of(out);
    const int64_t key = heads_of(a->key) == heads ? 1 : heads_of(a->key);
    const int64_t value = heads_of(a->value) == heads ? 1 : heads_of(a->value);
    int64_t groups = key;
    while (groups % value) groups += key;
    return groups > 1 && out->ndim == WK_MAX_DIMS ? heads : groups;
}

static bool splits_heads(const wk_attention_slices *all) {
    return all->groups > 1 && all->groups < all->heads;
}

wk_tensor *wk_by_head(wk_ctx *c, const wk_attention_slices *all, wk_tensor *self) {
    while (self && self->ndim < all->output_ndim) self = wk_unsqueeze(c, self, 0);
    if (!self) return NULL;
    const int64_t heads = heads_of(self);
    if (heads > 1 && heads < all->groups)
        self = wk_repeat_interleave_evenly(c, self, all->groups / heads, WK_DIM(-3));
    if (!splits_heads(all)) return self;
    if (heads < all->heads) return wk_unsqueeze(c, self, -3);
    return wk_unflatten(c, self, -3, WK_LIST(all->groups, all->heads / all->groups));
}

/** Dropout must draw for every key, in the forward pass and the backward one alike. */
static bool skips_later_keys(const wk_attention_slices *all) {
    return all->is_causal && !all->generator;
}

/** Queries come before heads: a head's keys and values are read once for each of its slices. */
static void choose_steps(wk_attention_slices *all, int64_t features, int64_t most_scores) {
    const int last = all->rows.ndim - 1;
    const int64_t most_rows = wk_imax(most_scores / all->keys, features);
    int64_t queries = wk_imin(all->rows.sizes[last], most_rows);
    wk_assume(last >= 0 && queries > 0);
    if (skips_later_keys(all) && most_scores < INT64_MAX)
        queries = wk_imin(queries, MAX_CAUSAL_QUERIES);
    all->steps[last] = queries;
    all->count = wk_divide_up(all->rows.sizes[last], queries);
    // The gradient of a head's keys has a row of features where its scores have one of queries.
    int64_t heads = most_rows / wk_imax(queries, features);
    for (int d = last - 1; d >= 0; d--) {
        all->steps[d] = wk_imin(all->rows.sizes[d], heads);
        all->count *= wk_divide_up(all->rows.sizes[d], all->steps[d]);
        heads = wk_imax(heads / all->rows.sizes[d], 1);
    }
}

wk_attention_slices wk_slice_attention(wk_ctx *c, const wk_tensor *out, const wk_attention *a,
                                       const wk_attention_dropout *dropout, int64_t most_scores) {
    wk_attention_slices all = {.output_ndim = out->ndim,
                               .heads = heads_of(out),
                               .groups = count_groups(out, a),
                               .keys = a->key->sizes[a->key->ndim - 2],
                               .is_causal = a->is_causal,
                               .dropout_p = dropout ? dropout->p : 0};
    if (dropout && dropout->p > 0) all.generator = wk_generator_new(c, (uint64_t)dropout->seed);
    wk_shape shape = wk_shape_of(out);
    shape.sizes[shape.ndim - 1] = a->query->sizes[a->query->ndim - 1];
    wk_tensor *query = wk_mul(c, wk_to_dtype(c, a->query, out->dtype), wk_float(c, a->scale));
    all.query = wk_by_head(c, &all, wk_expand(c, query, shape.sizes, (size_t)shape.ndim));
    all.key = wk_by_head(c, &all, wk_to_dtype(c, a->key, out->dtype));
    all.value = wk_by_head(c, &all, wk_to_dtype(c, a->value, out->dtype));
    all.mask = wk_by_head(c, &all, a->mask);
    if (!wk_ready(c)) return all;
    all.rows = wk_shape_of(all.query);
    all.rows.ndim--;
    choose_steps(&all, wk_imax(shape.sizes[shape.ndim - 1], out->sizes[out->ndim - 1]),
                 most_scores);
    return all;
}

wk_attention_slice wk_slice_at(const wk_attention_slices *all, int64_t index) {
    wk_attention_slice slice = {.ndim = all->rows.ndim, .keys = all->keys};
    for (int d = slice.ndim - 1; d >= 0; d--) {
        const int64_t size = all->rows.sizes[d], steps = wk_divide_up(size, all->steps[d]);
        const int64_t begin = index % steps * all->steps[d];
        slice.rows[d] = (wk_span){begin, wk_imin(begin + all->steps[d], size)};
        index /= steps;
    }
    if (skips_later_keys(all)) slice.keys = wk_imin(slice.rows[slice.ndim - 1].end, all->keys);
    return slice;
}

static wk_tensor *part_of(wk_ctx *c, const wk_attention_slice *slice, wk_tensor *self,
                          wk_span rows) {
    if (!self) return NULL;
    wk_subscript ranges[WK_MAX_DIMS];
    for (int d = 0; d < slice->ndim; d++) {
        const wk_span span = d + 1 < slice->ndim ? slice->rows[d] : rows;
        ranges[d] = self->sizes[d] == 1 ? WK_ALL : WK_RANGE(span.begin, span.end);
    }
    return wk_index(c, self, ranges, (size_t)slice->ndim);
}

wk_tensor *wk_query_rows(wk_ctx *c, const wk_attention_slice *slice, wk_tensor *self) {
    return part_of(c, slice, self, slice->rows[slice->ndim - 1]);
}

wk_tensor *wk_key_rows(wk_ctx *c, const wk_attention_slice *slice, wk_tensor *self) {
    return part_of(c, slice, self, (wk_span){0, slice->keys});
}

wk_tensor *wk_mask_scores(wk_ctx *c, const wk_attention_slices *all,
                          const wk_attention_slice *slice, wk_tensor *scores) {
    wk_tensor *mask = wk_query_rows(c, slice, all->mask), *unseen = wk_float(c, -INFINITY);
    if (mask && mask->dtype == WK_BOOL)
        return wk_masked_fill_(c, scores, wk_logical_not(c, mask), unseen);
    if (mask) return wk_masked_fill_(c, wk_add_(c, scores, mask), wk_isneginf(c, mask), unseen);
    const wk_span queries = slice->rows[slice->ndim - 1];
    const int64_t diagonal = slice->keys - queries.begin; // keys that not all of the queries see
    if (!all->is_causal || diagonal <= 0) return scores;
    wk_tensor *later =
        wk_new_ones(c, scores, WK_LIST(queries.end - queries.begin, diagonal), WK_DTYPE(WK_BOOL));
    wk_masked_fill_(c, wk_narrow(c, scores, -1, queries.begin, diagonal),
                    wk_triu_(c, later, WK_DIAGONAL(1)), unseen);
    return scores;
}

wk_tensor *wk_sees_no_key(wk_ctx *c, wk_tensor *scores) {
    return wk_isneginf(c, wk_amax(c, scores, WK_DIM(-1), WK_KEEPDIM));
}

wk_tensor *wk_attention_weights(wk_ctx *c, wk_tensor *scores) {
    return wk_masked_fill_(c, wk_softmax(c, scores, -1), wk_sees_no_key(c, scores), wk_int(c, 0));
}

wk_tensor *wk_dropout_factors(wk_ctx *c, const wk_attention_slices *all, wk_tensor *weights) {
    const double p = all->dropout_p;
    wk_tensor *factors =
        wk_bernoulli_(c, wk_empty_like(c, weights), WK_P(1 - p), WK_GENERATOR(all->generator));
    return p < 1 ? wk_div_(c, factors, wk_float(c, 1 - p)) : factors;
}

wk_tensor *wk_finite_part(wk_ctx *c, wk_tensor *self) {
    return wk_where(c, wk_isfinite(c, self), self, wk_int(c, 0));
}

bool wk_attend_by_slices(wk_ctx *c, wk_tensor *out, const wk_attention *a,
                         const wk_attention_dropout *dropout, int64_t most_scores) {
    const wk_attention_slices all = wk_slice_attention(c, out, a, dropout, most_scores);
    out = wk_by_head(c, &all, out);
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < all.count && wk_ready(c); i++) {
        const wk_attention_slice slice = wk_slice_at(&all, i);
        wk_tensor *scores = wk_matmul(c, wk_query_rows(c, &slice, all.query),
                                      wk_mT(c, wk_key_rows(c, &slice, all.key)));
        wk_tensor *weights = wk_attention_weights(c, wk_mask_scores(c, &all, &slice, scores));
        if (all.generator) wk_mul_(c, weights, wk_dropout_factors(c, &all, weights));
        wk_copy_(c, wk_query_rows(c, &slice, out),
                 wk_matmul(c, weights, wk_key_rows(c, &slice, all.value)));
        wk_scope_drop(c, mark);
    }
    return wk_ready(c);
}
