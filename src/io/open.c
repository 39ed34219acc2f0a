/** Opening a file, and what the formats' readers share. */
#include "io/codec.h"
#include "io/torch_zip.h"

#include <string.h>

bool wk_measure_entry(const wk_entry *entry, uint64_t *size) {
    // Sizes of 0 are left out, because the strides of an empty tensor must not overflow either.
    int64_t span = entry->type.dtype ? wk_item_size(entry->type.dtype) : 1;
    for (int d = 0; d < entry->shape.ndim; d++) {
        int64_t length = entry->shape.sizes[d];
        if (length && __builtin_mul_overflow(span, length, &span)) return false;
    }
    int64_t count = wk_product(entry->shape.sizes, entry->shape.ndim);
    *size = entry->type.dtype ? (uint64_t)(count * wk_stored_size(entry->type)) : 0;
    return true;
}

void wk_mark_unsupported(wk_entry *entry, const char *code, const char *description) {
    entry->type = (wk_element_type){WK_NO_DTYPE, WK_AS_IN_MEMORY};
    entry->unsupported.description =
        description ? description : "elements of a type that wick does not read";
    size_t length = strnlen(code, sizeof entry->unsupported.code - 1);
    for (size_t i = 0; i < length; i++) // in ASCII, which no cut leaves broken
        entry->unsupported.code[i] = (char)(code[i] >= ' ' && code[i] <= '~' ? code[i] : '?');
    entry->unsupported.code[length] = '\0';
}

static void destroy_file(wk_object *object) {
    wk_file *file = (wk_file *)object;
    for (size_t i = 0; i < wk_shard_count(file); i++)
        wk_object_release(&wk_shards(file)[i].file->object);
    wk_input_close(&file->input);
    wk_buffer_free(file->allocator, &file->shards);
    wk_buffer_free(file->allocator, &file->header);
    wk_buffer_free(file->allocator, &file->entries);
    wk_buffer_free(file->allocator, &file->by_name);
    wk_buffer_free(file->allocator, &file->metadata);
    wk_arena_free(file->allocator, &file->arena);
    wk_free(file->allocator, file, sizeof *file);
}

static const wk_codec *codec_of(wk_ctx *c, const wk_input_file *input) {
    const wk_codec *codec =
        wk_sniff(c, input, "a .npy, .npz, .safetensors or GGUF file, or a checkpoint");
    if (codec != &wk_npz_codec) return codec;
    const wk_zip_kind kind = wk_zip_kind_of(c, input);
    if (kind == WK_ZIP_TORCHSCRIPT) wk_refuse(c, input, "%s", wk_is_torchscript);
    if (kind == WK_ZIP_FLAT_PROGRAM || kind == WK_ZIP_PROGRAM)
        wk_refuse(c, input,
                  "it is a program from torch.export.save, which wick.export.load, "
                  "wk_load_program and 'wick run' read");
    return !wk_ready(c) ? NULL : kind == WK_ZIP_CHECKPOINT ? &wk_checkpoint_codec : codec;
}

static bool read_contents(wk_ctx *c, wk_file *file) {
    if (file->path && !wk_input_open(c, &file->input, file->path)) return false;
    file->codec = codec_of(c, &file->input);
    if (file->is_shard && file->codec == &wk_shards_codec)
        return wk_refuse(c, &file->input, "it is JSON text, where an index names it as a shard");
    if (!file->codec || !file->codec->read_header(c, file)) return false;
    for (size_t i = 0; i < wk_entry_count(file); i++)
        if (!wk_entries(file)[i].input) wk_entries(file)[i].input = &file->input;
    return wk_index_file(c, file);
}

/** Reads `memory` if there is no path. */
static wk_file *open_file(wk_ctx *c, const char *path, const wk_input_file *memory, bool is_shard) {
    wk_file *file = wk_allocate(c, sizeof *file);
    if (!file) return NULL;
    *file = (wk_file){.allocator = c->allocator, .path = path, .is_shard = is_shard};
    if (memory) file->input = *memory;
    wk_object_init(&file->object, destroy_file);
    if (read_contents(c, file)) return file;
    wk_object_release(&file->object);
    return NULL;
}

wk_file *wk_open_shard(wk_ctx *c, const char *path) { return open_file(c, path, NULL, true); }

static wk_file *open_in_scope(wk_ctx *c, const char *path, const wk_input_file *memory,
                              const wk_arg *keywords) {
    if (keywords && keywords->key != WK_KEY_END)
        return wk_fail(c, WK_ETYPE, "open: takes no keywords");
    wk_file *file = open_file(c, path, memory, false);
    if (file && wk_scope_reserve(c, 1)) {
        wk_scope_push(c, &file->object);
        return file;
    }
    wk_release(file);
    return NULL;
}

wk_file *(wk_open)(wk_ctx *c, const char *path, const wk_arg *keywords) {
    if (!wk_ready(c)) return NULL;
    if (!path) return wk_fail(c, WK_ETYPE, "open: the path is NULL");
    return open_in_scope(c, path, NULL, keywords);
}

wk_file *(wk_open_memory)(wk_ctx *c, const void *data, size_t size, const wk_arg *keywords) {
    if (!wk_ready(c)) return NULL;
    if (!data && size) return wk_fail(c, WK_ETYPE, "open_memory: the data is NULL");
    const wk_input_file memory = wk_input_of_memory(data, size);
    return open_in_scope(c, NULL, &memory, keywords);
}
