/** Counting how often each number occurs. Each part of the list has counts of its own. */
#include "cpu/indexing/primitives.h"

#include <string.h>

enum {
    MAX_PARTS = 64,
    ELEMENTS_FOR_A_BIN = 8, // of a part, so that adding up the parts is little of the work
    MIN_PART = 1 << 14,
};

typedef struct {
    const int64_t *numbers;
    int64_t length, bins, parts;
    int64_t *counts; // [parts, pitch]
    int64_t pitch;
} count_job;

/** Another thread may have changed a number since it was checked. */
static void count_parts(void *context, int64_t begin, int64_t end) {
    const count_job job = *(const count_job *)context;
    const int64_t each = wk_divide_up(job.length, job.parts);
    for (int64_t part = begin; part < end; part++) {
        int64_t *counts =
            memset(job.counts + part * job.pitch, 0, (size_t)job.bins * sizeof *counts);
        for (int64_t i = part * each, last = wk_imin(i + each, job.length); i < last; i++) {
            const uint64_t number = (uint64_t)job.numbers[i];
            if (number < (uint64_t)job.bins) counts[number]++;
        }
    }
}

bool wk_cpu_count(wk_ctx *c, wk_tensor *counts, const wk_tensor *numbers) {
    int64_t *totals = (int64_t *)wk_tensor_data(counts);
    count_job job = {.numbers = (const int64_t *)wk_tensor_data(numbers),
                     .length = numbers->sizes[0],
                     .bins = counts->sizes[0],
                     .counts = totals};
    job.parts = wk_imin(job.length / ELEMENTS_FOR_A_BIN / job.bins, job.length / MIN_PART);
    job.parts = wk_imax(wk_imin(job.parts, wk_imin(c->threads, MAX_PARTS)), 1);
    job.pitch = job.bins + WK_CACHE_LINE;
    if (job.parts > 1 &&
        !(job.counts = wk_scratch(c, (size_t)(job.parts * job.pitch) * sizeof *totals)))
        return false;
    const double nanoseconds = (double)job.length * 8 * WK_NANOSECONDS_FOR_COST_1;
    wk_storage *storages[] = {counts->storage, numbers->storage};
    const wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, WK_COUNT_OF(storages));
    wk_parallel_for(c->threads, job.parts, 1, nanoseconds, count_parts, &job);
    for (int64_t part = 0; job.parts > 1 && part < job.parts; part++)
        for (int64_t i = 0; i < job.bins; i++)
            totals[i] = (part ? totals[i] : 0) + job.counts[part * job.pitch + i];
    wk_cpu_end(work);
    return true;
}
