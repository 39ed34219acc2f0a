#include "cpu/stages.h"

#include "base/pool.h"

#include <stdatomic.h>

enum { MIN_NANOSECONDS_FOR_A_THREAD = 2000 };

/** There is one for each thread, though workers use their own memory if that is large enough. */
typedef struct {
    atomic_bool is_taken;
    alignas(WK_CACHE_LINE) char scratch[];
} workspace;

typedef struct {
    const wk_schedule *schedule;
    const wk_stage *stage;
    void *job;
    char *workspaces;
} running_stage;

static workspace *workspace_at(const running_stage *s, int index) {
    return (workspace *)(s->workspaces + (size_t)index * s->schedule->workspace_bytes);
}

static void run_items(const running_stage *s, int64_t begin, int64_t end, void *scratch) {
    for (int64_t item = begin; item < end; item++) s->stage->run(s->job, item, scratch);
}

static void run_range(void *context, int64_t begin, int64_t end) {
    const running_stage *s = context;
    void *scratch = wk_borrow_worker_scratch(s->stage->scratch_bytes);
    if (scratch) {
        run_items(s, begin, end, scratch);
        wk_return_worker_scratch(scratch);
        return;
    }
    int index = 0;
    while (atomic_exchange_explicit(&workspace_at(s, index)->is_taken, true, memory_order_acquire))
        index = (index + 1) % s->schedule->threads;
    workspace *own = workspace_at(s, index);
    run_items(s, begin, end, own->scratch);
    atomic_store_explicit(&own->is_taken, false, memory_order_release);
}

size_t wk_schedule_stages(wk_schedule *schedule, int threads) {
    double nanoseconds = 0;
    int64_t max_items = 1, max_bytes = 0;
    for (const wk_stage *s = schedule->stages; s < schedule->stages + WK_MAX_STAGES; s++) {
        nanoseconds += s->nanoseconds;
        max_items = wk_imax(max_items, s->count);
        max_bytes = wk_imax(max_bytes, (int64_t)s->scratch_bytes);
    }
    threads = (int)wk_imin(threads, max_items);
    if (nanoseconds < (double)threads * MIN_NANOSECONDS_FOR_A_THREAD)
        threads = (int)wk_imax((int64_t)nanoseconds / MIN_NANOSECONDS_FOR_A_THREAD, 1);
    schedule->threads = threads;
    schedule->nanoseconds = nanoseconds;
    schedule->workspace_bytes =
        sizeof(workspace) + (size_t)wk_divide_up(max_bytes, WK_CACHE_LINE) * WK_CACHE_LINE;
    size_t bytes;
    return __builtin_mul_overflow(schedule->workspace_bytes, threads, &bytes) ? SIZE_MAX : bytes;
}

void wk_run_stages(const wk_schedule *schedule, void *job, char *scratch) {
    running_stage s = {schedule, schedule->stages, job, scratch};
    for (int i = 0; i < schedule->threads; i++) atomic_init(&workspace_at(&s, i)->is_taken, false);
    for (; s.stage < schedule->stages + WK_MAX_STAGES; s.stage++)
        if (s.stage->count)
            wk_parallel_for(schedule->threads, s.stage->count, 1, s.stage->nanoseconds, run_range,
                            &s);
}
