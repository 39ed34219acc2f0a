/** Convolution by Winograd's minimal filtering F(2 x 2, 3 x 3) (Lavin and Gray, 2015): a tile of
 *  four outputs takes 16 multiplications for each pair of channels, rather than 36.
 *
 *  Patches of 4 x 4 pixels and the filters are each transformed to 16 terms; there is one matrix
 *  product for each term; and the sums are transformed back. Vectors run along the
 *  channels. Programs, whose filters are constant, use packed_winograd.c instead.
 *
 *  A result that winograd_guard.h cannot vouch for becomes a NaN, for the direct method to replace.
 */
#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/winograd_guard.h"
#include "cpu/conv/kernels/winograd_transforms.h"
#include "cpu/matmul/kernels/block_product.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    TERMS = 16,
    OUTPUTS = BLOCK_COLUMNS, // channels of the output in an item
    INPUTS = 64,             // and of the input in each of its steps
    MAX_TILES = 11 * TILE_ROWS,
    USUAL_TILES = 6 * TILE_ROWS,
    TILES_TO_PACK_FILTERS = 3 * MAX_TILES, // with fewer, fetching them costs more than making them

    // From one term's matrix to the next. The odd line spreads them over the cache's sets.
    FILTER_TERM = INPUTS * OUTPUTS + LINE,
    PATCH_TERM = MAX_TILES * INPUTS + LINE,
    SUM_TERM = MAX_TILES * OUTPUTS + LINE,

    // A block of transformed filters ends with their leak, for each output channel.
    FILTER_LEAKS = TERMS * FILTER_TERM,
    FILTER_BLOCK = FILTER_LEAKS + OUTPUTS,
};

typedef struct {
    T patches[TERMS * PATCH_TERM], sums[TERMS * SUM_TERM], filters[FILTER_BLOCK];
    T leaks[OUTPUTS]; // of all the blocks of filters so far
} workspace;

/** Shared memory holds the input, padded and channels-last. Each row of it is followed by the peaks
 *  of its pixels. */
typedef struct {
    int64_t tile_rows, tile_columns, tiles;
    int64_t pixel_pitch, peaks_offset, row_pitch, rows, padded_elements;
    int64_t input_blocks, output_blocks, tile_block, tile_blocks;
    bool packs_filters; // or else each item transforms its own, and keeps them in the cache
} blocking;

static blocking divide(const wk_conv_job *job) {
    blocking d = {.tile_rows = wk_divide_up(job->out.height, 2),
                  .tile_columns = wk_divide_up(job->out.width, 2),
                  .pixel_pitch = wk_divide_up(job->in.channels, LINE) * LINE,
                  .input_blocks = wk_divide_up(job->in.channels, INPUTS),
                  .output_blocks = wk_divide_up(job->out.channels, OUTPUTS)};
    d.tiles = job->batch * d.tile_rows * d.tile_columns;
    const int64_t columns = 2 * d.tile_columns + 2;
    d.peaks_offset = columns * d.pixel_pitch;
    d.row_pitch = d.peaks_offset + wk_divide_up(columns + LANES, LINE) * LINE; // read by vectors
    d.rows = 2 * d.tile_rows + 2;
    d.padded_elements = job->batch * d.rows * d.row_pitch;
    d.packs_filters = job->has_constant_weight || d.tiles > TILES_TO_PACK_FILTERS;
    d.tile_block = even_block(d.tiles, d.packs_filters ? USUAL_TILES : MAX_TILES, TILE_ROWS);
    d.tile_blocks = wk_divide_up(d.tiles, d.tile_block);
    return d;
}

static void pad_row(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job *job = context;
    const wk_images *in = &job->in;
    const blocking d = divide(job);
    const int64_t y = item % d.rows - job->window.axes[WK_AXIS_H].padding;
    T *row = (T *)job->shared + item * d.row_pitch;
    int64_t begin = 0, end = 0;
    if (y >= 0 && y < in->height) {
        begin = job->window.axes[WK_AXIS_W].padding * d.pixel_pitch;
        end = begin + in->width * d.pixel_pitch;
        const T *first =
            (const T *)in->data + item / d.rows * in->image_stride + y * in->row_stride;
        wk_matrix pixels = matrix_of(first, in->column_stride, in->channel_stride);
        job->products->pack(row + begin, d.pixel_pitch, &pixels, in->width, in->channels);
    }
    memset(row, 0, (size_t)begin * sizeof(T));
    memset(row + end, 0, (size_t)(d.row_pitch - end) * sizeof(T));
    T *peaks = row + d.peaks_offset + job->window.axes[WK_AXIS_W].padding;
    for (int64_t x = 0; begin < end && x < in->width; x += LANES)
        vstore(peaks + x, peaks_of(row + begin + x * d.pixel_pitch, wk_imin(LANES, in->width - x),
                                   d.pixel_pitch, in->channels));
}

/** Fills a matrix [inputs, outputs] for each term, and the leaks. */
static void transform_filters(const wk_conv_job *job, T *target, int64_t first_input,
                              int64_t first_output) {
    const int64_t inputs = wk_imin(INPUTS, job->in.channels - first_input);
    const int64_t outputs = wk_imin(OUTPUTS, job->out.channels - first_output);
    const int64_t pitch = job->in.channels * TAPS;
    for (int64_t j = 0; j < outputs; j += LANES) {
        vec leak = splat(0);
        for (int64_t first = 0; first < inputs; first += LANES) {
            const int64_t count = wk_imin(LANES, inputs - first);
            const T *from =
                (const T *)job->weight + (first_output + j) * pitch + (first_input + first) * TAPS;
            vec taps[LANES * TAPS];
            wk_matrix source = matrix_of(from, 1, pitch);
            job->products->pack(taps, LANES, &source, count * TAPS, wk_imin(LANES, outputs - j));
            for (int64_t i = 0; i < count; i++) {
                vec terms[TERMS];
                spread_filter(terms, taps + i * TAPS, 2);
                WK_UNROLL
                for (int64_t t = 0; t < TERMS; t++)
                    vstore(target + t * FILTER_TERM + (first + i) * OUTPUTS + j, terms[t]);
                leak += leak_of(taps + i * TAPS);
            }
        }
        vstore(target + FILTER_LEAKS + j, leak);
    }
}

WK_INLINE T *packed_filters(const wk_conv_job *job, int64_t block) {
    return (T *)job->packed + block * FILTER_BLOCK;
}

static void pack_filters(void *context, int64_t item, WK_UNUSED void *scratch) {
    const wk_conv_job *job = context;
    const blocking d = divide(job);
    transform_filters(job, packed_filters(job, item), item % d.input_blocks * INPUTS,
                      item / d.input_blocks * OUTPUTS);
}

/** What to fetch while a term of one block of filters is multiplied: the next term, or else a share
 *  of the next block's weights. */
WK_INLINE wk_runs filters_ahead(const wk_conv_job *job, const blocking *d, int64_t block,
                                int64_t term) {
    if (d->packs_filters)
        return rows_ahead(packed_filters(job, block), (term + 1) * FILTER_TERM, d->input_blocks > 1,
                          FILTER_TERM, 0);
    const int64_t share = OUTPUTS / TERMS, pitch = job->in.channels * TAPS;
    const int64_t output = (block + 1) / d->input_blocks * OUTPUTS + term * share;
    const int64_t input = (block + 1) % d->input_blocks * INPUTS;
    return rows_ahead(job->weight, output * pitch + input * TAPS, share, (int64_t)INPUTS * TAPS,
                      pitch);
}

/** Neighbours in one row of tiles, at most half a vector of them. */
typedef struct {
    int64_t image, y, x, length;
} run;

static int64_t find_runs(run *runs, const blocking *d, int64_t first, int64_t tiles) {
    int64_t count = 0;
    for (int64_t tile = first; tile < first + tiles; tile += runs[count++].length) {
        int64_t row = tile / d->tile_columns, x = tile % d->tile_columns;
        int64_t length = wk_imin(wk_imin(d->tile_columns - x, first + tiles - tile), LANES / 2);
        runs[count] = (run){row / d->tile_rows, row % d->tile_rows, x, length};
    }
    return count;
}

/** The first pixel that a run reads. */
WK_INLINE const T *corner_of(const T *padded, const blocking *d, const run *r) {
    return padded + (r->image * d->rows + 2 * r->y) * d->row_pitch + 2 * r->x * d->pixel_pitch;
}

/** Fills the run's rows of a matrix [tiles, inputs] for each term. */
static void transform_patches(T *target, const T *padded, const blocking *d, const run *r,
                              int64_t inputs) {
    const int64_t row_pitch = d->row_pitch, pixel_pitch = d->pixel_pitch, length = r->length;
    const T *corner = corner_of(padded, d, r);
    for (int64_t i = 0; i < length; i++)
        for (int64_t j = 0; j < inputs; j += LANES) {
            vec x[TERMS];
            WK_UNROLL
            for (int t = 0; t < TERMS; t++)
                x[t] = vload(corner + t / 4 * row_pitch + (2 * i + t % 4) * pixel_pitch + j);
            WK_UNROLL
            for (int64_t k = 0; k < 4; k++) mix_pixels(x + 4 * k, 1, 2);
            WK_UNROLL
            for (int k = 0; k < 4; k++) mix_pixels(x + k, 4, 2);
            WK_UNROLL
            for (int64_t t = 0; t < TERMS; t++)
                vstore(target + t * PATCH_TERM + i * INPUTS + j, x[t]);
        }
}

/** Writes a vector of channels for each pixel of a row. */
WK_INLINE void store_row(const wk_conv_job *job, T *target, const vec *row, int64_t pixels,
                         int64_t channels) {
    const int64_t pixel_stride = job->out.column_stride, plane = job->out.channel_stride;
    if (job->is_channels_last) {
        for (int64_t i = 0; i < pixels; i++, target += pixel_stride)
            vstore_first(target, row[i], channels);
        return;
    }
    vec lines[LANES];
    WK_UNROLL
    for (int i = 0; i < LANES; i++) lines[i] = row[i];
    vtranspose_square(lines);
    WK_UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < channels) vstore_first(target + i * plane, lines[i], pixels);
}

/** One pixel's results for the `doubted` lanes of a vector of channels: the guard's second test. */
static WK_NOINLINE vec reviewed(wk_conv_job *job, const blocking *d, const T *window,
                                int64_t channel, vec results, vec least_sums, uint64_t doubted) {
    const int64_t filters = job->in.channels;
    for (; doubted; doubted &= doubted - 1) {
        const int i = __builtin_ctzll(doubted);
        const T *weights = (const T *)job->weight + (channel + i) * filters * TAPS;
        if (isfinite(results[i]) && isfinite(least_sums[i]) &&
            terms_reach(least_sums[i], weights, window, filters, d->row_pitch, d->pixel_pitch))
            continue;
        results[i] = (T)NAN;
        if (!atomic_load_explicit(&job->needs_repair, memory_order_relaxed))
            atomic_store_explicit(&job->needs_repair, true, memory_order_relaxed);
    }
    return results;
}

/** Transforms the sums of a run's tiles back, for a vector of channels. */
WK_INLINE void join_tiles(vec rows[2][LANES], const T *sums, int64_t tiles, vec bias) {
    for (int64_t i = 0; i < tiles; i++) {
        vec x[TERMS];
        WK_UNROLL
        for (int64_t t = 0; t < TERMS; t++) x[t] = vload(sums + t * SUM_TERM + i * OUTPUTS);
        WK_UNROLL
        for (int k = 0; k < 4; k++) join_terms(x + k, 4, 2);
        WK_UNROLL
        for (int64_t y = 0; y < 2; y++) {
            join_terms(x + 4 * y, 1, 2);
            rows[y][2 * i] = x[4 * y] + bias;
            rows[y][2 * i + 1] = x[4 * y + 1] + bias;
        }
    }
}

static void finish_run(wk_conv_job *job, const blocking *d, const run *r, const T *sums,
                       const T *leaks, int64_t first_channel, int64_t outputs) {
    const wk_images *out = &job->out;
    const int64_t height = wk_imin(2, out->height - 2 * r->y);
    const int64_t width = wk_imin(2 * r->length, out->width - 2 * r->x);
    const T *corner = corner_of(job->shared, d, r);
    const T *pixel_peaks = corner - 2 * r->x * d->pixel_pitch + d->peaks_offset + 2 * r->x;
    T peaks[2][LANES];
    for (int64_t y = 0; y < 2; y++)
        vstore(peaks[y], window_peaks(pixel_peaks + y * d->row_pitch, d->row_pitch));

    for (int64_t j = 0; j < outputs; j += LANES) {
        const int64_t channel = first_channel + j, channels = wk_imin(LANES, outputs - j);
        const uint64_t lanes = vlanes(vfirst_lanes(channels));
        const vec leak = vload(leaks + j) * ((T)1 / TAP_RATIO);
        vec rows[2][LANES];
        join_tiles(rows, sums + j, r->length,
                   job->bias ? vload_first((const T *)job->bias + channel, channels) : splat(0));
        T *target = (T *)out->data + r->image * out->image_stride + channel * out->channel_stride +
                    2 * r->y * out->row_stride + 2 * r->x * out->column_stride;
        for (int64_t y = 0; y < height; y++) {
            for (int64_t x = 0; x < width; x++) {
                const vec least_sums = leak * peaks[y][x];
                const uint64_t doubted =
                    lanes & ~(uint64_t)vlanes(is_plainly_accurate(rows[y][x], least_sums));
                if (WK_UNLIKELY(doubted))
                    rows[y][x] = reviewed(job, d, corner + y * d->row_pitch + x * d->pixel_pitch,
                                          channel, rows[y][x], least_sums, doubted);
            }
            store_row(job, target + y * out->row_stride, rows[y], width, channels);
        }
    }
}

static void convolve_block(void *context, int64_t item, void *scratch) {
    wk_conv_job *job = context;
    workspace *w = scratch;
    const blocking d = divide(job);
    const int64_t first_tile = item % d.tile_blocks * d.tile_block, block = item / d.tile_blocks;
    const int64_t tiles = wk_imin(d.tile_block, d.tiles - first_tile);
    const int64_t outputs = wk_imin(OUTPUTS, job->out.channels - block * OUTPUTS);
    run runs[MAX_TILES];
    const run *end = runs + find_runs(runs, &d, first_tile, tiles);

    memset(w->leaks, 0, sizeof w->leaks);
    for (int64_t step = 0; step < d.input_blocks; step++) {
        const int64_t inputs = wk_imin(INPUTS, job->in.channels - step * INPUTS);
        T *filters = w->filters, *patches = w->patches;
        if (d.packs_filters)
            filters = packed_filters(job, block * d.input_blocks + step);
        else
            transform_filters(job, filters, step * INPUTS, block * OUTPUTS);
        for (int64_t j = 0; j < outputs; j += LANES)
            vstore(w->leaks + j, vload(w->leaks + j) + vload(filters + FILTER_LEAKS + j));
        for (const run *r = runs; r < end; patches += r->length * INPUTS, r++)
            transform_patches(patches, (const T *)job->shared + step * INPUTS, &d, r, inputs);
        for (int64_t t = 0; t < TERMS; t++)
            multiply_block(job->products,
                           block_product(matrix_of(w->sums + t * SUM_TERM, OUTPUTS, 1), step > 0,
                                         matrix_of(w->patches + t * PATCH_TERM, INPUTS, 1),
                                         matrix_of(filters + t * FILTER_TERM, OUTPUTS, 1), tiles,
                                         outputs, inputs),
                           filters_ahead(job, &d, block * d.input_blocks + step, t));
    }
    const T *sums = w->sums;
    for (const run *r = runs; r < end; sums += r->length * OUTPUTS, r++)
        finish_run(job, &d, r, sums, w->leaks, block * OUTPUTS, outputs);
}

static wk_conv_plan plan(const wk_conv_job *job) {
    const blocking d = divide(job);
    const int64_t filter_blocks = d.packs_filters ? d.output_blocks * d.input_blocks : 0;
    const int64_t filter_elements = filter_blocks * FILTER_BLOCK;
    const double products =
        (double)d.tiles * TERMS * (double)job->in.channels * (double)job->out.channels;
    const double nanoseconds_for_an_element = 0.2;
    return (wk_conv_plan){
        .pack_weights = {filter_blocks, (double)filter_elements * nanoseconds_for_an_element, 0,
                         pack_filters},
        .copy_input = {job->batch * d.rows, (double)d.padded_elements * nanoseconds_for_an_element,
                       0, pad_row},
        .compute = {d.output_blocks * d.tile_blocks, products * NANOSECONDS_FOR_A_PRODUCT,
                    sizeof(workspace), convolve_block},
        .packed_elements = filter_elements,
        .shared_elements = d.padded_elements};
}

static bool is_masked(const wk_conv_job *job) {
    const int64_t filters = job->in.channels;
    for (int64_t i = 0; i < job->out.channels; i++)
        if (!has_masked_filter((const T *)job->weight + i * filters * TAPS, filters)) return false;
    return true;
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->conv->winograd[WK_T_DTYPE] = plan;
    kernels->conv->is_masked[WK_T_DTYPE] = is_masked;
}
