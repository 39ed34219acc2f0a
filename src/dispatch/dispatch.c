/** One call of an operator: bind its arguments, run it, and drop its temporaries. */
#include "dispatch/bind.h"
#include "ops/ops.h"

#include <wick/keywords.h>

static void clear_results(const wk_op *op, wk_arg *results) {
    for (int i = 0; i < op->result_count; i++)
        results[i] = (wk_arg){.kind = op->returns_list ? WK_KIND_LIST : WK_KIND_TENSOR};
}

/** As in PyTorch, a factory that is given `out` and no dtype takes out's. */
static void take_dtype_from_out(const wk_op *op, const wk_arg *out, wk_arg *args) {
    for (int i = 0; i < op->param_count && out->kind == WK_KIND_TENSOR; i++)
        if (op->params[i].fallback.key == WK_KEY_DTYPE && args[i].kind == WK_KIND_NONE)
            args[i] = wk_arg_of(WK_KEY_DTYPE, WK_KIND_DTYPE, out->as.tensor->dtype);
}

static void run_and_copy_to_out(wk_ctx *c, const wk_op *op, wk_arg *args, wk_arg *results) {
    const wk_arg *out = &args[op->param_count - 1];
    wk_tensors outs =
        out->kind == WK_KIND_TENSOR ? (wk_tensors){&out->as.tensor, 1} : out->as.tensors;
    if (outs.count != op->result_count) {
        wk_report(c, WK_ETYPE, "out must hold %d tensors, not %zu", op->result_count, outs.count);
        return;
    }
    take_dtype_from_out(op, out, args);
    op->run(c, args, results);

    wk_tensor *made[WK_MAX_RESULTS];
    for (size_t i = 0; i < outs.count; i++) {
        made[i] = results[i].as.tensor;
        results[i].as.tensor = outs.items[i];
    }
    if (wk_ready(c)) wk_deliver(c, made, outs.items, outs.count);
}

WK_INLINE void run(wk_ctx *c, const wk_op *op, const wk_match *match, wk_arg *results) {
    size_t mark = c->scope_count;
    wk_bound bound;
    if (wk_convert_arguments(c, op, match, &bound)) {
        if (op->copies_to_out && bound.args[op->param_count - 1].kind != WK_KIND_NONE)
            run_and_copy_to_out(c, op, bound.args, results);
        else
            op->run(c, bound.args, results);
    }

    if (!wk_ready(c)) {
        clear_results(op, results);
        wk_scope_drop(c, mark);
        return;
    }
    bool left_its_result_alone =
        c->scope_count == mark + 1 && c->scope[mark] == (void *)results[0].as.tensor;
    if (left_its_result_alone || c->scope_count == mark) return;
    void *kept[WK_MAX_RESULTS];
    for (int i = 0; i < op->result_count; i++) kept[i] = results[i].as.tensor;
    wk_scope_keep(c, mark, kept, op->result_count);
}

void wk_dispatch(wk_ctx *c, const wk_op *op, const wk_arg *required, const wk_arg *keywords,
                 wk_arg *results) {
    clear_results(op, results);
    if (!wk_ready(c)) return;
    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = op->name;

    wk_match match;
    if (wk_match_signature(c, op, &(wk_arguments){required, op->required_count, keywords}, &match))
        run(c, op, &match, results);
    c->operator_name = outer_name;
}

/** The first signature from `op` on that fits; NULL and an error if none does. */
static const wk_op *choose_overload(wk_ctx *c, const wk_op *op, const wk_arguments *arguments,
                                    wk_match *match) {
    if (!op->has_overload) return wk_match_signature(c, op, arguments, match) ? op : NULL;
    for (const wk_op *tried = op; tried; tried = wk_op_overload(tried))
        if (wk_match_signature(NULL, tried, arguments, match)) return tried;
    wk_report_no_overload(c, op, arguments);
    return NULL;
}

size_t wk_call(wk_ctx *c, const wk_op *op, const wk_arg *args, wk_arg *results) {
    if (!wk_ready(c)) return 0;
    if (!op || !args || !results) {
        wk_report(c, WK_ETYPE, "wk_call: %s is NULL", !op ? "op" : !args ? "args" : "results");
        return 0;
    }
    wk_arguments arguments = {args, 0, args};
    for (; arguments.keywords->key == WK_KEY_POSITIONAL; arguments.keywords++)
        arguments.positional_count++;

    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = op->name;
    wk_match match;
    op = choose_overload(c, op, &arguments, &match);
    if (op) {
        clear_results(op, results);
        run(c, op, &match, results);
    }
    c->operator_name = outer_name;
    return op && wk_ready(c) ? op->result_count : 0;
}
