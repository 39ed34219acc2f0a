/** What the rows of layers and other composites name in their `call` field. */
#pragma once

#include "ops/nn/losses.h"
#include "ops/sequences/recurrent.h"

#define WK_SELU_ALPHA 1.6732632423543772
#define WK_SELU_SCALE 1.0507009873554805

/** Copies a result over the tensor that it was computed from, whose shape it must have. Passes
 *  NULL on. */
wk_tensor *wk_op_overwrite(wk_ctx *c, wk_tensor *self, wk_tensor *result);

/** The trapezoidal rule, for either points `x` or a step `dx`. */
wk_tensor *wk_op_integrate(wk_ctx *c, wk_tensor *y, wk_tensor *x, const wk_number *dx, int64_t dim,
                           bool is_cumulative);

/** Dropout that draws once for each position in the first `drawn_dims` dimensions, or in all for
 *  0. */
wk_tensor *wk_op_drop(wk_ctx *c, wk_tensor *self, double p, bool training, bool inplace,
                      int drawn_dims, bool is_alpha, wk_generator *generator);

// `dims` counts the spatial axes, and `indices` may be NULL.
wk_tensor *wk_op_drop_channels(wk_ctx *c, int dims, wk_tensor *self, double p, bool training,
                               bool inplace, wk_generator *generator);
wk_tensor *wk_op_adaptive_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size,
                                   wk_tensor **indices);
wk_arg wk_op_adaptive_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size,
                                       bool return_indices);
wk_tensor *wk_op_fractional_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                                     wk_ints output_size, wk_tensor *samples, wk_tensor **indices);
wk_arg wk_op_fractional_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                                         const wk_ints *output_size, const wk_floats *output_ratio,
                                         bool return_indices, wk_tensor *samples);
wk_tensor *wk_op_unpool_windows(wk_ctx *c, int dims, wk_tensor *self, wk_tensor *indices,
                                wk_ints kernel_size, const wk_ints *stride, wk_ints padding,
                                const wk_ints *output_size);
