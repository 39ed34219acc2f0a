/** What a file holds, by index and by name. */
#include "io/codec.h"
#include "io/gguf_types.h"

#include <stdlib.h>
#include <string.h>

static const wk_entry **entries_by_name(const wk_file *file) {
    return (const wk_entry **)file->by_name.data;
}

static wk_metadata_item *notes_of(const wk_file *file) {
    return (wk_metadata_item *)file->metadata.data;
}
static size_t metadata_count(const wk_file *file) {
    return file->metadata.size / sizeof(wk_metadata_item);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const wk_entry *const *)a)->name, (*(const wk_entry *const *)b)->name);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const wk_metadata_item *)a)->key, ((const wk_metadata_item *)b)->key);
}

const char *wk_sort_metadata(wk_metadata_item *metadata, size_t count) {
    if (count > 1) qsort(metadata, count, sizeof *metadata, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (compare_keys(&metadata[i - 1], &metadata[i]) == 0) return metadata[i].key;
    return NULL;
}

bool wk_index_file(wk_ctx *c, wk_file *file) {
    const char *repeated = wk_sort_metadata(notes_of(file), metadata_count(file));
    if (repeated)
        return wk_refuse(c, &file->input, "its metadata has the key %s twice",
                         wk_quote(repeated).chars);

    size_t count = wk_entry_count(file);
    if (count == 0) return true;
    const wk_entry **sorted = wk_buffer_extend(c, &file->by_name, count * sizeof *sorted);
    if (!sorted) return false;
    for (size_t i = 0; i < count; i++) sorted[i] = &wk_entries(file)[i];
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return wk_refuse(c, &file->input, "it has two tensors named %s",
                             wk_quote(sorted[i]->name).chars);
    return true;
}

const char *wk_file_format(const wk_file *file) { return file ? file->codec->name : NULL; }
const wk_state *wk_file_state(const wk_file *file) { return file ? file->state : NULL; }
size_t wk_file_count(const wk_file *file) { return file ? wk_entry_count(file) : 0; }

bool wk_file_has_names(const wk_file *file) {
    return file && file->codec->has_names && !(file->state && file->state->type == WK_STATE_TENSOR);
}

const char *wk_file_shard_name(const wk_file *file, size_t index) {
    return file && index < wk_shard_count(file) ? wk_shards(file)[index].name : NULL;
}

bool wk_file_has_changed(const wk_file *file) {
    if (!file) return false;
    for (size_t i = 0; i < wk_shard_count(file); i++)
        if (wk_input_has_changed(&wk_shards(file)[i].file->input)) return true;
    return file->codec != &wk_shards_codec && wk_input_has_changed(&file->input);
}

int64_t wk_file_find(const wk_file *file, const char *name) {
    if (wk_file_count(file) == 0 || !name) return -1;
    const wk_entry *wanted = &(wk_entry){.name = name};
    const wk_entry **found =
        bsearch(&wanted, entries_by_name(file), wk_entry_count(file), sizeof wanted, compare_names);
    return found ? *found - wk_entries(file) : -1;
}

static const wk_entry *entry_at(const wk_file *file, size_t index) {
    return index < wk_file_count(file) ? &wk_entries(file)[index] : NULL;
}

const char *wk_file_name(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    return entry ? entry->name : NULL;
}

wk_dtype wk_file_dtype(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    return entry ? entry->type.dtype : WK_NO_DTYPE;
}

size_t wk_file_ndim(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    return entry ? (size_t)entry->shape.ndim : 0;
}

const int64_t *wk_file_sizes(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    return entry ? entry->shape.sizes : NULL;
}

const char *wk_file_stored_type(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    if (!entry) return NULL;
    if (entry->blocks) return entry->blocks->name;
    return entry->type.dtype ? wk_stored_name(entry->type) : entry->unsupported.code;
}

uint64_t wk_file_stored_bytes(const wk_file *file, size_t index) {
    const wk_entry *entry = entry_at(file, index);
    return entry ? entry->size : 0;
}

const char *wk_file_metadata_key(const wk_file *file, size_t index) {
    return file && index < metadata_count(file) ? notes_of(file)[index].key : NULL;
}

const char *wk_file_metadata(const wk_file *file, const char *key) {
    if (!file || metadata_count(file) == 0 || !key) return NULL;
    wk_metadata_item wanted = {.key = key};
    const wk_metadata_item *found =
        bsearch(&wanted, notes_of(file), metadata_count(file), sizeof wanted, compare_keys);
    return found ? found->text : NULL;
}

/** Compares a metadata key with the key of a quantised matrix, whose name has `length` bytes. */
static int compare_with_quantized(const char *key, const char *name, size_t length) {
    int order = strncmp(key, WK_QUANTIZED_KEY_PREFIX, strlen(WK_QUANTIZED_KEY_PREFIX));
    if (order) return order;
    key += strlen(WK_QUANTIZED_KEY_PREFIX);
    order = strncmp(key, name, length);
    return order ? order : key[length] != '\0';
}

const wk_metadata_item *wk_quantized_metadata(const wk_file *file, const char *name,
                                              size_t length) {
    for (size_t low = 0, high = metadata_count(file); low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_with_quantized(notes_of(file)[middle].key, name, length);
        if (order == 0) return &notes_of(file)[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
