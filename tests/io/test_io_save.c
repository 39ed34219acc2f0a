/** Saving: what is written, and what a failure leaves behind. */
#include "counting_allocator.h"
#include "io_support.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

static const char *const NAMES[] = {"a", "b"};

static wk_tensor *grid(wk_ctx *c) { return wk_from_data(c, "abcdef", WK_UINT8, WK_LIST(2, 3)); }

static void assert_file_is(const char *path, content expected) {
    content found = read_file(path);
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.bytes, expected.bytes, found.size);
}

static void write_old_files(void) {
    empty_folder();
    write_file("old.npy", content_of("old", 3));
    write_file("old.safetensors", content_of("old", 3));
}

static void assert_only_old_files_are_left(void) {
    assert_file_is("old.npy", content_of("old", 3));
    assert_file_is("old.safetensors", content_of("old", 3));
    assert_int_equal(empty_folder(), 2);
}

static void test_npy_is_written_as_numpy_writes_it(void **state) {
    wk_ctx *c = *state;
    char header[128];
    snprintf(header, sizeof header, "%-117s\n",
             "{'descr': '|u1', 'fortran_order': False, 'shape': (3, 2), }");
    assert_true(wk_save(c, "a.NPY", wk_t(c, grid(c))));
    assert_file_is("a.NPY", npy_of(header, "adbecf", 6));
}

static void test_safetensors_keeps_the_order_and_aligns_the_data(void **state) {
    wk_ctx *c = *state;
    wk_tensor *wide = wk_from_data(c, "WIDE", WK_INT32, WK_EMPTY_LIST);
    assert_true(wk_save_named(c, "a.safetensors", NAMES, WK_TENSORS(grid(c), wide),
                              WK_METADATA("z", "\"\\\n"), WK_METADATA("é", "")));
    const char *header = "{'__metadata__':{'z':'\\'\\\\\\u000a','é':''},"
                         "'a':{'dtype':'U8','shape':[2,3],'data_offsets':[4,10]},"
                         "'b':{'dtype':'I32','shape':[],'data_offsets':[0,4]}}  ";
    assert_int_equal(strlen(header) % 8, 0);
    assert_file_is("a.safetensors", safetensors_of(header, "WIDEabcdef", 10));
}

static void test_every_dtype_comes_back(void **state) {
    wk_ctx *c = *state;
    const char bytes[32] = {1, 0, 1, 1, [15] = 1, [31] = 1};
    for (wk_dtype dtype = WK_BOOL; wk_dtype_name(dtype); dtype++) {
        wk_tensor *tensor = wk_from_data(c, bytes, dtype, WK_LIST(2));
        bool saved[] = {dtype != WK_BFLOAT16 && wk_save(c, "a.npy", tensor),
                        dtype != WK_COMPLEX128 &&
                            wk_save_named(c, "a.safetensors", NAMES, &tensor, 1)};
        for (int i = 0; i < 2; i++) {
            if (!saved[i]) continue;
            wk_tensor *found = wk_get(c, wk_open(c, i ? "a.safetensors" : "a.npy"), NULL);
            assert_int_equal(wk_dtype_of(found), dtype);
            assert_holds(c, found, bytes, 2 * wk_dtype_size(dtype));
        }
        assert_ok(c);
    }
}

static void test_a_large_view_is_written_in_small_pieces(void **state) {
    wk_ctx *c = *state;
    enum { LENGTH = 600001 }; // one row of int64 is over a piece
    wk_tensor *numbers = wk_empty(c, WK_LIST(1, LENGTH, 3), WK_DTYPE(WK_INT64));
    int64_t *values = wk_mutable_data(c, numbers);
    for (int i = 0; i < 3 * LENGTH; i++) values[i] = i;
    wk_tensor *view = wk_permute(c, numbers, WK_LIST(0, 2, 1));

    memory_use use = {0};
    wk_allocator counting = counting_allocator(&use);
    wk_ctx *saver = wk_ctx_new(&counting);
    assert_true(wk_save(saver, "a.npy", view));
    wk_ctx_free(saver);
    assert_in_range(use.most_bytes, 1, 4.1 * (1 << 20));
    assert_holds(c, wk_get(c, wk_open(c, "a.npy"), NULL), wk_data(wk_contiguous(c, view)),
                 3 * LENGTH * sizeof(int64_t));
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
    assert_true(wk_save_named(c, "a.safetensors", names, tensors, COUNT));
    wk_file *file = wk_open(c, "a.safetensors");
    for (int i = 0; i < COUNT; i++) assert_int_equal(wk_item_int(c, wk_get(c, file, names[i])), i);
}

static void test_refused_calls_touch_nothing(void **state) {
    wk_ctx *c = *state;
    const char *named = "old.safetensors";
    wk_tensor *x = grid(c);
    write_old_files();

    wk_save(c, "old.txt", x);
    assert_error(c, WK_EARGUMENT, "extension");
    wk_save(c, named, x);
    assert_error(c, WK_EARGUMENT, "needs a name");
    wk_save(c, "old.npy", NULL);
    assert_error(c, WK_ETYPE, "the tensor is NULL");
    wk_save(c, NULL, x);
    assert_error(c, WK_ETYPE, "the path is NULL");
    wk_save(c, "old.npy", x, WK_METADATA("a", "b"));
    assert_error(c, WK_ETYPE, "no keywords");
    wk_save(c, "old.npy", wk_to_dtype(c, x, WK_BFLOAT16));
    assert_error(c, WK_EDTYPE, "bfloat16");

    wk_save_named(c, "old.npy", NAMES, &x, 1);
    assert_error(c, WK_EARGUMENT, "one tensor");
    wk_save_named(c, named, NULL, &x, 1);
    assert_error(c, WK_ETYPE, "names is NULL");
    wk_save_named(c, named, NAMES, WK_TENSORS(x, NULL));
    assert_error(c, WK_ETYPE, "tensor 'b' is NULL");
    wk_save_named(c, named, NAMES, WK_TENSORS(x, wk_complex(c, 0, 1)));
    assert_error(c, WK_EDTYPE, "'b' is complex128");
    wk_save_named(c, named, ((const char *[]){"a", "b", "a"}), WK_TENSORS(x, x, x));
    assert_error(c, WK_EARGUMENT, "two tensors are named 'a'");
    wk_save_named(c, named, (const char *[]){"\xff"}, &x, 1);
    assert_error(c, WK_EARGUMENT, "not UTF-8");
    wk_save_named(c, named, (const char *[]){"__metadata__"}, &x, 1);
    assert_error(c, WK_EARGUMENT, "reserves");
    wk_save_named(c, named, NAMES, &x, 1, WK_METADATA("k", "1"), WK_METADATA("k", "2"));
    assert_error(c, WK_EARGUMENT, "'k' twice");
    wk_save_named(c, named, NAMES, &x, 1, WK_METADATA("k", NULL));
    assert_error(c, WK_ETYPE, "NULL");
    wk_save_named(c, named, NAMES, &x, 1, wk_arg_text(WK_KEY_METADATA_KEY, "k"));
    assert_error(c, WK_ETYPE, "WK_METADATA");
    wk_tensor *vast = wk_expand(c, wk_int(c, 1), WK_LIST(INT64_C(1) << 59));
    wk_save_named(c, named, NAMES, WK_TENSORS(vast, vast));
    assert_error(c, WK_ESHAPE, "too large");

    assert_only_old_files_are_left();
}

static void test_running_out_of_room_leaves_the_old_file(void **state) {
    wk_ctx *c = *state;
    write_old_files();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);

    // The small one fails only when the last bytes are flushed.
    for (int64_t count = 1000; count <= 1000000; count *= 1000) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, usual.rlim_max});
        bool saved = wk_save(c, "old.npy", wk_expand(c, wk_int(c, 1), WK_LIST(count)));
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_false(saved);
        assert_int_equal(wk_errno(c), EFBIG);
        assert_error(c, WK_EIO, "cannot save 'old.npy'");
    }
    assert_only_old_files_are_left();
}

static mode_t mode_of(const char *path) {
    struct stat facts;
    assert_int_equal(lstat(path, &facts), 0);
    return facts.st_mode;
}

static void test_permissions(void **state) {
    wk_ctx *c = *state;
    empty_folder();
    mode_t usual = umask(027);
    assert_true(wk_save(c, "a.npy", grid(c)));
    assert_int_equal(mode_of("a.npy") & 07777, 0640);
    chmod("a.npy", 0606);
    assert_true(wk_save(c, "a.npy", grid(c)));
    assert_int_equal(mode_of("a.npy") & 07777, 0606);
    umask(usual);

    chmod("a.npy", 0444);
    assert_int_equal(wk_save(c, "a.npy", grid(c)), geteuid() == 0);
    assert_int_equal(wk_errno(c), geteuid() == 0 ? 0 : EACCES);
    wk_clear(c);
}

static void test_links_are_followed(void **state) {
    wk_ctx *c = *state;
    empty_folder();
    assert_int_equal(mkdir("inner", 0700) || symlink("../target", "inner/link") ||
                         symlink("inner/link", "a.npy") || symlink("loop.npy", "loop.npy"),
                     0);
    for (int value = 0; value < 2; value++) { // the target is made, then replaced
        assert_true(wk_save(c, "a.npy", wk_int(c, value)));
        assert_int_equal(wk_item_int(c, wk_get(c, wk_open(c, "target"), NULL)), value);
        assert_true(S_ISLNK(mode_of("a.npy")) && S_ISLNK(mode_of("inner/link")));
    }
    remove("inner/link");
    assert_false(wk_save(c, "loop.npy", grid(c)));
    assert_int_equal(wk_errno(c), ELOOP);
    wk_clear(c);
}

static void test_only_regular_files_are_replaced(void **state) {
    wk_ctx *c = *state;
    empty_folder();
    assert_int_equal(mkdir("folder.npy", 0700) || mkfifo("pipe.npy", 0600), 0);
    assert_false(wk_save(c, "folder.npy", grid(c)));
    assert_int_equal(wk_errno(c), EISDIR);
    wk_clear(c);
    assert_false(wk_save(c, "pipe.npy", grid(c)));
    assert_error(c, WK_EARGUMENT, "not a regular file");
    assert_true(S_ISFIFO(mode_of("pipe.npy")));
    assert_int_equal(empty_folder(), 2);
}

static void test_the_longest_file_name(void **state) {
    wk_ctx *c = *state;
    char name[256];
    snprintf(name, sizeof name, "%0251d.npy", 0);
    assert_true(wk_save(c, name, grid(c)));
    assert_holds(c, wk_get(c, wk_open(c, name), NULL), "abcdef", 6);
}

static void save_over_old_files(wk_ctx *c) {
    write_old_files();
    wk_tensor *x = grid(c), *view = wk_t(c, x);
    if (!wk_save_named(c, "old.safetensors", NAMES, WK_TENSORS(x, view), WK_METADATA("k", "v")))
        assert_only_old_files_are_left();
    write_old_files();
    if (!wk_save(c, "old.npy", view)) assert_only_old_files_are_left();
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(save_over_old_files);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(test_npy_is_written_as_numpy_writes_it),
        CONTEXT_TEST(test_safetensors_keeps_the_order_and_aligns_the_data),
        CONTEXT_TEST(test_every_dtype_comes_back),
        CONTEXT_TEST(test_a_large_view_is_written_in_small_pieces),
        CONTEXT_TEST(test_a_hundred_thousand_tensors),
        CONTEXT_TEST(test_refused_calls_touch_nothing),
        CONTEXT_TEST(test_running_out_of_room_leaves_the_old_file),
        CONTEXT_TEST(test_permissions),
        CONTEXT_TEST(test_links_are_followed),
        CONTEXT_TEST(test_only_regular_files_are_replaced),
        CONTEXT_TEST(test_the_longest_file_name),
        CONTEXT_TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
