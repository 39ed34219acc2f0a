/** The choose primitive: running sums in float64, and a search of them for each draw.
 *
 *  Where a row has few draws, the sums are of blocks, and a draw goes on to walk through one. */
#include "cpu/random/primitives.h"

#include <float.h>

enum { SEARCHES_AT_ONCE = 8 }; // whose loads overlap

// These only decide how many threads a job is worth.
#define NANOSECONDS_TO_SUM_IN_ORDER 1.0 // a weight
#define NANOSECONDS_TO_SUM_IN_BLOCKS 0.1
#define NANOSECONDS_TO_SEARCH 10.0 // for a draw
#define NANOSECONDS_TO_WALK 0.5    // for a draw, and each weight of a block

typedef struct {
    const wk_cpu_kernels *kernels;
    const char *weights, *max_weight;
    bool is_float64;
    int64_t length, samples; // of a row
    int64_t block, blocks;   // how many weights make one sum, and how many sums a row has
    double *sums;
    uint64_t *draws;
} choose_job;

WK_INLINE double load(const choose_job *job, const char *reals, int64_t index) {
    return job->is_float64 ? ((const double *)reals)[index] : ((const float *)reals)[index];
}

static const char *weights_of(const choose_job *job, int64_t row) {
    return job->weights + row * job->length * (job->is_float64 ? 8 : 4);
}

/** A power of two that keeps a row's sums far from overflow and from the subnormals. */
static double scale_of(const choose_job *job, int64_t row) {
    double max_weight = load(job, job->max_weight, row);
    return max_weight > 0x1p500 ? 0x1p-500 : max_weight < 0x1p-500 ? 0x1p500 : 1;
}

static void sum_rows(void *argument, int64_t begin, int64_t end) {
    const choose_job *job = argument;
    for (int64_t row = begin; row < end; row++) {
        const char *weights = weights_of(job, row);
        double *sums = job->sums + row * job->blocks, scale = scale_of(job, row), total = 0;
        if (job->block == 1) {
            for (int64_t i = 0; i < job->length; i++)
                sums[i] = total += load(job, weights, i) * scale;
            continue;
        }
        int64_t whole = job->length / job->block;
        job->kernels->random->block_sums[job->is_float64](weights, scale, sums, whole);
        for (int64_t i = 0; i < whole; i++) sums[i] = total += sums[i];
        for (int64_t i = whole * job->block; i < job->length; i++)
            total += load(job, weights, i) * scale;
        sums[job->blocks - 1] = total;
    }
}

/** Rounding may leave the goal past the block's end; then its last weight that is not zero wins. */
static int64_t walk_block(const choose_job *job, int64_t row, int64_t block, double goal) {
    const char *weights = weights_of(job, row);
    const double scale = scale_of(job, row);
    if (block) goal -= job->sums[row * job->blocks + block - 1];
    int64_t chosen = block * job->block, end = wk_imin(chosen + job->block, job->length);
    for (int64_t i = chosen; i < end && goal >= 0; i++) {
        double weight = load(job, weights, i);
        if (weight > 0) chosen = i;
        goal -= weight * scale;
    }
    return chosen;
}

WK_INLINE void search(const choose_job *job, int64_t row, uint64_t *draws, int count) {
    const double *sums = job->sums + row * job->blocks;
    double goals[SEARCHES_AT_ONCE], total = sums[job->blocks - 1];
    int64_t found[SEARCHES_AT_ONCE] = {0};
    // The fraction is at most 1 - 2^-53, so the product rounds to less than the total.
    for (int i = 0; i < count; i++)
        goals[i] = (double)(int64_t)(draws[i] >> (64 - DBL_MANT_DIG)) * 0x1p-53 * total;
    for (int64_t left = job->blocks; left > 1; left -= left / 2)
        for (int i = 0; i < count; i++)
            found[i] += left / 2 & -(int64_t)(sums[found[i] + left / 2 - 1] <= goals[i]);
    for (int i = 0; i < count; i++)
        draws[i] =
            (uint64_t)(job->block == 1 ? found[i] : walk_block(job, row, found[i], goals[i]));
}

static void search_range(void *argument, int64_t begin, int64_t end) {
    const choose_job *job = argument;
    for (int64_t row = begin / job->samples, at = begin; at < end; row++) {
        int64_t stop = wk_imin(end, (row + 1) * job->samples);
        for (; at + SEARCHES_AT_ONCE <= stop; at += SEARCHES_AT_ONCE)
            search(job, row, job->draws + at, SEARCHES_AT_ONCE);
        for (; at < stop; at++) search(job, row, job->draws + at, 1);
    }
}

bool wk_cpu_choose(wk_ctx *c, wk_tensor *draws, wk_tensor *weights, wk_tensor *max_weight) {
    int64_t rows = wk_tensor_numel(max_weight);
    choose_job job = {
        .kernels = wk_cpu_best_kernels(),
        .weights = wk_tensor_data(weights),
        .max_weight = wk_tensor_data(max_weight),
        .is_float64 = weights->dtype == WK_FLOAT64,
        .length = wk_tensor_numel(weights) / rows,
        .samples = wk_tensor_numel(draws) / rows,
        .draws = (uint64_t *)wk_tensor_data(draws),
    };
    job.block = job.samples <= job.length / WK_WEIGHT_BLOCK ? WK_WEIGHT_BLOCK : 1;
    job.blocks = wk_divide_up(job.length, job.block);
    job.sums = wk_scratch(c, (size_t)(rows * job.blocks) * sizeof *job.sums);
    if (!job.sums) return false;

    double summing = (double)(rows * job.length) *
                     (job.block == 1 ? NANOSECONDS_TO_SUM_IN_ORDER : NANOSECONDS_TO_SUM_IN_BLOCKS);
    double searching = (double)(rows * job.samples) *
                       (NANOSECONDS_TO_SEARCH + NANOSECONDS_TO_WALK * (double)job.block);
    wk_storage *storages[] = {draws->storage, weights->storage};
    wk_cpu_work work = wk_cpu_begin(c, summing + searching, storages, WK_COUNT_OF(storages));
    wk_parallel_for(c->threads, rows, 1, summing, sum_rows, &job);
    wk_parallel_for(c->threads, rows * job.samples, SEARCHES_AT_ONCE, searching, search_range,
                    &job);
    wk_cpu_end(work);
    return true;
}
