/** The operators with an index for each element: gather, scatter and their kin. */
#include "ops/indexing/lookup.h"

#include <string.h>
#include <wick/ops.h>

static int ndim_from_1(const wk_tensor *self) { return self->ndim ? self->ndim : 1; }
static int64_t size_from_1(const wk_tensor *self, int dim) {
    return self->ndim ? self->sizes[dim] : 1;
}

/** Fails if the index is larger than the tensor in any dimension. One dimension may be exempt; -1
 *  means none. */
static bool check_index_fits(wk_ctx *c, const wk_tensor *index, const wk_tensor *self,
                             const char *name, int64_t free_dim) {
    if (!wk_tensor_numel(index)) return true;
    if (ndim_from_1(index) != ndim_from_1(self))
        return wk_fail(c, WK_ESHAPE,
                       "the index, of shape %s, must have as many dimensions as %s, of shape %s",
                       wk_shape_text(index).chars, name, wk_shape_text(self).chars);
    for (int d = 0; d < ndim_from_1(self); d++)
        if (d != free_dim && size_from_1(index, d) > size_from_1(self, d))
            return wk_fail(
                c, WK_ESHAPE,
                "the index, of shape %s, is larger than %s, of shape %s, in dimension %d",
                wk_shape_text(index).chars, name, wk_shape_text(self).chars, d);
    return true;
}

/** Gives a new view the shape of an index that fits it. */
static void cut_to(wk_tensor *view, const wk_shape *shape) {
    for (int d = 0; d < shape->ndim; d++) {
        view->sizes[d] = shape->sizes[d];
        if (d >= view->ndim) view->strides[d] = 0;
    }
    view->ndim = shape->ndim;
}

static bool look_along(wk_ctx *c, wk_lookup *lookup, wk_tensor *self, int64_t dim,
                       wk_tensor *index) {
    wk_shape shape = wk_shape_of(index);
    if (!wk_wrap_dim(c, self->ndim, &dim) || !check_index_fits(c, index, self, "the tensor", dim) ||
        !wk_lookup_init(c, lookup, self, index))
        return false;
    wk_lookup_set_axis(lookup, (int)dim, 1, false, WK_EVALUE);
    cut_to(lookup->table, &shape);
    return true;
}

wk_tensor *wk_op_gather(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index, bool sparse_grad,
                        wk_tensor *dest) {
    (void)sparse_grad; // it changes no value
    wk_lookup lookup;
    return look_along(c, &lookup, self, dim, index) ? wk_lookup_read(c, &lookup, NULL, dest) : NULL;
}

wk_tensor *wk_op_take_along_dim(wk_ctx *c, wk_tensor *self, wk_tensor *indices, const int64_t *dim,
                                wk_tensor *dest) {
    if (!dim) return wk_take(c, self, wk_flatten(c, indices), WK_OUT(dest));
    int64_t along = *dim;
    if (self->ndim != indices->ndim)
        return wk_fail(c, WK_ESHAPE,
                       "the indices, of shape %s, must have as many dimensions as the tensor, of "
                       "shape %s",
                       wk_shape_text(indices).chars, wk_shape_text(self).chars);
    if (!wk_wrap_dim(c, self->ndim, &along)) return NULL;
    wk_shape shape = wk_shape_of(indices);
    for (int d = 0; d < shape.ndim; d++) {
        if (d != along && !wk_broadcast_size(&shape.sizes[d], self->sizes[d]))
            return wk_fail(c, WK_ESHAPE, "shapes %s and %s do not broadcast in dimension %d",
                           wk_shape_text(self).chars, wk_shape_text(indices).chars, d);
    }

    wk_lookup lookup;
    if (!wk_lookup_init(c, &lookup, self, indices)) return NULL;
    wk_lookup_set_axis(&lookup, (int)along, 1, true, WK_EVALUE);
    for (int d = 0; d < shape.ndim; d++)
        if (lookup.table->sizes[d] == 1) lookup.table->strides[d] = 0;
    cut_to(lookup.table, &shape);
    return wk_lookup_read(c, &lookup, NULL, dest);
}

/** `values` broadcasts to the index. Passes NULL values on. */
static wk_tensor *scatter_values(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                 wk_tensor *values, wk_writing how) {
    wk_lookup lookup;
    if (!values || !look_along(c, &lookup, self, dim, index)) return NULL;
    if (!wk_broadcasts_to(values, lookup.table->ndim, lookup.table->sizes))
        return wk_fail(c, WK_ESHAPE, "another thread reshaped the index during the call");
    return wk_lookup_update(c, &lookup, self, values, how);
}

/** The part of src that the index covers. */
static wk_tensor *values_for(wk_ctx *c, const wk_tensor *self, const wk_tensor *index,
                             wk_tensor *src) {
    if (!wk_check_same_dtype(c, self, src, "src") || !check_index_fits(c, index, src, "src", -1))
        return NULL;
    wk_shape shape = wk_shape_of(index);
    wk_tensor *values = wk_tensor_alias(c, src);
    if (values) cut_to(values, &shape);
    return values;
}

static wk_tensor *scatter(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                          wk_tensor *values, const char *reduce, wk_writing how) {
    how.combiner = WK_REPLACE;
    if (reduce && !strcmp(reduce, "add"))
        how.combiner = WK_ADD;
    else if (reduce && !strcmp(reduce, "multiply"))
        how.combiner = WK_MULTIPLY;
    else if (reduce)
        return wk_fail(c, WK_EVALUE, "reduce must be 'add' or 'multiply', not %s",
                       wk_quote(reduce).chars);
    return scatter_values(c, self, dim, index, values, how);
}

wk_tensor *wk_op_scatter(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index, wk_tensor *src,
                         const char *reduce, wk_tensor *dest) {
    return scatter(c, self, dim, index, values_for(c, self, index, src), reduce,
                   (wk_writing){.dest = dest});
}

wk_tensor *wk_op_scatter_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index, wk_tensor *src,
                          const char *reduce) {
    return scatter(c, self, dim, index, values_for(c, self, index, src), reduce,
                   (wk_writing){.in_place = true});
}

wk_tensor *wk_op_scatter_value(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                               const wk_number *value, const char *reduce, wk_tensor *dest) {
    wk_tensor *element = wk_as_element_of(c, self, wk_number_tensor(c, value));
    return scatter(c, self, dim, index, element, reduce, (wk_writing){.dest = dest});
}

wk_tensor *wk_op_scatter_value_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                const wk_number *value, const char *reduce) {
    wk_tensor *element = wk_as_element_of(c, self, wk_number_tensor(c, value));
    return scatter(c, self, dim, index, element, reduce, (wk_writing){.in_place = true});
}

static wk_tensor *scatter_reduce(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                 wk_tensor *src, const char *reduce, wk_writing how) {
    static const struct {
        const char *name;
        wk_combiner combiner;
    } reductions[] = {
        {"sum", WK_ADD},           {"mean", WK_ADD},       {"prod", WK_MULTIPLY},
        {"amin", WK_KEEP_LEAST},   {"min", WK_KEEP_LEAST}, {"amax", WK_KEEP_GREATEST},
        {"max", WK_KEEP_GREATEST},
    };
    for (size_t i = 0; i < WK_COUNT_OF(reductions); i++) {
        if (strcmp(reduce, reductions[i].name) != 0) continue;
        how.combiner = reductions[i].combiner;
        how.averages = !strcmp(reduce, "mean");
        return scatter_values(c, self, dim, index, values_for(c, self, index, src), how);
    }
    return wk_fail(c, WK_EVALUE, "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', not %s",
                   wk_quote(reduce).chars);
}

wk_tensor *wk_op_scatter_reduce(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                wk_tensor *src, const char *reduce, bool include_self,
                                wk_tensor *dest) {
    wk_writing how = {.excludes_self = !include_self, .dest = dest};
    return scatter_reduce(c, self, dim, index, src, reduce, how);
}

wk_tensor *wk_op_scatter_reduce_(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                                 wk_tensor *src, const char *reduce, bool include_self) {
    wk_writing how = {.in_place = true, .excludes_self = !include_self};
    return scatter_reduce(c, self, dim, index, src, reduce, how);
}
