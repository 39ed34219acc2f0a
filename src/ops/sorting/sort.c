/** sort, and the operators that take a part of its result. */
#include "ops/sorting/rows.h"

/** Whether the sorted rows are already laid out as the result must be. */
static bool rows_are_the_result(const wk_tensor *self, int64_t dim, bool like_self) {
    return dim == self->ndim - 1 && (!like_self || wk_is_row_major(self));
}

/** Puts the last dimension of a new result back at `dim`. The result is laid out like `self`, or
 *  else row-major, unless dispatch is going to copy it into the layout of `dest`. */
static wk_tensor *put_back(wk_ctx *c, wk_tensor *rows, const wk_tensor *self, int64_t dim,
                           bool like_self, const wk_tensor *dest) {
    if (!rows || !wk_ready(c)) return NULL;
    int last = rows->ndim - 1;
    if (rows_are_the_result(self, dim, like_self)) return rows;
    int64_t length = rows->sizes[last];
    wk_remove_dim(rows, last);
    if (!self->ndim) return rows;
    wk_insert_dim(rows, (int)dim, length, 1);

    bool is_right = !like_self && wk_is_row_major(rows);
    if (like_self) {
        is_right = true;
        for (int d = 0; d <= last; d++)
            is_right &= self->sizes[d] == 1 || rows->strides[d] == self->strides[d];
    }
    if (is_right || (dest && wk_has_sizes(dest, rows->ndim, rows->sizes))) return rows;
    wk_tensor *result = wk_new_like(c, like_self ? self : rows, wk_backend_of(self), rows->dtype,
                                    like_self ? WK_PRESERVE_FORMAT : WK_CONTIGUOUS_FORMAT);
    return result && wk_run_copy(c, result, rows) ? result : NULL;
}

/** Wraps *dim, and leaves it last in both results. */
static wk_tensor *sort_along(wk_ctx *c, wk_tensor *self, int64_t *dim, bool descending,
                             wk_tensor *const *dests, wk_tensor **positions) {
    *positions = NULL;
    if (!wk_check_rows(c, self, dim, false)) return NULL;
    return wk_sort_rows_into(c, wk_rows_along(c, self, *dim), (wk_ranks){.descending = descending},
                             wk_length_along(self, *dim),
                             rows_are_the_result(self, *dim, true) ? dests : wk_no_dests,
                             positions);
}

wk_tensor *wk_op_sort(wk_ctx *c, wk_tensor *self, int64_t dim, bool descending, const bool *stable,
                      wk_tensor *const *dests, wk_tensor **indices) {
    (void)stable;
    wk_tensor *values = sort_along(c, self, &dim, descending, dests, indices);
    *indices = put_back(c, *indices, self, dim, true, dests[1]);
    return put_back(c, values, self, dim, true, dests[0]);
}

wk_tensor *wk_op_argsort(wk_ctx *c, wk_tensor *self, int64_t dim, bool descending, bool stable,
                         wk_tensor *dest) {
    (void)stable;
    wk_tensor *positions;
    sort_along(c, self, &dim, descending, (wk_tensor *[]){NULL, dest}, &positions);
    return put_back(c, positions, self, dim, true, dest);
}

wk_tensor *wk_op_msort(wk_ctx *c, wk_tensor *self, wk_tensor *dest) {
    int64_t dim = 0;
    wk_tensor *positions,
        *values = sort_along(c, self, &dim, false, (wk_tensor *[]){dest, NULL}, &positions);
    return put_back(c, values, self, dim, true, dest);
}

static bool check_k(wk_ctx *c, const wk_tensor *self, int64_t dim, int64_t k, int64_t least) {
    if (k >= least && k <= wk_length_along(self, dim)) return true;
    return wk_fail(c, WK_EVALUE,
                   "k must be from %" PRId64 " to the size of dimension %" PRId64
                   " of shape %s, not %" PRId64,
                   least, dim, wk_shape_text(self).chars, k);
}

wk_tensor *wk_op_topk(wk_ctx *c, wk_tensor *self, int64_t k, int64_t dim, bool largest, bool sorted,
                      wk_tensor *const *dests, wk_tensor **indices) {
    (void)sorted;
    if (!wk_check_rows(c, self, &dim, false) || !check_k(c, self, dim, k, 0)) return NULL;
    wk_tensor *values = wk_sort_rows_into(
        c, wk_rows_along(c, self, dim), (wk_ranks){.descending = largest}, self->ndim ? k : 1,
        rows_are_the_result(self, dim, false) ? dests : wk_no_dests, indices);
    *indices = put_back(c, *indices, self, dim, false, dests[1]);
    return put_back(c, values, self, dim, false, dests[0]);
}

wk_tensor *wk_op_kthvalue(wk_ctx *c, wk_tensor *self, int64_t k, int64_t dim, bool keepdim,
                          wk_tensor *const *dests, wk_tensor **indices) {
    if (!wk_check_rows(c, self, &dim, true) || !check_k(c, self, dim, k, 1)) return NULL;
    wk_tensor *values = wk_sort_rows_into(c, wk_rows_along(c, self, dim),
                                          (wk_ranks){.first = k - 1}, 1, dests, indices);
    wk_one_for_each_row(*indices, self, dim, keepdim);
    return wk_one_for_each_row(values, self, dim, keepdim);
}
