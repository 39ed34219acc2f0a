/** Choosing a method for convolution or pooling, and running its plan. */
#include "cpu/primitives.h"
#include "cpu/conv/kernels.h"
#include "tensor/shape.h"

enum {
    MAX_OUTPUTS_BY_CHANNEL = 3, // of one input channel; more are worth a matrix product
    MIN_WINOGRAD_CHANNELS = 16, // with fewer channels or pixels, the transforms outweigh the gain
    MIN_WINOGRAD_PIXELS = 24,
};

typedef struct {
    wk_window_job job;
    wk_dtype dtype;
    wk_storage *storages[4];
    int storage_count;
} call;

/** Passes NULL on. */
static void *data_of(call *k, const wk_tensor *tensor) {
    if (!tensor) return NULL;
    k->storages[k->storage_count++] = tensor->storage;
    return wk_tensor_data(tensor);
}

/** The tensor's own strides will not do: those of a dimension of size 1 may be anything. */
static wk_images images_of(call *k, const wk_tensor *tensor) {
    int64_t channels = tensor->sizes[1], height = tensor->sizes[2], width = tensor->sizes[3];
    int64_t column_stride = k->job.is_channels_last ? channels : 1;
    return (wk_images){.data = data_of(k, tensor),
                       .channels = channels,
                       .height = height,
                       .width = width,
                       .image_stride = channels * height * width,
                       .channel_stride = k->job.is_channels_last ? 1 : height * width,
                       .row_stride = width * column_stride,
                       .column_stride = column_stride};
}

static void describe(call *k, wk_window_fold fold, const wk_tensor *out, const wk_tensor *input,
                     const wk_window *window) {
    *k = (call){.job = {.products = &wk_cpu_best_kernels()->matmul->of[out->dtype],
                        .fold = fold,
                        .window = *window,
                        .batch = out->sizes[0],
                        .groups = input->sizes[1],
                        .is_channels_last = !wk_is_row_major(input) || !wk_is_row_major(out)},
                .dtype = out->dtype};
    k->job.in = images_of(k, input);
    k->job.out = images_of(k, out);
}

static bool run(wk_ctx *c, call *k, const wk_window_method *method) {
    wk_window_plan plan = method[k->dtype](&k->job);
    size_t bytes;
    if (__builtin_mul_overflow(plan.shared_elements, wk_item_size(k->dtype), &bytes))
        bytes = SIZE_MAX;
    k->job.shared = bytes ? wk_allocate_aligned(c, bytes) : NULL;
    if (bytes && !k->job.shared) return false;
    wk_schedule schedule = {.stages = {plan.stages[0], plan.stages[1], plan.stages[2]}};
    const size_t scratch_bytes = wk_schedule_stages(&schedule, c->threads);
    char *scratch = wk_allocate_aligned(c, scratch_bytes);
    if (scratch) {
        const wk_cpu_work work =
            wk_cpu_begin(c, schedule.nanoseconds, k->storages, k->storage_count);
        wk_run_stages(&schedule, &k->job, scratch);
        wk_cpu_end(work);
        wk_free_aligned(c->allocator, scratch, scratch_bytes);
    }
    if (bytes) wk_free_aligned(c->allocator, k->job.shared, bytes);
    return scratch != NULL;
}

static bool has_three_adjacent_taps(const wk_sweep *sweep) {
    return sweep->taps == 3 && sweep->stride == 1 && sweep->dilation == 1 && sweep->padding <= 2;
}

static bool suits_winograd(const wk_window_job *job) {
    const wk_images *out = &job->out;
    return has_three_adjacent_taps(&job->window.down) &&
           has_three_adjacent_taps(&job->window.across) && job->groups == 1 &&
           wk_imin(job->in.channels, out->channels) >= MIN_WINOGRAD_CHANNELS &&
           wk_imin(out->height, out->width) > 1 &&
           job->batch * out->height * out->width >= MIN_WINOGRAD_PIXELS;
}

static bool convolve(wk_ctx *c, wk_tensor *out, const wk_tensor *input, const wk_tensor *weight,
                     const wk_tensor *bias, const wk_window *window) {
    const struct wk_windows_kernels *kernels = wk_cpu_best_kernels()->windows;
    call k;
    describe(&k, WK_WEIGHTED_SUM, out, input, window);
    wk_window_job *job = &k.job;
    job->groups /= weight->sizes[1];
    job->weight = data_of(&k, weight);
    job->bias = data_of(&k, bias);

    int64_t most_outputs = job->is_channels_last ? 1 : MAX_OUTPUTS_BY_CHANNEL;
    if (job->groups == job->in.channels && job->out.channels / job->groups <= most_outputs)
        return run(c, &k, kernels->by_channel);
    if (suits_winograd(job) && !kernels->is_masked[k.dtype](job)) {
        if (!run(c, &k, kernels->winograd)) return false;
        if (!job->needs_repair) return true;
    }
    return run(c, &k, kernels->panels);
}

static bool greatest(wk_ctx *c, wk_tensor *out, wk_tensor *indices, const wk_tensor *input,
                     const wk_window *window) {
    call k;
    describe(&k, indices ? WK_GREATEST_AND_INDEX : WK_GREATEST, out, input, window);
    k.job.indices = data_of(&k, indices);
    return run(c, &k, wk_cpu_best_kernels()->windows->by_channel);
}

static bool sum(wk_ctx *c, wk_tensor *out, const wk_tensor *input, const wk_window *window) {
    call k;
    describe(&k, WK_PLAIN_SUM, out, input, window);
    return run(c, &k, wk_cpu_best_kernels()->windows->by_channel);
}

const struct wk_windows_primitives wk_cpu_windows = {convolve, greatest, sum};
