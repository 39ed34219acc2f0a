/** Zip archives. Each member is a local header followed by its data. After the members comes the
 *  central directory, with a record for each, and then an end record that locates the directory. A
 *  number too large for its field is all ones there, and is given in 64 bits elsewhere (zip64). */
#pragma once

#include "io/file.h"
#include "io/output.h"

// The signatures that each structure starts with.
#define WK_ZIP_LOCAL "PK\3\4"
#define WK_ZIP_RECORD "PK\1\2"
#define WK_ZIP_END "PK\5\6"
#define WK_ZIP_END_64 "PK\6\6"
#define WK_ZIP_LOCATOR_64 "PK\6\7"

enum {
    // The size in bytes of each structure's fixed part.
    WK_ZIP_LOCAL_SIZE = 30,
    WK_ZIP_RECORD_SIZE = 46,
    WK_ZIP_END_SIZE = 22,
    WK_ZIP_END_64_SIZE = 56,
    WK_ZIP_LOCATOR_64_SIZE = 20,

    WK_ZIP_EXTRA_64 = 1, // the tag of the extra field that holds 64-bit numbers
    WK_ZIP_MAX_NAME = 0xffff,
    WK_ZIP_DIRECTORY_LIMIT = 100 * 1000 * 1000, // bytes; the directory is read into memory whole
};

/** Whether the name is that of the resource fork which macOS adds to an archive for each file. */
bool wk_zip_is_macos_fork(const char *name);

/** What follows the last slash of a member's name. */
const char *wk_zip_base_name(const char *name);

// Reading (zip_read.c)

/** A record of the central directory. */
typedef struct {
    char *name; // points into the directory's buffer
    uint64_t flags, method, header_start;
    wk_zip_member member; // its start is unknown until wk_zip_locate_member
} wk_zip_record;

/** Reads the directory into `buffer` and calls `visit` for each member, except folders and
 *  macOS's resource forks. Sets `is_empty` to whether the archive has no members at all. */
bool wk_zip_read_directory(wk_ctx *c, const wk_input_file *input, wk_buffer *buffer,
                           bool (*visit)(wk_ctx *c, void *state, wk_zip_record *record),
                           void *state, bool *is_empty);

/** Checks a member's local header against its record, and finds where its data starts. */
bool wk_zip_locate_member(wk_ctx *c, const wk_input_file *input, wk_zip_record *r);

// Writing (zip_write.c)

/** A member that is being written. It is stored without compression. */
typedef struct {
    const char *name;
    uint64_t start, size;
    uint32_t checksum;
} wk_zip_new_member;

/** Set `output` and `alignment`, and leave the rest zero. */
typedef struct {
    wk_output_file *output;
    size_t alignment; // of each member's data in the file
    wk_zip_new_member current;
    wk_buffer directory;
    uint64_t count;
} wk_zip_writer;

/** Why a name, with an extension added to it, must not be given to a member; NULL if it may be. */
const char *wk_zip_name_fault(const char *name);

/** Writes a local header. The caller then writes exactly `size` bytes to the output and calls
 *  wk_zip_end_member, until when `name` must last. */
bool wk_zip_begin_member(wk_ctx *c, wk_zip_writer *zip, const char *name, uint64_t size);
void wk_zip_end_member(wk_ctx *c, wk_zip_writer *zip);

/** These write a whole member, and do nothing while an error is pending. */
void wk_zip_add_member(wk_ctx *c, wk_zip_writer *zip, const char *name, const void *bytes,
                       size_t size);
void wk_zip_add_text(wk_ctx *c, wk_zip_writer *zip, const char *name, const char *text);

/** Writes the directory unless an error is pending, and frees the writer's memory in any case. */
void wk_zip_finish(wk_ctx *c, wk_zip_writer *zip);
