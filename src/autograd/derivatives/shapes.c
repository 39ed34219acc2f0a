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

wk_tensor *wk_pad_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_ints pad,
                           const char *mode) {
    if (!wk_tensor_numel(grad) || !wk_count_in(shape)) return wk_zeros_for(c, grad);
    if (wk_is_text(mode, "constant")) return wk_pad(c, grad, negated(c, pad), pad.count);

    // Padding the positions themselves says where each element came from.
    wk_shape sizes = wk_shape_of(grad);
    const wk_device device = wk_device_of(grad);
    for (size_t i = 0; i < pad.count; i += 2) {
        const int d = sizes.ndim - 1 - (int)(i / 2);
        sizes.sizes[d] = shape.items[d];
        wk_tensor *sources =
            wk_arange(c, wk_int(c, 0), wk_int(c, sizes.sizes[d]), WK_DEVICE(device));
        sources = wk_pad(c, sources, pad.items + i, 2, WK_MODE(mode));
        grad = wk_index_add_(c, wk_new_zeros(c, grad, sizes.sizes, shape.count), d, sources, grad);
    }
    return grad;
}
