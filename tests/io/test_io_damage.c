/** Damaged files, and files of other kinds: each is refused with its cause, and none does harm. */
#include "io_support.h"

static const char DATA[64] = "0123456789abcdefghijklmnopqrstuvwxyz";

typedef struct {
    const char *text, *cause;
} refusal;

static void assert_refused(wk_ctx *c, content file, const char *cause) {
    assert_null(wk_open(c, write_file("a", file)));
    assert_error(c, WK_EFORMAT, cause);
}

static void test_damaged_npy_headers(void **state) {
    const refusal cases[] = {
        {"  ", "expected '{'"},
        {"{'descr': '<f4', 'shape': (2,)}", "lacks 'fortran_order'"},
        {"{'shape': (), 'shape': ()}", "'shape' twice"},
        {"{'sizes': ()}", "unknown key 'sizes'"},
        {"{'descr", "expected a string"},
        {"{'descr' '<f4'}", "expected ':'"},
        {"{'descr': '<f4' 'shape': ()}", "expected ',' or '}'"},
        {"{'descr': '|O'}", "lacks 'fortran_order'"},
        {"{'descr': [('x]', '<f4')}", "expected ']'"},
        {"{'fortran_order': 0}", "True or False"},
        {"{'shape': (-1,)}", "expected a size"},
        {"{'shape': (1 2)}", "expected ',' or ')'"},
        {"{'shape': (9223372036854775808,)}", "too large"},
        {"{'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}", "over 16 dimensions"},
        {"{'descr':'<f4','fortran_order':False,'shape':(0,4611686018427387904)}", "too large"},
        {"{'descr':'<f4','fortran_order':False,'shape':(17,)}", "only 64 of the 68 bytes"},
        {"{'descr':'<f4','fortran_order':False,'shape':()} x", "nothing after"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(*state, npy_of(cases[i].text, DATA, sizeof DATA), cases[i].cause);
    assert_refused(*state, content_of("\x93NUMPY\4\0\0\0\0\0", 12), "version 4.0");
}

#define BYTES(count, start, end) \
    "{'dtype':'U8','shape':[" #count "],'data_offsets':[" #start "," #end "]}"

static void test_damaged_safetensors_headers(void **state) {
    const refusal cases[] = {
        {"{'a':" BYTES(2, 0, 2) ",'a':" BYTES(2, 2, 4) "}", "two tensors named 'a'"},
        {"{'a':" BYTES(2, 0, 2) ",'\\u0061':" BYTES(2, 2, 4) "}", "two tensors named 'a'"},
        {"{'a':" BYTES(4, 0, 4) ",'b':" BYTES(2, 2, 4) "}", "'a' and 'b' overlap"},
        {"{'a':" BYTES(3, 1, 4) "}", "gap of 1 bytes before tensor 'a'"},
        {"{'a':" BYTES(2, 0, 2) "}", "2 stray bytes"},
        {"{'a':" BYTES(5, 0, 5) "}", "truncated"},
        {"{'a':" BYTES(3, 0, 4) "}", "takes 3 bytes, but its data_offsets span 4"},
        {"{'a':" BYTES(4, 4, 0) "}", "backwards"},
        {"{'a':" BYTES(-4, 0, 4) "}", "from 0 up"},
        {"{'a':" BYTES(4.0, 0, 4) "}", "whole"},
        {"{'a':" BYTES(04, 0, 4) "}", "leading zero"},
        {"{'a':" BYTES(4, 0, 9223372036854775808) "}", "below 2^63"},
        {"{'a\\u0000b':" BYTES(4, 0, 4) "}", "NUL"},
        {"{'a':" BYTES(4, 0, 4) ",}", "expected a string"},
        {"{'a':" BYTES(4, 0, 4) "}}", "expected the end"},
        {"{'a':" BYTES(4, 0, 4), "found the end"},
        {"{'a':{'data_offsets':[0]}}", "two data_offsets"},
        {"{'a':{'data_offsets':[0,4,8]}}", "two data_offsets"},
        {"{'a':{'dtype':'U8','shape':[4]}}", "lacks 'data_offsets'"},
        {"{'a':{'shape':[],'shape':[]}}", "'shape' twice"},
        {"{'a':{'shape':[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}}", "over 16 dimensions"},
        {"{'a':{'dtype':'F4','shape':[4],'data_offsets':[0,2]}}", "2 stray bytes"},
        {"{'a':{'dtype':'F4','shape':[10],'data_offsets':[0,5]}}", "truncated"},
        {"{'a':{'x':1.}}", "a digit"},
        {"{'a':{'x':nil}}", "a value"},
        {"{'a':7}", "an object"},
        {"{'\\ud800x':0}", "surrogate"},
        {"{'\\udc00\\udc00':0}", "surrogate"},
        {"{'\\x41':0}", "escape"},
        {"{'\xc0\x80':0}", "UTF-8"},
        {"{'\xed\xa0\x80':0}", "UTF-8"},
        {"{'\x1b[2J':0}", "found '\\x1b[2J"},
        {"{'__metadata__':{'step':7}}", "'step' is not a string"},
        {"{'__metadata__':{'k':'','k':''},'a':" BYTES(4, 0, 4) "}", "key 'k' twice"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(*state, safetensors_of(cases[i].text, DATA, 4), cases[i].cause);
}

/** The header's own two objects count towards the depth. */
static content nested(int depth) {
    char header[256] = "{'a':{'dtype':'U8','shape':[],'data_offsets':[0,1],'x':";
    for (int i = 2; i < depth; i++) strcat(header, "[");
    for (int i = 2; i < depth; i++) strcat(header, "]");
    return safetensors_of(strcat(header, "}}"), DATA, 1);
}

static void test_limits(void **state) {
    wk_ctx *c = *state;
    assert_non_null(wk_open(c, write_file("a", nested(64))));
    assert_refused(c, nested(65), "nested over 64");

    assert_refused(c, content_of("\x93NUMPY\2\0\0\0\x10\0{", 13), "truncated");
    assert_refused(c, content_of("\x93NUMPY\2\0\1\0\x10\0{", 13), "the limit is 1048576");
    assert_refused(c, content_of("\0\xe1\xf5\5\0\0\0\0{", 9), "truncated");
    assert_refused(c, content_of("\1\xe1\xf5\5\0\0\0\0{", 9), "the limit is 100000000");
}

static void test_a_foreign_type_spoils_only_its_entry(void **state) {
    wk_ctx *c = *state;
    const char *header =
        "{'a':{'dtype':'F4','shape':[2,2],'data_offsets':[0,2]},'b':" BYTES(2, 2, 4) "}";
    wk_file *file = wk_open(c, write_file("a", safetensors_of(header, DATA, 4)));
    assert_int_equal(wk_file_dtype(file, 0), WK_NO_DTYPE);
    assert_string_equal(wk_file_stored_type(file, 0), "F4");
    assert_int_equal(wk_file_stored_bytes(file, 0), 2);
    assert_holds(c, wk_get(c, file, "b"), "23", 2);
    assert_null(wk_get(c, file, "a"));
    assert_error(
        c, WK_EFORMAT,
        "cannot read 'a' in 'a': it holds elements of a type that wick does not read (dtype 'F4')");
}

static void test_other_kinds_of_file_are_named(void **state) {
    const refusal cases[] = {
        {"", "empty"},
        {"abc", "too short"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
        {"/annex/objects/SHA256E-s5--ab.npy\n", "git-annex"},
        {"\xef\xbb\xbf\r\n<!DOCTYPE HTML>", "web page"},
        {"<!-- a -->\n<HTML>", "web page"},
        {"<?xml version=\"1.0\"?><Error>", "XML"},
        {"{\"error\":{\"code\":401}}", "JSON text"},
        {"\xff\xfe{", "UTF-16"},
        {"PK\3\4 weight.npy", "truncated zip archive"},
        {"\x80\4\x95 and so on", "pickle"},
        {"(dp0\nVa\np1\nI1\ns.", "pickle"},
        {"L119547037146038801333356L\n.I1001", "pickle"},
        {"city,temp0\nOslo,7\n", "starts with 'city"},
        {"\x1f\x8b\x08", "gzip"},
        {"GGUF\3", "GGUF"},
        {"\x89HDF\r\n", "HDF5"},
        {"Entry not found", "starts with 'Entry not found'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(*state, content_of(cases[i].text, strlen(cases[i].text)), cases[i].cause);
    assert_refused(*state, (content){.size = 1000}, "zeros");
}

/** Its length can look like the start of a pickle, of JSON, or of a gzip stream. */
static void test_no_header_length_hides_a_safetensors_file(void **state) {
    wk_ctx *c = *state;
    const uint64_t lengths[] = {0x0280, 0x227b, 0x8b1f};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        FILE *stream = fopen("long", "wb");
        fwrite(&lengths[i], 8, 1, stream);
        fprintf(stream, "%-*s", (int)lengths[i], "{}");
        fclose(stream);
        assert_non_null(wk_open(c, "long"));
    }
}

enum { SOUND_FILES = 2 };

static content sound_file(int which) {
    if (which == 0)
        return npy_of("{'descr': '<i2', 'fortran_order': True, 'shape': (2L, 4, 4), }\n", DATA, 64);
    return safetensors_of("{'__metadata__':{'k\\u00e9':'\\ud83d\\ude00é'},"
                          "'b':{'dtype':'F8_E4M3','shape':[8,2],'data_offsets':[48,64],'x':[1e1]},"
                          "'a':{'dtype':'F64','shape':[2,3],'data_offsets':[0,48]}}",
                          DATA, 64);
}

static void test_truncation_at_every_length(void **state) {
    for (int which = 0; which < SOUND_FILES; which++) {
        content file = sound_file(which);
        assert_non_null(wk_open(*state, write_file("a", file)));
        while (--file.size > 0)
            assert_refused(*state, file, file.size > 8 ? "truncated" : "cannot read 'a'");
    }
}

static void mutate(content *file, uint64_t *seed) {
    static const char MARKS[] = "0123456789{}[](),:'\"\\u- ";
    uint64_t pick = next_random(seed);
    char byte = pick % 4 ? MARKS[pick / 4 % (sizeof MARKS - 1)] : (char)(pick / 4);
    file->bytes[next_random(seed) % file->size] = byte;
}

/** Whatever opens with a dtype must read in full, and the same both ways. */
static void test_seeded_mutations(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 1;
    int opened = 0, refused = 0;
    for (int trial = 0; trial < 6000; trial++) {
        content changed = sound_file(trial % SOUND_FILES);
        for (int changes = 0; changes <= trial % 3; changes++) mutate(&changed, &seed);

        size_t mark = wk_mark(c);
        wk_file *file = wk_open(c, write_file("a", changed));
        *(file ? &opened : &refused) += 1;
        if (!file) assert_error(c, WK_EFORMAT, "cannot read 'a': ");
        for (size_t i = 0; i < wk_file_count(file); i++) {
            wk_tensor *copy = wk_contiguous(c, wk_get_copy(c, file, wk_file_name(file, i)));
            if (wk_file_dtype(file, i) == WK_NO_DTYPE) {
                assert_error(c, WK_EFORMAT, "(dtype '");
                continue;
            }
            assert_holds(c, wk_get(c, file, wk_file_name(file, i)), wk_data(copy),
                         (size_t)wk_numel(copy) * wk_dtype_size(wk_file_dtype(file, i)));
        }
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    assert_true(opened > 500 && refused > 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_damaged_npy_headers),
        CONTEXT_TEST(test_damaged_safetensors_headers),
        CONTEXT_TEST(test_limits),
        CONTEXT_TEST(test_a_foreign_type_spoils_only_its_entry),
        CONTEXT_TEST(test_other_kinds_of_file_are_named),
        CONTEXT_TEST(test_no_header_length_hides_a_safetensors_file),
        CONTEXT_TEST(test_truncation_at_every_length),
        CONTEXT_TEST(test_seeded_mutations),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
