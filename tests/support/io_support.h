/** A temporary working folder for a group of tests, and files in it. */
#pragma once

#include "support.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char test_folder[4096];

static inline int enter_test_folder(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    snprintf(test_folder, sizeof test_folder, "%s/wick-test-%ld", parent, (long)getpid());
    return mkdir(test_folder, 0700) || chdir(test_folder);
}

/** Removes what is in the working folder, hidden or not, and counts it. */
static inline int empty_folder(void) {
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *item; (item = readdir(folder));)
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            count += remove(item->d_name) == 0;
    closedir(folder);
    return count;
}

static inline int leave_test_folder(void **state) {
    (void)state;
    empty_folder();
    return chdir("/") || rmdir(test_folder);
}

typedef struct {
    char bytes[1024];
    size_t size;
} content;

static inline void append(content *file, const void *bytes, size_t size) {
    assert_true(size <= sizeof file->bytes - file->size);
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

static inline content content_of(const void *bytes, size_t size) {
    content file = {.size = 0};
    append(&file, bytes, size);
    return file;
}

/** No padding is added, so the header's length decides whether the data is aligned. */
static inline content npy_of(const char *header, const void *data, size_t size) {
    content file = content_of("\x93NUMPY\1\0", 8);
    append(&file, &(uint16_t){(uint16_t)strlen(header)}, 2);
    append(&file, header, strlen(header));
    append(&file, data, size);
    return file;
}

/** Apostrophes in the header stand for double quotes. */
static inline content safetensors_of(const char *header, const void *data, size_t size) {
    content file = content_of(&(uint64_t){strlen(header)}, 8);
    for (; *header; header++) append(&file, *header == '\'' ? "\"" : header, 1);
    append(&file, data, size);
    return file;
}

/** Makes a new file, so that tensors mapped from an old one are safe. Returns the path. */
static inline const char *write_file(const char *path, content file) {
    remove(path);
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(file.bytes, 1, file.size, stream), file.size);
    assert_int_equal(fclose(stream), 0);
    return path;
}

static inline content read_file(const char *path) {
    content file;
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    file.size = fread(file.bytes, 1, sizeof file.bytes, stream);
    fclose(stream);
    return file;
}

/** Compares the elements, in row-major order, with `size` bytes of the tensor's dtype. */
static inline void assert_holds(wk_ctx *c, wk_tensor *tensor, const void *expected, size_t size) {
    assert_ok(c);
    assert_int_equal((size_t)wk_numel(tensor) * wk_dtype_size(wk_dtype_of(tensor)), size);
    char *found = malloc(size + 1);
    assert_true(wk_read(c, tensor, wk_dtype_of(tensor), found, size));
    assert_memory_equal(found, expected, size);
    free(found);
}
