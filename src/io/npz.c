/** The .npz codec, and the archive that it writes: stored, with each tensor's data aligned. */
#include "io/npz.h"

#include "io/elements.h"
#include "io/npy.h"

#include <string.h>

enum {
    VERSION = 45, // the first with zip64
    MADE_ON_UNIX = 3 << 8,
    HAS_UTF8_NAME = 1 << 11,
    FIRST_DATE = 1 << 5 | 1, // 1980-01-01, so that equal tensors make equal files
    FILE_MODE = 0100644,
    EXTRA_PADDING = 0xd935,
    CHECKSUM_OFFSET = 14, // in a local header
    LONGEST_NAME = 0xffff - (sizeof WK_NPY_SUFFIX - 1),
};

typedef struct {
    const char *name;
    uint64_t start, size;
    uint32_t checksum;
} member;

static void add_number(wk_ctx *c, wk_buffer *bytes, uint64_t number, size_t size) {
    uint64_t greatest = UINT64_MAX >> (64 - 8 * size);
    if (number > greatest) number = greatest;
    wk_buffer_add(c, bytes, &number, size);
}

static size_t name_size(const member *m) { return strlen(m->name) + strlen(WK_NPY_SUFFIX); }

/** The bytes of its extra field of 64-bit numbers. Only a record has the member's start. */
static size_t size_of_extra_64(const member *m, bool is_record) {
    size_t count = 2 * (m->size >= UINT32_MAX) + (is_record && m->start >= UINT32_MAX);
    return count ? 4 + 8 * count : 0;
}

/** What a local header and a record have in common, up to the size of the extra fields. */
static void add_facts(wk_ctx *c, wk_buffer *bytes, const member *m, size_t extra_size) {
    const uint64_t fields[][2] = {{VERSION, 2},      {HAS_UTF8_NAME, 2}, {0, 2},       {0, 2},
                                  {FIRST_DATE, 2},   {m->checksum, 4},   {m->size, 4}, {m->size, 4},
                                  {name_size(m), 2}, {extra_size, 2}};
    for (size_t i = 0; i < WK_COUNT_OF(fields); i++)
        add_number(c, bytes, fields[i][0], fields[i][1]);
}

static void add_name_and_extra_64(wk_ctx *c, wk_buffer *bytes, const member *m, bool is_record) {
    wk_buffer_add_text(c, bytes, m->name);
    wk_buffer_add_text(c, bytes, WK_NPY_SUFFIX);
    if (!size_of_extra_64(m, is_record)) return;
    add_number(c, bytes, WK_ZIP_EXTRA_64, 2);
    add_number(c, bytes, size_of_extra_64(m, is_record) - 4, 2);
    for (int i = 0; i < 2 && m->size >= UINT32_MAX; i++) add_number(c, bytes, m->size, 8);
    if (is_record && m->start >= UINT32_MAX) add_number(c, bytes, m->start, 8);
}

static void add_local_header(wk_ctx *c, wk_buffer *bytes, const member *m) {
    size_t extra_size = size_of_extra_64(m, false) + 6;
    size_t padding = -(m->start + WK_ZIP_LOCAL_SIZE + name_size(m) + extra_size) % WK_NPY_ALIGNMENT;
    wk_buffer_add_text(c, bytes, WK_ZIP_LOCAL);
    add_facts(c, bytes, m, extra_size + padding);
    add_name_and_extra_64(c, bytes, m, false);
    add_number(c, bytes, EXTRA_PADDING, 2);
    add_number(c, bytes, 2 + padding, 2);
    add_number(c, bytes, WK_NPY_ALIGNMENT, 2);
    while (padding--) add_number(c, bytes, 0, 1);
}

static void add_record(wk_ctx *c, wk_buffer *directory, const member *m) {
    wk_buffer_add_text(c, directory, WK_ZIP_RECORD);
    add_number(c, directory, MADE_ON_UNIX | VERSION, 2);
    add_facts(c, directory, m, size_of_extra_64(m, true));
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
        add_number(c, directory, 1, 4); // disk in all
    }
    wk_buffer_add_text(c, directory, WK_ZIP_END);
    add_number(c, directory, 0, 4); // the disks
    for (int i = 0; i < 4; i++) add_number(c, directory, numbers[i], i < 2 ? 2 : 4);
    add_number(c, directory, 0, 2); // no comment
}

static bool is_separator(char byte) { return byte == '/' || byte == '\\'; }

/** Whether unpacking it, here or on Windows, could write outside the folder. The suffix makes its
 *  last part harmless. */
static bool leaves_folder(const char *name) {
    if (is_separator(name[0])) return true;
    if (name[0] && name[1] == ':') name += 2; // a drive
    if (is_separator(name[0])) return true;
    for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
        if ((dots == name || is_separator(dots[-1])) && is_separator(dots[2])) return true;
    return false;
}

static bool check_name(wk_ctx *c, const wk_contents *contents, const char *name) {
    const char *fault = leaves_folder(name)          ? "must not be absolute or go through '..'"
                        : wk_zip_is_macos_fork(name) ? "would be passed over as one of macOS's own"
                                                     : NULL;
    return !fault || wk_refuse_to_save(c, contents, WK_EARGUMENT,
                                       "the name %s is a path in a zip archive, and %s; change "
                                       "it, or use .safetensors",
                                       wk_quote(name).chars, fault);
}

/** Each member has a header of its own, so this only checks. */
static bool make_header(wk_ctx *c, wk_contents *contents, WK_UNUSED wk_buffer *header) {
    if (contents->note_count)
        return wk_refuse_to_save(
            c, contents, WK_EARGUMENT,
            ".npz holds no metadata, and so no quantised matrix; use .safetensors");
    uint64_t directory_size = 0;
    for (size_t i = 0; i < contents->count; i++) {
        size_t length = strlen(contents->tensors[i].name);
        directory_size += WK_ZIP_RECORD_SIZE + length + 32; // with the suffix and 64-bit numbers
        if (length > LONGEST_NAME || directory_size > WK_ZIP_DIRECTORY_LIMIT)
            return wk_refuse_to_save(c, contents, WK_EVALUE,
                                     "a name may take %d bytes, and the directory of all %d",
                                     LONGEST_NAME, WK_ZIP_DIRECTORY_LIMIT);
        if (!check_name(c, contents, contents->tensors[i].name) ||
            !wk_npy_check_dtype(c, contents, contents->tensors[i].tensor))
            return false;
    }
    return true;
}

static void write_member(wk_ctx *c, wk_output *output, const wk_named_tensor *item,
                         wk_buffer *directory) {
    wk_buffer local = {0}, header = {0};
    wk_npy_add_header(c, &header, item->tensor);
    member m = {item->name, wk_output_size(output), header.size + wk_saved_bytes(item->tensor), 0};
    add_local_header(c, &local, &m);
    if (wk_ready(c) && wk_output_write(c, output, local.data, local.size)) {
        wk_output_sum_into(output, &m.checksum);
        if (wk_output_write(c, output, header.data, header.size) &&
            wk_write_elements(c, output, item->tensor))
            wk_output_amend(c, output, m.start + CHECKSUM_OFFSET, &m.checksum, sizeof m.checksum);
        wk_output_sum_into(output, NULL);
        add_record(c, directory, &m);
    }
    wk_buffer_free(c->allocator, &local);
    wk_buffer_free(c->allocator, &header);
}

static void write_members(wk_ctx *c, wk_output *output, const wk_contents *contents) {
    wk_buffer directory = {0};
    for (size_t i = 0; i < contents->count && wk_ready(c); i++)
        write_member(c, output, &contents->tensors[i], &directory);
    add_end(c, &directory, wk_output_size(output), contents->count);
    if (wk_ready(c)) wk_output_write(c, output, directory.data, directory.size);
    wk_buffer_free(c->allocator, &directory);
}

const wk_codec wk_npz_codec = {
    .name = "npz",
    .has_names = true,
    .read_header = wk_npz_read_header,
    .make_header = make_header,
    .write_data = write_members,
};
