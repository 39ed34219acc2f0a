/** The iteration plan: an output and its inputs as byte strides over one shape, with dimensions
 *  in memory order and merged where they can be. Every back end works from it. */
#pragma once

#include "tensor/backend.h"
#include "tensor/shape.h"

typedef struct {
    wk_storage *storage;
    char *data;
    wk_dtype dtype;
    bool is_0d; // a 0-d input may keep its precision; see wk_rounds_input
    int64_t strides[WK_MAX_DIMS];
} wk_operand;

/** Dimension 0 is the innermost. There is at least one; with only one, strides[1] is 0. */
struct wk_plan {
    int ndim, operand_count;
    int64_t count; // of elements
    int64_t sizes[WK_MAX_DIMS];
    wk_operand operands[WK_MAX_OPERANDS]; // the output first
};

/** The shape that tensors broadcast to. */
bool wk_broadcast_shape(wk_ctx *c, wk_tensor *const *tensors, size_t count, wk_shape *shape);

/** Whether a tensor can be expanded to these sizes. */
bool wk_broadcasts_to(const wk_tensor *self, int ndim, const int64_t *sizes);

/** PyTorch's strides for a new result of these inputs: `strides`, or NULL for row-major. */
const int64_t *wk_result_strides(const wk_shape *shape, wk_tensor *const *inputs, int count,
                                 int64_t *strides);

/** The inputs must broadcast to the output's shape, and be safe to read (see wk_needs_snapshot).
 *  False if there are no elements, and so nothing to do. */
bool wk_plan_init(wk_plan *plan, const wk_tensor *output, wk_tensor *const *inputs, int count);

/** Adds an outermost dimension to a plan, or coalesces it with the previous one. Operand i has the
 *  stride strides[i][dim] there, in elements. A dimension of size 1 is left out. */
void wk_plan_append_dim(wk_plan *plan, int64_t size, const int64_t (*strides)[WK_MAX_DIMS],
                        int dim);

/** Sets an operand up for a plan of one dimension, as `count` elements in a row. */
WK_INLINE void wk_operand_init(wk_operand *operand, const wk_tensor *tensor, int64_t count) {
    operand->storage = tensor->storage;
    operand->data = wk_tensor_data(tensor);
    operand->dtype = tensor->dtype;
    operand->is_0d = tensor->ndim == 0;
    operand->strides[0] = count == 1 ? 0 : wk_item_size(tensor->dtype);
    operand->strides[1] = 0;
}

/** wk_plan_init for tensors that are all row-major and of one shape. */
WK_INLINE bool wk_plan_init_contiguous(wk_plan *plan, const wk_tensor *output,
                                       wk_tensor *const *inputs, int count) {
    plan->ndim = 1;
    plan->operand_count = 1 + count;
    plan->count = plan->sizes[0] = wk_tensor_numel(output);
    wk_operand_init(&plan->operands[0], output, plan->count);
    for (int i = 0; i < count; i++) wk_operand_init(&plan->operands[1 + i], inputs[i], plan->count);
    return plan->count != 0;
}

/** The problem of two primitives. WK_PRIMITIVE_POINTWISE applies `kernel` in `dtype`.
 *  WK_PRIMITIVE_COPY uses neither field, and converts its one input to the output's dtype. That
 *  input's strides may be negative, as for `flip`. */
typedef struct {
    wk_problem base;
    wk_plan plan;
    const wk_pointwise *kernel;
    wk_dtype dtype;
} wk_map_problem;

/** Completes a problem whose plan is set. With no kernel it is a copy. */
WK_INLINE const wk_problem *wk_pose_map(wk_map_problem *map, const wk_pointwise *kernel,
                                        wk_dtype dtype) {
    const wk_operand *operands = map->plan.operands;
    map->base.primitive = kernel ? WK_PRIMITIVE_POINTWISE : WK_PRIMITIVE_COPY;
    map->base.backend = operands[0].storage->backend;
    map->base.constants = 0;
    map->base.operand_count = map->plan.operand_count;
    for (int i = 0; i < map->plan.operand_count; i++)
        map->base.operands[i] =
            (wk_memory){operands[i].storage, operands[i].data, operands[i].dtype};
    map->kernel = kernel;
    map->dtype = dtype;
    return &map->base;
}

WK_INLINE bool wk_run_map(wk_ctx *c, wk_map_problem *map, const wk_pointwise *kernel,
                          wk_dtype dtype) {
    return wk_run_problem(c, wk_pose_map(map, kernel, dtype));
}

/** A plan for operands at these addresses: `plan` if they are the prepared ones, or else a changed
 *  copy of it, stored in `room`. */
WK_INLINE const wk_plan *wk_plan_at(const wk_plan *plan, char *const *operands, wk_plan *room) {
    bool has_moved = false;
    for (int i = 0; i < plan->operand_count; i++)
        has_moved |= plan->operands[i].data != operands[i];
    if (!has_moved) return plan;
    *room = *plan;
    for (int i = 0; i < plan->operand_count; i++) room->operands[i].data = operands[i];
    return room;
}

/** Whether an input of a 16-bit float kernel is first rounded to that dtype. A 0-d input is not, so
 *  x * 0.1 is rounded only once. But comparisons do round it, so x == 0.1 can be true. */
WK_INLINE bool wk_rounds_input(const wk_map_problem *map, int operand) {
    const wk_operand *input = &map->plan.operands[operand];
    const bool keeps_digits =
        input->is_0d && map->plan.operand_count > 2 && map->kernel->result != WK_RESULT_BOOL;
    return wk_is_half(map->dtype) && input->dtype != map->dtype && !keeps_digits &&
           !(operand == 1 && map->kernel->has_condition);
}

/** Copies and converts, also between devices. `source` must meet the conditions of wk_plan_init. */
bool wk_run_copy(wk_ctx *c, wk_tensor *target, wk_tensor *source);
