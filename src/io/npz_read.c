/** Reading a zip archive's directory, and the header of each .npy file in it. */
#include "base/utf8.h"
#include "io/npy.h"
#include "io/npz.h"

#include <string.h>

enum {
    LONGEST_COMMENT = 0xffff,
    STORED = 0,
    DEFLATED = 8,
    IS_ENCRYPTED = 1,
    GREATEST_INFLATION = 1032, // 258 bytes from two bits
};

typedef struct {
    uint64_t start, size;
    uint16_t count; // of its records; some writers keep only these bits
} span;

static bool is_marked(const unsigned char *bytes, const char *signature) {
    return memcmp(bytes, signature, 4) == 0;
}

static bool refuse_directory(wk_ctx *c, const wk_input *input) {
    return wk_refuse(c, input, "its zip directory is damaged");
}

static bool read_end_64(wk_ctx *c, const wk_input *input, const unsigned char *locator,
                        span *directory) {
    unsigned char end[WK_ZIP_END_64_SIZE];
    uint64_t start = wk_little_endian(locator + 8, 8);
    if (!wk_input_holds(c, input, "zip directory", start, sizeof end) ||
        !wk_input_read(c, input, start, end, sizeof end))
        return false;
    *directory = (span){wk_little_endian(end + 48, 8), wk_little_endian(end + 40, 8),
                        (uint16_t)wk_little_endian(end + 32, 2)};
    return is_marked(end, WK_ZIP_END_64) || refuse_directory(c, input);
}

/** `tail` is the file's last bytes. A comment may follow the end record. */
static bool find_directory(wk_ctx *c, const wk_input *input, const unsigned char *tail, size_t size,
                           span *directory) {
    for (size_t after = WK_ZIP_END_SIZE; after <= size; after++) {
        const unsigned char *end = tail + size - after;
        if (!is_marked(end, WK_ZIP_END) || wk_little_endian(end + 20, 2) > after - WK_ZIP_END_SIZE)
            continue;
        if (size - after >= WK_ZIP_LOCATOR_64_SIZE &&
            is_marked(end - WK_ZIP_LOCATOR_64_SIZE, WK_ZIP_LOCATOR_64))
            return read_end_64(c, input, end - WK_ZIP_LOCATOR_64_SIZE, directory);
        if (wk_little_endian(end + 4, 4))
            return wk_refuse(c, input, "it is one part of a zip archive that was split");
        *directory = (span){wk_little_endian(end + 16, 4), wk_little_endian(end + 12, 4),
                            (uint16_t)wk_little_endian(end + 10, 2)};
        return true;
    }
    return wk_refuse(c, input,
                     "it is a truncated zip archive: the directory at its end is missing");
}

static bool locate_directory(wk_ctx *c, const wk_input *input, span *directory) {
    size_t size = WK_ZIP_LOCATOR_64_SIZE + WK_ZIP_END_SIZE + LONGEST_COMMENT;
    if (size > input->size) size = input->size;
    unsigned char *tail = wk_allocate(c, size);
    if (!tail) return false;
    bool found = wk_input_read(c, input, input->size - size, tail, size) &&
                 find_directory(c, input, tail, size, directory);
    wk_free(c->allocator, tail, size);
    return found;
}

typedef struct {
    char *name;
    uint64_t flags, method, header_start;
    wk_member member;
} record;

/** The 64-bit numbers stand in this order, and only those that are needed. */
static void read_extras(record *r, const unsigned char *at, const unsigned char *end) {
    while (end - at >= 4 && wk_little_endian(at, 2) != WK_ZIP_EXTRA_64) {
        ptrdiff_t size = 4 + (ptrdiff_t)wk_little_endian(at + 2, 2);
        at = size < end - at ? at + size : end;
    }
    uint64_t *const numbers[] = {&r->member.size, &r->member.packed_size, &r->header_start};
    for (size_t i = 0; i < WK_COUNT_OF(numbers); i++) {
        if (*numbers[i] != UINT32_MAX || end - at < 4 + 8) continue;
        *numbers[i] = wk_little_endian(at + 4, 8);
        at += 8;
    }
}

/** Returns its size, or 0 if it is damaged. The name moves back a byte, to make room for a zero. */
static size_t read_record(unsigned char *at, size_t available, record *r) {
    if (available < WK_ZIP_RECORD_SIZE || !is_marked(at, WK_ZIP_RECORD)) return 0;
    size_t name_size = wk_little_endian(at + 28, 2), extra_size = wk_little_endian(at + 30, 2);
    size_t size = WK_ZIP_RECORD_SIZE + name_size + extra_size + wk_little_endian(at + 32, 2);
    if (size > available) return 0;
    *r = (record){.flags = wk_little_endian(at + 8, 2),
                  .method = wk_little_endian(at + 10, 2),
                  .header_start = wk_little_endian(at + 42, 4),
                  .member = {.checksum = (uint32_t)wk_little_endian(at + 16, 4),
                             .packed_size = wk_little_endian(at + 20, 4),
                             .size = wk_little_endian(at + 24, 4),
                             .has_checksum = true}};
    r->member.is_deflated = r->method == DEFLATED;
    unsigned char *name = at + WK_ZIP_RECORD_SIZE;
    read_extras(r, name + name_size, name + name_size + extra_size);
    r->name = memmove(name - 1, name, name_size);
    r->name[name_size] = '\0';
    return size;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool wk_zip_is_macos_fork(const char *name) {
    return !strncmp(name, "__MACOSX/", 9) && !strncmp(base_name(name), "._", 2);
}

/** No checksum covers a name, but a member's own header repeats it. */
static bool check_name(wk_ctx *c, const wk_input *named, const char *name, uint64_t start,
                       size_t size) {
    char piece[256];
    bool is_same = size == strlen(name);
    for (size_t done = 0; is_same && done < size; done += sizeof piece) {
        size_t count = size - done < sizeof piece ? size - done : sizeof piece;
        if (!wk_input_read(c, named, start + done, piece, count)) return false;
        is_same = memcmp(piece, name + done, count) == 0;
    }
    return is_same || wk_refuse(c, named, "it is damaged: its own header gives it another name");
}

/** Finds where its data starts, and that it can hold what it claims to. */
static bool locate_member(wk_ctx *c, const wk_input *named, record *r) {
    if (r->flags & IS_ENCRYPTED) return wk_refuse(c, named, "it is encrypted");
    if (r->method != STORED && r->method != DEFLATED)
        return wk_refuse(c, named,
                         "it is compressed by zip's method %d, and wick reads only deflate",
                         (int)r->method);
    unsigned char header[WK_ZIP_LOCAL_SIZE];
    if (!wk_input_holds(c, named, "zip header", r->header_start, sizeof header) ||
        !wk_input_read(c, named, r->header_start, header, sizeof header))
        return false;
    wk_member *member = &r->member;
    member->start = r->header_start + sizeof header + wk_little_endian(header + 26, 2) +
                    wk_little_endian(header + 28, 2);
    bool is_possible = member->is_deflated
                           ? member->size / GREATEST_INFLATION <= member->packed_size
                           : member->size == member->packed_size;
    if (!is_marked(header, WK_ZIP_LOCAL) || !is_possible) return refuse_directory(c, named);
    return wk_input_holds(c, named, "data", member->start, member->packed_size) &&
           check_name(c, named, r->name, r->header_start + sizeof header,
                      wk_little_endian(header + 26, 2));
}

/** Takes the suffix off. */
static bool is_named_npy(char *name) {
    char *dot = strrchr(name, '.');
    if (!dot || strcmp(dot, WK_NPY_SUFFIX) != 0) return false;
    *dot = '\0';
    return true;
}

/** Its header is all that says how much of a member is the array. If that is not all of it, damage
 *  is the likely cause, and a listing of the file would show a wrong shape. */
static bool check_leftover(wk_ctx *c, const wk_input *named, const wk_entry *entry) {
    return entry->offset + entry->size == entry->member.size ||
           wk_member_read_checked(c, named, &entry->member, 0, NULL, 0);
}

/** Passes over folders, and members that are neither named nor made like a .npy file. */
static bool add_member(wk_ctx *c, wk_file *file, record *r) {
    if (wk_zip_is_macos_fork(r->name) || (!*base_name(r->name) && !r->member.size)) return true;
    if (!strcmp(base_name(r->name), "data.pkl"))
        return wk_refuse(c, &file->input, "%s", wk_is_torch_checkpoint);
    wk_input named = wk_input_for_part(&file->input, r->name);
    char magic[WK_NPY_MAGIC_SIZE] = {0};
    if (!locate_member(c, &named, r) ||
        (r->member.size >= sizeof magic &&
         !wk_member_read(c, &named, &r->member, 0, magic, sizeof magic)))
        return false;
    bool is_promised = is_named_npy(r->name);
    if (memcmp(magic, WK_NPY_MAGIC, sizeof magic) != 0) {
        if (is_promised) return wk_refuse(c, &named, "it is not a .npy file");
        // With no extension at all, it may be an array whose start is damaged.
        return strchr(base_name(r->name), '.') ||
               wk_member_read_checked(c, &named, &r->member, 0, NULL, 0);
    }
    if (!wk_is_utf8(r->name)) return wk_refuse(c, &named, "its name is not UTF-8");

    wk_entry entry = {.name = r->name, .member = r->member};
    return wk_npy_read_entry(c, &named, r->member.size, &entry) &&
           check_leftover(c, &named, &entry) &&
           wk_buffer_add(c, &file->entries, &entry, sizeof entry);
}

bool wk_npz_read_header(wk_ctx *c, wk_file *file) {
    span directory = {0};
    if (!locate_directory(c, &file->input, &directory)) return false;
    char *records =
        wk_read_header(c, file, directory.start, directory.size, WK_ZIP_DIRECTORY_LIMIT);
    if (!records) return false;

    uint64_t unclaimed = file->input.size; // or members could overlap, and a small file be vast
    uint16_t count = 0;
    for (size_t at = 0, size; at < directory.size; at += size, count++) {
        record r;
        size = read_record((unsigned char *)records + at, directory.size - at, &r);
        if (!size || __builtin_sub_overflow(unclaimed, r.member.packed_size, &unclaimed))
            return refuse_directory(c, &file->input);
        if (!add_member(c, file, &r)) return false;
    }
    // A damaged length can hide the records after it. All ones stands for too many to count.
    if (count != directory.count && directory.count != UINT16_MAX)
        return refuse_directory(c, &file->input);
    return wk_entry_count(file) || !directory.size ||
           wk_refuse(c, &file->input, "it is a zip archive with no .npy file in it");
}
