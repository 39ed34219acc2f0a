/** Copies, fills and ramps. */
#include "vulkan/primitives.h"
#include "vulkan/transfer.h"

void wk_vk_begin_plan(wk_vk_job *job, wk_ctx *c, const wk_plan *plan) {
    *job = (wk_vk_job){.c = c};
    for (int i = 0; i < plan->operand_count; i++) job->storages[i] = plan->operands[i].storage;
    wk_vk_begin(job, plan->operands[0].storage->backend);
}

/** With no source dtype it fills the target with the task's input, a scalar on the host. */
static void run_copy(wk_vk_job *job, const wk_vk_box *box, wk_dtype to, wk_dtype from) {
    const wk_vk_element value = {{0}};
    if (from == to) from = to = wk_vk_bits_dtype(to);
    wk_vk_kernel kernel = {
        .variant = {"copy", {(uint32_t)to, (uint32_t)from}},
        WK_VK_ARGUMENTS(value),
        .share = wk_vk_elements_per_word(to),
        .by_value = {from ? WK_NO_DTYPE : to},
    };
    wk_vk_allow_conversion(&kernel, from, to);
    wk_vk_run(job, &kernel, box);
}

static bool is_dense(const wk_plan *plan, const wk_operand *operand) {
    return plan->count == 1 ||
           (plan->ndim == 1 && operand->strides[0] == wk_item_size(operand->dtype));
}

static void encode_copy(wk_vk_job *job, const wk_problem *problem) {
    const wk_plan *plan = &((const wk_map_problem *)problem)->plan;
    const wk_operand *target = &plan->operands[0], *source = &plan->operands[1];
    wk_vk_box box = wk_vk_box_of(plan);
    box.operands[0] = wk_vk_task_operand(plan, 0);
    if (source->storage->backend->has_host_memory) {
        run_copy(job, &box, wk_vk_bits_dtype(target->dtype), WK_NO_DTYPE);
    } else {
        box.operands[1] = wk_vk_task_operand(plan, 1);
        run_copy(job, &box, target->dtype, source->dtype);
    }
}

static bool execute_buffer_copy(wk_ctx *c, const wk_task *task, char *const *operands,
                                WK_UNUSED char *scratch) {
    const wk_plan *plan = &((const wk_map_problem *)task->problem)->plan;
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, task->problem->backend);
    if (operands[0] != operands[1])
        wk_vk_copy_bytes(&job, (uintptr_t)operands[0], (uintptr_t)operands[1],
                         (size_t)(plan->count * wk_item_size(plan->operands[0].dtype)));
    return wk_vk_end(&job);
}

bool wk_vk_prepare_copy(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_plan *plan = &((const wk_map_problem *)problem)->plan;
    const wk_operand *target = &plan->operands[0], *source = &plan->operands[1];
    if (source->storage->backend->has_host_memory || source->dtype != target->dtype ||
        !is_dense(plan, target) || !is_dense(plan, source))
        return wk_vk_prepare_task(c, task, encode_copy);
    task->execute = execute_buffer_copy; // which needs no shader
    return true;
}

wk_vk_operand wk_vk_interleave(wk_vk_job *job, const wk_vk_box *box, const wk_vk_operand *operands,
                               const wk_dtype *dtypes, wk_dtype dtype) {
    wk_vk_dims dims = wk_vk_varying_dims(box, &operands[0]) | wk_vk_varying_dims(box, &operands[1]);
    wk_vk_operand both = wk_vk_dense_scratch(job, box, dims, 2 * wk_item_size(dtype));
    wk_vk_box copy = {.inner_rank = box->rank, .rank = box->rank, .operands = {both}};
    for (int d = 0; d < box->rank; d++) copy.sizes[d] = dims >> d & 1 ? box->sizes[d] : 1;
    for (int i = 0; i < 2; i++) {
        wk_vk_bind(&copy, 0, both.address + (uint64_t)(i * wk_item_size(dtype)),
                   wk_item_size(dtype));
        copy.operands[1] = operands[i];
        if (operands[i].extent) run_copy(job, &copy, dtype, dtypes[i]);
    }
    return both;
}

bool wk_vk_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp) {
    struct {
        uint64_t first, step, last, turn, last_index;
    } arguments = {.turn = (uint64_t)wk_imax(ramp->turn, 0),
                   .last_index = (uint64_t)plan->count - 1};
    if (ramp->is_integer) {
        arguments.first = ramp->integer.first;
        arguments.step = ramp->integer.step;
    } else {
        arguments.first = wk_vk_real_bits(ramp->real.first, true);
        arguments.step = wk_vk_real_bits(ramp->real.step, true);
        arguments.last = wk_vk_real_bits(ramp->real.last, true);
    }
    wk_dtype dtype = plan->operands[0].dtype, computed = ramp->is_integer ? WK_INT64 : WK_FLOAT64;
    wk_vk_kernel kernel = {.variant = {"ramp", {(uint32_t)dtype, (uint32_t)computed}},
                           WK_VK_ARGUMENTS(arguments)};
    wk_vk_allow_conversion(&kernel, computed, dtype);
    wk_vk_box box = wk_vk_box_of(plan);
    box.operands[0] = wk_vk_operand_of(plan, 0);
    box.operands[WK_VK_COUNTER].strides[0] = 1;

    wk_vk_job job;
    wk_vk_begin_plan(&job, c, plan);
    wk_vk_run(&job, &kernel, &box);
    return wk_vk_end(&job);
}
