#include "autograd/step.h"

#include "autograd/arguments.h"
#include "autograd/history.h"

#include <string.h>
#include <wick/ops.h>

static wk_tensor *summed_to(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *meta) {
    const int extra = grad->ndim - meta->ndim;
    int64_t dims[WK_MAX_DIMS];
    size_t count = 0;
    for (int d = 0; d < grad->ndim; d++)
        if (grad->sizes[d] != 1 && (d < extra || meta->sizes[d - extra] == 1)) dims[count++] = d;
    if (count) {
        // A sum of 16-bit floats that goes to a wider input is not rounded on the way.
        const wk_dtype dtype = wk_promote_types(grad->dtype, wk_part_dtype(meta->dtype));
        grad = wk_sum(c, grad, WK_DIM_LIST(dims, count), WK_KEEPDIM, WK_DTYPE(dtype));
    }
    return grad && extra > 0 ? wk_view(c, grad, grad->sizes + extra, (size_t)meta->ndim) : grad;
}

wk_tensor *wk_fitted(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *meta) {
    if (!grad || wk_is_like(grad, meta)) return grad;
    if (wk_dtype_is_complex(grad->dtype) && !wk_dtype_is_complex(meta->dtype))
        grad = wk_real(c, grad);
    if (grad) grad = summed_to(c, grad, meta);
    if (grad && (grad->dtype != meta->dtype || wk_backend_of(grad) != meta->backend))
        grad = wk_to(c, grad, WK_DEVICE(meta->backend->device), WK_DTYPE(meta->dtype));
    if (!grad || wk_has_sizes(grad, meta->ndim, meta->sizes)) return grad;
    return wk_expand(c, grad, meta->sizes, (size_t)meta->ndim);
}

void wk_give(wk_ctx *c, wk_step_operand *input, wk_tensor *grad) {
    if (wk_ready(c) && wk_wants(input)) input->grad = wk_retain(wk_fitted(c, grad, input->meta));
}

static WK_COLD void report_overwritten(wk_ctx *c, const wk_grad_node *node, size_t index) {
    const wk_tensor_meta *meta = &node->operands[index].meta;
    wk_report(c, WK_EVALUE,
              "backward: %s of %s, of shape %s, is needed for its gradient, but has since been "
              "modified by an in-place operation; write to a clone of it instead",
              index < node->input_count ? "an input" : "a result", node->operator_name,
              wk_ints_text(meta->sizes, (size_t)meta->ndim).chars);
}

static wk_tensor *tensor_of_meta(wk_ctx *c, wk_storage *storage, const wk_tensor_meta *meta) {
    wk_tensor *tensor = wk_tensor_on(c, storage, meta->dtype);
    if (!tensor) return NULL;
    tensor->is_number = meta->is_number;
    tensor->ndim = meta->ndim;
    tensor->offset = meta->offset;
    memcpy(tensor->sizes, meta->sizes, (size_t)meta->ndim * sizeof *meta->sizes);
    memcpy(tensor->strides, meta->strides, (size_t)meta->ndim * sizeof *meta->strides);
    return tensor;
}

static wk_tensor *with_edge(wk_ctx *c, wk_tensor *tensor, wk_edge edge) {
    wk_history *history = tensor ? wk_ensure_history(c, tensor) : NULL;
    if (!history) return NULL;
    history->edge = (wk_edge){wk_retain(edge.node), edge.result};
    tensor->requires_grad = true;
    return tensor;
}

/** Restores the saved result of a write to a view as a view of its base, so that its gradient goes
 *  through the base as that of any later use does. */
static wk_tensor *as_part_of(wk_ctx *c, wk_tensor *view, wk_edge whole) {
    const wk_tensor_meta *meta = &wk_result_at(whole)->meta;
    wk_tensor *base = with_edge(c, tensor_of_meta(c, view->storage, meta), whole);
    if (!base) return NULL;
    wk_set_base(view, base);
    view->follows_base = true;
    return view;
}

/** A saved tensor, with its history if this pass is itself recorded. */
static wk_tensor *restored(wk_ctx *c, wk_grad_node *node, size_t index, bool is_needed) {
    const wk_node_operand *operand = &node->operands[index];
    wk_lock(&node->lock);
    wk_storage *storage = wk_retain(operand->storage);
    wk_unlock(&node->lock);
    if (!storage)
        return wk_fail(c, WK_EVALUE,
                       "backward: trying to go through the graph a second time, but the first pass "
                       "has freed what %s saved; give that one retain_graph",
                       node->operator_name);
    wk_tensor *tensor = tensor_of_meta(c, storage, &operand->meta);
    wk_release(storage);
    if (!tensor) return NULL;
    if (wk_write_count(tensor) != operand->write_count) {
        if (is_needed) report_overwritten(c, node, index);
        return NULL;
    }
    if (!c->records || !wk_is_inexact(tensor->dtype)) return tensor;
    if (index < node->input_count)
        return operand->edge.node ? with_edge(c, tensor, operand->edge) : tensor;
    return node->splice ? as_part_of(c, tensor, (wk_edge){node->splice, 0})
                        : with_edge(c, tensor, (wk_edge){node, index - node->input_count});
}

static wk_tensor *zeros_of_meta(wk_ctx *c, const wk_tensor_meta *meta) {
    wk_tensor *zero =
        wk_zeros(c, WK_EMPTY_LIST, WK_DTYPE(meta->dtype), WK_DEVICE(meta->backend->device));
    return wk_fitted(c, zero, meta);
}

void wk_connect_gradients(wk_ctx *c, const wk_step *s) {
    const size_t count = s->node->input_count;
    for (const wk_node_operand *input = s->node->operands; input < s->node->operands + count;
         input++) {
        if (!input->edge.node) continue;
        wk_tensor *stand_in =
            with_edge(c, wk_detach(c, zeros_of_meta(c, &input->meta)), input->edge);
        for (size_t i = 0; i < count; i++) {
            wk_tensor *grad = s->inputs[i].grad;
            if (!grad) continue;
            s->inputs[i].grad = wk_retain(wk_with_zero_slope(c, grad, stand_in));
            wk_release(grad);
        }
    }
    wk_scope_drop(c, s->mark);
}

static wk_tensor **with_zeros(wk_ctx *c, const wk_grad_node *node, wk_tensor *const *given) {
    wk_tensor **grads = wk_scratch(c, node->result_count * sizeof(wk_tensor *));
    for (size_t i = 0; grads && i < node->result_count; i++) {
        const wk_tensor_meta *meta = &node->operands[node->input_count + i].meta;
        grads[i] = given[i];
        if (grads[i] || !wk_is_inexact(meta->dtype)) continue;
        grads[i] = zeros_of_meta(c, meta);
    }
    return grads;
}

bool wk_begin_step(wk_ctx *c, wk_step *s, wk_grad_node *node, wk_step_operand *operands,
                   wk_tensor **grads) {
    s->node = node;
    s->inputs = operands;
    s->results = operands + node->input_count;
    s->grads = node->args && node->result_count > 1 ? with_zeros(c, node, grads) : grads;
    for (size_t i = 0; i < node->input_count + node->result_count && wk_ready(c); i++) {
        operands[i].meta = &node->operands[i].meta;
        if (!node->operands[i].is_saved) continue;
        const bool is_needed = !node->derivative->has_fallback || (i > 0 && !operands[0].value);
        operands[i].value = restored(c, node, i, is_needed);
    }
    if (!wk_ready(c) || !wk_restore_arguments(c, s)) return false;
    s->mark = c->scope_count;
    return true;
}
