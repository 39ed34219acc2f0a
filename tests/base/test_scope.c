/** Who owns a result, and when it is freed. */
#include "samples.h"

/** A tensor that counts in *freed when its memory is given up. */
static wk_tensor *watched(wk_ctx *c, int *freed) {
    static float elements[2] = {1, 2};
    return wk_from_blob(c, elements, WK_FLOAT32, WK_LIST(2), NULL, WK_READ_ONLY, count_call, freed);
}

static void unwinding_drops_what_is_newer_and_not_kept(void **state) {
    wk_ctx *c = *state;
    int older = 0, dropped = 0, kept = 0;
    watched(c, &older);
    size_t mark = wk_mark(c);
    watched(c, &dropped);
    wk_tensor *x = watched(c, &kept);
    wk_unwind(c, mark, WK_KEEP(x, NULL, x));
    assert_true(!older && dropped == 1 && !kept);
    wk_unwind(c, mark, WK_KEEP_NONE);
    assert_true(!older && kept == 1);
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_int_equal(older, 1);
}

static void a_loop_runs_in_constant_memory(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    size_t mark = wk_mark(c), blocks = 0;
    for (int i = 0; i < 1000; i++) {
        x = wk_add(c, wk_t(c, x), wk_float(c, 1), WK_ALPHA(0.5));
        wk_unwind(c, mark, WK_KEEP(x));
        if (i == 0) blocks = live_blocks();
        assert_int_equal(live_blocks(), blocks);
    }
    assert_values(c, x, 500, 501);
}

static void a_chain_of_views_holds_only_its_first(void **state) {
    wk_ctx *c = *state;
    wk_tensor *first = counting(c, 2, 2), *x = first;
    size_t mark = wk_mark(c), blocks = live_blocks();
    for (int i = 0; i < 100; i++) {
        x = wk_t(c, x);
        wk_unwind(c, mark, WK_KEEP(x));
    }
    assert_int_equal(live_blocks(), blocks + 1);
    assert_ptr_equal(wk_base(x), first);
}

static void unwinding_drops_and_keeps_while_an_error_is_pending(void **state) {
    wk_ctx *c = *state;
    int dropped = 0, kept = 0;
    watched(c, &dropped);
    wk_list *items = wk_unbind(c, watched(c, &kept));
    void *many[100]; // more than the scope has room for
    for (int i = 0; i < 100; i++) many[i] = wk_list_at(c, items, 1);
    wk_raise(c, WK_EVALUE, "pending");
    wk_unwind(c, 0, many, 100);
    assert_true(dropped == 1 && !kept);
    assert_error(c, WK_EVALUE, "pending");
    assert_values(c, many[0], 2);
}

static void a_server_keeps_nothing_of_its_failed_requests(void **state) {
    wk_ctx *c = *state;
    wk_tensor *weights = counting(c, 3);
    size_t blocks = live_blocks();
    for (int request = 0; request < 100; request++) {
        size_t mark = wk_mark(c);
        wk_add(c, weights, wk_sin(c, counting(c, 5000)));
        wk_unwind(c, mark, WK_KEEP_NONE);
        assert_int_equal(wk_status(c), WK_ESHAPE);
        wk_clear(c);
        assert_int_equal(live_blocks(), blocks);
    }
}

static void count_warning(void *count, const char *message) {
    (void)message;
    ++*(int *)count;
}

static void callbacks_can_be_taken_away_while_an_error_is_pending(void **state) {
    wk_ctx *c = *state;
    int calls = 0;
    wk_tensor *large = wk_ones(c, WK_LIST(1 << 20)), *out = counting(c, 2);
    wk_set_warning_handler(c, count_warning, &calls);
    wk_set_long_work_hooks(c, count_call, count_call, &calls);
    wk_raise(c, WK_EVALUE, "pending");
    wk_set_warning_handler(c, NULL, NULL);
    wk_set_long_work_hooks(c, NULL, NULL, NULL);
    wk_clear(c);
    assert_non_null(wk_sin(c, large, WK_OUT(out))); // long work, and a warning that `out` grows
    assert_int_equal(calls, 0);
}

static wk_tensor *leave_gradient(wk_ctx *c, void *state, wk_tensor *grad) {
    (void)c, (void)state, (void)grad;
    return NULL;
}

static void a_hook_can_be_removed_while_an_error_is_pending(void **state) {
    wk_ctx *c = *state;
    int freed = 0;
    wk_tensor *x = wk_ones(c, WK_LIST(2), WK_REQUIRES_GRAD);
    wk_add_grad_hook(c, x, leave_gradient, count_call, &freed);
    wk_raise(c, WK_EVALUE, "pending");
    wk_remove_grad_hook(c, x, leave_gradient, &freed);
    wk_remove_grad_hook(c, NULL, leave_gradient, &freed); // the first error still sticks
    assert_int_equal(freed, 1);
    assert_error(c, WK_EVALUE, "pending");
}

static void claimed_and_retained_handles_outlive_their_context(void **state) {
    int freed = 0;
    wk_ctx *brief = wk_ctx_new(NULL);
    wk_tensor *claimed = wk_claim(brief, watched(brief, &freed));
    wk_tensor *view = wk_retain(wk_select(brief, watched(brief, &freed), 0, 1));
    wk_ctx_free(brief);
    assert_values(*state, claimed, 1, 2);
    assert_values(*state, view, 2);
    assert_int_equal(freed, 0);
    wk_release(claimed);
    wk_release(view);
    assert_int_equal(freed, 2);
}

static void claiming_every_result_needs_no_unwinding(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    size_t blocks = live_blocks();
    for (int i = 0; i < 1000; i++) wk_release(wk_claim(c, wk_neg(c, x)));
    assert_int_equal(live_blocks(), blocks);
}

static void claiming_an_older_result_leaves_marks_valid(void **state) {
    wk_ctx *c = *state;
    int freed = 0;
    wk_tensor *older = counting(c, 2);
    size_t mark = wk_mark(c);
    wk_release(wk_claim(c, older));
    watched(c, &freed);
    wk_unwind(c, mark, WK_KEEP_NONE);
    assert_int_equal(freed, 1);
}

static void items_can_outlive_their_list(void **state) {
    wk_ctx *c = *state;
    wk_list *rows = wk_unbind(c, counting(c, 100, 2));
    wk_tensor *claimed = wk_claim(c, wk_list_at(c, rows, 0)), *kept = wk_list_at(c, rows, -1);
    wk_unwind(c, 0, WK_KEEP(kept));
    assert_values(c, claimed, 0, 1);
    assert_values(c, kept, 198, 199);
    wk_release(claimed);
}

static void more_handles_can_be_kept_than_were_made(void **state) {
    wk_ctx *c = *state;
    wk_list *rows = wk_unbind(c, counting(c, 500));
    void *all[500];
    for (int i = 0; i < 500; i++) all[i] = wk_list_at(c, rows, i);
    wk_unwind(c, 0, all, 500);
    for (int i = 0; i < 500; i++) assert_int_equal(wk_item_int(c, all[i]), i);
}

static void writing_forms_add_nothing_to_the_scope(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2), *y = counting(c, 2);
    size_t mark = wk_mark(c), blocks = live_blocks();
    assert_ptr_equal(wk_add_(c, x, y, WK_ALPHA(3)), x);
    assert_ptr_equal(wk_sin(c, x, WK_OUT(y)), y);
    assert_ptr_equal(wk_ones(c, WK_LIST(2), WK_OUT(y)), y);
    assert_int_equal(wk_mark(c), mark);
    assert_int_equal(live_blocks(), blocks);
}

static void a_result_that_is_its_argument_has_its_own_reference(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2), *same = wk_claim(c, wk_contiguous(c, x));
    assert_ptr_equal(same, x);
    wk_release(same);
    assert_values(c, x, 0, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(unwinding_drops_what_is_newer_and_not_kept),
        CONTEXT_TEST(a_loop_runs_in_constant_memory),
        CONTEXT_TEST(a_chain_of_views_holds_only_its_first),
        CONTEXT_TEST(unwinding_drops_and_keeps_while_an_error_is_pending),
        CONTEXT_TEST(a_server_keeps_nothing_of_its_failed_requests),
        CONTEXT_TEST(callbacks_can_be_taken_away_while_an_error_is_pending),
        CONTEXT_TEST(a_hook_can_be_removed_while_an_error_is_pending),
        CONTEXT_TEST(claimed_and_retained_handles_outlive_their_context),
        CONTEXT_TEST(claiming_every_result_needs_no_unwinding),
        CONTEXT_TEST(claiming_an_older_result_leaves_marks_valid),
        CONTEXT_TEST(items_can_outlive_their_list),
        CONTEXT_TEST(more_handles_can_be_kept_than_were_made),
        CONTEXT_TEST(writing_forms_add_nothing_to_the_scope),
        CONTEXT_TEST(a_result_that_is_its_argument_has_its_own_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
