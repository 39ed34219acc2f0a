/** Reading a model's folder, and small helpers. Whatever goes wrong becomes the context's error. */
#pragma once

#include <jansson.h>
#include <wick/wick.h>

/** Sets the error, unless one is pending, and returns false. */
__attribute__((format(printf, 2, 3))) bool fail(wk_ctx *c, const char *format, ...);

/** calloc, which sets the context's error if it fails. */
void *allocate(wk_ctx *c, size_t count, size_t size);

/** A whole file, followed by a zero, for the caller to free. */
char *read_file(wk_ctx *c, const char *path, size_t *length);

typedef struct {
    char chars[4096];
} file_path;

file_path path_in(wk_ctx *c, const char *folder, const char *name);

json_t *read_json(wk_ctx *c, const char *folder, const char *name);

/** Whether the object has that text under the key. */
bool says(const json_t *object, const char *key, const char *text);

/** Whether it has anything under the key but null, false or "". */
bool has(const json_t *object, const char *key);

static inline int64_t min_of(int64_t a, int64_t b) { return a < b ? a : b; }

/** A monotonic clock. */
double seconds(void);
