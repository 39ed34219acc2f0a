/** Fusion for a function that runs once. Pointwise problems that fill new memory are held in a
 *  trace, which is planned and replayed when their results are needed. A result that has been
 *  dropped by then is a temporary of that plan, and its own memory is never touched.
 *
 *  A buffer's `constant` keeps its storage alive, and `is_written` says that it is a held result.
 */
#include "base/cleanup.h"
#include "dispatch/bind.h"
#include "iter/plan.h"
#include "program/capture/recording.h"
#include "tensor/primitives/reduction.h"

#include <wick/capture.h>

enum {
    MIN_HELD_ELEMENTS = 4096, // planning fewer takes longer than it saves
    MAX_HELD_STEPS = 256,
};

typedef struct {
    wk_user_trace user;
    uint32_t older_storages; // how many were made before the operator that is running
    bool resumes; // after work that is no problem, which an operator ends before it goes on
    bool has_failed;
} deferral;

static void drop_unused_results(wk_recording *trace) {
    for (uint32_t i = 0; i < wk_trace_buffer_count(trace); i++) {
        wk_trace_buffer *buffer = &wk_trace_buffers(trace)[i];
        if (buffer->is_written && buffer->constant &&
            wk_references_to(&buffer->constant->object) == 1)
            wk_make_variable(buffer);
    }
}

/** Every storage that is still in use becomes an input of the plan, and is written in place. */
static bool run_held_steps(wk_ctx *c, wk_recording *trace) {
    drop_unused_results(trace);
    wk_arg *inputs = wk_scratch(c, wk_trace_buffer_count(trace) * sizeof *inputs);
    for (uint32_t i = 0; i < wk_trace_buffer_count(trace) && wk_ready(c); i++) {
        wk_trace_buffer *buffer = &wk_trace_buffers(trace)[i];
        if (!buffer->constant) continue;
        inputs[i] = wk_arg_tensor(0, wk_tensor_on(c, buffer->constant, WK_UINT8));
        buffer->input = (int32_t)i;
        buffer->is_returned = buffer->is_written;
        wk_make_variable(buffer);
    }
    const wk_replay_plan *plan = wk_ready(c) ? wk_build_plan(c, trace, NULL, 0) : NULL;
    wk_workspace_cache workspace;
    atomic_init(&workspace.spare, NULL);
    const bool is_done = plan && wk_replay(c, plan, &workspace, inputs, NULL);
    wk_release(atomic_load(&workspace.spare));
    return is_done;
}

/** It works while an error is pending, since the results from before the error must be right. */
static void flush(wk_recorder *recorder) {
    deferral *d = (deferral *)recorder;
    wk_recording *trace = &d->user.trace;
    wk_ctx *c = trace->c;
    if (d->resumes) recorder->is_incomplete = false;
    if (!wk_trace_buffer_count(trace)) return;
    const size_t mark = c->scope_count;
    wk_saved_error saved;
    wk_begin_cleanup(c, &saved);
    c->recorder = NULL;
    d->has_failed |= !run_held_steps(c, trace);
    wk_scope_drop(c, mark);
    wk_clear_trace(c, trace);
    c->recorder = recorder;
    wk_end_cleanup(c, &saved);
}

static bool is_held(wk_recording *trace, const wk_storage *storage) {
    const wk_trace_buffer *buffer = wk_find_buffer(trace, storage);
    return buffer && buffer->is_written;
}

static void note_read(wk_recorder *recorder, const wk_storage *storage) {
    if (is_held((wk_recording *)recorder, storage)) flush(recorder);
}

/** Whether the running operator has made it, and no held step has used it. */
static bool is_new(deferral *d, const wk_storage *storage) {
    return wk_is_adopted(&d->user.trace.recorder, storage) && storage->serial > d->older_storages &&
           !wk_find_buffer(&d->user.trace, storage);
}

/** Whether it writes the whole of a new storage, which it does not read. */
static bool fills_new_memory(deferral *d, const wk_plan *plan) {
    const wk_storage *storage = plan->operands[0].storage;
    for (int i = 1; i < plan->operand_count; i++)
        if (plan->operands[i].storage == storage) return false;
    return is_new(d, storage) &&
           (size_t)(plan->count * wk_item_size(plan->operands[0].dtype)) == storage->size;
}

static bool add_step(wk_ctx *c, wk_recording *trace, const wk_problem *problem) {
    drop_unused_results(trace);
    const wk_trace_step *step = wk_add_step(c, trace, problem);
    for (int i = 0; step && i < problem->operand_count; i++)
        if (step->written >> i & 1 && step->places[i].buffer >= 0)
            wk_trace_buffers(trace)[step->places[i].buffer].is_written = true;
    return true;
}

/** A reduction is held too, so that the temporaries before it have been dropped when it runs. */
static bool can_hold_reduction(deferral *d, const wk_problem *problem) {
    for (int i = WK_REDUCE_FIRST; i <= WK_REDUCE_SECOND; i++)
        if (problem->operands[i].storage && !is_new(d, problem->operands[i].storage)) return false;
    return is_held(&d->user.trace, problem->operands[WK_REDUCE_INPUT].storage);
}

static bool hold(wk_ctx *c, wk_recorder *recorder, const wk_problem *problem) {
    deferral *d = (deferral *)recorder;
    wk_recording *trace = &d->user.trace;
    const bool may_hold = recorder->is_in_operator && !recorder->is_incomplete &&
                          problem->backend->has_host_memory &&
                          wk_trace_step_count(trace) < MAX_HELD_STEPS;
    if (may_hold && problem->primitive == WK_PRIMITIVE_REDUCE && can_hold_reduction(d, problem))
        return add_step(c, trace, problem);
    if (may_hold && problem->primitive <= WK_PRIMITIVE_POINTWISE) {
        const wk_map_problem *map = (const wk_map_problem *)problem;
        bool depends = false;
        for (int i = 0; i < problem->operand_count; i++)
            depends |= is_held(trace, problem->operands[i].storage);
        const bool fills = fills_new_memory(d, &map->plan);
        if (fills && !depends && map->plan.count < MIN_HELD_ELEMENTS) return false;
        if ((fills || is_held(trace, problem->operands[0].storage)) && wk_has_fusable_kernel(map))
            return add_step(c, trace, problem);
    }
    flush(recorder);
    return !wk_ready(c);
}

static void intercept(wk_ctx *c, wk_recorder *recorder, const wk_op *op, wk_arg *args,
                      wk_arg *results) {
    deferral *d = (deferral *)recorder;
    // Other operators may read their arguments on the host.
    const bool may_hold = (op->is_replayable || op->is_fused) && wk_is_plain_call(op, args);
    if (!may_hold) flush(recorder);
    drop_unused_results(&d->user.trace);
    d->older_storages = recorder->storage_count;
    d->resumes = may_hold && !recorder->is_incomplete;
    recorder->is_in_operator = true;
    if (!may_hold) c->recorder = NULL;
    if (wk_ready(c)) wk_run_bound(c, op, args, results);
    c->recorder = recorder;
    recorder->is_in_operator = d->resumes = false;
}

bool wk_run_deferred(wk_ctx *c, void (*function)(wk_ctx *c, void *state), void *state) {
    if (!wk_ready(c)) return false;
    if (!function) return wk_fail(c, WK_ETYPE, "wk_run_deferred: the function is NULL");
    if (c->recorder) {
        function(c, state);
        return wk_ready(c);
    }
    deferral d = {0};
    wk_recorder *recorder = &d.user.trace.recorder;
    if (wk_begin_user_trace(c, &d.user, NULL, 0)) {
        recorder->record = NULL;
        recorder->note_read = note_read;
        recorder->hold = hold;
        recorder->flush = flush;
        recorder->intercept = intercept;
        function(c, state);
        flush(recorder);
    }
    wk_end_user_trace(c, &d.user);
    wk_free_trace(c, &d.user.trace);
    if (d.has_failed) wk_report(c, WK_ENOMEM, "out of memory: cannot run the deferred operators");
    return wk_ready(c);
}
