/** What wick/autograd.h says and sets about one tensor. */
#include "autograd/accumulator.h"
#include "autograd/history.h"
#include "autograd/hooks.h"
#include "autograd/strided.h"
#include "base/cleanup.h"

bool wk_set_grad_enabled(wk_ctx *c, bool is_enabled) {
    const bool former = wk_is_grad_enabled(c);
    if (c) c->is_grad_enabled = c->records = is_enabled;
    return former;
}

bool wk_is_grad_enabled(const wk_ctx *c) { return c && c->is_grad_enabled; }

bool wk_requires_grad(const wk_tensor *tensor) {
    return tensor && wk_root_of(tensor)->requires_grad;
}

const char *wk_grad_fn_name(const wk_tensor *tensor) {
    if (!wk_requires_grad(tensor)) return NULL;
    const wk_grad_node *node = wk_present_node(tensor);
    const wk_derivative *derivative = node ? node->derivative : &wk_part_derivative;
    return derivative ? derivative->name : NULL;
}

bool wk_is_leaf(const wk_tensor *tensor) { return tensor && !wk_grad_fn_name(tensor); }

wk_tensor *wk_set_requires_grad(wk_ctx *c, wk_tensor *tensor, bool requires_grad) {
    if (!wk_check_tensor(c, tensor, __func__)) return NULL;
    if (requires_grad == wk_requires_grad(tensor)) return tensor;
    if (!wk_is_leaf(tensor))
        return wk_fail(c, WK_EVALUE,
                       "only a leaf can stop requiring grad; detach the tensor instead");
    if (requires_grad && tensor->is_number)
        return wk_fail(c, WK_EVALUE, "a number cannot require grad; clone it first");
    if (requires_grad)
        return wk_check_differentiable(c, tensor->dtype) && wk_make_leaf(c, tensor) ? tensor : NULL;
    tensor->requires_grad = false;
    wk_accumulator_open(wk_history_of(tensor)->accumulator, false);
    return tensor;
}

wk_tensor *wk_grad_of(wk_ctx *c, wk_tensor *tensor) {
    const wk_history *history = wk_check_tensor(c, tensor, __func__) ? wk_history_of(tensor) : NULL;
    return history && history->accumulator ? wk_accumulator_get(c, history->accumulator) : NULL;
}

bool wk_set_grad(wk_ctx *c, wk_tensor *tensor, wk_tensor *grad) {
    if (!wk_check_tensor(c, tensor, __func__)) return false;
    if (!grad && !wk_history_of(tensor)) return true;
    if (grad == tensor) return wk_fail(c, WK_EVALUE, "a tensor cannot be its own gradient");
    const wk_tensor_meta meta = wk_meta_of(tensor);
    if (grad && !wk_is_like(grad, &meta))
        return wk_fail(
            c, WK_EVALUE,
            "a gradient of shape %s in %s on %s does not suit a tensor of shape %s in %s "
            "on %s",
            wk_shape_text(grad).chars, wk_dtype_name(grad->dtype),
            wk_device_name(wk_device_of(grad)), wk_shape_text(tensor).chars,
            wk_dtype_name(tensor->dtype), wk_device_name(wk_device_of(tensor)));
    // A view of the tensor holds the tensor, which would hold the view.
    for (const wk_tensor *base = grad ? grad->base : NULL; base; base = base->base)
        if (base == tensor)
            return wk_fail(c, WK_EVALUE, "a view of a tensor cannot be its gradient; detach it");
    wk_accumulator *accumulator = wk_ensure_accumulator(c, tensor);
    if (accumulator) wk_accumulator_set(accumulator, grad);
    return accumulator != NULL;
}

/** The edge of a tensor that must have one. */
static wk_edge needed_edge(wk_ctx *c, wk_tensor *tensor, const char *caller, const char *purpose) {
    if (!wk_check_tensor(c, tensor, caller)) return (wk_edge){0};
    if (!wk_requires_grad(tensor))
        wk_report(c, WK_EVALUE, "cannot %s a tensor that does not require grad", purpose);
    return wk_edge_of(c, tensor);
}

bool wk_retain_grad(wk_ctx *c, wk_tensor *tensor) {
    const wk_edge edge = needed_edge(c, tensor, __func__, "retain the gradient of");
    if (!edge.node) return false;
    if (!edge.node->derivative || wk_retains_grad(tensor)) return true;
    wk_accumulator *accumulator = wk_ensure_accumulator(c, tensor);
    if (!accumulator) return false;
    wk_accumulator_open(accumulator, true);
    wk_history_of(tensor)->retains_grad = true;
    wk_release(wk_exchange_accumulator(edge, accumulator));
    return true;
}

bool wk_retains_grad(const wk_tensor *tensor) {
    return tensor && wk_history_of(tensor) && wk_history_of(tensor)->retains_grad;
}

wk_tensor *wk_with_data(wk_ctx *c, wk_tensor *tensor, wk_tensor *data) {
    if (!wk_check_tensor(c, tensor, __func__) || !wk_check_tensor(c, data, __func__)) return NULL;
    const bool requires_grad = wk_requires_grad(tensor);
    if (requires_grad && !(wk_check_differentiable(c, data->dtype) && wk_edge_of(c, tensor).node))
        return NULL;
    wk_tensor *result = wk_op_detach(c, data);
    if (!result) return NULL;
    result->history = wk_retain(wk_history_of(tensor));
    result->requires_grad = requires_grad;
    result->stamp = tensor->stamp;
    tensor->is_replaced = true;
    return result;
}

bool wk_add_grad_hook(wk_ctx *c, wk_tensor *tensor, wk_grad_hook hook, void (*deleter)(void *state),
                      void *state) {
    const wk_edge edge = needed_edge(c, tensor, __func__, "add a hook to");
    if (!edge.node) return false;
    if (!hook) return wk_fail(c, WK_ETYPE, "%s: the hook is NULL", __func__);
    return wk_hooks_add(c, edge, hook, deleter, state);
}

bool wk_remove_grad_hook(wk_ctx *c, wk_tensor *tensor, wk_grad_hook hook, void *state) {
    wk_saved_error saved;
    wk_begin_cleanup(c, &saved);
    const wk_edge edge =
        wk_check_tensor(c, tensor, __func__) ? wk_edge_of(c, tensor) : (wk_edge){0};
    if (edge.node) wk_hooks_remove(c, edge, hook, state);
    return wk_end_cleanup(c, &saved);
}
