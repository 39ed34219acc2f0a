/** Reading a GGUF header, and joining the parts of a model that is split over several files. */
#include "io/codec.h"
#include "io/decimal.h"
#include "io/gguf_types.h"
#include "io/gguf_values.h"

#include <stdio.h>
#include <string.h>

enum { COUNT_LIMIT = 1000000, DEFAULT_ALIGNMENT = 32 };

#define PART_SUFFIX "-%05" PRId64 "-of-%05" PRId64 ".gguf"

/** The whole number under a key, which is at least `least`; that is also what a failure gives. */
static int64_t number_under(wk_ctx *c, const wk_file *file, const char *key, int64_t least,
                            int64_t if_absent) {
    const char *text = wk_file_metadata(file, key);
    if (!text) return if_absent;
    wk_arg number = {0};
    if (!text[wk_read_decimal(text, &number)] && number.kind == WK_KIND_INT &&
        number.as.integer >= least && number.as.integer <= UINT32_MAX)
        return number.as.integer;
    wk_refuse(c, &file->input, "its %s must be a whole number from %" PRId64 " to 2^32 - 1, not %s",
              key, least, wk_quote(text).chars);
    return least;
}

static void read_version(wk_gguf_reader *reader) {
    const uint32_t version = (uint32_t)(wk_gguf_number(reader, 8) >> 32); // it follows "GGUF"
    if (version && version << 8 == 0)
        wk_refuse(reader->c, &reader->file->input,
                  "it is a big-endian GGUF file, and wick reads only little-endian ones");
    else if (version != 2 && version != 3)
        wk_refuse(reader->c, &reader->file->input,
                  "it is in version %" PRIu32 " of GGUF, and wick reads versions 2 and 3", version);
}

static uint64_t read_count(wk_gguf_reader *reader, const char *things) {
    const uint64_t count = wk_gguf_number(reader, 8);
    if (count > COUNT_LIMIT)
        wk_refuse(reader->c, &reader->file->input,
                  "its header claims %" PRIu64 " %s, and the limit is %d", count, things,
                  COUNT_LIMIT);
    return count;
}

static void set_type(wk_entry *entry, const wk_gguf_type *type, uint64_t number) {
    if (type && (type->dtype || type->unpack)) {
        entry->type.dtype = type->unpack ? WK_FLOAT32 : type->dtype;
        entry->blocks = type->unpack ? type : NULL;
        return;
    }
    char code[sizeof entry->unsupported.code];
    snprintf(code, sizeof code, "type %" PRIu32, (uint32_t)number);
    wk_mark_unsupported(entry, type ? type->name : code, NULL);
}

static bool read_entry(wk_gguf_reader *reader, uint64_t alignment) {
    wk_ctx *c = reader->c;
    const wk_input_file *input = &reader->file->input;
    wk_entry entry = {.name = wk_gguf_name(reader)};
    const uint64_t ndim = wk_gguf_number(reader, 4);
    if (ndim > WK_MAX_DIMS)
        return wk_refuse(c, input, "tensor %s has over %d dimensions", wk_quote(entry.name).chars,
                         WK_MAX_DIMS);
    entry.shape.ndim = (int)ndim;
    bool fits = true;
    for (int d = entry.shape.ndim; d--;) { // the innermost comes first
        entry.shape.sizes[d] = (int64_t)wk_gguf_number(reader, 8);
        fits &= entry.shape.sizes[d] >= 0;
    }
    const uint64_t number = wk_gguf_number(reader, 4);
    entry.offset = wk_gguf_number(reader, 8);
    if (!wk_ready(c)) return false;

    const wk_gguf_type *type = wk_gguf_type_of(number);
    set_type(&entry, type, number);
    if (!fits || !wk_measure_entry(&entry, &entry.size) || entry.offset > INT64_MAX)
        return wk_refuse(c, input, "tensor %s has a shape or an offset that is too large",
                         wk_quote(entry.name).chars);
    if (entry.offset % alignment)
        return wk_refuse(c, input, "tensor %s has an offset that is not a multiple of %" PRIu64,
                         wk_quote(entry.name).chars, alignment);
    if (type && type->block_size) {
        if (!ndim || entry.shape.sizes[ndim - 1] % type->block_size)
            return wk_refuse(c, input, "tensor %s has shape %s, but a row of %s is blocks of %d",
                             wk_quote(entry.name).chars,
                             wk_ints_text(entry.shape.sizes, ndim).chars, type->name,
                             type->block_size);
        const int64_t count = wk_product(entry.shape.sizes, entry.shape.ndim);
        entry.size = (uint64_t)(count / type->block_size) * type->block_bytes;
    }
    return wk_buffer_add(c, &reader->file->entries, &entry, sizeof entry);
}

static bool read_own_header(wk_gguf_reader *reader) {
    wk_ctx *c = reader->c;
    wk_file *file = reader->file;
    read_version(reader);
    const uint64_t tensors = read_count(reader, "tensors");
    const uint64_t items = read_count(reader, "items of metadata");
    for (uint64_t i = 0; i < items && wk_ready(c); i++) {
        wk_metadata_item item = {.key = wk_gguf_name(reader)};
        item.text = wk_gguf_value(reader, item.key);
        wk_buffer_add(c, &file->metadata, &item, sizeof item);
    }
    if (!wk_ready(c) || !wk_index_file(c, file)) return false; // so that keys can be looked up

    const uint64_t alignment =
        (uint64_t)number_under(c, file, "general.alignment", 1, DEFAULT_ALIGNMENT);
    for (uint64_t i = 0; i < tensors && wk_ready(c); i++) read_entry(reader, alignment);
    const uint64_t data_start = (reader->at + alignment - 1) / alignment * alignment;
    return wk_ready(c) && wk_place_entries(c, file, data_start, true);
}

/** Adds the tensors of the other parts to the first, which has the model's metadata. */
static bool join_parts(wk_ctx *c, wk_file *file, int64_t count) {
    char suffix[64];
    const size_t suffix_size =
        (size_t)snprintf(suffix, sizeof suffix, PART_SUFFIX, INT64_C(1), count);
    const char *path = file->path ? file->path : "", *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const size_t size = strlen(name);
    const int64_t place = number_under(c, file, "split.no", 0, 0);
    if (place || size < suffix_size || strcmp(name + size - suffix_size, suffix) != 0)
        return wk_refuse(c, &file->input,
                         "it is part %" PRId64 " of %" PRId64 " of a split model; give the path of "
                         "the first part, whose name must end in '%s'",
                         place + 1, count, suffix);

    for (int64_t i = 1; i < count; i++) {
        const char *other = wk_arena_format(c, &file->arena, "%.*s" PART_SUFFIX,
                                            (int)(size - suffix_size), name, i + 1, count);
        const wk_file *part = other ? wk_shard_named(c, file, other) : NULL;
        if (!part) return false;
        if (part->codec != &wk_gguf_codec || number_under(c, part, "split.no", 0, 0) != i ||
            number_under(c, part, "split.count", 0, 0) != count)
            return wk_refuse(c, &part->input, "it is not part %" PRId64 " of %" PRId64 " of %s",
                             i + 1, count, file->input.quoted_path.chars);
        wk_buffer_add(c, &file->entries, part->entries.data, part->entries.size);
    }
    const int64_t found = (int64_t)wk_entry_count(file);
    const int64_t claimed = number_under(c, file, "split.tensors.count", 0, found);
    return claimed == found ||
           wk_refuse(c, &file->input, "it claims %" PRId64 " tensors, and its parts have %" PRId64,
                     claimed, found);
}

static bool read_header(wk_ctx *c, wk_file *file) {
    wk_gguf_reader reader = {.c = c, .file = file};
    const bool is_read = read_own_header(&reader);
    wk_buffer_free(c->allocator, &reader.window);
    wk_buffer_free(c->allocator, &reader.text);
    const int64_t parts = is_read ? number_under(c, file, "split.count", 0, 0) : 0;
    if (parts > 1 && !file->is_shard) join_parts(c, file, parts);
    return wk_ready(c);
}

const wk_codec wk_gguf_codec = {.name = "gguf", .has_names = true, .read_header = read_header};
