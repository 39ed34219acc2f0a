/** Arguments that share memory act as if the inputs were copied first. */
#include "samples.h"

static wk_tensor *random_view(wk_ctx *c, wk_tensor *x, const int64_t *sizes, uint64_t bits) {
    return wk_as_strided(c, x, sizes, 2, WK_LIST(bits & 15, bits >> 4 & 3),
                         WK_STORAGE_OFFSET(bits >> 6 & 7));
}

/** Tells from a view of counting numbers whether it shows an element twice. */
static bool has_repeats(wk_ctx *c, wk_tensor *view) {
    uint8_t places[64];
    bool seen[256] = {false};
    assert_true(wk_read(c, view, WK_UINT8, places, sizeof places));
    for (int64_t i = 0; i < wk_numel(view); i++) {
        if (seen[places[i]]) return true;
        seen[places[i]] = true;
    }
    return false;
}

static void any_views_of_one_buffer(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 5;
    for (int turn = 0; turn < 3000; turn++) {
        uint64_t bits = next_random(&seed);
        const int64_t sizes[] = {1 + (bits >> 40 & 3), 1 + (bits >> 42 & 7)};
        wk_tensor *x = counting(c, 80), *before = counting(c, 80), *expected = counting(c, 80);
        wk_tensor *out = random_view(c, x, sizes, bits);
        wk_tensor *a = random_view(c, x, sizes, bits >> 9),
                  *b = random_view(c, x, sizes, bits >> 18);
        wk_tensor *result = turn % 2 ? wk_clone(c, a) : wk_sub(c, a, b);
        bool is_refused = has_repeats(c, random_view(c, before, sizes, bits));
        if (!is_refused) wk_copy_(c, random_view(c, expected, sizes, bits), result);

        (void)(turn % 2 ? wk_copy_(c, out, a) : wk_sub(c, a, b, WK_OUT(out)));
        if (is_refused) assert_error(c, WK_EVALUE, "share one memory location");
        assert_same(c, x, expected);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
}

static void a_shift_across_threads(void **state) {
    wk_ctx *c = *state;
    enum { COUNT = 200000 };
    wk_set_threads(c, 4);
    for (int up = 0; up <= 1; up++) {
        wk_tensor *x = counting(c, COUNT + 1), *source = wk_narrow(c, x, 0, !up, COUNT);
        wk_tensor *expected = wk_neg(c, source);
        assert_same(c, wk_neg(c, source, WK_OUT(wk_narrow(c, x, 0, up, COUNT))), expected);
    }
}

static void an_element_of_the_target_as_operand(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 5000), *expected = wk_sub(c, x, wk_int(c, 7));
    assert_same(c, wk_sub_(c, x, wk_select(c, x, 0, 7)), expected);
}

static void two_imports_of_one_array(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 3000), *expected = counting(c, 2999);
    float *data = wk_mutable_data(c, x);
    wk_tensor *low = wk_from_blob(c, data, WK_FLOAT32, WK_LIST(2999), NULL, 0, NULL, NULL);
    wk_tensor *high = wk_from_blob(c, data + 1, WK_FLOAT32, WK_LIST(2999), NULL, 0, NULL, NULL);
    assert_same(c, wk_abs(c, low, WK_OUT(high)), expected);
}

static void the_same_bytes_as_another_dtype(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 6;
    FOR_EACH_DTYPE(from) FOR_EACH_DTYPE(to) {
        wk_tensor *bytes = random_tensor(c, WK_BOOL, 16 * 700, &seed);
        wk_tensor *source = wk_narrow(c, wk_view_dtype(c, bytes, from), 0, 0, 700);
        wk_tensor *target = wk_narrow(c, wk_view_dtype(c, bytes, to), 0, 0, 700);
        wk_tensor *expected = wk_to_dtype(c, source, to, WK_COPY);
        assert_same(c, wk_copy_(c, target, source), expected);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
}

static void an_output_that_grows_over_its_input(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 4), *out = wk_narrow(c, x, 0, 1, 0);
    assert_values(c, wk_neg(c, x, WK_OUT(out)), 0, -1, -2, -3);
    assert_values(c, wk_cat(c, WK_TENSORS(out, out), WK_OUT(out)), 0, -1, -2, -3, 0, -1, -2, -3);
}

static void an_expanded_tensor_can_be_filled(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2);
    wk_fill_(c, wk_expand(c, x, WK_LIST(3, 2)), wk_int(c, 9));
    assert_values(c, x, 9, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(any_views_of_one_buffer),
        CONTEXT_TEST(a_shift_across_threads),
        CONTEXT_TEST(an_element_of_the_target_as_operand),
        CONTEXT_TEST(two_imports_of_one_array),
        CONTEXT_TEST(the_same_bytes_as_another_dtype),
        CONTEXT_TEST(an_output_that_grows_over_its_input),
        CONTEXT_TEST(an_expanded_tensor_can_be_filled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
