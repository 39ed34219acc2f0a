/** Where a tensor's gradient is added up. */
#pragma once

#include "autograd/graph.h"

/** A slot with one reference, not in the scope. It is shut at first. */
wk_slot *wk_slot_new(wk_ctx *c);

/** Only an open slot takes gradients from a pass. */
void wk_slot_open(wk_slot *slot, bool is_open);

/** The gradient, in the scope; NULL if there is none. */
wk_tensor *wk_slot_get(wk_ctx *c, wk_slot *slot);
void wk_slot_set(wk_slot *slot, wk_tensor *grad);

/** The same, borrowed, for a caller that knows that no other thread uses the slot. */
wk_tensor *wk_slot_peek(const wk_slot *slot);

/** Adds a gradient of this form. If `may_take`, the caller has no more use for its memory. */
bool wk_slot_add(wk_ctx *c, wk_slot *slot, const wk_form *form, wk_tensor *grad, bool may_take);

/** Whether the caller's one reference is the only way to a tensor's memory, which it fills. */
bool wk_is_unshared(const wk_tensor *self);

/** The same, but a recorded pass may also write to a tensor that it has computed. */
bool wk_may_overwrite(const wk_ctx *c, const wk_tensor *self);
