/** Quantised matrices in .safetensors files. docs/quant.md defines the format. */
#include "quant/stored.h"

#include "io/codec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

enum { VERSION = 2 }; // though a plain matrix is written in version 1

/** The parts beside the codes, which have the matrix's own name. All but the first are optional. */
enum { SCALES, ZEROS, LEVELS, FACTORS, PART_COUNT };
static const char *const SUFFIXES[PART_COUNT] = {":scales", ":zeros", ":levels", ":factors"};

/** Which part a name's end would make it, or PART_COUNT. Sets the length of the rest. */
static int part_named(const char *name, size_t *length) {
    const char *colon = name ? strrchr(name, ':') : NULL;
    int part = colon ? 0 : PART_COUNT;
    while (part < PART_COUNT && strcmp(colon, SUFFIXES[part]) != 0) part++;
    *length = colon ? (size_t)(colon - name) : 0;
    return part;
}

bool wk_is_stored_matrix(const wk_file *file, const char *name) {
    return file && name && wk_quantized_metadata(file, name, strlen(name));
}

bool wk_is_stored_part(const wk_file *file, size_t index) {
    const char *name = wk_file_name(file, index);
    size_t length;
    const int part = part_named(name, &length);
    const wk_metadata_item *owner =
        part < PART_COUNT ? wk_quantized_metadata(file, name, length) : NULL;
    // Version 1 left the names of the later parts to users.
    if (owner && part >= LEVELS && strncmp(owner->text, "version=1 ", 10) == 0) owner = NULL;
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

static bool read_flag(const char **text, const char *label, bool *flag) {
    int64_t value;
    if (!read_field(text, label, &value)) return false;
    *flag = value;
    return value <= 1;
}

/** Sets `has` for each part. */
static bool read_description(wk_ctx *c, const wk_file *file, const char *name,
                             wk_quantized_meta *meta, bool *has) {
    const char *whole = wk_quantized_metadata(file, name, strlen(name))->text, *text = whole;
    int64_t version = VERSION, bits, count;
    if (read_field(&text, "version=", &version) && (version < 1 || version > VERSION))
        return wk_fail(c, WK_EFORMAT,
                       "it is in version %" PRId64
                       " of the format, and wick %s reads up to version %d",
                       version, wk_version(), VERSION);
    has[SCALES] = true;
    has[LEVELS] = has[FACTORS] = false;
    if (text == whole || !read_field(&text, "rows=", &meta->rows) ||
        !read_field(&text, "columns=", &meta->columns) || !read_field(&text, "bits=", &bits) ||
        !read_field(&text, "group_size=", &meta->group_size) ||
        !read_flag(&text, "zeros=", &has[ZEROS]) ||
        (version > 1 && !(read_flag(&text, "levels=", &has[LEVELS]) &&
                          read_flag(&text, "factors=", &has[FACTORS]))) ||
        !read_flag(&text, "transposed=", &meta->is_transposed) || strncmp(text, "dtype=", 6) != 0 ||
        __builtin_mul_overflow(meta->rows, meta->columns, &count) || count > INT64_MAX / 2)
        return wk_fail(c, WK_EFORMAT, "its description makes no sense: %s", wk_quote(whole).chars);
    meta->dtype = wk_dtype_find(text + 6);
    meta->bits = (int)bits;
    return wk_check_quantized_meta(c, bits, meta->group_size, meta->dtype);
}

bool wk_describe_stored_matrix(wk_ctx *c, const wk_file *file, const char *name,
                               wk_quantized_meta *meta, bool *is_rotated) {
    bool has[PART_COUNT];
    if (!read_description(c, file, name, meta, has)) return false;
    *is_rotated = has[FACTORS];
    return true;
}

wk_quantized *wk_read_stored_matrix(wk_ctx *c, const wk_file *file, const char *name) {
    wk_quantized_meta meta;
    bool has[PART_COUNT];
    if (!read_description(c, file, name, &meta, has)) return NULL;
    wk_tensor *codes = wk_get_stored(c, file, name), *parts[PART_COUNT];
    for (int i = 0; i < PART_COUNT; i++)
        parts[i] = has[i] ? wk_get_copy(c, file, joined(c, name, SUFFIXES[i])) : NULL;
    if (!wk_ready(c)) return NULL;

    int64_t size = wk_packed_size(&meta);
    if (codes->dtype != WK_UINT8 || !wk_has_sizes(codes, 1, &size))
        return wk_fail(c, WK_EFORMAT, "its codes must be %" PRId64 " of uint8, not %s of %s", size,
                       wk_shape_text(codes).chars, wk_dtype_name(codes->dtype));
    if (meta.bits < 8) codes = wk_unpack(c, codes, meta.bits, WK_FILE_BLOCK);
    codes = wk_view(c, wk_narrow(c, codes, 0, 0, meta.rows * meta.columns),
                    WK_LIST(meta.rows, meta.columns));
    if (!codes) return NULL;
    return wk_check_and_assemble(
        c, &meta, (wk_parts){codes, parts[SCALES], parts[ZEROS], parts[LEVELS], parts[FACTORS]});
}

// Writing

typedef struct {
    wk_late_tensors late;        // the codes, which are most of a file
    const wk_quantized **owners; // of each tensor that is codes
    const char **names;
    wk_tensor **tensors;
    wk_arg *keywords;
    size_t count, keyword_count;
} contents;

static void add_tensor(contents *all, const char *name, wk_tensor *tensor) {
    all->owners[all->count] = NULL;
    all->names[all->count] = name;
    all->tensors[all->count++] = tensor;
}

static wk_tensor *make_codes(wk_ctx *c, const wk_late_tensors *late, size_t index) {
    const wk_quantized *weight = ((const contents *)late)->owners[index];
    wk_parts parts;
    if (!weight || !wk_take_apart(c, weight, true, &parts)) return NULL;
    const wk_quantized_meta *meta = &weight->meta;
    wk_tensor *codes = wk_flatten(c, parts.codes);
    int64_t padding = -(meta->rows * meta->columns) & (WK_FILE_BLOCK - 1);
    if (padding) codes = wk_cat(c, WK_TENSORS(codes, wk_new_zeros(c, codes, WK_LIST(padding))));
    return meta->bits < 8 ? wk_pack(c, codes, meta->bits, WK_FILE_BLOCK) : codes;
}

static void add_matrix(wk_ctx *c, contents *all, const char *name, const wk_quantized *weight) {
    const wk_quantized_meta *meta = &weight->meta;
    wk_parts parts;
    if (!wk_take_apart(c, weight, false, &parts)) return;
    wk_tensor *others[PART_COUNT] = {parts.scales, parts.zeros, parts.levels, parts.factors};
    wk_tensor *byte = wk_zeros(c, WK_LIST(1), WK_DTYPE(WK_UINT8), WK_DEVICE(WK_CPU));
    add_tensor(all, name, wk_expand(c, byte, WK_LIST(wk_packed_size(meta))));
    all->owners[all->count - 1] = weight;
    for (int i = 0; i < PART_COUNT; i++)
        if (others[i]) add_tensor(all, joined(c, name, SUFFIXES[i]), others[i]);

    char text[256], later_parts[32] = "";
    if (!wk_is_plain(weight))
        snprintf(later_parts, sizeof later_parts, " levels=%d factors=%d", parts.levels != NULL,
                 parts.factors != NULL);
    snprintf(text, sizeof text,
             "version=%d rows=%" PRId64 " columns=%" PRId64 " bits=%d group_size=%" PRId64
             " zeros=%d%s transposed=%d dtype=%s",
             wk_is_plain(weight) ? 1 : VERSION, meta->rows, meta->columns, meta->bits,
             meta->group_size, parts.zeros != NULL, later_parts, meta->is_transposed,
             wk_dtype_name(meta->dtype));
    all->keywords[all->keyword_count++] =
        wk_arg_text(WK_KEY_METADATA_KEY, joined(c, WK_QUANTIZED_KEY_PREFIX, name));
    all->keywords[all->keyword_count++] = wk_arg_text(WK_KEY_METADATA_TEXT, joined(c, text, ""));
}

/** A tensor that is named as a matrix's optional part would be taken for that. */
static bool check_name(wk_ctx *c, const char *name, const char *const *names,
                       wk_quantized *const *weights, size_t count) {
    size_t length;
    const int part = part_named(name, &length);
    for (size_t i = 0; part != SCALES && part < PART_COUNT && i < count; i++)
        if (weights[i] && (part == ZEROS || !wk_is_plain(weights[i])) && names[i] &&
            strncmp(names[i], name, length) == 0 && !names[i][length])
            return wk_fail(c, WK_EARGUMENT, "the name %s is that of a matrix's %s",
                           wk_quote(name).chars, SUFFIXES[part] + 1);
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
    const size_t room = (1 + PART_COUNT) * count + 1;
    contents all = {.late = {make_codes},
                    .owners = wk_scratch(c, room * sizeof(wk_quantized *)),
                    .names = wk_scratch(c, room * sizeof(char *)),
                    .tensors = wk_scratch(c, room * sizeof(wk_tensor *)),
                    .keywords = wk_scratch(c, (2 * count + given + 1) * sizeof(wk_arg))};
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        if (!wk_check_given(c, names[i], "names") ||
            !check_name(c, names[i], names, weights, count))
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
    if (wk_is_safetensors_path(path))
        wk_save_safetensors(c, path, all.names, all.tensors, all.count, all.keywords, &all.late);
    else // no other format takes the metadata of a quantised matrix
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
