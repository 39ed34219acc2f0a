/** NumPy's .npz: a zip archive with one .npy file for each tensor. */
#include "base/utf8.h"
#include "io/elements.h"
#include "io/npy.h"
#include "io/zip.h"

#include <string.h>

#define NPY_SUFFIX ".npy"

enum {
    MAX_NAME = WK_ZIP_MAX_NAME - (sizeof NPY_SUFFIX - 1),
    RECORD_EXTRA_BYTES = 32, // the most that the suffix and the 64-bit numbers add to a record
};

// Reading

/** Removes ".npy" from the end of a name, and returns whether it was there. */
static bool strip_npy_suffix(char *name) {
    char *dot = strrchr(name, '.');
    if (!dot || strcmp(dot, NPY_SUFFIX) != 0) return false;
    *dot = '\0';
    return true;
}

/** If the array does not fill its member, the .npy header is probably damaged and a listing would
 *  show a wrong shape. So such a member's checksum is verified at once. */
static bool check_leftover(wk_ctx *c, const wk_input_file *named, const wk_entry *entry) {
    return entry->offset + entry->size == entry->member.size ||
           wk_zip_member_read_checked(c, named, &entry->member, 0, NULL, 0);
}

/** Skips a member that has neither the name nor the magic string of a .npy file. */
static bool add_member(wk_ctx *c, void *state, wk_zip_record *r) {
    wk_file *file = state;
    wk_input_file named = wk_input_for_part(&file->input, r->name);
    char magic[WK_NPY_MAGIC_SIZE] = {0};
    if (!wk_zip_locate_member(c, &named, r) ||
        (r->member.size >= sizeof magic &&
         !wk_zip_member_read(c, &named, &r->member, 0, magic, sizeof magic)))
        return false;
    bool is_named_npy = strip_npy_suffix(r->name);
    if (memcmp(magic, WK_NPY_MAGIC, sizeof magic) != 0) {
        if (is_named_npy) return wk_refuse(c, &named, "it is not a .npy file");
        // With no extension at all, it may be an array whose start is damaged.
        return strchr(wk_zip_base_name(r->name), '.') ||
               wk_zip_member_read_checked(c, &named, &r->member, 0, NULL, 0);
    }
    if (!wk_is_utf8(r->name)) return wk_refuse(c, &named, "its name is not UTF-8");

    wk_entry entry = {.name = r->name, .member = r->member};
    return wk_npy_read_entry(c, &named, r->member.size, &entry) &&
           check_leftover(c, &named, &entry) &&
           wk_buffer_add(c, &file->entries, &entry, sizeof entry);
}

static bool read_header(wk_ctx *c, wk_file *file) {
    bool is_empty;
    return wk_zip_read_directory(c, &file->input, &file->header, add_member, file, &is_empty) &&
           (is_empty || wk_entry_count(file) ||
            wk_refuse(c, &file->input, "it is a zip archive with no .npy file in it"));
}

// Writing

static bool check_name(wk_ctx *c, const wk_contents *contents, const char *name) {
    const char *fault = wk_zip_name_fault(name);
    return !fault || wk_refuse_to_save(c, contents, WK_EARGUMENT,
                                       "the name %s is a path in a zip archive, and %s; change "
                                       "it, or use .safetensors",
                                       wk_quote(name).chars, fault);
}

/** An archive has no header of its own, so this only checks that the contents can be saved. */
static bool make_header(wk_ctx *c, wk_contents *contents, WK_UNUSED wk_buffer *header) {
    if (contents->metadata_count)
        return wk_refuse_to_save(
            c, contents, WK_EARGUMENT,
            ".npz holds no metadata, and so no quantised matrix; use .safetensors");
    uint64_t directory_size = 0;
    for (size_t i = 0; i < contents->count; i++) {
        size_t length = strlen(contents->tensors[i].name);
        directory_size += WK_ZIP_RECORD_SIZE + length + RECORD_EXTRA_BYTES;
        if (length > MAX_NAME || directory_size > WK_ZIP_DIRECTORY_LIMIT)
            return wk_refuse_to_save(c, contents, WK_EVALUE,
                                     "a name may take %d bytes, and the directory of all %d",
                                     MAX_NAME, WK_ZIP_DIRECTORY_LIMIT);
        if (!check_name(c, contents, contents->tensors[i].name) ||
            !wk_npy_check_dtype(c, contents, contents->tensors[i].tensor))
            return false;
    }
    return true;
}

static void write_member(wk_ctx *c, wk_zip_writer *zip, const wk_named_tensor *item) {
    wk_buffer name = {0}, header = {0};
    wk_buffer_add_text(c, &name, item->name);
    wk_buffer_add(c, &name, NPY_SUFFIX, sizeof NPY_SUFFIX);
    wk_npy_add_header(c, &header, item->tensor);
    if (wk_ready(c) &&
        wk_zip_begin_member(c, zip, name.data, header.size + wk_saved_bytes(item->tensor))) {
        if (wk_output_write(c, zip->output, header.data, header.size))
            wk_write_elements(c, zip->output, item->tensor);
        wk_zip_end_member(c, zip);
    }
    wk_buffer_free(c->allocator, &name);
    wk_buffer_free(c->allocator, &header);
}

static void write_members(wk_ctx *c, wk_output_file *output, const wk_contents *contents) {
    wk_zip_writer zip = {.output = output, .alignment = WK_NPY_ALIGNMENT};
    for (size_t i = 0; i < contents->count && wk_ready(c); i++)
        write_member(c, &zip, &contents->tensors[i]);
    wk_zip_finish(c, &zip);
}

const wk_codec wk_npz_codec = {
    .name = "npz",
    .has_names = true,
    .read_header = read_header,
    .make_header = make_header,
    .write_data = write_members,
};
