/** Weighted sums of rows, which resize one axis of an image. The uint32 variant serves bytes. */
#include "cpu/nn/layers.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

#if WK_T_INT
typedef uint8_t pixel;
typedef pixel pixels __attribute__((vector_size(LANES)));

WK_INLINE vec read_pixels(const pixel *source) {
    vec x; // gcc makes one instruction of this loop, but several of a conversion
    WK_UNROLL
    for (int i = 0; i < LANES; i++) x[i] = source[i];
    return x;
}

WK_INLINE void write_pixels(pixel *target, vec sums, int shift) {
    ints x = ((ints)sums + (1 << shift) / 2) >> shift;
    x &= ~(x >> 31);
    const pixels narrow = __builtin_convertvector(x | (UINT8_MAX - x) >> 31, pixels);
    memcpy(target, &narrow, sizeof narrow);
}
#else
typedef T pixel;

WK_INLINE vec read_pixels(const pixel *source) { return vload(source); }
WK_INLINE void write_pixels(pixel *target, vec sums, WK_UNUSED int shift) { vstore(target, sums); }
#endif

enum { VECTORS = 4, COLUMNS = VECTORS * LANES }; // that are summed at a time

typedef struct {
    const pixel *rows[WK_MAX_RESAMPLED_TAPS];
    T weights[WK_MAX_RESAMPLED_TAPS];
    int64_t count;
    int shift;
} row_taps;

/** The vectors that would pass the row's end overlap the others. */
WK_INLINE void sum_columns(pixel *result, const row_taps *taps, int64_t column, int64_t width,
                           int vectors) {
    vec sums[VECTORS];
    int64_t at[VECTORS];
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        at[v] = wk_imin(column + v * LANES, width - LANES);
        sums[v] = read_pixels(taps->rows[0] + at[v]) * taps->weights[0];
    }
    for (int64_t k = 1; k < taps->count; k++) {
        WK_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] =
                vmultiply_add(read_pixels(taps->rows[k] + at[v]), splat(taps->weights[k]), sums[v]);
    }
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++) write_pixels(result + at[v], sums[v], taps->shift);
}

static void resample_rows(void *context, int64_t begin, int64_t end) {
    const wk_layer_job *job = context;
    const wk_resample_problem *p = (const wk_resample_problem *)job->problem;
    const int64_t *positions = (const int64_t *)job->operands[WK_RESAMPLE_POSITIONS];
    const T *weights = (const T *)job->operands[WK_RESAMPLE_WEIGHTS];
    const int64_t inner = p->inner, to = p->to;
    const pixel *plane =
        (const pixel *)job->operands[WK_RESAMPLE_INPUT] + begin / to * p->from * inner;
    row_taps taps;
    taps.shift = p->shift;
    for (int64_t row = begin, i = begin % to; row < end; row++) {
        int64_t k = 0;
        for (; k < p->taps && positions[k * to + i] >= 0; k++) {
            taps.rows[k] = plane + positions[k * to + i] * inner;
            taps.weights[k] = weights[k * to + i];
        }
        taps.count = k;
        pixel *result = (pixel *)job->operands[WK_RESAMPLE_RESULT] + row * inner;
        int64_t column = k ? 0 : inner;
        if (!k) memset(result, 0, (size_t)inner * sizeof *result);
        for (; column + COLUMNS / 2 < inner; column += COLUMNS)
            sum_columns(result, &taps, column, inner, VECTORS);
        if (column < inner) sum_columns(result, &taps, column, inner, VECTORS / 2);
        if (++i < to) continue;
        i = 0;
        plane += p->from * inner;
    }
}

// Short rows. A band of planes is transposed, so that each plane has a lane.

enum { MAX_SUMS = 128 }; // that are held at a time

typedef struct {
    int64_t planes, in_pitch, out_pitch;
    const pixel *in;
    pixel *out;
    int shift;
} band;

/** Reads LANES elements of each plane. Those past the last plane or element are copies or zeros. */
static WK_NOINLINE void read_square(const band *b, vec *lines, int64_t first) {
    vec square[LANES];
    const int64_t count = b->in_pitch - first;
    const pixel *source = b->in + first;
    if (count >= LANES) {
        WK_UNROLL
        for (int i = 0; i < LANES; i++, source += i < b->planes ? b->in_pitch : 0)
            square[i] = read_pixels(source);
    } else {
        pixel room[LANES][LANES] = {0};
        for (int64_t i = 0; i < b->planes; i++)
            memcpy(room[i], source + i * b->in_pitch, (size_t)count * sizeof(pixel));
        WK_UNROLL
        for (int i = 0; i < LANES; i++) square[i] = read_pixels(room[i]);
    }
    vtranspose_square(square);
    WK_UNROLL
    for (int i = 0; i < LANES; i++) lines[i] = square[i];
}

static WK_NOINLINE void write_square(const band *b, const vec *lines, int64_t first,
                                     int64_t count) {
    vec square[LANES];
    pixel room[LANES][LANES];
    WK_UNROLL
    for (int i = 0; i < LANES; i++) square[i] = lines[i];
    vtranspose_square(square);
    const bool is_whole = count >= LANES && b->planes == LANES;
    pixel *target = is_whole ? b->out + first : *room;
    const int64_t pitch = is_whole ? b->out_pitch : LANES;
    const int shift = b->shift;
    WK_UNROLL
    for (int i = 0; i < LANES; i++) write_pixels(target + i * pitch, square[i], shift);
    for (int64_t i = 0; !is_whole && i < b->planes; i++)
        memcpy(b->out + first + i * b->out_pitch, room[i],
               (size_t)wk_imin(count, LANES) * sizeof(pixel));
}

/** Where a square starts that should hold element `at` of `count`. The last overlaps the others. */
WK_INLINE int64_t square_at(int64_t at, int64_t count) {
    return wk_imax(wk_imin(at, count - LANES), 0);
}

/** How many results from `first` on fit the buffers; and the positions that those read. */
static int64_t find_run(const wk_resample_problem *p, const int64_t *positions, int64_t first,
                        int64_t end, int64_t *lowest, int64_t *highest) {
    *lowest = 0;
    *highest = p->from - 1;
    if (p->to * p->inner <= MAX_SUMS && p->from * p->inner <= WK_MAX_RESAMPLED_SPAN) return p->to;
    int64_t i = first;
    *lowest = p->from;
    *highest = -1;
    for (end = wk_imin(end, first + MAX_SUMS / p->inner); i < end; i++) {
        if (positions[i] < 0) continue;
        int64_t last = p->taps - 1;
        while (positions[last * p->to + i] < 0) last--;
        const int64_t low = wk_imin(*lowest, positions[i]);
        const int64_t high = wk_imax(*highest, positions[last * p->to + i]);
        if ((high + 1 - low) * p->inner > WK_MAX_RESAMPLED_SPAN) break;
        *lowest = low;
        *highest = high;
    }
    return i - first;
}

/** A tap at a time, so that no sum waits for its last term. Position 0 is at lines[zero]. */
WK_INLINE void sum_lines(vec *sums, const vec *lines, int64_t zero, const int64_t *positions,
                         const T *weights, const wk_resample_problem *p, int64_t count,
                         int64_t inner) {
    const int64_t to = p->to, table = p->taps * to;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < inner; j++)
            sums[i * inner + j] =
                positions[i] < 0 ? splat(0) : lines[zero + positions[i] * inner + j] * weights[i];
    for (int64_t k = to; k < table; k += to)
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = 0; j < inner && positions[k + i] >= 0; j++)
                sums[i * inner + j] = vmultiply_add(lines[zero + positions[k + i] * inner + j],
                                                    splat(weights[k + i]), sums[i * inner + j]);
}

static void resample_band(const wk_layer_job *job, const band *b, int64_t first, int64_t end) {
    const wk_resample_problem *p = (const wk_resample_problem *)job->problem;
    const int64_t *positions = (const int64_t *)job->operands[WK_RESAMPLE_POSITIONS];
    const T *weights = (const T *)job->operands[WK_RESAMPLE_WEIGHTS];
    const int64_t inner = p->inner;
    vec lines[LANES + WK_MAX_RESAMPLED_SPAN + LANES], sums[MAX_SUMS + LANES];
    for (int64_t count, low, high; first < end; first += count) {
        count = find_run(p, positions, first, end, &low, &high);
        const int64_t origin = low * inner - LANES, length = count * inner;
        for (int64_t at = low * inner; at < (high + 1) * inner; at += LANES)
            read_square(b, lines + square_at(at, b->in_pitch) - origin, square_at(at, b->in_pitch));
        if (inner == 1)
            sum_lines(sums, lines, -origin, positions + first, weights + first, p, count, 1);
        else
            sum_lines(sums, lines, -origin, positions + first, weights + first, p, count, inner);
        if (length < LANES) memset(sums + length, 0, LANES * sizeof *sums);
        for (int64_t at = 0; at < length; at += LANES)
            write_square(b, sums + square_at(at, length), first * inner + square_at(at, length),
                         length);
    }
}

static void resample_bands(void *context, int64_t begin, int64_t end) {
    const wk_layer_job *job = context;
    const wk_resample_problem *p = (const wk_resample_problem *)job->problem;
    const int64_t runs = wk_divide_up(p->to, WK_RESAMPLED_RUN);
    band b = {.in_pitch = p->from * p->inner, .out_pitch = p->to * p->inner, .shift = p->shift};
    for (int64_t item = begin; item < end; item++) {
        const int64_t first = item % runs * WK_RESAMPLED_RUN, top = item / runs * WK_RESAMPLED_BAND;
        for (int64_t plane = top; plane < wk_imin(top + WK_RESAMPLED_BAND, p->outer);
             plane += LANES) {
            b.planes = wk_imin(LANES, p->outer - plane);
            b.in = (const pixel *)job->operands[WK_RESAMPLE_INPUT] + plane * b.in_pitch;
            b.out = (pixel *)job->operands[WK_RESAMPLE_RESULT] + plane * b.out_pitch;
            resample_band(job, &b, first, wk_imin(first + WK_RESAMPLED_RUN, p->to));
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    const wk_dtype dtype = sizeof(pixel) == 1 ? WK_UINT8 : WK_T_DTYPE;
    kernels->nn->resample_rows[dtype] = resample_rows;
    kernels->nn->resample_bands[dtype] = resample_bands;
}
