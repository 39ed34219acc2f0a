/** GGUF through the C API. test_gguf.py checks the block types, the metadata and damaged files. */
#include "io_support.h"

enum { F32 = 0, Q8_0 = 8, IQ2_XXS = 16 };

static void add_number(content *file, uint64_t number, size_t size) { append(file, &number, size); }

static void add_string(content *file, const char *text) {
    add_number(file, strlen(text), 8);
    append(file, text, strlen(text));
}

static void add_matrix(content *file, const char *name, uint32_t type, uint64_t columns,
                       uint64_t offset) {
    add_string(file, name);
    add_number(file, 2, 4);
    add_number(file, columns, 8);
    add_number(file, 1, 8);
    add_number(file, type, 4);
    add_number(file, offset, 8);
}

/** Three matrices of one row. "q" has the scale 0.5, and -3 as its first code. */
static const char *write_sample(void) {
    content file = content_of("GGUF\3\0\0\0", 8);
    add_number(&file, 3, 8);
    add_number(&file, 1, 8);
    add_string(&file, "key");
    add_number(&file, 8, 4);
    add_string(&file, "text");
    add_matrix(&file, "q", Q8_0, 32, 0);
    add_matrix(&file, "odd", IQ2_XXS, 256, 64);
    add_matrix(&file, "plain", F32, 1, 160);
    file.size += -file.size % 32;
    append(&file, (char[160]){0, 0x38, -3}, 160);
    append(&file, &(float){7}, 4);
    return write_file("a", file);
}

static void test_listing(void **state) {
    wk_ctx *c = *state;
    const wk_file *file = wk_open(c, write_sample());
    assert_string_equal(wk_file_format(file), "gguf");
    assert_string_equal(wk_file_metadata(file, "key"), "text");
    assert_int_equal(wk_file_dtype(file, 0), WK_FLOAT32);
    assert_string_equal(wk_file_stored_type(file, 0), "Q8_0");
    assert_int_equal(wk_file_stored_bytes(file, 0), 34);
    assert_true(wk_file_is_quantized(file, "q") && wk_file_is_quantized_part(file, 0));
    assert_false(wk_file_is_quantized(file, "odd") || wk_file_is_quantized_part(file, 3));

    wk_quantized_info info;
    assert_true(wk_file_describe_quantized(c, file, "q", &info));
    assert_true(info.rows == 1 && info.columns == 32 && info.bits == 8 && info.group_size == 32);
    assert_true(info.dtype == WK_FLOAT32 && !info.is_transposed);
    assert_false(wk_file_describe_quantized(c, file, "plain", &info));
    assert_error(c, WK_ENAME, "no quantised matrix named 'plain'");
    assert_false(wk_file_describe_quantized(c, file, "q", NULL));
    assert_error(c, WK_ETYPE, "'info' is NULL");
}

static void test_a_matrix_reads_both_ways(void **state) {
    wk_ctx *c = *state;
    const wk_file *file = wk_open(c, write_sample());
    const float expected[32] = {-1.5f};
    assert_holds(c, wk_get(c, file, "q"), expected, sizeof expected);
    assert_holds(c, wk_dequantize(c, wk_get_quantized(c, file, "q")), expected, sizeof expected);

    assert_int_equal(truncate("a", 100), 0);
    assert_null(wk_get(c, file, "q"));
    assert_error(c, WK_EFORMAT, "truncated");
}

static void test_a_foreign_type_spoils_only_its_entry(void **state) {
    wk_ctx *c = *state;
    const wk_file *file = wk_open(c, write_sample());
    assert_int_equal(wk_file_dtype(file, 1), WK_NO_DTYPE);
    assert_int_equal(wk_file_stored_bytes(file, 1), 66);
    assert_holds(c, wk_get(c, file, "plain"), &(float){7}, 4);
    assert_null(wk_get(c, file, "odd"));
    assert_error(c, WK_EFORMAT, "(dtype 'IQ2_XXS')");
}

static void read_sample(wk_ctx *c) {
    const wk_file *file = wk_open(c, "a");
    wk_get(c, file, "q");
    wk_get_quantized(c, file, "q");
}

static void test_failed_allocations(void **state) {
    (void)state;
    write_sample();
    fail_each_allocation(read_sample);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_listing),
        CONTEXT_TEST(test_a_matrix_reads_both_ways),
        CONTEXT_TEST(test_a_foreign_type_spoils_only_its_entry),
        CONTEXT_TEST(test_failed_allocations),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
