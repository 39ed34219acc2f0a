/** A graph of operator calls. It knows nothing of the file that it came from, and does not change
 *  once it is analysed. All of it lies in its program's arena. */
#pragma once

#include "base/arena.h"
#include "dispatch/dispatch.h"

#include <wick/program.h>

/** A tensor or a number, made once. Each graph numbers its own, starting with its inputs. */
typedef int32_t wk_value_id;
enum { WK_NO_VALUE = -1 };

/** An argument: a constant, a value, or a list that has values among its items. */
typedef struct wk_node_arg {
    wk_arg fixed; // the key, and the constant or else the kind
    wk_value_id value;
    uint32_t item_count;
    struct wk_node_arg *items;
} wk_node_arg;

typedef enum {
    WK_NODE_UNBOUND,    // it has only a target's name. A graph with such a node cannot run.
    WK_NODE_OPERATOR,   // a row: its required arguments in order, and then keywords
    WK_NODE_ARITHMETIC, // see arithmetic.h
    WK_NODE_BUILTIN,    // see builtins.h
    WK_NODE_CUSTOM,     // the user's function
    WK_NODE_LAYER,      // of an input and a residual; see rewrite/layer.h
    WK_NODE_SEGMENT,    // see plan/segment.h
    // Control flow. The arguments come in the groups that are named here.
    WK_NODE_COND,  // predicate, operands
    WK_NODE_WHILE, // carried, extra. Its graphs are the condition and the body.
    WK_NODE_SCAN,  // carried, sliced, extra. A map is a scan that carries nothing.
} wk_graph_node_kind;

typedef enum { WK_GRAD_AS_CALLER, WK_GRAD_OFF, WK_GRAD_ON } wk_grad_mode;

typedef struct wk_graph_node {
    wk_graph_node_kind kind;
    wk_grad_mode grad_mode;
    bool consumes_self; // it works in place on memory that nothing else reads, and so is as if pure
    const char *target, *name; // for messages
    uint32_t arg_count, output_count, drop_count;
    wk_node_arg *args;
    wk_value_id *outputs; // WK_NO_VALUE for a result that nothing reads
    wk_value_id *drops;   // the values that no later node reads
    union {
        const wk_op *op;
        int operation;
        const struct wk_layer *layer;
        struct wk_segment *segment;
        const struct wk_graph_builtin *builtin;
        struct { // of an unbound node too
            const wk_operator *custom;
            const char **arg_names;
            uint32_t positional_count;
        };
        struct {
            struct wk_graph *graphs[2];
            uint32_t carried_count, sliced_count;
        };
    };
} wk_graph_node;

/** What a run may do to the memory of a value. */
enum {
    WK_WRITTEN = 1,
    WK_GIVEN_TO_CUSTOM = 2,
    WK_CONSUMED = 4, // see `consumes_self`
    WK_RETURNED = 8,
    WK_SHARED_WITH_INPUT = 16,
};

/** As the file records it. */
typedef struct {
    uint8_t kind, dtype; // WK_NO_DTYPE if that is unknown
    int8_t ndim;         // -1 if it is unknown
} wk_value_type;

typedef struct wk_graph {
    uint32_t input_count, value_count, node_count, output_count;
    wk_graph_node *nodes;     // each after those that it reads
    wk_node_arg *outputs;     // none is a list
    wk_value_type *types;     // by value
    uint8_t *effects;         // by value
    bool needs_exact_strides; // some node addresses memory as it lay in the export
} wk_graph;

WK_INLINE bool wk_is_control_flow(const wk_graph_node *node) { return node->kind >= WK_NODE_COND; }

/** An argument as a run of items: a list's, or else itself alone. */
typedef struct {
    wk_node_arg *items;
    uint32_t count;
} wk_node_args;

WK_INLINE wk_node_args wk_items_of(wk_node_arg *arg) {
    return arg->items ? (wk_node_args){arg->items, arg->item_count} : (wk_node_args){arg, 1};
}

/** The argument of an operator node for the parameter of that name; NULL if it is not given. */
wk_node_arg *wk_node_argument(const wk_graph_node *node, const char *name);

/** The argument that a node's results may share memory with, or NULL (aliasing.c). */
wk_node_arg *wk_aliased_argument(const wk_graph_node *node);

/** Whether an operator node is a norm that updates its running statistics (aliasing.c). */
bool wk_updates_statistics(const wk_graph_node *node);

// Analyses, to be run in this order. Each has been run on the graphs inside this one already.

/** Sets `effects` and `consumes_self`, and lets views copy where that cannot be noticed
 * (aliasing.c). */
bool wk_analyze_aliasing(wk_ctx *c, wk_arena *arena, wk_graph *graph);

/** For each value, whether a node or an output reads it. In scratch memory (liveness.c). */
bool *wk_find_read_values(wk_ctx *c, const wk_graph *graph);

/** Sets each node's `drops` (liveness.c). */
bool wk_analyze_liveness(wk_ctx *c, wk_arena *arena, wk_graph *graph);
