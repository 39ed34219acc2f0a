/** The cache of compiled kernels. */
#include "gpu/disk_cache.h"
#include "io_support.h"

static const char CONTENTS[] = "the bytes of a kernel";

static bool holds_contents(const char *key) {
    size_t size = 0;
    void *found = wk_disk_cache_load(key, &size);
    if (!found) return false;
    assert_int_equal(size, sizeof CONTENTS);
    assert_memory_equal(found, CONTENTS, size);
    free(found);
    return true;
}

static void an_entry_is_found_by_its_key_alone(void **state) {
    (void)state;
    setenv("WICK_CACHE_DIR", ".", 1);
    assert_false(holds_contents("sin"));
    wk_disk_cache_store("sin", "older", 5);
    wk_disk_cache_store("sin", CONTENTS, sizeof CONTENTS);
    assert_true(holds_contents("sin"));
    assert_false(holds_contents("sinh"));
    assert_int_equal(empty_folder(), 1);
}

static void a_damaged_or_short_entry_is_not_found(void **state) {
    (void)state;
    setenv("WICK_CACHE_DIR", ".", 1);
    char name[32];
    snprintf(name, sizeof name, "%016llx", (unsigned long long)wk_hash_bytes(0, "sin", 3));
    for (long at = 0; at < (long)(sizeof "sin" + sizeof CONTENTS + sizeof(uint64_t)); at++) {
        wk_disk_cache_store("sin", CONTENTS, sizeof CONTENTS);
        FILE *file = fopen(name, "r+b");
        assert_int_equal(fseek(file, at, SEEK_SET), 0);
        int byte = fgetc(file);
        assert_int_equal(fseek(file, at, SEEK_SET), 0);
        fputc(byte ^ 1, file);
        fclose(file);
        assert_false(holds_contents("sin"));
        wk_disk_cache_store("sin", CONTENTS, sizeof CONTENTS);
        assert_int_equal(truncate(name, at), 0);
        assert_false(holds_contents("sin"));
    }
    assert_int_equal(empty_folder(), 1);
}

static void the_folder_is_made_and_may_be_turned_off(void **state) {
    (void)state;
    setenv("XDG_CACHE_HOME", test_folder, 1);
    setenv("WICK_CACHE_DIR", "", 1);
    wk_disk_cache_store("sin", CONTENTS, sizeof CONTENTS);
    assert_int_equal(empty_folder(), 0);

    unsetenv("WICK_CACHE_DIR");
    wk_disk_cache_store("sin", CONTENTS, sizeof CONTENTS);
    assert_true(holds_contents("sin"));
    assert_int_equal(chdir("wick"), 0);
    assert_int_equal(empty_folder(), 1);
    assert_int_equal(chdir(".."), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_is_found_by_its_key_alone),
        cmocka_unit_test(a_damaged_or_short_entry_is_not_found),
        cmocka_unit_test(the_folder_is_made_and_may_be_turned_off),
    };
    return cmocka_run_group_tests(tests, enter_test_folder, leave_test_folder);
}
