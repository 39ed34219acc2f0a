/** A .pt2 archive's weights: finding each one's view of a payload, and then loading them all. */
#include "io/checkpoint.h"
#include "io/json_tree.h"
#include "program/import/archive_parts.h"

#include <string.h>

// Empty payloads stand for weights that were never given values, and cost a file nothing.
enum { MAX_ZERO_BYTES = 1 << 30 };

const wk_dtype wk_pt2_dtypes[WK_PT2_DTYPE_END] = {
    [1] = WK_UINT8,      [2] = WK_INT8,        [3] = WK_INT16,   [4] = WK_INT32,
    [5] = WK_INT64,      [6] = WK_FLOAT16,     [7] = WK_FLOAT32, [8] = WK_FLOAT64,
    [10] = WK_COMPLEX64, [11] = WK_COMPLEX128, [12] = WK_BOOL,   [13] = WK_BFLOAT16,
    [28] = WK_UINT16,    [34] = WK_UINT32,     [35] = WK_UINT64};

/** The weights of the state dict, or the constants. */
typedef struct {
    wk_name_map numbers;
    const wk_json_value *config; // has a member for each
    const wk_state *dict;        // in place of that, up to PyTorch 2.8
} weight_table;

typedef struct {
    wk_ctx *c;
    const wk_pt2 *archive;
    wk_arena arena;
    weight_table tables[2];
    wk_payload **payloads; // for each member of the archive
    uint64_t zero_bytes;
} reader;

static void read_config(reader *r, const char *member, weight_table *table) {
    size_t size = 0;
    char *text = wk_torch_zip_read(r->c, &r->archive->zip, member, &size);
    const wk_input_file named = wk_input_for_part(&r->archive->input, member);
    const wk_json_reader json = {r->c, &named, &r->arena};
    table->config =
        wk_json_get(&json, wk_json_parse(&json, text, size, "device"), "config", WK_JSON_OBJECT);
    for (uint32_t i = 0; i < table->config->count; i++)
        wk_name_map_set(r->c, &r->arena, &table->numbers, table->config->items[i].key, i);
}

static void read_pickled(reader *r, const char *member, weight_table *table) {
    const wk_input_file *input = wk_torch_zip_open_nested(r->c, &r->archive->zip, member);
    const wk_state *dict = table->dict =
        input && input->size ? wk_read_checkpoint(r->c, &r->arena, input) : NULL;
    if (dict && !wk_is_mapping(dict)) wk_refuse(r->c, input, "it is not a dict");
    for (size_t i = 0; dict && wk_ready(r->c) && i < dict->count; i += 2)
        if (dict->items[i]->type == WK_STATE_TEXT && dict->items[i + 1]->type == WK_STATE_TENSOR)
            wk_name_map_set(r->c, &r->arena, &table->numbers, dict->items[i]->bytes,
                            (int64_t)i + 1);
}

static int64_t read_size(const wk_json_reader *json, const wk_json_value *size) {
    return wk_json_get(json, size, "as_int", WK_JSON_INT)->integer;
}

static bool refuse_float8(wk_ctx *c, const wk_input_file *named) {
    return wk_refuse(c, named,
                     "it is float8, which wick does not compute in; convert the model with "
                     ".bfloat16() before exporting it");
}

bool wk_pt2_check_type(wk_ctx *c, const wk_input_file *named, wk_element_type type) {
    return type.encoding < WK_FLOAT8_E4M3FN || refuse_float8(c, named);
}

static bool read_layout(const wk_json_reader *json, const wk_json_value *meta, bool is_big_endian,
                        wk_saved_view *view) {
    enum { FIRST_FLOAT8 = 29, LAST_FLOAT8 = 33 };
    wk_ctx *c = json->c;
    const int64_t code = wk_json_get(json, meta, "dtype", WK_JSON_INT)->integer;
    const wk_json_value *sizes = wk_json_get(json, meta, "sizes", WK_JSON_LIST);
    const wk_json_value *strides = wk_json_get(json, meta, "strides", WK_JSON_LIST);
    if (code >= FIRST_FLOAT8 && code <= LAST_FLOAT8) return refuse_float8(c, json->input);
    if (code < 0 || code >= WK_PT2_DTYPE_END || !wk_pt2_dtypes[code])
        return wk_refuse(c, json->input, "wick lacks its dtype, number %" PRId64 " of the schema",
                         code);
    if (wk_json_get(json, meta, "layout", WK_JSON_INT)->integer != WK_PT2_STRIDED)
        return wk_refuse(c, json->input, "it is not strided; make it so with .to_dense()");
    if (sizes->count > WK_MAX_DIMS || strides->count != sizes->count)
        return wk_refuse(c, json->input, "it has %u sizes and %u strides, of at most %d each",
                         sizes->count, strides->count, WK_MAX_DIMS);

    view->type = wk_type_in_payload(wk_pt2_dtypes[code], is_big_endian);
    view->offset = read_size(json, wk_json_get(json, meta, "storage_offset", WK_JSON_OBJECT));
    view->shape.ndim = (int)sizes->count;
    for (uint32_t d = 0; d < sizes->count; d++) {
        view->shape.sizes[d] = read_size(json, &sizes->items[d]);
        view->strides[d] = read_size(json, &strides->items[d]);
    }
    return wk_ready(c);
}

static wk_payload *find_payload(reader *r, const char *folder, const char *name) {
    const wk_torch_zip *zip = &r->archive->zip;
    const char *member = wk_arena_format(r->c, &r->arena, "data/%s/%s", folder, name);
    if (!member) return NULL;
    const int64_t number = wk_name_map_find(&zip->numbers, member);
    if (number >= 0 && r->payloads[number]) return r->payloads[number];

    wk_payload *payload = wk_arena_allocate(r->c, &r->arena, 1, sizeof *payload);
    if (!payload || !wk_torch_zip_locate(r->c, zip, member, &payload->member)) return NULL;
    payload->name = member;
    payload->input = zip->input;
    // PyTorch gives all the weights that have no values one empty payload, but they are not tied.
    if (payload->member.size) r->payloads[number] = payload;
    return payload;
}

/** Makes an empty payload stand for enough zeros to hold the view. */
static bool fit_zeros(reader *r, const wk_input_file *named, const wk_saved_view *view) {
    const int64_t end = wk_view_end(view);
    if (end < 0) return true; // which wk_check_view refuses
    r->zero_bytes += (uint64_t)end;
    view->payload->zero_bytes = (uint64_t)end;
    return r->zero_bytes <= MAX_ZERO_BYTES ||
           wk_refuse(r->c, named,
                     "it was saved without values, and such weights may take %d bytes in all; "
                     "export the model with real weights",
                     MAX_ZERO_BYTES);
}

static const wk_saved_view *view_in_config(reader *r, const wk_input_file *named,
                                           const wk_json_value *item, const char *folder,
                                           bool *requires_grad) {
    const wk_json_reader json = {r->c, named, &r->arena};
    if (wk_json_get_optional(&json, item, "use_pickle", WK_JSON_BOOL)->integer)
        wk_refuse(r->c, named, "it is a pickled %s",
                  wk_json_find(item, "tensor_meta")
                      ? "tensor subclass; turn it into plain tensors before exporting, as "
                        "run_decompositions() does"
                      : "custom object, which only PyTorch can use; export the model without it");
    const char *path = wk_json_get(&json, item, "path_name", WK_JSON_STRING)->text;
    const wk_json_value *meta = wk_json_get(&json, item, "tensor_meta", WK_JSON_OBJECT);
    *requires_grad = wk_json_get_optional(&json, meta, "requires_grad", WK_JSON_BOOL)->integer;
    wk_saved_view *view = wk_arena_allocate(r->c, &r->arena, 1, sizeof *view);
    if (!view || !read_layout(&json, meta, r->archive->zip.is_big_endian, view)) return NULL;

    const wk_payload *payload = view->payload = find_payload(r, folder, path);
    if (!payload || (!payload->member.size && !fit_zeros(r, named, view))) return NULL;
    return wk_check_view(r->c, named, view, payload->member.size + payload->zero_bytes) ? view
                                                                                        : NULL;
}

static const wk_saved_view *find_view(reader *r, wk_pt2_weight *weight) {
    const wk_input_file named = wk_input_for_part(&r->archive->input, weight->name);
    // Releases differ on which of the tables holds a buffer that is not persistent.
    for (int i = 0, which = weight->is_constant; i < 2; i++, which = !which) {
        const weight_table *table = &r->tables[which];
        const int64_t number = wk_name_map_find(&table->numbers, weight->name);
        if (number < 0 || (!table->dict && !table->config)) continue;
        if (!table->dict)
            return view_in_config(r, &named, &table->config->items[number], wk_pt2_folders[which],
                                  &weight->requires_grad);
        const wk_pickle_node *node = wk_node_of(table->dict->items[number]);
        weight->requires_grad = node->state.requires_grad;
        return wk_pt2_check_type(r->c, &named, node->view->type) ? node->view : NULL;
    }
    wk_refuse(r->c, &r->archive->input, "it lacks the weight %s", wk_quote(weight->name).chars);
    return NULL;
}

/** A text that is equal for equal views of one payload. */
static const char *key_of(reader *r, const wk_saved_view *view) {
    const char *key = wk_arena_format(r->c, &r->arena, "%p %d %u %" PRId64, (void *)view->payload,
                                      view->type.dtype, view->flips, view->offset);
    for (int d = 0; d < view->shape.ndim; d++)
        key = wk_arena_format(r->c, &r->arena, "%s %" PRId64 ":%" PRId64, key, view->shape.sizes[d],
                              view->strides[d]);
    return key;
}

static void load_views(reader *r, const wk_saved_view *const *views, wk_pt2_weight *weights,
                       size_t count) {
    wk_loader loader = {.mode = WK_LOAD_WRITABLE};
    wk_name_map firsts = {0};
    const char *key;
    for (size_t i = 0; i < count && wk_ready(r->c) && (key = key_of(r, views[i])); i++) {
        const int64_t first = wk_name_map_find(&firsts, key);
        weights[i].tensor =
            first >= 0 ? weights[first].tensor : wk_load_view(r->c, &loader, views[i]);
        if (first < 0) wk_name_map_set(r->c, &r->arena, &firsts, key, (int64_t)i);
    }
    wk_loader_free(r->c, &loader);
}

/** Drops the scope's entries from `start` up to `end`, and keeps the later ones. */
static void drop_between(wk_ctx *c, size_t start, size_t end) {
    for (size_t i = start; i < end; i++) {
        wk_release(c->scope[i]);
        c->scope[i] = NULL;
    }
}

bool wk_pt2_read_weights(wk_ctx *c, wk_pt2 *archive, wk_pt2_weight *weights, size_t count) {
    if (!wk_ready(c) || count == 0) return wk_ready(c);
    const size_t mark = c->scope_count;
    reader r = {.c = c, .archive = archive};
    r.payloads = wk_arena_allocate(c, &r.arena, archive->zip.count, sizeof *r.payloads);
    const wk_saved_view **views = wk_arena_allocate(c, &r.arena, count, sizeof *views);
    for (int i = 0; i < 2; i++) {
        const char *member = archive->weights[i];
        (strcmp(strrchr(member, '.'), ".pt") == 0 ? read_pickled : read_config)(&r, member,
                                                                                &r.tables[i]);
    }
    for (size_t i = 0; i < count && wk_ready(c); i++) views[i] = find_view(&r, &weights[i]);

    const size_t first_tensor = c->scope_count;
    load_views(&r, views, weights, count);
    drop_between(c, mark, first_tensor);
    wk_arena_free(c->allocator, &r.arena);
    return wk_ready(c);
}
