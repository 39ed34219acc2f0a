/** The index of a sharded model: {"weight_map": {"wte.weight": "model-1.safetensors", ...}}. */
#include "io/codec.h"
#include "io/json.h"
#include "io/safetensors.h"

#include <errno.h>
#include <string.h>

enum { MAX_SHARDS = 4096 };

/** An index is untrusted, so the paths in it must not lead to the user's other files. */
static bool is_in_own_folder(const char *name) {
    return *name && !strpbrk(name, "/\\") && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static wk_file *open_beside(wk_ctx *c, const wk_file *index, const char *name) {
    const char *slash = strrchr(index->path, '/');
    wk_buffer path = {0};
    if (slash) wk_buffer_add(c, &path, index->path, (size_t)(slash + 1 - index->path));
    wk_buffer_add(c, &path, name, strlen(name) + 1);
    wk_file *shard = wk_ready(c) ? wk_open_shard(c, path.data) : NULL;
    wk_buffer_free(c->allocator, &path);
    if (c->status == WK_EIO) { // Python tells it from the index's own by how the message starts
        int error = c->system_error;
        wk_clear(c);
        wk_report_system(c, error, "cannot read shard %s of %s%s", wk_quote(name).chars,
                         index->input.quoted_path.chars,
                         error == EMFILE ? " (each holds a descriptor; see 'ulimit -n')" : "");
    }
    return shard;
}

const wk_file *wk_shard_named(wk_ctx *c, wk_file *index, const char *name) {
    const wk_shard *known = wk_shards(index);
    for (size_t i = wk_shard_count(index); i--;)
        if (!strcmp(known[i].name, name)) return known[i].file;
    if (!is_in_own_folder(name))
        wk_refuse(c, &index->input,
                  "it names %s, but a shard must be a file in the index's own folder",
                  wk_quote(name).chars);
    else if (wk_shard_count(index) == MAX_SHARDS)
        wk_refuse(c, &index->input, "it names over %d shards", MAX_SHARDS);

    wk_shard shard = {name, open_beside(c, index, name)};
    if (!shard.file) return NULL;
    if (wk_buffer_add(c, &index->shards, &shard, sizeof shard)) return shard.file;
    wk_object_release(&shard.file->object);
    return NULL;
}

static void read_weight_map(wk_json *json, wk_file *index) {
    const char *name, *shard_name;
    for (wk_json_enter(json, '{');
         wk_json_next_member(json, &name) && wk_json_string(json, &shard_name);) {
        if (!strncmp(shard_name, "./", 2)) shard_name += 2;
        const wk_file *shard = wk_shard_named(json->c, index, shard_name);
        int64_t place = wk_file_find(shard, name);
        if (place < 0) {
            wk_refuse(json->c, json->input, "it puts tensor %s in %s, which has none of that name",
                      wk_quote(name).chars, wk_quote(shard_name).chars);
            return;
        }
        wk_buffer_add(json->c, &index->entries, &wk_entries(shard)[place], sizeof(wk_entry));
    }
}

/** The metadata of all the shards, except keys on which they differ. */
static bool merge_notes(wk_ctx *c, wk_file *index) {
    const wk_shard *shards = wk_shards(index);
    for (size_t i = 0; i < wk_shard_count(index); i++)
        if (shards[i].file->metadata.size)
            wk_buffer_add(c, &index->metadata, shards[i].file->metadata.data,
                          shards[i].file->metadata.size);
    if (!wk_ready(c)) return false;

    wk_metadata_item *metadata = (wk_metadata_item *)index->metadata.data;
    size_t count = index->metadata.size / sizeof *metadata, kept = 0;
    wk_sort_metadata(metadata, count);
    for (size_t first = 0, next; first < count; first = next) {
        bool is_agreed = true;
        for (next = first + 1; next < count && !strcmp(metadata[next].key, metadata[first].key);
             next++)
            is_agreed &= !strcmp(metadata[next].text, metadata[first].text);
        if (is_agreed)
            metadata[kept++] = metadata[first];
        else if (!strncmp(metadata[first].key, WK_QUANTIZED_KEY_PREFIX,
                          strlen(WK_QUANTIZED_KEY_PREFIX)))
            // Without its description, the matrix's packed codes would pass for the matrix.
            return wk_refuse(c, &index->input, "its shards differ on the metadata %s",
                             wk_quote(metadata[first].key).chars);
    }
    index->metadata.size = kept * sizeof *metadata;
    return true;
}

static bool read_index(wk_ctx *c, wk_file *index) {
    if (!index->path)
        return wk_refuse(c, &index->input, "it is JSON text; an index of shards needs its path");
    char *text = wk_read_header(c, &index->input, &index->header, 0, index->input.size,
                                WK_SAFETENSORS_HEADER_LIMIT);
    if (!text) return false;
    wk_json json = wk_json_start(c, &index->input, text, index->input.size);
    bool has_map = false;
    const char *key;
    for (wk_json_enter(&json, '{'); wk_json_next_member(&json, &key);) {
        bool is_map = !strcmp(key, "weight_map");
        has_map |= is_map;
        if (is_map)
            read_weight_map(&json, index);
        else
            wk_json_skip(&json);
    }
    if (wk_json_finish(&json) && !has_map)
        wk_refuse(c, &index->input,
                  "it is JSON text, with no \"weight_map\" as a sharded model's index has");
    return merge_notes(c, index);
}

const wk_codec wk_shards_codec = {.name = "shards", .has_names = true, .read_header = read_index};
