#include "io_support.h"

static const char *const NAMES[] = {"table", "head", "row"};

static void save_tied(wk_ctx *c, const char *path) {
    wk_tensor *table = wk_from_data(c, (float[]){1, 2, 3, 4, 5, 6}, WK_FLOAT32, WK_LIST(2, 3));
    wk_save_named(c, path, NAMES, WK_TENSORS(table, wk_t(c, table), wk_select(c, table, 0, 1)));
}

static bool keep(wk_ctx *c, void *tensors, size_t index, wk_tensor *tensor) {
    ((wk_tensor **)tensors)[index] = wk_claim(c, tensor);
    return true;
}

static void test_a_flat_checkpoint_keeps_its_ties(void **state) {
    wk_ctx *c = *state;
    save_tied(c, "a.pt");
    wk_file *file = wk_open(c, "a.pt");
    assert_string_equal(wk_file_format(file), "checkpoint");
    assert_values(c, wk_get(c, file, "head"), 1, 4, 2, 5, 3, 6);
    assert_ptr_equal(wk_data(wk_get(c, file, "head")), wk_data(wk_get(c, file, "table")));
    assert_true(wk_is_read_only(wk_get(c, file, "row")));

    wk_tensor *row = wk_get_copy(c, file, "row"), *tied[3];
    assert_values(c, row, 4, 5, 6);
    assert_int_equal(wk_storage_bytes(row), 3 * sizeof(float));

    assert_true(wk_get_each(c, file, keep, tied, WK_COPY));
    wk_zero_(c, tied[2]);
    assert_values(c, tied[1], 1, 0, 2, 0, 3, 0);
    for (int i = 0; i < 3; i++) wk_release(tied[i]);
}

static void test_one_tensor_has_no_name(void **state) {
    wk_ctx *c = *state;
    assert_true(wk_save(c, "a.pth", tensor_of(c, WK_UINT16, 1, 2)));
    wk_file *file = wk_open(c, "a.pth");
    assert_false(wk_file_has_names(file));
    assert_values(c, wk_get(c, file, NULL), 1, 2);
}

static wk_file *open_nested(wk_ctx *c) {
    const wk_state key = {WK_STATE_TEXT, .count = 1, .bytes = "a"};
    const wk_state step = {WK_STATE_VALUE, .value = wk_arg_int(0, 1000)};
    const wk_state bytes = {WK_STATE_BYTES, .count = 2, .bytes = "\xff"};
    const wk_state tensor = {WK_STATE_TENSOR, true,
                             .value = wk_arg_tensor(0, wk_ones(c, WK_LIST(5000)))};
    const wk_state list = {WK_STATE_LIST, .count = 3,
                           .items = (const wk_state *[]){&step, &tensor, &bytes}};
    const wk_state dict = {WK_STATE_ORDERED_DICT, .count = 2,
                           .items = (const wk_state *[]){&key, &list}};
    wk_tensor *saved = wk_state_bytes(c, &dict);
    return wk_open_memory(c, wk_data(saved), (size_t)wk_numel(saved));
}

static void test_nested_state_in_memory(void **state) {
    wk_ctx *c = *state;
    wk_file *file = open_nested(c);
    assert_ok(c);
    const wk_state *list = wk_file_state(file)->items[1];
    assert_int_equal(list->items[0]->value.as.integer, 1000);
    assert_true(list->items[1]->requires_grad);
    assert_memory_equal(list->items[2]->bytes, "\xff", 2);
    assert_string_equal(wk_file_name(file, (size_t)list->items[1]->value.as.integer), "a.1");
    assert_values(c, wk_sum(c, wk_get(c, file, "a.1")), 5000);
}

static void test_a_tree_that_cannot_be_saved(void **state) {
    wk_ctx *c = *state;
    empty_folder();
    wk_state cycle = {WK_STATE_LIST, .count = 1};
    const wk_state *items[] = {&cycle};
    wk_save_state(c, "a.pt", &cycle);
    assert_error(c, WK_ETYPE, "items are NULL");
    cycle.items = items;
    wk_save_state(c, "a.pt", &cycle);
    assert_error(c, WK_EARGUMENT, "cycle");
    wk_save_state(c, "a.pt", NULL);
    assert_error(c, WK_EARGUMENT, "NULL");
    wk_save_named(c, "a.pt", NAMES, WK_TENSORS(wk_int(c, 1)), WK_METADATA("a", "b"));
    assert_error(c, WK_EARGUMENT, "no metadata");
    assert_int_equal(empty_folder(), 0);
}

/** Quadratic time would make this take minutes. */
static void test_a_hundred_thousand_tensors(void **state) {
    wk_ctx *c = *state;
    enum { COUNT = 100000 };
    static char texts[COUNT][24];
    static const char *names[COUNT];
    static wk_tensor *tensors[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(texts[i], sizeof texts[i], "layers.%d", i);
        names[i] = texts[i];
        tensors[i] = wk_int(c, i);
    }
    assert_true(wk_save_named(c, "a.bin", names, tensors, COUNT));
    assert_true(wk_get_each(c, wk_open(c, "a.bin"), keep, tensors));
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(wk_item_int(c, tensors[i]), i);
        wk_release(tensors[i]);
    }
}

static bool ignore(wk_ctx *c, void *state, size_t index, wk_tensor *tensor) {
    (void)c, (void)state, (void)index, (void)tensor;
    return true;
}

static void save_and_read(wk_ctx *c) {
    static const char LEGACY[] =
        "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}."
        "\x80\2]ctorch._utils\n_rebuild_tensor\n(("
        "U\7storagectorch\nByteStorage\nU\1kq\1U\3cpuK\2NtQ"
        "K\0K\2\x85K\1\x85tRa.\x80\2]U\1ka.\2\0\0\0\0\0\0\0ab";
    save_tied(c, "a.ckpt");
    const wk_file *files[] = {wk_open(c, "a.ckpt"), open_nested(c),
                              wk_open_memory(c, LEGACY, sizeof LEGACY - 1)};
    for (int i = 0; i < 3; i++) {
        wk_get(c, files[i], wk_file_name(files[i], 0));
        wk_get_copy(c, files[i], wk_file_name(files[i], 0));
        wk_get_each(c, files[i], ignore, NULL);
        wk_get_each(c, files[i], ignore, NULL, WK_COPY);
    }
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(save_and_read);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_a_flat_checkpoint_keeps_its_ties),
        CONTEXT_TEST(test_one_tensor_has_no_name),
        CONTEXT_TEST(test_nested_state_in_memory),
        CONTEXT_TEST(test_a_tree_that_cannot_be_saved),
        CONTEXT_TEST(test_a_hundred_thousand_tensors),
        cmocka_unit_test(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
