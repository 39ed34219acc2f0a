/** Finding and reading the quantised matrices of a file. */
#include "io/gguf_types.h"
#include "quant/stored.h"

#include <stdio.h>
#include <string.h>

/** The entry of that name, if it is a GGUF tensor that a quantised matrix holds exactly. */
static const wk_entry *find_gguf_matrix(const wk_file *file, const char *name) {
    const int64_t index = wk_file_find(file, name);
    const wk_entry *entry = index < 0 ? NULL : &wk_entries(file)[index];
    if (!entry || !entry->blocks || entry->shape.ndim != 2 || !entry->size) return NULL;
    return entry->blocks->has_minimums ? NULL : entry;
}

static wk_quantized_meta gguf_meta(const wk_entry *entry) {
    return (wk_quantized_meta){.rows = entry->shape.sizes[0],
                               .columns = entry->shape.sizes[1],
                               .group_size = entry->blocks->group_size,
                               .bits = entry->blocks->bits,
                               .dtype = WK_FLOAT32};
}

static wk_quantized *read_gguf_matrix(wk_ctx *c, const wk_entry *entry) {
    const wk_gguf_type *type = entry->blocks;
    const wk_quantized_meta meta = gguf_meta(entry);
    wk_parts parts = {0};
    if (!(parts.codes = wk_gguf_codes(c, entry, &parts.scales))) return NULL;
    if (type->levels)
        parts.levels = wk_from_data(c, type->levels, WK_INT8, WK_LIST(1 << type->bits));
    else if (type->zero != 1 << (type->bits - 1))
        parts.zeros = wk_full_like(c, parts.scales, wk_int(c, type->zero), WK_DTYPE(WK_UINT8));
    return wk_ready(c) ? wk_check_and_assemble(c, &meta, parts) : NULL;
}

bool wk_file_is_quantized(const wk_file *file, const char *name) {
    return wk_is_stored_matrix(file, name) || find_gguf_matrix(file, name);
}

bool wk_file_is_quantized_part(const wk_file *file, size_t index) {
    return wk_is_stored_part(file, index) || find_gguf_matrix(file, wk_file_name(file, index));
}

static bool check_is_quantized(wk_ctx *c, const wk_file *file, const char *name) {
    return wk_check_given(c, file, "file") && wk_check_given(c, name, "name") &&
           (wk_file_is_quantized(file, name) ||
            wk_fail(c, WK_ENAME, "the file has no quantised matrix named %s",
                    wk_quote(name).chars));
}

/** Turns an error about the matrix's parts into one about the file's format. */
static void blame_file(wk_ctx *c, const char *name) {
    if (c->status == WK_OK || c->status == WK_ENOMEM || c->status == WK_EIO) return;
    char cause[WK_MESSAGE_BYTES];
    size_t prefix = strlen(c->operator_name) + strlen(": ");
    snprintf(cause, sizeof cause, "%s",
             c->message + (strncmp(c->message, c->operator_name, prefix - 2) ? 0 : prefix));
    wk_clear(c);
    wk_report(c, WK_EFORMAT, "cannot read %s: %s", wk_quote(name).chars, cause);
}

bool wk_file_describe_quantized(wk_ctx *c, const wk_file *file, const char *name,
                                wk_quantized_info *info) {
    if (!wk_ready(c)) return false;
    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = "file_describe_quantized";
    if (check_is_quantized(c, file, name) && wk_check_given(c, info, "info")) {
        const wk_entry *entry = find_gguf_matrix(file, name);
        wk_quantized_meta meta;
        bool is_rotated = false;
        if (entry) meta = gguf_meta(entry);
        if (entry || wk_describe_stored_matrix(c, file, name, &meta, &is_rotated))
            *info = (wk_quantized_info){meta.rows,  meta.columns,       meta.bits, meta.group_size,
                                        meta.dtype, meta.is_transposed, is_rotated};
        blame_file(c, name);
    }
    c->operator_name = outer_name;
    return wk_ready(c);
}

wk_quantized *wk_get_quantized(wk_ctx *c, const wk_file *file, const char *name) {
    if (!wk_ready(c)) return NULL;
    const size_t mark = c->scope_count;
    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = "get_quantized";
    wk_quantized *weight = NULL;
    if (check_is_quantized(c, file, name)) {
        const wk_entry *entry = find_gguf_matrix(file, name);
        weight = entry ? read_gguf_matrix(c, entry) : wk_read_stored_matrix(c, file, name);
        blame_file(c, name);
    }
    c->operator_name = outer_name;
    return wk_scope_drop_but(c, mark, wk_ready(c) ? weight : NULL);
}
