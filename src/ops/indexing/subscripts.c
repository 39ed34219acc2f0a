/** x[...] and x[...] = value. Integers, slices, None and the ellipsis make a view; any tensors
 *  then choose from that. */
#include "ops/indexing/advanced.h"

#include <wick/ops.h>

/** A 0-d tensor of integers acts as the integer does. */
static bool is_one_position(const wk_tensor *tensor) {
    return !tensor->ndim && !wk_is_mask(tensor) && wk_category_of(tensor->dtype) == WK_INTEGRAL;
}

typedef struct {
    size_t used, removed, added, ellipses; // all but `ellipses` count dimensions
} tally;

WK_INLINE void count_tensor(const wk_tensor *tensor, tally *counts) {
    counts->used += wk_is_mask(tensor) ? (size_t)tensor->ndim : 1;
    counts->removed += is_one_position(tensor);
    counts->added += wk_is_mask(tensor) && !tensor->ndim;
}

/** Finds how many dimensions the ellipsis stands for, whether it is written or implied at the end.
 */
WK_INLINE bool check_subscripts(wk_ctx *c, const wk_tensor *self, wk_subscripts subscripts,
                                int *spare) {
    tally counts = {0};
    for (size_t i = 0; i < subscripts.count; i++) {
        const wk_subscript *next = &subscripts.items[i];
        if (next->kind == WK_SUBSCRIPT_AT) {
            counts.used++;
            counts.removed++;
        } else if (next->kind == WK_SUBSCRIPT_SLICE) {
            if (next->step <= 0)
                return wk_fail(c, WK_EARGUMENT, "a slice's step must be positive, not %" PRId64,
                               next->step);
            counts.used++;
        } else if (next->kind == WK_SUBSCRIPT_NEW_AXIS) {
            counts.added++;
        } else if (next->kind == WK_SUBSCRIPT_ELLIPSIS) {
            counts.ellipses++;
        } else if (next->kind != WK_SUBSCRIPT_TENSOR) {
            return wk_fail(c, WK_ETYPE, "subscript %zu is of the unknown kind %" PRId64, i,
                           next->kind);
        } else if (!next->tensor) {
            return wk_fail(c, WK_ETYPE, "the tensor of subscript %zu is NULL", i);
        } else {
            count_tensor(next->tensor, &counts);
        }
    }
    size_t ndim = (size_t)self->ndim;
    if (counts.used > ndim)
        return wk_fail(c, WK_EINDEX, "too many indices for shape %s: %zu",
                       wk_shape_text(self).chars, counts.used);
    if (counts.ellipses > 1) return wk_fail(c, WK_EINDEX, "an index may have only one ellipsis");
    *spare = (int)(ndim - counts.used);
    return wk_check_ndim(c, ndim - counts.removed + counts.added);
}

/** A bound of a slice, by Python's rule: from the end if negative, and then kept in range. */
static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0) bound += size;
    return bound < 0 ? 0 : bound > size ? size : bound;
}

static int64_t count_steps(int64_t distance, int64_t step) {
    if (distance <= 0) return 0;
    return step == 1 ? distance
                     : (distance - 1) / step + 1; // dividing is the slowest part of a call
}

static void append_dim(wk_tensor *view, int64_t size, int64_t stride) {
    view->sizes[view->ndim] = size;
    view->strides[view->ndim++] = stride;
}

/** Returns how many of self's dimensions the tensor uses, from `dim` on, or -1 on an error. */
static WK_NOINLINE int apply_tensor(wk_ctx *c, const wk_tensor *self, int dim, wk_tensor *tensor,
                                    wk_choice *choice) {
    wk_tensor *view = choice->view;
    if (is_one_position(tensor)) {
        int64_t position = wk_item_int(c, tensor);
        if (!wk_ready(c) || !wk_wrap_index(c, self, dim, &position)) return -1;
        wk_advance(view, self->strides[dim], position);
        return 1;
    }

    int used = wk_is_mask(tensor) ? tensor->ndim : 1;
    if (!wk_is_on_host(tensor) && wk_backend_of(tensor) != wk_backend_of(self)) {
        wk_report(c, WK_EVALUE, "indices on %s cannot choose from a tensor on %s",
                  wk_device_name(wk_device_of(tensor)), wk_device_name(wk_device_of(self)));
        return -1;
    }
    wk_tensor *own = wk_tensor_alias(c, tensor); // which no other thread can reshape
    if (own && wk_backend_of(own) != wk_backend_of(self))
        own = wk_to(c, own, WK_DEVICE(wk_device_of(self)));
    if (!own) return -1;
    choice->items[choice->count++] = (wk_chooser){own, view->ndim, dim};
    for (int d = dim; d < dim + used; d++) append_dim(view, self->sizes[d], self->strides[d]);
    if (!used) { // True or False is a mask over a new dimension
        wk_insert_dim(own, 0, 1, 1);
        append_dim(view, 1, wk_stride_before(self, dim));
    }
    return used;
}

WK_INLINE bool apply_basic(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts,
                           wk_choice *choice) {
    int spare = 0, dim = 0;
    wk_tensor *view =
        check_subscripts(c, self, subscripts, &spare) ? wk_tensor_alias(c, self) : NULL;
    if (!view) return false;
    view->ndim = 0;
    choice->view = view;
    choice->count = 0;

    for (size_t i = 0; i < subscripts.count; i++) {
        wk_subscript next = subscripts.items[i];
        if (next.kind == WK_SUBSCRIPT_AT) {
            if (!wk_wrap_index(c, self, dim, &next.start)) return false;
            wk_advance(view, self->strides[dim++], next.start);
        } else if (next.kind == WK_SUBSCRIPT_SLICE) {
            int64_t size = self->sizes[dim], stride = self->strides[dim++];
            int64_t start = clamp_bound(next.start, size), stop = clamp_bound(next.stop, size);
            wk_advance(view, stride, start);
            append_dim(view, count_steps(stop - start, next.step),
                       wk_scale_stride(stride, next.step));
        } else if (next.kind == WK_SUBSCRIPT_NEW_AXIS) {
            append_dim(view, 1, wk_stride_before(self, dim));
        } else if (next.kind == WK_SUBSCRIPT_ELLIPSIS) {
            for (; spare; spare--, dim++) append_dim(view, self->sizes[dim], self->strides[dim]);
        } else {
            int used = apply_tensor(c, self, dim, next.tensor, choice);
            if (used < 0) return false;
            dim += used;
        }
    }
    for (; dim < self->ndim; dim++) append_dim(view, self->sizes[dim], self->strides[dim]);
    return true;
}

bool wk_apply_basic_subscripts(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts,
                               wk_choice *choice) {
    return apply_basic(c, self, subscripts, choice);
}

wk_tensor *wk_op_index(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts) {
    wk_choice choice;
    if (!apply_basic(c, self, subscripts, &choice)) return NULL;
    return choice.count ? wk_read_choice(c, &choice) : choice.view;
}

wk_tensor *wk_op_slice(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t start, int64_t end,
                       int64_t step) {
    if (!wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    wk_subscript subscripts[WK_MAX_DIMS];
    for (int d = 0; d < dim; d++) subscripts[d] = WK_ALL;
    subscripts[dim] = WK_SLICE(start, end, step);
    return wk_op_index(c, self, (wk_subscripts){subscripts, (size_t)dim + 1});
}

wk_tensor *wk_op_assign_(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts, wk_tensor *value) {
    wk_choice choice;
    if (!wk_apply_basic_subscripts(c, self, subscripts, &choice)) return NULL;
    if (choice.count) {
        if (!value->is_number && wk_backend_of(value) != wk_backend_of(self))
            value = wk_to(c, value, WK_DEVICE(wk_device_of(self)));
        return value && wk_assign_to_choice(c, &choice, value) ? self : NULL;
    }
    wk_tensor *part = choice.view;
    if (value->ndim == 0) return wk_op_fill_(c, part, value) ? self : NULL;

    // As in NumPy, the value may have more dimensions if they are leading ones of size 1.
    wk_tensor *source = wk_tensor_alias(c, value);
    while (source && source->ndim > part->ndim && source->sizes[0] == 1) wk_remove_dim(source, 0);
    return source && wk_op_copy_(c, part, source, false) ? self : NULL;
}
