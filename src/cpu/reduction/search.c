/** `any` and `all` of a whole dense mask, which stop at the first element that decides them. */
#include "cpu/reduction/search.h"

#include "cpu/primitives.h"

#include <string.h>

enum {
    FIRST_BYTES = 1024, // are searched before any thread is woken
    BLOCK_BYTES = 1 << 16,
};

typedef struct {
    const char *mask;
    bool wanted;
    atomic_bool is_found;
} search_job;

static bool holds(const char *mask, size_t count, bool wanted) {
    if (!wanted) return memchr(mask, 0, count) != NULL;
    return *mask || memcmp(mask, mask + 1, count - 1) != 0;
}

static void search_range(void *context, int64_t begin, int64_t end) {
    search_job *job = context;
    for (; begin < end && !atomic_load_explicit(&job->is_found, memory_order_relaxed);
         begin += BLOCK_BYTES)
        if (holds(job->mask + begin, (size_t)wk_imin(BLOCK_BYTES, end - begin), job->wanted))
            atomic_store_explicit(&job->is_found, true, memory_order_relaxed);
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    const wk_reduction *p = (const wk_reduction *)task->problem;
    search_job job = {operands[WK_REDUCE_INPUT], p->kind == WK_REDUCE_MAX, false};
    search_range(&job, 0, wk_imin(FIRST_BYTES, p->reduced.count));
    if (!job.is_found && p->reduced.count > FIRST_BYTES)
        wk_cpu_run_task(c, task, p->reduced.count, WK_CACHE_LINE, search_range, &job);
    *operands[WK_REDUCE_FIRST] = (char)(job.is_found == job.wanted);
    return true;
}

bool wk_cpu_prepare_search(const wk_reduction *p, wk_task *task) {
    const wk_dtype result = p->base.operands[WK_REDUCE_FIRST].dtype;
    if (p->dtype != WK_BOOL || (p->kind != WK_REDUCE_MIN && p->kind != WK_REDUCE_MAX) ||
        (result != WK_BOOL && result != WK_UINT8) || p->kept.count > 1 || p->reduced.ndim > 1 ||
        p->reduced.strides[0] != 1)
        return false;
    task->nanoseconds = (double)p->reduced.count / sizeof(float) * WK_NANOSECONDS_FOR_COST_1;
    task->execute = execute;
    return true;
}
