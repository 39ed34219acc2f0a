/** Channels-last depthwise convolution by the usual filters, whose weights are finite. Neighbouring
 *  outputs share each pixel that is loaded, and the padding is read as zeros, so the edges run as
 *  fast as the middle. */
#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/epilogue.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    PIXELS = 7, // which divides the widths that 224 halves to
    MAX_TAPS = 7,
    MAX_SPAN = 2 * (PIXELS - 1) + MAX_TAPS,
};

/** Some neighbouring outputs of one row. */
typedef struct {
    const T *pixels[MAX_TAPS][MAX_SPAN]; // that they read, in each row that lies in the image
    const T *weights;                    // of the first such row
    int64_t rows, count, out;
} group;

WK_INLINE void convolve_channels(const wk_conv_job *job, const group *g, int64_t channel, int taps,
                                 int stride) {
    const int64_t channels = job->in.channels, pitch = wk_divide_up(channels, LANES) * LANES;
    vec sums[PIXELS];
    const vec bias = job->bias ? vload((const T *)job->bias + channel) : splat(0);
    WK_UNROLL
    for (int i = 0; i < PIXELS; i++) sums[i] = bias;
    const T *row_weights = g->weights + channel;
    for (int64_t row = 0; row < g->rows; row++) {
        vec weights[MAX_TAPS];
        WK_UNROLL
        for (int t = 0; t < taps; t++, row_weights += pitch) weights[t] = vload(row_weights);
        WK_UNROLL
        for (int j = 0; j < (PIXELS - 1) * stride + taps; j++) {
            const vec x = vload(g->pixels[row][j] + channel);
            WK_UNROLL
            for (int t = 0; t < taps; t++)
                if (j >= t && (j - t) % stride == 0 && (j - t) / stride < PIXELS)
                    sums[(j - t) / stride] = vmultiply_add(x, weights[t], sums[(j - t) / stride]);
        }
    }
    WK_UNROLL
    for (int i = 0; i < PIXELS; i++) {
        const int64_t at = g->out + i * channels + channel;
        if (i < g->count) vstore((T *)job->out.data + at, with_epilogue(job, sums[i], at, LANES));
    }
}

/** The channels past the last whole vector. */
static WK_NOINLINE void convolve_last_channels(const wk_conv_job *job, const group *g,
                                               int64_t channel) {
    const wk_window_axis *axis = &job->window.axes[WK_AXIS_W];
    const int64_t channels = job->in.channels, lanes = channels - channel;
    for (int64_t i = 0; i < g->count; i++) {
        vec sum = job->bias ? vload_first((const T *)job->bias + channel, lanes) : splat(0);
        const T *weights = g->weights + channel;
        for (int64_t row = 0; row < g->rows; row++)
            for (int64_t t = 0; t < axis->taps; t++, weights += channel + LANES)
                sum = vmultiply_add(
                    vload_first(g->pixels[row][i * axis->stride + t] + channel, lanes),
                    vload(weights), sum);
        const int64_t at = g->out + i * channels + channel;
        vstore_first((T *)job->out.data + at, with_epilogue(job, sum, at, lanes), lanes);
    }
}

WK_INLINE void convolve_row(const void *context, int64_t item, T *zeros, int taps, int stride) {
    const wk_conv_job job = *(const wk_conv_job *)context; // which no store can change
    const wk_window_axis *h_axis = &job.window.axes[WK_AXIS_H],
                         *w_axis = &job.window.axes[WK_AXIS_W];
    const int64_t channels = job.in.channels, y = item % job.out.height;
    const wk_span rows = wk_taps_inside(h_axis, y, job.in.height);
    const T *image = (const T *)job.in.data + item / job.out.height * job.in.image_stride;
    memset(zeros, 0, (size_t)channels * sizeof(T));
    group g;
    g.rows = rows.end - rows.begin;
    g.weights = (const T *)job.packed + rows.begin * taps * wk_divide_up(channels, LANES) * LANES;
    const T *starts[MAX_TAPS];
    for (int64_t row = 0; row < g.rows; row++) {
        const int64_t at = wk_position_of(h_axis, y, rows.begin + row);
        starts[row] = image + (job.ring_rows ? at % job.ring_rows : at) * job.in.row_stride;
    }
    for (int64_t x = 0; x < job.out.width; x += PIXELS) {
        g.count = wk_imin(PIXELS, job.out.width - x);
        g.out = item * job.out.row_stride + x * channels;
        const int64_t left = wk_position_of(w_axis, x, 0);
        for (int64_t row = 0; row < g.rows; row++) {
            for (int64_t j = 0; j < (PIXELS - 1) * stride + taps; j++)
                g.pixels[row][j] = (uint64_t)(left + j) < (uint64_t)job.in.width
                                       ? starts[row] + (left + j) * channels
                                       : zeros;
        }
        int64_t channel = 0;
        for (; channel + LANES <= channels; channel += LANES)
            convolve_channels(&job, &g, channel, taps, stride);
        if (channel < channels) convolve_last_channels(context, &g, channel);
    }
}

static void by_3(void *job, int64_t item, void *zeros) { convolve_row(job, item, zeros, 3, 1); }
static void by_5(void *job, int64_t item, void *zeros) { convolve_row(job, item, zeros, 5, 1); }
static void by_7(void *job, int64_t item, void *zeros) { convolve_row(job, item, zeros, 7, 1); }
static void halving_by_3(void *job, int64_t item, void *zeros) {
    convolve_row(job, item, zeros, 3, 2);
}
static void halving_by_5(void *job, int64_t item, void *zeros) {
    convolve_row(job, item, zeros, 5, 2);
}

static void slide(wk_conv_job *job, wk_stage *compute) {
    static void (*const FUNCTIONS[2][MAX_TAPS + 1])(void *, int64_t, void *) = {
        {[3] = by_3, [5] = by_5, [7] = by_7}, {[3] = halving_by_3, [5] = halving_by_5}};
    const wk_window_axis *axes = job->window.axes, *w_axis = &axes[WK_AXIS_W];
    if (job->in.depth > 1 || job->out.depth > 1 || axes[WK_AXIS_D].taps > 1 ||
        axes[WK_AXIS_D].padding || wk_imax(axes[WK_AXIS_H].taps, w_axis->taps) > MAX_TAPS ||
        w_axis->stride > 2 || w_axis->dilation > 1 || !FUNCTIONS[w_axis->stride - 1][w_axis->taps])
        return;
    job->slide_row = compute->run = FUNCTIONS[w_axis->stride - 1][w_axis->taps];
    compute->scratch_bytes = (size_t)job->in.channels * sizeof(T);
    compute->nanoseconds /= 4;
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->slide = slide; }
