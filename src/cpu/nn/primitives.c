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
    ENOUGH_LINES = 4,      // for each thread, to even out their loads

    // The kernels take short lines through each pass in groups.
    SHORT_LINE = 64,
    SHORT_LINES_TOGETHER = 16,

    // The time for an element, where a float32 addition takes 1.
    STANDARDIZE_COST = 1,
    NORMALIZE_COST = 2,
    SOFTMAX_COST = 4,
    BACKWARD_COST = 5,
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

typedef struct {
    wk_lines_job job; // but for its addresses
    wk_range_function kernel;
    int64_t items, granule;
} lines_task;

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const lines_task *prepared = WK_TASK_STATE(const lines_task, task);
    const wk_problem *problem = task->problem;
    wk_lines_job job = prepared->job;
    job.output = operands[WK_NN_RESULT];
    job.input = operands[WK_NN_INPUT];
    if (problem->primitive == WK_PRIMITIVE_NORMALIZE) {
        job.weight = operands[WK_NN_WEIGHT];
        job.bias = operands[WK_NN_BIAS];
    } else if (problem->primitive == WK_PRIMITIVE_NORMALIZE_BACKWARD) {
        job.weight = operands[WK_NN_WEIGHT];
        job.grad = operands[WK_NN_GRAD];
        job.weight_sums = operands[WK_NN_WEIGHT_SUMS];
    } else if (problem->primitive == WK_PRIMITIVE_STANDARDIZE) {
        job.statistics[0].values = operands[WK_NN_MEAN];
        job.statistics[1].values = operands[WK_NN_WEIGHT];
        job.statistics[2].values = operands[WK_NN_BIAS];
    }
    if (!task->scratch_bytes) {
        wk_cpu_run_task(c, task, prepared->items, prepared->granule, prepared->kernel, &job);
        return true;
    }
    job.blocks = (wk_line_totals *)scratch; // so the kernel shares out each line
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    prepared->kernel(&job, 0, prepared->items);
    wk_cpu_end(work);
    return true;
}

/** For a task whose job is set. `kernels` is by dtype, and `cost` is an element's. */
static void use_kernel(wk_task *task, const wk_range_function *kernels, int64_t items,
                       double cost) {
    lines_task *prepared = WK_TASK_STATE(lines_task, task);
    const wk_dtype dtype = task->problem->operands[WK_NN_INPUT].dtype;
    prepared->kernel = kernels[dtype];
    prepared->items = items;
    prepared->granule = 1;
    task->nanoseconds = nanoseconds_for(&prepared->job, dtype, cost);
    task->execute = execute;
}

/** Gives each thread whole lines, unless they are long and too few to go round. */
static void use_line_kernel(wk_task *task, const wk_range_function *kernels, double cost) {
    lines_task *prepared = WK_TASK_STATE(lines_task, task);
    wk_lines_job *job = &prepared->job;
    const int threads = task->threads;
    use_kernel(task, kernels, job->outer, cost);
    if (job->length < SHORT_LINE) prepared->granule = SHORT_LINES_TOGETHER;
    if (job->length < SHARED_LINE || job->outer % threads == 0 ||
        job->outer >= ENOUGH_LINES * (int64_t)threads)
        return;
    task->scratch_bytes = (size_t)wk_divide_up(job->length, WK_LINE_BLOCK) * sizeof *job->blocks;
    job->threads = threads;
    job->nanoseconds_for_pass = task->nanoseconds / (double)(job->outer * PASSES);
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

bool wk_cpu_prepare_softmax(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_softmax_problem *p = (const wk_softmax_problem *)problem;
    const struct wk_nn_kernels *kernels = wk_cpu_best_kernels()->nn;
    wk_lines_job *job = &WK_TASK_STATE(lines_task, task)->job;
    *job = (wk_lines_job){
        .outer = p->outer, .length = p->length, .inner = p->inner, .takes_log = p->takes_log};
    if (p->inner == 1) {
        use_line_kernel(task, kernels->softmax_of_lines, SOFTMAX_COST);
        return true;
    }
    job->band = band_for(job, wk_item_size(problem->operands[WK_NN_INPUT].dtype), task->threads);
    use_kernel(task, kernels->softmax_of_bands, p->outer * wk_divide_up(p->inner, job->band),
               SOFTMAX_COST);
    return true;
}

static wk_lines_job norm_job(const wk_normalize_problem *p) {
    return (wk_lines_job){.outer = p->lines,
                          .length = p->length,
                          .inner = 1,
                          .centers = p->centers,
                          .eps = p->eps,
                          .lines_in_part = p->lines_in_part};
}

bool wk_cpu_prepare_normalize(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    WK_TASK_STATE(lines_task, task)->job = norm_job((const wk_normalize_problem *)problem);
    use_line_kernel(task, wk_cpu_best_kernels()->nn->normalize_lines, NORMALIZE_COST);
    return true;
}

bool wk_cpu_prepare_normalize_backward(WK_UNUSED wk_ctx *c, const wk_problem *problem,
                                       wk_task *task) {
    const wk_normalize_problem *p = (const wk_normalize_problem *)problem;
    WK_TASK_STATE(lines_task, task)->job = norm_job(p);
    use_kernel(task, wk_cpu_best_kernels()->nn->normalize_backward,
               wk_divide_up(p->lines, p->lines_in_part), BACKWARD_COST);
    return true;
}

bool wk_cpu_prepare_standardize(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_standardize_problem *p = (const wk_standardize_problem *)problem;
    WK_TASK_STATE(lines_task, task)->job = (wk_lines_job){
        .outer = p->lines,
        .length = p->length,
        .inner = 1,
        .statistics = {{NULL, p->mean_count}, {NULL, p->weight_count}, {NULL, p->bias_count}}};
    use_line_kernel(task, wk_cpu_best_kernels()->nn->standardize_lines, STANDARDIZE_COST);
    return true;
}
