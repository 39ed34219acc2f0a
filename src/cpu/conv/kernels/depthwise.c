/** Pooling and depthwise convolution, where each channel keeps to itself. Vectors run along the
 *  rows of planes or along the channels of pixels, whichever are dense. */
#include "cpu/conv/kernels.h"
#include "simd/carry.h"
#include "simd/max.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    TOGETHER = 4,        // planes, or pixels, that share the work of finding the taps
    ITEM_PIXELS = 1024,  // at least, of a plane that has that many
    TAPS_TO_CARRY = 128, // after which a sum moves to its total, lest it drift
};

/** A vector of windows, part way through their taps. */
typedef struct {
    vec value;
    ints index;
    vec total; // of a long sum, whose `value` is then only the latest taps'
} partial;

/** Both are constants in each copy of the loops. */
typedef struct {
    wk_window_kind kind;
    bool carries; // it is a sum of more than TAPS_TO_CARRY taps
} method;

WK_INLINE bool is_sum(method fold) {
    return fold.kind == WK_WINDOW_CONVOLVE || fold.kind == WK_WINDOW_SUM;
}
WK_INLINE vec neutral(method fold) { return splat(is_sum(fold) ? 0 : LOWEST); }
WK_INLINE partial start(method fold) { return (partial){neutral(fold), (ints){0} - 1, splat(0)}; }

/** Call after each tap, for `count` vectors of windows. */
WK_INLINE void count_tap(method fold, partial *p, int count, int *taps) {
    if (!fold.carries || ++*taps < TAPS_TO_CARRY) return;
    *taps = 0;
    WK_UNROLL
    for (int i = 0; i < count; i++) vcarry(&p[i].total, &p[i].value);
}

/** Lanes that lie outside the image have the neutral value and an index of -1. */
WK_INLINE void absorb(method fold, partial *p, vec x, vec weight, ints index) {
    if (fold.kind == WK_WINDOW_CONVOLVE) {
        p->value = vmultiply_add(x, weight, p->value);
    } else if (fold.kind == WK_WINDOW_SUM) {
        p->value += x;
    } else if (fold.kind == WK_WINDOW_MAX) {
        p->value = vmax_nan(p->value, x);
    } else {
        mask wins = vgt(x, p->value) | visnan(x) | vlt_ints(p->index, (ints){0});
        p->value = vselect(wins, x, p->value);
        p->index = (ints)vselect(wins, (vec)index, (vec)p->index);
    }
}

WK_INLINE void finish(method fold, const wk_conv_job *job, partial p, int64_t offset,
                      int64_t lanes) {
    vstore_first((T *)job->out.data + offset, p.value, lanes);
    if (fold.kind != WK_WINDOW_MAX_AND_INDEX) return;
    signed_T indices[LANES];
    memcpy(indices, &p.index, sizeof indices);
    for (int64_t i = 0; i < lanes; i++) job->indices[offset + i] = indices[i];
}

/** A row of the output, and the taps of the depth and the height that it has inside the image. */
typedef struct {
    int64_t number; // in its channel
    int64_t z, y;
    wk_span planes, rows;
} output_row;

WK_INLINE output_row row_at(const wk_conv_job *job, int64_t number) {
    const int64_t z = job->out.depth > 1 ? number / job->out.height : 0;
    const int64_t y = number - z * job->out.height;
    return (output_row){number, z, y,
                        wk_taps_inside(&job->window.axes[WK_AXIS_D], z, job->in.depth),
                        wk_taps_inside(&job->window.axes[WK_AXIS_H], y, job->in.height)};
}

/** The number of the input's row that these taps of the depth and the height read. */
WK_INLINE int64_t input_row(const wk_conv_job *job, const output_row *r, int64_t plane,
                            int64_t row) {
    return wk_position_of(&job->window.axes[WK_AXIS_D], r->z, plane) * job->in.height +
           wk_position_of(&job->window.axes[WK_AXIS_H], r->y, row);
}

WK_INLINE int64_t tap_number(const wk_conv_job *job, int64_t plane, int64_t row, int64_t column) {
    return (plane * job->window.axes[WK_AXIS_H].taps + row) * job->window.axes[WK_AXIS_W].taps +
           column;
}

/** Where the planes of an item start. Past the batch's last plane, that one comes again. */
typedef struct {
    int64_t in[TOGETHER], out[TOGETHER], filter[TOGETHER];
    T bias[TOGETHER];
} plane_group;

static WK_NOINLINE vec gather(const T *data, int64_t first, int64_t stride, wk_span lanes) {
    T gathered[LANES] = {0};
    for (int64_t i = lanes.begin; i < lanes.end; i++) gathered[i] = data[first + i * stride];
    return vload(gathered);
}

/** One row of outputs. A constant `step` of 1 or 2 is the stride, and lets whole vectors be read,
 *  whose lanes outside the image are then masked. With 0, lanes are read one by one. */
WK_INLINE void fold_row(method fold, int64_t step, const wk_conv_job *job,
                        const plane_group *planes, const output_row *r) {
    const wk_window_axis w_axis = job->window.axes[WK_AXIS_W];
    const int64_t width = job->in.width, outputs = job->out.width;
    const T *data = job->in.data, *weights = job->weight;
    const wk_span rows = r->rows;
    const ints offsets = (ints)((bits)vlane_numbers() * (unsigned_T)w_axis.stride);

    for (int64_t x = 0; x < outputs; x += LANES) {
        const int64_t lanes = wk_imin(LANES, outputs - x), reach = (lanes - 1) * w_axis.stride;
        const wk_span columns = wk_steps_inside(wk_position_of(&w_axis, x, 0) + reach,
                                                w_axis.dilation, w_axis.taps, width + reach);
        partial p[TOGETHER];
        WK_UNROLL
        for (int i = 0; i < TOGETHER; i++) p[i] = start(fold);
        int taps = 0;
        // A column of taps has one mask. But ties between indices are broken in order of rows.
        const bool by_rows = fold.kind == WK_WINDOW_MAX_AND_INDEX;
        const wk_span outer = by_rows ? rows : columns, inner = by_rows ? columns : rows;
        for (int64_t plane = r->planes.begin; plane < r->planes.end; plane++)
            for (int64_t a = outer.begin; a < outer.end; a++)
                for (int64_t b = inner.begin; b < inner.end; b++) {
                    const int64_t row = by_rows ? a : b, column = by_rows ? b : a;
                    const int64_t left = wk_position_of(&w_axis, x, column);
                    const int64_t at = input_row(job, r, plane, row) * width + left;
                    wk_span span = {0, 0};
                    mask inside;
                    if (step) {
                        ints room = (ints)splat_bits((unsigned_T)wk_imin(width - left, 2 * LANES));
                        ints edge = (ints)splat_bits((unsigned_T)wk_imax(-left, 0));
                        inside = vlt_ints(offsets, room) & (mask)~vlt_ints(offsets, edge);
                    } else {
                        span = wk_steps_inside(left, w_axis.stride, lanes, width);
                        inside = vfirst_lanes(span.end) & (mask)~vfirst_lanes(span.begin);
                    }
                    vec index = (vec)((bits)offsets + (unsigned_T)at);
                    index = vselect(inside, index, (vec)start(fold).index);
                    WK_UNROLL
                    for (int i = 0; i < TOGETHER; i++) {
                        const int64_t first = planes->in[i] + at;
                        vec v =
                            step ? vload(data + first) : gather(data, first, w_axis.stride, span);
                        if (step == 2) v = vevens(v, vload(data + first + LANES));
                        if (fold.kind != WK_WINDOW_CONVOLVE) {
                            absorb(fold, &p[i], vselect(inside, v, neutral(fold)), splat(0),
                                   (ints)index);
                            continue;
                        }
                        // The sum is masked, since an infinite weight would make NaN of a masked
                        // pixel.
                        const T weight =
                            weights[planes->filter[i] + tap_number(job, plane, row, column)];
                        p[i].value = vselect(inside, vmultiply_add(v, splat(weight), p[i].value),
                                             p[i].value);
                    }
                    count_tap(fold, p, TOGETHER, &taps);
                }
        WK_UNROLL
        for (int i = 0; i < TOGETHER; i++) {
            if (fold.carries) p[i].value += p[i].total;
            if (fold.kind == WK_WINDOW_CONVOLVE) p[i].value += planes->bias[i];
            finish(fold, job, p[i], planes->out[i] + r->number * outputs + x, lanes);
        }
    }
}

/** Whether the whole vectors that a row of outputs reads all lie in the input's memory. */
WK_INLINE bool can_overhang(const wk_conv_job *job, const plane_group *planes,
                            const output_row *r) {
    if (r->planes.begin == r->planes.end || r->rows.begin == r->rows.end) return false;
    const int64_t top = input_row(job, r, r->planes.begin, r->rows.begin);
    const int64_t bottom = input_row(job, r, r->planes.end - 1, r->rows.end - 1);
    const int64_t width = job->in.width, margin = 2 * (int64_t)LANES;
    for (int i = 0; i < TOGETHER; i++)
        if (planes->in[i] + top * width < wk_imin(job->window.axes[WK_AXIS_W].padding, margin) ||
            planes->in[i] + (bottom + 1) * width + margin > job->batch * job->in.image_stride)
            return false;
    return true;
}

WK_INLINE int64_t band_rows(const wk_conv_job *job) {
    return wk_divide_up(ITEM_PIXELS, job->out.width);
}

WK_INLINE void fold_planes(method fold, const wk_conv_job *job, int64_t item) {
    const wk_images *in = &job->in, *out = &job->out;
    const int64_t rows = band_rows(job), bands = wk_divide_up(wk_rows_in(out), rows);
    plane_group planes;
    for (int i = 0; i < TOGETHER; i++) {
        int64_t plane = wk_imin(item / bands * TOGETHER + i, job->batch * out->channels - 1);
        planes.in[i] = plane / (out->channels / in->channels) * in->channel_stride;
        planes.out[i] = plane * out->channel_stride;
        planes.filter[i] = plane % out->channels * wk_tap_count(&job->window);
        planes.bias[i] = job->bias ? ((const T *)job->bias)[plane % out->channels] : 0;
    }
    const int64_t first = item % bands * rows, stride = job->window.axes[WK_AXIS_W].stride;
    for (int64_t number = first; number < wk_imin(first + rows, wk_rows_in(out)); number++) {
        const output_row r = row_at(job, number);
        if (stride > 2 || !can_overhang(job, &planes, &r))
            fold_row(fold, 0, job, &planes, &r);
        else if (stride == 2)
            fold_row(fold, 2, job, &planes, &r);
        else
            fold_row(fold, 1, job, &planes, &r);
    }
}

/** Where neighbouring pixels of the output start, and the taps that each has inside the image. */
typedef struct {
    int64_t in, out; // offsets of the image, and of the first pixel
    output_row row;
    int64_t x;
    wk_span columns;
} pixel_group;

/** A whole vector of channels of TOGETHER pixels, or else `lanes` of them of one. */
WK_INLINE void fold_channels(method fold, int pixels, int64_t lanes, const wk_conv_job *job,
                             pixel_group g, int64_t channel) {
    const wk_window_axis w_axis = job->window.axes[WK_AXIS_W];
    const int64_t channels = job->in.channels, width = job->in.width;
    const int64_t weight_pitch = wk_divide_up(channels, LANES) * LANES;
    const T *data = (const T *)job->in.data + g.in + channel, *weights = job->packed;
    partial p[TOGETHER];
    WK_UNROLL
    for (int i = 0; i < pixels; i++) p[i] = start(fold);
    int taps = 0;
    for (int64_t plane = g.row.planes.begin; plane < g.row.planes.end; plane++)
        for (int64_t row = g.row.rows.begin; row < g.row.rows.end; row++)
            for (int64_t column = g.columns.begin; column < g.columns.end; column++) {
                const int64_t first = input_row(job, &g.row, plane, row) * width +
                                      wk_position_of(&w_axis, g.x, column);
                vec weight = splat(0);
                if (fold.kind == WK_WINDOW_CONVOLVE)
                    weight = vload(weights + tap_number(job, plane, row, column) * weight_pitch +
                                   channel);
                WK_UNROLL
                for (int i = 0; i < pixels; i++) {
                    const T *source = data + first * channels + i * (w_axis.stride * channels);
                    absorb(fold, &p[i], pixels > 1 ? vload(source) : vload_first(source, lanes),
                           weight, (ints)splat_bits((unsigned_T)(first + i * w_axis.stride)));
                }
                count_tap(fold, p, pixels, &taps);
            }
    WK_UNROLL
    for (int i = 0; i < pixels; i++) {
        if (fold.carries) p[i].value += p[i].total;
        if (fold.kind == WK_WINDOW_CONVOLVE && job->bias)
            p[i].value += vload_first((const T *)job->bias + channel, lanes);
        finish(fold, job, p[i], g.out + i * channels + channel, lanes);
    }
}

WK_INLINE void fold_pixels(method fold, const wk_conv_job *job, int64_t item) {
    const wk_window_axis *w_axis = &job->window.axes[WK_AXIS_W];
    const int64_t channels = job->in.channels, whole = channels / LANES * LANES;
    pixel_group g = {.in = item / wk_rows_in(&job->out) * job->in.image_stride,
                     .out = item * job->out.row_stride,
                     .row = row_at(job, item % wk_rows_in(&job->out))};
    while (g.x < job->out.width) {
        g.columns = wk_taps_inside(w_axis, g.x, job->in.width);
        const bool are_inside =
            g.x + TOGETHER <= job->out.width && wk_position_of(w_axis, g.x, 0) >= 0 &&
            wk_position_of(w_axis, g.x + TOGETHER - 1, w_axis->taps - 1) < job->in.width;
        const int64_t done = are_inside ? whole : 0;
        for (int64_t channel = 0; channel < done; channel += LANES)
            fold_channels(fold, TOGETHER, LANES, job, g, channel);
        for (int i = 0; i < (are_inside ? TOGETHER : 1); i++, g.x++, g.out += channels)
            for (int64_t channel = done; channel < channels; channel += LANES)
                fold_channels(fold, 1, wk_imin(LANES, channels - channel), job, g, channel);
    }
}

WK_INLINE void fold_as(method fold, const wk_conv_job *job, int64_t item) {
    if (job->is_channels_last)
        fold_pixels(fold, job, item);
    else
        fold_planes(fold, job, item);
}

static void fold_windows(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job job = *(const wk_conv_job *)context; // which no store can change
    switch (job.kind) {
    case WK_WINDOW_CONVOLVE: fold_as((method){WK_WINDOW_CONVOLVE, false}, &job, item); break;
    case WK_WINDOW_SUM: fold_as((method){WK_WINDOW_SUM, false}, &job, item); break;
    case WK_WINDOW_MAX: fold_as((method){WK_WINDOW_MAX, false}, &job, item); break;
    case WK_WINDOW_MAX_AND_INDEX:
        fold_as((method){WK_WINDOW_MAX_AND_INDEX, false}, &job, item);
        break;
    }
}

static void sum_long_windows(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job job = *(const wk_conv_job *)context;
    if (job.kind == WK_WINDOW_CONVOLVE)
        fold_as((method){WK_WINDOW_CONVOLVE, true}, &job, item);
    else
        fold_as((method){WK_WINDOW_SUM, true}, &job, item);
}

static void transpose_weights(void *context, WK_UNUSED int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job *job = context;
    const int64_t taps = wk_tap_count(&job->window), channels = job->in.channels;
    job->products->pack(job->packed, wk_divide_up(channels, LANES) * LANES,
                        &(wk_matrix){(T *)job->weight, WK_T_DTYPE, 1, taps}, taps, channels);
}

static wk_conv_plan plan(const wk_conv_job *job) {
    const wk_images *out = &job->out;
    const int64_t taps = wk_tap_count(&job->window);
    const bool is_long = is_sum((method){.kind = job->kind}) && taps > TAPS_TO_CARRY;
    const bool transposes = job->is_channels_last && job->kind == WK_WINDOW_CONVOLVE;
    const int64_t items = job->is_channels_last
                              ? job->batch * wk_rows_in(out)
                              : wk_divide_up(job->batch * out->channels, TOGETHER) *
                                    wk_divide_up(wk_rows_in(out), band_rows(job));
    const double nanoseconds = (double)(job->batch * out->image_stride) * (double)taps / LANES;
    return (wk_conv_plan){
        .pack_weights = {transposes, 0, 0, transpose_weights},
        .compute = {items, nanoseconds, 0, is_long ? sum_long_windows : fold_windows},
        .packed_elements = transposes ? taps * wk_divide_up(out->channels, LANES) * LANES : 0};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->depthwise[WK_T_DTYPE] = plan; }
