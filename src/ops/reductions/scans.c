/** Functions for ops/scans.toml. */
#include "iter/overlap.h"
#include "ops/reductions/reduce.h"

#include <wick/ops.h>

/** The dtype in which the back end scans elements of this dtype. */
static wk_dtype scan_dtype_for(const wk_backend *backend, wk_dtype dtype, bool compares) {
    if (wk_category_of(dtype) == WK_COMPLEX) return wk_complex_dtype(wk_widest_float(backend));
    if (wk_category_of(dtype) == WK_FLOATING) return wk_compute_dtype(dtype);
    return dtype == WK_UINT64 && compares ? WK_UINT64 : WK_INT64;
}

/** `positions` is NULL for a sum or a product. */
static wk_tensor *scan(wk_ctx *c, wk_scan_kind kind, wk_tensor *self, int64_t dim, wk_dtype dtype,
                       wk_tensor **positions, wk_tensor *const *dests) {
    if (!wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    if (wk_category_of(dtype) < wk_category_of(self->dtype) &&
        !(self = wk_to_dtype(c, self, dtype)))
        return NULL;
    wk_scan problem = {.kind = kind, .input = self, .outer = 1, .length = 1, .inner = 1};
    for (int d = 0; d < self->ndim; d++)
        *(d < dim ? &problem.outer : d == dim ? &problem.length : &problem.inner) *= self->sizes[d];

    const wk_backend *backend = wk_backend_of(self);
    const wk_dtype scan_dtype = scan_dtype_for(backend, dtype, positions != NULL);
    const wk_shape shape = wk_shape_of(self);
    dests = scan_dtype == dtype ? wk_usable_dests(dests, backend, dtype, WK_INT64, &shape)
                                : wk_no_dests;
    problem.result = wk_new_result(c, dests[0], backend, scan_dtype, &shape, NULL);
    if (!problem.result) return NULL;
    if (positions && !(problem.positions = *positions =
                           wk_new_result(c, dests[1], backend, WK_INT64, &shape, NULL)))
        return NULL;
    if (self->dtype != problem.result->dtype || !wk_is_row_major(self)) {
        if (!wk_run_copy(c, problem.result, self)) return NULL;
        problem.input = problem.result;
    }
    if (wk_tensor_numel(self) && !backend->scan(c, &problem)) return NULL;
    return dtype == problem.result->dtype ? problem.result : wk_to_dtype(c, problem.result, dtype);
}

wk_tensor *wk_op_cumsum(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype, wk_tensor *dest) {
    return scan(c, WK_SCAN_SUM, self, dim, wk_sum_dtype(self, dtype), NULL,
                (wk_tensor *[]){dest, NULL});
}

wk_tensor *wk_op_cumprod(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype, wk_tensor *dest) {
    return scan(c, WK_SCAN_PRODUCT, self, dim, wk_sum_dtype(self, dtype), NULL,
                (wk_tensor *[]){dest, NULL});
}

static wk_tensor *scan_in_place(wk_ctx *c, wk_scan_kind kind, wk_tensor *self, int64_t dim,
                                wk_dtype dtype) {
    if (dtype && dtype != self->dtype)
        return wk_fail(c, WK_EDTYPE, "in place, dtype must be the tensor's %s, not %s",
                       wk_dtype_name(self->dtype), wk_dtype_name(dtype));
    if (!wk_wrap_dim(c, self->ndim, &dim) || !wk_check_output(c, self)) return NULL;
    // The dimensions go in the order of their strides, so that a dense tensor is scanned as it
    // lies.
    int64_t order[WK_MAX_DIMS], place = 0;
    for (int d = 0; d < self->ndim; d++) {
        int at = d;
        for (; at && self->strides[order[at - 1]] < self->strides[d]; at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    while (place + 1 < self->ndim && order[place] != dim) place++;
    wk_tensor *sorted = wk_permute(c, self, order, (size_t)self->ndim);
    wk_tensor *result =
        sorted ? scan(c, kind, sorted, place, self->dtype, NULL, (wk_tensor *[]){sorted, NULL})
               : NULL;
    return result && (result->storage == self->storage || wk_copy_(c, sorted, result)) ? self
                                                                                       : NULL;
}

wk_tensor *wk_op_cumsum_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype) {
    return scan_in_place(c, WK_SCAN_SUM, self, dim, dtype);
}

wk_tensor *wk_op_cumprod_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype) {
    return scan_in_place(c, WK_SCAN_PRODUCT, self, dim, dtype);
}

wk_tensor *wk_op_cummin(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *const *dests,
                        wk_tensor **indices) {
    if (!wk_check_ordered(c, self->dtype)) return NULL;
    return scan(c, WK_SCAN_MIN, self, dim, self->dtype, indices, dests);
}

wk_tensor *wk_op_cummax(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *const *dests,
                        wk_tensor **indices) {
    if (!wk_check_ordered(c, self->dtype)) return NULL;
    return scan(c, WK_SCAN_MAX, self, dim, self->dtype, indices, dests);
}

static bool check_end(wk_ctx *c, const wk_tensor *self, const wk_tensor *end, int64_t dim,
                      const char *name) {
    bool fits = !end || end->ndim == self->ndim;
    for (int d = 0; end && fits && d < self->ndim; d++)
        fits = d == dim || end->sizes[d] == self->sizes[d];
    if (fits) return true;
    return wk_fail(c, WK_ESHAPE, "%s has shape %s, which must be %s but for dimension %" PRId64,
                   name, wk_shape_text(end).chars, wk_shape_text(self).chars, dim);
}

wk_tensor *wk_op_diff(wk_ctx *c, wk_tensor *self, int64_t n, int64_t dim, wk_tensor *prepend,
                      wk_tensor *append, wk_tensor *dest) {
    if (!self->ndim) return wk_fail(c, WK_ESHAPE, "needs at least one dimension");
    if (n < 0) return wk_fail(c, WK_EVALUE, "n must be 0 or more, not %" PRId64, n);
    if (!wk_wrap_dim(c, self->ndim, &dim) || !check_end(c, self, prepend, dim, "prepend") ||
        !check_end(c, self, append, dim, "append"))
        return NULL;
    if (n == 0) return wk_clone(c, self);
    if (prepend || append) {
        wk_tensor *parts[] = {prepend, self, append};
        self = wk_cat(c, parts + !prepend, 3 - !prepend - !append, WK_DIM(dim));
        if (!self) return NULL;
    }
    if (n >= self->sizes[dim] || !wk_tensor_numel(self))
        return wk_clone(c, wk_narrow(c, self, dim, 0, wk_imax(self->sizes[dim] - n, 0)));

    for (size_t mark = c->scope_count; self && n > 0; n--) {
        int64_t length = self->sizes[dim] - 1;
        wk_tensor *later = wk_narrow(c, self, dim, 1, length);
        wk_tensor *earlier = wk_narrow(c, self, dim, 0, length);
        wk_tensor *out = n == 1 && dest && dest->dtype == self->dtype ? dest : NULL;
        self = self->dtype == WK_BOOL ? wk_ne(c, later, earlier, WK_OUT(out))
                                      : wk_sub(c, later, earlier, WK_OUT(out));
        if (n > 1) wk_scope_drop_but(c, mark, self);
    }
    return self;
}
