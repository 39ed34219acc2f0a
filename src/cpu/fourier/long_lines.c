/** Transforms of lines that are too long or too few to take a lane each: the four-step algorithm.
 *  A line is a matrix, whose columns fill the lanes. */
#include "cpu/fourier/job.h"

#include <string.h>

enum { PIECE = 2048 }; // elements in each work item of a step along the line

/** The lanes that a pass leaves empty cost as much as the others, and long columns leave the cache.
 *  This is the same for every tier, so that they all give the same bits. */
static int64_t cost_of_pass(int64_t length, int64_t lines) {
    return wk_divide_up(lines, WK_TWIDDLE_LINES) * length * (4096 + length);
}

static int64_t choose_rows(int64_t n) {
    int64_t best = 1, least = INT64_MAX;
    int64_t root = 1;
    while (root * root * 4 <= n) root *= 2;
    for (int64_t rows = 2 * root; rows > 0 && (least == INT64_MAX || 4 * rows >= root); rows--) {
        if (n % rows) continue;
        const int64_t cost = cost_of_pass(rows, n / rows) + cost_of_pass(n / rows, rows);
        if (cost > least) continue;
        least = cost;
        best = rows;
    }
    return best;
}

static wk_fourier_pass plain_pass(wk_ctx *c, wk_held_tables *held, int64_t n) {
    const wk_fourier_table *radices = wk_hold_table(c, held, WK_TABLE_RADICES, n, 0);
    return (wk_fourier_pass){.n = n, .length = n, .scale = 1, .radices = radices};
}

void wk_plan_long_lines(wk_ctx *c, wk_fourier_job *job, wk_held_tables *held) {
    const int64_t rows = choose_rows(job->core);
    job->columns = plain_pass(c, held, rows);
    job->rows = plain_pass(c, held, job->core / rows);
    job->columns.twiddles = wk_hold_table(c, held, WK_TABLE_TWIDDLES, job->core, rows);
}

static bool reads_input_directly(const wk_fourier_job *job) {
    const wk_fourier_pass *p = &job->pass;
    if (p->kind == WK_FOURIER_COMPLEX)
        return job->input.step == 2 && job->input.data != job->output.data;
    return p->untangling && !p->window &&
           job->input.step == (p->kind == WK_FOURIER_FROM_REAL ? 1 : 2);
}

static bool writes_output_directly(const wk_fourier_job *job) {
    const wk_fourier_pass *p = &job->pass;
    return (p->kind == WK_FOURIER_COMPLEX || p->untangling) &&
           job->output.step == (p->kind == WK_FOURIER_TO_REAL ? 1 : 2);
}

/** A line's buffers: one for the input, one for the output, and two for the convolution. */
static size_t buffer_bytes(const wk_fourier_job *job, int buffer) {
    int64_t length = job->pass.length + 1;
    if (buffer == 0 && reads_input_directly(job) && job->pass.kind != WK_FOURIER_TO_REAL) return 0;
    if (buffer == 1 && writes_output_directly(job)) return 0;
    if (buffer > 1) length = job->pass.chirp ? job->core : 0;
    return (size_t)wk_divide_up(2 * length * job->real_bytes, WK_CACHE_LINE) * WK_CACHE_LINE;
}

size_t wk_long_line_bytes(const wk_fourier_job *job) {
    return buffer_bytes(job, 0) + buffer_bytes(job, 1) + 2 * buffer_bytes(job, 2);
}

typedef struct {
    const wk_fourier_job *job;
    wk_line_kernel kernel; // NULL for a pass over the columns
    wk_line_step operands;
    int64_t count, piece; // of elements or columns: in all, and in a work item
} step;

static void run_piece(void *argument, int64_t item, void *scratch) {
    const step *s = argument;
    const int64_t begin = item * s->piece, end = wk_imin(begin + s->piece, s->count);
    const wk_line_step *o = &s->operands;
    if (s->kernel)
        s->kernel(o, begin, end);
    else
        s->job->kernels->lanes(o->pass, &o->target, &o->source, begin, end, scratch);
}

static void run_step(const wk_fourier_job *job, wk_line_workers workers, wk_line_kernel kernel,
                     wk_line_step operands, int64_t count) {
    step s = {job, kernel, operands, count, kernel ? PIECE : WK_TWIDDLE_LINES};
    const int64_t items = wk_divide_up(count, s.piece);
    if (!workers.team) {
        for (int64_t item = 0; item < items; item++) run_piece(&s, item, workers.scratch);
        return;
    }
    wk_schedule schedule = *workers.team;
    const double share = kernel ? 0.2 : 0.5; // of a whole transform's time
    schedule.stages[0] =
        (wk_stage){items, share * wk_fourier_nanoseconds(job) * (double)job->core, 0, run_piece};
    wk_run_stages(&schedule, &s, workers.scratch);
}

static wk_fourier_lines dense(char *data) { return (wk_fourier_lines){data, 2, 0}; }

/** A complex transform of the core's length, with the conjugates and the scale of `how`. */
static void four_steps(const wk_fourier_job *job, wk_line_workers workers, char *target,
                       char *source, wk_fourier_pass how) {
    wk_fourier_pass columns = job->columns, rows = job->rows;
    columns.conjugates_input = how.conjugates_input;
    rows.conjugates_output = how.conjugates_output;
    rows.scale = how.scale;
    const wk_fourier_lines before = {source, 2 * rows.n, 2}, turned = {target, 2, 2 * columns.n};
    const wk_fourier_lines after = {target, 2 * columns.n, 2};
    run_step(job, workers, NULL, (wk_line_step){&columns, turned, before, NULL}, rows.n);
    run_step(job, workers, NULL, (wk_line_step){&rows, after, after, NULL}, columns.n);
}

static void multiply(const wk_fourier_job *job, wk_line_workers workers, char *target, char *source,
                     const void *factors, int64_t count, wk_fourier_pass how) {
    run_step(job, workers, job->kernels->multiply,
             (wk_line_step){&how, dense(target), dense(source), factors}, count);
}

/** Bluestein's algorithm, for a length with a large prime factor. */
static void convolve_with_chirp(const wk_fourier_job *job, wk_line_workers workers, char *target,
                                char *source, wk_fourier_pass how, char *buffers) {
    const wk_fourier_table *chirp = job->pass.chirp;
    const wk_fourier_pass plain = {.scale = 1};
    const wk_fourier_pass inverse = {
        .conjugates_input = true, .conjugates_output = true, .scale = 1};
    const int64_t size = 2 * job->real_bytes;
    char *line = buffers, *spectrum = buffers + buffer_bytes(job, 2);
    multiply(job, workers, line, source, chirp->roots, chirp->n,
             (wk_fourier_pass){.conjugates_input = how.conjugates_input, .scale = 1});
    memset(line + chirp->n * size, 0, (size_t)((job->core - chirp->n) * size));
    four_steps(job, workers, spectrum, line, plain);
    multiply(job, workers, spectrum, spectrum, chirp->more, job->core, plain);
    four_steps(job, workers, line, spectrum, inverse);
    how.conjugates_input = false;
    multiply(job, workers, target, line, chirp->roots, chirp->n, how);
}

void wk_transform_long_line(const wk_fourier_job *job, int64_t line, char *buffers,
                            wk_line_workers workers) {
    const wk_fourier_pass *p = &job->pass;
    const wk_fourier_kernels *kernels = job->kernels;
    const bool untangles_first = p->untangling && p->kind == WK_FOURIER_TO_REAL;
    const bool untangles_last = p->untangling && p->kind == WK_FOURIER_FROM_REAL;
    wk_fourier_lines x, y;
    wk_find_lines(job, line / job->run_length, line % job->run_length, &x, &y);
    const wk_fourier_lines copy = dense(buffers);
    buffers += buffer_bytes(job, 0);
    const wk_fourier_lines result = writes_output_directly(job) ? y : dense(buffers);
    buffers += buffer_bytes(job, 1);

    if (!reads_input_directly(job)) {
        run_step(job, workers, kernels->read, (wk_line_step){p, copy, x, NULL},
                 p->length + untangles_first);
        x = copy;
    }
    if (untangles_first) {
        run_step(job, workers, kernels->untangle, (wk_line_step){p, copy, x, NULL},
                 p->length / 2 + 1);
        x = copy;
    }
    const wk_fourier_pass how = {.conjugates_input = p->conjugates_input && !untangles_first,
                                 .conjugates_output = p->conjugates_output && !untangles_last,
                                 .scale = untangles_last ? 1 : p->scale};
    if (p->chirp)
        convolve_with_chirp(job, workers, result.data, x.data, how, buffers);
    else
        four_steps(job, workers, result.data, x.data, how);

    if (untangles_last)
        run_step(job, workers, kernels->untangle, (wk_line_step){p, result, result, NULL},
                 p->length / 2 + 1);
    else if (p->kind == WK_FOURIER_FROM_REAL) // the sum of a real line is exactly real
        memset(result.data + job->real_bytes, 0, (size_t)job->real_bytes);
    if (result.data != y.data)
        run_step(job, workers, kernels->write, (wk_line_step){p, y, result, NULL},
                 wk_fourier_outputs(p));
}
