/** Each loop of the gathers, scatters and compaction, against one element at a time. */
#include "support.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const wk_dtype widths[] = {WK_UINT8, WK_INT16, WK_INT32, WK_INT64, WK_COMPLEX128};
enum { WIDTH_COUNT = sizeof widths / sizeof *widths };

static uint64_t seed;

static wk_tensor *random_bytes(wk_ctx *c, wk_dtype dtype, int64_t rows, int64_t columns) {
    wk_tensor *x = wk_empty(c, WK_LIST(rows, columns), WK_DTYPE(dtype));
    uint8_t *bytes = wk_mutable_data(c, x);
    size_t size = (size_t)(rows * columns) * wk_dtype_size(dtype);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t bits = next_random(&seed);
        memcpy(bytes + at, &bits, size - at < 8 ? size - at : 8);
    }
    return x;
}

static wk_tensor *random_integers(wk_ctx *c, int64_t count, int64_t low, int64_t high) {
    wk_tensor *x = wk_empty(c, WK_LIST(count), WK_DTYPE(WK_INT64));
    int64_t *items = wk_mutable_data(c, x);
    for (int64_t i = 0; i < count; i++)
        items[i] = low + (int64_t)(next_random(&seed) % (uint64_t)(high - low));
    return x;
}

/** True is any byte but 0, as in imported memory. */
static wk_tensor *random_mask(wk_ctx *c, int64_t count, uint64_t per_mille) {
    wk_tensor *mask = wk_empty(c, WK_LIST(count), WK_DTYPE(WK_BOOL));
    uint8_t *bytes = wk_mutable_data(c, mask);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(next_random(&seed) % 1000 < per_mille ? 1 << i % 8 : 0);
    return mask;
}

static void check_masked_select(wk_ctx *c, wk_tensor *x, wk_tensor *mask) {
    wk_tensor *chosen = wk_masked_select(c, x, mask);
    const char *truths = wk_data(mask), *all = wk_data(x), *next = wk_data(chosen);
    size_t size = wk_dtype_size(wk_dtype_of(x)), count = 0;
    for (size_t i = 0; i < (size_t)wk_numel(x); i++)
        if (truths[i] && memcmp(next + size * count++, all + size * i, size) != 0)
            fail_msg("element %zu of %zu bytes is lost", i, size);
    assert_shape(chosen, (int64_t)count);
}

static void check_nonzero(wk_ctx *c, wk_tensor *mask, int64_t rows, int64_t columns) {
    wk_tensor *found = wk_nonzero(c, wk_view(c, mask, WK_LIST(-1, rows, columns)));
    const int64_t *at = wk_data(wk_contiguous(c, found));
    const char *truths = wk_data(mask);
    int64_t count = 0;
    for (int64_t i = 0; i < wk_numel(mask); i++) {
        int64_t expected[] = {i / columns / rows, i / columns % rows, i % columns};
        if (truths[i]) assert_memory_equal(at + 3 * count++, expected, sizeof expected);
    }
    assert_shape(found, count, 3);
}

static void masks_of_every_density_choose_in_order(void **state) {
    wk_ctx *c = *state;
    const int64_t shapes[][2] = {{1, 1}, {7, 9}, {1, 2048}, {49, 107}, {3, 20011}};
    const uint64_t densities[] = {0, 3, 30, 70, 500, 1000};
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        for (size_t d = 0; d < sizeof densities / sizeof *densities; d++) {
            int64_t count = 2 * shapes[s][0] * shapes[s][1];
            wk_tensor *mask = random_mask(c, count, densities[d]);
            check_nonzero(c, mask, shapes[s][0], shapes[s][1]);
            for (int w = 0; w < WIDTH_COUNT; w++)
                check_masked_select(c, random_bytes(c, widths[w], 1, count), mask);
            wk_unwind(c, 0, WK_KEEP_NONE);
        }
}

/** x[index], x[index] = values and x[index] = one value. */
static void check_rows(wk_ctx *c, wk_dtype dtype, int64_t rows, int64_t columns, int64_t count,
                       int64_t lowest) {
    wk_tensor *x = random_bytes(c, dtype, rows, columns);
    wk_tensor *values = random_bytes(c, dtype, count, columns);
    wk_tensor *index = random_integers(c, count, lowest, rows);
    wk_tensor *written = wk_assign_(c, wk_clone(c, x), WK_INDEX(WK_BY(index)), values);
    wk_tensor *filled =
        wk_index_fill(c, x, 0, index, wk_index(c, values, WK_INDEX(WK_AT(0), WK_AT(0))));
    const char *read = wk_data(wk_index(c, x, WK_INDEX(WK_BY(index)))), *given = wk_data(values);
    char *expected_written = wk_mutable_data(c, wk_clone(c, x));
    char *expected_filled = wk_mutable_data(c, wk_clone(c, x));
    assert_ok(c);

    const int64_t *positions = wk_data(index);
    size_t size = wk_dtype_size(dtype), row = size * (size_t)columns;
    for (size_t i = 0; i < (size_t)count; i++) {
        size_t start = (size_t)((positions[i] + rows) % rows) * row;
        assert_memory_equal(read + i * row, (const char *)wk_data(x) + start, row);
        memcpy(expected_written + start, given + i * row, row);
        for (size_t at = 0; at < row; at += size) memcpy(expected_filled + start + at, given, size);
    }
    assert_true(!memcmp(wk_data(written), expected_written, (size_t)rows * row));
    assert_true(!memcmp(wk_data(filled), expected_filled, (size_t)rows * row));
    wk_unwind(c, 0, WK_KEEP_NONE);
}

static void rows_of_every_length_move_whole(void **state) {
    for (int w = 0; w < WIDTH_COUNT; w++) {
        for (int64_t columns = 1; columns < 140; columns++)
            check_rows(*state, widths[w], 9, columns, 11, -9);
        check_rows(*state, widths[w], 9, 2100, 200, 0);
    }
}

static void long_axes_are_prefetched_within_the_indices(void **state) {
    for (int w = 0; w < WIDTH_COUNT; w++) {
        int64_t count = (5 << 18) / (int64_t)wk_dtype_size(widths[w]);
        check_rows(*state, widths[w], count, 1, 5003, 0);
        check_rows(*state, widths[w], count, 1, 503, -count / 100);
        check_rows(*state, widths[w], count / 40, 40, 503, 0);
    }
}

static double complex combined(const char *reduce, double complex a, double complex b) {
    if (!strcmp(reduce, "sum")) return a + b;
    if (!strcmp(reduce, "prod")) return a * b;
    return strcmp(reduce, "amax") ? fmin(creal(a), creal(b)) : fmax(creal(a), creal(b));
}

/** Numbers so small that every dtype holds their sums and products. */
static wk_tensor *small_numbers(wk_ctx *c, wk_dtype dtype, int64_t rows, int64_t columns) {
    wk_tensor *x = random_integers(c, rows * columns, wk_dtype_is_signed(dtype) ? -1 : 0, 2);
    if (wk_dtype_is_complex(dtype)) x = wk_add(c, x, wk_complex(c, 0, 1));
    return wk_to_dtype(c, wk_view(c, x, WK_LIST(rows, columns)), dtype);
}

static void check_combining(wk_ctx *c, wk_dtype dtype, const char *reduce, int64_t columns,
                            bool by_rows) {
    enum { ROWS = 5, COUNT = 13 };
    wk_tensor *x = small_numbers(c, dtype, ROWS, columns);
    wk_tensor *src = small_numbers(c, dtype, COUNT, columns);
    wk_tensor *index = random_integers(c, by_rows ? COUNT : COUNT * columns, 0, ROWS);
    const int64_t *positions = wk_data(index);
    index = wk_expand_as(c, wk_view(c, index, WK_LIST(COUNT, -1)), src);

    wk_tensor *expected = wk_to(c, x, WK_DTYPE(WK_COMPLEX128), WK_COPY);
    double complex *there = wk_mutable_data(c, expected);
    const double complex *arriving = wk_data(wk_to_dtype(c, src, WK_COMPLEX128));
    for (int64_t i = 0; i < COUNT * columns; i++) {
        double complex *place =
            &there[positions[by_rows ? i / columns : i] * columns + i % columns];
        *place = combined(reduce, *place, arriving[i]);
    }
    if (!wk_equal(c, wk_scatter_reduce(c, x, 0, index, src, reduce),
                  wk_to_dtype(c, expected, dtype)))
        fail_msg("%s of %s is wrong. %s", reduce, wk_dtype_name(dtype), wk_message(c));
    wk_unwind(c, 0, WK_KEEP_NONE);
}

static void every_dtype_combines_in_every_way(void **state) {
    const char *reductions[] = {"sum", "prod", "amin", "amax"};
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_COMPLEX128; dtype++)
        for (int r = 0; r < (wk_dtype_is_complex(dtype) ? 2 : 4); r++) {
            check_combining(*state, dtype, reductions[r], 1, false);
            check_combining(*state, dtype, reductions[r], 7, false);
            check_combining(*state, dtype, reductions[r], 147, true);
        }
}

static void a_nan_is_both_least_and_greatest(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, NAN, 1), *src = tensor_of(c, WK_FLOAT32, 2, NAN, 3);
    wk_tensor *index = tensor_of(c, WK_INT32, 0, 1, 1);
    assert_values(c, wk_scatter_reduce(c, x, 0, index, src, "amin"), NAN, NAN);
    assert_values(c, wk_scatter_reduce(c, x, 0, index, src, "amax"), NAN, NAN);
}

static void a_bad_index_is_found_wherever_it_lies(void **state) {
    wk_ctx *c = *state;
    const int64_t bad[] = {300000, -300001, INT64_MAX, INT64_MIN};
    wk_tensor *x = wk_zeros(c, WK_LIST(300000)), *rows = wk_view(c, x, WK_LIST(-1, 30));
    for (int64_t at = 0; at < 140; at++) {
        wk_tensor *index = wk_zeros(c, WK_LIST(140), WK_DTYPE(WK_INT64));
        ((int64_t *)wk_mutable_data(c, index))[at] = bad[at % 4];
        assert_null(wk_take(c, x, index));
        assert_error(c, WK_EINDEX, "is outside a tensor of 300000");
        assert_null(wk_index_select(c, rows, 0, index));
        assert_error(c, WK_EINDEX, "is outside dimension 0");
        assert_null(wk_assign_(c, x, WK_INDEX(WK_BY(index)), wk_int(c, 1)));
        assert_error(c, WK_EINDEX, "is outside dimension 0");
    }
    assert_values(c, wk_select(c, x, 0, 0), 0);
}

static void tensors_mix_with_other_subscripts(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_view(c, tensor_of(c, WK_FLOAT32, 0, 1, 2, 3, 4, 5), WK_LIST(2, 3));
    wk_tensor *index = tensor_of(c, WK_INT64, -1, 0);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_ALL, WK_BY(index))), 2, 0, 5, 3);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_BY(index), WK_BY(index))), 5, 0);
    assert_values(c, wk_index(c, x, WK_INDEX(WK_BY(wk_gt(c, x, wk_int(c, 3))))), 4, 5);
    assert_shape(wk_index(c, x, WK_INDEX(WK_BY(wk_int(c, 1)), WK_BY(wk_bool(c, false)))), 0, 3);
    assert_null(wk_index(c, x, WK_INDEX(WK_BY(NULL))));
    assert_error(c, WK_ETYPE, "NULL");
}

static void take_the_paths_of_many_steps(wk_ctx *c) {
    wk_tensor *x = wk_ones(c, WK_LIST(3, 3000), WK_DTYPE(WK_BFLOAT16)), *t = wk_t(c, x);
    wk_tensor *index = wk_from_data(c, (int32_t[]){2, -1, 0}, WK_INT32, WK_LIST(3));
    wk_tensor *counts = wk_abs(c, index), *mask = wk_gt(c, t, wk_int(c, 0));
    wk_tensor *part = wk_index(c, x, WK_INDEX(WK_ALL, WK_UPTO(3)));
    wk_index_add_(c, x, 1, counts, part, WK_ALPHA(2));
    wk_scatter_reduce_(c, x, 1, wk_expand_as(c, counts, part), part, "mean");
    wk_index_put_(c, x, WK_TENSORS(index, index), wk_int(c, 1), WK_ACCUMULATE);
    wk_index(c, t, WK_INDEX(WK_BY(mask), WK_BY(wk_bool(c, true))));
    wk_assign_(c, t, WK_INDEX(WK_BY(mask)), wk_int(c, 0));
    wk_masked_scatter_(c, t, mask, x);
    wk_take(c, t, index);
    wk_repeat_interleave(c, x, counts, WK_DIM(0));
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(take_the_paths_of_many_steps);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(masks_of_every_density_choose_in_order),
        CONTEXT_TEST(rows_of_every_length_move_whole),
        CONTEXT_TEST(long_axes_are_prefetched_within_the_indices),
        CONTEXT_TEST(every_dtype_combines_in_every_way),
        CONTEXT_TEST(a_nan_is_both_least_and_greatest),
        CONTEXT_TEST(a_bad_index_is_found_wherever_it_lies),
        CONTEXT_TEST(tensors_mix_with_other_subscripts),
        CONTEXT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
