/** The derivatives of reading or writing a part of a tensor, done in place.
 *
 *  Their formulas make a gradient of the whole tensor's size, so a loop over the rows of a tensor
 *  would take quadratic time. Where a pass owns the gradient of the whole, these touch only the
 * part.
 */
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

/** NULL if the step has only its formula. */
const wk_part_step *wk_part_step_for(const wk_step *s);

/** Whether a node's results are elements of its first input, the only one with a gradient. */
bool wk_is_view_node(const wk_grad_node *node);
