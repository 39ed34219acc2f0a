/** The containers of .pt2 files, apart from any graph. */
#include "io/zip.h"
#include "program/import/archive.h"
#include "support.h"

#include <stdio.h>

static void add_checkpoint(wk_ctx *c, wk_zip_writer *zip, const char *name, const wk_state *state) {
    const wk_tensor *bytes = wk_state_bytes(c, state);
    wk_zip_add_member(c, zip, name, wk_data(bytes), (size_t)wk_numel(bytes));
}

static wk_pt2 *open_bytes(wk_ctx *c, const wk_tensor *bytes) {
    return wk_pt2_open_memory(c, wk_data(bytes), (size_t)wk_numel(bytes), NULL);
}

/** As PyTorch 2.6 lays it out, with one weight, "w", which is also the sample input. */
static wk_pt2 *open_flat(wk_ctx *c) {
    const wk_state key = {WK_STATE_TEXT, .count = 1, .bytes = "w"};
    const wk_state w = {WK_STATE_TENSOR, .value = wk_arg_tensor(0, wk_ones(c, WK_LIST(2)))};
    const wk_state dict = {WK_STATE_DICT, .count = 2, .items = (const wk_state *[]){&key, &w}};
    wk_zip_writer zip = {.output = wk_ready(c) ? wk_output_start(c, NULL) : NULL, .alignment = 1};
    if (!zip.output) return NULL;
    wk_zip_add_text(c, &zip, "serialized_exported_program.json", "{}");
    wk_zip_add_text(c, &zip, "serialized_constants.pt", "");
    wk_zip_add_text(c, &zip, "extra_files/note", "text");
    add_checkpoint(c, &zip, "serialized_state_dict.pt", &dict);
    add_checkpoint(c, &zip, "serialized_example_inputs.pt", &dict);
    wk_zip_finish(c, &zip);
    return open_bytes(c, wk_output_bytes(zip.output));
}

static void read_and_write_twice(wk_ctx *c) {
    wk_pt2 *archive = open_flat(c);
    for (int i = 0; i < 2 && archive; i++) {
        wk_pt2_weight weight = {.name = "w"};
        size_t count;
        wk_pt2_graph_text(c, archive, &count);
        wk_pt2_sample_leaves(c, archive, &count);
        wk_pt2_read_weights(c, archive, &weight, 1);
        archive = open_bytes(c, wk_pt2_write(c, archive, &weight, 1, NULL));
    }
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(read_and_write_twice);
}

/** Quadratic time would make this take minutes. */
static void test_a_hundred_thousand_weights(void **state) {
    wk_ctx *c = *state;
    enum { COUNT = 100000 };
    static char names[COUNT][24];
    static wk_pt2_weight weights[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "layers.%d", i);
        weights[i] = (wk_pt2_weight){names[i], .is_constant = i % 2, .tensor = wk_int(c, i)};
    }
    wk_pt2 *archive = open_bytes(c, wk_pt2_write(c, open_flat(c), weights, COUNT, NULL));
    assert_true(wk_pt2_read_weights(c, archive, weights, COUNT));
    for (int i = 0; i < COUNT; i++) {
        assert_false(wk_is_read_only(weights[i].tensor));
        assert_int_equal(wk_item_int(c, weights[i].tensor), i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_allocation_may_fail),
        CONTEXT_TEST(test_a_hundred_thousand_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
