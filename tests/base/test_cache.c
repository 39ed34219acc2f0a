/** The built-in allocator's cache of freed blocks. */
#include "io_support.h"
#include "samples.h"

#include "base/allocator.h"
#include "base/platform.h"

enum { MIB = 1 << 20 };

static void *allocate(size_t size) {
    char *block = wk_caching_allocator.allocate(NULL, size, 64);
    assert_true(block && (uintptr_t)block % 64 == 0);
    block[0] = block[size - 1] = 1;
    return block;
}

static void release(void *block, size_t size) {
    wk_caching_allocator.release(NULL, block, size, 64);
}

static void start_with_limit(size_t bytes) {
    wk_empty_cache();
    assert_int_equal(wk_cached_bytes(), 0);
    wk_set_cache_limit(bytes);
}

static void a_large_block_is_reused_for_a_similar_size(void **state) {
    (void)state;
    for (size_t size = 32 << 10; size <= 8 * MIB; size *= 2) {
        start_with_limit(64 * MIB);
        void *block = allocate(size - 100);
        release(block, size - 100);
        assert_int_equal(wk_cached_bytes(), size);
        assert_ptr_equal(allocate(size), block);
        assert_int_equal(wk_cached_bytes(), 0);
        release(block, size);
    }
}

static void a_small_block_is_not_kept(void **state) {
    (void)state;
    start_with_limit(MIB);
    release(allocate(WK_MAX_UNCACHED_BYTES), WK_MAX_UNCACHED_BYTES);
    assert_int_equal(wk_cached_bytes(), 0);
}

static void the_limit_always_holds(void **state) {
    (void)state;
    start_with_limit(3 * MIB);
    uint64_t seed = 9;
    for (int turn = 0; turn < 100; turn++) {
        size_t size = 1 + next_random(&seed) % (4 * MIB);
        release(allocate(size), size);
        assert_in_range(wk_cached_bytes(), 0, 3 * MIB);
    }
    wk_set_cache_limit(0);
    assert_int_equal(wk_cached_bytes(), 0);
}

static void the_number_of_blocks_is_bounded(void **state) {
    (void)state;
    enum { COUNT = 600, SIZE = 32 << 10 };
    start_with_limit(SIZE_MAX);
    void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) blocks[i] = allocate(SIZE);
    for (int i = 0; i < COUNT; i++) release(blocks[i], SIZE);
    assert_in_range(wk_cached_bytes(), SIZE, (COUNT - 1) * SIZE);
}

static void changing_sizes_leave_little_but_a_loop_keeps_its_blocks(void **state) {
    (void)state;
    start_with_limit(SIZE_MAX);
    size_t total = 0;
    for (size_t size = 16 * MIB; size < 32 * MIB; size += 2 * MIB) {
        release(allocate(size), size);
        assert_int_equal(wk_cached_bytes(), size);
        total += size;
    }
    for (int turn = 0; turn < 2; turn++)
        for (size_t size = 16 * MIB; size < 32 * MIB; size += 2 * MIB)
            release(allocate(size), size);
    assert_int_equal(wk_cached_bytes(), total);
}

static void it_is_emptied_before_a_refusal(void **state) {
    (void)state;
    start_with_limit(64 * MIB);
    release(allocate(MIB), MIB);
    assert_null(wk_caching_allocator.allocate(NULL, (size_t)1 << 60, 64));
    assert_int_equal(wk_cached_bytes(), 0);
    assert_null(wk_caching_allocator.allocate(NULL, SIZE_MAX, 64));
}

#if defined(__linux__)
static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void a_control_groups_limit_is_the_least_of_its_own_and_its_ancestors(void **state) {
    (void)state;
    const char *const folders[] = {"proc",
                                   "proc/self",
                                   "sys",
                                   "sys/fs",
                                   "sys/fs/cgroup",
                                   "sys/fs/cgroup/job",
                                   "sys/fs/cgroup/memory"};
    const struct {
        const char *path, *text;
        size_t limit;
    } files[] = {
        {"proc/self/cgroup", "4:memory:/outside\n3:cpu,cpuacct:/\n0::/job\n", SIZE_MAX},
        {"sys/fs/cgroup/job/memory.max", "max\n", SIZE_MAX},
        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", SIZE_MAX},
        {"sys/fs/cgroup/memory.max", "8589934592\n", (size_t)8 << 30},
        {"sys/fs/cgroup/job/memory.high", "4096\n", 4096},
        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1024\n", 1024},
        {"proc/self/cgroup", "4:blkio,memory:/outside\n", 1024},
        {"proc/self/cgroup", "4:memoryless,blkio:/a,memory\n", SIZE_MAX},
    };
    for (size_t i = 0; i < WK_COUNT_OF(folders); i++) assert_int_equal(mkdir(folders[i], 0700), 0);
    for (size_t i = 0; i < WK_COUNT_OF(files); i++) {
        write_text(files[i].path, files[i].text);
        assert_int_equal(wk_group_memory_limit("."), files[i].limit);
    }
    for (size_t i = 0; i < WK_COUNT_OF(files); i++) remove(files[i].path);
    for (size_t i = WK_COUNT_OF(folders); i--;) remove(folders[i]);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_large_block_is_reused_for_a_similar_size),
        CONTEXT_TEST(a_small_block_is_not_kept),
        CONTEXT_TEST(the_limit_always_holds),
        CONTEXT_TEST(the_number_of_blocks_is_bounded),
        CONTEXT_TEST(changing_sizes_leave_little_but_a_loop_keeps_its_blocks),
        CONTEXT_TEST(it_is_emptied_before_a_refusal),
#if defined(__linux__)
        CONTEXT_TEST(a_control_groups_limit_is_the_least_of_its_own_and_its_ancestors),
#endif
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
