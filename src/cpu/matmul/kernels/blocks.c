/** The kernels that multiply one block of a matrix product. */
#include "base/platform.h"
#include "cpu/matmul/kernels/dots.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

/** The tile at a row and column, but for its `b`. */
WK_INLINE product_tile tile_at(const wk_block_product *block, int64_t row, int64_t column) {
    const T *addend = block->addend.data;
    return (product_tile){
        .a = (const T *)block->left.data + row * block->left.row_stride,
        .a_row_stride = block->left.row_stride,
        .a_depth_stride = block->left.column_stride,
        .b_pitch = block->right.row_stride,
        .depth = block->depth,
        .c = (T *)block->sums.data + row * block->sums.row_stride + column,
        .c_pitch = block->sums.row_stride,
        .addend = addend ? addend + row * block->addend.row_stride + column : NULL,
        .addend_pitch = block->addend.row_stride,
    };
}

#if !WK_T_HALF

enum { DEPTH_WORTH_A_PREFETCH = 128 };

typedef void (*tile_function)(const product_tile *tile, int64_t rows, int64_t columns);

/** A whole tile that fetches a line of `ahead` at each step, and takes those lines off it. */
WK_INLINE void multiply_and_look_ahead(const product_tile *tile, wk_runs *ahead, tile_form form) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, TILE_ROWS, TILE_VECTORS);
    uintptr_t line = ahead->start + ahead->done, end = ahead->start + ahead->bytes;
    for (int64_t k = 0; k < tile->depth; k++) {
        __builtin_prefetch((const void *)line, 0, 2);
        line += WK_CACHE_LINE;
        if (WK_UNLIKELY(line >= end)) {
            line = ahead->start += --ahead->count > 0 ? ahead->stride : 0;
            end = line + ahead->bytes;
        }
        add_tile_step(sums, tile, k, TILE_ROWS, TILE_VECTORS, form);
    }
    ahead->done = line - ahead->start;
    store_tile(sums, tile, TILE_ROWS, TILE_VECTORS, LANES);
}

/** A whole tile of few registers, beside which the loop's own instructions would count. */
WK_INLINE void multiply_unrolled(const product_tile *tile, tile_form form) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, TILE_ROWS, TILE_VECTORS);
#pragma GCC unroll 4
    for (int64_t k = 0; k < tile->depth; k++)
        add_tile_step(sums, tile, k, TILE_ROWS, TILE_VECTORS, form);
    store_tile(sums, tile, TILE_ROWS, TILE_VECTORS, LANES);
}

/** A few rows of `left` stay in the L1 cache while the panels of `right` pass by from the L2. */
WK_INLINE void multiply_by_tiles(const wk_block_product *block, tile_function multiply,
                                 tile_form form) {
    wk_runs ahead = block->ahead;
    for (int64_t row = 0; row < block->rows; row += TILE_ROWS) {
        const int64_t rows = wk_imin(TILE_ROWS, block->rows - row);
        for (int64_t column = 0; column < block->columns; column += TILE_COLUMNS) {
            const int64_t columns = wk_imin(TILE_COLUMNS, block->columns - column);
            product_tile tile = tile_at(block, row, column);
            tile.b = (const T *)block->right.data + column / TILE_COLUMNS * block->panel_stride;
            for (int64_t i = 0; i < rows && tile.depth >= DEPTH_WORTH_A_PREFETCH; i++)
                for (int64_t j = 0; j < TILE_COLUMNS; j += WK_CACHE_LINE / sizeof(T))
                    prefetch_past(tile.c, i * tile.c_pitch + j);
            const bool is_whole = rows == TILE_ROWS && columns == TILE_COLUMNS;
            if (is_whole && ahead.count > 0)
                multiply_and_look_ahead(&tile, &ahead, form);
            else if (is_whole && VECTOR_REGISTERS == 16)
                multiply_unrolled(&tile, form);
            else
                multiply(&tile, rows, columns);
        }
    }
}

static void tiles(const wk_block_product *block) {
    multiply_by_tiles(block, multiply_tile, B_OF_T);
}

#endif

#if WK_T_FLOAT

/** Each step fetches what the next pass will read in its place, `ahead` elements on. */
WK_INLINE void stream_tile(const product_tile *tile, int rows, int64_t ahead) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, rows, TILE_VECTORS);
    for (int64_t k = 0; k < tile->depth; k++) {
        WK_UNROLL
        for (int64_t j = 0; j < TILE_COLUMNS; j += WK_CACHE_LINE / sizeof(stored))
            if (rows > 1) prefetch_past((const stored *)tile->b + k * tile->b_pitch + j, ahead);
        add_tile_step(sums, tile, k, rows, TILE_VECTORS, B_OF_STORED);
    }
    store_tile(sums, tile, rows, TILE_VECTORS, LANES);
}

enum { SPREAD_ROWS = 8, SWEEP_VECTORS = 4, SWEEP_COLUMNS = SWEEP_VECTORS * LANES };

/** A whole pass for a single result, with the sums that tiles would give. Its rows may compete for
 *  one set of the cache, so it reads each line at one time. Returns the count of columns done. */
WK_INLINE int64_t sweep(const wk_block_product *pass) {
    vec factors[SPREAD_ROWS];
    WK_UNROLL
    for (int k = 0; k < SPREAD_ROWS; k++)
        factors[k] = splat(((const T *)pass->left.data)[k * pass->left.column_stride]);
    const T *addend = pass->addend.data;
    int64_t column = 0;
    for (; column + SWEEP_COLUMNS <= pass->columns; column += SWEEP_COLUMNS) {
        const stored *row = (const stored *)pass->right.data + column;
        vec sums[SWEEP_VECTORS] = {0};
        WK_UNROLL
        for (int k = 0; k < SPREAD_ROWS; k++) {
            WK_UNROLL
            for (int64_t v = 0; v < SWEEP_VECTORS; v++)
                sums[v] = vmultiply_add(
                    factors[k], vread(row + k * pass->right.row_stride + v * LANES), sums[v]);
        }
        WK_UNROLL
        for (int64_t v = 0; v < SWEEP_VECTORS; v++) {
            const int64_t at = column + v * LANES;
            vstore((T *)pass->sums.data + at, addend ? sums[v] + vload(addend + at) : sums[v]);
        }
    }
    return column;
}

static void stream_pass(const wk_block_product *given, int64_t ahead) {
    const wk_block_product pass = *given; // which no store can change
    int64_t column = pass.rows == 1 && pass.depth == SPREAD_ROWS ? sweep(&pass) : 0;
    for (; column < pass.columns; column += TILE_COLUMNS)
        for (int64_t row = 0; row < pass.rows; row += TILE_ROWS) {
            product_tile tile = tile_at(&pass, row, column);
            tile.b = (const stored *)pass.right.data + column;
            switch (pass.rows - row) {
            case 1: stream_tile(&tile, 1, ahead); break;
            case 2: stream_tile(&tile, 2, ahead); break;
            case 3: stream_tile(&tile, 3, ahead); break;
            case 4: stream_tile(&tile, 4, ahead); break;
            case 5: stream_tile(&tile, 5, ahead); break;
            default: stream_tile(&tile, TILE_ROWS, ahead);
            }
        }
}

/** Each pass reads a few rows of `right` from end to end, while the sums stay in the cache. For a
 *  single result they lie far apart, so that the next pass carries on where each has ended. More
 *  results leave time to prefetch instead. */
static void stream(const wk_block_product *block) {
    const bool spreads = block->rows == 1;
    const int64_t most = spreads ? SPREAD_ROWS : 16, passes = wk_divide_up(block->depth, most);
    const int64_t step = spreads ? 1 : most;
    wk_block_product pass = *block;
    pass.left.column_stride *= spreads ? passes : 1;
    pass.right.row_stride *= spreads ? passes : 1;
    for (int64_t k = 0; k < passes * step; k += step) {
        pass.left.data = (T *)block->left.data + k * block->left.column_stride;
        pass.right.data = (stored *)block->right.data + k * block->right.row_stride;
        pass.depth =
            spreads ? wk_divide_up(block->depth - k, passes) : wk_imin(most, block->depth - k);
        stream_pass(&pass, step * block->right.row_stride);
        pass.addend = pass.sums;
    }
}

#endif

static void dots(const wk_block_product *block) { multiply_by_dots(block, B_OF_STORED); }

#if WK_ISA_AVX512 && WK_T_FLOAT32

static WK_NOINLINE void tile_of_pairs(const product_tile *tile, int64_t rows, int64_t columns) {
    multiply_tile_in_form(tile, rows, columns, B_OF_PAIRS);
}

static void tiles_of_pairs(const wk_block_product *block) {
    multiply_by_tiles(block, tile_of_pairs, B_OF_PAIRS);
}

static void dots_of_pairs(const wk_block_product *block) { multiply_by_dots(block, B_OF_PAIRS); }

#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_product_kernels *own = &kernels->matmul->of[WK_T_DTYPE];
    own->tile_rows = TILE_ROWS;
    own->tile_columns = TILE_COLUMNS;
    own->dots = dots;
#if !WK_T_HALF
    own->tiles = tiles;
#endif
#if WK_T_FLOAT
    own->stream = stream;
#endif
#if WK_ISA_AVX512 && WK_T_FLOAT32
    if (wk_processor_runs("avx512_bf16")) {
        kernels->matmul->pairs.tiles = tiles_of_pairs;
        kernels->matmul->pairs.dots = dots_of_pairs;
    }
#endif
}
