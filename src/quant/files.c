/** Finding and reading the quantised matrices of a file. */
#include "quant/stored.h"

#include <stdio.h>
#include <string.h>

bool wk_file_is_quantized(const wk_file *file, const char *name) {
    return wk_is_stored_matrix(file, name);
}

bool wk_file_is_quantized_part(const wk_file *file, size_t index) {
    return wk_is_stored_part(file, index);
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

wk_quantized *wk_get_quantized(wk_ctx *c, const wk_file *file, const char *name) {
    if (!wk_ready(c)) return NULL;
    const size_t mark = c->scope_count;
    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = "get_quantized";
    wk_quantized *weight = NULL;
    if (wk_file_is_quantized(file, name)) {
        weight = wk_read_stored_matrix(c, file, name);
        blame_file(c, name);
    } else if (wk_check_given(c, file, "file") && wk_check_given(c, name, "name")) {
        wk_report(c, WK_ENAME, "the file has no quantised matrix named %s", wk_quote(name).chars);
    }
    c->operator_name = outer_name;
    return wk_scope_drop_but(c, mark, wk_ready(c) ? weight : NULL);
}
