/** The language of `wick eval`. */
#include "counting_allocator.h"
#include "expression/expression.h"
#include "expression/numbers.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const VARIABLES[] = {"x", "counts"};

/** x is [[0, 1, 2], [3, 4, 5]] in float32, and counts is [1, 2] in int32. */
static bool evaluate(wk_ctx *c, const char *text, wk_arg *result, size_t *offset) {
    wk_tensor *tensors[] = {wk_from_data(c, (float[]){0, 1, 2, 3, 4, 5}, WK_FLOAT32, WK_LIST(2, 3)),
                            wk_from_data(c, (int32_t[]){1, 2}, WK_INT32, WK_LIST(2))};
    wk_value value = {0};
    wk_expression *expression = wk_expression_parse(c, text, VARIABLES, 2, offset);
    bool succeeded = wk_expression_evaluate(c, expression, tensors, &value, offset);
    wk_expression_free(expression);
    *result = value.arg;
    return succeeded;
}

static wk_arg value_of(wk_ctx *c, const char *text) {
    wk_arg result;
    size_t offset;
    if (!evaluate(c, text, &result, &offset)) fail_msg("%s: %s", text, wk_message(c));
    return result;
}

static void assert_number(wk_ctx *c, const char *text, wk_arg expected) {
    wk_arg found = value_of(c, text);
    size_t size = expected.kind == WK_KIND_COMPLEX ? 16 : 8;
    if (found.kind != expected.kind || memcmp(&found.as, &expected.as, size) != 0)
        fail_msg("%s has the wrong value or kind", text);
}

static void assert_int(wk_ctx *c, const char *text, int64_t expected) {
    assert_number(c, text, wk_arg_int(0, expected));
}

static void assert_real(wk_ctx *c, const char *text, double expected) {
    assert_number(c, text, wk_arg_float(0, expected));
}

static void assert_gives(wk_ctx *c, const char *text, wk_dtype dtype, const double *expected,
                         size_t count) {
    wk_arg result = value_of(c, text);
    double found[6];
    assert_int_equal(result.kind, WK_KIND_TENSOR);
    assert_int_equal(wk_dtype_of(result.as.tensor), dtype);
    assert_int_equal(wk_numel(result.as.tensor), count);
    assert_true(wk_read(c, result.as.tensor, WK_FLOAT64, found, sizeof found));
    for (size_t i = 0; i < count; i++)
        if (found[i] != expected[i]) fail_msg("%s: element %zu is %g", text, i, found[i]);
}

#define VALUES(...) WK_COUNTED_(double, __VA_ARGS__)

static void test_literals(void **state) {
    wk_ctx *c = *state;
    assert_int(c, "1_000 + 0xFf + 0o17 + 0b_101 + 00", 1275);
    assert_int(c, "-9223372036854775808", INT64_MIN);
    assert_number(c, "18446744073709551615", wk_arg_uint(0, UINT64_MAX));
    assert_real(c, "1_2.5_0e-1", 1.25);
    assert_real(c, ".1", 0.1);
    assert_real(c, "007.", 7);
    assert_real(c, "4.9e-324", 0x1p-1074);
    assert_real(c, "0.001E+99999999999999999999", INFINITY);
    assert_real(c, "-1e-99999999999999999999", -0.0);
    assert_number(c, "1.5J", wk_arg_complex(0, 0, 1.5));
    assert_real(c, "torch.pi", acos(-1));
    assert_number(c, "wick.half", wk_arg_of(0, WK_KIND_DTYPE, WK_FLOAT16));
}

static void test_precedence(void **state) {
    wk_ctx *c = *state;
    assert_int(c, "2 + 3 * 4 - 5 - 1", 8);
    assert_int(c, "-2 ** 2", -4);
    assert_int(c, "2 ** 3 ** 2", 512);
    assert_real(c, "2 ** -1 * 3", 1.5);
    assert_int(c, "1 | 6 ^ 3 & 1 << 1 + 0", 5);
    assert_int(c, "~-+-1", -2);
    assert_int(c, "-x.shape[1] ** 2", -9);
    assert_number(c, "1 | 2 == 3", wk_arg_bool(0, true));
}

static void test_arithmetic_is_pythons(void **state) {
    wk_ctx *c = *state;
    assert_real(c, "1 / 3", 1.0 / 3);
    assert_real(c, "0 / -1", -0.0);
    assert_real(c, "9007199254740993 / 3", 3002399751580331);
    assert_int(c, "-7 // 2", -4);
    assert_int(c, "7 % -2", -1);
    assert_real(c, "1 // 0.1", 9);
    assert_real(c, "-1.0 % 4", 3);
    assert_int(c, "True + True", 2);
    assert_number(c, "True & False", wk_arg_bool(0, false));
    assert_int(c, "(-2) ** 63", INT64_MIN);
    assert_int(c, "(-1) ** 18446744073709551615", -1);
    assert_int(c, "(0 << 999) + (-5 >> 999)", -1);
    assert_number(c, "1j ** 2", wk_arg_complex(0, -1, 0));
    assert_int_equal(value_of(c, "(-8) ** 0.5").kind, WK_KIND_COMPLEX);
    assert_number(c, "9007199254740993 > 9007199254740992.0", wk_arg_bool(0, true));
    assert_number(c, "nan != nan", wk_arg_bool(0, true));
    assert_number(c, "1 + 0j == 1", wk_arg_bool(0, true));
}

static void test_numbers_stay_numbers(void **state) {
    wk_ctx *c = *state;
    assert_real(c, "sqrt(2)", sqrt(2));
    assert_gives(c, "counts * (2 + 1)", WK_INT32, VALUES(3, 6));
    assert_gives(c, "counts / sqrt(4)", WK_FLOAT32, VALUES(0.5, 1));
    assert_gives(c, "counts.double() * (1/3)", WK_FLOAT64, VALUES(1.0 / 3, 2.0 / 3));
    assert_gives(c, "2 - counts", WK_INT32, VALUES(1, 0));
    assert_gives(c, "1 / -+counts", WK_FLOAT32, VALUES(-1, -0.5));
}

static void test_functions_keep_integers(void **state) {
    wk_ctx *c = *state;
    assert_int(c, "abs(-9007199254740993)", 9007199254740993);
    assert_int(c, "pow(3, 39)", 4052555153018976267);
    assert_int(c, "remainder(9007199254740993, 2) + gcd(12, 18) + maximum(-1, 10)", 17);
    assert_int(c, "clamp(5, None, 3) + div(-7, 2, rounding_mode='floor')", -1);
    assert_int(c, "where(True, 1, 2) + abs(True)", 2);
    assert_number(c, "bitwise_not(True)", wk_arg_bool(0, false));
    assert_number(c, "lt(16777217, 16777216.5)", wk_arg_bool(0, false));
    assert_real(c, "pow(2, -1)", 0.5);
    assert_real(c, "div(1, 3)", 1.0 / 3);
    assert_real(c, "add(16777217, 0.5)", 16777217.5);
    assert_real(c, "hypot(3, 4) + abs(-2.0)", 7);
    assert_real(c, "softplus(100)", 100);
    assert_gives(c, "counts * abs(-3) // pow(2, 1)", WK_INT32, VALUES(1, 3));
    assert_gives(c, "counts[:abs(-1)]", WK_INT32, VALUES(1));
}

static wk_arg call_on(wk_ctx *c, const char *name, size_t count, const char *const *numbers,
                      const char *suffix) {
    char text[256];
    int length = snprintf(text, sizeof text, "%s(", name);
    for (size_t i = 0; i < count; i++)
        length +=
            snprintf(text + length, sizeof text - (size_t)length, "%s%s,", numbers[i], suffix);
    snprintf(text + length, sizeof text - (size_t)length, ")");
    wk_arg result;
    size_t offset, mark = wk_mark(c);
    if (!evaluate(c, text, &result, &offset)) result = WK_END;
    wk_clear(c);
    wk_unwind(c, mark, WK_KEEP_NONE);
    return result;
}

/** Over the whole table, so that a new operator that overflows is noticed. Floats hold each of
 * these numbers, and do not wrap. */
static void test_no_function_wraps_an_integer(void **state) {
    wk_ctx *c = *state;
    static const char *const EDGES[] = {"-9223372036854775808", "-4", "4611686018427387904",
                                        "9223372036854775808"};
    size_t compared = 0;
    for (size_t index = 0; wk_op_at(index); index++) {
        const char *name = wk_op_name(wk_op_at(index));
        if (!(wk_op_flags(wk_op_at(index)) & WK_OP_POINTWISE)) continue;
        for (size_t count = 1, choices = 4; count <= 3; count++, choices *= 4)
            for (size_t i = 0; i < choices; i++) {
                const char *numbers[] = {EDGES[i % 4], EDGES[i / 4 % 4], EDGES[i / 16]};
                wk_arg exact = call_on(c, name, count, numbers, "");
                if (exact.kind != WK_KIND_INT && exact.kind != WK_KIND_UINT) continue;
                wk_arg rounded = call_on(c, name, count, numbers, ".0");
                if (rounded.kind != WK_KIND_FLOAT) continue;
                compared++;
                if (fabs(wk_real_value(exact) - rounded.as.real) > 0x1p-50 * fabs(rounded.as.real))
                    fail_msg("%s of %zu from %s, %s, %s", name, count, numbers[0], numbers[1],
                             numbers[2]);
            }
    }
    assert_true(compared > 300);
}

static void test_calls_as_python_spells_them(void **state) {
    wk_ctx *c = *state;
    assert_gives(c, "F.relu(1 - counts) + torch.nn.functional.relu(counts)", WK_INT32,
                 VALUES(1, 2));
    assert_gives(c,
                 "torch.fft.rfft(signal.windows.hann(4, sym=False)).real + special.expit(zeros(3))",
                 WK_FLOAT32, VALUES(2.5, -0.5, 0.5));
    assert_gives(c, "F.interpolate(x[None, None], scale_factor=(0.5, 1))", WK_FLOAT32,
                 VALUES(0, 1, 2));
    assert_gives(c, "torch.linalg.vector_norm(x[1, :2])", WK_FLOAT32, VALUES(5));
    assert_number(c, "torch.testing.assert_close(x, x + 1, rtol=0, atol=1)", wk_arg_bool(0, true));
    assert_gives(c, "tensordot(x, x) + tensordot(x, x, dims=2)", WK_FLOAT32, VALUES(110));
    assert_gives(c, "tensordot(x, x.T, 1)", WK_FLOAT32, VALUES(5, 14, 14, 50));
    assert_gives(c, "tensordot(x, x, dims=([1], [1]))", WK_FLOAT32, VALUES(5, 14, 14, 50));
    assert_gives(c, "tensordot(x, x, [1], [1])", WK_FLOAT32, VALUES(5, 14, 14, 50));
}

static void test_calls(void **state) {
    wk_ctx *c = *state;
    assert_gives(c, "add(counts, 1, alpha=2,)", WK_INT32, VALUES(3, 4));
    assert_gives(c, "counts.add(other=counts)", WK_INT32, VALUES(2, 4));
    assert_gives(c, "div(x[1], 2, rounding_mode='floor')", WK_FLOAT32, VALUES(1, 2, 2));
    assert_gives(c, "x.t()[0] + x.T[2]", WK_FLOAT32, VALUES(2, 8));
    assert_gives(c, "x.view(3, 2)[1] + x.view([-1, 2])[0]", WK_FLOAT32, VALUES(2, 4));
    assert_gives(c, "ones(x.shape[:1], dtype=counts.dtype, device=x.device)", WK_INT32,
                 VALUES(1, 1));
    assert_gives(c, "ones((), dtype=int8)", WK_INT8, VALUES(1));
    assert_gives(c, "x.clone(memory_format=contiguous_format)[0].to(float16)", WK_FLOAT16,
                 VALUES(0, 1, 2));
    assert_int(c, "x.size(-1) * 1000 + x.numel() * 100 + x.ndim * 10 + x.stride()[1]", 3621);
    assert_real(c, "x[1, 1].item()", 4);
    assert_gives(c, "cat([counts, -counts], dim=0)", WK_INT32, VALUES(1, 2, -1, -2));
    assert_gives(c, "stack(x.unbind(1)[1:])", WK_FLOAT32, VALUES(1, 4, 2, 5));
    assert_gives(c, "frexp(x[1]).exponent - x[1].frexp()[0]", WK_FLOAT32, VALUES(1.25, 2.5, 2.375));
}

static void test_subscripts(void **state) {
    wk_ctx *c = *state;
    assert_gives(c, "x[1:, 2, None, ...]", WK_FLOAT32, VALUES(5));
    assert_gives(c, "x[-1, ::2]", WK_FLOAT32, VALUES(3, 5));
    assert_gives(c, "x[..., None:1 + 1:][0,]", WK_FLOAT32, VALUES(0, 1));
    assert_int(c, "x[None, :, None].dim()", 4);
    assert_gives(c, "x[x > 3]", WK_FLOAT32, VALUES(4, 5));
    assert_gives(c, "x[1, [0, -1]]", WK_FLOAT32, VALUES(3, 5));
    assert_gives(c, "x[[False, True], 1:]", WK_FLOAT32, VALUES(4, 5));
    assert_gives(c, "x[[[1], [0]], [2, 0]]", WK_FLOAT32, VALUES(5, 3, 2, 0));
    assert_int(c, "x[True, []].dim()", 2);
    assert_gives(c, "x.unbind(1)[-1]", WK_FLOAT32, VALUES(2, 5));
    assert_gives(c, "[x, (-x, -counts)][1][-9:][1]", WK_INT32, VALUES(-1, -2));
}

static void test_errors_give_cause_and_place(void **state) {
    wk_ctx *c = *state;
    // '$' marks the place, and is taken out.
    const char *const cases[][2] = {
        {"$", "column 1: expected a value, found the end"},
        {"1 + $* 2", "column 5: expected a value, found '*'"},
        {"'é' + $?", "column 7: unexpected '?'"},
        {"1 $− 2", "ASCII"},
        {"(1 + 2$", "expected ')'"},
        {"sin(x $x)", "expected ',' or ')'"},
        {"1 $2", "expected an operator"},
        {"x[$]", "expected an index"},
        {"x.$", "a name after '.'"},
        {"$'floor", "never closed"},
        {"'a$\\n'", "no escapes"},
        {"$2x", "not a valid number"},
        {"$1__0", "not a valid number"},
        {"$0x", "not a valid number"},
        {"$0b12", "not a valid number"},
        {"$012", "start with 0"},
        {"$18446744073709551616", "64 bits"},
        {"1 < 2 $< 3", "do not chain"},
        {"x $and x", "write &"},
        {"$conuts", "did you mean 'counts'"},
        {"$flaot32", "did you mean 'float32'"},
        {"$y", "y=FILE"},
        {"$sni(x)", "did you mean 'sin'"},
        {"x.$tranpsose(0, 1)", "did you mean 'transpose'"},
        {"x.$shpae", "did you mean 'shape'"},
        {"x.$sin", "write x.sin(...)"},
        {"x.$T()", "write x.T"},
        {"$sin + 1", "write sin(...)"},
        {"add(x, x, $alhpa=2)", "did you mean 'alpha'"},
        {"add(x, alpha=2, $x)", "cannot follow"},
        {"add(x, x, alpha=2, $alpha=2)", "twice"},
        {"1 $/ 0", "division by zero"},
        {"1.5 $% 0", "division by zero"},
        {"0 $** -1", "division by zero"},
        {"2 $** 64", "64 bits"},
        {"18446744073709551615 $* 18446744073709551615", "64 bits"},
        {"$pow(2, 64)", "64 bits"},
        {"$lcm(2**62, 5)", "64 bits"},
        {"$bitwise_left_shift(1, 64)", "64 bits"},
        {"$bitwise_right_shift(1, -1)", "negative"},
        {"$floor_divide(1, 0)", "ero"},
        {"$assert_close(x, x + 1)", "6 / 6"},
        {"$tensordot(x, x, dims=-1)", "dims must be"},
        {"linalg.$sin(x)", "linalg has no function 'sin'"},
        {"10.0 $** 400", "too large"},
        {"1 $<< -1", "negative"},
        {"1.0 $& 1", "integers"},
        {"1j $< 2", "complex"},
        {"1 $@ 2", "tensors"},
        {"x $+ None", "a tensor and None"},
        {"$-'a'", "cannot take a string"},
        {"sin(x) $+ counts", "add"},
        {"x.view($[2, x])", "only real numbers or only tensors"},
        {"x.$view([2.0, 3])", "float[]"},
        {"x.$size(1.0)", "one int"},
        {"(1).$sin()", "an int has no method"},
        {"x.$exponent", "a tensor has no property"},
        {"x$[2]", "2"},
        {"x[$0.5]", "not a float"},
        {"x[$[0, 0.5]]", "only ints"},
        {"x[0$:0.5]", "not a float"},
        {"x.shape$[2]", "outside a sequence of 2"},
        {"x.shape$[::2]", "without a step"},
        {"pi$[0]", "cannot be indexed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[80];
        size_t place = strcspn(cases[i][0], "$"), offset;
        snprintf(text, sizeof text, "%.*s%s", (int)place, cases[i][0], cases[i][0] + place + 1);
        wk_arg result;
        if (evaluate(c, text, &result, &offset) || offset != place ||
            !strstr(wk_message(c), cases[i][1]))
            fail_msg("%s: at %zu, \"%s\"", cases[i][0], offset, wk_message(c));
        wk_clear(c);
    }
}

static void test_a_symbol_calls_its_operator_or_names_it(void **state) {
    wk_ctx *c = *state;
    const char *const cases[][2] = {
        {"counts // 2", "floor_divide"},
        {"counts % 2", "remainder"},
        {"counts ** 2", "pow"},
        {"x @ x.T", "matmul"},
        {"counts & 1", "bitwise_and"},
        {"~counts", "bitwise_not"},
        {"counts < 2", "lt"},
        {"2 <= counts", "ge"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        wk_arg result;
        size_t offset;
        bool exists = wk_op_find(cases[i][1]) != NULL;
        assert_int_equal(evaluate(c, cases[i][0], &result, &offset), exists);
        if (!exists) assert_error(c, WK_EUNSUPPORTED, cases[i][1]);
    }
}

/** `count` times `before`, then x, then `count` times `after`. Free it. */
static char *repeated(const char *before, const char *after, int count) {
    char *text = malloc((strlen(before) + strlen(after)) * (size_t)count + 2), *end = text;
    for (int i = 0; i < count; i++) end = stpcpy(end, before);
    end = stpcpy(end, "x");
    for (int i = 0; i < count; i++) end = stpcpy(end, after);
    return text;
}

static void test_depth_is_bounded(void **state) {
    wk_ctx *c = *state;
    const char *const forms[][2] = {{"(", ")"}, {"[", "]"},  {"-", ""},   {"sin(", ")"}, {"", "+1"},
                                    {"", ".T"}, {"", "[:]"}, {"x[", "]"}, {"x**", ""}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        size_t offset;
        char *text = repeated(forms[i][0], forms[i][1], WK_EXPRESSION_DEPTH_LIMIT - 1);
        wk_expression *expression = wk_expression_parse(c, text, VARIABLES, 1, &offset);
        assert_non_null(expression);
        wk_expression_free(expression);
        free(text);

        text = repeated(forms[i][0], forms[i][1], 100000);
        assert_null(wk_expression_parse(c, text, VARIABLES, 1, &offset));
        assert_error(c, WK_EARGUMENT, "nested over 200");
        free(text);
    }
}

static void test_temporaries_are_dropped_on_the_way(void **state) {
    (void)state;
    enum { TENSOR_BYTES = 400000 };
    memory_use use = {0};
    wk_allocator counting = counting_allocator(&use);
    wk_ctx *c = wk_ctx_new(&counting);
    value_of(c,
             "(sinh(sin(cos(ones(100000)))) * 0.5 + 1).exp().unsqueeze(0).unbind()[0].neg() / 2");
    assert_in_range(use.most_bytes, 2 * TENSOR_BYTES, 2.2 * TENSOR_BYTES);
    assert_in_range(use.bytes, TENSOR_BYTES, 1.2 * TENSOR_BYTES);
    wk_ctx_free(c);
}

/** Random runs of tokens end in a value, or in an error at a place within the text. */
static void test_seeded_token_soup(void **state) {
    wk_ctx *c = *state;
    const char *const tokens[] = {"x", "x",  "1",  "2.5", "-",    "+",      "*",  "**",     "/",
                                  "(", ")",  "[",  "]",   ",",    ":",      ".T", ".shape", "sin(",
                                  "<", "1j", "''", "...", "None", "add(x,", "=",  "alpha",  " "};
    uint64_t seed = 1;
    int values = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char text[128] = "";
        for (int i = 0; i <= trial % 9; i++)
            strcat(text, tokens[next_random(&seed) % (sizeof tokens / sizeof *tokens)]);
        wk_arg result;
        size_t mark = wk_mark(c), offset;
        bool succeeded = evaluate(c, text, &result, &offset);
        assert_int_equal(succeeded, wk_status(c) == WK_OK);
        assert_true(succeeded || (offset <= strlen(text) && strstr(wk_message(c), "column ")));
        values += succeeded;
        wk_clear(c);
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    assert_true(values > 500);
}

static void evaluate_a_bit_of_everything(wk_ctx *c) {
    wk_arg result;
    size_t offset;
    evaluate(c, "sin(x.T[1:]).unbind()[0] * sqrt(2) - counts.float(), x.shape", &result, &offset);
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(evaluate_a_bit_of_everything);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_literals),
        CONTEXT_TEST(test_precedence),
        CONTEXT_TEST(test_arithmetic_is_pythons),
        CONTEXT_TEST(test_numbers_stay_numbers),
        CONTEXT_TEST(test_functions_keep_integers),
        CONTEXT_TEST(test_no_function_wraps_an_integer),
        CONTEXT_TEST(test_calls_as_python_spells_them),
        CONTEXT_TEST(test_calls),
        CONTEXT_TEST(test_subscripts),
        CONTEXT_TEST(test_errors_give_cause_and_place),
        CONTEXT_TEST(test_a_symbol_calls_its_operator_or_names_it),
        CONTEXT_TEST(test_depth_is_bounded),
        CONTEXT_TEST(test_temporaries_are_dropped_on_the_way),
        CONTEXT_TEST(test_seeded_token_soup),
        CONTEXT_TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
