/** How C writes subscripts and receives lists and several results; views at extreme arguments. */
#include "samples.h"

static void subscripts_mean_what_pythons_do(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 3, 4);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_FROM(1), WK_AT(2))), 6, 10);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_AT(-1), WK_EVERY(3))), 8, 11);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_UPTO(-2), WK_RANGE(1, 3))), 1, 2);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_ELLIPSIS, WK_SLICE(1, 99, 5))), 1, 5, 9);
    assert_shape(wk_index(c, x, WK_INDEX(WK_ALL, WK_NEW_AXIS)), 3, 1, 4);
    assert_shape(wk_index(c, x, WK_EMPTY_LIST), 3, 4);
}

static void assignment_broadcasts_and_returns_the_whole(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 3);
    assert_ptr_equal(wk_assign_(c, x, WK_INDEX(WK_ALL, WK_FROM(1)), counting(c, 1, 1, 2)), x);
    assert_values(c, wk_assign_(c, x, WK_INDEX(WK_AT(0), WK_AT(0)), wk_int(c, 9)), 9, 0, 1, 3, 0,
                  1);
}

static void a_list_can_be_indexed_and_passed_on(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 5);
    wk_list *parts = wk_split(c, x, 2, WK_DIM(1));
    assert_int_equal(wk_list_count(parts), 3);
    assert_values(c, wk_list_at(c, parts, -1), 4, 9);
    assert_ptr_equal(wk_base(wk_list_at(c, parts, 0)), x);
    assert_same(c, wk_cat(c, WK_ITEMS(parts), WK_DIM(1)), x);
    assert_null(wk_list_at(c, parts, 3));
    assert_error(c, WK_EINDEX, "index 3 is outside a list of 3");
}

static void further_results_come_through_pointers(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, 12, 0x1p-149), *exponent;
    assert_values(c, wk_frexp(c, x, &exponent), 0.75, 0.5);
    assert_values(c, exponent, 4, -148);
    assert_values(c, wk_frexp(c, x, NULL), 0.75, 0.5);
    assert_null(wk_frexp(c, NULL, &exponent));
    assert_null(exponent);
    assert_error(c, WK_ETYPE, "NULL");
}

static void several_outputs_are_all_written_or_none(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, 12), *first = counting(c, 2), *exponent;
    wk_frexp(c, x, NULL, WK_OUTS(first, tensor_of(c, WK_BOOL, 0)));
    assert_error(c, WK_EDTYPE, "can't be cast");
    wk_frexp(c, x, NULL, WK_OUTS(first));
    assert_error(c, WK_ETYPE, "out must hold 2 tensors, not 1");
    assert_values(c, first, 0, 1);

    wk_tensor *second = tensor_of(c, WK_INT32, 0);
    assert_ptr_equal(wk_frexp(c, x, &exponent, WK_OUTS(first, second)), first);
    assert_ptr_equal(exponent, second);
    assert_values(c, first, 0.75);
    assert_values(c, second, 4);
}

static int64_t extreme(uint64_t *seed) {
    static const int64_t values[] = {0,
                                     0,
                                     1,
                                     1,
                                     1,
                                     2,
                                     2,
                                     3,
                                     -1,
                                     -1,
                                     -2,
                                     INT64_C(1) << 31,
                                     INT64_C(1) << 61,
                                     INT64_MAX,
                                     INT64_MAX - 1,
                                     INT64_MIN};
    return values[next_random(seed) % 16];
}

static wk_tensor *random_view(wk_ctx *c, wk_tensor *x, uint64_t *seed) {
    int64_t n[5];
    for (int i = 0; i < 5; i++) n[i] = extreme(seed);
    switch (next_random(seed) % 16) {
    case 0: return wk_as_strided(c, x, n, 2, n + 2, 2, WK_STORAGE_OFFSET(n[4]));
    case 1: return wk_view(c, x, n, 2);
    case 2: return wk_expand(c, x, n, wk_ndim(x) % 4 + 1);
    case 3: return wk_narrow(c, x, n[0], n[1], n[2]);
    case 4: return wk_select(c, x, n[0], n[1]);
    case 5: return wk_diagonal(c, x, WK_OFFSET(n[0]));
    case 6: return wk_unfold(c, x, n[0], n[1], n[2]);
    case 7: return wk_index(c, x, WK_INDEX(WK_ELLIPSIS, WK_SLICE(n[0], n[1], n[2]), WK_NEW_AXIS));
    case 8: return wk_view_dtype(c, x, (wk_dtype)(1 + next_random(seed) % 15));
    case 9: return wk_T(c, x);
    case 10: return wk_unflatten(c, x, n[0], n + 1, 2);
    case 11: return wk_unsqueeze(c, x, n[0]);
    case 12: return wk_list_at(c, wk_chunk(c, x, 3, WK_DIM(n[0])), -1);
    case 13: return wk_imag(c, x);
    case 14: return wk_view_as_real(c, x);
    default: return wk_squeeze(c, x);
    }
}

static void no_view_reaches_outside_its_memory(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 8;
    for (int turn = 0; turn < 3000; turn++) {
        wk_tensor *first = counting(c, 2, 4), *x = first;
        for (int step = 0; step < 24; step++) {
            wk_tensor *view = random_view(c, x, &seed);
            wk_clear(c);
            x = view ? view : x;
            double last = (double)wk_storage_offset(x);
            for (size_t d = 0; d < wk_ndim(x); d++) {
                assert_true(wk_sizes(x)[d] >= 0 && wk_strides(x)[d] >= 0);
                last += (double)(wk_sizes(x)[d] - 1) * (double)wk_strides(x)[d];
            }
            assert_true(wk_storage_offset(x) >= 0);
            assert_true(!wk_numel(x) || (last + 1) * (double)wk_dtype_size(wk_dtype_of(x)) <= 32);
        }
        // Under the sanitizers these show that the strides are safe to compute with.
        assert_true(wk_format(c, x, NULL, 0) > 0);
        if (wk_numel(x) < 1000)
            assert_same(c, wk_clone(c, x), wk_cat(c, WK_TENSORS(wk_flatten(c, x))));
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(subscripts_mean_what_pythons_do),
        CONTEXT_TEST(assignment_broadcasts_and_returns_the_whole),
        CONTEXT_TEST(a_list_can_be_indexed_and_passed_on),
        CONTEXT_TEST(further_results_come_through_pointers),
        CONTEXT_TEST(several_outputs_are_all_written_or_none),
        CONTEXT_TEST(no_view_reaches_outside_its_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
