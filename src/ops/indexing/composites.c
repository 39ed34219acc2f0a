/** The indexing operators that are written with others. */
#include "ops/calls.h"
#include "tensor/list.h"

#include <string.h>
#include <wick/ops.h>

wk_tensor *wk_op_overwrite(wk_ctx *c, wk_tensor *self, wk_tensor *result) {
    if (!result) return NULL;
    if (!wk_has_sizes(self, result->ndim, result->sizes))
        return wk_fail(c, WK_ESHAPE, "a result of shape %s cannot replace a tensor of shape %s",
                       wk_shape_text(result).chars, wk_shape_text(self).chars);
    const wk_shape shape = wk_shape_of(self);
    return wk_check_out(c, self, result->dtype, &shape) ? wk_copy_(c, self, result) : NULL;
}

wk_tensor *wk_op_index_reduce(wk_ctx *c, wk_tensor *self, int64_t dim, wk_tensor *index,
                              wk_tensor *source, const char *reduce, bool include_self) {
    if (!strcmp(reduce, "sum"))
        return wk_fail(c, WK_EVALUE, "reduce cannot be 'sum'; index_add does that");
    if (!wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    wk_shape shape = wk_shape_of(self), line = shape;
    for (int d = 0; d < self->ndim; d++) line.sizes[d] = 1;
    shape.sizes[dim] = line.sizes[dim] = wk_tensor_numel(index);
    if (index->ndim > 1 || !wk_has_sizes(source, shape.ndim, shape.sizes))
        return wk_fail(c, WK_ESHAPE,
                       "an index of shape %s and a source of shape %s do not suit dimension "
                       "%" PRId64 " of shape %s",
                       wk_shape_text(index).chars, wk_shape_text(source).chars, dim,
                       wk_shape_text(self).chars);
    index = wk_expand_as(c, wk_reshape(c, index, line.sizes, (size_t)line.ndim), source);
    return wk_scatter_reduce(c, self, dim, index, source, reduce, WK_INCLUDE_SELF_IF(include_self));
}

wk_tensor *wk_op_nonzero_static(wk_ctx *c, wk_tensor *self, int64_t size, int64_t fill_value) {
    if (size < 0) return wk_fail(c, WK_EVALUE, "size must be 0 or more, not %" PRId64, size);
    wk_tensor *found = wk_slice(c, wk_nonzero(c, self), 0, 0, size, 1);
    wk_tensor *result = wk_new_full(c, found, WK_LIST(size, self->ndim), wk_int(c, fill_value));
    return result && wk_copy_(c, wk_narrow(c, result, 0, 0, found->sizes[0]), found) ? result
                                                                                     : NULL;
}

wk_list *wk_op_unravel_index(wk_ctx *c, wk_tensor *indices, wk_ints shape) {
    wk_shape checked;
    if (wk_category_of(indices->dtype) != WK_INTEGRAL)
        return wk_fail(c, WK_ETYPE, "the indices must be integers, not %s",
                       wk_dtype_name(indices->dtype));
    if (!wk_shape_from(c, &checked, shape.items, shape.count)) return NULL;
    indices = wk_to_dtype(c, indices, WK_INT64);
    wk_list *coordinates = wk_list_new(c, checked.ndim);
    for (int d = 0; coordinates && d < checked.ndim; d++) {
        wk_tensor *stride = wk_int(c, wk_product(shape.items + d + 1, checked.ndim - d - 1));
        wk_list_append(coordinates, wk_remainder_(c, wk_floor_divide(c, indices, stride),
                                                  wk_int(c, shape.items[d])));
    }
    return coordinates;
}
