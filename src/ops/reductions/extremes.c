/** Minima and maxima. `all` and `any` are the minimum and maximum of bools. */
#include "ops/reductions/reduce.h"

#include <wick/ops.h>

static wk_tensor *min_or_max(wk_ctx *c, wk_reduce_kind kind, wk_tensor *self, const wk_ints *dim,
                             bool keepdim, wk_tensor *dest) {
    wk_reduced over;
    if (!wk_check_ordered(c, self->dtype) || !wk_parse_reduced_dims(c, self, dim, keepdim, &over))
        return NULL;
    return wk_reduce_into(c, self, over, kind, self->dtype, dest);
}

wk_tensor *wk_op_amin(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                      wk_tensor *dest) {
    return min_or_max(c, WK_REDUCE_MIN, self, dim, keepdim, dest);
}

wk_tensor *wk_op_amax(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                      wk_tensor *dest) {
    return min_or_max(c, WK_REDUCE_MAX, self, dim, keepdim, dest);
}

wk_tensor *wk_op_aminmax(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                         wk_tensor *const *dests, wk_tensor **max) {
    wk_reduced over;
    if (!wk_check_ordered(c, self->dtype) || !wk_parse_reduced_dims(c, self, dim, keepdim, &over))
        return NULL;
    wk_shape shape;
    wk_reduced_shape(self, over, &shape);
    dests = wk_usable_dests(dests, wk_backend_of(self), self->dtype, self->dtype, &shape);
    *max = wk_reduce_into(c, self, over, WK_REDUCE_MAX, self->dtype, dests[1]);
    return wk_reduce_into(c, self, over, WK_REDUCE_MIN, self->dtype, dests[0]);
}

wk_tensor *wk_op_min_of_two(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_tensor *dest) {
    return wk_minimum(c, self, other, WK_OUT(dest));
}

wk_tensor *wk_op_max_of_two(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_tensor *dest) {
    return wk_maximum(c, self, other, WK_OUT(dest));
}

/** Returns the values and sets *indices. If `indices` is NULL, returns the indices. */
static wk_tensor *arg_reduce(wk_ctx *c, wk_reduce_kind kind, wk_tensor *self, const int64_t *dim,
                             bool keepdim, wk_tensor **indices, wk_tensor *const *dests) {
    wk_reduced over;
    if (!wk_check_ordered(c, self->dtype) ||
        !wk_parse_reduced_dims(c, self, &(wk_ints){dim, dim != NULL}, keepdim, &over))
        return NULL;
    if (!dim && !over.count)
        return wk_fail(c, WK_EINDEX, "shape %s has no element to choose",
                       wk_shape_text(self).chars);
    wk_reduce_request request = {
        kind, {indices ? self->dtype : WK_NO_DTYPE, WK_INT64}, 0, {dests[0], dests[1]}};
    return wk_reduce(c, self, over, request, indices);
}

wk_tensor *wk_op_argmin(wk_ctx *c, wk_tensor *self, const int64_t *dim, bool keepdim,
                        wk_tensor *dest) {
    return arg_reduce(c, WK_REDUCE_ARGMIN, self, dim, keepdim, NULL, (wk_tensor *[]){NULL, dest});
}

wk_tensor *wk_op_argmax(wk_ctx *c, wk_tensor *self, const int64_t *dim, bool keepdim,
                        wk_tensor *dest) {
    return arg_reduce(c, WK_REDUCE_ARGMAX, self, dim, keepdim, NULL, (wk_tensor *[]){NULL, dest});
}

wk_tensor *wk_op_min_dim(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim,
                         wk_tensor *const *dests, wk_tensor **indices) {
    return arg_reduce(c, WK_REDUCE_ARGMIN, self, &dim, keepdim, indices, dests);
}

wk_tensor *wk_op_max_dim(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim,
                         wk_tensor *const *dests, wk_tensor **indices) {
    return arg_reduce(c, WK_REDUCE_ARGMAX, self, &dim, keepdim, indices, dests);
}

static wk_tensor *all_or_any(wk_ctx *c, bool is_all, wk_tensor *self, const wk_ints *dim,
                             bool keepdim, wk_tensor *dest) {
    wk_reduced over = {0, keepdim, 1};
    if ((!dim || dim->count) && !wk_parse_reduced_dims(c, self, dim, keepdim, &over)) return NULL;
    wk_reduce_kind kind = over.count ? (is_all ? WK_REDUCE_MIN : WK_REDUCE_MAX)
                                     : (is_all ? WK_REDUCE_PRODUCT : WK_REDUCE_SUM);
    return wk_reduce_into(c, wk_nonzero_mask(c, self), over, kind,
                          self->dtype == WK_UINT8 ? WK_UINT8 : WK_BOOL, dest);
}

wk_tensor *wk_op_all(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                     wk_tensor *dest) {
    return all_or_any(c, true, self, dim, keepdim, dest);
}

wk_tensor *wk_op_any(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool keepdim,
                     wk_tensor *dest) {
    return all_or_any(c, false, self, dim, keepdim, dest);
}

static bool all_true(wk_ctx *c, wk_tensor *mask) {
    wk_number answer;
    return wk_item(c, wk_all(c, mask), &answer) && answer.as.integer;
}

bool wk_op_equal(wk_ctx *c, wk_tensor *self, wk_tensor *other) {
    return wk_has_sizes(self, other->ndim, other->sizes) && all_true(c, wk_eq(c, self, other));
}

bool wk_op_allclose(wk_ctx *c, wk_tensor *self, wk_tensor *other, double rtol, double atol,
                    bool equal_nan) {
    return all_true(c, wk_op_isclose(c, self, other, rtol, atol, equal_nan));
}
