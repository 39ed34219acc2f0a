/** Checking indices, gathering, and compacting. */
#include "cuda/primitives.h"

enum { MIN_TO_PACK = 1024 }; // elements; fewer are not worth another kernel

static wk_cuda_reporter reporter_of(wk_cuda_device *device, const wk_axis *axis) {
    return wk_cuda_reporter_for(device, (wk_cuda_fault){.size = axis->size,
                                                        .dim = axis->dim,
                                                        .wraps = axis->wraps,
                                                        .refusal = axis->refusal});
}

wk_cuda_job wk_cuda_begin_lookup(wk_ctx *c, const wk_plan *plan, const wk_axis *axis,
                                 wk_cuda_lookup *lookup) {
    const wk_operand *table = &plan->operands[WK_TABLE_OPERAND];
    wk_cuda_job job = wk_cuda_begin(c, table->storage);
    for (int i = 0; i < WK_LOOKUP_OPERANDS; i++) job.storages[i] = plan->operands[i].storage;
    lookup->list = plan->operands[WK_LIST_OPERAND].data;
    lookup->table = table->data;
    lookup->indices = plan->operands[WK_INDEX_OPERAND].data;
    lookup->axis_bytes = (uint64_t)axis->stride * (uint64_t)wk_item_size(table->dtype);
    lookup->reporter = reporter_of(job.device, axis);
    return job;
}

int wk_cuda_lookup_width(const wk_plan *plan, const wk_cuda_lookup *lookup) {
    const wk_operand *list = &plan->operands[WK_LIST_OPERAND],
                     *table = &plan->operands[WK_TABLE_OPERAND];
    const int64_t size = wk_item_size(table->dtype);
    uint64_t bits = (uintptr_t)list->data | (uintptr_t)table->data | lookup->axis_bytes |
                    (uint64_t)(plan->sizes[0] * size);
    for (int d = 1; d < plan->ndim; d++) bits |= (uint64_t)(list->strides[d] | table->strides[d]);
    bool are_rows = list->strides[0] == size && table->strides[0] == size &&
                    !plan->operands[WK_INDEX_OPERAND].strides[0];
    return are_rows && plan->count >= MIN_TO_PACK && bits % WK_CUDA_PACK_BYTES == 0
               ? (int)(WK_CUDA_PACK_BYTES / size)
               : 0;
}

static bool run_lookup(wk_cuda_job *job, wk_cuda_variant *variant, wk_cuda_lookup *a) {
    variant->file = "gather";
    variant->has_64bit_indices = wk_cuda_walk_finish(job->device, &a->walk);
    return wk_cuda_launch(
        job, variant, wk_divide_up((int64_t)a->walk.count, WK_CUDA_LOOKUP_ROUNDS * WK_CUDA_THREADS),
        1, a);
}

bool wk_cuda_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis,
                           bool *any_negative) {
    const wk_operand *indices = &plan->operands[0];
    wk_cuda_job job = wk_cuda_begin(c, indices->storage);
    wk_cuda_lookup a = {.indices = indices->data, .reporter = reporter_of(job.device, axis)};
    wk_cuda_walk_start(&a.walk);
    for (int d = 0; d < plan->ndim; d++)
        wk_cuda_walk_add(&a.walk, plan->sizes[d],
                         (wk_cuda_strides){.of[WK_CUDA_INDEX] = indices->strides[d]});
    *any_negative = axis->wraps; // finding out would take a wait
    return run_lookup(&job, &(wk_cuda_variant){.dtype = WK_UINT8, .options = true}, &a);
}

bool wk_cuda_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis) {
    _Static_assert((int)WK_LIST_OPERAND == WK_CUDA_LIST && (int)WK_TABLE_OPERAND == WK_CUDA_TABLE &&
                       (int)WK_INDEX_OPERAND == WK_CUDA_INDEX,
                   "the walk has the plan's operands");
    wk_cuda_lookup a;
    wk_cuda_job job = wk_cuda_begin_lookup(c, plan, axis, &a);
    wk_cuda_variant variant = {
        .dtype = (uint8_t)wk_cuda_bits_dtype(plan->operands[WK_TABLE_OPERAND].dtype)};
    wk_cuda_walk_plan(&a.walk, plan);
    int width = wk_cuda_lookup_width(plan, &a);
    if (width) {
        wk_cuda_walk_by_packs(&a.walk, width);
        variant =
            (wk_cuda_variant){.dtype = WK_UINT32, .width = WK_CUDA_PACK_BYTES / 4, .packed = true};
    }
    return run_lookup(&job, &variant, &a);
}

/** Leaves the running counts of the blocks, and waits for the total. */
static bool count_chosen(wk_cuda_job *job, wk_cuda_compaction *a, int64_t blocks,
                         bool has_64bit_indices) {
    wk_cuda_variant variant = {"compact", "count_chosen", WK_UINT8,
                               .has_64bit_indices = has_64bit_indices};
    a->counts = wk_cuda_scratch(job, blocks, sizeof *a->counts);
    if (!a->counts || !wk_cuda_launch(job, &variant, blocks, 1, a) ||
        (blocks > 1 && !wk_cuda_sum_along_rows(job, a->counts, WK_INT64, 1, blocks)))
        return false;
    wk_cuda_pin(job);
    bool done = wk_cuda_copy_bytes(job->c, &job->device->backend, WK_TO_HOST, &a->total,
                                   a->counts + blocks - 1, sizeof a->total);
    wk_cuda_unpin(job);
    return done;
}

wk_tensor *wk_cuda_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values) {
    wk_cuda_job job = wk_cuda_begin(c, mask->storage);
    job.storages[1] = wk_storage_of(values);
    const int ndim = mask->ndim;
    const wk_dtype dtype = values ? values->dtype : WK_INT64;
    // Every dimension gives a coordinate, so none is merged.
    wk_cuda_compaction a = {.mask = (const uint8_t *)wk_data_of(mask),
                            .values = wk_data_of(values),
                            .shape = {.count = (uint64_t)wk_tensor_numel(mask), .ndim = ndim}};
    for (int d = 0; d < ndim; d++) a.shape.dims[d].size = (uint64_t)mask->sizes[ndim - 1 - d];
    wk_cuda_variant variant = {"compact", values ? "write_values" : "write_coordinates",
                               (uint8_t)wk_cuda_bits_dtype(dtype),
                               .has_64bit_indices = wk_cuda_walk_finish(job.device, &a.shape)};
    const int64_t blocks =
        wk_divide_up((int64_t)a.shape.count, WK_CUDA_COMPACT_ITEMS * WK_CUDA_THREADS);

    wk_tensor *result = NULL;
    if (count_chosen(&job, &a, blocks, variant.has_64bit_indices)) {
        int64_t sizes[] = {ndim, (int64_t)a.total};
        result = wk_tensor_new(c, &job.device->backend, dtype, values ? 1 : 2,
                               values ? sizes + 1 : sizes, NULL);
    }
    a.result = wk_data_of(result);
    if (result && wk_tensor_numel(result) && !wk_cuda_launch(&job, &variant, blocks, 1, &a))
        result = NULL;
    return wk_scope_drop_but(c, job.mark, result);
}
