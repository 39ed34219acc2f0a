/** The references in a graph, as a garbage collector needs them. */
#include "autograd/accumulator.h"
#include "autograd/history.h"
#include "autograd/hooks.h"

static void visit(const wk_visitor *visitor, void *handle) {
    if (handle) visitor->handle(visitor->context, handle);
}

static void traverse_tensor(const wk_tensor *tensor, const wk_visitor *visitor) {
    visit(visitor, tensor->base);
    visit(visitor, wk_history_of(tensor));
}

/** Nodes share the accumulator, but its gradient is freed with the history, so it counts as the
 *  history's reference. */
static void traverse_history(const wk_history *history, const wk_visitor *visitor) {
    visit(visitor, history->edge.node);
    if (history->accumulator) visit(visitor, wk_accumulator_peek(history->accumulator));
}

static void traverse_node(const wk_grad_node *node, const wk_visitor *visitor) {
    if (node->deleter) visitor->state(visitor->context, node->deleter, node->state);
    for (size_t i = 0; i < node->input_count + node->result_count; i++) {
        visit(visitor, node->operands[i].edge.node);
        visit(visitor, node->operands[i].hooks);
    }
}

static void traverse_hooks(const wk_hooks *list, const wk_visitor *visitor) {
    for (size_t i = 0; i < list->count; i++) visit(visitor, list->items[i].hook);
}

static void traverse_hook(const wk_hook *hook, const wk_visitor *visitor) {
    if (hook->deleter) visitor->state(visitor->context, hook->deleter, hook->state);
}

void wk_traverse(void *handle, const wk_visitor *visitor) {
    if (!handle || !visitor || !visitor->handle || !visitor->state) return;
    void (*const destroy)(wk_object *) = ((wk_object *)handle)->destroy; // tells its type
    if (destroy == wk_destroy_tensor)
        traverse_tensor(handle, visitor);
    else if (destroy == wk_destroy_history)
        traverse_history(handle, visitor);
    else if (destroy == wk_destroy_node)
        traverse_node(handle, visitor);
    else if (destroy == wk_destroy_hooks)
        traverse_hooks(handle, visitor);
    else if (destroy == wk_destroy_hook)
        traverse_hook(handle, visitor);
}

size_t wk_reference_count(const void *handle) { return handle ? wk_references_to(handle) : 0; }
