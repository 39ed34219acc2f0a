/** Sticky errors, settings, and NULL in place of a context or a tensor. */
#include "samples.h"

static void the_first_error_sticks_until_cleared(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    assert_string_equal(wk_message(c), "");
    wk_raise(c, WK_EVALUE, "first");
    wk_raise(c, WK_ETYPE, "second");
    assert_null(wk_sin(c, NULL));
    assert_null(wk_add_(c, x, x));
    assert_null(wk_float(c, 1));
    assert_null(wk_mutable_data(c, x));
    assert_null(wk_to_dlpack(c, x));
    assert_int_equal(wk_size(c, x, 0), 0);
    assert_string_equal(wk_message(c), "first");
    assert_error(c, WK_EVALUE, "first");

    assert_string_equal(wk_message(c), "");
    assert_values(c, wk_add_(c, x, x), 0, 2);
}

static void nested_calls_report_the_innermost_fault(void **state) {
    wk_ctx *c = *state;
    assert_null(wk_exp(c, wk_sin(c, wk_select(c, counting(c, 2), 0, 5))));
    assert_error(c, WK_EINDEX, "select: index 5");
}

static void a_long_message_is_cut(void **state) {
    char text[3000] = {0};
    wk_raise(*state, WK_EVALUE, memset(text, 'x', sizeof text - 1));
    assert_int_equal(strlen(wk_message(*state)), 1023);
    wk_clear(*state);
}

static void a_null_context_acts_as_out_of_memory(void **state) {
    wk_tensor *x = counting(*state, 2);
    char text[8] = "old";
    wk_arg results[WK_MAX_RESULTS];
    wk_raise(NULL, WK_EVALUE, "lost");
    wk_clear(NULL);
    wk_set_threads(NULL, 2);
    wk_set_default_dtype(NULL, WK_FLOAT64);
    wk_set_warning_handler(NULL, NULL, NULL);
    wk_set_long_work_hooks(NULL, NULL, NULL, NULL);
    wk_unwind(NULL, wk_mark(NULL), WK_KEEP(x));
    wk_ctx_free(NULL);
    assert_int_equal(wk_status(NULL), WK_ENOMEM);
    assert_non_null(strstr(wk_message(NULL), "out of memory"));
    assert_int_equal(wk_errno(NULL), 0);
    assert_int_equal(wk_threads(NULL), 0);
    assert_int_equal(wk_default_dtype(NULL), WK_NO_DTYPE);
    assert_int_equal(wk_device_find(NULL, "cpu"), WK_NO_DEVICE);
    assert_null(wk_sin(NULL, x));
    assert_null(wk_unbind(NULL, x));
    assert_null(wk_int(NULL, 1));
    assert_null(wk_from_data(NULL, text, WK_UINT8, WK_LIST(1)));
    assert_false(wk_read(NULL, x, WK_UINT8, text, sizeof text));
    assert_int_equal(wk_call(NULL, wk_op_find("sin"), (wk_arg[]){WK_END}, results), 0);
    assert_int_equal(wk_format(NULL, x, text, sizeof text), 0);
    assert_string_equal(text, "");
}

static void properties_of_null_are_as_documented(void **state) {
    (void)state;
    assert_int_equal(wk_dtype_of(NULL), WK_NO_DTYPE);
    assert_int_equal(wk_device_of(NULL), WK_NO_DEVICE);
    assert_false(wk_ndim(NULL) || wk_numel(NULL) || wk_storage_offset(NULL));
    assert_false(wk_sizes(NULL) || wk_strides(NULL) || wk_data(NULL) || wk_base(NULL));
    assert_false(wk_is_contiguous(NULL, WK_CONTIGUOUS_FORMAT) || wk_is_read_only(NULL));
    assert_false(wk_write_count(NULL) || wk_list_count(NULL) || wk_list_items(NULL));
    assert_false(wk_op_name(NULL) || wk_op_signature(NULL) || wk_op_doc(NULL));
    assert_false(wk_op_flags(NULL) || wk_op_overload(NULL) || wk_op_result_name(NULL, 0));
    assert_false(wk_op_find(NULL) || wk_key_find(NULL) || wk_dtype_find(NULL) || wk_retain(NULL));
}

static void a_null_tensor_is_an_error(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    assert_null(wk_add(c, x, NULL));
    assert_error(c, WK_ETYPE, "add: argument 'other' must be a tensor or a number, not NULL");
    assert_null(wk_cat(c, WK_TENSORS(x, NULL)));
    assert_error(c, WK_ETYPE, "item 1 of argument 'tensors' is NULL");
    assert_null(wk_view(c, x, NULL, 2));
    assert_error(c, WK_ETYPE, "'size' is NULL");
    assert_int_equal(wk_item_int(c, NULL), 0);
    assert_error(c, WK_ETYPE, "NULL");
    assert_false(wk_print(c, NULL));
    assert_error(c, WK_ETYPE, "wk_print");
    assert_null(wk_list_at(c, NULL, 0));
    assert_error(c, WK_ETYPE, "NULL");
}

static void a_refused_setting_is_unchanged(void **state) {
    wk_ctx *c = *state;
    wk_set_threads(c, 3);
    const int64_t counts[] = {0, -1, WK_MAX_THREADS + 1, (INT64_C(1) << 32) + 1};
    for (size_t i = 0; i < 4; i++) {
        wk_set_threads(c, counts[i]);
        assert_error(c, WK_EVALUE, "number of threads");
    }
    wk_set_default_dtype(c, WK_INT32);
    assert_error(c, WK_ETYPE, "not int32");
    wk_set_long_work_hooks(c, count_call, NULL, NULL);
    assert_error(c, WK_ETYPE, "both hooks or neither");
    assert_int_equal(wk_threads(c), 3);
    assert_int_equal(wk_default_dtype(c), WK_FLOAT32);
}

static void the_default_dtype_serves_factories_and_promotion(void **state) {
    wk_ctx *c = *state;
    wk_set_default_dtype(c, WK_FLOAT64);
    wk_tensor *integers = tensor_of(c, WK_INT8, 1);
    assert_int_equal(wk_dtype_of(wk_ones(c, WK_LIST(1))), WK_FLOAT64);
    assert_int_equal(wk_dtype_of(wk_sin(c, integers)), WK_FLOAT64);
    assert_int_equal(wk_dtype_of(wk_mul(c, integers, wk_float(c, 2))), WK_FLOAT64);
}

static void hooks_surround_long_work_alone(void **state) {
    wk_ctx *c = *state;
    int calls = 0;
    wk_tensor *small = counting(c, 8), *large = counting(c, 1 << 18);
    wk_set_long_work_hooks(c, count_call, count_call, &calls);
    wk_exp(c, small);
    assert_int_equal(calls, 0);
    wk_exp(c, large);
    assert_int_equal(calls, 2);
}

static void try_to_grow(void *tensor) {
    wk_ctx *other = wk_ctx_new(NULL);
    assert_null(wk_empty(other, WK_LIST(1 << 19), WK_OUT(tensor)));
    assert_error(other, WK_EVALUE, "thread is using it");
    wk_ctx_free(other);
}

static void memory_cannot_move_during_long_work(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 1 << 18);
    wk_set_long_work_hooks(c, try_to_grow, try_to_grow, x);
    assert_shape(wk_exp(c, x), 1 << 18);
}

static void names_and_values_correspond(void **state) {
    FOR_EACH_DTYPE(dtype) assert_int_equal(wk_dtype_find(wk_dtype_name(dtype)), dtype);
    assert_false(wk_dtype_name(-1) || wk_dtype_size(99) || wk_dtype_find("float"));
    assert_int_equal(wk_device_find(*state, wk_device_name(WK_CPU)), WK_CPU);
    assert_int_equal(wk_device_find(*state, "cpux"), WK_NO_DEVICE);
    assert_error(*state, WK_EVALUE, "'cpux'");
    assert_string_equal(wk_version(), WK_VERSION);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_first_error_sticks_until_cleared),
        CONTEXT_TEST(nested_calls_report_the_innermost_fault),
        CONTEXT_TEST(a_long_message_is_cut),
        CONTEXT_TEST(a_null_context_acts_as_out_of_memory),
        CONTEXT_TEST(properties_of_null_are_as_documented),
        CONTEXT_TEST(a_null_tensor_is_an_error),
        CONTEXT_TEST(a_refused_setting_is_unchanged),
        CONTEXT_TEST(the_default_dtype_serves_factories_and_promotion),
        CONTEXT_TEST(hooks_surround_long_work_alone),
        CONTEXT_TEST(memory_cannot_move_during_long_work),
        CONTEXT_TEST(names_and_values_correspond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
