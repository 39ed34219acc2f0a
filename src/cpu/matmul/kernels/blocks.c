/** The kernels that multiply one block of a matrix product. */
#include "base/platform.h"
#include "cpu/matmul/kernels/dots.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

/** The tile at a row and column, but for its `b`. */
WK_INLINE product_tile tile_at(const wk_block_product *block, int64_t row, int64_t column) {
    const T *addend = block->c.data;
    return (product_tile){
        .a = (const T *)block->a.data + row * block->a.row_stride,
        .a_row_stride = block->a.row_stride,
        .a_k_stride = block->a.column_stride,
        .b_pitch = block->b.row_stride,
        .k = block->k,
        .out = (T *)block->sums.data + row * block->sums.row_stride + column,
        .out_pitch = block->sums.row_stride,
        .c = addend ? addend + row * block->c.row_stride + column : NULL,
        .c_pitch = block->c.row_stride,
    };
}

#if !WK_T_HALF

enum { DEPTH_WORTH_A_PREFETCH = 128 };

typedef void (*tile_function)(const product_tile *tile, int64_t rows, int64_t columns);

/** A whole tile that fetches a line of `ahead` at each step, and takes those lines off it. */
WK_INLINE void multiply_and_look_ahead(const product_tile *tile, wk_runs *ahead, b_format format) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, TILE_ROWS, TILE_VECTORS);
    uintptr_t line = ahead->start + ahead->done, end = ahead->start + ahead->bytes;
    for (int64_t k = 0; k < tile->k; k++) {
        __builtin_prefetch((const void *)line, 0, 2);
        line += WK_CACHE_LINE;
        if (WK_UNLIKELY(line >= end)) {
            line = ahead->start += --ahead->count > 0 ? ahead->stride : 0;
            end = line + ahead->bytes;
        }
        add_tile_step(sums, tile, k, TILE_ROWS, TILE_VECTORS, format);
    }
    ahead->done = line - ahead->start;
    store_tile(sums, tile, TILE_ROWS, TILE_VECTORS, LANES);
}

/** A whole tile, unrolled: with 16 registers a step is so short that the loop's overhead counts. */
WK_INLINE void multiply_unrolled(const product_tile *tile, b_format format) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    clear_tile(sums, TILE_ROWS, TILE_VECTORS);
#pragma GCC unroll 4
    for (int64_t k = 0; k < tile->k; k++)
        add_tile_step(sums, tile, k, TILE_ROWS, TILE_VECTORS, format);
    store_tile(sums, tile, TILE_ROWS, TILE_VECTORS, LANES);
}

/** A few rows of `a` stay in the L1 cache while the panels of `b` pass by from the L2. */
WK_INLINE void multiply_by_tiles(const wk_block_product *block, tile_function multiply,
                                 b_format format) {
    wk_runs ahead = block->ahead;
    for (int64_t row = 0; row < block->m; row += TILE_ROWS) {
        const int64_t rows = wk_imin(TILE_ROWS, block->m - row);
        for (int64_t column = 0; column < block->n; column += TILE_COLUMNS) {
            const int64_t columns = wk_imin(TILE_COLUMNS, block->n - column);
            product_tile tile = tile_at(block, row, column);
            tile.b = (const T *)block->b.data + column / TILE_COLUMNS * block->panel_stride;
            for (int64_t i = 0; i < rows && tile.k >= DEPTH_WORTH_A_PREFETCH; i++)
                for (int64_t j = 0; j < TILE_COLUMNS; j += WK_CACHE_LINE / sizeof(T))
                    prefetch_past(tile.out, i * tile.out_pitch + j);
            const bool is_whole = rows == TILE_ROWS && columns == TILE_COLUMNS;
            if (is_whole && ahead.count > 0)
                multiply_and_look_ahead(&tile, &ahead, format);
            else if (is_whole && VECTOR_REGISTERS == 16)
                multiply_unrolled(&tile, format);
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
    for (int64_t k = 0; k < tile->k; k++) {
        WK_UNROLL
        for (int64_t j = 0; j < TILE_COLUMNS; j += WK_CACHE_LINE / sizeof(stored))
            if (rows > 1) prefetch_past((const stored *)tile->b + k * tile->b_pitch + j, ahead);
        add_tile_step(sums, tile, k, rows, TILE_VECTORS, B_OF_STORED);
    }
    store_tile(sums, tile, rows, TILE_VECTORS, LANES);
}

// The rows of `b` in a pass, where they lie far apart and where they follow one another.
enum { SPREAD_ROWS = 8, ADJACENT_ROWS = 16, PASS_VECTORS = 4, PASS_COLUMNS = PASS_VECTORS * LANES };

/** A pass for one row of results, which gives the same bits as tiles do. The rows of `b` may
 * compete for one set of the cache, so each cache line is used up at once. Returns the columns
 * done. */
WK_INLINE int64_t stream_one_row(const wk_block_product *pass) {
    vec factors[SPREAD_ROWS];
    WK_UNROLL
    for (int k = 0; k < SPREAD_ROWS; k++)
        factors[k] = splat(((const T *)pass->a.data)[k * pass->a.column_stride]);
    const T *addend = pass->c.data;
    int64_t column = 0;
    for (; column + PASS_COLUMNS <= pass->n; column += PASS_COLUMNS) {
        const stored *row = (const stored *)pass->b.data + column;
        vec sums[PASS_VECTORS] = {0};
        WK_UNROLL
        for (int k = 0; k < SPREAD_ROWS; k++) {
            WK_UNROLL
            for (int64_t v = 0; v < PASS_VECTORS; v++)
                sums[v] = vmultiply_add(factors[k], vread(row + k * pass->b.row_stride + v * LANES),
                                        sums[v]);
        }
        WK_UNROLL
        for (int64_t v = 0; v < PASS_VECTORS; v++) {
            const int64_t at = column + v * LANES;
            vstore((T *)pass->sums.data + at, addend ? sums[v] + vload(addend + at) : sums[v]);
        }
    }
    return column;
}

static void stream_pass(const wk_block_product *given, int64_t ahead) {
    const wk_block_product pass = *given; // which no store can change
    int64_t column = pass.m == 1 && pass.k == SPREAD_ROWS ? stream_one_row(&pass) : 0;
    for (; column < pass.n; column += TILE_COLUMNS)
        for (int64_t row = 0; row < pass.m; row += TILE_ROWS) {
            product_tile tile = tile_at(&pass, row, column);
            tile.b = (const stored *)pass.b.data + column;
            switch (pass.m - row) {
            case 1: stream_tile(&tile, 1, ahead); break;
            case 2: stream_tile(&tile, 2, ahead); break;
            case 3: stream_tile(&tile, 3, ahead); break;
            case 4: stream_tile(&tile, 4, ahead); break;
            case 5: stream_tile(&tile, 5, ahead); break;
            default: stream_tile(&tile, TILE_ROWS, ahead);
            }
        }
}

/** Each pass reads a few rows of `b` from end to end, while the sums stay in the cache. For one
 *  row of results, a pass's rows lie far apart, so that each makes one long stream with those of
 * the next passes. With more rows of results there is time to prefetch instead. */
static void stream(const wk_block_product *block) {
    const bool spreads = block->m == 1;
    const int64_t limit = spreads ? SPREAD_ROWS : ADJACENT_ROWS,
                  passes = wk_divide_up(block->k, limit);
    const int64_t step = spreads ? 1 : limit;
    wk_block_product pass = *block;
    pass.a.column_stride *= spreads ? passes : 1;
    pass.b.row_stride *= spreads ? passes : 1;
    for (int64_t k = 0; k < passes * step; k += step) {
        pass.a.data = (T *)block->a.data + k * block->a.column_stride;
        pass.b.data = (stored *)block->b.data + k * block->b.row_stride;
        pass.k = spreads ? wk_divide_up(block->k - k, passes) : wk_imin(limit, block->k - k);
        stream_pass(&pass, step * block->b.row_stride);
        pass.c = pass.sums;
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
