/** The state of the rewrites, which change a copy of a graph's nodes in place. None depends on the
 *  inputs' sizes. */
#pragma once

#include "program/rewrite/optimized.h"

typedef struct {
    wk_ctx *c;
    wk_optimized *optimized;
    wk_graph graph;
    uint32_t *use_counts;               // by value
    wk_graph_node **producers, **users; // by value: its node or NULL, and the last that reads it
    bool writes_to_inputs; // or to weights. Any of those may share memory with any other.
    bool has_changed_layouts;
} wk_rewriter;

/** The whole of it: folding constants, making layers, and cutting the graph into segments. */
wk_graph *wk_rewrite(wk_ctx *c, wk_optimized *optimized, const wk_definition *definition);

/** Replaces each linear layer and convolution that has constant weights (layers.c). */
void wk_make_layers(wk_rewriter *r);

/** A copy in which runs of replayable nodes are segments. Removed nodes are left out (segments.c).
 */
wk_graph *wk_cut_into_segments(wk_ctx *c, wk_optimized *optimized, const wk_graph *graph);

/** Whether the node draws no random numbers, reads no elements on the host, and poses problems that
 *  depend only on its arguments' layout. A trace still checks that (segments.c). */
bool wk_is_replayable(const wk_graph_node *node);

/** Whether its results depend on nothing but its arguments' values (segments.c). */
bool wk_is_foldable(const wk_graph_node *node);

/** Whether it calls the row of that name, or its in-place form on a value that nothing else reads.
 */
bool wk_calls(const wk_graph_node *node, const char *name);

/** An argument of an operator node, or its default, if that is a constant; otherwise NULL. */
const wk_arg *wk_constant_argument(const wk_graph_node *node, const char *name);

/** The arguments of a node that multiplies by a matrix, and may add something. */
typedef struct {
    const wk_node_arg *input, *factor, *addend; // the last may be NULL
    bool is_transposed;                         // the factor is [inputs, outputs]
} wk_product_args;

/** False unless the node is a linear, an mm, a matmul or an addmm that scales nothing (layers.c).
 */
bool wk_read_product(const wk_graph_node *node, wk_product_args *product);

WK_INLINE void wk_remove_node(wk_graph_node *node) {
    *node = (wk_graph_node){.kind = WK_NODE_UNBOUND};
}
