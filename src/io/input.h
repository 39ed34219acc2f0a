/** A file that is open for reading, or bytes in memory, and their mapping. */
#pragma once

#include "base/context.h"
#include "base/platform_files.h"
#include "io/buffer.h"

/** It has its own reference count, so that a tensor keeps the pages mapped without keeping the
 *  file open. */
typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    char *pages;
    size_t size;
    bool is_allocated; // it is wick's own memory, and no file's
} wk_mapping;

typedef struct {
    int descriptor; // -1 if `memory` is read instead
    const char *memory;
    uint64_t base;       // where it starts in the file or the memory, if it is nested in another
    uint64_t size;       // when it was opened
    wk_file_stamp stamp; // when it was opened
    wk_mapping *mapping; // NULL where the system would not map it
    wk_text quoted_path;
} wk_input_file;

/** The deleter of a storage that lies in a mapping, which is the deleter's state. */
void wk_release_mapping(void *mapping);

/** Opens a regular file. Close it even if this fails. */
bool wk_input_open(wk_ctx *c, wk_input_file *input, const char *path);
void wk_input_close(wk_input_file *input);

/** An input that borrows its bytes, and has no mapping. */
wk_input_file wk_input_of_memory(const void *bytes, size_t size);

/** Makes `input` read from `size` new aligned bytes, which are also its mapping, and returns them
 *  for the caller to fill. What it held before is not closed. */
char *wk_input_allocate(wk_ctx *c, wk_input_file *input, size_t size);

/** Gives an input a mapping that may be written to without changing the file: a copy of the whole
 *  if `copies`, and otherwise copy-on-write pages, where the system allows them. */
bool wk_input_make_writable(wk_ctx *c, wk_input_file *input, bool copies);

/** For an input that has a mapping. */
WK_INLINE char *wk_input_mapped(const wk_input_file *input, uint64_t offset) {
    return input->mapping->pages + input->base + offset;
}

/** Reads exactly `size` bytes, through the descriptor: a mapping would fault where the file has
 *  been cut short. Other threads may run meanwhile, so `target` must be private. */
bool wk_input_read(wk_ctx *c, const wk_input_file *input, uint64_t offset, void *target,
                   size_t size);

/** Whether the file was written to since it was opened. Safe in a signal handler. */
bool wk_input_has_changed(const wk_input_file *input);

/** Fails if the file has changed, since its header may no longer describe its data. */
bool wk_input_check_unchanged(wk_ctx *c, const wk_input_file *input);

/** Sets WK_EFORMAT with "cannot read 'path': " before the reason, and returns false. */
WK_COLD WK_PRINTF(3, 4) bool wk_refuse(wk_ctx *c, const wk_input_file *input, const char *reason,
                                       ...);

/** A copy of `input` whose error messages also name a member. It needs no closing. */
wk_input_file wk_input_for_part(const wk_input_file *input, const char *name);

/** Fails unless `size` bytes from `offset` on lie within the first `whole`. `part` names them in
 * the message, as "header" does. */
bool wk_check_within(wk_ctx *c, const wk_input_file *input, uint64_t whole, const char *part,
                     uint64_t offset, uint64_t size);

WK_INLINE bool wk_input_holds(wk_ctx *c, const wk_input_file *input, const char *part,
                              uint64_t offset, uint64_t size) {
    return wk_check_within(c, input, input->size, part, offset, size);
}

bool wk_check_header_size(wk_ctx *c, const wk_input_file *input, uint64_t size, uint64_t limit);

/** Reads a header into `buffer`, with a zero after it, if it is all there and its `size` is within
 *  `limit`. Returns its start. */
char *wk_read_header(wk_ctx *c, const wk_input_file *input, wk_buffer *buffer, uint64_t offset,
                     uint64_t size, uint64_t limit);

/** An unsigned number of up to 8 bytes. */
WK_INLINE uint64_t wk_little_endian(const unsigned char *bytes, size_t size) {
    uint64_t number = 0;
    while (size--) number = number << 8 | bytes[size];
    return number;
}
