#include "iter/overlap.h"

#include "iter/plan.h"

#include <string.h>

/** A quick test that no elements overlap: each stride exceeds the extent of all smaller ones. */
static bool dims_are_nested(const wk_tensor *self) {
    for (int d = 0; d < self->ndim; d++) {
        if (self->sizes[d] == 1) continue;
        int64_t extent = 0;
        for (int other = 0; other < self->ndim; other++)
            if (other != d && self->strides[other] <= self->strides[d])
                extent += (self->sizes[other] - 1) * self->strides[other];
        if (extent >= self->strides[d]) return false;
    }
    return true;
}

/** Marks every element's offset in a bitmap. False as soon as one is marked twice. */
static bool mark_offsets(const wk_tensor *self, int dim, int64_t offset, uint8_t *marked) {
    if (dim == self->ndim) {
        bool fresh = !(marked[offset / 8] >> offset % 8 & 1);
        marked[offset / 8] |= (uint8_t)(1 << offset % 8);
        return fresh;
    }
    for (int64_t i = 0; i < self->sizes[dim]; i++)
        if (!mark_offsets(self, dim + 1, offset + i * self->strides[dim], marked)) return false;
    return true;
}

static bool check_distinct_offsets(wk_ctx *c, const wk_tensor *self) {
    int64_t extent = wk_extent(self->ndim, self->sizes, self->strides);
    if (wk_tensor_numel(self) <= extent) {
        size_t bytes = (size_t)extent / 8 + 1;
        uint8_t *marked = wk_scratch(c, bytes);
        if (!marked) return false;
        memset(marked, 0, bytes);
        if (mark_offsets(self, 0, 0, marked)) return true;
    }
    return wk_fail(c, WK_EVALUE,
                   "cannot write to a tensor of shape %s and strides %s, in which several elements "
                   "share one memory location; write to a clone of it",
                   wk_shape_text(self).chars,
                   wk_ints_text(self->strides, (size_t)self->ndim).chars);
}

bool wk_check_output(wk_ctx *c, const wk_tensor *output) {
    return wk_check_writable(c, output) && (wk_is_row_major(output) || dims_are_nested(output) ||
                                            check_distinct_offsets(c, output));
}

typedef struct {
    uintptr_t start, end;
} span;

static span span_of(const wk_tensor *self) {
    int64_t bytes = wk_extent(self->ndim, self->sizes, self->strides) * wk_item_size(self->dtype);
    uintptr_t start = (uintptr_t)wk_tensor_data(self);
    return (span){start, start + (uintptr_t)bytes};
}

static span span_of_storage(const wk_tensor *self) {
    uintptr_t start = (uintptr_t)self->storage->data;
    return (span){start, start + self->storage->size};
}

static bool intersect(span a, span b) {
    return a.start < b.end && b.start < a.end && a.start != a.end && b.start != b.end;
}

bool wk_spans_intersect(const wk_tensor *a, const wk_tensor *b) {
    return wk_backend_of(a) == wk_backend_of(b) &&
           intersect(span_of_storage(a), span_of_storage(b)) && intersect(span_of(a), span_of(b));
}

bool wk_elements_coincide(const wk_tensor *a, const wk_tensor *b) {
    if (wk_tensor_data(a) != wk_tensor_data(b) ||
        wk_item_size(a->dtype) != wk_item_size(b->dtype) || !wk_has_sizes(b, a->ndim, a->sizes))
        return false;
    for (int d = 0; d < a->ndim; d++)
        if (a->sizes[d] != 1 && a->strides[d] != b->strides[d]) return false;
    return true;
}

bool wk_needs_snapshot(const wk_tensor *output, const wk_tensor *input) {
    return output != input && wk_spans_intersect(output, input) &&
           !wk_elements_coincide(output, input);
}

bool wk_storage_overlaps(const wk_tensor *output, const wk_tensor *input) {
    return wk_backend_of(output) == wk_backend_of(input) &&
           intersect(span_of_storage(output), span_of(input));
}

wk_tensor *wk_unbroadcast(wk_ctx *c, wk_tensor *self) {
    wk_tensor *view = wk_tensor_alias(c, self);
    for (int d = 0; view && d < view->ndim; d++)
        if (view->strides[d] == 0 && view->sizes[d] > 1) view->sizes[d] = 1;
    return view;
}

wk_tensor *wk_snapshot_as(wk_ctx *c, wk_tensor *input, wk_dtype dtype) {
    wk_tensor *once = wk_unbroadcast(c, input);
    if (!once) return NULL;
    wk_shape shape = wk_shape_of(once);
    int64_t strides[WK_MAX_DIMS];
    wk_tensor *copy = wk_tensor_new(c, wk_backend_of(once), dtype, shape.ndim, shape.sizes,
                                    wk_result_strides(&shape, &once, 1, strides));
    return copy && wk_run_copy(c, copy, once) ? copy : NULL;
}
