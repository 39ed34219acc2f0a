/** The engine's special paths, each against plain addressing of the elements. */
#include "samples.h"

#include "base/pool.h"

#include <fenv.h>
#include <sched.h>
#include <stdatomic.h>

static const wk_dtype of_each_size[] = {WK_UINT8, WK_INT16,     WK_FLOAT32,
                                        WK_INT64, WK_COMPLEX64, WK_COMPLEX128};
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/** A row-major copy made without the engine. It repeats `x` to fill the sizes. */
static wk_tensor *tiled_by_hand(wk_ctx *c, wk_tensor *x, const int64_t *sizes) {
    assert_ok(c);
    int64_t ndim = wk_ndim(x), size = (int64_t)wk_dtype_size(wk_dtype_of(x));
    wk_tensor *copy = wk_empty(c, sizes, (size_t)ndim, WK_DTYPE(wk_dtype_of(x)));
    const int64_t *own_sizes = wk_sizes(x), *strides = wk_strides(x);
    const char *source = wk_data(x);
    char *target = wk_mutable_data(c, copy);
    for (int64_t i = 0, count = wk_numel(copy); i < count; i++) {
        int64_t offset = 0;
        for (int64_t d = ndim - 1, rest = i; d >= 0; rest /= sizes[d--])
            offset += rest % sizes[d] % own_sizes[d] * strides[d];
        memcpy(target + i * size, source + offset * size, (size_t)size);
    }
    return copy;
}

static wk_tensor *copied_by_hand(wk_ctx *c, wk_tensor *x) {
    return tiled_by_hand(c, x, wk_sizes(x));
}

/** Reads `x` by a copy, a conversion and a kernel, each into row-major order. */
static void check_reading(wk_ctx *c, wk_tensor *x) {
    size_t mark = wk_mark(c);
    wk_tensor *plain = copied_by_hand(c, x);
    assert_same(c, wk_copy_(c, wk_zeros_like(c, plain), x), plain);
    wk_tensor *wide = wk_to_dtype(c, plain, WK_COMPLEX128);
    assert_same(c, wk_copy_(c, wk_zeros_like(c, wide), x), wide);
    assert_same(c, wk_add(c, plain, x, WK_OUT(wk_zeros_like(c, plain))), wk_add(c, plain, plain));
    wk_unwind(c, mark, WK_KEEP_NONE);
}

static void transposes_cross_every_block_edge(void **state) {
    wk_ctx *c = *state;
    static const int64_t heights[] = {1, 15, 16, 17, 32, 35};
    static const int64_t widths[] = {15, 16, 17, 31, 33, 64, 65, 129, 257};
    uint64_t seed = 5;
    for (size_t k = 0; k < LENGTH(of_each_size); k++) {
        wk_tensor *memory = random_tensor(c, of_each_size[k], 10000, &seed);
        for (size_t i = 0; i < LENGTH(heights); i++)
            for (size_t j = 0; j < LENGTH(widths); j++)
                check_reading(c, wk_as_strided(c, memory, WK_LIST(heights[i], widths[j]),
                                               WK_LIST(1, heights[i] + (int64_t)j % 2),
                                               WK_STORAGE_OFFSET((int64_t)i)));
    }
}

static void every_order_of_three_dimensions(void **state) {
    wk_ctx *c = *state;
    static const int64_t orders[][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    uint64_t seed = 6;
    for (size_t k = 0; k < LENGTH(of_each_size); k++) {
        wk_tensor *x =
            wk_view(c, random_tensor(c, of_each_size[k], 39559, &seed), WK_LIST(17, 13, 179));
        for (size_t i = 0; i < LENGTH(orders); i++) {
            wk_set_threads(c, 1 + 2 * (int)((i + k) % 3));
            check_reading(c, wk_permute(c, x, orders[i], 3));
        }
    }
}

static void rows_of_any_step_and_backwards(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 7;
    for (size_t k = 0; k < LENGTH(of_each_size); k++)
        for (int64_t count = 1; count < 200; count += count < 9 ? 1 : 31)
            for (int64_t step = 0; step <= 5; step++) {
                // It ends with its last element, so a sanitizer sees any reading beyond.
                wk_tensor *memory =
                    random_tensor(c, of_each_size[k], (count - 1) * step + 1, &seed);
                wk_tensor *x = wk_as_strided(c, memory, &count, 1, &step, 1);
                check_reading(c, x);
                wk_tensor *flipped = wk_flip(c, x, WK_LIST(0));
                for (int64_t i = 0; i < count; i++)
                    assert_memory_equal(wk_data(wk_select(c, flipped, 0, i)),
                                        wk_data(wk_select(c, x, 0, count - 1 - i)),
                                        wk_dtype_size(of_each_size[k]));
                wk_unwind(c, 0, WK_KEEP_NONE);
            }
}

/** A staged input is kept from tile to tile, until the next slab brings other elements. */
static void a_broadcast_input_is_staged_afresh_when_it_changes(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 8;
    for (int64_t width = 3; width < 3000; width *= 7) {
        int64_t height = 5000 / width;
        wk_tensor *x = counting(c, 3, height, width);
        wk_tensor *row =
            wk_view(c, random_tensor(c, WK_INT8, 3 * width, &seed), WK_LIST(3, 1, width));
        assert_same(c, wk_sub(c, x, row), wk_sub(c, x, tiled_by_hand(c, row, wk_sizes(x))));
    }
}

enum { STREAMED_BYTES = (16 << 20) + 77, MARGIN = 128, UNTOUCHED = 0xa5 };

static void streamed_outputs_may_start_anywhere(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 9;
    wk_tensor *x = wk_empty(c, WK_LIST(STREAMED_BYTES), WK_DTYPE(WK_UINT8));
    wk_tensor *room = wk_empty(c, WK_LIST(STREAMED_BYTES + MARGIN), WK_DTYPE(WK_UINT8));
    uint8_t *source = wk_mutable_data(c, x), *target = wk_mutable_data(c, room);
    assert_ok(c);
    memset(source, 1, STREAMED_BYTES);
    for (size_t i = 0; i + sizeof seed <= STREAMED_BYTES; i += sizeof seed)
        memcpy(source + i, &(uint64_t){next_random(&seed)}, sizeof seed);

    for (int start = 1; start < 64; start += 31) {
        wk_set_threads(c, 1 + start % 3 * 2);
        memset(target, UNTOUCHED, STREAMED_BYTES + MARGIN);
        wk_tensor *out = wk_narrow(c, room, 0, start, STREAMED_BYTES);
        wk_bitwise_not(c, x, WK_OUT(out));
        assert_false(memcmp(wk_data(wk_bitwise_not_(c, out)), source, STREAMED_BYTES));
        memset(target + start, 0, STREAMED_BYTES);
        assert_false(memcmp(wk_data(wk_copy_(c, out, x)), source, STREAMED_BYTES));
        for (int i = 0; i < MARGIN; i++)
            assert_int_equal(target[i < start ? i : i + STREAMED_BYTES], UNTOUCHED);
    }
}

static void streamed_rows_keep_their_gaps(void **state) {
    wk_ctx *c = *state;
    enum { ROWS = 2101, COLUMNS = 999 }; // just over 16 MiB of float64
    wk_tensor *room = wk_full(c, WK_LIST(ROWS, COLUMNS + 2), wk_int(c, -1), WK_DTYPE(WK_FLOAT64));
    wk_tensor *row = wk_to_dtype(c, counting(c, COLUMNS), WK_FLOAT64);
    wk_set_threads(c, 3);
    wk_add(c, counting(c, ROWS, 1), row, WK_OUT(wk_narrow(c, room, 1, 1, COLUMNS)));
    assert_ok(c);
    const double *found = wk_data(room);
    for (int i = 0; i < ROWS; i++)
        for (int j = -1; j <= COLUMNS; j++)
            if (*found++ != (j < 0 || j == COLUMNS ? -1 : i + j)) fail_msg("wrong at %d, %d", i, j);
}

/** Each dimension that is both longer than 1 and repeated takes two axes of a copy. */
static void repeat_goes_beyond_sixteen_axes(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_transpose(c, counting(c, 2, 2, 2, 2, 2, 2, 2, 2, 2), 0, 5);
    for (int64_t first = 1; first <= 2; first++)
        assert_same(c, wk_repeat(c, x, WK_LIST(first, 2, 2, 2, 2, 2, 2, 2, 2)),
                    tiled_by_hand(c, x, (int64_t[]){2 * first, 4, 4, 4, 4, 4, 4, 4, 4}));
}

typedef struct {
    atomic_int arrived, rounded_up;
} meeting;

/** Waits for the other item, so that one of the two is sure to be a worker's. */
static void meet_and_round(void *job, int64_t begin, int64_t end) {
    meeting *m = job;
    m->arrived += (int)(end - begin);
    while (m->arrived < 2) sched_yield();
    volatile float tiny = 0x1p-30F;
    m->rounded_up += 1 + tiny > 1;
}

static int threads_that_round_up(int mode) {
    meeting m = {0, 0};
    assert_int_equal(fesetround(mode), 0);
    wk_parallel_for(2, 2, 1, 1e9, meet_and_round, &m);
    fesetround(FE_TONEAREST);
    return m.rounded_up;
}

static void workers_take_the_callers_rounding_mode(void **state) {
    (void)state;
    for (int turn = 0; turn < 2; turn++) {
        assert_int_equal(threads_that_round_up(FE_TONEAREST), 0);
        assert_int_equal(threads_that_round_up(FE_UPWARD), 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(transposes_cross_every_block_edge),
        CONTEXT_TEST(every_order_of_three_dimensions),
        CONTEXT_TEST(rows_of_any_step_and_backwards),
        CONTEXT_TEST(a_broadcast_input_is_staged_afresh_when_it_changes),
        CONTEXT_TEST(streamed_outputs_may_start_anywhere),
        CONTEXT_TEST(streamed_rows_keep_their_gaps),
        CONTEXT_TEST(repeat_goes_beyond_sixteen_axes),
        CONTEXT_TEST(workers_take_the_callers_rounding_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
