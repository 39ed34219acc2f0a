/** The loops of sorting. They see an element as unsigned bits, and order it by a key of the same
 *  width, so that one variant serves every dtype of a size and both directions. */
#pragma once

#include "cpu/kernels.h"

/** How bits become a key; see cpu/sorting/key.h. */
typedef struct {
    uint64_t magnitude; // all bits but a float's sign
    uint64_t limit;     // all larger magnitudes, such as those of NaNs or of true, get one key
    uint64_t flips;     // for a sign, and for descending order
} wk_key_rule;

/** Keys from `min` to `max`, both included. */
typedef struct {
    uint64_t min, max;
} wk_key_range;

/** Elements, and where in their row each came from. An input whose `positions` is NULL is a piece
 *  of the row itself, which starts at `origin`. */
typedef struct {
    char *values;
    int64_t *positions;
    int64_t origin;
} wk_items;

/** A key's bin is (key - min) >> shift. */
typedef struct {
    uint64_t min;
    int shift;
    int64_t bins;
} wk_binning;

/** Where elements go. If another thread writes to the input between two passes, the order will be
 *  wrong, but bins and places are kept within bounds. */
typedef struct {
    wk_items items;
    int64_t room;
    const uint16_t *of_bin;
    int64_t *next; // the next free place in each bucket
} wk_buckets;

enum {
    WK_LEAF_BITS = 12,
    WK_LEAF = 1 << WK_LEAF_BITS, // the most elements that are sorted without being partitioned
    WK_NETWORK_BLOCK = 256,      // the most words that a network holds in registers
    WK_LEAF_DEPTH = 64 / (32 - WK_LEAF_BITS) + 1,
};

/** The working memory of sort_leaves. */
typedef struct {
    struct {
        uint32_t words[WK_LEAF];
        uint8_t descents[WK_LEAF];
    } levels[WK_LEAF_DEPTH];
    uint32_t prefixes[WK_LEAF + WK_CACHE_LINE];
    uint64_t values[WK_LEAF];
    int64_t positions[WK_LEAF];
} wk_leaf_scratch;

/** Sorts each run of words, whose length is a power of two and at least a vector's. The last may
 *  be cut short. Overwrites what follows, up to a multiple of WK_NETWORK_BLOCK. */
typedef void (*wk_network)(uint32_t *words, int64_t count, int64_t run);

/** How many items `filter` found below its range, and how many it kept. */
typedef struct {
    int64_t below, kept;
} wk_filtered;

typedef struct {
    wk_key_range (*range)(const wk_key_rule *rule, const void *values, int64_t count);

    /** Adds each element to the size of its bin. There are at most 65536. */
    void (*count)(const wk_key_rule *rule, const void *values, int64_t count, wk_binning binning,
                  int64_t *sizes);

    /** Appends each item to its bucket. */
    void (*scatter)(const wk_key_rule *rule, wk_buckets buckets, wk_items source, int64_t count,
                    wk_binning binning);

    void (*pick)(void *target, const void *values, const int64_t *places, int64_t count);

    /** Counts the items below a range and keeps those within it, in order, but for any that are
     *  sure to have a rank of `end` or more. The target may be the source. */
    wk_filtered (*filter)(const wk_key_rule *rule, wk_items target, wk_items source, int64_t count,
                          wk_key_range range, int64_t end);

    /** Sorts rows of at most WK_LEAF items. The target may be the source if there is one row. */
    void (*sort_leaves)(wk_network network, const wk_key_rule *rule, wk_items target,
                        wk_items source, int64_t length, int64_t rows, wk_leaf_scratch *space);

    void (*search)(const wk_key_rule *rule, int64_t *counts, const void *sorted, int64_t length,
                   const void *values, int64_t count, bool right);
} wk_sorting_loops;

struct wk_sorting_kernels {
    wk_sorting_loops by_size[sizeof(uint64_t) + 1];
    wk_network network;
};

/** How many bits it takes to write a number. */
WK_INLINE int wk_bit_length(uint64_t number) { return number ? 64 - __builtin_clzll(number) : 0; }

/** The finest binning of a range into at most 2^bin_bits bins. */
WK_INLINE wk_binning wk_binning_of(wk_key_range range, int bin_bits) {
    uint64_t width = range.max - range.min;
    int shift = (int)wk_imax(wk_bit_length(width) - bin_bits, 0);
    return (wk_binning){range.min, shift, (int64_t)(width >> shift) + 1};
}

WK_INLINE wk_items wk_items_from(wk_items items, int64_t start, int64_t item_size) {
    return (wk_items){items.values + start * item_size,
                      items.positions ? items.positions + start : NULL, items.origin + start};
}
