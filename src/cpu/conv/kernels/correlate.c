/** The gradient of a convolution's weight. One row of several images at a time is packed as
 *  [columns, images, channels]. What a tap meets of it is then one run of a matrix's rows, even if
 *  the images are narrow, and the padding is simply left out of that run. */
#include "cpu/conv/kernels.h"
#include "cpu/matmul/kernels/block_product.h"
#include "simd/carry.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    PIXELS = 128,        // in a packed row, roughly
    MAX_SUMS = 40 << 10, // of a work item
    MAX_OUTPUTS = 2 * BLOCK_COLUMNS,
    ROWS_TO_CARRY = 64, // after which the sums move to the totals, lest they drift
};

/** A work item takes a block of the weight through one part of the rows. Narrow groups share a
 *  block, whose products of one group's channels with another's outputs are thrown away. */
typedef struct {
    int64_t group_channels, group_outputs;
    bool is_depthwise;                 // then only those of like numbers are taken
    int64_t groups, channels, outputs; // of a block
    int64_t channel_blocks, output_blocks, blocks;
    int64_t images, columns, phase_columns; // of a packed row; see column_place
    int64_t rows;                           // that are packed, in all
    int64_t input_pitch, grad_pitch, sum_count, slots, slot_elements;
} blocking;

WK_INLINE int64_t in_lines(int64_t count) { return wk_divide_up(count, LINE) * LINE; }

static void divide_weight(blocking *d, const wk_conv_job *job) {
    const int64_t taps = wk_tap_count(&job->window);
    d->group_channels = job->in.channels / job->groups;
    d->group_outputs = job->out.channels / job->groups;
    d->is_depthwise = d->group_channels == 1 && d->group_outputs == 1;
    d->groups =
        wk_imin(wk_imax(LINE / wk_imax(d->group_outputs, d->group_channels), 1), job->groups);
    d->outputs = d->groups > 1 ? d->groups * d->group_outputs
                               : even_block(d->group_outputs, MAX_OUTPUTS, LINE);
    d->grad_pitch = in_lines(d->outputs);
    const int64_t most = wk_imin(wk_imax(MAX_SUMS / taps / d->grad_pitch / LINE, 1), 16) * LINE;
    d->channels =
        d->groups > 1 ? d->groups * d->group_channels : even_block(d->group_channels, most, LINE);
    d->channel_blocks = wk_divide_up(d->group_channels, d->channels);
    d->output_blocks = wk_divide_up(d->group_outputs, d->outputs);
    d->blocks = wk_divide_up(job->groups, d->groups) * d->channel_blocks * d->output_blocks;
    d->input_pitch = (wk_divide_up(d->channels, LINE) | 1) * LINE; // spreads over the cache's sets
    d->sum_count = taps * (d->is_depthwise ? 1 : d->channels) * d->grad_pitch;
}

static blocking divide(const wk_conv_job *job) {
    const wk_window_axis *axes = job->window.axes, *w = &axes[WK_AXIS_W];
    blocking d;
    divide_weight(&d, job);
    d.columns = even_block(job->out.width,
                           wk_imin(WK_CORRELATED_COLUMNS, WK_CORRELATED_SPAN / w->stride + 1), 1);
    const int64_t span = wk_imin((d.columns - 1) * w->stride + wk_window_extent(w), job->in.width);
    d.phase_columns = wk_divide_up(span, w->stride);
    d.images = even_block(job->batch, wk_divide_up(PIXELS, wk_imax(d.phase_columns, d.columns)), 1);
    d.rows = wk_divide_up(job->batch, d.images) * wk_divide_up(job->out.width, d.columns) *
             wk_rows_in(&job->out);
    d.slots = axes[WK_AXIS_D].taps * axes[WK_AXIS_H].taps;
    d.slot_elements = d.phase_columns * wk_imin(w->stride, span) * d.images * d.input_pitch;
    return d;
}

typedef struct {
    const wk_conv_job *job;
    blocking d;
    wk_span channels, outputs;
    wk_span images, columns, input_columns; // of the present row
    T *sums, *totals, *grad_row, *spare_row;
    T *slots;      // packed rows of the input, one for each row of taps
    int64_t *held; // which row each slot has
} work;

WK_INLINE int64_t length_of(wk_span span) { return span.end - span.begin; }

WK_INLINE wk_span block_of(int64_t number, int64_t size, int64_t count) {
    return (wk_span){number * size, wk_imin((number + 1) * size, count)};
}

/** Columns are sorted by their remainder of the stride, so that a tap meets successive places. */
WK_INLINE int64_t column_place(const work *w, int64_t column) {
    const int64_t stride = w->job->window.axes[WK_AXIS_W].stride;
    column -= w->input_columns.begin;
    return stride == 1 ? column : column % stride * w->d.phase_columns + column / stride;
}

WK_INLINE void pack_row(const work *w, T *target, int64_t pitch, const wk_images *from,
                        int64_t image, int64_t row, wk_span columns, wk_span channels) {
    const T *first = (const T *)from->data + image * from->image_stride + row * from->row_stride +
                     columns.begin * from->column_stride + channels.begin * from->channel_stride;
    const wk_matrix pixels = matrix_of(first, from->column_stride, from->channel_stride);
    w->job->products->pack(target, pitch, &pixels, length_of(columns), length_of(channels));
}

static void pack_input(const work *w, T *slot, int64_t row) {
    const int64_t pitch = w->d.input_pitch, images = length_of(w->images);
    const int64_t stride = w->job->window.axes[WK_AXIS_W].stride;
    const int64_t count = length_of(w->input_columns), channels = length_of(w->channels);
    for (int64_t n = 0; n < images; n++) {
        pack_row(w, stride == 1 ? slot + n * pitch : w->spare_row,
                 stride == 1 ? images * pitch : pitch, &w->job->in, w->images.begin + n, row,
                 w->input_columns, w->channels);
        for (int64_t phase = 0; stride > 1 && phase < wk_imin(stride, count); phase++) {
            T *target = slot + (phase * w->d.phase_columns * images + n) * pitch;
            for (int64_t x = phase; x < count; x += stride, target += images * pitch)
                for (int64_t j = 0; j < channels; j += LANES)
                    vstore(target + j, vload(w->spare_row + x * pitch + j));
        }
    }
}

/** Adds the products of like channels of `k` pixels to a line of sums. */
static void multiply_lanes(T *sums, const T *input, const T *grad, int64_t k) {
    enum { CHAINS = 8, VECTORS = LINE / LANES };
    vec parts[CHAINS] = {0};
    int64_t i = 0;
    for (; i + CHAINS <= k * VECTORS; i += CHAINS) {
        WK_UNROLL
        for (int j = 0; j < CHAINS; j++)
            parts[j] = vmultiply_add(vload(input + (i + j) * LANES), vload(grad + (i + j) * LANES),
                                     parts[j]);
    }
    for (; i < k * VECTORS; i += VECTORS) {
        WK_UNROLL
        for (int j = 0; j < VECTORS; j++)
            parts[j] = vmultiply_add(vload(input + (i + j) * LANES), vload(grad + (i + j) * LANES),
                                     parts[j]);
    }
    WK_UNROLL
    for (int j = VECTORS; j < CHAINS; j++) parts[j % VECTORS] += parts[j];
    WK_UNROLL
    for (int64_t j = 0; j < VECTORS; j++)
        vstore(sums + j * LANES, vload(sums + j * LANES) + parts[j]);
}

/** For one row of taps, whose sums start at `sums`. */
static void multiply_row(const work *w, T *sums, const T *slot) {
    const blocking *d = &w->d;
    const wk_window_axis *axis = &w->job->window.axes[WK_AXIS_W];
    const int64_t images = length_of(w->images), each = d->sum_count / d->slots / axis->taps;
    for (int64_t tap = 0; tap < axis->taps; tap++, sums += each) {
        const int64_t start = wk_position_of(axis, w->columns.begin, tap);
        const wk_span inside =
            wk_steps_inside(start, axis->stride, length_of(w->columns), w->job->in.width);
        const int64_t k = length_of(inside) * images;
        if (!k) continue;
        const T *input =
            slot + column_place(w, start + inside.begin * axis->stride) * images * d->input_pitch;
        const T *grad = w->grad_row + inside.begin * images * d->grad_pitch;
        if (d->is_depthwise)
            multiply_lanes(sums, input, grad, k);
        else
            multiply_block(w->job->products,
                           block_product(matrix_of(sums, d->grad_pitch, 1), true,
                                         matrix_of(input, 1, d->input_pitch),
                                         matrix_of(grad, d->grad_pitch, 1), length_of(w->channels),
                                         length_of(w->outputs), k),
                           (wk_runs){0});
    }
}

/** Moves on to the images and columns of a strip, which is all the rows that have those. */
static void begin_strip(work *w, int64_t strip) {
    const wk_conv_job *job = w->job;
    const wk_window_axis *axis = &job->window.axes[WK_AXIS_W];
    const int64_t across = wk_divide_up(job->out.width, w->d.columns);
    w->images = block_of(strip / across, w->d.images, job->batch);
    w->columns = block_of(strip % across, w->d.columns, job->out.width);
    w->input_columns.begin = wk_imax(wk_position_of(axis, w->columns.begin, 0), 0);
    w->input_columns.end =
        wk_imin(wk_position_of(axis, w->columns.end - 1, axis->taps - 1) + 1, job->in.width);
    for (int64_t i = 0; i < w->d.slots; i++) w->held[i] = -1;
}

static void add_row(work *w, int64_t row) {
    const wk_conv_job *job = w->job;
    const blocking *d = &w->d;
    if (length_of(w->input_columns) <= 0) return;
    wk_images grad = job->out;
    grad.data = (void *)job->weight;
    const int64_t images = length_of(w->images);
    for (int64_t n = 0; n < images; n++)
        pack_row(w, w->grad_row + n * d->grad_pitch, images * d->grad_pitch, &grad,
                 w->images.begin + n, row, w->columns, w->outputs);

    const wk_window_axis *depth = &job->window.axes[WK_AXIS_D], *height = depth + 1;
    const int64_t z = row / grad.height, y = row % grad.height;
    const wk_span planes = wk_taps_inside(depth, z, job->in.depth);
    const wk_span rows = wk_taps_inside(height, y, job->in.height);
    for (int64_t i = planes.begin; i < planes.end; i++)
        for (int64_t j = rows.begin; j < rows.end; j++) {
            const int64_t input_y = wk_position_of(height, y, j);
            const int64_t source = wk_position_of(depth, z, i) * job->in.height + input_y;
            const int64_t number = i * height->taps + input_y / height->dilation % height->taps;
            T *slot = w->slots + number * d->slot_elements;
            if (w->held[number] != source) pack_input(w, slot, source);
            w->held[number] = source;
            multiply_row(w, w->sums + (i * height->taps + j) * (d->sum_count / d->slots), slot);
        }
}

static void carry(const work *w, bool is_first) {
    for (int64_t i = 0; i < w->d.sum_count; i += LANES) {
        vec total = is_first ? splat(0) : vload(w->totals + i), part = vload(w->sums + i);
        vcarry(&total, &part);
        vstore(w->totals + i, total);
        vstore(w->sums + i, part);
    }
}

static void store_sums(const work *w, T *out, const T *sums) {
    const blocking *d = &w->d;
    const int64_t pitch = w->job->out.channels, taps = wk_tap_count(&w->job->window);
    const int64_t rows = d->is_depthwise ? 1 : length_of(w->channels);
    const bool is_shared = d->groups > 1 && !d->is_depthwise;
    const int64_t count = is_shared ? d->group_outputs : length_of(w->outputs);
    for (int64_t tap = 0; tap < taps; tap++, sums += d->sum_count / taps)
        for (int64_t i = 0; i < rows; i++) {
            const int64_t first = is_shared ? i / d->group_channels * count : 0;
            const int64_t channel = (w->channels.begin + i) % d->group_channels;
            memcpy(out + (tap * d->group_channels + channel) * pitch + w->outputs.begin + first,
                   sums + i * d->grad_pitch + first, (size_t)count * sizeof(T));
        }
}

/** The channels of a block, of which each group has `each`. */
static wk_span span_of(const work *w, int64_t groups, int64_t number, int64_t size, int64_t each) {
    if (w->d.groups > 1) return block_of(groups, size, w->job->groups * each);
    const wk_span own = block_of(number, size, each);
    return (wk_span){groups * each + own.begin, groups * each + own.end};
}

static void correlate_block(void *context, int64_t item, void *scratch) {
    const wk_conv_job *job = context;
    work w = {.job = job, .d = divide(job), .sums = scratch};
    const blocking *d = &w.d;
    w.totals = w.sums + d->sum_count;
    w.grad_row = w.totals + d->sum_count;
    w.spare_row = w.grad_row + d->columns * d->images * d->grad_pitch;
    w.slots = w.spare_row + d->slot_elements;
    w.held = (int64_t *)(w.slots + d->slots * d->slot_elements);
    const int64_t part = item / d->blocks, block = item % d->blocks;
    const int64_t groups = block / d->output_blocks / d->channel_blocks;
    w.channels = span_of(&w, groups, block / d->output_blocks % d->channel_blocks, d->channels,
                         d->group_channels);
    w.outputs = span_of(&w, groups, block % d->output_blocks, d->outputs, d->group_outputs);

    memset(w.sums, 0, (size_t)d->sum_count * sizeof(T));
    if (d->is_depthwise && length_of(w.channels) < LINE) // whole lines are multiplied
        memset(w.grad_row, 0, (size_t)((char *)w.held - (char *)w.grad_row));
    const int64_t first = d->rows * part / job->parts, rows = wk_rows_in(&job->out);
    const int64_t count = d->rows * (part + 1) / job->parts - first;
    for (int64_t i = 0; i < count; i++) {
        if (!i || (first + i) % rows == 0) begin_strip(&w, (first + i) / rows);
        add_row(&w, (first + i) % rows);
        if (count > ROWS_TO_CARRY && ((i + 1) % ROWS_TO_CARRY == 0 || i + 1 == count))
            carry(&w, i < ROWS_TO_CARRY);
    }
    const int64_t weights = wk_tap_count(&job->window) * d->group_channels * job->out.channels;
    store_sums(&w, (T *)job->out.data + part * weights, count > ROWS_TO_CARRY ? w.totals : w.sums);
}

static wk_conv_plan plan(const wk_conv_job *job) {
    const blocking d = divide(job);
    const int64_t elements =
        2 * d.sum_count + d.columns * d.images * d.grad_pitch + (1 + d.slots) * d.slot_elements;
    const double products = (double)(job->batch * wk_pixels_in(&job->out)) * (double)d.blocks *
                            (double)(d.sum_count + LINE * (d.input_pitch + d.grad_pitch));
    return (wk_conv_plan){
        .compute = {d.blocks * job->parts, products * NANOSECONDS_FOR_A_PRODUCT,
                    (size_t)elements * sizeof(T) + (size_t)d.slots * sizeof(int64_t),
                    correlate_block}};
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->conv->correlate[WK_T_DTYPE] = plan; }
