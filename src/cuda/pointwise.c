/** Pointwise kernels, copies and ramps. */
#include "cuda/primitives.h"

#include "cuda/generated/kernel_names.h"

#include <string.h>

enum { MIN_TO_PACK = 1024, MIN_TO_TRANSPOSE = 4096 }; // less is not worth another kernel

static wk_cuda_job begin(wk_ctx *c, const wk_plan *plan) {
    wk_cuda_job job = wk_cuda_begin(c, plan->operands[0].storage);
    for (int i = 1; i < plan->operand_count; i++) job.storages[i] = plan->operands[i].storage;
    return job;
}

static bool is_on_host(const wk_operand *operand) {
    return operand->storage->backend->has_host_memory;
}

/** Chooses packs if every operand either has aligned ones, or repeats along them. */
static bool choose_packs(const wk_plan *plan, wk_cuda_variant *variant) {
    int64_t widest = 1;
    unsigned packed = 0;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        int64_t size = wk_item_size(operand->dtype);
        if (variant->by_value >> i & 1 || (i && !operand->strides[0] && plan->count > 1)) continue;
        if (operand->strides[0] != size && plan->count > 1) return false;
        packed |= 1U << i;
        widest = wk_imax(widest, size);
    }
    int width = WK_CUDA_PACK_BYTES >> wk_log2_up(widest);
    if (plan->ndim > 1 && (plan->sizes[0] & (width - 1) || plan->count < MIN_TO_PACK)) return false;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        uintptr_t bits = (uintptr_t)operand->data;
        for (int d = 1; d < plan->ndim; d++) bits |= (uintptr_t)operand->strides[d];
        if (packed >> i & 1 &&
            bits & (uintptr_t)(wk_cuda_pack_alignment(operand->dtype, width) - 1))
            return false;
    }
    variant->packed = (uint8_t)packed;
    variant->width = (uint8_t)width;
    return true;
}

static bool run_map(wk_cuda_job *job, const wk_plan *plan, wk_cuda_variant *variant,
                    wk_cuda_strided_map *arguments) {
    wk_cuda_flat_map *map = &arguments->map;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        map->data[i] = operand->data;
        if (!i || !is_on_host(operand)) continue;
        variant->by_value |= (uint8_t)(1U << i);
        memcpy(&map->values[i - 1], operand->data, (size_t)wk_item_size(operand->dtype));
    }

    bool has_packs = choose_packs(plan, variant);
    if (has_packs && plan->ndim == 1) {
        variant->options |= WK_CUDA_IS_FLAT;
        variant->is_wide = true; // which costs nothing without a division
        map->units = (uint64_t)plan->count >> wk_log2_up(variant->width);
        map->tail = (uint32_t)(plan->count & (variant->width - 1));
    } else {
        wk_cuda_walk_plan(&arguments->walk, plan);
        if (has_packs) wk_cuda_walk_by_packs(&arguments->walk, variant->width);
        variant->is_wide = wk_cuda_walk_finish(job->device, &arguments->walk);
        map->units = arguments->walk.count;
    }

    // A small call ends soonest with a thread for each unit.
    int64_t blocks = wk_imax(wk_cuda_blocks_for((int64_t)map->units), 1);
    map->rounds = 1;
    if (blocks > job->device->resident_blocks) {
        map->rounds = has_packs ? WK_CUDA_PACKED_ROUNDS : WK_CUDA_SINGLE_ROUNDS;
        blocks = wk_divide_up(blocks, map->rounds);
    }
    return wk_cuda_launch(job, variant, blocks, 1, arguments);
}

static bool execute_pointwise(wk_ctx *c, const wk_task *task, char *const *operands,
                              WK_UNUSED char *scratch) {
    const wk_map_problem *map = (const wk_map_problem *)task->problem;
    wk_plan moved;
    const wk_plan *plan = wk_plan_at(&map->plan, operands, &moved);
    const wk_pointwise *kernel = map->kernel;
    const wk_dtype dtype = map->dtype;
    wk_cuda_job job = begin(c, plan);
    wk_cuda_variant variant = {"pointwise", WK_CUDA_KERNEL_NAMES[kernel->id], (uint8_t)dtype,
                               .options = kernel->has_condition ? WK_CUDA_HAS_CONDITION : 0};
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        variant.operands[i] = (uint8_t)operand->dtype;
        if (i && wk_rounds_input(map, i)) variant.rounded |= (uint8_t)(1U << i);
    }
    wk_cuda_strided_map arguments;
    if (kernel->integer_fault && wk_category_of(dtype) == WK_INTEGRAL) {
        variant.options |= WK_CUDA_CHECKS_DIVISOR;
        arguments.map.reporter =
            wk_cuda_reporter_for(job.device, (wk_cuda_fault){.text = kernel->integer_fault});
    }
    return run_map(&job, plan, &variant, &arguments);
}

/** The dimension along which the source is dense, if the target is so along another; or 0. */
static int crossing_dim(const wk_plan *plan) {
    const wk_operand *target = &plan->operands[0], *source = &plan->operands[1];
    const int64_t size = wk_item_size(source->dtype), least = WK_CUDA_SQUARE / 2;
    if (plan->count < MIN_TO_TRANSPOSE || plan->sizes[0] < least ||
        target->strides[0] != wk_item_size(target->dtype) || source->strides[0] <= size)
        return 0;
    for (int d = 1; d < plan->ndim; d++)
        if (source->strides[d] == size && plan->sizes[d] >= least) return d;
    return 0;
}

static bool transpose(wk_cuda_job *job, const wk_plan *plan, wk_cuda_variant *variant, int down) {
    const int64_t *to = plan->operands[0].strides, *from = plan->operands[1].strides,
                  side = WK_CUDA_SQUARE;
    wk_cuda_transpose a = {.target = plan->operands[0].data,
                           .source = plan->operands[1].data,
                           .rows = (uint64_t)plan->sizes[down],
                           .columns = (uint64_t)plan->sizes[0],
                           .target_row_bytes = (uint64_t)to[down],
                           .source_column_bytes = (uint64_t)from[0]};
    wk_cuda_walk_start(&a.squares);
    wk_cuda_walk_add(&a.squares, wk_divide_up(plan->sizes[0], side),
                     (wk_cuda_strides){{side * to[0], side * from[0], side, 0}});
    wk_cuda_walk_add(&a.squares, wk_divide_up(plan->sizes[down], side),
                     (wk_cuda_strides){{side * to[down], side * from[down], 0, side}});
    for (int d = 1; d < plan->ndim; d++)
        if (d != down)
            wk_cuda_walk_add(&a.squares, plan->sizes[d], (wk_cuda_strides){{to[d], from[d]}});
    variant->file = "transpose";
    variant->is_wide = wk_cuda_walk_finish(job->device, &a.squares);
    return wk_cuda_launch(job, variant, (int64_t)a.squares.count, 1, &a);
}

static bool execute_copy(wk_ctx *c, const wk_task *task, char *const *operands,
                         WK_UNUSED char *scratch) {
    const wk_map_problem *map = (const wk_map_problem *)task->problem;
    wk_plan moved;
    const wk_plan *plan = wk_plan_at(&map->plan, operands, &moved);
    wk_cuda_job job = begin(c, plan);
    wk_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
    if (to == from) to = from = wk_cuda_bits_dtype(to);
    wk_cuda_variant variant = {"copy", .dtype = (uint8_t)to,
                               .operands = {(uint8_t)to, (uint8_t)from}};
    int down = crossing_dim(plan);
    if (down) return transpose(&job, plan, &variant, down);
    wk_cuda_strided_map arguments;
    return run_map(&job, plan, &variant, &arguments);
}

bool wk_cuda_fill_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp) {
    wk_cuda_job job = begin(c, plan);
    const wk_operand *target = &plan->operands[0];
    wk_cuda_variant variant = {"ramp", .dtype = ramp->is_integer ? WK_INT64 : WK_FLOAT64,
                               .operands = {(uint8_t)target->dtype}};
    wk_cuda_ramp a = {.target = target->data,
                      .count = (uint64_t)plan->count,
                      .stride = (uint64_t)target->strides[0]};
    if (ramp->is_integer) {
        a.first.words[0] = ramp->integer.first;
        a.step.words[0] = ramp->integer.step;
    } else {
        a.turn = (uint64_t)ramp->turn;
        a.first.as_double = ramp->real.first;
        a.step.as_double = ramp->real.step;
        a.last.as_double = ramp->real.last;
    }
    return wk_cuda_launch(&job, &variant, wk_cuda_blocks_for(plan->count), 1, &a);
}

bool wk_cuda_prepare_pointwise(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_problem *problem,
                               wk_task *task) {
    task->execute = execute_pointwise;
    return true;
}

bool wk_cuda_prepare_copy(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    task->execute = execute_copy;
    return true;
}
