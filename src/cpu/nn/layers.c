/** The drivers for tensor/primitives/layers.h. */
#include "cpu/nn/layers.h"

#include "base/rounds.h"
#include "cpu/primitives.h"

// Nanoseconds for a product and for a unit's gates; and for an element of the other primitives.
#define PRODUCT_TIME 0.02
#define GATES_TIME 1.5
#define TAP_TIME 0.15
#define BAG_TIME 0.2
#define STATE_TIME 1.0

// A step that takes longer is better balanced among threads as a job of its own.
#define LONG_STEP_TIME 40000

typedef struct {
    wk_range_function kernel;
    int64_t count;
} simple_task;

static bool execute_simply(wk_ctx *c, const wk_task *task, char *const *operands,
                           WK_UNUSED char *scratch) {
    const simple_task *prepared = WK_TASK_STATE(const simple_task, task);
    wk_layer_job job = {task->problem, operands, -1};
    wk_cpu_run_task(c, task, prepared->count, 1, prepared->kernel, &job);
    if (job.fault < 0) return true;
    return wk_fail(c, WK_EINDEX, "index %" PRId64 " is outside a weight of %" PRId64 " rows",
                   ((const int64_t *)operands[WK_BAGS_INDICES])[job.fault],
                   ((const wk_bags_problem *)task->problem)->rows);
}

static bool prepare_simply(wk_task *task, const wk_range_function *kernels, int64_t count,
                           double nanoseconds) {
    *WK_TASK_STATE(simple_task, task) =
        (simple_task){kernels[task->problem->operands[0].dtype], count};
    task->nanoseconds = nanoseconds;
    task->execute = execute_simply;
    return true;
}

bool wk_cpu_prepare_sample_grid(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_sample_problem *p = (const wk_sample_problem *)problem;
    const double results = (double)(p->batch * p->channels * p->points);
    return prepare_simply(task, wk_cpu_best_kernels()->nn->sample_points,
                          p->batch * wk_divide_up(p->points, WK_POINTS_RUN),
                          results * (1 << p->dims) * TAP_TIME);
}

bool wk_cpu_prepare_resample(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_resample_problem *p = (const wk_resample_problem *)problem;
    const double terms = (double)(p->outer * p->to * p->inner) * (double)p->taps;
    if (p->inner < WK_LONG_RESAMPLED_ROW) {
        const double moved = (double)(p->outer * (p->from + p->to) * p->inner);
        return prepare_simply(task, wk_cpu_best_kernels()->nn->resample_bands,
                              wk_divide_up(p->outer, WK_RESAMPLED_BAND) *
                                  wk_divide_up(p->to, WK_RESAMPLED_RUN),
                              (terms + 2 * moved) * WK_NANOSECONDS_FOR_COST_1);
    }
    return prepare_simply(task, wk_cpu_best_kernels()->nn->resample_rows, p->outer * p->to,
                          terms * WK_NANOSECONDS_FOR_COST_1);
}

bool wk_cpu_prepare_sum_bags(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_bags_problem *p = (const wk_bags_problem *)problem;
    return prepare_simply(task, wk_cpu_best_kernels()->nn->sum_bags, p->bags,
                          (double)(p->indices + p->bags) * (double)p->columns * BAG_TIME);
}

bool wk_cpu_prepare_ctc(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_ctc_problem *p = (const wk_ctc_problem *)problem;
    return prepare_simply(task, wk_cpu_best_kernels()->nn->ctc_alphas, p->batch,
                          (double)(p->steps * p->batch * p->states) * STATE_TIME);
}

/** A row-major weight of `gates` blocks of `units` rows, to be transposed into panels. The panels
 *  of one run of units follow one another, gate by gate. */
typedef struct {
    const wk_product_kernels *products;
    wk_dtype dtype;
    char *weight, *panels;
    int64_t gates, units, depth;
} packing;

static int64_t panel_count(const packing *p) {
    return p->gates * wk_divide_up(p->units, p->products->tile_columns);
}

static int64_t panel_bytes(const packing *p) {
    return p->depth * p->products->tile_columns * wk_item_size(p->dtype);
}

static void pack_panels(void *job, int64_t begin, int64_t end) {
    const packing *p = job;
    const int64_t width = p->products->tile_columns;
    for (int64_t i = begin; i < end; i++) {
        const int64_t unit = i / p->gates * width, row = i % p->gates * p->units + unit;
        const wk_matrix part = {p->weight + row * p->depth * wk_item_size(p->dtype), p->dtype, 1,
                                p->depth};
        p->products->pack(p->panels + i * panel_bytes(p), width, &part, p->depth,
                          wk_imin(width, p->units - unit));
    }
}

typedef struct {
    packing weight, projection; // the second has no gates if there is none
    double row_nanoseconds;
} recur_task;

/** Packs to the start of `*scratch`, and moves that on. */
static const void *pack(const wk_task *task, packing p, char *weight, char **scratch) {
    p.weight = weight;
    p.panels = *scratch;
    *scratch += panel_count(&p) * panel_bytes(&p);
    wk_parallel_for(task->threads, panel_count(&p), 1,
                    (double)(p.gates * p.units * p.depth) * WK_NANOSECONDS_FOR_COST_1, pack_panels,
                    &p);
    return p.panels;
}

static int64_t item_count(const wk_cells_job *job, int64_t columns) {
    return wk_divide_up(job->rows, WK_CELL_BAND) *
           wk_divide_up(columns, job->products->tile_columns);
}

static void advance(const wk_task *task, wk_cells_job *job) {
    const struct wk_nn_kernels *kernels = wk_cpu_best_kernels()->nn;
    const wk_dtype dtype = task->problem->operands[WK_RECUR_STATES].dtype;
    const double time = WK_TASK_STATE(const recur_task, task)->row_nanoseconds * (double)job->rows;
    wk_parallel_for(task->threads, item_count(job, job->problem->units), 1, time,
                    kernels->advance_cells[dtype], job);
    if (job->unprojected)
        wk_parallel_for(task->threads, item_count(job, job->problem->outputs), 1,
                        time / wk_gate_count(WK_LSTM), kernels->project_cells[dtype], job);
}

/** Points the job at the rows of the gates, and of the states, that one step starts from. */
static void aim(wk_cells_job *job, char *const *operands, int64_t earlier_row, int64_t row) {
    const wk_recur_problem *p = job->problem;
    const int64_t item = wk_item_size(p->base.operands[WK_RECUR_STATES].dtype);
    job->before = operands[WK_RECUR_STATES] + earlier_row * job->width * item;
    job->gates = operands[WK_RECUR_GATES] + row * wk_gate_count(p->kind) * p->units * item;
    job->after = operands[WK_RECUR_STATES] + (p->batch + row) * job->width * item;
}

typedef struct {
    wk_cells_job cells;
    char *const *operands;
    wk_range_function kernel;
    int64_t items;
} even_steps;

/** A part of one step of sequences that are all equally long. */
static void advance_evenly(void *context, int64_t round, int part, int parts) {
    const even_steps *steps = context;
    wk_cells_job job = steps->cells;
    const wk_recur_problem *p = job.problem;
    const int64_t row = (p->reverse ? p->steps - 1 - round : round) * p->batch;
    aim(&job, steps->operands, round ? row + (p->reverse ? 2 * p->batch : 0) : 0, row);
    job.goes_backwards = round % 2;
    steps->kernel(&job, steps->items * part / parts, steps->items * (part + 1) / parts);
}

static void advance_unevenly(const wk_task *task, wk_cells_job *job, char *const *operands) {
    const wk_recur_problem *p = job->problem;
    int64_t done = 0, earlier_row = 0, earlier_count = p->batch;
    for (int64_t i = 0; i < p->steps; i++) {
        const int64_t step = p->reverse ? p->steps - 1 - i : i;
        const int64_t count = p->batch_sizes ? p->batch_sizes[step] : p->batch;
        const int64_t row = p->reverse ? p->rows - done - count : done;

        // Going backwards, the sequences that the last step lacked start from their initial states.
        for (int64_t first = 0; first < count; first += job->rows) {
            job->rows = first ? count - first : wk_imin(count, earlier_count);
            aim(job, operands, first ? first : earlier_row, row + first);
            advance(task, job);
        }
        done += count, earlier_row = p->batch + row, earlier_count = count;
    }
}

static bool execute_steps(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const wk_recur_problem *p = (const wk_recur_problem *)task->problem;
    const recur_task *prepared = WK_TASK_STATE(const recur_task, task);
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_cells_job job = {.problem = p,
                        .products = prepared->weight.products,
                        .bias = operands[WK_RECUR_BIAS],
                        .width = p->outputs + (p->kind == WK_LSTM ? p->units : 0)};
    job.panels = pack(task, prepared->weight, operands[WK_RECUR_WEIGHT], &scratch);
    if (prepared->projection.gates) {
        job.projection_panels =
            pack(task, prepared->projection, operands[WK_RECUR_PROJECTION], &scratch);
        job.unprojected = scratch;
    }

    job.rows = p->batch;
    const double time = prepared->row_nanoseconds * (double)p->batch;
    if (p->batch_sizes || job.unprojected || time > LONG_STEP_TIME) {
        advance_unevenly(task, &job, operands);
    } else {
        even_steps steps = {job, operands,
                            wk_cpu_best_kernels()->nn->advance_cells[prepared->weight.dtype],
                            item_count(&job, p->units)};
        wk_parallel_rounds((int)wk_imin(task->threads, steps.items), p->steps, time, advance_evenly,
                           &steps);
    }
    wk_cpu_end(work);
    return true;
}

bool wk_cpu_prepare_recur(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_recur_problem *p = (const wk_recur_problem *)problem;
    const wk_dtype dtype = problem->operands[WK_RECUR_STATES].dtype;
    const wk_product_kernels *products = &wk_cpu_best_kernels()->matmul->of[dtype];
    const int64_t gates = wk_gate_count(p->kind);
    const bool projects = problem->operands[WK_RECUR_PROJECTION].storage != NULL;
    recur_task *prepared = WK_TASK_STATE(recur_task, task);
    *prepared =
        (recur_task){{products, dtype, NULL, NULL, gates, p->units, p->outputs},
                     {products, dtype, NULL, NULL, projects, p->outputs, p->units},
                     (double)p->units * ((double)(gates * p->outputs) * PRODUCT_TIME + GATES_TIME)};
    task->scratch_bytes =
        (size_t)(panel_count(&prepared->weight) * panel_bytes(&prepared->weight) +
                 panel_count(&prepared->projection) * panel_bytes(&prepared->projection) +
                 projects * p->batch * p->units * wk_item_size(dtype));
    task->nanoseconds = prepared->row_nanoseconds * (double)p->rows;
    task->execute = execute_steps;
    return true;
}
