/** Work that comes in numbered items, each of which needs some scratch memory while it runs. */
#pragma once

#include "tensor/task.h"

enum { WK_MAX_STAGES = 3 };

typedef struct {
    int64_t count;        // of items, which may be 0
    double nanoseconds;   // for all of them, on one thread
    size_t scratch_bytes; // aligned to a cache line, and not initialised
    void (*run)(void *job, int64_t item, void *scratch);
} wk_stage;

/** Stages that run one after another. */
typedef struct {
    wk_stage stages[WK_MAX_STAGES];

    // wk_schedule_stages sets these.
    int threads;
    size_t workspace_bytes; // for each thread
    double nanoseconds;
} wk_schedule;

/** Chooses how many of `threads` are worth using. Returns the bytes of scratch memory that they
 *  need, or SIZE_MAX if that overflows. */
size_t wk_schedule_stages(wk_schedule *schedule, int threads);

void wk_run_stages(const wk_schedule *schedule, void *job, char *scratch);
