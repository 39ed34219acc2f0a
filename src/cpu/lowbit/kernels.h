/** The loops of low-bit weights. */
#pragma once

#include "cpu/kernels.h"

#include <stdalign.h>

enum { WK_MAX_BITS = 8 };

// Packing

/** The values that the loops take at one time. */
enum { WK_PACKING_STEP = 256 };

/** `lanes` is how many of the smallest blocks a block runs side by side: 1, 8 or 16. */
typedef void (*wk_pack_loop)(uint8_t *target, const uint8_t *source, size_t steps, int bits,
                             int lanes);

// Quantised matrices lie in panels, each of as many rows as a vector has 32-bit lanes. A strip is
// 32 columns of a panel: `bits` vectors, which unpack to eight whose lanes have four codes each.
// A group is whole strips, filled up with codes that meet zeros.

enum { WK_STRIP = 32, WK_MAX_PANEL_ROWS = 16 };

/** Some successive groups of a panel. */
typedef struct {
    char *codes;
    char *scales;   // for each group, one for each row: bfloat16, or float32
    uint8_t *zeros; // likewise; NULL if each is 2^(bits-1)
    int64_t groups, strips_per_group;
    int bits;
    bool has_wide_scales;
} wk_panel;

/** A strip's worth of one row of activations. */
typedef struct {
    int8_t values[WK_STRIP];
    float scale, sum; // of the values
} wk_activations;

// A program's layers round activations in spans of several strips, so that a strip's sums need only
// the weights' scales. A quad is four neighbouring activations, which meet one lane of codes.

enum {
    WK_QUAD = 4,
    WK_SPAN_STRIPS = 8,
    WK_SPAN = WK_SPAN_STRIPS * WK_STRIP,
    WK_ROUNDED_ROWS = 4,
    WK_MAX_OUTLIERS = WK_SPAN_STRIPS / 2,
    WK_OUTLIER_UNIT = 128, // what 1 stands for in an outlier's values, in units of the span's scale
    WK_CODE_MIDDLE = 128,  // the unsigned byte that stands for a weight of 0
};

/** The quads of a span that get more than 8 bits: one for every two strips. */
WK_INLINE int wk_outlier_count(int strips) { return (strips + 1) / 2; }

/** The high part of one of a span's largest quads. */
typedef struct {
    int8_t values[WK_QUAD];
    int32_t correction;
    uint32_t quad;
} wk_outlier;

/** A span of one row. Each correction is -WK_CODE_MIDDLE times the sum of its values. */
typedef struct {
    alignas(WK_CACHE_LINE) int8_t values[WK_SPAN];
    int32_t corrections[WK_SPAN_STRIPS];
    wk_outlier outliers[WK_MAX_OUTLIERS];
    float scale;
} wk_rounded_span;

/** Some rows of activations by a few panels, which follow one another in memory. */
typedef struct {
    wk_panel first;
    int64_t m, n;
    const wk_rounded_span *x; // for each span, m of them
    float *sums;              // room for m rows of `block_columns`, aligned to a cache line
    float *out;
    const float *bias, *residual; // either may be NULL
    int64_t pitch;                // of `out` and `residual`
    bool clamps;
    float low, high;
    wk_loop activation; // or NULL
} wk_lowbit_block;

struct wk_lowbit_kernels {
    wk_pack_loop pack, unpack;
    void (*add_to_bytes)(uint8_t *target, const uint8_t *source, size_t steps, uint8_t offset);

    /** Between a strip and its codes, which are WK_STRIP for each row. */
    void (*pack_strip)(char *strip, const uint8_t *codes, int bits);
    void (*unpack_strip)(uint8_t *codes, const char *strip, int bits);

    /** Adds to `sums`, which has a vector for each row of activations. `x` has `rows` for each
     *  strip. */
    void (*multiply)(float *sums, const wk_panel *panel, const wk_activations *x, int64_t rows);

    /** Rounds up to WK_STRIP numbers to 8 bits. Gives what that leaves over too, unless NULL. */
    void (*round_activations)(wk_activations *rounded, const float *x, int64_t count, float *rest);

    /** Rounds 1 to WK_SPAN_STRIPS whole strips, in each of up to WK_ROUNDED_ROWS rows. */
    void (*round_spans)(wk_rounded_span *rounded, const float *x, int64_t pitch, int64_t rows,
                        int strips);

    /** For an n of up to `block_columns`. */
    void (*multiply_block)(const wk_lowbit_block *block);
    int64_t block_columns;

    /** The bfloat16 scale with which a group's codes have the least squared error. No code times
     *  it is past `greatest`. */
    float (*search_scale)(const float *weights, int64_t count, int bits, float greatest);

    /** round(weight * factor) + zero, kept from 0 to `last`. */
    void (*encode)(uint8_t *codes, const float *weights, int64_t count, float factor, float zero,
                   float last);
};
