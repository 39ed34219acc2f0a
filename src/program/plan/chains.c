/** Joining successive steps into chains, where each is the only reader of the one before. */
#include "cpu/conv/chain.h"
#include "program/plan/plan.h"

#include <string.h>

/** How many steps from this one on pass their results along. `uses` is by buffer. */
static int count_linked(const wk_recording *trace, const uint32_t *uses, const wk_plan_step *steps,
                        uint32_t available, const wk_task **tasks) {
    int count = 0;
    for (; count < (int)wk_imin(available, WK_MAX_LINKS) && steps[count].task; count++) {
        tasks[count] = steps[count].task;
        if (!count) continue;
        const wk_place made = steps[count - 1].places[0], read = steps[count].places[1];
        const wk_trace_buffer *buffer = &wk_trace_buffers(trace)[made.buffer];
        if (steps[count].place_count < 2 || read.buffer != made.buffer ||
            read.offset != made.offset || uses[made.buffer] != 2 || buffer->is_returned ||
            buffer->input >= 0)
            break;
    }
    return count;
}

static wk_plan_step join(wk_ctx *c, wk_replay_plan *plan, const wk_plan_step *steps, int count) {
    wk_plan_step step = {.place_count = count * WK_MAX_OPERANDS, .node_name = steps->node_name};
    wk_chain_problem *problem = wk_arena_allocate(c, &plan->arena, 1, sizeof *problem);
    step.places = wk_arena_allocate(c, &plan->arena, (size_t)step.place_count, sizeof(wk_place));
    if (!wk_ready(c)) return *steps;
    *problem = (wk_chain_problem){
        .base = {.primitive = WK_PRIMITIVE_CHAIN, .backend = steps->task->problem->backend},
        .count = count};
    for (int link = 0; link < count; link++) {
        problem->links[link] = steps[link].task;
        for (int i = 0; i < WK_MAX_OPERANDS; i++) {
            const bool is_passed_along = i == 0 ? link + 1 < count : i == 1 && link > 0;
            step.places[link * WK_MAX_OPERANDS + i] =
                is_passed_along || i >= steps[link].place_count ? (wk_place){-1, 0}
                                                                : steps[link].places[i];
        }
    }
    step.task = wk_new_task(c, &plan->arena, &problem->base);
    return step;
}

void wk_chain_steps(wk_ctx *c, wk_replay_plan *plan, const wk_recording *trace) {
    const size_t bytes = wk_trace_buffer_count(trace) * sizeof(uint32_t);
    uint32_t *uses = wk_ready(c) ? wk_scratch(c, bytes) : NULL, count = 0;
    if (!uses) return;
    memset(uses, 0, bytes);
    wk_plan_step *steps = plan->steps;
    for (uint32_t s = 0; s < plan->step_count; s++)
        for (int i = 0; i < steps[s].place_count; i++)
            if (steps[s].places[i].buffer >= 0) uses[steps[s].places[i].buffer]++;
    for (uint32_t s = 0; s < plan->step_count; count++) {
        const wk_task *tasks[WK_MAX_LINKS];
        const int linked = count_linked(trace, uses, steps + s, plan->step_count - s, tasks);
        const int length = linked > 1 && wk_ready(c) ? wk_cpu_chain_length(tasks, linked) : 0;
        steps[count] = length ? join(c, plan, steps + s, length) : steps[s];
        s += length ? (uint32_t)length : 1;
    }
    plan->step_count = count;
}
