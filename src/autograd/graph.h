/** The graph: a node for each recorded call and each leaf, with edges to the nodes of its inputs.
 *
 *  A node holds storages, never tensors, so the graph has no cycles. Any number of backward passes
 *  may walk one at once. */
#pragma once

#include "autograd/lock.h"
#include "ops/generated/internal.h"
#include "ops/ops.h"

#include <wick/autograd.h>

typedef struct wk_grad_node wk_grad_node;
typedef struct wk_accumulator wk_accumulator;
typedef struct wk_step wk_step;

/** A tensor's metadata: everything but its memory. */
typedef struct {
    const wk_backend *backend;
    wk_dtype dtype;
    bool is_number;
    int ndim;
    int64_t offset;
    int64_t *sizes, *strides;
} wk_tensor_meta;

/** An edge leads to one result of a node. A NULL node means that no gradient is needed. */
typedef struct {
    wk_grad_node *node;
    size_t result;
} wk_edge;

typedef struct wk_hooks wk_hooks;

/** An input or a result of a node. All that it points to is retained. */
typedef struct {
    wk_tensor_meta meta;
    wk_edge edge; // of an input

    bool is_saved;
    wk_storage *storage; // if it is saved, until a pass frees it
    uint64_t write_count;

    wk_accumulator *accumulator; // of a result whose tensor keeps its gradient
    wk_hooks *hooks;
} wk_node_operand;

/** In what `saves` returns, the bit of the first result. Those below it are the parameters'. */
enum { WK_SAVES_RESULT = 1 << 16 };

/** An operator's derivative. tools/generate writes one for each row that has formulas. */
typedef struct wk_derivative {
    const char *name;     // such as "MulBackward0"
    uint32_t inputs;      // a bit for each parameter that has a gradient
    uint16_t copies;      // a bit for each parameter that is saved as a copy
    uint16_t accumulates; // the bit of the parameter whose formula can add to a `total`, or 0
    bool reshapes;        // the operator is in place, but changes only the shape
    bool has_fallback;    // it needs its input or its result, whichever is intact
    bool is_fused;        // for a large gradient, its pointwise steps run as one

    /** What `apply` will read, for the gradients of the `wanted` parameters. NULL for nothing. */
    uint32_t (*saves)(const wk_arg *args, uint32_t wanted);
    void (*apply)(wk_ctx *c, const wk_step *s);
} wk_derivative;

struct wk_grad_node {
    wk_object object;
    const wk_allocator *allocator;
    size_t size;
    wk_grad_node *next_to_free;
    uint64_t sequence; // greater than that of any node that it leads to
    wk_spinlock lock;  // for its operands' storages, accumulators and hooks

    const char *operator_name;
    const wk_derivative *derivative; // NULL for a leaf
    wk_arg *args;                    // the tensors in them are gone: those are the inputs, in order
    int arg_count;
    void *extra;                  // the extra bytes that wk_node_new was asked for
    void (*deleter)(void *state); // of a custom function
    void *state;
    bool is_view; // its results are elements of its first input, and no other input has an edge
    wk_grad_node *splice; // of a write to a view: the one node that leads here, so not retained

    size_t input_count, result_count;
    wk_node_operand operands[]; // the inputs, and then the results
};

WK_INLINE bool wk_is_inexact(wk_dtype dtype) { return wk_category_of(dtype) >= WK_FLOATING; }

WK_INLINE size_t wk_hash_address(const void *address) {
    return (size_t)((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 28);
}

WK_INLINE wk_node_operand *wk_result_at(wk_edge edge) {
    return &edge.node->operands[edge.node->input_count + edge.result];
}

WK_INLINE wk_ints wk_sizes_in(const wk_tensor_meta *meta) {
    return (wk_ints){meta->sizes, (size_t)meta->ndim};
}

/** Valid while the tensor lives. */
WK_INLINE wk_tensor_meta wk_meta_of(wk_tensor *self) {
    return (wk_tensor_meta){wk_backend_of(self), self->dtype, self->is_number, self->ndim,
                            self->offset,        self->sizes, self->strides};
}

/** A node in the scope, with the metadata of these tensors, no edges, and `extra` bytes of room. */
wk_grad_node *wk_node_new(wk_ctx *c, const wk_derivative *derivative, wk_tensors inputs,
                          wk_tensors results, size_t extra);

void wk_destroy_node(wk_object *object);

/** Sets an input's edge, before any other thread can see the node. */
void wk_node_connect(wk_grad_node *node, size_t input, wk_edge edge);

/** Replaces an operand's metadata. A result has room for one more dimension than it had at
 *  first. */
void wk_set_meta(wk_node_operand *operand, const wk_tensor *tensor);

/** Retains the tensor's storage for the backward pass, and notes its write count. The operand must
 *  already have the tensor's metadata. */
void wk_save_operand(wk_node_operand *operand, const wk_tensor *tensor);

/** Frees what the node has saved. */
void wk_node_release_saved(wk_grad_node *node);

/** Sets the accumulator of an edge, if it has a node. Returns the former one, with its reference.
 */
wk_accumulator *wk_exchange_accumulator(wk_edge edge, wk_accumulator *accumulator);

/** Whether the elements fill a block of memory, once each, in some order. */
bool wk_is_dense_meta(const wk_tensor_meta *meta);

/** Whether both have the same shape, dtype and device. */
bool wk_are_alike(const wk_tensor_meta *a, const wk_tensor_meta *b);

/** Whether the strides equal these, ignoring dimensions of size 1. */
bool wk_has_strides(const wk_tensor_meta *meta, const int64_t *strides);

/** Whether the tensor has that shape, dtype and device. */
bool wk_is_like(const wk_tensor *tensor, const wk_tensor_meta *meta);
