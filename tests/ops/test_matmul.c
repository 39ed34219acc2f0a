/** Every method of multiplying matrices, against plain loops. */
#include "support.h"

#include "cpu/matmul/gemm.h"

#include <stdlib.h>

typedef struct {
    int64_t m, n, k;
} sizes;

enum { BY_ROWS, BY_COLUMNS, WITH_GAPS, LAYOUTS };

/** Small integers, whose sums are exact in float32, in a row-major tensor of float64. */
static wk_tensor *integers(wk_ctx *c, int64_t rows, int64_t columns, uint64_t *seed) {
    wk_tensor *made = wk_empty(c, WK_LIST(rows, columns), WK_DTYPE(WK_FLOAT64));
    double *values = wk_mutable_data(c, made);
    for (int64_t i = 0; i < rows * columns; i++) values[i] = (double)(next_random(seed) >> 61) - 3;
    return made;
}

static wk_tensor *converted(wk_ctx *c, wk_tensor *values, wk_dtype dtype) {
    return wk_copy_(c, wk_empty_like(c, values, WK_DTYPE(dtype)), values);
}

/** A copy on memory that ends with its last element, so that a sanitizer sees any overrun. */
static wk_tensor *laid_out(wk_ctx *c, wk_tensor *values, wk_dtype dtype, int layout) {
    int64_t rows = wk_size(c, values, 0), columns = wk_size(c, values, 1);
    int64_t strides[LAYOUTS][2] = {{columns, 1}, {1, rows}, {2 * columns + 1, 2}};
    return wk_copy_(
        c, wk_empty_strided(c, WK_LIST(rows, columns), strides[layout], 2, WK_DTYPE(dtype)),
        values);
}

static wk_tensor *plain_product(wk_ctx *c, wk_tensor *left, wk_tensor *right, sizes s) {
    wk_tensor *result = wk_zeros(c, WK_LIST(s.m, s.n), WK_DTYPE(WK_FLOAT64));
    const double *a = wk_data(left), *b = wk_data(right);
    double *sums = wk_mutable_data(c, result);
    for (int64_t i = 0; i < s.m; i++)
        for (int64_t k = 0; k < s.k; k++)
            for (int64_t j = 0; j < s.n; j++) sums[i * s.n + j] += a[i * s.k + k] * b[k * s.n + j];
    return result;
}

static const wk_dtype DTYPES[] = {WK_FLOAT32, WK_FLOAT64, WK_BFLOAT16,
                                  WK_FLOAT16, WK_INT32,   WK_INT64};
enum { DTYPE_COUNT = sizeof DTYPES / sizeof *DTYPES };

/** Takes `count` combinations of dtype and layouts, each with another kind of addend. */
static void check_product(wk_ctx *c, sizes s, int count, uint64_t *seed) {
    size_t mark = wk_mark(c);
    wk_tensor *a = integers(c, s.m, s.k, seed), *b = integers(c, s.k, s.n, seed);
    wk_tensor *product = plain_product(c, a, b, s);
    for (int turn = 0; turn < count; turn++) {
        wk_dtype dtype =
            DTYPES[count > DTYPE_COUNT ? turn / 4 : (int)(next_random(seed) >> 40) % DTYPE_COUNT];
        int left = turn % 2, right = turn / 2 % 2;
        if (count <= DTYPE_COUNT) {
            left = (int)(next_random(seed) >> 40) % LAYOUTS;
            right = (int)(next_random(seed) >> 40) % LAYOUTS;
        }
        int kind = (int)(next_random(seed) >> 62), alpha = kind == 3 ? -2 : 1,
            beta = kind % 2 + kind / 2;
        wk_tensor *addend = integers(c, kind == 1 ? 1 : s.m, s.n, seed);
        wk_tensor *want = wk_add(c, wk_mul(c, product, wk_int(c, alpha)), addend, WK_ALPHA(beta));
        wk_tensor *x = laid_out(c, a, dtype, left), *y = laid_out(c, b, dtype, right);
        wk_tensor *z = laid_out(c, addend, dtype, kind == 3 ? left : BY_ROWS);
        wk_tensor *got = kind == 2 ? wk_addmm_(c, z, x, y)
                                   : wk_addmm(c, z, x, y, WK_ALPHA(alpha), WK_BETA(beta));
        bool is_right = wk_equal(c, got, converted(c, want, dtype));
        assert_ok(c);
        if (!is_right)
            fail_msg("%d x %d x %d of %s, layouts %d and %d, addend %d", (int)s.m, (int)s.n,
                     (int)s.k, wk_dtype_name(dtype), left, right, kind);
    }
    wk_unwind(c, mark, WK_KEEP_NONE);
}

static void across_the_edges_of_tiles(void **state) {
    static const int64_t widths[] = {1,  2,  3,  4,  5,  7,  8,  9,  15,
                                     16, 17, 31, 32, 33, 48, 49, 64, 65};
    static const int64_t depths[] = {1, 2, 5, 12, 16, 17, 26, 38, 49, 64, 90};
    uint64_t seed = 1;
    for (int64_t m = 1; m <= 19; m++)
        for (size_t j = 0; j < sizeof widths / sizeof *widths; j++) {
            int64_t k = depths[(next_random(&seed) >> 40) % (sizeof depths / sizeof *depths)];
            check_product(*state, (sizes){m, widths[j], k}, DTYPE_COUNT, &seed);
        }
}

static void across_the_edges_of_blocks_and_threads(void **state) {
    static const sizes all[] = {{25, 260, 386}, {49, 33, 385}, {485, 17, 390}, {1, 8200, 14},
                                {7, 1200, 90},  {1, 70, 2050}, {3, 5, 4100},   {1, 1, 32771},
                                {26, 3, 4098},  {200, 2, 50},  {100, 130, 170}};
    uint64_t seed = 2;
    wk_set_threads(*state, 3);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        check_product(*state, all[i], 4 * DTYPE_COUNT, &seed);
}

static void with_16_bit_weights_and_float32_activations(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 3;
    for (int turn = 0; turn < 12; turn++) {
        sizes s = {(int64_t[]){1, 4, 30}[turn % 3], 70, 100};
        // No 16-bit float holds these.
        wk_tensor *a = wk_mul(c, integers(c, s.m, s.k, &seed), wk_int(c, 4097));
        wk_tensor *b = integers(c, s.k, s.n, &seed);
        wk_tensor *weight = laid_out(c, b, turn < 6 ? WK_FLOAT16 : WK_BFLOAT16, turn % 2);
        wk_tensor *x = converted(c, a, WK_FLOAT32);
        assert_true(wk_equal(c, wk_mm(c, x, weight, WK_OUT_DTYPE(WK_FLOAT32)),
                             converted(c, plain_product(c, a, b, s), WK_FLOAT32)));
        assert_null(wk_mm(c, x, weight));
        assert_error(c, WK_EDTYPE, "same dtype");
    }
}

/** As a worker calls it: into a column-major result, with scratch memory of the size asked for. */
static void on_one_thread_with_given_scratch(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 4;
    const sizes s = {70, 90, 400};
    wk_tensor *a = integers(c, s.m, s.k, &seed), *b = integers(c, s.k, s.n, &seed);
    wk_tensor *want = plain_product(c, a, b, s), *out = laid_out(c, want, WK_FLOAT64, BY_COLUMNS);
    wk_gemm gemm = {.m = s.m,
                    .n = s.n,
                    .k = s.k,
                    .a = {wk_mutable_data(c, a), WK_FLOAT64, s.k, 1},
                    .b = {wk_mutable_data(c, b), WK_FLOAT64, s.n, 1},
                    .out = {wk_mutable_data(c, wk_zero_(c, out)), WK_FLOAT64, 1, s.m},
                    .alpha = 1};
    wk_gemm_plan plan = wk_plan_gemm(&gemm);
    void *scratch = malloc(plan.scratch_bytes);
    gemm.m--;
    wk_run_gemm(&plan, &gemm, scratch);
    free(scratch);
    wk_zero_(c, wk_select(c, want, 0, -1));
    assert_true(wk_equal(c, out, want));
}

static void in_slabs_with_panels(wk_ctx *c) {
    wk_tensor *x = wk_ones(c, WK_LIST(26, 4100));
    wk_mm(c, x, wk_t(c, x));
}

static void composite_products(wk_ctx *c) {
    wk_tensor *z = wk_ones(c, WK_LIST(9, 9), WK_DTYPE(WK_COMPLEX64));
    wk_mv(c, z, wk_select(c, z, 0, 0));
    wk_mv(c, wk_t(c, z), wk_select(c, z, 0, 0));
    wk_tensor *bytes = wk_ones(c, WK_LIST(3, 3), WK_DTYPE(WK_INT8));
    wk_addmm_(c, bytes, bytes, bytes, WK_ALPHA(2), WK_BETA(3));
    wk_einsum(c, "ij,jk,lk,m->il", WK_TENSORS(bytes, bytes, bytes, wk_select(c, bytes, 0, 0)));
}

static void without_memory(void **state) {
    (void)state;
    fail_each_allocation(in_slabs_with_panels);
    fail_each_allocation(composite_products);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(across_the_edges_of_tiles),
        CONTEXT_TEST(across_the_edges_of_blocks_and_threads),
        CONTEXT_TEST(with_16_bit_weights_and_float32_activations),
        CONTEXT_TEST(on_one_thread_with_given_scratch),
        cmocka_unit_test(without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
