/** Making and freeing nodes. */
#include "autograd/graph.h"

#include <string.h>

static uint64_t next_sequence(void) {
    static _Atomic uint64_t count;
    return atomic_fetch_add_explicit(&count, 1, memory_order_relaxed) + 1;
}

/** Frees without recursion, since a chain may have any length: nodes that lose their last reference
 *  go on a list. */
void wk_destroy_node(wk_object *object) {
    wk_grad_node *pending = (wk_grad_node *)object;
    while (pending) {
        wk_grad_node *node = pending;
        pending = node->next_to_free;
        // Run the deleter first, while the edges keep alive any node that its state refers to.
        if (node->deleter) node->deleter(node->state);
        for (size_t i = 0; i < node->input_count + node->result_count; i++) {
            const wk_node_operand *operand = &node->operands[i];
            wk_release(operand->storage);
            wk_release(operand->accumulator);
            wk_release(operand->hooks);
            wk_grad_node *next = operand->edge.node;
            if (!next ||
                atomic_fetch_sub_explicit(&next->object.references, 1, memory_order_acq_rel) > 1)
                continue;
            next->next_to_free = pending;
            pending = next;
        }
        wk_free(node->allocator, node, node->size);
    }
}

void wk_set_meta(wk_node_operand *operand, const wk_tensor *tensor) {
    wk_tensor_meta *meta = &operand->meta;
    meta->backend = wk_backend_of(tensor);
    meta->dtype = tensor->dtype;
    meta->is_number = tensor->is_number;
    meta->ndim = tensor->ndim;
    meta->offset = tensor->offset;
    meta->strides = meta->sizes + tensor->ndim;
    for (int d = 0; d < tensor->ndim; d++) {
        meta->sizes[d] = tensor->sizes[d];
        meta->strides[d] = tensor->strides[d];
    }
}

wk_grad_node *wk_node_new(wk_ctx *c, const wk_derivative *derivative, wk_tensors inputs,
                          wk_tensors results, size_t extra) {
    const size_t count = inputs.count + results.count;
    size_t dims = results.count;
    for (size_t i = 0; i < inputs.count; i++) dims += (size_t)inputs.items[i]->ndim;
    for (size_t i = 0; i < results.count; i++) dims += (size_t)results.items[i]->ndim;
    const size_t head = sizeof(wk_grad_node) + count * sizeof(wk_node_operand);
    const size_t size = head + 2 * dims * sizeof(int64_t) + extra;
    wk_grad_node *node = wk_scope_reserve(c, 1) ? wk_allocate(c, size) : NULL;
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
        node->operands[i].meta.sizes = room;
        wk_set_meta(&node->operands[i], tensor);
        room += 2 * (size_t)(tensor->ndim + is_result);
    }
    node->extra = room;
    wk_scope_push(c, &node->object);
    return node;
}

void wk_node_connect(wk_grad_node *node, size_t input, wk_edge edge) {
    if (!edge.node) return;
    wk_object_retain(&edge.node->object);
    node->operands[input].edge = edge;
    if (edge.node->sequence > node->sequence) node->sequence = next_sequence();
}

void wk_save_operand(wk_node_operand *operand, const wk_tensor *tensor) {
    if (operand->is_saved) return;
    operand->is_saved = true;
    operand->storage = wk_retain(tensor->storage);
    operand->write_count = wk_write_count(tensor);
}

void wk_node_release_saved(wk_grad_node *node) {
    for (size_t i = 0; i < node->input_count + node->result_count; i++) {
        wk_node_operand *operand = &node->operands[i];
        if (!operand->is_saved) continue;
        wk_lock(&node->lock);
        wk_storage *storage = operand->storage;
        operand->storage = NULL;
        wk_unlock(&node->lock);
        wk_release(storage);
    }
}

bool wk_is_dense_meta(const wk_tensor_meta *meta) {
    wk_tensor layout;
    layout.ndim = meta->ndim;
    memcpy(layout.sizes, meta->sizes, (size_t)meta->ndim * sizeof *meta->sizes);
    memcpy(layout.strides, meta->strides, (size_t)meta->ndim * sizeof *meta->strides);
    return wk_is_dense(&layout);
}

bool wk_are_alike(const wk_tensor_meta *a, const wk_tensor_meta *b) {
    return a->dtype == b->dtype && a->backend == b->backend && a->ndim == b->ndim &&
           !memcmp(a->sizes, b->sizes, (size_t)a->ndim * sizeof *a->sizes);
}

bool wk_has_strides(const wk_tensor_meta *meta, const int64_t *strides) {
    for (int d = 0; d < meta->ndim; d++)
        if (meta->sizes[d] != 1 && meta->strides[d] != strides[d]) return false;
    return true;
}

bool wk_is_like(const wk_tensor *tensor, const wk_tensor_meta *meta) {
    return tensor->dtype == meta->dtype && wk_backend_of(tensor) == meta->backend &&
           wk_has_sizes(tensor, meta->ndim, meta->sizes);
}

wk_accumulator *wk_exchange_accumulator(wk_edge edge, wk_accumulator *accumulator) {
    if (!edge.node) return NULL;
    wk_lock(&edge.node->lock);
    wk_accumulator *former = wk_result_at(edge)->accumulator;
    wk_result_at(edge)->accumulator = wk_retain(accumulator);
    wk_unlock(&edge.node->lock);
    return former;
}
