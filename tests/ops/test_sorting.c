/** The sorting primitives against a plain reference, on every path and at its edges. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    RANDOM_BITS,
    ASCENDING,
    DESCENDING,
    CONSTANT,
    ORGAN_PIPE,
    FEW,
    CLUSTERS,
    POWERS,
    SPECIAL,
    PATTERN_COUNT
} pattern;

static const wk_dtype dtypes[] = {WK_FLOAT32,  WK_INT64,  WK_FLOAT64, WK_UINT8, WK_FLOAT16,
                                  WK_BFLOAT16, WK_INT32,  WK_UINT64,  WK_INT16, WK_BOOL,
                                  WK_INT8,     WK_UINT16, WK_UINT32};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

static uint64_t bits_for(pattern p, int64_t i, int64_t length, int width, uint64_t random) {
    uint64_t top = (uint64_t)1 << (width - 1);
    switch (p) {
    case ASCENDING: return (uint64_t)i;
    case DESCENDING: return (uint64_t)(length - i);
    case CONSTANT: return 7;
    case ORGAN_PIPE: return (uint64_t)(i < length / 2 ? i : length - i);
    case FEW: return random % 3 * (top / 2 + 1);
    // Keys that differ only in bits which the far ones push out of a prefix, at several scales.
    case CLUSTERS: return random % 97 ? random >> 58 << (random % 3 * width / 4) : top / 2;
    case POWERS: return (top >> random % (uint64_t)width) + (random >> 62);
    case SPECIAL: return (random & top) | (random >> 1 & 1 ? top - 1 - random % 3 : random % 2);
    default: return random;
    }
}

static wk_tensor *sample(wk_ctx *c, wk_dtype dtype, pattern p, int64_t rows, int64_t length) {
    static uint64_t state = 1;
    wk_tensor *x = wk_empty(c, WK_LIST(rows, length), WK_DTYPE(dtype));
    char *data = wk_mutable_data(c, x);
    size_t size = wk_dtype_size(dtype);
    for (int64_t i = 0; data && i < rows * length; i++) {
        uint64_t bits = bits_for(p, i % length, length, 8 * (int)size, next_random(&state));
        memcpy(data + (size_t)i * size, &bits, size);
    }
    return x;
}

/** An element in a form that C can compare: its real value, and its exact one if an integer. */
typedef struct {
    double real;
    uint64_t whole;
    int64_t position;
} element;

static int compare_values(const element *a, const element *b) {
    if (isnan(a->real) || isnan(b->real)) return !!isnan(a->real) - !!isnan(b->real);
    if (a->real != b->real) return a->real < b->real ? -1 : 1;
    return (a->whole > b->whole) - (a->whole < b->whole);
}

static int upwards(const void *a, const void *b) {
    int order = compare_values(a, b);
    return order ? order : ((const element *)a)->position < ((const element *)b)->position ? -1 : 1;
}

static int downwards(const void *a, const void *b) {
    int order = compare_values(b, a);
    return order ? order : upwards(a, b);
}

static element *elements_of(wk_ctx *c, wk_tensor *x) {
    int64_t count = wk_numel(x), length = wk_size(c, x, -1);
    const double *reals = wk_data(wk_to_dtype(c, x, WK_FLOAT64));
    const uint64_t *wholes = wk_data(wk_to_dtype(c, x, WK_UINT64));
    bool is_float = wk_dtype_is_float(wk_dtype_of(x));
    element *all = malloc((size_t)count * sizeof *all);
    assert_non_null(all);
    for (int64_t i = 0; i < count; i++)
        all[i] = (element){reals[i], is_float ? 0 : wholes[i], i % length};
    return all;
}

/** The results are the ranks of `order` from `first` on, with the very bits of x. */
static void check_ranks(wk_ctx *c, wk_tensor *x, const element *order, int64_t first,
                        wk_tensor *values, wk_tensor *indices) {
    assert_ok(c);
    int64_t rows = wk_size(c, x, 0), length = wk_size(c, x, 1), count = wk_numel(values) / rows;
    int64_t size = (int64_t)wk_dtype_size(wk_dtype_of(x));
    const char *source = wk_data(x), *got = wk_data(values);
    const int64_t *positions = wk_data(indices);
    for (int64_t row = 0, at = 0; row < rows; row++)
        for (int64_t i = 0; i < count; i++, at++) {
            int64_t want = order[row * length + first + i].position;
            if (positions[at] != want ||
                memcmp(got + at * size, source + (row * length + want) * size, (size_t)size) != 0)
                fail_msg("%s, %d rows of %d: rank %d of row %d is wrong",
                         wk_dtype_name(wk_dtype_of(x)), (int)rows, (int)length, (int)(first + i),
                         (int)row);
        }
}

static void check_order(wk_ctx *c, wk_tensor *x, bool descending) {
    int64_t rows = wk_size(c, x, 0), length = wk_size(c, x, 1);
    element *order = elements_of(c, x);
    for (int64_t row = 0; row < rows; row++)
        qsort(order + row * length, (size_t)length, sizeof *order,
              descending ? downwards : upwards);

    wk_tensor *indices, *values = wk_sort(c, x, &indices, WK_DESCENDING_IF(descending));
    check_ranks(c, x, order, 0, values, indices);
    const int64_t ks[] = {1, length / 50 + 1, length / 3 + 1, length};
    for (size_t i = 0; i < sizeof ks / sizeof *ks; i++) {
        values = wk_topk(c, x, ks[i], &indices, WK_LARGEST_IF(descending));
        check_ranks(c, x, order, 0, values, indices);
        if (descending) continue;
        values = wk_kthvalue(c, x, ks[i], &indices);
        check_ranks(c, x, order, ks[i] - 1, values, indices);
    }
    free(order);
}

/** Every `step`th pair of a dtype and a pattern. */
static void check_shape_with(wk_ctx *c, int64_t rows, int64_t length, int step) {
    for (int i = (int)(length % step); i < DTYPE_COUNT * PATTERN_COUNT; i += step) {
        size_t mark = wk_mark(c);
        wk_set_threads(c, 1 + i % 4);
        check_order(c, sample(c, dtypes[i / PATTERN_COUNT], i % PATTERN_COUNT, rows, length),
                    (i + length) % 3 == 0);
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
}

static void short_rows_are_sorted_in_batches(void **state) {
    for (int64_t length = 1; length <= 34; length++) check_shape_with(*state, 70, length, 11);
    check_shape_with(*state, 1500, 3, 5);
}

static void rows_around_each_power_of_two_are_sorted(void **state) {
    for (int64_t power = 64; power <= 4096; power *= 2)
        for (int64_t length = power - 1; length <= power + 1; length++)
            check_shape_with(*state, power > 256 ? 1 : 5, length, 5);
    check_shape_with(*state, 2, 2900, 2);
}

static void long_rows_are_partitioned_and_filtered(void **state) {
    check_shape_with(*state, 1, 9001, 1);
    check_shape_with(*state, 3, 5000, 7);
}

static void threads_share_a_long_row(void **state) { check_shape_with(*state, 1, 70001, 7); }

/** The least elements lie just where cpu/sorting/select.c takes its sample. */
static void a_misleading_sample_does_no_harm(void **state) {
    enum { SIZE = 512, STRETCH = 16 };
    wk_ctx *c = *state;
    wk_tensor *x = wk_arange(c, wk_int(c, 0), wk_int(c, (int64_t)SIZE * STRETCH));
    int64_t *data = wk_mutable_data(c, x);
    uint64_t random = 0;
    for (int64_t i = 0; i < SIZE; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        data[i * STRETCH + (int64_t)(random >> 60)] = -i;
    }
    check_order(c, wk_unsqueeze(c, x, 0), false);
    check_order(c, wk_unsqueeze(c, wk_neg(c, x), 0), false);
}

static void searches_count_the_elements_before(void **state) {
    wk_ctx *c = *state;
    for (int i = 0; i < DTYPE_COUNT * PATTERN_COUNT; i++) {
        const int64_t rows = 2, length = 1 + i % 67, count = 1 + i * 7 % 140;
        wk_dtype dtype = dtypes[i / PATTERN_COUNT];
        wk_tensor *sorted = wk_sort(c, sample(c, dtype, i % PATTERN_COUNT, rows, length), NULL);
        wk_tensor *values = sample(c, dtype, i % PATTERN_COUNT, rows, count);
        element *sequence = elements_of(c, sorted), *sought = elements_of(c, values);
        for (int right = 0; right < 2; right++) {
            const int64_t *got = wk_data(wk_searchsorted(c, sorted, values, WK_RIGHT_IF(right)));
            for (int64_t at = 0; at < rows * count; at++) {
                int64_t before = 0;
                for (int64_t j = 0; j < length; j++)
                    before +=
                        compare_values(&sequence[at / count * length + j], &sought[at]) < right;
                assert_int_equal(got[at], before);
            }
        }
        free(sequence);
        free(sought);
    }
}

static void sort_and_select(wk_ctx *c) {
    wk_tensor *x = wk_sin(c, wk_arange(c, wk_int(c, 0), wk_int(c, 40000)));
    wk_sort(c, x, NULL);
    wk_topk(c, wk_view(c, x, WK_LIST(5000, 8)), 3, NULL, WK_DIM(0));
}

static void long_rows_survive_failed_allocations(void **state) {
    (void)state;
    fail_each_allocation(sort_and_select);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(short_rows_are_sorted_in_batches),
        CONTEXT_TEST(rows_around_each_power_of_two_are_sorted),
        CONTEXT_TEST(long_rows_are_partitioned_and_filtered),
        CONTEXT_TEST(threads_share_a_long_row),
        CONTEXT_TEST(a_misleading_sample_does_no_harm),
        CONTEXT_TEST(searches_count_the_elements_before),
        cmocka_unit_test(long_rows_survive_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
