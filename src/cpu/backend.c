#include "cpu/backend.h"

#include "cpu/conv/chain.h"
#include "cpu/fourier/tables.h"
#include "cpu/primitives.h"

#include <string.h>

wk_cpu_work wk_cpu_begin(wk_ctx *c, double nanoseconds, wk_storage *const *storages, int count) {
    if (count) wk_note_unrecorded_work(c); // a task names no storages
    if (nanoseconds < WK_LONG_WORK_NANOSECONDS || !c->before_long_work) return (wk_cpu_work){0};
    for (int i = 0; i < count; i++) wk_storage_pin(storages[i]);
    wk_long_work_begin(c);
    return (wk_cpu_work){c, storages, count};
}

void wk_cpu_end(wk_cpu_work work) {
    if (work.c) wk_long_work_end(work.c);
    for (int i = 0; i < work.count; i++) wk_storage_unpin(work.storages[i]);
}

void wk_cpu_run(wk_ctx *c, const wk_plan *plan, int64_t granule, double cost,
                wk_range_function function, void *job) {
    double nanoseconds = (double)plan->count * cost * WK_NANOSECONDS_FOR_COST_1;
    wk_storage *storages[WK_MAX_OPERANDS];
    for (int i = 0; i < plan->operand_count; i++) storages[i] = plan->operands[i].storage;
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, plan->operand_count);
    wk_parallel_for(c->threads, plan->count, granule, nanoseconds, function, job);
    wk_cpu_end(work);
}

static void *allocate(wk_ctx *c, WK_UNUSED const wk_backend *backend, size_t size) {
    return wk_allocate_aligned(c, size);
}

static void release(WK_UNUSED const wk_backend *backend, const wk_allocator *allocator, void *data,
                    size_t size) {
    wk_free_aligned(allocator, data, size);
}

static bool copy_bytes(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_backend *backend,
                       WK_UNUSED wk_direction direction, void *target, const void *source,
                       size_t size) {
    memcpy(target, source, size);
    return true;
}

static bool synchronize(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_backend *backend) { return true; }

static bool empty_cache(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_backend *backend) {
    wk_empty_table_cache();
    wk_empty_cache();
    return true;
}

const wk_backend wk_cpu_backend = {
    .device = WK_CPU,
    .model = "CPU",
    .has_host_memory = true,
    .allocate = allocate,
    .release = release,
    .copy_bytes = copy_bytes,
    .synchronize = synchronize,
    .empty_cache = empty_cache,
    .prepare = {[WK_PRIMITIVE_PACKED_PRODUCT] = wk_cpu_prepare_packed_product,
                [WK_PRIMITIVE_LOWBIT_PRODUCT] = wk_cpu_prepare_lowbit_product,
                [WK_PRIMITIVE_COPY] = wk_cpu_prepare_copy,
                [WK_PRIMITIVE_POINTWISE] = wk_cpu_prepare_pointwise,
                [WK_PRIMITIVE_REDUCE] = wk_cpu_prepare_reduce,
                [WK_PRIMITIVE_MATMUL] = wk_cpu_prepare_matmul,
                [WK_PRIMITIVE_SOFTMAX] = wk_cpu_prepare_softmax,
                [WK_PRIMITIVE_NORMALIZE] = wk_cpu_prepare_normalize,
                [WK_PRIMITIVE_NORMALIZE_BACKWARD] = wk_cpu_prepare_normalize_backward,
                [WK_PRIMITIVE_STANDARDIZE] = wk_cpu_prepare_standardize,
                [WK_PRIMITIVE_CONVOLVE] = wk_cpu_prepare_convolve,
                [WK_PRIMITIVE_POOL] = wk_cpu_prepare_pool,
                [WK_PRIMITIVE_BOXES] = wk_cpu_prepare_boxes,
                [WK_PRIMITIVE_PAD] = wk_cpu_prepare_pad,
                [WK_PRIMITIVE_TRIANGLE] = wk_cpu_prepare_triangle,
                [WK_PRIMITIVE_ATTENTION] = wk_cpu_prepare_attention,
                [WK_PRIMITIVE_CHAIN] = wk_cpu_prepare_chain,
                [WK_PRIMITIVE_RECUR] = wk_cpu_prepare_recur,
                [WK_PRIMITIVE_SAMPLE_GRID] = wk_cpu_prepare_sample_grid,
                [WK_PRIMITIVE_RESAMPLE] = wk_cpu_prepare_resample,
                [WK_PRIMITIVE_SUM_BAGS] = wk_cpu_prepare_sum_bags,
                [WK_PRIMITIVE_CTC] = wk_cpu_prepare_ctc},
    .ramp = wk_cpu_ramp,
    .scan = wk_cpu_scan,
    .sorting = &wk_cpu_sorting,
    .indexing = &wk_cpu_indexing,
    .random = &wk_cpu_random,
    .linalg = wk_cpu_linalg,
    .fourier = wk_cpu_fourier,
};
