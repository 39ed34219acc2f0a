/** Reading the JSON of an exported program. As in io/json_tree.h, an error leaves empty values
 *  behind, so a run of calls needs one check at its end. */
#pragma once

#include "io/json_tree.h"
#include "program/program.h"

enum {
    WK_MAX_NODES = 2 * 1000 * 1000,
    WK_MAX_GRAPH_NESTING = 32,
};

/** A leaf of the arguments or the results. */
typedef struct {
    int64_t index; // of its input or output, or -1
    wk_arg fixed;
} wk_leaf;

/** What the graph has on one of the program's inputs. */
typedef struct {
    const char *name;
    const wk_json_value *meta; // NULL for a number
} wk_input_source;

typedef struct {
    wk_ctx *c;
    wk_definition *definition;
    wk_arena *arena;     // the definition's
    wk_json_reader json; // its arena is for all that the import alone needs
    const wk_operator *customs;

    wk_buffer uses; // of wk_operator_use
    wk_name_map use_indices;
    size_t node_count;
    int nesting;
    bool shows_float32_default, shows_float64_default;

    wk_input_source *input_sources;
    wk_name_map symbols;    // to their addresses
    wk_name_map leaf_paths; // to the addresses of the arguments' leaves; see wk_extend_path
} wk_importer;

#define wk_refuse_program(importer, ...) \
    wk_refuse((importer)->c, (importer)->json.input, __VA_ARGS__)

/** A graph that is being built. */
typedef struct {
    wk_buffer nodes; // of wk_graph_node
    wk_buffer metas; // for each value, its entry of "tensor_values" or NULL
    wk_buffer types; // of wk_value_type
} wk_builder;

/** The names of one graph of the file. A graph that is inlined has its caller's builder. */
typedef struct {
    wk_builder *builder;
    wk_name_map args;  // to the addresses of wk_node_arg
    wk_name_map metas; // to the addresses of entries of "tensor_values"
    wk_grad_mode grad_mode;
    bool is_autocast;
} wk_namespace;

WK_INLINE void *wk_find_address(const wk_name_map *map, const char *name) {
    const int64_t address = wk_name_map_find(map, name);
    return address < 0 ? NULL : (void *)(uintptr_t)address;
}

WK_INLINE bool wk_set_address(wk_importer *m, wk_name_map *map, const char *name,
                              const void *address) {
    return wk_name_map_set(m->c, m->json.arena, map, name, (int64_t)(uintptr_t)address);
}

WK_INLINE wk_node_arg wk_fixed_arg(wk_arg value) {
    return (wk_node_arg){.fixed = value, .value = WK_NO_VALUE};
}

WK_INLINE wk_pt2_weight wk_stored_weight(const wk_value_info *info, wk_tensor *tensor) {
    return (wk_pt2_weight){.name = info->name,
                           .is_constant = info->role >= WK_VALUE_NON_PERSISTENT_BUFFER,
                           .is_parameter = info->role == WK_VALUE_PARAMETER,
                           .requires_grad = info->requires_grad,
                           .tensor = tensor};
}

// Arguments and values (arguments.c)

/** The only member of an object that stands for a union. */
const wk_json_value *wk_read_union(wk_importer *m, const wk_json_value *object);

/** WK_NO_DTYPE if the entry is NULL, or if wick has no such dtype. */
wk_dtype wk_dtype_in_meta(const wk_json_value *meta);

/** Starts a namespace for a graph, which has its parent's modes. */
wk_namespace wk_open_namespace(wk_importer *m, const wk_namespace *parent, wk_builder *builder,
                               const wk_json_value *graph);

/** An "Argument". A list is read as items, whether or not they are constants. */
wk_node_arg wk_read_argument(wk_importer *m, const wk_namespace *names, const wk_json_value *json);

/** Turns a list of nothing but numbers into a constant. */
void wk_fold_list(wk_importer *m, wk_node_arg *list);

/** The names that an "Argument" introduces, with their kinds. A constant has no name. */
typedef struct {
    const char *name;
    wk_kind kind;
} wk_declaration;

/** Those of a list of "Argument", whose lists count as their items. */
wk_declaration *wk_read_declarations(wk_importer *m, const wk_json_value *list, uint32_t *count);

wk_node_arg wk_new_value(wk_importer *m, wk_builder *builder, wk_kind kind,
                         const wk_json_value *meta);

/** Makes a name, unless it is NULL, stand for an argument. */
void wk_bind_name(wk_importer *m, wk_namespace *names, const char *name, wk_node_arg arg);

/** A new value under the declaration's name. None if there is no name. */
wk_node_arg wk_declare(wk_importer *m, wk_namespace *names, wk_declaration declaration);

const wk_json_value *wk_meta_of(const wk_builder *builder, const wk_node_arg *arg);

// Nodes and graphs (nodes.c)

/** Adds the nodes of a graph whose inputs have been given their names. */
void wk_read_nodes(wk_importer *m, wk_namespace *names, const wk_json_value *graph);

/** The outputs of such a graph, whose lists count as their items. */
wk_node_args wk_read_outputs(wk_importer *m, const wk_namespace *names, const wk_json_value *graph);

/** Gather arguments in a buffer, a list as its items, and then move them to the arena. */
void wk_add_items(wk_importer *m, wk_buffer *items, wk_node_arg *arg);
wk_node_args wk_keep_items(wk_importer *m, wk_buffer *items);

void wk_add_node(wk_importer *m, const wk_namespace *names, wk_graph_node node);

/** Adds a call that the file does not have, of two arguments, and returns its result. */
wk_node_arg wk_add_call(wk_importer *m, const wk_namespace *names, const wk_graph_node *reason,
                        const char *target, const char *const *arg_names, wk_node_arg first,
                        wk_node_arg second);

/** Binds and analyses what was built, and frees the builder's memory in any case. */
wk_graph *wk_finish_graph(wk_importer *m, wk_builder *builder, uint32_t input_count,
                          wk_node_args outputs);

/** Adds a higher-order operator's node, or its body's nodes (higher_order.c). */
bool wk_is_higher_order(const char *target);
void wk_read_higher_order(wk_importer *m, wk_namespace *names, const wk_json_value *json,
                          wk_graph_node node, const wk_declaration *results);

/** Converts a node's arguments as PyTorch would have, unrecorded, before the call (implicit.c). */
void wk_add_implicit_conversions(wk_importer *m, const wk_namespace *names, wk_graph_node *node);

/** A tensor's dimensions as they lay in the example, outermost first; {0} if it had gaps. */
wk_ints wk_read_dense_order(wk_importer *m, const wk_json_value *meta);

// Targets (bind.c)

/** The entry of a target in the list of those that are used. It lasts until the next call. */
wk_operator_use *wk_use_of(wk_importer *m, const char *target);

/** The name for a positional argument that the file gives none, or "". */
const char *wk_name_at_position(const char *target, uint32_t position);

/** Finds what an unbound node calls, and orders its arguments for that. */
void wk_bind_node(wk_importer *m, wk_graph_node *node, const bool *is_read);

// The program's signature (signature.c, pytree.c, conditions.c)

/** Reads "graph_module" into the definition. Returns its weights, whose tensors are not yet read.
 */
wk_pt2_weight *wk_read_graph_module(wk_importer *m, const wk_json_value *module);

/** Reads how the leaves are nested, and names the inputs and the outputs accordingly. */
void wk_read_pytrees(wk_importer *m, const wk_json_value *module, const wk_leaf *arguments,
                     size_t argument_count, const wk_leaf *results, size_t result_count);

/** The keys that lead to a leaf, joined by dots. A path that is too long is cut. */
wk_text wk_extend_path(const wk_text *path, const char *key, size_t length);

/** Sets the sizes of an input, an output or a weight from its metadata. */
void wk_read_sizes(wk_importer *m, const wk_json_value *meta, wk_value_info *info);

/** Gathers what the inputs' sizes, the ranges and the guards demand of the inputs. */
void wk_read_conditions(wk_importer *m, const wk_json_value *program);

// Expressions (expression_parser.c)

/** Python's syntax, in which SymPy's sizes, the ranges' keys and the guards are all written. NULL
 *  and an error unless all of it is understood. `role` is for that message. */
const wk_size_expression *wk_parse_expression(wk_importer *m, const char *text, const char *role);

/** These give NULL while an error is pending. */
const wk_size_expression *wk_number_expression(wk_importer *m, wk_arg number);
const wk_size_expression *wk_binary_expression(wk_importer *m, wk_number_operation operation,
                                               const wk_size_expression *a,
                                               const wk_size_expression *b);
const wk_size_expression *wk_input_expression(wk_importer *m, wk_expression_kind kind, size_t input,
                                              int dim);
