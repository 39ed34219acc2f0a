/** Products as dot products, for a few dense rows against many dense columns. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/matmul/kernels/tile.h"

enum {
    DOT_ROWS = VECTOR_REGISTERS / 8,
    DOT_COLUMNS = 4,
    DOT_SUMS = DOT_ROWS * DOT_COLUMNS,
    DOT_DEPTH = 256 * LANES, // after which a lane's sum starts afresh, to keep its error small
    CACHED_BYTES = 2 << 20,  // so few may well be in the cache, where prefetching only costs
    PREFETCH_BYTES = 2048,
};

/** Into the L2 cache. In integers, because the address may lie outside the matrix. */
WK_INLINE void prefetch_past(const stored *place, int64_t elements) {
    __builtin_prefetch((const void *)((uintptr_t)place + (uintptr_t)elements * sizeof(stored)), 0,
                       2);
}

/** totals[i] is the sum of the lanes of sums[i], by the same tree for each. `count` is a constant
 *  power of two. */
WK_INLINE void add_up_lanes(T *totals, vec *sums, int count) {
    WK_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        int before = count >> round ? count >> round : 1;
        WK_UNROLL
        for (int i = 0; i < before; i += 2) {
            vec a = sums[i], b = sums[before > 1 ? i + 1 : i];
            sums[i / 2] = vevens(a, b) + vodds(a, b);
        }
    }
    WK_UNROLL
    for (int i = 0; i < count; i += LANES) vstore(totals + i, sums[i / LANES]);
}

WK_INLINE void add_dot_step(vec *sums, const T *a, int64_t a_pitch, const stored *const *b,
                            int64_t k, int rows, b_format format) {
    vec x[DOT_ROWS];
    WK_UNROLL
    for (int i = 0; i < rows; i++) x[i] = vin_register(vload(a + i * a_pitch + k));
    WK_UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        vec y = vread(b[j] + k);
        if (rows > 1) y = vin_register(y);
        WK_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i * DOT_COLUMNS + j] = add_product(x[i], y, sums[i * DOT_COLUMNS + j], format);
    }
}

/** The products of the last `count` steps, from k on, which fill no vector. */
static WK_NOINLINE void multiply_ends(vec *products, const T *a, int64_t a_pitch,
                                      const stored *const *b, int64_t k, int64_t count, int rows,
                                      b_format format) {
    for (int j = 0; j < DOT_COLUMNS; j++) {
        vec y = vread_first(b[j] + k, count);
        for (int i = 0; i < rows; i++)
            products[i * DOT_COLUMNS + j] =
                add_product(vload_first(a + i * a_pitch + k, count), y, splat(0), format);
    }
}

/** Adds steps `begin` to `end` - 1 of the depth. The tile's columns lie `spread` apart: each then
 *  follows one of the tile before in memory, and the processor sees a few long streams. */
WK_INLINE void dot_tile(const wk_block_product *block, int64_t row, int64_t column, int64_t spread,
                        int64_t begin, int64_t end, int rows, bool prefetches, b_format format) {
    const int64_t a_pitch = block->a.row_stride, b_pitch = block->b.column_stride;
    const T *a = (const T *)block->a.data + row * a_pitch;
    const stored *b[DOT_COLUMNS]; // past the edge, the first column again
    WK_UNROLL
    for (int j = 0; j < DOT_COLUMNS; j++) {
        int64_t own = column + j * spread < block->n ? column + j * spread : column;
        b[j] = (const stored *)block->b.data + own * b_pitch;
    }

    vec sums[DOT_SUMS];
    WK_UNROLL
    for (int i = 0; i < DOT_SUMS; i++) sums[i] = splat(0);
    const int64_t whole = end - (end - begin) % LANES;
    if (whole < end) {
        vec ends[DOT_SUMS];
        multiply_ends(ends, a, a_pitch, (const stored *[]){b[0], b[1], b[2], b[3]}, whole,
                      end - whole, rows, format);
        WK_UNROLL
        for (int i = 0; i < rows * DOT_COLUMNS; i++) sums[i] = ends[i];
    }
    // Successive tiles of rows each prefetch half of the next columns. One row goes by too fast for
    // that, and prefetches further along its own.
    const bool is_odd = row / DOT_ROWS % 2;
    const stored *first = is_odd ? b[2] : b[0], *second = is_odd ? b[3] : b[1];
    for (int64_t k = begin; k < whole; k += LANES) {
        if (rows > 1) {
            prefetch_past(first + k, b_pitch);
            prefetch_past(second + k, b_pitch);
        } else if (prefetches) {
            WK_UNROLL
            for (int j = 0; j < DOT_COLUMNS; j++)
                prefetch_past(b[j] + k, PREFETCH_BYTES / sizeof(stored));
        }
        add_dot_step(sums, a, a_pitch, b, k, rows, format);
    }

    T totals[DOT_SUMS];
    add_up_lanes(totals, sums, rows * DOT_COLUMNS);
    const T *earlier = begin ? block->sums.data : block->c.data;
    const int64_t earlier_pitch = begin ? block->sums.row_stride : block->c.row_stride;
    WK_UNROLL
    for (int64_t j = 0; j < DOT_COLUMNS; j++) {
        const int64_t own = column + j * spread;
        if (own >= block->n) break;
        WK_UNROLL
        for (int64_t i = 0; i < rows; i++) {
            T total = totals[i * DOT_COLUMNS + j];
            if (earlier) total += earlier[(row + i) * earlier_pitch + own];
            ((T *)block->sums.data)[(row + i) * block->sums.row_stride + own] = total;
        }
    }
}

/** With no other columns to keep the processor busy, vectors take turns among several sums. */
WK_INLINE void lone_dot(const wk_block_product *block, b_format format) {
    enum { WAYS = 4, STEP = WAYS * LANES };
    const T *a = block->a.data;
    const stored *b = block->b.data;
    vec total = splat(0);
    int64_t k = 0;
    while (k + STEP <= block->k) {
        vec sums[WAYS] = {0};
        for (int64_t end = wk_imin(k + DOT_DEPTH, block->k); k + STEP <= end; k += STEP) {
            WK_UNROLL
            for (int64_t i = 0; i < WAYS; i++)
                sums[i] = add_product(vload(a + k + i * LANES), vread(b + k + i * LANES), sums[i],
                                      format);
        }
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; k < block->k; k += LANES) {
        const int64_t count = wk_imin(LANES, block->k - k);
        total = add_product(vload_first(a + k, count), vread_first(b + k, count), total, format);
    }
    T totals[LANES];
    add_up_lanes(totals, &total, 1);
    const T *addend = block->c.data;
    *(T *)block->sums.data = addend ? totals[0] + *addend : totals[0];
}

WK_INLINE void multiply_by_dots(const wk_block_product *given, b_format format) {
    const wk_block_product block = *given; // which no store can change
    const int64_t spread = wk_divide_up(block.n, DOT_COLUMNS);
    if (block.is_lone) {
        lone_dot(&block, format);
        return;
    }
    if (block.m == 1 && block.k <= DOT_DEPTH &&
        block.n * block.k * (int64_t)sizeof(stored) <= CACHED_BYTES) {
        for (int64_t column = 0; column < spread; column++)
            dot_tile(&block, 0, column, spread, 0, block.k, 1, false, format);
        return;
    }
    for (int64_t column = 0; column < spread; column++)
        for (int64_t k = 0; k < block.k; k += DOT_DEPTH) {
            const int64_t end = wk_imin(k + DOT_DEPTH, block.k);
            int64_t row = 0;
#if WK_T_FLOAT
            for (; row + DOT_ROWS <= block.m; row += DOT_ROWS)
                dot_tile(&block, row, column, spread, k, end, DOT_ROWS, true, format);
            for (; DOT_ROWS > 2 && row + 2 <= block.m; row += 2)
                dot_tile(&block, row, column, spread, k, end, 2, true, format);
#endif
            for (; row < block.m; row++)
                dot_tile(&block, row, column, spread, k, end, 1, true, format);
        }
}
