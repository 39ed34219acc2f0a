/** What the templates of the reductions and scans register. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/primitives/reduction.h"

enum {
    WK_TILE_OUTPUTS = 1024, // the most results that a tile adds to
    WK_TILE_VECTORS = 1024, // the most loads that it takes for one of them
    WK_MAX_FIELDS = 5,
    WK_LONG_ROW = 1024,
};

/** `count` elements for each of `outputs` results, in dense rows of the reducer's dtype. */
typedef struct {
    const char *data;
    int64_t outputs, count;
    int64_t pitch;   // bytes from one row to the next
    bool along_rows; // a row belongs to one result; otherwise a column does
    bool is_paired;  // there are two columns, and no gaps between the rows
    int64_t first_position, position_step;
} wk_reduce_tile;

/** What is known so far of some results. A field has 8 bytes for each, in whole cache lines. */
typedef struct {
    wk_dtype dtype; // of the tiles
    int64_t outputs;
    int64_t seen; // elements of each; with none, the fields are uninitialised
    void *fields[WK_MAX_FIELDS];
} wk_partials;

/** The engine keeps `seen` up to date. No result may depend on the others that share its tile. */
typedef struct {
    void (*absorb)(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem);
    void (*merge)(wk_partials *into, const wk_partials *from);
    void (*finish)(wk_partials *done,
                   const wk_reduction *problem); // NULL if there is nothing to do
    int field_count;
    wk_dtype result_dtypes[2]; // of the first two fields when finished; by default the tiles'
                               // compute dtype
    int cost;                  // as a pointwise row's
    bool rereads;              // so its tiles should stay in the L1 cache
    bool takes_pairs;          // it folds a paired tile as fast as one long row
    bool needs_long_rows;      // dense ones, of WK_LONG_ROW elements or more
} wk_reducer;

enum { WK_SCANNED_LINES = 4 }; // at a time, since each step of one waits for the step before

/** Scans `width` neighbouring columns of `length` rows, which lie `pitch` elements apart. With a
 *  pitch of 1, it scans `width` successive lines instead. */
typedef void (*wk_scanner)(void *result, int64_t *positions, const void *input, int64_t length,
                           int64_t width, int64_t pitch);

struct wk_reduction_kernels {
    const wk_reducer *reducers[WK_REDUCE_END][WK_DTYPE_END];
    wk_scanner scanners[WK_SCAN_END][WK_DTYPE_END];
};
