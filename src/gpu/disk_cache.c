#include "gpu/disk_cache.h"

#include "base/compiler.h"
#include "base/file_io.h"
#include "base/platform_files.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 4096, MAX_ENTRY_BYTES = 256 << 20 };

uint64_t wk_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *next = bytes;
    for (size_t i = 0; i < size; i++) {
        hash = (hash + next[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

/** An entry holds its key with the final zero, its contents, and then this checksum of both. */
static uint64_t checksum_of(const char *key, const void *contents, size_t size) {
    return wk_hash_bytes(wk_hash_bytes(0, key, strlen(key) + 1), contents, size);
}

static bool find_path(char *path, const char *key) {
    const char *folder = getenv("WICK_CACHE_DIR"), *subfolder = "";
    if (!folder) {
        folder = getenv("XDG_CACHE_HOME");
        subfolder = "/wick";
        if (!folder || folder[0] != '/') {
            folder = getenv("HOME");
            subfolder = "/.cache/wick";
        }
    }
    return folder && folder[0] &&
           snprintf(path, PATH_BYTES, "%s%s/%016" PRIx64, folder, subfolder,
                    wk_hash_bytes(0, key, strlen(key))) < PATH_BYTES;
}

/** An entry holds code that will run, so a file of another user's is not read. */
static char *read_own_file(const char *path, size_t *size) {
    int descriptor;
    wk_file_stamp stamp;
    char *bytes = NULL;
    if (!wk_open_regular_file(path, &descriptor) && wk_is_own_file(descriptor) &&
        wk_stamp_file(descriptor, &stamp) && stamp.size > 0 && stamp.size <= MAX_ENTRY_BYTES) {
        *size = (size_t)stamp.size;
        bytes = malloc(*size);
        if (bytes && wk_read_at(descriptor, 0, bytes, *size)) {
            free(bytes);
            bytes = NULL;
        }
    }
    wk_close_file(descriptor);
    return bytes;
}

void *wk_disk_cache_load(const char *key, size_t *size) {
    char path[PATH_BYTES];
    size_t whole = 0, key_bytes = strlen(key) + 1;
    uint64_t checksum;
    char *entry = find_path(path, key) ? read_own_file(path, &whole) : NULL;
    if (entry && whole >= key_bytes + sizeof checksum && !memcmp(entry, key, key_bytes)) {
        *size = whole - key_bytes - sizeof checksum;
        memcpy(&checksum, entry + whole - sizeof checksum, sizeof checksum);
        if (checksum == checksum_of(key, entry + key_bytes, *size))
            return memmove(entry, entry + key_bytes, *size);
    }
    free(entry);
    return NULL;
}

void wk_disk_cache_store(const char *key, const void *contents, size_t size) {
    char path[PATH_BYTES];
    if (size > MAX_ENTRY_BYTES || !find_path(path, key)) return;
    const uint64_t checksum = checksum_of(key, contents, size);
    const wk_file_piece pieces[] = {
        {key, strlen(key) + 1}, {contents, size}, {&checksum, sizeof checksum}};
    wk_write_private_file(path, pieces, WK_COUNT_OF(pieces));
}
