/** The weights of a packed product. */
#pragma once

#include "tensor/tensor.h"

/** `weight` is a float32 matrix [outputs, k] of any strides, where k runs over the taps and then
 *  the channels. `bias` is dense, or NULL. Each panel of the result has the bias of some of one
 *  group's outputs, and then their weights for each k. */
wk_tensor *wk_cpu_pack_panels(wk_ctx *c, const wk_tensor *weight, const wk_tensor *bias,
                              int64_t groups);
