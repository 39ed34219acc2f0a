#include "io/spans.h"

#include "io/elements.h"
#include "tensor/shape.h"

static wk_tensor *on_storage(wk_ctx *c, const wk_tensor *tensor) {
    wk_tensor *made = wk_tensor_on(c, tensor->storage, tensor->dtype);
    if (!made) return NULL;
    const wk_shape shape = wk_shape_of(tensor);
    wk_tensor_set_shape(made, &shape, tensor->strides);
    made->offset = tensor->offset;
    return made;
}

int64_t wk_spans_add(wk_ctx *c, wk_spans *spans, const wk_tensor *tensor) {
    const int64_t extent = wk_extent(tensor->ndim, tensor->sizes, tensor->strides);
    const int64_t start = extent ? tensor->offset : 0, end = start + extent;
    // By address, because tensors that are mapped or borrowed one by one have storages of their
    // own.
    const char *key = wk_arena_format(c, &spans->arena, "%p %p %d", (void *)wk_backend_of(tensor),
                                      extent ? (void *)tensor->storage->data : NULL, tensor->dtype);
    if (!key) return -1;
    int64_t number = wk_name_map_find(&spans->numbers, key);
    if (number < 0) {
        number = (int64_t)wk_span_count(spans);
        const wk_saved_span added = {on_storage(c, tensor), start, end, 0, false};
        if (!wk_buffer_add(c, &spans->items, &added, sizeof added) ||
            !wk_name_map_set(c, &spans->arena, &spans->numbers, key, number))
            return -1;
    }
    wk_saved_span *span = wk_span_at(spans, (size_t)number);
    if (tensor->storage->size > span->tensor->storage->size) span->tensor = on_storage(c, tensor);
    span->start = wk_imin(span->start, start);
    span->end = wk_imax(span->end, end);
    span->tensor_count++;
    return wk_ready(c) ? number : -1;
}

void wk_spans_write(wk_ctx *c, wk_spans *spans, wk_zip_writer *zip, const char *prefix) {
    for (size_t i = 0; i < wk_span_count(spans) && wk_ready(c); i++) {
        const wk_saved_span *span = wk_span_at(spans, i);
        if (!span->is_packed) {
            wk_tensor_set_shape(span->tensor, &(wk_shape){1, {span->end - span->start}}, NULL);
            span->tensor->offset = span->start;
        }
        const char *name = wk_arena_format(c, &spans->arena, "%s%zu", prefix, i);
        if (!name || !wk_zip_begin_member(c, zip, name, wk_saved_bytes(span->tensor))) return;
        wk_write_elements(c, zip->output, span->tensor);
        wk_zip_end_member(c, zip);
    }
}

void wk_spans_free(wk_ctx *c, wk_spans *spans) {
    wk_buffer_free(c->allocator, &spans->items);
    wk_arena_free(c->allocator, &spans->arena);
}
