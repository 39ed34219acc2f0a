/** Opening sound files, and getting their tensors. */
#include "io_support.h"

#include <fcntl.h>

#include <errno.h>
#include <math.h>

static const float GRID[] = {0, 1, 2, 3, 4, 5};

#define GRID_ENTRY "{'dtype':'F32','shape':[2,3],'data_offsets':[0,24]}"

static wk_file *open_content(wk_ctx *c, content file) { return wk_open(c, write_file("a", file)); }

/** With the data at `misalignment` bytes past a multiple of 8. */
static const char *write_grid(size_t misalignment) {
    char header[128] = "{'w':" GRID_ENTRY "}";
    while (strlen(header) % 8 != misalignment) strcat(header, " ");
    return write_file("grid", safetensors_of(header, GRID, sizeof GRID));
}

static void test_listing_follows_the_header(void **state) {
    wk_ctx *c = *state;
    const char *header = "{'z':{'dtype':'F8_E5M2','shape':[3],'data_offsets':[24,27]},"
                         "'__metadata__':{'b':'2','a':'1'},'w':" GRID_ENTRY "}";
    wk_file *file = open_content(c, safetensors_of(header, (char[27]){0}, 27));

    assert_string_equal(wk_file_format(file), "safetensors");
    assert_true(wk_file_has_names(file));
    assert_int_equal(wk_file_count(file), 2);
    assert_string_equal(wk_file_name(file, 0), "z");
    assert_int_equal(wk_file_dtype(file, 0), WK_BFLOAT16);
    assert_string_equal(wk_file_stored_type(file, 0), "float8_e5m2");
    assert_int_equal(wk_file_stored_bytes(file, 0), 3);
    assert_int_equal(wk_file_find(file, "w"), 1);
    assert_int_equal(wk_file_find(file, "x"), -1);
    assert_int_equal(wk_file_ndim(file, 1), 2);
    assert_int_equal(wk_file_sizes(file, 1)[1], 3);
    assert_string_equal(wk_file_metadata_key(file, 0), "a");
    assert_string_equal(wk_file_metadata(file, "b"), "2");
    assert_null(wk_file_metadata(file, "c"));

    assert_null(wk_get(c, file, NULL));
    assert_error(c, WK_ENAME, "holds 2 tensors");
    assert_null(wk_get_copy(c, file, "x"));
    assert_error(c, WK_ENAME, "no tensor named 'x'");
}

static void test_accessors_take_null_and_any_index(void **state) {
    wk_file *files[] = {NULL, open_content(*state, safetensors_of("{}", "", 0))};
    assert_non_null(files[1]);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(wk_file_count(files[i]), 0);
        assert_int_equal(wk_file_find(files[i], "w"), -1);
        assert_int_equal(wk_file_dtype(files[i], 0), WK_NO_DTYPE);
        assert_int_equal(wk_file_ndim(files[i], 0) + wk_file_stored_bytes(files[i], 0), 0);
        assert_null(wk_file_name(files[i], 0));
        assert_null(wk_file_sizes(files[i], 0));
        assert_null(wk_file_stored_type(files[i], 0));
        assert_null(wk_file_metadata_key(files[i], 0));
        assert_null(wk_file_metadata(files[i], "a"));
    }
    assert_null(wk_file_format(NULL));
    assert_false(wk_file_has_names(NULL));
}

static void test_only_aligned_data_is_shared_and_all_is_read_only(void **state) {
    wk_ctx *c = *state;
    for (size_t misalignment = 0; misalignment < 8; misalignment++) {
        wk_file *file = wk_open(c, write_grid(misalignment));
        wk_tensor *first = wk_get(c, file, "w"), *second = wk_get(c, file, NULL);
        assert_holds(c, first, GRID, sizeof GRID);
        assert_true(wk_is_read_only(first));
        assert_int_equal((uintptr_t)wk_data(first) % sizeof(float), 0);
        assert_int_equal(wk_data(first) == wk_data(second), misalignment % sizeof(float) == 0);
    }
}

static void test_a_tensor_outlives_its_file_and_context(void **state) {
    wk_ctx *other = wk_ctx_new(NULL);
    wk_tensor *tensor = wk_claim(other, wk_get(other, wk_open(other, write_grid(0)), "w"));
    wk_ctx_free(other);
    remove("grid");
    assert_holds(*state, tensor, GRID, sizeof GRID);
    wk_release(tensor);
}

static void test_a_copy_is_private_and_notices_truncation(void **state) {
    wk_ctx *c = *state;
    wk_file *file = wk_open(c, write_grid(0));
    assert_non_null(wk_neg_(c, wk_get_copy(c, file, "w")));
    wk_tensor *copy = wk_get_copy(c, file, "w");

    assert_int_equal(truncate("grid", 10), 0);
    assert_holds(c, copy, GRID, sizeof GRID);
    assert_null(wk_get_copy(c, file, "w"));
    assert_error(c, WK_EFORMAT, "truncated after it was opened");
}

static void test_a_file_that_is_rewritten_is_noticed(void **state) {
    wk_ctx *c = *state;
    const struct timespec long_ago[2] = {{0}};
    assert_int_equal(utimensat(AT_FDCWD, write_grid(0), long_ago, 0), 0);
    wk_file *file = wk_open(c, "grid");
    assert_int_equal(chmod("grid", 0600) || rename("grid", "moved"), 0);
    assert_false(wk_file_has_changed(file) || wk_file_has_changed(NULL));

    int descriptor = open("moved", O_WRONLY);
    assert_int_equal(write(descriptor, "x", 1), 1);
    close(descriptor);
    assert_true(wk_file_has_changed(file));
    assert_null(wk_get(c, file, "w"));
    assert_error(c, WK_EFORMAT, "rewritten after it was opened");
    assert_null(wk_get_copy(c, file, "w"));
    assert_error(c, WK_EFORMAT, "rewritten after it was opened");
}

static void test_fortran_order_becomes_strides(void **state) {
    wk_ctx *c = *state;
    const char *header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}";
    wk_file *file = open_content(c, npy_of(header, "adbecf", 6));
    assert_false(wk_file_has_names(file));
    wk_tensor *tensors[] = {wk_get(c, file, wk_file_name(file, 0)), wk_get_copy(c, file, NULL)};
    for (int i = 0; i < 2; i++) {
        assert_holds(c, tensors[i], "abcdef", 6);
        assert_int_equal(wk_strides(tensors[i])[1], 2);
    }
}

static void test_big_endian_parts_are_swapped_one_by_one(void **state) {
    wk_ctx *c = *state;
    const char *header = "{'descr': '>c8', 'fortran_order': False, 'shape': ()}";
    wk_file *file = open_content(c, npy_of(header, "\x3f\x80\0\0\xc0\0\0\0", 8));
    assert_holds(c, wk_get(c, file, NULL), (float[]){1, -2}, 8);
}

static void test_any_byte_is_a_bool(void **state) {
    wk_ctx *c = *state;
    content files[] = {
        npy_of("{'descr': '|b1', 'fortran_order': False, 'shape': (4,)}", "\0\1\2\xff", 4),
        safetensors_of("{'m':{'dtype':'BOOL','shape':[4],'data_offsets':[0,4]}}", "\0\1\2\xff", 4),
    };
    for (int i = 0; i < 2; i++)
        assert_memory_equal(wk_data(wk_get(c, open_content(c, files[i]), NULL)), "\0\1\1\1", 4);
}

static void test_float8_widens_exactly(void **state) {
    wk_ctx *c = *state;
    const unsigned char bytes[] = {0x00, 0x01, 0x40, 0x7c, 0x7f, 0x80, 0xfe, 0xff};
    const struct {
        const char *code;
        float values[8];
    } cases[] = {
        {"F8_E4M3", {0, 0x1p-9f, 2, 384, NAN, -0.0f, -448, NAN}},
        {"F8_E4M3FNUZ", {0, 0x1p-10f, 1, 192, 240, NAN, -224, -240}},
        {"F8_E5M2", {0, 0x1p-16f, 2, INFINITY, NAN, -0.0f, NAN, NAN}},
        {"F8_E5M2FNUZ", {0, 0x1p-17f, 1, 32768, 57344, NAN, -49152, -57344}},
        {"F8_E8M0", {0x1p-127f, 0x1p-126f, 0x1p-63f, 0.125f, 1, 2, 0x1p127f, NAN}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char header[96];
        snprintf(header, sizeof header, "{'x':{'dtype':'%s','shape':[8],'data_offsets':[0,8]}}",
                 cases[i].code);
        wk_tensor *tensor = wk_get(c, open_content(c, safetensors_of(header, bytes, 8)), "x");
        float found[8];
        assert_true(wk_read(c, tensor, WK_FLOAT32, found, sizeof found));
        for (int j = 0; j < 8; j++)
            if (!isnan(found[j]) || !isnan(cases[i].values[j]))
                assert_memory_equal(&found[j], &cases[i].values[j], sizeof(float));
    }
}

static void test_json_in_any_spelling(void **state) {
    wk_ctx *c = *state;
    const char *header =
        "\xef\xbb\xbf \r\n{ '__metadata__' : null,\r\n\t'\\u00e9\\/\\'\\n\\u6743\\uD83D\\ude00' : {"
        "'data_offsets' : [ 0 , 1 ], 'extra': [-0.5e+3, {'a': [true, false]}, {}, 'x'],"
        "'shape': [ ], 'dt\\u0079pe': 'U8' },"
        "'empty': {'dtype':'U8','shape':[0],'data_offsets':[99,99]} }\n";
    wk_file *file = open_content(c, safetensors_of(header, "7", 1));
    assert_holds(c, wk_get(c, file, "é/\"\n权😀"), "7", 1);
    assert_holds(c, wk_get(c, file, "empty"), "", 0);

    file = open_content(c, safetensors_of("{'__metadata__':{'k':'a\\u0000b'}}", "", 0));
    assert_string_equal(wk_file_metadata(file, "k"), "a\uFFFDb");
}

static void test_wrong_paths_and_arguments(void **state) {
    wk_ctx *c = *state;
    assert_null(wk_get(c, wk_open(c, "absent"), "w"));
    assert_int_equal(wk_errno(c), ENOENT);
    assert_error(c, WK_EIO, "cannot read 'absent'");
    assert_null(wk_open(c, "."));
    assert_int_equal(wk_errno(c), EISDIR);
    wk_clear(c);

    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_null(wk_open(c, "pipe"));
    assert_error(c, WK_EFORMAT, "not a regular file");
    assert_null(wk_open(c, NULL));
    assert_error(c, WK_ETYPE, "NULL");
    assert_null(wk_open(c, write_grid(0), WK_ALPHA(1)));
    assert_error(c, WK_ETYPE, "keywords");
    assert_null(wk_get(c, NULL, "w"));
    assert_error(c, WK_ETYPE, "NULL");
    assert_null(wk_open(NULL, "grid"));
}

static void read_both_formats(wk_ctx *c) {
    wk_file *file = wk_open(c, "named");
    wk_get(c, file, "w");
    wk_get(c, file, "m");
    wk_get_copy(c, wk_open(c, "single"), NULL);
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    const char *header = "{'__metadata__':{'a':'1'},'w':" GRID_ENTRY
                         ",'m':{'dtype':'BOOL','shape':[1],'data_offsets':[24,25]}}  ";
    assert_int_equal(strlen(header) % sizeof(float), 0);
    write_file("named", safetensors_of(header, (char[25]){0}, 25));
    write_file("single", npy_of("{'descr':'>f4','fortran_order':True,'shape':(2,3)}", GRID, 24));
    fail_each_allocation(read_both_formats);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_listing_follows_the_header),
        CONTEXT_TEST(test_accessors_take_null_and_any_index),
        CONTEXT_TEST(test_only_aligned_data_is_shared_and_all_is_read_only),
        CONTEXT_TEST(test_a_tensor_outlives_its_file_and_context),
        CONTEXT_TEST(test_a_copy_is_private_and_notices_truncation),
        CONTEXT_TEST(test_a_file_that_is_rewritten_is_noticed),
        CONTEXT_TEST(test_fortran_order_becomes_strides),
        CONTEXT_TEST(test_big_endian_parts_are_swapped_one_by_one),
        CONTEXT_TEST(test_any_byte_is_a_bool),
        CONTEXT_TEST(test_float8_widens_exactly),
        CONTEXT_TEST(test_json_in_any_spelling),
        CONTEXT_TEST(test_wrong_paths_and_arguments),
        CONTEXT_TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
