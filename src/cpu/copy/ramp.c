/** The ramp primitive, behind arange and linspace. */
#include "cpu/tiles.h"

#include <stdalign.h>

enum { BLOCK = WK_STAGE_BYTES / WK_MAX_ITEM_SIZE };

typedef struct {
    const wk_plan *plan;
    const wk_ramp *ramp;
} ramp_job;

static void fill_integers(const wk_ramp *ramp, int64_t start, int count, uint64_t *values) {
    const uint64_t step = ramp->integer.step;
    uint64_t next = ramp->integer.first + (uint64_t)start * step;
    for (int i = 0; i < count; i++, next += step) values[i] = next;
}

static void fill_reals(const ramp_job *job, int64_t start, int count, double *values) {
    const wk_ramp *ramp = job->ramp;
    double from_first = (double)start, from_last = (double)(job->plan->count - 1 - start);
    int rising = start >= ramp->turn ? 0 : (int)wk_imin(count, ramp->turn - start);
    for (int i = 0; i < rising; i++)
        values[i] = ramp->real.first + (from_first + i) * ramp->real.step;
    for (int i = rising; i < count; i++)
        values[i] = ramp->real.last - (from_last - i) * ramp->real.step;
}

static void fill_range(void *argument, int64_t begin, int64_t end) {
    const ramp_job *job = argument;
    alignas(WK_CACHE_LINE) union {
        uint64_t integers[BLOCK];
        double reals[BLOCK];
    } values;
    const wk_dtype dtype = job->ramp->is_integer ? WK_INT64 : WK_FLOAT64;
    const wk_operand *out = &job->plan->operands[0];
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = wk_cursor_row(&at, BLOCK);
        const bool is_direct = out->dtype == dtype && wk_is_dense_in(out, tile);
        void *target = is_direct ? (void *)at.data[0] : &values;
        if (job->ramp->is_integer)
            fill_integers(job->ramp, at.index[0], (int)tile.columns, target);
        else
            fill_reals(job, at.index[0], (int)tile.columns, target);
        if (!is_direct) wk_tile_write(wk_cpu_best_kernels(), &at, tile, dtype, target);
    } while (wk_cursor_advance(&at, tile));
}

bool wk_cpu_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp) {
    ramp_job job = {plan, ramp};
    wk_cpu_run(c, plan, WK_GRANULE, 6, fill_range, &job);
    return true;
}
