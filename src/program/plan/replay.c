/** Running a plan's tasks on other inputs. */
#include "cpu/backend.h"
#include "program/plan/plan.h"
#include "program/profile/hook.h"

#include <string.h>

/** Where a buffer is in one replay. */
typedef struct {
    char *origin;
    wk_storage *storage;
    wk_tensor *unused; // the tensor that new memory came with, until a result takes it
} location;

static wk_storage *borrow_workspace(wk_ctx *c, wk_workspace_cache *cache, size_t bytes) {
    // One that is far too large is given up, so that one long input does not hold memory for ever.
    enum { SMALL_BYTES = 32 << 20, SLACK = 8 };
    wk_storage *spare = atomic_exchange_explicit(&cache->spare, NULL, memory_order_acquire);
    if (spare && spare->size >= bytes &&
        (spare->size <= SMALL_BYTES || bytes < SMALL_BYTES / SLACK || spare->size / SLACK <= bytes))
        return spare;
    wk_release(spare);
    return wk_storage_new(c, &wk_cpu_backend, bytes, 0);
}

static bool locate(wk_ctx *c, const wk_plan_buffer *buffer, const wk_arg *inputs, char *workspace,
                   location *at) {
    switch (buffer->home) {
    case WK_NOWHERE: break;
    case WK_IN_WORKSPACE: at->origin = workspace + buffer->position; break;
    case WK_IN_CONSTANT: *at = (location){buffer->constant->data, buffer->constant, NULL}; break;
    case WK_IN_INPUT: {
        const wk_tensor *input = inputs[buffer->position].as.tensor;
        *at = (location){wk_tensor_data(input), input->storage, NULL};
        break;
    }
    case WK_IN_RESULT: {
        wk_tensor *bytes = wk_tensor_new(c, &wk_cpu_backend, WK_UINT8, 1,
                                         &(int64_t){(int64_t)buffer->bytes}, NULL);
        if (!bytes) return false;
        *at = (location){bytes->storage->data, bytes->storage, bytes};
        if (buffer->constant) memcpy(at->origin, buffer->constant->data, buffer->bytes);
    }
    }
    return true;
}

static bool run_steps(wk_ctx *c, const wk_replay_plan *plan, const location *locations,
                      char *scratch) {
    wk_profiler *profiler = c->profiler;
    for (const wk_plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const int64_t start = WK_UNLIKELY(profiler) ? wk_profiler_clock(profiler) : 0;
        char *addresses[WK_MAX_FUSED_SLOTS];
        for (int i = 0; i < step->place_count; i++) {
            const wk_place place = step->places[i];
            addresses[i] = place.buffer < 0 ? NULL : locations[place.buffer].origin + place.offset;
        }
        if (!step->task)
            wk_cpu_run_fused(step->fused, addresses, plan->threads);
        else if (!step->task->execute(c, step->task, addresses, scratch))
            return false;
        if (WK_UNLIKELY(profiler)) wk_report_replayed_step(profiler, plan, step, start);
    }
    return !plan->has_met_nan;
}

static void pin_inputs(const wk_replay_plan *plan, const location *locations, bool pins) {
    for (uint32_t i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].home == WK_IN_INPUT)
            (pins ? wk_storage_pin : wk_storage_unpin)(locations[i].storage);
}

/** A binding's other threads may run throughout, rather than during each task. */
static bool run_as_long_work(wk_ctx *c, const wk_replay_plan *plan, const location *locations,
                             char *scratch) {
    void (*before)(void *) = c->before_long_work;
    pin_inputs(plan, locations, true);
    wk_long_work_begin(c);
    c->before_long_work = NULL;
    const bool is_done = run_steps(c, plan, locations, scratch);
    c->before_long_work = before;
    wk_long_work_end(c);
    pin_inputs(plan, locations, false);
    return is_done;
}

static wk_tensor *make_result(wk_ctx *c, const wk_plan_result *result, location *at) {
    wk_tensor *tensor = at->unused ? at->unused : wk_tensor_on(c, at->storage, result->dtype);
    if (!tensor) return NULL;
    at->unused = NULL;
    const uintptr_t bytes =
        (uintptr_t)at->origin - (uintptr_t)at->storage->data + (uintptr_t)result->place.offset;
    tensor->dtype = result->dtype;
    tensor->offset = (int64_t)bytes >> __builtin_ctzll((uint64_t)wk_item_size(result->dtype));
    tensor->ndim = result->ndim;
    for (int d = 0; d < result->ndim; d++) {
        tensor->sizes[d] = result->sizes[d];
        tensor->strides[d] = result->strides[d];
    }
    return tensor;
}

static bool replay_in(wk_ctx *c, const wk_replay_plan *plan, char *workspace, const wk_arg *inputs,
                      wk_arg *results) {
    location *locations = (location *)(workspace + plan->workspace_bytes +
                                       -plan->workspace_bytes % alignof(location));
    for (uint32_t i = 0; i < plan->buffer_count; i++)
        if (!locate(c, &plan->buffers[i], inputs, workspace, &locations[i])) return false;
    const bool is_long = c->before_long_work && plan->nanoseconds >= WK_LONG_WORK_NANOSECONDS;
    if (!(is_long ? run_as_long_work : run_steps)(c, plan, locations,
                                                  workspace + plan->scratch_offset))
        return false;
    for (uint32_t i = 0; i < plan->result_count && wk_ready(c); i++) {
        const wk_plan_result *result = &plan->results[i];
        results[i] = result->number;
        if (results[i].kind == WK_KIND_TENSOR)
            results[i].as.tensor = make_result(c, result, &locations[result->place.buffer]);
    }
    return wk_ready(c);
}

bool wk_replay(wk_ctx *c, const wk_replay_plan *plan, wk_workspace_cache *cache,
               const wk_arg *inputs, wk_arg *results) {
    const size_t bytes = plan->workspace_bytes + (plan->buffer_count + 1) * sizeof(location);
    wk_storage *workspace = borrow_workspace(c, cache, bytes);
    if (!workspace) return false;
    const bool is_done = replay_in(c, plan, workspace->data, inputs, results);
    wk_release(atomic_exchange_explicit(&cache->spare, workspace, memory_order_acq_rel));
    return is_done;
}
