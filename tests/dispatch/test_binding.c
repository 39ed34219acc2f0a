/** Matching arguments to signatures, through the C functions and through wk_call. */
#include "samples.h"

#include <stdio.h>

#define TENSOR(value) wk_arg_tensor(WK_KEY_POSITIONAL, (value))
#define INT(value) wk_arg_int(WK_KEY_POSITIONAL, (value))
#define call(c, name, ...) call_by_name((c), (name), (wk_arg[]){__VA_ARGS__, WK_END})

static void *call_by_name(wk_ctx *c, const char *name, const wk_arg *args) {
    wk_arg results[WK_MAX_RESULTS];
    if (!wk_call(c, wk_op_find(name), args, results)) return NULL;
    return results[0].kind == WK_KIND_LIST ? (void *)results[0].as.list : results[0].as.tensor;
}

static void keywords_may_be_written_or_listed(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    wk_arg keywords[] = {WK_ALPHA(2), WK_END};
    assert_values(c, wk_add(c, x, x, WK_ALPHA(2)), 0, 3);
    assert_values(c, (wk_add)(c, x, x, keywords), 0, 3);
    assert_values(c, (wk_add)(c, x, x, NULL), 0, 2);
    assert_values(c, wk_add(c, x, x, WK_ALPHA(wk_float(c, 0.5))), 0, 1.5);
}

static void null_stands_for_none(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, 3);
    assert_values(c, wk_div(c, x, wk_int(c, 2), WK_OUT(NULL)), 1.5);
    assert_values(c, wk_div(c, x, wk_int(c, 2), WK_ROUNDING_MODE(NULL)), 1.5);
}

static void a_wrong_keyword_is_named(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    wk_sin(c, x, WK_ALPHA(2));
    assert_error(c, WK_ETYPE, "sin: unexpected keyword 'alpha'");
    wk_sin(c, x, wk_arg_int(9999, 1));
    assert_error(c, WK_ETYPE, "unknown keyword with key 9999");
    wk_add(c, x, x, WK_ALPHA(1), WK_ALPHA(2));
    assert_error(c, WK_ETYPE, "'alpha' is given twice");
    wk_add(c, x, x, wk_arg_text(WK_KEY_ALPHA, "2"));
    assert_error(c, WK_ETYPE, "'alpha' must be a number or a 0-d tensor, not str");
    wk_add(c, x, x, wk_arg_of(WK_KEY_ALPHA, 77, 0));
    assert_error(c, WK_ETYPE, "unknown kind");
    wk_unbind(c, x, WK_DIM(0, 1));
    assert_error(c, WK_ETYPE, "'dim' must be an integer");
    wk_to(c, x, WK_DTYPE(99));
    assert_error(c, WK_ETYPE, "'dtype' has the unknown value 99");
    wk_to(c, x, WK_DEVICE(INT64_C(1) << 32));
    assert_error(c, WK_ETYPE, "'device' has the unknown value");
    wk_clone(c, x, WK_MEMORY_FORMAT(0));
    assert_error(c, WK_ETYPE, "'memory_format' has the unknown value 0");
    wk_sin(c, x, INT(1));
    assert_error(c, WK_ETYPE, "positional argument stands among the keywords");
}

static void overloads_are_chosen_by_kind(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 4);
    assert_values(c, call(c, "arange", INT(3)), 0, 1, 2);
    assert_values(c, call(c, "arange", INT(1), INT(3)), 1, 2);
    assert_int_equal(wk_list_count(call(c, "split", TENSOR(x), INT(1))), 4);
    wk_arg sizes = wk_arg_ints(WK_KEY_POSITIONAL, WK_LIST(1, 3));
    assert_int_equal(wk_list_count(call(c, "split", TENSOR(x), sizes)), 2);
    assert_shape(call(c, "view", TENSOR(x), WK_DTYPE(WK_INT16)), 8);
    assert_null(call(c, "view", TENSOR(x), wk_arg_float(WK_KEY_POSITIONAL, 4)));
    assert_error(c, WK_ETYPE, "view: the arguments (Tensor, float) do not fit view(");
}

static void separate_integers_make_a_last_list(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 6);
    assert_shape(call(c, "view", TENSOR(x), INT(2), TENSOR(wk_int(c, 3))), 2, 3);
    assert_shape(call(c, "zeros", INT(4)), 4);
    assert_null(call(c, "zeros", INT(1), wk_arg_uint(WK_KEY_POSITIONAL, UINT64_MAX)));
    assert_error(c, WK_EVALUE, "overflows int64");

    wk_arg many[41];
    for (int i = 0; i <= 40; i++) many[i] = i < 40 ? INT(1) : WK_END;
    assert_null(call_by_name(c, "zeros", many));
    assert_error(c, WK_ESHAPE, "at most 16 dimensions, not 40");
}

static void required_arguments_may_be_named_but_not_left_out(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    assert_values(
        c,
        call(c, "sub", wk_arg_int(wk_key_find("other"), 1), wk_arg_tensor(wk_key_find("input"), x)),
        -1, 0);
    assert_null(call(c, "sub", TENSOR(x)));
    assert_error(c, WK_ETYPE, "'other' is missing");
    assert_null(call(c, "sin", TENSOR(x), TENSOR(x)));
    assert_error(c, WK_ETYPE, "at most 1 positional argument, not 2");
    assert_null(call(c, "no such operator", TENSOR(x)));
    assert_error(c, WK_ETYPE, "op is NULL");
}

static void every_signature_is_found_by_its_name(void **state) {
    (void)state;
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        const wk_op *found = wk_op_find(wk_op_name(op));
        while (found && found != op) found = wk_op_overload(found);
        assert_non_null(found);
        assert_memory_equal(wk_op_signature(op), wk_op_name(op), strlen(wk_op_name(op)));
        assert_true(strlen(wk_op_doc(op)) > 0);
    }
}

/** Writes each signature again from its parameters, leaving out the defaults' values. */
static void parameters_agree_with_the_signature(void **state) {
    (void)state;
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        const char *rest = wk_op_signature(op), *star = strstr(rest, "*, ");
        for (size_t j = 0; wk_op_parameter_name(op, j); j++) {
            const uint32_t flags = wk_op_parameter_flags(op, j);
            char text[80];
            snprintf(text, sizeof text, "%s%s %s%s", wk_op_parameter_type(op, j),
                     flags & WK_PARAMETER_TAKES_NONE ? "?" : "", wk_op_parameter_name(op, j),
                     flags & WK_PARAMETER_REQUIRED ? "" : "=");
            assert_non_null(rest = strstr(rest, text));
            assert_int_equal(star && star < rest, (flags & WK_PARAMETER_KEYWORD_ONLY) != 0);
        }
    }
}

static void a_parameter_has_its_key_and_default(void **state) {
    (void)state;
    const wk_op *add = wk_op_find("add");
    const wk_arg *alpha = wk_op_parameter_default(add, 2);
    assert_true(alpha->key == WK_KEY_ALPHA && alpha->kind == WK_KIND_INT && alpha->as.integer == 1);
    assert_null(wk_op_parameter_default(add, 1));
    assert_string_equal(wk_op_parameter_name(add, 3), "out");
    assert_false(wk_op_parameter_name(add, 4) || wk_op_parameter_type(add, 4) ||
                 wk_op_parameter_flags(add, 4) || wk_op_parameter_default(add, 4));
    assert_false(wk_op_parameter_name(NULL, 0) || wk_op_result_kind(NULL));
    assert_int_equal(wk_op_result_kind(wk_op_find("quantize")), WK_KIND_QUANTIZED);
    assert_int_equal(wk_key_find("group_size"), WK_KEY_GROUP_SIZE);
}

static void numbers_promote_as_pythons_do(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_INT32, 1), *two = wk_float(c, 2);
    assert_int_equal(wk_dtype_of(wk_mul(c, x, wk_int(c, 2))), WK_INT32);
    assert_int_equal(wk_dtype_of(wk_mul(c, x, two)), WK_FLOAT32);
    assert_int_equal(wk_dtype_of(wk_mul(c, x, wk_clone(c, two))), WK_FLOAT64);
}

static void a_number_given_a_dtype_is_an_ordinary_tensor(void **state) {
    wk_ctx *c = *state;
    wk_tensor *tenth = wk_to_dtype(c, wk_float(c, 0.1), WK_FLOAT64);
    assert_values(c, wk_mul(c, tensor_of(c, WK_INT32, 1), tenth), 0.1);
    assert_values(c, wk_neg_(c, tenth), -0.1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(keywords_may_be_written_or_listed),
        CONTEXT_TEST(null_stands_for_none),
        CONTEXT_TEST(a_wrong_keyword_is_named),
        CONTEXT_TEST(overloads_are_chosen_by_kind),
        CONTEXT_TEST(separate_integers_make_a_last_list),
        CONTEXT_TEST(required_arguments_may_be_named_but_not_left_out),
        CONTEXT_TEST(every_signature_is_found_by_its_name),
        CONTEXT_TEST(parameters_agree_with_the_signature),
        CONTEXT_TEST(a_parameter_has_its_key_and_default),
        CONTEXT_TEST(numbers_promote_as_pythons_do),
        CONTEXT_TEST(a_number_given_a_dtype_is_an_ordinary_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
