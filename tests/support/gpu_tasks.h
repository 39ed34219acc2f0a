/** Checks that a GPU back end's tasks are really prepared: a task executes twice, on different
 *  memory, with the CPU's results, and meanwhile nothing is allocated or compiled.
 *
 *  The problems come from public operators. The test stands in for the back end's `prepare`, and
 *  so sees each task before its first execution. */
#pragma once

#include "support.h"

#include "counting_allocator.h"
#include "gpu/disk_cache.h"
#include "ops/ops.h"
#include "tensor/backend.h"

enum { TASK_INPUTS = 4 };

typedef struct {
    wk_primitive primitive;
    bool needs_scratch;
    void (*make_inputs)(wk_ctx *c, wk_tensor **inputs); // on the CPU, and new ones each time
    wk_tensor *(*apply)(wk_ctx *c, wk_tensor **inputs);
} task_case;

static struct {
    wk_backend *backend, real;
    const void *kernels; // the device's table of compiled kernels
    size_t kernel_bytes;
    bool (*execute)(wk_ctx *, const wk_task *, char *const *, char *);
    wk_tensor *inputs[2][TASK_INPUTS], *second_result;
    int executions, allocations;
    bool has_used_scratch;
} spy;

static void *count_allocation(wk_ctx *c, const wk_backend *backend, size_t size) {
    spy.allocations++;
    return spy.real.allocate(c, backend, size);
}

static void execute_watched(const wk_task *task, char *const *operands, char *scratch) {
    memory_use use = {0};
    const wk_allocator allocator = counting_allocator(&use);
    wk_ctx *c = wk_ctx_new(&allocator);
    const size_t bytes = use.total_bytes;
    const int allocations = spy.allocations;
    const uint64_t kernels = wk_hash_bytes(0, spy.kernels, spy.kernel_bytes);
    assert_true(spy.execute(c, task, operands, scratch));
    assert_int_equal(use.total_bytes, bytes);
    assert_int_equal(spy.allocations, allocations);
    assert_int_equal(wk_hash_bytes(0, spy.kernels, spy.kernel_bytes), kernels);
    wk_ctx_free(c);
    spy.executions++;
}

/** The second execution gets zeroed scratch, to show that it is what the kernels write to. */
static bool execute_twice(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    execute_watched(task, operands, scratch);

    char *moved[WK_MAX_OPERANDS] = {wk_tensor_data(spy.second_result)};
    for (int i = 1; i < task->problem->operand_count; i++) {
        for (int j = 0; j < TASK_INPUTS && spy.inputs[0][j]; j++)
            if (operands[i] == wk_tensor_data(spy.inputs[0][j]))
                moved[i] = wk_tensor_data(spy.inputs[1][j]);
        assert_true(!moved[i] == !operands[i]);
    }
    const size_t size = task->scratch_bytes;
    char *other = size ? spy.real.allocate(c, spy.backend, size) : NULL,
         *bytes = calloc(size + 1, 1);
    if (size) spy.real.copy_bytes(c, spy.backend, WK_FROM_HOST, other, bytes, size);
    execute_watched(task, moved, other);
    if (size) spy.real.copy_bytes(c, spy.backend, WK_TO_HOST, bytes, other, size);
    for (size_t i = 0; i < size; i++) spy.has_used_scratch |= bytes[i] != 0;
    if (size) spy.real.release(spy.backend, c->allocator, other, size);
    free(bytes);
    return wk_ready(c);
}

static bool prepare_watched(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    if (!spy.real.prepare[problem->primitive](c, problem, task)) return false;
    spy.execute = task->execute;
    task->execute = execute_twice;
    return true;
}

static void check_task(wk_ctx *c, const task_case *test) {
    const wk_device device = spy.backend->device;
    wk_tensor *expected[2];
    for (int run = 0; run < 2; run++) {
        wk_tensor *inputs[TASK_INPUTS] = {0};
        test->make_inputs(c, inputs);
        expected[run] = test->apply(c, inputs);
        for (int i = 0; i < TASK_INPUTS; i++) // a scalar stays on the host
            spy.inputs[run][i] =
                inputs[i] && inputs[i]->ndim ? wk_to(c, inputs[i], WK_DEVICE(device)) : inputs[i];
    }
    spy.second_result = wk_empty_like(c, expected[1], WK_DEVICE(device));
    assert_ok(c);

    spy.executions = 0;
    spy.has_used_scratch = false;
    spy.backend->prepare[test->primitive] = prepare_watched;
    spy.backend->allocate = count_allocation;
    wk_tensor *results[] = {test->apply(c, spy.inputs[0]), spy.second_result};
    *spy.backend = spy.real;
    assert_ok(c);
    assert_int_equal(spy.executions, 2);
    if (test->needs_scratch) assert_true(spy.has_used_scratch);
    for (int run = 0; run < 2; run++) {
        wk_tensor *error = wk_sub(c, wk_to(c, results[run], WK_DEVICE(WK_CPU)), expected[run]);
        const double scale = wk_item_float(c, wk_amax(c, wk_abs(c, expected[run])));
        const double worst = wk_item_float(c, wk_amax(c, wk_abs(c, error)));
        assert_ok(c);
        if (!(scale > 0 && worst <= 1e-5 * scale))
            fail_msg("primitive %d, run %d: an error of %g in %g", test->primitive, run, worst,
                     scale);
    }
}

static wk_tensor *small_numbers(wk_ctx *c, int64_t rows, int64_t columns, wk_dtype dtype) {
    return wk_randint(c, -3, 5, WK_LIST(rows, columns), WK_DTYPE(dtype));
}

static void matrix_and_scalar(wk_ctx *c, wk_tensor **x) {
    static int scalar = 2;
    x[0] = small_numbers(c, 70, 80, WK_FLOAT32);
    x[1] = wk_full(c, NULL, 0, wk_int(c, scalar++), WK_DTYPE(WK_FLOAT32));
}

static void long_line_with_weights(wk_ctx *c, wk_tensor **x) {
    enum { LENGTH = 70000 }; // too long for one team of threads
    for (int i = 0; i < 3; i++) x[i] = wk_flatten(c, small_numbers(c, 1, LENGTH, WK_FLOAT32));
}

static void factors(wk_ctx *c, wk_tensor **x, int64_t m, int64_t n, int64_t k, wk_dtype dtype) {
    x[0] = small_numbers(c, m, k, dtype);
    x[1] = small_numbers(c, k, n, dtype);
    x[2] = small_numbers(c, m, n, dtype);
}

static void float_factors(wk_ctx *c, wk_tensor **x) { factors(c, x, 20, 40, 60, WK_FLOAT32); }
static void integer_factors(wk_ctx *c, wk_tensor **x) { factors(c, x, 20, 40, 60, WK_INT32); }
static void long_vectors(wk_ctx *c, wk_tensor **x) { factors(c, x, 1, 2, 50000, WK_FLOAT32); }
static void deep_factors(wk_ctx *c, wk_tensor **x) { factors(c, x, 20, 20, 9000, WK_FLOAT32); }

static wk_tensor *every_other(wk_ctx *c, wk_tensor *x) {
    const int64_t rows = x->sizes[0], columns = x->sizes[1];
    return wk_as_strided(c, x, WK_LIST(rows / 2, columns / 2), WK_LIST(2 * columns, 2));
}

static wk_tensor *scaled(wk_ctx *c, wk_tensor **x) { return wk_mul(c, x[0], x[1]); }
static wk_tensor *transposed(wk_ctx *c, wk_tensor **x) { return wk_contiguous(c, wk_t(c, x[0])); }
static wk_tensor *gathered(wk_ctx *c, wk_tensor **x) { return wk_clone(c, every_other(c, x[0])); }
static wk_tensor *summed(wk_ctx *c, wk_tensor **x) { return wk_sum(c, x[0]); }
static wk_tensor *softmaxed(wk_ctx *c, wk_tensor **x) { return wk_softmax(c, x[0], 0); }
static wk_tensor *multiplied(wk_ctx *c, wk_tensor **x) { return wk_addmm(c, x[2], x[0], x[1]); }
static wk_tensor *multiplied_alone(wk_ctx *c, wk_tensor **x) { return wk_mm(c, x[0], x[1]); }

static wk_tensor *normalized(wk_ctx *c, wk_tensor **x) {
    return wk_layer_norm(c, x[0], WK_LIST(wk_numel(x[0])), WK_WEIGHT(x[1]), WK_BIAS(x[2]));
}

/** cuBLAS cannot follow these strides, so CUDA copies the factors to scratch. */
static wk_tensor *multiplied_strided(wk_ctx *c, wk_tensor **x) {
    return wk_mm(c, every_other(c, x[0]), every_other(c, x[1]));
}

static void check_gpu_tasks(wk_ctx *c, wk_device device, const void *kernels, size_t kernel_bytes) {
    static const task_case cases[] = {
        {WK_PRIMITIVE_POINTWISE, false, matrix_and_scalar, scaled},
        {WK_PRIMITIVE_COPY, false, matrix_and_scalar, transposed},
        {WK_PRIMITIVE_COPY, false, matrix_and_scalar, gathered},
        {WK_PRIMITIVE_REDUCE, true, long_line_with_weights, summed},
        {WK_PRIMITIVE_SOFTMAX, true, long_line_with_weights, softmaxed},
        {WK_PRIMITIVE_NORMALIZE, true, long_line_with_weights, normalized},
        {WK_PRIMITIVE_MATMUL, false, float_factors, multiplied},
        {WK_PRIMITIVE_MATMUL, false, integer_factors, multiplied_alone},
        {WK_PRIMITIVE_MATMUL, true, long_vectors, multiplied},
        {WK_PRIMITIVE_MATMUL, true, deep_factors, multiplied_strided},
    };
    spy.backend = (wk_backend *)wk_backend_for(c, device);
    assert_ok(c);
    spy.real = *spy.backend;
    spy.kernels = kernels;
    spy.kernel_bytes = kernel_bytes;
    for (size_t i = 0; i < WK_COUNT_OF(cases); i++) check_task(c, &cases[i]);
}
