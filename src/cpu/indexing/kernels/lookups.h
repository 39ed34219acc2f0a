/** The loops that gathers and scatters share. Each is given constant functions, which it inlines.
 */
#pragma once

#include "cpu/indexing/kernels.h"
#include "cpu/pointwise/kernels/loops.h"

/** Does the work for one element of the list and its partner in the table. */
typedef void (*pair_function)(char *listed, char *entry);

/** The same for a row that is dense in both. */
typedef void (*row_function)(char *listed, char *entries, int64_t count);

enum {
    NEAR_BYTES = 1 << 20,     // an axis up to this long stays in the L2 cache
    PREFETCHED_ELEMENTS = 96, // ahead, along a longer one
    PREFETCHED_LINES = 96,    // of upcoming rows, in flight at one time
    PREFETCHED_OF_A_ROW = 16, // lines; by then the processor has noticed the run
};

/** Reads an index exactly once, since another thread may be changing it. */
WK_INLINE uint64_t read_index(const char *index) { return *(const volatile uint64_t *)index; }

/** The position that an index names. For a bad index it is the axis' size or more. */
WK_INLINE uint64_t position_at(const wk_lookup_tile *tile, const char *index) {
    uint64_t given = read_index(index);
    return given + (-(given >> 63) & (uint64_t)tile->wrap);
}

/** Fetches only as far as the L2 cache, which can wait for more lines at a time than the L1. */
WK_INLINE void prefetch(const void *address) { __builtin_prefetch(address, 0, 2); }

/** The index may be bad, since a prefetch cannot fault. */
WK_INLINE void prefetch_element(const char *table, const char *index, int64_t stride) {
    prefetch((void *)((uintptr_t)table + read_index(index) * (uint64_t)stride));
}

/** The start of a row of the tile. */
WK_INLINE char *row_of(wk_grid grid, int64_t row) { return grid.data + row * grid.row_stride; }

/** Does columns `done` to `end` - 1 of a row, and returns how far it got before a bad index. With
 *  `prefetches`, there must be PREFETCHED_ELEMENTS more. */
WK_INLINE int64_t pair_columns(const wk_lookup_tile *tile, int64_t row, int64_t done, int64_t end,
                               bool prefetches, pair_function pair) {
    const int64_t index_step = tile->index.column_stride, table_step = tile->table.column_stride;
    char *list = row_of(tile->list, row), *table = row_of(tile->table, row);
    const char *index = row_of(tile->index, row);
    for (int64_t i = done; i < end; i++) {
        int64_t later = i + PREFETCHED_ELEMENTS;
        if (prefetches)
            prefetch_element(table + later * table_step, index + later * index_step, tile->stride);
        uint64_t position = position_at(tile, index + i * index_step);
        if (WK_UNLIKELY(position >= (uint64_t)tile->size)) return i;
        pair(list + i * tile->list.column_stride,
             table + i * table_step + (int64_t)position * tile->stride);
    }
    return end;
}

/** The same, faster, for a dense row and a dense axis. It stops at a negative index too, and may
 *  leave a few columns. */
WK_INLINE int64_t pair_dense_columns(const wk_lookup_tile *tile, int64_t row, int64_t done,
                                     int64_t end, bool prefetches, int64_t width,
                                     pair_function pair) {
    enum { AT_ONCE = 4, INDEX_BYTES = sizeof(int64_t) };
    char *list = row_of(tile->list, row), *table = row_of(tile->table, row);
    const char *index = row_of(tile->index, row);
    for (; done + AT_ONCE <= end; done += AT_ONCE) {
        if (prefetches) __builtin_prefetch(index + (done + 4 * PREFETCHED_ELEMENTS) * INDEX_BYTES);
        WK_UNROLL
        for (int64_t lane = 0; lane < AT_ONCE; lane++) {
            int64_t i = done + lane;
            if (prefetches)
                prefetch_element(table, index + (i + PREFETCHED_ELEMENTS) * INDEX_BYTES, width);
            uint64_t position = read_index(index + i * INDEX_BYTES);
            if (WK_UNLIKELY(position >= (uint64_t)tile->size)) return i;
            pair(list + i * width, table + position * width);
        }
    }
    return done;
}

/** For a tile with an index for each element. Unless the operation is `common`, it gets only the
 * general loop, to save code. */
WK_INLINE bool pair_elements(wk_lookup_tile tile, int64_t width, bool common, pair_function pair) {
    bool is_dense = common && tile.list.column_stride == width && tile.stride == width &&
                    !tile.table.column_stride && tile.index.column_stride == sizeof(int64_t);
    bool is_far = common && tile.size * tile.stride > NEAR_BYTES;
    int64_t prefetched = is_far ? tile.columns - PREFETCHED_ELEMENTS : 0;
    for (int64_t row = 0; row < tile.rows; row++) {
        int64_t done = 0;
        if (is_dense) done = pair_dense_columns(&tile, row, done, prefetched, true, width, pair);
        if (done < prefetched) done = pair_columns(&tile, row, done, prefetched, true, pair);
        if (is_dense) done = pair_dense_columns(&tile, row, done, tile.columns, false, width, pair);
        if (pair_columns(&tile, row, done, tile.columns, false, pair) < tile.columns) return false;
    }
    return true;
}

WK_INLINE int64_t chosen_row(const wk_lookup_tile *tile, int64_t i) {
    return tile->chosen ? tile->chosen[i] : i;
}

WK_INLINE void prefetch_row(const wk_lookup_tile *tile, int64_t row, int64_t lines) {
    uint64_t position = position_at(tile, row_of(tile->index, row));
    if (position >= (uint64_t)tile->size) return;
    for (int64_t line = 0; tile->chosen && line < lines; line++)
        prefetch(row_of(tile->list, row) + line * WK_CACHE_LINE);
    const char *entries = row_of(tile->table, row) + (int64_t)position * tile->stride;
    for (int64_t line = 0; line < lines; line++) prefetch(entries + line * WK_CACHE_LINE);
}

/** For a tile with one index to a row. */
WK_INLINE bool pair_rows(wk_lookup_tile tile, int64_t width, pair_function pair,
                         row_function pair_row) {
    bool is_table_dense = tile.table.column_stride == width;
    int64_t lines = wk_imin(wk_divide_up(tile.columns * width, WK_CACHE_LINE), PREFETCHED_OF_A_ROW);
    bool is_far = is_table_dense && tile.size * tile.stride > NEAR_BYTES;
    int64_t ahead = is_far || tile.chosen ? PREFETCHED_LINES / lines : tile.rows;
    for (int64_t done = 0; done < tile.rows; done++) {
        if (ahead < tile.rows - done) prefetch_row(&tile, chosen_row(&tile, done + ahead), lines);
        const int64_t row = chosen_row(&tile, done);
        uint64_t position = position_at(&tile, row_of(tile.index, row));
        if (WK_UNLIKELY(position >= (uint64_t)tile.size)) return false;

        char *list = row_of(tile.list, row);
        char *entries = row_of(tile.table, row) + (int64_t)position * tile.stride;
        if (is_table_dense && tile.list.column_stride == width)
            pair_row(list, entries, tile.columns);
        else
            for (int64_t i = 0; i < tile.columns; i++)
                pair(list + i * tile.list.column_stride, entries + i * tile.table.column_stride);
    }
    return true;
}

WK_INLINE bool pair_all(const wk_lookup_tile *tile, int64_t width, bool common, pair_function pair,
                        row_function pair_row) {
    return tile->index.column_stride ? pair_elements(*tile, width, common, pair)
                                     : pair_rows(*tile, width, pair, pair_row);
}
