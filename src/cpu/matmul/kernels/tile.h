/** The register tile of a matrix product, for any template of a float dtype, uint32 or uint64.
 *
 *      multiply_tile(&(product_tile){.a = q, .a_row_stride = size, .a_depth_stride = 1,
 *                                    .b = keys, .b_pitch = TILE_COLUMNS, .depth = size,
 *                                    .c = scores, .c_pitch = TILE_COLUMNS}, rows, columns);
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

/** c = a b + addend. Strides and pitches count elements, and nothing need be aligned. */
typedef struct {
    const T *a; // element (row, k) is a[row a_row_stride + k a_depth_stride]
    int64_t a_row_stride, a_depth_stride;
    const void *b; // row k starts at k b_pitch, and is read in whole vectors
    int64_t b_pitch;
    int64_t depth;
    T *c; // only the tile's own rows and columns are written, or read of the addend
    int64_t c_pitch;
    const T *addend; // NULL to overwrite c, c to accumulate, or a bias with a pitch of 0
    int64_t addend_pitch;
} product_tile;

/** What b holds. */
typedef enum {
    B_OF_T,
    B_OF_STORED, // the template's own dtype, widened as it is read
    B_OF_PAIRS,  // two bfloat16 in the place of each float32, and so does a
} tile_form;

WK_INLINE vec read_factor(const void *b, int64_t at, tile_form form) {
    return form == B_OF_STORED ? vread((const stored *)b + at) : vload((const T *)b + at);
}

WK_INLINE vec splat_factor(const void *a, tile_form form) {
    union {
        T number;
        unsigned_T pair;
    } factor;
    memcpy(&factor, a, sizeof factor);
    return form == B_OF_PAIRS ? (vec)splat_bits(factor.pair) : splat(factor.number);
}

WK_INLINE vec add_product(vec a, vec b, vec sum, WK_UNUSED tile_form form) {
#if WK_ISA_AVX512 && WK_T_FLOAT32
    if (form == B_OF_PAIRS) return vmultiply_pairs_add(a, b, sum);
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
                             int rows, int vectors, tile_form form) {
    vec b[TILE_VECTORS];
    WK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        b[v] = read_factor(tile->b, k * tile->b_pitch + v * LANES, form);
    // Hidden, or gcc would step a pointer for each row, and copy the loop for a stride of 1.
    const T *a = tile->a + k * tile->a_depth_stride;
    __asm__("" : "+r"(a));
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        vec x = splat_factor(a + i * tile->a_row_stride, form);
        WK_UNROLL
        for (int v = 0; v < vectors; v++) sums[i][v] = add_product(x, b[v], sums[i][v], form);
    }
}

/** sums = a b. `rows`, `vectors` and `form` must be constants. */
WK_INLINE void sum_tile(vec sums[TILE_ROWS][TILE_VECTORS], const product_tile *tile, int rows,
                        int vectors, tile_form form) {
    clear_tile(sums, rows, vectors);
    for (int64_t k = 0; k < tile->depth; k++) add_tile_step(sums, tile, k, rows, vectors, form);
}

/** c = sums + addend, where each row's last vector has `last_lanes`, from 1 to LANES. */
WK_INLINE void store_tile(vec sums[TILE_ROWS][TILE_VECTORS], const product_tile *tile, int rows,
                          int vectors, int64_t last_lanes) {
    const int64_t last = vectors - 1, c_pitch = tile->c_pitch;
    if (tile->addend) {
        WK_UNROLL
        for (int i = 0; i < rows; i++) {
            const T *addend = tile->addend + i * tile->addend_pitch;
            WK_UNROLL
            for (int64_t v = 0; v < last; v++) sums[i][v] += vload(addend + v * LANES);
            sums[i][last] += vload_first(addend + last * LANES, last_lanes);
        }
    }
    T *c = tile->c;
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
        WK_UNROLL
        for (int64_t v = 0; v < last; v++) vstore(c + i * c_pitch + v * LANES, sums[i][v]);
        vstore_first(c + i * c_pitch + last * LANES, sums[i][last], last_lanes);
    }
}

WK_INLINE void multiply_fixed_tile(const product_tile *tile, int rows, int vectors,
                                   int64_t last_lanes, tile_form form) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    sum_tile(sums, tile, rows, vectors, form);
    store_tile(sums, tile, rows, vectors, last_lanes);
}

WK_INLINE void multiply_tile_of_width(const product_tile *tile, int64_t rows, int vectors,
                                      int64_t last_lanes, tile_form form) {
    switch (rows) {
    case 1: multiply_fixed_tile(tile, 1, vectors, last_lanes, form); break;
    case 2: multiply_fixed_tile(tile, 2, vectors, last_lanes, form); break;
    case 3: multiply_fixed_tile(tile, 3, vectors, last_lanes, form); break;
    case 4: multiply_fixed_tile(tile, 4, vectors, last_lanes, form); break;
    case 5: multiply_fixed_tile(tile, 5, vectors, last_lanes, form); break;
    default: multiply_fixed_tile(tile, TILE_ROWS, vectors, last_lanes, form);
    }
}

WK_INLINE void multiply_tile_in_form(const product_tile *tile, int64_t rows, int64_t columns,
                                     tile_form form) {
    int64_t whole = (columns - 1) / LANES, last_lanes = columns - whole * LANES;
    if (whole == TILE_VECTORS - 1)
        multiply_tile_of_width(tile, rows, TILE_VECTORS, last_lanes, form);
    else if (TILE_VECTORS > 3 && whole == 2)
        multiply_tile_of_width(tile, rows, TILE_VECTORS - 1, last_lanes, form);
    else if (TILE_VECTORS > 2 && whole == 1)
        multiply_tile_of_width(tile, rows, 2, last_lanes, form);
    else
        multiply_tile_of_width(tile, rows, 1, last_lanes, form);
}

/** For 1 to TILE_ROWS rows and 1 to TILE_COLUMNS columns, with b of T. */
static WK_NOINLINE WK_UNUSED void multiply_tile(const product_tile *tile, int64_t rows,
                                                int64_t columns) {
    multiply_tile_in_form(tile, rows, columns, B_OF_T);
}
