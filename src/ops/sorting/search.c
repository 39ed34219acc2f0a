/** Binary searches. */
#include "ops/sorting/rows.h"

#include <string.h>
#include <wick/ops.h>

static bool read_side(wk_ctx *c, const char *side, bool *right) {
    if (!side) return true;
    bool says_right = !strcmp(side, "right");
    if (!says_right && strcmp(side, "left") != 0)
        return wk_fail(c, WK_EVALUE, "side must be 'left' or 'right', not %s",
                       wk_quote(side).chars);
    if (*right && !says_right) return wk_fail(c, WK_EVALUE, "side is 'left', but right is true");
    *right = says_right;
    return true;
}

static bool check_sequence(wk_ctx *c, const wk_tensor *sequence, const wk_tensor *values) {
    if (!sequence->ndim) return wk_fail(c, WK_ESHAPE, "the sorted sequence has no dimension");
    bool fits = sequence->ndim == values->ndim;
    for (int d = 0; fits && d < sequence->ndim - 1; d++)
        fits = sequence->sizes[d] == values->sizes[d];
    if (fits || sequence->ndim == 1) return true;
    return wk_fail(c, WK_ESHAPE,
                   "the sorted sequence, of shape %s, must be a vector or differ from the values' "
                   "shape %s in the last size alone",
                   wk_shape_text(sequence).chars, wk_shape_text(values).chars);
}

static wk_tensor *apply_sorter(wk_ctx *c, wk_tensor *sequence, wk_tensor *sorter) {
    if (!wk_has_sizes(sorter, sequence->ndim, sequence->sizes))
        return wk_fail(c, WK_ESHAPE, "the sorter has shape %s, and the sequence %s",
                       wk_shape_text(sorter).chars, wk_shape_text(sequence).chars);
    if (sorter->dtype != WK_INT64)
        return wk_fail(c, WK_EDTYPE, "the sorter must be int64, not %s",
                       wk_dtype_name(sorter->dtype));
    return wk_gather(c, sequence, -1, sorter);
}

wk_tensor *wk_op_searchsorted(wk_ctx *c, wk_tensor *sorted_sequence, wk_tensor *self,
                              bool out_int32, bool right, const char *side, wk_tensor *sorter,
                              wk_tensor *dest) {
    if (!read_side(c, side, &right) || !check_sequence(c, sorted_sequence, self)) return NULL;
    int64_t length = sorted_sequence->sizes[sorted_sequence->ndim - 1];
    if (out_int32 && length > INT32_MAX)
        return wk_fail(c, WK_EVALUE, "int32 cannot count to %" PRId64, length);
    wk_dtype dtype = wk_result_type(c, sorted_sequence, self);
    if (!wk_ready(c) || !wk_check_ordered(c, dtype)) return NULL;

    const wk_backend *backend = wk_backend_of(sorted_sequence);
    if (sorter) sorted_sequence = apply_sorter(c, sorted_sequence, sorter);
    wk_tensor *sorted = wk_dense_on(c, sorted_sequence, backend->device, dtype);
    wk_tensor *values = wk_dense_on(c, self, backend->device, dtype);
    if (!wk_ready(c)) return NULL;
    const wk_shape shape = wk_shape_of(self);
    wk_tensor *counts = wk_new_result(c, out_int32 ? NULL : dest, backend, WK_INT64, &shape, NULL);
    if (!length)
        wk_fill_with(c, counts, &wk_zero);
    else if (counts && wk_tensor_numel(counts))
        backend->sorting->search(c, counts, sorted, values, right);
    return wk_to_dtype(c, counts, out_int32 ? WK_INT32 : WK_INT64);
}

wk_tensor *wk_op_bucketize(wk_ctx *c, wk_tensor *self, wk_tensor *boundaries, bool out_int32,
                           bool right, wk_tensor *dest) {
    if (boundaries->ndim != 1)
        return wk_fail(c, WK_ESHAPE, "the boundaries must be a vector, not of shape %s",
                       wk_shape_text(boundaries).chars);
    return wk_op_searchsorted(c, boundaries, self, out_int32, right, NULL, NULL, dest);
}

/** With up to this many test elements, `isin` compares with each, which is faster than a search. */
enum { FEW_TEST_ELEMENTS = 8 };

/** Integers that lie close together are looked up in a table of flags, with a false one at each
 *  end. NULL with no error if they do not. */
static wk_tensor *look_up(wk_ctx *c, wk_tensor *sought, wk_tensor *tests) {
    if (wk_category_of(tests->dtype) != WK_INTEGRAL || tests->dtype == WK_UINT64) return NULL;
    wk_tensor *greatest, *least = wk_aminmax(c, tests = wk_to_dtype(c, tests, WK_INT64), &greatest);
    const wk_int128 low = (wk_int128)wk_item_int(c, least) - 1;
    const wk_int128 high = wk_ready(c) ? (wk_int128)wk_item_int(c, greatest) + 1 : 0;
    if (low < INT64_MIN || high > INT64_MAX || high - low > 4 * (wk_int128)wk_tensor_numel(sought))
        return NULL;
    wk_tensor *first = wk_int(c, (int64_t)low);
    wk_tensor *table =
        wk_new_zeros(c, tests, WK_LIST((int64_t)(high - low) + 1), WK_DTYPE(WK_BOOL));
    wk_index_fill_(c, table, 0, wk_sub(c, tests, first), wk_bool(c, true));
    wk_tensor *places = wk_clamp_min(c, wk_to_dtype(c, sought, WK_INT64), first);
    return wk_take(c, table, wk_sub_(c, wk_clamp_max_(c, places, wk_int(c, (int64_t)high)), first));
}

wk_tensor *wk_op_isin(wk_ctx *c, wk_tensor *elements, wk_tensor *test_elements, bool assume_unique,
                      bool invert) {
    (void)assume_unique;
    wk_dtype dtype = wk_result_type(c, elements, test_elements);
    if (!wk_ready(c) || !wk_check_ordered(c, dtype)) return NULL;
    int64_t count = wk_tensor_numel(test_elements);
    const wk_backend *backend = wk_backend_among((wk_tensor *[]){elements, test_elements}, 2);
    wk_tensor *sought = wk_dense_on(c, elements, backend->device, dtype), *found;
    wk_tensor *tests = wk_flatten(c, wk_dense_on(c, test_elements, backend->device, dtype));
    if (count <= FEW_TEST_ELEMENTS) {
        wk_tensor *equal = wk_empty_like(c, sought, WK_DTYPE(WK_BOOL));
        found = wk_zeros_like(c, equal);
        for (int64_t i = 0; i < count; i++)
            wk_logical_or_(c, found, wk_eq(c, sought, wk_select(c, tests, 0, i), WK_OUT(equal)));
    } else if (!wk_ready(c) || !(found = look_up(c, sought, tests))) {
        wk_tensor *positions, *sorted = wk_sort_rows(c, tests, (wk_ranks){0}, count, &positions);
        wk_tensor *places = wk_searchsorted(c, wk_narrow(c, sorted, 0, 0, count - 1), sought);
        found = wk_eq(c, wk_take(c, sorted, places), sought);
    }
    return invert ? wk_logical_not_(c, found) : found;
}
