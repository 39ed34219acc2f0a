#include "input.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_MEBIBYTES = 256 };

bool fail(wk_ctx *c, const char *format, ...) {
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    wk_raise(c, WK_EVALUE, message);
    return false;
}

void *allocate(wk_ctx *c, size_t count, size_t size) {
    void *block = wk_status(c) ? NULL : calloc(count ? count : 1, size);
    if (!block) wk_raise(c, WK_ENOMEM, "out of memory");
    return block;
}

char *read_file(wk_ctx *c, const char *path, size_t *length) {
    FILE *file = wk_status(c) ? NULL : fopen(path, "rb");
    char *text = NULL;
    *length = 0;
    for (size_t room = 1 << 16; file && !ferror(file) && !feof(file); room *= 2) {
        char *larger = room >> 20 <= MAX_MEBIBYTES ? realloc(text, room + 1) : NULL;
        if (!larger) {
            fail(c, "cannot read %s: it has %d MiB or more, or memory ran out", path,
                 MAX_MEBIBYTES);
            break;
        }
        text = larger;
        *length += fread(text + *length, 1, room - *length, file);
        text[*length] = '\0';
    }
    if (!file || ferror(file)) fail(c, "cannot read %s: %s", path, strerror(errno));
    if (file) fclose(file);
    if (!wk_status(c)) return text;
    free(text);
    return NULL;
}

file_path path_in(wk_ctx *c, const char *folder, const char *name) {
    file_path path;
    if (snprintf(path.chars, sizeof path.chars, "%s/%s", folder, name) >= (int)sizeof path.chars)
        fail(c, "the folder's path is too long");
    return path;
}

json_t *read_json(wk_ctx *c, const char *folder, const char *name) {
    file_path path = path_in(c, folder, name);
    size_t length;
    char *text = read_file(c, path.chars, &length);
    if (!text) return NULL;
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; // which some editors put first
    json_error_t error;
    json_t *value = json_loadb(text + mark, length - mark, 0, &error);
    if (!value) fail(c, "%s, line %d: %s", path.chars, error.line, error.text);
    free(text);
    return value;
}

bool says(const json_t *object, const char *key, const char *text) {
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

bool has(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value) && !says(object, key, "");
}

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
