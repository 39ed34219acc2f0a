/** The register tile of a matrix product, for any template of a float dtype, uint32 or uint64.
 *
 *      multiply_tile(&(product_tile){.a = q, .a_row_stride = size, .a_k_stride = 1,
 *                                    .b = keys, .b_pitch = TILE_COLUMNS, .k = size,
 *                                    .out = scores, .out_pitch = TILE_COLUMNS}, rows, columns);
 *
 *  Each sum starts from zero and runs in order of depth, so its bits do not depend on its place in
 *  the tile or on the tile's size. multiply_tile is about 10 KB of code; the same is compiled once
 *  for all callers as the kernel `tiles` of cpu/matmul/kernels.h. To work on the sums while they
 *  are in registers, call sum_tile. */
#pragma once

#include "simd/products.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * LANES,
};

/** out = a b + c. Strides and pitches count elements, and nothing need be aligned. */
typedef struct {
    const T *a; // element (row, k) is a[row a_row_stride + k a_k_stride]
    int64_t a_row_stride, a_k_stride;
    const void *b; // row k starts at k b_pitch, and is read in whole vectors
    int64_t b_pitch;
    int64_t k;
    T *out; // only the tile's own rows and columns are written, or read of `c`
    int64_t out_pitch;
    const T *c; // NULL to overwrite `out`, `out` itself to accumulate, or a bias with a pitch of 0
    int64_t c_pitch;
} product_tile;

/** What b holds. */
typedef enum {
    B_OF_T,
    B_OF_STORED, // the template's own dtype, widened as it is read
    B_OF_PAIRS,  // two bfloat16 in the place of each float32, and so does a
} b_format;

WK_INLINE vec read_factor(const void *b, int64_t at, b_format format) {
    return format == B_OF_STORED ? vread((const stored *)b + at) : vload((const T *)b + at);
}

WK_INLINE vec splat_factor(const void *a, b_format format) {
    union {
        T number;
        unsigned_T pair;
    } factor;
    memcpy(&factor, a, sizeof factor);
    return format == B_OF_PAIRS ? (vec)splat_bits(factor.pair) : splat(factor.number);
}

WK_INLINE vec add_product(vec a, vec b, vec sum, WK_UNUSED b_format format) {
#if WK_ISA_AVX512 && WK_T_FLOAT32
    if (format == B_OF_PAIRS) return vmultiply_pairs_add(a, b, sum);
#endif
    return vmultiply_add(a, b, sum);
}

WK_INLINE void clear_tile(vec sums[TILE_ROWS][TILE_VECTORS], int rows, int vectors) {
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        WK_UNROLL
        for (int v = 0; v < vectors; v++) sums[i][v] = splat(0);
    }
}

WK_INLINE void add_tile_step(vec sums[TILE_ROWS][TILE_VECTORS], const product_tile *tile, int64_t k,
                             int rows, int vectors, b_format format) {
    vec b[TILE_VECTORS];
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        b[v] = read_factor(tile->b, k * tile->b_pitch + v * LANES, format);
    // Hidden, or gcc would step a pointer for each row, and copy the loop for a stride of 1.
    const T *a = tile->a + k * tile->a_k_stride;
    __asm__("" : "+r"(a));
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        vec x = splat_factor(a + i * tile->a_row_stride, format);
        WK_UNROLL
        for (int v = 0; v < vectors; v++) sums[i][v] = add_product(x, b[v], sums[i][v], format);
    }
}

/** sums = a b. `rows`, `vectors` and `format` must be constants. */
WK_INLINE void sum_tile(vec sums[TILE_ROWS][TILE_VECTORS], const product_tile *tile, int rows,
                        int vectors, b_format format) {
    clear_tile(sums, rows, vectors);
    for (int64_t k = 0; k < tile->k; k++) add_tile_step(sums, tile, k, rows, vectors, format);
}

/** out = sums + c, where each row's last vector has `last_lanes`, from 1 to LANES. */
WK_INLINE void store_tile(vec sums[TILE_ROWS][TILE_VECTORS], const product_tile *tile, int rows,
                          int vectors, int64_t last_lanes) {
    const int64_t last = vectors - 1, out_pitch = tile->out_pitch;
    if (tile->c) {
        WK_UNROLL
        for (int i = 0; i < rows; i++) {
            const T *addend = tile->c + i * tile->c_pitch;
            WK_UNROLL
            for (int64_t v = 0; v < last; v++) sums[i][v] += vload(addend + v * LANES);
            sums[i][last] += vload_first(addend + last * LANES, last_lanes);
        }
    }
    T *out = tile->out;
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        WK_UNROLL
        for (int64_t v = 0; v < last; v++) vstore(out + i * out_pitch + v * LANES, sums[i][v]);
        vstore_first(out + i * out_pitch + last * LANES, sums[i][last], last_lanes);
    }
}

WK_INLINE void multiply_fixed_tile(const product_tile *tile, int rows, int vectors,
                                   int64_t last_lanes, b_format format) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    sum_tile(sums, tile, rows, vectors, format);
    store_tile(sums, tile, rows, vectors, last_lanes);
}

WK_INLINE void multiply_tile_of_width(const product_tile *tile, int64_t rows, int vectors,
                                      int64_t last_lanes, b_format format) {
    switch (rows) {
    case 1: multiply_fixed_tile(tile, 1, vectors, last_lanes, format); break;
    case 2: multiply_fixed_tile(tile, 2, vectors, last_lanes, format); break;
    case 3: multiply_fixed_tile(tile, 3, vectors, last_lanes, format); break;
    case 4: multiply_fixed_tile(tile, 4, vectors, last_lanes, format); break;
    case 5: multiply_fixed_tile(tile, 5, vectors, last_lanes, format); break;
    default: multiply_fixed_tile(tile, TILE_ROWS, vectors, last_lanes, format);
    }
}

WK_INLINE void multiply_tile_in_form(const product_tile *tile, int64_t rows, int64_t columns,
                                     b_format format) {
    int64_t whole = (columns - 1) / LANES, last_lanes = columns - whole * LANES;
    if (whole == TILE_VECTORS - 1)
        multiply_tile_of_width(tile, rows, TILE_VECTORS, last_lanes, format);
    else if (TILE_VECTORS > 3 && whole == 2)
        multiply_tile_of_width(tile, rows, TILE_VECTORS - 1, last_lanes, format);
    else if (TILE_VECTORS > 2 && whole == 1)
        multiply_tile_of_width(tile, rows, 2, last_lanes, format);
    else
        multiply_tile_of_width(tile, rows, 1, last_lanes, format);
}

/** For 1 to TILE_ROWS rows and 1 to TILE_COLUMNS columns, with b of T. */
static WK_NOINLINE WK_UNUSED void multiply_tile(const product_tile *tile, int64_t rows,
                                                int64_t columns) {
    multiply_tile_in_form(tile, rows, columns, B_OF_T);
}
