/** The signature of the outermost graph: which of its inputs are weights, and which of its outputs
 *  are the new contents of buffers and inputs. */
#include "program/import/importer.h"

#include <string.h>

typedef struct {
    wk_importer *m;
    const wk_json_value *graph;
    wk_namespace names;
    wk_pt2_weight *stored;
} signature;

static const struct {
    const char *key, *name_key;
    wk_value_role role;
} WEIGHT_SPECS[] = {
    {"parameter", "parameter_name", WK_VALUE_PARAMETER},
    {"buffer", "buffer_name", WK_VALUE_BUFFER},
    {"tensor_constant", "tensor_constant_name", WK_VALUE_CONSTANT},
};

static bool is_spec(const wk_json_value *spec, const char *key) {
    return strcmp(spec->key, key) == 0;
}

static void *new_array(wk_importer *m, size_t count, size_t size) {
    return wk_arena_allocate(m->c, m->arena, count, size);
}

/** Fills in all but the name. */
static void describe(signature *s, const wk_node_arg *value, wk_value_role role,
                     wk_value_info *info) {
    const wk_json_value *meta = wk_meta_of(s->names.builder, value);
    info->role = role;
    info->kind = value->fixed.kind;
    info->dtype = info->kind == WK_KIND_INT     ? WK_INT64
                  : info->kind == WK_KIND_FLOAT ? WK_FLOAT64
                  : info->kind == WK_KIND_BOOL  ? WK_BOOL
                                                : wk_dtype_in_meta(meta);
    if (!info->dtype)
        wk_refuse_program(s->m, "it %s for %s",
                          meta ? "has a dtype that wick lacks, such as float8 or complex32,"
                               : "records no dtype and shape",
                          wk_quote(info->name).chars);
    wk_read_sizes(s->m, info->kind == WK_KIND_TENSOR ? meta : NULL, info);
}

// Inputs

static void read_weight(signature *s, const wk_json_value *spec, wk_declaration declaration) {
    wk_importer *m = s->m;
    wk_definition *d = m->definition;
    for (size_t i = 0; i < WK_COUNT_OF(WEIGHT_SPECS); i++) {
        if (!is_spec(spec, WEIGHT_SPECS[i].key)) continue;
        const char *name =
            wk_json_get(&m->json, spec, WEIGHT_SPECS[i].name_key, WK_JSON_STRING)->text;
        if (declaration.kind != WK_KIND_TENSOR)
            wk_refuse_program(m, "its weight %s is no tensor", wk_quote(name).chars);
        wk_value_role role = WEIGHT_SPECS[i].role;
        if (role == WK_VALUE_BUFFER &&
            !wk_json_get(&m->json, spec, "persistent", WK_JSON_BOOL)->integer)
            role = WK_VALUE_NON_PERSISTENT_BUFFER;
        wk_value_info *info = &d->weights[d->weight_count];
        if (!(info->name = wk_arena_text(m->c, m->arena, name))) return;
        const wk_node_arg value = wk_declare(m, &s->names, declaration);
        describe(s, &value, role, info);
        wk_name_map_set(m->c, m->arena, &d->weight_indices, info->name, (int64_t)d->weight_count);
        s->stored[d->weight_count++] = wk_stored_weight(info, NULL);
    }
}

static wk_leaf read_user_input(signature *s, const wk_json_value *json,
                               wk_declaration declaration) {
    wk_importer *m = s->m;
    if (!declaration.name) return (wk_leaf){-1, wk_read_argument(m, &s->names, json).fixed};
    wk_value_info *info = &m->definition->inputs[m->definition->input_count];
    if (!(info->name = wk_arena_text(m->c, m->arena, declaration.name))) return (wk_leaf){-1, {0}};
    const wk_node_arg value = wk_declare(m, &s->names, declaration);
    describe(s, &value, WK_VALUE_INPUT, info);
    m->input_sources[m->definition->input_count] =
        (wk_input_source){declaration.name, wk_meta_of(s->names.builder, &value)};
    return (wk_leaf){(int64_t)m->definition->input_count++, {0}};
}

/** Numbers the weights and then the inputs. Returns the leaves of the arguments. */
static wk_leaf *read_inputs(signature *s, const wk_json_value *specs, size_t *leaf_count) {
    wk_importer *m = s->m;
    const wk_json_value *inputs = wk_json_get(&m->json, s->graph, "inputs", WK_JSON_LIST);
    uint32_t count;
    const wk_declaration *declarations = wk_read_declarations(m, inputs, &count);
    if (count != specs->count || count != inputs->count)
        wk_refuse_program(m, "its graph has %" PRIu32 " inputs, and its signature %" PRIu32, count,
                          specs->count);
    wk_leaf *leaves = wk_arena_allocate(m->c, m->json.arena, count, sizeof *leaves);
    s->stored = wk_arena_allocate(m->c, m->json.arena, count, sizeof *s->stored);
    m->input_sources = wk_arena_allocate(m->c, m->json.arena, count, sizeof *m->input_sources);
    m->definition->weights = new_array(m, count, sizeof(wk_value_info));
    for (uint32_t i = 0; i < count && wk_ready(m->c); i++)
        read_weight(s, wk_read_union(m, &specs->items[i]), declarations[i]);
    m->definition->inputs =
        new_array(m, count - m->definition->weight_count, sizeof(wk_value_info));
    for (uint32_t i = 0; i < count && wk_ready(m->c); i++) {
        const wk_json_value *spec = wk_read_union(m, &specs->items[i]);
        if (!is_spec(spec, "user_input") && !is_spec(spec, "constant_input")) continue;
        leaves[(*leaf_count)++] = read_user_input(s, &inputs->items[i], declarations[i]);
    }
    // A token only orders side effects, so it needs no value.
    for (uint32_t i = 0; i < count && wk_ready(m->c); i++)
        if (is_spec(wk_read_union(m, &specs->items[i]), "token"))
            wk_bind_name(m, &s->names, declarations[i].name, wk_fixed_arg((wk_arg){0}));
    return leaves;
}

// Outputs

/** The weight or the input that a spec says is overwritten; None if it is of another kind. */
static wk_node_arg mutation_target(signature *s, const wk_json_value *spec) {
    wk_importer *m = s->m;
    const bool is_input = is_spec(spec, "user_input_mutation");
    const char *key = is_input                              ? "user_input_name"
                      : is_spec(spec, "buffer_mutation")    ? "buffer_name"
                      : is_spec(spec, "parameter_mutation") ? "parameter_name"
                                                            : NULL;
    if (!key) return wk_fixed_arg((wk_arg){0});
    const char *name = wk_json_get(&m->json, spec, key, WK_JSON_STRING)->text;
    const wk_node_arg *input = is_input ? wk_find_address(&s->names.args, name) : NULL;
    const int64_t weight = is_input ? -1 : wk_name_map_find(&m->definition->weight_indices, name);
    if (!input && weight < 0)
        wk_refuse_program(m, "its signature writes to %s, which it lacks", wk_quote(name).chars);
    return input ? *input
                 : (wk_node_arg){.fixed.kind = WK_KIND_TENSOR, .value = (wk_value_id)weight};
}

/** Adds the copies that stand for the model's writes. Returns, for each value, the tensor that it
 *  was copied to, plus one. A model that returns such a value returned that tensor. */
static const wk_value_id *write_back(signature *s, const wk_json_value *specs,
                                     wk_node_args outputs) {
    static const char *const ARG_NAMES[] = {"self", "src"};
    wk_importer *m = s->m;
    const size_t value_count = s->names.builder->metas.size / sizeof(wk_json_value *);
    wk_value_id *copies = wk_arena_allocate(m->c, m->json.arena, value_count, sizeof *copies);
    for (uint32_t i = 0; i < outputs.count && wk_ready(m->c); i++) {
        const wk_json_value *spec = wk_read_union(m, &specs->items[i]);
        const wk_node_arg target = mutation_target(s, spec), source = outputs.items[i];
        if (target.value == WK_NO_VALUE) continue;
        s->names.grad_mode = is_spec(spec, "parameter_mutation") ? WK_GRAD_OFF : WK_GRAD_AS_CALLER;
        wk_add_call(m, &s->names, &(wk_graph_node){.name = "write-back"}, "aten.copy_.default",
                    ARG_NAMES, target, source);
        if (source.value != WK_NO_VALUE) copies[source.value] = target.value + 1;
    }
    return copies;
}

/** Leaves only the user's outputs that are not constants. Returns the leaves of the results. */
static wk_leaf *select_outputs(signature *s, const wk_json_value *specs, wk_node_args *outputs,
                               size_t *leaf_count) {
    wk_importer *m = s->m;
    wk_definition *d = m->definition;
    if (outputs->count != specs->count)
        wk_refuse_program(m, "its graph has %" PRIu32 " outputs, and its signature %" PRIu32,
                          outputs->count, specs->count);
    const wk_value_id *copies = write_back(s, specs, *outputs);
    wk_leaf *leaves = wk_arena_allocate(m->c, m->json.arena, outputs->count, sizeof *leaves);
    d->outputs = new_array(m, outputs->count, sizeof *d->outputs);
    d->output_orders = new_array(m, outputs->count, sizeof *d->output_orders);
    for (uint32_t i = 0; i < outputs->count && wk_ready(m->c); i++) {
        const wk_json_value *spec = wk_read_union(m, &specs->items[i]);
        if (strstr(spec->key, "_mutation") || is_spec(spec, "token")) continue;
        if (!is_spec(spec, "user_output"))
            wk_refuse_program(m,
                              "it has an output of the kind %s. If it is a joint forward and "
                              "backward graph, export the model itself: wick finds its gradients",
                              wk_quote(spec->key).chars);
        wk_node_arg output = outputs->items[i];
        if (output.value == WK_NO_VALUE) {
            leaves[(*leaf_count)++] = (wk_leaf){-1, output.fixed};
            continue;
        }
        d->outputs[d->output_count].name = "an output"; // until the results' nesting is read
        describe(s, &output, WK_VALUE_OUTPUT, &d->outputs[d->output_count]);
        d->output_orders[d->output_count] =
            wk_read_dense_order(m, wk_meta_of(s->names.builder, &output));
        if (copies[output.value]) output.value = copies[output.value] - 1;
        leaves[(*leaf_count)++] = (wk_leaf){(int64_t)d->output_count, {0}};
        outputs->items[d->output_count++] = output;
    }
    outputs->count = (uint32_t)d->output_count;
    return leaves;
}

wk_pt2_weight *wk_read_graph_module(wk_importer *m, const wk_json_value *module) {
    wk_definition *d = m->definition;
    const wk_json_value *specs = wk_json_get(&m->json, module, "signature", WK_JSON_OBJECT);
    wk_builder builder = {0};
    signature s = {.m = m, .graph = wk_json_get(&m->json, module, "graph", WK_JSON_OBJECT)};
    s.names = wk_open_namespace(m, NULL, &builder, s.graph);
    size_t argument_count = 0, result_count = 0;
    const wk_leaf *arguments =
        read_inputs(&s, wk_json_get(&m->json, specs, "input_specs", WK_JSON_LIST), &argument_count);
    wk_read_nodes(m, &s.names, s.graph);
    wk_node_args outputs = wk_read_outputs(m, &s.names, s.graph);
    const wk_leaf *results = select_outputs(
        &s, wk_json_get(&m->json, specs, "output_specs", WK_JSON_LIST), &outputs, &result_count);
    d->graph = wk_finish_graph(m, &builder, (uint32_t)(d->weight_count + d->input_count), outputs);
    if (!d->graph) return NULL;
    for (size_t i = 0; i < d->graph->input_count; i++)
        (i < d->weight_count ? &d->weights[i] : &d->inputs[i - d->weight_count])->is_written =
            d->graph->effects[i] & WK_WRITTEN;
    wk_read_pytrees(m, module, arguments, argument_count, results, result_count);
    return s.stored;
}
