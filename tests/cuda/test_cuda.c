/** A CUDA device from C. Without one it is skipped; tests/cuda/check runs it on the emulator. */
#include "support.h"

#include "cuda/device.h"
#include "gpu_tasks.h"

static void tasks_run_again_without_allocating_or_compiling(void **state) {
    const wk_cuda_device *device = &wk_cuda_devices[0];
    check_gpu_tasks(*state, WK_CUDA, (const void *)device->kernels, sizeof device->kernels);
}

static wk_tensor *ramp(wk_ctx *c, int64_t count) {
    return wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DEVICE(WK_CUDA));
}

static void results_come_back_and_faults_wait_for_a_synchronisation(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = ramp(c, 3);
    assert_values(c, wk_mul(c, x, x), 0, 1, 4);
    assert_non_null(wk_remainder(c, x, x));
    assert_false(wk_synchronize(c, WK_CUDA));
    assert_error(c, WK_EVALUE, "division by zero");
    assert_true(wk_synchronize(c, WK_CUDA));
}

static void dlpack_keeps_the_device(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = ramp(c, 3), *back = wk_from_dlpack(c, wk_to_dlpack(c, x));
    assert_int_equal(wk_device_of(back), WK_CUDA);
    assert_true(wk_make_stream_wait(c, x, NULL));
    wk_neg_(c, back);
    assert_values(c, x, 0, -1, -2);
}

static void use_scratch_memory(wk_ctx *c) {
    wk_tensor *x = ramp(c, 9000), *order;
    wk_sum(c, wk_sort(c, x, &order));
    wk_nonzero(c, x);
    wk_tensor *square = wk_ones(c, WK_LIST(20, 20, 2), WK_DEVICE(WK_CUDA));
    square = wk_select(c, square, 2, 0);
    wk_addmm(c, square, square, square);
}

static void the_hosts_memory_may_run_out_at_any_step(void **state) {
    (void)state;
    fail_each_allocation(use_scratch_memory);
}

int main(void) {
    enum { SKIPPED = 77 };
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(
            tasks_run_again_without_allocating_or_compiling), // first, with nothing compiled
        CONTEXT_TEST(results_come_back_and_faults_wait_for_a_synchronisation),
        CONTEXT_TEST(dlpack_keeps_the_device),
        cmocka_unit_test(the_hosts_memory_may_run_out_at_any_step),
    };
    return wk_device_count(WK_CUDA) ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
