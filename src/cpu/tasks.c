#include "cpu/tasks.h"

#include "cpu/primitives.h"

#include <stdalign.h>
#include <stdatomic.h>

enum { MIN_NANOSECONDS_FOR_A_THREAD = 2000 };

/** There is one for each thread. A thread that finds the others taken gets its own one back, and
 *  with it what its cache holds. */
typedef struct {
    atomic_bool is_taken;
    alignas(WK_CACHE_LINE) char scratch[];
} workspace;

typedef struct {
    const wk_tasks *tasks;
    void *job;
    char *workspaces;
    size_t workspace_bytes;
    int threads;
} stage;

static workspace *workspace_at(const stage *s, int index) {
    return (workspace *)(s->workspaces + (size_t)index * s->workspace_bytes);
}

static void run_range(void *context, int64_t begin, int64_t end) {
    const stage *s = context;
    int index = 0;
    while (atomic_exchange_explicit(&workspace_at(s, index)->is_taken, true, memory_order_acquire))
        index = (index + 1) % s->threads;
    workspace *own = workspace_at(s, index);
    for (int64_t task = begin; task < end; task++) s->tasks->run(s->job, task, own->scratch);
    atomic_store_explicit(&own->is_taken, false, memory_order_release);
}

bool wk_cpu_run_tasks(wk_ctx *c, const wk_tasks *stages, int stage_count, void *job,
                      wk_storage *const *storages, int storage_count) {
    double nanoseconds = 0;
    int64_t most_tasks = 1, most_bytes = 0;
    for (int i = 0; i < stage_count; i++) {
        nanoseconds += stages[i].nanoseconds;
        most_tasks = wk_imax(most_tasks, stages[i].count);
        most_bytes = wk_imax(most_bytes, (int64_t)stages[i].scratch_bytes);
    }
    stage s = {.job = job, .threads = (int)wk_imin(c->threads, most_tasks)};
    if (nanoseconds < (double)s.threads * MIN_NANOSECONDS_FOR_A_THREAD)
        s.threads = (int)wk_imax((int64_t)nanoseconds / MIN_NANOSECONDS_FOR_A_THREAD, 1);
    s.workspace_bytes =
        sizeof(workspace) + (size_t)wk_divide_up(most_bytes, WK_CACHE_LINE) * WK_CACHE_LINE;
    size_t bytes;
    if (__builtin_mul_overflow(s.workspace_bytes, s.threads, &bytes)) bytes = SIZE_MAX;
    s.workspaces = wk_allocate_aligned(c, bytes);
    if (!s.workspaces) return false;
    for (int i = 0; i < s.threads; i++) atomic_init(&workspace_at(&s, i)->is_taken, false);

    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, storage_count);
    for (s.tasks = stages; s.tasks < stages + stage_count; s.tasks++)
        wk_parallel_for(s.threads, s.tasks->count, 1, s.tasks->nanoseconds, run_range, &s);
    wk_cpu_end(work);
    wk_free_aligned(c->allocator, s.workspaces, bytes);
    return true;
}
