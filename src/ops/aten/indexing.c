/** ATen's advanced indexing, whose indices are a list of tensors with gaps. */
#include "ops/aten/aten.h"
#include "ops/indexing/advanced.h"

static bool is_0d_index(const wk_subscript *item) {
    return item->tensor && !item->tensor->ndim && !wk_is_mask(item->tensor);
}

/** x[...] takes a 0-d tensor for an integer, whereas ATen broadcasts it with the other indices, and
 *  that can change where their dimensions go. So beside others it is made a vector. */
static bool broadcast_0d_indices(wk_ctx *c, wk_subscripts *indices) {
    bool has_0d = false, has_others = false;
    for (size_t i = 0; i < indices->count; i++) {
        has_0d |= is_0d_index(&indices->items[i]);
        has_others |= indices->items[i].tensor && !is_0d_index(&indices->items[i]);
    }
    if (!has_0d || !has_others) return true;
    wk_subscript *items = wk_scratch(c, indices->count * sizeof *items);
    for (size_t i = 0; items && i < indices->count; i++) {
        items[i] = indices->items[i];
        if (is_0d_index(&items[i])) items[i].tensor = wk_unsqueeze(c, items[i].tensor, 0);
    }
    indices->items = items;
    return wk_ready(c);
}

wk_tensor *wk_op_advanced_index(wk_ctx *c, wk_tensor *self, wk_subscripts indices) {
    if (!broadcast_0d_indices(c, &indices)) return NULL;
    wk_tensor *result = wk_index(c, self, indices.items, indices.count);
    return result && result->storage == self->storage ? wk_clone(c, result) : result;
}

wk_tensor *wk_op_advanced_put_(wk_ctx *c, wk_tensor *self, wk_subscripts indices, wk_tensor *values,
                               bool accumulate) {
    if (!broadcast_0d_indices(c, &indices)) return NULL;
    return wk_put_at_subscripts_(c, self, indices.items, indices.count, values, accumulate);
}

wk_tensor *wk_op_advanced_put(wk_ctx *c, wk_tensor *self, wk_subscripts indices, wk_tensor *values,
                              bool accumulate) {
    return wk_op_advanced_put_(c, wk_clone(c, self), indices, values, accumulate);
}
