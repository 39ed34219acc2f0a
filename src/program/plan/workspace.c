/** Placing a plan's temporaries. Going through the steps, each takes the lowest gap that fits, so
 *  that the same few places are used over and over and stay in the cache. */
#include "program/plan/plan.h"

#include <string.h>

typedef struct {
    size_t start, end;
    uint32_t last_step;
} extent;

/** `live` is in order of position. Returns the position. */
static size_t place(extent *live, uint32_t *count, size_t bytes, uint32_t last_step) {
    // An odd number of cache lines, so that equal buffers do not compete for the same cache sets.
    bytes = ((size_t)wk_divide_up((int64_t)bytes, WK_CACHE_LINE) | 1) * WK_CACHE_LINE;
    size_t start = 0;
    uint32_t i = 0;
    for (; i < *count && live[i].start - start < bytes; i++) start = live[i].end;
    memmove(live + i + 1, live + i, (*count - i) * sizeof *live);
    live[i] = (extent){start, start + bytes, last_step};
    ++*count;
    return start;
}

size_t wk_lay_out_workspace(wk_ctx *c, wk_replay_plan *plan) {
    const uint32_t placed = UINT32_MAX;
    extent *live = wk_scratch(c, plan->buffer_count * (sizeof *live + sizeof(uint32_t)));
    if (!live) return 0;
    uint32_t *last_steps = (uint32_t *)(live + plan->buffer_count), live_count = 0;
    for (uint32_t s = 0; s < plan->step_count; s++)
        for (int i = 0; i < plan->steps[s].place_count; i++)
            if (plan->steps[s].places[i].buffer >= 0)
                last_steps[plan->steps[s].places[i].buffer] = s;

    size_t total = 0;
    for (uint32_t s = 0; s < plan->step_count; s++) {
        for (int i = 0; i < plan->steps[s].place_count; i++) {
            const int32_t b = plan->steps[s].places[i].buffer;
            if (b < 0 || plan->buffers[b].home != WK_IN_WORKSPACE || last_steps[b] == placed)
                continue;
            plan->buffers[b].position =
                place(live, &live_count, plan->buffers[b].bytes, last_steps[b]);
            last_steps[b] = placed;
        }
        if (live_count && live[live_count - 1].end > total) total = live[live_count - 1].end;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < live_count; i++)
            if (live[i].last_step > s) live[kept++] = live[i];
        live_count = kept;
    }
    return total;
}
