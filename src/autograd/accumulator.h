/** Where a tensor's gradient is added up. */
#pragma once

#include "autograd/graph.h"

/** A new accumulator with one reference, not in the scope. It starts closed. */
wk_accumulator *wk_accumulator_new(wk_ctx *c);

/** Only an open accumulator takes gradients from a pass. */
void wk_accumulator_open(wk_accumulator *accumulator, bool is_open);

/** The gradient, in the scope; NULL if there is none. */
wk_tensor *wk_accumulator_get(wk_ctx *c, wk_accumulator *accumulator);
void wk_accumulator_set(wk_accumulator *accumulator, wk_tensor *grad);

/** The same, borrowed, for a caller that knows that no other thread uses the accumulator. */
wk_tensor *wk_accumulator_peek(const wk_accumulator *accumulator);

/** Adds a gradient of this metadata. If `may_take`, the caller has no more use for its memory. */
bool wk_accumulator_add(wk_ctx *c, wk_accumulator *accumulator, const wk_tensor_meta *meta,
                        wk_tensor *grad, bool may_take);

/** Whether the caller's one reference is the only way to a tensor's memory, which it fills. */
bool wk_is_unshared(const wk_tensor *self);

/** The same, but a recorded pass may also write to a tensor that it has computed. */
bool wk_may_overwrite(const wk_ctx *c, const wk_tensor *self);
