/** Reading a .safetensors header, and checking it against the file. */
#include "io/json.h"
#include "io/safetensors.h"

#include <string.h>

static bool refuse_entry(wk_json *json, const wk_entry *entry, const char *reason) {
    return wk_refuse(json->c, json->input, "tensor %s %s", wk_quote(entry->name).chars, reason);
}

static bool read_type(wk_json *json, wk_entry *entry) {
    const char *code;
    if (!wk_json_string(json, &code)) return false;
    entry->type = wk_safetensors_type(code);
    if (!entry->type.dtype) wk_mark_unsupported(entry, code, NULL);
    return true;
}

static bool read_shape(wk_json *json, wk_entry *entry) {
    wk_shape *shape = &entry->shape;
    for (wk_json_enter(json, '['); wk_json_next_item(json);) {
        if (shape->ndim == WK_MAX_DIMS)
            return wk_refuse(json->c, json->input, "tensor %s has over %d dimensions",
                             wk_quote(entry->name).chars, WK_MAX_DIMS);
        wk_json_size(json, &shape->sizes[shape->ndim++]);
    }
    return wk_ready(json->c);
}

static bool read_offsets(wk_json *json, wk_entry *entry) {
    int64_t start = 0, end = 0;
    bool is_pair = wk_json_enter(json, '[') && wk_json_next_item(json) &&
                   wk_json_size(json, &start) && wk_json_next_item(json) &&
                   wk_json_size(json, &end) && !wk_json_next_item(json);
    if (!is_pair) return refuse_entry(json, entry, "does not have two data_offsets");
    if (end < start) return refuse_entry(json, entry, "has data_offsets that run backwards");
    entry->offset = (uint64_t)start;
    entry->size = (uint64_t)(end - start);
    return wk_ready(json->c);
}

static const struct {
    const char *key;
    bool (*read)(wk_json *json, wk_entry *entry);
} FIELDS[] = {{"dtype", read_type}, {"shape", read_shape}, {"data_offsets", read_offsets}};

static bool read_field(wk_json *json, const char *key, wk_entry *entry, bool seen[]) {
    for (size_t i = 0; i < WK_COUNT_OF(FIELDS); i++) {
        if (strcmp(key, FIELDS[i].key) != 0) continue;
        if (seen[i])
            return wk_refuse(json->c, json->input, "tensor %s has '%s' twice",
                             wk_quote(entry->name).chars, key);
        seen[i] = true;
        return FIELDS[i].read(json, entry);
    }
    return wk_json_skip(json); // as the format's own reader does
}

static bool check_size(wk_json *json, const wk_entry *entry) {
    uint64_t size = 0;
    if (!wk_measure_entry(entry, &size))
        return refuse_entry(json, entry, "has a shape that is too large");
    if (size == entry->size || !entry->type.dtype) return true;
    return wk_refuse(
        json->c, json->input,
        "tensor %s, %s of shape %s, takes %" PRIu64 " bytes, but its data_offsets span %" PRIu64,
        wk_quote(entry->name).chars, wk_stored_name(entry->type),
        wk_ints_text(entry->shape.sizes, (size_t)entry->shape.ndim).chars, size, entry->size);
}

static bool read_entry(wk_json *json, const char *name, wk_file *file) {
    wk_entry entry = {.name = name};
    if (json->replaced_nul) return refuse_entry(json, &entry, "has a NUL character in its name");

    bool seen[WK_COUNT_OF(FIELDS)] = {false};
    const char *key;
    for (wk_json_enter(json, '{'); wk_json_next_member(json, &key);)
        read_field(json, key, &entry, seen);
    if (!wk_ready(json->c)) return false;

    for (size_t i = 0; i < WK_COUNT_OF(FIELDS); i++)
        if (!seen[i])
            return wk_refuse(json->c, json->input, "tensor %s lacks '%s'", wk_quote(name).chars,
                             FIELDS[i].key);
    return check_size(json, &entry) && wk_buffer_add(json->c, &file->entries, &entry, sizeof entry);
}

static bool read_metadata(wk_json *json, wk_file *file) {
    if (wk_json_peek(json) == 'n') return wk_json_skip(json); // null, for none

    wk_metadata_item item;
    for (wk_json_enter(json, '{'); wk_json_next_member(json, &item.key);) {
        if (wk_json_peek(json) != '"')
            return wk_refuse(json->c, json->input, "its metadata under %s is not a string",
                             wk_quote(item.key).chars);
        if (wk_json_string(json, &item.text))
            wk_buffer_add(json->c, &file->metadata, &item, sizeof item);
    }
    return wk_ready(json->c);
}

static bool read_object(wk_json *json, wk_file *file) {
    const char *key;
    for (wk_json_enter(json, '{'); wk_json_next_member(json, &key);) {
        if (strcmp(key, WK_SAFETENSORS_METADATA) == 0)
            read_metadata(json, file);
        else
            read_entry(json, key, file);
    }
    return wk_json_finish(json);
}

bool wk_safetensors_read_header(wk_ctx *c, wk_file *file) {
    unsigned char prefix[WK_SAFETENSORS_PREFIX];
    if (!wk_input_read(c, &file->input, 0, prefix, sizeof prefix)) return false;
    uint64_t length = wk_little_endian(prefix, sizeof prefix);
    char *text = wk_read_header(c, &file->input, &file->header, sizeof prefix, length,
                                WK_SAFETENSORS_HEADER_LIMIT);
    if (!text) return false;

    wk_json json = wk_json_start(c, &file->input, text, length);
    return read_object(&json, file) && wk_place_entries(c, file, sizeof prefix + length, false);
}
