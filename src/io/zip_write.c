/** Writing a zip archive of stored members, whose data is aligned so that it can be mapped. */
#include "io/zip.h"

#include <string.h>

enum {
    VERSION = 45, // the first with zip64
    MADE_ON_UNIX = 3 << 8,
    HAS_UTF8_NAME = 1 << 11,
    FIRST_DATE = 1 << 5 | 1, // 1980-01-01, so that equal tensors make equal files
    FILE_MODE = 0100644,
    EXTRA_PADDING = 0xd935, // the tag of Android's extra field for alignment
    CHECKSUM_OFFSET = 14,   // in a local header
};

typedef wk_zip_new_member member;

/** Little-endian. A number that is too large for `size` bytes is written as all ones. */
static void add_number(wk_ctx *c, wk_buffer *bytes, uint64_t number, size_t size) {
    uint64_t max = UINT64_MAX >> (64 - 8 * size);
    if (number > max) number = max;
    wk_buffer_add(c, bytes, &number, size);
}

/** The size of the zip64 extra field. A directory record holds the member's start; a local header
 *  does not. */
static size_t size_of_extra_64(const member *m, bool is_record) {
    size_t count = 2 * (m->size >= UINT32_MAX) + (is_record && m->start >= UINT32_MAX);
    return count ? 4 + 8 * count : 0;
}

/** The fields that a local header and a directory record share. */
static void add_common_fields(wk_ctx *c, wk_buffer *bytes, const member *m, size_t extra_size) {
    const uint64_t fields[][2] = {{VERSION, 2},   {HAS_UTF8_NAME, 2}, {0, 2},
                                  {0, 2},         {FIRST_DATE, 2},    {m->checksum, 4},
                                  {m->size, 4},   {m->size, 4},       {strlen(m->name), 2},
                                  {extra_size, 2}};
    for (size_t i = 0; i < WK_COUNT_OF(fields); i++)
        add_number(c, bytes, fields[i][0], fields[i][1]);
}

static void add_name_and_extra_64(wk_ctx *c, wk_buffer *bytes, const member *m, bool is_record) {
    wk_buffer_add_text(c, bytes, m->name);
    if (!size_of_extra_64(m, is_record)) return;
    add_number(c, bytes, WK_ZIP_EXTRA_64, 2);
    add_number(c, bytes, size_of_extra_64(m, is_record) - 4, 2);
    for (int i = 0; i < 2 && m->size >= UINT32_MAX; i++) add_number(c, bytes, m->size, 8);
    if (is_record && m->start >= UINT32_MAX) add_number(c, bytes, m->start, 8);
}

static void add_local_header(wk_ctx *c, wk_buffer *bytes, const member *m, size_t alignment) {
    size_t extra_size = size_of_extra_64(m, false) + 6;
    size_t padding = -(m->start + WK_ZIP_LOCAL_SIZE + strlen(m->name) + extra_size) % alignment;
    wk_buffer_add_text(c, bytes, WK_ZIP_LOCAL);
    add_common_fields(c, bytes, m, extra_size + padding);
    add_name_and_extra_64(c, bytes, m, false);
    add_number(c, bytes, EXTRA_PADDING, 2);
    add_number(c, bytes, 2 + padding, 2);
    add_number(c, bytes, alignment, 2);
    while (padding--) add_number(c, bytes, 0, 1);
}

static void add_record(wk_ctx *c, wk_buffer *directory, const member *m) {
    wk_buffer_add_text(c, directory, WK_ZIP_RECORD);
    add_number(c, directory, MADE_ON_UNIX | VERSION, 2);
    add_common_fields(c, directory, m, size_of_extra_64(m, true));
    add_number(c, directory, 0, 6); // no comment, the first disk, and not text
    add_number(c, directory, (uint64_t)FILE_MODE << 16, 4);
    add_number(c, directory, m->start, 4);
    add_name_and_extra_64(c, directory, m, true);
}

static void add_end(wk_ctx *c, wk_buffer *directory, uint64_t start, uint64_t count) {
    const uint64_t size = directory->size, numbers[] = {count, count, size, start};
    if (count >= UINT16_MAX || start >= UINT32_MAX) {
        wk_buffer_add_text(c, directory, WK_ZIP_END_64);
        add_number(c, directory, WK_ZIP_END_64_SIZE - 12, 8);
        add_number(c, directory, MADE_ON_UNIX | VERSION, 2);
        add_number(c, directory, VERSION, 2);
        add_number(c, directory, 0, 8); // the disks
        for (int i = 0; i < 4; i++) add_number(c, directory, numbers[i], 8);
        wk_buffer_add_text(c, directory, WK_ZIP_LOCATOR_64);
        add_number(c, directory, 0, 4);
        add_number(c, directory, start + size, 8);
        add_number(c, directory, 1, 4); // the number of disks
    }
    wk_buffer_add_text(c, directory, WK_ZIP_END);
    add_number(c, directory, 0, 4); // the disks
    for (int i = 0; i < 4; i++) add_number(c, directory, numbers[i], i < 2 ? 2 : 4);
    add_number(c, directory, 0, 2); // no comment
}

static bool is_separator(char byte) { return byte == '/' || byte == '\\'; }

/** Whether unpacking a member of this name, on Unix or Windows, could write outside the target
 *  folder. A final ".." is harmless, since an extension follows it. */
static bool leaves_folder(const char *name) {
    if (is_separator(name[0])) return true;
    if (name[0] && name[1] == ':') name += 2; // a drive
    if (is_separator(name[0])) return true;
    for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
        if ((dots == name || is_separator(dots[-1])) && is_separator(dots[2])) return true;
    return false;
}

const char *wk_zip_name_fault(const char *name) {
    if (leaves_folder(name)) return "must not be absolute or go through '..'";
    return wk_zip_is_macos_fork(name) ? "would be passed over as one of macOS's own" : NULL;
}

bool wk_zip_begin_member(wk_ctx *c, wk_zip_writer *zip, const char *name, uint64_t size) {
    zip->current = (member){name, wk_output_size(zip->output), size, 0};
    wk_buffer header = {0};
    add_local_header(c, &header, &zip->current, zip->alignment);
    if (wk_ready(c) && wk_output_write(c, zip->output, header.data, header.size))
        wk_output_checksum_into(zip->output, &zip->current.checksum);
    wk_buffer_free(c->allocator, &header);
    return wk_ready(c);
}

void wk_zip_end_member(wk_ctx *c, wk_zip_writer *zip) {
    const member *m = &zip->current;
    wk_output_checksum_into(zip->output, NULL);
    if (!wk_ready(c)) return;
    wk_output_overwrite(c, zip->output, m->start + CHECKSUM_OFFSET, &m->checksum,
                        sizeof m->checksum);
    add_record(c, &zip->directory, m);
    zip->count++;
}

void wk_zip_add_member(wk_ctx *c, wk_zip_writer *zip, const char *name, const void *bytes,
                       size_t size) {
    if (!wk_ready(c) || !wk_zip_begin_member(c, zip, name, size)) return;
    wk_output_write(c, zip->output, bytes, size);
    wk_zip_end_member(c, zip);
}

void wk_zip_add_text(wk_ctx *c, wk_zip_writer *zip, const char *name, const char *text) {
    wk_zip_add_member(c, zip, name, text, strlen(text));
}

void wk_zip_finish(wk_ctx *c, wk_zip_writer *zip) {
    add_end(c, &zip->directory, wk_output_size(zip->output), zip->count);
    if (wk_ready(c)) wk_output_write(c, zip->output, zip->directory.data, zip->directory.size);
    wk_buffer_free(c->allocator, &zip->directory);
}
