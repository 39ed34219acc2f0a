/** Looking for indices that are out of range. */
#include "cpu/indexing/primitives.h"
#include "cpu/tiles.h"

#include <stdatomic.h>

enum { COST = 2 }; // of checking an index, in the units of a pointwise row's `cost`

typedef struct {
    bool is_bad, any_negative;
    int64_t bad_index;
} finding;

/** Stops at the first bad index of the range. */
static finding search(const wk_plan *plan, int operand, const wk_axis *axis, int64_t begin,
                      int64_t end) {
    const struct wk_indexing_kernels *kernels = wk_cpu_best_kernels()->indexing;
    int64_t lowest = axis->wraps ? -axis->size : 0, stride = plan->operands[operand].strides[0];
    finding found = {0};
    wk_cursor at;
    wk_cursor_init(&at, plan, begin, end);
    wk_tile row;
    do {
        row = wk_cursor_row(&at, WK_STAGE_BYTES / sizeof(int64_t));
        const char *indices = at.data[operand];
        if (stride == sizeof(int64_t) &&
            kernels->are_below((const int64_t *)indices, row.columns, axis->size))
            continue;
        for (int64_t i = 0; i < row.columns; i++) {
            int64_t index = *(const int64_t *)(indices + i * stride);
            if (index < lowest || index >= axis->size) return (finding){true, false, index};
            found.any_negative |= index < 0;
        }
    } while (wk_cursor_advance(&at, row));
    return found;
}

bool wk_cpu_refuse_first_index(wk_ctx *c, const wk_plan *plan, int operand, const wk_axis *axis) {
    finding found = search(plan, operand, axis, 0, plan->count);
    if (found.is_bad) return wk_refuse_index(c, axis, found.bad_index);
    return wk_fail(c, WK_EVALUE, "another thread changed the indices during the call");
}

typedef struct {
    const wk_plan *plan;
    const wk_axis *axis;
    atomic_bool any_bad, any_negative;
} check_job;

static void check_range(void *argument, int64_t begin, int64_t end) {
    check_job *job = argument;
    finding found = search(job->plan, 0, job->axis, begin, end);
    if (found.is_bad) atomic_store_explicit(&job->any_bad, true, memory_order_relaxed);
    if (found.any_negative) atomic_store_explicit(&job->any_negative, true, memory_order_relaxed);
}

bool wk_cpu_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative) {
    check_job job = {plan, axis, false, false};
    wk_cpu_run(c, plan, WK_GRANULE, COST, check_range, &job);
    *any_negative = job.any_negative;
    return !job.any_bad || wk_cpu_refuse_first_index(c, plan, 0, axis);
}
