/** A chain consists of packed products, of which all but the first have one tap, and perhaps one
 *  depthwise convolution. That comes first or second, and reads a ring of as many rows of the image
 *  as its window spans. */
#include "cpu/conv/chain.h"

#include "cpu/conv/kernels.h"
#include "cpu/matmul/gemm.h"
#include "cpu/matmul/packed_product.h"
#include "cpu/primitives.h"

enum {
    // All the weights stay in the L2 cache, and one of the results between layers would not.
    MAX_WEIGHT_BYTES = 600 << 10,
    MIN_RESULT_BYTES = 768 << 10,

    BLOCK_ROWS = 48, // of a matrix, in a chain with no depthwise layer
    MIN_WIDTH = 24,  // of an image, whose rows are a product's blocks
    MAX_RING_BYTES = 512 << 10,
    MIN_BAND_HEIGHT = 14, // below it, too much of the work is on the rows that two bands share
    BANDS_FOR_A_THREAD = 2,
};

static const wk_packed_product_problem *product_of(const wk_task *task) {
    const wk_packed_product_problem *p = (const wk_packed_product_problem *)task->problem;
    return p->base.primitive == WK_PRIMITIVE_PACKED_PRODUCT && !p->tile && p->groups == 1 ? p
                                                                                          : NULL;
}

/** A result, as a matrix with a row for each pixel. */
typedef struct {
    int64_t rows, columns;
} extent;

static extent result_of(const wk_task *task) {
    const wk_packed_product_problem *p = product_of(task);
    if (p) return (extent){wk_product(p->out_sizes, WK_PIXEL_DIMS), p->outputs};
    const wk_conv_job *job = wk_cpu_sliding_job(task);
    return (extent){job->batch * wk_pixels_in(&job->out), job->out.channels};
}

static int64_t bytes_of(extent e) { return e.rows * e.columns * (int64_t)sizeof(float); }

/** Whether row i of its result comes from row i of that matrix alone. */
static bool works_by_rows(const wk_packed_product_problem *p, extent input) {
    int64_t stride = input.columns;
    for (int d = WK_PIXEL_DIMS - 1; d >= 0; stride *= p->out_sizes[d--])
        if (p->out_sizes[d] > 1 &&
            p->input_strides[d] * (d ? p->window.axes[d - 1].stride : 1) != stride)
            return false;
    return wk_tap_count(&p->window) == 1 && p->channels == input.columns && !p->has_pairs &&
           stride == input.rows * input.columns;
}

static int64_t ring_rows(const wk_conv_job *job) {
    return wk_window_extent(&job->window.axes[WK_AXIS_H]);
}

static bool can_follow(const wk_task *const *tasks, int index) {
    const wk_packed_product_problem *p = product_of(tasks[index]);
    if (p) return !index || works_by_rows(p, result_of(tasks[index - 1]));
    const wk_conv_job *job = wk_cpu_sliding_job(tasks[index]);
    if (!job || job->out.width < MIN_WIDTH ||
        tasks[index]->problem->operands[WK_CONV_RESIDUAL].data)
        return false;
    if (index != 1 || !product_of(tasks[0])) return !index;
    const extent input = result_of(tasks[0]);
    return input.columns == job->in.channels && input.rows == job->batch * wk_pixels_in(&job->in) &&
           bytes_of((extent){ring_rows(job), job->in.row_stride}) <= MAX_RING_BYTES;
}

int wk_cpu_chain_length(const wk_task *const *tasks, int count) {
    int length = 0;
    for (int64_t weights = 0; length < wk_imin(count, WK_MAX_LINKS) && can_follow(tasks, length);
         length++) {
        const wk_packed_product_problem *p = product_of(tasks[length]);
        if (p) weights += bytes_of((extent){wk_tap_count(&p->window) * p->channels, p->outputs});
        if (weights > MAX_WEIGHT_BYTES) break;
    }
    // A layer that widens is better at the start of the next chain, if there may be one.
    while (length > 1 && length < count &&
           bytes_of(result_of(tasks[length - 1])) > bytes_of(result_of(tasks[length - 2])))
        length--;
    for (int i = 0; i < length - 1; i++)
        if (bytes_of(result_of(tasks[i])) >= MIN_RESULT_BYTES) return length;
    return 0;
}

typedef struct {
    const wk_chain_problem *problem;
    int depthwise;      // its index among the links, or -1
    int64_t bands;      // of each image, if there is one
    int64_t rows;       // of the last result
    int64_t block_size; // of each of the two blocks that scratch memory starts with, in elements
    wk_schedule schedule;
} chain_task;

typedef struct {
    const chain_task *task;
    char *const *operands;
} execution;

static char *const *operands_of(const execution *run, int link) {
    return run->operands + (int64_t)link * WK_MAX_OPERANDS;
}

/** Takes some rows through the products from `link` on. Any before has left them in block 0. */
static void multiply_from(const execution *run, int link, int64_t first, int64_t count,
                          float *blocks) {
    const wk_chain_problem *p = run->task->problem;
    float *input = blocks, *out = blocks + run->task->block_size;
    for (; link < p->count; link++) {
        wk_cpu_multiply_rows(p->links[link], operands_of(run, link), first, count,
                             link ? input : NULL, link + 1 < p->count ? out : NULL);
        float *next = input;
        input = out;
        out = next;
    }
}

static void run_block(void *context, int64_t item, void *scratch) {
    const execution *run = context;
    const int64_t first = item * BLOCK_ROWS;
    multiply_from(run, 0, first, wk_imin(BLOCK_ROWS, run->task->rows - first), scratch);
}

static void run_band(void *context, int64_t item, void *scratch) {
    const execution *run = context;
    const chain_task *t = run->task;
    const wk_task *const *links = t->problem->links;
    wk_conv_job job = *wk_cpu_sliding_job(links[t->depthwise]);
    wk_cpu_set_conv_operands(&job, links[t->depthwise], operands_of(run, t->depthwise));
    float *zeros = (float *)scratch + 2 * t->block_size;
    float *ring = zeros + wk_round_up_to(job.in.channels, WK_CACHE_LINE / sizeof(float));
    if (t->depthwise) {
        job.in.data = ring;
        job.in.image_stride = 0;
        job.ring_rows = ring_rows(&job);
    }
    if (t->depthwise + 1 < t->problem->count) {
        job.out.data = scratch;
        job.out.row_stride = 0;
    }

    const int64_t image = item / t->bands, band = item % t->bands, height = job.out.height;
    for (int64_t y = height * band / t->bands, made = 0; y < height * (band + 1) / t->bands; y++) {
        const int64_t top = wk_position_of(&job.window.axes[WK_AXIS_H], y, 0);
        const int64_t end = wk_imin(top + job.ring_rows, job.in.height);
        for (made = wk_imax(made, top); made < end; made++)
            wk_cpu_multiply_rows(links[0], operands_of(run, 0),
                                 (image * job.in.height + made) * job.in.width, job.in.width, NULL,
                                 ring + made % job.ring_rows * job.in.row_stride);
        job.slide_row(&job, image * height + y, zeros);
        multiply_from(run, t->depthwise + 1, (image * height + y) * job.out.width, job.out.width,
                      scratch);
    }
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    execution run = {WK_TASK_STATE(const chain_task, task), operands};
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_run_stages(&run.task->schedule, &run, scratch);
    wk_cpu_end(work);
    return true;
}

static int64_t count_bands(const wk_conv_job *job, int threads) {
    const int64_t fewest = wk_divide_up(threads, job->batch);
    const int64_t each = job->out.height / (fewest * MIN_BAND_HEIGHT);
    if (threads == 1) return 1;
    return wk_imin(fewest * wk_imax(1, wk_imin(each, BANDS_FOR_A_THREAD)), job->out.height);
}

bool wk_cpu_prepare_chain(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_chain_problem *p = (const wk_chain_problem *)problem;
    const int64_t line = WK_CACHE_LINE / sizeof(float);
    chain_task *t = WK_TASK_STATE(chain_task, task);
    *t =
        (chain_task){.problem = p, .depthwise = -1, .rows = result_of(p->links[p->count - 1]).rows};
    int64_t widest = 0;
    for (int i = 0; i < p->count; i++) {
        if (!product_of(p->links[i])) t->depthwise = i;
        if (i + 1 < p->count) widest = wk_imax(widest, result_of(p->links[i]).columns);
        task->nanoseconds += p->links[i]->nanoseconds;
    }
    const wk_conv_job *job = t->depthwise < 0 ? NULL : wk_cpu_sliding_job(p->links[t->depthwise]);
    t->block_size = wk_round_up_to(widest * (job ? job->out.width : BLOCK_ROWS), line);
    int64_t elements = 2 * t->block_size;
    wk_stage stage = {wk_divide_up(t->rows, BLOCK_ROWS), task->nanoseconds, 0, run_block};
    if (job) {
        t->bands = count_bands(job, task->threads);
        elements += wk_round_up_to(job->in.channels, line) +
                    t->depthwise * ring_rows(job) * job->in.row_stride;
        stage = (wk_stage){job->batch * t->bands, task->nanoseconds, 0, run_band};
    }
    stage.scratch_bytes = (size_t)elements * sizeof(float);
    t->schedule = (wk_schedule){.stages = {stage}};
    task->scratch_bytes = wk_schedule_stages(&t->schedule, task->threads);
    task->execute = execute;
    return true;
}
