/** Whichever allocation fails, the call reports it, leaks nothing and works when repeated. */
#include "table_calls.h"

static recipe current;
static int earlier_results;

static void call_current(wk_ctx *c) {
    for (int i = 0; i < earlier_results; i++) wk_int(c, i);
    call_sample(c, &current);
}

static void in_every_operator(void **state) {
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++)
        for (int with_out = 0; with_out <= takes_out(op); with_out++) {
            current = find_recipe(*state, op, with_out);
            if (!current.op) continue;
            fail_each_allocation(call_current);
            wk_unwind(*state, 0, WK_KEEP_NONE);
        }
}

/** The scope grows after 32 results, and that may fall on any temporary of an operator. */
static void where_the_scope_grows_inside_an_operator(void **state) {
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        if (wk_op_flags(op) & WK_OP_POINTWISE && !takes_type(op, "Operand")) continue;
        current = find_recipe(*state, op, takes_out(op));
        if (!current.op) continue;
        for (earlier_results = 24; earlier_results <= 32; earlier_results++)
            fail_each_allocation(call_current);
        wk_unwind(*state, 0, WK_KEEP_NONE);
    }
    earlier_results = 0;
}

static void take_rare_paths(wk_ctx *c) {
    wk_tensor *x = counting(c, 80, 80), *whole = wk_to_dtype(c, x, WK_INT32);
    wk_add_(c, x, wk_t(c, x), WK_ALPHA(2));
    wk_copy_(c, x, wk_t(c, x));
    wk_round(c, x, WK_DECIMALS(1));
    wk_div_(c, whole, wk_int(c, 3), WK_ROUNDING_MODE("floor"));
    wk_neg_(c, wk_as_strided(c, x, WK_LIST(3, 2), WK_LIST(2, 3)));
    wk_neg(c, x, WK_OUT(wk_narrow(c, wk_select(c, x, 0, 1), 0, 0, 0)));
    wk_assign_(c, x, WK_INDEX(WK_AT(0)), counting(c, 1, 80));
    wk_reshape(c, wk_t(c, x), WK_LIST(-1));
    wk_unbind(c, x);
    wk_linspace(c, wk_complex(c, 0, 1), wk_int(c, 1), 5);
    wk_linspace(c, wk_int(c, 0), wk_int(c, 1), 5, WK_DTYPE(WK_COMPLEX64));
}

static void on_the_rare_paths_of_operators(void **state) {
    (void)state;
    fail_each_allocation(take_rare_paths);
}

static void use_other_functions(wk_ctx *c) {
    static float data[3];
    wk_tensor *x = wk_from_data(c, data, WK_FLOAT32, WK_LIST(2));
    wk_from_blob(c, data, WK_FLOAT32, WK_LIST(2), NULL, 0, NULL, NULL);
    wk_bool(c, true);
    wk_uint(c, 1);
    wk_read(c, x, WK_FLOAT32, data, 8);
    wk_read(c, x, WK_FLOAT32, (char *)data + 1, 8);

    struct DLManagedTensorVersioned *managed = wk_to_dlpack(c, x);
    if (!wk_from_dlpack(c, managed)) wk_dlpack_delete(managed);
    struct DLManagedTensor *old = wk_to_dlpack_unversioned(c, x);
    if (!wk_from_dlpack_unversioned(c, old)) wk_dlpack_delete_unversioned(old);

    void *many[100];
    for (int i = 0; i < 100; i++) many[i] = x;
    wk_unwind(c, 0, many, 100);
    wk_print(c, x);
}

static void in_functions_that_are_no_operators(void **state) {
    (void)state;
    fail_each_allocation(use_other_functions);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(in_every_operator),
        CONTEXT_TEST(where_the_scope_grows_inside_an_operator),
        CONTEXT_TEST(on_the_rare_paths_of_operators),
        CONTEXT_TEST(in_functions_that_are_no_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
