/** Backward passes whose memory and work must grow no faster than the job. They are composites, in
 *  which every step makes a tensor, so the bytes that they allocate stand for their work. */
#include "support.h"

#include "counting_allocator.h"

/** Returns a tensor that requires grad. */
typedef wk_tensor *(*forward_pass)(wk_ctx *c, int64_t size);

static memory_use use_of_backward(forward_pass forward, int64_t size) {
    memory_use use = {0};
    const wk_allocator allocator = counting_allocator(&use);
    wk_ctx *c = wk_ctx_new(&allocator);
    wk_tensor *loss = wk_sum(c, forward(c, size));
    const size_t before = use.most_bytes = use.bytes;
    use.total_bytes = 0;
    wk_backward(c, loss);
    assert_ok(c);
    wk_ctx_free(c);
    use.most_bytes -= before;
    return use;
}

static void assert_linear(forward_pass forward, int64_t size) {
    assert_in_range(use_of_backward(forward, 8 * size).total_bytes, 0,
                    9 * use_of_backward(forward, size).total_bytes);
}

static wk_tensor *shrink(wk_ctx *c, int64_t width) {
    return wk_interpolate(c, wk_ones(c, WK_LIST(1, 1, 4, width), WK_REQUIRES_GRAD), WK_SIZE(4, 4),
                          WK_MODE("bilinear"), WK_ANTIALIAS);
}

static void antialiasing_is_linear_in_the_width(void **state) {
    (void)state;
    assert_linear(shrink, 500);
}

static wk_tensor *pool_widely(wk_ctx *c, int64_t taps) {
    return wk_avg_pool1d(c, wk_ones(c, WK_LIST(1, 8, 5 * taps), WK_REQUIRES_GRAD), WK_LIST(taps));
}

static void pooling_is_linear_in_the_window(void **state) {
    (void)state;
    assert_linear(pool_widely, 500);
}

static wk_tensor *attend_in_a_batch(wk_ctx *c, int64_t batch) {
    wk_tensor *query = wk_ones(c, WK_LIST(batch, 32, 16, 8), WK_REQUIRES_GRAD);
    wk_tensor *key = wk_ones(c, WK_LIST(batch, 32, 2048, 8), WK_REQUIRES_GRAD);
    return wk_scaled_dot_product_attention(c, query, key, key);
}

static void attention_is_linear_in_the_batch(void **state) {
    (void)state;
    assert_linear(attend_in_a_batch, 2);
}

static wk_tensor *attend_in_groups(wk_ctx *c, int64_t heads) {
    wk_tensor *query = wk_ones(c, WK_LIST(1, heads, 2, 64), WK_REQUIRES_GRAD);
    wk_tensor *key = wk_ones(c, WK_LIST(1, 2, 8192, 64), WK_REQUIRES_GRAD);
    return wk_scaled_dot_product_attention(c, query, key, key, WK_ENABLE_GQA);
}

static void shared_keys_are_not_copied_for_each_head(void **state) {
    (void)state;
    const size_t key_bytes = sizeof(float) * 2 * 8192 * 64;
    assert_in_range(use_of_backward(attend_in_groups, 32).most_bytes, key_bytes, 5 * key_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(antialiasing_is_linear_in_the_width),
        cmocka_unit_test(pooling_is_linear_in_the_window),
        cmocka_unit_test(attention_is_linear_in_the_batch),
        cmocka_unit_test(shared_keys_are_not_copied_for_each_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
