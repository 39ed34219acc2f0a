/** Compaction: runs of the mask are counted, the counts are summed, and each run is written. */
#include "vulkan/primitives.h"
#include "vulkan/transfer.h"

/** As in shaders/compact.comp. */
typedef struct {
    uint64_t length, step, size, first;
    uint32_t bound;
} compact_arguments;

static void run_step(wk_vk_job *job, uint32_t step, wk_dtype dtype, const wk_vk_box *box,
                     compact_arguments arguments) {
    wk_vk_kernel kernel = {.variant = {"compact", {step, (uint32_t)wk_vk_bits_dtype(dtype)}},
                           WK_VK_ARGUMENTS(arguments),
                           .cost = COMPACT_RUN};
    wk_vk_run(job, &kernel, box);
}

/** The host does not know which runs fill which part of a long result, so all try each part. */
static void write_row(wk_vk_job *job, uint32_t step, wk_vk_box *box, const wk_vk_rows *row,
                      compact_arguments arguments) {
    int64_t size = wk_item_size(row->dtype), part = job->device->window / size;
    for (int64_t first = 0; first < row->length; first += part) {
        arguments.first = (uint64_t)first;
        arguments.bound = (uint32_t)wk_imin(part, row->length - first);
        wk_vk_bind(box, 0, row->address + (uint64_t)(first * size), arguments.bound * size);
        run_step(job, step, row->dtype, box, arguments);
    }
}

static bool count_chosen(wk_vk_job *job, const wk_backend *backend, const wk_vk_box *box,
                         int64_t length, int64_t *count) {
    wk_vk_rows totals = {box->operands[3].address, WK_INT64, 1, box->sizes[0]};
    wk_vk_begin(job, backend);
    run_step(job, COMPACT_COUNT, WK_INT64, box, (compact_arguments){.length = (uint64_t)length});
    wk_vk_accumulate(job, &totals);
    wk_vk_download(job, count, totals.address + 8 * (uint64_t)(totals.length - 1), sizeof *count);
    wk_vk_report_faults(job);
    return wk_vk_end(job);
}

static wk_tensor *compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values) {
    const wk_backend *backend = wk_backend_of(mask);
    wk_shape shape = wk_shape_of(mask);
    int64_t length = wk_tensor_numel(mask), runs = wk_divide_up(length, COMPACT_RUN), count = 0;
    wk_dtype dtype = values ? values->dtype : WK_INT64;
    int64_t run_bytes = values ? COMPACT_RUN * wk_item_size(dtype) : 0;
    wk_vk_box box = {0};
    wk_vk_add_inner(&box, runs, (wk_vk_strides){{0, COMPACT_RUN, run_bytes, 8, COMPACT_RUN}});
    wk_vk_bind(&box, 1, wk_vk_address_of(mask), COMPACT_RUN);
    wk_vk_bind(&box, 2, wk_vk_address_of(values), run_bytes);
    wk_tensor *totals = wk_tensor_new(c, backend, WK_INT64, 1, &runs, NULL);
    wk_vk_bind(&box, 3, wk_vk_address_of(totals), 8);
    if (!totals || !count_chosen(&(wk_vk_job){.c = c}, backend, &box, length, &count)) return NULL;

    int64_t sizes[] = {shape.ndim, count};
    wk_tensor *result = values ? wk_tensor_new(c, backend, dtype, 1, &count, NULL)
                               : wk_tensor_new(c, backend, dtype, 2, sizes, NULL);
    if (!result) return NULL;
    wk_vk_rows row = {wk_vk_address_of(result), dtype, 1, count};
    compact_arguments arguments = {.length = (uint64_t)length, .step = (uint64_t)length};
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, backend);
    if (values) write_row(&job, COMPACT_VALUES, &box, &row, arguments);
    for (int d = 0; !values && d < shape.ndim; d++, row.address += 8 * (uint64_t)count) {
        arguments.size = (uint64_t)shape.sizes[d];
        arguments.step /= arguments.size;
        write_row(&job, COMPACT_COORDINATES, &box, &row, arguments);
    }
    return wk_vk_end(&job) ? result : NULL;
}

/** It takes two jobs, since the result is allocated between them, so it pins for both. */
wk_tensor *wk_vk_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values) {
    wk_storage *storages[] = {mask->storage, values ? values->storage : mask->storage};
    for (int i = 0; i < 2; i++) wk_storage_pin(storages[i]);
    wk_tensor *result = compact(c, mask, values);
    for (int i = 0; i < 2; i++) wk_storage_unpin(storages[i]);
    return result;
}
