/** Ownership across DLPack. The Python tests check the structures against NumPy and PyTorch. */
#include "samples.h"

static void a_round_trip_shares_memory_and_layout(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 7;
    FOR_EACH_DTYPE(dtype) {
        wk_tensor *x = wk_as_strided(c, random_tensor(c, dtype, 20, &seed), WK_LIST(2, 3),
                                     WK_LIST(1, 4), WK_STORAGE_OFFSET(3));
        wk_tensor *back[] = {wk_from_dlpack(c, wk_to_dlpack(c, x)),
                             wk_from_dlpack_unversioned(c, wk_to_dlpack_unversioned(c, x))};
        for (int i = 0; i < 2; i++) {
            assert_ptr_equal(wk_data(back[i]), wk_data(x));
            assert_shape(back[i], 2, 3);
            assert_same(c, back[i], x);
        }
    }
}

static void an_export_outlives_its_tensor(void **state) {
    wk_ctx *c = *state;
    struct DLManagedTensorVersioned *managed = wk_to_dlpack(c, counting(c, 3));
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_values(c, wk_from_dlpack(c, managed), 0, 1, 2);
}

static void exported_memory_stays_in_place_until_deleted(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 3);
    struct DLManagedTensorVersioned *managed = wk_to_dlpack(c, wk_select(c, x, 0, 1));
    wk_ones(c, WK_LIST(4), WK_OUT(x));
    assert_error(c, WK_EVALUE, "another library");
    wk_dlpack_delete(managed);
    assert_values(c, wk_ones(c, WK_LIST(4), WK_OUT(x)), 1, 1, 1, 1);
}

static void read_only_is_carried_or_refused(void **state) {
    wk_ctx *c = *state;
    assert_true(wk_is_read_only(wk_from_dlpack(c, wk_to_dlpack(c, wk_int(c, 1)))));
    assert_null(wk_to_dlpack_unversioned(c, wk_int(c, 1)));
    assert_error(c, WK_EEXCHANGE, "read-only");
}

static void a_refused_import_is_still_the_callers(void **state) {
    wk_ctx *c = *state;
    struct DLManagedTensorVersioned *managed = wk_to_dlpack(c, counting(c, 3));
    uint32_t *major_version = (uint32_t *)managed;
    *major_version = 2;
    assert_null(wk_from_dlpack(c, managed));
    assert_error(c, WK_EEXCHANGE, "DLPack 2.0");
    wk_dlpack_delete(managed);
}

static void only_cuda_has_streams(void **state) {
    wk_ctx *c = *state;
    assert_false(wk_make_stream_wait(c, counting(c, 3), NULL));
    assert_error(c, WK_EEXCHANGE, "no stream");
    assert_false(wk_make_stream_wait(c, NULL, NULL));
    assert_error(c, WK_ETYPE, "NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_round_trip_shares_memory_and_layout),
        CONTEXT_TEST(an_export_outlives_its_tensor),
        CONTEXT_TEST(exported_memory_stays_in_place_until_deleted),
        CONTEXT_TEST(read_only_is_carried_or_refused),
        CONTEXT_TEST(a_refused_import_is_still_the_callers),
        CONTEXT_TEST(only_cuda_has_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
