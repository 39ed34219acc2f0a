/** Which argument goes to which parameter. Nothing here changes or allocates anything, so that
 *  signatures can be tried in turn. */
#include "dispatch/bind.h"
#include "tensor/number.h"
#include "tensor/tensor.h"

#include <stdio.h>

enum {
    INTEGERS = 1 << WK_KIND_INT | 1 << WK_KIND_UINT,
    REALS = INTEGERS | 1 << WK_KIND_BOOL | 1 << WK_KIND_FLOAT,
    NUMBERS = REALS | 1 << WK_KIND_COMPLEX,
};

static const struct {
    const char *name;
    uint32_t kinds;
} types[] = {
    [WK_PARAM_TENSOR] = {"a tensor", 1 << WK_KIND_TENSOR},
    [WK_PARAM_OPERAND] = {"a tensor or a number", 1 << WK_KIND_TENSOR | NUMBERS},
    [WK_PARAM_SCALAR] = {"a number or a 0-d tensor", NUMBERS},
    [WK_PARAM_BOOL] = {"a bool", 1 << WK_KIND_BOOL},
    [WK_PARAM_INT] = {"an integer", INTEGERS},
    [WK_PARAM_FLOAT] = {"a real number", REALS},
    [WK_PARAM_TEXT] = {"a string", 1 << WK_KIND_TEXT},
    [WK_PARAM_INTS] = {"a list of integers", 1 << WK_KIND_INTS | INTEGERS},
    [WK_PARAM_FLOATS] = {"a list of real numbers", 1 << WK_KIND_FLOATS | 1 << WK_KIND_INTS | REALS},
    [WK_PARAM_TENSORS] = {"a list of tensors", 1 << WK_KIND_TENSORS | 1 << WK_KIND_LIST},
    [WK_PARAM_SUBSCRIPTS] = {"an index", 1 << WK_KIND_SUBSCRIPTS},
    [WK_PARAM_DTYPE] = {"a dtype", 1 << WK_KIND_DTYPE},
    [WK_PARAM_DEVICE] = {"a device", 1 << WK_KIND_DEVICE | 1 << WK_KIND_TEXT},
    [WK_PARAM_MEMORY_FORMAT] = {"a memory format", 1 << WK_KIND_MEMORY_FORMAT},
    [WK_PARAM_LAYOUT] = {"a layout", 1 << WK_KIND_LAYOUT},
    [WK_PARAM_GENERATOR] = {"a generator", 1 << WK_KIND_GENERATOR},
    [WK_PARAM_QUANTIZED] = {"a Quantized matrix", 1 << WK_KIND_QUANTIZED},
};

static const char *const kind_names[] = {
    [WK_KIND_NONE] = "None",
    [WK_KIND_BOOL] = "bool",
    [WK_KIND_INT] = "int",
    [WK_KIND_UINT] = "int",
    [WK_KIND_FLOAT] = "float",
    [WK_KIND_COMPLEX] = "complex",
    [WK_KIND_TEXT] = "str",
    [WK_KIND_TENSOR] = "Tensor",
    [WK_KIND_INTS] = "int[]",
    [WK_KIND_TENSORS] = "Tensor[]",
    [WK_KIND_SUBSCRIPTS] = "Subscript[]",
    [WK_KIND_DTYPE] = "dtype",
    [WK_KIND_DEVICE] = "device",
    [WK_KIND_MEMORY_FORMAT] = "memory_format",
    [WK_KIND_LAYOUT] = "layout",
    [WK_KIND_LIST] = "Tensor[]",
    [WK_KIND_GENERATOR] = "Generator",
    [WK_KIND_FLOATS] = "float[]",
    [WK_KIND_QUANTIZED] = "Quantized",
};

static bool is_kind(wk_kind kind) { return kind >= 0 && kind < (wk_kind)WK_COUNT_OF(kind_names); }

static const char *kind_name(const wk_arg *arg) {
    if (arg->kind == WK_KIND_TENSOR && !arg->as.tensor) return "NULL";
    return is_kind(arg->kind) ? kind_names[arg->kind] : "a value of unknown kind";
}

static bool is_one_integer(const wk_tensor *tensor) {
    return wk_tensor_numel(tensor) == 1 && wk_category_of(tensor->dtype) == WK_INTEGRAL;
}

static bool are_integers(wk_tensors tensors) {
    for (size_t i = 0; i < tensors.count; i++)
        if (!tensors.items || !tensors.items[i] || !is_one_integer(tensors.items[i])) return false;
    return true;
}

/** Whether a parameter accepts an argument whose kind alone does not decide that. */
static bool accepts_by_value(const wk_param *param, const wk_arg *arg, bool is_keyword) {
    if (arg->kind == WK_KIND_NONE || (arg->kind == WK_KIND_TENSOR && !arg->as.tensor))
        return param->takes_none;
    bool is_tensor = arg->kind == WK_KIND_TENSOR, is_ints = arg->kind == WK_KIND_INTS;
    switch (param->type) {
    case WK_PARAM_SCALAR:
    case WK_PARAM_FLOAT:
    case WK_PARAM_FLOATS: return is_tensor && arg->as.tensor->ndim == 0;
    case WK_PARAM_INTS:
        return is_tensor ? is_one_integer(arg->as.tensor)
                         : arg->kind == WK_KIND_TENSORS && are_integers(arg->as.tensors);
    case WK_PARAM_INT: // WK_DIM(1) is a list, since some operators take several
        return (is_tensor && is_one_integer(arg->as.tensor)) ||
               (is_keyword && is_ints && arg->as.ints.count == 1);
    case WK_PARAM_TENSORS: return is_ints && arg->as.ints.count == 0; // [] has no type of item
    default: return false;
    }
}

WK_INLINE bool accepts(wk_ctx *c, const wk_param *param, const wk_arg *arg, bool is_keyword) {
    bool is_null = arg->kind == WK_KIND_TENSOR && !arg->as.tensor;
    if (WK_LIKELY(is_kind(arg->kind) && types[param->type].kinds >> arg->kind & 1 && !is_null))
        return true;
    if (accepts_by_value(param, arg, is_keyword)) return true;
    if (!c) return false; // an overload is being tried, and the name would be slow to look up
    return wk_fail(c, WK_ETYPE, "argument '%s' must be %s, not %s", wk_param_name(param),
                   types[param->type].name, kind_name(arg));
}

static bool match_loose_items(wk_ctx *c, const wk_op *op, const wk_arguments *arguments,
                              wk_match *match) {
    if (!op->takes_loose_items)
        return wk_fail(c, WK_ETYPE, "takes at most %d positional argument%s, not %zu",
                       op->positional_count, op->positional_count == 1 ? "" : "s",
                       arguments->positional_count);
    wk_param one = op->params[op->positional_count - 1];
    one.type = one.type == WK_PARAM_INTS ? WK_PARAM_INT : WK_PARAM_TENSOR;
    one.takes_none = false;
    for (size_t i = op->positional_count - 1; i < arguments->positional_count;
         i++, match->loose_items++)
        if (!accepts(c, &one, &arguments->positional[i], false)) return false;
    return true;
}

/** -1 if there is none. */
static int find_param(const wk_op *op, wk_key key) {
    for (int i = 0; i < op->param_count; i++)
        if (op->params[i].fallback.key == key) return i;
    return -1;
}

int wk_find_param(const wk_op *op, wk_key key) {
    int i = find_param(op, key);
    for (const wk_synonym *synonym = wk_synonyms; i < 0 && synonym->word; synonym++)
        if (synonym->word == key) i = find_param(op, synonym->parameter);
    return i;
}

static bool match_keyword(wk_ctx *c, const wk_op *op, const wk_arg *keyword, wk_match *match) {
    const int i = wk_find_param(op, keyword->key);
    if (i >= 0) {
        const wk_param *param = &op->params[i];
        if (match->given[i])
            return wk_fail(c, WK_ETYPE, "argument '%s' is given twice", wk_param_name(param));
        match->given[i] = keyword;
        return accepts(c, param, keyword, true);
    }
    if (!c) return false;
    const char *name = wk_key_name(keyword->key);
    if (name)
        return wk_fail(c, WK_ETYPE, "unexpected keyword '%s'; the signature is %s", name,
                       op->signature);
    if (keyword->key == WK_KEY_POSITIONAL)
        return wk_fail(c, WK_ETYPE, "a positional argument stands among the keywords");
    return wk_fail(c, WK_ETYPE, "unknown keyword with key %d", keyword->key);
}

bool wk_match_signature(wk_ctx *c, const wk_op *op, const wk_arguments *arguments,
                        wk_match *match) {
    *match = (wk_match){{NULL}, 0};
    size_t count = arguments->positional_count;
    bool is_loose =
        count > op->positional_count || (op->takes_loose_items && count == op->positional_count &&
                                         arguments->positional[count - 1].kind == WK_KIND_TENSOR);
    if (is_loose) {
        if (!match_loose_items(c, op, arguments, match)) return false;
        count = op->positional_count;
        match->given[count - 1] = &arguments->positional[count - 1];
    }
    for (size_t i = 0; i < count - is_loose; i++) {
        match->given[i] = &arguments->positional[i];
        if (!accepts(c, &op->params[i], match->given[i], false)) return false;
    }
    for (const wk_arg *keyword = arguments->keywords; keyword && keyword->key; keyword++)
        if (!match_keyword(c, op, keyword, match)) return false;
    for (size_t i = count; i < op->required_count; i++)
        if (!match->given[i])
            return c &&
                   wk_fail(c, WK_ETYPE, "argument '%s' is missing", wk_param_name(&op->params[i]));
    return true;
}

static void append(char *text, size_t capacity, const char *separator, const char *more) {
    size_t used = 0;
    while (text[used]) used++;
    snprintf(text + used, capacity - used, "%s%s", used ? separator : "", more);
}

void wk_report_no_overload(wk_ctx *c, const wk_op *op, const wk_arguments *arguments) {
    char given[200] = "", signatures[WK_MESSAGE_BYTES - sizeof given - 100] = "";
    for (size_t i = 0; i < arguments->positional_count; i++)
        append(given, sizeof given, ", ", kind_name(&arguments->positional[i]));
    for (const wk_arg *keyword = arguments->keywords; keyword && keyword->key; keyword++) {
        const char *name = wk_key_name(keyword->key);
        append(given, sizeof given, ", ", name ? name : "?");
        append(given, sizeof given, "=", kind_name(keyword));
    }
    for (; op; op = wk_op_overload(op))
        append(signatures, sizeof signatures, " or ", op->signature);
    wk_report(c, WK_ETYPE, "the arguments (%s) do not fit %s", given, signatures);
}
