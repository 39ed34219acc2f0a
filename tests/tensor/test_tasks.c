/** Prepared tasks: they run again, on other memory, with no allocation and no more packing. */
#include "support.h"

#include "counting_allocator.h"
#include "ops/conv/geometry.h"
#include "ops/matmul/product.h"
#include "tensor/primitives/nn.h"

/** Executes on these tensors, in the problem's order of operands, and checks that nothing is
 *  allocated meanwhile. */
static void execute(wk_ctx *c, const wk_task *task, wk_tensor *const *tensors) {
    const int64_t size = (int64_t)task->scratch_bytes + WK_CACHE_LINE;
    wk_tensor *room = wk_empty(c, WK_LIST(size), WK_DTYPE(WK_UINT8));
    assert_ok(c);
    char *scratch = wk_tensor_data(room), *operands[WK_MAX_OPERANDS];
    scratch += -(uintptr_t)scratch % WK_CACHE_LINE;
    for (int i = 0; i < task->problem->operand_count; i++)
        operands[i] = wk_operand_memory(tensors[i]).data;

    memory_use use = {0};
    const wk_allocator allocator = counting_allocator(&use);
    wk_ctx *other = wk_ctx_new(&allocator);
    const size_t before = use.total_bytes;
    assert_true(task->execute(other, task, operands, scratch));
    assert_int_equal(use.total_bytes, before);
    wk_ctx_free(other);
}

/** Small whole numbers, so that every sum is exact. */
static wk_tensor *matrix(wk_ctx *c, int64_t rows, int64_t columns, wk_dtype dtype,
                         bool transposed) {
    wk_tensor *values =
        wk_randint(c, -2, 3, WK_LIST(transposed ? columns : rows, transposed ? rows : columns),
                   WK_DTYPE(dtype));
    return transposed ? wk_t(c, values) : values;
}

typedef struct {
    int64_t m, n, k;
    wk_dtype dtype;
    bool b_is_transposed;
} product;

static void check_packed_once(wk_ctx *c, product p) {
    wk_tensor *a = matrix(c, p.m, p.k, p.dtype, false);
    wk_tensor *b = matrix(c, p.k, p.n, p.dtype, p.b_is_transposed), *weights = wk_clone(c, b);
    wk_tensor *out = wk_new_empty(c, a, WK_LIST(p.m, p.n));
    assert_ok(c);
    wk_matmul_problem problem;
    wk_pose_matmul(&problem, out, &(wk_matmul_args){.left = a, .right = b});
    problem.base.constants = 1U << WK_MATMUL_B;
    wk_task task;
    assert_true(wk_prepare(c, &problem.base, &task));
    assert_non_null(task.packed);

    // A task that packed the weights again would now give other results.
    const bool is_all_packed = wk_numel(task.packed) >= wk_numel(b) * wk_item_size(p.dtype);
    wk_fill_(c, is_all_packed ? b : wk_select(c, b, 1, -1), wk_int(c, 7));
    for (int run = 0; run < 2; run++) {
        a = matrix(c, p.m, p.k, p.dtype, false);
        out = wk_empty_like(c, out);
        execute(c, &task, (wk_tensor *[WK_MAX_OPERANDS]){out, a, b, NULL});
        assert_true(wk_equal(c, out, wk_matmul(c, a, weights)));
    }
}

static void a_product_packs_its_weights_once(void **state) {
    static const product products[] = {
        {50, 300, 400, WK_FLOAT32, true}, // several blocks of k and n, and parts for threads
        {30, 70, 33, WK_FLOAT64, true},    {40, 130, 64, WK_BFLOAT16, true},
        {40, 130, 64, WK_BFLOAT16, false}, {30, 70, 20, WK_FLOAT16, false},
        {26, 30, 4200, WK_FLOAT32, true}, // slabs
        {20, 67, 10, WK_FLOAT32, false},  // only the last columns are packed
        {30, 70, 33, WK_INT32, true},
    };
    wk_ctx *c = *state;
    for (int threads = 1; threads <= 3; threads += 2)
        for (size_t i = 0; i < WK_COUNT_OF(products); i++) {
            wk_set_threads(c, threads);
            check_packed_once(c, products[i]);
        }
}

static void check_convolution(wk_ctx *c, int64_t groups, wk_memory_format format) {
    enum { CHANNELS = 20, SIDE = 9 };
    const wk_arg layout = WK_MEMORY_FORMAT(format);
    const int64_t sizes[] = {2, CHANNELS, 1, SIDE, SIDE};
    wk_tensor *x = wk_empty(c, sizes, WK_IMAGE_DIMS, layout), *out = wk_empty_like(c, x);
    wk_tensor *weight = wk_rand(c, WK_LIST(CHANNELS, CHANNELS / groups, 1, 3, 3));
    wk_tensor *kept = wk_clone(c, weight);
    assert_ok(c);
    const wk_window window = {{{1, 1, 0, 1}, {3, 1, 1, 1}, {3, 1, 1, 1}}};
    wk_conv_problem problem;
    wk_pose_conv(&problem, WK_WINDOW_CONVOLVE, &window,
                 (const wk_tensor *[]){out, x, weight, NULL, NULL});
    problem.base.constants = 1U << WK_CONV_WEIGHT;
    wk_task task;
    assert_true(wk_prepare(c, &problem.base, &task));
    assert_non_null(task.packed);

    wk_neg_(c, weight); // a task that packed them again would now give other results
    for (int run = 0; run < 2; run++) {
        x = wk_rand_like(c, x);
        out = wk_empty_like(c, x);
        execute(c, &task, (wk_tensor *[WK_MAX_OPERANDS]){out, x, weight, NULL, NULL});
        assert_true(
            wk_equal(c, out, wk_conv3d(c, x, kept, WK_PADDING(0, 1, 1), WK_GROUPS(groups))));
    }
}

static void a_convolution_packs_its_weights_once(void **state) {
    check_convolution(*state, 1, WK_CONTIGUOUS_FORMAT); // Winograd's filters
    check_convolution(*state, 1, WK_CHANNELS_LAST_3D);
    check_convolution(*state, 20, WK_CHANNELS_LAST_3D); // depthwise
}

static void a_map_runs_on_other_memory(void **state) {
    wk_ctx *c = *state;
    wk_tensor *inputs[] = {matrix(c, 40, 50, WK_FLOAT32, true), wk_int(c, 3)};
    wk_map_problem product_map, cast;
    wk_task multiply, convert;
    wk_tensor *out = wk_empty(c, WK_LIST(40, 50)),
              *doubles = wk_empty_like(c, out, WK_DTYPE(WK_FLOAT64));
    assert_ok(c);
    wk_plan_init(&product_map.plan, out, inputs, 2);
    wk_plan_init(&cast.plan, doubles, inputs, 1);
    assert_true(wk_prepare(c, wk_pose_map(&product_map, &wk_kernel_mul, WK_FLOAT32), &multiply));
    assert_true(wk_prepare(c, wk_pose_map(&cast, NULL, WK_NO_DTYPE), &convert));

    wk_tensor *x = matrix(c, 40, 50, WK_FLOAT32, true), *factor = wk_int(c, 5);
    out = wk_empty_like(c, out);
    doubles = wk_empty_like(c, doubles);
    execute(c, &multiply, (wk_tensor *[]){out, x, factor});
    execute(c, &convert, (wk_tensor *[]){doubles, x});
    assert_true(wk_equal(c, out, wk_mul(c, x, factor)));
    assert_true(wk_equal(c, doubles, wk_to_dtype(c, x, WK_FLOAT64)));
}

static void softmax_of_a_shared_line_runs_on_other_memory(void **state) {
    wk_ctx *c = *state;
    wk_set_threads(c, 2);
    wk_tensor *x = wk_zeros(c, WK_LIST(40000));
    assert_ok(c);
    wk_softmax_problem problem = {.outer = 1, .length = wk_numel(x), .inner = 1};
    wk_problem_init(&problem.base, WK_PRIMITIVE_SOFTMAX,
                    (const wk_tensor *[]){wk_empty_like(c, x), x}, 2);
    wk_task task;
    assert_true(wk_prepare(c, &problem.base, &task));
    assert_true(task.scratch_bytes > 0);

    wk_tensor *out = wk_empty_like(c, x);
    x = wk_rand_like(c, x);
    execute(c, &task, (wk_tensor *[WK_MAX_OPERANDS]){out, x});
    assert_true(wk_equal(c, out, wk_softmax(c, x, 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_product_packs_its_weights_once),
        CONTEXT_TEST(a_convolution_packs_its_weights_once),
        CONTEXT_TEST(a_map_runs_on_other_memory),
        CONTEXT_TEST(softmax_of_a_shared_line_runs_on_other_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
