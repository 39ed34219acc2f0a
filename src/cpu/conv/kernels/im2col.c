/** Convolution as a matrix product. The weights are its left factor, as they lie. The right one has
 *  a row for each channel and tap and a column for each output pixel, and exists only as one panel
 *  at a time, which is gathered straight from the image. */
#include "cpu/conv/kernels.h"
#include "cpu/matmul/kernels/block_product.h"
#include "simd/carry.h"

#include <math.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    PIXELS = BLOCK_COLUMNS,
    PITCH = PIXELS + LINE, // so that any piece of a row may end in a whole vector
    MAX_DEPTH = 192,
    MAX_CHANNELS = 44 * TILE_ROWS,
    ODD_PITCH = (MAX_CHANNELS + LINE - 1) / LINE * LINE,
    ENOUGH_TASKS = 8,
    STEPS_TO_CARRY = 32,        // of depth, after which sums move to the totals lest they drift
    MAX_ODD_PIXELS = LANES / 4, // past the last whole vector, that cost less as dot products
};

enum { ODD_TOTALS = MAX_CHANNELS * PITCH, TOTALS = ODD_TOTALS + LANES * ODD_PITCH };

typedef struct {
    T panel[MAX_DEPTH * PITCH];
    T sums[(MAX_CHANNELS + LANES) * PITCH];
    T odd_pixels[LANES * MAX_DEPTH], odd_sums[LANES * ODD_PITCH]; // both transposed
    T totals[]; // of `sums` and then of `odd_sums`, if there are that many steps
} workspace;

typedef struct {
    int64_t channels, depth; // of one group: its outputs, and the products in each
    int64_t pixels, panels;  // of the whole batch
    int64_t channel_block, channel_blocks;
} division;

static division divide(const wk_window_job *job) {
    division d = {.channels = job->out.channels / job->groups,
                  .depth = job->in.channels / job->groups * wk_tap_count(&job->window),
                  .pixels = job->batch * job->out.height * job->out.width};
    d.panels = wk_divide_up(d.pixels, PIXELS);
    int64_t most = d.panels * job->groups < ENOUGH_TASKS ? MAX_CHANNELS / 2 : MAX_CHANNELS;
    d.channel_block = even_block(d.channels, most, TILE_ROWS);
    d.channel_blocks = wk_divide_up(d.channels, d.channel_block);
    return d;
}

WK_INLINE bool carries(const division *d) { return d->depth > (int64_t)STEPS_TO_CARRY * MAX_DEPTH; }

/** Channels-last pixels are transposed as they are gathered, by squares. Where a group has too few
 *  channels for that, the whole input is first made planar, in shared memory. */
WK_INLINE bool needs_planes(const wk_window_job *job) {
    return job->is_channels_last && job->in.channels > 1 && job->in.channels / job->groups < LANES;
}

WK_INLINE wk_images source_of(const wk_window_job *job) {
    wk_images in = job->in;
    if (!needs_planes(job)) return in;
    in.data = job->shared;
    in.column_stride = 1;
    in.row_stride = wk_divide_up(in.width, LANES) * LANES;
    in.channel_stride = in.height * in.row_stride;
    in.image_stride = in.channels * in.channel_stride;
    return in;
}

static void make_row_planar(void *context, int64_t task, WK_UNUSED void *scratch) {
    const wk_window_job *job = context;
    const wk_images planar = source_of(job);
    T *target = (T *)planar.data + task / planar.height * planar.image_stride +
                task % planar.height * planar.row_stride;
    wk_matrix row =
        matrix_of((const T *)job->in.data + task * job->in.row_stride, 1, planar.channels);
    job->products->pack(target, planar.channel_stride, &row, planar.channels, planar.width);
}

/** Those of a panel's pixels that lie in one row of the output. */
typedef struct {
    int64_t image, y, x, length;
} run;

static int64_t find_runs(run *runs, const wk_images *out, int64_t first, int64_t pixels) {
    int64_t row = first / out->width, count = 0;
    for (run at = {row / out->height, row % out->height, first % out->width, 0}; pixels; count++) {
        at.length = wk_imin(out->width - at.x, pixels);
        runs[count] = at;
        pixels -= at.length;
        at.x = 0;
        if (++at.y == out->height) at = (run){.image = at.image + 1};
    }
    return count;
}

WK_INLINE void clear_columns(T *target, int64_t pitch, int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES)
        for (int64_t i = 0; i < rows; i++) vstore(target + i * pitch + j, splat(0));
}

/** A wk_panel_packer, with short cuts for the usual strides. */
WK_INLINE void gather_columns(const wk_window_job *job, T *target, int64_t pitch, wk_matrix source,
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
WK_INLINE void gather_tap(const wk_window_job *job, T *target, int64_t pitch, wk_images in,
                          int64_t channel, int64_t channels, int64_t tap_y, int64_t tap_x,
                          const run *runs, int64_t run_count) {
    const T *planes = (const T *)in.data + channel * in.channel_stride;
    const wk_sweep down = job->window.down, across = job->window.across;
    for (const run *r = runs; r < runs + run_count; target += r->length, r++) {
        int64_t y = wk_position_of(&down, r->y, tap_y), x = wk_position_of(&across, r->x, tap_x);
        wk_span inside = {0, 0};
        if (y >= 0 && y < in.height)
            inside = wk_steps_inside(x, across.stride, r->length, in.width);
        clear_columns(target, pitch, channels, inside.begin);
        if (inside.begin < inside.end) {
            const T *first = planes + r->image * in.image_stride + y * in.row_stride +
                             (x + inside.begin * across.stride) * in.column_stride;
            gather_columns(job, target + inside.begin, pitch,
                           matrix_of(first, in.channel_stride, across.stride * in.column_stride),
                           channels, inside.end - inside.begin);
        }
        clear_columns(target + inside.end, pitch, channels, r->length - inside.end);
    }
}

/** Rows `first` to first + depth - 1 of the right factors, those of all groups counted together. */
static void gather_panel(const wk_window_job *job, T *panel, int64_t first, int64_t depth,
                         const run *runs, int64_t run_count) {
    const int64_t taps = wk_tap_count(&job->window), width = job->window.across.taps;
    const wk_images in = source_of(job);
    const int64_t whole = depth / taps, rest = depth % taps;
    int64_t channel = first / taps, tap_y = first % taps / width, tap_x = first % width;
    for (int64_t row = 0; row < wk_imin(taps, depth); row++) {
        gather_tap(job, panel + row * PITCH, taps * PITCH, in, channel, whole + (row < rest), tap_y,
                   tap_x, runs, run_count);
        if (++tap_x < width) continue;
        tap_x = 0;
        if (++tap_y < job->window.down.taps) continue;
        tap_y = 0;
        channel++;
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

static void store_pixels(const wk_images *out, const T *sums, const T *bias, int64_t first_channel,
                         int64_t channels, int64_t first_pixel, int64_t pixels) {
    T *target = (T *)out->data + first_pixel * out->channels + first_channel;
    for (int64_t i = 0; i < channels; i += LANES) {
        int64_t count = wk_imin(LANES, channels - i);
        vec shift = bias ? vload_first(bias + i, count) : splat(0);
        for (int64_t j = 0; j < pixels; j += LANES) {
            vec lines[LANES];
            WK_UNROLL
            for (int k = 0; k < LANES; k++) lines[k] = vload(sums + (i + k) * PITCH + j);
            vtranspose_square(lines);
            for (int64_t k = 0; k < wk_imin(LANES, pixels - j); k++)
                vstore_first(target + (j + k) * out->channels + i, lines[k] + shift, count);
        }
    }
}

/** Where a block will be stored, or would be if it lay in one image. */
WK_INLINE wk_runs outputs_ahead(const wk_window_job *job, int64_t first_channel, int64_t channels,
                                int64_t first_pixel, int64_t pixels) {
    const wk_images *out = &job->out;
    if (job->is_channels_last)
        return rows_ahead(out->data, first_pixel * out->channels + first_channel, pixels, channels,
                          out->channels);
    const int64_t plane = out->channel_stride;
    const int64_t first = first_pixel / plane * out->image_stride + first_pixel % plane;
    return rows_ahead(out->data, first + first_channel * plane, channels, pixels, plane);
}

/** Adds a step of depth to the sums of a panel's last few pixels. */
static void multiply_odd_pixels(const wk_window_job *job, workspace *w, int64_t first,
                                int64_t count, const wk_block_product *rest) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < rest->k; k++)
            w->odd_pixels[i * MAX_DEPTH + k] = w->panel[k * PITCH + first + i];
    const wk_block_product odd =
        block_product(matrix_of(w->odd_sums, ODD_PITCH, 1), rest->c.data != NULL,
                      matrix_of(w->odd_pixels, MAX_DEPTH, 1),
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
static void sum_block(const wk_window_job *job, const division *d, workspace *w,
                      int64_t first_channel, int64_t channels, int64_t first_pixel,
                      int64_t pixels) {
    const T *weights = (const T *)job->weight + first_channel * d->depth;
    const int64_t first_row = first_channel / d->channels * d->depth;
    run runs[PIXELS];
    const int64_t run_count = find_runs(runs, &job->out, first_pixel, pixels);
    const int64_t depth_block = even_block(d->depth, MAX_DEPTH, LANES);
    const int64_t odd =
        pixels % LANES <= MAX_ODD_PIXELS && depth_block > MAX_DEPTH / 2 ? pixels % LANES : 0;
    for (int64_t k = 0, step = 1; k < d->depth; k += depth_block, step++) {
        const int64_t depth = wk_imin(depth_block, d->depth - k);
        const bool is_last = k + depth == d->depth;
        // Lanes past the last pixel are multiplied too, and stale ones might be slow subnormals.
        if (pixels % LANES > odd) clear_columns(w->panel + pixels, PITCH, depth, 1);
        gather_panel(job, w->panel, first_row + k, depth, runs, run_count);
        const wk_block_product product =
            block_product(matrix_of(w->sums, PITCH, 1), k > 0, matrix_of(weights + k, d->depth, 1),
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
    const int64_t plane = out->height * out->width;
    return (T *)out->data + pixel / plane * out->image_stride + channel * out->channel_stride +
           pixel % plane * out->column_stride;
}

/** One sum, without the taps that lie in the padding. */
static T sum_inside(const wk_window_job *job, const T *weights, int64_t group, int64_t pixel) {
    const wk_images *in = &job->in, *out = &job->out;
    const wk_sweep *down = &job->window.down, *across = &job->window.across;
    const int64_t inputs = in->channels / job->groups;
    const int64_t y = pixel / out->width % out->height, x = pixel % out->width;
    const wk_span rows = wk_taps_inside(down, y, in->height);
    const wk_span columns = wk_taps_inside(across, x, in->width);
    const T *image = (const T *)in->data + pixel / out->width / out->height * in->image_stride;
    double sum = 0;
    for (int64_t i = 0; i < inputs && !isnan(sum); i++)
        for (int64_t row = rows.begin; row < rows.end; row++)
            for (int64_t column = columns.begin; column < columns.end; column++)
                sum += (double)weights[(i * down->taps + row) * across->taps + column] *
                       image[(group * inputs + i) * in->channel_stride +
                             wk_position_of(down, y, row) * in->row_stride +
                             wk_position_of(across, x, column) * in->column_stride];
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
static void exclude_padding(const wk_window_job *job, const division *d, T *sums,
                            int64_t first_channel, int64_t channels, int64_t first_pixel,
                            int64_t pixels) {
    for (int64_t i = 0; i < channels; i++) {
        const T *weights = (const T *)job->weight + (first_channel + i) * d->depth;
        if (isfinite(sums[i * PITCH]) || are_finite(weights, d->depth)) continue;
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

static void store_repairs(const wk_images *out, const T *sums, const T *bias, int64_t first_channel,
                          int64_t channels, int64_t first_pixel, int64_t pixels) {
    for (int64_t j = 0; j < pixels; j++) {
        T *result = result_at(out, first_channel, first_pixel + j);
        for (int64_t i = 0; i < channels; i++)
            if (isnan(result[i * out->channel_stride]))
                result[i * out->channel_stride] = sums[i * PITCH + j] + (bias ? bias[i] : 0);
    }
}

static void convolve_block(void *context, int64_t task, void *scratch) {
    const wk_window_job *job = context;
    workspace *w = scratch;
    const division d = divide(job);
    const int64_t first_pixel = task % d.panels * PIXELS, block = task / d.panels;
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
        store_repairs(&job->out, w->sums, bias, first_channel, channels, first_pixel, pixels);
    else if (job->is_channels_last)
        store_pixels(&job->out, w->sums, bias, first_channel, channels, first_pixel, pixels);
    else
        store_planes(&job->out, w->sums, bias, first_channel, channels, first_pixel, pixels);
}

static wk_window_plan plan(const wk_window_job *job) {
    const division d = divide(job);
    double products = (double)d.pixels * (double)d.depth * (double)job->groups *
                      (double)(d.channels + TILE_ROWS); // gathering costs about one more tile
    const int64_t planar = needs_planes(job) ? job->batch * source_of(job).image_stride : 0;
    return (wk_window_plan){
        {{planar ? job->batch * job->in.height : 0, (double)planar / 4, 0, make_row_planar},
         {job->groups * d.channel_blocks * d.panels, products * NANOSECONDS_FOR_A_PRODUCT,
          sizeof(workspace) + (carries(&d) ? TOTALS * sizeof(T) : 0), convolve_block}},
        planar};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->windows->panels[WK_T_DTYPE] = plan; }
