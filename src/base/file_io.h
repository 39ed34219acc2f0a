/** Opening, reading, writing and mapping files. The functions that return an int give 0, a value of
 *  errno, or one of the negative codes below. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WK_FILE_NOT_REGULAR = -1, // the path names a pipe or a device
    WK_FILE_ENDED_EARLY = -2,
};

/** Opens a regular file for reading. Close `*descriptor` even if this fails. */
int wk_open_regular_file(const char *path, int *descriptor);

/** Does nothing with a negative descriptor. */
void wk_close_file(int descriptor);

/** Whether the file belongs to the user that this process runs as. */
bool wk_is_own_file(int descriptor);

/** Whether both paths lead to a file, and to the same one. */
bool wk_name_one_file(const char *path, const char *other);

// Each transfers all `size` bytes, or fails.
int wk_read_at(int descriptor, uint64_t offset, void *target, size_t size);
int wk_write_at(int descriptor, uint64_t offset, const void *bytes, size_t size);
int wk_write_all(int descriptor, const void *bytes, size_t size);

/** Maps the first `size` bytes, read-only or copy-on-write. NULL on failure. */
void *wk_map_file(int descriptor, size_t size, bool is_writable);
void wk_unmap_file(void *pages, size_t size);

/** Takes the whole pages of a part of such a mapping out of resident memory. They are read from the
 *  file again if they are used, so anything that was written to them is lost. */
void wk_evict_mapped(void *start, size_t size);

typedef struct {
    const void *bytes;
    size_t size;
} wk_file_piece;

/** Replaces the file at `path` atomically with the pieces joined. The file, and any folders that
 *  have to be made for it, are private to the user. Nothing is flushed to the disk, so this suits a
 *  cache; user data goes through base/temporary.h. */
bool wk_write_private_file(const char *path, const wk_file_piece *pieces, size_t count);
