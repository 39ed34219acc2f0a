/** Each reducer and scanner against a plain loop, in every kind of tile. */
#include "samples.h"

#include <math.h>

/** Short, ragged, long and chunked, along rows and along columns. */
static const int64_t shapes[][2] = {{1, 1},   {3, 70},  {70, 3},    {19, 11},  {37, 67},
                                    {5, 301}, {131, 9}, {18, 1030}, {2, 35001}};

typedef struct {
    wk_tensor *x;
    const double *values; // row-major
    int64_t dim, length, lines, along, across;
} matrix;

static const double *doubles_of(wk_ctx *c, wk_tensor *x) {
    const double *values = wk_data(wk_contiguous(c, wk_to_dtype(c, x, WK_FLOAT64)));
    assert_ok(c);
    return values;
}

/** Small whole numbers, so that sums are exact and extremes are tied. */
static matrix make_matrix(wk_ctx *c, wk_dtype dtype, const int64_t *sizes, int64_t dim) {
    uint64_t seed = (uint64_t)dtype;
    wk_tensor *bits = random_tensor(c, WK_INT8, sizes[0] * sizes[1], &seed);
    wk_tensor *small = wk_fmod(c, bits, wk_int(c, 50));
    if (!wk_dtype_is_signed(dtype)) small = wk_abs(c, small);
    wk_tensor *x = wk_view(c, wk_to_dtype(c, small, dtype), sizes, 2);
    return (matrix){
        x, doubles_of(c, x), dim, sizes[dim], sizes[!dim], dim ? 1 : sizes[1], dim ? sizes[1] : 1};
}

static void for_each_matrix(wk_ctx *c, const wk_dtype *dtypes, size_t count,
                            void (*check)(wk_ctx *, matrix)) {
    for (size_t i = 0; i < count; i++)
        for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++)
            for (int64_t dim = 0; dim < 2; dim++) {
                check(c, make_matrix(c, dtypes[i], shapes[shape], dim));
                wk_unwind(c, 0, WK_KEEP_NONE);
            }
}

#define DTYPES(...) WK_COUNTED_(wk_dtype, __VA_ARGS__)

static void check_exact_results(wk_ctx *c, matrix m) {
    wk_dtype total = wk_dtype_is_float(wk_dtype_of(m.x)) ? WK_FLOAT32 : WK_INT64;
    wk_tensor *places = NULL;
    const double *sums = doubles_of(c, wk_sum(c, m.x, WK_DIM(m.dim), WK_DTYPE(total)));
    const double *least = doubles_of(c, wk_amin(c, m.x, WK_DIM(m.dim)));
    const double *greatest = doubles_of(c, wk_max_dim(c, m.x, m.dim, &places));
    const double *firsts = doubles_of(c, places);
    const double *running = doubles_of(c, wk_cumsum(c, m.x, m.dim, WK_DTYPE(total)));
    const double *records = doubles_of(c, wk_cummax(c, m.x, m.dim, NULL));
    for (int64_t line = 0; line < m.lines; line++) {
        double sum = 0, low = INFINITY, high = -INFINITY, first = 0;
        for (int64_t i = 0, at = line * m.across; i < m.length; i++, at += m.along) {
            sum += m.values[at];
            if (m.values[at] < low) low = m.values[at];
            if (m.values[at] > high) high = m.values[at], first = (double)i;
            assert_true(running[at] == sum && records[at] == high);
        }
        assert_true(sums[line] == sum && least[line] == low);
        assert_true(greatest[line] == high && firsts[line] == first);
    }
}

static void sums_and_extremes_are_exact(void **state) {
    for_each_matrix(*state,
                    DTYPES(WK_BOOL, WK_UINT8, WK_INT16, WK_UINT32, WK_INT64, WK_FLOAT16, WK_FLOAT32,
                           WK_FLOAT64),
                    check_exact_results);
}

static void check_statistics(wk_ctx *c, matrix m) {
    wk_tensor *mean = NULL;
    wk_tensor *results[] = {
        wk_var_mean(c, m.x, &mean, WK_DIM(m.dim), WK_CORRECTION(0)),
        wk_mean(c, m.x, WK_DIM(m.dim)),
        wk_nanmean(c, m.x, WK_DIM(m.dim)),
        wk_norm(c, m.x, WK_DIM(m.dim)),
        wk_norm(c, m.x, WK_DIM(m.dim), WK_P(1)),
        wk_norm(c, m.x, WK_DIM(m.dim), WK_P(INFINITY)),
        wk_logsumexp(c, m.x, WK_LIST(m.dim)),
        NULL,
    };
    results[7] = mean;
    const double *got = doubles_of(c, wk_stack(c, results, 8));
    double tolerance = 4 * wk_dtype_epsilon(wk_dtype_of(m.x)) + 1e-13, n = (double)m.length;
    for (int64_t line = 0; line < m.lines; line++) {
        double sum = 0, squares = 0, sizes = 0, largest = 0, exponentials = 0;
        for (int64_t i = 0; i < m.length; i++) {
            double x = m.values[line * m.across + i * m.along];
            sum += x, squares += x * x, sizes += fabs(x), exponentials += exp(x);
            largest = fmax(largest, fabs(x));
        }
        double want[] = {(squares * n - sum * sum) / (n * n),
                         sum / n,
                         sum / n,
                         sqrt(squares),
                         sizes,
                         largest,
                         log(exponentials),
                         sum / n};
        for (int k = 0; k < 8; k++) {
            double scale = k == 7 ? largest : fmax(fabs(want[k]), 1);
            assert_true(fabs(got[k * m.lines + line] - want[k]) <= tolerance * scale);
        }
    }
}

static void statistics_are_accurate(void **state) {
    for_each_matrix(*state, DTYPES(WK_BFLOAT16, WK_FLOAT32, WK_FLOAT64), check_statistics);
}

static void check_products(wk_ctx *c, matrix m) {
    wk_tensor *signs = wk_where(c, wk_lt(c, m.x, wk_int(c, 0)), wk_int(c, -1), wk_int(c, 1));
    wk_tensor *turns = wk_mul(c, signs, wk_complex(c, 0, 1));
    signs = wk_to_dtype(c, signs, wk_dtype_of(m.x));
    const double *products = doubles_of(c, wk_prod(c, signs, WK_DIM(m.dim)));
    const double *running = doubles_of(c, wk_cumprod(c, signs, m.dim));
    const double *parts = doubles_of(c, wk_view_as_real(c, wk_prod(c, turns, WK_DIM(m.dim))));
    for (int64_t line = 0; line < m.lines; line++) {
        double product = 1;
        for (int64_t i = 0, at = line * m.across; i < m.length; i++, at += m.along)
            assert_true(running[at] == (product *= m.values[at] < 0 ? -1 : 1));
        assert_true(products[line] == product);
        assert_true(parts[2 * line + m.length % 2] == (m.length & 2 ? -product : product));
    }
}

static void products_are_exact(void **state) {
    for_each_matrix(*state, DTYPES(WK_INT32, WK_FLOAT32), check_products);
}

static void squares_out_of_range_are_rescaled(void **state) {
    wk_ctx *c = *state;
    assert_values(c, wk_norm(c, tensor_of(c, WK_FLOAT32, 0x3p100, 0x4p100)), 0x5p100);
    assert_values(c, wk_norm(c, tensor_of(c, WK_FLOAT64, 0x3p-1070, 0x4p-1070)), 0x5p-1070);
    assert_values(c, wk_std(c, tensor_of(c, WK_FLOAT64, 0x1p1020, 0x2p1020, 0x3p1020)), 0x1p1020);
    assert_values(c, wk_mean(c, tensor_of(c, WK_FLOAT32, 0x1p127, 0x1p127)), 0x1p127);
}

static void gathered_integers_fit_the_tiles_of_narrower_floats(void **state) {
    wk_ctx *c = *state;
    wk_tensor *pairs = wk_ones(c, WK_LIST(20000, 2), WK_DTYPE(WK_INT64));
    assert_values(c, wk_sum(c, wk_select(c, pairs, 1, 0), WK_DTYPE(WK_FLOAT32)), 20000);
    assert_values(c, wk_mean(c, pairs, WK_DIM(0), WK_DTYPE(WK_FLOAT16)), 1, 1);
}

static void assertions_set_the_error(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, 1, 2), *y = tensor_of(c, WK_FLOAT32, 1, 3);
    assert_true(wk_assert_close(c, x, y, WK_RTOL(0), WK_ATOL(1)) && wk_assert_not_close(c, x, y));
    assert_false(wk_assert_close(c, x, y));
    assert_error(c, WK_EMISMATCH, "at (1,): 2, expected 3");
    assert_false(wk_assert_not_close(c, x, x, WK_MSG("100% the same")));
    assert_error(c, WK_EMISMATCH, "100% the same");
    assert_false(wk_assert_not_close(c, x, y, WK_RTOL(0)));
    assert_error(c, WK_EARGUMENT, "atol is missing");
}

static void take_large_and_rare_paths(wk_ctx *c) {
    wk_tensor *x = counting(c, 2, 40000), *small = counting(c, 2, 3);
    wk_tensor *z = wk_mul(c, small, wk_complex(c, 1, 1));
    wk_var(c, x);
    wk_norm(c, z, WK_P(3));
    wk_std_mean(c, z, NULL);
    wk_prod(c, z);
    wk_nanmean(c, z);
    wk_logsumexp(c, z, WK_LIST(0));
    wk_diff(c, small, WK_N(2));
    wk_assert_not_close(c, z, small, WK_CHECK_DTYPE_IF(false), WK_SEPARATE_PARTS);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(take_large_and_rare_paths);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(sums_and_extremes_are_exact),
        CONTEXT_TEST(statistics_are_accurate),
        CONTEXT_TEST(products_are_exact),
        CONTEXT_TEST(squares_out_of_range_are_rescaled),
        CONTEXT_TEST(gathered_integers_fit_the_tiles_of_narrower_floats),
        CONTEXT_TEST(assertions_set_the_error),
        CONTEXT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
