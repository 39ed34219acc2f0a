/** One call of an operator: bind its arguments, run it, and drop its temporaries. */
#include "autograd/record.h"
#include "dispatch/bind.h"
#include "iter/overlap.h"
#include "ops/ops.h"

#include <wick/capture.h>
#include <wick/keywords.h>

_Static_assert((int)WK_MAX_RESULTS <= WK_MAX_RECORDED_RESULTS, "autograd takes every result");
_Static_assert((int)WK_MAX_RESULTS <= WK_MAX_DESTINATIONS, "every result may go to `out`");

static void clear_results(const wk_op *op, wk_arg *results) {
    for (int i = 0; i < op->result_count; i++) results[i] = (wk_arg){.kind = op->result_kind};
}

/** As in PyTorch, a factory that is given `out` takes the dtype and device that it lacks from it.
 */
static void take_options_from_out(const wk_op *op, const wk_arg *out, wk_arg *args) {
    for (int i = 0; i < op->param_count && out->kind == WK_KIND_TENSOR; i++) {
        wk_key key = op->params[i].fallback.key;
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): binding sets them all
        if (args[i].kind != WK_KIND_NONE) continue;
        if (key == WK_KEY_DTYPE) args[i] = wk_arg_of(key, WK_KIND_DTYPE, out->as.tensor->dtype);
        if (key == WK_KEY_DEVICE)
            args[i] = wk_arg_of(key, WK_KIND_DEVICE, wk_device_of(out->as.tensor));
    }
}

static bool overlaps_any(const wk_tensor *out, wk_tensors others) {
    for (size_t i = 0; i < others.count; i++)
        if (wk_spans_intersect(out, others.items[i])) return true;
    return false;
}

/** Whether an operator may write to all of `outs` while it is still reading its inputs. */
static bool are_safe_destinations(wk_tensors outs, const wk_arg *inputs, int count) {
    for (size_t i = 0; i < outs.count; i++) {
        const wk_tensor *out = outs.items[i];
        if (out->storage->read_only || overlaps_any(out, (wk_tensors){outs.items, i})) return false;
        for (int j = 0; j < count; j++)
            if (overlaps_any(out, wk_tensors_in(&inputs[j]))) return false;
    }
    return true;
}

/** The operator is shown `out` only if that is safe. Any result that it leaves elsewhere is copied.
 */
static void run_and_deliver(wk_ctx *c, const wk_op *op, wk_arg *args, wk_arg *results) {
    const int last = op->param_count - 1;
    const wk_arg out = args[last];
    const wk_tensors outs = wk_tensors_in(&out);
    if (outs.count != op->result_count) {
        wk_report(c, WK_ETYPE, "out must hold %d tensors, not %zu", op->result_count, outs.count);
        return;
    }
    take_options_from_out(op, &out, args);
    if (!are_safe_destinations(outs, args, last)) args[last].kind = WK_KIND_NONE;
    wk_destinations destinations = {.count = outs.count}, *outer = c->destinations;
    for (size_t i = 0; i < outs.count; i++) destinations.items[i].storage = outs.items[i]->storage;
    if (!outer) c->destinations = &destinations;
    op->run(c, args, results);

    wk_tensor *made[WK_MAX_RESULTS];
    for (size_t i = 0; i < outs.count; i++) {
        made[i] = results[i].as.tensor;
        results[i].as.tensor = outs.items[i];
    }
    if (wk_ready(c)) wk_deliver(c, made, outs.items, outs.count);
    c->destinations = outer;
}

WK_INLINE void run(wk_ctx *c, const wk_op *op, wk_arg *args, wk_arg *results) {
    if (op->delivers_to_out && args[op->param_count - 1].kind != WK_KIND_NONE)
        run_and_deliver(c, op, args, results);
    else
        op->run(c, args, results);
}

WK_INLINE bool asks_for_a_leaf(const wk_op *op, const wk_arg *args) {
    return op->requires_grad_param && args[op->requires_grad_param].as.integer;
}

/** `refused` has a bit for each argument that requires a gradient and must not. */
static WK_COLD void report_refused_gradient(wk_ctx *c, const wk_op *op, uint32_t refused) {
    const char *name = wk_param_name(&op->params[__builtin_ctz(refused)]);
    if (op->derivative || op->is_recorded_in_parts)
        wk_report(c, WK_EVALUE, "argument '%s' cannot require grad", name);
    else
        wk_report(c, WK_EUNSUPPORTED, "has no derivative; detach '%s', or turn gradients off",
                  name);
}

/** `requiring` has a bit for each argument that requires a gradient. */
static WK_NOINLINE void run_with_gradients(wk_ctx *c, const wk_op *op, wk_arg *args,
                                           uint32_t requiring, wk_arg *results) {
    if (requiring & op->refuses_grad) {
        report_refused_gradient(c, op, requiring & op->refuses_grad);
        return;
    }
    uint32_t wanted = op->derivative ? requiring & op->derivative->inputs : 0;
    if (op->out_param && args[op->out_param].kind != WK_KIND_NONE &&
        (wanted || requiring >> op->out_param & 1 || (requiring && op->is_recorded_in_parts))) {
        wk_report(c, WK_EVALUE,
                  "functions with out=... arguments don't support automatic differentiation, but "
                  "one of the arguments requires grad");
        return;
    }
    const bool records = c->records;
    c->records &= op->is_recorded_in_parts;
    const bool writes_self =
        op->flags & WK_OP_IN_PLACE || (op->inplace_param && args[op->inplace_param].as.integer);
    const wk_recorded_call recorded = {op->derivative,  op->run,          args,
                                       op->param_count, op->result_count, writes_self};
    if (wanted)
        wk_record_call(c, &recorded, wanted, results);
    else
        run(c, op, args, results);
    c->records = records;
    if (asks_for_a_leaf(op, args)) wk_set_requires_grad(c, results[0].as.tensor, true);
}

WK_INLINE void run_bound(wk_ctx *c, const wk_op *op, wk_arg *args, bool makes_a_leaf,
                         wk_arg *results) {
    uint32_t requiring = 0;
    if (atomic_load_explicit(&wk_uses_gradients, memory_order_relaxed) && c->records)
        requiring = wk_requiring_arguments(args, op->param_count);
    if (WK_UNLIKELY(requiring || makes_a_leaf))
        run_with_gradients(c, op, args, requiring, results);
    else
        run(c, op, args, results);
}

void wk_run_bound(wk_ctx *c, const wk_op *op, wk_arg *args, wk_arg *results) {
    run_bound(c, op, args, asks_for_a_leaf(op, args), results);
}

bool wk_is_plain_call(const wk_op *op, const wk_arg *args) {
    for (const wk_arg *arg = args; arg < args + op->param_count; arg++)
        for (size_t i = 0; arg->kind == WK_KIND_SUBSCRIPTS && i < arg->as.subscripts.count; i++)
            if (arg->as.subscripts.items[i].kind == WK_SUBSCRIPT_TENSOR) return false;
    return !op->out_param || args[op->out_param].kind == WK_KIND_NONE;
}

/** svd and linalg.svd share a name, but the last result of one is the adjoint of the other's. */
static bool may_stand_in(const wk_op *op, const wk_op *overload) {
    return !op->result_names || !((op->flags ^ overload->flags) & WK_OP_LINALG);
}

/** The first signature from `op` on that fits, or only `op` itself; NULL and an error if none. */
static WK_NOINLINE const wk_op *match_and_convert(wk_ctx *c, const wk_op *op, bool tries_overloads,
                                                  const wk_arguments *arguments, wk_bound *bound) {
    wk_match match;
    const wk_op *fitting = op;
    if (tries_overloads && op->has_overload) {
        while (fitting &&
               !(may_stand_in(op, fitting) && wk_match_signature(NULL, fitting, arguments, &match)))
            fitting = wk_op_overload(fitting);
        if (!fitting) wk_report_no_overload(c, op, arguments);
    } else if (!wk_match_signature(c, op, arguments, &match)) {
        return NULL;
    }
    return fitting && wk_convert_arguments(c, fitting, &match, bound) ? fitting : NULL;
}

static void *handle_in(const wk_arg *result) {
    if (result->kind == WK_KIND_QUANTIZED) return wk_quantized_in(result);
    return result->kind == WK_KIND_BOOL ? NULL : result->as.tensor; // or a list
}

static WK_NOINLINE void drop_temporaries(wk_ctx *c, size_t mark, const wk_arg *results,
                                         size_t count) {
    void *kept[WK_MAX_RESULTS];
    for (size_t i = 0; i < count; i++) kept[i] = handle_in(&results[i]);
    wk_scope_keep(c, mark, kept, count);
}

/** The first argument shows it, which for a factory is a length. */
WK_INLINE bool is_large_call(const wk_arg *args) {
    if (args->kind == WK_KIND_TENSOR) return wk_is_worth_fusing(args->as.tensor);
    return args->kind == WK_KIND_INT && args->as.integer >= WK_MIN_FUSED_ELEMENTS;
}

typedef struct {
    const wk_op *op;
    wk_arg *args, *results;
} fused_call;

/** Its steps run when this returns, and those that made its temporaries then store nothing. */
static void run_fused(wk_ctx *c, void *state) {
    const fused_call *call = state;
    const size_t mark = c->scope_count;
    c->recorder->intercept(c, c->recorder, call->op, call->args, call->results);
    if (wk_ready(c)) drop_temporaries(c, mark, call->results, call->op->result_count);
}

/** Binds and runs a call. Returns the number of results, or 0 on an error. */
WK_INLINE size_t call(wk_ctx *c, const wk_op *op, bool tries_overloads,
                      const wk_arguments *arguments, wk_arg *results) {
    const char *outer_name = c->operator_name;
    if (!outer_name) c->operator_name = op->name;
    size_t mark = c->scope_count;

    wk_bound bound;
    bool makes_a_leaf = false; // requires_grad is a keyword, so never on the fast path
    if (!wk_bind_fast(op, arguments, &bound)) {
        op = match_and_convert(c, op, tries_overloads, arguments, &bound);
        makes_a_leaf = op && asks_for_a_leaf(op, bound.args);
    }
    if (op && atomic_load_explicit(&wk_uses_gpu, memory_order_relaxed) &&
        !wk_resolve_devices(c, op, bound.args, !outer_name))
        op = NULL;
    if (op) {
        clear_results(op, results);
        wk_recorder *recorder = c->recorder;
        if (WK_UNLIKELY(recorder) && recorder->intercept && !recorder->is_in_operator)
            recorder->intercept(c, recorder, op, bound.args, results);
        else if (op->is_fused && !recorder && is_large_call(bound.args))
            wk_run_deferred(c, run_fused, &(fused_call){op, bound.args, results});
        else
            run_bound(c, op, bound.args, makes_a_leaf, results);
    }

    size_t count = op && wk_ready(c) ? op->result_count : 0;
    bool made_only_its_result =
        count && c->scope_count == mark + 1 && c->scope[mark] == (void *)results[0].as.tensor;
    if (!made_only_its_result && c->scope_count != mark) drop_temporaries(c, mark, results, count);
    c->operator_name = outer_name;
    return count;
}

void wk_dispatch(wk_ctx *c, const wk_op *op, const wk_arg *required, const wk_arg *keywords,
                 wk_arg *results) {
    wk_arguments arguments = {required, op->required_count, keywords};
    if (!wk_ready(c) || !call(c, op, false, &arguments, results)) clear_results(op, results);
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
    return call(c, op, true, &arguments, results);
}
