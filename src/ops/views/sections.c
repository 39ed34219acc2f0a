/** tensor_split and its kin, whose pieces are separate slices, and so may be written to. */
#include "ops/ops.h"
#include "tensor/list.h"

#include <wick/ops.h>

static bool wrap_split_dim(wk_ctx *c, const wk_tensor *self, int64_t *dim) {
    if (self->ndim) return wk_wrap_dim(c, self->ndim, dim);
    return wk_fail(c, WK_ESHAPE, "a 0-d tensor has no dimension to split");
}

wk_list *wk_op_tensor_split(wk_ctx *c, wk_tensor *self, int64_t sections, int64_t dim) {
    if (!wrap_split_dim(c, self, &dim)) return NULL;
    if (sections <= 0)
        return wk_fail(c, WK_EVALUE, "sections must be positive, not %" PRId64, sections);
    const int64_t each = self->sizes[dim] / sections, spare = self->sizes[dim] % sections;
    wk_list *pieces = wk_list_new(c, sections);
    for (int64_t i = 0; pieces && i < sections; i++) {
        wk_tensor *piece =
            wk_narrow(c, self, dim, i * each + wk_imin(i, spare), each + (i < spare));
        if (!wk_list_append(pieces, piece)) return NULL;
    }
    return pieces;
}

wk_list *wk_op_tensor_split_at(wk_ctx *c, wk_tensor *self, wk_ints indices, int64_t dim) {
    if (!wrap_split_dim(c, self, &dim)) return NULL;
    wk_subscript slices[WK_MAX_DIMS];
    for (int d = 0; d < dim; d++) slices[d] = WK_ALL;
    wk_list *pieces = wk_list_new(c, (int64_t)indices.count + 1);
    for (size_t i = 0; pieces && i <= indices.count; i++) {
        slices[dim] = WK_RANGE(i ? indices.items[i - 1] : 0,
                               i < indices.count ? indices.items[i] : INT64_MAX);
        if (!wk_list_append(pieces, wk_index(c, self, slices, (size_t)dim + 1))) return NULL;
    }
    return pieces;
}

wk_list *wk_op_tensor_split_by_tensor(wk_ctx *c, wk_tensor *self,
                                      wk_tensor *tensor_indices_or_sections, int64_t dim) {
    wk_tensor *given = tensor_indices_or_sections;
    if (given->dtype != WK_INT64 || given->ndim > 1)
        return wk_fail(
            c, WK_EVALUE,
            "the sections or indices must be one int64 or a vector of them, not %s of shape %s",
            wk_dtype_name(given->dtype), wk_shape_text(given).chars);
    if (!(given = wk_dense_on(c, given, WK_CPU, WK_INT64))) return NULL;
    const int64_t *items = (const int64_t *)wk_tensor_data(given);
    if (!given->ndim) return wk_op_tensor_split(c, self, *items, dim);
    return wk_op_tensor_split_at(c, self, (wk_ints){items, (size_t)given->sizes[0]}, dim);
}

static bool find_axis(wk_ctx *c, const wk_tensor *self, wk_image_axis axis, int *dim) {
    static const int least_ndims[] = {[WK_VERTICAL] = 2, [WK_HORIZONTAL] = 1, [WK_DEPTH] = 3};
    *dim = self->ndim == 1 ? 0 : (int)axis;
    if (self->ndim >= least_ndims[axis]) return true;
    return wk_fail(c, WK_ESHAPE, "needs %d or more dimensions, not shape %s", least_ndims[axis],
                   wk_shape_text(self).chars);
}

wk_list *wk_op_split_axis(wk_ctx *c, wk_tensor *self, wk_image_axis axis, int64_t sections) {
    int dim;
    if (!find_axis(c, self, axis, &dim)) return NULL;
    if (sections > 0 && self->sizes[dim] % sections)
        return wk_fail(c, WK_ESHAPE,
                       "dimension %d of shape %s does not divide into %" PRId64 " equal pieces",
                       dim, wk_shape_text(self).chars, sections);
    return wk_op_tensor_split(c, self, sections, dim);
}

wk_list *wk_op_split_axis_at(wk_ctx *c, wk_tensor *self, wk_image_axis axis, wk_ints indices) {
    int dim;
    return find_axis(c, self, axis, &dim) ? wk_op_tensor_split_at(c, self, indices, dim) : NULL;
}
