/** Splitting pointwise steps over a few planes, such as a field's components, into one step for
 *  each plane. They can then fuse with the steps after them that work on single planes. */
#include "program/plan/plan.h"

enum { MAX_PARTS = 4, MAX_SPLIT_STEPS = WK_MAX_FUSED_INSTRUCTIONS / 2 };

static bool reads_result(const wk_trace_step *reader, const wk_trace_step *writer) {
    for (int i = 1; i < reader->problem->operand_count; i++)
        if (reader->places[i].buffer == writer->places[0].buffer) return true;
    return false;
}

static const wk_plan *plan_of(const wk_trace_step *step) {
    return &((const wk_map_problem *)step->problem)->plan;
}

/** The end of the fusable steps from `first` on that have as many elements. */
static const wk_trace_step *end_of_run(const wk_trace_step *first, const wk_trace_step *end) {
    const wk_trace_step *step = first;
    while (step < end && wk_can_be_fused(step) && plan_of(step)->count == plan_of(first)->count)
        step++;
    return step;
}

/** Into how many parts the steps from `first` to `next` should be split; 1 to leave them whole. */
static int64_t count_parts(const wk_trace_step *first, const wk_trace_step *next,
                           const wk_trace_step *end) {
    const wk_trace_step *last = end_of_run(next, end);
    if (first == next || next == last) return 1;
    const int64_t parts = plan_of(first)->count / plan_of(next)->count;
    if (parts > MAX_PARTS || parts * plan_of(next)->count != plan_of(first)->count ||
        parts * (next - first) > MAX_SPLIT_STEPS)
        return 1;
    bool is_read = false;
    for (const wk_trace_step *step = first; step < next; step++) {
        const wk_plan *plan = plan_of(step);
        if (plan->sizes[plan->ndim - 1] % parts) return 1;
        for (const wk_trace_step *reader = next; reader < last; reader++)
            is_read |= reads_result(reader, step);
    }
    return is_read ? parts : 1;
}

static void add_parts(wk_ctx *c, wk_buffer *steps, wk_trace_step step, int64_t parts) {
    wk_map_problem *map = (wk_map_problem *)step.problem;
    int64_t advances[WK_MAX_OPERANDS] = {0};
    if (parts > 1) {
        wk_plan *plan = &map->plan;
        const int outer = plan->ndim - 1;
        plan->count /= parts;
        plan->sizes[outer] /= parts;
        const bool is_gone = outer && plan->sizes[outer] == 1;
        plan->ndim -= is_gone;
        for (int i = 0; i < plan->operand_count; i++) {
            advances[i] = plan->operands[i].strides[outer] * plan->sizes[outer];
            if (is_gone) plan->operands[i].strides[outer] = 0;
        }
    }
    for (int64_t part = 0; part < parts; part++) {
        wk_buffer_add(c, steps, &step, sizeof step);
        for (int i = 0; i < WK_MAX_OPERANDS; i++) step.places[i].offset += advances[i];
    }
}

void wk_split_planes(wk_ctx *c, wk_recording *trace) {
    if (!wk_trace_step_count(trace)) return;
    const wk_trace_step *step = wk_trace_steps(trace), *end = step + wk_trace_step_count(trace);
    wk_buffer steps = {0};
    while (step < end) {
        const wk_trace_step *next = end_of_run(step, end);
        const int64_t parts = count_parts(step, next, end);
        do add_parts(c, &steps, *step, parts);
        while (++step < next);
    }
    wk_buffer_free(c->allocator, &trace->steps);
    trace->steps = steps;
}
