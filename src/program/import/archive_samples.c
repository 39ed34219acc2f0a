/** The inputs that a model was exported with, which its archive holds as a checkpoint. */
#include "io/checkpoint.h"
#include "program/import/archive_parts.h"

#include <string.h>

typedef struct {
    wk_ctx *c;
    const wk_input_file *input;
    wk_loader loader;
    wk_buffer leaves; // of wk_arg
} flattener;

static wk_arg leaf_of(flattener *f, const wk_state *state) {
    switch (state->type) {
    case WK_STATE_VALUE: return state->value;
    case WK_STATE_TENSOR: {
        const wk_saved_view *view = wk_node_of(state)->view;
        const bool is_usable = wk_pt2_check_type(f->c, f->input, view->type);
        return wk_arg_tensor(0, is_usable ? wk_load_view(f->c, &f->loader, view) : NULL);
    }
    case WK_STATE_TEXT:
    case WK_STATE_DEVICE: {
        char *text = wk_scratch(f->c, state->count + 1);
        return wk_arg_text(0, text ? memcpy(text, state->bytes, state->count + 1) : NULL);
    }
    default:
        wk_refuse(f->c, f->input, "it holds bytes or a huge integer, which no input can be");
        return WK_END;
    }
}

static void flatten(flattener *f, const wk_state *state) {
    enum { MAX_LEAVES = 1000 * 1000 };
    if (wk_is_container(state)) {
        const size_t step = wk_is_mapping(state) ? 2 : 1;
        for (size_t i = step - 1; i < state->count && wk_ready(f->c); i += step)
            flatten(f, state->items[i]);
    } else if (f->leaves.size / sizeof(wk_arg) == MAX_LEAVES) {
        wk_refuse(f->c, f->input, "it has over %d inputs", MAX_LEAVES);
    } else {
        wk_arg leaf = leaf_of(f, state);
        leaf.key = WK_KEY_POSITIONAL;
        wk_buffer_add(f->c, &f->leaves, &leaf, sizeof leaf);
    }
}

const wk_arg *wk_pt2_sample_leaves(wk_ctx *c, const wk_pt2 *archive, size_t *count) {
    if (!wk_ready(c)) return NULL;
    const wk_input_file *input = wk_torch_zip_has(&archive->zip, archive->samples)
                                     ? wk_torch_zip_open_nested(c, &archive->zip, archive->samples)
                                     : NULL;
    if (!input || !input->size)
        return wk_fail(c, WK_ENAME, "%s was saved without sample inputs",
                       archive->input.quoted_path.chars);

    wk_arena arena = {0};
    flattener f = {c, input, .loader.mode = WK_LOAD_COPY};
    const wk_state *root = wk_read_checkpoint(c, &arena, input);
    if (root) flatten(&f, root);
    wk_arg *leaves = wk_ready(c) ? wk_scratch(c, f.leaves.size) : NULL;
    if (leaves && f.leaves.size) memcpy(leaves, f.leaves.data, f.leaves.size);
    *count = leaves ? f.leaves.size / sizeof *leaves : 0;
    wk_buffer_free(c->allocator, &f.leaves);
    wk_loader_free(c, &f.loader);
    wk_arena_free(c->allocator, &arena);
    return leaves;
}
