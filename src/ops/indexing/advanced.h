/** Advanced indexing: the tensors among the subscripts of x[...]. */
#pragma once

#include "ops/ops.h"

/** A tensor among the subscripts: indices for one dimension of a view, or a bool mask that covers
 *  as many dimensions as it has. */
typedef struct {
    wk_tensor *tensor;
    int dim;       // the first dimension of the view that it indexes
    int named_dim; // the same in the tensor that the caller indexed, for messages
} wk_chooser;

/** The view that integers, slices, None and the ellipsis make, and the tensors that then index
 *  it. */
typedef struct {
    wk_tensor *view;
    int count;
    wk_chooser items[WK_MAX_DIMS]; // by rising dimension
} wk_choice;

/** PyTorch still takes uint8 for bool here, with a warning. */
WK_INLINE bool wk_is_mask(const wk_tensor *tensor) {
    return tensor->dtype == WK_BOOL || tensor->dtype == WK_UINT8;
}

/** Applies every subscript that is not a tensor, and lists the tensors in `choice`. */
bool wk_apply_basic_subscripts(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts,
                               wk_choice *choice);

wk_tensor *wk_read_choice(wk_ctx *c, const wk_choice *choice);
bool wk_assign_to_choice(wk_ctx *c, const wk_choice *choice, wk_tensor *value);
