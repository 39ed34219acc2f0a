/** Quantised matrices in .safetensors files. docs/quant.md defines the format. */
#include "quant/stored.h"

#include "io/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

#define SCALES_SUFFIX ":scales"
#define ZEROS_SUFFIX ":zeros"

enum { VERSION = 1 };

bool wk_is_stored_matrix(const wk_file *file, const char *name) {
    return file && name && wk_quantized_metadata(file, name, strlen(name));
}

bool wk_is_stored_part(const wk_file *file, size_t index) {
    const char *name = wk_file_name(file, index), *colon = name ? strrchr(name, ':') : NULL;
    bool has_suffix =
        colon && (strcmp(colon, SCALES_SUFFIX) == 0 || strcmp(colon, ZEROS_SUFFIX) == 0);
    const wk_metadata_item *owner =
        has_suffix ? wk_quantized_metadata(file, name, (size_t)(colon - name)) : NULL;
    // Scales whose codes are gone are plain tensors, or readers would pass over them unseen.
    return wk_is_stored_matrix(file, name) ||
           (owner && wk_file_find(file, owner->key + strlen(WK_QUANTIZED_KEY_PREFIX)) >= 0);
}

static char *joined(wk_ctx *c, const char *first, const char *second) {
    size_t size = strlen(first) + strlen(second) + 1;
    char *text = wk_ready(c) ? wk_scratch(c, size) : NULL;
    if (text) snprintf(text, size, "%s%s", first, second);
    return text;
}

// Reading

/** Moves past "label=digits ". */
static bool read_field(const char **text, const char *label, int64_t *value) {
    size_t length = strlen(label), digits = 0;
    if (strncmp(*text, label, length) != 0) return false;
    const char *at = *text + length;
    for (*value = 0; at[digits] >= '0' && at[digits] <= '9'; digits++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, at[digits] - '0', value))
            return false;
    *text = at + digits + 1;
    return digits > 0 && at[digits] == ' ';
}

static bool read_description(wk_ctx *c, const char *whole, wk_quantized_meta *meta,
                             int64_t *has_zeros) {
    const char *text = whole;
    int64_t version = VERSION, bits, transposed, count;
    if (read_field(&text, "version=", &version) && version != VERSION)
        return wk_fail(c, WK_EFORMAT,
                       "it is in version %" PRId64 " of the format, and wick %s reads version %d",
                       version, wk_version(), VERSION);
    if (text == whole || !read_field(&text, "rows=", &meta->rows) ||
        !read_field(&text, "columns=", &meta->columns) || !read_field(&text, "bits=", &bits) ||
        !read_field(&text, "group_size=", &meta->group_size) ||
        !read_field(&text, "zeros=", has_zeros) || *has_zeros > 1 ||
        !read_field(&text, "transposed=", &transposed) || transposed > 1 ||
        strncmp(text, "dtype=", 6) != 0 ||
        __builtin_mul_overflow(meta->rows, meta->columns, &count) || count > INT64_MAX / 2)
        return wk_fail(c, WK_EFORMAT, "its description makes no sense: %s", wk_quote(whole).chars);
    meta->dtype = wk_dtype_find(text + 6);
    meta->bits = (int)bits;
    meta->is_transposed = transposed;
    return wk_check_quantized_meta(c, bits, meta->group_size, meta->dtype);
}

bool wk_describe_stored_matrix(wk_ctx *c, const wk_file *file, const char *name,
                               wk_quantized_meta *meta) {
    int64_t has_zeros;
    return read_description(c, wk_quantized_metadata(file, name, strlen(name))->text, meta,
                            &has_zeros);
}

wk_quantized *wk_read_stored_matrix(wk_ctx *c, const wk_file *file, const char *name) {
    wk_quantized_meta meta;
    int64_t has_zeros;
    if (!read_description(c, wk_quantized_metadata(file, name, strlen(name))->text, &meta,
                          &has_zeros))
        return NULL;
    const char *scales_name = joined(c, name, SCALES_SUFFIX),
               *zeros_name = joined(c, name, ZEROS_SUFFIX);
    wk_tensor *codes = wk_get_stored(c, file, name), *scales = wk_get_copy(c, file, scales_name);
    wk_tensor *zeros = has_zeros ? wk_get_copy(c, file, zeros_name) : NULL;
    if (!wk_ready(c)) return NULL;

    int64_t size = wk_packed_size(&meta);
    if (codes->dtype != WK_UINT8 || !wk_has_sizes(codes, 1, &size))
        return wk_fail(c, WK_EFORMAT, "its codes must be %" PRId64 " of uint8, not %s of %s", size,
                       wk_shape_text(codes).chars, wk_dtype_name(codes->dtype));
    if (meta.bits < 8) codes = wk_unpack(c, codes, meta.bits, WK_FILE_BLOCK);
    codes = wk_view(c, wk_narrow(c, codes, 0, 0, meta.rows * meta.columns),
                    WK_LIST(meta.rows, meta.columns));
    return wk_quantized_from_parts(c, codes, scales, zeros, meta.bits,
                                   WK_GROUP_SIZE(meta.group_size), WK_DTYPE(meta.dtype),
                                   WK_TRANSPOSED_IF(meta.is_transposed));
}

// Writing

typedef struct {
    const char **names;
    wk_tensor **tensors;
    wk_arg *keywords;
    size_t count, keyword_count;
} contents;

static void add_tensor(contents *all, const char *name, wk_tensor *tensor) {
    all->names[all->count] = name;
    all->tensors[all->count++] = tensor;
}

static void add_matrix(wk_ctx *c, contents *all, const char *name, const wk_quantized *weight) {
    const wk_quantized_meta *meta = &weight->meta;
    size_t mark = c->scope_count;
    wk_tensor *scales, *zeros,
        *codes = wk_flatten(c, wk_quantized_parts(c, weight, &scales, &zeros));
    int64_t padding = -(meta->rows * meta->columns) & (WK_FILE_BLOCK - 1);
    if (padding) codes = wk_cat(c, WK_TENSORS(codes, wk_new_zeros(c, codes, WK_LIST(padding))));
    if (meta->bits < 8) codes = wk_pack(c, codes, meta->bits, WK_FILE_BLOCK);
    wk_scope_keep(c, mark, (void *[]){codes, scales, zeros}, 3);
    add_tensor(all, name, codes);
    add_tensor(all, joined(c, name, SCALES_SUFFIX), scales);
    if (zeros) add_tensor(all, joined(c, name, ZEROS_SUFFIX), zeros);

    char text[192];
    snprintf(text, sizeof text,
             "version=%d rows=%" PRId64 " columns=%" PRId64 " bits=%d group_size=%" PRId64
             " zeros=%d transposed=%d dtype=%s",
             VERSION, meta->rows, meta->columns, meta->bits, meta->group_size, zeros != NULL,
             meta->is_transposed, wk_dtype_name(meta->dtype));
    all->keywords[all->keyword_count++] =
        wk_arg_text(WK_KEY_METADATA_KEY, joined(c, WK_QUANTIZED_KEY_PREFIX, name));
    all->keywords[all->keyword_count++] = wk_arg_text(WK_KEY_METADATA_TEXT, joined(c, text, ""));
}

/** A tensor that is named as a matrix's zeros would be taken for a part of it. */
static bool check_zeros_name(wk_ctx *c, const char *name, const char *const *names,
                             wk_quantized *const *weights, size_t count) {
    const char *colon = strrchr(name, ':');
    size_t length = colon ? (size_t)(colon - name) : 0;
    for (size_t i = 0; colon && strcmp(colon, ZEROS_SUFFIX) == 0 && i < count; i++)
        if (weights[i] && names[i] && strncmp(names[i], name, length) == 0 && !names[i][length])
            return wk_fail(c, WK_EARGUMENT, "the name %s is that of a matrix's zeros",
                           wk_quote(name).chars);
    return true;
}

/** Refuses the metadata keys of quantised matrices. One copied from another file would make a plain
 *  tensor be read as codes. */
static bool check_metadata_key(wk_ctx *c, const wk_arg *keyword) {
    bool is_key =
        keyword->key == WK_KEY_METADATA_KEY && keyword->kind == WK_KIND_TEXT && keyword->as.text;
    if (!is_key ||
        strncmp(keyword->as.text, WK_QUANTIZED_KEY_PREFIX, strlen(WK_QUANTIZED_KEY_PREFIX)) != 0)
        return true;
    return wk_fail(c, WK_EARGUMENT, "the metadata key %s is reserved for a quantised matrix",
                   wk_quote(keyword->as.text).chars);
}

static void save(wk_ctx *c, const char *path, const char *const *names, wk_tensor *const *tensors,
                 wk_quantized *const *weights, size_t count, const wk_arg *keywords) {
    if (count && !(wk_check_given(c, names, "names") && wk_check_given(c, tensors, "tensors") &&
                   wk_check_given(c, weights, "weights")))
        return;
    size_t given = 0;
    for (; keywords && keywords[given].key != WK_KEY_END; given++)
        if (!check_metadata_key(c, &keywords[given])) return;
    contents all = {wk_scratch(c, (3 * count + 1) * sizeof(char *)),
                    wk_scratch(c, (3 * count + 1) * sizeof(wk_tensor *)),
                    wk_scratch(c, (2 * count + given + 1) * sizeof(wk_arg)), 0, 0};
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        if (!wk_check_given(c, names[i], "names") ||
            !check_zeros_name(c, names[i], names, weights, count))
            return;
        if (!tensors[i] == !weights[i])
            wk_report(c, WK_ETYPE, "%s must have either a tensor or a quantised matrix",
                      wk_quote(names[i]).chars);
        else if (weights[i])
            add_matrix(c, &all, names[i], weights[i]);
        else
            add_tensor(&all, names[i], tensors[i]);
    }
    if (!wk_ready(c)) return;
    for (size_t i = 0; i < given; i++) all.keywords[all.keyword_count++] = keywords[i];
    all.keywords[all.keyword_count] = WK_END;
    (wk_save_named)(c, path, all.names, all.tensors, all.count, all.keywords);
}

bool(wk_save_quantized)(wk_ctx *c, const char *path, const char *const *names,
                        wk_tensor *const *tensors, wk_quantized *const *weights, size_t count,
                        const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    const size_t mark = c->scope_count;
    save(c, path, names, tensors, weights, count, keywords);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}
