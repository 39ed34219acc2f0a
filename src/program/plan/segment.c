#include "program/plan/segment.h"

#include "cpu/backend.h"
#include "program/interpreter.h"

#include <string.h>

// Keys

enum { MAX_KEY_WORDS_FOR_AN_INPUT = 3 + 2 * WK_MAX_DIMS };

typedef struct {
    int64_t *words;
    size_t bytes;
} key;

static int64_t *describe_tensor(int64_t *word, const wk_arg *inputs, uint32_t index) {
    const wk_tensor *tensor = inputs[index].as.tensor;
    uint32_t first = 0; // that shares its storage
    while (inputs[first].kind != WK_KIND_TENSOR ||
           inputs[first].as.tensor->storage != tensor->storage)
        first++;
    const uintptr_t address = (uintptr_t)wk_tensor_data(tensor), task_alignment = 16;
    const uintptr_t offset =
        address - (uintptr_t)tensor->storage->data; // decides if a view may retype
    *word++ = WK_KIND_TENSOR | tensor->dtype << 8 | tensor->ndim << 16 |
              (int64_t)(address % task_alignment) << 24 |
              (int64_t)(offset % WK_MAX_ITEM_SIZE) << 28 | (int64_t)first << 32;
    if (first != index)
        *word++ = (int64_t)(address - (uintptr_t)wk_tensor_data(inputs[first].as.tensor));
    for (int d = 0; d < tensor->ndim; d++) {
        *word++ = tensor->sizes[d];
        *word++ = tensor->strides[d];
    }
    return word;
}

/** False for inputs that no plan takes. */
static bool describe_inputs(const wk_ctx *c, const wk_arg *inputs, uint32_t count, key *k) {
    int64_t *word = k->words;
    *word++ = c->threads;
    for (uint32_t i = 0; i < count; i++) {
        if (inputs[i].kind == WK_KIND_TENSOR) {
            const wk_tensor *tensor = inputs[i].as.tensor;
            if (tensor->is_number || !wk_is_on_host(tensor)) return false;
            word = describe_tensor(word, inputs, i);
            continue;
        }
        if (inputs[i].kind > WK_KIND_FLOAT) return false;
        *word++ = inputs[i].kind;
        *word++ = inputs[i].as.integer; // or the bits of a float
    }
    k->bytes = (size_t)(word - k->words) * sizeof *word;
    return true;
}

static uint64_t hash_of(key k) {
    uint64_t hash = 1;
    for (size_t i = 0; i < k.bytes / sizeof *k.words; i++) {
        hash = (hash ^ (uint64_t)k.words[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

// The cache

typedef enum { INTERPRET, TRACE, REPLAY } action;

static int find(const wk_segment *segment, key k) {
    for (uint32_t i = 0; i < segment->plan_count; i++) {
        const wk_storage *known = segment->plans[i].key;
        if (known->size == k.bytes && memcmp(known->data, k.words, k.bytes) == 0) return (int)i;
    }
    return -1;
}

/** Puts an entry first, in place of the one at `index`, which it returns. */
static wk_cached_plan put_first(wk_segment *segment, uint32_t index, wk_cached_plan entry) {
    const wk_cached_plan former = segment->plans[index];
    if (index) memmove(segment->plans + 1, segment->plans, index * sizeof entry);
    segment->plans[0] = entry;
    return former;
}

/** For REPLAY, retains a plan. Once the cache is full, a layout must come twice to be planned, so
 *  that inputs of ever new lengths cost no more than interpreting does. */
static action look_up(wk_segment *segment, key k, wk_replay_plan **plan) {
    wk_mutex_lock(&segment->mutex);
    const int index = find(segment, k);
    action chosen = TRACE;
    if (index >= 0) {
        *plan = wk_retain(put_first(segment, (uint32_t)index, segment->plans[index]).plan);
        chosen = *plan ? REPLAY : INTERPRET;
    } else if (segment->plan_count == WK_MAX_PLANS) {
        const uint64_t hash = hash_of(k);
        uint64_t *recent = &segment->recent_hashes[hash % WK_RECENT_KEYS];
        if (*recent != hash) chosen = INTERPRET;
        *recent = *recent == hash ? 0 : hash;
    }
    wk_mutex_unlock(&segment->mutex);
    return chosen;
}

static void release_entry(wk_cached_plan entry) {
    wk_release(entry.key);
    wk_release(entry.plan);
}

static void remember(wk_ctx *c, wk_segment *segment, key k, wk_replay_plan *plan) {
    wk_storage *kept = wk_ready(c) ? wk_storage_new(c, &wk_cpu_backend, k.bytes, 0) : NULL;
    if (!kept) return;
    memcpy(kept->data, k.words, k.bytes);
    wk_mutex_lock(&segment->mutex);
    int index = find(segment, k); // another thread may have been quicker
    if (index < 0 && segment->plan_count < WK_MAX_PLANS) segment->plan_count++;
    if (index < 0) index = (int)segment->plan_count - 1;
    const wk_cached_plan evicted =
        put_first(segment, (uint32_t)index, (wk_cached_plan){kept, wk_retain(plan)});
    wk_mutex_unlock(&segment->mutex);
    release_entry(evicted);
}

void wk_destroy_segment(wk_segment *segment) {
    for (uint32_t i = 0; i < segment->plan_count; i++) release_entry(segment->plans[i]);
    wk_mutex_destroy(&segment->mutex);
}

// Running

/** If an input lies in a weight's storage, a trace cannot tell which of the two a step reads. */
static bool may_be_confused(const wk_arg *inputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (inputs[i].kind == WK_KIND_TENSOR &&
            atomic_load(&inputs[i].as.tensor->storage->constant_uses))
            return true;
    return false;
}

static bool trace_and_plan(wk_ctx *c, wk_segment *segment, key k, const wk_arg *inputs,
                           wk_arg *outputs) {
    const wk_graph *graph = segment->graph;
    if (may_be_confused(inputs, graph->input_count)) return wk_interpret(c, graph, inputs, outputs);
    wk_recording trace;
    if (wk_begin_trace(c, &trace, inputs, graph->input_count))
        wk_interpret(c, graph, inputs, outputs);
    c->recorder = NULL;
    const size_t mark = c->scope_count;
    const bool is_complete = wk_ready(c) && !trace.recorder.is_incomplete;
    remember(c, segment, k,
             is_complete ? wk_build_plan(c, &trace, outputs, graph->output_count) : NULL);
    wk_scope_drop(c, mark);
    wk_free_trace(c, &trace);
    return wk_ready(c);
}

bool wk_run_segment(wk_ctx *c, wk_segment *segment, const wk_arg *inputs, wk_arg *outputs) {
    enum { FEW_INPUTS = 8 };
    const wk_graph *graph = segment->graph;
    int64_t few_words[1 + FEW_INPUTS * MAX_KEY_WORDS_FOR_AN_INPUT];
    const size_t most_words = 1 + (size_t)graph->input_count * MAX_KEY_WORDS_FOR_AN_INPUT;
    key k = {graph->input_count <= FEW_INPUTS ? few_words
                                              : wk_scratch(c, most_words * sizeof(int64_t)),
             0};
    if (!k.words) return false;
    wk_replay_plan *plan = NULL;
    const action chosen =
        describe_inputs(c, inputs, graph->input_count, &k) ? look_up(segment, k, &plan) : INTERPRET;
    if (chosen == TRACE) return trace_and_plan(c, segment, k, inputs, outputs);
    if (chosen == REPLAY) {
        const bool is_done = wk_replay(c, plan, segment->workspace, inputs, outputs);
        const bool has_met_nan = plan->has_met_nan;
        wk_release(plan);
        if (is_done || wk_status(c) == WK_ENOMEM) return is_done;
        wk_clear(c); // the interpreter meets the same error, and names its node
        if (has_met_nan) return trace_and_plan(c, segment, k, inputs, outputs);
    }
    return wk_interpret(c, graph, inputs, outputs);
}
