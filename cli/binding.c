#include "binding.h"

#include "commands.h"
#include "expression/spelling.h"
#include "inputs.h"
#include "result.h"

#include <string.h>
#include <sys/stat.h>

static bool starts_with_file(char *source, size_t length) {
    char replaced = source[length];
    source[length] = '\0';
    struct stat facts;
    bool exists = stat(source, &facts) == 0 && !S_ISDIR(facts.st_mode);
    source[length] = replaced;
    return exists;
}

/** Both a path and a tensor's name may hold colons, so the path is the longest start that exists.
 *  If none does, this guesses which one the error should name. */
static size_t path_length(char *source) {
    size_t whole = strlen(source);
    for (size_t length = whole; length > 0; length--)
        if ((length == whole || source[length] == ':') && starts_with_file(source, length))
            return length;
    const char *colon = strrchr(source, ':');
    return colon && !wk_is_output_path(source) ? (size_t)(colon - source) : whole;
}

static void explain_absence(wk_ctx *c, const wk_file *file, const char *path, const char *name) {
    wk_guess guess = {.typed = name};
    for (size_t i = 0; i < wk_file_count(file); i++)
        wk_guess_consider(&guess, wk_file_name(file, i));
    wk_complain(c, WK_ENAME, "'%.300s' has no tensor named '%.300s'%s", path, name,
                guess.best[0] ? wk_guess_hint(&guess).chars : "; 'wick inspect' lists the names");
}

const char *wk_split_source(char *source) {
    size_t length = path_length(source);
    const char *name = source[length] ? source + length + 1 : NULL;
    source[length] = '\0';
    return name;
}

bool wk_is_hidden(const wk_file *file, size_t index) {
    return wk_file_is_quantized_part(file, index) &&
           !wk_file_is_quantized(file, wk_file_name(file, index));
}

size_t wk_count_shown(const wk_file *file) {
    size_t count = 0;
    for (size_t i = 0; i < wk_file_count(file); i++) count += !wk_is_hidden(file, i);
    return count;
}

static const char *only_name(wk_ctx *c, const wk_file *file, const char *path) {
    size_t first = 0, count = wk_count_shown(file);
    while (wk_is_hidden(file, first)) first++;
    if (count > 1)
        wk_complain(c, WK_ENAME, "'%.300s' holds %zu tensors; choose one, as in FILE:%.300s", path,
                    count, wk_file_name(file, first));
    return wk_file_name(file, first);
}

wk_tensor *wk_get_named(wk_ctx *c, const wk_file *file, const char *path, const char *name) {
    if (!name) name = only_name(c, file, path);
    if (name && wk_file_has_names(file) && wk_file_find(file, name) < 0)
        explain_absence(c, file, path, name);
    if (!wk_file_is_quantized(file, name))
        return wk_is_watched(file) ? wk_get(c, file, name) : wk_get_copy(c, file, name);

    wk_quantized *weight = wk_get_quantized(c, file, name);
    wk_tensor *matrix = wk_dequantize(c, weight);
    return wk_quantized_is_transposed(weight) ? wk_contiguous(c, wk_t(c, matrix)) : matrix;
}
