#include "program/plan/segment.h"

#include "program/interpreter.h"

/** If an input lies in a weight's storage, a trace cannot tell which of the two a step reads. */
static bool may_be_confused(const wk_arg *inputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (inputs[i].kind == WK_KIND_TENSOR &&
            atomic_load(&inputs[i].as.tensor->storage->constant_uses))
            return true;
    return false;
}

static bool trace_and_plan(wk_ctx *c, wk_segment *segment, const wk_plan_key *key,
                           const wk_arg *inputs, wk_arg *outputs) {
    const wk_graph *graph = segment->graph;
    if (may_be_confused(inputs, graph->input_count)) return wk_interpret(c, graph, inputs, outputs);
    wk_recorder *outer = c->recorder; // of a user's function, which has given up on this run
    c->recorder = NULL;
    wk_recording trace;
    if (wk_begin_trace(c, &trace, inputs, graph->input_count))
        wk_interpret(c, graph, inputs, outputs);
    c->recorder = NULL;
    const size_t mark = c->scope_count;
    const bool is_complete = wk_ready(c) && !trace.recorder.is_incomplete;
    wk_replay_plan *plan =
        is_complete ? wk_build_plan(c, &trace, outputs, graph->output_count) : NULL;
    wk_remember_plan(c, &segment->cache, key, plan ? &plan->object : NULL);
    wk_scope_drop(c, mark);
    wk_free_trace(c, &trace);
    c->recorder = outer;
    return wk_ready(c);
}

bool wk_run_segment(wk_ctx *c, wk_segment *segment, const wk_arg *inputs, wk_arg *outputs) {
    wk_plan_key key;
    wk_object *plan = NULL;
    wk_run_action next = wk_describe_inputs(c, &key, inputs, segment->graph->input_count, 0)
                             ? wk_look_up_plan(&segment->cache, &key, &plan)
                             : WK_RUN_PLAINLY;
    if (next == WK_RUN_PLAN)
        next = wk_try_replay(c, (wk_replay_plan *)plan, segment->workspace, inputs, outputs);
    wk_release(plan);
    if (next == WK_RUN_TRACED) return trace_and_plan(c, segment, &key, inputs, outputs);
    return next == WK_RUN_PLAINLY ? wk_interpret(c, segment->graph, inputs, outputs) : wk_ready(c);
}

void wk_destroy_segment(wk_segment *segment) { wk_destroy_plan_cache(&segment->cache); }
