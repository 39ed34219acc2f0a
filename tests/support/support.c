#include "support.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/** ctest counts this exit status as a skip. */
__attribute__((constructor)) static void skip_if_isa_is_missing(void) {
    const char *asked = getenv("WICK_ISA");
    if (asked && strcmp(asked, wk_isa()) != 0) exit(77);
}

typedef struct {
    atomic_size_t allocations, blocks, bytes;
    size_t fails_at; // counted from 1; 0 for never
} ledger;

static void *allocate(void *state, size_t size, size_t alignment) {
    ledger *books = state;
    void *block;
    if (++books->allocations == books->fails_at || size > (size_t)1 << 36 ||
        posix_memalign(&block, alignment, size))
        return NULL;
    books->blocks++;
    books->bytes += size;
    return memset(block, 0xa5, size < 1 << 20 ? size : 1 << 20); // nothing may count on zeros
}

static void release(void *state, void *block, size_t size, size_t alignment) {
    (void)alignment;
    ledger *books = state;
    books->blocks--;
    books->bytes -= size;
    free(block);
}

static void assert_balanced(ledger *books) {
    assert_int_equal(books->blocks, 0);
    assert_int_equal(books->bytes, 0);
}

static ledger test_books;
static const wk_allocator test_allocator = {allocate, release, &test_books};

size_t live_blocks(void) { return test_books.blocks; }

int open_context(void **state) {
    test_books.blocks = test_books.bytes = 0;
    *state = wk_ctx_new(&test_allocator);
    return *state == NULL;
}

int close_context(void **state) {
    assert_ok(*state);
    wk_ctx_free(*state);
    assert_balanced(&test_books);
    return 0;
}

void fail_each_allocation(void (*scenario)(wk_ctx *c)) {
    for (size_t turn = 1;; turn++) {
        ledger books = {.fails_at = turn};
        wk_allocator allocator = {allocate, release, &books};
        wk_ctx *c = wk_ctx_new(&allocator);
        scenario(c);
        bool failed = books.allocations >= turn;
        if (failed) assert_error(c, WK_ENOMEM, "out of memory");
        if (failed && c) scenario(c);
        if (c) assert_ok(c);
        wk_ctx_free(c);
        assert_balanced(&books);
        if (!failed) return;
    }
}

void check_ok(wk_ctx *c, const char *file, int line) {
    if (wk_status(c) == WK_OK) return;
    print_error("unexpected error %d: %s\n", wk_status(c), wk_message(c));
    _fail(file, line);
}

void check_error(wk_ctx *c, wk_code code, const char *text, const char *file, int line) {
    if (wk_status(c) != code || !strstr(wk_message(c), text)) {
        print_error("expected error %d with \"%s\", found %d: %s\n", code, text, wk_status(c),
                    wk_message(c));
        _fail(file, line);
    }
    wk_clear(c);
}

void check_values(wk_ctx *c, wk_tensor *tensor, const double *values, size_t count,
                  const char *file, int line) {
    check_ok(c, file, line);
    _assert_int_equal((size_t)wk_numel(tensor), count, file, line);
    double found[256];
    wk_read(c, tensor, WK_FLOAT64, found, sizeof found);
    check_ok(c, file, line);
    for (size_t i = 0; i < count; i++) {
        if (found[i] == values[i] || (isnan(found[i]) && isnan(values[i]))) continue;
        print_error("element %zu is %.17g, not %.17g\n", i, found[i], values[i]);
        _fail(file, line);
    }
}

void check_shape(wk_tensor *tensor, const int64_t *sizes, size_t ndim, const char *file, int line) {
    _assert_int_equal(wk_ndim(tensor), ndim, file, line);
    _assert_memory_equal(wk_sizes(tensor), sizes, ndim * sizeof *sizes, file, line);
}

wk_tensor *make_tensor(wk_ctx *c, wk_dtype dtype, const double *values, size_t count) {
    return wk_to_dtype(c, wk_from_data(c, values, WK_FLOAT64, WK_LIST((int64_t)count)), dtype);
}

uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 32) * 0xd6e8feb86659fd93U;
    return mixed ^ mixed >> 32;
}
