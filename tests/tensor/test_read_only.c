/** No operator writes to read-only memory. The samples' lies in a constant, so a write would crash.
 */
#include "dispatch/dispatch.h"
#include "table_calls.h"

static void every_writing_form_is_refused(void **state) {
    wk_ctx *c = *state;
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        if (!takes_out(op) && !(wk_op_flags(op) & WK_OP_IN_PLACE)) continue;
        recipe r = find_recipe(c, op, takes_out(op));
        if (!r.op) continue;
        uint64_t untouched = wk_write_count(sample_tensor(c, &r, r.dtype, r.ndim));
        bool only_reshapes = !takes_out(op) && !(wk_op_flags(op) & WK_OP_POINTWISE) &&
                             wk_write_count(call_sample(c, &r)) == untouched;
        if (only_reshapes) continue;
        r.read_only = true;
        if (call_sample(c, &r)) fail_msg("%s accepts read-only memory", wk_op_signature(op));
        assert_error(c, WK_EVALUE, "read-only");
    }
}

static void every_other_form_only_reads(void **state) {
    wk_ctx *c = *state;
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        if (wk_op_flags(op) & WK_OP_IN_PLACE) continue;
        recipe r = find_recipe(c, op, false);
        if (!r.op) continue;
        r.read_only = true;
        const void *result = call_sample(c, &r);
        assert_ok(c);
        if (wk_op_result_kind(op) == WK_KIND_TENSOR && !strstr(wk_op_signature(op), "|") &&
            wk_is_read_only(result) && !op->may_alias && !takes_type(op, "Quantized"))
            fail_msg("%s returns a view, and its row lacks may_alias", wk_op_signature(op));
    }
}

static void views_are_read_only_and_clones_are_not(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_float(c, 1);
    assert_null(wk_mutable_data(c, wk_view_dtype(c, x, WK_INT64)));
    assert_error(c, WK_EVALUE, "read-only");
    assert_non_null(wk_mutable_data(c, wk_clone(c, x)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_writing_form_is_refused),
        CONTEXT_TEST(every_other_form_only_reads),
        CONTEXT_TEST(views_are_read_only_and_clones_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
