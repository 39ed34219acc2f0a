/** Running a graph node by node, through dispatch. */
#pragma once

#include "program/graph.h"

/** Borrows the inputs. The tensors among the outputs belong to the context. Every device that the
 *  graph names stands for the context's default one. */
bool wk_interpret(wk_ctx *c, const wk_graph *graph, const wk_arg *inputs, wk_arg *outputs);

/** Sees the values of one graph before each of its nodes runs. */
typedef struct wk_observer {
    const wk_graph *graph;
    void (*see)(wk_ctx *c, struct wk_observer *self, uint32_t node, const wk_arg *values);
} wk_observer;

/** Sets a result for each of a node's outputs. `values` may be NULL if all its arguments are
 *  constants. */
bool wk_call_node(wk_ctx *c, wk_arg *values, const wk_graph_node *node, wk_arg *results);

/** Runs a node of control flow, and sets a result for each of its outputs (control_flow.c). */
bool wk_run_control_flow(wk_ctx *c, const wk_graph_node *node, const wk_arg *args, wk_arg *results);
