/** Turning a file's entries into tensors, mapped or copied. */
#include "cpu/backend.h"
#include "io/codec.h"
#include "io/gguf_types.h"
#include "ops/ops.h"

#include <string.h>

static const wk_entry *find_entry(wk_ctx *c, const wk_file *file, const char *name) {
    if (!wk_ready(c)) return NULL;
    if (!file) return wk_fail(c, WK_ETYPE, "get: the file is NULL");

    const char *path = file->input.quoted_path.chars;
    if (!name) {
        if (wk_entry_count(file) == 1) return wk_entries(file);
        return wk_fail(c, WK_ENAME, "%s holds %zu tensors, so a name is needed", path,
                       wk_entry_count(file));
    }
    int64_t index = wk_file_find(file, name);
    if (index >= 0) return &wk_entries(file)[index];
    return wk_fail(c, WK_ENAME, "%s has no tensor named %s%s", path, wk_quote(name).chars,
                   wk_file_has_names(file) ? "" : ": it holds one tensor, without a name");
}

static const wk_entry *find_readable(wk_ctx *c, const wk_file *file, const char *name) {
    const wk_entry *entry = find_entry(c, file, name);
    if (!entry || entry->type.dtype) return entry;
    wk_input_file named =
        wk_file_has_names(file) ? wk_input_for_part(entry->input, entry->name) : *entry->input;
    wk_refuse(c, &named, "it holds %s (dtype %s)", entry->unsupported.description,
              wk_quote(entry->unsupported.code).chars);
    return NULL;
}

/** A quantised matrix's packed codes are stored under its name, and must not be mistaken for it. */
static const wk_entry *find_plain(wk_ctx *c, const wk_file *file, const char *name) {
    const wk_entry *entry = find_readable(c, file, name);
    if (!entry || !wk_quantized_metadata(file, entry->name, strlen(entry->name))) return entry;
    return wk_fail(c, WK_EDTYPE, "%s is a quantised matrix, which wk_get_quantized reads",
                   wk_input_for_part(&file->input, entry->name).quoted_path.chars);
}

/** The strides of a column-major entry; NULL, which means row-major, for any other. */
static const int64_t *strides_of(const wk_entry *entry, int64_t strides[WK_MAX_DIMS]) {
    if (!entry->column_major) return NULL;
    int64_t stride = 1;
    for (int d = 0; d < entry->shape.ndim; d++) {
        strides[d] = stride;
        if (entry->shape.sizes[d]) stride *= entry->shape.sizes[d];
    }
    return strides;
}

static wk_tensor *copied(wk_ctx *c, const wk_entry *entry) {
    if (entry->view) return wk_load_lone_view(c, entry->view, WK_LOAD_COPY);
    if (entry->blocks) return wk_gguf_widen(c, entry);
    size_t mark = c->scope_count;
    int64_t strides[WK_MAX_DIMS];
    wk_tensor *tensor = wk_tensor_new(c, &wk_cpu_backend, entry->type.dtype, entry->shape.ndim,
                                      entry->shape.sizes, strides_of(entry, strides));
    if (!tensor) return NULL;

    // An empty tensor is checked too: damage to its header may be what made it empty.
    void *data = entry->size ? wk_tensor_data(tensor) : NULL;
    wk_input_file input =
        entry->member.has_checksum ? wk_input_for_part(entry->input, entry->name) : *entry->input;
    if (!wk_zip_member_read_checked(c, &input, &entry->member, entry->offset, data, entry->size) ||
        !wk_input_check_unchanged(c, entry->input))
        return wk_scope_drop_but(c, mark, NULL);

    wk_decode(c, entry->type, data, (size_t)wk_tensor_numel(tensor));
    return tensor;
}

static uint64_t start_in_file(const wk_entry *entry) { return entry->member.start + entry->offset; }

static bool can_map(const wk_entry *entry) {
    uint64_t alignment = (uint64_t)wk_item_size(wk_part_dtype(entry->type.dtype));
    return entry->input->mapping && !entry->member.is_deflated && !entry->blocks &&
           entry->type.encoding == WK_AS_IN_MEMORY && entry->size > 0 &&
           start_in_file(entry) % alignment == 0;
}

/** Verifies an entry's checksum only the first time that it is asked for. */
static bool verify_mapped(wk_ctx *c, const wk_entry *entry) {
    atomic_bool *is_verified = (atomic_bool *)&entry->is_verified;
    if (!entry->member.has_checksum || atomic_load(is_verified)) return true;
    wk_input_file named = wk_input_for_part(entry->input, entry->name);
    if (!wk_zip_member_check_mapped(c, &named, &entry->member)) return false;
    atomic_store(is_verified, true);
    return true;
}

static wk_tensor *mapped(wk_ctx *c, const wk_entry *entry) {
    if (!wk_input_check_unchanged(c, entry->input) || !verify_mapped(c, entry)) return NULL;
    wk_mapping *mapping = entry->input->mapping;
    int64_t strides[WK_MAX_DIMS];
    wk_tensor *tensor = wk_from_blob(c, mapping->pages + start_in_file(entry), entry->type.dtype,
                                     entry->shape.sizes, (size_t)entry->shape.ndim,
                                     strides_of(entry, strides), WK_READ_ONLY, wk_release, mapping);
    if (tensor) wk_object_retain(&mapping->object);
    return tensor;
}

wk_tensor *wk_get(wk_ctx *c, const wk_file *file, const char *name) {
    const wk_entry *entry = find_plain(c, file, name);
    if (!entry) return NULL;
    if (entry->view) return wk_load_lone_view(c, entry->view, WK_LOAD_READ_ONLY);
    if (can_map(entry)) return mapped(c, entry);

    // A copy is read-only too, or a program would work on some files and fail on others.
    wk_tensor *tensor = copied(c, entry);
    if (tensor) tensor->storage->read_only = true;
    return tensor;
}

wk_tensor *wk_get_copy(wk_ctx *c, const wk_file *file, const char *name) {
    const wk_entry *entry = find_plain(c, file, name);
    return entry ? copied(c, entry) : NULL;
}

static bool read_keywords(wk_ctx *c, const wk_arg *keywords, wk_loader *loader) {
    for (const wk_arg *each = keywords; each && each->key != WK_KEY_END && wk_ready(c); each++)
        if (each->key == WK_KEY_COPY && each->kind == WK_KIND_BOOL)
            loader->mode = each->as.integer ? WK_LOAD_COPY : WK_LOAD_READ_ONLY;
        else if (each->key == WK_KEY_DEVICE && each->kind == WK_KIND_DEVICE)
            loader->backend = wk_backend_for(c, (wk_device)each->as.integer);
        else
            wk_report(c, WK_ETYPE, "get_each: the only keywords are WK_COPY and WK_DEVICE");
    return wk_ready(c);
}

bool(wk_get_each)(wk_ctx *c, const wk_file *file,
                  bool (*take)(wk_ctx *c, void *state, size_t index, wk_tensor *tensor),
                  void *state, const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!file || !take)
        return wk_fail(c, WK_ETYPE, "get_each: the %s is NULL", file ? "function" : "file");
    wk_loader loader = {.mode = WK_LOAD_READ_ONLY};
    bool goes_on = read_keywords(c, keywords, &loader);
    for (size_t i = 0; goes_on && i < wk_entry_count(file); i++) {
        const size_t mark = wk_mark(c);
        const wk_entry *entry = &wk_entries(file)[i];
        wk_tensor *tensor =
            entry->view ? wk_load_view(c, &loader, entry->view)
                        : wk_loader_move(c, &loader,
                                         (loader.mode == WK_LOAD_COPY ? wk_get_copy : wk_get)(
                                             c, file, entry->name));
        goes_on = tensor && take(c, state, i, tensor) && wk_ready(c);
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    wk_loader_free(c, &loader);
    return goes_on;
}

wk_tensor *wk_get_stored(wk_ctx *c, const wk_file *file, const char *name) {
    const wk_entry *entry = find_readable(c, file, name);
    return entry ? copied(c, entry) : NULL;
}
