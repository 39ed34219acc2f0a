/** Products with low-bit weights. The activations are rounded, and then multiplied in blocks. With
 *  enough rows, a thread takes a block of them through both steps. Otherwise the threads round all
 *  the rows, and then share the columns. A row's result depends on no other. */
#include "base/pool.h"
#include "cpu/lowbit/kernels.h"
#include "cpu/primitives.h"
#include "cpu/stages.h"

#include <string.h>

enum {
    ROUNDED_AT_ONCE = WK_FEW_ROWS, // rows, which have a byte of outliers to themselves
    MIN_OWN_ROWS = 48,             // for each thread, to pay for its reading all the weights
    STRIPS_AT_ONCE = 128, // of several rows, which stay in the L1 cache while they are rounded
    MAX_STACK_BYTES = 16 << 10,
    EVEN_ITEMS = 6, // for each thread, beyond which one more hardly matters
};

typedef struct {
    const wk_lowbit_product_problem *problem;
    const struct wk_lowbit_kernels *kernels;
    int64_t strips, row_block, column_blocks;
    size_t block_bytes, shared_bytes; // of a block of rounded rows, and of all that threads share
    wk_loop activation;
    wk_schedule schedule;
} product_task;

typedef struct {
    const product_task *task;
    char *const *operands;
    char *shared;
} execution;

/** The block of rows from `first` on, in that memory. */
static wk_rounded_rows rounded_in(const product_task *t, int64_t first, char *memory) {
    const int64_t rows = wk_imin(t->row_block, t->problem->m - first);
    wk_activations *values = (wk_activations *)((wk_row_set *)memory + t->strips);
    return (wk_rounded_rows){rows, values, values + t->strips * rows, (wk_row_set *)memory};
}

/** Moves each group's inputs to where its codes lie, with zeros where it is filled up. */
static void fill_up_groups(const product_task *t, float *filled, const float *x) {
    const wk_lowbit_format *f = &t->problem->format;
    const int64_t k = t->problem->k, size = wk_imin(f->group_size, k);
    const int64_t filled_size = f->strips_per_group * WK_STRIP;
    for (int64_t group = f->groups; group--;) { // backwards, since `filled` may be `x`
        const int64_t count = wk_imin(size, k - group * size);
        float *target = filled + group * filled_size;
        memmove(target, x + group * size, (size_t)count * sizeof *x);
        memset(target + count, 0, (size_t)(filled_size - count) * sizeof *x);
    }
}

static int64_t rows_at_once(const product_task *t) {
    return wk_imin(wk_imax(STRIPS_AT_ONCE / t->strips, 1), t->problem->m);
}

static size_t rounding_bytes(const product_task *t) {
    return (size_t)(rows_at_once(t) * t->strips * (WK_STRIP + 1) + WK_MAX_PANEL_ROWS) *
           sizeof(float);
}

/** Rows `begin` to `end` - 1 of the block that starts at row `first`. */
static void round_rows(const execution *run, const wk_rounded_rows *rounded, int64_t first,
                       int64_t begin, int64_t end, float *room) {
    const product_task *t = run->task;
    const wk_lowbit_product_problem *p = t->problem;
    const float *factors = (const float *)(run->operands[WK_LOWBIT_WEIGHTS] + p->format.factors);
    const int64_t length = t->strips * WK_STRIP, at_once = rows_at_once(t);
    const bool is_ready = !p->format.factors && length == p->k && length == p->input_stride;
    for (int64_t row = begin; row < end; row += at_once) {
        const int64_t rows = wk_imin(at_once, end - row);
        const float *input =
            (const float *)run->operands[WK_LOWBIT_INPUT] + (first + row) * p->input_stride;
        for (int64_t i = 0; !is_ready && i < rows; i++) {
            const float *x = input + i * p->input_stride;
            float *copy = room + i * length;
            if (p->format.factors) t->kernels->rotate(copy, x, factors, p->k);
            if (!p->format.factors || length != p->k)
                fill_up_groups(t, copy, p->format.factors ? copy : x);
        }
        t->kernels->round_rows(rounded, row, rows, is_ready ? input : room, t->strips,
                               room + at_once * length);
    }
}

static const float *floats_from(const char *start, int64_t offset) {
    return start ? (const float *)start + offset : NULL;
}

/** The rows from `row` on, by all the columns. */
static wk_lowbit_block rows_from(const execution *run, int64_t row, wk_rounded_rows x) {
    const wk_lowbit_product_problem *p = run->task->problem;
    return (wk_lowbit_block){.format = p->format,
                             .image = run->operands[WK_LOWBIT_WEIGHTS],
                             .x = x,
                             .out = (float *)run->operands[WK_LOWBIT_OUT] + row * p->n,
                             .bias = floats_from(run->operands[WK_LOWBIT_BIAS], 0),
                             .residual = floats_from(run->operands[WK_LOWBIT_RESIDUAL], row * p->n),
                             .n = p->n,
                             .clamps = p->activation.clamps,
                             .low = (float)p->activation.low,
                             .high = (float)p->activation.high,
                             .activation = run->task->activation};
}

/** One thread rounds the whole block from row `first` on. `memory` has room for that block, and
 * then for the rounding. */
static wk_lowbit_block round_block(const execution *run, int64_t first, char *memory) {
    const product_task *t = run->task;
    const wk_rounded_rows rounded = rounded_in(t, first, memory);
    memset(rounded.outliers, 0, (size_t)t->strips * sizeof *rounded.outliers);
    round_rows(run, &rounded, first, 0, rounded.rows, (float *)(memory + t->block_bytes));
    return rows_from(run, first, rounded);
}

// Work items

static wk_rounded_rows shared_block(const execution *run, int64_t number) {
    const product_task *t = run->task;
    return rounded_in(t, number * t->row_block, run->shared + (size_t)number * t->block_bytes);
}

static void round_item(void *job, int64_t item, void *scratch) {
    const execution *run = job;
    const int64_t row_block = run->task->row_block, row = item * ROUNDED_AT_ONCE;
    const int64_t begin = row % row_block;
    const wk_rounded_rows rounded = shared_block(run, row / row_block);
    round_rows(run, &rounded, row - begin, begin, wk_imin(begin + ROUNDED_AT_ONCE, rounded.rows),
               scratch);
}

static void multiply_item(void *job, int64_t item, WK_UNUSED void *scratch) {
    const execution *run = job;
    const product_task *t = run->task;
    const int64_t number = item / t->column_blocks;
    const int64_t block = item % t->column_blocks;
    wk_lowbit_block rows = rows_from(run, number * t->row_block, shared_block(run, number));
    t->kernels->multiply(&rows, block, block + 1);
}

static void round_and_multiply_item(void *job, int64_t item, void *scratch) {
    const execution *run = job;
    const product_task *t = run->task;
    wk_lowbit_block rows = round_block(run, item * t->row_block, scratch);
    t->kernels->multiply(&rows, 0, t->column_blocks);
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const product_task *t = WK_TASK_STATE(const product_task, task);
    execution run = {t, operands, scratch};
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    for (size_t at = 0; at < t->shared_bytes; at += t->block_bytes)
        memset(scratch + at, 0, (size_t)t->strips * sizeof(wk_row_set)); // no outliers yet
    wk_run_stages(&t->schedule, &run, scratch + t->shared_bytes);
    wk_cpu_end(work);
    return true;
}

// Few rows, as when text is generated. Such a product takes microseconds, and a worker waits for
// each cache line that the caller wrote. So it gets one short description, and no stages.

static size_t bytes_for_few_rows(const product_task *t) {
    return t->block_bytes + (size_t)wk_round_up_to((int64_t)rounding_bytes(t), WK_CACHE_LINE);
}

static bool execute_few_rows(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const product_task *t = WK_TASK_STATE(const product_task, task);
    alignas(WK_CACHE_LINE) char on_stack[MAX_STACK_BYTES];
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    alignas(WK_CACHE_LINE) wk_lowbit_block rows =
        round_block(&(execution){t, operands, NULL}, 0, task->scratch_bytes ? scratch : on_stack);
    wk_parallel_for(task->threads, t->column_blocks, 1, task->nanoseconds, t->kernels->multiply,
                    &rows);
    wk_cpu_end(work);
    return true;
}

/** Sets the blocks and the stages. */
static void share_out(product_task *t, int64_t threads) {
    const int64_t m = t->problem->m;
    const bool has_many_rows = m >= threads * MIN_OWN_ROWS;
    const int64_t row_items = has_many_rows ? 1 : t->column_blocks;
    int64_t blocks = wk_divide_up(m, WK_BLOCK_ROWS);
    while (blocks * row_items < EVEN_ITEMS * threads && blocks * row_items % threads &&
           blocks * ROUNDED_AT_ONCE < m)
        blocks++;
    t->row_block = wk_divide_up(m, blocks * ROUNDED_AT_ONCE) * ROUNDED_AT_ONCE;
    blocks = wk_divide_up(m, t->row_block);
    const int64_t strip_bytes = (int64_t)sizeof(wk_row_set) +
                                2 * wk_imin(t->row_block, m) * (int64_t)sizeof(wk_activations);
    t->block_bytes = (size_t)wk_round_up_to(t->strips * strip_bytes, WK_CACHE_LINE);

    // A strip takes about 5 ns to round. A row of a strip of a block takes about 3 ns, and reading
    // its weights as long as 5 rows do.
    const double rounding = 5 * (double)m * (double)t->strips;
    const double multiplying = 3 * (double)(t->strips * t->column_blocks) * (double)(m + 5);
    wk_stage *stages = t->schedule.stages;
    if (has_many_rows) {
        stages[0] = (wk_stage){blocks, rounding + multiplying, t->block_bytes + rounding_bytes(t),
                               round_and_multiply_item};
        return;
    }
    stages[0] =
        (wk_stage){wk_divide_up(m, ROUNDED_AT_ONCE), rounding, rounding_bytes(t), round_item};
    stages[1] = (wk_stage){blocks * row_items, multiplying, 0, multiply_item};
    t->shared_bytes = (size_t)blocks * t->block_bytes;
}

static void plan_product(product_task *t, const wk_lowbit_product_problem *p, int threads) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    *t = (product_task){.problem = p,
                        .kernels = kernels->lowbit,
                        .strips = p->format.groups * p->format.strips_per_group,
                        .column_blocks = wk_divide_up(p->n, WK_BLOCK_COLUMNS),
                        .activation = p->activation.kernel
                                          ? kernels->pointwise[p->activation.kernel->id][WK_FLOAT32]
                                          : NULL};
    share_out(t, threads);
}

bool wk_cpu_prepare_lowbit_product(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    product_task *t = WK_TASK_STATE(product_task, task);
    plan_product(t, (const wk_lowbit_product_problem *)problem, task->threads);
    task->scratch_bytes = t->shared_bytes + wk_schedule_stages(&t->schedule, task->threads);
    task->nanoseconds = t->schedule.nanoseconds;
    task->execute = execute;
    if (t->problem->m <= ROUNDED_AT_ONCE) {
        task->scratch_bytes = bytes_for_few_rows(t) > MAX_STACK_BYTES ? bytes_for_few_rows(t) : 0;
        task->execute = execute_few_rows;
    }
    return true;
}

// Several products as one job

typedef struct {
    void (*multiply)(void *rows, int64_t begin, int64_t end);
    int64_t ends[WK_MAX_JOINED]; // of each product's blocks of columns, among those of all
    wk_lowbit_block products[WK_MAX_JOINED];
} joined_job;

static void multiply_joined(void *argument, int64_t begin, int64_t end) {
    joined_job *job = argument;
    for (int64_t i = 0, first = 0; first < end; first = job->ends[i++])
        if (begin < job->ends[i])
            job->multiply(&job->products[i], wk_imax(begin - first, 0),
                          wk_imin(end, job->ends[i]) - first);
}

bool wk_cpu_multiply_joined(wk_ctx *c, const wk_lowbit_product_problem *problems, int count) {
    product_task tasks[WK_MAX_JOINED];
    size_t bytes = 0;
    double nanoseconds = 0;
    for (int i = 0; i < count; i++) {
        plan_product(&tasks[i], &problems[i], c->threads);
        bytes += bytes_for_few_rows(&tasks[i]);
        nanoseconds += tasks[i].schedule.stages[1].nanoseconds;
    }
    alignas(WK_CACHE_LINE) char on_stack[MAX_STACK_BYTES];
    char *memory = bytes > MAX_STACK_BYTES ? wk_allocate_aligned(c, bytes) : on_stack;
    if (!memory) return false;

    alignas(WK_CACHE_LINE) joined_job job;
    job.multiply = wk_cpu_best_kernels()->lowbit->multiply;
    int64_t blocks = 0;
    for (size_t i = 0, used = 0; i < (size_t)count; used += bytes_for_few_rows(&tasks[i++])) {
        char *operands[WK_LOWBIT_OPERANDS];
        for (int j = 0; j < WK_LOWBIT_OPERANDS; j++)
            operands[j] = problems[i].base.operands[j].data;
        job.products[i] = round_block(&(execution){&tasks[i], operands, NULL}, 0, memory + used);
        job.ends[i] = blocks += tasks[i].column_blocks;
    }
    wk_parallel_for(c->threads, blocks, 1, nanoseconds, multiply_joined, &job);
    if (memory != on_stack) wk_free_aligned(c->allocator, memory, bytes);
    return true;
}
