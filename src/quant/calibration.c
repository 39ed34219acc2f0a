/** Files of Gram matrices. docs/quant.md defines the format. */
#include "base/file_io.h"
#include "io/codec.h"
#include "quant/quant.h"

#include <wick/calibration.h>

#define MARK_KEY "wick.calibration"

/** A weight that shares another's matrix has that one's name as metadata. */
static const char *stored_name(const wk_file *file, const char *name) {
    const char *other = wk_file_find(file, name) < 0 ? wk_file_metadata(file, name) : NULL;
    return other ? other : name;
}

bool wk_has_gram(const wk_file *file, const char *name) {
    return file && name && wk_file_find(file, stored_name(file, name)) >= 0;
}

wk_tensor *wk_get_gram(wk_ctx *c, const wk_file *file, const char *name) {
    return wk_get_copy(c, file, file && name ? stored_name(file, name) : name);
}

static bool has_data(const char *path) {
    int descriptor;
    char first;
    int error = wk_open_regular_file(path, &descriptor);
    if (!error) error = wk_read_at(descriptor, 0, &first, 1);
    wk_close_file(descriptor);
    return !error;
}

/** A slip of the hand would otherwise put statistics in the place of a model. */
static bool check_replaceable(wk_ctx *c, const char *path) {
    if (!has_data(path)) return true;
    const bool is_calibration = wk_file_metadata(wk_open(c, path), MARK_KEY);
    if (c->status != WK_ENOMEM) wk_clear(c);
    return is_calibration ||
           wk_fail(c, WK_EVALUE, "%s holds something other than a calibration, and is not replaced",
                   wk_quote(path).chars);
}

static bool check_gram(wk_ctx *c, const char *name, wk_tensor *gram) {
    if (!name) return wk_fail(c, WK_ETYPE, "save_calibration: a name is NULL");
    if (gram->ndim != 2 || gram->sizes[0] != gram->sizes[1] || !gram->sizes[0])
        return wk_fail(c, WK_ESHAPE, "the Gram matrix of %s must be square, not of shape %s",
                       wk_quote(name).chars, wk_shape_text(gram).chars);
    return isfinite(wk_item_float(c, wk_max(c, wk_diagonal(c, gram)))) ||
           wk_fail(c, WK_EVALUE, "the inputs of %s are not finite, or too large",
                   wk_quote(name).chars);
}

static void save(wk_ctx *c, const char *path, const char *const *names, wk_tensor *const *grams,
                 size_t count) {
    const char **stored_names = wk_scratch(c, count * sizeof *stored_names);
    wk_tensor **stored = wk_scratch(c, count * sizeof(wk_tensor *));
    wk_arg *notes = wk_scratch(c, (2 * count + 3) * sizeof *notes), *note = notes;
    if (!wk_ready(c)) return;
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (!grams[i]) continue;
        if (!check_gram(c, names[i], grams[i])) return;
        size_t same = 0;
        while (same < distinct && stored[same] != grams[i]) same++;
        if (same == distinct) {
            stored_names[distinct] = names[i];
            stored[distinct++] = grams[i];
            continue;
        }
        *note++ = wk_arg_text(WK_KEY_METADATA_KEY, names[i]);
        *note++ = wk_arg_text(WK_KEY_METADATA_TEXT, stored_names[same]);
    }
    if (!distinct) {
        wk_report(c, WK_EVALUE, "no layer that can be quantised has met any input");
        return;
    }
    *note++ = wk_arg_text(WK_KEY_METADATA_KEY, MARK_KEY);
    *note++ = wk_arg_text(WK_KEY_METADATA_TEXT, "version=1");
    *note = WK_END;
    wk_save_safetensors(c, path, stored_names, stored, distinct, notes, NULL);
}

bool(wk_save_calibration)(wk_ctx *c, const char *path, const char *const *names,
                          wk_tensor *const *grams, size_t count, const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!path || (count && (!names || !grams)))
        return wk_fail(c, WK_ETYPE, "save_calibration: the path or a list is NULL");
    if (keywords && keywords->key != WK_KEY_END)
        return wk_fail(c, WK_ETYPE, "save_calibration: takes no keywords");
    const size_t mark = c->scope_count;
    if (check_replaceable(c, path) && count)
        save(c, path, names, grams, count);
    else if (wk_ready(c))
        wk_output_discard(wk_output_start(c, path));
    wk_scope_drop(c, mark);
    return wk_ready(c);
}
