/** The loops of low-bit weights. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/primitives/lowbit_product.h"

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

/** A quad is four neighbouring columns, which meet one lane of codes. */
enum { WK_QUAD = 4 };

/** The columns that one Hadamard transform mixes. The rest of a row is cut into powers of two. */
enum { WK_ROTATED_BLOCK = 64 };

WK_INLINE int64_t wk_rotated_block_at(int64_t column, int64_t columns) {
    int64_t size = WK_ROTATED_BLOCK;
    while (size > columns - column) size /= 2;
    return size;
}

// Products

/** A block of the result. Its rows share one unpacking of the weights. */
enum { WK_BLOCK_ROWS = 128, WK_BLOCK_COLUMNS = 32 };

/** A strip's worth of one row of activations. */
typedef struct {
    int8_t values[WK_STRIP];
    float scale;
    int32_t negated_sum; // of the values
} wk_activations;

/** A bit for each row of a block. Threads may share a word, but not a byte. */
typedef struct {
    uint64_t words[WK_BLOCK_ROWS / 64];
} wk_row_set;

/** Up to WK_BLOCK_ROWS rows of activations, rounded. Each list is by strip. */
typedef struct {
    int64_t rows;
    wk_activations *values;     // then by row
    wk_activations *remainders; // likewise: what rounding left over, set only for outliers
    wk_row_set *outliers;
} wk_rounded_rows;

/** Those rows by all the weights. */
typedef struct {
    const char *image;
    wk_rounded_rows x;
    int64_t n;
    wk_lowbit_format format;
    float *out;
    const float *bias, *residual; // either may be NULL
    bool clamps;
    float low, high;
    wk_loop activation; // or NULL
} wk_lowbit_block;

// Fitting codes to weights

/** Some columns of a few rows of weights. The arrays are by column, and then by row. */
typedef struct {
    int64_t rows, columns, pitch; // which is a multiple of WK_MAX_PANEL_ROWS, filled up with zeros
    float *weights;
    uint8_t *codes;
    float *scales; // one for each row

    /** Or NULL. Column j loses feedback[j][i] times the error of each column i before it, and its
     *  own error costs 1 / feedback[j][j] for each unit. */
    const float *feedback;
    int64_t feedback_pitch;

    const int8_t *levels; // ascending, or NULL for even ones
    int bits;
} wk_fitting;

struct wk_lowbit_kernels {
    wk_pack_loop pack, unpack;
    void (*add_to_bytes)(uint8_t *target, const uint8_t *source, size_t steps, uint8_t offset);

    /** Between a strip and its codes, which are WK_STRIP for each row. */
    void (*pack_strip)(char *strip, const uint8_t *codes, int bits);
    void (*unpack_strip)(uint8_t *codes, const char *strip, int bits);

    /** Multiplies a row by `factors`, unless that is NULL, and then by blocks of Hadamard's matrix
     *  of ones and minus ones. `out` may be `x`. */
    void (*rotate)(float *out, const float *x, const float *factors, int64_t count);

    /** Rounds dense rows of whole strips. `scales` is room for one each, and WK_MAX_PANEL_ROWS
     *  more. It sets bits of `outliers`, and clears none. */
    void (*round_rows)(const wk_rounded_rows *rounded, int64_t first_row, int64_t rows,
                       const float *x, int64_t strips, float *scales);

    /** Takes a wk_lowbit_block, and which of its blocks of columns to compute. */
    void (*multiply)(void *rows, int64_t begin, int64_t end);

    /** The bfloat16 scale with which a group's codes have the least squared error. No code times
     *  it is past `greatest`. */
    float (*search_scale)(const float *weights, int64_t count, int bits, float greatest);

    /** round(weight * factor) + zero, kept from 0 to `last`. */
    void (*encode)(uint8_t *codes, const float *weights, int64_t count, float factor, float zero,
                   float last);

    /** Sets the bfloat16 scales with which a group's errors cost least. */
    void (*fit_scales)(const wk_fitting *group);

    /** Sets the codes of up to WK_STRIP columns, and replaces the weights with their errors. */
    void (*fit_codes)(const wk_fitting *strip);
};

enum { WK_FEW_ROWS = 8, WK_MAX_JOINED = 4 };

/** Computes up to WK_MAX_JOINED products of up to WK_FEW_ROWS rows each, as one job for the
 *  threads. It calls none of the context's hooks, so its operands need no pinning. */
bool wk_cpu_multiply_joined(wk_ctx *c, const wk_lowbit_product_problem *problems, int count);
