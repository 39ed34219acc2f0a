/** Files that cmake/embed.cmake has compiled into the library. */
#pragma once

#include <stddef.h>

/** A table of these ends with one whose name is NULL. */
typedef struct {
    const char *name;
    const unsigned char *stored; // as a gzip file, if the build has zlib
    size_t stored_size, size;
} wk_embedded_file;

/** The file's `size` bytes and then a zero, for the caller to free(). NULL if memory is short. */
void *wk_read_embedded(const wk_embedded_file *file);
