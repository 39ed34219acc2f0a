/** A block of a low-bit product. A lane is a row of the weights, so no sum crosses lanes. One strip
 *  at a time is unpacked into registers, where every row of activations meets it. The integer sums
 *  are exact and the others have one order, so every instruction set has the same bits. */
#include "base/lookahead.h"
#include "base/platform.h"
#include "cpu/lowbit/kernels/strips.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    PANELS = VECTOR_REGISTERS == 32 ? 2 : 1,
    ROWS = 4, // whose sums by PANELS are enough to hide a dot product's latency
    COLUMNS = WK_BLOCK_COLUMNS,
    PITCH = COLUMNS / LANES, // of the block's sums, in vectors
    PREFETCH_BYTES = 16384,  // far enough ahead to hide the walks of page tables too
    NARROW_LEVELS = 6,       // bits; such levels can be summed in 16 bits for longer
};

/** The weights of one strip of a panel: each is its scale times (its code - its zero). */
typedef struct {
    byte_lanes codes[SLOTS];
    vec scales;
    ints zeros;
} strip;

/** Those of one block of the result. */
typedef struct {
    int64_t first, count;
    int64_t end; // of the blocks that this thread has taken
} columns;

/** How codes become the bytes that are multiplied. */
typedef struct {
    byte_lanes levels;
    int width;    // of those bytes
    int32_t zero; // unless the matrix has its own
    bool flips;   // their top bits, to make them signed
} decoder;

WK_INLINE decoder decoder_of(const wk_lowbit_format *f, bool has_dot) {
    typedef int8_t bytes __attribute__((vector_size(WK_VECTOR_BYTES)));
    decoder d = {.width = f->bits};
    if (f->has_levels) {
        int magnitudes = 0;
        for (int i = 0; i < WK_MAX_LEVELS; i++) magnitudes |= f->levels[i] ^ (f->levels[i] >> 7);
        d.width = magnitudes < 1 << (NARROW_LEVELS - 1) ? NARROW_LEVELS : 8;
        bytes levels;
        for (int i = 0; i < WK_VECTOR_BYTES; i += WK_MAX_LEVELS)
            memcpy((char *)&levels + i, f->levels, WK_MAX_LEVELS);
        d.levels = (byte_lanes)(d.width == 8 ? levels ^ -128 : levels + (1 << (NARROW_LEVELS - 1)));
    }
    d.flips = (!has_dot || DOT_CODES_ARE_SIGNED) && d.width == 8;
    d.zero = d.flips ? 0 : 1 << (d.width - 1);
    return d;
}

/** `number` counts the strips of all panels. */
WK_INLINE void unpack(strip *s, const wk_lowbit_format *f, const decoder *d, const char *codes,
                      int64_t number) {
    codes += number * f->bits * WK_VECTOR_BYTES;
    switch (f->bits) {
    case 2: read_strip(s->codes, codes, 2); break;
    case 3: read_strip(s->codes, codes, 3); break;
    case 4: read_strip(s->codes, codes, 4); break;
    case 5: read_strip(s->codes, codes, 5); break;
    case 6: read_strip(s->codes, codes, 6); break;
    case 7: read_strip(s->codes, codes, 7); break;
    default: read_strip(s->codes, codes, 8);
    }
    if (f->has_levels) {
        WK_UNROLL
        for (int i = 0; i < SLOTS; i++) s->codes[i] = vlookup_bytes(d->levels, s->codes[i]);
    }
    if (d->flips) {
        WK_UNROLL
        for (int i = 0; i < SLOTS; i++) s->codes[i] ^= 0x8080808080808080;
    }
}

/** `group` counts those of all panels. */
WK_INLINE void read_group(strip *s, const wk_lowbit_format *f, const decoder *d, const char *image,
                          int64_t group) {
    s->scales = f->has_wide_scales
                    ? vload((const float *)(image + f->scales) + group * LANES)
                    : vload_bfloat16((const uint16_t *)(image + f->scales) + group * LANES);
    s->zeros = (ints){0} + d->zero;
    if (!f->zeros) return;
    const uint8_t *bytes = (const uint8_t *)image + f->zeros + group * LANES;
    ints zeros;
    for (int i = 0; i < LANES; i++) zeros[i] = bytes[i];
    s->zeros = zeros - (d->flips ? 128 : 0);
}

WK_INLINE vec add_scaled(vec sums, ints dots, const strip *s, const wk_activations *x) {
    return vfma(__builtin_convertvector(dots, vec), s->scales * x->scale, sums);
}

/** A `width` of 0 uses the dot-product instruction. */
WK_INLINE vec add_row(vec sums, const strip *s, const wk_activations *x, int width) {
    ints dots = s->zeros * x->negated_sum;
    if (width) return add_scaled(sums, dots + vdot_bytes(s->codes, x->values, width), s, x);
#if defined(WK_DOT_PRODUCT_ISA)
    ints more = {0}; // a second chain, since each step waits for the one before
    WK_UNROLL
    for (int i = 0; i < SLOTS; i += 2) {
        more = vadd_dot(more, s->codes[i], x->values, i);
        dots = vadd_dot(dots, s->codes[i + 1], x->values, i + 1);
    }
    dots += more;
#endif
    return add_scaled(sums, dots, s, x);
}

WK_INLINE void add_to_panels(vec *sums, const strip *s, int panels, const wk_activations *x,
                             int width) {
    WK_UNROLL
    for (int p = 0; p < panels; p++) sums[p] = add_row(sums[p], &s[p], x, width);
}

/** The processor's own prefetcher leaves memory half idle. What is needed soon goes to the L1
 *  cache, and the rest to L2. */
WK_INLINE void prefetch(const void *start, int64_t offset, int64_t bytes, bool is_soon) {
    for (int64_t i = 0; i < bytes; i += WK_CACHE_LINE) {
        const void *address = (const void *)((uintptr_t)start + (uintptr_t)(offset + i));
        if (is_soon)
            __builtin_prefetch(address, 0, 3);
        else
            __builtin_prefetch(address, 0, 2);
    }
}

/** The rows from `row` on, and then the remainders of the outliers, for some panels. */
WK_INLINE void add_rows(vec *sums, const strip *s, int panels, const wk_rounded_rows *x,
                        int64_t number, int64_t row, int width) {
    const int64_t first = number * x->rows;
    for (; row < x->rows; row++)
        add_to_panels(sums + row * PITCH, s, panels, &x->values[first + row], width);
    for (int64_t base = 0; base < x->rows; base += 64)
        for (uint64_t left = x->outliers[number].words[base / 64]; left; left &= left - 1) {
            row = base + __builtin_ctzll(left);
            add_to_panels(sums + row * PITCH, s, panels, &x->remainders[first + row], width);
        }
}

// The common formats have loops of their own, which take one panel at a time. With the dot-product
// instruction they are only for one row, whose sums stay in a register.

/** The last three are constants. */
WK_INLINE void multiply_as(vec *sums, const wk_lowbit_block *block, columns some, decoder d,
                           int code_bits, bool has_levels, int width) {
    const wk_lowbit_format f = {.scales = block->format.scales,
                                .bits = code_bits,
                                .has_wide_scales = block->format.has_wide_scales,
                                .has_levels = has_levels};
    const char *image = block->image, *codes = image + block->format.codes;
    const int64_t strips = block->format.groups, bytes = (int64_t)code_bits * WK_VECTOR_BYTES;
    const int64_t scale_bytes = (int64_t)LANES * (f.has_wide_scales ? 4 : 2);
    const wk_rounded_rows x = block->x;
    const int64_t ahead = PREFETCH_BYTES / bytes, end = some.end / LANES * strips;
    int64_t number = some.first / LANES * strips;
    for (int64_t left = some.count; left > 0; left -= LANES, sums++) {
        vec sum = *sums;
        for (int64_t i = 0; i < strips; i++, number++) {
            if (number + ahead < end) {
                WK_UNROLL
                for (int line = 0; line < bytes; line += WK_CACHE_LINE)
                    prefetch(codes, (number + ahead) * bytes + line, 1, true);
                prefetch(image + f.scales, (number + ahead) * scale_bytes, 1, true);
            }
            strip s;
            read_group(&s, &f, &d, image, number);
            unpack(&s, &f, &d, codes, number);
            if (width) {
                add_rows(sums, &s, 1, &x, i, 0, width);
                continue;
            }
            sum = add_row(sum, &s, &x.values[i], 0);
            if (x.outliers[i].words[0]) sum = add_row(sum, &s, &x.remainders[i], 0);
        }
        if (!width) *sums = sum;
    }
}

WK_INLINE bool multiply_with_bits(vec *sums, const wk_lowbit_block *block, columns some, decoder d,
                                  int code_bits, bool has_dot) {
    if (code_bits > WK_MAX_LEVEL_BITS || !block->format.has_levels)
        multiply_as(sums, block, some, d, code_bits, false, has_dot ? 0 : code_bits);
    else if (has_dot || d.width == NARROW_LEVELS)
        multiply_as(sums, block, some, d, code_bits, true, has_dot ? 0 : NARROW_LEVELS);
    else if (code_bits == WK_MAX_LEVEL_BITS) // as GGUF has them
        multiply_as(sums, block, some, d, code_bits, true, 8);
    else
        return false;
    return true;
}

/** Returns false if there is no such loop. */
WK_INLINE bool multiply_common(vec *sums, const wk_lowbit_block *block, columns some, decoder d,
                               bool has_dot) {
    if (block->format.zeros || block->format.strips_per_group > 1 || (has_dot && block->x.rows > 1))
        return false;
    switch (block->format.bits) {
    case 2: return multiply_with_bits(sums, block, some, d, 2, has_dot);
    case 3: return multiply_with_bits(sums, block, some, d, 3, has_dot);
    case 4: return multiply_with_bits(sums, block, some, d, 4, has_dot);
    case 5: return multiply_with_bits(sums, block, some, d, 5, has_dot);
    case 6: return multiply_with_bits(sums, block, some, d, 6, has_dot);
    case 7: return multiply_with_bits(sums, block, some, d, 7, has_dot);
    default: return multiply_with_bits(sums, block, some, d, 8, has_dot);
    }
}

// Any format, a few panels at a time

#if defined(WK_DOT_PRODUCT_ISA)
/** ROWS rows, for weights that all have the same zero. */
WK_INLINE void add_tile(vec *sums, const strip *s, const wk_activations *x, int32_t zero) {
    ints dots[ROWS][PANELS];
    WK_UNROLL
    for (int i = 0; i < ROWS * PANELS; i++)
        dots[i / PANELS][i % PANELS] =
            (ints)splat_bits((uint32_t)(x[i / PANELS].negated_sum * zero));
    WK_UNROLL
    for (int slot = 0; slot < SLOTS; slot++) {
        WK_UNROLL
        for (int i = 0; i < ROWS; i++) {
            WK_UNROLL
            for (int p = 0; p < PANELS; p++)
                dots[i][p] = vadd_dot(dots[i][p], s[p].codes[slot], x[i].values, slot);
        }
    }
    WK_UNROLL
    for (int i = 0; i < ROWS; i++) {
        WK_UNROLL
        for (int p = 0; p < PANELS; p++)
            sums[i * PITCH + p] = add_scaled(sums[i * PITCH + p], dots[i][p], &s[p], &x[i]);
    }
}
#endif

WK_INLINE void add_strip(vec *sums, const strip *s, const wk_lowbit_format *f, wk_rounded_rows x,
                         const decoder *d, int64_t number, bool has_dot) {
#if defined(WK_DOT_PRODUCT_ISA)
    if (has_dot) {
        int64_t row = 0;
        for (; row + ROWS <= x.rows && !f->zeros; row += ROWS)
            add_tile(sums + row * PITCH, s, &x.values[number * x.rows + row], d->zero);
        add_rows(sums, s, PANELS, &x, number, row, 0);
        return;
    }
#endif
    (void)f, (void)has_dot;
    switch (d->width) {
    case 5:
    case 6: add_rows(sums, s, PANELS, &x, number, 0, 6); break;
    case 7: add_rows(sums, s, PANELS, &x, number, 0, 7); break;
    case 8: add_rows(sums, s, PANELS, &x, number, 0, 8); break;
    default: add_rows(sums, s, PANELS, &x, number, 0, 4);
    }
}

/** PANELS panels from this one of the block's on. If they run out, the last is repeated. */
WK_INLINE void multiply_panels(vec *sums, const wk_lowbit_block *block, columns some,
                               const decoder *d, int64_t panel, bool has_dot) {
    const wk_lowbit_format f = block->format;
    const wk_rounded_rows x = block->x;
    const char *image = block->image, *codes = image + f.codes;
    const int64_t strips = f.groups * f.strips_per_group, first = some.first / LANES + panel;
    const int64_t strip_bytes = (int64_t)f.bits * WK_VECTOR_BYTES;
    const int64_t scale_bytes = (int64_t)LANES * (f.has_wide_scales ? 4 : 2);
    int64_t panels[PANELS];
    for (int p = 0; p < PANELS; p++)
        panels[p] = first + wk_imin(p, (some.count - 1) / LANES - panel);

    strip s[PANELS];
    for (int64_t group = 0, i = 0; group < f.groups; group++) {
        prefetch(image + f.scales, ((first + PANELS) * f.groups + PANELS * group) * scale_bytes,
                 PANELS * scale_bytes, false);
        WK_UNROLL
        for (int p = 0; p < PANELS; p++)
            read_group(&s[p], &f, d, image, panels[p] * f.groups + group);
        for (const int64_t end = i + f.strips_per_group; i < end; i++) {
            prefetch(codes, ((first + PANELS) * strips + PANELS * i) * strip_bytes,
                     PANELS * strip_bytes, false);
            WK_UNROLL
            for (int p = 0; p < PANELS; p++) unpack(&s[p], &f, d, codes, panels[p] * strips + i);
            add_strip(sums + panel, s, &f, x, d, i, has_dot);
        }
    }
}

// Whole blocks

/** Starts each row's sums with the bias. A block's share of the rows of the output and the residual
 *  is too short for the processor to fetch ahead by itself. */
WK_INLINE void start(float *sums, const wk_lowbit_block *block, columns some) {
    vec bias[PITCH] = {{0}};
    for (int64_t j = 0; block->bias && j < some.count; j += LANES)
        bias[j / LANES] = vload_first(block->bias + some.first + j, wk_imin(LANES, some.count - j));
    for (int64_t i = 0; i < block->x.rows; i++) {
        const int64_t at = (i * block->n + some.first) * (int64_t)sizeof(float);
        memcpy(sums + i * COLUMNS, bias, sizeof bias);
        prefetch(block->out, at, sizeof bias, false);
        if (block->residual) prefetch(block->residual, at, sizeof bias, false);
    }
}

/** Applies the residual and the activation to the sums, and copies them to the output. */
static WK_NOINLINE void finish(float *sums, const wk_lowbit_block *block, columns some) {
    const int64_t rows = block->x.rows, n = some.count, pitch = block->n;
    const float *residual = block->residual ? block->residual + some.first : NULL;
    float *out = block->out + some.first;
    for (int64_t i = 0; residual && i < rows; i++)
        for (int64_t j = 0; j < n; j += LANES)
            vstore(sums + i * COLUMNS + j,
                   vload(sums + i * COLUMNS + j) +
                       vload_first(residual + i * pitch + j, wk_imin(LANES, n - j)));
    const vec low = splat(block->low), high = splat(block->high);
    for (int64_t i = 0; block->clamps && i < rows * COLUMNS; i += LANES)
        vstore(sums + i, vclamp(vload(sums + i), low, high));
    if (block->activation)
        block->activation((char *[]){(char *)sums, (char *)sums}, rows * COLUMNS, 0);
    for (int64_t i = 0; i < rows; i++, out += pitch, sums += COLUMNS) {
        if (n == COLUMNS) {
            WK_UNROLL
            for (int64_t j = 0; j < COLUMNS; j += LANES) vstore(out + j, vload(sums + j));
            continue;
        }
        for (int64_t j = 0; j < n; j += LANES)
            vstore_first(out + j, vload(sums + j), wk_imin(LANES, n - j));
    }
}

/** Asks at once for all that another thread has just written, and for the first of the weights. */
WK_INLINE void prefetch_for_one_row(const wk_lowbit_block *block, int64_t first, int64_t count) {
    const wk_lowbit_format *f = &block->format;
    const int64_t strips = f->groups * f->strips_per_group;
    const int64_t scale_bytes = f->groups * (f->has_wide_scales ? 4 : 2); // of a column
    const int64_t code_bytes = strips * f->bits * (WK_STRIP / 8);
    const char *scales = block->image + f->scales + first * scale_bytes;
    const char *codes = block->image + f->codes + first * code_bytes;
    prefetch(block->x.outliers, 0, strips * (int64_t)(sizeof(wk_row_set) + sizeof(wk_activations)),
             true);
    prefetch(scales, 0, PREFETCH_BYTES / 8, true);
    prefetch(codes, 0, PREFETCH_BYTES, true);
    wk_note_stream(scales, (size_t)(count * scale_bytes));
    wk_note_stream(codes, (size_t)(count * code_bytes));
}

WK_INLINE void multiply_blocks(const wk_lowbit_block *block, int64_t begin, int64_t end,
                               bool has_dot) {
    vec sums[WK_BLOCK_ROWS * PITCH];
    prefetch(block, 0, sizeof *block, true);
    if (block->x.rows == 1) prefetch_for_one_row(block, begin * COLUMNS, (end - begin) * COLUMNS);
    const decoder d = decoder_of(&block->format, has_dot);
    for (int64_t first = begin * COLUMNS; first < end * COLUMNS; first += COLUMNS) {
        const columns some = {first, wk_imin(COLUMNS, block->n - first), end * COLUMNS};
        start((float *)sums, block, some);
        if (!multiply_common(sums, block, some, d, has_dot))
            for (int64_t panel = 0; panel * LANES < some.count; panel += PANELS)
                multiply_panels(sums, block, some, &d, panel, has_dot);
        finish((float *)sums, block, some);
    }
}

static void multiply(void *rows, int64_t begin, int64_t end) {
    multiply_blocks(rows, begin, end, false);
}

#if defined(WK_DOT_PRODUCT_ISA)
WK_USES_DOT_PRODUCT static void multiply_with_dot_product(void *rows, int64_t begin, int64_t end) {
    multiply_blocks(rows, begin, end, true);
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->multiply = multiply;
#if defined(WK_DOT_PRODUCT_ISA)
    if (wk_processor_runs(WK_DOT_PRODUCT_ISA))
        kernels->lowbit->multiply = multiply_with_dot_product;
#endif
}
