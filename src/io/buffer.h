/** A growing run of bytes, for texts and arrays whose length is not known beforehand. */
#pragma once

#include "base/context.h"

/** Starts as {0}. */
typedef struct {
    char *data;
    size_t size, capacity;
} wk_buffer;

// These do nothing while an error is pending, so a run of them needs one check at its end.

/** Adds `size` uninitialised bytes, at least one, and returns where they start. */
void *wk_buffer_extend(wk_ctx *c, wk_buffer *buffer, size_t size);
bool wk_buffer_add(wk_ctx *c, wk_buffer *buffer, const void *bytes, size_t size);
bool wk_buffer_add_text(wk_ctx *c, wk_buffer *buffer, const char *text);
bool wk_buffer_add_decimal(wk_ctx *c, wk_buffer *buffer, uint64_t number);

void wk_buffer_free(const wk_allocator *allocator, wk_buffer *buffer);
