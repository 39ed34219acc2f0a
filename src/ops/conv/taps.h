/** Convolution and pooling composed of other operators, for back ends and dtypes that have no
 *  kernel. They take what the primitives do, in any strides and dtype, and need no more memory than
 *  the input and output have. */
#pragma once

#include "ops/conv/geometry.h"

bool wk_convolve_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                         wk_tensor *bias, const wk_window *window);
bool wk_max_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *indices, wk_tensor *input,
                    const wk_window *window);
bool wk_sum_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window);

/** The reverse of that: adds each output to the elements of its window in `input`. */
bool wk_spread_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window);

/** Sets each weight to the sum of the products of the outputs and the inputs that it joins. */
bool wk_correlate_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                          const wk_window *window);

/** Moves partial sums into their totals. What rounding leaves out stays in `part`, as in Kahan's
 *  summation, so that the error of a long sum does not grow with its length. */
void wk_carry(wk_ctx *c, wk_tensor *total, wk_tensor *part);
