#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 1 << 16 };

typedef struct {
    wk_tensor *weight, *kept;
    atomic_int calls;
    int variant;
} closure;

static wk_tensor *ramp(wk_ctx *c, int64_t count, double start) {
    return wk_linspace(c, wk_float(c, start), wk_float(c, start + 1), count);
}

static void assert_equal(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    const bool are_equal = wk_equal(c, a, b);
    assert_ok(c);
    assert_true(are_equal);
}

static wk_tensor *first(wk_ctx *c, wk_captured *captured, wk_tensor *x) {
    return wk_list_at(c, wk_run_captured(c, captured, WK_TENSORS(x)), 0);
}

// Capture

static wk_list *layer(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
    closure *own = state;
    own->calls++;
    wk_tensor *y = wk_mul(c, wk_sinh(c, wk_sin(c, inputs[count - 1])), own->weight);
    return wk_list_of(c, WK_TENSORS(wk_add(c, y, wk_float(c, 0.5)), wk_sum(c, y)));
}

static bool agrees(wk_ctx *c, wk_captured *captured, wk_tensor *weight, wk_tensor *x) {
    const wk_list *actual = wk_run_captured(c, captured, WK_TENSORS(x)),
                  *expected = layer(c, &(closure){.weight = weight}, WK_TENSORS(x));
    return wk_equal(c, wk_list_at(c, actual, 0), wk_list_at(c, expected, 0)) &&
           wk_equal(c, wk_list_at(c, actual, 1), wk_list_at(c, expected, 1));
}

static void test_a_replay_reads_new_inputs_and_weights(void **state) {
    wk_ctx *c = *state;
    float memory[5] = {1, 2, 3, 4, 5};
    closure own = {.weight = wk_from_blob(c, memory, WK_FLOAT32, WK_LIST(5), NULL, 0, NULL, NULL)};
    wk_captured *captured = wk_capture(c, layer, &own);
    for (int i = 0; i < 6; i++) {
        memory[i % 5] = (float)-i;
        assert_true(agrees(c, captured, own.weight, ramp(c, 5, i)));
    }
    assert_int_equal(own.calls, 2);
}

static void test_an_input_that_is_also_a_weight_is_told_from_it(void **state) {
    wk_ctx *c = *state;
    closure own = {.weight = ramp(c, 5, 3)};
    wk_captured *captured = wk_capture(c, layer, &own);
    for (int i = 0; i < 6; i++)
        assert_true(agrees(c, captured, own.weight, i % 3 ? ramp(c, 5, i) : own.weight));
    assert_true(own.calls < 6);
}

enum { ITEM, READ, POINTER, FORMAT, KEEP, KEEP_RESULT, KEEP_VIEW, BLOB, REFUSE, HAZARD_COUNT };

/** Twice its input, by a way that a replay could not take. */
static wk_list *hazard(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
    closure *own = state;
    own->calls++;
    wk_tensor *x = inputs[count - 1], *y = wk_clone(c, x), *kept = NULL;
    float value = 0;
    char text[32];
    switch (own->variant) {
    case ITEM: y = wk_float(c, wk_item_float(c, y)); break;
    case READ:
        wk_read(c, y, WK_FLOAT32, &value, sizeof value);
        y = wk_float(c, value);
        break;
    case POINTER: y = wk_from_data(c, wk_data(y), WK_FLOAT32, WK_LIST(1)); break;
    case FORMAT:
        wk_format(c, y, text, sizeof text);
        y = wk_float(c, strtod(text + strlen("tensor(["), NULL));
        break;
    case KEEP: kept = y; break;
    case KEEP_VIEW: kept = wk_unsqueeze(c, x, 0); break;
    case BLOB:
        y = wk_add(c, y, wk_from_blob(c, &value, WK_FLOAT32, WK_LIST(1), NULL, 0, NULL, NULL));
        break;
    case REFUSE: wk_prevent_replay(c); break;
    default: break;
    }
    wk_tensor *result = wk_add(c, x, y);
    wk_release(own->kept);
    own->kept = wk_retain(own->variant == KEEP_RESULT ? result : kept);
    return wk_list_of(c, WK_TENSORS(result));
}

static void test_what_cannot_be_replayed_is_called_each_time(void **state) {
    wk_ctx *c = *state;
    for (int variant = 0; variant <= HAZARD_COUNT; variant++) {
        closure own = {.variant = variant};
        wk_captured *captured = wk_capture(c, hazard, &own);
        for (int i = 1; i <= 4; i++)
            assert_values(c, first(c, captured, tensor_of(c, WK_FLOAT32, i)), 2 * i);
        assert_int_equal(own.calls, variant == HAZARD_COUNT ? 2 : 4);
        wk_release(own.kept);
    }
}

static wk_list *give_nothing(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
    (void)c, (void)state, (void)inputs, (void)count;
    return NULL;
}

static void test_mistakes_are_errors(void **state) {
    wk_ctx *c = *state;
    closure own = {.weight = ramp(c, 5, 0)};
    wk_captured *captured = wk_capture(c, layer, &own);
    assert_null(wk_capture(c, NULL, NULL));
    assert_error(c, WK_ETYPE, "the function is NULL");
    assert_null(wk_run_captured(c, NULL, NULL, 0));
    assert_error(c, WK_ETYPE, "the handle is NULL");
    assert_null(wk_run_captured(c, captured, NULL, 1));
    assert_error(c, WK_ETYPE, "a list of 1 items is NULL");
    assert_null(first(c, captured, NULL));
    assert_error(c, WK_ETYPE, "tensor 0 is NULL");
    assert_null(wk_run_captured(c, wk_capture(c, give_nothing, NULL), NULL, 0));
    assert_error(c, WK_ETYPE, "the function returned NULL");
    assert_null(first(c, captured, ramp(c, 4, 0)));
    assert_error(c, WK_ESHAPE, "do not broadcast");
    assert_false(wk_is_capturing(c));
    assert_false(wk_run_deferred(c, NULL, NULL));
    assert_error(c, WK_ETYPE, "the function is NULL");
}

static void *run_many_lengths(void *state) {
    void **shared = state;
    wk_ctx *c = wk_ctx_new(NULL);
    bool is_right = true;
    for (int i = 0; i < 400; i++) {
        const size_t mark = wk_mark(c);
        is_right &= agrees(c, shared[0], shared[1], ramp(c, 2 + i / 4 % 24, i));
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    wk_ctx_free(c);
    return is_right ? state : NULL;
}

static void test_threads_share_a_handle(void **state) {
    (void)state;
    enum { THREADS = 4 };
    wk_ctx *c = wk_ctx_new(NULL);
    closure own = {.weight = ramp(c, 1, 3)};
    void *shared[] = {wk_capture(c, layer, &own), own.weight};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run_many_lengths, shared);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_true(own.calls < THREADS * 400);
    wk_ctx_free(c);
}

static wk_list *masked(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
    wk_tensor *mask = wk_tril(c, wk_from_data(c, (float[]){1, 2, 3, 4}, WK_FLOAT32, WK_LIST(2, 2)));
    wk_tensor *y = wk_mul(c, wk_t(c, inputs[count - 1]), mask);
    return layer(c, state, WK_TENSORS(y));
}

static void capture_and_replay(wk_ctx *c) {
    closure own = {.weight = ramp(c, 2, 3)};
    wk_captured *captured = wk_capture(c, masked, &own);
    for (int i = 0; i < 3; i++) first(c, captured, wk_ones(c, WK_LIST(2, 2)));
    if (!wk_status(c)) assert_int_equal(own.calls, 2);
}

// Deferral

typedef struct {
    wk_tensor *x, *early, *result;
    uint64_t seed;
} chain;

static void wave(wk_ctx *c, void *state) {
    chain *own = state;
    const size_t mark = wk_mark(c);
    own->result = own->x;
    for (int i = 0; i < 3; i++) {
        own->result = wk_mul(c, wk_sinh(c, wk_sin(c, own->result)), wk_float(c, 0.5));
        wk_unwind(c, mark, WK_KEEP(own->result));
    }
}

enum { UNTOUCHED = 0xa5 };

static void *allocate_marked(void *state, size_t size, size_t alignment) {
    (void)state;
    void *block;
    return posix_memalign(&block, alignment, size) ? NULL : memset(block, UNTOUCHED, size);
}

static void count_if_written(void *state, void *block, size_t size, size_t alignment) {
    (void)alignment;
    *(int *)state += size >= LARGE * sizeof(float) && ((uint32_t *)block)[size / 8] != 0xa5a5a5a5;
    free(block);
}

static int count_written_blocks(wk_tensor *x, bool defers) {
    int written = 0;
    const wk_allocator allocator = {allocate_marked, count_if_written, &written};
    wk_ctx *c = wk_ctx_new(&allocator);
    if (defers)
        wk_run_deferred(c, wave, &(chain){.x = x});
    else
        wave(c, &(chain){.x = x});
    assert_ok(c);
    wk_ctx_free(c);
    return written;
}

static void test_deferred_temporaries_are_never_written(void **state) {
    wk_tensor *x = ramp(*state, LARGE, 1);
    assert_int_equal(count_written_blocks(x, false), 9);
    assert_int_equal(count_written_blocks(x, true), 1);
}

static wk_tensor *random_step(wk_ctx *c, uint64_t choice, wk_tensor *a, wk_tensor *b) {
    float value = 0;
    switch (choice % 20) {
    case 0: return wk_sin_(c, a);
    case 1: return wk_add_(c, a, b);
    case 2: return wk_t(c, a);
    case 3: return wk_sub(c, a, wk_mean(c, b));
    case 4: return wk_mul(c, wk_select(c, a, 0, 1), b);
    case 5: return wk_to_dtype(c, wk_sin(c, wk_to_dtype(c, a, WK_FLOAT16)), WK_FLOAT32);
    case 6: return wk_where(c, wk_gt(c, a, b), a, b);
    case 7: return wk_neg_(c, wk_narrow(c, a, 1, 2, 3)) ? a : NULL;
    case 8:
        return wk_add(c, b, wk_float(c, wk_item_float(c, wk_select(c, wk_diagonal(c, a), 0, 3))));
    case 9: return wk_cos(c, wk_cumsum(c, a, 0));
    case 10: return wk_neg(c, a, WK_OUT(b));
    case 11: return wk_contiguous(c, a);
    case 12:
        if (choice / 20 % 8 == 0 && a) memcpy(&value, wk_data(a), sizeof value);
        return wk_add(c, b, wk_float(c, value));
    case 13:
    case 14:
    case 15: return wk_sin(c, a);
    default: return wk_add(c, a, wk_mul(c, b, wk_float(c, 0.25)));
    }
}

static void random_steps(wk_ctx *c, void *state) {
    chain *own = state;
    const size_t mark = wk_mark(c);
    wk_tensor *live[] = {own->x, wk_cos(c, own->x), wk_neg(c, own->x)};
    for (int i = 0; i < 25; i++) {
        const uint64_t bits = next_random(&own->seed);
        wk_tensor *made = random_step(c, bits >> 24, live[bits % 3], live[(bits >> 8) % 3]);
        if (made) live[(bits >> 16) % 3] = made;
        if (wk_status(c) == WK_EVALUE) wk_clear(c); // a write that overlaps what it reads
        wk_unwind(c, mark, WK_KEEP(live[0], live[1], live[2]));
    }
    own->early = live[0];
    own->result = wk_add(c, live[1], live[2]);
}

static void test_deferring_gives_the_same_bits(void **state) {
    wk_ctx *c = *state;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        const size_t mark = wk_mark(c);
        wk_tensor *x = wk_view(c, ramp(c, 4900, 1), WK_LIST(70, 70));
        chain plain = {.x = wk_clone(c, x), .seed = seed}, deferred = {.x = x, .seed = seed};
        random_steps(c, &plain);
        wk_run_deferred(c, random_steps, &deferred);
        assert_equal(c, deferred.x, plain.x);
        assert_equal(c, deferred.early, plain.early);
        assert_equal(c, deferred.result, plain.result);
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
}

static void divide_by_zero(wk_ctx *c, void *state) {
    chain *own = state;
    own->early = wk_sin(c, own->x);
    wk_tensor *zeros = wk_to_dtype(c, wk_mul(c, own->x, wk_int(c, 0)), WK_INT32);
    own->result = own->seed ? wk_add(c, own->early, ramp(c, 2, 0)) : wk_remainder(c, zeros, zeros);
}

static void test_an_error_comes_in_its_own_call_and_spares_earlier_results(void **state) {
    wk_ctx *c = *state;
    for (uint64_t is_shape = 0; is_shape < 2; is_shape++) {
        chain own = {.x = ramp(c, LARGE, 1), .seed = is_shape};
        assert_false(wk_run_deferred(c, divide_by_zero, &own));
        assert_null(own.result);
        assert_error(c, is_shape ? WK_ESHAPE : WK_EVALUE, is_shape ? "add: " : "remainder: ");
        assert_equal(c, own.early, wk_sin(c, own.x));
    }
}

static void defer_some_work(wk_ctx *c) {
    wk_run_deferred(c, wave, &(chain){.x = ramp(c, 5000, 1)});
    wk_tensor *x = wk_view(c, ramp(c, 4900, 1), WK_LIST(70, 70));
    wk_run_deferred(c, random_steps, &(chain){.x = x, .seed = 5});
}

static void test_failed_allocations(void **state) {
    (void)state;
    fail_each_allocation(capture_and_replay);
    fail_each_allocation(defer_some_work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_a_replay_reads_new_inputs_and_weights),
        CONTEXT_TEST(test_an_input_that_is_also_a_weight_is_told_from_it),
        CONTEXT_TEST(test_what_cannot_be_replayed_is_called_each_time),
        CONTEXT_TEST(test_mistakes_are_errors),
        cmocka_unit_test(test_threads_share_a_handle),
        CONTEXT_TEST(test_deferred_temporaries_are_never_written),
        CONTEXT_TEST(test_deferring_gives_the_same_bits),
        CONTEXT_TEST(test_an_error_comes_in_its_own_call_and_spares_earlier_results),
        cmocka_unit_test(test_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
