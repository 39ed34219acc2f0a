#include "expression/names.h"

#include "expression/builtins.h"
#include "expression/spelling.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// An expression needs no modules: it may say vector_norm(x) for linalg.vector_norm(x).
enum {
    ANY_FUNCTION = WK_OP_FUNCTION | WK_OP_LINALG | WK_OP_FUNCTIONAL | WK_OP_FFT | WK_OP_SPECIAL |
                   WK_OP_WINDOWS,
    ANY_FORM = ANY_FUNCTION | WK_OP_METHOD | WK_OP_PROPERTY,
};

static const struct {
    const char *name;
    wk_arg value;
} CONSTANTS[] = {
    {"None", {.kind = WK_KIND_NONE}},
    {"False", {.kind = WK_KIND_BOOL, .as.integer = 0}},
    {"True", {.kind = WK_KIND_BOOL, .as.integer = 1}},
    {"inf", {.kind = WK_KIND_FLOAT, .as.real = INFINITY}},
    {"nan", {.kind = WK_KIND_FLOAT, .as.real = NAN}},
    {"pi", {.kind = WK_KIND_FLOAT, .as.real = 3.14159265358979323846}},
    {"e", {.kind = WK_KIND_FLOAT, .as.real = 2.71828182845904523536}},
    {"half", {.kind = WK_KIND_DTYPE, .as.integer = WK_FLOAT16}},
    {"float", {.kind = WK_KIND_DTYPE, .as.integer = WK_FLOAT32}},
    {"double", {.kind = WK_KIND_DTYPE, .as.integer = WK_FLOAT64}},
    {"short", {.kind = WK_KIND_DTYPE, .as.integer = WK_INT16}},
    {"int", {.kind = WK_KIND_DTYPE, .as.integer = WK_INT32}},
    {"long", {.kind = WK_KIND_DTYPE, .as.integer = WK_INT64}},
    {"cfloat", {.kind = WK_KIND_DTYPE, .as.integer = WK_COMPLEX64}},
    {"cdouble", {.kind = WK_KIND_DTYPE, .as.integer = WK_COMPLEX128}},
    {"contiguous_format", {.kind = WK_KIND_MEMORY_FORMAT, .as.integer = WK_CONTIGUOUS_FORMAT}},
    {"preserve_format", {.kind = WK_KIND_MEMORY_FORMAT, .as.integer = WK_PRESERVE_FORMAT}},
    {"channels_last", {.kind = WK_KIND_MEMORY_FORMAT, .as.integer = WK_CHANNELS_LAST}},
    {"channels_last_3d", {.kind = WK_KIND_MEMORY_FORMAT, .as.integer = WK_CHANNELS_LAST_3D}},
    {"strided", {.kind = WK_KIND_LAYOUT, .as.integer = WK_STRIDED}},
};

enum { CONSTANT_COUNT = sizeof CONSTANTS / sizeof *CONSTANTS };

static bool find_constant(const char *name, wk_arg *value) {
    for (size_t i = 0; i < CONSTANT_COUNT; i++) {
        *value = CONSTANTS[i].value;
        if (strcmp(name, CONSTANTS[i].name) == 0) return true;
    }
    *value = wk_arg_of(WK_KEY_POSITIONAL, WK_KIND_DTYPE, wk_dtype_find(name));
    return value->as.integer != WK_NO_DTYPE;
}

/** An operator that only C can spell, such as assert_close, is a function here. */
static uint32_t forms_of(const wk_op *op) {
    uint32_t forms = wk_op_flags(op) & ANY_FORM;
    return forms || wk_op_name(op)[0] == '_' ? forms : WK_OP_FUNCTION;
}

/** The first signature of a name that can be spelled as `flag` says. */
static const wk_op *find_operator(const char *name, uint32_t flag) {
    const wk_op *op = wk_op_find(name);
    while (op && !(forms_of(op) & flag)) op = wk_op_overload(op);
    return op;
}

static bool is_known_as(const char *name, uint32_t flag) {
    return find_operator(name, flag) || wk_builtin_find(name, flag);
}

/** For a name that exists, but not in the form in which it was written. */
static bool fail_with_proper_form(wk_pass *pass, const wk_syntax_node *node) {
    const char *name = node->name;
    bool has_object = node->kind == WK_NODE_METHOD || node->kind == WK_NODE_ATTRIBUTE;
    bool is_method = is_known_as(name, WK_OP_METHOD);
    if (is_known_as(name, ANY_FUNCTION) && !(has_object && is_method))
        return wk_fail_at(pass, node->offset, WK_ENAME, "'%s' is a function: write %s(...)", name,
                          name);
    return wk_fail_at(pass, node->offset, WK_ENAME, "'%s' is a %s: write x.%s%s", name,
                      is_method ? "method" : "property", name, is_method ? "(...)" : "");
}

bool wk_bind_value(wk_pass *pass, wk_syntax_node *node) {
    node->kind = WK_NODE_VARIABLE;
    for (node->variable = 0; node->variable < pass->variable_count; node->variable++)
        if (strcmp(node->name, pass->variables[node->variable]) == 0) return true;
    node->kind = WK_NODE_CONSTANT;
    if (find_constant(node->name, &node->constant)) return true;
    // A lone t is far more often an unbound variable than the function.
    if (is_known_as(node->name, ANY_FUNCTION) && strlen(node->name) > 1)
        return fail_with_proper_form(pass, node);

    wk_guess guess = {.typed = node->name};
    for (size_t i = 0; i < pass->variable_count; i++) wk_guess_consider(&guess, pass->variables[i]);
    for (size_t i = 0; i < CONSTANT_COUNT; i++) wk_guess_consider(&guess, CONSTANTS[i].name);
    for (wk_dtype dtype = WK_BOOL; wk_dtype_name(dtype); dtype++)
        wk_guess_consider(&guess, wk_dtype_name(dtype));
    if (guess.best[0])
        return wk_fail_at(pass, node->offset, WK_ENAME, "unknown name '%s'%s", node->name,
                          wk_guess_hint(&guess).chars);
    return wk_fail_at(pass, node->offset, WK_ENAME, "unknown name '%.80s'; bind it with %.80s=FILE",
                      node->name, node->name);
}

int wk_find_result(const wk_op *op, const char *name) {
    for (size_t i = 0; wk_op_result_name(op, i); i++)
        if (strcmp(name, wk_op_result_name(op, i)) == 0) return (int)i;
    return -1;
}

static bool names_any_result(const char *name) {
    for (size_t i = 0; wk_op_at(i); i++)
        if (wk_find_result(wk_op_at(i), name) >= 0) return true;
    return false;
}

bool wk_bind_operator(wk_pass *pass, wk_syntax_node *node) {
    uint32_t flag = node->kind == WK_NODE_FUNCTION ? ANY_FUNCTION
                    : node->kind == WK_NODE_METHOD ? WK_OP_METHOD
                                                   : WK_OP_PROPERTY;
    node->op = find_operator(node->name, flag);
    if (node->op || wk_builtin_find(node->name, flag)) return true;
    if (flag == WK_OP_PROPERTY && names_any_result(node->name)) return true;
    if (is_known_as(node->name, ANY_FORM)) return fail_with_proper_form(pass, node);

    wk_guess guess = {.typed = node->name};
    for (size_t i = 0; wk_op_at(i); i++)
        if (forms_of(wk_op_at(i)) & flag) wk_guess_consider(&guess, wk_op_name(wk_op_at(i)));
    for (const wk_builtin *builtin = wk_builtins; builtin->name; builtin++)
        if (builtin->form & flag) wk_guess_consider(&guess, builtin->name);
    const char *form = flag == ANY_FUNCTION   ? "function"
                       : flag == WK_OP_METHOD ? "method"
                                              : "property";
    return wk_fail_at(pass, node->offset, WK_ENAME, "unknown %s '%.80s'%s", form, node->name,
                      wk_guess_hint(&guess).chars);
}

bool wk_bind_linalg(wk_pass *pass, wk_syntax_node *node) {
    node->op = find_operator(node->name, WK_OP_LINALG);
    return node->op ||
           wk_fail_at(pass, node->offset, WK_ENAME, "linalg has no function '%.80s'", node->name);
}

wk_key wk_bind_keyword(wk_pass *pass, const wk_syntax_node *call, const char *name, size_t offset) {
    wk_key key = call->op ? wk_key_find(name) : WK_KEY_END;
    if (key != WK_KEY_END) return key;

    wk_guess guess = {.typed = name};
    for (const wk_op *op = call->op; op; op = wk_op_overload(op))
        for (size_t i = 0; wk_op_parameter_name(op, i); i++)
            wk_guess_consider(&guess, wk_op_parameter_name(op, i));
    wk_fail_at(pass, offset, WK_ETYPE, "%s has no keyword '%.80s'%s", call->name, name,
               wk_guess_hint(&guess).chars);
    return WK_KEY_END;
}
