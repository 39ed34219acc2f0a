#include "cuda/walk.h"

#include "cuda/launch.h"

void wk_cuda_walk_start(wk_cuda_walk *walk) {
    walk->count = 1;
    walk->ndim = 1;
    walk->dims[0] = (wk_cuda_dim){.size = 1};
}

void wk_cuda_walk_add(wk_cuda_walk *walk, int64_t size, wk_cuda_strides strides) {
    if (size == 1) return;
    wk_cuda_dim *last = &walk->dims[walk->ndim - 1];
    bool is_first = walk->count == 1, continues = !is_first;
    for (int i = 0; i < WK_CUDA_OPERANDS; i++)
        continues &= (uint64_t)strides.of[i] == last->strides[i] * last->size;
    walk->count *= (uint64_t)size;
    if (continues) {
        last->size *= (uint64_t)size;
        return;
    }
    wk_cuda_dim *added = is_first ? last : &walk->dims[walk->ndim++];
    added->size = (uint64_t)size;
    for (int i = 0; i < WK_CUDA_OPERANDS; i++) added->strides[i] = (uint64_t)strides.of[i];
}

void wk_cuda_walk_plan(wk_cuda_walk *walk, const wk_plan *plan) {
    wk_cuda_walk_start(walk);
    for (int d = 0; d < plan->ndim; d++) {
        wk_cuda_strides strides = {0};
        for (int i = 0; i < plan->operand_count; i++) strides.of[i] = plan->operands[i].strides[d];
        wk_cuda_walk_add(walk, plan->sizes[d], strides);
    }
}

bool wk_cuda_walk_is_aligned(const wk_cuda_walk *walk, int operand, int first, int64_t bytes) {
    uint64_t bits = 0;
    for (int d = first; d < walk->ndim; d++) bits |= walk->dims[d].strides[operand];
    return !(bits & (uint64_t)(bytes - 1));
}

bool wk_cuda_walk_has_packs(const wk_cuda_walk *walk, int operand, const void *data, wk_dtype dtype,
                            int width) {
    int64_t alignment = wk_cuda_pack_alignment(dtype, width);
    return walk->dims[0].strides[operand] == (uint64_t)wk_item_size(dtype) &&
           wk_cuda_is_aligned(data, alignment) &&
           wk_cuda_walk_is_aligned(walk, operand, 1, alignment);
}

uint32_t wk_cuda_walk_by_packs(wk_cuda_walk *walk, int width) {
    wk_cuda_dim *inner = &walk->dims[0];
    uint32_t rest = (uint32_t)(inner->size % (uint64_t)width);
    inner->size /= (uint64_t)width;
    walk->count /= (uint64_t)width;
    for (int i = 0; i < WK_CUDA_OPERANDS; i++) inner->strides[i] *= (uint64_t)width;
    return rest;
}

bool wk_cuda_walk_finish(const wk_cuda_device *device, wk_cuda_walk *walk) {
    uint64_t reaches[WK_CUDA_OPERANDS] = {0}, bits = 0;
    for (int d = 0; d < walk->ndim; d++) {
        wk_cuda_dim *dim = &walk->dims[d];
        const wk_gpu_divisor divisor = wk_gpu_divisor_of((int64_t)dim->size);
        dim->shift = divisor.shift;
        dim->multiplier = divisor.multiplier;
        for (int i = 0; i < WK_CUDA_OPERANDS; i++) {
            reaches[i] += (dim->size - 1) * dim->strides[i];
            // A flip's strides are negative, and so need all 64 bits.
            bits |= reaches[i] | dim->strides[i];
        }
    }
    // The limit leaves room for the elements of the last pack.
    return bits > UINT32_MAX - UINT16_MAX ||
           wk_cuda_needs_64bit_indices(device, (int64_t)walk->count);
}
