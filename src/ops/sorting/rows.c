#include "ops/sorting/rows.h"

#include <wick/ops.h>

bool wk_check_rows(wk_ctx *c, const wk_tensor *self, int64_t *dim, bool needs_elements) {
    if (!wk_wrap_dim(c, self->ndim, dim)) return false;
    if (needs_elements && !wk_length_along(self, *dim))
        return wk_fail(c, WK_EINDEX, "dimension %" PRId64 " of shape %s has no element to choose",
                       *dim, wk_shape_text(self).chars);
    return wk_check_ordered(c, self->dtype);
}

wk_tensor *wk_rows_along(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (dim == self->ndim - 1 && wk_is_row_major(self)) return self;
    wk_tensor *view = wk_tensor_alias(c, self);
    if (!view) return NULL;
    if (self->ndim) wk_remove_dim(view, (int)dim);
    wk_insert_dim(view, view->ndim, wk_length_along(self, dim),
                  self->ndim ? self->strides[dim] : 1);
    return wk_op_contiguous(c, view, WK_CONTIGUOUS_FORMAT);
}

wk_tensor *wk_sort_rows_into(wk_ctx *c, wk_tensor *rows, wk_ranks ranks, int64_t count,
                             wk_tensor *const *dests, wk_tensor **positions) {
    *positions = NULL;
    if (!wk_ready(c)) return NULL;
    const wk_backend *backend = wk_backend_of(rows);
    wk_shape shape = wk_shape_of(rows);
    shape.sizes[shape.ndim - 1] = count;
    dests = wk_usable_dests(dests, backend, rows->dtype, WK_INT64, &shape);
    wk_tensor *values = wk_new_result(c, dests[0], backend, rows->dtype, &shape, NULL);
    if (values) *positions = wk_new_result(c, dests[1], backend, WK_INT64, &shape, NULL);
    if (!*positions) return NULL;
    if (!wk_tensor_numel(values)) return values;
    return backend->sorting->sort(c, values, *positions, rows, &ranks) ? values : NULL;
}

wk_tensor *wk_one_for_each_row(wk_tensor *result, const wk_tensor *self, int64_t dim,
                               bool keepdim) {
    if (!result) return NULL;
    wk_shape shape = {0};
    for (int d = 0; d < self->ndim; d++)
        if (d != dim || keepdim) shape.sizes[shape.ndim++] = d == dim ? 1 : self->sizes[d];
    wk_tensor_set_shape(result, &shape, NULL);
    return result;
}

wk_tensor *wk_count_nans(wk_ctx *c, wk_tensor *rows) {
    return wk_sum(c, wk_isnan(c, rows), WK_DIM(-1), WK_KEEPDIM);
}

wk_tensor *wk_run_starts(wk_ctx *c, wk_tensor *rows) {
    if (!wk_ready(c)) return NULL;
    int64_t others = rows->sizes[rows->ndim - 1] - 1;
    wk_tensor *starts =
        wk_tensor_new(c, wk_backend_of(rows), WK_BOOL, rows->ndim, rows->sizes, NULL);
    wk_fill_with(c, wk_narrow(c, starts, -1, 0, 1), &wk_one);
    wk_ne(c, wk_narrow(c, rows, -1, 1, others), wk_narrow(c, rows, -1, 0, others),
          WK_OUT(wk_narrow(c, starts, -1, 1, others)));
    return wk_ready(c) ? starts : NULL;
}
