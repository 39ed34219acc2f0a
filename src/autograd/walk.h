/** The nodes that a backward pass reaches, in the order in which it takes them. */
#pragma once

#include "autograd/graph.h"

typedef struct {
    wk_grad_node *node;
    size_t first_result; // where its results start, when those of all nodes are numbered
    uint64_t rank;       // the highest goes first
    bool is_needed;      // for the pass to set
} wk_visit;

/** Its memory is in the scope. */
typedef struct {
    wk_visit *visits;
    size_t count, capacity;
    size_t *table; // of twice the capacity, by address: 1 more than a visit's index, or 0
    size_t result_count, max_operands;
} wk_walk;

/** Finds and orders the nodes. Later calls come first, so saved tensors are freed in stack order.
 *  Each leaf comes as soon as its gradient is complete. */
bool wk_walk_from(wk_ctx *c, wk_walk *walk, const wk_edge *roots, size_t count);

/** NULL if the node is not reached, or is NULL. */
wk_visit *wk_visit_of(const wk_walk *walk, const wk_grad_node *node);
