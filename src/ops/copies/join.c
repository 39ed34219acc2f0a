/** cat, and the ways of stacking. */
#include "iter/promote.h"
#include "ops/ops.h"

#include <wick/ops.h>

/** PyTorch lets a tensor of shape [0] be joined to one of any shape, and ignores it. */
static bool is_skipped(const wk_tensor *part) { return part->ndim == 1 && part->sizes[0] == 0; }

static bool add_part(wk_ctx *c, const wk_tensor *first, const wk_tensor *part, size_t position,
                     int64_t dim, int64_t *total) {
    bool fits = part->ndim == first->ndim;
    for (int d = 0; fits && d < first->ndim; d++)
        fits = d == dim || part->sizes[d] == first->sizes[d];
    if (!fits)
        return wk_fail(c, WK_ESHAPE,
                       "shapes must match except in dimension %" PRId64 ", but tensor %zu has %s "
                       "and an earlier one %s",
                       dim, position, wk_shape_text(part).chars, wk_shape_text(first).chars);
    if (!__builtin_add_overflow(*total, part->sizes[dim], total)) return true;
    return wk_fail(c, WK_ESHAPE, "the joined size of dimension %" PRId64 " overflows", dim);
}

static bool joined_shape(wk_ctx *c, wk_tensors parts, int64_t *dim, wk_shape *shape) {
    const wk_tensor *first = parts.items[0];
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i]->ndim == 0)
            return wk_fail(c, WK_ESHAPE, "tensor %zu has no dimension to be joined along", i);
        if (is_skipped(first)) first = parts.items[i];
    }
    wk_shape joined = wk_shape_of(first);
    if (is_skipped(first)) *dim = 0;
    if (!wk_wrap_dim(c, first->ndim, dim)) return false;

    joined.sizes[*dim] = 0;
    for (size_t i = 0; i < parts.count; i++)
        if (!is_skipped(parts.items[i]) &&
            !add_part(c, first, parts.items[i], i, *dim, &joined.sizes[*dim]))
            return false;
    return wk_shape_from(c, shape, joined.sizes, (size_t)joined.ndim);
}

/** Channels-last if every part is channels-last and not also row-major; otherwise row-major. */
static wk_memory_format joined_format(wk_tensors parts) {
    wk_memory_format format = parts.items[0]->ndim == 4 ? WK_CHANNELS_LAST : WK_CHANNELS_LAST_3D;
    for (size_t i = 0; i < parts.count; i++)
        if (!wk_is_contiguous(parts.items[i], format) || wk_is_row_major(parts.items[i]))
            return WK_CONTIGUOUS_FORMAT;
    return format;
}

wk_tensor *wk_op_cat(wk_ctx *c, wk_tensors tensors, int64_t dim, wk_tensor *dest) {
    if (!tensors.count) return wk_fail(c, WK_EARGUMENT, "the list of tensors is empty");
    wk_shape shape;
    if (!joined_shape(c, tensors, &dim, &shape)) return NULL;
    wk_dtype dtype = wk_common_dtype(c, tensors.items, tensors.count);
    if (!dtype) return NULL;

    wk_tensor *result = wk_new_result_in_format(c, dest, wk_backend_of(tensors.items[0]), dtype,
                                                &shape, joined_format(tensors));
    wk_tensor *window = result ? wk_tensor_alias(c, result) : NULL;
    if (!window) return NULL;
    for (size_t i = 0; i < tensors.count; i++) {
        wk_tensor *part = tensors.items[i];
        if (is_skipped(part)) continue;
        window->sizes[dim] = part->sizes[dim];
        if (!wk_run_copy(c, window, part)) return NULL;
        wk_advance(window, window->strides[dim], part->sizes[dim]);
    }
    return result;
}

wk_tensor *wk_op_stack(wk_ctx *c, wk_tensors tensors, int64_t dim, wk_tensor *dest) {
    if (!tensors.count) return wk_fail(c, WK_EVALUE, "the list of tensors is empty");
    const wk_tensor *first = tensors.items[0];
    for (size_t i = 1; i < tensors.count; i++)
        if (!wk_has_sizes(tensors.items[i], first->ndim, first->sizes))
            return wk_fail(c, WK_ESHAPE,
                           "shapes must be equal, but tensor 0 has %s and tensor %zu %s",
                           wk_shape_text(first).chars, i, wk_shape_text(tensors.items[i]).chars);

    wk_tensor **parts = wk_scratch(c, tensors.count * sizeof(wk_tensor *));
    for (size_t i = 0; parts && i < tensors.count; i++)
        if (!(parts[i] = wk_op_unsqueeze(c, tensors.items[i], dim))) return NULL;
    return parts ? wk_op_cat(c, (wk_tensors){parts, tensors.count}, dim, dest) : NULL;
}

/** cat, after giving each tensor leading dimensions of size 1 until it has `min_ndim`. */
static wk_tensor *cat_padded(wk_ctx *c, wk_tensors tensors, int min_ndim, int64_t dim,
                             wk_tensor *dest) {
    if (!tensors.count) return wk_fail(c, WK_EVALUE, "the list of tensors is empty");
    wk_tensor **parts = wk_scratch(c, tensors.count * sizeof(wk_tensor *));
    for (size_t i = 0; parts && i < tensors.count; i++)
        for (parts[i] = tensors.items[i]; parts[i]->ndim < min_ndim;)
            if (!(parts[i] = wk_op_unsqueeze(c, parts[i], 0))) return NULL;
    return parts ? wk_op_cat(c, (wk_tensors){parts, tensors.count}, dim, dest) : NULL;
}

wk_tensor *wk_op_hstack(wk_ctx *c, wk_tensors tensors, wk_tensor *dest) {
    return cat_padded(c, tensors, 1, tensors.count && tensors.items[0]->ndim > 1, dest);
}

wk_tensor *wk_op_vstack(wk_ctx *c, wk_tensors tensors, wk_tensor *dest) {
    return cat_padded(c, tensors, 2, 0, dest);
}

wk_tensor *wk_op_dstack(wk_ctx *c, wk_tensors tensors, wk_tensor *dest) {
    if (!tensors.count) return wk_fail(c, WK_EVALUE, "the list of tensors is empty");
    const wk_list *parts = wk_op_each_at_least(c, tensors, 3);
    return wk_cat(c, wk_list_items(parts), wk_list_count(parts), WK_DIM(2), WK_OUT(dest));
}

wk_tensor *wk_op_column_stack(wk_ctx *c, wk_tensors tensors, wk_tensor *dest) {
    if (!tensors.count) return wk_fail(c, WK_EVALUE, "the list of tensors is empty");
    wk_tensor **parts = wk_scratch(c, tensors.count * sizeof(wk_tensor *));
    for (size_t i = 0; parts && i < tensors.count; i++) {
        wk_tensor *part = tensors.items[i];
        parts[i] = part->ndim > 1 ? part : wk_reshape(c, part, WK_LIST(wk_tensor_numel(part), 1));
    }
    return wk_cat(c, parts, tensors.count, WK_DIM(1), WK_OUT(dest));
}
