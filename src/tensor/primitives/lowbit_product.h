/** A linear layer of float32 activations whose weights are low-bit. Only the CPU has it. */
#pragma once

#include "tensor/primitives/packed_product.h"

/** The output is a row-major matrix, and so is the residual. The weights are the bytes of a
 *  quantised matrix's image. The bias is dense. It and the residual may be absent. */
enum {
    WK_LOWBIT_OUT,
    WK_LOWBIT_INPUT,
    WK_LOWBIT_WEIGHTS,
    WK_LOWBIT_BIAS,
    WK_LOWBIT_RESIDUAL,
    WK_LOWBIT_OPERANDS
};

/** Codes of up to 4 bits may stand for uneven levels. */
enum { WK_MAX_LEVEL_BITS = 4, WK_MAX_LEVELS = 1 << WK_MAX_LEVEL_BITS };

/** What an image holds, in the panels that cpu/lowbit/kernels.h describes. */
typedef struct {
    int64_t groups, group_size, strips_per_group;
    int64_t codes, scales, zeros, factors; // where each starts, in bytes; 0 if it is absent
    int bits;
    bool has_wide_scales, has_levels;
    int8_t levels[WK_MAX_LEVELS];
} wk_lowbit_format;

/** The input is m by k, with dense rows, and the output m by n. No size is 0. */
typedef struct {
    wk_problem base;
    int64_t m, n, k, input_stride;
    wk_lowbit_format format;
    wk_activation activation;
} wk_lowbit_product_problem;
