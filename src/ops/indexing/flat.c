/** The operators that index a tensor as if it were flattened: take and put. */
#include "ops/indexing/lookup.h"

#include <wick/ops.h>

/** Turns flat positions into memory offsets, for a tensor that is not row-major. Copying the tensor
 *  instead could be far more work than the lookup. */
static bool turn_into_offsets(wk_ctx *c, wk_lookup *lookup) {
    const wk_tensor *whole = lookup->whole;
    wk_tensor *rest = wk_wrap_positions(c, lookup->index, &lookup->axis), *offsets = wk_int(c, 0);
    size_t mark = c->scope_count;
    for (int d = whole->ndim - 1; d >= 0; d--) {
        wk_tensor *size = wk_int(c, whole->sizes[d]);
        offsets =
            wk_add(c, offsets, d ? wk_remainder(c, rest, size) : rest, WK_ALPHA(whole->strides[d]));
        if (d) rest = wk_floor_divide(c, rest, size);
        wk_scope_keep(c, mark, (void *[]){offsets, rest}, 2);
    }
    lookup->index = offsets;
    lookup->axis.size = wk_extent(whole->ndim, whole->sizes, whole->strides);
    lookup->axis.stride = 1;
    return wk_ready(c);
}

static bool look_flatly(wk_ctx *c, wk_lookup *lookup, wk_tensor *self, wk_tensor *index) {
    wk_shape shape = wk_shape_of(index);
    if (!wk_lookup_init(c, lookup, self, index)) return false;
    const wk_tensor *whole = lookup->whole;
    wk_tensor_set_shape(lookup->table, &shape, (const int64_t[WK_MAX_DIMS]){0});
    lookup->axis = (wk_axis){wk_tensor_numel(whole), whole->ndim == 1 ? whole->strides[0] : 1, true,
                             WK_ALL_ELEMENTS, WK_EINDEX};
    return whole->ndim == 1 || wk_is_row_major(whole) || turn_into_offsets(c, lookup);
}

wk_tensor *wk_op_take(wk_ctx *c, wk_tensor *self, wk_tensor *index, wk_tensor *dest) {
    enum { COPIES_FOR_AN_INDEX = 16 }; // that take as long as turning it into an offset does
    if (self->ndim > 1 && wk_tensor_numel(self) / COPIES_FOR_AN_INDEX <= wk_tensor_numel(index) &&
        !(self = wk_contiguous(c, self)))
        return NULL;
    wk_lookup lookup;
    return look_flatly(c, &lookup, self, index) ? wk_lookup_read(c, &lookup, NULL, dest) : NULL;
}

static wk_tensor *put(wk_ctx *c, wk_tensor *self, wk_tensor *index, wk_tensor *source,
                      bool accumulate, bool in_place) {
    if (!wk_check_same_dtype(c, self, source, "the source")) return NULL;
    if (wk_tensor_numel(source) != wk_tensor_numel(index))
        return wk_fail(c, WK_EINDEX, "there are %" PRId64 " indices for %" PRId64 " elements",
                       wk_tensor_numel(index), wk_tensor_numel(source));
    wk_lookup lookup;
    wk_writing how = {accumulate ? WK_ADD : WK_REPLACE, .in_place = in_place};
    wk_tensor *target = wk_target_for(c, self, how, WK_PRESERVE_FORMAT);
    if (!target || !look_flatly(c, &lookup, target, index)) return NULL;
    wk_tensor *values = wk_reshape_as(c, source, lookup.table);
    return wk_lookup_write(c, &lookup, values, how) ? target : NULL;
}

wk_tensor *wk_op_put(wk_ctx *c, wk_tensor *self, wk_tensor *index, wk_tensor *source,
                     bool accumulate) {
    return put(c, self, index, source, accumulate, false);
}

wk_tensor *wk_op_put_(wk_ctx *c, wk_tensor *self, wk_tensor *index, wk_tensor *source,
                      bool accumulate) {
    return put(c, self, index, source, accumulate, true);
}
