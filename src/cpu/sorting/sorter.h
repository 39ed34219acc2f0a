/** What the files of CPU sorting share. */
#pragma once

#include "base/assume.h"
#include "cpu/primitives.h"
#include "cpu/sorting/kernels.h"

#include <stdatomic.h>
#include <string.h>

enum {
    WK_MAX_BUCKETS = 1024,
    WK_MAX_UNFILTERED = 512, // selecting from rows up to this long is done by sorting them
};

// For one element. They only decide how many threads a job is worth.
#define WK_SORT_NANOSECONDS 3.0
#define WK_PASS_NANOSECONDS 0.3

/** One thread's working memory. */
typedef struct {
    _Alignas(WK_CACHE_LINE) wk_leaf_scratch leaf;
    uint64_t small_values[WK_LEAF];
    int64_t small_positions[WK_LEAF];

    // For its part of a pass over a row.
    wk_key_range range;
    wk_filtered filtered;
    int64_t next[WK_MAX_BUCKETS];
    int64_t *bin_sizes;
    uint16_t *buckets; // of each bin

    wk_items spare, sorted; // each as long as a row; only a selection has `sorted`
    atomic_bool is_taken;
} wk_sort_scratch;

/** The threads that work on one row, and the scratch of each. */
typedef struct {
    const wk_sorting_loops *loops;
    wk_network network;
    wk_key_rule rule;
    int64_t item_size;
    wk_sort_scratch *scratch;
    int threads;
} wk_sorter;

/** One thread of a sorter, with scratch that is its own until wk_release_scratch. */
WK_INLINE wk_sorter wk_acquire_scratch(const wk_sorter *team) {
    wk_sorter alone = *team;
    if (team->threads == 1) return alone;
    alone.threads = 1;
    for (int i = 0;; i = (i + 1) % team->threads) {
        alone.scratch = &team->scratch[i];
        if (!atomic_exchange_explicit(&alone.scratch->is_taken, true, memory_order_acquire))
            return alone;
    }
}

WK_INLINE void wk_release_scratch(const wk_sorter *team, const wk_sorter *alone) {
    if (team->threads > 1)
        atomic_store_explicit(&alone->scratch->is_taken, false, memory_order_release);
}

/** Room for WK_LEAF items: a sample, or some short rows. */
WK_INLINE wk_items wk_small_items(const wk_sorter *sorter) {
    return (wk_items){(char *)sorter->scratch->small_values, sorter->scratch->small_positions, 0};
}

/** Where a thread's part of a pass starts. */
WK_INLINE int64_t wk_part_start(const wk_sorter *sorter, int64_t count, int64_t part) {
    return wk_imin(wk_divide_up(count, sorter->threads) * part, count);
}

/** Copies items. The target may overlap the source. */
WK_INLINE void wk_move_items(const wk_sorter *sorter, wk_items target, wk_items source,
                             int64_t count) {
    memmove(target.values, source.values, (size_t)(count * sorter->item_size));
    if (source.positions)
        memmove(target.positions, source.positions, (size_t)count * sizeof(int64_t));
    else
        for (int64_t i = 0; i < count; i++) target.positions[i] = source.origin + i;
}

WK_INLINE void wk_sort_leaves(const wk_sorter *sorter, wk_items target, wk_items source,
                              int64_t length, int64_t rows) {
    sorter->loops->sort_leaves(sorter->network, &sorter->rule, target, source, length, rows,
                               &sorter->scratch->leaf);
}

/** The base-2 logarithm of the most bins for a row: a bin for each 8 to 16 elements, but from 2^10
 * to 2^16 bins, so that the counts stay in the cache. */
WK_INLINE int wk_bin_bits(int64_t length) {
    return (int)wk_imin(wk_imax(wk_bit_length((uint64_t)length) - 4, 10), 16);
}

/** Sorts items into other memory. `spare` is as long, and may be the source. */
void wk_sort_items(const wk_sorter *sorter, wk_items target, wk_items source, wk_items spare,
                   int64_t count);

/** Writes `wanted` items of a row's order, from the rank `first` on. */
void wk_select_items(const wk_sorter *sorter, wk_items target, wk_items row, int64_t length,
                     int64_t first, int64_t wanted);
