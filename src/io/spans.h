/** Grouping tensors by the memory that they share, so that each part of it is saved once. */
#pragma once

#include "base/name_map.h"
#include "io/zip.h"

/** The elements of one storage that tensors of one dtype reach. */
typedef struct {
    wk_tensor *tensor; // on that storage, with the layout of the first of them
    int64_t start, end;
    size_t tensor_count;
    bool is_packed; // only its one tensor's elements are saved, in row-major order
} wk_saved_span;

/** Starts as {0}. Its tensors last until the scope is dropped. */
typedef struct {
    wk_arena arena;
    wk_name_map numbers;
    wk_buffer items; // of wk_saved_span
} wk_spans;

WK_INLINE size_t wk_span_count(const wk_spans *spans) {
    return spans->items.size / sizeof(wk_saved_span);
}
WK_INLINE wk_saved_span *wk_span_at(const wk_spans *spans, size_t number) {
    return (wk_saved_span *)spans->items.data + number;
}

/** Widens a tensor's span to hold it, and returns the span's number; -1 on failure. */
int64_t wk_spans_add(wk_ctx *c, wk_spans *spans, const wk_tensor *tensor);

/** Writes each span as a member whose name is `prefix` and its number. */
void wk_spans_write(wk_ctx *c, wk_spans *spans, wk_zip_writer *zip, const char *prefix);

void wk_spans_free(wk_ctx *c, wk_spans *spans);
