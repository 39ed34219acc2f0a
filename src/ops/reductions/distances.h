/** What cdist shares with its derivative. */
#pragma once

#include "ops/ops.h"

enum { WK_CACHED_DIFFERENCES = 1 << 18 };

/** [..., m, n, k]: each row of x1 [..., m, k] less each of x2 [..., n, k]. */
wk_tensor *wk_row_differences(wk_ctx *c, wk_tensor *x1, wk_tensor *x2);

/** How many rows of x1 to take those of, so that they stay in the cache. */
WK_INLINE int64_t wk_rows_at_a_time(const wk_tensor *x2) {
    return wk_imax(WK_CACHED_DIFFERENCES / wk_imax(wk_tensor_numel(x2), 1), 1);
}

/** A matrix product loses the digits of a distance whose square is below this share of a row's. */
#define WK_CLOSE_SQUARE (1.0 / 32)

/** Pairs of rows that are taken one by one. */
typedef struct {
    wk_tensor *x1, *x2; // as matrices, with the rows of the whole batch
    wk_tensor *places;  // of the pairs, in the flattened result [..., m, n]
    int64_t m, n;
    int64_t count, step; // all of them, and how many to take at a time
} wk_pairs;

/** Those where a bool tensor of the result's shape holds. There are none on an error. */
wk_pairs wk_pairs_where(wk_ctx *c, wk_tensor *is_chosen, wk_tensor *x1, wk_tensor *x2);

/** [pairs, k]: the differences for a step of them. Sets their places, and their rows of x1. */
wk_tensor *wk_pair_differences(wk_ctx *c, const wk_pairs *pairs, int64_t first, wk_tensor **places,
                               wk_tensor **rows);
