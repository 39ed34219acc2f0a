/** The derivative of attention. The weights are computed again a slice at a time, so memory grows
 *  with the sequence and not with its square.
 *
 *  A hidden key has a weight of 0, and a result that the loss ignores has a gradient of 0. A matrix
 *  product would make NaN of either where it meets an element that is not finite. So a pass that
 *  gives NaN is done again *guarded*, with such terms left out. */
#include "ops/attention/attention.h"

#include "autograd/derivatives/derivatives.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, INPUTS };
enum { CACHED_SCORES = 1 << 18 }; // of a slice on the CPU

typedef struct {
    wk_attention_slices all;
    wk_tensor *grad, *sums[INPUTS]; // by head; a sum is NULL if it is not wanted
    bool is_guarded;
} pass;

/** `product`, the value of a b, with a history that holds no factor that is not finite. */
static wk_tensor *with_finite_history(wk_ctx *c, wk_tensor *product, wk_tensor *a, wk_tensor *b) {
    if (!c->records) return product;
    return wk_where(c, wk_isfinite(c, product),
                    wk_matmul(c, wk_finite_part(c, a), wk_finite_part(c, b)),
                    wk_detach(c, product));
}

/** a b. Guarded, a zero of `a` gives a term of zero whatever it meets. */
static wk_tensor *multiply(wk_ctx *c, const pass *p, wk_tensor *a, wk_tensor *b) {
    if (!p->is_guarded || !wk_ready(c)) return wk_matmul(c, a, b);
    // Count the other terms that are not finite. If all are infinite and of one sign, so is the
    // sum.
    wk_tensor *zero = wk_int(c, 0), *signs = wk_sign(c, a);
    wk_tensor *is_odd = wk_to_dtype(c, wk_logical_not(c, wk_isfinite(c, b)), b->dtype);
    wk_tensor *count = wk_matmul(c, wk_abs(c, signs), is_odd);
    wk_tensor *balance = wk_matmul(c, signs, wk_where(c, wk_isinf(c, b), wk_sign(c, b), zero));
    wk_tensor *rest = wk_where(c, wk_eq(c, wk_abs(c, balance), count),
                               wk_mul(c, balance, wk_float(c, INFINITY)), wk_float(c, NAN));
    wk_tensor *sums = wk_matmul(c, a, wk_finite_part(c, b));
    return with_finite_history(c, wk_where(c, wk_eq(c, count, zero), sums, wk_add(c, sums, rest)),
                               a, b);
}

static wk_tensor *softmax_or_zeros(wk_ctx *c, wk_tensor *scores) {
    if (!c->records) return wk_attention_weights(c, scores);
    wk_tensor *zero = wk_int(c, 0), *sees_no_key = wk_sees_no_key(c, scores);
    scores = wk_where(c, sees_no_key, zero, scores); // or the next derivative is NaN
    return wk_where(c, sees_no_key, zero, wk_softmax(c, scores, -1));
}

static wk_tensor *weights_of(wk_ctx *c, const pass *p, const wk_attention_slice *slice,
                             wk_tensor *query, wk_tensor *key, wk_tensor *grad) {
    key = wk_mT(c, key);
    wk_tensor *scores = wk_matmul(c, query, key);
    if (p->is_guarded) scores = with_finite_history(c, scores, query, key);
    scores = wk_mask_scores(c, &p->all, slice, scores);
    if (!p->is_guarded)
        return p->all.mask ? softmax_or_zeros(c, scores) : wk_softmax(c, scores, -1);

    wk_tensor *peaks = wk_amax(c, scores, WK_DIM(-1), WK_KEEPDIM);
    wk_tensor *counts =
        wk_logical_or(c, wk_isfinite(c, peaks), wk_any(c, grad, WK_DIM(-1), WK_KEEPDIM));
    scores = wk_where(c, counts, scores, wk_float(c, -INFINITY));
    return wk_where(c, wk_isneginf(c, scores), wk_int(c, 0), softmax_or_zeros(c, scores));
}

/** The gradient of the scores, from `terms`, that of the weights, which it may overwrite. */
static wk_tensor *through_softmax(wk_ctx *c, const pass *p, wk_tensor *terms, wk_tensor *weights) {
    wk_tensor *zero = wk_int(c, 0), *is_hidden = p->is_guarded ? wk_eq(c, weights, zero) : NULL;
    if (is_hidden) terms = wk_where(c, is_hidden, zero, terms);
    terms = wk_mul(c, terms, weights, wk_reusing(c, terms));
    wk_tensor *total = wk_sum(c, terms, WK_DIM(-1), WK_KEEPDIM);
    terms = wk_addcmul(c, terms, weights, total, WK_VALUE(-1), wk_reusing(c, terms));
    return is_hidden ? wk_where(c, is_hidden, zero, terms) : terms;
}

/** Heads that share an input add up. */
static void add_to(wk_ctx *c, wk_tensor *sum, wk_tensor *terms) {
    if (!wk_ready(c)) return;
    const wk_tensor_meta meta = wk_meta_of(sum);
    wk_add_(c, sum, wk_fitted(c, terms, &meta));
}

static void add_slice(wk_ctx *c, const pass *p, const wk_attention_slice *slice) {
    const wk_attention_slices *all = &p->all;
    wk_tensor *const *sums = p->sums;
    wk_tensor *query = wk_query_rows(c, slice, all->query), *key = wk_key_rows(c, slice, all->key);
    wk_tensor *grad = wk_query_rows(c, slice, p->grad);
    const size_t mark = c->scope_count;
    wk_tensor *weights = wk_scope_drop_but(c, mark, weights_of(c, p, slice, query, key, grad));
    wk_tensor *factors = all->generator ? wk_dropout_factors(c, all, weights) : NULL;
    if (sums[VALUE])
        add_to(c, wk_key_rows(c, slice, sums[VALUE]),
               multiply(c, p, wk_mT(c, factors ? wk_mul(c, weights, factors) : weights), grad));
    if (!sums[QUERY] && !sums[KEY] && !sums[MASK]) return;

    wk_tensor *terms = multiply(c, p, grad, wk_mT(c, wk_key_rows(c, slice, all->value)));
    if (factors) terms = wk_weighted(c, terms, factors);
    terms = through_softmax(c, p, terms, weights);
    if (sums[MASK]) add_to(c, wk_query_rows(c, slice, sums[MASK]), terms);
    if (sums[QUERY]) add_to(c, wk_query_rows(c, slice, sums[QUERY]), multiply(c, p, terms, key));
    if (sums[KEY])
        add_to(c, wk_key_rows(c, slice, sums[KEY]), multiply(c, p, wk_mT(c, terms), query));
}

/** From the layout of wk_by_head to the input's own. */
static wk_tensor *as_input(wk_ctx *c, wk_tensor *sum, const wk_tensor_meta *meta) {
    if (!wk_ready(c)) return NULL;
    const wk_ints shape = wk_sizes_in(meta);
    const int64_t repeats = wk_count_in(shape) ? wk_tensor_numel(sum) / wk_count_in(shape) : 1;
    if (repeats > 1)
        sum = wk_sum(
            c,
            wk_reshape(c, sum, WK_LIST(-1, repeats, wk_product(shape.items + shape.count - 2, 2))),
            WK_DIM(1));
    return wk_reshape(c, sum, shape.items, shape.count);
}

/** Dropout must draw for the slices that it had before. A recorded pass keeps every score anyway,
 *  and each of its slices would cost the next derivative a whole input. */
static int64_t most_scores(wk_ctx *c, const wk_tensor *grad, double dropout_p) {
    if (dropout_p > 0) return WK_MAX_SCORES;
    if (c->records) return INT64_MAX;
    return wk_is_on_host(grad) ? CACHED_SCORES : WK_MAX_SCORES;
}

/** Returns whether a gradient may hold NaN. */
static bool differentiate(wk_ctx *c, wk_tensor *grad, const wk_attention *a,
                          const wk_attention_dropout *dropout, bool is_guarded,
                          wk_step_operand *const *inputs, wk_tensor **gradients) {
    pass p = {.all = wk_slice_attention(c, grad, a, dropout, most_scores(c, grad, dropout->p)),
              .is_guarded = is_guarded};
    p.grad = wk_by_head(c, &p.all, grad);
    for (int i = 0; i < INPUTS; i++)
        if (wk_wants(inputs[i]))
            p.sums[i] = wk_by_head(c, &p.all, wk_blank(c, inputs[i]->meta, grad));
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < p.all.count && wk_ready(c); i++) {
        const wk_attention_slice slice = wk_slice_at(&p.all, i);
        add_slice(c, &p, &slice);
        wk_scope_drop(c, mark);
    }
    if (p.sums[QUERY]) wk_mul_(c, p.sums[QUERY], wk_float(c, a->scale));
    bool has_nan = false;
    for (int i = 0; i < INPUTS; i++) {
        gradients[i] = p.sums[i] ? as_input(c, p.sums[i], inputs[i]->meta) : NULL;
        has_nan = has_nan || (!is_guarded && gradients[i] && wk_may_hold_nan(c, gradients[i]));
    }
    return has_nan;
}

void wk_attention_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *query, wk_tensor *key,
                           wk_tensor *value, wk_tensor *mask, double dropout_p, bool is_causal,
                           double scale, int64_t seed, wk_step_operand *to_query,
                           wk_step_operand *to_key, wk_step_operand *to_value,
                           wk_step_operand *to_mask) {
    wk_step_operand *const inputs[] = {to_query, to_key, to_value, to_mask};
    if (!wk_tensor_numel(grad) || !key->sizes[key->ndim - 2]) {
        for (int i = 0; i < INPUTS; i++) wk_give(c, inputs[i], wk_zeros_for(c, grad));
        return;
    }
    grad = wk_widened(c, grad);
    if (!grad) return;
    const wk_attention a = {query, key, value, mask, scale, is_causal};
    const wk_attention_dropout dropout = {dropout_p, seed};
    wk_tensor *gradients[INPUTS];
    const size_t mark = c->scope_count;
    if (differentiate(c, grad, &a, &dropout, false, inputs, gradients)) {
        wk_scope_drop(c, mark);
        differentiate(c, grad, &a, &dropout, true, inputs, gradients);
    }
    for (int i = 0; i < INPUTS; i++) wk_give(c, inputs[i], gradients[i]);
}
