/** Reading a graph's nodes. Each is first kept as the file has it, with a target's name and named
 *  arguments, because which row serves it depends on which of its results later nodes read. */
#include "program/import/importer.h"

#include <string.h>

enum { KEYWORD = 2 }; // an argument's "kind"

void wk_add_node(wk_importer *m, const wk_namespace *names, wk_graph_node node) {
    if (++m->node_count > WK_MAX_NODES)
        wk_refuse_program(m, "its graph has over %d nodes", WK_MAX_NODES);
    node.grad_mode = names->grad_mode;
    m->definition->enables_grad |= node.grad_mode == WK_GRAD_ON;
    wk_buffer_add(m->c, &names->builder->nodes, &node, sizeof node);
}

wk_node_arg wk_add_call(wk_importer *m, const wk_namespace *names, const wk_graph_node *reason,
                        const char *target, const char *const *arg_names, wk_node_arg first,
                        wk_node_arg second) {
    const wk_node_arg args[] = {first, second};
    const wk_node_arg result = wk_new_value(m, names->builder, WK_KIND_TENSOR, NULL);
    wk_add_node(m, names,
                (wk_graph_node){
                    .target = target,
                    .name = reason->name,
                    .arg_count = 2,
                    .output_count = 1,
                    .args = wk_arena_copy(m->c, m->json.arena, args, 2, sizeof *args),
                    .outputs = wk_arena_copy(m->c, m->arena, &result.value, 1, sizeof(wk_value_id)),
                    .arg_names = (const char **)arg_names,
                });
    return result;
}

static void read_arguments(wk_importer *m, const wk_namespace *names, const wk_json_value *inputs,
                           wk_graph_node *node) {
    node->args = wk_arena_allocate(m->c, m->json.arena, inputs->count, sizeof *node->args);
    node->arg_names = wk_arena_allocate(m->c, m->json.arena, inputs->count, sizeof(char *));
    for (uint32_t i = 0; i < inputs->count && wk_ready(m->c); i++, node->arg_count++) {
        const wk_json_value *input = &inputs->items[i];
        node->arg_names[i] = wk_json_get(&m->json, input, "name", WK_JSON_STRING)->text;
        node->args[i] =
            wk_read_argument(m, names, wk_json_get(&m->json, input, "arg", WK_JSON_OBJECT));
        const wk_json_value *kind = wk_json_get_optional(&m->json, input, "kind", WK_JSON_INT);
        if (node->positional_count == i && kind->integer != KEYWORD) node->positional_count++;
    }
}

/** The file does not say what the default dtype was. A node shows it if it makes floats from
 *  nothing that has a floating-point dtype. */
static void note_default_dtype(wk_importer *m, const wk_builder *builder,
                               const wk_graph_node *node) {
    if (!node->output_count) return;
    const wk_dtype made =
        wk_dtype_in_meta(wk_meta_of(builder, &(wk_node_arg){.value = *node->outputs}));
    if (made != WK_FLOAT32 && made != WK_FLOAT64) return;
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const wk_node_args list = wk_items_of(&node->args[i]);
        for (uint32_t j = 0; j < list.count; j++) {
            const wk_kind kind = list.items[j].fixed.kind;
            const wk_dtype dtype = wk_dtype_in_meta(wk_meta_of(builder, &list.items[j]));
            if (kind == WK_KIND_DTYPE ||
                (kind == WK_KIND_TENSOR && (!dtype || wk_category_of(dtype) >= WK_FLOATING)))
                return;
        }
    }
    *(made == WK_FLOAT32 ? &m->shows_float32_default : &m->shows_float64_default) = true;
}

static const char *target_in(wk_importer *m, const wk_json_value *json, const char *key) {
    static const char PREFIX[] = "torch.ops.";
    const char *target = wk_json_get(&m->json, json, key, WK_JSON_STRING)->text;
    return strncmp(target, PREFIX, strlen(PREFIX)) == 0 ? target + strlen(PREFIX) : target;
}

/** with_effects(token, operator, ...) returns a new token and the operator's results. The tokens
 *  keep side effects in order, as wick does anyway, so this leaves only the operator's own call. */
static const char *without_token(wk_importer *m, wk_namespace *names, wk_json_value *inputs,
                                 wk_json_value *outputs) {
    uint32_t count;
    const wk_declaration *results = wk_read_declarations(m, outputs, &count);
    if (inputs->count < 2 || !count) wk_refuse_program(m, "its call of with_effects has no token");
    if (!wk_ready(m->c)) return "";
    wk_bind_name(m, names, results->name, wk_fixed_arg((wk_arg){0}));
    const wk_json_value *wrapped = wk_json_get(&m->json, &inputs->items[1], "arg", WK_JSON_OBJECT);
    inputs->items += 2;
    inputs->count -= 2;
    outputs->items++;
    outputs->count--;
    return target_in(m, wrapped, "as_operator");
}

static void read_node(wk_importer *m, wk_namespace *names, const wk_json_value *json) {
    const char *target = target_in(m, json, "target");
    wk_json_value inputs = *wk_json_get(&m->json, json, "inputs", WK_JSON_LIST);
    wk_json_value outputs = *wk_json_get(&m->json, json, "outputs", WK_JSON_LIST);
    const bool has_token = strcmp(target, "higher_order.with_effects") == 0;
    if (has_token) target = without_token(m, names, &inputs, &outputs);
    wk_operator_use *use = wk_use_of(m, target);
    if (!use) return;
    use->count++;
    const bool is_missing = use->is_missing;

    wk_graph_node node = {.target = use->name};
    const wk_declaration *results = wk_read_declarations(m, &outputs, &node.output_count);
    const char *name = wk_json_get_optional(&m->json, json, "name", WK_JSON_STRING)->text;
    if (!*name && node.output_count && results->name) name = results->name; // in an old file
    node.name = wk_arena_text(m->c, m->arena, name);
    node.outputs = wk_arena_allocate(m->c, m->arena, node.output_count, sizeof *node.outputs);
    if (!node.outputs) return;
    if (wk_is_higher_order(target)) {
        wk_read_higher_order(m, names, json, node, results);
        return;
    }
    // A missing operator's arguments may be of kinds that cannot be read.
    if (!is_missing) read_arguments(m, names, &inputs, &node);
    for (uint32_t i = 0; has_token && i < node.positional_count; i++)
        node.arg_names[i] = wk_name_at_position(target, i);
    for (uint32_t i = 0; i < node.output_count; i++)
        node.outputs[i] = wk_declare(m, names, results[i]).value;
    if (is_missing || !wk_ready(m->c)) return;
    note_default_dtype(m, names->builder, &node);
    wk_add_implicit_conversions(m, names, &node);
    wk_add_node(m, names, node);
}

void wk_read_nodes(wk_importer *m, wk_namespace *names, const wk_json_value *graph) {
    if (++m->nesting > WK_MAX_GRAPH_NESTING)
        wk_refuse_program(m, "its graphs are nested over %d deep", WK_MAX_GRAPH_NESTING);
    const wk_json_value *nodes = wk_json_get(&m->json, graph, "nodes", WK_JSON_LIST);
    for (uint32_t i = 0; i < nodes->count && wk_ready(m->c); i++)
        read_node(m, names, &nodes->items[i]);
    m->nesting--;
}

wk_node_args wk_read_outputs(wk_importer *m, const wk_namespace *names,
                             const wk_json_value *graph) {
    const wk_json_value *list = wk_json_get(&m->json, graph, "outputs", WK_JSON_LIST);
    wk_buffer found = {0};
    for (uint32_t i = 0; i < list->count; i++) {
        wk_node_arg output = wk_read_argument(m, names, &list->items[i]);
        wk_add_items(m, &found, &output);
    }
    return wk_keep_items(m, &found);
}

void wk_add_items(wk_importer *m, wk_buffer *items, wk_node_arg *arg) {
    const wk_node_args list = wk_items_of(arg);
    if (list.count) wk_buffer_add(m->c, items, list.items, list.count * sizeof *arg);
}

wk_node_args wk_keep_items(wk_importer *m, wk_buffer *items) {
    const size_t count = items->size / sizeof(wk_node_arg);
    wk_node_arg *kept = wk_arena_copy(m->c, m->arena, items->data, count, sizeof *kept);
    wk_buffer_free(m->c->allocator, items);
    return (wk_node_args){kept, kept ? (uint32_t)count : 0};
}

static void bind_and_analyze(wk_importer *m, wk_graph *graph) {
    const size_t mark = m->c->scope_count;
    const bool *is_read = wk_find_read_values(m->c, graph);
    for (uint32_t n = 0; n < graph->node_count && wk_ready(m->c); n++)
        if (graph->nodes[n].kind == WK_NODE_UNBOUND) wk_bind_node(m, &graph->nodes[n], is_read);
    wk_scope_drop(m->c, mark);
    if (wk_analyze_aliasing(m->c, m->arena, graph)) wk_analyze_liveness(m->c, m->arena, graph);
}

wk_graph *wk_finish_graph(wk_importer *m, wk_builder *builder, uint32_t input_count,
                          wk_node_args outputs) {
    wk_graph graph = {.input_count = input_count,
                      .value_count = (uint32_t)(builder->metas.size / sizeof(wk_json_value *)),
                      .node_count = (uint32_t)(builder->nodes.size / sizeof *graph.nodes),
                      .output_count = outputs.count,
                      .outputs = outputs.items};
    graph.nodes =
        wk_arena_copy(m->c, m->arena, builder->nodes.data, graph.node_count, sizeof *graph.nodes);
    graph.types = wk_arena_copy(m->c, m->arena, builder->types.data, builder->types.size, 1);
    wk_buffer_free(m->c->allocator, &builder->types);
    wk_buffer_free(m->c->allocator, &builder->nodes);
    wk_buffer_free(m->c->allocator, &builder->metas);
    if (wk_ready(m->c)) bind_and_analyze(m, &graph);
    return wk_arena_copy(m->c, m->arena, &graph, 1, sizeof graph);
}
