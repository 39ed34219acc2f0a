/** Convolution as a matrix product. The weights are its left factor, as they lie. The right one has
 *  a row for each channel and tap and a column for each output pixel, and exists only as one panel
 *  at a time, which is gathered straight from the image. */
#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/epilogue.h"
#include "cpu/matmul/kernels/block_product.h"
#include "simd/carry.h"

#include <math.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    PIXELS = BLOCK_COLUMNS,
    PITCH = PIXELS + LINE, // so that any piece of a row may end in a whole vector
    MAX_K = 192,
    MAX_CHANNELS = 44 * TILE_ROWS,
    ODD_PITCH = (MAX_CHANNELS + LINE - 1) / LINE * LINE,
    ENOUGH_ITEMS = 8,
    STEPS_TO_CARRY = 32,        // of k, after which sums move to the totals lest they drift
    MAX_ODD_PIXELS = LANES / 4, // past the last whole vector, that cost less as dot products
};

enum { ODD_TOTALS = MAX_CHANNELS * PITCH, TOTALS = ODD_TOTALS + LANES * ODD_PITCH };

typedef struct {
    T panel[MAX_K * PITCH];
    T sums[(MAX_CHANNELS + LANES) * PITCH];
    T odd_pixels[LANES * MAX_K], odd_sums[LANES * ODD_PITCH]; // both transposed
    T totals[]; // of `sums` and then of `odd_sums`, if there are that many steps
} workspace;

typedef struct {
    int64_t channels, k;    // of one group: its outputs, and the products in each
    int64_t pixels, panels; // of the whole batch
    int64_t channel_block, channel_blocks;
} blocking;

static blocking divide(const wk_conv_job *job) {
    blocking d = {.channels = job->out.channels / job->groups,
                  .k = job->in.channels / job->groups * wk_tap_count(&job->window),
                  .pixels = job->batch * wk_pixels_in(&job->out)};
    d.panels = wk_divide_up(d.pixels, PIXELS);
    int64_t most = d.panels * job->groups < ENOUGH_ITEMS ? MAX_CHANNELS / 2 : MAX_CHANNELS;
    d.channel_block = even_block(d.channels, most, TILE_ROWS);
    d.channel_blocks = wk_divide_up(d.channels, d.channel_block);
    return d;
}

WK_INLINE bool carries(const blocking *d) { return d->k > (int64_t)STEPS_TO_CARRY * MAX_K; }

/** Channels-last pixels are transposed as they are gathered, by squares. Where a group has too few
 *  channels for that, the whole input is first made planar, in shared memory. */
WK_INLINE bool needs_planes(const wk_conv_job *job) {
    return job->is_channels_last && job->in.channels > 1 && job->in.channels / job->groups < LANES;
}

WK_INLINE wk_images source_of(const wk_conv_job *job) {
    wk_images in = job->in;
    if (!needs_planes(job)) return in;
    in.data = job->shared;
    in.column_stride = 1;
    in.row_stride = wk_divide_up(in.width, LANES) * LANES;
    in.channel_stride = wk_rows_in(&in) * in.row_stride;
    in.image_stride = in.channels * in.channel_stride;
    return in;
}

static void make_row_planar(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job *job = context;
    const wk_images planar = source_of(job);
    T *target = (T *)planar.data + item / wk_rows_in(&planar) * planar.image_stride +
                item % wk_rows_in(&planar) * planar.row_stride;
    wk_matrix row =
        matrix_of((const T *)job->in.data + item * job->in.row_stride, 1, planar.channels);
    job->products->pack(target, planar.channel_stride, &row, planar.channels, planar.width);
}

/** Those of a panel's pixels that lie in one row of the output. */
typedef struct {
    int64_t image, z, y, x, length;
} run;

static int64_t find_runs(run *runs, const wk_images *out, int64_t first, int64_t pixels) {
    int64_t row = first / out->width, count = 0;
    for (run at = {row / wk_rows_in(out), row % wk_rows_in(out) / out->height, row % out->height,
                   first % out->width, 0};
         pixels; count++) {
        at.length = wk_imin(out->width - at.x, pixels);
        runs[count] = at;
        pixels -= at.length;
        at.x = 0;
        if (++at.y < out->height) continue;
        at.y = 0;
        if (++at.z == out->depth) at = (run){.image = at.image + 1};
    }
    return count;
}

WK_INLINE void clear_columns(T *target, int64_t pitch, int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES)
        for (int64_t i = 0; i < rows; i++) vstore(target + i * pitch + j, splat(0));
}

/** A wk_panel_packer, with short cuts for the usual strides. */
WK_INLINE void gather_columns(const wk_conv_job *job, T *target, int64_t pitch, wk_matrix source,
                              int64_t rows, int64_t columns) {
    const int64_t step = source.column_stride, stride = source.row_stride;
    if (step > 2) {
        job->products->pack(target, pitch, &source, rows, columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += LANES) {
        const T *from = (const T *)source.data + j * step;
        const int64_t span = (wk_imin(columns - j, LANES) - 1) * step + 1;
        if (step == 1)
            for (int64_t i = 0; i < rows; i++)
                vstore(target + i * pitch + j, vload_first(from + i * stride, span));
        else if (span <= LANES)
            for (int64_t i = 0; i < rows; i++)
                vstore(target + i * pitch + j,
                       vevens(vload_first(from + i * stride, span), splat(0)));
        else
            for (int64_t i = 0; i < rows; i++)
                vstore(target + i * pitch + j,
                       vevens(vload(from + i * stride),
                              vload_first(from + i * stride + LANES, span - LANES)));
    }
}

/** Gathers what one tap reads of several channels. Each piece may spill into the next one's place,
 *  so they go from left to right. */
WK_INLINE void gather_tap(const wk_conv_job *job, T *target, int64_t pitch, wk_images in,
                          int64_t channel, int64_t channels, const int64_t *tap, const run *runs,
                          int64_t run_count) {
    const T *planes = (const T *)in.data + channel * in.channel_stride;
    const int64_t tap_z = tap[WK_AXIS_D], tap_y = tap[WK_AXIS_H], tap_x = tap[WK_AXIS_W];
    const wk_window_axis d_axis = job->window.axes[WK_AXIS_D], h_axis = job->window.axes[WK_AXIS_H],
                         w_axis = job->window.axes[WK_AXIS_W];
    for (const run *r = runs; r < runs + run_count; target += r->length, r++) {
        int64_t y = wk_position_of(&h_axis, r->y, tap_y), x = wk_position_of(&w_axis, r->x, tap_x);
        const int64_t z = wk_position_of(&d_axis, r->z, tap_z);
        wk_span inside = {0, 0};
        if ((uint64_t)z < (uint64_t)in.depth && (uint64_t)y < (uint64_t)in.height)
            inside = wk_steps_inside(x, w_axis.stride, r->length, in.width);
        clear_columns(target, pitch, channels, inside.begin);
        if (inside.begin < inside.end) {
            const T *first = planes + r->image * in.image_stride +
                             (z * in.height + y) * in.row_stride +
                             (x + inside.begin * w_axis.stride) * in.column_stride;
            gather_columns(job, target + inside.begin, pitch,
                           matrix_of(first, in.channel_stride, w_axis.stride * in.column_stride),
                           channels, inside.end - inside.begin);
        }
        clear_columns(target + inside.end, pitch, channels, r->length - inside.end);
    }
}

/** Rows `first` to first + depth - 1 of the right factors, those of all groups counted together. */
static void gather_panel(const wk_conv_job *job, T *panel, int64_t first, int64_t depth,
                         const run *runs, int64_t run_count) {
    const int64_t taps = wk_tap_count(&job->window), whole = depth / taps, rest = depth % taps;
    const wk_window_axis *axes = job->window.axes;
    const wk_images in = source_of(job);
    int64_t tap[WK_SPATIAL_AXES], channel = first;
    for (int a = WK_AXIS_W; a >= 0; channel /= axes[a--].taps) tap[a] = channel % axes[a].taps;
    for (int64_t row = 0; row < wk_imin(taps, depth); row++) {
        gather_tap(job, panel + row * PITCH, taps * PITCH, in, channel, whole + (row < rest), tap,
                   runs, run_count);
        int a = WK_AXIS_W;
        for (; a >= 0 && ++tap[a] == axes[a].taps; a--) tap[a] = 0;
        channel += a < 0;
    }
}

static void store_planes(const wk_images *out, const T *sums, const T *bias, int64_t first_channel,
                         int64_t channels, int64_t first_pixel, int64_t pixels) {
    const int64_t plane = out->channel_stride;
    for (int64_t done = 0, length; done < pixels; done += length) {
        int64_t image = (first_pixel + done) / plane, pixel = (first_pixel + done) % plane;
        T *target = (T *)out->data + image * out->image_stride + first_channel * plane + pixel;
        length = wk_imin(plane - pixel, pixels - done);
        for (int64_t i = 0; i < channels; i++)
            for (int64_t j = 0; j < length; j += LANES)
                vstore_first(target + i * plane + j,
                             vload(sums + i * PITCH + done + j) + (bias ? bias[i] : 0),
                             wk_imin(LANES, length - j));
    }
}

static void store_pixels(const wk_conv_job *job, const T *sums, const T *bias,
                         int64_t first_channel, int64_t channels, int64_t first_pixel,
                         int64_t pixels) {
    const wk_images *out = &job->out;
    const int64_t first = first_pixel * out->channels + first_channel;
    for (int64_t i = 0; i < channels; i += LANES) {
        int64_t count = wk_imin(LANES, channels - i);
        vec shift = bias ? vload_first(bias + i, count) : splat(0);
        for (int64_t j = 0; j < pixels; j += LANES) {
            vec lines[LANES];
            WK_UNROLL
            for (int k = 0; k < LANES; k++) lines[k] = vload(sums + (i + k) * PITCH + j);
            vtranspose_square(lines);
            for (int64_t k = 0; k < wk_imin(LANES, pixels - j); k++) {
                const int64_t at = first + (j + k) * out->channels + i;
                vstore_first((T *)out->data + at, with_epilogue(job, lines[k] + shift, at, count),
                             count);
            }
        }
    }
}

/** Where a block will be stored, or would be if it lay in one image. */
WK_INLINE wk_runs outputs_ahead(const wk_conv_job *job, int64_t first_channel, int64_t channels,
                                int64_t first_pixel, int64_t pixels) {
    const wk_images *out = &job->out;
    if (job->is_channels_last)
        return rows_ahead(out->data, first_pixel * out->channels + first_channel, pixels, channels,
                          out->channels);
    const int64_t plane = out->channel_stride;
    const int64_t first = first_pixel / plane * out->image_stride + first_pixel % plane;
    return rows_ahead(out->data, first + first_channel * plane, channels, pixels, plane);
}

/** Adds a block of k to the sums of a panel's last few pixels. */
static void multiply_odd_pixels(const wk_conv_job *job, workspace *w, int64_t first, int64_t count,
                                const wk_block_product *rest) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < rest->k; k++)
            w->odd_pixels[i * MAX_K + k] = w->panel[k * PITCH + first + i];
    const wk_block_product odd =
        block_product(matrix_of(w->odd_sums, ODD_PITCH, 1), rest->c.data != NULL,
                      matrix_of(w->odd_pixels, MAX_K, 1),
                      matrix_of(rest->a.data, 1, rest->a.row_stride), count, rest->m, rest->k);
    job->products->dots(&odd);
}

static void carry(T *totals, T *sums, int64_t rows, int64_t columns, int64_t pitch, bool is_first) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t at = i * pitch; at < i * pitch + columns; at += LANES) {
            vec total = is_first ? splat(0) : vload(totals + at), part = vload(sums + at);
            vcarry(&total, &part);
            vstore(totals + at, total);
            vstore(sums + at, part);
        }
}

/** Fills the sums of some channels, which start at `first_channel`, for a panel of pixels. */
static void sum_block(const wk_conv_job *job, const blocking *d, workspace *w,
                      int64_t first_channel, int64_t channels, int64_t first_pixel,
                      int64_t pixels) {
    const T *weights = (const T *)job->weight + first_channel * d->k;
    const int64_t first_row = first_channel / d->channels * d->k;
    run runs[PIXELS];
    const int64_t run_count = find_runs(runs, &job->out, first_pixel, pixels);
    const int64_t k_block = even_block(d->k, MAX_K, LANES);
    const int64_t odd =
        pixels % LANES <= MAX_ODD_PIXELS && k_block > MAX_K / 2 ? pixels % LANES : 0;
    for (int64_t k = 0, step = 1; k < d->k; k += k_block, step++) {
        const int64_t depth = wk_imin(k_block, d->k - k);
        const bool is_last = k + depth == d->k;
        // Lanes past the last pixel are multiplied too, and stale ones might be slow subnormals.
        if (pixels % LANES > odd) clear_columns(w->panel + pixels, PITCH, depth, 1);
        gather_panel(job, w->panel, first_row + k, depth, runs, run_count);
        const wk_block_product product =
            block_product(matrix_of(w->sums, PITCH, 1), k > 0, matrix_of(weights + k, d->k, 1),
                          matrix_of(w->panel, PITCH, 1), channels, pixels - odd, depth);
        multiply_block(job->products, product,
                       is_last ? outputs_ahead(job, first_channel, channels, first_pixel, pixels)
                               : (wk_runs){0});
        if (odd) multiply_odd_pixels(job, w, pixels - odd, odd, &product);
        if (carries(d) && (step % STEPS_TO_CARRY == 0 || is_last)) {
            const bool is_first = step == STEPS_TO_CARRY;
            carry(w->totals, w->sums, channels, pixels - odd, PITCH, is_first);
            carry(w->totals + ODD_TOTALS, w->odd_sums, odd, channels, ODD_PITCH, is_first);
        }
    }
    const T *odd_sums = carries(d) ? w->totals + ODD_TOTALS : w->odd_sums;
    if (carries(d)) memcpy(w->sums, w->totals, (size_t)(channels * PITCH) * sizeof(T));
    for (int64_t i = 0; i < odd; i++)
        for (int64_t j = 0; j < channels; j++)
            w->sums[j * PITCH + pixels - odd + i] = odd_sums[i * ODD_PITCH + j];
}

WK_INLINE T *result_at(const wk_images *out, int64_t channel, int64_t pixel) {
    const int64_t plane = wk_pixels_in(out);
    return (T *)out->data + pixel / plane * out->image_stride + channel * out->channel_stride +
           pixel % plane * out->column_stride;
}

/** One sum, without the taps that lie in the padding. */
static T sum_inside(const wk_conv_job *job, const T *weights, int64_t group, int64_t pixel) {
    const wk_images *in = &job->in, *out = &job->out;
    const wk_window_axis *axes = job->window.axes;
    const int64_t inputs = in->channels / job->groups, row = pixel / out->width;
    const int64_t z = row / out->height % out->depth, y = row % out->height, x = pixel % out->width;
    const T *image = (const T *)in->data + row / wk_rows_in(out) * in->image_stride;
    const wk_span planes = wk_taps_inside(&axes[WK_AXIS_D], z, in->depth);
    const wk_span rows = wk_taps_inside(&axes[WK_AXIS_H], y, in->height);
    const wk_span columns = wk_taps_inside(&axes[WK_AXIS_W], x, in->width);
    double sum = 0;
    for (int64_t i = 0; i < inputs && !isnan(sum); i++)
        for (int64_t a = planes.begin; a < planes.end; a++)
            for (int64_t b = rows.begin; b < rows.end; b++) {
                const int64_t at = wk_position_of(&axes[WK_AXIS_D], z, a) * in->height +
                                   wk_position_of(&axes[WK_AXIS_H], y, b);
                const T *pixels =
                    image + (group * inputs + i) * in->channel_stride + at * in->row_stride;
                const T *taps =
                    weights + ((i * axes[WK_AXIS_D].taps + a) * axes[WK_AXIS_H].taps + b) *
                                  axes[WK_AXIS_W].taps;
                for (int64_t t = columns.begin; t < columns.end; t++)
                    sum += (double)taps[t] *
                           pixels[wk_position_of(&axes[WK_AXIS_W], x, t) * in->column_stride];
            }
    return (T)sum;
}

static bool are_finite(const T *elements, int64_t count) {
    vec zeros = splat(0);
    for (int64_t i = 0; i < count; i += LANES)
        zeros += vload_first(elements + i, wk_imin(LANES, count - i)) * 0;
    return !vany(visnan(zeros));
}

/** A panel holds zeros for the padding, and a weight that is not finite makes NaN of those. Such a
 *  weight leaves none of its channel's sums finite, so the first sum tells. */
static void exclude_padding(const wk_conv_job *job, const blocking *d, T *sums,
                            int64_t first_channel, int64_t channels, int64_t first_pixel,
                            int64_t pixels) {
    for (int64_t i = 0; i < channels; i++) {
        const T *weights = (const T *)job->weight + (first_channel + i) * d->k;
        if (isfinite(sums[i * PITCH]) || are_finite(weights, d->k)) continue;
        for (int64_t j = 0; j < pixels; j++)
            if (isnan(sums[i * PITCH + j]))
                sums[i * PITCH + j] =
                    sum_inside(job, weights, first_channel / d->channels, first_pixel + j);
    }
}

/** From the first of these channels that has a NaN in the panel, to the last. */
static wk_span channels_to_repair(const wk_images *out, wk_span all, int64_t first_pixel,
                                  int64_t pixels) {
    wk_span found = {all.end, all.begin};
    for (int64_t j = 0; j < pixels; j++) {
        const T *results = result_at(out, 0, first_pixel + j);
        for (int64_t i = all.begin; i < all.end; i++)
            if (isnan(results[i * out->channel_stride]))
                found = (wk_span){wk_imin(found.begin, i), wk_imax(found.end, i + 1)};
    }
    return found.begin < found.end ? found : (wk_span){0, 0};
}

static void store_repairs(const wk_conv_job *job, const T *sums, const T *bias,
                          int64_t first_channel, int64_t channels, int64_t first_pixel,
                          int64_t pixels) {
    const wk_images *out = &job->out;
    for (int64_t j = 0; j < pixels; j++) {
        T *result = result_at(out, first_channel, first_pixel + j);
        for (int64_t i = 0; i < channels; i++, result += out->channel_stride) {
            if (!isnan(*result)) continue;
            const vec sum = splat(sums[i * PITCH + j] + (bias ? bias[i] : 0));
            *result = with_epilogue(job, sum, result - (T *)out->data, 1)[0];
        }
    }
}

static void convolve_block(void *context, int64_t item, void *scratch) {
    const wk_conv_job *job = context;
    workspace *w = scratch;
    const blocking d = divide(job);
    const int64_t first_pixel = item % d.panels * PIXELS, block = item / d.panels;
    const int64_t pixels = wk_imin(PIXELS, d.pixels - first_pixel);
    const int64_t group_start = block / d.channel_blocks * d.channels;
    wk_span span = {group_start + block % d.channel_blocks * d.channel_block, 0};
    span.end = wk_imin(span.begin + d.channel_block, group_start + d.channels);
    const bool repairs = atomic_load_explicit(&job->needs_repair, memory_order_relaxed);
    if (repairs) span = channels_to_repair(&job->out, span, first_pixel, pixels);
    const int64_t first_channel = span.begin, channels = span.end - span.begin;
    if (!channels) return;

    sum_block(job, &d, w, first_channel, channels, first_pixel, pixels);
    exclude_padding(job, &d, w->sums, first_channel, channels, first_pixel, pixels);
    const T *bias = job->bias ? (const T *)job->bias + first_channel : NULL;
    if (repairs)
        store_repairs(job, w->sums, bias, first_channel, channels, first_pixel, pixels);
    else if (job->is_channels_last)
        store_pixels(job, w->sums, bias, first_channel, channels, first_pixel, pixels);
    else
        store_planes(&job->out, w->sums, bias, first_channel, channels, first_pixel, pixels);
}

static wk_conv_plan plan(const wk_conv_job *job) {
    const blocking d = divide(job);
    double products = (double)d.pixels * (double)d.k * (double)job->groups *
                      (double)(d.channels + TILE_ROWS); // gathering costs about one more tile
    const int64_t planar = needs_planes(job) ? job->batch * source_of(job).image_stride : 0;
    const double nanoseconds_for_an_element = 0.25;
    return (wk_conv_plan){
        .copy_input = {planar ? job->batch * wk_rows_in(&job->in) : 0,
                       (double)planar * nanoseconds_for_an_element, 0, make_row_planar},
        .compute = {job->groups * d.channel_blocks * d.panels, products * NANOSECONDS_FOR_A_PRODUCT,
                    sizeof(workspace) + (carries(&d) ? TOTALS * sizeof(T) : 0), convolve_block},
        .shared_elements = planar};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->im2col[WK_T_DTYPE] = plan; }
