/** How Python nests a program's arguments and results. Each nesting is JSON within a string of the
 *  JSON, and the keys of a dict are JSON within a string of that. */
#include "program/import/importer.h"
#include "tensor/number.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    wk_importer *m;
    const wk_json_value *namedtuples;
    const wk_json_value *argument_names; // NULL for the results
    const wk_leaf *leaves;
    size_t leaf_count, leaves_used;
    wk_buffer nodes; // of wk_pytree_node
} tree_reader;

wk_text wk_extend_path(const wk_text *path, const char *key, size_t length) {
    wk_text longer = *path;
    size_t used = strlen(longer.chars);
    if (used + 1 + length >= sizeof longer.chars) return longer;
    if (used) longer.chars[used++] = '.';
    memcpy(longer.chars + used, key, length);
    longer.chars[used + length] = '\0';
    return longer;
}

static const wk_json_value *parse_string(wk_importer *m, const char *text) {
    return wk_json_parse(&m->json, (char *)text, strlen(text), NULL); // it lies in scratch memory
}

static bool has_keys_for(const wk_json_value *list, uint32_t count) {
    return list && list->type == WK_JSON_LIST && list->count == count && count &&
           list->items[0].type != WK_JSON_LIST;
}

/** The list of a container's keys, or NULL if it has none. */
static const wk_json_value *find_keys(tree_reader *r, const wk_json_value *spec, uint32_t count) {
    const wk_json_value *context = wk_json_find(spec, "context");
    if (context && context->type == WK_JSON_STRING) {
        const bool is_json = context->text[0] == '[' || context->text[0] == '{';
        context = is_json ? parse_string(r->m, context->text)
                          : wk_json_find(r->namedtuples, context->text);
    }
    if (context && context->type == WK_JSON_OBJECT) { // a namedtuple's, or a defaultdict's
        const wk_json_value *fields = wk_json_find(context, "field_names");
        context = fields ? fields : wk_json_find(context, "dict_context");
    }
    if (!context || has_keys_for(context, count)) return context;
    // A dataclass lists the fields that have values, and then those that are None.
    const bool is_nested = context->type == WK_JSON_LIST && context->count;
    return is_nested && has_keys_for(context->items, count) ? context->items : NULL;
}

static wk_arg key_at(wk_importer *m, const wk_json_value *keys, uint32_t i) {
    const wk_json_value *key = keys && i < keys->count ? &keys->items[i] : NULL;
    switch (key ? key->type : WK_JSON_NULL) {
    case WK_JSON_STRING: return wk_arg_text(0, wk_arena_text(m->c, m->arena, key->text));
    case WK_JSON_BOOL: return wk_arg_bool(0, key->integer);
    case WK_JSON_INT: return wk_arg_int(0, key->integer);
    case WK_JSON_FLOAT: return wk_arg_float(0, key->real);
    default: return (wk_arg){0};
    }
}

/** An argument that is itself an input gives that its name. One within others keeps the graph's. */
static void name_input(tree_reader *r, const wk_leaf *leaf, const wk_text *path, wk_arg key,
                       int depth) {
    wk_importer *m = r->m;
    wk_definition *d = m->definition;
    wk_set_address(m, &m->leaf_paths, wk_arena_text(m->c, m->json.arena, path->chars), leaf);
    wk_set_address(m, &m->leaf_paths,
                   wk_arena_format(m->c, m->json.arena, "flat_args.%td", leaf - r->leaves), leaf);
    if (leaf->index < 0 || !wk_ready(m->c)) return;
    const char **name = &d->inputs[leaf->index].name;
    if (depth == 2 && key.kind == WK_KIND_TEXT) *name = key.as.text;
    if (wk_name_map_find(&d->input_indices, *name) >= 0)
        *name = wk_arena_format(m->c, m->arena, "%s_%" PRId64, *name, leaf->index);
    wk_name_map_set(m->c, m->arena, &d->input_indices, *name, leaf->index);
}

static void name_output(tree_reader *r, const wk_leaf *leaf, const wk_text *path) {
    if (leaf->index < 0) return;
    const bool is_word = path->chars[0] && !strchr("0123456789", path->chars[0]);
    r->m->definition->outputs[leaf->index].name =
        wk_arena_format(r->m->c, r->m->arena, "%s%s", is_word ? "" : "output", path->chars);
}

static void read_leaf(tree_reader *r, const wk_text *path, wk_arg key, int depth) {
    if (r->leaves_used++ >= r->leaf_count) return;
    const wk_leaf *leaf = &r->leaves[r->leaves_used - 1];
    const wk_pytree_node node = {.key = key, .index = leaf->index, .fixed = leaf->fixed};
    wk_buffer_add(r->m->c, &r->nodes, &node, sizeof node);
    if (r->argument_names)
        name_input(r, leaf, path, key, depth);
    else
        name_output(r, leaf, path);
}

static wk_text path_to_child(const wk_text *path, wk_arg key, uint32_t position) {
    if (key.kind == WK_KIND_TEXT) return wk_extend_path(path, key.as.text, strlen(key.as.text));
    if (key.kind == WK_KIND_NONE) key = wk_arg_int(0, position);
    const wk_text number = wk_number_text(&key);
    return wk_extend_path(path, number.chars, strlen(number.chars));
}

static void read_node(tree_reader *r, const wk_json_value *spec, const wk_text *path, wk_arg key,
                      int depth) {
    enum { MAX_DEPTH = 64 };
    wk_importer *m = r->m;
    if (depth > MAX_DEPTH)
        wk_refuse_program(m, "its arguments or results are nested over %d deep", MAX_DEPTH);
    const wk_json_value *children = wk_json_get(&m->json, spec, "children_spec", WK_JSON_LIST);
    const char *type = wk_json_get_optional(&m->json, spec, "type", WK_JSON_STRING)->text;
    const bool holds_arguments = r->argument_names && depth < 2;
    if (holds_arguments && (!*type || (depth == 0 && children->count != 2)))
        wk_refuse_program(m, "its arguments are not a tuple of positional ones and keywords");
    if (!*type) {
        read_leaf(r, path, key, depth);
        return;
    }
    const bool is_positional = holds_arguments && r->nodes.size == sizeof(wk_pytree_node);
    const wk_pytree_node node = {
        wk_arena_text(m->c, m->arena, type), children->count, key, -1, {0}};
    wk_buffer_add(m->c, &r->nodes, &node, sizeof node);
    const wk_json_value *keys =
        is_positional ? r->argument_names : find_keys(r, spec, children->count);
    for (uint32_t i = 0; i < children->count && wk_ready(m->c); i++) {
        const wk_arg child_key = key_at(m, keys, i);
        if (!wk_ready(m->c)) return;
        const wk_text child_path =
            holds_arguments && depth == 0 ? *path : path_to_child(path, child_key, i);
        read_node(r, &children->items[i], &child_path, child_key, depth + 1);
    }
}

static wk_pytree_node *read_tree(tree_reader r, const wk_json_value *signature, const char *key) {
    enum { PROTOCOL = 1 };
    wk_importer *m = r.m;
    const wk_json_value *spec =
        parse_string(m, wk_json_get(&m->json, signature, key, WK_JSON_STRING)->text);
    if (spec->type == WK_JSON_LIST && spec->count == 2 && spec->items->integer == PROTOCOL)
        read_node(&r, &spec->items[1], &(wk_text){""}, (wk_arg){0}, 0);
    else
        wk_refuse_program(m, "its '%s' is of a form that wick does not know", key);
    if (r.leaves_used != r.leaf_count)
        wk_refuse_program(m, "its '%s' has %zu leaves, and its signature %zu", key, r.leaves_used,
                          r.leaf_count);
    wk_pytree_node *nodes = wk_arena_copy(m->c, m->arena, r.nodes.data, r.nodes.size, 1);
    wk_buffer_free(m->c->allocator, &r.nodes);
    return nodes;
}

void wk_read_pytrees(wk_importer *m, const wk_json_value *module, const wk_leaf *arguments,
                     size_t argument_count, const wk_leaf *results, size_t result_count) {
    const wk_json_value *calls = wk_json_get(&m->json, module, "module_call_graph", WK_JSON_LIST);
    const wk_json_value *signature = NULL;
    for (uint32_t i = 0; i < calls->count && !signature; i++)
        if (!*wk_json_get(&m->json, &calls->items[i], "fqn", WK_JSON_STRING)->text)
            signature = wk_json_get(&m->json, &calls->items[i], "signature", WK_JSON_OBJECT);
    if (!signature) {
        wk_refuse_program(m, "its 'module_call_graph' has no entry for the whole model");
        return;
    }
    const wk_json_value *namedtuples =
        wk_json_get_optional(&m->json, module, "treespec_namedtuple_fields", WK_JSON_OBJECT);
    const wk_json_value *names =
        wk_json_get_optional(&m->json, signature, "forward_arg_names", WK_JSON_LIST);
    m->definition->argument_tree =
        read_tree((tree_reader){m, namedtuples, names, arguments, argument_count, 0, {0}},
                  signature, "in_spec");
    m->definition->result_tree = read_tree(
        (tree_reader){m, namedtuples, NULL, results, result_count, 0, {0}}, signature, "out_spec");
}
