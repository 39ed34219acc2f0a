/** Pooling and depthwise convolution, where each channel keeps to itself. Vectors run along the
 *  rows of planes or along the channels of pixels, whichever are dense. */
#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/epilogue.h"
#include "simd/carry.h"
#include "simd/max.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    TOGETHER = 4,       // planes, or pixels, that share the work of finding the taps
    ITEM_PIXELS = 1024, // at least, of a plane that has that many
    MAX_ITEM_WIDTH = 4096,
    TAPS_TO_CARRY = 128, // after which a sum moves to its total, lest it drift
};

/** A vector of windows, part way through their taps. */
typedef struct {
    vec value;
    ints index;
    vec total; // of a long sum, whose `value` is then only the latest taps'
} partial;

/** Both are constants in each copy of the fast loops. */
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

static WK_NOINLINE void store_indices(int64_t *target, ints index, int64_t lanes) {
    signed_T indices[LANES];
    memcpy(indices, &index, sizeof indices);
    for (int64_t i = 0; i < lanes; i++) target[i] = indices[i];
}

WK_INLINE void finish(method fold, const wk_conv_job *job, partial p, int64_t offset,
                      int64_t lanes) {
    vstore_first((T *)job->out.data + offset, p.value, lanes);
    if (fold.kind == WK_WINDOW_MAX_AND_INDEX) store_indices(job->indices + offset, p.index, lanes);
}

/** A row of the filter, by its first tap, and the row of the input that it reads, by its first
 *  pixel. */
typedef struct {
    int64_t tap, pixel;
} tap_row;

/** A row of the output, and the rows of taps that it has inside the image. */
typedef struct {
    int64_t number; // in its channel
    int64_t planes, rows;
    tap_row first, row_step, plane_step;
} output_row;

WK_INLINE output_row row_at(const wk_conv_job *job, int64_t number) {
    const wk_window_axis *d_axis = &job->window.axes[WK_AXIS_D];
    const wk_window_axis *h_axis = &job->window.axes[WK_AXIS_H];
    const int64_t z = job->out.depth > 1 ? number / job->out.height : 0;
    const int64_t y = number - z * job->out.height;
    const int64_t height = job->in.height, width = job->in.width;
    const int64_t columns = job->window.axes[WK_AXIS_W].taps;
    const wk_span planes = wk_taps_inside(d_axis, z, job->in.depth);
    const wk_span rows = wk_taps_inside(h_axis, y, height);
    if (planes.begin == planes.end || rows.begin == rows.end) return (output_row){.number = number};
    const int64_t top =
        wk_position_of(d_axis, z, planes.begin) * height + wk_position_of(h_axis, y, rows.begin);
    // A dilation beyond the image is never stepped over, and must not overflow.
    return (output_row){
        .number = number,
        .planes = planes.end - planes.begin,
        .rows = rows.end - rows.begin,
        .first = {(planes.begin * h_axis->taps + rows.begin) * columns, top * width},
        .row_step = {columns, wk_imin(h_axis->dilation, height) * width},
        .plane_step = {h_axis->taps * columns,
                       wk_imin(d_axis->dilation, job->in.depth) * height * width}};
}

WK_INLINE tap_row advance(tap_row row, tap_row step, int64_t count) {
    return (tap_row){row.tap + count * step.tap, row.pixel + count * step.pixel};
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

/** Where one column of taps falls in the input's rows, for a vector of outputs. */
typedef struct {
    int64_t column, left;
    wk_span lanes; // those inside the image, if they are read one by one
    mask inside;
} tap_column;

/** A constant `step` of 1 or 2 is the stride, and lets whole vectors be read, whose lanes outside
 *  the image are then masked. With 0, lanes are read one by one. */
WK_INLINE tap_column column_at(int64_t step, const wk_conv_job *job, ints offsets, int64_t x,
                               int64_t lanes, int64_t column) {
    const wk_window_axis *w_axis = &job->window.axes[WK_AXIS_W];
    const int64_t width = job->in.width, left = wk_position_of(w_axis, x, column);
    if (!step) {
        const wk_span span = wk_steps_inside(left, w_axis->stride, lanes, width);
        return (tap_column){column, left, span,
                            vfirst_lanes(span.end) & (mask)~vfirst_lanes(span.begin)};
    }
    ints room = (ints)splat_bits((unsigned_T)wk_imin(width - left, 2 * LANES));
    ints edge = (ints)splat_bits((unsigned_T)wk_imax(-left, 0));
    return (tap_column){
        column, left, {0, 0}, vlt_ints(offsets, room) & (mask)~vlt_ints(offsets, edge)};
}

/** Absorbs one tap of each plane. */
WK_INLINE void fold_tap(method fold, int64_t step, const wk_conv_job *job,
                        const plane_group *planes, ints offsets, tap_row row, tap_column column,
                        partial *p) {
    const wk_window_axis *w_axis = &job->window.axes[WK_AXIS_W];
    const T *data = job->in.data, *weights = job->weight;
    const int64_t at = row.pixel + column.left;
    const vec index =
        vselect(column.inside, (vec)((bits)offsets + (unsigned_T)at), (vec)start(fold).index);
    WK_UNROLL
    for (int i = 0; i < TOGETHER; i++) {
        const int64_t first = planes->in[i] + at;
        vec v = step ? vload(data + first) : gather(data, first, w_axis->stride, column.lanes);
        if (step == 2) v = vevens(v, vload(data + first + LANES));
        if (fold.kind != WK_WINDOW_CONVOLVE) {
            absorb(fold, &p[i], vselect(column.inside, v, neutral(fold)), splat(0), (ints)index);
            continue;
        }
        // The sum is masked, since an infinite weight would make NaN of a masked pixel.
        const T weight = weights[planes->filter[i] + row.tap + column.column];
        p[i].value =
            vselect(column.inside, vmultiply_add(v, splat(weight), p[i].value), p[i].value);
    }
}

/** Part of a row of outputs. `step` is as for column_at. */
WK_INLINE void fold_row(method fold, int64_t step, const wk_conv_job *job,
                        const plane_group *planes, const output_row *r, wk_span part) {
    const wk_window_axis w_axis = job->window.axes[WK_AXIS_W];
    const int64_t width = job->in.width, outputs = job->out.width;
    const ints offsets = (ints)((bits)vlane_numbers() * (unsigned_T)w_axis.stride);

    for (int64_t x = part.begin; x < part.end; x += LANES) {
        const int64_t lanes = wk_imin(LANES, part.end - x), reach = (lanes - 1) * w_axis.stride;
        const wk_span columns = wk_steps_inside(wk_position_of(&w_axis, x, 0) + reach,
                                                w_axis.dilation, w_axis.taps, width + reach);
        partial p[TOGETHER];
        WK_UNROLL
        for (int i = 0; i < TOGETHER; i++) p[i] = start(fold);
        int taps = 0;
        // A column of taps has one mask. But ties between indices are broken in order of rows.
        for (int64_t plane = 0; plane < r->planes; plane++) {
            const tap_row top = advance(r->first, r->plane_step, plane);
            if (fold.kind == WK_WINDOW_MAX_AND_INDEX) {
                for (int64_t i = 0; i < r->rows; i++)
                    for (int64_t j = columns.begin; j < columns.end; j++)
                        fold_tap(fold, step, job, planes, offsets, advance(top, r->row_step, i),
                                 column_at(step, job, offsets, x, lanes, j), p);
                continue;
            }
            for (int64_t j = columns.begin; j < columns.end; j++) {
                const tap_column column = column_at(step, job, offsets, x, lanes, j);
                for (int64_t i = 0; i < r->rows; i++) {
                    fold_tap(fold, step, job, planes, offsets, advance(top, r->row_step, i), column,
                             p);
                    count_tap(fold, p, TOGETHER, &taps);
                }
            }
        }
        WK_UNROLL
        for (int i = 0; i < TOGETHER; i++) {
            if (fold.carries) p[i].value += p[i].total;
            if (fold.kind == WK_WINDOW_CONVOLVE) p[i].value += planes->bias[i];
            finish(fold, job, p[i], planes->out[i] + r->number * outputs + x, lanes);
        }
    }
}

/** Gathering takes far longer than testing `fold` does, so one copy of these loops serves all. */
static WK_NOINLINE void fold_gathered_row(method fold, const wk_conv_job *job,
                                          const plane_group *planes, const output_row *r,
                                          wk_span part) {
    fold_row(fold, 0, job, planes, r, part);
}

/** Whether the whole vectors that a row of outputs reads all lie in the input's memory. */
WK_INLINE bool can_overhang(const wk_conv_job *job, const plane_group *planes,
                            const output_row *r) {
    if (!r->rows) return false;
    const int64_t top = r->first.pixel;
    const int64_t bottom =
        top + (r->planes - 1) * r->plane_step.pixel + (r->rows - 1) * r->row_step.pixel;
    const int64_t width = job->in.width, margin = 2 * (int64_t)LANES;
    for (int i = 0; i < TOGETHER; i++)
        if (planes->in[i] + top < wk_imin(job->window.axes[WK_AXIS_W].padding, margin) ||
            planes->in[i] + bottom + width + margin > job->batch * job->in.image_stride)
            return false;
    return true;
}

/** Those of some outputs whose whole vectors lie within their own rows of the input. */
static WK_NOINLINE wk_span far_from_ends(const wk_conv_job *job, wk_span part) {
    const wk_window_axis *axis = &job->window.axes[WK_AXIS_W];
    const wk_span far =
        wk_steps_inside(-axis->padding, axis->stride, job->out.width,
                        job->in.width - wk_window_extent(axis) - 2 * (int64_t)LANES);
    const int64_t begin = wk_imin(wk_imax(far.begin, part.begin), part.end);
    return (wk_span){begin, wk_imax(wk_imin(far.end, part.end), begin)};
}

WK_INLINE int64_t row_parts(const wk_conv_job *job) {
    return wk_divide_up(job->out.width, MAX_ITEM_WIDTH);
}

WK_INLINE int64_t band_rows(const wk_conv_job *job) {
    return wk_divide_up(ITEM_PIXELS, job->out.width);
}

WK_INLINE void fold_planes(method fold, const wk_conv_job *job, int64_t item) {
    const wk_images *in = &job->in, *out = &job->out;
    const int64_t rows = band_rows(job), bands = wk_divide_up(wk_rows_in(out), rows);
    const int64_t parts = row_parts(job), left = parts > 1 ? item % parts * MAX_ITEM_WIDTH : 0;
    const wk_span part = {left, wk_imin(left + MAX_ITEM_WIDTH, out->width)};
    if (parts > 1) item /= parts;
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
        wk_span fast = part;
        if (stride > 2 || !can_overhang(job, &planes, &r)) {
            fast = stride > 2 ? (wk_span){left, left} : far_from_ends(job, part);
            fold_gathered_row(fold, job, &planes, &r, (wk_span){left, fast.begin});
            fold_gathered_row(fold, job, &planes, &r, (wk_span){fast.end, part.end});
        }
        if (stride == 2)
            fold_row(fold, 2, job, &planes, &r, fast);
        else if (stride == 1)
            fold_row(fold, 1, job, &planes, &r, fast);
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
    const int64_t channels = job->in.channels;
    const int64_t weight_pitch = wk_divide_up(channels, LANES) * LANES;
    const T *data = (const T *)job->in.data + g.in + channel, *weights = job->packed;
    partial p[TOGETHER];
    WK_UNROLL
    for (int i = 0; i < pixels; i++) p[i] = start(fold);
    int taps = 0;
    for (int64_t plane = 0; plane < g.row.planes; plane++)
        for (int64_t y = 0; y < g.row.rows; y++)
            for (int64_t column = g.columns.begin; column < g.columns.end; column++) {
                const tap_row row =
                    advance(advance(g.row.first, g.row.plane_step, plane), g.row.row_step, y);
                const int64_t first = row.pixel + wk_position_of(&w_axis, g.x, column);
                vec weight = splat(0);
                if (fold.kind == WK_WINDOW_CONVOLVE)
                    weight = vload(weights + (row.tap + column) * weight_pitch + channel);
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
        if (fold.kind == WK_WINDOW_CONVOLVE)
            p[i].value = with_epilogue(job, p[i].value, g.out + i * channels + channel, lanes);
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

WK_INLINE void fold_as(method fold, const void *context, int64_t item) {
    const wk_conv_job job = *(const wk_conv_job *)context; // which no store can change
    if (job.is_channels_last)
        fold_pixels(fold, &job, item);
    else
        fold_planes(fold, &job, item);
}

// A function for each method: gcc is slow to compile them as one, and spills more registers.

static void convolve(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_CONVOLVE, false}, context, item);
}

static void sum(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_SUM, false}, context, item);
}

static void find_max(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_MAX, false}, context, item);
}

static void find_max_and_index(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_MAX_AND_INDEX, false}, context, item);
}

static void convolve_long(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_CONVOLVE, true}, context, item);
}

static void sum_long(void *context, int64_t item, WK_UNUSED void *scratch) {
    fold_as((method){WK_WINDOW_SUM, true}, context, item);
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
    const bool is_long = taps > TAPS_TO_CARRY;
    void (*const folds[])(void *, int64_t, void *) = {
        [WK_WINDOW_CONVOLVE] = is_long ? convolve_long : convolve,
        [WK_WINDOW_SUM] = is_long ? sum_long : sum,
        [WK_WINDOW_MAX] = find_max,
        [WK_WINDOW_MAX_AND_INDEX] = find_max_and_index,
    };
    const bool transposes = job->is_channels_last && job->kind == WK_WINDOW_CONVOLVE;
    const int64_t items = job->is_channels_last
                              ? job->batch * wk_rows_in(out)
                              : wk_divide_up(job->batch * out->channels, TOGETHER) *
                                    wk_divide_up(wk_rows_in(out), band_rows(job)) * row_parts(job);
    const double nanoseconds = (double)(job->batch * out->image_stride) * (double)taps / LANES;
    return (wk_conv_plan){.pack_weights = {transposes, 0, 0, transpose_weights},
                          .compute = {items, nanoseconds, 0, folds[job->kind]},
                          .packed_elements =
                              transposes ? taps * wk_divide_up(out->channels, LANES) * LANES : 0};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->depthwise[WK_T_DTYPE] = plan; }
