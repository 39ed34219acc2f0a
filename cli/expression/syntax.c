/** An expression's memory and errors. */
#include "expression/syntax.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 1024 };

struct wk_block {
    wk_block *older;
    alignas(max_align_t) char bytes[];
};

void *wk_pass_allocate(wk_pass *pass, size_t count, size_t size) {
    bool fits = count <= (PTRDIFF_MAX - sizeof(wk_block)) / size;
    wk_block *block = fits ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) {
        wk_raise(pass->c, WK_ENOMEM, "out of memory for the expression");
        return NULL;
    }
    block->older = pass->expression->blocks;
    pass->expression->blocks = block;
    return block->bytes;
}

char *wk_pass_copy(wk_pass *pass, const char *text, size_t length) {
    char *copy = wk_pass_allocate(pass, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void wk_expression_free(wk_expression *expression) {
    if (!expression) return;
    for (wk_block *block = expression->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    free(expression);
}

/** Counts characters, from 1. */
static size_t column_of(const char *text, size_t offset) {
    size_t column = 1;
    for (size_t i = 0; i < offset; i++) column += (text[i] & 0xc0) != 0x80;
    return column;
}

bool wk_fail_at(wk_pass *pass, size_t offset, wk_code code, const char *format, ...) {
    if (wk_status(pass->c)) return false;
    char message[MESSAGE_BYTES];
    int used = snprintf(message, sizeof message,
                        "column %zu: ", column_of(pass->expression->text, offset));
    va_list values;
    va_start(values, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, values);
    va_end(values);

    *pass->error_offset = offset;
    wk_raise(pass->c, code, message);
    return false;
}

bool wk_succeeded_at(wk_pass *pass, size_t offset) {
    wk_code code = wk_status(pass->c);
    if (code == WK_OK) return true;
    char cause[MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", wk_message(pass->c));
    wk_clear(pass->c);
    return wk_fail_at(pass, offset, code, "%s", cause);
}

const char *wk_describe(const wk_value *value) {
    switch (value->arg.kind) {
    case WK_KIND_NONE: return "None";
    case WK_KIND_BOOL: return "a bool";
    case WK_KIND_INT:
    case WK_KIND_UINT: return "an int";
    case WK_KIND_FLOAT: return "a float";
    case WK_KIND_COMPLEX: return "a complex number";
    case WK_KIND_TEXT: return "a string";
    case WK_KIND_TENSOR: return "a tensor";
    case WK_KIND_DTYPE: return "a dtype";
    case WK_KIND_DEVICE: return "a device";
    case WK_KIND_MEMORY_FORMAT: return "a memory format";
    case WK_KIND_LAYOUT: return "a layout";
    default: return "a sequence";
    }
}
