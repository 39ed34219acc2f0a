/** Pointwise kernels, copies and ramps. */
#include "cuda/primitives.h"

#include "cuda/generated/kernel_names.h"

#include <string.h>

enum { MIN_TO_PACK = 1024, MIN_TO_TRANSPOSE = 4096 }; // fewer elements are not worth a variant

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

/** Completes a launch whose variant has its file, operation and dtypes. */
static void configure_map(const wk_cuda_device *device, const wk_plan *plan,
                          wk_cuda_map_launch *launch) {
    wk_cuda_variant *variant = &launch->config.variant;
    wk_cuda_flat_map *map = &launch->strided.map;
    wk_cuda_walk *walk = &launch->strided.walk;
    launch->transposes = false;
    for (int i = 1; i < plan->operand_count; i++)
        if (is_on_host(&plan->operands[i])) variant->by_value |= (uint8_t)(1U << i);

    bool has_packs = choose_packs(plan, variant);
    if (has_packs && plan->ndim == 1) {
        variant->options |= WK_CUDA_IS_FLAT;
        variant->has_64bit_indices = true; // which costs nothing without a division
        map->units = (uint64_t)plan->count >> wk_log2_up(variant->width);
        map->tail = (uint32_t)(plan->count & (variant->width - 1));
    } else {
        wk_cuda_walk_plan(walk, plan);
        if (has_packs) wk_cuda_walk_by_packs(walk, variant->width);
        variant->has_64bit_indices = wk_cuda_walk_finish(device, walk);
        map->units = walk->count;
        map->tail = 0;
    }

    // A small call ends soonest with a thread for each unit.
    int64_t blocks = wk_imax(wk_cuda_blocks_for((int64_t)map->units), 1);
    map->rounds = 1;
    if (blocks > device->resident_blocks) {
        map->rounds = has_packs ? WK_CUDA_PACKED_ROUNDS : WK_CUDA_SINGLE_ROUNDS;
        blocks = wk_divide_up(blocks, map->rounds);
    }
    launch->config.blocks = blocks;
    launch->config.rows = 1;
}

/** `fault` is the message for a zero divisor, if the variant checks for one. */
static bool start_map(wk_ctx *c, wk_cuda_device *device, const wk_plan *plan,
                      const wk_cuda_map_launch *launch, char *const *operands, const char *fault) {
    const wk_cuda_variant *variant = &launch->config.variant;
    wk_cuda_strided_map arguments;
    wk_cuda_flat_map *map = &arguments.map;
    *map = launch->strided.map;
    if (!(variant->options & WK_CUDA_IS_FLAT)) arguments.walk = launch->strided.walk;
    for (int i = 0; i < plan->operand_count; i++) {
        map->data[i] = operands[i];
        if (i && variant->by_value >> i & 1)
            memcpy(&map->values[i - 1], operands[i], (size_t)wk_item_size(plan->operands[i].dtype));
    }
    if (variant->options & WK_CUDA_CHECKS_DIVISOR)
        map->reporter = wk_cuda_reporter_for(device, (wk_cuda_fault){.text = fault});
    return wk_cuda_start(c, device, &launch->config, &arguments);
}

static bool execute_pointwise(wk_ctx *c, const wk_task *task, char *const *operands,
                              WK_UNUSED char *scratch) {
    const wk_map_problem *map = (const wk_map_problem *)task->problem;
    return start_map(c, wk_cuda_device_of_task(task), &map->plan,
                     WK_TASK_STATE(const wk_cuda_map_launch, task), operands,
                     map->kernel->integer_fault);
}

bool wk_cuda_prepare_pointwise(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_map_problem *map = (const wk_map_problem *)problem;
    const wk_pointwise *kernel = map->kernel;
    wk_cuda_variant variant = {"pointwise", WK_CUDA_KERNEL_NAMES[kernel->id], (uint8_t)map->dtype,
                               .options = kernel->has_condition ? WK_CUDA_HAS_CONDITION : 0};
    for (int i = 0; i < problem->operand_count; i++) {
        variant.operands[i] = (uint8_t)problem->operands[i].dtype;
        if (i && wk_rounds_input(map, i)) variant.rounded |= (uint8_t)(1U << i);
    }
    if (kernel->integer_fault && wk_category_of(map->dtype) == WK_INTEGRAL)
        variant.options |= WK_CUDA_CHECKS_DIVISOR;

    wk_cuda_map_launch *launch = WK_TASK_STATE(wk_cuda_map_launch, task);
    launch->config = (wk_cuda_config){.variant = variant};
    configure_map(wk_cuda_device_of_task(task), &map->plan, launch);
    return wk_cuda_finish_task(c, task, &launch->config, execute_pointwise);
}

/** The dimension along which the source is dense, if the target is so along another; or 0. */
static int crossing_dim(const wk_plan *plan) {
    const wk_operand *target = &plan->operands[0], *source = &plan->operands[1];
    const int64_t size = wk_item_size(source->dtype), least = WK_CUDA_TRANSPOSE_TILE / 2;
    if (plan->count < MIN_TO_TRANSPOSE || plan->sizes[0] < least ||
        target->strides[0] != wk_item_size(target->dtype) || source->strides[0] <= size)
        return 0;
    for (int d = 1; d < plan->ndim; d++)
        if (source->strides[d] == size && plan->sizes[d] >= least) return d;
    return 0;
}

/** A block for each square tile of dimensions 0 and `crossing`. */
static void configure_transpose(const wk_cuda_device *device, const wk_plan *plan, int crossing,
                                wk_cuda_map_launch *launch) {
    const int64_t *to = plan->operands[0].strides, *from = plan->operands[1].strides,
                  side = WK_CUDA_TRANSPOSE_TILE;
    launch->transposes = true;
    launch->transpose = (wk_cuda_transpose){.rows = (uint64_t)plan->sizes[crossing],
                                            .columns = (uint64_t)plan->sizes[0],
                                            .target_row_bytes = (uint64_t)to[crossing],
                                            .source_column_bytes = (uint64_t)from[0]};
    wk_cuda_walk *squares = &launch->transpose.squares;
    wk_cuda_walk_start(squares);
    wk_cuda_walk_add(squares, wk_divide_up(plan->sizes[0], side),
                     (wk_cuda_strides){{side * to[0], side * from[0], side, 0}});
    wk_cuda_walk_add(squares, wk_divide_up(plan->sizes[crossing], side),
                     (wk_cuda_strides){{side * to[crossing], side * from[crossing], 0, side}});
    for (int d = 1; d < plan->ndim; d++)
        if (d != crossing)
            wk_cuda_walk_add(squares, plan->sizes[d], (wk_cuda_strides){{to[d], from[d]}});
    launch->config.variant.file = "transpose";
    launch->config.variant.has_64bit_indices = wk_cuda_walk_finish(device, squares);
    launch->config.blocks = (int64_t)squares->count;
    launch->config.rows = 1;
}

void wk_cuda_configure_copy(const wk_cuda_device *device, const wk_plan *plan,
                            wk_cuda_map_launch *launch) {
    wk_dtype to = plan->operands[0].dtype, from = plan->operands[1].dtype;
    if (to == from) to = from = wk_cuda_bits_dtype(to);
    launch->config = (wk_cuda_config){
        .variant = {"copy", .dtype = (uint8_t)to, .operands = {(uint8_t)to, (uint8_t)from}}};
    const int crossing = crossing_dim(plan);
    if (crossing)
        configure_transpose(device, plan, crossing, launch);
    else
        configure_map(device, plan, launch);
}

bool wk_cuda_start_copy(wk_ctx *c, wk_cuda_device *device, const wk_plan *plan,
                        const wk_cuda_map_launch *launch, char *const *operands) {
    if (!launch->transposes) return start_map(c, device, plan, launch, operands, NULL);
    wk_cuda_transpose arguments = launch->transpose;
    arguments.target = operands[0];
    arguments.source = operands[1];
    return wk_cuda_start(c, device, &launch->config, &arguments);
}

static bool execute_copy(wk_ctx *c, const wk_task *task, char *const *operands,
                         WK_UNUSED char *scratch) {
    const wk_map_problem *map = (const wk_map_problem *)task->problem;
    return wk_cuda_start_copy(c, wk_cuda_device_of_task(task), &map->plan,
                              WK_TASK_STATE(const wk_cuda_map_launch, task), operands);
}

bool wk_cuda_prepare_copy(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_map_problem *map = (const wk_map_problem *)problem;
    wk_cuda_map_launch *launch = WK_TASK_STATE(wk_cuda_map_launch, task);
    wk_cuda_configure_copy(wk_cuda_device_of_task(task), &map->plan, launch);
    return wk_cuda_finish_task(c, task, &launch->config, execute_copy);
}

bool wk_cuda_fill_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp) {
    const wk_operand *target = &plan->operands[0];
    wk_cuda_job job = wk_cuda_begin(c, target->storage);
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
