/** What ties a tensor to the graph.
 *
 *  A write to a view changes the history of its base, and so that of every view of it, the written
 *  one too. Each catches up when it is next used: it becomes a strided part of the base as that now
 *  is, so that no later use bypasses the base. */
#pragma once

#include "autograd/graph.h"

typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    wk_spinlock lock;
    wk_edge edge;                // retained. A leaf keeps its own while it requires no gradient.
    wk_accumulator *accumulator; // retained; NULL until it is needed
    bool retains_grad;
    uint64_t generation; // counts the changes of `edge`; for a view, its base's when it was set
} wk_history;

void wk_destroy_history(wk_object *object);

/** Set before any tensor requires a gradient. Until then no call needs recording. */
extern atomic_bool wk_uses_gradients;

WK_INLINE wk_history *wk_history_of(const wk_tensor *self) {
    return (wk_history *)atomic_load_explicit(&self->history, memory_order_acquire);
}

/** The tensor's history, made if it has none. */
wk_history *wk_ensure_history(wk_ctx *c, wk_tensor *self);

/** The tensor's accumulator, made if need be. */
wk_accumulator *wk_ensure_accumulator(wk_ctx *c, wk_tensor *self);

/** Where the tensor's gradient goes, borrowed from it. No node if it needs none, or on an error. */
wk_edge wk_edge_of(wk_ctx *c, wk_tensor *self);

/** Makes a leaf of a tensor that requires no gradient. */
bool wk_make_leaf(wk_ctx *c, wk_tensor *self);

/** Gives an edge to a tensor that has a history. A view's base already requires a gradient. */
void wk_set_edge(wk_tensor *self, wk_edge edge);

/** The current node of a tensor that requires grad. NULL for a view whose base has been written to
 *  since the view's edge was set. */
const wk_grad_node *wk_present_node(const wk_tensor *self);

/** The change of history for an in-place write. wk_begin_rewrite does all that can fail, before the
 *  write; wk_end_rewrite commits it afterwards. */
typedef struct {
    wk_tensor *target;
    wk_edge edge;         // of what is written
    wk_grad_node *splice; // for a view, its base's next node
} wk_rewrite;

bool wk_begin_rewrite(wk_ctx *c, wk_rewrite *rewrite, wk_tensor *target, wk_edge edge,
                      bool only_reshapes);
void wk_end_rewrite(const wk_rewrite *rewrite);
