/** Writing a .pt2 archive: new weights, beside the other members of the one that was read. */
#include "io/json.h"
#include "io/spans.h"
#include "program/import/archive_parts.h"

#include <string.h>

typedef struct {
    wk_ctx *c;
    const wk_pt2 *archive;
    wk_zip_writer zip;
    wk_arena arena;
    wk_buffer config;
} writer;

// PyTorch tells a constant tensor from an object by the start of its payload's name.
static const char *const PAYLOAD_PREFIXES[2] = {"weight_", "tensor_"};

static void add_text(writer *w, const char *text) { wk_buffer_add_text(w->c, &w->config, text); }

static void add_number(writer *w, const char *before, int64_t number) {
    add_text(w, before);
    wk_buffer_add_decimal(w->c, &w->config, (uint64_t)number);
}

static void add_sizes(writer *w, const char *before, const int64_t *sizes, int count) {
    add_text(w, before);
    for (int d = 0; d < count; d++) {
        add_number(w, d ? ", {\"as_int\": " : "{\"as_int\": ", sizes[d]);
        add_text(w, "}");
    }
}

static void describe_weight(writer *w, const wk_pt2_weight *weight, int64_t payload) {
    const wk_tensor *tensor = weight->tensor;
    int code = 0;
    while (wk_pt2_dtypes[code] != tensor->dtype) code++;
    wk_json_add_string(w->c, &w->config, weight->name);
    add_text(w, ": {\"path_name\": \"");
    add_number(w, PAYLOAD_PREFIXES[weight->is_constant], payload);
    add_text(w, weight->is_parameter ? "\", \"is_param\": true" : "\", \"is_param\": false");
    add_number(w, ", \"use_pickle\": false, \"tensor_meta\": {\"dtype\": ", code);
    add_sizes(w, ", \"sizes\": [", tensor->sizes, tensor->ndim);
    add_sizes(w, "], \"strides\": [", tensor->strides, tensor->ndim);
    add_number(
        w, "], \"storage_offset\": {\"as_int\": ", wk_tensor_numel(tensor) ? tensor->offset : 0);
    add_text(w,
             weight->requires_grad ? "}, \"requires_grad\": true" : "}, \"requires_grad\": false");
    add_number(w,
               ", \"device\": {\"type\": \"cpu\", \"index\": null}, \"layout\": ", WK_PT2_STRIDED);
    add_text(w, "}}");
}

static void write_weights(writer *w, const wk_pt2_weight *weights, size_t count, bool is_constant) {
    wk_ctx *c = w->c;
    wk_spans spans = {0};
    w->config.size = 0;
    add_text(w, "{\"config\": {");
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        if (weights[i].is_constant != is_constant) continue;
        if (wk_span_count(&spans)) add_text(w, ", ");
        describe_weight(w, &weights[i], wk_spans_add(c, &spans, weights[i].tensor));
    }
    add_text(w, "}}");

    // Whole storages are written, since as_strided in the graph may reach any part of one.
    for (size_t i = 0; i < wk_span_count(&spans) && wk_ready(c); i++) {
        wk_saved_span *span = wk_span_at(&spans, i);
        span->start = 0;
        if (span->end)
            span->end = (int64_t)span->tensor->storage->size / wk_item_size(span->tensor->dtype);
    }
    const char *folder = wk_pt2_folders[is_constant];
    wk_spans_write(
        c, &spans, &w->zip,
        wk_arena_format(c, &w->arena, "archive/data/%s/%s", folder, PAYLOAD_PREFIXES[is_constant]));
    wk_zip_add_member(
        c, &w->zip,
        wk_arena_format(c, &w->arena, "archive/data/%s/model_%s_config.json", folder, folder),
        w->config.data, w->config.size);
    wk_spans_free(c, &spans);
}

/** A member that is absent is written empty. */
static void copy_member(writer *w, const char *source, const char *target) {
    wk_ctx *c = w->c;
    const wk_torch_zip *zip = &w->archive->zip;
    const size_t mark = c->scope_count;
    wk_zip_member member = {0};
    if (wk_torch_zip_has(zip, source)) wk_torch_zip_locate(c, zip, source, &member);
    const wk_input_file named = wk_input_for_part(zip->input, source);
    char *bytes = wk_ready(c) ? wk_scratch(c, member.size) : NULL;
    if (bytes && wk_zip_member_read_checked(c, &named, &member, 0, bytes, member.size))
        wk_zip_add_member(c, &w->zip, target, bytes, member.size);
    wk_scope_drop(c, mark);
}

static void copy_extra_files(writer *w) {
    const wk_torch_zip *zip = &w->archive->zip;
    const char *folder = zip->kind == WK_ZIP_FLAT_PROGRAM ? "extra_files/" : "extra/";
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = wk_torch_zip_name(zip, i);
        if (strncmp(name, folder, strlen(folder)) != 0) continue;
        const char *target =
            wk_arena_format(w->c, &w->arena, "archive/extra/%s", name + strlen(folder));
        if (target && (strlen(target) > WK_ZIP_MAX_NAME || wk_zip_name_fault(target)))
            wk_refuse(w->c, zip->input, "its member %s has a name that wick does not write",
                      wk_quote(name).chars);
        copy_member(w, name, target);
    }
}

wk_tensor *wk_pt2_write(wk_ctx *c, const wk_pt2 *archive, const wk_pt2_weight *weights,
                        size_t count, const char *path) {
    if (!wk_ready(c)) return NULL;
    const size_t mark = c->scope_count;
    writer w = {c, archive, .zip = {wk_output_start(c, path), .alignment = WK_CACHE_LINE}};
    wk_output_file *output = w.zip.output;
    if (!output) return wk_scope_drop_but(c, mark, NULL);

    bool is_quantized = false;
    for (size_t i = 0; i < count; i++) is_quantized |= weights[i].is_image;

    // torch.export.load takes only the model that is named "model".
    copy_member(&w, archive->graph, "archive/models/model.json");
    write_weights(&w, weights, count, false);
    write_weights(&w, weights, count, true);
    copy_member(&w, archive->samples, "archive/data/sample_inputs/model.pt");
    copy_extra_files(&w);
    wk_zip_add_text(c, &w.zip, "archive/archive_format", "pt2");
    wk_zip_add_text(c, &w.zip, "archive/archive_version",
                    is_quantized ? WK_PT2_QUANTIZED_VERSION : "0");
    wk_zip_add_text(c, &w.zip, "archive/.data/version", "6\n");
    wk_zip_add_text(c, &w.zip, "archive/byteorder", "little");
    wk_zip_finish(c, &w.zip);
    if (wk_ready(c)) wk_pt2_check_unchanged(c, archive); // or mapped weights may have been wrong
    wk_buffer_free(c->allocator, &w.config);
    wk_arena_free(c->allocator, &w.arena);
    return wk_scope_drop_but(c, mark, wk_output_finish(c, output) ? wk_output_bytes(output) : NULL);
}
