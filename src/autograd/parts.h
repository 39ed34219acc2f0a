/** In-place derivatives for indexing, strided views and writes to a part of a tensor. Their general
 *  forms make a gradient as large as the whole tensor, so a loop over its rows would take quadratic
 *  time. Where the pass owns the whole gradient, these touch only the part. Simpler rows get the
 *  same effect from `accumulated` in their formulas. */
#pragma once

#include "autograd/step.h"

typedef struct {
    const wk_derivative *derivative;
    bool writes;
    bool (*suits)(const wk_step *s); // NULL if it suits every call

    /** For a read, adds to `whole`, which is the input's gradient so far. For a write, `whole` is
     * the result's gradient, and becomes the input's. It lies as the input did, if that was dense.
     */
    void (*apply)(wk_ctx *c, const wk_step *s, wk_tensor *whole);
} wk_part_step;

/** The in-place derivative that suits a step; NULL if its formula must run. */
const wk_part_step *wk_part_step_for(const wk_step *s);

/** Whether a node's results are elements of its first input, the only one with a gradient. */
bool wk_is_view_node(const wk_grad_node *node);
