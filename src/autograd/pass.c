#include "autograd/pass.h"

#include "autograd/accumulator.h"
#include "autograd/hooks.h"
#include "autograd/parts.h"
#include "autograd/strided.h"
#include "autograd/walk.h"

#include <string.h>
#include <wick/capture.h>
#include <wick/ops.h>

typedef struct {
    const wk_backward_pass *pass;
    wk_walk walk;
    wk_tensor **grads; // retained, for each result of each node, until the node runs
    bool *is_target;   // for each result of each node
    wk_step_operand *operands;
} pass_state;

static void *cleared_scratch(wk_ctx *c, size_t size) {
    void *block = wk_scratch(c, size);
    return block ? memset(block, 0, size) : NULL;
}

/** Replaces a retained tensor, unless the new one is NULL. */
static void replace(wk_tensor **place, wk_tensor *tensor) {
    if (!tensor) return;
    wk_retain(tensor);
    wk_release(*place);
    *place = tensor;
}

static size_t result_index(const pass_state *p, wk_edge edge) {
    return wk_visit_of(&p->walk, edge.node)->first_result + edge.result;
}

/** Takes over a reference to `grad`. */
static void accumulate_at_edge(wk_ctx *c, pass_state *p, wk_edge edge, wk_tensor *grad) {
    wk_tensor **total = &p->grads[result_index(p, edge)];
    if (!wk_is_like(grad, &wk_result_at(edge)->meta))
        wk_report(c, WK_EVALUE,
                  "backward: a result of %s was given another shape, dtype or device without that "
                  "being recorded",
                  edge.node->operator_name ? edge.node->operator_name : "a view");
    if (!*total) {
        *total = grad;
        return;
    }
    const size_t mark = c->scope_count;
    if (!c->records && wk_is_unshared(*total))
        wk_add_(c, *total, grad);
    else
        replace(total, !c->records && wk_is_unshared(grad) ? wk_add_(c, grad, *total)
                                                           : wk_add(c, *total, grad));
    wk_scope_drop(c, mark);
    wk_release(grad);
}

static bool is_needed(const pass_state *p, wk_edge edge) {
    const wk_visit *visit = wk_visit_of(&p->walk, edge.node);
    return visit && (visit->is_needed || p->is_target[visit->first_result + edge.result]);
}

/** A node is needed if a target lies beyond it. */
static void find_needed(pass_state *p) {
    const wk_backward_pass *pass = p->pass;
    for (size_t i = 0; i < pass->target_count; i++) {
        const wk_visit *visit = wk_visit_of(&p->walk, pass->targets[i].node);
        if (visit) p->is_target[visit->first_result + pass->targets[i].result] = true;
    }
    for (size_t i = p->walk.count; i--;) {
        wk_visit *visit = &p->walk.visits[i];
        visit->is_needed = !pass->target_count;
        for (size_t j = 0; !visit->is_needed && j < visit->node->input_count; j++)
            visit->is_needed = is_needed(p, visit->node->operands[j].edge);
    }
}

static void run_hooks(wk_ctx *c, const wk_hooks *hooks, const wk_tensor_meta *meta,
                      wk_tensor **grad) {
    for (size_t i = 0; i < hooks->count && wk_ready(c); i++) {
        const wk_hook *hook = hooks->items[i].hook;
        if (!hook) continue;
        const size_t mark = wk_mark(c); // so that wk_claim in the callback leaves our handles alone
        wk_tensor *given = hook->run(c, hook->state, *grad);
        if (given && !wk_is_like(given, meta))
            wk_report(c, WK_EVALUE,
                      "backward: a hook changed the shape, dtype or device of a gradient of shape "
                      "%s in %s",
                      wk_shape_text(*grad).chars, wk_dtype_name(meta->dtype));
        replace(grad, given);
        wk_scope_drop(c, mark);
    }
}

/** Runs the hooks on a result's completed gradient, and adds it to the result's accumulator. */
static void deliver(wk_ctx *c, const pass_state *p, wk_edge edge, size_t number) {
    const wk_node_operand *result = wk_result_at(edge);
    wk_lock(&edge.node->lock);
    wk_hooks *hooks = wk_retain(result->hooks);
    wk_accumulator *accumulator = wk_retain(result->accumulator);
    wk_unlock(&edge.node->lock);

    const size_t mark = c->scope_count;
    wk_tensor **grad = &p->grads[number];
    if (hooks) run_hooks(c, hooks, &result->meta, grad);
    if (accumulator && wk_ready(c) && !p->pass->found &&
        (!p->pass->target_count || p->is_target[number]))
        wk_accumulator_add(c, accumulator, &result->meta, *grad,
                           !edge.node->derivative && !c->records && wk_is_unshared(*grad));
    wk_scope_drop(c, mark);
    wk_release(hooks);
    wk_release(accumulator);
}

/** Makes *total a tensor that the pass may overwrite: itself, a copy, or zeros if it is NULL. It
 *  gets the strides of `meta` if those are dense. */
static wk_tensor *writable(wk_ctx *c, wk_tensor **total, const wk_tensor_meta *meta) {
    const int64_t *strides = wk_is_dense_meta(meta) ? meta->strides : NULL;
    if (*total && wk_may_overwrite(c, *total) &&
        (!strides || wk_has_strides(meta, (*total)->strides)))
        return *total;
    wk_tensor *made =
        wk_tensor_new(c, meta->backend, meta->dtype, meta->ndim, meta->sizes, strides);
    replace(total, *total ? wk_copy_(c, made, *total) : wk_zero_(c, made));
    return wk_ready(c) ? *total : NULL;
}

/** Whether an input is a view whose own gradient nobody asks for, so that it need not be made. */
static bool can_skip(const pass_state *p, const wk_node_operand *input) {
    wk_grad_node *node = input->edge.node;
    if (!wk_is_view_node(node) || p->is_target[result_index(p, input->edge)]) return false;
    const wk_node_operand *view = wk_result_at(input->edge);
    wk_lock(&node->lock);
    const bool is_watched = view->hooks || view->accumulator;
    wk_unlock(&node->lock);
    // `x.data = y`, or a change of shape that was not recorded, may have moved the view since.
    return !is_watched && wk_are_alike(&input->meta, &view->meta) &&
           wk_has_strides(&input->meta, view->meta.strides) &&
           input->meta.offset == view->meta.offset && !wk_may_overlap(input->meta);
}

/** Where the gradient of a part of an input is added: for x.t()[i], straight to that of x. NULL if
 *  there is nothing to add to yet, since the formula then does no needless work. */
static wk_tensor *total_for(wk_ctx *c, pass_state *p, const wk_node_operand *input) {
    enum { MAX_SKIPPED_VIEWS = 8 }; // so that a long chain is not climbed again from each link
    const wk_node_operand *whole = input, *next = input;
    for (int i = 0; i < MAX_SKIPPED_VIEWS && can_skip(p, next); i++) {
        next = &next->edge.node->operands[0];
        if (wk_is_dense_meta(&next->meta)) whole = next;
    }
    wk_tensor **place = &p->grads[result_index(p, whole->edge)];
    if ((whole == input && !*place) ||
        !wk_are_alike(&whole->meta, &wk_result_at(whole->edge)->meta))
        return NULL;
    wk_tensor *total = writable(c, place, &whole->meta);
    return total && whole != input ? wk_part_of(c, total, &whole->meta, &input->meta) : total;
}

static void apply_formulas(wk_ctx *c, void *step) {
    ((wk_step *)step)->node->derivative->apply(c, step);
}

static void apply(wk_ctx *c, pass_state *p, const wk_visit *visit, const wk_step *s) {
    const uint32_t accumulates = s->node->derivative->accumulates;
    wk_step_operand *source = accumulates ? s->of[__builtin_ctz(accumulates)] : NULL;
    if (wk_wants(source) && wk_tensor_numel(s->grads[0]))
        source->total = total_for(c, p, &s->node->operands[source - s->inputs]);

    const wk_part_step *part = wk_part_step_for(s);
    wk_tensor *whole = NULL;
    if (part && !part->writes)
        whole = total_for(c, p, &s->node->operands[0]);
    else if (part && !p->is_target[visit->first_result])
        whole = writable(c, &p->grads[visit->first_result], s->results->meta);
    if (whole)
        part->apply(c, s, whole);
    else if (s->node->derivative->is_fused && s->grads[0] && wk_is_worth_fusing(s->grads[0]))
        wk_run_deferred(c, apply_formulas, (void *)s);
    else if (wk_ready(c))
        s->node->derivative->apply(c, s);
}

static void run_node(wk_ctx *c, pass_state *p, const wk_visit *visit) {
    wk_grad_node *node = visit->node;
    wk_tensor **grads = p->grads + visit->first_result;
    bool has_gradient = false;
    for (size_t i = 0; i < node->result_count; i++) {
        has_gradient |= grads[i] != NULL;
        if (grads[i] && wk_ready(c)) deliver(c, p, (wk_edge){node, i}, visit->first_result + i);
    }
    const bool runs = node->derivative && visit->is_needed && has_gradient && wk_ready(c);
    if (runs) {
        memset(p->operands, 0, (node->input_count + node->result_count) * sizeof *p->operands);
        for (size_t i = 0; i < node->input_count; i++)
            p->operands[i].is_wanted = is_needed(p, node->operands[i].edge);
        const size_t mark = c->scope_count;
        wk_step step;
        if (wk_begin_step(c, &step, node, p->operands, grads)) apply(c, p, visit, &step);
        wk_scope_drop(c, mark);
        if (wk_ready(c) && !p->pass->retains_graph) wk_node_release_saved(node);
    }
    // Release the results' gradients first, so that a new gradient which is a view of one is
    // unshared.
    for (size_t i = 0; i < node->result_count; i++) {
        if (p->pass->found && p->is_target[visit->first_result + i]) continue;
        wk_release(grads[i]);
        grads[i] = NULL;
    }
    for (size_t i = 0; runs && i < node->input_count; i++)
        if (p->operands[i].grad)
            accumulate_at_edge(c, p, node->operands[i].edge, p->operands[i].grad);
}

bool wk_run_pass(wk_ctx *c, const wk_backward_pass *pass) {
    pass_state p = {.pass = pass};
    if (!wk_walk_from(c, &p.walk, pass->roots, pass->root_count)) return false;
    p.grads = cleared_scratch(c, p.walk.result_count * (sizeof(wk_tensor *) + sizeof(bool)));
    p.operands = p.grads ? wk_scratch(c, p.walk.max_operands * sizeof *p.operands) : NULL;
    if (!p.operands) return false;
    p.is_target = (bool *)(p.grads + p.walk.result_count);
    find_needed(&p);

    for (size_t i = 0; i < pass->root_count; i++)
        accumulate_at_edge(c, &p, pass->roots[i], wk_retain(pass->seeds[i]));
    for (size_t i = 0; i < p.walk.count && wk_ready(c); i++) run_node(c, &p, &p.walk.visits[i]);

    for (size_t i = 0; pass->found && wk_ready(c) && i < pass->target_count; i++) {
        const wk_edge target = pass->targets[i];
        const wk_visit *visit = wk_visit_of(&p.walk, target.node);
        pass->found[i] = visit ? wk_retain(p.grads[visit->first_result + target.result]) : NULL;
    }
    for (size_t i = 0; i < p.walk.result_count; i++) wk_release(p.grads[i]);
    return wk_ready(c);
}
