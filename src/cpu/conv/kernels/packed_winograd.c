/** Winograd's F(2 x 2, 3 x 3) and F(4 x 4, 3 x 3), for channels-last images and packed filters.
 *  A block of patches is transformed, multiplied by a panel of filters for each term, and
 *  transformed back, all within the L2 cache.
 *
 *  A tile's rounding errors follow its whole patch, and not each result's own window. One more term
 *  therefore sums peak^2 |filter|^2 over the channels, where `peak` is the patch's largest pixel.
 *  A result's error is a few units in the last place of that sum's root, times the growth at its
 *  place in the tile. It is kept if the sizes of its own terms add up to 1 / MAX_LOSS of that
 *  product, as its own size usually shows. Otherwise it is computed directly. */
#include "cpu/conv/packed_winograd.h"

#include "cpu/conv/kernels.h"
#include "cpu/conv/kernels/winograd_transforms.h"
#include "cpu/matmul/kernels/block_product.h"

#include <float.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { TAPS = 9, MAX_TILE = 4, MAX_PATCH = (MAX_TILE + 2) * (MAX_TILE + 2) };
enum { MAX_LOSS = 128, SHORT_K = 64 };

// Smaller peaks and relative weights count as this much, so that no square underflows.
#define LEAST_PEAK 0x1p-48f
#define LEAST_WEIGHT 0x1p-14f
#define HEADROOM 0x1p24f // no sum on the way to a result is so many times its least size

/** The columns of a panel, in whole vectors. */
WK_INLINE int64_t panel_width(int64_t outputs, int64_t first_output) {
    return wk_round_up_to(wk_imin(TILE_COLUMNS, outputs - first_output), LANES);
}

WK_INLINE int64_t panel_start(int64_t first_output, int tile, int64_t k) {
    return first_output * (WK_FIRST_TERM_ROW + wk_winograd_terms(tile) * k);
}

// Packing

static vec largest_weights(const T *filters, int64_t outputs, int64_t count) {
    vec largest = splat(FLT_MIN);
    for (int64_t i = 0; i < outputs; i++) {
        vec own = splat(0);
        for (int64_t j = 0; j < count; j += LANES)
            own = vmax(own, vabs(vload(filters + i * count + wk_imin(j, count - LANES))));
        for (int j = 0; j < LANES; j++) largest[i] = own[j] > largest[i] ? own[j] : largest[i];
    }
    return largest;
}

WK_INLINE void pack_filter(T *target, int64_t term_pitch, const vec *taps, vec largest, int m) {
    vec terms[MAX_PATCH], squares = splat(LEAST_WEIGHT * LEAST_WEIGHT);
    spread_filter(terms, taps, m);
    for (int x = 0; x < m + 2; x++) // column by column, as patches are written
        for (int y = 0; y < m + 2; y++, target += term_pitch)
            vstore(target, terms[y * (m + 2) + x]);
    const vec inverse = 1 / largest;
    for (int t = 0; t < TAPS; t++) squares += taps[t] * inverse * (taps[t] * inverse);
    vstore(target, squares);
}

/** Fills one vector of a panel's columns. */
static void pack_columns(const wk_winograd_packing *p, T *target, int64_t width, int64_t first) {
    const wk_panel_packer transpose = wk_cpu_best_kernels()->matmul->of[WK_FLOAT32].pack;
    const int64_t outputs = wk_imin(LANES, p->outputs - first), k = p->planes * p->channels;
    const T *filters = p->filters + first * k * TAPS;
    // A large term is rounded again in each later addition, so errors grow as the root of k.
    const T drift = __builtin_sqrtf((T)wk_imax(k, SHORT_K) / SHORT_K);
    const vec largest = largest_weights(filters, outputs, k * TAPS);
    vstore(target + WK_BIAS_ROW * width,
           p->bias ? vload_first(p->bias + first, outputs) : splat(0));
    vstore(target + WK_SCALE_ROW * width,
           vselect(vgt(largest, splat(FLT_MIN)), largest, splat(0)) * (drift / MAX_LOSS));
    target += WK_FIRST_TERM_ROW * width;
    for (int64_t done = 0, count; done < k; done += count) {
        const int64_t channel = done % p->channels;
        count = wk_imin(LANES, p->channels - channel);
        vec taps[LANES][TAPS];
        for (int64_t t = 0; t < TAPS; t++) {
            const wk_matrix source = matrix_of(
                filters + (done - channel) * TAPS + t * p->channels + channel, 1, k * TAPS);
            transpose(&taps[0][t], (int64_t)TAPS * LANES, &source, count, outputs);
        }
        for (int64_t i = 0; i < count; i++, target += width)
            if (p->tile == 2)
                pack_filter(target, k * width, taps[i], largest, 2);
            else
                pack_filter(target, k * width, taps[i], largest, 4);
    }
}

static void pack_panels(void *context, int64_t begin, int64_t end) {
    const wk_winograd_packing *p = context;
    for (int64_t first = begin * TILE_COLUMNS; first < end * TILE_COLUMNS; first += TILE_COLUMNS) {
        T *panel = p->packed + panel_start(first, p->tile, p->planes * p->channels);
        const int64_t width = panel_width(p->outputs, first);
        for (int64_t j = 0; j < width; j += LANES) pack_columns(p, panel + j, width, first + j);
    }
}

// Patches

/** Of an output pixel, or of a tile's first. */
typedef struct {
    int64_t image, z, y, x;
} position;

static position position_of(const wk_winograd_job *job, int64_t tile) {
    const int64_t row = tile / job->tile_columns, plane = row / job->tile_rows;
    const int64_t depth = job->problem->out_sizes[1 + WK_AXIS_D], m = job->problem->tile;
    return (position){plane / depth, plane % depth, row % job->tile_rows * m,
                      tile % job->tile_columns * m};
}

WK_INLINE void step_to_next_tile(const wk_packed_product_problem *p, position *at) {
    if ((at->x += p->tile) < p->out_sizes[1 + WK_AXIS_W]) return;
    at->x = 0;
    if ((at->y += p->tile) < p->out_sizes[1 + WK_AXIS_H]) return;
    at->y = 0;
    if (++at->z < p->out_sizes[1 + WK_AXIS_D]) return;
    at->z = 0;
    at->image++;
}

/** Points at a square of the pixels that one plane of the filter reads for this output, or at
 *  `zeros` for those in the padding. */
WK_INLINE void find_pixels(const wk_winograd_job *job, const position *at, int64_t plane,
                           const T *zeros, const T **pixels, int side) {
    const wk_packed_product_problem *p = job->problem;
    const wk_window_axis *axes = p->window.axes;
    const int64_t *strides = p->input_strides + 1, *sizes = p->input_sizes;
    const int64_t z = wk_position_of(&axes[WK_AXIS_D], at->z, plane);
    const int64_t top = at->y - axes[WK_AXIS_H].padding, left = at->x - axes[WK_AXIS_W].padding;
    const T *image = (const T *)job->operands[WK_PACKED_INPUT] + at->image * p->input_strides[0];
    for (int64_t y = top; y < top + side; y++) {
        const bool is_inside =
            (uint64_t)z < (uint64_t)sizes[WK_AXIS_D] && (uint64_t)y < (uint64_t)sizes[WK_AXIS_H];
        const uint64_t width = is_inside ? (uint64_t)sizes[WK_AXIS_W] : 0;
        const int64_t row = z * strides[WK_AXIS_D] + y * strides[WK_AXIS_H];
        WK_UNROLL
        for (int64_t x = 0; x < side; x++)
            *pixels++ = (uint64_t)(left + x) < width
                            ? image + (row + (left + x) * strides[WK_AXIS_W])
                            : zeros;
    }
}

/** Writes a row of k for each term. The last vector of channels may overlap the one before. */
WK_INLINE void transform_patch(const wk_winograd_job *job, const position *at, const T *zeros,
                               T *target, int m) {
    const int64_t channels = job->problem->channels, pitch = job->pitch;
    const int side = m + 2;
    for (int64_t plane = 0; plane < job->problem->window.axes[WK_AXIS_D].taps; plane++) {
        const T *pixels[MAX_PATCH];
        find_pixels(job, at, plane, zeros, pixels, side);
        for (int64_t next = 0; next < channels; next += LANES) {
            const int64_t j = wk_imin(next, channels - LANES);
            vec x[MAX_PATCH], peaks[2] = {splat(0), splat(0)};
            WK_UNROLL
            for (int y = 0; y < side; y++) {
                WK_UNROLL
                for (int t = y * side; t < (y + 1) * side; t++) {
                    x[t] = vin_register(vload(pixels[t] + j));
                    peaks[t % 2] = vmax(peaks[t % 2], vabs(x[t]));
                }
                mix_pixels(x + (int64_t)y * side, 1, m);
            }
            T *terms = target + plane * channels + j;
            vec peak = vmax(peaks[0], peaks[1]);
            peak = vselect(veq(peak, splat(0)), peak, vmax(splat(LEAST_PEAK), peak));
            vstore(terms + (int64_t)side * side * pitch, peak * peak);
            WK_UNROLL
            for (int i = 0; i < side; i++) {
                mix_pixels(x + i, side, m);
                WK_UNROLL
                for (int y = 0; y < side; y++, terms += pitch) vstore(terms, x[y * side + i]);
            }
        }
    }
}

// Products

enum { MAX_RUNS = 96 };

typedef struct {
    uintptr_t start;
    int64_t lines;
} line_run;

/** The pixels that the transforms will need next. They are fetched during the products, which leave
 *  the memory idle. */
typedef struct {
    line_run runs[MAX_RUNS];
    int count, done;
    int64_t share; // of the lines, for each register tile
} fetch_list;

WK_INLINE void fetch_share(fetch_list *list) {
    if (list->done == list->count) return;
    line_run *run = &list->runs[list->done];
    for (int64_t i = 0; i < list->share; i++)
        __builtin_prefetch((const void *)(run->start + (uintptr_t)i * WK_CACHE_LINE), 0, 2);
    run->start += (uintptr_t)list->share * WK_CACHE_LINE;
    list->done += (run->lines -= list->share) <= 0;
}

typedef struct {
    fetch_list *pixels;
    const T *filters; // of the first term
    T *patches, *sums;
    int64_t tiles, terms, k, pitch;
} term_products;

WK_INLINE void multiply_rows(const product_tile *tile, uintptr_t ahead, uintptr_t step, int rows,
                             int vectors) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, rows, vectors);
    for (int64_t k = 0; k < tile->k; k++, ahead += step) {
        __builtin_prefetch((const void *)ahead, 0, 2);
        add_tile_step(sums, tile, k, rows, vectors, B_OF_T);
    }
    store_tile(sums, tile, rows, vectors, LANES);
}

/** The next term's filters are fetched meanwhile. Register tiles are of even heights. */
WK_INLINE void multiply_terms(const term_products *p, int vectors) {
    const int64_t width = (int64_t)vectors * LANES, groups = wk_divide_up(p->tiles, TILE_ROWS);
    const int64_t height = p->tiles / groups, higher = p->tiles % groups;
    const uintptr_t step =
        (uintptr_t)wk_imin(wk_divide_up(width * (int64_t)sizeof(T), groups), WK_CACHE_LINE);
    for (int64_t t = 0; t < p->terms; t++) {
        const T *filters = p->filters + t * p->k * width;
        product_tile tile = {.a = p->patches + t * p->pitch,
                             .a_row_stride = p->terms * p->pitch,
                             .a_k_stride = 1,
                             .b = filters,
                             .b_pitch = width,
                             .k = p->k,
                             .out = p->sums + t * width,
                             .out_pitch = p->terms * width};
        uintptr_t ahead = (uintptr_t)(filters + p->k * width);
        for (int64_t group = 0; group < groups; group++, ahead += step * (uintptr_t)p->k) {
            const int64_t rows = height + (group < higher);
            fetch_share(p->pixels);
            switch (rows) {
            case 1: multiply_rows(&tile, ahead, step, 1, vectors); break;
            case 2: multiply_rows(&tile, ahead, step, 2, vectors); break;
            case 3: multiply_rows(&tile, ahead, step, 3, vectors); break;
            case 4: multiply_rows(&tile, ahead, step, 4, vectors); break;
            case 5: multiply_rows(&tile, ahead, step, 5, vectors); break;
            default: multiply_rows(&tile, ahead, step, TILE_ROWS, vectors);
            }
            tile.a += rows * tile.a_row_stride;
            tile.out += rows * tile.out_pitch;
        }
    }
}

static WK_NOINLINE void multiply_panel(const term_products *p, int64_t vectors) {
    if (vectors == TILE_VECTORS)
        multiply_terms(p, TILE_VECTORS);
    else if (TILE_VECTORS > 3 && vectors == 3)
        multiply_terms(p, TILE_VECTORS - 1);
    else if (TILE_VECTORS > 2 && vectors == 2)
        multiply_terms(p, 2);
    else
        multiply_terms(p, 1);
}

// Results

WK_INLINE const T *filter_of(const wk_winograd_job *job, int64_t output, int64_t plane) {
    const wk_packed_product_problem *p = job->problem;
    return (const T *)job->operands[WK_PACKED_FILTERS] +
           (output * p->window.axes[WK_AXIS_D].taps + plane) * TAPS * p->channels;
}

WK_INLINE const T *central_tap(const wk_winograd_job *job, int64_t output) {
    const wk_packed_product_problem *p = job->problem;
    return filter_of(job, output, p->window.axes[WK_AXIS_D].taps / 2) + TAPS / 2 * p->channels;
}

static WK_NOINLINE T total_of(vec x) {
    T total = 0;
    for (int i = 0; i < LANES; i++) total += x[i];
    return total;
}

static WK_NOINLINE T direct_sum(const wk_winograd_job *job, const position *at, int64_t output,
                                const T *zeros) {
    const int64_t channels = job->problem->channels;
    vec sums[3] = {splat(0), splat(0), splat(0)};
    for (int64_t plane = 0; plane < job->problem->window.axes[WK_AXIS_D].taps; plane++) {
        const T *pixels[TAPS], *weights = filter_of(job, output, plane);
        find_pixels(job, at, plane, zeros, pixels, 3);
        for (int64_t j = 0; j < channels; j += LANES) {
            const int64_t lanes = wk_imin(LANES, channels - j);
            WK_UNROLL
            for (int t = 0; t < TAPS; t++)
                sums[t % 3] = vmultiply_add(vload_first(weights + t * channels + j, lanes),
                                            vload_first(pixels[t] + j, lanes), sums[t % 3]);
        }
    }
    return total_of(sums[0] + sums[1] + sums[2]);
}

/** Whether the sizes of one tap's terms add up to `least`. The first few usually do. */
WK_INLINE bool terms_reach(T least, const T *weights, const T *pixel, int64_t channels) {
    vec sizes = splat(0);
    for (int64_t j = 0; j + LANES <= channels; j += LANES) {
        sizes += vabs(vload(weights + j) * vload(pixel + j));
        if (vany(vge(sizes, splat(least)))) return true;
    }
    return total_of(sizes) >= least;
}

/** Errors are twice as large in the outer rows of a large tile, and again in its outer columns. */
WK_INLINE T growth_at(int y, int x, int m) {
    return m == 2 ? 1 : (T)(1 << ((y % 3 == 0) + (x % 3 == 0)));
}

enum { WORD_BITS = 64, PIXEL_BITS = 16, VECTOR_BITS = MAX_TILE * MAX_TILE * PIXEL_BITS };

/** One tile of one panel's outputs. */
typedef struct {
    position at;
    const T *zeros, *panel;
    int64_t first_output, width;
    int64_t corner, row_pitch; // in the output and the residual
    vec least[TILE_VECTORS];   // that the terms must add up to, before the growth

    // The results that are smaller than that, as bit numbers of [vector, pixel, lane].
    uint16_t doubts[TILE_VECTORS * VECTOR_BITS + WORD_BITS];
    int doubt_count;
} tile_results;

/** A word seldom has more than a few, and listing those takes no branch. */
WK_INLINE void list_doubts(tile_results *r, uint64_t word, int first_bit) {
    enum { FEW = 4 };
    uint16_t *next = r->doubts + r->doubt_count;
    r->doubt_count += __builtin_popcountll(word);
    do {
        WK_UNROLL
        for (int i = 0; i < FEW; i++, word &= word - 1)
            *next++ = (uint16_t)(first_bit + __builtin_ctzll(word | UINT64_C(1) << 63));
    } while (word);
}

/** Applies the last steps to a square of results with that side, and stores part of it. */
WK_INLINE void store_results(const wk_winograd_job *job, const tile_results *r, vec *results,
                             int side, int64_t first, int64_t rows, int64_t columns,
                             int64_t lanes) {
    const wk_activation *activation = &job->problem->activation;
    const int64_t pitch = job->problem->outputs, row_pitch = r->row_pitch;
    const T *residual = (const T *)job->operands[WK_PACKED_RESIDUAL];
    for (int64_t y = 0; residual && y < rows; y++) {
        WK_UNROLL
        for (int64_t x = 0; x < side; x++)
            if (x < columns)
                results[y * side + x] +=
                    vload_first(residual + first + y * row_pitch + x * pitch, lanes);
    }
    if (job->activation)
        job->activation((char *[]){(char *)results, (char *)results}, rows * side * LANES, 0);
    const vec low = splat(activation->clamps ? (T)activation->low : -__builtin_inff());
    const vec high = splat(activation->clamps ? (T)activation->high : __builtin_inff());
    T *out = (T *)job->operands[WK_PACKED_OUT] + first;
    for (int64_t y = 0; y < rows; y++) {
        WK_UNROLL
        for (int64_t x = 0; x < side; x++)
            if (x < columns)
                vstore_first(out + y * row_pitch + x * pitch,
                             vclamp(results[y * side + x], low, high), lanes);
    }
}

static WK_NOINLINE void replace_result(const wk_winograd_job *job, const tile_results *r, int y,
                                       int x, int64_t column) {
    const position at = {r->at.image, r->at.z, r->at.y + y, r->at.x + x};
    vec result = splat(direct_sum(job, &at, r->first_output + column, r->zeros) +
                       r->panel[WK_BIAS_ROW * r->width + column]);
    const int64_t place = r->corner + y * r->row_pitch + x * job->problem->outputs + column;
    store_results(job, r, &result, 1, place, 1, 1, 1);
}

WK_INLINE void review_doubts(const wk_winograd_job *job, const tile_results *r, int m) {
    const int64_t planes = job->problem->window.axes[WK_AXIS_D].taps;
    const int64_t channels = job->problem->channels;
    const T *pixels[MAX_PATCH], *weights = central_tap(job, r->first_output);
    find_pixels(job, &r->at, planes / 2, r->zeros, pixels, m + 1);
    for (int i = 0; i < r->doubt_count; i++) {
        const unsigned bit = r->doubts[i], pixel = bit % VECTOR_BITS / PIXEL_BITS;
        const int y = (int)(pixel / (unsigned)m), x = (int)(pixel % (unsigned)m);
        const int64_t column = bit / VECTOR_BITS * LANES + bit % PIXEL_BITS;
        if (!terms_reach(((const T *)r->least)[column] * growth_at(y, x, m),
                         weights + column * planes * TAPS * channels,
                         pixels[(y + 1) * (m + 1) + x + 1], channels))
            replace_result(job, r, y, x, column);
    }
}

WK_INLINE void finish_tile(const wk_winograd_job *job, tile_results *r, const T *sums, int m) {
    const int64_t *sizes = job->problem->out_sizes + 1, outputs = job->problem->outputs;
    const int64_t rows = wk_imin(m, sizes[WK_AXIS_H] - r->at.y), width = r->width;
    const int64_t columns = wk_imin(m, sizes[WK_AXIS_W] - r->at.x);
    const int64_t plane = r->at.image * sizes[WK_AXIS_D] + r->at.z;
    r->corner =
        (plane * sizes[WK_AXIS_H] + r->at.y) * r->row_pitch + r->at.x * outputs + r->first_output;
    r->doubt_count = 0;
    const int side = m + 2;
    for (int64_t j = 0; j < width; j += LANES) {
        vec x[MAX_PATCH], results[MAX_TILE * MAX_TILE];
        const T *term = sums + j;
        WK_UNROLL
        for (int i = 0; i < side; i++) {
            WK_UNROLL
            for (int y = 0; y < side; y++, term += width) x[y * side + i] = vload(term);
            join_terms(x + i, side, m);
        }
        const vec bias = vload(r->panel + WK_BIAS_ROW * width + j);
        WK_UNROLL
        for (int64_t y = 0; y < m; y++) {
            join_terms(x + y * side, 1, m);
            WK_UNROLL
            for (int i = 0; i < m; i++) results[y * m + i] = x[y * side + i] + bias;
        }

        // Every pixel reaches some corner. If one is not finite, or a sum is near overflow, then
        // `least` becomes NaN, which nothing reaches.
        vec least = vsqrt(vload(term)) * vload(r->panel + WK_SCALE_ROW * width + j);
        const vec corners = results[0] + results[m - 1] + (results[m * m - m] + results[m * m - 1]);
        r->least[j / LANES] = least = plus_times(least, 0, plus_times(corners, HEADROOM, least));

        const int64_t lanes = wk_imin(LANES, outputs - r->first_output - j);
        const uint64_t row_bits =
            ((UINT64_C(1) << lanes) - 1) *
            (UINT64_C(0x0001000100010001) >> (MAX_TILE - columns) * PIXEL_BITS);
        uint64_t word = 0;
        WK_UNROLL
        for (int y = 0; y < m; y++) {
            uint64_t kept = 0;
            WK_UNROLL
            for (int i = 0; i < m; i++)
                kept |= (uint64_t)vlanes(vle(least * growth_at(y, i, m), vabs(results[y * m + i])))
                        << i * PIXEL_BITS;
            const int bit = y * m * PIXEL_BITS;
            word |= (y < rows ? row_bits & ~kept : 0) << bit % WORD_BITS;
            if ((bit + m * PIXEL_BITS) % WORD_BITS) continue;
            list_doubts(r, word, (int)(j / LANES) * VECTOR_BITS + bit / WORD_BITS * WORD_BITS);
            word = 0;
        }
        store_results(job, r, results, m, r->corner + j, rows, columns, lanes);
    }
    review_doubts(job, r, m);
}

static WK_NOINLINE void transform_patches(const wk_winograd_job *job, position at, const T *zeros,
                                          const term_products *p) {
    for (int64_t i = 0; i < p->tiles; i++, step_to_next_tile(job->problem, &at)) {
        T *target = p->patches + i * p->terms * p->pitch;
        if (job->problem->tile == 2)
            transform_patch(job, &at, zeros, target, 2);
        else
            transform_patch(job, &at, zeros, target, 4);
    }
}

static WK_NOINLINE void finish_tiles(const wk_winograd_job *job, position at, const T *zeros,
                                     const term_products *p, const T *panel, int64_t first_output) {
    tile_results r;
    r.at = at;
    r.zeros = zeros;
    r.panel = panel;
    r.first_output = first_output;
    r.width = panel_width(job->problem->outputs, first_output);
    r.row_pitch = job->problem->out_sizes[1 + WK_AXIS_W] * job->problem->outputs;
    for (int64_t i = 0; i < p->tiles; i++, step_to_next_tile(job->problem, &r.at))
        if (job->problem->tile == 2)
            finish_tile(job, &r, p->sums + i * p->terms * r.width, 2);
        else
            finish_tile(job, &r, p->sums + i * p->terms * r.width, 4);
}

/** Adds the rows of a channels-last image that some tiles cover, with a margin after each. */
static void list_rows(fetch_list *list, const wk_winograd_job *job, position at, int64_t tiles,
                      int operand) {
    const wk_packed_product_problem *p = job->problem;
    const bool is_input = operand == WK_PACKED_INPUT;
    const int64_t *sizes = is_input ? p->input_sizes : p->out_sizes + 1;
    const int64_t pixel = (is_input ? p->channels : p->outputs) * (int64_t)sizeof(T);
    const int64_t margin = is_input ? 2 : 0, m = p->tile;
    const wk_window_axis *axes = p->window.axes;
    while (tiles > 0 && job->operands[operand]) {
        const int64_t count = wk_imin(tiles, job->tile_columns - at.x / m);
        const int64_t z =
            is_input ? wk_position_of(&axes[WK_AXIS_D], at.z, axes[WK_AXIS_D].taps - 1) : at.z;
        const int64_t top = at.y - is_input * axes[WK_AXIS_H].padding;
        const int64_t left = at.x - is_input * axes[WK_AXIS_W].padding;
        const int64_t end = wk_imin(top + m + margin, sizes[WK_AXIS_H]);
        for (int64_t y = top > 0 ? top + margin : 0; y < end && list->count < MAX_RUNS; y++) {
            const int64_t row = (at.image * sizes[WK_AXIS_D] + z) * sizes[WK_AXIS_H] + y;
            const int64_t lines = wk_divide_up((count * m + margin) * pixel, WK_CACHE_LINE);
            list->runs[list->count++] =
                (line_run){(uintptr_t)job->operands[operand] +
                               (uintptr_t)((row * sizes[WK_AXIS_W] + left) * pixel),
                           lines};
            list->share += lines;
        }
        tiles -= count;
        at.x += (count - 1) * m;
        step_to_next_tile(p, &at);
    }
}

static void convolve_tiles(void *context, int64_t item, void *memory) {
    const wk_winograd_job *job = context;
    T *scratch = memory;
    const int m = job->problem->tile;
    const wk_packed_product_problem *p = job->problem;
    const int64_t block = item % job->blocks, group = item / job->blocks;
    const int64_t each = job->tiles / job->blocks, larger = job->tiles % job->blocks;
    const int64_t first_tile = block * each + wk_imin(block, larger);
    const position start = position_of(job, first_tile);
    const T *zeros = memset(scratch, 0, (size_t)p->channels * sizeof(T));
    fetch_list pixels;
    pixels.count = pixels.done = 0;
    pixels.share = 0;
    term_products products = {.pixels = &pixels,
                              .patches = scratch + job->patches_offset,
                              .sums = scratch + job->sums_offset,
                              .tiles = each + (block < larger),
                              .terms = wk_winograd_terms(m),
                              .k = p->window.axes[WK_AXIS_D].taps * p->channels,
                              .pitch = job->pitch};
    transform_patches(job, start, zeros, &products);

    const int64_t panels = wk_divide_up(p->outputs, TILE_COLUMNS);
    const int64_t begin = group * panels / job->panel_groups * TILE_COLUMNS;
    const int64_t end = (group + 1) * panels / job->panel_groups * TILE_COLUMNS;
    if (job->panel_groups == 1) {
        list_rows(&pixels, job, start, products.tiles, WK_PACKED_RESIDUAL);
        list_rows(&pixels, job, start, products.tiles, WK_PACKED_OUT);
    }
    if (block + 1 < job->blocks)
        list_rows(&pixels, job, position_of(job, first_tile + products.tiles), each,
                  WK_PACKED_INPUT);
    const int64_t turns =
        (end - begin) / TILE_COLUMNS * products.terms * wk_divide_up(products.tiles, TILE_ROWS);
    pixels.share = wk_divide_up(pixels.share, wk_imax(turns - pixels.count, turns / 2));
    for (int64_t first = begin; first < end; first += TILE_COLUMNS) {
        const T *panel =
            (const T *)job->operands[WK_PACKED_WEIGHTS] + panel_start(first, m, products.k);
        const int64_t width = panel_width(p->outputs, first);
        for (int64_t i = first; i < wk_imin(first + width, p->outputs); i++)
            __builtin_prefetch(central_tap(job, i), 0, 2);
        products.filters = panel + WK_FIRST_TERM_ROW * width;
        multiply_panel(&products, width / LANES);
        finish_tiles(job, start, zeros, &products, panel, first);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->conv->pack_winograd = pack_panels;
    kernels->conv->convolve_tiles = convolve_tiles;
}
