#include "autograd/strided.h"

#include <wick/ops.h>

bool wk_may_overlap(wk_tensor_meta meta) {
    for (int d = 0; d < meta.ndim; d++) {
        if (meta.sizes[d] < 2) continue;
        int64_t reach = 0; // of the dimensions inside this one
        for (int e = 0; e < meta.ndim; e++)
            if (e != d && meta.sizes[e] > 1 && meta.strides[e] <= meta.strides[d])
                reach += (meta.sizes[e] - 1) * meta.strides[e];
        if (meta.strides[d] <= reach) return wk_product(meta.sizes, meta.ndim) != 0;
    }
    return false;
}

static int64_t numel_of(const wk_tensor_meta *meta) { return wk_product(meta->sizes, meta->ndim); }

bool wk_lies_within(const wk_tensor_meta *part, const wk_tensor_meta *whole) {
    const int64_t extent = wk_extent(part->ndim, part->sizes, part->strides);
    const int64_t start = part->offset - whole->offset;
    return part->dtype == whole->dtype && extent > 0 && start >= 0 &&
           start + extent <= numel_of(whole) && wk_is_dense_meta(whole) && !wk_may_overlap(*part);
}

bool wk_covers(const wk_tensor_meta *part, const wk_tensor_meta *whole) {
    return numel_of(part) == numel_of(whole) && wk_lies_within(part, whole);
}

wk_tensor *wk_part_of(wk_ctx *c, wk_tensor *tensor, const wk_tensor_meta *whole,
                      const wk_tensor_meta *part) {
    const size_t ndim = (size_t)part->ndim;
    return wk_as_strided(c, tensor, part->sizes, ndim, part->strides, ndim,
                         WK_STORAGE_OFFSET(tensor->offset + part->offset - whole->offset));
}

/** A view with each dimension of stride 0 cut to one position, and the gradient summed to match. */
static wk_tensor *without_repeats(wk_ctx *c, wk_tensor *view, wk_tensor **grad) {
    for (int d = 0; view && d < view->ndim; d++) {
        if (view->strides[d] || view->sizes[d] < 2) continue;
        *grad = wk_sum(c, wk_expand_as(c, *grad, view), WK_DIM(d), WK_KEEPDIM);
        view = wk_narrow(c, view, d, 0, 1);
    }
    return view;
}

/** `memory` is new and row-major, and of the view's dtype. */
static bool add_through(wk_ctx *c, wk_tensor *memory, wk_tensor *view, wk_tensor *grad) {
    if (!wk_ready(c) || !wk_tensor_numel(view)) return wk_ready(c);
    view = without_repeats(c, view, &grad);
    if (!wk_ready(c) || !wk_may_overlap(wk_meta_of(view))) return wk_copy_(c, view, grad);
    wk_tensor *places = wk_arange(c, wk_int(c, 0), wk_int(c, wk_tensor_numel(memory)),
                                  WK_DEVICE(wk_device_of(memory)));
    places = wk_as_strided(c, places, view->sizes, (size_t)view->ndim, view->strides,
                           (size_t)view->ndim, WK_STORAGE_OFFSET(view->offset));
    return wk_put_(c, memory, places, wk_expand_as(c, grad, view), WK_ACCUMULATE);
}

wk_tensor *wk_filled(wk_ctx *c, wk_tensor *blank, wk_tensor *view, wk_tensor *grad) {
    return add_through(c, blank, view, grad) ? blank : NULL;
}

/** Zeros that stand for the span of memory in which two tensors lie. */
typedef struct {
    wk_tensor *zeros; // complex if either tensor is
    int64_t origin;   // in real numbers
} flat_buffer;

static int64_t width_of(const wk_tensor_meta *meta) {
    return wk_dtype_is_complex(meta->dtype) ? 2 : 1;
}

static flat_buffer buffer_spanning(wk_ctx *c, const wk_tensor_meta *a, const wk_tensor_meta *b) {
    const wk_tensor_meta *metas[] = {a, b}, *wider = width_of(a) > 1 ? a : b;
    const int64_t width = width_of(wider);
    int64_t first = INT64_MAX, end = 0;
    for (int i = 0; i < 2; i++) {
        const wk_tensor_meta *meta = metas[i];
        const int64_t extent = wk_extent(meta->ndim, meta->sizes, meta->strides);
        first = wk_imin(first, meta->offset * width_of(meta) / width * width);
        end = wk_imax(end, (meta->offset + extent) * width_of(meta));
    }
    return (flat_buffer){wk_zeros(c, WK_LIST(wk_divide_up(end - first, width)),
                                  WK_DTYPE(wider->dtype), WK_DEVICE(a->backend->device)),
                         first};
}

static wk_tensor *memory_as(wk_ctx *c, flat_buffer s, const wk_tensor_meta *meta) {
    return !s.zeros || s.zeros->dtype == meta->dtype ? s.zeros : wk_view_as_real(c, s.zeros);
}

static wk_tensor *view_of_buffer(wk_ctx *c, flat_buffer s, const wk_tensor_meta *meta) {
    const size_t ndim = (size_t)meta->ndim;
    return wk_as_strided(c, memory_as(c, s, meta), meta->sizes, ndim, meta->strides, ndim,
                         WK_STORAGE_OFFSET(meta->offset - s.origin / width_of(meta)));
}

/** Divides each element of `grad` by the number of elements of `meta` that share its address. */
static wk_tensor *shared_evenly(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *meta) {
    if (!wk_may_overlap(*meta)) return grad;
    wk_tensor_meta counted = *meta;
    counted.dtype = WK_INT64;
    const flat_buffer s = buffer_spanning(c, &counted, &counted);
    wk_tensor *counts = view_of_buffer(c, s, &counted);
    add_through(c, s.zeros, counts, wk_new_ones(c, counts, WK_EMPTY_LIST));
    return wk_div(c, grad, counts);
}

static bool is_empty(const wk_tensor_meta *meta) { return !numel_of(meta); }

wk_tensor *wk_strided_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *whole,
                               const wk_tensor_meta *part) {
    if (is_empty(whole) || is_empty(part)) return wk_new_zeros(c, grad, WK_EMPTY_LIST);
    if (wk_covers(part, whole) && wk_is_like(grad, part) && wk_has_strides(part, grad->strides))
        return wk_part_of(c, grad, part, whole);
    const flat_buffer s = buffer_spanning(c, whole, part);
    wk_tensor *memory = memory_as(c, s, part);
    add_through(c, memory, view_of_buffer(c, s, part), grad);
    return shared_evenly(c, view_of_buffer(c, s, whole), whole);
}

static void apply_part(wk_ctx *c, const wk_step *s) {
    wk_give(c, s->inputs, wk_strided_backward(c, s->grads[0], s->inputs->meta, s->results->meta));
}

static void apply_splice(wk_ctx *c, const wk_step *s) {
    wk_step_operand *whole = &s->inputs[0], *part = &s->inputs[1];
    if (is_empty(whole->meta) || is_empty(part->meta)) {
        wk_give(c, whole, s->grads[0]);
        wk_give(c, part, wk_new_zeros(c, s->grads[0], WK_EMPTY_LIST));
        return;
    }
    const flat_buffer memory = buffer_spanning(c, whole->meta, part->meta);
    wk_tensor *all = wk_copy_(c, view_of_buffer(c, memory, whole->meta), s->grads[0]);
    wk_tensor *written = view_of_buffer(c, memory, part->meta);
    wk_give(c, part, shared_evenly(c, wk_clone(c, written), part->meta));
    wk_zero_(c, written);
    wk_give(c, whole, all);
}

const wk_derivative wk_part_derivative = {.name = "AsStridedBackward0", .apply = apply_part};
const wk_derivative wk_splice_derivative = {.name = "CopySlices", .apply = apply_splice};
