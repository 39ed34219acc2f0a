/** Adding up overlapping channels-last windows. A work item is part of a row of the result, which
 *  stays in the L1 cache while each tap that reaches it is added. */
#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/epilogue.h"
#include "cpu/primitives.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { PART_ELEMENTS = 4096, FEW_CHANNELS = 4 };

static int64_t part_width(const wk_conv_job *job) {
    return wk_imax(PART_ELEMENTS / job->out.channels, 16);
}

/** The window whose tap lies at that position, or -1. */
static int64_t window_at(const wk_window_axis *axis, int64_t position, int64_t tap, int64_t count) {
    const int64_t distance = position - wk_position_of(axis, 0, tap);
    if (distance < 0 || distance % axis->stride) return -1;
    return distance / axis->stride < count ? distance / axis->stride : -1;
}

/** Adds pixels to others. Partial vectors would wait for the stores of their neighbours. */
static void add_pixels(T *out, int64_t out_step, const T *in, int64_t in_step, int64_t count,
                       int64_t channels) {
    const int64_t rest = channels % LANES, whole = channels - rest;
    for (int64_t i = 0; i < count; i++, out += out_step, in += in_step) {
        for (int64_t j = 0; j < whole; j += LANES) vstore(out + j, vload(out + j) + vload(in + j));
        if (rest > FEW_CHANNELS) {
            const vec sums = vload_first(out + whole, rest) + vload_first(in + whole, rest);
            vstore_first(out + whole, sums, rest);
            continue;
        }
        WK_UNROLL
        for (int64_t j = 0; j < FEW_CHANNELS; j++)
            if (j < rest) out[whole + j] += in[whole + j];
    }
}

/** Adds a row of windows to `width` pixels from `left` on. `in` is at the row's first tap. */
static void add_row(const wk_conv_job *job, T *out, const T *in, int64_t left, int64_t width) {
    const wk_window_axis *axis = &job->window.axes[WK_AXIS_W];
    const int64_t channels = job->out.channels, step = job->in.channels;
    for (int64_t tap = 0; tap < axis->taps; tap++, in += channels) {
        const int64_t start = wk_position_of(axis, 0, tap) - left;
        const wk_span inside = wk_steps_inside(start, axis->stride, job->in.width, width);
        if (inside.begin == inside.end) continue;
        add_pixels(out + (start + inside.begin * axis->stride) * channels, axis->stride * channels,
                   in + inside.begin * step, step, inside.end - inside.begin, channels);
    }
}

static void fold_part(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job *job = context;
    const wk_window_axis *axes = job->window.axes;
    const wk_images *in = &job->in, *out = &job->out;
    const int64_t most = part_width(job), parts = wk_divide_up(out->width, most);
    const int64_t row = item / parts, plane = row / out->height, left = item % parts * most;
    const int64_t width = wk_imin(most, out->width - left), count = width * out->channels;
    T *sums = (T *)out->data + (row * out->width + left) * out->channels;
    memset(sums, 0, (size_t)count * sizeof(T));
    for (int64_t i = 0; i < axes[WK_AXIS_D].taps; i++) {
        const int64_t z = window_at(&axes[WK_AXIS_D], plane % out->depth, i, in->depth);
        for (int64_t j = 0; z >= 0 && j < axes[WK_AXIS_H].taps; j++) {
            const int64_t y = window_at(&axes[WK_AXIS_H], row % out->height, j, in->height);
            if (y < 0) continue;
            const int64_t source = (plane / out->depth * in->depth + z) * in->height + y;
            const int64_t tap = (i * axes[WK_AXIS_H].taps + j) * axes[WK_AXIS_W].taps;
            add_row(job, sums,
                    (const T *)in->data + source * in->width * in->channels + tap * out->channels,
                    left, width);
        }
    }
    if (job->bias) add_pixels(sums, out->channels, job->bias, 0, width, out->channels);
    for (int64_t j = 0; job->has_epilogue && j < count; j += LANES) {
        const int64_t lanes = wk_imin(LANES, count - j);
        vstore_first(sums + j, with_epilogue(job, vload_first(sums + j, lanes), 0, lanes), lanes);
    }
}

static wk_conv_plan plan_fold(const wk_conv_job *job) {
    const int64_t rows = job->batch * wk_rows_in(&job->out);
    const double terms = (double)(job->batch * wk_pixels_in(&job->in) * job->in.channels);
    return (wk_conv_plan){.compute = {rows * wk_divide_up(job->out.width, part_width(job)),
                                      2 * terms * WK_NANOSECONDS_FOR_COST_1, 0, fold_part}};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->fold[WK_T_DTYPE] = plan_fold; }
