/** The loops behind gathers, scatters and compaction. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/primitives/indexing.h"

/** Some rows of a gather's or a scatter's plan. */
typedef struct {
    wk_grid list, table, index;
    int64_t columns, rows;
    int64_t size, stride, wrap; // of the axis: its stride in bytes, and what a negative index gains
    const uint16_t *chosen; // NULL, or the numbers of the `rows` rows to do, if each has one index
} wk_lookup_tile;

/** False at a bad index. */
typedef bool (*wk_lookup_loop)(const wk_lookup_tile *tile);

/** A mask is packed into words, a bit for each element, and counted in blocks of them. */
enum { WK_WORD_BITS = 64, WK_BLOCK_WORDS = 32, WK_BLOCK_BITS = WK_BLOCK_WORDS * WK_WORD_BITS };

/** Copies the elements that a whole block chooses. It may write a word's worth more. */
typedef void (*wk_compress_loop)(char *target, const char *source, const uint64_t *words);

struct wk_indexing_kernels {
    wk_lookup_loop gather[WK_MAX_ITEM_SIZE + 1], replace[WK_MAX_ITEM_SIZE + 1]; // by element size
    wk_lookup_loop combine[WK_DTYPE_END][WK_COMBINER_COUNT];

    /** Whether `count` dense indices all lie from 0 to size - 1. */
    bool (*are_below)(const int64_t *indices, int64_t count, int64_t size);

    /** Packs a block of bools, and returns how many hold. */
    int64_t (*pack)(uint64_t *words, const uint8_t *mask);

    /** Writes the numbers of the `count` set bits of a block, and perhaps a word's worth more. */
    void (*list_bits)(uint32_t *places, const uint64_t *words, int64_t count);

    /** Copies the elements at those places. */
    void (*pick[WK_MAX_ITEM_SIZE + 1])(char *target, const char *source, const uint32_t *places,
                                       int64_t count);
    wk_compress_loop compress[WK_MAX_ITEM_SIZE + 1]; // NULL where picking is always faster

    /** Writes the coordinates of the row-major positions first + places[i], in a row of
     *  `coordinates` for each dimension. */
    void (*unravel)(int64_t *coordinates, int64_t row_stride, const wk_shape *shape, int64_t first,
                    const uint32_t *places, int64_t count);
};
