/** Writing a program to an archive again. */
#include "program/import/importer.h"

#include <wick/ops.h>
#include <wick/quant.h>

/** With a NULL path, returns the bytes. */
static wk_tensor *save(wk_ctx *c, const wk_program *program, const char *path) {
    const wk_definition *d = program->definition;
    if (!wk_pt2_check_unchanged(c, d->archive)) return NULL;
    const size_t mark = c->scope_count;
    const wk_list *weights = wk_current_weights(c, program);
    wk_pt2_weight *stored = weights ? wk_scratch(c, weights->count * sizeof *stored) : NULL;
    for (size_t i = 0; stored && i < weights->count; i++) {
        stored[i] = wk_stored_weight(&d->weights[i], weights->items[i]);
        stored[i].is_image = wk_program_weight_is_quantized(program, i);
        if (stored[i].is_image) stored[i].tensor = wk_contiguous(c, stored[i].tensor);
    }
    wk_tensor *bytes = stored ? wk_pt2_write(c, d->archive, stored, weights->count, path) : NULL;
    return wk_scope_drop_but(c, mark, bytes);
}

bool(wk_save_program)(wk_ctx *c, const char *path, const wk_program *program,
                      const wk_arg *keywords) {
    if (!wk_check_program(c, program, "save_program") ||
        !wk_check_no_keywords(c, keywords, "save_program"))
        return false;
    if (!path) return wk_fail(c, WK_ETYPE, "save_program: the path is NULL");
    save(c, program, path);
    return wk_ready(c);
}

wk_tensor *wk_program_bytes(wk_ctx *c, const wk_program *program) {
    return wk_check_program(c, program, "program_bytes") ? save(c, program, NULL) : NULL;
}
