#include "io/buffer.h"

#include <stdio.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 256 };

static bool grow(wk_ctx *c, wk_buffer *buffer, size_t needed) {
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : SMALLEST_CAPACITY;
    if (capacity < needed) capacity = needed;
    char *data = wk_allocate(c, capacity);
    if (!data) return false;

    size_t size = buffer->size;
    if (size) memcpy(data, buffer->data, size);
    wk_buffer_free(c->allocator, buffer);
    *buffer = (wk_buffer){data, size, capacity};
    return true;
}

void *wk_buffer_extend(wk_ctx *c, wk_buffer *buffer, size_t size) {
    if (!wk_ready(c)) return NULL;
    if (size > buffer->capacity - buffer->size && !grow(c, buffer, buffer->size + size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

bool wk_buffer_add(wk_ctx *c, wk_buffer *buffer, const void *bytes, size_t size) {
    if (size == 0) return wk_ready(c);
    void *room = wk_buffer_extend(c, buffer, size);
    if (!room) return false;
    memcpy(room, bytes, size);
    return true;
}

bool wk_buffer_add_text(wk_ctx *c, wk_buffer *buffer, const char *text) {
    return wk_buffer_add(c, buffer, text, strlen(text));
}

bool wk_buffer_add_decimal(wk_ctx *c, wk_buffer *buffer, uint64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    return wk_buffer_add_text(c, buffer, digits);
}

void wk_buffer_free(const wk_allocator *allocator, wk_buffer *buffer) {
    if (buffer->data) wk_free(allocator, buffer->data, buffer->capacity);
    *buffer = (wk_buffer){0};
}
