/** A .pt2 archive in memory, around a graph's JSON. It has the float32 parameter "w", which is
 *  [2, 3], and the buffer "total", which is [0, 0]. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *bytes; // from malloc
    size_t size;
} archive_bytes;

static inline void put_bytes(archive_bytes *to, const void *bytes, size_t size) {
    to->bytes = realloc(to->bytes, to->size + size + 1);
    if (!to->bytes) abort();
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static inline void put_number(archive_bytes *to, uint64_t number, size_t size) {
    for (; size; size--, number >>= 8) put_bytes(to, &(uint8_t){(uint8_t)number}, 1);
}

/** What a local header and a directory's record have in common. A checksum of 0 is not checked. */
static inline void put_description(archive_bytes *to, const char *name, size_t size) {
    put_number(to, 20, 2); // the version needed
    put_number(to, 0, 12); // flags, method, time, date and checksum
    put_number(to, size, 4);
    put_number(to, size, 4);
    put_number(to, strlen(name), 4);
}

static inline void put_member(archive_bytes *to, archive_bytes *directory, const char *name,
                              const void *content, size_t size) {
    put_bytes(directory, "PK\1\2\0\0", 6);
    put_description(directory, name, size);
    put_number(directory, 0, 10); // the comment's length, the disk and the attributes
    put_number(directory, to->size, 4);
    put_bytes(directory, name, strlen(name));
    put_bytes(to, "PK\3\4", 4);
    put_description(to, name, size);
    put_bytes(to, name, strlen(name));
    put_bytes(to, content, size);
}

static inline archive_bytes end_archive(archive_bytes archive, archive_bytes directory,
                                        size_t members) {
    const size_t start = archive.size;
    put_bytes(&archive, directory.bytes, directory.size);
    put_bytes(&archive, "PK\5\6\0\0\0\0", 8);
    put_number(&archive, members, 2);
    put_number(&archive, members, 2);
    put_number(&archive, directory.size, 4);
    put_number(&archive, start, 4);
    put_number(&archive, 0, 2);
    free(directory.bytes);
    return archive;
}

#define WEIGHT_CONFIG(file, is_parameter)                                                        \
    "{\"path_name\": \"" file "\", \"is_param\": " is_parameter ", \"use_pickle\": false, "      \
    "\"tensor_meta\": {\"dtype\": 7, \"sizes\": [{\"as_int\": 2}], \"strides\": [{\"as_int\": "  \
    "1}], \"storage_offset\": {\"as_int\": 0}, \"layout\": 7, \"device\": {\"type\": \"cpu\"}, " \
    "\"requires_grad\": " is_parameter "}}"

static inline archive_bytes archive_around(const void *graph, size_t size) {
    static const char *const TEXTS[][2] = {
        {"m/archive_format", "pt2"},
        {"m/archive_version", "0"},
        {"m/data/constants/model_constants_config.json", "{\"config\": {}}"},
        {"m/data/weights/model_weights_config.json",
         "{\"config\": {\"w\": " WEIGHT_CONFIG("w", "true") ", \"total\": " WEIGHT_CONFIG(
             "total", "false") "}}"},
    };
    const size_t text_count = sizeof TEXTS / sizeof *TEXTS;
    archive_bytes archive = {0}, directory = {0};
    for (size_t i = 0; i < text_count; i++)
        put_member(&archive, &directory, TEXTS[i][0], TEXTS[i][1], strlen(TEXTS[i][1]));
    put_member(&archive, &directory, "m/data/weights/w", (float[]){2, 3}, 2 * sizeof(float));
    put_member(&archive, &directory, "m/data/weights/total", (float[]){0, 0}, 2 * sizeof(float));
    put_member(&archive, &directory, "m/models/model.json", graph, size);

    return end_archive(archive, directory, text_count + 3);
}
