/** Timing the steps of a run, and telling the context's hook of them. */
#pragma once

#include "program/graph.h"
#include "program/plan/plan.h"

typedef struct wk_profiler {
    wk_object object;
    const wk_allocator *allocator;
    void (*hook)(void *state, const wk_profile_step *step);
    void *state;
    int64_t paused; // the nanoseconds that reporting has taken

    const wk_graph *segment;     // the graph of the latest segment, whose nodes a plan names
    uint32_t cursor;             // the node of it that the last step named
    struct wk_node_tally *tally; // of the node that is being interpreted
} wk_profiler;

/** Nanoseconds on a clock that stops while a step is being reported. */
int64_t wk_profiler_clock(const wk_profiler *profiler);

typedef bool (*wk_node_caller)(wk_ctx *c, const wk_graph_node *node, wk_arg *args, wk_arg *results);

/** Calls a node, and reports it unless it runs graphs of its own. */
bool wk_profile_node(wk_ctx *c, wk_node_caller call, const wk_graph_node *node, wk_arg *args,
                     wk_arg *results);

/** Reports a step that has just ended. */
void wk_report_replayed_step(wk_profiler *profiler, const wk_replay_plan *plan,
                             const wk_plan_step *step, int64_t start);
