/** A backward pass. */
#pragma once

#include "autograd/graph.h"

typedef struct {
    const wk_edge *roots;
    wk_tensor *const *seeds; // the gradient of each root, of its metadata
    size_t root_count;

    const wk_edge *targets; // with none, the pass goes everywhere
    size_t target_count;
    wk_tensor *
        *found; // gets their gradients, retained. With NULL, accumulators get gradients instead.

    bool retains_graph;
} wk_backward_pass;

/** Runs a backward pass, which is itself recorded if the context records. The caller keeps the
 *  roots alive, and drops the temporaries left in the scope. */
bool wk_run_pass(wk_ctx *c, const wk_backward_pass *pass);
