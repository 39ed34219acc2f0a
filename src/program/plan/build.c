/** Turning a trace into a plan. */
#include "cpu/backend.h"
#include "cpu/primitives.h"
#include "program/plan/plan.h"
#include "tensor/primitives/attention.h"

#include <string.h>

static void destroy(wk_object *object) {
    wk_replay_plan *plan = (wk_replay_plan *)object;
    for (uint32_t i = 0; i < plan->buffer_count; i++) wk_release(plan->buffers[i].constant);
    wk_arena_free(plan->allocator, &plan->arena);
    wk_free(plan->allocator, plan, sizeof *plan);
}

static void describe_results(wk_ctx *c, wk_replay_plan *plan, wk_recording *trace,
                             const wk_arg *results, uint32_t count) {
    plan->results = wk_arena_allocate(c, &plan->arena, count, sizeof *plan->results);
    for (; plan->result_count < count && wk_ready(c); plan->result_count++) {
        wk_plan_result *result = &plan->results[plan->result_count];
        result->number = results[plan->result_count];
        if (result->number.kind != WK_KIND_TENSOR) continue;
        const wk_tensor *tensor = result->number.as.tensor;
        const size_t ndim = (size_t)tensor->ndim;
        result->place = wk_trace_result(c, trace, tensor);
        result->dtype = tensor->dtype;
        result->ndim = tensor->ndim;
        result->sizes = wk_arena_copy(c, &plan->arena, tensor->sizes, ndim, sizeof(int64_t));
        result->strides = wk_arena_copy(c, &plan->arena, tensor->strides, ndim, sizeof(int64_t));
    }
}

/** Drops the steps that only make constants. */
static void drop_needless_steps(wk_recording *trace) {
    wk_trace_buffer *buffers = wk_trace_buffers(trace);
    wk_trace_step *steps = wk_trace_steps(trace);
    uint32_t count = 0;
    for (uint32_t s = 0; s < wk_trace_step_count(trace); s++) {
        bool is_needed = false;
        for (int i = 0; i < steps[s].problem->operand_count; i++) {
            if (steps[s].places[i].buffer < 0 || !(steps[s].written >> i & 1)) continue;
            const wk_trace_buffer *buffer = &buffers[steps[s].places[i].buffer];
            is_needed |= !buffer->constant;
        }
        if (is_needed) steps[count++] = steps[s];
    }
    trace->steps.size = count * sizeof *steps;
}

static void note_last_steps(wk_recording *trace) {
    const wk_trace_step *steps = wk_trace_steps(trace);
    for (uint32_t s = 0; s < wk_trace_step_count(trace); s++)
        for (int i = 0; i < steps[s].problem->operand_count; i++)
            if (steps[s].places[i].buffer >= 0)
                wk_trace_buffers(trace)[steps[s].places[i].buffer].last_step = s;
}

const wk_task *wk_new_task(wk_ctx *c, wk_arena *arena, const wk_problem *problem) {
    char *room = wk_arena_allocate(c, arena, 1, sizeof(wk_task) + alignof(wk_task));
    if (!room) return NULL;
    wk_task *task = (wk_task *)(room + -(uintptr_t)room % alignof(wk_task));
    return wk_prepare(c, problem, task) ? task : NULL;
}

static void prepare_step(wk_ctx *c, wk_replay_plan *plan, const wk_trace_step *traced,
                         wk_plan_step *step) {
    const wk_primitive primitive = traced->problem->primitive;
    wk_problem *problem =
        wk_arena_copy(c, &plan->arena, traced->problem, 1, wk_problem_size(primitive));
    step->place_count = traced->problem->operand_count;
    step->places =
        wk_arena_copy(c, &plan->arena, traced->places, WK_MAX_OPERANDS, sizeof(wk_place));
    if (!wk_ready(c)) return;
    if (primitive == WK_PRIMITIVE_ATTENTION)
        ((wk_attention_problem *)problem)->has_nan = &plan->has_met_nan;
    step->task = wk_new_task(c, &plan->arena, problem);
    if (step->task) plan->nanoseconds += step->task->nanoseconds;
}

static void add_steps(wk_ctx *c, wk_replay_plan *plan, const wk_recording *trace) {
    const uint32_t count = wk_trace_step_count(trace);
    plan->steps = wk_arena_allocate(c, &plan->arena, count, sizeof *plan->steps);
    for (uint32_t s = 0; s < count && wk_ready(c);) {
        wk_plan_step *step = &plan->steps[plan->step_count++];
        *step = (wk_plan_step){.node_name = wk_trace_steps(trace)[s].node_name};
        const uint32_t fused = wk_fuse_steps(c, &plan->arena, trace, s, step);
        if (fused)
            plan->nanoseconds += wk_fused_nanoseconds(step->fused);
        else
            prepare_step(c, plan, &wk_trace_steps(trace)[s], step);
        if (s && wk_ready(c) && step[-1].fused && !step[-1].task &&
            wk_is_read_only_by_reduction(trace, s - 1) &&
            wk_join_to_reduction(c, &plan->arena, step - 1, step))
            plan->step_count--;
        s += fused ? fused : 1;
    }
}

/** The run that was traced has returned this constant, and its caller may write to it. */
static wk_storage *private_copy(wk_ctx *c, const wk_storage *storage) {
    wk_storage *copy = wk_storage_new(c, &wk_cpu_backend, storage->size, 0);
    if (copy) memcpy(copy->data, storage->data, storage->size);
    return copy;
}

static void find_home(wk_ctx *c, const wk_trace_buffer *traced, wk_plan_buffer *buffer) {
    if (buffer->home != WK_NOWHERE) return;
    buffer->bytes = traced->bytes;
    const bool is_new_result = traced->is_returned && (!traced->constant || traced->is_made);
    if (traced->input >= 0) {
        buffer->home = WK_IN_INPUT;
        buffer->position = (size_t)traced->input;
    } else if (is_new_result) {
        buffer->home = WK_IN_RESULT;
        buffer->constant = traced->constant ? private_copy(c, traced->constant) : NULL;
    } else {
        buffer->home = traced->constant ? WK_IN_CONSTANT : WK_IN_WORKSPACE;
        buffer->constant = wk_retain(traced->constant);
    }
}

static void find_homes(wk_ctx *c, wk_replay_plan *plan, const wk_recording *trace) {
    const wk_trace_buffer *traced = wk_trace_buffers(trace);
    plan->buffers =
        wk_arena_allocate(c, &plan->arena, wk_trace_buffer_count(trace), sizeof *plan->buffers);
    if (!plan->buffers) return;
    plan->buffer_count = wk_trace_buffer_count(trace);
    for (uint32_t i = 0; i < plan->buffer_count; i++)
        if (traced[i].is_returned) find_home(c, &traced[i], &plan->buffers[i]);
    for (const wk_plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        for (int i = 0; i < step->place_count; i++) {
            const int32_t buffer = step->places[i].buffer;
            if (buffer >= 0) find_home(c, &traced[buffer], &plan->buffers[buffer]);
        }
}

wk_replay_plan *wk_build_plan(wk_ctx *c, wk_recording *trace, const wk_arg *results,
                              uint32_t count) {
    wk_replay_plan *plan = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *plan) : NULL;
    if (!plan) return NULL;
    *plan = (wk_replay_plan){.allocator = c->allocator, .threads = c->threads};
    wk_object_init(&plan->object, destroy);
    wk_scope_push(c, &plan->object);
    describe_results(c, plan, trace, results, count);
    drop_needless_steps(trace);
    wk_split_planes(c, trace);
    note_last_steps(trace);
    add_steps(c, plan, trace);
    wk_chain_steps(c, plan, trace);
    find_homes(c, plan, trace);
    if (!wk_ready(c)) return NULL;
    plan->workspace_bytes = plan->scratch_offset = wk_lay_out_workspace(c, plan);
    for (const wk_plan_step *step = plan->steps; step < plan->step_count + plan->steps; step++)
        if (step->task && plan->scratch_offset + step->task->scratch_bytes > plan->workspace_bytes)
            plan->workspace_bytes = plan->scratch_offset + step->task->scratch_bytes;
    return wk_ready(c) ? plan : NULL;
}
