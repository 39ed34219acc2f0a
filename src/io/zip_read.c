/** Reading a zip archive's central directory and local headers. */
#include "io/zip.h"

#include <string.h>

enum {
    MAX_COMMENT = 0xffff,
    STORED = 0,
    DEFLATED = 8,
    IS_ENCRYPTED = 1,
    MAX_DEFLATE_RATIO = 1032, // deflate can encode 258 bytes in two bits
};

typedef struct {
    uint64_t start, size;
    uint16_t count; // of its records; some writers keep only these bits
} directory_location;

static bool has_signature(const unsigned char *bytes, const char *signature) {
    return memcmp(bytes, signature, 4) == 0;
}

static bool refuse_directory(wk_ctx *c, const wk_input_file *input) {
    return wk_refuse(c, input, "its zip directory is damaged");
}

static bool read_end_64(wk_ctx *c, const wk_input_file *input, const unsigned char *locator,
                        directory_location *directory) {
    unsigned char end[WK_ZIP_END_64_SIZE];
    uint64_t start = wk_little_endian(locator + 8, 8);
    if (!wk_input_holds(c, input, "zip directory", start, sizeof end) ||
        !wk_input_read(c, input, start, end, sizeof end))
        return false;
    *directory = (directory_location){wk_little_endian(end + 48, 8), wk_little_endian(end + 40, 8),
                                      (uint16_t)wk_little_endian(end + 32, 2)};
    return has_signature(end, WK_ZIP_END_64) || refuse_directory(c, input);
}

/** Whether the end record at `position` follows what it points to. That of an archive which is
 *  stored within this one does not, and is found when this one's own has been cut off. */
static bool is_in_place(const unsigned char *end, uint64_t position, bool has_locator) {
    if (!has_locator)
        return wk_little_endian(end + 16, 4) + wk_little_endian(end + 12, 4) == position;
    return wk_little_endian(end - WK_ZIP_LOCATOR_64_SIZE + 8, 8) ==
           position - WK_ZIP_LOCATOR_64_SIZE - WK_ZIP_END_64_SIZE;
}

/** `tail` is the file's last bytes. A comment may follow the end record. */
static bool find_directory(wk_ctx *c, const wk_input_file *input, const unsigned char *tail,
                           size_t size, directory_location *directory) {
    for (size_t after = WK_ZIP_END_SIZE; after <= size; after++) {
        const unsigned char *end = tail + size - after;
        if (!has_signature(end, WK_ZIP_END) ||
            wk_little_endian(end + 20, 2) > after - WK_ZIP_END_SIZE)
            continue;
        const bool has_locator = size - after >= WK_ZIP_LOCATOR_64_SIZE &&
                                 has_signature(end - WK_ZIP_LOCATOR_64_SIZE, WK_ZIP_LOCATOR_64);
        const bool is_last = wk_little_endian(end + 20, 2) == after - WK_ZIP_END_SIZE;
        if (!is_last && !is_in_place(end, input->size - after, has_locator)) continue;
        if (has_locator) return read_end_64(c, input, end - WK_ZIP_LOCATOR_64_SIZE, directory);
        if (wk_little_endian(end + 4, 4))
            return wk_refuse(c, input, "it is one part of a zip archive that was split");
        *directory =
            (directory_location){wk_little_endian(end + 16, 4), wk_little_endian(end + 12, 4),
                                 (uint16_t)wk_little_endian(end + 10, 2)};
        return true;
    }
    return wk_refuse(c, input,
                     "it is a truncated zip archive: the directory at its end is missing");
}

static bool locate_directory(wk_ctx *c, const wk_input_file *input, directory_location *directory) {
    size_t size = WK_ZIP_LOCATOR_64_SIZE + WK_ZIP_END_SIZE + MAX_COMMENT;
    if (size > input->size) size = input->size;
    unsigned char *tail = wk_allocate(c, size);
    if (!tail) return false;
    bool found = wk_input_read(c, input, input->size - size, tail, size) &&
                 find_directory(c, input, tail, size, directory);
    wk_free(c->allocator, tail, size);
    return found;
}

/** The zip64 extra field holds, in this order, only the numbers that did not fit in 32 bits. */
static void read_extras(wk_zip_record *r, const unsigned char *at, const unsigned char *end) {
    while (end - at >= 4 && wk_little_endian(at, 2) != WK_ZIP_EXTRA_64) {
        ptrdiff_t size = 4 + (ptrdiff_t)wk_little_endian(at + 2, 2);
        at = size < end - at ? at + size : end;
    }
    uint64_t *const numbers[] = {&r->member.size, &r->member.compressed_size, &r->header_start};
    for (size_t i = 0; i < WK_COUNT_OF(numbers); i++) {
        if (*numbers[i] != UINT32_MAX || end - at < 4 + 8) continue;
        *numbers[i] = wk_little_endian(at + 4, 8);
        at += 8;
    }
}

/** Returns the record's size, or 0 if it is damaged. The name is moved back by a byte, to make room
 *  for a terminating zero. */
static size_t read_record(unsigned char *at, size_t available, wk_zip_record *r) {
    if (available < WK_ZIP_RECORD_SIZE || !has_signature(at, WK_ZIP_RECORD)) return 0;
    size_t name_size = wk_little_endian(at + 28, 2), extra_size = wk_little_endian(at + 30, 2);
    size_t size = WK_ZIP_RECORD_SIZE + name_size + extra_size + wk_little_endian(at + 32, 2);
    if (size > available) return 0;
    *r = (wk_zip_record){.flags = wk_little_endian(at + 8, 2),
                         .method = wk_little_endian(at + 10, 2),
                         .header_start = wk_little_endian(at + 42, 4),
                         .member = {.checksum = (uint32_t)wk_little_endian(at + 16, 4),
                                    .compressed_size = wk_little_endian(at + 20, 4),
                                    .size = wk_little_endian(at + 24, 4),
                                    .has_checksum = true}};
    r->member.is_deflated = r->method == DEFLATED;
    unsigned char *name = at + WK_ZIP_RECORD_SIZE;
    read_extras(r, name + name_size, name + name_size + extra_size);
    r->name = memmove(name - 1, name, name_size);
    r->name[name_size] = '\0';
    return size;
}

const char *wk_zip_base_name(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

bool wk_zip_is_macos_fork(const char *name) {
    return !strncmp(name, "__MACOSX/", 9) && !strncmp(wk_zip_base_name(name), "._", 2);
}

/** No checksum covers a name, but the member's local header repeats it. */
static bool check_name(wk_ctx *c, const wk_input_file *input, const char *name, uint64_t start,
                       size_t size) {
    char piece[256];
    bool is_same = size == strlen(name);
    for (size_t done = 0; is_same && done < size; done += sizeof piece) {
        size_t count = size - done < sizeof piece ? size - done : sizeof piece;
        if (!wk_input_read(c, input, start + done, piece, count)) return false;
        is_same = memcmp(piece, name + done, count) == 0;
    }
    return is_same || wk_refuse(c, input, "it is damaged: its own header gives it another name");
}

bool wk_zip_locate_member(wk_ctx *c, const wk_input_file *input, wk_zip_record *r) {
    if (r->flags & IS_ENCRYPTED) return wk_refuse(c, input, "it is encrypted");
    if (r->method != STORED && r->method != DEFLATED)
        return wk_refuse(c, input,
                         "it is compressed by zip's method %d, and wick reads only deflate",
                         (int)r->method);
    unsigned char header[WK_ZIP_LOCAL_SIZE];
    if (!wk_input_holds(c, input, "zip header", r->header_start, sizeof header) ||
        !wk_input_read(c, input, r->header_start, header, sizeof header))
        return false;
    wk_zip_member *member = &r->member;
    member->start = r->header_start + sizeof header + wk_little_endian(header + 26, 2) +
                    wk_little_endian(header + 28, 2);
    bool is_possible = member->is_deflated
                           ? member->size / MAX_DEFLATE_RATIO <= member->compressed_size
                           : member->size == member->compressed_size;
    if (!has_signature(header, WK_ZIP_LOCAL) || !is_possible) return refuse_directory(c, input);
    return wk_input_holds(c, input, "data", member->start, member->compressed_size) &&
           check_name(c, input, r->name, r->header_start + sizeof header,
                      wk_little_endian(header + 26, 2));
}

bool wk_zip_read_directory(wk_ctx *c, const wk_input_file *input, wk_buffer *buffer,
                           bool (*visit)(wk_ctx *c, void *state, wk_zip_record *record),
                           void *state, bool *is_empty) {
    directory_location directory = {0};
    if (!locate_directory(c, input, &directory)) return false;
    char *records =
        wk_read_header(c, input, buffer, directory.start, directory.size, WK_ZIP_DIRECTORY_LIMIT);
    if (!records) return false;

    // The members must fit in the file side by side. Overlapping ones make a zip bomb.
    uint64_t unclaimed = input->size;
    uint16_t count = 0;
    for (size_t at = 0, size; at < directory.size; at += size, count++) {
        wk_zip_record r;
        size = read_record((unsigned char *)records + at, directory.size - at, &r);
        if (!size || __builtin_sub_overflow(unclaimed, r.member.compressed_size, &unclaimed))
            return refuse_directory(c, input);
        const bool is_folder = !*wk_zip_base_name(r.name) && !r.member.size;
        if (!is_folder && !wk_zip_is_macos_fork(r.name) && !visit(c, state, &r)) return false;
    }
    // A damaged length can hide the records after it. All ones stands for too many to count.
    if (count != directory.count && directory.count != UINT16_MAX)
        return refuse_directory(c, input);
    *is_empty = !directory.size;
    return true;
}
