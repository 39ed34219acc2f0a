/** Scaled dot-product attention. */
#include "ops/attention/attention.h"

#include "iter/overlap.h"
#include "ops/nn/nn.h"
#include "tensor/primitives/attention.h"

#include <math.h>
#include <wick/ops.h>

enum {
    MAX_CONVERTED = 1 << 20, // elements of a mask that a kernel is given at once
    QUERY_BLOCK = 192,       // but at least those of so many queries, which kernels take in blocks
};

static bool check_operands(wk_ctx *c, const wk_attention *a) {
    const wk_tensor *query = a->query, *key = a->key, *value = a->value;
    if (key->dtype != query->dtype || value->dtype != query->dtype ||
        !wk_dtype_is_float(query->dtype))
        return wk_fail(c, WK_EDTYPE,
                       "query, key and value must have one floating-point dtype, not %s, %s and %s",
                       wk_dtype_name(query->dtype), wk_dtype_name(key->dtype),
                       wk_dtype_name(value->dtype));
    if (query->ndim < 2 || key->ndim < 2 || value->ndim < 2 ||
        wk_size_from_end(query, 1) != wk_size_from_end(key, 1) ||
        wk_size_from_end(key, 2) != wk_size_from_end(value, 2))
        return wk_fail(c, WK_ESHAPE,
                       "query, key and value must have shapes [..., L, E], [..., S, E] and "
                       "[..., S, V], not %s, %s and %s",
                       wk_shape_text(query).chars, wk_shape_text(key).chars,
                       wk_shape_text(value).chars);
    return true;
}

static bool check_groups(wk_ctx *c, const wk_attention *a) {
    if (a->query->ndim < 3 || a->key->ndim < 3 || a->value->ndim < 3)
        return wk_fail(c, WK_EINDEX, "enable_gqa needs heads, as the third dimension from the end");
    const int64_t heads = wk_size_from_end(a->query, 3);
    const int64_t shared[] = {wk_size_from_end(a->key, 3), wk_size_from_end(a->value, 3)};
    for (size_t i = 0; i < WK_COUNT_OF(shared); i++)
        if (shared[i] ? heads % shared[i] : heads)
            return wk_fail(c, WK_ESHAPE, "%" PRId64 " query heads cannot share %" PRId64 " evenly",
                           heads, shared[i]);
    return true;
}

static bool find_shape(wk_ctx *c, const wk_attention *a, bool is_grouped, wk_shape *out) {
    const wk_tensor *operands[] = {a->query, a->key, a->value};
    const int ndim = (int)wk_imax(a->query->ndim, wk_imax(a->key->ndim, a->value->ndim));
    int64_t sizes[WK_MAX_DIMS];
    sizes[ndim - 1] = wk_size_from_end(a->value, 1);
    sizes[ndim - 2] = wk_size_from_end(a->query, 2);
    for (int place = 3; place <= ndim; place++) {
        int64_t common = 1;
        for (int i = 0; i < (is_grouped && place == 3 ? 1 : 3); i++)
            if (!wk_broadcast_size(&common, wk_size_from_end(operands[i], place)))
                return wk_fail(c, WK_ESHAPE, "the heads of shapes %s, %s and %s do not broadcast",
                               wk_shape_text(a->query).chars, wk_shape_text(a->key).chars,
                               wk_shape_text(a->value).chars);

        sizes[ndim - place] = common;
    }
    return wk_shape_from(c, out, sizes, (size_t)ndim);
}

static bool check_mask(wk_ctx *c, const wk_attention *a, wk_shape scores) {
    const wk_dtype dtype = a->mask->dtype;
    if (a->is_causal) return wk_fail(c, WK_EVALUE, "takes attn_mask or is_causal, not both");
    if (dtype != WK_BOOL && dtype != WK_FLOAT32 && dtype != a->query->dtype)
        return wk_fail(c, WK_EDTYPE, "attn_mask must be bool, float32 or the query's %s, not %s",
                       wk_dtype_name(a->query->dtype), wk_dtype_name(dtype));
    scores.sizes[scores.ndim - 1] = wk_size_from_end(a->key, 2);
    if (wk_broadcasts_to(a->mask, scores.ndim, scores.sizes)) return true;
    return wk_fail(c, WK_ESHAPE, "attn_mask of shape %s does not broadcast to the scores' %s",
                   wk_shape_text(a->mask).chars,
                   wk_ints_text(scores.sizes, (size_t)scores.ndim).chars);
}

/** As in PyTorch, heads that were split from one row of a projection come back side by side. */
static wk_tensor *new_result(wk_ctx *c, const wk_tensor *query, const wk_shape *shape) {
    const wk_dtype wide = wk_compute_dtype(query->dtype);
    if (shape->ndim == 4 && wk_has_sizes(query, 4, shape->sizes) && query->strides[3] == 1) {
        wk_tensor *like = wk_new_like(c, query, wk_backend_of(query), wide, WK_PRESERVE_FORMAT);
        if (!like || like->strides[3] == 1) return like;
    }
    return wk_tensor_new(c, wk_backend_of(query), wide, shape->ndim, shape->sizes, NULL);
}

/** How many queries' rows of the mask to convert at once. */
static int64_t rows_to_convert(const wk_tensor *mask, const wk_tensor *out) {
    const int rows = mask->ndim - 2;
    if (mask->dtype == out->dtype || rows < 0 || mask->sizes[rows] == 1 || !mask->strides[rows])
        return wk_size_from_end(out, 2);
    int64_t count = MAX_CONVERTED / QUERY_BLOCK;
    for (int d = 0; d < mask->ndim; d++)
        if (d != rows && mask->strides[d]) count /= mask->sizes[d];
    return wk_imax(count, 1) * QUERY_BLOCK;
}

/** What to add to the scores of some queries. Repeated elements take no memory. */
static wk_tensor *additive_mask(wk_ctx *c, wk_tensor *mask, int64_t first, int64_t count,
                                wk_dtype dtype) {
    if (mask->ndim > 1 && wk_size_from_end(mask, 2) > 1)
        mask = wk_narrow(c, mask, -2, first, count);
    if (!mask || mask->dtype == dtype) return mask;
    wk_tensor *distinct = wk_unbroadcast(c, mask);
    if (mask->dtype != WK_BOOL) return wk_to_dtype(c, distinct, dtype);
    wk_tensor *zero = wk_new_zeros(c, mask, NULL, 0, WK_DTYPE(dtype));
    return wk_where(c, distinct, zero, wk_float(c, -INFINITY));
}

static void describe(wk_heads *heads, const wk_tensor *self, const wk_tensor *out) {
    for (int d = 0; d < out->ndim; d++) {
        const int own = self ? d - (out->ndim - self->ndim) : -1;
        const bool repeats = own < 0 || self->sizes[own] == 1;
        heads->strides[d] = repeats ? 0 : self->strides[own];
        heads->sharers[d] = repeats ? out->sizes[d] : out->sizes[d] / self->sizes[own];
    }
    wk_assume(out->ndim >= 2);
    heads->row_stride = heads->strides[out->ndim - 2];
    heads->column_stride = heads->strides[out->ndim - 1];
}

/** Where each head has one query, those that share keys and values become one head with several, so
 *  that the keys and values are read once. */
static void merge_sharers(wk_attention_problem *p) {
    const int d = p->ndim - 1;
    if (d < 0 || p->queries > 1 || p->is_causal) return;
    const int64_t sharers = p->heads[WK_ATTENTION_KEY].sharers[d];
    if (sharers != p->heads[WK_ATTENTION_VALUE].sharers[d]) return;
    p->queries = sharers;
    p->sizes[d] /= sharers;
    for (int i = 0; i < WK_ATTENTION_OPERANDS; i++) {
        wk_heads *heads = &p->heads[i];
        heads->sharers[d] = 1;
        if (i == WK_ATTENTION_KEY || i == WK_ATTENTION_VALUE) continue;
        heads->row_stride = heads->strides[d];
        heads->strides[d] *= sharers;
    }
}

static bool run_primitive(wk_ctx *c, wk_tensor *out, const wk_attention *a, bool *has_nan) {
    const wk_tensor *operands[] = {out, a->query, a->key, a->value, a->mask};
    wk_attention_problem p;
    wk_problem_init(&p.base, WK_PRIMITIVE_ATTENTION, operands, WK_ATTENTION_OPERANDS);
    p.ndim = out->ndim - 2;
    for (int d = 0; d < p.ndim; d++) p.sizes[d] = out->sizes[d];
    p.queries = wk_size_from_end(out, 2);
    p.keys = wk_size_from_end(a->key, 2);
    p.features = wk_size_from_end(a->key, 1);
    p.value_features = wk_size_from_end(out, 1);
    for (int i = 0; i < WK_ATTENTION_OPERANDS; i++) describe(&p.heads[i], operands[i], out);
    p.scale = a->scale;
    p.is_causal = a->is_causal;
    p.has_nan = has_nan;
    merge_sharers(&p);
    return wk_run_problem(c, &p.base);
}

static bool attend_by_kernel(wk_ctx *c, wk_tensor *out, const wk_attention *a, bool *has_nan) {
    if (!a->mask) return run_primitive(c, out, a, has_nan);
    const int64_t queries = wk_size_from_end(out, 2), slice = rows_to_convert(a->mask, out);
    const size_t mark = c->scope_count;
    for (int64_t first = 0; first < queries && wk_ready(c); first += slice) {
        const int64_t count = wk_imin(slice, queries - first);
        wk_attention part = *a;
        part.query = wk_narrow(c, a->query, -2, first, count);
        part.mask = additive_mask(c, a->mask, first, count, out->dtype);
        wk_tensor *rows = wk_narrow(c, out, -2, first, count);
        if (rows) run_primitive(c, rows, &part, has_nan);
        wk_scope_drop(c, mark);
    }
    return wk_ready(c);
}

static bool hides_keys(const wk_attention *a) { return a->mask || a->is_causal; }

/** A hidden value is multiplied by its weight of 0. Sets *has_nan if that may have given NaN. */
static bool weigh_values(wk_ctx *c, wk_tensor *out, const wk_attention *a,
                         const wk_attention_dropout *dropout, bool *has_nan) {
    if (wk_has_primitive(out, WK_PRIMITIVE_ATTENTION) && dropout->p == 0 &&
        wk_size_from_end(a->query, 1))
        return attend_by_kernel(c, out, a, has_nan);
    if (!wk_attend_by_slices(c, out, a, dropout, WK_MAX_SCORES)) return false;
    *has_nan = hides_keys(a) && wk_may_hold_nan(c, out);
    return wk_ready(c);
}

/** The same attention on other values of that shape. Passes NULL on. */
static wk_tensor *with_values(wk_ctx *c, wk_tensor *like, wk_attention a,
                              const wk_attention_dropout *dropout, wk_tensor *values) {
    bool has_nan = false;
    a.value = wk_to_dtype(c, values, a.value->dtype);
    wk_tensor *out = wk_empty_like(c, like);
    return wk_ready(c) && weigh_values(c, out, &a, dropout, &has_nan) ? out : NULL;
}

/** Replaces the results that a hidden value has spoilt. The finite values are weighed alone, and
 *  then each infinity is added where it has a weight above 0. NaN counts as both infinities. */
static bool exclude_hidden_values(wk_ctx *c, wk_tensor *out, const wk_attention *a,
                                  const wk_attention_dropout *dropout) {
    wk_tensor *sums = with_values(c, out, *a, dropout, wk_finite_part(c, a->value));
    wk_tensor *zero = wk_int(c, 0), *is_nan = wk_isnan(c, a->value);
    for (int sign = -1; sign <= 1; sign += 2) {
        wk_tensor *infinity = wk_float(c, sign * (double)INFINITY);
        wk_tensor *marks = wk_logical_or_(c, wk_eq(c, a->value, infinity), is_nan);
        wk_tensor *is_seen = wk_gt(c, with_values(c, out, *a, dropout, marks), zero);
        sums = wk_where(c, is_seen, wk_add(c, sums, infinity), sums);
    }
    return wk_where(c, wk_isnan(c, out), sums, out, WK_OUT(out));
}

static bool attend(wk_ctx *c, wk_tensor *out, const wk_attention *a,
                   const wk_attention_dropout *dropout) {
    if (!wk_tensor_numel(out)) return true;
    if (!wk_size_from_end(a->key, 2)) return wk_fill_with(c, out, &wk_zero);
    bool has_nan = false;
    if (!weigh_values(c, out, a, dropout, &has_nan)) return false;
    return !has_nan || !hides_keys(a) || exclude_hidden_values(c, out, a, dropout);
}

wk_tensor *wk_op_seeded_attention(wk_ctx *c, wk_tensor *query, wk_tensor *key, wk_tensor *value,
                                  wk_tensor *attn_mask, double dropout_p, bool is_causal,
                                  double scale, wk_ints size, int64_t seed) {
    const wk_attention a = {query, key, value, attn_mask, scale, is_causal};
    wk_shape shape;
    wk_tensor *out =
        wk_shape_from(c, &shape, size.items, size.count) ? new_result(c, query, &shape) : NULL;
    if (!out || !attend(c, out, &a, &(wk_attention_dropout){dropout_p, seed})) return NULL;
    return out->dtype == query->dtype ? out : wk_to_dtype(c, out, query->dtype);
}

wk_tensor *wk_op_scaled_dot_product_attention(wk_ctx *c, wk_tensor *query, wk_tensor *key,
                                              wk_tensor *value, wk_tensor *attn_mask,
                                              double dropout_p, bool is_causal, const double *scale,
                                              bool enable_gqa) {
    const wk_attention a = {query, key, value, attn_mask, .is_causal = is_causal};
    wk_shape shape;
    if (!check_operands(c, &a) || (enable_gqa && !check_groups(c, &a)) ||
        !find_shape(c, &a, enable_gqa, &shape) || (attn_mask && !check_mask(c, &a, shape)))
        return NULL;
    if (!(dropout_p >= 0 && dropout_p <= 1))
        return wk_fail(c, WK_EVALUE, "dropout_p must be from 0 to 1, not %g", dropout_p);
    const double usual_scale = 1 / sqrt((double)wk_imax(wk_size_from_end(query, 1), 1));
    const int64_t seed =
        dropout_p > 0 ? wk_item_int(c, wk_randint(c, 0, INT64_MAX, WK_EMPTY_LIST)) : 0;
    return wk_seeded_attention(c, query, key, value, attn_mask, dropout_p, is_causal,
                               scale ? *scale : usual_scale, shape.sizes, (size_t)shape.ndim, seed);
}
