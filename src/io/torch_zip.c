#include "io/torch_zip.h"

#include <string.h>

const char wk_is_torchscript[] =
    "it is TorchScript, from torch.jit.save, which wick does not read; in PyTorch, save the model "
    "with torch.export.save to run it, or its state_dict() with torch.save for the weights alone";

/** The members that mark each kind of archive, and lie directly in its folder. */
static const char *const MARKS[] = {[WK_ZIP_CHECKPOINT] = "data.pkl",
                                    [WK_ZIP_TORCHSCRIPT] = "constants.pkl",
                                    [WK_ZIP_FLAT_PROGRAM] = "serialized_exported_program.json",
                                    [WK_ZIP_PROGRAM] = "archive_format"};

typedef struct {
    wk_buffer records;
    wk_zip_kind kind;
    const char *mark; // the outermost one
    size_t folder_length;
} listing;

static bool note_mark(WK_UNUSED wk_ctx *c, void *state, wk_zip_record *record) {
    listing *found = state;
    const char *base = wk_zip_base_name(record->name);
    const size_t length = (size_t)(base - record->name);
    for (wk_zip_kind kind = WK_ZIP_CHECKPOINT; kind < WK_COUNT_OF(MARKS); kind++)
        if (strcmp(base, MARKS[kind]) == 0 &&
            (!found->mark || length < found->folder_length ||
             (length == found->folder_length && kind > found->kind)))
            *found = (listing){found->records, kind, record->name, length};
    return true;
}

wk_zip_kind wk_zip_kind_of(wk_ctx *c, const wk_input_file *input) {
    wk_buffer directory = {0};
    listing found = {0};
    bool is_empty;
    wk_zip_read_directory(c, input, &directory, note_mark, &found, &is_empty);
    wk_buffer_free(c->allocator, &directory);
    return found.kind;
}

static bool add_record(wk_ctx *c, void *state, wk_zip_record *record) {
    listing *found = state;
    note_mark(c, found, record);
    // torch.serialization.set_crc32_options(False) leaves the checksums 0.
    record->member.has_checksum = record->member.checksum != 0;
    return wk_buffer_add(c, &found->records, record, sizeof *record);
}

static void keep_folder(wk_ctx *c, wk_arena *arena, const listing *found, wk_torch_zip *zip) {
    const wk_zip_record *all = (const wk_zip_record *)found->records.data;
    const size_t count = found->records.size / sizeof *all;
    zip->records = wk_arena_allocate(c, arena, count, sizeof *all);
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        if (strncmp(all[i].name, found->mark, found->folder_length) != 0) continue;
        zip->records[zip->count] = all[i];
        if (!(zip->records[zip->count].name = wk_arena_text(c, arena, all[i].name))) return;
        const char *name = wk_torch_zip_name(zip, zip->count);
        if (wk_torch_zip_has(zip, name))
            wk_refuse(c, zip->input, "it has two members named %s", wk_quote(name).chars);
        wk_name_map_set(c, arena, &zip->numbers, name, (int64_t)zip->count++);
    }
}

static void read_byte_order(wk_ctx *c, wk_torch_zip *zip) {
    if (!wk_torch_zip_has(zip, "byteorder")) return;
    size_t mark = c->scope_count, size;
    const char *order = wk_torch_zip_read(c, zip, "byteorder", &size);
    zip->is_big_endian = order && strcmp(order, "big") == 0;
    if (order && !zip->is_big_endian && strcmp(order, "little") != 0)
        wk_refuse(c, zip->input, "its byte order is %s, not little or big", wk_quote(order).chars);
    wk_scope_drop(c, mark);
}

bool wk_torch_zip_open(wk_ctx *c, wk_arena *arena, const wk_input_file *input, wk_torch_zip *zip) {
    wk_buffer directory = {0};
    listing found = {0};
    bool is_empty;
    wk_zip_read_directory(c, input, &directory, add_record, &found, &is_empty);
    *zip = (wk_torch_zip){input, found.kind, .folder_length = found.folder_length};
    if (found.mark) keep_folder(c, arena, &found, zip);
    wk_buffer_free(c->allocator, &found.records);
    wk_buffer_free(c->allocator, &directory);
    read_byte_order(c, zip);
    return wk_ready(c);
}

bool wk_torch_zip_locate(wk_ctx *c, const wk_torch_zip *zip, const char *name,
                         wk_zip_member *member) {
    if (!wk_ready(c)) return false;
    const int64_t number = wk_name_map_find(&zip->numbers, name);
    if (number < 0) {
        wk_refuse(c, zip->input, "it lacks the member %s", wk_quote(name).chars);
        return false;
    }
    wk_zip_record record = zip->records[number];
    const wk_input_file named = wk_input_for_part(zip->input, name);
    const bool is_there = wk_zip_locate_member(c, &named, &record);
    *member = record.member;
    return is_there;
}

char *wk_torch_zip_read(wk_ctx *c, const wk_torch_zip *zip, const char *name, size_t *size) {
    wk_zip_member member;
    if (!wk_torch_zip_locate(c, zip, name, &member)) return NULL;
    const wk_input_file named = wk_input_for_part(zip->input, name);
    if (member.size > WK_TORCH_TEXT_LIMIT) {
        wk_refuse(c, &named, "it has %" PRIu64 " bytes, and the limit is %d", member.size,
                  WK_TORCH_TEXT_LIMIT);
        return NULL;
    }
    char *text = wk_scratch(c, member.size + 1);
    if (!text || !wk_zip_member_read_checked(c, &named, &member, 0, text, member.size)) return NULL;
    text[member.size] = '\0';
    *size = member.size;
    return text;
}

const wk_input_file *wk_torch_zip_open_nested(wk_ctx *c, const wk_torch_zip *zip,
                                              const char *name) {
    wk_zip_member member;
    if (!wk_torch_zip_locate(c, zip, name, &member)) return NULL;
    wk_input_file *nested = wk_scratch(c, sizeof *nested);
    if (!nested || !wk_scope_reserve(c, 1)) return NULL;
    const wk_input_file named = *nested = wk_input_for_part(zip->input, name);
    if (!member.is_deflated) { // its own members have checksums
        nested->base += member.start;
        nested->size = member.size;
        return nested;
    }
    char *bytes = wk_input_allocate(c, nested, member.size);
    if (nested->mapping) wk_scope_push(c, &nested->mapping->object);
    return bytes && wk_zip_member_read_checked(c, &named, &member, 0, bytes, member.size) ? nested
                                                                                          : NULL;
}
