/** Keeping a call's arguments in its node. Their tensors, in order, are the node's inputs. */
#pragma once

#include "autograd/step.h"

/** How many tensors an argument holds. Writes them to `found`, unless that is NULL. */
size_t wk_tensors_in(const wk_arg *arg, wk_tensor **found);

/** The extra bytes that a node needs to store these arguments. */
size_t wk_room_for_arguments(const wk_arg *args, int count);

void wk_store_arguments(wk_grad_node *node, const wk_arg *args, int count);

/** Sets a step's `args` and `of`, once its inputs have their values. */
bool wk_restore_arguments(wk_ctx *c, wk_step *s);
