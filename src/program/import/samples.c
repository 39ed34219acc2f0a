/** The inputs that a program was exported with. */
#include "program/program.h"
#include "tensor/number.h"

#include <wick/ops.h>

static wk_tensor *input_from(wk_ctx *c, const wk_program *program, const wk_arg *leaf) {
    if (leaf->kind == WK_KIND_TENSOR) return wk_to(c, leaf->as.tensor, WK_DEVICE(program->device));
    const bool is_number = leaf->kind >= WK_KIND_BOOL && leaf->kind <= WK_KIND_FLOAT;
    return is_number ? wk_number_tensor(c, leaf) : NULL;
}

static wk_list *read_samples(wk_ctx *c, const wk_program *program) {
    const wk_definition *d = program->definition;
    size_t count = 0, used = 0;
    const wk_arg *leaves = wk_pt2_sample_leaves(c, d->archive, &count);
    wk_list *inputs = wk_ready(c) ? wk_list_new(c, (int64_t)d->input_count) : NULL;
    if (!inputs) return NULL;
    const wk_pytree_node *node = d->argument_tree;
    for (size_t left = 1; left; left += node++->child_count - 1) {
        if (node->type) continue;
        if (node->index >= 0 && used < count)
            wk_list_append(inputs, input_from(c, program, &leaves[used]));
        used++;
    }
    if (used != count || inputs->count != d->input_count)
        wk_refuse(c, wk_pt2_input(d->archive), "its sample inputs do not fit its signature");
    return wk_ready(c) ? inputs : NULL;
}

wk_list *wk_program_sample_inputs(wk_ctx *c, const wk_program *program) {
    if (!wk_check_program(c, program, "program_sample_inputs")) return NULL;
    const size_t mark = c->scope_count;
    return wk_scope_drop_but(c, mark, read_samples(c, program));
}
