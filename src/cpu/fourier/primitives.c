/** Fourier transforms: choosing the method, and sharing the lines among threads. The method depends
 *  only on the problem, so every tier and thread count gives the same bits. */
#include "cpu/primitives.h"

#include "cpu/fourier/job.h"
#include "tensor/shape.h"

enum {
    MIN_LINES_FOR_LANES = 6,
    MIN_LONG_LINE = 96,         // a shorter one is quicker even alone in a vector
    MAX_LANE_LENGTH = 2048,     // a group of longer lines crowds the L2 cache,
    MAX_STRIDED_LENGTH = 32768, // which costs less than to collect each line from far apart
    MIN_ITEM_ELEMENTS = 128,    // in each lane of a work item
};

/** Merges the dimensions that number the lines, and takes one of them for the runs. */
static void arrange_lines(wk_fourier_job *job, const wk_fourier_problem *p) {
    int count = 0;
    for (int d = 0; d < p->ndim; d++) {
        const int64_t size = p->sizes[d], from = p->input.strides[d], to = p->output.strides[d];
        if (d == p->dim || size == 1) continue;
        const bool merges = count &&
                            wk_can_coalesce(size, from, job->outer[count - 1].input_stride) &&
                            wk_can_coalesce(size, to, job->outer[count - 1].output_stride);
        count += !merges;
        job->outer[count - 1].size = merges ? job->outer[count - 1].size * size : size;
        job->outer[count - 1].input_stride = from;
        job->outer[count - 1].output_stride = to;
    }
    job->input = (wk_fourier_lines){p->input.data, p->input.strides[p->dim], 0};
    job->output = (wk_fourier_lines){p->output.data, p->output.strides[p->dim], 0};
    job->runs = job->run_length = 1;
    if (!count) return;

    int chosen = count - 1;
    for (int d = chosen; d-- && job->outer[chosen].size < MIN_LINES_FOR_LANES;)
        if (job->outer[d].size > job->outer[chosen].size) chosen = d;
    job->run_length = job->outer[chosen].size;
    job->input.line_stride = job->outer[chosen].input_stride;
    job->output.line_stride = job->outer[chosen].output_stride;
    job->outer_dims = count - 1;
    for (int d = 0; d < job->outer_dims; d++) {
        job->outer[d] = job->outer[d + (d >= chosen)];
        job->runs *= job->outer[d].size;
    }
}

/** The least length from `n` on that is a multiple of 16 with no prime factor above 5. */
static int64_t quick_length(int64_t n) {
    int64_t best = INT64_MAX;
    for (int64_t fives = 16; fives < 5 * n + 16; fives *= 5)
        for (int64_t threes = fives; threes < 3 * n + 16; threes *= 3) {
            int64_t length = threes;
            while (length < n) length *= 2;
            best = wk_imin(best, length);
        }
    return best;
}

static void plan_pass(wk_ctx *c, wk_fourier_job *job, wk_held_tables *held) {
    const wk_fourier_problem *p = held->problem;
    const int64_t n = p->sizes[p->dim];
    const bool is_halved = p->kind != WK_FOURIER_COMPLEX && n % 2 == 0;
    wk_fourier_pass *pass = &job->pass;
    *pass = (wk_fourier_pass){.kind = p->kind,
                              .n = n,
                              .length = is_halved ? n / 2 : n,
                              .conjugates_input = p->is_inverse && p->kind != WK_FOURIER_FROM_REAL,
                              .conjugates_output = p->is_inverse && p->kind != WK_FOURIER_TO_REAL,
                              .scale = p->scale,
                              .window = p->window.data};
    job->core = pass->length;
    if (is_halved) pass->untangling = wk_hold_table(c, held, WK_TABLE_UNTANGLING, n, 0);
    if (wk_is_smooth(pass->length)) return;
    job->core = quick_length(pass->length + wk_imin(pass->length, wk_fourier_outputs(pass)) - 1);
    pass->chirp = wk_hold_table(c, held, WK_TABLE_CHIRP, pass->length, job->core);
}

static bool suits_lanes(const wk_fourier_job *job) {
    if (job->core < MIN_LONG_LINE) return true;
    const bool is_strided = job->input.step > 2 || job->output.step > 2;
    return job->run_length >= MIN_LINES_FOR_LANES &&
           job->core <= (is_strided ? MAX_STRIDED_LENGTH : MAX_LANE_LENGTH);
}

static int64_t lines_in_item(const wk_fourier_job *job) {
    return job->lanes * wk_divide_up(MIN_ITEM_ELEMENTS, job->core);
}

static void run_lanes(void *argument, int64_t item, void *scratch) {
    const wk_fourier_job *job = argument;
    const int64_t lines = lines_in_item(job), items = wk_divide_up(job->run_length, lines);
    const int64_t first = item % items * lines;
    wk_fourier_lines input, output;
    wk_find_lines(job, item / items, first, &input, &output);
    job->kernels->lanes(&job->pass, &output, &input, 0, wk_imin(lines, job->run_length - first),
                        scratch);
}

static void run_long_line(void *argument, int64_t line, void *scratch) {
    const wk_fourier_job *job = argument;
    const wk_line_workers alone = {NULL, (char *)scratch + wk_long_line_bytes(job)};
    wk_transform_long_line(job, line, scratch, alone);
}

static bool run_job(wk_ctx *c, wk_fourier_job *job, const wk_fourier_problem *p) {
    const int64_t lines = job->runs * job->run_length, large = 1 << 17;
    const double nanoseconds =
        wk_fourier_nanoseconds(job) * (double)job->core * (double)lines * (job->pass.chirp ? 2 : 1);
    wk_schedule schedule = {.stages = {{.nanoseconds = nanoseconds}}};
    wk_stage *stage = schedule.stages;
    bool shares_lines = false; // whether all threads work on one line at a time
    size_t line_bytes = 0;
    if (job->pass.radices) {
        stage->count = job->runs * wk_divide_up(job->run_length, lines_in_item(job));
        stage->scratch_bytes = wk_lane_scratch(job, &job->pass);
        stage->run = run_lanes;
    } else {
        shares_lines = job->core >= large || (lines < c->threads && job->core >= large / 16);
        stage->count = shares_lines ? wk_divide_up(job->rows.n, WK_TWIDDLE_LINES) : lines;
        stage->scratch_bytes =
            wk_lane_scratch(job, job->rows.n > job->columns.n ? &job->rows : &job->columns);
        stage->run = run_long_line;
        *(shares_lines ? &line_bytes : &stage->scratch_bytes) += wk_long_line_bytes(job);
    }
    size_t bytes = wk_schedule_stages(&schedule, c->threads);
    if (__builtin_add_overflow(bytes, line_bytes, &bytes)) bytes = SIZE_MAX;
    char *memory = wk_allocate_aligned(c, bytes);
    if (!memory) return false;

    wk_storage *const storages[] = {p->input.storage, p->output.storage, p->window.storage};
    const wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, p->window.storage ? 3 : 2);
    if (!shares_lines) wk_run_stages(&schedule, job, memory);
    for (int64_t line = 0; shares_lines && line < lines; line++)
        wk_transform_long_line(job, line, memory,
                               (wk_line_workers){&schedule, memory + line_bytes});
    wk_cpu_end(work);
    wk_free_aligned(c->allocator, memory, bytes);
    return true;
}

bool wk_cpu_fourier(wk_ctx *c, const wk_fourier_problem *p) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    wk_fourier_job job = {.kernels = &kernels->fourier->of[p->dtype],
                          .lanes = kernels->vector_bytes / wk_item_size(p->dtype),
                          .real_bytes = wk_item_size(p->dtype)};
    wk_held_tables held = {.problem = p};
    arrange_lines(&job, p);
    plan_pass(c, &job, &held);
    if (suits_lanes(&job))
        job.pass.radices = wk_hold_table(c, &held, WK_TABLE_RADICES, job.core, 0);
    else
        wk_plan_long_lines(c, &job, &held);
    const bool is_done = wk_ready(c) && run_job(c, &job, p);
    wk_release_tables(&held);
    return is_done;
}
