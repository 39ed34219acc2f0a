/** Each family of primitives from C, so that the sanitizers see the back end's host code. */
#include "support.h"

#include "gpu_tasks.h"
#include "ops/ops.h"
#include "vulkan/device.h"

static wk_tensor *work_on(wk_ctx *c, wk_device device) {
    wk_tensor *x = wk_reshape(c, wk_arange(c, wk_int(c, 0), wk_int(c, 3000), WK_DEVICE(device)),
                              WK_LIST(3, 1000));
    wk_tensor *places = wk_remainder(c, x, wk_int(c, 7));
    wk_tensor *reals = wk_to(c, places, WK_DTYPE(WK_FLOAT32));
    wk_tensor *sums = wk_scatter_add(c, reals, 1, places, wk_cumsum(c, reals, 1));
    wk_tensor *chosen = wk_masked_select(c, sums, wk_lt(c, places, wk_int(c, 3)));
    return wk_to(c, wk_dot(c, wk_softmax(c, wk_div(c, chosen, wk_int(c, 1000000)), 0), chosen),
                 WK_DEVICE(WK_CPU));
}

static void primitives_agree_with_the_cpu(void **state) {
    wk_ctx *c = *state;
    double want = wk_item_float(c, work_on(c, WK_CPU)),
           got = wk_item_float(c, work_on(c, WK_VULKAN));
    wk_unwind(c, 0, NULL, 0);
    wk_empty_device_cache(c, WK_VULKAN);
    assert_ok(c);
    assert_true(want > 1 && got > want * (1 - 1e-5) && got < want * (1 + 1e-5));
}

static void the_cache_can_be_emptied_while_an_error_is_pending(void **state) {
    wk_ctx *c = *state;
    const wk_vk_device *device = (const wk_vk_device *)wk_backend_for(c, WK_VULKAN);
    wk_vk_address address = (uintptr_t)wk_data(wk_ones(c, WK_LIST(5), WK_DEVICE(WK_VULKAN)));
    assert_ok(c);
    wk_raise(c, WK_EVALUE, "pending");
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_non_null(wk_vk_block_at(device, address));
    wk_empty_device_cache(c, WK_VULKAN);
    assert_null(wk_vk_block_at(device, address));
    assert_error(c, WK_EVALUE, "pending");
}

static void tasks_run_again_without_allocating_or_compiling(void **state) {
    wk_ctx *c = *state;
    const wk_vk_device *device = (const wk_vk_device *)wk_backend_for(c, WK_VULKAN);
    assert_ok(c);
    check_gpu_tasks(c, WK_VULKAN, device->pipelines.buckets, sizeof device->pipelines.buckets);
}

static bool from_sequence(void *state, uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) words[i] = (uint32_t)next_random(state);
    return true;
}

static wk_tensor *draw_on(wk_ctx *c, wk_device device) {
    uint64_t state = 1;
    wk_generator *source = wk_generator_from_source(c, from_sequence, NULL, &state);
    wk_tensor *drawn = wk_rand(c, WK_LIST(1001), WK_GENERATOR(source), WK_DEVICE(device));
    return wk_to(c, drawn, WK_DEVICE(WK_CPU));
}

static void a_source_of_bits_serves_the_device(void **state) {
    wk_ctx *c = *state;
    bool is_equal = wk_equal(c, draw_on(c, WK_CPU), draw_on(c, WK_VULKAN));
    assert_ok(c);
    assert_true(is_equal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(primitives_agree_with_the_cpu),
        CONTEXT_TEST(the_cache_can_be_emptied_while_an_error_is_pending),
        CONTEXT_TEST(tasks_run_again_without_allocating_or_compiling),
        CONTEXT_TEST(a_source_of_bits_serves_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
