#include "cpu/backend.h"

#include "cpu/primitives.h"

#include <string.h>

// With data in the L2 cache, on a recent core. It only sizes the shares of a job.
#define NANOSECONDS_FOR_COST_1 0.06

enum { LONG_WORK_NANOSECONDS = 10000 };

void wk_cpu_run(wk_ctx *c, const wk_plan *plan, int64_t granule, double cost,
                wk_range_function function, void *job) {
    double nanoseconds = (double)plan->count * cost * NANOSECONDS_FOR_COST_1;
    bool is_long = nanoseconds >= LONG_WORK_NANOSECONDS && c->before_long_work;
    if (is_long) {
        for (int i = 0; i < plan->operand_count; i++) wk_storage_pin(plan->operands[i].storage);
        wk_long_work_begin(c);
    }
    wk_parallel_for(c->threads, plan->count, granule, nanoseconds, function, job);
    if (is_long) {
        wk_long_work_end(c);
        for (int i = 0; i < plan->operand_count; i++) wk_storage_unpin(plan->operands[i].storage);
    }
}

static bool copy_bytes(wk_ctx *c, void *target, const void *source, size_t size) {
    (void)c;
    memcpy(target, source, size);
    return true;
}

const wk_backend wk_cpu_backend = {
    .name = "cpu",
    .device = WK_CPU,
    .has_host_memory = true,
    .allocate = wk_allocate_aligned,
    .release = wk_free_aligned,
    .copy_bytes = copy_bytes,
    .copy = wk_cpu_copy,
    .pointwise = wk_cpu_pointwise,
    .ramp = wk_cpu_ramp,
};
