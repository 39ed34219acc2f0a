/** The operators with one index for each slice along a dimension: index_select and its kin. */
#include "ops/indexing/lookup.h"

#include <math.h>
#include <wick/ops.h>

static bool look_at_slices(wk_ctx *c, wk_lookup *lookup, wk_tensor *self, int64_t dim,
                           wk_tensor *index, bool wraps) {
    if (!wk_wrap_dim(c, self->ndim, &dim)) return false;
    if (index->ndim > 1)
        return wk_fail(c, WK_EINDEX, "the index must be a vector, not of shape %s",
                       wk_shape_text(index).chars);
    int64_t count = wk_tensor_numel(index);
    if (!wk_lookup_init(c, lookup, self, index)) return false;
    wk_lookup_set_axis(lookup, (int)dim, count, wraps, WK_EINDEX);
    wk_tensor *own = lookup->index;
    while (own->ndim < lookup->table->ndim - dim) wk_insert_dim(own, own->ndim, 1, 0);
    return true;
}

wk_tensor *wk_op_index_select(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                              wk_tensor *dest) {
    wk_lookup lookup;
    if (!look_at_slices(c, &lookup, self, dim, index, false)) return NULL;
    if (!lookup.whole->ndim) {
        if (lookup.table->sizes[0] != 1)
            return wk_fail(c, WK_ESHAPE, "a 0-d tensor takes one index, not %" PRId64,
                           lookup.table->sizes[0]);
        lookup.table->ndim = lookup.index->ndim = 0;
    }
    return wk_lookup_read(c, &lookup, NULL, dest);
}

/** A new view of the source; an error unless it has one slice for each index. */
static wk_tensor *slices_for(wk_ctx *c, const wk_lookup *lookup, wk_tensor *source,
                             wk_code miscounted) {
    const wk_tensor *table = lookup->table;
    if (!wk_check_same_dtype(c, table, source, "the source")) return NULL;
    wk_tensor *slices = wk_tensor_alias(c, source);
    if (slices && !slices->ndim) wk_insert_dim(slices, 0, 1, 1);
    if (!slices || wk_has_sizes(slices, table->ndim, table->sizes)) return slices;
    int dim = lookup->axis.dim;
    bool has_count = slices->ndim == table->ndim && slices->sizes[dim] == table->sizes[dim];
    return wk_fail(c, has_count ? WK_ESHAPE : miscounted,
                   "for %" PRId64 " indices in dimension %d of shape %s, the source must be of "
                   "shape %s, not %s",
                   table->sizes[dim], dim, wk_shape_text(lookup->whole).chars,
                   wk_shape_text(table).chars, wk_shape_text(source).chars);
}

static wk_tensor *index_copy(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                             wk_tensor *source, bool in_place, wk_tensor *dest) {
    wk_lookup lookup;
    wk_writing how = {WK_REPLACE, .in_place = in_place, .dest = dest};
    if (!look_at_slices(c, &lookup, self, dim, index, false)) return NULL;
    return wk_lookup_update(c, &lookup, self, slices_for(c, &lookup, source, WK_EINDEX), how);
}

wk_tensor *wk_op_index_copy(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                            wk_tensor *source, wk_tensor *dest) {
    return index_copy(c, self, dim, index, source, false, dest);
}

wk_tensor *wk_op_index_copy_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                             wk_tensor *source) {
    return index_copy(c, self, dim, index, source, true, NULL);
}

/** alpha times the slices, in their compute dtype. Passes NULL on. */
static wk_tensor *scale(wk_ctx *c, wk_tensor *slices, const wk_number *alpha) {
    double real = wk_number_real(alpha);
    if (!slices || (alpha->kind != WK_KIND_COMPLEX && real == 1)) return slices;
    if (wk_category_of(slices->dtype) == WK_INTEGRAL && real != trunc(real))
        return wk_fail(c, WK_EDTYPE, "for %s, alpha must be a whole number, not %s",
                       wk_dtype_name(slices->dtype), wk_number_text(alpha).chars);
    wk_tensor *wide = wk_to_dtype(c, slices, wk_compute_dtype(slices->dtype));
    return wide ? wk_mul(c, wide, wk_as_element_of(c, wide, wk_number_tensor(c, alpha))) : NULL;
}

static wk_tensor *index_add(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                            wk_tensor *source, const wk_number *alpha, bool in_place,
                            wk_tensor *dest) {
    wk_lookup lookup;
    wk_writing how = {WK_ADD, .in_place = in_place, .dest = dest};
    if (!look_at_slices(c, &lookup, self, dim, index, false)) return NULL;
    wk_tensor *terms = scale(c, slices_for(c, &lookup, source, WK_ESHAPE), alpha);
    return wk_lookup_update(c, &lookup, self, terms, how);
}

wk_tensor *wk_op_index_add(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                           wk_tensor *source, const wk_number *alpha, wk_tensor *dest) {
    return index_add(c, self, dim, index, source, alpha, false, dest);
}

wk_tensor *wk_op_index_add_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                            wk_tensor *source, const wk_number *alpha) {
    return index_add(c, self, dim, index, source, alpha, true, NULL);
}

static wk_tensor *index_fill(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                             wk_tensor *value, bool in_place) {
    wk_lookup lookup;
    wk_writing how = {WK_REPLACE, .in_place = in_place};
    wk_tensor *element = wk_as_element_of(c, self, value);
    wk_tensor *target = element ? wk_target_for(c, self, how, WK_PRESERVE_FORMAT) : NULL;
    if (!target || !look_at_slices(c, &lookup, target, dim, index, true)) return NULL;
    return wk_lookup_write(c, &lookup, element, how) ? target : NULL;
}

wk_tensor *wk_op_index_fill(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                            wk_tensor *value) {
    return index_fill(c, self, dim, index, value, false);
}

wk_tensor *wk_op_index_fill_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                             wk_tensor *value) {
    return index_fill(c, self, dim, index, value, true);
}
