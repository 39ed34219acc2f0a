/** A *walk* is the sizes and strides by which a kernel turns an index into an offset in each
 *  operand. To set one up, start it, add dimensions from the innermost outwards, and finish it.
 *
 *  A *pack* is the neighbouring elements that one vector load or store moves. */
#pragma once

#include "cuda/device.h"
#include "iter/plan.h"

/** One for each operand. */
typedef struct {
    int64_t of[WK_CUDA_OPERANDS];
} wk_cuda_strides;

/** A new walk has one dimension of size 1, which the first added dimension replaces. */
void wk_cuda_walk_start(wk_cuda_walk *walk);

/** Adds a dimension, or coalesces it with the previous one if every operand's strides allow. */
void wk_cuda_walk_add(wk_cuda_walk *walk, int64_t size, wk_cuda_strides strides);

/** Starts a walk, with all the plan's dimensions. */
void wk_cuda_walk_plan(wk_cuda_walk *walk, const wk_plan *plan);

/** Whether an operand's offsets are all multiples of `bytes`, in the dimensions from `first` on. */
bool wk_cuda_walk_is_aligned(const wk_cuda_walk *walk, int operand, int first, int64_t bytes);

/** Whether an operand is dense along the innermost dimension, in aligned packs of `width`. */
bool wk_cuda_walk_has_packs(const wk_cuda_walk *walk, int operand, const void *data, wk_dtype dtype,
                            int width);

/** Makes each step of the innermost dimension a pack, and returns the elements left over. */
uint32_t wk_cuda_walk_by_packs(wk_cuda_walk *walk, int width);

/** Computes the dimensions' divisors, and returns whether the walk needs 64-bit indices. */
bool wk_cuda_walk_finish(const wk_cuda_device *device, wk_cuda_walk *walk);

WK_INLINE int64_t wk_cuda_pack_alignment(wk_dtype dtype, int width) {
    return wk_imin(wk_item_size(dtype) * width, WK_CUDA_PACK_BYTES);
}

WK_INLINE bool wk_cuda_is_aligned(const void *data, int64_t power_of_2) {
    return !((uintptr_t)data & (uintptr_t)(power_of_2 - 1));
}

WK_INLINE bool wk_cuda_needs_64bit_indices(const wk_cuda_device *device, int64_t count) {
    return count > INT32_MAX || device->forces_64bit_indices;
}
