#include "cuda/launch.h"

#include <stdlib.h>
#include <string.h>

/** Entries are only added, so looking one up takes no lock. */
typedef struct wk_cuda_kernel {
    wk_cuda_variant variant;
    wk_cu_function function;
    struct wk_cuda_kernel *next;
} kernel;

static size_t bucket_of(const wk_cuda_variant *variant) {
    uint64_t words[4] = {0}, hash = 0;
    _Static_assert(WK_CUDA_VARIANT_BYTES <= sizeof words, "the hash covers a variant");
    memcpy(words, variant, WK_CUDA_VARIANT_BYTES);
    for (size_t i = 0; i < WK_COUNT_OF(words); i++)
        hash = (hash ^ words[i] ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(hash >> 40) % WK_CUDA_KERNEL_BUCKETS;
}

void wk_cuda_pin(const wk_cuda_job *job) {
    for (int i = 0; i < WK_CUDA_OPERANDS; i++)
        if (job->storages[i]) wk_storage_pin(job->storages[i]);
}

void wk_cuda_unpin(const wk_cuda_job *job) {
    for (int i = 0; i < WK_CUDA_OPERANDS; i++)
        if (job->storages[i]) wk_storage_unpin(job->storages[i]);
}

/** Threads that want the same kernel at once each build it, which is wasteful but harmless. */
static WK_COLD kernel *add_kernel(wk_cuda_job *job, const wk_cuda_variant *variant,
                                  _Atomic(kernel *) *bucket) {
    wk_cuda_failure failure;
    kernel *made = malloc(sizeof *made); // it outlives every context, and so their allocators
    if (!made) return wk_fail(job->c, WK_ENOMEM, "there is no memory for a kernel");
    wk_cuda_pin(job);
    wk_long_work_begin(job->c);
    *made = (kernel){*variant, wk_cuda_build(job->device, variant, &failure), NULL};
    wk_long_work_end(job->c);
    wk_cuda_unpin(job);
    if (!made->function) {
        free(made);
        return wk_fail(job->c, failure.code, "%s", failure.message);
    }
    made->next = atomic_load(bucket);
    while (!atomic_compare_exchange_weak(bucket, &made->next, made)) continue;
    return made;
}

bool wk_cuda_compile(wk_cuda_job *job, wk_cuda_config *config) {
    if (!wk_cuda_check_process(job->c)) return false;
    if (config->blocks > INT32_MAX)
        return wk_fail(job->c, WK_EUNSUPPORTED,
                       "this needs %" PRId64 " blocks of threads, and CUDA starts 2^31 - 1",
                       config->blocks);
    const wk_cuda_variant *variant = &config->variant;
    _Atomic(kernel *) *bucket = &job->device->kernels[bucket_of(variant)];
    kernel *found = atomic_load_explicit(bucket, memory_order_acquire);
    while (found && memcmp(&found->variant, variant, WK_CUDA_VARIANT_BYTES) != 0)
        found = found->next;
    if (!found && !(found = add_kernel(job, variant, bucket))) return false;
    config->function = found->function;
    return true;
}

bool wk_cuda_finish_task(wk_ctx *c, wk_task *task, wk_cuda_config *config,
                         bool (*execute)(wk_ctx *, const wk_task *, char *const *, char *)) {
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    task->execute = execute;
    task->scratch_bytes = config->scratch_bytes;
    return wk_cuda_compile(&job, config);
}

bool wk_cuda_start(wk_ctx *c, wk_cuda_device *device, const wk_cuda_config *config,
                   void *arguments) {
    if (!wk_cuda_check_process(c)) return false;
    bool has_pushed = wk_cuda_enter(device);
    wk_cu_result result =
        wk_cu.cuLaunchKernel(config->function, (unsigned)config->blocks, (unsigned)config->rows, 1,
                             WK_CUDA_THREADS, 1, 1, 0, WK_CUDA_STREAM, &arguments, NULL);
    wk_cuda_leave(has_pushed);
    return wk_cuda_check(c, device, result, "starting a kernel");
}

bool wk_cuda_launch(wk_cuda_job *job, const wk_cuda_variant *variant, int64_t blocks, int64_t rows,
                    void *arguments) {
    wk_cuda_config config = {.variant = *variant, .blocks = blocks, .rows = rows};
    return wk_cuda_compile(job, &config) && wk_cuda_start(job->c, job->device, &config, arguments);
}

void *wk_cuda_scratch(wk_cuda_job *job, int64_t count, int64_t item_size) {
    int64_t size;
    if (!wk_ready(job->c)) return NULL;
    if (__builtin_mul_overflow(count, item_size, &size)) size = INT64_MAX; // which is refused
    return wk_data_of(wk_tensor_new(job->c, &job->device->backend, WK_UINT8, 1, &size, NULL));
}

bool wk_cuda_zero(wk_cuda_job *job, void *data, size_t size) {
    bool has_pushed = wk_cuda_enter(job->device);
    wk_cu_result result = wk_cu.cuMemsetD8Async(wk_cu_address_of(data), 0, size, WK_CUDA_STREAM);
    wk_cuda_leave(has_pushed);
    return wk_cuda_check(job->c, job->device, result, "clearing memory");
}
