/** Making and freeing nodes. */
#include "autograd/graph.h"

#include <string.h>

static uint64_t next_sequence(void) {
    static _Atomic uint64_t count;
    return atomic_fetch_add_explicit(&count, 1, memory_order_relaxed) + 1;
}

/** A chain may have any length, so nodes that lose their last reference go on a list. */
void wk_destroy_node(wk_object *object) {
    wk_node *pending = (wk_node *)object;
    while (pending) {
        wk_node *node = pending;
        pending = node->next_to_free;
        // First, while the edges still hold any node that the state of a function leads to.
        if (node->deleter) node->deleter(node->state);
        for (size_t i = 0; i < node->input_count + node->result_count; i++) {
            const wk_member *operand = &node->operands[i];
            wk_release(operand->storage);
            wk_release(operand->slot);
            wk_release(operand->hooks);
            wk_node *next = operand->edge.node;
            if (!next ||
                atomic_fetch_sub_explicit(&next->object.references, 1, memory_order_acq_rel) > 1)
                continue;
            next->next_to_free = pending;
            pending = next;
        }
        wk_free(node->allocator, node, node->size);
    }
}

void wk_set_form(wk_member *operand, const wk_tensor *tensor) {
    wk_form *form = &operand->form;
    form->backend = wk_backend_of(tensor);
    form->dtype = tensor->dtype;
    form->is_number = tensor->is_number;
    form->ndim = tensor->ndim;
    form->offset = tensor->offset;
    form->strides = form->sizes + tensor->ndim;
    for (int d = 0; d < tensor->ndim; d++) {
        form->sizes[d] = tensor->sizes[d];
        form->strides[d] = tensor->strides[d];
    }
}

wk_node *wk_node_new(wk_ctx *c, const wk_derivative *derivative, wk_tensors inputs,
                     wk_tensors results, size_t extra) {
    const size_t count = inputs.count + results.count;
    size_t dims = results.count;
    for (size_t i = 0; i < inputs.count; i++) dims += (size_t)inputs.items[i]->ndim;
    for (size_t i = 0; i < results.count; i++) dims += (size_t)results.items[i]->ndim;
    const size_t head = sizeof(wk_node) + count * sizeof(wk_member);
    const size_t size = head + 2 * dims * sizeof(int64_t) + extra;
    wk_node *node = wk_scope_reserve(c, 1) ? wk_allocate(c, size) : NULL;
    if (!node) return NULL;

    memset(node, 0, head);
    wk_object_init(&node->object, wk_destroy_node);
    node->allocator = c->allocator;
    node->size = size;
    node->sequence = next_sequence();
    node->operator_name = c->operator_name;
    node->derivative = derivative;
    node->input_count = inputs.count;
    node->result_count = results.count;
    int64_t *room = (int64_t *)(node->operands + count);
    for (size_t i = 0; i < count; i++) {
        const bool is_result = i >= inputs.count;
        const wk_tensor *tensor = is_result ? results.items[i - inputs.count] : inputs.items[i];
        node->operands[i].form.sizes = room;
        wk_set_form(&node->operands[i], tensor);
        room += 2 * (size_t)(tensor->ndim + is_result);
    }
    node->extra = room;
    wk_scope_push(c, &node->object);
    return node;
}

void wk_node_connect(wk_node *node, size_t input, wk_edge edge) {
    if (!edge.node) return;
    wk_object_retain(&edge.node->object);
    node->operands[input].edge = edge;
    if (edge.node->sequence > node->sequence) node->sequence = next_sequence();
}

void wk_save_operand(wk_member *operand, const wk_tensor *tensor) {
    if (operand->is_saved) return;
    operand->is_saved = true;
    operand->storage = wk_retain(tensor->storage);
    operand->write_count = wk_write_count(tensor);
}

void wk_node_forget(wk_node *node) {
    for (size_t i = 0; i < node->input_count + node->result_count; i++) {
        wk_member *operand = &node->operands[i];
        if (!operand->is_saved) continue;
        wk_lock(&node->lock);
        wk_storage *storage = operand->storage;
        operand->storage = NULL;
        wk_unlock(&node->lock);
        wk_release(storage);
    }
}

bool wk_is_dense_form(const wk_form *form) {
    wk_tensor layout;
    layout.ndim = form->ndim;
    memcpy(layout.sizes, form->sizes, (size_t)form->ndim * sizeof *form->sizes);
    memcpy(layout.strides, form->strides, (size_t)form->ndim * sizeof *form->strides);
    return wk_is_dense(&layout);
}

bool wk_are_alike(const wk_form *a, const wk_form *b) {
    return a->dtype == b->dtype && a->backend == b->backend && a->ndim == b->ndim &&
           !memcmp(a->sizes, b->sizes, (size_t)a->ndim * sizeof *a->sizes);
}

bool wk_has_strides(const wk_form *form, const int64_t *strides) {
    for (int d = 0; d < form->ndim; d++)
        if (form->sizes[d] != 1 && form->strides[d] != strides[d]) return false;
    return true;
}

bool wk_is_like(const wk_tensor *tensor, const wk_form *form) {
    return tensor->dtype == form->dtype && wk_backend_of(tensor) == form->backend &&
           wk_has_sizes(tensor, form->ndim, form->sizes);
}

wk_slot *wk_exchange_slot(wk_edge edge, wk_slot *slot) {
    if (!edge.node) return NULL;
    wk_lock(&edge.node->lock);
    wk_slot *former = wk_result_at(edge)->slot;
    wk_result_at(edge)->slot = wk_retain(slot);
    wk_unlock(&edge.node->lock);
    return former;
}
