/** Sorting, selecting and searching. */
#include "cuda/primitives.h"

enum {
    MIN_IN_BLOCK = 2 * WK_CUDA_THREADS, // elements of short rows, so that each thread has a pair
    SELECTED_BY_ONE_BLOCK = 32768,      // elements, in about the time of a radix sort's launches
};

static bool sort_short_rows(wk_cuda_job *job, wk_cuda_sorting *a, wk_dtype dtype) {
    a->log_padded = (uint32_t)wk_log2_up(a->length);
    a->block_rows = (uint32_t)wk_imax(MIN_IN_BLOCK >> a->log_padded, 1);
    wk_cuda_variant variant = {"sort_short", "sort_rows", .dtype = (uint8_t)dtype};
    return wk_cuda_launch(job, &variant, wk_divide_up(a->rows, a->block_rows), 1, a);
}

static bool sort_by_digits(wk_cuda_job *job, wk_cuda_sorting *a, wk_dtype dtype) {
    const bool has_64bit_indices = wk_cuda_needs_64bit_indices(job->device, a->length);
    const wk_dtype index_dtype = has_64bit_indices ? WK_UINT64 : WK_UINT32;
    const int64_t passes = wk_item_size(dtype), index_size = wk_item_size(index_dtype);
    const int64_t tiles =
        wk_divide_up(a->length, WK_CUDA_RADIX_ITEMS(passes, has_64bit_indices) * WK_CUDA_THREADS);
    void *keys[2] = {0}, *positions[2] = {0};
    for (int i = 0; i < 2 && i < passes - 1; i++) {
        keys[i] = wk_cuda_scratch(job, a->rows * a->length, passes);
        positions[i] = wk_cuda_scratch(job, a->rows * a->length, index_size);
    }
    a->tiles = (uint32_t)tiles;
    a->counts = wk_cuda_scratch(job, a->rows * tiles * WK_CUDA_DIGITS, index_size);
    if (!a->counts) return false;

    wk_cuda_variant counting = {"sort_long", "count_digits", (uint8_t)dtype,
                                .has_64bit_indices = has_64bit_indices};
    wk_cuda_variant moving = {"sort_long", "move_tile", (uint8_t)dtype,
                              .has_64bit_indices = has_64bit_indices};
    a->to_keys = a->to_positions = NULL;
    for (int pass = 0; pass < passes; pass++) {
        a->shift = 8 * (uint32_t)pass;
        a->from_keys = a->to_keys;
        a->from_positions = a->to_positions;
        a->to_keys = pass < passes - 1 ? keys[pass % 2] : NULL;
        a->to_positions = positions[pass % 2];
        if (!wk_cuda_launch(job, &counting, a->rows * tiles, 1, a) ||
            !wk_cuda_sum_along_rows(job, a->counts, index_dtype, a->rows, tiles * WK_CUDA_DIGITS) ||
            !wk_cuda_launch(job, &moving, a->rows * tiles, 1, a))
            return false;
    }
    return true;
}

bool wk_cuda_sort_rows(wk_cuda_job *job, wk_cuda_sorting *task, wk_dtype dtype) {
    if (task->length <= WK_CUDA_SHORT_ROW) return sort_short_rows(job, task, dtype);
    // Selection has one block to a row, so a few long rows would leave the device idle.
    bool is_busy =
        task->rows >= job->device->multiprocessors / 2 || task->length <= SELECTED_BY_ONE_BLOCK;
    if (task->count > WK_CUDA_MAX_SELECTED || !is_busy ||
        wk_cuda_needs_64bit_indices(job->device, task->length))
        return sort_by_digits(job, task, dtype);
    wk_cuda_variant variant = {"sort_short", "select_ranks", .dtype = (uint8_t)dtype};
    return wk_cuda_launch(job, &variant, task->rows, 1, task);
}

static int64_t row_length(const wk_tensor *rows) { return rows->sizes[rows->ndim - 1]; }

bool wk_cuda_sort(wk_ctx *c, wk_tensor *values, wk_tensor *positions, const wk_tensor *source,
                  const wk_ranks *ranks) {
    wk_cuda_job job = wk_cuda_begin(c, source->storage);
    job.storages[1] = wk_storage_of(ranks->firsts);
    wk_cuda_sorting task = {.source = wk_data_of(source),
                            .values = wk_data_of(values),
                            .positions = (int64_t *)wk_data_of(positions),
                            .firsts = (const int64_t *)wk_data_of(ranks->firsts),
                            .rows = wk_tensor_numel(source) / row_length(source),
                            .length = row_length(source),
                            .first = ranks->first,
                            .count = row_length(values),
                            .descending = ranks->descending};
    return wk_cuda_end(&job, wk_cuda_sort_rows(&job, &task, source->dtype));
}

bool wk_cuda_search_rows(wk_ctx *c, wk_tensor *counts, const wk_tensor *sorted,
                         const wk_tensor *values, bool right) {
    wk_cuda_job job = wk_cuda_begin(c, sorted->storage);
    job.storages[1] = values->storage;
    const int64_t count = wk_tensor_numel(values), length = row_length(sorted);
    wk_cuda_search a = {.counts = (int64_t *)wk_data_of(counts),
                        .sorted = wk_data_of(sorted),
                        .values = wk_data_of(values),
                        .count = (uint64_t)count,
                        .share = (uint64_t)(count / (wk_tensor_numel(sorted) / length)),
                        .length = (uint64_t)length,
                        .right = right};
    wk_cuda_variant variant = {"search", .dtype = (uint8_t)sorted->dtype,
                               .has_64bit_indices =
                                   wk_cuda_needs_64bit_indices(job.device, length)};
    return wk_cuda_launch(&job, &variant, wk_cuda_blocks_for(count), 1, &a);
}
