/** Memory that is resized, read-only, borrowed from the caller or read back. */
#include "samples.h"

static void count_warning(void *calls, const char *message) {
    assert_non_null(strstr(message, "neg: out had shape [1] and was resized to [2, 2]"));
    count_call(calls);
}

static void out_is_resized_with_a_warning_unless_empty(void **state) {
    wk_ctx *c = *state;
    int warnings = 0;
    wk_set_warning_handler(c, count_warning, &warnings);
    for (int count = 0; count <= 1; count++) {
        wk_tensor *out = counting(c, count);
        assert_values(c, wk_neg(c, counting(c, 2, 2), WK_OUT(out)), 0, -1, -2, -3);
        assert_shape(out, 2, 2);
        assert_int_equal(warnings, count);
    }
}

static void views_follow_memory_that_grows(void **state) {
    wk_ctx *c = *state;
    wk_tensor *out = counting(c, 4), *view = wk_narrow(c, out, 0, 1, 2);
    wk_neg(c, counting(c, 50000), WK_OUT(out));
    assert_values(c, view, -1, -2);
}

static void another_context_may_grow_memory(void **state) {
    wk_ctx *other = wk_ctx_new(NULL);
    wk_tensor *out = counting(*state, 9000);
    wk_ones(other, WK_LIST(20000), WK_OUT(out));
    wk_ctx_free(other);
    assert_values(*state, wk_select(*state, out, 0, 19999), 1);
}

static void borrowed_memory_is_shared_and_cannot_grow(void **state) {
    wk_ctx *c = *state;
    float data[] = {1, 2, 3, 4};
    wk_tensor *x = wk_from_blob(c, data, WK_FLOAT32, WK_LIST(2), (int64_t[]){2}, 0, NULL, NULL);
    wk_neg_(c, x);
    assert_memory_equal(data, ((float[]){-1, 2, -3, 4}), sizeof data);
    wk_ones(c, WK_LIST(4), WK_OUT(x));
    assert_error(c, WK_EVALUE, "cannot resize borrowed memory");
    assert_values(c, x, -1, -3);
}

static void the_deleter_runs_once_after_the_last_view(void **state) {
    wk_ctx *c = *state;
    int calls = 0;
    wk_tensor *x = wk_from_blob(c, &calls, WK_INT32, WK_LIST(1), NULL, 0, count_call, &calls);
    wk_tensor *view = wk_t(c, x);
    wk_unwind(c, 0, WK_KEEP(view));
    assert_int_equal(calls, 0);
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_int_equal(calls, 1);
}

static void a_refused_blob_is_not_deleted(void **state) {
    wk_ctx *c = *state;
    int calls = 0;
    float data[4];
    wk_from_blob(c, (char *)data + 1, WK_FLOAT32, WK_LIST(2), NULL, 0, count_call, &calls);
    assert_error(c, WK_EARGUMENT, "not aligned");
    wk_from_blob(c, data, WK_FLOAT32, WK_LIST(2), (int64_t[]){-1}, 0, count_call, &calls);
    assert_error(c, WK_EARGUMENT, "negative");
    wk_from_blob(c, data, WK_FLOAT32, WK_LIST(3), (int64_t[]){INT64_MAX}, 0, count_call, &calls);
    assert_error(c, WK_ESHAPE, "overflows");
    wk_from_blob(c, NULL, WK_FLOAT32, WK_LIST(2), NULL, 0, count_call, &calls);
    assert_error(c, WK_ETYPE, "NULL");
    wk_from_blob(c, data, WK_FLOAT32, WK_LIST(2), NULL, 2, count_call, &calls);
    assert_error(c, WK_ETYPE, "unknown flags");
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_int_equal(calls, 0);
}

static void writes_through_any_view_are_counted(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 2);
    uint64_t before = wk_write_count(x);
    wk_sin(c, x);
    assert_int_equal(wk_write_count(x), before);
    wk_sin_(c, wk_t(c, x));
    wk_zero_(c, wk_select(c, x, 0, 0));
    wk_eye(c, 2, 2, WK_OUT(x));
    assert_int_equal(wk_write_count(x), before + 3);
}

static void reading_converts_into_any_address(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_t(c, counting(c, 2, 2));
    int16_t room[5];
    for (int shift = 0; shift <= 1; shift++) {
        assert_true(wk_read(c, x, WK_INT16, (char *)room + shift, 8));
        assert_memory_equal((char *)room + shift, ((int16_t[]){0, 2, 1, 3}), 8);
    }
    assert_false(wk_read(c, x, WK_INT16, room, 7));
    assert_error(c, WK_ESHAPE, "do not fit in 7 bytes");
}

static void an_item_is_exact_or_refused(void **state) {
    wk_ctx *c = *state;
    wk_arg value;
    assert_true(wk_item(c, wk_uint(c, UINT64_MAX), &value));
    assert_true(value.kind == WK_KIND_UINT && value.as.natural == UINT64_MAX);
    assert_int_equal(wk_item_int(c, wk_float(c, -2.9)), -2);
    assert_int_equal(wk_item_int(c, wk_float(c, 0x1p63)), 0);
    assert_error(c, WK_EVALUE, "overflow");
    assert_true(wk_item_float(c, wk_complex(c, 1, 1)) == 0);
    assert_error(c, WK_EVALUE, "1+1j");
    assert_false(wk_item(c, counting(c, 2), &value));
    assert_error(c, WK_EVALUE, "shape [2] is not one number");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(out_is_resized_with_a_warning_unless_empty),
        CONTEXT_TEST(views_follow_memory_that_grows),
        CONTEXT_TEST(another_context_may_grow_memory),
        CONTEXT_TEST(borrowed_memory_is_shared_and_cannot_grow),
        CONTEXT_TEST(the_deleter_runs_once_after_the_last_view),
        CONTEXT_TEST(a_refused_blob_is_not_deleted),
        CONTEXT_TEST(writes_through_any_view_are_counted),
        CONTEXT_TEST(reading_converts_into_any_address),
        CONTEXT_TEST(an_item_is_exact_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
