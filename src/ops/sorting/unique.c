/** Distinct elements and slices, and counting them. */
#include "ops/sorting/rows.h"
#include "tensor/list.h"
#include "tensor/primitives/indexing.h"

#include <wick/ops.h>

/** The number of each element's run, from 0, given where runs start. Unless `positions` is NULL,
 *  each goes back to where its element was before sorting. */
static wk_tensor *run_numbers(wk_ctx *c, wk_tensor *starts, wk_tensor *positions) {
    wk_tensor *numbers = wk_sub_(c, wk_cumsum(c, starts, -1), wk_int(c, 1));
    return positions ? wk_scatter_(c, wk_empty_like(c, numbers), -1, positions, numbers) : numbers;
}

/** The indices that sort a matrix's rows lexicographically. Each round replaces elements by their
 *  ranks in their columns and joins the columns in pairs, so the rounds are logarithmic. */
static wk_tensor *lexical_order(wk_ctx *c, wk_tensor *matrix) {
    int64_t count = matrix->sizes[0];
    if (count > INT32_MAX)
        return wk_fail(c, WK_EUNSUPPORTED, "%" PRId64 " slices are too many to sort", count);
    size_t mark = c->scope_count;
    wk_tensor *columns = wk_contiguous(c, wk_t(c, matrix));
    for (int64_t width = matrix->sizes[1];; width -= width / 2) {
        wk_tensor *positions, *sorted = wk_sort_rows(c, columns, (wk_ranks){0}, count, &positions);
        if (width == 1 || !sorted) return wk_flatten(c, positions);

        wk_tensor *ranks = run_numbers(c, wk_run_starts(c, sorted), positions);
        wk_tensor *odd = wk_index(c, ranks, WK_INDEX(WK_SLICE(1, width, 2)));
        columns = wk_mul(c, wk_index(c, ranks, WK_INDEX(WK_EVERY(2))), wk_int(c, count));
        wk_add_(c, wk_narrow(c, columns, 0, 0, width / 2), odd);
        columns = wk_scope_drop_but(c, mark, wk_contiguous(c, columns));
    }
}

/** Elements or slices, arranged so that those to be merged are neighbours. */
typedef struct {
    wk_tensor *items;     // along the first dimension
    wk_tensor *positions; // where each was before sorting; NULL if none has moved
    wk_tensor *starts;    // whether each starts a run
} runs;

static runs runs_of_elements(wk_ctx *c, wk_tensor *self, bool sorts) {
    runs r = {.items = wk_flatten(c, self)};
    int64_t count = wk_tensor_numel(self);
    if (sorts)
        r.items = wk_sort_rows(c, wk_contiguous(c, r.items), (wk_ranks){0}, count, &r.positions);
    r.starts = count ? wk_run_starts(c, r.items) : wk_to_dtype(c, r.items, WK_BOOL);
    return r;
}

static runs runs_of_slices(wk_ctx *c, wk_tensor *self, int64_t dim, bool sorts) {
    runs r = {.items = wk_movedim(c, self, WK_LIST(dim), WK_LIST(0))};
    int64_t count = self->sizes[dim];
    if (!count) {
        r.starts = wk_new_empty(c, self, WK_LIST(0), WK_DTYPE(WK_BOOL));
        return r;
    }
    wk_tensor *matrix = wk_reshape(c, r.items, WK_LIST(count, -1));
    if (sorts && matrix) {
        r.positions = lexical_order(c, matrix);
        r.items = wk_index_select(c, r.items, 0, r.positions);
        matrix = wk_reshape(c, r.items, WK_LIST(count, -1));
    }
    r.starts = wk_any(c, wk_run_starts(c, wk_t(c, matrix)), WK_DIM(0));
    return r;
}

static bool check_slices(wk_ctx *c, const wk_tensor *self, int64_t *dim) {
    if (!self->ndim) return wk_fail(c, WK_EINDEX, "a 0-d tensor has no dimension %" PRId64, *dim);
    if (!wk_wrap_dim(c, self->ndim, dim)) return false;
    for (int d = 0; d < self->ndim; d++)
        if (d != *dim && !self->sizes[d])
            return wk_fail(c, WK_ESHAPE, "slices along dimension %" PRId64 " of shape %s are empty",
                           *dim, wk_shape_text(self).chars);
    return true;
}

/** `inverse` and `counts` are NULL if they are not wanted. */
static wk_tensor *merge_runs(wk_ctx *c, wk_tensor *self, const int64_t *dim, bool sorts,
                             wk_tensor **inverse, wk_tensor **counts) {
    int64_t along = dim ? *dim : 0;
    if ((dim && !check_slices(c, self, &along)) || (sorts && !wk_check_ordered(c, self->dtype)))
        return NULL;
    runs r = dim ? runs_of_slices(c, self, along, sorts) : runs_of_elements(c, self, sorts);
    if (inverse) {
        *inverse = run_numbers(c, r.starts, r.positions);
        if (!dim) *inverse = wk_view_as(c, *inverse, self);
    }
    if (!dim && !counts) return wk_masked_select(c, r.items, r.starts);

    wk_tensor *firsts = wk_flatten(c, wk_nonzero(c, r.starts));
    if (!firsts) return NULL;
    if (counts) {
        wk_tensor *end = wk_new_full(c, firsts, WK_LIST(1), wk_int(c, r.starts->sizes[0]));
        wk_tensor *edges = wk_cat(c, WK_TENSORS(firsts, end));
        *counts = wk_sub(c, wk_narrow(c, edges, 0, 1, firsts->sizes[0]), firsts);
    }
    wk_tensor *values = wk_index_select(c, r.items, 0, firsts);
    return along ? wk_movedim(c, values, WK_LIST(0), WK_LIST(along)) : values;
}

static wk_arg merge_by_flags(wk_ctx *c, wk_tensor *self, const int64_t *dim, bool sorts,
                             bool return_inverse, bool return_counts) {
    wk_tensor *inverse = NULL, *counts = NULL;
    wk_tensor *values = merge_runs(c, self, dim, sorts, return_inverse ? &inverse : NULL,
                                   return_counts ? &counts : NULL);
    if (!values || !(return_inverse || return_counts))
        return wk_arg_tensor(WK_KEY_POSITIONAL, values);
    wk_list *list = wk_list_new(c, 3);
    if (list) {
        wk_list_append(list, values);
        wk_list_append(list, inverse);
        wk_list_append(list, counts);
    }
    return (wk_arg){.kind = WK_KIND_LIST, .as.list = list};
}

wk_arg wk_op_unique_by_flags(wk_ctx *c, wk_tensor *self, bool sorted, bool return_inverse,
                             bool return_counts, const int64_t *dim) {
    (void)sorted;
    return merge_by_flags(c, self, dim, true, return_inverse, return_counts);
}

wk_tensor *wk_op_unique(wk_ctx *c, wk_tensor *self, const int64_t *dim) {
    return merge_runs(c, self, dim, true, NULL, NULL);
}

wk_tensor *wk_op_unique_all(wk_ctx *c, wk_tensor *self, const int64_t *dim,
                            wk_tensor **inverse_indices, wk_tensor **counts) {
    return merge_runs(c, self, dim, true, inverse_indices, counts);
}

wk_arg wk_op_unique_consecutive_by_flags(wk_ctx *c, wk_tensor *self, bool return_inverse,
                                         bool return_counts, const int64_t *dim) {
    return merge_by_flags(c, self, dim, false, return_inverse, return_counts);
}

wk_tensor *wk_op_unique_consecutive(wk_ctx *c, wk_tensor *self, const int64_t *dim) {
    return merge_runs(c, self, dim, false, NULL, NULL);
}

wk_tensor *wk_op_unique_consecutive_all(wk_ctx *c, wk_tensor *self, const int64_t *dim,
                                        wk_tensor **inverse_indices, wk_tensor **counts) {
    return merge_runs(c, self, dim, false, inverse_indices, counts);
}

static bool check_bins(wk_ctx *c, const wk_tensor *self, const wk_tensor *weights,
                       int64_t minlength) {
    if (wk_category_of(self->dtype) != WK_INTEGRAL)
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented for %s", wk_dtype_name(self->dtype));
    if (self->ndim != 1)
        return wk_fail(c, WK_ESHAPE, "needs a vector, not shape %s", wk_shape_text(self).chars);
    if (weights && !wk_has_sizes(weights, 1, self->sizes))
        return wk_fail(c, WK_ESHAPE, "the weights have shape %s, and the input %s",
                       wk_shape_text(weights).chars, wk_shape_text(self).chars);
    if (minlength < 0) return wk_fail(c, WK_EVALUE, "minlength %" PRId64 " is negative", minlength);
    return true;
}

wk_tensor *wk_op_bincount(wk_ctx *c, wk_tensor *self, wk_tensor *weights, int64_t minlength) {
    if (!check_bins(c, self, weights, minlength)) return NULL;
    if (!self->sizes[0]) return wk_new_zeros(c, self, WK_LIST(minlength), WK_DTYPE(WK_INT64));

    wk_tensor *bins = wk_to_dtype(c, self, WK_INT64), *greatest;
    int64_t least = wk_item_int(c, wk_aminmax(c, bins, &greatest));
    if (!wk_ready(c)) return NULL;
    int64_t last = wk_item_int(c, greatest);
    if (least < 0 && wk_dtypes[self->dtype].is_signed)
        return wk_fail(c, WK_EVALUE, "the element %" PRId64 " is negative", least);
    if (least < 0 || last == INT64_MAX)
        return wk_fail(c, WK_ESHAPE, "the number of bins overflows");

    const struct wk_indexing_primitives *indexing = wk_backend_of(bins)->indexing;
    if (!weights && indexing->count) {
        wk_tensor *counts = wk_new_empty(c, bins, WK_LIST(wk_imax(last + 1, minlength)));
        bins = wk_contiguous(c, bins);
        return bins && indexing->count(c, counts, bins) ? counts : NULL;
    }
    if (!weights)
        weights = wk_expand_as(c, wk_new_ones(c, bins, WK_LIST(1)), bins);
    else if (weights->dtype != WK_FLOAT32)
        weights = wk_to_dtype(c, weights, WK_FLOAT64);
    wk_tensor *sums = wk_new_zeros(c, weights, WK_LIST(wk_imax(last + 1, minlength)));
    return wk_scatter_add_(c, sums, 0, bins, weights);
}
