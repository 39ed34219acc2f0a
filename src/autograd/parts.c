#include "autograd/parts.h"

#include "autograd/generated/derivatives.h"
#include "autograd/strided.h"

#include <wick/ops.h>

bool wk_is_view_node(const wk_grad_node *node) {
    if (node->derivative != &wk_part_derivative && node->derivative != &wk_derivative_as_strided)
        return node->is_view;
    return wk_lies_within(&node->operands[1].meta, &node->operands[0].meta);
}

// Reads

static bool reads_within(const wk_step *s) {
    return wk_lies_within(s->results->meta, s->inputs->meta);
}

static void add_strided(wk_ctx *c, const wk_step *s, wk_tensor *whole) {
    wk_add_(c, wk_part_of(c, whole, s->inputs->meta, s->results->meta), s->grads[0]);
}

/** The inputs after the first are the tensors among the subscripts. */
static bool is_view_or_by_tensors(const wk_step *s) {
    const size_t count = s->args[1].as.subscripts.count;
    return s->node->is_view || (s->node->input_count == 1 + count && count <= WK_MAX_DIMS);
}

static void add_index(wk_ctx *c, const wk_step *s, wk_tensor *whole) {
    const wk_subscripts subscripts = s->args[1].as.subscripts;
    if (s->node->is_view) {
        wk_add_(c, wk_index(c, whole, subscripts.items, subscripts.count), s->grads[0]);
        return;
    }
    wk_tensor *indices[WK_MAX_DIMS];
    for (size_t i = 0; i < subscripts.count; i++) indices[i] = subscripts.items[i].tensor;
    wk_index_put_(c, whole, indices, subscripts.count, s->grads[0], WK_ACCUMULATE);
}

// Writes

static bool writes_within(const wk_step *s) {
    return wk_lies_within(s->inputs[1].meta, s->inputs[0].meta);
}

static void undo_splice(wk_ctx *c, const wk_step *s, wk_tensor *whole) {
    wk_tensor *written = wk_part_of(c, whole, s->inputs[0].meta, s->inputs[1].meta);
    if (wk_covers(s->inputs[1].meta, s->inputs[0].meta) && s->node->operands[1].edge.node->args) {
        wk_give(c, &s->inputs[1], written); // the operator gives the former value its gradient
        return;
    }
    wk_give(c, &s->inputs[1], wk_clone(c, written));
    wk_zero_(c, written);
    wk_give(c, &s->inputs[0], whole);
}

static void undo_assign(wk_ctx *c, const wk_step *s, wk_tensor *whole) {
    const wk_subscripts subscripts = s->args[1].as.subscripts;
    if (wk_wants(s->of[2])) {
        wk_tensor *part = wk_index(c, whole, subscripts.items, subscripts.count);
        wk_give(c, s->of[2], part && part->storage == whole->storage ? wk_clone(c, part) : part);
    }
    wk_give(c, s->of[0], wk_assign_(c, whole, subscripts.items, subscripts.count, wk_int(c, 0)));
}

static const wk_part_step steps[] = {
    {&wk_derivative_index, .suits = is_view_or_by_tensors, .apply = add_index},
    {&wk_derivative_as_strided, .suits = reads_within, .apply = add_strided},
    {&wk_part_derivative, .suits = reads_within, .apply = add_strided},
    {&wk_splice_derivative, .writes = true, .suits = writes_within, .apply = undo_splice},
    {&wk_derivative_assign_, .writes = true, .apply = undo_assign},
};

const wk_part_step *wk_part_step_for(const wk_step *s) {
    for (const wk_part_step *step = steps; step < steps + WK_COUNT_OF(steps); step++) {
        if (step->derivative != s->node->derivative) continue;
        const bool has_work = s->inputs->is_wanted && wk_tensor_numel(s->grads[0]);
        return has_work && (!step->suits || step->suits(s)) ? step : NULL;
    }
    return NULL;
}
