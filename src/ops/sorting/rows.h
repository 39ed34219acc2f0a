/** What the sorting operators share. The primitives work on rows, which are the last dimension. */
#pragma once

#include "ops/reductions/reduce.h"
#include "tensor/primitives/sorting.h"

/** Checks the dtype and wraps *dim. If `needs_elements`, that dimension must have some. */
bool wk_check_rows(wk_ctx *c, const wk_tensor *self, int64_t *dim, bool needs_elements);

WK_INLINE int64_t wk_length_along(const wk_tensor *self, int64_t dim) {
    return self->ndim ? self->sizes[dim] : 1;
}

/** A row-major tensor with `dim` last. A 0-d one becomes a vector. */
wk_tensor *wk_rows_along(wk_ctx *c, wk_tensor *self, int64_t dim);

/** `count` ranks of each row's order. Does nothing while an error is pending. */
wk_tensor *wk_sort_rows_into(wk_ctx *c, wk_tensor *rows, wk_ranks ranks, int64_t count,
                             wk_tensor *const *dests, wk_tensor **positions);

WK_INLINE wk_tensor *wk_sort_rows(wk_ctx *c, wk_tensor *rows, wk_ranks ranks, int64_t count,
                                  wk_tensor **positions) {
    return wk_sort_rows_into(c, rows, ranks, count, wk_no_dests, positions);
}

/** Gives a new result with one element for each row the shape of `self` reduced along `dim`. */
wk_tensor *wk_one_for_each_row(wk_tensor *result, const wk_tensor *self, int64_t dim, bool keepdim);

/** How many elements of each row are NaN, with the last dimension kept. */
wk_tensor *wk_count_nans(wk_ctx *c, wk_tensor *rows);

/** Whether each element of a row starts a run of equal ones. The rows have elements. */
wk_tensor *wk_run_starts(wk_ctx *c, wk_tensor *rows);
