/** Functions with a derivative of the caller's own. */
#include "autograd/history.h"
#include "autograd/step.h"
#include "tensor/list.h"

#include <string.h>

/** Stored in the node's extra bytes, followed by the name. The node has an input for each of the
 *  function's, and then one for each saved tensor. A saved tensor that is also an input or a result
 *  leaves its own unused. */
typedef struct {
    wk_derivative derivative;
    void (*run)(wk_ctx *c, void *state, const wk_function_call *call);
    size_t saved_count;
    size_t saved[]; // the operand that each is
} function_record;

static bool check_gradient(wk_ctx *c, const wk_step *s, size_t i, const wk_tensor *grad) {
    const wk_tensor_meta *meta = s->inputs[i].meta;
    bool fits = grad->ndim >= meta->ndim;
    for (int d = 1; fits && d <= meta->ndim; d++) {
        const int64_t size = meta->sizes[meta->ndim - d];
        fits = size == 1 || size == grad->sizes[grad->ndim - d];
    }
    if (fits) return true;
    return wk_fail(c, WK_ESHAPE,
                   "backward: %s returned a gradient of shape %s for input %zu, of shape %s",
                   s->node->operator_name, wk_shape_text(grad).chars, i,
                   wk_ints_text(meta->sizes, (size_t)meta->ndim).chars);
}

static void apply(wk_ctx *c, const wk_step *s) {
    const function_record *record = s->node->extra;
    const size_t total = s->node->input_count, count = total - record->saved_count;
    wk_tensor **grads = wk_scratch(c, total * sizeof(wk_tensor *) + count * sizeof(bool));
    if (!grads) return;
    wk_tensor **saved = grads + count;
    bool *wanted = (bool *)(grads + total);
    for (size_t i = 0; i < count; i++) {
        grads[i] = NULL;
        wanted[i] = s->inputs[i].is_wanted;
    }
    for (size_t i = 0; i < record->saved_count; i++) saved[i] = s->inputs[record->saved[i]].value;

    wk_mark(c); // so that wk_claim in the callback leaves our handles alone
    const bool was_enabled = c->is_grad_enabled;
    record->run(
        c, s->node->state,
        &(wk_function_call){
            {saved, record->saved_count}, {s->grads, s->node->result_count}, count, wanted, grads});
    wk_set_grad_enabled(c, was_enabled);
    for (size_t i = 0; i < count && wk_ready(c); i++)
        if (grads[i] && wanted[i] && check_gradient(c, s, i, grads[i]))
            wk_give(c, &s->inputs[i], grads[i]->is_number ? wk_op_detach(c, grads[i]) : grads[i]);
}

/** The tensor's position in the list, or the list's count if it is absent. */
static size_t position_in(wk_tensors list, const wk_tensor *tensor) {
    size_t i = 0;
    while (i < list.count && list.items[i] != tensor) i++;
    return i;
}

static bool has(wk_tensors list, const wk_tensor *tensor) {
    return position_in(list, tensor) < list.count;
}

static bool check_function(wk_ctx *c, const wk_function *f, const wk_arg *keywords) {
    if (!f || !f->name || !f->derivative)
        return wk_fail(c, WK_ETYPE, "wk_record: the function, its name or its derivative is NULL");
    if (keywords && keywords->key) return wk_fail(c, WK_ETYPE, "wk_record: takes no keywords");
    const wk_tensors lists[] = {f->inputs, f->results, f->saved, f->changed};
    for (size_t i = 0; i < WK_COUNT_OF(lists); i++)
        if (lists[i].count && (!lists[i].items || has(lists[i], NULL)))
            return wk_fail(c, WK_ETYPE, "wk_record: a list of tensors is NULL, or holds NULL");
    for (size_t i = 0; i < f->changed.count; i++)
        if (!has(f->inputs, f->changed.items[i]) || !has(f->results, f->changed.items[i]))
            return wk_fail(c, WK_EVALUE,
                           "%s: a tensor that was changed in place must be an input and a result",
                           wk_quote(f->name).chars);
    return true;
}

static wk_grad_node *node_for(wk_ctx *c, const wk_function *f) {
    const size_t count = f->inputs.count + f->saved.count, name_size = strlen(f->name) + 1;
    wk_tensor **inputs = wk_scratch(c, count * sizeof(wk_tensor *));
    if (!inputs) return NULL;
    for (size_t i = 0; i < count; i++)
        inputs[i] = i < f->inputs.count ? f->inputs.items[i] : f->saved.items[i - f->inputs.count];
    wk_grad_node *node =
        wk_node_new(c, NULL, (wk_tensors){inputs, count}, f->results,
                    sizeof(function_record) + f->saved.count * sizeof(size_t) + name_size);
    if (!node) return NULL;

    function_record *record = node->extra;
    const char *name = memcpy(record->saved + f->saved.count, f->name, name_size);
    record->derivative = (wk_derivative){.name = name, .apply = apply};
    record->run = f->derivative;
    record->saved_count = f->saved.count;
    node->derivative = &record->derivative;
    node->operator_name = name;
    node->state = f->state;
    for (size_t i = 0; i < f->saved.count; i++) {
        wk_tensor *tensor = f->saved.items[i];
        const bool is_result =
            has(f->results, tensor) && (!has(f->inputs, tensor) || has(f->changed, tensor));
        record->saved[i] = is_result ? count + position_in(f->results, tensor)
                                     : position_in((wk_tensors){inputs, count}, tensor);
        wk_save_operand(&node->operands[record->saved[i]], tensor);
    }
    for (size_t i = 0; i < f->inputs.count && wk_ready(c); i++)
        wk_node_connect(node, i, wk_edge_of(c, inputs[i]));
    return wk_ready(c) ? node : NULL;
}

/** A result as a new view with a history of its own. If it shares memory with an input, a later in-
 *  place write to it is refused. */
static wk_tensor *own_view(wk_ctx *c, const wk_function *f, wk_tensor *result) {
    wk_tensor *view = wk_op_detach(c, result);
    for (size_t i = 0; view && !view->base && i < f->inputs.count; i++)
        if (f->inputs.items[i]->storage == view->storage)
            wk_set_base(view, wk_root_of(f->inputs.items[i]));
    return view;
}

static wk_list *record(wk_ctx *c, const wk_function *f) {
    bool is_recorded = false;
    for (size_t i = 0; i < f->inputs.count; i++)
        is_recorded |= wk_is_recorded(c, f->inputs.items[i]);
    wk_list *list = wk_list_new(c, (int64_t)f->results.count);
    wk_grad_node *node = list && is_recorded ? node_for(c, f) : NULL;
    wk_rewrite *rewrites = wk_ready(c) ? wk_scratch(c, f->results.count * sizeof *rewrites) : NULL;
    if (!rewrites) return NULL;

    size_t count = 0;
    for (size_t i = 0; i < f->results.count; i++) {
        wk_tensor *result = f->results.items[i];
        const bool is_changed = has(f->changed, result) && position_in(f->results, result) == i;
        if (!is_changed) result = own_view(c, f, result);
        if (!wk_list_append(list, result)) return NULL;
        if (node && wk_is_inexact(result->dtype) &&
            !wk_begin_rewrite(c, &rewrites[count++], result, (wk_edge){node, i}, !is_changed))
            return NULL;
        if (count && rewrites[count - 1].splice && f->changed.count > 1)
            return wk_fail(c, WK_EVALUE,
                           "%s: a function that changes a view in place can change no other tensor",
                           wk_quote(f->name).chars);
    }
    for (size_t i = 0; i < count; i++) wk_end_rewrite(&rewrites[i]);
    if (node)
        node->deleter = f->deleter;
    else if (f->deleter)
        f->deleter(f->state);
    return list;
}

wk_list *(wk_record)(wk_ctx *c, const wk_function *function, const wk_arg *keywords) {
    if (!wk_ready(c) || !check_function(c, function, keywords)) return NULL;
    wk_note_unrecorded_work(c);
    const size_t mark = c->scope_count;
    return wk_scope_drop_but(c, mark, record(c, function));
}
