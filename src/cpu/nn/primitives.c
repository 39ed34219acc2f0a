/** Sharing the lines of softmax and of the norms among threads. */
#include "cpu/primitives.h"

#include "base/assume.h"
#include "cpu/nn/kernels.h"
#include "tensor/primitives/nn.h"

#include <math.h>

enum {
    PASSES = 3,
    SHARED_LINE = 1 << 15, // lines of this length can keep several threads busy
    BAND_BYTES = 1 << 18,  // a band and its results stay in the L2 cache between passes
    LINE_COST = 100,       // of a line's own arithmetic, as against an element's
};

typedef struct {
    const wk_lines_job *job;
    wk_line_pass pass;
    const void *line;
} shared_pass;

static wk_line_totals run_block(const shared_pass *work, int64_t block) {
    int64_t begin = block * WK_LINE_BLOCK;
    return work->pass(work->line, begin, wk_imin(begin + WK_LINE_BLOCK, work->job->length));
}

static void run_blocks(void *argument, int64_t begin, int64_t end) {
    const shared_pass *work = argument;
    for (int64_t block = begin; block < end; block++)
        work->job->blocks[block] = run_block(work, block);
}

/** Kahan's summation, without which a long line of float64 would drift. */
static void add_compensated(double *sum, double *lost, double term) {
    double before = *sum;
    term += *lost;
    *sum += term;
    *lost = isfinite(*sum) ? (before - *sum) + term : 0;
}

wk_line_totals wk_cpu_pass_by_blocks(const wk_lines_job *job, wk_line_pass pass, const void *line,
                                     bool keeps_greatest) {
    shared_pass work = {job, pass, line};
    int64_t count = wk_divide_up(job->length, WK_LINE_BLOCK);
    if (job->blocks)
        wk_parallel_for(job->threads, count, 1, job->nanoseconds_for_pass, run_blocks, &work);

    wk_line_totals all = {0, 0}, lost = {0, 0};
    for (int64_t block = 0; block < count; block++) {
        wk_line_totals more = job->blocks ? job->blocks[block] : run_block(&work, block);
        if (keeps_greatest) {
            if (!block || more.first > all.first) all = more;
            continue;
        }
        add_compensated(&all.first, &lost.first, more.first);
        add_compensated(&all.second, &lost.second, more.second);
    }
    return all;
}

static double nanoseconds_for(const wk_lines_job *job, wk_dtype dtype, double cost) {
    double line = (double)job->length * cost * (double)wk_item_size(wk_compute_dtype(dtype)) / 4;
    if (job->inner == 1) line += LINE_COST;
    return (double)(job->outer * job->inner) * line * WK_NANOSECONDS_FOR_COST_1;
}

/** Gives each thread whole lines, unless they are long and too few to go round. */
static bool run_lines(wk_ctx *c, wk_lines_job *job, wk_range_function kernel, double nanoseconds,
                      wk_storage *const *storages, int storage_count) {
    if (job->length >= SHARED_LINE && c->threads > 1 && job->outer < 4 * (int64_t)c->threads &&
        job->outer % c->threads) {
        size_t count = (size_t)wk_divide_up(job->length, WK_LINE_BLOCK);
        job->blocks = wk_scratch(c, count * sizeof *job->blocks);
        if (!job->blocks) return false;
        job->threads = c->threads;
        job->nanoseconds_for_pass = nanoseconds / (double)(job->outer * PASSES);
    }
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, storage_count);
    if (job->blocks)
        kernel(job, 0, job->outer);
    else
        wk_parallel_for(c->threads, job->outer, job->length < 64 ? 16 : 1, nanoseconds, kernel,
                        job);
    wk_cpu_end(work);
    return true;
}

/** As wide as the cache allows, since memory is read best in long runs, and in equal parts. */
static int64_t band_for(const wk_lines_job *job, int64_t item_size, int threads) {
    int64_t unit = WK_CACHE_LINE / item_size;
    int64_t widest = wk_imax(BAND_BYTES / item_size / job->length, 4 * unit);
    int64_t bands = wk_divide_up(job->inner, wk_imin(widest / unit * unit, WK_WIDEST_BAND));
    if (job->outer < threads) bands = wk_divide_up(bands, threads) * threads;
    wk_assume(bands > 0);
    return wk_divide_up(wk_divide_up(job->inner, bands), unit) * unit;
}

static bool softmax(wk_ctx *c, const wk_softmax_task *task) {
    const struct wk_nn_kernels *kernels = wk_cpu_best_kernels()->nn;
    wk_dtype dtype = task->input->dtype;
    wk_storage *storages[] = {task->input->storage, task->result->storage};
    wk_lines_job job = {wk_tensor_data(task->input),
                        wk_tensor_data(task->result),
                        task->outer,
                        task->length,
                        task->inner,
                        .takes_log = task->takes_log};
    double nanoseconds = nanoseconds_for(&job, dtype, 4);
    if (job.inner == 1)
        return run_lines(c, &job, kernels->softmax_of_lines[dtype], nanoseconds, storages, 2);

    job.band = band_for(&job, wk_item_size(dtype), c->threads);
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, 2);
    wk_parallel_for(c->threads, job.outer * wk_divide_up(job.inner, job.band), 1, nanoseconds,
                    kernels->softmax_of_bands[dtype], &job);
    wk_cpu_end(work);
    return true;
}

static bool normalize(wk_ctx *c, const wk_normalize_task *task) {
    wk_dtype dtype = task->input->dtype;
    wk_storage *storages[4] = {task->input->storage, task->result->storage};
    int count = 2;
    if (task->weight) storages[count++] = task->weight->storage;
    if (task->bias) storages[count++] = task->bias->storage;
    wk_lines_job job = {wk_tensor_data(task->input),
                        wk_tensor_data(task->result),
                        task->lines,
                        task->length,
                        1,
                        .centers = task->centers,
                        .eps = task->eps,
                        .weight = task->weight ? wk_tensor_data(task->weight) : NULL,
                        .bias = task->bias ? wk_tensor_data(task->bias) : NULL};
    return run_lines(c, &job, wk_cpu_best_kernels()->nn->normalize_lines[dtype],
                     nanoseconds_for(&job, dtype, 2), storages, count);
}

static bool normalize_backward(wk_ctx *c, const wk_normalize_backward_task *task) {
    const wk_normalize_task *of = &task->of;
    wk_storage *storages[] = {of->input->storage, of->result->storage, task->grad->storage,
                              of->weight ? of->weight->storage : NULL,
                              of->weight ? task->weight_sums->storage : NULL};
    wk_lines_job job = {wk_tensor_data(of->input),
                        wk_tensor_data(of->result),
                        of->lines,
                        of->length,
                        1,
                        .centers = of->centers,
                        .eps = of->eps,
                        .weight = of->weight ? wk_tensor_data(of->weight) : NULL,
                        .grad = wk_tensor_data(task->grad),
                        .weight_sums = of->weight ? wk_tensor_data(task->weight_sums) : NULL,
                        .lines_in_part = task->lines_in_part};
    double nanoseconds = nanoseconds_for(&job, of->input->dtype, 5);
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, of->weight ? 5 : 3);
    wk_parallel_for(c->threads, wk_divide_up(of->lines, task->lines_in_part), 1, nanoseconds,
                    wk_cpu_best_kernels()->nn->normalize_backward[of->input->dtype], &job);
    wk_cpu_end(work);
    return true;
}

static bool standardize(wk_ctx *c, const wk_standardize_task *task) {
    wk_dtype dtype = task->input->dtype;
    wk_storage *storages[5] = {task->input->storage, task->result->storage};
    wk_lines_job job = {wk_tensor_data(task->input), wk_tensor_data(task->result), task->lines,
                        task->length, .inner = 1};
    const wk_tensor *statistics[] = {task->mean, task->scale, task->bias};
    for (int i = 0; i < 3; i++) {
        storages[2 + i] = statistics[i]->storage;
        job.statistics[i].values = wk_tensor_data(statistics[i]);
        job.statistics[i].count = wk_tensor_numel(statistics[i]);
    }
    return run_lines(c, &job, wk_cpu_best_kernels()->nn->standardize_lines[dtype],
                     nanoseconds_for(&job, dtype, 1), storages, 5);
}

const struct wk_nn_primitives wk_cpu_nn = {softmax, normalize, standardize, normalize_backward};
