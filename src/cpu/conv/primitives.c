/** Choosing a method for convolution or pooling, and running its plan. */
#include "cpu/primitives.h"

#include "cpu/conv/kernels.h"

enum {
    MAX_DEPTHWISE_OUTPUTS = 3,  // of one input channel; more are worth a matrix product
    MIN_WINOGRAD_CHANNELS = 16, // with fewer channels or pixels, the transforms outweigh the gain
    MIN_WINOGRAD_PIXELS = 24,
};

/** A method's plan, laid out in scratch memory: the threads' workspaces, then what the stages
 * share, and then the packed weights unless the task holds those. */
typedef struct {
    wk_schedule schedule;
    size_t shared_offset, packed_offset;
} pass;

typedef struct {
    wk_conv_job job; // but for its addresses
    pass main;
    pass repair; // if the main one is Winograd's
    bool may_need_repair;
} conv_task;

static wk_images images_of(const int64_t *sizes, bool is_channels_last) {
    const int64_t channels = sizes[1], *spatial = sizes + WK_FIRST_SPATIAL_DIM;
    const int64_t pixels = wk_product(spatial, WK_SPATIAL_AXES);
    const int64_t column_stride = is_channels_last ? channels : 1;
    return (wk_images){.channels = channels,
                       .depth = spatial[WK_AXIS_D],
                       .height = spatial[WK_AXIS_H],
                       .width = spatial[WK_AXIS_W],
                       .image_stride = channels * pixels,
                       .channel_stride = is_channels_last ? 1 : pixels,
                       .row_stride = spatial[WK_AXIS_W] * column_stride,
                       .column_stride = column_stride};
}

static wk_dtype dtype_of(const wk_task *task) { return task->problem->operands[WK_CONV_OUT].dtype; }

static void run_pass(const wk_task *task, const pass *p, wk_conv_job *job, char *scratch) {
    job->shared = scratch + p->shared_offset;
    if (!task->packed) job->packed = scratch + p->packed_offset;
    wk_run_stages(&p->schedule, job, scratch);
}

const wk_conv_job *wk_cpu_sliding_job(const wk_task *task) {
    const wk_conv_job *job = &WK_TASK_STATE(const conv_task, task)->job;
    return task->problem->primitive == WK_PRIMITIVE_CONVOLVE && job->slide_row ? job : NULL;
}

void wk_cpu_set_conv_operands(wk_conv_job *job, const wk_task *task, char *const *operands) {
    job->out.data = operands[WK_CONV_OUT];
    job->in.data = operands[WK_CONV_INPUT];
    job->weight = operands[WK_CONV_WEIGHT];
    job->bias = operands[WK_CONV_BIAS];
    job->indices = (int64_t *)operands[WK_CONV_INDICES];
    job->residual = operands[WK_CONV_RESIDUAL];
    if (task->packed) job->packed = wk_tensor_data(task->packed);
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const conv_task *prepared = WK_TASK_STATE(const conv_task, task);
    wk_conv_job job = prepared->job;
    wk_cpu_set_conv_operands(&job, task, operands);

    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    const bool is_masked = prepared->may_need_repair && !job.has_constant_weight &&
                           wk_cpu_best_kernels()->conv->is_masked[dtype_of(task)](&job);
    if (!is_masked) run_pass(task, &prepared->main, &job, scratch);
    if (is_masked || job.needs_repair) run_pass(task, &prepared->repair, &job, scratch);
    wk_cpu_end(work);
    return true;
}

/** The offset after some more elements, in whole cache lines; SIZE_MAX if that overflows. */
static size_t offset_after(size_t offset, int64_t elements, wk_dtype dtype) {
    size_t end;
    if (__builtin_mul_overflow(elements, wk_item_size(dtype), &end) ||
        __builtin_add_overflow(end, offset, &end) || end > SIZE_MAX - WK_CACHE_LINE)
        return SIZE_MAX;
    return (end + WK_CACHE_LINE - 1) / WK_CACHE_LINE * WK_CACHE_LINE;
}

static bool pack_constant_weight(wk_ctx *c, wk_task *task, const wk_conv_plan *plan) {
    const wk_backend *backend = task->problem->backend;
    task->packed = wk_tensor_new(c, backend, dtype_of(task), 1, &plan->packed_elements, NULL);
    wk_schedule schedule = {.stages = {plan->pack_weights}};
    const size_t bytes = wk_schedule_stages(&schedule, task->threads);
    char *scratch = task->packed ? wk_allocate_aligned(c, bytes) : NULL;
    if (!scratch) return false;
    wk_conv_job job = WK_TASK_STATE(conv_task, task)->job;
    job.weight = task->problem->operands[WK_CONV_WEIGHT].data;
    job.packed = wk_tensor_data(task->packed);
    wk_run_stages(&schedule, &job, scratch);
    wk_free_aligned(c->allocator, scratch, bytes);
    return true;
}

/** `methods` is by dtype. */
static bool plan_pass(wk_ctx *c, wk_task *task, pass *p, const wk_conv_method *methods) {
    wk_conv_job *job = &WK_TASK_STATE(conv_task, task)->job;
    const wk_dtype dtype = dtype_of(task);
    wk_conv_plan plan = methods[dtype](job);
    const struct wk_conv_kernels *kernels = wk_cpu_best_kernels()->conv;
    if (methods == kernels->depthwise && dtype == WK_FLOAT32 &&
        ((const wk_conv_problem *)task->problem)->packed)
        kernels->slide(job, &plan.compute);
    if (job->has_constant_weight && plan.packed_elements) {
        task->packed = ((const wk_conv_problem *)task->problem)->packed;
        if (!task->packed && !pack_constant_weight(c, task, &plan)) return false;
        plan.pack_weights = (wk_stage){0};
        plan.packed_elements = 0;
    }
    p->schedule = (wk_schedule){.stages = {plan.pack_weights, plan.copy_input, plan.compute}};
    p->shared_offset = wk_schedule_stages(&p->schedule, task->threads);
    p->packed_offset = offset_after(p->shared_offset, plan.shared_elements, dtype);
    const size_t bytes = offset_after(p->packed_offset, plan.packed_elements, dtype);
    if (bytes > task->scratch_bytes) task->scratch_bytes = bytes;
    if (p->schedule.nanoseconds > task->nanoseconds) task->nanoseconds = p->schedule.nanoseconds;
    return true;
}

static conv_task *start(const wk_conv_problem *p, wk_task *task) {
    conv_task *prepared = WK_TASK_STATE(conv_task, task);
    prepared->job = (wk_conv_job){.products = &wk_cpu_best_kernels()->matmul->of[dtype_of(task)],
                                  .kind = p->kind,
                                  .window = p->window,
                                  .batch = p->out_sizes[0],
                                  .groups = p->groups,
                                  .is_channels_last = p->is_channels_last,
                                  .has_constant_weight = p->base.constants >> WK_CONV_WEIGHT & 1,
                                  .in = images_of(p->input_sizes, p->is_channels_last),
                                  .out = images_of(p->out_sizes, p->is_channels_last)};
    prepared->job.has_epilogue = p->has_epilogue;
    if (p->has_epilogue) {
        prepared->job.low = p->low;
        prepared->job.high = p->high;
    }
    prepared->may_need_repair = false;
    task->execute = execute;
    return prepared;
}

static bool suits_winograd(const wk_conv_job *job) {
    const wk_images *out = &job->out;
    const wk_window_axis *axes = job->window.axes;
    return job->in.depth == 1 && axes[WK_AXIS_D].taps == 1 && !axes[WK_AXIS_D].padding &&
           wk_has_three_adjacent_taps(&axes[WK_AXIS_H]) &&
           wk_has_three_adjacent_taps(&axes[WK_AXIS_W]) && job->groups == 1 &&
           wk_imin(job->in.channels, out->channels) >= MIN_WINOGRAD_CHANNELS &&
           wk_imin(out->height, out->width) > 1 &&
           job->batch * out->height * out->width >= MIN_WINOGRAD_PIXELS;
}

bool wk_cpu_prepare_convolve(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const struct wk_conv_kernels *kernels = wk_cpu_best_kernels()->conv;
    conv_task *prepared = start((const wk_conv_problem *)problem, task);
    wk_conv_job *job = &prepared->job;
    if (job->kind == WK_WINDOW_CORRELATE) {
        job->parts = ((const wk_conv_problem *)problem)->parts;
        job->has_constant_weight = false;
        return plan_pass(c, task, &prepared->main, kernels->correlate);
    }
    const int64_t max_outputs = job->is_channels_last ? 1 : MAX_DEPTHWISE_OUTPUTS;
    if (job->groups == job->in.channels && job->out.channels / job->groups <= max_outputs)
        return plan_pass(c, task, &prepared->main, kernels->depthwise);

    if (job->has_constant_weight) job->weight = problem->operands[WK_CONV_WEIGHT].data;
    if (!suits_winograd(job) || job->has_epilogue ||
        (job->weight && kernels->is_masked[dtype_of(task)](job)))
        return plan_pass(c, task, &prepared->main, kernels->im2col);
    prepared->may_need_repair = true;
    return plan_pass(c, task, &prepared->main, kernels->winograd) &&
           plan_pass(c, task, &prepared->repair, kernels->im2col);
}

bool wk_cpu_prepare_pool(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    conv_task *prepared = start((const wk_conv_problem *)problem, task);
    const struct wk_conv_kernels *kernels = wk_cpu_best_kernels()->conv;
    return plan_pass(c, task, &prepared->main,
                     prepared->job.kind == WK_WINDOW_FOLD ? kernels->fold : kernels->depthwise);
}
