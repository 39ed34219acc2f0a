/** Attention against plain loops: both kernels, and the composite. */
#include "support.h"

#include "ops/attention/attention.h"

#include <math.h>

enum { HEADS = 4, SHARERS = 2, MAX_KEYS = 300 };

typedef enum { UNMASKED, CAUSAL, BY_KEY, BY_PAIR, MASKING_COUNT } masking;

typedef struct {
    int64_t queries, keys, features, value_features;
} sizes;

/** Eighths, which every float holds. */
static wk_tensor *eighths(wk_ctx *c, const int64_t *shape, size_t ndim) {
    static uint64_t state = 1;
    wk_tensor *x = wk_empty(c, shape, ndim, WK_DTYPE(WK_FLOAT64));
    double *data = wk_mutable_data(c, x);
    for (int64_t i = 0; data && i < wk_numel(x); i++)
        data[i] = (double)(next_random(&state) % 33) / 8 - 2;
    return x;
}

static double *row_of(const wk_tensor *x, int64_t head, int64_t row) {
    return (double *)wk_tensor_data(x) + (head * x->sizes[1] + row % x->sizes[1]) * x->sizes[2];
}

static void attend_plainly(double *out, const wk_attention *a, sizes s, int64_t head, int64_t i) {
    const double *query = row_of(a->query, head, i);
    double weights[MAX_KEYS], total = 0;
    for (int64_t k = 0; k < s.keys; k++) {
        const double *key = row_of(a->key, head / SHARERS, k);
        double score = a->mask ? row_of(a->mask, 0, i)[k] : 0;
        for (int64_t f = 0; f < s.features; f++) score += a->scale * query[f] * key[f];
        total += weights[k] = a->is_causal && k > i ? 0 : exp(score);
    }
    for (int64_t k = 0; total > 0 && k < s.keys; k++) {
        const double *value = row_of(a->value, head / SHARERS, k), share = weights[k] / total;
        for (int64_t f = 0; f < s.value_features; f++) out[f] += share * value[f];
    }
}

static wk_tensor *mask_for(wk_ctx *c, masking kind, sizes s) {
    if (kind < BY_KEY) return NULL;
    wk_tensor *mask = eighths(c, WK_LIST(1, kind == BY_KEY ? 1 : s.queries, s.keys));
    if (kind == BY_PAIR) wk_fill_(c, wk_select(c, mask, 1, -1), wk_int(c, -1));
    return wk_masked_fill_(c, mask, wk_lt(c, mask, wk_int(c, 0)), wk_float(c, -INFINITY));
}

static void assert_near(wk_ctx *c, wk_tensor *got, wk_tensor *want, double tolerance) {
    bool is_close =
        wk_allclose(c, wk_to_dtype(c, got, WK_FLOAT64), want, WK_RTOL(0), WK_ATOL(tolerance));
    assert_ok(c);
    assert_true(is_close);
}

static void check_attention(wk_ctx *c, sizes s, masking kind) {
    const wk_attention a = {eighths(c, WK_LIST(HEADS, s.queries, s.features)),
                            eighths(c, WK_LIST(HEADS / SHARERS, s.keys, s.features)),
                            eighths(c, WK_LIST(HEADS / SHARERS, s.keys, s.value_features)),
                            mask_for(c, kind, s),
                            0.25,
                            kind == CAUSAL};
    wk_tensor *want =
        wk_zeros(c, WK_LIST(HEADS, s.queries, s.value_features), WK_DTYPE(WK_FLOAT64));
    for (int64_t head = 0; head < HEADS; head++)
        for (int64_t i = 0; i < s.queries; i++)
            attend_plainly(row_of(want, head, i), &a, s, head, i);

    static const struct {
        wk_dtype dtype;
        double tolerance;
    } precisions[] = {{WK_FLOAT64, 1e-14}, {WK_FLOAT32, 3e-6}, {WK_FLOAT16, 5e-4}};
    for (size_t i = 0; i < WK_COUNT_OF(precisions); i++) {
        const wk_dtype dtype = precisions[i].dtype;
        wk_tensor *got = wk_scaled_dot_product_attention(
            c, wk_to_dtype(c, a.query, dtype), wk_to_dtype(c, a.key, dtype),
            wk_to_dtype(c, a.value, dtype),
            WK_ATTN_MASK(a.mask ? wk_to_dtype(c, a.mask, dtype) : NULL), WK_SCALE(a.scale),
            wk_arg_bool(WK_KEY_IS_CAUSAL, a.is_causal), WK_ENABLE_GQA);
        assert_near(c, got, want, precisions[i].tolerance);
    }

    wk_tensor *sliced = wk_empty_like(c, want);
    assert_true(wk_attend_by_slices(c, sliced, &a, 0, s.keys * HEADS * 30));
    assert_near(c, sliced, want, 1e-14);
}

static void every_method_and_mask(void **state) {
    static const sizes cases[] = {
        {1, MAX_KEYS, 64, 70}, {2, 257, 5, 3}, {7, 3, 17, 16}, {70, 101, 7, 19}, {131, 20, 3, 1}};
    for (size_t i = 0; i < WK_COUNT_OF(cases); i++)
        for (masking kind = UNMASKED; kind < MASKING_COUNT; kind++)
            check_attention(*state, cases[i], kind);
}

static void attend_in_every_way(wk_ctx *c) {
    wk_tensor *x = wk_ones(c, WK_LIST(2, 20, 4), WK_DTYPE(WK_BFLOAT16));
    wk_scaled_dot_product_attention(c, x, x, x,
                                    WK_ATTN_MASK(wk_ones(c, WK_LIST(20), WK_DTYPE(WK_BOOL))));
    wk_scaled_dot_product_attention(c, x, x, x, WK_IS_CAUSAL, WK_DROPOUT_P(0.5));

    x = wk_full(c, WK_LIST(2, 3, 4), wk_float(c, NAN), WK_REQUIRES_GRAD);
    wk_tensor *shared = wk_narrow(c, x, 0, 0, 1);
    wk_backward(c, wk_sum(c, wk_scaled_dot_product_attention(c, x, shared, shared, WK_IS_CAUSAL)));
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(attend_in_every_way);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_method_and_mask),
        CONTEXT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
