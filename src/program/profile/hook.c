#include "program/profile/hook.h"

#include "base/platform.h"
#include "program/plan/segment.h"
#include "program/profile/describe.h"

#include <math.h>
#include <wick/runtime.h>

static void destroy(wk_object *object) {
    wk_profiler *profiler = (wk_profiler *)object;
    wk_free(profiler->allocator, profiler, sizeof *profiler);
}

void wk_set_step_hook(wk_ctx *c, void (*hook)(void *state, const wk_profile_step *step),
                      void *state) {
    wk_profiler *profiler = hook && wk_ready(c) ? wk_allocate(c, sizeof *profiler) : NULL;
    if (!c || (hook && !profiler)) return;
    if (profiler) {
        *profiler = (wk_profiler){.allocator = c->allocator, .hook = hook, .state = state};
        wk_object_init(&profiler->object, destroy);
    }
    wk_release(c->profiler);
    c->profiler = profiler;
}

int64_t wk_profiler_clock(const wk_profiler *profiler) { return wk_now() - profiler->paused; }

/** Sets the clock back to an earlier reading. */
static void resume_at(wk_profiler *profiler, int64_t time) { profiler->paused = wk_now() - time; }

static void report(wk_profiler *profiler, const wk_graph_node *node, const wk_description *d,
                   bool is_replayed, int64_t start, int64_t end) {
    const wk_profile_step step = {.node = node && node->name ? node->name : "",
                                  .target = node && node->target ? node->target : "",
                                  .kernel = d->kernel.chars,
                                  .shapes = d->shapes.chars,
                                  .is_replayed = is_replayed,
                                  .dtype = d->dtype,
                                  .start = (double)start,
                                  .nanoseconds = (double)(end - start),
                                  .flops = d->flops,
                                  .bytes = d->bytes,
                                  .weight_bytes = d->weight_bytes};
    profiler->hook(profiler->state, &step);
    resume_at(profiler, end);
}

// Replayed steps

/** Steps come in the order of their nodes, so the search starts where the last one ended. */
static const wk_graph_node *node_named(wk_profiler *profiler, const char *name) {
    const wk_graph *graph = profiler->segment;
    for (uint32_t i = 0; name && graph && i < graph->node_count; i++) {
        if (graph->nodes[profiler->cursor].name == name) return &graph->nodes[profiler->cursor];
        profiler->cursor = (profiler->cursor + 1) % graph->node_count;
    }
    return NULL;
}

void wk_report_replayed_step(wk_profiler *profiler, const wk_replay_plan *plan,
                             const wk_plan_step *step, int64_t start) {
    const int64_t end = wk_profiler_clock(profiler);
    wk_operand_buffer buffers[WK_MAX_FUSED_SLOTS] = {0};
    for (int i = 0; i < step->place_count; i++) {
        if (step->places[i].buffer < 0) continue;
        const wk_plan_buffer *buffer = &plan->buffers[step->places[i].buffer];
        buffers[i] = (wk_operand_buffer){buffer->bytes, buffer->home == WK_IN_CONSTANT};
    }
    wk_assume(step->fused || step->task);
    const int first_slot = step->task ? step->task->problem->operand_count : 0;
    wk_description d = step->fused ? wk_describe_fused(step->fused, buffers + first_slot)
                                   : wk_describe_problem(step->task->problem, buffers);
    if (step->fused && step->task) wk_label_add(&d.kernel, " and reduce");
    report(profiler, node_named(profiler, step->node_name), &d, true, start, end);
}

// Interpreted nodes

/** The sum of the problems that a node poses. It is named after the one with the most FLOPs. */
typedef struct wk_node_tally {
    wk_description sum;
    double most_flops;
    void (*record)(wk_ctx *c, wk_recorder *recorder, const wk_problem *problem); // a trace's own
} node_tally;

static void tally_problem(wk_ctx *c, wk_recorder *recorder, const wk_problem *problem) {
    node_tally *tally = c->profiler->tally;
    const int64_t time = wk_profiler_clock(c->profiler);
    wk_operand_buffer buffers[WK_MAX_OPERANDS] = {0};
    for (int i = 0; i < problem->operand_count; i++) {
        const wk_storage *storage = problem->operands[i].storage;
        if (storage)
            buffers[i] = (wk_operand_buffer){storage->size, atomic_load(&storage->constant_uses)};
    }
    const wk_description d = wk_describe_problem(problem, buffers);
    if (d.flops >= tally->most_flops) {
        tally->most_flops = d.flops;
        tally->sum.kernel = d.kernel;
        tally->sum.shapes = d.shapes;
    }
    tally->sum.flops += d.flops;
    tally->sum.bytes += d.bytes;
    tally->sum.weight_bytes += d.weight_bytes;
    resume_at(c->profiler, time);
    if (tally->record) tally->record(c, recorder, problem);
}

static void ignore_read(WK_UNUSED wk_recorder *recorder, WK_UNUSED const wk_storage *storage) {}

/** Sees the node's problems as a recorder, or by way of the one that is tracing the run. */
static void call_and_tally(wk_ctx *c, wk_node_caller call, const wk_graph_node *node, wk_arg *args,
                           wk_arg *results, node_tally *tally) {
    wk_recorder own = {.note_read = ignore_read}, *tracer = c->recorder;
    wk_recorder *recorder = c->recorder = tracer ? tracer : &own;
    tally->record = recorder->record;
    recorder->record = tally_problem;
    c->profiler->tally = tally;
    call(c, node, args, results);
    c->profiler->tally = NULL;
    recorder->record = tally->record;
    c->recorder = tracer;
}

/** A user's function is one step, whatever programs it runs or hooks it sets. */
static void call_unseen(wk_ctx *c, wk_node_caller call, const wk_graph_node *node, wk_arg *args,
                        wk_arg *results) {
    wk_profiler *profiler = c->profiler;
    c->profiler = NULL;
    call(c, node, args, results);
    wk_release(c->profiler);
    c->profiler = profiler;
}

static const wk_tensor *tensor_of(const wk_arg *arg) {
    return arg->kind == WK_KIND_TENSOR ? arg->as.tensor : NULL;
}

/** Of the tensors among some arguments, none counting for more than `limit`. */
static double bytes_of(const wk_arg *args, uint32_t count, double limit) {
    double bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        const wk_tensor *tensor = tensor_of(&args[i]);
        if (tensor)
            bytes +=
                fmin(limit, (double)wk_tensor_numel(tensor) * (double)wk_item_size(tensor->dtype));
    }
    return bytes;
}

/** For work that is no problem, such as a gather. Of a table that is larger than the result, only
 *  as much as the result is taken to be read. */
static double estimate_bytes(const wk_graph_node *node, const wk_arg *args, const wk_arg *results) {
    const wk_op *op = node->kind == WK_NODE_OPERATOR ? node->op : NULL;
    if (op && op->flags & WK_OP_IN_PLACE)
        return 2 * bytes_of(args + 1, node->arg_count - 1, INFINITY);
    if (op ? op->may_alias : node->kind != WK_NODE_CUSTOM) return 0;
    const double written = bytes_of(results, node->output_count, INFINITY);
    return written + bytes_of(args, node->arg_count, written);
}

static void describe_node(wk_description *d, const wk_graph_node *node, const wk_arg *args,
                          const wk_arg *results) {
    const wk_tensor *input = tensor_of(args);
    const wk_tensor *result = node->output_count ? tensor_of(results) : NULL;
    d->dtype = result ? result->dtype : WK_NO_DTYPE;
    d->bytes = fmax(d->bytes, estimate_bytes(node, args, results));
    if (d->flops > 0 || (node->kind == WK_NODE_LAYER && d->kernel.chars[0])) return;

    d->kernel = d->shapes = (wk_label){""};
    wk_label_add(&d->kernel, "%s",
                 node->kind == WK_NODE_OPERATOR     ? node->op->name
                 : node->kind == WK_NODE_ARITHMETIC ? "arithmetic"
                 : node->kind == WK_NODE_CUSTOM     ? "custom"
                                                    : "built-in");
    if (input) wk_label_add(&d->shapes, "%s%s", wk_shape_text(input).chars, result ? " -> " : "");
    if (result) wk_label_add(&d->shapes, "%s", wk_shape_text(result).chars);
}

bool wk_profile_node(wk_ctx *c, wk_node_caller call, const wk_graph_node *node, wk_arg *args,
                     wk_arg *results) {
    wk_profiler *profiler = c->profiler;
    if (node->kind == WK_NODE_SEGMENT) {
        profiler->segment = node->segment->graph;
        profiler->cursor = 0;
        const bool is_done = call(c, node, args, results);
        profiler->segment = NULL;
        return is_done;
    }
    if (wk_is_control_flow(node) || profiler->tally) return call(c, node, args, results);

    node_tally tally = {0};
    const int64_t start = wk_profiler_clock(profiler);
    if (node->kind == WK_NODE_CUSTOM)
        call_unseen(c, call, node, args, results);
    else
        call_and_tally(c, call, node, args, results, &tally);
    if (c->default_device != WK_CPU) wk_synchronize(c, c->default_device);
    if (!wk_ready(c)) return false;
    const int64_t end = wk_profiler_clock(profiler);
    describe_node(&tally.sum, node, args, results);
    report(profiler, node, &tally.sum, false, start, end);
    return wk_ready(c);
}
