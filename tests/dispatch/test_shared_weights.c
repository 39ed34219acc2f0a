/** Eight threads, each with a context, make mixed calls on shared weights. Each round must give the
 *  bits that one thread gets alone, and leave no memory behind. WICK_TEST_SECONDS keeps them at it.
 */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 8, KINDS = 8, ROWS = 48, WIDTH = 128 };

static wk_tensor *weight, *bias;
static wk_quantized *packed;
static wk_generator *shared_generator;
static double expected[KINDS];
static time_t end;

static wk_tensor *mixed_call(wk_ctx *c, int kind, wk_tensor *x) {
    wk_tensor *positions;
    switch (kind) {
    case 0: return wk_gelu(c, wk_linear(c, x, weight, WK_BIAS(bias)));
    case 1: return wk_softmax(c, wk_quantized_linear(c, x, packed), 1);
    case 2: return wk_var(c, wk_exp(c, wk_expand(c, weight, WK_LIST(8, -1, -1))), WK_DIM(1));
    case 3: return wk_topk(c, wk_T(c, weight), 9, &positions);
    case 4: return wk_masked_select(c, weight, wk_gt(c, weight, bias));
    case 5: return wk_scaled_dot_product_attention(c, x, weight, weight);
    case 6: return wk_cumsum(c, wk_index_select(c, weight, 0, wk_argmax(c, x, WK_DIM(1))), 0);
    default:
        wk_narrow(c, weight, 0, WIDTH, 1); // an error is its own context's alone
        wk_clear(c);
        return wk_floor(c, wk_rand_like(c, weight, WK_GENERATOR(shared_generator)));
    }
}

static double digest(wk_ctx *c, int kind) {
    wk_manual_seed(c, 1);
    wk_tensor *x = wk_randn(c, WK_LIST(ROWS, WIDTH));
    double norm = wk_item_float(c, wk_sum(c, wk_square(c, mixed_call(c, kind, x))));
    wk_unwind(c, 0, WK_KEEP_NONE);
    return norm;
}

static void *allocate(void *live, size_t size, size_t alignment) {
    void *block = NULL;
    if (posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size))
        return NULL;
    *(atomic_size_t *)live += size;
    return block;
}

static void release(void *live, void *block, size_t size, size_t alignment) {
    (void)alignment;
    *(atomic_size_t *)live -= size;
    free(block);
}

/** Half of the threads share wick's own allocator, and the others count their memory. */
static void *work(void *next_number) {
    int number = (*(atomic_int *)next_number)++;
    atomic_size_t live = 0;
    wk_allocator counting = {allocate, release, &live};
    wk_ctx *c = wk_ctx_new(number % 2 ? &counting : NULL);
    wk_set_threads(c, 1 + number / 2);
    bool is_right = true;
    size_t settled = 0;
    for (int round = 0; is_right && (round < 2 || time(NULL) < end); round++) {
        for (int i = number; i < number + KINDS; i++)
            is_right &= digest(c, i % KINDS) == expected[i % KINDS] && !wk_status(c);
        if (round == 0) settled = live;
        is_right &= live == settled;
    }
    wk_ctx_free(c);
    return is_right && live == 0 ? next_number : NULL;
}

static void threads_share_weights(void **state) {
    wk_ctx *c = *state, *alone = wk_ctx_new(NULL);
    shared_generator = wk_generator_new(c, 0);
    weight = wk_randn(c, WK_LIST(WIDTH, WIDTH), WK_GENERATOR(shared_generator));
    bias = wk_select(c, weight, 0, 3);
    packed = wk_quantize(c, weight, 4);
    for (int kind = 0; kind < KINDS; kind++) expected[kind] = digest(alone, kind);
    assert_ok(alone);
    wk_ctx_free(alone);

    const char *seconds = getenv("WICK_TEST_SECONDS");
    end = time(NULL) + (seconds ? strtol(seconds, NULL, 10) : 0);
    atomic_int next_number = 0;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &next_number), 0);
    int right = 0;
    for (int i = 0; i < THREADS; i++) {
        void *outcome;
        assert_int_equal(pthread_join(threads[i], &outcome), 0);
        right += outcome != NULL;
    }
    assert_int_equal(right, THREADS);
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(threads_share_weights)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
