/** Tensors that share memory. Overlap is judged by address, so it is found between two imports of
 *  one array too. */
#pragma once

#include "tensor/tensor.h"

/** Fails unless the tensor is writable and no two of its elements share an address. */
bool wk_check_output(wk_ctx *c, const wk_tensor *output);

/** Whether the ranges of memory from each tensor's first element to its last intersect. */
bool wk_spans_intersect(const wk_tensor *a, const wk_tensor *b);

/** Whether each element of one tensor has the same bytes as that element of the other. */
bool wk_elements_coincide(const wk_tensor *a, const wk_tensor *b);

/** Whether writing `output` element by element might change an element of `input` before it is
 *  read. Not so where each element is overwritten by its own result. */
bool wk_clashes(const wk_tensor *output, const wk_tensor *input);

/** Whether `input` lies in the memory that `output` could take up if it were resized. */
bool wk_may_clash_after_resize(const wk_tensor *output, const wk_tensor *input);

/** A view in which each dimension of stride 0 has size 1. It broadcasts to the tensor. */
wk_tensor *wk_without_repeats(wk_ctx *c, wk_tensor *self);

/** A copy to read in place of a clashing input. Repeated elements are copied once. */
wk_tensor *wk_snapshot_as(wk_ctx *c, wk_tensor *input, wk_dtype dtype);

WK_INLINE wk_tensor *wk_snapshot(wk_ctx *c, wk_tensor *input) {
    return wk_snapshot_as(c, input, input->dtype);
}
