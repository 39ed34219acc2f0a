/** A float32 layer whose weights are packed beforehand: a linear one, or a channels-last
 *  convolution. Only the CPU has it. */
#pragma once

#include "tensor/primitives/conv.h"

/** What follows a layer's sums and its residual: a clamp, or else a kernel of one input, or
 *  nothing. */
typedef struct {
    bool clamps;
    double low, high;
    const wk_pointwise *kernel;
} wk_activation;

/** The output is a row-major matrix with a row for each pixel, and so is the residual, which may be
 *  absent. The weights come from wk_cpu_pack_panels, or else wk_cpu_pack_winograd. Only the second
 *  needs the filters too, as row-major [outputs, planes, 9 taps, channels]. */
enum {
    WK_PACKED_OUT,
    WK_PACKED_INPUT,
    WK_PACKED_WEIGHTS,
    WK_PACKED_RESIDUAL,
    WK_PACKED_FILTERS,
    WK_PACKED_OPERANDS
};

enum { WK_PIXEL_DIMS = 1 + WK_SPATIAL_AXES }; // the batch, and then the axes

/** Each output row is the product of the weights with a window of input pixels, whose channels are
 *  dense. The direct method ignores the window's padding. A linear layer has one tap. No size is 0.
 */
typedef struct {
    wk_problem base;
    wk_window window;
    int64_t groups, channels, outputs; // the last two of each group
    int64_t out_sizes[WK_PIXEL_DIMS], input_strides[WK_PIXEL_DIMS];
    wk_activation activation;

    // Each element of the input and of the weights holds the bfloat16 of two channels, and counts
    // as one. Only where wk_cpu_multiplies_pairs.
    bool has_pairs;

    int tile; // the side of Winograd's tiles, or 0 for the direct method
    int64_t input_sizes[WK_SPATIAL_AXES]; // only for Winograd's
} wk_packed_product_problem;
