/** Copying, converting and filling. */
#include "iter/overlap.h"
#include "ops/ops.h"

static bool order_for(wk_ctx *c, wk_memory_format format, int ndim, wk_order *order) {
    if (wk_order_of_format(format, ndim, order)) return true;
    if (format == WK_PRESERVE_FORMAT)
        return wk_fail(c, WK_EVALUE, "preserve_format names no layout of its own");
    return wk_fail(c, WK_ESHAPE, "%s is for tensors of %d dimensions, not %d",
                   format == WK_CHANNELS_LAST ? "channels_last" : "channels_last_3d",
                   format == WK_CHANNELS_LAST ? 4 : 5, ndim);
}

wk_tensor *wk_new_result_in_format(wk_ctx *c, wk_tensor *dest, const wk_backend *backend,
                                   wk_dtype dtype, const wk_shape *shape, wk_memory_format format) {
    wk_order order;
    int64_t strides[WK_MAX_DIMS];
    if (!order_for(c, format, shape->ndim, &order)) return NULL;
    wk_strides_in_order(shape, &order, strides);
    return wk_new_result(c, dest, backend, dtype, shape, strides);
}

wk_tensor *wk_new_in_format(wk_ctx *c, const wk_shape *shape, const wk_backend *backend,
                            wk_dtype dtype, wk_memory_format format) {
    return wk_new_result_in_format(c, NULL, backend, dtype, shape, format);
}

wk_tensor *wk_new_like(wk_ctx *c, const wk_tensor *self, const wk_backend *backend, wk_dtype dtype,
                       wk_memory_format format) {
    if (format == WK_PRESERVE_FORMAT && wk_is_dense(self))
        return wk_tensor_new(c, backend, dtype, self->ndim, self->sizes, self->strides);
    wk_shape shape = wk_shape_of(self);
    if (format != WK_PRESERVE_FORMAT) return wk_new_in_format(c, &shape, backend, dtype, format);

    int64_t strides[WK_MAX_DIMS];
    wk_order order = wk_order_of_strides(&shape, &self->strides, 1);
    wk_strides_in_order(&shape, &order, strides);
    return wk_tensor_new(c, backend, dtype, shape.ndim, shape.sizes, strides);
}

wk_tensor *wk_op_resize_(wk_ctx *c, wk_tensor *self, wk_ints size, wk_memory_format memory_format) {
    if (self->is_number) return wk_fail(c, WK_EVALUE, "a number's shape cannot change");
    wk_shape shape;
    wk_order order;
    if (!wk_shape_from(c, &shape, size.items, size.count) ||
        !order_for(c, memory_format, shape.ndim, &order))
        return NULL;
    if (memory_format == WK_CONTIGUOUS_FORMAT && wk_has_sizes(self, shape.ndim, shape.sizes))
        return self; // with its strides, as in PyTorch
    int64_t strides[WK_MAX_DIMS];
    wk_strides_in_order(&shape, &order, strides);
    return wk_tensor_resize(c, self, &shape, strides) ? self : NULL;
}

wk_tensor *wk_op_resize_as_(wk_ctx *c, wk_tensor *self, wk_tensor *the_template,
                            wk_memory_format memory_format) {
    if (memory_format == WK_PRESERVE_FORMAT)
        memory_format = !wk_looks_channels_last(the_template) ? WK_CONTIGUOUS_FORMAT
                        : the_template->ndim == 4             ? WK_CHANNELS_LAST
                                                              : WK_CHANNELS_LAST_3D;
    return wk_op_resize_(c, self, wk_sizes_of(the_template), memory_format);
}

static void warn_if_discarding(wk_ctx *c, wk_dtype from, wk_dtype to) {
    if (wk_category_of(from) == WK_COMPLEX && wk_category_of(to) != WK_COMPLEX && to != WK_BOOL)
        wk_warn(c, "converting %s to %s discards the imaginary part", wk_dtype_name(from),
                wk_dtype_name(to));
}

wk_tensor *wk_op_to(wk_ctx *c, wk_tensor *self, wk_device device, wk_dtype dtype, bool non_blocking,
                    bool copy, wk_memory_format memory_format) {
    (void)non_blocking; // every copy has read its source by the time it returns
    const wk_backend *backend =
        device == WK_NO_DEVICE ? wk_backend_of(self) : wk_backend_for(c, device);
    if (!backend) return NULL;
    copy |= dtype && self->is_number; // the number itself would not promote as that dtype
    if (!dtype) dtype = self->dtype;
    if (!copy && dtype == self->dtype && backend == wk_backend_of(self) &&
        (memory_format == WK_PRESERVE_FORMAT || wk_is_contiguous(self, memory_format)))
        return wk_tensor_same(c, self);

    wk_tensor *result = wk_new_like(c, self, backend, dtype, memory_format);
    if (!result) return NULL;
    warn_if_discarding(c, self->dtype, dtype);
    return wk_run_copy(c, result, self) ? result : NULL;
}

wk_tensor *wk_dense_on(wk_ctx *c, wk_tensor *self, wk_device device, wk_dtype dtype) {
    if (!self || (self->dtype == dtype && wk_is_row_major(self) &&
                  (device == WK_NO_DEVICE || device == wk_device_of(self))))
        return self;
    return wk_op_to(c, self, device, dtype, false, true, WK_CONTIGUOUS_FORMAT);
}

wk_tensor *wk_op_clone(wk_ctx *c, wk_tensor *self, wk_memory_format memory_format) {
    return wk_op_to(c, self, WK_NO_DEVICE, WK_NO_DTYPE, false, true, memory_format);
}

wk_tensor *wk_op_contiguous(wk_ctx *c, wk_tensor *self, wk_memory_format memory_format) {
    if (memory_format == WK_PRESERVE_FORMAT && !wk_is_row_major(self))
        return wk_fail(c, WK_EVALUE, "preserve_format names no layout of its own");
    return wk_op_to(c, self, WK_NO_DEVICE, WK_NO_DTYPE, false, false, memory_format);
}

wk_tensor *wk_op_copy_(wk_ctx *c, wk_tensor *self, wk_tensor *src, bool non_blocking) {
    (void)non_blocking;
    if (!wk_broadcasts_to(src, self->ndim, self->sizes))
        return wk_fail(c, WK_ESHAPE, "shape %s does not broadcast to the target's shape %s",
                       wk_shape_text(src).chars, wk_shape_text(self).chars);
    if (!wk_check_output(c, self)) return NULL;
    if (wk_needs_snapshot(self, src) && !(src = wk_snapshot(c, src))) return NULL;
    warn_if_discarding(c, src->dtype, self->dtype);
    wk_storage_note_write(c, self->storage);
    return wk_run_copy(c, self, src) ? self : NULL;
}

wk_tensor *wk_op_fill_(wk_ctx *c, wk_tensor *self, wk_tensor *value) {
    if (value->ndim)
        return wk_fail(c, WK_ESHAPE, "the value must be a number or a 0-d tensor, not of shape %s",
                       wk_shape_text(value).chars);
    if (value->is_number) {
        wk_number number = wk_number_of(value);
        if (!wk_check_number_fits(c, &number, self->dtype)) return NULL;
    }
    // An expanded tensor can be filled, since every write to a shared element stores the same
    // value.
    wk_tensor *target = wk_is_row_major(self) ? self : wk_unbroadcast(c, self);
    return target && wk_op_copy_(c, target, value, false) ? self : NULL;
}

wk_tensor *wk_op_fill(wk_ctx *c, wk_tensor *self, wk_tensor *value) {
    wk_tensor *result = wk_new_like(c, self, wk_backend_of(self), self->dtype, WK_PRESERVE_FORMAT);
    return result ? wk_op_fill_(c, result, value) : NULL;
}

wk_tensor *wk_fill_with(wk_ctx *c, wk_tensor *self, const wk_number *value) {
    wk_tensor *number = self ? wk_number_tensor(c, value) : NULL;
    return number ? wk_op_fill_(c, self, number) : NULL;
}

wk_tensor *wk_op_zero_(wk_ctx *c, wk_tensor *self) { return wk_fill_with(c, self, &wk_zero); }
