/** The weights of a packed product. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "tensor/primitives/packed_product.h"

#define WK_NANOSECONDS_FOR_A_VECTOR_PRODUCT 0.14

WK_INLINE bool wk_cpu_multiplies_pairs(void) {
    return wk_cpu_best_kernels()->matmul->multiply_panel_of_pairs != NULL;
}

/** NULL if the activation has no kernel. */
WK_INLINE wk_loop wk_cpu_activation_loop(const wk_activation *activation) {
    const wk_pointwise *kernel = activation->kernel;
    return kernel ? wk_cpu_best_kernels()->pointwise[kernel->id][WK_FLOAT32] : NULL;
}

/** `weight` is a float32 matrix [outputs, k] of any strides, where k runs over the taps and then
 *  the channels. `bias` is dense, or NULL. Each panel of the result has the bias of some of one
 *  group's outputs, and then their weights for each k. */
wk_tensor *wk_cpu_pack_panels(wk_ctx *c, const wk_tensor *weight, const wk_tensor *bias,
                              int64_t groups);

/** Computes some rows of a task of the direct method and one group, on this thread. With `input`,
 *  those rows of a layer of one tap are read from that dense matrix instead of the operand. With
 *  `out`, they are written to that one. */
void wk_cpu_multiply_rows(const wk_task *task, char *const *operands, int64_t first, int64_t count,
                          const float *input, float *out);
