/** The derivatives of joining and rearranging. */
#include "autograd/derivatives/derivatives.h"

/** Gives a part its slice of the gradient, from *start on. The part may lack leading dimensions. */
static void give_stretch(wk_ctx *c, wk_tensor *grad, wk_step_operand *part, int64_t dim,
                         int64_t *start) {
    if (!part || !wk_ready(c)) return;
    const wk_tensor_meta *meta = part->meta;
    const int64_t own = dim - (grad->ndim - meta->ndim), length = own < 0 ? 1 : meta->sizes[own];
    if (part->is_wanted) {
        const size_t mark = c->scope_count;
        wk_give(c, part, wk_narrow(c, grad, dim, *start, length));
        wk_scope_drop(c, mark);
    }
    *start += length;
}

void wk_cat_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts, int64_t dim) {
    dim = wk_wrapped(dim, (size_t)grad->ndim);
    int64_t start = 0;
    for (wk_step_operand *part = parts.items; part < parts.items + parts.count; part++) {
        // Such a part may be of the shape [0], which joins any other.
        if (wk_product(part->meta->sizes, part->meta->ndim))
            give_stretch(c, grad, part, dim, &start);
        else if (part->is_wanted)
            wk_give(c, part, wk_zeros_for(c, grad));
    }
}

void wk_hstack_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts) {
    wk_cat_backward(c, grad, parts, parts.items[0].meta->ndim > 1);
}

void wk_stack_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts, int64_t dim) {
    const size_t mark = c->scope_count;
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].is_wanted)
            wk_give(c, &parts.items[i], wk_select(c, grad, dim, (int64_t)i));
        wk_scope_drop(c, mark);
    }
}

void wk_diff_backward(wk_ctx *c, wk_tensor *grad, int64_t n, int64_t dim, wk_step_operand *prepend,
                      wk_step_operand *self, wk_step_operand *append) {
    wk_step_operand *parts[] = {prepend, self, append};
    if (!n || !wk_tensor_numel(grad)) {
        for (int i = 0; i < 3; i++)
            wk_give(c, parts[i], !n && parts[i] == self ? grad : wk_zeros_for(c, grad));
        return;
    }
    dim = wk_wrapped(dim, (size_t)grad->ndim);
    grad = wk_widened(c, grad);
    wk_tensor *zeros = wk_zeros_like(c, wk_narrow(c, grad, dim, 0, 1));
    for (const size_t mark = c->scope_count; n > 0 && wk_ready(c); n--) {
        grad = wk_neg(c, wk_diff(c, grad, WK_DIM(dim), WK_PREPEND(zeros), WK_APPEND(zeros)));
        wk_scope_drop_but(c, mark, grad);
    }
    int64_t start = 0;
    for (int i = 0; i < 3; i++) give_stretch(c, grad, parts[i], dim, &start);
}

wk_tensor *wk_permute_backward(wk_ctx *c, wk_tensor *grad, wk_ints dims) {
    int64_t inverse[WK_MAX_DIMS];
    for (size_t d = 0; d < dims.count; d++)
        inverse[wk_wrapped(dims.items[d], dims.count)] = (int64_t)d;
    return wk_permute(c, grad, inverse, dims.count);
}

wk_tensor *wk_repeat_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape) {
    if (!wk_tensor_numel(grad)) return wk_zeros_for(c, grad);
    const wk_shape repeated = wk_shape_of(grad);
    const int added = repeated.ndim - (int)shape.count;
    int64_t outer = 1;
    for (int d = 0; d < repeated.ndim; d++) {
        const int64_t size = d < added ? 1 : shape.items[d - added];
        if (size != repeated.sizes[d]) {
            grad = wk_reshape(c, wk_widened(c, grad), WK_LIST(outer, repeated.sizes[d] / size, -1));
            grad = wk_sum(c, grad, WK_DIM(1));
        }
        outer *= size;
    }
    return wk_reshape(c, grad, shape.items, shape.count);
}

static int64_t *negated(wk_ctx *c, wk_ints list) {
    int64_t *items = wk_scratch(c, list.count * sizeof *items);
    for (size_t i = 0; items && i < list.count; i++) items[i] = -list.items[i];
    return items;
}

wk_tensor *wk_roll_backward(wk_ctx *c, wk_tensor *grad, wk_ints shifts, const wk_ints *dims) {
    const int64_t count = wk_tensor_numel(grad);
    int64_t *back = count ? wk_scratch(c, shifts.count * sizeof *back) : NULL;
    if (!back) return grad;
    // Every size divides the count, and the remainder can be negated.
    for (size_t i = 0; i < shifts.count; i++) back[i] = -(shifts.items[i] % count);
    if (!dims) return wk_roll(c, grad, back, shifts.count);
    return wk_roll(c, grad, back, shifts.count, WK_DIMS_LIST(dims->items, dims->count));
}

/** Adds the margins of `source` to the elements of `target` that they were made from. `pad` has
 *  the amounts for dimension d and those before it, none of which is negative. */
static void add_margins(wk_ctx *c, wk_tensor *target, wk_tensor *source, wk_ints pad, int d,
                        const char *mode, bool adds_middle) {
    if (!wk_ready(c)) return;
    if (!pad.count) {
        if (adds_middle) wk_add_(c, target, source);
        return;
    }
    const wk_ints rest = {pad.items + 2, pad.count - 2};
    const int64_t size = target->sizes[d], before = pad.items[0];
    add_margins(c, target, wk_narrow(c, source, d, before, size), rest, d - 1, mode, adds_middle);
    for (int is_after = 0; is_after < 2; is_after++) {
        int64_t count = pad.items[is_after], distance = 0; // of its sources from their end
        if (!count) continue;
        wk_tensor *margin = wk_narrow(c, source, d, is_after ? before + size : 0, count);
        if (wk_is_text(mode, "reflect")) {
            if (count > 1) margin = wk_flip(c, margin, WK_LIST(d));
            distance = 1;
        } else if (wk_is_text(mode, "replicate") && count > 1) {
            margin = wk_sum(c, margin, WK_DIM(d), WK_KEEPDIM);
            count = 1;
        }
        const bool is_from_end = is_after != wk_is_text(mode, "circular");
        wk_tensor *sources =
            wk_narrow(c, target, d, is_from_end ? size - distance - count : distance, count);
        add_margins(c, sources, margin, rest, d - 1, mode, true);
    }
}

wk_tensor *wk_pad_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_ints pad,
                           const char *mode) {
    if (!wk_tensor_numel(grad) || !wk_count_in(shape)) return wk_zeros_for(c, grad);
    if (wk_is_text(mode, "constant")) return wk_pad(c, grad, negated(c, pad), pad.count);

    // What was cropped gets zeros. A circular padding crops first, and the others last.
    int64_t added[2 * WK_MAX_DIMS] = {0}, cropped[2 * WK_MAX_DIMS];
    bool crops = false;
    for (size_t i = 0; i < pad.count; i++) {
        added[i] = wk_imax(pad.items[i], 0);
        cropped[i] = added[i] - pad.items[i];
        crops |= cropped[i] > 0;
    }
    const bool crops_first = wk_is_text(mode, "circular");
    grad = wk_widened(c, crops && !crops_first ? wk_pad(c, grad, cropped, pad.count) : grad);
    const wk_ints amounts = {added, pad.count};
    wk_tensor *result = wk_pad(c, grad, negated(c, amounts), pad.count);
    add_margins(c, result, grad, amounts, (int)shape.count - 1, mode, false);
    return crops && crops_first ? wk_pad(c, result, cropped, pad.count) : result;
}

wk_tensor *wk_view_as_real_backward(wk_ctx *c, wk_tensor *grad) {
    bool is_in_pairs = grad->strides[grad->ndim - 1] == 1 && grad->offset % 2 == 0;
    for (int d = 0; d < grad->ndim - 1; d++) is_in_pairs &= grad->strides[d] % 2 == 0;
    if (!is_in_pairs) grad = wk_clone(c, grad, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return wk_view_as_complex(c, grad);
}
