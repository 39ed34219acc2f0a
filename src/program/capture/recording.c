#include "program/capture/recording.h"

#include "dispatch/bind.h"
#include "tensor/list.h"
#include "tensor/shape.h"

#include <string.h>
#include <wick/autograd.h>

enum { MAX_TRACKED_TENSORS = 8192 }; // in each list, since the lists are searched from end to end

bool wk_begin_user_trace(wk_ctx *c, wk_user_trace *user, const wk_arg *inputs, size_t count) {
    user->former_watcher = wk_watch_thread(c);
    wk_begin_trace(c, &user->trace, inputs, count);
    user->trace.recorder.is_in_operator = false;
    // Any counted object would do.
    if (wk_ready(c)) user->trace.recorder.maker = wk_claim(c, wk_list_new(c, 0));
    return wk_ready(c);
}

void wk_end_user_trace(wk_ctx *c, wk_user_trace *user) {
    c->recorder = NULL;
    wk_watch_thread(user->former_watcher);
}

// Lists of tensors

static wk_tensor **tensors_in(const wk_buffer *list, size_t *count) {
    *count = list->size / sizeof(wk_tensor *);
    return (wk_tensor **)list->data;
}

static bool is_listed(const wk_buffer *list, const wk_tensor *tensor) {
    size_t count;
    wk_tensor **items = tensors_in(list, &count);
    while (count && items[count - 1] != tensor) count--;
    return count > 0;
}

static bool is_outside(const wk_buffer *outside, const wk_tensor *tensor) {
    size_t count;
    const wk_outside_tensor *items = wk_outside_tensors(outside, &count);
    while (count && items[count - 1].tensor != tensor) count--;
    return count > 0;
}

static bool is_unchanged(const wk_outside_tensor *then) {
    const wk_tensor *now = then->tensor;
    if (now->offset != then->offset || now->is_replaced != then->is_replaced ||
        wk_requires_grad(now) != then->requires_grad ||
        !wk_has_sizes(now, then->shape.ndim, then->shape.sizes))
        return false;
    for (int d = 0; d < now->ndim; d++)
        if (now->strides[d] != then->strides[d]) return false;
    return true;
}

bool wk_are_unchanged(const wk_buffer *outside) {
    size_t count;
    const wk_outside_tensor *items = wk_outside_tensors(outside, &count);
    while (count && is_unchanged(&items[count - 1])) count--;
    return count == 0;
}

static void free_outside(const wk_allocator *allocator, wk_buffer *outside) {
    size_t count;
    const wk_outside_tensor *items = wk_outside_tensors(outside, &count);
    for (size_t i = 0; i < count; i++) wk_release(items[i].tensor);
    wk_buffer_free(allocator, outside);
}

/** Returns whether something else still holds one. A view is newer than its base. */
static bool release_views(wk_function_trace *t) {
    size_t count;
    wk_tensor **views = tensors_in(&t->views, &count);
    bool is_any_kept = false;
    while (count--) {
        is_any_kept |= wk_references_to(&views[count]->object) > 1;
        wk_release(views[count]);
    }
    t->views.size = 0;
    return is_any_kept;
}

// Calls of operators

static bool is_known(const wk_function_trace *t, const wk_tensor *tensor) {
    if (wk_is_adopted(&t->user.trace.recorder, tensor->storage)) return true;
    for (size_t i = 0; i < t->input_count; i++)
        if (t->inputs[i].as.tensor == tensor) return true;
    return is_listed(&t->views, tensor) || is_outside(&t->outside, tensor);
}

/** These return false if the call cannot be replayed. */
static bool note_argument(wk_ctx *c, wk_function_trace *t, wk_tensor *tensor) {
    if (!wk_is_on_host(tensor) || wk_is_recorded(c, tensor)) return false;
    if (is_known(t, tensor)) return true;
    // A plan finds an input's storage by the input, and this tensor would not move with that.
    const wk_trace_buffer *buffer = wk_find_buffer(&t->user.trace, tensor->storage);
    const size_t count = t->outside.size / sizeof(wk_outside_tensor);
    if (count == MAX_TRACKED_TENSORS || (buffer && buffer->input < (int32_t)t->input_count))
        return false;
    wk_outside_tensor *seen = wk_buffer_extend(c, &t->outside, sizeof *seen);
    if (!seen) return false;
    *seen = (wk_outside_tensor){.tensor = wk_retain(tensor),
                                .shape = wk_shape_of(tensor),
                                .offset = tensor->offset,
                                .requires_grad = wk_requires_grad(tensor),
                                .is_replaced = tensor->is_replaced};
    memcpy(seen->strides, tensor->strides, (size_t)tensor->ndim * sizeof(int64_t));
    return wk_trace_input(c, &t->user.trace, tensor, t->input_count + count);
}

static bool note_result(wk_ctx *c, wk_function_trace *t, wk_tensor *tensor) {
    if (is_known(t, tensor)) return true;
    return t->views.size < MAX_TRACKED_TENSORS * sizeof(wk_tensor *) &&
           wk_buffer_add(c, &t->views, &tensor, sizeof(wk_tensor *)) && wk_retain(tensor);
}

static bool note_constant_argument(wk_ctx *c, wk_function_trace *t, wk_tensor *tensor) {
    wk_recorder *recorder = &t->user.trace.recorder;
    recorder->note_read(recorder, tensor->storage);
    return note_argument(c, t, tensor);
}

static bool note_constant_result(wk_ctx *c, wk_function_trace *t, wk_tensor *tensor) {
    wk_note_literal(&t->user.trace.recorder, tensor->storage);
    return wk_ready(c) && !wk_requires_grad(tensor);
}

static void note_each(wk_ctx *c, wk_function_trace *t, const wk_arg *args, int count,
                      bool (*note)(wk_ctx *, wk_function_trace *, wk_tensor *)) {
    bool *is_incomplete = &t->user.trace.recorder.is_incomplete;
    for (const wk_arg *arg = args; arg < args + count; arg++) {
        const wk_tensors tensors =
            arg->kind == WK_KIND_LIST ? (wk_tensors){WK_ITEMS(arg->as.list)} : wk_tensors_in(arg);
        for (size_t i = 0; i < tensors.count && !*is_incomplete; i++)
            if (!wk_ready(c) || !note(c, t, tensors.items[i])) *is_incomplete = true;
    }
}

static uint64_t count_writes(const wk_arg *args, int count) {
    uint64_t total = 0;
    for (int i = 0; i < count; i++)
        if (args[i].kind == WK_KIND_TENSOR)
            total += atomic_load(&args[i].as.tensor->storage->write_count);
    return total;
}

/** A call on constants, such as one that makes a mask, runs unrecorded and gives constants. */
static void fold(wk_ctx *c, wk_function_trace *t, const wk_op *op, wk_arg *args, wk_arg *results) {
    wk_recorder *recorder = c->recorder;
    note_each(c, t, args, op->param_count, note_constant_argument);
    const uint64_t writes = count_writes(args, op->param_count);
    c->recorder = NULL;
    if (wk_ready(c)) wk_run_bound(c, op, args, results);
    c->recorder = recorder;
    recorder->is_incomplete |= writes != count_writes(args, op->param_count);
    note_each(c, t, results, op->result_count, note_constant_result);
}

static void intercept(wk_ctx *c, wk_recorder *recorder, const wk_op *op, wk_arg *args,
                      wk_arg *results) {
    wk_function_trace *t = (wk_function_trace *)recorder;
    recorder->is_incomplete |=
        !(op->is_replayable || op->is_foldable) || !wk_is_plain_call(op, args);
    if (op->is_foldable && !recorder->is_incomplete) {
        fold(c, t, op, args, results);
    } else {
        note_each(c, t, args, op->param_count, note_argument);
        recorder->is_in_operator = true;
        if (wk_ready(c)) wk_run_bound(c, op, args, results);
        recorder->is_in_operator = false;
        note_each(c, t, results, op->result_count, note_result);
    }
    recorder->is_incomplete |= !wk_ready(c); // the function may clear the error, and act on it
}

bool wk_begin_function_trace(wk_ctx *c, wk_function_trace *t, const wk_arg *inputs, size_t count) {
    *t = (wk_function_trace){.inputs = inputs, .input_count = count};
    wk_begin_user_trace(c, &t->user, inputs, count);
    t->user.trace.recorder.intercept = intercept;
    return wk_ready(c);
}

void wk_free_function_trace(wk_ctx *c, wk_function_trace *t) {
    release_views(t);
    wk_buffer_free(c->allocator, &t->views);
    free_outside(c->allocator, &t->outside);
    wk_free_trace(c, &t->user.trace);
}

// After the call

/** Whether each is one that a replay can make: writable, in new memory of the host. */
static bool mark_results(wk_ctx *c, wk_recording *trace, const wk_list *results) {
    if (results->count > MAX_TRACKED_TENSORS) return false;
    for (size_t i = 0; i < results->count; i++) {
        const wk_tensor *result = results->items[i];
        if (!wk_is_adopted(&trace->recorder, result->storage) || !wk_is_on_host(result) ||
            result->storage->read_only || wk_trace_result(c, trace, result).buffer < 0)
            return false;
    }
    return true;
}

/** Whether the results and the trace account for every reference to what the function has made. If
 *  not, it has stored a tensor somewhere, as a replay would not. */
static bool has_kept_nothing(wk_ctx *c, const wk_recording *trace, const wk_list *results) {
    size_t found = wk_references_to(&results->object), expected = 1 + results->count;
    wk_buffer reached = {0};
    for (size_t i = 0; i < results->count; i++)
        for (const wk_tensor *tensor = results->items[i]; tensor && !is_listed(&reached, tensor);
             tensor = tensor->base) {
            wk_buffer_add(c, &reached, &tensor, sizeof(wk_tensor *));
            found += wk_references_to(&tensor->object);
            expected++; // its reference to its base, or else to its storage
        }
    wk_buffer_free(c->allocator, &reached);

    found += wk_references_to(trace->recorder.maker) - 1;
    for (uint32_t i = 0; i < wk_trace_buffer_count(trace); i++) {
        const wk_trace_buffer *buffer = &wk_trace_buffers(trace)[i];
        if (!buffer->is_made || !(buffer->constant || buffer->is_returned)) continue;
        found += wk_references_to(&buffer->address->object);
        expected += buffer->constant ? 2 : 1; // its own to the maker, and the trace's to it
    }
    return found == expected && wk_ready(c);
}

/** Whether all the other memory that it used belongs to inputs, or to tensors that outlast it. One
 *  that does not was loaded or borrowed during the call, or the function has replaced it. */
static bool are_sources_known(const wk_function_trace *t) {
    const wk_recording *trace = &t->user.trace;
    for (uint32_t i = 0; i < wk_trace_buffer_count(trace); i++)
        if (!wk_trace_buffers(trace)[i].is_made && wk_trace_buffers(trace)[i].input < 0)
            return false;
    size_t count;
    const wk_outside_tensor *outside = wk_outside_tensors(&t->outside, &count);
    for (size_t i = 0; i < count; i++)
        if (wk_references_to(&outside[i].tensor->object) == 1) return false;
    return wk_are_unchanged(&t->outside);
}

static size_t plan_bytes(size_t input_count) {
    return sizeof(wk_function_plan) + input_count * sizeof(uint32_t);
}

static void destroy_plan(wk_object *object) {
    wk_function_plan *plan = (wk_function_plan *)object;
    wk_release(plan->plan);
    free_outside(plan->allocator, &plan->outside);
    wk_free(plan->allocator, plan, plan_bytes(plan->input_count));
}

/** Unlike an address, a stamp does not pass to an unrelated tensor. */
static uint32_t stamp_of(wk_tensor *tensor) {
    static _Atomic uint32_t count;
    for (uint32_t none = 0; !tensor->stamp;)
        atomic_compare_exchange_strong(&tensor->stamp, &none, ++count);
    return tensor->stamp;
}

static bool may_be_reached(const wk_function_plan *former, const wk_tensor *tensor) {
    for (size_t i = 0; former && i < former->input_count; i++)
        if (former->doubtful[i] && former->doubtful[i] == tensor->stamp) return true;
    return !former || is_outside(&former->outside, tensor);
}

wk_function_plan *wk_plan_function(wk_ctx *c, wk_function_trace *t, const wk_list *results,
                                   const wk_function_plan *former) {
    wk_recording *trace = &t->user.trace;
    if (!wk_ready(c) || trace->recorder.is_incomplete || release_views(t) ||
        !mark_results(c, trace, results) || !has_kept_nothing(c, trace, results) ||
        !are_sources_known(t))
        return NULL;
    wk_arg *outputs = wk_scratch(c, results->count * sizeof *outputs);
    if (!outputs) return NULL;
    for (size_t i = 0; i < results->count; i++) outputs[i] = wk_arg_tensor(0, results->items[i]);
    wk_replay_plan *steps = wk_build_plan(c, trace, outputs, (uint32_t)results->count);
    wk_function_plan *plan =
        steps && wk_scope_reserve(c, 1) ? wk_allocate(c, plan_bytes(t->input_count)) : NULL;
    if (!plan) return NULL;
    *plan = (wk_function_plan){.allocator = c->allocator,
                               .plan = wk_retain(steps),
                               .outside = t->outside,
                               .input_count = t->input_count};
    t->outside = (wk_buffer){0};
    wk_object_init(&plan->object, destroy_plan);
    wk_scope_push(c, &plan->object);
    for (size_t i = 0; i < t->input_count; i++) {
        wk_tensor *input = t->inputs[i].as.tensor;
        plan->doubtful[i] = may_be_reached(former, input) ? stamp_of(input) : 0;
    }
    return plan;
}
