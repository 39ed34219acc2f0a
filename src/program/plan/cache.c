#include "program/plan/cache.h"

#include "cpu/backend.h"

#include <string.h>

// Keys

enum { MAX_KEY_WORDS_FOR_AN_INPUT = 3 + 2 * WK_MAX_DIMS };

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

bool wk_describe_inputs(wk_ctx *c, wk_plan_key *key, const wk_arg *inputs, size_t count,
                        size_t spare) {
    const size_t most = 1 + count * MAX_KEY_WORDS_FOR_AN_INPUT + spare;
    int64_t *word = key->words =
        most <= WK_FEW_KEY_WORDS ? key->few_words : wk_scratch(c, most * sizeof *word);
    if (!word) return false;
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
    key->count = (size_t)(word - key->words);
    return true;
}

static size_t bytes_of(const wk_plan_key *key) { return key->count * sizeof *key->words; }

static uint64_t hash_of(const wk_plan_key *key) {
    uint64_t hash = 1;
    for (size_t i = 0; i < key->count; i++) {
        hash = (hash ^ (uint64_t)key->words[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

// The cache

static int find(const wk_plan_cache *cache, const wk_plan_key *key) {
    for (uint32_t i = 0; i < cache->plan_count; i++) {
        const wk_storage *known = cache->plans[i].key;
        if (known->size == bytes_of(key) && memcmp(known->data, key->words, bytes_of(key)) == 0)
            return (int)i;
    }
    return -1;
}

/** Puts an entry first, in place of the one at `index`, which it returns. */
static wk_cached_plan put_first(wk_plan_cache *cache, uint32_t index, wk_cached_plan entry) {
    const wk_cached_plan former = cache->plans[index];
    if (index) memmove(cache->plans + 1, cache->plans, index * sizeof entry);
    cache->plans[0] = entry;
    return former;
}

wk_run_action wk_look_up_plan(wk_plan_cache *cache, const wk_plan_key *key, wk_object **plan) {
    wk_mutex_lock(&cache->mutex);
    const int index = find(cache, key);
    wk_run_action chosen = WK_RUN_TRACED;
    if (index >= 0) {
        *plan = wk_retain(put_first(cache, (uint32_t)index, cache->plans[index]).plan);
        chosen = *plan ? WK_RUN_PLAN : WK_RUN_PLAINLY;
    } else if (cache->plan_count == WK_MAX_PLANS) {
        const uint64_t hash = hash_of(key);
        uint64_t *recent = &cache->recent_hashes[hash % WK_RECENT_KEYS];
        if (*recent != hash) chosen = WK_RUN_PLAINLY;
        *recent = *recent == hash ? 0 : hash;
    }
    wk_mutex_unlock(&cache->mutex);
    return chosen;
}

static void release_entry(wk_cached_plan entry) {
    wk_release(entry.key);
    wk_release(entry.plan);
}

void wk_remember_plan(wk_ctx *c, wk_plan_cache *cache, const wk_plan_key *key, wk_object *plan) {
    wk_storage *kept = wk_ready(c) ? wk_storage_new(c, &wk_cpu_backend, bytes_of(key), 0) : NULL;
    if (!kept) return;
    memcpy(kept->data, key->words, bytes_of(key));
    wk_mutex_lock(&cache->mutex);
    int index = find(cache, key); // another thread may have been quicker
    if (index < 0 && cache->plan_count < WK_MAX_PLANS) cache->plan_count++;
    if (index < 0) index = (int)cache->plan_count - 1;
    const wk_cached_plan evicted =
        put_first(cache, (uint32_t)index, (wk_cached_plan){kept, wk_retain(plan)});
    wk_mutex_unlock(&cache->mutex);
    release_entry(evicted);
}

void wk_destroy_plan_cache(wk_plan_cache *cache) {
    for (uint32_t i = 0; i < cache->plan_count; i++) release_entry(cache->plans[i]);
    wk_mutex_destroy(&cache->mutex);
}

wk_run_action wk_try_replay(wk_ctx *c, const wk_replay_plan *plan, wk_workspace_cache *workspace,
                            const wk_arg *inputs, wk_arg *results) {
    if (wk_replay(c, plan, workspace, inputs, results) || wk_status(c) == WK_ENOMEM)
        return WK_RUN_IS_OVER;
    wk_clear(c);
    return plan->has_met_nan ? WK_RUN_TRACED : WK_RUN_PLAINLY;
}
