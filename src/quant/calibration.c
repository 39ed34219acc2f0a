/** Files of Gram matrices. docs/quant.md defines the format. */
#include "base/file_io.h"
#include "io/codec.h"
#include "quant/quant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/calibration.h>

#define MARK_KEY "wick.calibration"
#define MARK "version=1"
#define ROWS_KEY_PREFIX "wick.rows:"

enum { MAX_KEY_BYTES = 1024, MAX_NUMBER_BYTES = 24 };

/** A weight that shares another's matrix has that one's name as metadata. */
static const char *stored_name(const wk_file *file, const char *name) {
    const char *other = wk_file_find(file, name) < 0 ? wk_file_metadata(file, name) : NULL;
    return other ? other : name;
}

bool wk_has_gram(const wk_file *file, const char *name) {
    return file && name && wk_file_find(file, stored_name(file, name)) >= 0;
}

wk_tensor *wk_get_gram(wk_ctx *c, const wk_file *file, const char *name) {
    const char *mark = wk_file_metadata(file, MARK_KEY);
    if (mark && strcmp(mark, MARK) != 0)
        return wk_fail(c, WK_EFORMAT, "the calibration has %s, from a later wick",
                       wk_quote(mark).chars);
    return wk_get_copy(c, file, file && name ? stored_name(file, name) : name);
}

/** False for a name that is too long to have one. */
static bool make_rows_key(char *key, const char *name) {
    return snprintf(key, MAX_KEY_BYTES, ROWS_KEY_PREFIX "%s", name) < MAX_KEY_BYTES;
}

int64_t wk_gram_rows(const wk_file *file, const char *name) {
    char key[MAX_KEY_BYTES];
    if (!file || !name || !make_rows_key(key, stored_name(file, name))) return 0;
    const char *digits = wk_file_metadata(file, key);
    return digits ? wk_imax(strtoll(digits, NULL, 10), 0) : 0;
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

static wk_arg *add_note(wk_arg *note, const char *key, const char *text) {
    note[0] = wk_arg_text(WK_KEY_METADATA_KEY, key);
    note[1] = wk_arg_text(WK_KEY_METADATA_TEXT, text);
    return note + 2;
}

static void save(wk_ctx *c, const char *path, const char *const *names, wk_tensor *const *grams,
                 const int64_t *rows, size_t count) {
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
            char *text = rows ? wk_scratch(c, MAX_KEY_BYTES + MAX_NUMBER_BYTES) : NULL;
            if (!text || !make_rows_key(text, names[i])) continue;
            snprintf(text + MAX_KEY_BYTES, MAX_NUMBER_BYTES, "%" PRId64, rows[i]);
            note = add_note(note, text, text + MAX_KEY_BYTES);
        } else {
            note = add_note(note, names[i], stored_names[same]);
        }
    }
    if (!distinct) {
        wk_report(c, WK_EVALUE, "no layer that can be quantised has met any input");
        return;
    }
    *add_note(note, MARK_KEY, MARK) = WK_END;
    if (wk_ready(c)) wk_save_safetensors(c, path, stored_names, stored, distinct, notes, NULL);
}

bool(wk_save_calibration)(wk_ctx *c, const char *path, const char *const *names,
                          wk_tensor *const *grams, const int64_t *rows, size_t count,
                          const wk_arg *keywords) {
    if (!wk_ready(c)) return false;
    if (!path || (count && (!names || !grams)))
        return wk_fail(c, WK_ETYPE, "save_calibration: the path or a list is NULL");
    if (keywords && keywords->key != WK_KEY_END)
        return wk_fail(c, WK_ETYPE, "save_calibration: takes no keywords");
    const size_t mark = c->scope_count;
    if (check_replaceable(c, path) && count)
        save(c, path, names, grams, rows, count);
    else if (wk_ready(c))
        wk_output_discard(wk_output_start(c, path));
    wk_scope_drop(c, mark);
    return wk_ready(c);
}
