/** The middle element, and the most frequent. */
#include "ops/sorting/rows.h"

#include <math.h>
#include <wick/ops.h>

/** The rank of each row's median. NaNs sort last, so that is the first NaN if there is one, or with
 *  `skips_nan` the middle of the other elements. */
static wk_tensor *middle_ranks(wk_ctx *c, wk_tensor *rows, int64_t length, bool skips_nan) {
    wk_tensor *numbers = wk_sub(c, wk_int(c, length), wk_count_nans(c, rows));
    if (skips_nan)
        return wk_div(c, wk_sub(c, numbers, wk_int(c, 1)), wk_int(c, 2), WK_ROUNDING_MODE("trunc"));
    return wk_where(c, wk_lt(c, numbers, wk_int(c, length)), numbers, wk_int(c, (length - 1) / 2));
}

static wk_tensor *median_along(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim,
                               bool skips_nan, wk_tensor *const *dests, wk_tensor **indices) {
    if (!self || !wk_check_rows(c, self, &dim, true)) return NULL;
    int64_t length = wk_length_along(self, dim);
    wk_tensor *rows = wk_rows_along(c, self, dim);
    wk_ranks ranks = {.first = (length - 1) / 2};
    if (wk_dtype_is_float(self->dtype))
        ranks.firsts = wk_contiguous(c, middle_ranks(c, rows, length, skips_nan));
    wk_tensor *values = wk_sort_rows_into(c, rows, ranks, 1, dests, indices);
    wk_one_for_each_row(*indices, self, dim, keepdim);
    return wk_one_for_each_row(values, self, dim, keepdim);
}

static wk_tensor *median_of_all(wk_ctx *c, wk_tensor *self, bool skips_nan) {
    wk_tensor *index;
    if (wk_tensor_numel(self))
        return median_along(c, wk_flatten(c, self), 0, false, skips_nan, wk_no_dests, &index);
    if (!wk_check_ordered(c, self->dtype)) return NULL;
    if (!wk_dtype_is_float(self->dtype))
        return wk_fail(c, WK_EVALUE, "there are no elements, and %s has no NaN to say so",
                       wk_dtype_name(self->dtype));
    return wk_fill_(c, wk_tensor_new(c, wk_backend_of(self), self->dtype, 0, NULL, NULL),
                    wk_float(c, NAN));
}

wk_tensor *wk_op_median(wk_ctx *c, wk_tensor *self) { return median_of_all(c, self, false); }
wk_tensor *wk_op_nanmedian(wk_ctx *c, wk_tensor *self) { return median_of_all(c, self, true); }

wk_tensor *wk_op_median_dim(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim,
                            wk_tensor *const *dests, wk_tensor **indices) {
    return median_along(c, self, dim, keepdim, false, dests, indices);
}

wk_tensor *wk_op_nanmedian_dim(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim,
                               wk_tensor *const *dests, wk_tensor **indices) {
    return median_along(c, self, dim, keepdim, true, dests, indices);
}

wk_tensor *wk_op_mode(wk_ctx *c, wk_tensor *self, int64_t dim, bool keepdim, wk_tensor **indices) {
    if (!wk_check_rows(c, self, &dim, true)) return NULL;
    int64_t length = wk_length_along(self, dim);
    wk_tensor *positions,
        *sorted = wk_sort_rows(c, wk_rows_along(c, self, dim), (wk_ranks){0}, length, &positions);

    // The first element that is farthest from the start of its run ends the first longest run.
    wk_tensor *starts;
    wk_cummax(c, wk_run_starts(c, sorted), -1, &starts);
    int64_t count = wk_tensor_numel(self) ? length : 1; // an empty tensor may have any length
    wk_tensor *ranks = wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DEVICE(wk_device_of(self)));
    wk_tensor *end = wk_argmax(c, wk_sub(c, ranks, starts), WK_DIM(-1), WK_KEEPDIM);
    *indices = wk_one_for_each_row(wk_gather(c, positions, -1, end), self, dim, keepdim);
    return wk_one_for_each_row(wk_gather(c, sorted, -1, end), self, dim, keepdim);
}
