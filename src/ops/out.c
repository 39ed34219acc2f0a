/** The rules for a tensor that is given to hold a result. */
#include "iter/overlap.h"
#include "ops/ops.h"

bool wk_check_out(wk_ctx *c, const wk_tensor *out, wk_dtype dtype, const wk_shape *shape) {
    if (!wk_can_cast(dtype, out->dtype))
        return wk_fail(c, WK_EDTYPE, "the result, of dtype %s, can't be cast to the output's %s",
                       wk_dtype_name(dtype), wk_dtype_name(out->dtype));
    // Resizing lays it out anew, so then its present strides do not matter.
    return wk_has_sizes(out, shape->ndim, shape->sizes) ? wk_check_output(c, out)
                                                        : wk_check_writable(c, out);
}

bool wk_resize_out(wk_ctx *c, wk_tensor *out, const wk_shape *shape, const int64_t *strides) {
    if (wk_has_sizes(out, shape->ndim, shape->sizes)) return true;
    wk_shape before = wk_shape_of(out);
    if (!wk_tensor_resize(c, out, shape, strides)) return false;
    if (wk_product(before.sizes, before.ndim))
        wk_warn(c, "out had shape %s and was resized to %s; pass an empty tensor to resize quietly",
                wk_ints_text(before.sizes, (size_t)before.ndim).chars, wk_shape_text(out).chars);
    return true;
}

/** Whether `dest` has these sizes and strides, leaving aside the dimensions of size 1 in both. */
static bool has_layout(const wk_tensor *dest, int ndim, const int64_t *sizes,
                       const int64_t *strides) {
    if (!wk_tensor_numel(dest) || wk_tensor_numel(dest) != wk_product(sizes, ndim)) return false;
    for (int d = 0, own = 0; d < ndim; d++) {
        if (sizes[d] == 1) continue;
        while (dest->sizes[own] == 1) own++;
        if (dest->sizes[own] != sizes[d] || (strides && dest->strides[own] != strides[d]))
            return false;
        own++;
    }
    return strides || wk_is_row_major(dest);
}

/** GPU kernels may take a new result to be aligned, and padded to whole words. */
static bool suits_kernels(const wk_tensor *dest) {
    const wk_storage *storage = dest->storage;
    return wk_is_on_host(dest) ||
           (storage->origin == WK_DATA_OWNED &&
            storage->size == (size_t)(wk_tensor_numel(dest) * wk_item_size(dest->dtype)));
}

static bool fits(const wk_tensor *dest, const wk_backend *backend, wk_dtype dtype,
                 const wk_shape *shape, const int64_t *strides) {
    return dest->dtype == dtype && wk_backend_of(dest) == backend &&
           has_layout(dest, shape->ndim, shape->sizes, strides) && suits_kernels(dest);
}

wk_tensor *const wk_no_dests[2] = {NULL, NULL};

wk_tensor *const *wk_usable_dests(wk_tensor *const *dests, const wk_backend *backend,
                                  wk_dtype first, wk_dtype second, const wk_shape *shape) {
    if (!dests[0] || !dests[1]) return dests;
    const bool both_fit =
        fits(dests[0], backend, first, shape, NULL) && fits(dests[1], backend, second, shape, NULL);
    return both_fit ? dests : wk_no_dests;
}

bool wk_is_row_major_dest(const wk_tensor *dest, wk_dtype dtype, int ndim, const int64_t *sizes) {
    return dest && dest->dtype == dtype && wk_has_sizes(dest, ndim, sizes) && wk_is_row_major(dest);
}

wk_tensor *wk_new_result(wk_ctx *c, wk_tensor *dest, const wk_backend *backend, wk_dtype dtype,
                         const wk_shape *shape, const int64_t *strides) {
    if (!dest || !fits(dest, backend, dtype, shape, strides))
        return wk_tensor_new(c, backend, dtype, shape->ndim, shape->sizes, strides);
    wk_tensor *result = wk_tensor_on(c, dest->storage, dtype);
    if (!result) return NULL;
    result->offset = dest->offset;
    wk_tensor_set_shape(result, shape, strides);
    wk_storage_note_write(c, result->storage);
    return result;
}

/** Whether the result was computed in `out`, by way of wk_new_result or of another operator. */
static bool is_in_place(const wk_tensor *result, const wk_tensor *out) {
    return result->storage == out->storage && result->dtype == out->dtype &&
           wk_elements_coincide(result, out);
}

bool wk_deliver(wk_ctx *c, wk_tensor *const *results, wk_tensor *const *outs, size_t count) {
    // Check and reserve for every output first, so that a refusal changes none of them.
    for (size_t i = 0; i < count; i++) {
        wk_shape shape = wk_shape_of(results[i]);
        if (!wk_check_out(c, outs[i], results[i]->dtype, &shape)) return false;
        if (!wk_has_sizes(outs[i], shape.ndim, shape.sizes) &&
            !wk_tensor_reserve(c, outs[i], &shape))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        wk_shape shape = wk_shape_of(results[i]);
        if (!wk_resize_out(c, outs[i], &shape, results[i]->strides)) return false;
        if (is_in_place(results[i], outs[i])) continue;
        wk_storage_note_write(c, outs[i]->storage);
        if (!wk_run_copy(c, outs[i], results[i])) return false;
    }
    return true;
}
