/** Converting each matched argument to its parameter's kind, and checking that it is valid. */
#include "dispatch/bind.h"
#include "ops/ops.h"
#include "tensor/list.h"

#include <wick/runtime.h>

static bool check_list(wk_ctx *c, const wk_param *param, const void *items, size_t count) {
    if (items || !count) return true;
    return wk_fail(c, WK_ETYPE, "argument '%s' is NULL, with a count of %zu", wk_param_name(param),
                   count);
}

static bool to_number(wk_ctx *c, wk_arg *arg) {
    if (arg->kind == WK_KIND_TENSOR) return wk_item(c, arg->as.tensor, arg);
    if (arg->kind == WK_KIND_UINT) *arg = wk_arg_uint(0, arg->as.natural);
    if (arg->kind == WK_KIND_BOOL) *arg = wk_arg_bool(0, arg->as.integer);
    return true;
}

static bool to_int(wk_ctx *c, const wk_param *param, wk_arg *arg) {
    if (arg->kind == WK_KIND_INTS) {
        if (!check_list(c, param, arg->as.ints.items, 1)) return false;
        *arg = wk_arg_int(0, arg->as.ints.items[0]);
    }
    if (!to_number(c, arg)) return false;
    if (arg->kind == WK_KIND_INT) return true;
    return wk_fail(c, WK_EVALUE, "argument '%s' overflows int64: %s", wk_param_name(param),
                   wk_number_text(arg).chars);
}

static bool to_float(wk_ctx *c, wk_arg *arg) {
    if (!to_number(c, arg) || !wk_check_number_fits(c, arg, WK_FLOAT64)) return false;
    *arg = wk_arg_float(0, wk_number_real(arg));
    return true;
}

static bool to_floats(wk_ctx *c, const wk_param *param, wk_arg *arg) {
    if (arg->kind == WK_KIND_FLOATS)
        return check_list(c, param, arg->as.floats.items, arg->as.floats.count);
    const bool is_list = arg->kind == WK_KIND_INTS;
    const size_t count = is_list ? arg->as.ints.count : 1;
    if (is_list ? !check_list(c, param, arg->as.ints.items, count) : !to_float(c, arg))
        return false;
    double *items = wk_scratch(c, count * sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = is_list ? (double)arg->as.ints.items[i] : arg->as.real;
    *arg = wk_arg_floats(0, items, count);
    return items != NULL;
}

/** `room` holds WK_MAX_DIMS integers. */
static bool gather_ints(wk_ctx *c, const wk_param *param, const wk_arg *loose, size_t count,
                        int64_t *room, wk_arg *list) {
    int64_t *items = count <= WK_MAX_DIMS ? room : wk_scratch(c, count * sizeof *items);
    if (!items) return false;
    for (size_t i = 0; i < count; i++) {
        wk_arg item = loose[i];
        if (item.kind != WK_KIND_INT && !to_int(c, param, &item)) return false;
        items[i] = item.as.integer;
    }
    *list = wk_arg_ints(0, items, count);
    return true;
}

/** For a list whose items are all tensors of one integer. */
static bool read_ints(wk_ctx *c, const wk_param *param, wk_tensors tensors, wk_arg *list) {
    int64_t *items = wk_scratch(c, tensors.count * sizeof *items);
    for (size_t i = 0; items && i < tensors.count; i++) {
        wk_arg item = wk_arg_tensor(0, tensors.items[i]);
        if (!to_int(c, param, &item)) return false;
        items[i] = item.as.integer;
    }
    *list = wk_arg_ints(0, items, tensors.count);
    return items != NULL;
}

static bool gather_tensors(wk_ctx *c, const wk_arg *loose, size_t count, wk_arg *list) {
    wk_tensor **items = wk_scratch(c, count * sizeof(wk_tensor *));
    for (size_t i = 0; items && i < count; i++) items[i] = loose[i].as.tensor;
    *list = wk_arg_tensors(0, items, count);
    return items != NULL;
}

static bool to_tensors(wk_ctx *c, const wk_param *param, wk_arg *arg) {
    if (arg->kind == WK_KIND_INTS) *arg = wk_arg_tensors(0, NULL, 0);
    if (arg->kind == WK_KIND_LIST) *arg = wk_arg_tensors(0, WK_ITEMS(arg->as.list));
    wk_tensors tensors = arg->as.tensors;
    if (!check_list(c, param, tensors.items, tensors.count)) return false;
    for (size_t i = 0; i < tensors.count; i++)
        if (!tensors.items[i])
            return wk_fail(c, WK_ETYPE, "item %zu of argument '%s' is NULL", i,
                           wk_param_name(param));
    return true;
}

static bool check_constant(wk_ctx *c, const wk_param *param, const wk_arg *arg, bool is_known) {
    if (is_known) return true;
    return wk_fail(c, WK_ETYPE, "argument '%s' has the unknown value %" PRId64,
                   wk_param_name(param), arg->as.integer);
}

static bool to_device(wk_ctx *c, const wk_param *param, wk_arg *arg) {
    if (arg->kind == WK_KIND_TEXT) {
        *arg = wk_arg_of(0, WK_KIND_DEVICE, wk_device_find(c, arg->as.text));
        return wk_ready(c);
    }
    wk_device device = (wk_device)arg->as.integer;
    return check_constant(c, param, arg, device == arg->as.integer && wk_device_name(device));
}

static bool convert(wk_ctx *c, const wk_param *param, wk_arg *arg) {
    int64_t value = arg->as.integer;
    if (arg->kind == WK_KIND_TENSOR && wk_is_recorded(c, arg->as.tensor))
        return wk_fail(c, WK_ETYPE,
                       "argument '%s' is a number, which gets no gradient; detach the tensor",
                       wk_param_name(param));
    switch (param->type) {
    case WK_PARAM_OPERAND:
        if (!to_number(c, arg)) return false;
        *arg = wk_arg_tensor(0, wk_number_tensor(c, arg));
        return wk_ready(c);
    case WK_PARAM_SCALAR: return to_number(c, arg);
    case WK_PARAM_INT: return to_int(c, param, arg);
    case WK_PARAM_FLOAT: return to_float(c, arg);
    case WK_PARAM_TEXT:
        if (!arg->as.text) arg->kind = WK_KIND_NONE;
        if (arg->as.text || param->takes_none) return true;
        return wk_fail(c, WK_ETYPE, "argument '%s' is NULL", wk_param_name(param));
    case WK_PARAM_INTS: return check_list(c, param, arg->as.ints.items, arg->as.ints.count);
    case WK_PARAM_FLOATS: return to_floats(c, param, arg);
    case WK_PARAM_TENSORS: return to_tensors(c, param, arg);
    case WK_PARAM_SUBSCRIPTS:
        return check_list(c, param, arg->as.subscripts.items, arg->as.subscripts.count);
    case WK_PARAM_DTYPE: return check_constant(c, param, arg, wk_is_dtype(value));
    case WK_PARAM_DEVICE: return to_device(c, param, arg);
    case WK_PARAM_MEMORY_FORMAT:
        return check_constant(c, param, arg,
                              value >= WK_CONTIGUOUS_FORMAT && value <= WK_CHANNELS_LAST_3D);
    case WK_PARAM_QUANTIZED:
        return wk_quantized_in(arg) ||
               wk_fail(c, WK_ETYPE, "argument '%s' is NULL", wk_param_name(param));
    case WK_PARAM_LAYOUT: return check_constant(c, param, arg, value == WK_STRIDED);
    default: return true;
    }
}

bool wk_convert_arguments(wk_ctx *c, const wk_op *op, const wk_match *match, wk_bound *bound) {
    size_t ints_used = 0;
    for (int i = 0; i < op->param_count; i++) {
        const wk_param *param = &op->params[i];
        const wk_arg *given = match->given[i];
        wk_arg *arg = &bound->args[i];
        bool is_tensor = given && given->kind == WK_KIND_TENSOR;

        if (is_tensor && given->as.tensor && param->type <= WK_PARAM_OPERAND) {
            arg->kind = WK_KIND_TENSOR;
            arg->as.tensor = given->as.tensor;
        } else if (!given || given->kind == WK_KIND_NONE || (is_tensor && !given->as.tensor)) {
            *arg = given ? (wk_arg){.kind = WK_KIND_NONE} : param->fallback;
        } else if (param->type == WK_PARAM_INTS && given->kind == WK_KIND_TENSORS) {
            if (!read_ints(c, param, given->as.tensors, arg)) return false;
        } else if (param->type == WK_PARAM_INTS && given->kind != WK_KIND_INTS) {
            // Only the last positional parameter takes several, so `bound->ints` has room for them
            // all.
            bool is_loose = match->loose_items && i == op->positional_count - 1;
            size_t count = is_loose ? match->loose_items : 1;
            if (!gather_ints(c, param, given, count, bound->ints + ints_used, arg)) return false;
            if (count <= WK_MAX_DIMS) ints_used += count;
        } else if (param->type == WK_PARAM_TENSORS && is_tensor) {
            if (!gather_tensors(c, given, match->loose_items, arg)) return false;
        } else {
            *arg = *given;
            if (!convert(c, param, arg)) return false;
        }
    }
    return true;
}
