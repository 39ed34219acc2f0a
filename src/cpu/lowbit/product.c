/** Products with low-bit weights. The activations are rounded, and then multiplied in blocks of
 * rows by a few panels. With enough rows, a thread takes a block of them through both steps.
 * Otherwise the threads round all the rows, and then share the panels. A row's result depends on no
 * other. */
#include "cpu/lowbit/kernels.h"
#include "cpu/primitives.h"
#include "cpu/stages.h"
#include "tensor/primitives/lowbit_product.h"

#include <string.h>

enum {
    MAX_ROWS = 132,    // share one unpacking of the weights, and stay in the L2 cache
    MIN_OWN_ROWS = 96, // for each thread, to pay for its reading all the weights
    EVEN_ITEMS = 6,    // for each thread, beyond which one more hardly matters
};

typedef struct {
    const wk_lowbit_product_problem *problem;
    const struct wk_lowbit_kernels *kernels;
    int64_t strips, spans, row_block, column_blocks;
    size_t rounded_bytes;
    wk_loop activation;
    wk_schedule schedule;
} product_task;

typedef struct {
    const product_task *task;
    char *const *operands;
    wk_rounded_span *rounded; // that threads share: by block of rows, then span, then row
} execution;

/** Copies a span's inputs to where their codes lie, with zeros where a group is filled up. */
static void gather_span(const wk_lowbit_product_problem *p, const float *row, int64_t first_strip,
                        float *span) {
    const wk_lowbit_format *f = &p->format;
    const int64_t group_size = wk_imin(f->group_size, p->k);
    memset(span, 0, WK_SPAN * sizeof *span);
    for (int64_t strip = first_strip; strip < first_strip + WK_SPAN_STRIPS; strip++) {
        const int64_t skipped = strip % f->strips_per_group * WK_STRIP;
        const int64_t first = strip / f->strips_per_group * group_size + skipped;
        const int64_t count = wk_imin(WK_STRIP, wk_imin(group_size - skipped, p->k - first));
        if (count > 0)
            memcpy(span + (strip - first_strip) * WK_STRIP, row + first,
                   (size_t)count * sizeof *span);
    }
}

/** Whether no strip is filled up, so that the inputs lie as their codes do. */
static bool has_whole_strips(const product_task *t) {
    const wk_lowbit_format *f = &t->problem->format;
    return t->strips * WK_STRIP == t->problem->k &&
           (f->groups == 1 || f->group_size % WK_STRIP == 0);
}

/** `block` is the start of the block of rounded rows that `row` is in. */
static void round_rows(const execution *run, int64_t row, wk_rounded_span *block) {
    const product_task *t = run->task;
    const wk_lowbit_product_problem *p = t->problem;
    const int64_t rows = wk_imin(WK_ROUNDED_ROWS, p->m - row), before = row % t->row_block;
    const int64_t block_rows = wk_imin(t->row_block, p->m - (row - before));
    const float *input = (const float *)run->operands[WK_LOWBIT_INPUT] + row * p->input_stride;
    wk_rounded_span *rounded = block + before;
    for (int64_t strip = 0; strip < t->strips; strip += WK_SPAN_STRIPS, rounded += block_rows) {
        const int strips = (int)wk_imin(WK_SPAN_STRIPS, t->strips - strip);
        if (has_whole_strips(t)) {
            t->kernels->round_spans(rounded, input + strip * WK_STRIP, p->input_stride, rows,
                                    strips);
            continue;
        }
        alignas(WK_CACHE_LINE) float padded[WK_ROUNDED_ROWS * WK_SPAN];
        for (int64_t i = 0; i < rows; i++)
            gather_span(p, input + i * p->input_stride, strip, padded + i * WK_SPAN);
        t->kernels->round_spans(rounded, padded, WK_SPAN, rows, strips);
    }
}

static const float *floats_from(const char *start, int64_t offset) {
    return start ? (const float *)start + offset : NULL;
}

static void multiply_block(const execution *run, int64_t row, int64_t column,
                           const wk_rounded_span *rounded, float *sums) {
    const product_task *t = run->task;
    const wk_lowbit_product_problem *p = t->problem;
    const wk_lowbit_format *f = &p->format;
    const int64_t groups_before = column * f->groups, first = row * p->n + column;
    char *image = run->operands[WK_LOWBIT_WEIGHTS];
    t->kernels->multiply_block(&(wk_lowbit_block){
        .first = {.codes = image + f->codes + column * t->strips * (WK_STRIP / 8) * f->bits,
                  .scales = image + f->scales + groups_before * (f->has_wide_scales ? 4 : 2),
                  .zeros = f->zeros ? (uint8_t *)image + f->zeros + groups_before : NULL,
                  .groups = f->groups,
                  .strips_per_group = f->strips_per_group,
                  .bits = f->bits,
                  .has_wide_scales = f->has_wide_scales},
        .m = wk_imin(t->row_block, p->m - row),
        .n = wk_imin(t->kernels->block_columns, p->n - column),
        .x = rounded,
        .sums = sums,
        .out = (float *)run->operands[WK_LOWBIT_OUT] + first,
        .bias = floats_from(run->operands[WK_LOWBIT_BIAS], column),
        .residual = floats_from(run->operands[WK_LOWBIT_RESIDUAL], first),
        .pitch = p->n,
        .clamps = p->activation.clamps,
        .low = (float)p->activation.low,
        .high = (float)p->activation.high,
        .activation = t->activation});
}

// Work items

static void round_item(void *job, int64_t item, WK_UNUSED void *scratch) {
    const execution *run = job;
    const int64_t row = item * WK_ROUNDED_ROWS;
    round_rows(run, row, run->rounded + (row - row % run->task->row_block) * run->task->spans);
}

static void multiply_item(void *job, int64_t item, void *scratch) {
    const execution *run = job;
    const product_task *t = run->task;
    const int64_t row = item / t->column_blocks * t->row_block;
    multiply_block(run, row, item % t->column_blocks * t->kernels->block_columns,
                   run->rounded + row * t->spans, scratch);
}

static void round_and_multiply_item(void *job, int64_t item, void *scratch) {
    const execution *run = job;
    const product_task *t = run->task;
    const int64_t first = item * t->row_block, end = wk_imin(first + t->row_block, t->problem->m);
    wk_rounded_span *rounded = scratch;
    for (int64_t row = first; row < end; row += WK_ROUNDED_ROWS) round_rows(run, row, rounded);
    for (int64_t column = 0; column < t->problem->n; column += t->kernels->block_columns)
        multiply_block(run, first, column, rounded, (float *)(rounded + t->row_block * t->spans));
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    execution run = {WK_TASK_STATE(const product_task, task), operands, (wk_rounded_span *)scratch};
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_run_stages(&run.task->schedule, &run, scratch + run.task->rounded_bytes);
    wk_cpu_end(work);
    return true;
}

/** Sets the blocks and the stages. Returns how many rows are rounded into memory that threads
 * share. */
static int64_t share_out(product_task *t, int64_t threads) {
    const int64_t m = t->problem->m;
    const bool has_many_rows = m >= threads * MIN_OWN_ROWS;
    const int64_t row_items = has_many_rows ? 1 : t->column_blocks;
    int64_t blocks = wk_divide_up(m, MAX_ROWS);
    while (blocks * row_items < EVEN_ITEMS * threads && blocks * row_items % threads &&
           blocks * WK_ROUNDED_ROWS < m)
        blocks++;
    t->row_block = wk_divide_up(m, blocks * WK_ROUNDED_ROWS) * WK_ROUNDED_ROWS;

    // A span takes about 60 ns to round. A row of a strip of a block takes about 5 ns, and reading
    // its weights as long as 6 rows do.
    const double rounding = 60 * (double)m * (double)t->spans;
    const double multiplying = 5 * (double)(t->strips * t->column_blocks) * (double)(m + 6);
    const int64_t items = wk_divide_up(m, t->row_block) * row_items;
    const size_t sums = (size_t)(t->row_block * t->kernels->block_columns) * sizeof(float);
    const size_t rounded = (size_t)(t->row_block * t->spans) * sizeof(wk_rounded_span);
    wk_stage *stages = t->schedule.stages;
    if (has_many_rows) {
        stages[0] =
            (wk_stage){items, rounding + multiplying, rounded + sums, round_and_multiply_item};
        return 0;
    }
    stages[0] = (wk_stage){wk_divide_up(m, WK_ROUNDED_ROWS), rounding, 0, round_item};
    stages[1] = (wk_stage){items, multiplying, sums, multiply_item};
    return m;
}

bool wk_cpu_prepare_lowbit_product(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_lowbit_product_problem *p = (const wk_lowbit_product_problem *)problem;
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const int64_t columns = kernels->lowbit->block_columns;
    product_task *t = WK_TASK_STATE(product_task, task);
    *t = (product_task){.problem = p,
                        .kernels = kernels->lowbit,
                        .strips = p->format.groups * p->format.strips_per_group,
                        .column_blocks = wk_divide_up(p->n, columns),
                        .activation = p->activation.kernel
                                          ? kernels->pointwise[p->activation.kernel->id][WK_FLOAT32]
                                          : NULL};
    t->spans = wk_divide_up(t->strips, WK_SPAN_STRIPS);
    t->rounded_bytes = (size_t)(share_out(t, task->threads) * t->spans) * sizeof(wk_rounded_span);
    task->scratch_bytes = t->rounded_bytes + wk_schedule_stages(&t->schedule, task->threads);
    task->nanoseconds = t->schedule.nanoseconds;
    task->execute = execute;
    return true;
}
