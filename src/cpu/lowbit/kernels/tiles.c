/** The register tiles of a low-bit product. One span of a few panels at a time is unpacked to
 * bytes, which stay in the L1 cache while every row meets them. The integer sums are exact and the
 * others have one order, so every instruction set has the same bits. */
#include "base/platform.h"
#include "cpu/lowbit/kernels/strips.h"
#include "simd/products.h"
#include "simd/signed_dots.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    ROWS = WK_ROUNDED_ROWS, // by PANELS sums in integers, and as many in floats
    PANELS = VECTOR_REGISTERS == 32 ? 3 : 1,
    COLUMNS = PANELS * LANES,
    STRIP_QUADS = WK_STRIP / WK_QUAD,
};

typedef struct {
    byte_lanes codes[WK_SPAN / WK_QUAD][PANELS]; // less 2^(bits-1)
    vec scales[WK_SPAN_STRIPS][PANELS];
    vec shifts[WK_SPAN_STRIPS][PANELS]; // what a correction adds, if there are zero points
    int strips;
} unpacked_span;

/** How the codes are multiplied. */
typedef struct {
    ints (*add_dot)(ints sums, byte_lanes codes, ints x);
    bool is_unsigned; // they lie around WK_CODE_MIDDLE, and not around 0
} multiplier;

/** The next block's codes, of which each strip of each tile fetches a share. */
typedef struct {
    uintptr_t address;
    int64_t lines;
} prefetch;

// Unpacking

WK_INLINE void unpack_codes(unpacked_span *span, int panel, const char *strip, uint64_t flips,
                            int width) {
    const uint64_t offsets = (uint64_t)(WK_CODE_MIDDLE - (1 << (width - 1))) * 0x0101010101010101;
    for (int s = 0, strips = span->strips; s < strips; s++, strip += width * sizeof(vec)) {
        byte_lanes slots[SLOTS];
        read_strip(slots, strip, width);
        WK_UNROLL
        for (int q = 0; q < STRIP_QUADS; q++)
            span->codes[s * STRIP_QUADS + q][panel] = (slots[q] + offsets) ^ flips;
    }
}

static void unpack_scales(unpacked_span *span, int panel, wk_panel first, int64_t number,
                          int64_t first_strip) {
    const int64_t per_group = first.strips_per_group, size = first.has_wide_scales ? 4 : 2;
    int64_t group = number * first.groups + (per_group > 1 ? first_strip / per_group : first_strip);
    int64_t done = per_group > 1 ? first_strip % per_group : 0;
    for (int s = 0; s < span->strips; s++) {
        const int64_t ahead = (group + PANELS * first.groups) * LANES * size;
        __builtin_prefetch((const void *)((uintptr_t)first.scales + (uintptr_t)ahead), 0, 2);
        const vec scales = span->scales[s][panel] = scales_of(&first, group);
        if (first.zeros)
            span->shifts[s][panel] = (zeros_of(&first, group) - (float)(1 << (first.bits - 1))) *
                                     (1.0F / WK_CODE_MIDDLE) * scales;
        if (++done < per_group) continue;
        done = 0;
        group++;
    }
}

static WK_NOINLINE void unpack_span(unpacked_span *span, const wk_lowbit_block *block,
                                    int64_t first_strip, bool is_unsigned) {
    const wk_panel *first = &block->first;
    const int64_t strips = first->groups * first->strips_per_group;
    const uint64_t flips = is_unsigned ? 0 : 0x8080808080808080;
    span->strips = (int)wk_imin(WK_SPAN_STRIPS, strips - first_strip);
    for (int panel = 0; panel < PANELS; panel++) {
        const int64_t number = wk_imin(panel, (block->n - 1) / LANES); // the last one may repeat
        const char *codes =
            first->codes + (number * strips + first_strip) * first->bits * WK_VECTOR_BYTES;
        switch (first->bits) {
        case 2: unpack_codes(span, panel, codes, flips, 2); break;
        case 3: unpack_codes(span, panel, codes, flips, 3); break;
        case 4: unpack_codes(span, panel, codes, flips, 4); break;
        case 5: unpack_codes(span, panel, codes, flips, 5); break;
        case 6: unpack_codes(span, panel, codes, flips, 6); break;
        case 7: unpack_codes(span, panel, codes, flips, 7); break;
        default: unpack_codes(span, panel, codes, flips, 8);
        }
        unpack_scales(span, panel, *first, number, first_strip);
    }
}

// Multiplying. A span's own sums are in units of its activations' scale.

WK_INLINE ints first_dots(multiplier how, int32_t correction) {
    return (ints){0} + (how.is_unsigned ? correction : 0);
}

WK_INLINE void add_outlier(multiplier how, vec *sums, const unpacked_span *span,
                           const wk_outlier *outlier) {
    const byte_lanes *codes = span->codes[outlier->quad];
    const vec *scales = span->scales[outlier->quad / STRIP_QUADS];
    const ints first = first_dots(how, outlier->correction), quad = splat_four(outlier->values);
    WK_UNROLL
    for (int p = 0; p < PANELS; p++)
        sums[p] = vfma(__builtin_convertvector(how.add_dot(first, codes[p], quad), vec), scales[p],
                       sums[p]);
}

/** Starts the sums with the high parts of the outliers. */
WK_INLINE void sum_outliers(multiplier how, vec (*sums)[PANELS], const unpacked_span *span,
                            const wk_rounded_span *x, int rows) {
    WK_UNROLL
    for (int i = 0; i < rows * PANELS; i++) sums[i / PANELS][i % PANELS] = (vec){0};
    int number = 0;
#pragma GCC unroll 1
    do {
        WK_UNROLL
        for (int i = 0; i < rows; i++) add_outlier(how, sums[i], span, &x[i].outliers[number]);
    } while (++number < wk_outlier_count(span->strips));
    WK_UNROLL
    for (int i = 0; i < rows * PANELS; i++) sums[i / PANELS][i % PANELS] *= (float)WK_OUTLIER_UNIT;
}

WK_INLINE void add_strip(multiplier how, vec (*sums)[PANELS], const unpacked_span *span,
                         const wk_rounded_span *x, int64_t strip, int rows) {
    ints dots[ROWS][PANELS];
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        WK_UNROLL
        for (int p = 0; p < PANELS; p++) dots[i][p] = first_dots(how, x[i].corrections[strip]);
    }
#pragma GCC unroll 1
    for (int64_t q = 0; q < STRIP_QUADS; q++) {
        WK_UNROLL
        for (int i = 0; i < rows; i++) {
            const ints quad = splat_four(x[i].values + strip * WK_STRIP + q * WK_QUAD);
            WK_UNROLL
            for (int p = 0; p < PANELS; p++)
                dots[i][p] = how.add_dot(dots[i][p], span->codes[strip * STRIP_QUADS + q][p], quad);
        }
    }
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        WK_UNROLL
        for (int p = 0; p < PANELS; p++)
            sums[i][p] =
                vfma(__builtin_convertvector(dots[i][p], vec), span->scales[strip][p], sums[i][p]);
    }
}

/** Sets `totals` to the span's products plus `earlier`, whose rows are `pitch` vectors apart. */
WK_INLINE void multiply_tile(multiplier how, vec *totals, const vec *earlier, int64_t pitch,
                             const unpacked_span *span, const wk_rounded_span *x, prefetch *ahead,
                             int rows) {
    vec sums[ROWS][PANELS];
    sum_outliers(how, sums, span, x, rows);
    int64_t strip = 0;
    do {
        for (int64_t i = 0; i < ahead->lines; i++, ahead->address += WK_CACHE_LINE)
            __builtin_prefetch((const void *)ahead->address, 0, 2);
        add_strip(how, sums, span, x, strip, rows);
    } while (++strip < span->strips);
    WK_UNROLL
    for (int i = 0; i < rows; i++, totals += PANELS, earlier += pitch) {
        const vec scale = splat(x[i].scale);
        WK_UNROLL
        for (int p = 0; p < PANELS; p++) totals[p] = vfma(sums[i][p], scale, earlier[p]);
    }
}

static WK_NOINLINE void add_zero_points(vec *totals, const unpacked_span *span,
                                        const wk_rounded_span *x) {
    for (int p = 0; p < PANELS; p++) {
        vec sum = {0};
        for (int s = 0; s < span->strips; s++) sum += span->shifts[s][p] * (float)x->corrections[s];
        for (int i = 0; i < wk_outlier_count(span->strips); i++)
            sum += span->shifts[x->outliers[i].quad / STRIP_QUADS][p] *
                   (float)(x->outliers[i].correction * WK_OUTLIER_UNIT);
        totals[p] += sum * x->scale;
    }
}

/** A block's share of each row is too short for the processor to fetch ahead by itself. */
WK_INLINE void prefetch_rows(const float *first, int64_t pitch, int64_t rows) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < COLUMNS; j += WK_CACHE_LINE / sizeof *first)
            __builtin_prefetch(
                (const void *)((uintptr_t)(first + i * pitch) + (uintptr_t)j * sizeof *first));
}

/** Applies the residual and the activation to a tile, and copies it to the output. */
static WK_NOINLINE void finish(const wk_lowbit_block *block, int64_t row, int64_t rows) {
    const int64_t n = block->n, pitch = block->pitch;
    float *tile = block->sums + row * COLUMNS, *out = block->out + row * pitch;
    const float *residual = block->residual ? block->residual + row * pitch : NULL;
    for (int64_t i = 0; residual && i < rows; i++)
        for (int64_t j = 0; j < n; j += LANES)
            vstore(tile + i * COLUMNS + j,
                   vload(tile + i * COLUMNS + j) +
                       vload_first(residual + i * pitch + j, wk_imin(LANES, n - j)));
    const vec low = splat(block->low), high = splat(block->high);
    for (int64_t i = 0; block->clamps && i < rows * COLUMNS; i += LANES)
        vstore(tile + i, vclamp(vload(tile + i), low, high));
    if (block->activation)
        block->activation((char *[]){(char *)tile, (char *)tile}, rows * COLUMNS, 0);
    for (int64_t i = 0; i < rows; i++, out += pitch, tile += COLUMNS) {
        if (n == COLUMNS) {
            WK_UNROLL
            for (int64_t j = 0; j < COLUMNS; j += LANES) vstore(out + j, vload(tile + j));
            continue;
        }
        for (int64_t j = 0; j < n; j += LANES)
            vstore_first(out + j, vload(tile + j), wk_imin(LANES, n - j));
    }
}

WK_INLINE void multiply_by(multiplier how, const wk_lowbit_block *block) {
    const int64_t m = block->m, strips = block->first.groups * block->first.strips_per_group;
    const int64_t strip_bytes = (int64_t)PANELS * block->first.bits * WK_VECTOR_BYTES;
    prefetch ahead = {(uintptr_t)block->first.codes + (uintptr_t)(strips * strip_bytes),
                      wk_divide_up(strip_bytes, wk_divide_up(m, ROWS) * WK_CACHE_LINE)};
    vec bias[PANELS] = {{0}};
    for (int64_t j = 0; block->bias && j < block->n; j += LANES)
        bias[j / LANES] = vload_first(block->bias + j, wk_imin(LANES, block->n - j));

    unpacked_span span;
    const wk_rounded_span *x = block->x;
    for (int64_t strip = 0; strip < strips; strip += WK_SPAN_STRIPS) {
        const bool is_last = strip + WK_SPAN_STRIPS >= strips;
        unpack_span(&span, block, strip, how.is_unsigned);
        for (int64_t row = 0, rows; row < m; row += rows, x += rows) {
            vec *totals = (vec *)block->sums + row * PANELS;
            const vec *earlier = strip ? totals : bias;
            const int64_t pitch = strip ? PANELS : 0;
            rows = m - row >= ROWS ? ROWS : 1;
            if (is_last) prefetch_rows(block->out + row * block->pitch, block->pitch, rows);
            if (is_last && block->residual)
                prefetch_rows(block->residual + row * block->pitch, block->pitch, rows);
            if (rows == ROWS)
                multiply_tile(how, totals, earlier, pitch, &span, x, &ahead, ROWS);
            else
                multiply_tile(how, totals, earlier, pitch, &span, x, &ahead, 1);
            for (int64_t i = 0; block->first.zeros && i < rows; i++)
                add_zero_points(totals + i * PANELS, &span, &x[i]);
            if (is_last) finish(block, row, rows);
        }
    }
}

static void multiply_block(const wk_lowbit_block *block) {
    multiply_by((multiplier){vadd_dot, false}, block);
}

#if defined(WK_DOT_PRODUCT_ISA)
WK_USES_DOT_PRODUCT static void multiply_with_dot_product(const wk_lowbit_block *block) {
    multiply_by((multiplier){vadd_dot_at_once, DOT_CODES_ARE_UNSIGNED}, block);
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->block_columns = COLUMNS;
    kernels->lowbit->multiply_block = multiply_block;
#if defined(WK_DOT_PRODUCT_ISA)
    if (wk_processor_runs(WK_DOT_PRODUCT_ISA))
        kernels->lowbit->multiply_block = multiply_with_dot_product;
#endif
}
