#include "vulkan/generated/selectors.h"
#include "vulkan/primitives.h"

enum { INPUTS_ID = 4, CHECKS_DIVISOR_ID };

// With work enough for every core, fewer and longer invocations cost less to start.
enum { MANY_ELEMENTS = 1 << 20, ROUNDS = 4 };

static const char *shader_for(wk_vk_job *job, wk_dtype dtype) {
    bool is_64bit = wk_vk_needs_64bit_shader(job, dtype);
    switch (wk_category_of(dtype)) {
    case WK_BOOLEAN: return "pointwise_bool";
    case WK_INTEGRAL: return "pointwise_int";
    case WK_FLOATING: return is_64bit ? "pointwise_float64" : "pointwise_float32";
    default: return is_64bit ? "pointwise_complex64" : "pointwise_complex32";
    }
}

static void encode_pointwise(wk_vk_job *job, const wk_problem *problem) {
    const wk_map_problem *map = (const wk_map_problem *)problem;
    const wk_plan *plan = &map->plan;
    const wk_pointwise *row = map->kernel;
    const wk_dtype dtype = map->dtype;
    const wk_vk_element values[WK_MAX_INPUTS] = {0};
    wk_vk_operand inputs[WK_MAX_INPUTS] = {0};
    wk_dtype dtypes[WK_MAX_INPUTS] = {0};
    for (int i = 0; i < plan->operand_count - 1; i++) {
        const wk_operand *operand = &plan->operands[1 + i];
        dtypes[i] = operand->dtype;
        if (!operand->storage->backend->has_host_memory)
            inputs[i] = wk_vk_task_operand(plan, 1 + i);
    }
    wk_vk_box box = wk_vk_box_of(plan);
    box.operands[0] = wk_vk_task_operand(plan, 0);
    for (int slot = 1; slot < WK_VK_SLOTS; slot++) box.operands[slot] = inputs[slot - 1];

    wk_dtype compute = wk_compute_dtype(dtype), result = wk_kernel_result_dtype(row, dtype);
    wk_dtype output = plan->operands[0].dtype;
    wk_vk_fault fault = {.message = row->integer_fault};
    bool may_fault = fault.message && wk_category_of(dtype) == WK_INTEGRAL;
    wk_vk_kernel kernel = {
        .variant = {shader_for(job, dtype),
                    {WK_VK_KERNEL_SELECTORS[row->id], (uint32_t)dtype, (uint32_t)result,
                     (uint32_t)output, [CHECKS_DIVISOR_ID] = may_fault}},
        WK_VK_ARGUMENTS(values),
        .fault = may_fault ? &fault : NULL,
        .share = wk_vk_elements_per_word(output) * (plan->count < MANY_ELEMENTS ? 1 : ROUNDS),
    };
    wk_vk_allow_conversion(&kernel, result, output);
    if (inputs[3].extent) {
        box.operands[3] = wk_vk_interleave(job, &box, &inputs[2], &dtypes[2], compute);
        dtypes[2] = dtypes[3] = compute;
    }
    for (int i = 0; i < plan->operand_count - 1; i++) {
        if (!inputs[i].extent) kernel.by_value[i] = plan->operands[1 + i].dtype;
        bool is_condition = i == 0 && row->has_condition;
        bool rounds = wk_rounds_input(map, 1 + i);
        uint32_t flags = (inputs[i].extent ? 0 : INPUT_BY_VALUE) | (rounds ? INPUT_IS_ROUNDED : 0);
        kernel.variant.constants[INPUTS_ID] |= ((uint32_t)dtypes[i] | flags) << 8 * i;
        wk_vk_allow_conversion(&kernel, dtypes[i],
                               is_condition ? WK_BOOL
                               : rounds     ? dtype
                                            : compute);
    }
    wk_vk_run(job, &kernel, &box);
}

bool wk_vk_prepare_pointwise(wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    return wk_vk_prepare_task(c, task, encode_pointwise);
}
