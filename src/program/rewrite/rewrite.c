/** The order of the rewrites, and the folding of constants. */
#include "program/builtins.h"
#include "program/interpreter.h"
#include "program/rewrite/lowbit_layer.h"
#include "program/rewrite/rewriter.h"

#include <string.h>

enum { MAX_GROWTH_BYTES = 1 << 20 }; // by which a folded result may exceed its inputs

bool wk_calls(const wk_graph_node *node, const char *name) {
    if (!node || node->kind != WK_NODE_OPERATOR || wk_node_argument(node, "out")) return false;
    const size_t length = strlen(name);
    return strncmp(node->op->name, name, length) == 0 &&
           strcmp(node->op->name + length, node->consumes_self ? "_" : "") == 0;
}

const wk_arg *wk_constant_argument(const wk_graph_node *node, const char *name) {
    const wk_node_arg *given = wk_node_argument(node, name);
    if (given) return given->value == WK_NO_VALUE && !given->items ? &given->fixed : NULL;
    const wk_key key = wk_key_find(name);
    for (int i = 0; i < node->op->param_count; i++)
        if (node->op->params[i].fallback.key == key) return &node->op->params[i].fallback;
    return NULL;
}

// Folding. `stand_ins` has, for each value, the argument that takes its place.

static void substitute(const wk_node_arg *stand_ins, wk_node_arg *arg) {
    if (arg->value == WK_NO_VALUE) return;
    const wk_key key = arg->fixed.key;
    *arg = stand_ins[arg->value];
    arg->fixed.key = key;
}

/** Copies arguments, with their stand-ins. Returns whether all are constants now. */
static bool copy_args(wk_rewriter *r, const wk_node_arg *stand_ins, wk_node_arg **args,
                      uint32_t count) {
    bool are_constant = true;
    *args = wk_arena_copy(r->c, &r->optimized->arena, *args, count, sizeof **args);
    for (uint32_t i = 0; *args && i < count; i++) {
        wk_node_arg *arg = &(*args)[i];
        substitute(stand_ins, arg);
        are_constant &= arg->items ? copy_args(r, stand_ins, &arg->items, arg->item_count)
                                   : arg->value == WK_NO_VALUE;
    }
    return are_constant && wk_ready(r->c);
}

static bool is_identity(const wk_graph_node *node) {
    if (node->kind != WK_NODE_OPERATOR || node->output_count != 1 ||
        (strcmp(node->op->name, "dropout") != 0 && strcmp(node->op->name, "dropout_") != 0))
        return false;
    const wk_arg *training = wk_constant_argument(node, "training"),
                 *p = wk_constant_argument(node, "p");
    return (training && !training->as.integer) || (p && !p->as.integer);
}

static size_t bytes_in(const wk_arg *arg) {
    return arg->kind == WK_KIND_TENSOR ? arg->as.tensor->storage->size : 0;
}

/** A result that is written to, or returned to the user, must be made anew in each run. */
static bool may_fold(const wk_rewriter *r, const wk_graph_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != WK_NO_VALUE &&
            r->graph.effects[node->outputs[i]] & ~WK_SHARED_WITH_INPUT)
            return false;
    if (wk_calls_builtin(node, &wk_lowbit_embedding) || wk_calls_builtin(node, &wk_lowbit_linear))
        return true;
    return wk_is_foldable(node) &&
           !(node->kind == WK_NODE_OPERATOR &&
             (node->op->flags & WK_OP_IN_PLACE || wk_node_argument(node, "out")));
}

/** Runs a node of constants now. If it fails, it is left to fail in the run. */
static bool fold(wk_rewriter *r, const wk_graph_node *node, wk_node_arg *stand_ins) {
    wk_ctx *c = r->c;
    wk_arg *results = wk_scratch(c, node->output_count * sizeof *results);
    if (!results || !wk_call_node(c, NULL, node, results)) {
        if (wk_status(c) != WK_ENOMEM) wk_clear(c);
        return false;
    }
    size_t limit = MAX_GROWTH_BYTES;
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const wk_node_args list = wk_items_of(&node->args[i]);
        for (uint32_t j = 0; j < list.count; j++) limit += bytes_in(&list.items[j].fixed);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        if (bytes_in(&results[i]) > limit) return false;
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == WK_NO_VALUE) continue;
        stand_ins[node->outputs[i]] = (wk_node_arg){.fixed = results[i], .value = WK_NO_VALUE};
        if (results[i].kind == WK_KIND_TENSOR)
            wk_keep_constant(c, r->optimized, results[i].as.tensor);
    }
    return true;
}

static void fold_constants(wk_rewriter *r, size_t weight_count) {
    wk_graph *graph = &r->graph;
    wk_node_arg *stand_ins = wk_scratch(r->c, graph->value_count * sizeof *stand_ins);
    if (!stand_ins) return;
    for (uint32_t v = 0; v < graph->value_count; v++) {
        wk_tensor *weight = v < weight_count ? r->optimized->weights[v].tensor : NULL;
        const bool is_constant = weight && !(graph->effects[v] & WK_RETURNED);
        stand_ins[v] =
            is_constant
                ? (wk_node_arg){.fixed = wk_arg_tensor(0, weight), .value = WK_NO_VALUE}
                : (wk_node_arg){.fixed.kind = graph->types[v].kind, .value = (wk_value_id)v};
    }
    for (wk_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const size_t mark = r->c->scope_count;
        const bool is_constant = copy_args(r, stand_ins, &node->args, node->arg_count);
        if (!wk_ready(r->c)) return;
        node->grad_mode = WK_GRAD_AS_CALLER;
        if (is_identity(node)) {
            if (*node->outputs != WK_NO_VALUE) stand_ins[*node->outputs] = node->args[0];
            wk_remove_node(node);
        } else if (is_constant && may_fold(r, node) && fold(r, node, stand_ins)) {
            wk_remove_node(node);
        }
        wk_scope_drop(r->c, mark);
    }
    copy_args(r, stand_ins, &graph->outputs, graph->output_count);
}

static void note_uses(wk_rewriter *r, wk_graph_node *user, wk_node_arg *args, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (args[i].items) note_uses(r, user, args[i].items, args[i].item_count);
        if (args[i].value == WK_NO_VALUE) continue;
        r->use_counts[args[i].value]++;
        r->users[args[i].value] = user;
    }
}

static void find_uses(wk_rewriter *r, wk_arena *temporaries) {
    wk_graph *graph = &r->graph;
    r->use_counts = wk_arena_allocate(r->c, temporaries, graph->value_count, sizeof *r->use_counts);
    r->producers =
        wk_arena_allocate(r->c, temporaries, graph->value_count, sizeof(wk_graph_node *));
    r->users = wk_arena_allocate(r->c, temporaries, graph->value_count, sizeof(wk_graph_node *));
    if (!wk_ready(r->c)) return;
    for (wk_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        note_uses(r, node, node->args, node->arg_count);
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != WK_NO_VALUE) r->producers[node->outputs[i]] = node;
    }
    note_uses(r, NULL, graph->outputs, graph->output_count);
}

/** Checking a file's sums made all its pages resident, but a lookup needs few of a table's rows. */
static void evict_tables(const wk_graph *graph) {
    for (const wk_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count;
         node++) {
        const wk_node_arg *table = wk_calls(node, "embedding") ? wk_node_argument(node, "weight")
                                   : wk_calls_builtin(node, &wk_lowbit_embedding) ? &node->args[1]
                                                                                  : NULL;
        if (table && table->value == WK_NO_VALUE && table->fixed.kind == WK_KIND_TENSOR)
            wk_evict_weight(table->fixed.as.tensor);
    }
}

/** Users expect the strides that PyTorch gives. There is room for a node after each output. */
static void restore_layouts(wk_rewriter *r, const wk_definition *d) {
    wk_graph *graph = &r->graph;
    wk_arena *arena = &r->optimized->arena;
    for (uint32_t i = 0; i < graph->output_count && wk_ready(r->c); i++) {
        wk_node_arg *output = &graph->outputs[i];
        if (output->value == WK_NO_VALUE || !d->output_orders[i].items ||
            graph->effects[output->value] & WK_SHARED_WITH_INPUT)
            continue;
        const wk_node_arg args[] = {
            *output,
            {.fixed = wk_arg_ints(0, d->output_orders[i].items, d->output_orders[i].count),
             .value = WK_NO_VALUE}};
        output->value = (wk_value_id)graph->value_count++;
        graph->nodes[graph->node_count++] = (wk_graph_node){
            .kind = WK_NODE_BUILTIN,
            .target = wk_restore_layout.name,
            .name = d->outputs[i].name,
            .arg_count = WK_COUNT_OF(args),
            .output_count = 1,
            .args = wk_arena_copy(r->c, arena, args, WK_COUNT_OF(args), sizeof *args),
            .outputs = wk_arena_copy(r->c, arena, &output->value, 1, sizeof output->value),
            .builtin = &wk_restore_layout};
    }
}

wk_graph *wk_rewrite(wk_ctx *c, wk_optimized *optimized, const wk_definition *d) {
    wk_rewriter r = {.c = c, .optimized = optimized, .graph = *d->graph};
    for (uint32_t v = 0; v < r.graph.input_count; v++)
        r.writes_to_inputs |= (r.graph.effects[v] & (WK_WRITTEN | WK_GIVEN_TO_CUSTOM)) != 0;
    wk_arena temporaries = {0};
    r.graph.nodes = wk_arena_allocate(c, &temporaries, r.graph.node_count + r.graph.output_count,
                                      sizeof *r.graph.nodes);
    if (r.graph.nodes) {
        memcpy(r.graph.nodes, d->graph->nodes, r.graph.node_count * sizeof *r.graph.nodes);
        fold_constants(&r, d->weight_count);
    }
    find_uses(&r, &temporaries);
    if (wk_ready(c)) {
        evict_tables(&r.graph);
        wk_make_layers(&r);
    }
    if (r.has_changed_layouts) restore_layouts(&r, d);
    wk_graph *graph = wk_ready(c) ? wk_cut_into_segments(c, optimized, &r.graph) : NULL;
    wk_arena_free(c->allocator, &temporaries);
    return graph;
}
