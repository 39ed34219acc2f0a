/** Finding what serves a node's target, and putting the node's arguments in its order. */
#include "dispatch/bind.h"

#include "dispatch/aten.h"
#include "program/builtins.h"
#include "program/import/importer.h"

#include <string.h>

static const wk_operator *find_custom(const wk_importer *m, const char *target) {
    const wk_operator *for_any_overload = NULL;
    for (const wk_operator *custom = m->customs; custom && custom->name; custom++) {
        const size_t length = strlen(custom->name);
        if (strncmp(target, custom->name, length) != 0) continue;
        if (!target[length]) return custom;
        if (target + length == strrchr(target, '.')) for_any_overload = custom;
    }
    return for_any_overload;
}

static wk_number_operation find_operation(const char *target) {
    const bool is_in_a_module = strchr(target, '.');
    return is_in_a_module ? wk_find_number_operation(target, strlen(target)) : WK_PY_NO_OPERATION;
}

static const wk_aten_overload *find_overload(const char *target, size_t used_results) {
    const bool is_aten = strncmp(target, "aten.", strlen("aten.")) == 0;
    return wk_aten_find(is_aten ? target + strlen("aten.") : target, used_results);
}

const char *wk_name_at_position(const char *target, uint32_t position) {
    const wk_graph_builtin *builtin = wk_find_builtin(target);
    const wk_aten_overload *overload = find_overload(target, 0);
    const char *name = NULL;
    if (builtin && position < WK_MAX_BUILTIN_PARAMS) name = builtin->params[position];
    if (!builtin && overload) name = wk_op_parameter_name(wk_aten_op(overload), position);
    return name ? name : "";
}

wk_operator_use *wk_use_of(wk_importer *m, const char *target) {
    int64_t index = wk_name_map_find(&m->use_indices, target);
    if (index < 0) {
        const bool is_known = find_overload(target, 0) || wk_find_builtin(target) ||
                              find_operation(target) || wk_is_higher_order(target) ||
                              find_custom(m, target);
        const wk_operator_use use = {wk_arena_text(m->c, m->arena, target), 0, !is_known};
        index = (int64_t)(m->uses.size / sizeof use);
        wk_buffer_add(m->c, &m->uses, &use, sizeof use);
        wk_name_map_set(m->c, m->json.arena, &m->use_indices, use.name, index);
    }
    return wk_ready(m->c) ? (wk_operator_use *)m->uses.data + index : NULL;
}

/** Gives the node these arguments, in the definition's arena. */
static void keep_args(wk_importer *m, wk_graph_node *node, wk_node_arg *args, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        wk_fold_list(m, &args[i]);
        if (args[i].items)
            args[i].items =
                wk_arena_copy(m->c, m->arena, args[i].items, args[i].item_count, sizeof *args);
    }
    node->args = wk_arena_copy(m->c, m->arena, args, count, sizeof *args);
    node->arg_count = count;
}

static void bind_custom(wk_importer *m, wk_graph_node *node, const wk_operator *custom) {
    const char **names = wk_arena_allocate(m->c, m->arena, node->arg_count, sizeof *names);
    for (uint32_t i = 0; names && i < node->arg_count; i++)
        names[i] = wk_arena_text(m->c, m->arena, node->arg_names[i]);
    const wk_operator kept = {node->target, custom->function, custom->state};
    m->definition->calls_custom = true;
    node->kind = WK_NODE_CUSTOM;
    node->custom = wk_arena_copy(m->c, m->arena, &kept, 1, sizeof kept);
    node->arg_names = names;
    keep_args(m, node, node->args, node->arg_count);
}

static void bind_arithmetic(wk_importer *m, wk_graph_node *node, wk_number_operation operation) {
    if (node->arg_count != wk_arity_of(operation))
        wk_refuse_program(m, "its node %s gives %" PRIu32 " arguments to %s",
                          wk_quote(node->name).chars, node->arg_count, node->target);
    node->kind = WK_NODE_ARITHMETIC;
    node->operation = operation;
    keep_args(m, node, node->args, node->arg_count);
}

static void bind_builtin(wk_importer *m, wk_graph_node *node, const wk_graph_builtin *builtin) {
    wk_node_arg args[WK_MAX_BUILTIN_PARAMS];
    uint32_t count = 0;
    for (; count < WK_MAX_BUILTIN_PARAMS && builtin->params[count]; count++) {
        args[count] = wk_fixed_arg((wk_arg){0});
        for (uint32_t i = 0; i < node->arg_count; i++)
            if (strcmp(node->arg_names[i], builtin->params[count]) == 0)
                args[count] = node->args[i];
    }
    node->kind = WK_NODE_BUILTIN;
    node->builtin = builtin;
    keep_args(m, node, args, count);
}

// Rows

static bool is_none(const wk_node_arg *arg) { return arg->fixed.kind == WK_KIND_NONE; }

/** Adds one of ATen's arguments to what the row's parameter has so far. */
static void give(wk_importer *m, const wk_param *param, wk_node_arg arg, wk_node_arg *slot) {
    if (param->type == WK_PARAM_SUBSCRIPTS && arg.items) arg.fixed.kind = WK_KIND_SUBSCRIPTS;
    if (arg.items && !arg.item_count && param->type == WK_PARAM_INTS) arg.fixed.kind = WK_KIND_INTS;
    if (param->type != WK_PARAM_TENSORS || arg.fixed.kind != WK_KIND_TENSOR) {
        *slot = arg;
        return;
    }
    const uint32_t count = slot->items ? slot->item_count : 0; // several tensors make one `out`
    if (count >= WK_MAX_RESULTS) wk_refuse_program(m, "a node of its graph repeats an argument");
    wk_node_arg *items = wk_arena_allocate(m->c, m->json.arena, count + 1, sizeof arg);
    if (!items) return;
    for (uint32_t i = 0; i < count; i++) items[i] = slot->items[i];
    items[count] = arg;
    *slot = (wk_node_arg){{.kind = WK_KIND_TENSORS}, WK_NO_VALUE, count + 1, items};
}

static void bind_row(wk_importer *m, wk_graph_node *node, const wk_aten_overload *overload) {
    const wk_op *op = wk_aten_op(overload);
    wk_node_arg args[WK_MAX_PARAMS];
    for (int i = 0; i < WK_MAX_PARAMS; i++) args[i] = wk_fixed_arg((wk_arg){0});
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const int index = wk_aten_parameter(overload, node->arg_names[i]);
        if (index == WK_ATEN_UNKNOWN)
            wk_refuse_program(m, "its node %s gives %s the argument %s, which wick does not know",
                              wk_quote(node->name).chars, wk_quote(node->target).chars,
                              wk_quote(node->arg_names[i]).chars);
        if (index >= 0) give(m, &op->params[index], node->args[i], &args[index]);
    }
    uint32_t count = 0;
    for (int i = 0; i < op->param_count; i++) {
        if (is_none(&args[i])) wk_aten_default(overload, i, &args[i].fixed);
        if (is_none(&args[i]) && i >= op->required_count) continue;
        if (is_none(&args[i]) && !op->params[i].takes_none)
            wk_refuse_program(m, "its node %s gives %s no argument '%s'",
                              wk_quote(node->name).chars, wk_quote(node->target).chars,
                              wk_param_name(&op->params[i]));
        args[count] = args[i];
        args[count++].fixed.key = op->params[i].fallback.key;
    }
    node->kind = WK_NODE_OPERATOR;
    node->op = op;
    keep_args(m, node, args, count);
}

void wk_bind_node(wk_importer *m, wk_graph_node *node, const bool *is_read) {
    size_t used_results = 0;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != WK_NO_VALUE && is_read[node->outputs[i]]) used_results = i + 1;
    const bool is_implicit = node->target == wk_restore_layout.name;
    const wk_operator *custom = is_implicit ? NULL : find_custom(m, node->target);
    const wk_graph_builtin *builtin =
        is_implicit ? &wk_restore_layout : wk_find_builtin(node->target);
    const wk_aten_overload *overload = find_overload(node->target, used_results);
    if (custom) {
        bind_custom(m, node, custom);
    } else if (builtin) {
        bind_builtin(m, node, builtin);
    } else if (overload) {
        bind_row(m, node, overload);
    } else if (find_operation(node->target)) {
        bind_arithmetic(m, node, find_operation(node->target));
    } else { // no row gives all the results that are read
        wk_operator_use *use = wk_use_of(m, node->target);
        if (use) use->is_missing = true;
        node->arg_count = 0;
    }
}
