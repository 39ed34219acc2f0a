/** Saving: choosing the format, and checking everything before a file is touched. */
#include "base/utf8.h"
#include "io/checkpoint.h"
#include "io/elements.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const wk_codec *const CODECS[] = {&wk_npy_codec, &wk_npz_codec, &wk_safetensors_codec};

bool wk_refuse_to_save(wk_ctx *c, const wk_contents *contents, wk_code code, const char *reason,
                       ...) {
    char text[WK_MESSAGE_BYTES];
    va_list values;
    va_start(values, reason);
    vsnprintf(text, sizeof text, reason, values);
    va_end(values);
    return wk_fail(c, code, "cannot save %s: %s", contents->quoted_path.chars, text);
}

/** Ignores ASCII case; strcasecmp would depend on the locale. `extension` is in lower case. */
static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    if (!dot || strlen(dot + 1) != strlen(extension)) return false;
    for (size_t i = 0; extension[i]; i++)
        if (dot[i + 1] != extension[i] && dot[i + 1] != extension[i] - 'a' + 'A') return false;
    return true;
}

static const wk_codec *codec_for(const char *path) {
    static const char *const OF_CHECKPOINTS[] = {"pt", "pth", "ckpt", "bin"};
    for (size_t i = 0; i < WK_COUNT_OF(OF_CHECKPOINTS); i++)
        if (has_extension(path, OF_CHECKPOINTS[i])) return &wk_checkpoint_codec;
    for (size_t i = 0; i < WK_COUNT_OF(CODECS); i++)
        if (has_extension(path, CODECS[i]->name)) return CODECS[i];
    return NULL;
}

static bool check_format(wk_ctx *c, const wk_contents *contents, const char *path, bool has_names) {
    const wk_codec *codec = codec_for(path);
    if (codec == &wk_checkpoint_codec || (codec && codec->has_names == has_names)) return true;

    if (!codec)
        return wk_refuse_to_save(
            c, contents, WK_EARGUMENT,
            "the extension chooses the format, and must be .npy, .npz, .safetensors or, "
            "for a checkpoint, .pt, .pth, .ckpt or .bin");
    if (has_names)
        return wk_refuse_to_save(c, contents, WK_EARGUMENT,
                                 ".npy holds one tensor and no names; use .safetensors or .npz");
    return wk_refuse_to_save(c, contents, WK_EARGUMENT,
                             ".%s needs a name for each tensor; give one, or use .npy",
                             codec->name);
}

static bool check_text(wk_ctx *c, const wk_contents *contents, const char *role, const char *text) {
    if (!text) return wk_refuse_to_save(c, contents, WK_ETYPE, "a %s is NULL", role);
    if (wk_is_utf8(text)) return true;
    return wk_refuse_to_save(c, contents, WK_EARGUMENT, "the %s %s is not UTF-8", role,
                             wk_quote(text).chars);
}

static bool is_text_under(const wk_arg *keyword, wk_key key) {
    return keyword->key == key && keyword->kind == WK_KIND_TEXT;
}

static bool take_notes(wk_ctx *c, wk_contents *contents, const wk_arg *keywords) {
    size_t count = 0;
    for (const wk_arg *pair = keywords; pair && pair->key != WK_KEY_END; pair += 2, count++) {
        if (!is_text_under(&pair[0], WK_KEY_METADATA_KEY) ||
            !is_text_under(&pair[1], WK_KEY_METADATA_TEXT))
            return wk_refuse_to_save(c, contents, WK_ETYPE, "the only keyword is WK_METADATA");
        if (!check_text(c, contents, "metadata key", pair[0].as.text) ||
            !check_text(c, contents, "metadata text", pair[1].as.text))
            return false;
    }
    if (count == 0) return true;

    contents->metadata = wk_scratch(c, count * sizeof(wk_metadata_item));
    if (!contents->metadata) return false;
    contents->metadata_count = count;
    for (size_t i = 0; i < count; i++)
        contents->metadata[i] =
            (wk_metadata_item){keywords[2 * i].as.text, keywords[2 * i + 1].as.text};
    const char *repeated = wk_sort_metadata(contents->metadata, count);
    if (!repeated) return true;
    return wk_refuse_to_save(c, contents, WK_EARGUMENT, "the metadata has the key %s twice",
                             wk_quote(repeated).chars);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool check_names(wk_ctx *c, const wk_contents *contents, const char *const *names,
                        size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!check_text(c, contents, "name", names[i])) return false;
    if (count < 2) return true;

    const char **sorted = wk_scratch(c, count * sizeof *sorted);
    if (!sorted) return false;
    memcpy(sorted, names, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_texts);
    for (size_t i = 1; i < count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return wk_refuse_to_save(c, contents, WK_EARGUMENT, "two tensors are named %s",
                                     wk_quote(sorted[i]).chars);
    return true;
}

static bool take_tensors(wk_ctx *c, wk_contents *contents, const char *const *names,
                         wk_tensor *const *tensors, size_t count) {
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i])
            return wk_refuse_to_save(c, contents, WK_ETYPE, "the tensor%s%s is NULL",
                                     *names[i] ? " " : "",
                                     *names[i] ? wk_quote(names[i]).chars : "");
        int64_t bytes; // an expanded tensor's size in bytes can overflow
        if (__builtin_mul_overflow(wk_tensor_numel(tensors[i]), wk_item_size(tensors[i]->dtype),
                                   &bytes) ||
            __builtin_add_overflow(total, bytes, &total))
            return wk_refuse_to_save(c, contents, WK_ESHAPE, "the file would be too large");
    }

    contents->tensors = wk_scratch(c, (count + 1) * sizeof(wk_named_tensor));
    if (!contents->tensors) return false;
    contents->count = count;
    // Other threads run during long writes. An alias keeps the shape that the header records.
    for (size_t i = 0; i < count && wk_ready(c); i++)
        contents->tensors[i] = (wk_named_tensor){names[i], wk_tensor_alias(c, tensors[i]), i};
    return wk_ready(c);
}

static void write_in_order(wk_ctx *c, wk_output_file *output, const wk_contents *contents) {
    const wk_late_tensors *late = contents->late;
    const size_t mark = c->scope_count;
    for (size_t i = 0; i < contents->count && wk_ready(c); i++) {
        wk_tensor *made = late ? late->make(c, late, contents->tensors[i].index) : NULL;
        if (wk_ready(c)) wk_write_elements(c, output, made ? made : contents->tensors[i].tensor);
        wk_scope_drop(c, mark);
    }
}

/** A dict of the tensors, or the only one. */
static const wk_state *state_of(wk_ctx *c, const wk_contents *contents, bool has_names) {
    if (contents->metadata_count)
        wk_refuse_to_save(c, contents, WK_EARGUMENT,
                          "a checkpoint holds no metadata, and so no quantised matrix; use "
                          ".safetensors");
    const size_t count = 2 * contents->count;
    wk_state *nodes = wk_scratch(c, (count + 1) * sizeof *nodes);
    const wk_state **items = wk_scratch(c, count * sizeof *items);
    if (!wk_ready(c)) return NULL;
    for (size_t i = 0; i < count; i++) {
        const wk_named_tensor *item = &contents->tensors[i / 2];
        nodes[i] =
            i % 2 ? (wk_state){WK_STATE_TENSOR, .value = wk_arg_tensor(0, item->tensor)}
                  : (wk_state){WK_STATE_TEXT, .count = strlen(item->name), .bytes = item->name};
        items[i] = &nodes[i];
    }
    nodes[count] = (wk_state){WK_STATE_DICT, .count = count, .items = items};
    return &nodes[has_names ? count : 1];
}

static void write_file(wk_ctx *c, const char *path, const wk_codec *codec, wk_contents *contents,
                       bool has_names) {
    if (codec == &wk_checkpoint_codec) {
        wk_write_checkpoint(c, contents, path, state_of(c, contents, has_names));
        return;
    }
    wk_buffer header = {0};
    wk_output_file *output =
        codec->make_header(c, contents, &header) ? wk_output_start(c, path) : NULL;
    if (output) {
        if (header.size) wk_output_write(c, output, header.data, header.size);
        (codec->write_data ? codec->write_data : write_in_order)(c, output, contents);
        wk_output_finish(c, output);
    }
    wk_buffer_free(c->allocator, &header);
}

bool(wk_save)(wk_ctx *c, const char *path, wk_tensor *tensor, const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!path) return wk_fail(c, WK_ETYPE, "save: the path is NULL");
    if (keywords && keywords->key != WK_KEY_END)
        return wk_fail(c, WK_ETYPE, "save: takes no keywords");

    size_t mark = c->scope_count;
    wk_contents contents = {.quoted_path = wk_quote(path)};
    const char *no_name = "";
    if (check_format(c, &contents, path, false) && take_tensors(c, &contents, &no_name, &tensor, 1))
        write_file(c, path, codec_for(path), &contents, false);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}

static bool save_named(wk_ctx *c, const char *path, const wk_codec *codec, wk_contents *contents,
                       const char *const *names, wk_tensor *const *tensors, size_t count,
                       const wk_arg *keywords) {
    size_t mark = c->scope_count;
    if (check_names(c, contents, names, count) && take_notes(c, contents, keywords) &&
        take_tensors(c, contents, names, tensors, count))
        write_file(c, path, codec, contents, true);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}

bool wk_is_safetensors_path(const char *path) {
    return path && codec_for(path) == &wk_safetensors_codec;
}

bool wk_save_safetensors(wk_ctx *c, const char *path, const char *const *names,
                         wk_tensor *const *tensors, size_t count, const wk_arg *keywords,
                         const wk_late_tensors *late) {
    wk_contents contents = {.quoted_path = wk_quote(path), .late = late};
    return save_named(c, path, &wk_safetensors_codec, &contents, names, tensors, count, keywords);
}

bool(wk_save_named)(wk_ctx *c, const char *path, const char *const *names,
                    wk_tensor *const *tensors, size_t count, const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!path) return wk_fail(c, WK_ETYPE, "save_named: the path is NULL");
    if (count > 0 && (!names || !tensors))
        return wk_fail(c, WK_ETYPE, "save_named: the list of %s is NULL",
                       names ? "tensors" : "names");

    wk_contents contents = {.quoted_path = wk_quote(path)};
    return check_format(c, &contents, path, true) &&
           save_named(c, path, codec_for(path), &contents, names, tensors, count, keywords);
}

bool(wk_save_state)(wk_ctx *c, const char *path, const wk_state *state, const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!path) return wk_fail(c, WK_ETYPE, "save_state: the path is NULL");
    if (keywords && keywords->key != WK_KEY_END)
        return wk_fail(c, WK_ETYPE, "save_state: takes no keywords");

    size_t mark = c->scope_count;
    wk_write_checkpoint(c, &(wk_contents){.quoted_path = wk_quote(path)}, path, state);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}

wk_tensor *wk_state_bytes(wk_ctx *c, const wk_state *state) {
    if (!wk_ready(c)) return NULL;
    size_t mark = c->scope_count;
    const wk_contents contents = {.quoted_path = {"the checkpoint"}};
    return wk_scope_drop_but(c, mark, wk_write_checkpoint(c, &contents, NULL, state));
}
