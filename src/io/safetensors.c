/** The .safetensors codec, and the header that it writes. */
#include "io/safetensors.h"

#include "io/elements.h"
#include "io/json.h"

#include <string.h>

enum { MAX_ITEM_WIDTH = 8 };

/** Where a dtype has several rows, saving uses the first. */
static const struct {
    const char *code;
    wk_element_type type;
} TYPES[] = {
    {"BOOL", {WK_BOOL, WK_ANY_BYTE_BOOL}},
    {"U8", {WK_UINT8, WK_AS_IN_MEMORY}},
    {"U16", {WK_UINT16, WK_AS_IN_MEMORY}},
    {"U32", {WK_UINT32, WK_AS_IN_MEMORY}},
    {"U64", {WK_UINT64, WK_AS_IN_MEMORY}},
    {"I8", {WK_INT8, WK_AS_IN_MEMORY}},
    {"I16", {WK_INT16, WK_AS_IN_MEMORY}},
    {"I32", {WK_INT32, WK_AS_IN_MEMORY}},
    {"I64", {WK_INT64, WK_AS_IN_MEMORY}},
    {"F16", {WK_FLOAT16, WK_AS_IN_MEMORY}},
    {"BF16", {WK_BFLOAT16, WK_AS_IN_MEMORY}},
    {"F32", {WK_FLOAT32, WK_AS_IN_MEMORY}},
    {"F64", {WK_FLOAT64, WK_AS_IN_MEMORY}},
    {"C64", {WK_COMPLEX64, WK_AS_IN_MEMORY}},
    {"F8_E4M3", {WK_BFLOAT16, WK_FLOAT8_E4M3FN}},
    {"F8_E4M3FNUZ", {WK_BFLOAT16, WK_FLOAT8_E4M3FNUZ}},
    {"F8_E5M2", {WK_BFLOAT16, WK_FLOAT8_E5M2}},
    {"F8_E5M2FNUZ", {WK_BFLOAT16, WK_FLOAT8_E5M2FNUZ}},
    {"F8_E8M0", {WK_BFLOAT16, WK_FLOAT8_E8M0FNU}},
};

wk_element_type wk_safetensors_type(const char *code) {
    for (size_t i = 0; i < WK_COUNT_OF(TYPES); i++)
        if (strcmp(code, TYPES[i].code) == 0) return TYPES[i].type;
    return (wk_element_type){WK_NO_DTYPE, WK_AS_IN_MEMORY};
}

static const char *code_of(wk_dtype dtype) {
    for (size_t i = 0; i < WK_COUNT_OF(TYPES); i++)
        if (TYPES[i].type.dtype == dtype) return TYPES[i].code;
    return NULL;
}

static bool check_tensors(wk_ctx *c, const wk_contents *contents) {
    for (size_t i = 0; i < contents->count; i++) {
        wk_named_tensor named = contents->tensors[i];
        if (strcmp(named.name, WK_SAFETENSORS_METADATA) == 0)
            return wk_refuse_to_save(c, contents, WK_EARGUMENT,
                                     "the format reserves the name '" WK_SAFETENSORS_METADATA "'");
        if (!code_of(named.tensor->dtype))
            return wk_refuse_to_save(c, contents, WK_EDTYPE, "%s is %s, which .safetensors lacks",
                                     wk_quote(named.name).chars,
                                     wk_dtype_name(named.tensor->dtype));
    }
    return true;
}

/** Puts the widest elements first, which aligns every tensor without a gap, and otherwise keeps
 *  the order. Sets offsets[i] to the data offset of the tensor that was i-th before sorting. */
static void lay_out(const wk_contents *contents, wk_named_tensor *ordered, uint64_t *offsets) {
    uint64_t offset = 0;
    for (int64_t width = MAX_ITEM_WIDTH; width > 0; width /= 2)
        for (size_t i = 0; i < contents->count; i++) {
            const wk_tensor *tensor = contents->tensors[i].tensor;
            if (wk_item_size(tensor->dtype) != width) continue;
            *ordered++ = contents->tensors[i];
            offsets[i] = offset;
            offset += wk_saved_bytes(tensor);
        }
}

static void add_key(wk_ctx *c, wk_buffer *header, const char *key, bool is_first) {
    if (!is_first) wk_buffer_add_text(c, header, ",");
    wk_json_add_string(c, header, key);
    wk_buffer_add_text(c, header, ":");
}

static void add_metadata(wk_ctx *c, wk_buffer *header, const wk_contents *contents) {
    add_key(c, header, WK_SAFETENSORS_METADATA, true);
    wk_buffer_add_text(c, header, "{");
    for (size_t i = 0; i < contents->metadata_count; i++) {
        add_key(c, header, contents->metadata[i].key, i == 0);
        wk_json_add_string(c, header, contents->metadata[i].text);
    }
    wk_buffer_add_text(c, header, "}");
}

static void add_entry(wk_ctx *c, wk_buffer *header, const wk_tensor *tensor, uint64_t offset) {
    wk_buffer_add_text(c, header, "{\"dtype\":");
    wk_json_add_string(c, header, code_of(tensor->dtype));
    wk_buffer_add_text(c, header, ",\"shape\":[");
    for (int d = 0; d < tensor->ndim; d++) {
        if (d > 0) wk_buffer_add_text(c, header, ",");
        wk_buffer_add_decimal(c, header, (uint64_t)tensor->sizes[d]);
    }
    wk_buffer_add_text(c, header, "],\"data_offsets\":[");
    wk_buffer_add_decimal(c, header, offset);
    wk_buffer_add_text(c, header, ",");
    wk_buffer_add_decimal(c, header, offset + wk_saved_bytes(tensor));
    wk_buffer_add_text(c, header, "]}");
}

static bool make_header(wk_ctx *c, wk_contents *contents, wk_buffer *header) {
    if (!check_tensors(c, contents)) return false;
    wk_named_tensor *ordered = wk_scratch(c, (contents->count + 1) * sizeof *ordered);
    uint64_t *offsets = ordered ? wk_scratch(c, (contents->count + 1) * sizeof *offsets) : NULL;
    if (!offsets) return false;
    lay_out(contents, ordered, offsets);

    wk_buffer_extend(c, header, WK_SAFETENSORS_PREFIX);
    wk_buffer_add_text(c, header, "{");
    if (contents->metadata_count) add_metadata(c, header, contents);
    for (size_t i = 0; i < contents->count; i++) {
        add_key(c, header, contents->tensors[i].name, i == 0 && contents->metadata_count == 0);
        add_entry(c, header, contents->tensors[i].tensor, offsets[i]);
    }
    wk_buffer_add_text(c, header, "}");
    while (wk_ready(c) && header->size % MAX_ITEM_WIDTH) wk_buffer_add_text(c, header, " ");
    if (!wk_ready(c)) return false;

    uint64_t length = header->size - WK_SAFETENSORS_PREFIX;
    if (length > WK_SAFETENSORS_HEADER_LIMIT)
        return wk_refuse_to_save(c, contents, WK_EVALUE,
                                 "its header would take %" PRIu64 " bytes, and the limit is %d",
                                 length, WK_SAFETENSORS_HEADER_LIMIT);
    memcpy(header->data, &length, WK_SAFETENSORS_PREFIX);
    contents->tensors = ordered;
    return true;
}

const wk_codec wk_safetensors_codec = {
    .name = "safetensors",
    .has_names = true,
    .read_header = wk_safetensors_read_header,
    .make_header = make_header,
};
