/** One node's part in a backward pass: from the gradients of its results to those of its inputs. */
#pragma once

#include "autograd/graph.h"

/** An input or a result of the node, as its derivative sees it. */
typedef struct {
    const wk_tensor_meta *meta;
    wk_tensor *value; // if it was saved
    bool is_wanted;
    wk_tensor *total; // its gradient so far, if the formula is to add to that and not give one
    wk_tensor *grad;  // retained
} wk_step_operand;

typedef struct {
    wk_step_operand *items;
    size_t count;
} wk_step_operands;

struct wk_step {
    const wk_grad_node *node;
    wk_step_operand *inputs, *results;
    wk_tensor **grads; // of the results; for an operator, zeros stand in for any that has none

    wk_arg args[WK_MAX_PARAMS];         // as in the call, with NULL for tensors that were not saved
    wk_step_operand *of[WK_MAX_PARAMS]; // the first input of each parameter; NULL if it has none
    size_t mark;                        // what a formula makes after it is a temporary
};

/** Prepares to run the node's derivative, leaving temporaries in the scope. The caller has zeroed
 *  `operands` and set `is_wanted`. Afterwards it must release each `grad` there, even on
 *  failure. */
bool wk_begin_step(wk_ctx *c, wk_step *s, wk_grad_node *node, wk_step_operand *operands,
                   wk_tensor **grads);

WK_INLINE bool wk_wants(const wk_step_operand *input) { return input && input->is_wanted; }

/** Sets an input's gradient. That is first summed or expanded to the input's shape, aligned at the
 *  end, and given its dtype and device. Passes NULL on. */
void wk_give(wk_ctx *c, wk_step_operand *input, wk_tensor *grad);

/** The gradient with the shape, dtype and device of `meta`, converted as wk_give does. */
wk_tensor *wk_fitted(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *meta);

/** Makes the gradients that have been given depend on every input, with a derivative of 0. Without
 *  that, a piecewise-linear operator's second derivative would be an error, and not zeros. */
void wk_connect_gradients(wk_ctx *c, const wk_step *s);
