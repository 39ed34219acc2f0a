/** What the files of the CPU back end share. */
#pragma once

#include "base/pool.h"
#include "cpu/kernels.h"
#include "iter/plan.h"

/** Bytes in each buffer that elements are staged in; all of a call's fit in the L1 cache. */
enum { WK_STAGE_BYTES = 4096 };

/** Elements that make whole vectors and whole cache lines of any dtype. */
enum { WK_GRANULE = 64 };

// With data in the L2 cache, on a recent core. It only sizes the shares of a job.
#define WK_NANOSECONDS_FOR_COST_1 0.06

bool wk_cpu_prepare_copy(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_pointwise(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_reduce(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_matmul(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_packed_product(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_lowbit_product(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_softmax(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_normalize(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_normalize_backward(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_standardize(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_convolve(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_pool(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_boxes(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_pad(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_triangle(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_attention(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_recur(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_sample_grid(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_resample(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_sum_bags(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cpu_prepare_ctc(wk_ctx *c, const wk_problem *problem, wk_task *task);

bool wk_cpu_scan(wk_ctx *c, const struct wk_scan *scan);
bool wk_cpu_linalg(wk_ctx *c, const struct wk_linalg_problem *problem);
bool wk_cpu_fourier(wk_ctx *c, const struct wk_fourier_problem *problem);
bool wk_cpu_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp);

extern const struct wk_sorting_primitives wk_cpu_sorting;
extern const struct wk_indexing_primitives wk_cpu_indexing;
extern const struct wk_random_primitives wk_cpu_random;

/** Converts dense elements between any two dtypes, rounding once. */
void wk_cpu_cast(const wk_cpu_kernels *kernels, wk_dtype to, void *target, wk_dtype from,
                 const void *source, int64_t count);

/** Brackets a primitive's work, of one or several wk_parallel_for. If that is long, other threads
 *  of a binding may run meanwhile, so the storages are pinned. Between the two calls, nothing may
 * use the context's error or scope, or read a tensor's sizes and strides, which those threads can
 *  change. `storages` must last until the end. */
typedef struct {
    wk_ctx *c; // NULL for short work
    wk_storage *const *storages;
    int count;
} wk_cpu_work;
wk_cpu_work wk_cpu_begin(wk_ctx *c, double nanoseconds, wk_storage *const *storages, int count);
void wk_cpu_end(wk_cpu_work work);

/** The same for a task, whose operands its caller has pinned. */
WK_INLINE wk_cpu_work wk_cpu_begin_task(wk_ctx *c, const wk_task *task) {
    return wk_cpu_begin(c, task->nanoseconds, NULL, 0);
}

/** All of a task's work, if that is one wk_parallel_for. */
WK_INLINE void wk_cpu_run_task(wk_ctx *c, const wk_task *task, int64_t count, int64_t granule,
                               wk_range_function function, void *job) {
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_parallel_for(task->threads, count, granule, task->nanoseconds, function, job);
    wk_cpu_end(work);
}

/** Calls `function` on ranges of the plan's elements that start at multiples of `granule`, on as
 *  many threads as pay. `cost` is the time for an element, where a float32 addition takes 1. */
void wk_cpu_run(wk_ctx *c, const wk_plan *plan, int64_t granule, double cost,
                wk_range_function function, void *job);
