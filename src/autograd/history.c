#include "autograd/history.h"

#include "autograd/accumulator.h"
#include "autograd/strided.h"

atomic_bool wk_uses_gradients;

/** A gradient made with create_graph refers back to its accumulator. That cycle is broken here,
 *  when the tensor goes. */
void wk_destroy_history(wk_object *object) {
    wk_history *history = (wk_history *)object;
    if (history->accumulator) {
        wk_accumulator_open(history->accumulator, false);
        wk_accumulator_set(history->accumulator, NULL);
    }
    wk_release(history->accumulator);
    wk_release(history->edge.node);
    wk_free(history->allocator, history, sizeof *history);
}

wk_history *wk_ensure_history(wk_ctx *c, wk_tensor *self) {
    wk_history *history = wk_history_of(self);
    if (history) return history;
    history = wk_allocate(c, sizeof *history);
    if (!history) return NULL;
    *history = (wk_history){.allocator = c->allocator};
    wk_object_init(&history->object, wk_destroy_history);
    wk_object *first = NULL; // threads that only read a view may get here at once
    if (atomic_compare_exchange_strong(&self->history, &first, &history->object)) return history;
    wk_release(history);
    return (wk_history *)first;
}

wk_accumulator *wk_ensure_accumulator(wk_ctx *c, wk_tensor *self) {
    wk_history *history = wk_ensure_history(c, self);
    if (history && !history->accumulator) history->accumulator = wk_accumulator_new(c);
    return history ? history->accumulator : NULL;
}

static bool is_current(const wk_tensor *self, const wk_history *history) {
    const wk_tensor *root = wk_root_of(self);
    const wk_grad_node *node = history->edge.node;
    if (root != self) return node && history->generation == wk_history_of(root)->generation;
    // A leaf may have been given another shape or other data.
    return node && (node->derivative || wk_is_like(self, &node->operands[0].meta));
}

/** Sets a tensor's edge, and returns the one now in force. With `if_behind` it replaces only a
 *  stale edge, so that one which another thread has just set stays. */
static wk_edge install(wk_tensor *self, wk_edge edge, bool if_behind) {
    wk_history *history = wk_history_of(self);
    const wk_tensor *root = wk_root_of(self);
    wk_lock(&history->lock);
    const wk_edge former = history->edge;
    if (if_behind && is_current(self, history)) {
        wk_unlock(&history->lock);
        return former;
    }
    history->edge = edge;
    history->generation = wk_history_of(root)->generation + (root == self);
    if (edge.node) wk_object_retain(&edge.node->object);
    wk_accumulator *moved = history->accumulator ? wk_exchange_accumulator(former, NULL) : NULL;
    if (edge.node && (!edge.node->derivative || history->retains_grad))
        wk_exchange_accumulator(edge, history->accumulator);
    wk_unlock(&history->lock);
    wk_release(moved);
    wk_release(former.node);
    return edge;
}

void wk_set_edge(wk_tensor *self, wk_edge edge) {
    if (wk_root_of(self) == self) self->requires_grad = true;
    install(self, edge, false);
}

static wk_edge current_edge(const wk_tensor *self) {
    wk_history *history = wk_history_of(self);
    if (!history) return (wk_edge){0};
    wk_lock(&history->lock);
    const wk_edge edge = is_current(self, history) ? history->edge : (wk_edge){0};
    wk_unlock(&history->lock);
    return edge;
}

const wk_grad_node *wk_present_node(const wk_tensor *self) {
    return wk_root_of(self) == self ? wk_history_of(self)->edge.node : current_edge(self).node;
}

static wk_grad_node *new_leaf_node(wk_ctx *c, wk_tensor *self) {
    wk_grad_node *node = wk_node_new(c, NULL, (wk_tensors){0}, (wk_tensors){&self, 1}, 0);
    const wk_edge former = wk_history_of(self)->edge;
    if (!node || !former.node) return node;
    wk_lock(&former.node->lock);
    node->operands[0].hooks = wk_retain(wk_result_at(former)->hooks);
    wk_unlock(&former.node->lock);
    return node;
}

/** The edge of a tensor that is no view of another. A leaf's node is made here if need be. */
static wk_edge edge_of_root(wk_ctx *c, wk_tensor *self) {
    wk_edge edge = current_edge(self);
    if (edge.node) return edge;
    const size_t mark = c->scope_count;
    edge.node = new_leaf_node(c, self);
    if (edge.node) edge = install(self, edge, true);
    wk_scope_drop(c, mark);
    return edge;
}

wk_edge wk_edge_of(wk_ctx *c, wk_tensor *self) {
    wk_tensor *root = wk_root_of(self);
    if (!root->requires_grad) return (wk_edge){0};
    const wk_edge whole = edge_of_root(c, root);
    if (root == self || !whole.node) return whole;
    wk_edge edge = current_edge(self);
    if (edge.node || !wk_ensure_history(c, self)) return edge;

    const size_t mark = c->scope_count;
    edge.node =
        wk_node_new(c, &wk_part_derivative, (wk_tensors){&root, 1}, (wk_tensors){&self, 1}, 0);
    if (edge.node) {
        wk_node_connect(edge.node, 0, whole);
        edge = install(self, edge, true);
    }
    wk_scope_drop(c, mark);
    return edge;
}

bool wk_make_leaf(wk_ctx *c, wk_tensor *self) {
    atomic_store_explicit(&wk_uses_gradients, true, memory_order_relaxed);
    wk_accumulator *accumulator = wk_ensure_accumulator(c, self);
    if (!accumulator) return false;
    const wk_grad_node *former = wk_history_of(self)->edge.node;
    const size_t mark = c->scope_count;
    wk_grad_node *node = former && !former->derivative ? NULL : new_leaf_node(c, self);
    if (!wk_ready(c)) return false;
    self->follows_base = false;
    self->requires_grad = true;
    wk_accumulator_open(accumulator, true);
    if (node) install(self, (wk_edge){node, 0}, false);
    wk_scope_drop(c, mark);
    return true;
}

static bool check_rewritable(wk_ctx *c, const wk_tensor *target, bool only_reshapes) {
    const wk_tensor *root = wk_root_of(target);
    if (only_reshapes && root != target) return true;
    if (wk_requires_grad(root) && wk_is_leaf(root))
        return wk_fail(c, WK_EVALUE,
                       "%s leaf tensor that requires grad is being used in an in-place operation",
                       root == target ? "a" : "a view of a");
    if (only_reshapes) return true;
    if (root->base && wk_requires_grad(root->base))
        return wk_fail(
            c, WK_EVALUE,
            "a view that was made without gradients, or by a custom function, of a tensor "
            "that requires grad is being used in an in-place operation; clone it first");
    if (root != target && wk_may_overlap(wk_meta_of((wk_tensor *)root)))
        return wk_fail(c, WK_EVALUE,
                       "an in-place operation cannot be recorded on a view of a tensor whose "
                       "elements share memory; clone that first");
    return true;
}

bool wk_begin_rewrite(wk_ctx *c, wk_rewrite *rewrite, wk_tensor *target, wk_edge edge,
                      bool only_reshapes) {
    wk_tensor *root = wk_root_of(target);
    *rewrite = (wk_rewrite){target, edge, NULL};
    if (!check_rewritable(c, target, only_reshapes) || !wk_ensure_history(c, target) ||
        !wk_ensure_history(c, root))
        return false;
    if (root == target || only_reshapes) return true;
    rewrite->splice = wk_node_new(c, &wk_splice_derivative, (wk_tensors){WK_TENSORS(root, target)},
                                  (wk_tensors){&root, 1}, 0);
    if (!rewrite->splice) return false;
    wk_node_connect(rewrite->splice, 0, wk_edge_of(c, root));
    wk_node_connect(rewrite->splice, 1, edge);
    return wk_ready(c);
}

void wk_end_rewrite(const wk_rewrite *rewrite) {
    wk_grad_node *write = rewrite->edge.node;
    if (!rewrite->splice) {
        wk_set_edge(rewrite->target, rewrite->edge);
        return;
    }
    if (write->result_count == 1) write->splice = rewrite->splice;
    wk_set_edge(rewrite->target->base, (wk_edge){rewrite->splice, 0});
    install(rewrite->target, (wk_edge){0}, false);
}
