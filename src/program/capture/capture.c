/** Running a user's function: traced for a new layout of its inputs, and then replayed. */
#include "program/capture/recording.h"
#include "program/plan/cache.h"
#include "tensor/list.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/capture.h>

enum { MAX_INPUTS = 1024, FEW = 32 }; // a key takes quadratic time in the number of inputs

struct wk_captured {
    wk_object object;
    const wk_allocator *allocator;
    wk_capturable function;
    void *state;
    wk_workspace_cache workspace;
    wk_plan_cache cache; // of wk_function_plan
};

typedef struct {
    wk_captured *captured;
    wk_tensor *const *tensors;
    wk_arg *inputs; // the same
    size_t count;
} call;

static void destroy(wk_object *object) {
    wk_captured *captured = (wk_captured *)object;
    wk_destroy_plan_cache(&captured->cache);
    wk_release(atomic_load(&captured->workspace.spare));
    wk_free(captured->allocator, captured, sizeof *captured);
}

wk_captured *wk_capture(wk_ctx *c, wk_capturable function, void *state) {
    if (!wk_ready(c)) return NULL;
    if (!function) return wk_fail(c, WK_ETYPE, "wk_capture: the function is NULL");
    wk_captured *captured = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *captured) : NULL;
    if (!captured) return NULL;
    *captured = (wk_captured){.allocator = c->allocator, .function = function, .state = state};
    wk_mutex_init(&captured->cache.mutex);
    wk_object_init(&captured->object, destroy);
    wk_scope_push(c, &captured->object);
    return captured;
}

bool wk_is_capturing(const wk_ctx *c) { return c && c->recorder; }

void wk_prevent_replay(wk_ctx *c) {
    if (c) wk_note_unrecorded_work(c);
}

/** Besides the layout, the key holds all else that a function can ask of its context and inputs. */
static bool describe_call(wk_ctx *c, const call *k, wk_plan_key *key) {
    if (!wk_describe_inputs(c, key, k->inputs, k->count, 1 + k->count)) return false;
    key->words[key->count++] = (int64_t)c->default_device << 32 | c->default_dtype << 2 |
                               c->records << 1 | c->is_grad_enabled;
    for (size_t i = 0; i < k->count; i++) {
        const wk_tensor *tensor = k->tensors[i];
        int64_t first = 0;
        while (k->tensors[first] != tensor) first++;
        key->words[key->count++] =
            first << 2 | tensor->storage->read_only << 1 | wk_requires_grad(tensor);
    }
    return true;
}

/** Leaves only the list in the scope. */
static wk_list *call_function(wk_ctx *c, const call *k) {
    const size_t mark = wk_mark(c);
    wk_list *results = k->captured->function(c, k->captured->state, k->tensors, k->count);
    if (!results) wk_report(c, WK_ETYPE, "wk_run_captured: the function returned NULL");
    if (!wk_ready(c)) results = NULL;
    wk_unwind(c, mark, WK_KEEP(results));
    return wk_ready(c) ? results : NULL;
}

static wk_list *trace_and_plan(wk_ctx *c, const call *k, const wk_plan_key *key,
                               const wk_function_plan *former) {
    // A binding's function may drop what it was given.
    if (!wk_list_of(c, k->tensors, k->count)) return NULL;
    wk_function_trace t;
    wk_list *results =
        wk_begin_function_trace(c, &t, k->inputs, k->count) ? call_function(c, k) : NULL;
    wk_end_user_trace(c, &t.user);
    wk_plan_key after; // it differs if the function has changed a setting
    const bool is_same = results && describe_call(c, k, &after) && after.count == key->count &&
                         memcmp(after.words, key->words, key->count * sizeof *key->words) == 0;
    wk_function_plan *plan = is_same ? wk_plan_function(c, &t, results, former) : NULL;
    wk_remember_plan(c, &k->captured->cache, key, plan ? &plan->object : NULL);
    wk_free_function_trace(c, &t);
    return results;
}

static wk_arg *room_for(wk_ctx *c, wk_arg *few, size_t count) {
    return count <= FEW ? few : wk_scratch(c, count * sizeof *few);
}

static wk_run_action replay(wk_ctx *c, const call *k, const wk_function_plan *plan,
                            wk_list **results) {
    for (size_t i = 0; i < k->count; i++)
        if (plan->doubtful[i] && plan->doubtful[i] != k->tensors[i]->stamp) return WK_RUN_TRACED;
    size_t outside_count;
    const wk_outside_tensor *outside = wk_outside_tensors(&plan->outside, &outside_count);
    const size_t result_count = plan->plan->result_count;
    wk_arg few[FEW], *inputs = room_for(c, few, k->count + outside_count + result_count);
    if (!inputs) return WK_RUN_IS_OVER;
    for (size_t i = 0; i < k->count + outside_count; i++)
        inputs[i] = wk_arg_tensor(0, i < k->count ? k->tensors[i] : outside[i - k->count].tensor);
    wk_arg *outputs = inputs + k->count + outside_count;
    const wk_run_action next =
        wk_try_replay(c, plan->plan, &k->captured->workspace, inputs, outputs);
    if (next == WK_RUN_IS_OVER && wk_ready(c)) *results = wk_list_new(c, (int64_t)result_count);
    for (size_t i = 0; *results && i < result_count; i++)
        wk_list_append(*results, outputs[i].as.tensor);
    return next;
}

static wk_list *run(wk_ctx *c, call k) {
    // Within another function, this one's operators become a part of that.
    if (c->recorder || k.count > MAX_INPUTS) return call_function(c, &k);
    wk_arg few[FEW];
    if (!(k.inputs = room_for(c, few, k.count))) return NULL;
    for (size_t i = 0; i < k.count; i++) k.inputs[i] = wk_arg_tensor(0, k.tensors[i]);

    wk_plan_key key;
    wk_object *found = NULL;
    wk_run_action next = describe_call(c, &k, &key)
                             ? wk_look_up_plan(&k.captured->cache, &key, &found)
                             : WK_RUN_PLAINLY;
    const wk_function_plan *plan = (const wk_function_plan *)found;
    if (plan && !wk_are_unchanged(&plan->outside)) plan = NULL;
    wk_list *results = NULL;
    if (next == WK_RUN_PLAN) next = plan ? replay(c, &k, plan, &results) : WK_RUN_TRACED;
    if (next == WK_RUN_TRACED) results = trace_and_plan(c, &k, &key, plan);
    if (next == WK_RUN_PLAINLY && wk_ready(c)) results = call_function(c, &k);
    wk_release(found);
    return wk_ready(c) ? results : NULL;
}

wk_list *wk_run_captured(wk_ctx *c, wk_captured *captured, wk_tensor *const *inputs, size_t count) {
    if (!wk_check_tensors(c, inputs, count, __func__)) return NULL;
    if (!captured) return wk_fail(c, WK_ETYPE, "wk_run_captured: the handle is NULL");
    const size_t mark = c->scope_count;
    return wk_scope_drop_but(c, mark, run(c, (call){captured, inputs, NULL, count}));
}
