/** A float32 linear layer or convolution whose weights are constant, with the padding before it and
 *  the residual and the activation after it. A convolution's result is channels-last. */
#pragma once

#include "tensor/primitives/packed_product.h"

typedef struct wk_layer {
    int dims; // the spatial axes; 0 for a linear layer
    int64_t channels, outputs, groups;
    wk_window window; // with the padding before each axis
    int64_t padding_after[WK_SPATIAL_AXES];
    bool is_transposed; // then the padding is cut from the result, and may be negative after it
    wk_activation activation;
    bool uses_bfloat16; // for its factors; wk_pack_layer clears it unless that is faster

    // wk_pack_layer sets these. With no `weight`, `packed` holds a packed product's panels. A
    // transposed layer's give each pixel's window, and it keeps its `bias`.
    wk_tensor *packed, *weight, *bias;
    struct wk_winograd_filters *filters; // or it sets this object instead

    const struct wk_lowbit_layer *lowbit; // in place of those, for a linear layer
} wk_layer;

/** `weight` is [outputs, channels / groups, taps...], and is finite if there is any padding. `bias`
 *  may be NULL. The tensors that it sets are in the scope. */
bool wk_pack_layer(wk_ctx *c, wk_layer *layer, wk_tensor *weight, wk_tensor *bias);

/** `residual` may be NULL, and is anything that can be added to the sums. */
wk_tensor *wk_run_layer(wk_ctx *c, const wk_layer *layer, wk_tensor *input, wk_tensor *residual);

/** `rows` is a matrix with dense rows. `out` and `residual` are contiguous (lowbit_layer.c). */
void wk_run_lowbit_layer(wk_ctx *c, const wk_layer *layer, wk_tensor *out, wk_tensor *rows,
                         const wk_tensor *residual);
