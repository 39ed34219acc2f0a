/** The compaction primitive. One pass packs the mask into bits and counts them by blocks; a sum of
 *  the counts tells each block where its part of the result starts; a second pass fills that in.
 *  The mask is read once, so even one that another thread changes cannot overrun the result. */
#include "cpu/indexing/primitives.h"

#include <string.h>

// Below one element in this many, picking the chosen ones beats compressing every vector.
enum { SPARSE_RATIO = 32 };

#define NANOSECONDS_TO_PACK 0.02 // an element
#define NANOSECONDS_FOR_BYTE 0.02

typedef struct {
    const struct wk_indexing_kernels *kernels;
    wk_shape shape;
    int64_t count, blocks, item_size;
    const uint8_t *mask;
    const char *values;
    char *result;
    uint64_t *words;
    int64_t *starts; // where each block's part of the result starts; at first, the blocks' counts
} compact_job;

static void pack_blocks(void *argument, int64_t begin, int64_t end) {
    const compact_job *job = argument;
    uint8_t padded[WK_BLOCK_BITS];
    for (int64_t block = begin; block < end; block++) {
        const uint8_t *mask = job->mask + block * WK_BLOCK_BITS;
        int64_t left = job->count - block * WK_BLOCK_BITS;
        if (left < WK_BLOCK_BITS) {
            memset(padded + left, 0, (size_t)(WK_BLOCK_BITS - left));
            mask = memcpy(padded, mask, (size_t)left);
        }
        job->starts[block + 1] = job->kernels->pack(job->words + block * WK_BLOCK_WORDS, mask);
    }
}

static void fill_blocks(void *argument, int64_t begin, int64_t end) {
    const compact_job *job = argument;
    const struct wk_indexing_kernels *kernels = job->kernels;
    const int64_t size = job->item_size, *starts = job->starts;
    uint32_t places[WK_BLOCK_BITS + WK_WORD_BITS];
    for (int64_t block = begin; block < end; block++) {
        const uint64_t *words = job->words + block * WK_BLOCK_WORDS;
        int64_t chosen = starts[block + 1] - starts[block], first = block * WK_BLOCK_BITS;
        char *target = job->result + starts[block] * size;
        if (!chosen) continue;

        // Compressing writes too far, so it needs later blocks of this range to write over that.
        if (job->values && kernels->compress[size] && chosen * SPARSE_RATIO >= WK_BLOCK_BITS &&
            starts[end] - starts[block + 1] >= WK_WORD_BITS) {
            kernels->compress[size](target, job->values + first * size, words);
            continue;
        }
        kernels->list_bits(places, words, chosen);
        if (job->values)
            kernels->pick[size](target, job->values + first * size, places, chosen);
        else
            kernels->unravel((int64_t *)target, starts[job->blocks], &job->shape, first, places,
                             chosen);
    }
}

static void run(wk_ctx *c, compact_job *job, wk_storage *storage, double nanoseconds,
                wk_range_function function) {
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, &storage, 1);
    wk_parallel_for(c->threads, job->blocks, 1, nanoseconds, function, job);
    wk_cpu_end(work);
}

wk_tensor *wk_cpu_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values) {
    wk_dtype dtype = values ? values->dtype : WK_INT64;
    int64_t count = wk_tensor_numel(mask), blocks = wk_divide_up(count, WK_BLOCK_BITS);
    uint64_t *words = wk_scratch(c, (size_t)(blocks * (WK_BLOCK_WORDS + 1) + 1) * sizeof *words);
    if (!words) return NULL;
    compact_job job = {.kernels = wk_cpu_best_kernels()->indexing,
                       .shape = wk_shape_of(mask),
                       .count = count,
                       .blocks = blocks,
                       .item_size = wk_item_size(dtype),
                       .mask = (const uint8_t *)wk_tensor_data(mask),
                       .words = words,
                       .starts = (int64_t *)(words + blocks * WK_BLOCK_WORDS)};
    run(c, &job, mask->storage, (double)count * NANOSECONDS_TO_PACK, pack_blocks);
    job.starts[0] = 0;
    for (int64_t block = 0; block < blocks; block++) job.starts[block + 1] += job.starts[block];

    int64_t rows = values ? 1 : job.shape.ndim, sizes[] = {rows, job.starts[blocks]};
    wk_tensor *result = values ? wk_tensor_new(c, wk_backend_of(mask), dtype, 1, &sizes[1], NULL)
                               : wk_tensor_new(c, wk_backend_of(mask), dtype, 2, sizes, NULL);
    if (!result || !wk_tensor_numel(result)) return result;
    job.result = wk_tensor_data(result);
    job.values = values ? wk_tensor_data(values) : NULL;
    double bytes = (double)count + 2 * (double)(wk_tensor_numel(result) * job.item_size);
    run(c, &job, (values ? values : mask)->storage, bytes * NANOSECONDS_FOR_BYTE, fill_blocks);
    return result;
}
