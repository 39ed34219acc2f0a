/** A segment: successive nodes whose work depends only on their inputs' layout, and which write to
 *  no input. It is traced the first time that it meets a layout, and replayed from then on. Either
 *  way it gives the same bits. */
#pragma once

#include "base/threads.h"
#include "program/graph.h"
#include "program/plan/plan.h"

enum { WK_MAX_PLANS = 16, WK_RECENT_KEYS = 64 };

typedef struct {
    wk_storage *key;      // retained; the inputs' layout and numbers, as int64
    wk_replay_plan *plan; // retained; NULL if the trace could not be replayed
} wk_cached_plan;

typedef struct wk_segment {
    const wk_graph *graph;
    wk_workspace_cache *workspace;
    struct wk_segment *next; // of the same program

    wk_mutex mutex; // guards the rest
    uint32_t plan_count;
    wk_cached_plan plans[WK_MAX_PLANS];     // the latest used comes first
    uint64_t recent_hashes[WK_RECENT_KEYS]; // of layouts that were met, and not planned
} wk_segment;

/** As wk_interpret. */
bool wk_run_segment(wk_ctx *c, wk_segment *segment, const wk_arg *inputs, wk_arg *outputs);

void wk_destroy_segment(wk_segment *segment);
