/** Gradients for views of which only the sizes, strides and offset are known. */
#pragma once

#include "autograd/step.h"

/** The derivative of a result that is a strided view of the node's one input. */
extern const wk_derivative wk_part_derivative;

/** The derivative of a write to a view. The first input is the base before the write, and the
 *  second is the view's new value. */
extern const wk_derivative wk_splice_derivative;

/** False only if no two elements can share an address. */
bool wk_may_overlap(wk_tensor_meta meta);

/** The gradient of `whole` from that of `part`, which lies in the same memory. Their dtypes are the
 *  same, or one is the other's parts. Elements of `whole` at one address share its gradient. */
wk_tensor *wk_strided_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *whole,
                               const wk_tensor_meta *part);

/** Adds `grad` to a view of new, row-major zeros, and returns those. Passes NULL on. */
wk_tensor *wk_filled(wk_ctx *c, wk_tensor *blank, wk_tensor *view, wk_tensor *grad);

/** Whether `part` has elements, and they are distinct ones of a dense `whole`. */
bool wk_lies_within(const wk_tensor_meta *part, const wk_tensor_meta *whole);

/** Whether `part` lies within `whole` and has all of its elements. */
bool wk_covers(const wk_tensor_meta *part, const wk_tensor_meta *whole);

/** The view of `tensor` that corresponds to `part` of `whole`. `whole` must be dense, and the
 *  tensor must have its strides. */
wk_tensor *wk_part_of(wk_ctx *c, wk_tensor *tensor, const wk_tensor_meta *whole,
                      const wk_tensor_meta *part);
