/** Starting kernels, on behalf of one primitive. */
#pragma once

#include "cuda/variant.h"
#include "cuda/walk.h"
#include "gpu/divisor.h"

/** One call of a primitive. Other threads may run while a kernel compiles, and may change the
 *  caller's tensors, so read everything that is needed from those before the first launch. */
typedef struct {
    wk_ctx *c;
    wk_cuda_device *device;
    size_t mark;
    wk_storage *storages[WK_CUDA_OPERANDS]; // pinned while other threads run; may be NULL
} wk_cuda_job;

/** Starts a job on the device of `first`. The caller adds the other storages. */
WK_INLINE wk_cuda_job wk_cuda_begin(wk_ctx *c, wk_storage *first) {
    return (wk_cuda_job){c, wk_cuda_device_of(first->backend), c->scope_count, {first}};
}

WK_INLINE wk_cuda_device *wk_cuda_device_of_task(const wk_task *task) {
    return wk_cuda_device_of(task->problem->backend);
}

/** Starts a job for a task. It pins nothing, because the task's caller has pinned the operands. */
WK_INLINE wk_cuda_job wk_cuda_begin_task(wk_ctx *c, const wk_task *task) {
    return (wk_cuda_job){c, wk_cuda_device_of_task(task), c->scope_count, {NULL}};
}

/** Drops the job's scratch memory, and returns `done`. */
WK_INLINE bool wk_cuda_end(wk_cuda_job *job, bool done) {
    if (job->c->scope_count > job->mark) wk_scope_drop(job->c, job->mark);
    return done;
}

WK_INLINE wk_storage *wk_storage_of(const wk_tensor *tensor) {
    return tensor ? tensor->storage : NULL;
}
WK_INLINE char *wk_data_of(const wk_tensor *tensor) {
    return tensor ? wk_tensor_data(tensor) : NULL;
}

/** Memory on the device until the job ends. NULL if that or an earlier step failed. */
void *wk_cuda_scratch(wk_cuda_job *job, int64_t count, int64_t item_size);

void wk_cuda_pin(const wk_cuda_job *job);
void wk_cuda_unpin(const wk_cuda_job *job);

/** A launch configuration: a variant, and a grid of `blocks` by `rows` blocks of threads. */
typedef struct {
    wk_cuda_variant variant;
    int64_t blocks, rows;
    size_t scratch_bytes;    // for the partial results of blocks
    wk_cu_function function; // NULL until it is compiled
} wk_cuda_config;

/** Checks the grid and sets `function`. A variant is compiled only the first time. */
bool wk_cuda_compile(wk_cuda_job *job, wk_cuda_config *config);

/** Compiles a task's kernel, and gives the task its `execute` and the size of its scratch. */
bool wk_cuda_finish_task(wk_ctx *c, wk_task *task, wk_cuda_config *config,
                         bool (*execute)(wk_ctx *, const wk_task *, char *const *, char *));

/** Launches a compiled kernel. `arguments` starts with the struct that the kernel takes. */
bool wk_cuda_start(wk_ctx *c, wk_cuda_device *device, const wk_cuda_config *config,
                   void *arguments);

/** Compiles and launches, for the primitives that run in one step. */
bool wk_cuda_launch(wk_cuda_job *job, const wk_cuda_variant *variant, int64_t blocks, int64_t rows,
                    void *arguments);

bool wk_cuda_zero(wk_cuda_job *job, void *data, size_t size);

WK_INLINE int64_t wk_cuda_blocks_for(int64_t threads) {
    return wk_divide_up(threads, WK_CUDA_THREADS);
}

enum { WK_CUDA_LOG_WARP = 5, WK_CUDA_LOG_THREADS = 8 };

/** The dtype to copy elements as, so that all dtypes of one size share a kernel. */
WK_INLINE wk_dtype wk_cuda_bits_dtype(wk_dtype dtype) {
    return wk_category_of(dtype) == WK_COMPLEX ? dtype : WK_UINT8 + wk_log2_up(wk_item_size(dtype));
}
