/** Padding. Without a kernel, the input is copied into the middle of the result, which then grows
 *  outwards one dimension at a time. */
#include "ops/nn/nn.h"
#include "tensor/primitives/borders.h"

#include <string.h>
#include <wick/ops.h>

static const char *const mode_names[] = {"constant", "reflect", "replicate", "circular"};

typedef struct {
    wk_pad_mode mode;
    const wk_number *value;
    int64_t before[WK_MAX_DIMS], after[WK_MAX_DIMS];
} padding;

static bool check_dimension(wk_ctx *c, const wk_tensor *self, const padding *p, int d) {
    int64_t size = self->sizes[d], before = p->before[d], after = p->after[d], total;
    if (__builtin_add_overflow(size, wk_imax(before, 0), &total) ||
        __builtin_add_overflow(total, wk_imax(after, 0), &total))
        return wk_fail(c, WK_ESHAPE, "the size of padded dimension %d overflows", d);

    // Reflected and replicated elements may come from a part that is then taken away.
    int64_t source = p->mode == WK_PAD_CONSTANT || p->mode == WK_PAD_CIRCULAR ? size : total;
    int64_t most = wk_imax(before, after);
    const char *fault = NULL;
    if (wk_imin(before, after) < -source || source + wk_imin(before, 0) < -wk_imin(after, 0))
        fault = "that takes away more elements than there are";
    else if (p->mode == WK_PAD_REFLECT && most > 0 && most >= size)
        fault = "a reflection must be shorter than the dimension";
    else if (p->mode == WK_PAD_REPLICATE && most > 0 && !size)
        fault = "there is no element to replicate";
    else if (p->mode == WK_PAD_CIRCULAR && most > size + wk_imin(before, 0) + wk_imin(after, 0))
        fault = "it cannot wrap round more than once";
    return !fault ||
           wk_fail(c, WK_ESHAPE,
                   "cannot pad dimension %d of shape %s by %" PRId64 " and %" PRId64 ": %s", d,
                   wk_shape_text(self).chars, before, after, fault);
}

/** The view without the elements that negative counts take away. Passes NULL on. */
static wk_tensor *cropped(wk_ctx *c, wk_tensor *self, const padding *p) {
    wk_tensor *view = self ? wk_tensor_alias(c, self) : NULL;
    for (int d = 0; view && d < view->ndim; d++) {
        wk_advance(view, view->strides[d], -wk_imin(p->before[d], 0));
        view->sizes[d] += wk_imin(p->before[d], 0) + wk_imin(p->after[d], 0);
    }
    return view;
}

/** Fills `count` slices from `start` on. They lie just before or just after those that are filled
 *  already, of which there are `size` from `first` on. */
static bool fill_margin(wk_ctx *c, wk_tensor *whole, int dim, int64_t start, int64_t count,
                        int64_t first, int64_t size, const padding *p) {
    if (!count) return true;
    wk_tensor *margin = wk_narrow(c, whole, dim, start, count), *source;
    bool is_before = start < first;
    int64_t last = first + size - 1;
    switch (p->mode) {
    case WK_PAD_REFLECT:
        source = wk_narrow(c, whole, dim, is_before ? first + 1 : last - count, count);
        if (count > 1) source = wk_flip(c, source, WK_LIST(dim));
        break;
    case WK_PAD_REPLICATE: source = wk_narrow(c, whole, dim, is_before ? first : last, 1); break;
    case WK_PAD_CIRCULAR:
        source = wk_narrow(c, whole, dim, is_before ? start + size : first, count);
        break;
    default: return wk_fill_with(c, margin, p->value) != NULL;
    }
    return wk_ready(c) && wk_run_copy(c, margin, source);
}

/** Describes the padding to the kernel, if that takes it. `self` has the result's layout. */
static bool pose(wk_pad_problem *problem, const wk_tensor *self, const padding *p,
                 wk_memory_format format) {
    const bool is_channels_last = format != WK_CONTIGUOUS_FORMAT;
    const int least = is_channels_last ? WK_FIRST_SPATIAL_DIM : 0;
    if (!wk_has_primitive(self, WK_PRIMITIVE_PAD) || !wk_tensor_numel(self) ||
        wk_item_size(self->dtype) > (int64_t)sizeof problem->value ||
        !wk_is_contiguous(self, format))
        return false;
    int last = self->ndim - 1;
    while (last > least && p->before[last] <= 0 && p->after[last] <= 0) last--;
    const int first = (int)wk_imax(last + 1 - WK_SPATIAL_AXES, least);
    for (int d = 0; d < first; d++)
        if (p->before[d] > 0 || p->after[d] > 0) return false;
    *problem = (wk_pad_problem){.mode = p->mode,
                                .outer = wk_product(self->sizes, is_channels_last ? 1 : first),
                                .inner = wk_product(self->sizes + last + 1, self->ndim - last - 1) *
                                         (is_channels_last ? self->sizes[1] : 1),
                                .sizes = {1, 1, 1}};
    for (int d = last, a = WK_AXIS_W; d >= first; d--, a--) {
        problem->sizes[a] = self->sizes[d];
        problem->before[a] = wk_imax(p->before[d], 0);
        problem->after[a] = wk_imax(p->after[d], 0);
    }
    // Threads share rows, so a few long ones are better copied in parts.
    enum { LONG_ROW = 1 << 14 };
    return problem->sizes[WK_AXIS_W] * problem->inner < LONG_ROW;
}

static wk_tensor *pad_by_kernel(wk_ctx *c, wk_pad_problem *problem, wk_tensor *result,
                                const wk_tensor *self, const wk_number *value) {
    if (value != &wk_zero) {
        const wk_tensor *element = wk_fill_with(c, wk_new_empty(c, result, WK_EMPTY_LIST), value);
        if (!element) return NULL;
        memcpy(problem->value, wk_tensor_data(element), (size_t)wk_item_size(element->dtype));
    }
    wk_problem_init(&problem->base, WK_PRIMITIVE_PAD, (const wk_tensor *[]){result, self},
                    WK_BORDER_OPERANDS);
    return wk_run_problem(c, &problem->base) ? result : NULL;
}

/** Adds what the positive counts ask for. Passes NULL on. */
static wk_tensor *extended(wk_ctx *c, wk_tensor *self, const padding *p, wk_memory_format format) {
    if (!self) return NULL;
    int64_t sizes[WK_MAX_DIMS];
    for (int d = 0; d < self->ndim; d++)
        sizes[d] = self->sizes[d] + wk_imax(p->before[d], 0) + wk_imax(p->after[d], 0);
    wk_shape shape;
    if (!wk_shape_from(c, &shape, sizes, (size_t)self->ndim)) return NULL;
    wk_tensor *result = wk_new_in_format(c, &shape, wk_backend_of(self), self->dtype, format);
    wk_pad_problem problem;
    if (result && self->ndim && pose(&problem, self, p, format))
        return pad_by_kernel(c, &problem, result, self, p->value);
    wk_tensor *filled = result ? wk_tensor_alias(c, result) : NULL;
    if (!filled) return NULL;

    for (int d = 0; d < shape.ndim; d++) {
        wk_advance(filled, filled->strides[d], wk_imax(p->before[d], 0));
        filled->sizes[d] = self->sizes[d];
    }
    if (!wk_run_copy(c, filled, self)) return NULL;
    for (int d = shape.ndim - 1; d >= 0; d--) {
        int64_t first = wk_imax(p->before[d], 0), size = filled->sizes[d], end = first + size;
        wk_advance(filled, filled->strides[d], -first);
        filled->sizes[d] = sizes[d];
        if (!fill_margin(c, filled, d, 0, first, first, size, p) ||
            !fill_margin(c, filled, d, end, sizes[d] - end, first, size, p))
            return NULL;
    }
    return result;
}

wk_tensor *wk_op_pad(wk_ctx *c, wk_tensor *self, wk_ints pad, const char *mode,
                     const wk_number *value) {
    padding p = {.value = value ? value : &wk_zero};
    while (p.mode < WK_COUNT_OF(mode_names) && strcmp(mode, mode_names[p.mode]) != 0) p.mode++;
    if (p.mode == WK_COUNT_OF(mode_names))
        return wk_fail(c, WK_EUNSUPPORTED,
                       "mode must be 'constant', 'reflect', 'replicate' or 'circular', not %s",
                       wk_quote(mode).chars);
    if (p.mode != WK_PAD_CONSTANT && wk_number_real(p.value) != 0)
        return wk_fail(c, WK_EVALUE, "mode '%s' takes no value", mode);
    if (pad.count % 2 || pad.count / 2 > (size_t)self->ndim)
        return wk_fail(c, WK_ESHAPE,
                       "pad must hold a pair for each of the last dimensions of shape %s, not %s",
                       wk_shape_text(self).chars, wk_ints_text(pad.items, pad.count).chars);
    bool crops = false;
    for (size_t i = 0; i < pad.count; i += 2) {
        int d = self->ndim - 1 - (int)(i / 2);
        p.before[d] = pad.items[i];
        p.after[d] = pad.items[i + 1];
        crops |= p.before[d] < 0 || p.after[d] < 0;
        if (!check_dimension(c, self, &p, d)) return NULL;
    }

    wk_memory_format format =
        p.mode == WK_PAD_CIRCULAR ? WK_CONTIGUOUS_FORMAT : wk_format_to_keep(self);
    if (!crops || p.mode == WK_PAD_CONSTANT || p.mode == WK_PAD_CIRCULAR)
        return extended(c, cropped(c, self, &p), &p, format);
    return wk_clone(c, cropped(c, extended(c, self, &p, format), &p), WK_MEMORY_FORMAT(format));
}
