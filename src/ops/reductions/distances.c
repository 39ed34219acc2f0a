/** Norms of differences. */
#include "ops/reductions/distances.h"

#include "iter/promote.h"
#include "ops/nn/nn.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>

enum { MAX_ROWS_WITHOUT_PRODUCT = 25 }; // as in PyTorch

wk_tensor *wk_op_dist(wk_ctx *c, wk_tensor *self, wk_tensor *other, const wk_number *p) {
    const wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){self, other}, 2),
                   compute_dtype = wk_compute_dtype(dtype);
    if (!dtype || !wk_check_inexact(c, dtype)) return NULL;
    wk_tensor *differences =
        wk_sub(c, wk_to_dtype(c, self, compute_dtype), wk_to_dtype(c, other, compute_dtype));
    return wk_to_dtype(c, wk_vector_norm(c, differences, WK_ORD(wk_number_tensor(c, p))),
                       wk_part_dtype(dtype));
}

wk_tensor *wk_row_differences(wk_ctx *c, wk_tensor *x1, wk_tensor *x2) {
    return wk_sub(c, wk_unsqueeze(c, x1, -2), wk_unsqueeze(c, x2, -3));
}

wk_pairs wk_pairs_where(wk_ctx *c, wk_tensor *is_chosen, wk_tensor *x1, wk_tensor *x2) {
    const int64_t k = x1->sizes[x1->ndim - 1];
    wk_pairs pairs = {.places = wk_flatten(c, wk_nonzero(c, wk_flatten(c, is_chosen))),
                      .m = x1->sizes[x1->ndim - 2],
                      .n = x2->sizes[x2->ndim - 2],
                      .step = wk_divide_up(WK_CACHED_DIFFERENCES, k)};
    pairs.x1 = wk_reshape(c, x1, WK_LIST(-1, k));
    pairs.x2 = wk_reshape(c, x2, WK_LIST(-1, k));
    if (wk_ready(c)) pairs.count = wk_tensor_numel(pairs.places);
    return pairs;
}

wk_tensor *wk_pair_differences(wk_ctx *c, const wk_pairs *pairs, int64_t first, wk_tensor **places,
                               wk_tensor **rows) {
    *places = wk_index(c, pairs->places, WK_INDEX(WK_RANGE(first, first + pairs->step)));
    *rows = wk_floor_divide(c, *places, wk_int(c, pairs->n));
    wk_tensor *others = wk_add_(c, wk_sub(c, *places, *rows, WK_ALPHA(pairs->n)),
                                wk_floor_divide(c, *rows, wk_int(c, pairs->m)), WK_ALPHA(pairs->n));
    return wk_sub(c, wk_index_select(c, pairs->x1, 0, *rows),
                  wk_index_select(c, pairs->x2, 0, others));
}

/** The squared norm of each row, or NaN where sums of a few of those might overflow. */
static wk_tensor *squared_norms(wk_ctx *c, wk_tensor *rows) {
    wk_tensor *squares = wk_sum(c, wk_square(c, rows), WK_DIM(-1), WK_KEEPDIM);
    wk_tensor *limit = wk_float(c, 0.5 / wk_dtype_smallest_normal(rows->dtype));
    return wk_masked_fill_(c, squares, wk_gt(c, squares, limit), wk_float(c, NAN));
}

/** |a - b|^2 is (-2 a, |a|^2, 1).(b, 1, |b|^2). Pairs for which that cancels, underflows or is NaN
 *  are computed again by subtraction. */
static wk_tensor *euclidean_by_product(wk_ctx *c, wk_tensor *x1, wk_tensor *x2) {
    wk_tensor *norms[] = {squared_norms(c, x1), squared_norms(c, x2)};
    wk_tensor *left =
        wk_cat(c, WK_TENSORS(wk_mul(c, x1, wk_int(c, -2)), norms[0], wk_ones_like(c, norms[0])),
               WK_DIM(-1));
    wk_tensor *right = wk_cat(c, WK_TENSORS(x2, wk_ones_like(c, norms[1]), norms[1]), WK_DIM(-1));
    wk_tensor *squares = wk_matmul(c, left, wk_mT(c, right));

    const double min_square = wk_dtype_smallest_normal(x1->dtype) / wk_dtype_epsilon(x1->dtype);
    wk_tensor *threshold = wk_clamp_min_(c, wk_mul(c, norms[0], wk_float(c, WK_CLOSE_SQUARE)),
                                         wk_float(c, min_square));
    const wk_pairs close =
        wk_pairs_where(c, wk_logical_not_(c, wk_ge(c, squares, threshold)), x1, x2);
    wk_tensor *distances = wk_sqrt_(c, squares), *places, *rows;
    const size_t mark = c->scope_count;
    for (int64_t first = 0; first < close.count && wk_ready(c); first += close.step) {
        wk_tensor *differences = wk_pair_differences(c, &close, first, &places, &rows);
        wk_put_(c, distances, places, wk_vector_norm(c, differences, WK_DIM(-1)));
        wk_scope_drop(c, mark);
    }
    return distances;
}

wk_tensor *wk_op_row_distances(wk_ctx *c, wk_tensor *x1, wk_tensor *x2, double p, bool by_product) {
    if (by_product && wk_tensor_numel(x1) && wk_tensor_numel(x2))
        return euclidean_by_product(c, x1, x2);
    wk_shape shape = wk_shape_of(x1);
    shape.sizes[shape.ndim - 1] = x2->sizes[shape.ndim - 2];
    wk_tensor *result = wk_new_zeros(c, x1, shape.sizes, (size_t)shape.ndim);
    if (!wk_tensor_numel(x2)) return result;
    const int64_t rows = shape.sizes[shape.ndim - 2], step = wk_rows_at_a_time(x2);
    const size_t mark = c->scope_count;
    for (int64_t row = 0; row < rows && wk_ready(c); row += step) {
        const wk_subscript some[] = {WK_ELLIPSIS, WK_RANGE(row, row + step), WK_ALL};
        wk_tensor *differences = wk_row_differences(c, wk_index(c, x1, some, 3), x2);
        wk_assign_(c, result, some, 3, wk_vector_norm(c, differences, WK_ORD(p), WK_DIM(-1)));
        wk_scope_drop(c, mark);
    }
    return result;
}

static bool check_rows(wk_ctx *c, const wk_tensor *x1, const wk_tensor *x2) {
    if (x1->ndim < 2 || x2->ndim < 2 || x1->sizes[x1->ndim - 1] != x2->sizes[x2->ndim - 1])
        return wk_fail(c, WK_ESHAPE, "shapes %s and %s are not of matrices with as many columns",
                       wk_shape_text(x1).chars, wk_shape_text(x2).chars);
    if (x1->dtype == x2->dtype) return wk_check_floating(c, x1->dtype);
    return wk_fail(c, WK_EDTYPE, "the dtypes must match, but are %s and %s",
                   wk_dtype_name(x1->dtype), wk_dtype_name(x2->dtype));
}

/** Widened, and expanded to the batch that both broadcast to. */
static wk_tensor *in_common_batch(wk_ctx *c, wk_tensor *self, const wk_tensor *other) {
    wk_shape shape;
    if (!wk_broadcast_batches(c, self, other, wk_size_from_end(self, 2), wk_size_from_end(self, 1),
                              &shape))
        return NULL;
    return wk_expand(c, wk_widened(c, self), shape.sizes, (size_t)shape.ndim);
}

wk_tensor *wk_op_cdist(wk_ctx *c, wk_tensor *x1, wk_tensor *x2, double p,
                       const char *compute_mode) {
    const bool may_multiply = !strcmp(compute_mode, "use_mm_for_euclid_dist_if_necessary");
    const bool must_multiply = !strcmp(compute_mode, "use_mm_for_euclid_dist");
    if (!may_multiply && !must_multiply &&
        strcmp(compute_mode, "donot_use_mm_for_euclid_dist") != 0)
        return wk_fail(c, WK_EARGUMENT, "%s is no compute_mode", wk_quote(compute_mode).chars);
    if (!(p >= 0)) return wk_fail(c, WK_EVALUE, "p must be 0 or more, not %g", p);
    if (!check_rows(c, x1, x2)) return NULL;
    const int64_t rows = wk_imax(x1->sizes[x1->ndim - 2], x2->sizes[x2->ndim - 2]);
    const bool by_product =
        p == 2 && (must_multiply || (may_multiply && rows > MAX_ROWS_WITHOUT_PRODUCT));
    wk_tensor *first = in_common_batch(c, x1, x2);
    return wk_to_dtype(c, wk_row_distances(c, first, in_common_batch(c, x2, x1), p, by_product),
                       x1->dtype);
}

wk_tensor *wk_op_pairwise_distance(wk_ctx *c, wk_tensor *x1, wk_tensor *x2, double p, double eps,
                                   bool keepdim) {
    wk_dtype dtype = wk_common_dtype(c, (wk_tensor *[]){x1, x2}, 2);
    if (wk_category_of(dtype) < WK_FLOATING) dtype = c->default_dtype;
    wk_tensor *gaps = wk_add(c, wk_sub(c, wk_widened(c, x1), wk_widened(c, x2)), wk_float(c, eps));
    return wk_to_dtype(c, wk_vector_norm(c, gaps, WK_ORD(p), WK_DIM(-1), WK_KEEPDIM_IF(keepdim)),
                       wk_part_dtype(dtype));
}

wk_tensor *wk_op_pdist(wk_ctx *c, wk_tensor *self, double p) {
    if (self->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "needs a matrix, not shape %s", wk_shape_text(self).chars);
    wk_tensor *all = wk_cdist(c, self, self, WK_P(p));
    wk_tensor *is_above = wk_triu_(c, wk_ones_like(c, all, WK_DTYPE(WK_BOOL)), WK_DIAGONAL(1));
    return wk_masked_select(c, all, is_above);
}
