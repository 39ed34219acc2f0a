/** The values in a GGUF header, read one after another. While an error is pending, these functions
 *  read nothing and give 0 or NULL. */
#pragma once

#include "io/file.h"

/** The header does not give its own length, so it is read through a window that moves along. */
typedef struct {
    wk_ctx *c;
    wk_file *file;
    uint64_t at, window_start;
    wk_buffer window;
    wk_buffer text; // of the value that is being read
} wk_gguf_reader;

/** An unsigned number of `size` bytes. */
uint64_t wk_gguf_number(wk_gguf_reader *reader, size_t size);

// The texts that these give are UTF-8, and last as long as the file.

/** A key or a tensor's name. */
const char *wk_gguf_name(wk_gguf_reader *reader);

/** A type and a value of metadata: a string as it is, and anything else as JSON. `key` is for
 *  messages. */
const char *wk_gguf_value(wk_gguf_reader *reader, const char *key);
