/** Decoding a GGUF tensor's blocks on the thread pool, to float32 or to codes and scales. */
#include "cpu/backend.h"
#include "cpu/primitives.h"
#include "io/gguf_types.h"

#include <string.h>

static const double NS_PER_ELEMENT = 0.5; // an estimate, which decides how many threads are used

typedef struct {
    const wk_gguf_type *type;
    const uint8_t *bytes;
    void *elements; // floats, or codes if there are scales
    float *scales;
} decoding;

static void widen_block(float *restrict target, const wk_gguf_type *type,
                        wk_gguf_block *restrict block) {
    const int8_t *levels = type->levels;
    const int zero = type->zero, size = type->block_size, group_size = type->group_size;
    uint8_t *codes = block->codes;
    for (int i = 0; levels && i < size; i++) codes[i] = (uint8_t)levels[codes[i]];

    for (int group = 0; group * group_size < size; group++) {
        // Adding -0 changes nothing, where adding 0 would change a -0.
        const float scale = block->scales[group];
        const float minimum = type->has_minimums ? block->minimums[group] : -0.0f;
        for (int done = 0; done < group_size; done += WK_GGUF_MIN_GROUP) {
            for (int i = 0; i < WK_GGUF_MIN_GROUP; i++) // a constant count lets it be vectorised
                target[i] = scale * (float)(int8_t)(codes[i] - zero) + minimum;
            target += WK_GGUF_MIN_GROUP;
            codes += WK_GGUF_MIN_GROUP;
        }
    }
}

static void decode_blocks(void *argument, int64_t begin, int64_t end) {
    const decoding *job = argument;
    const wk_gguf_type *type = job->type;
    const int64_t size = type->block_size, groups = size / type->group_size;
    wk_gguf_block block;
    for (int64_t i = begin; i < end; i++) {
        type->unpack(&block, job->bytes + i * type->block_bytes);
        if (job->scales) {
            memcpy((uint8_t *)job->elements + i * size, block.codes, (size_t)size);
            memcpy(job->scales + i * groups, block.scales, (size_t)groups * sizeof(float));
        } else {
            widen_block((float *)job->elements + i * size, type, &block);
        }
    }
}

static wk_tensor *decode(wk_ctx *c, const wk_entry *entry, wk_dtype dtype, float *scales) {
    const size_t mark = c->scope_count;
    wk_tensor *tensor =
        wk_tensor_new(c, &wk_cpu_backend, dtype, entry->shape.ndim, entry->shape.sizes, NULL);
    if (!tensor || !entry->size) return tensor;
    uint8_t *bytes = wk_scratch(c, entry->size);
    if (!bytes || !wk_input_read(c, entry->input, entry->offset, bytes, entry->size) ||
        !wk_input_check_unchanged(c, entry->input))
        return wk_scope_drop_but(c, mark, NULL);

    decoding job = {entry->blocks, bytes, wk_tensor_data(tensor), scales};
    const int64_t count = wk_tensor_numel(tensor);
    const double nanoseconds = NS_PER_ELEMENT * (double)count;
    const int threads = c->threads;
    const wk_cpu_work work = wk_cpu_begin(c, nanoseconds, NULL, 0);
    wk_parallel_for(threads, count / job.type->block_size, 1, nanoseconds, decode_blocks, &job);
    wk_cpu_end(work);
    return wk_scope_drop_but(c, mark, tensor);
}

wk_tensor *wk_gguf_widen(wk_ctx *c, const wk_entry *entry) {
    return decode(c, entry, WK_FLOAT32, NULL);
}

wk_tensor *wk_gguf_codes(wk_ctx *c, const wk_entry *entry, wk_tensor **scales) {
    const int64_t *sizes = entry->shape.sizes;
    *scales = wk_tensor_new(c, &wk_cpu_backend, WK_FLOAT32, 2,
                            (int64_t[]){sizes[0], sizes[1] / entry->blocks->group_size}, NULL);
    return *scales ? decode(c, entry, WK_UINT8, (float *)wk_tensor_data(*scales)) : NULL;
}
