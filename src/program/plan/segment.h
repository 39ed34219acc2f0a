/** A segment: successive nodes whose work depends only on their inputs' layout, and which write to
 *  no input. It is traced the first time that it meets a layout, and replayed from then on. Either
 *  way it gives the same bits. */
#pragma once

#include "program/graph.h"
#include "program/plan/cache.h"

typedef struct wk_segment {
    const wk_graph *graph;
    wk_workspace_cache *workspace;
    struct wk_segment *next; // of the same program
    wk_plan_cache cache;     // of wk_replay_plan
} wk_segment;

/** As wk_interpret. */
bool wk_run_segment(wk_ctx *c, wk_segment *segment, const wk_arg *inputs, wk_arg *outputs);

void wk_destroy_segment(wk_segment *segment);
