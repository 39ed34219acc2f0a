/** The plans of one segment or captured function, by the layout of its inputs. */
#pragma once

#include "base/threads.h"
#include "program/plan/plan.h"

enum { WK_MAX_PLANS = 16, WK_RECENT_KEYS = 64, WK_FEW_KEY_WORDS = 320 };

/** It may point into itself. */
typedef struct {
    int64_t *words;
    size_t count;
    int64_t few_words[WK_FEW_KEY_WORDS];
} wk_plan_key;

/** Describes the inputs' layout and numbers, and leaves room for `spare` more words. False for
 *  inputs that no plan takes, and on an error. A long key lies in the scope. */
bool wk_describe_inputs(wk_ctx *c, wk_plan_key *key, const wk_arg *inputs, size_t count,
                        size_t spare);

typedef struct {
    wk_storage *key; // retained
    wk_object *plan; // retained; NULL if the trace could not be replayed
} wk_cached_plan;

/** Starts as {0}, with its mutex initialised. Threads may share one. */
typedef struct {
    wk_mutex mutex;
    uint32_t plan_count;
    wk_cached_plan plans[WK_MAX_PLANS];     // the latest used comes first
    uint64_t recent_hashes[WK_RECENT_KEYS]; // of layouts that were met, and not planned
} wk_plan_cache;

/** What a run is to do next. */
typedef enum { WK_RUN_PLAINLY, WK_RUN_TRACED, WK_RUN_PLAN, WK_RUN_IS_OVER } wk_run_action;

/** For WK_RUN_PLAN, retains a plan. Once the cache is full, a layout must come twice to be planned,
 *  so that inputs of ever new lengths cost no more than plain runs do. */
wk_run_action wk_look_up_plan(wk_plan_cache *cache, const wk_plan_key *key, wk_object **plan);

/** Does nothing while an error is pending. */
void wk_remember_plan(wk_ctx *c, wk_plan_cache *cache, const wk_plan_key *key, wk_object *plan);

void wk_destroy_plan_cache(wk_plan_cache *cache);

/** wk_replay, which ends the run if it succeeds or finds no memory. Other errors are cleared: a
 *  plain run meets the same one, and can say where. */
wk_run_action wk_try_replay(wk_ctx *c, const wk_replay_plan *plan, wk_workspace_cache *workspace,
                            const wk_arg *inputs, wk_arg *results);
