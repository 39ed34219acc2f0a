/** Matching a call's arguments to a signature, and converting them. */
#pragma once

#include "base/assume.h"
#include "base/dtype.h"
#include "dispatch/dispatch.h"

typedef struct {
    const wk_arg *positional;
    size_t positional_count;
    const wk_arg *keywords; // NULL, or ending at WK_KEY_END
} wk_arguments;

typedef struct {
    const wk_arg *given[WK_MAX_PARAMS]; // by parameter; NULL for the default
    size_t loose_items;                 // separate arguments for the last list, as in view(2, 3)
} wk_match;

/** The position of the parameter that has that key, or a synonym of it; -1 if there is none. */
int wk_find_param(const wk_op *op, wk_key key);

/** Whether the arguments fit the signature. If not, and `c` is not NULL, an error says why. */
bool wk_match_signature(wk_ctx *c, const wk_op *op, const wk_arguments *arguments, wk_match *match);

/** Sets the error for arguments that fit no signature from `op` on. */
WK_COLD void wk_report_no_overload(wk_ctx *c, const wk_op *op, const wk_arguments *arguments);

typedef struct {
    wk_arg args[WK_MAX_PARAMS];                // as wk_op.run expects them
    int64_t ints[WK_MAX_DIMS + WK_MAX_PARAMS]; // for lists that were given as separate integers
} wk_bound;

bool wk_convert_arguments(wk_ctx *c, const wk_op *op, const wk_match *match, wk_bound *bound);

/** Fails unless the tensors are on one device, or can be read there. May replace some by copies.
 *  Only the user's own call, the outermost, gets the default device. */
bool wk_resolve_devices(wk_ctx *c, const wk_op *op, wk_arg *args, bool is_outermost);

/** Whether an argument is valid and already of its parameter's kind. */
WK_INLINE bool wk_needs_no_conversion(const wk_param *param, const wk_arg *arg) {
    switch (arg->kind) {
    case WK_KIND_TENSOR: return param->type <= WK_PARAM_OPERAND && arg->as.tensor;
    case WK_KIND_INT: return param->type == WK_PARAM_INT || param->type == WK_PARAM_SCALAR;
    case WK_KIND_FLOAT: return param->type == WK_PARAM_FLOAT;
    case WK_KIND_GENERATOR: return param->type == WK_PARAM_GENERATOR;
    case WK_KIND_INTS: return param->type == WK_PARAM_INTS && arg->as.ints.items;
    case WK_KIND_SUBSCRIPTS: return param->type == WK_PARAM_SUBSCRIPTS && arg->as.subscripts.items;
    case WK_KIND_DTYPE: return param->type == WK_PARAM_DTYPE && wk_is_dtype(arg->as.integer);
    case WK_KIND_QUANTIZED: return param->type == WK_PARAM_QUANTIZED && wk_quantized_in(arg);
    default: return false;
    }
}

/** The fast path for most calls, which have no keywords and nothing to convert. Returns false, with
 *  no error, if the call needs matching and converting. */
WK_INLINE bool wk_bind_fast(const wk_op *op, const wk_arguments *arguments, wk_bound *bound) {
    wk_assume(op->param_count > 0 && op->positional_count <= op->param_count);
    size_t count = arguments->positional_count;
    if (count < op->required_count || count > op->positional_count ||
        (arguments->keywords && arguments->keywords->key))
        return false;
    for (size_t i = 0; i < count; i++) {
        const wk_arg *given = &arguments->positional[i];
        if (!wk_needs_no_conversion(&op->params[i], given)) {
            if (given->kind != WK_KIND_INT || op->params[i].type != WK_PARAM_INTS) return false;
            bound->args[i].kind = WK_KIND_INTS; // a list of one, as in x.sum(0)
            bound->args[i].as.ints = (wk_ints){&given->as.integer, 1};
            continue;
        }
        // Copy field by field: one wide load of what the caller has just stored would stall store
        // forwarding.
        bound->args[i].kind = given->kind;
        bound->args[i].as.ints.items = given->as.ints.items;
        if (given->kind >= WK_KIND_INTS) bound->args[i].as.ints.count = given->as.ints.count;
    }
    for (size_t i = count; i < op->param_count; i++) bound->args[i] = op->params[i].fallback;
    return true;
}

/** The name of a parameter, for messages. */
WK_INLINE const char *wk_param_name(const wk_param *param) {
    return wk_key_name(param->fallback.key);
}

/** The tensors in a bound argument: one, a list of them, or none. */
WK_INLINE wk_tensors wk_tensors_in(const wk_arg *arg) {
    if (arg->kind == WK_KIND_TENSOR) return (wk_tensors){&arg->as.tensor, 1};
    return arg->kind == WK_KIND_TENSORS ? arg->as.tensors : (wk_tensors){NULL, 0};
}
