/** Views of several tensors in one shape, or with enough dimensions. */
#include "ops/ops.h"
#include "tensor/list.h"

#include <string.h>
#include <wick/ops.h>

wk_list *wk_op_broadcast_tensors(wk_ctx *c, wk_tensors tensors) {
    wk_shape shape;
    if (!wk_broadcast_shape(c, tensors.items, tensors.count, &shape)) return NULL;
    wk_list *views = wk_list_new(c, (int64_t)tensors.count);
    for (size_t i = 0; views && i < tensors.count; i++)
        if (!wk_list_append(views, wk_expand(c, tensors.items[i], shape.sizes, (size_t)shape.ndim)))
            return NULL;
    return views;
}

static bool check_axes(wk_ctx *c, wk_tensors tensors) {
    if (!tensors.count) return wk_fail(c, WK_EVALUE, "the list of tensors is empty");
    for (size_t i = 0; i < tensors.count; i++) {
        const wk_tensor *axis = tensors.items[i];
        if (axis->ndim > 1)
            return wk_fail(c, WK_ESHAPE, "tensor %zu has shape %s, and is no vector", i,
                           wk_shape_text(axis).chars);
        if (axis->dtype != tensors.items[0]->dtype)
            return wk_fail(c, WK_EDTYPE,
                           "the dtypes must match, but tensor 0 is %s and tensor %zu %s",
                           wk_dtype_name(tensors.items[0]->dtype), i, wk_dtype_name(axis->dtype));
    }
    return wk_check_ndim(c, tensors.count);
}

wk_list *wk_op_meshgrid(wk_ctx *c, wk_tensors tensors, const char *indexing) {
    bool swaps = indexing && !strcmp(indexing, "xy");
    if (indexing && !swaps && strcmp(indexing, "ij") != 0)
        return wk_fail(c, WK_EVALUE, "indexing must be 'ij' or 'xy', not %s",
                       wk_quote(indexing).chars);
    if (!check_axes(c, tensors)) return NULL;

    wk_tensor *lines[WK_MAX_DIMS];
    for (size_t i = 0; i < tensors.count; i++) {
        int64_t sizes[WK_MAX_DIMS];
        size_t along = swaps && i < 2 && tensors.count > 1 ? 1 - i : i;
        for (size_t d = 0; d < tensors.count; d++)
            sizes[d] = d == along ? wk_tensor_numel(tensors.items[i]) : 1;
        lines[i] = wk_view(c, tensors.items[i], sizes, tensors.count);
    }
    return wk_broadcast_tensors(c, lines, tensors.count);
}

wk_tensor *wk_op_at_least(wk_ctx *c, wk_tensor *self, int ndim) {
    if (self->ndim >= ndim) return wk_tensor_same(c, self);
    while (self && self->ndim < ndim) self = wk_unsqueeze(c, self, self->ndim == 2 ? 2 : 0);
    return self;
}

wk_list *wk_op_each_at_least(wk_ctx *c, wk_tensors tensors, int ndim) {
    wk_list *views = wk_list_new(c, (int64_t)tensors.count);
    for (size_t i = 0; views && i < tensors.count; i++)
        if (!wk_list_append(views, wk_op_at_least(c, tensors.items[i], ndim))) return NULL;
    return views;
}
