/** What cdist shares with its derivative. */
#pragma once

#include "ops/ops.h"

/** The differences taken at a time. In float32 they are 1 MiB, and so stay in the cache. */
enum { WK_CACHED_DIFFERENCES = 1 << 18 };

/** [..., m, n, k]: each row of x1 [..., m, k] less each of x2 [..., n, k]. */
wk_tensor *wk_row_differences(wk_ctx *c, wk_tensor *x1, wk_tensor *x2);

/** How many rows of x1 to pass to wk_row_differences at a time, so that its result stays in the
 *  cache. */
WK_INLINE int64_t wk_rows_at_a_time(const wk_tensor *x2) {
    return wk_imax(WK_CACHED_DIFFERENCES / wk_imax(wk_tensor_numel(x2), 1), 1);
}

/** A squared distance below this fraction of a row's squared norm cancels too much in a matrix
 *  product, and is computed by subtraction. */
#define WK_CLOSE_SQUARE (1.0 / 32)

/** Pairs of rows whose distances are computed by subtraction. */
typedef struct {
    wk_tensor *x1, *x2; // as matrices, with the rows of the whole batch
    wk_tensor *places;  // of the pairs, in the flattened result [..., m, n]
    int64_t m, n;
    int64_t count, step; // all of them, and how many to take at a time
} wk_pairs;

/** The pairs at which a bool tensor of the result's shape is true. There are none on an error. */
wk_pairs wk_pairs_where(wk_ctx *c, wk_tensor *is_chosen, wk_tensor *x1, wk_tensor *x2);

/** The differences, [pairs, k], of up to `step` pairs from `first` on. Also sets their places in
 *  the result, and their rows of x1. */
wk_tensor *wk_pair_differences(wk_ctx *c, const wk_pairs *pairs, int64_t first, wk_tensor **places,
                               wk_tensor **rows);
