#include "autograd/strided.h"

#include <wick/ops.h>

bool wk_may_overlap(wk_form form) {
    for (int d = 0; d < form.ndim; d++) {
        if (form.sizes[d] < 2) continue;
        int64_t reach = 0; // of the dimensions inside this one
        for (int e = 0; e < form.ndim; e++)
            if (e != d && form.sizes[e] > 1 && form.strides[e] <= form.strides[d])
                reach += (form.sizes[e] - 1) * form.strides[e];
        if (form.strides[d] <= reach) return wk_product(form.sizes, form.ndim) != 0;
    }
    return false;
}

static int64_t numel_of(const wk_form *form) { return wk_product(form->sizes, form->ndim); }

bool wk_lies_within(const wk_form *part, const wk_form *whole) {
    const int64_t extent = wk_extent(part->ndim, part->sizes, part->strides);
    const int64_t start = part->offset - whole->offset;
    return part->dtype == whole->dtype && extent > 0 && start >= 0 &&
           start + extent <= numel_of(whole) && wk_is_dense_form(whole) && !wk_may_overlap(*part);
}

bool wk_covers(const wk_form *part, const wk_form *whole) {
    return numel_of(part) == numel_of(whole) && wk_lies_within(part, whole);
}

wk_tensor *wk_part_of(wk_ctx *c, wk_tensor *tensor, const wk_form *whole, const wk_form *part) {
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
    if (!wk_ready(c) || !wk_may_overlap(wk_form_of(view))) return wk_copy_(c, view, grad);
    wk_tensor *places = wk_arange(c, wk_int(c, 0), wk_int(c, wk_tensor_numel(memory)),
                                  WK_DEVICE(wk_device_of(memory)));
    places = wk_as_strided(c, places, view->sizes, (size_t)view->ndim, view->strides,
                           (size_t)view->ndim, WK_STORAGE_OFFSET(view->offset));
    return wk_put_(c, memory, places, wk_expand_as(c, grad, view), WK_ACCUMULATE);
}

wk_tensor *wk_filled(wk_ctx *c, wk_tensor *blank, wk_tensor *view, wk_tensor *grad) {
    return add_through(c, blank, view, grad) ? blank : NULL;
}

/** Zeros that stand for the stretch of memory in which two forms lie. */
typedef struct {
    wk_tensor *zeros; // complex if either form is
    int64_t origin;   // in real numbers
} stretch;

static int64_t width_of(const wk_form *form) { return wk_dtype_is_complex(form->dtype) ? 2 : 1; }

static stretch stretch_over(wk_ctx *c, const wk_form *a, const wk_form *b) {
    const wk_form *forms[] = {a, b}, *wider = width_of(a) > 1 ? a : b;
    const int64_t width = width_of(wider);
    int64_t first = INT64_MAX, end = 0;
    for (int i = 0; i < 2; i++) {
        const wk_form *form = forms[i];
        const int64_t extent = wk_extent(form->ndim, form->sizes, form->strides);
        first = wk_imin(first, form->offset * width_of(form) / width * width);
        end = wk_imax(end, (form->offset + extent) * width_of(form));
    }
    return (stretch){wk_zeros(c, WK_LIST(wk_divide_up(end - first, width)), WK_DTYPE(wider->dtype),
                              WK_DEVICE(a->backend->device)),
                     first};
}

static wk_tensor *memory_as(wk_ctx *c, stretch s, const wk_form *form) {
    return !s.zeros || s.zeros->dtype == form->dtype ? s.zeros : wk_view_as_real(c, s.zeros);
}

static wk_tensor *window_on(wk_ctx *c, stretch s, const wk_form *form) {
    const size_t ndim = (size_t)form->ndim;
    return wk_as_strided(c, memory_as(c, s, form), form->sizes, ndim, form->strides, ndim,
                         WK_STORAGE_OFFSET(form->offset - s.origin / width_of(form)));
}

/** `grad` over how many elements of the form are at each one's address. */
static wk_tensor *shared_evenly(wk_ctx *c, wk_tensor *grad, const wk_form *form) {
    if (!wk_may_overlap(*form)) return grad;
    wk_form counted = *form;
    counted.dtype = WK_INT64;
    const stretch s = stretch_over(c, &counted, &counted);
    wk_tensor *counts = window_on(c, s, &counted);
    add_through(c, s.zeros, counts, wk_new_ones(c, counts, WK_EMPTY_LIST));
    return wk_div(c, grad, counts);
}

static bool is_empty(const wk_form *form) { return !numel_of(form); }

wk_tensor *wk_strided_backward(wk_ctx *c, wk_tensor *grad, const wk_form *whole,
                               const wk_form *part) {
    if (is_empty(whole) || is_empty(part)) return wk_new_zeros(c, grad, WK_EMPTY_LIST);
    if (wk_covers(part, whole) && wk_is_like(grad, part) && wk_has_strides(part, grad->strides))
        return wk_part_of(c, grad, part, whole);
    const stretch s = stretch_over(c, whole, part);
    wk_tensor *memory = memory_as(c, s, part);
    add_through(c, memory, window_on(c, s, part), grad);
    return shared_evenly(c, window_on(c, s, whole), whole);
}

static void apply_part(wk_ctx *c, const wk_step *s) {
    wk_give(c, s->inputs, wk_strided_backward(c, s->grads[0], s->inputs->form, s->results->form));
}

static void apply_splice(wk_ctx *c, const wk_step *s) {
    wk_input *whole = &s->inputs[0], *part = &s->inputs[1];
    if (is_empty(whole->form) || is_empty(part->form)) {
        wk_give(c, whole, s->grads[0]);
        wk_give(c, part, wk_new_zeros(c, s->grads[0], WK_EMPTY_LIST));
        return;
    }
    const stretch memory = stretch_over(c, whole->form, part->form);
    wk_tensor *all = wk_copy_(c, window_on(c, memory, whole->form), s->grads[0]);
    wk_tensor *written = window_on(c, memory, part->form);
    wk_give(c, part, shared_evenly(c, wk_clone(c, written), part->form));
    wk_zero_(c, written);
    wk_give(c, whole, all);
}

const wk_derivative wk_part_derivative = {.name = "AsStridedBackward0", .apply = apply_part};
const wk_derivative wk_splice_derivative = {.name = "CopySlices", .apply = apply_splice};
