/** The entries of the back-end table, and the parts of them that others are made of. */
#pragma once

#include "tensor/primitives/indexing.h"
#include "tensor/primitives/matmul.h"
#include "tensor/primitives/nn.h"
#include "tensor/primitives/random.h"
#include "tensor/primitives/reduction.h"
#include "tensor/primitives/sorting.h"
#include "vulkan/task.h"

bool wk_vk_prepare_copy(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_vk_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp);
bool wk_vk_prepare_pointwise(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_vk_prepare_reduce(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_vk_scan(wk_ctx *c, const wk_scan *scan);
bool wk_vk_prepare_softmax(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_vk_prepare_normalize(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_vk_sort(wk_ctx *c, wk_tensor *values, wk_tensor *positions, const wk_tensor *source,
                const wk_ranks *ranks);
bool wk_vk_search(wk_ctx *c, wk_tensor *counts, const wk_tensor *sorted, const wk_tensor *values,
                  bool right);
bool wk_vk_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative);
bool wk_vk_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis);
bool wk_vk_scatter(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, wk_combiner combiner);
wk_tensor *wk_vk_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values);
bool wk_vk_fill_random(wk_ctx *c, wk_tensor *target, const wk_law *law, const wk_stream *stream);
bool wk_vk_choose(wk_ctx *c, wk_tensor *draws, wk_tensor *weights, wk_tensor *greatest);
bool wk_vk_prepare_matmul(wk_ctx *c, const wk_problem *problem, wk_task *task);

/** Begins a job on the plan's device, with its operands pinned. */
void wk_vk_begin_plan(wk_vk_job *job, wk_ctx *c, const wk_plan *plan);

/** Copies two operands to scratch as `dtype`, with their elements alternating, so that they need
 *  only one slot. An absent operand is not copied. */
wk_vk_operand wk_vk_interleave(wk_vk_job *job, const wk_vk_box *box, const wk_vk_operand *operands,
                               const wk_dtype *dtypes, wk_dtype dtype);

/** Gathers into slot 0 from the table in slot 1, by the indices in slot 2. */
void wk_vk_gather_box(wk_vk_job *job, const wk_vk_box *box, const wk_axis *axis, wk_dtype dtype);

/** Dense rows of real elements. */
typedef struct {
    wk_vk_address address;
    wk_dtype dtype;
    int64_t rows, length;
} wk_vk_rows;

/** Replaces rows of int64 by their running sums. */
void wk_vk_accumulate(wk_vk_job *job, const wk_vk_rows *rows);

/** New scratch with a record for each element, in each row's order: a uint32 position and a key. */
wk_vk_address wk_vk_sorted_records(wk_vk_job *job, const wk_vk_rows *rows, bool is_descending);

/** wk_vk_search, for `share` values to each row. */
void wk_vk_search_rows(wk_vk_job *job, wk_vk_address counts, const wk_vk_rows *sorted,
                       wk_vk_address values, int64_t share, bool right);
