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
 *  read. It cannot if each element is overwritten only by its own result. */
bool wk_needs_snapshot(const wk_tensor *output, const wk_tensor *input);

/** Whether `input` lies anywhere in the storage of `output`, which a resize may overwrite. */
bool wk_storage_overlaps(const wk_tensor *output, const wk_tensor *input);

/** A view in which each dimension of stride 0 has size 1. It broadcasts to the tensor. */
wk_tensor *wk_unbroadcast(wk_ctx *c, wk_tensor *self);

/** A copy to read instead of an input that the output overlaps. It leaves out repeated elements. */
wk_tensor *wk_snapshot_as(wk_ctx *c, wk_tensor *input, wk_dtype dtype);

WK_INLINE wk_tensor *wk_snapshot(wk_ctx *c, wk_tensor *input) {
    return wk_snapshot_as(c, input, input->dtype);
}
