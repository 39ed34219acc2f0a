/** A program as the library sees it: a definition, which clones share, and
 *  a set of weights. */
#pragma once

#include "base/name_map.h"
#include "base/threads.h"
#include "program/expression.h"
#include "program/graph.h"
#include "program/import/archive.h"
#include "tensor/list.h"

/** What must be true of the inputs. */
typedef struct {
    const wk_size_expression *test;
    const char *text;
} wk_condition;

typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    wk_arena arena;  // holds all that is below
    wk_pt2 *archive; // retained

    /** Takes the weights and then the inputs, and gives the outputs. */
    wk_graph *graph;
    size_t weight_count, input_count, output_count;
    wk_value_info *weights, *inputs, *outputs;
    bool *is_quantized; // by weight; NULL unless the file is a quantised program
    wk_name_map weight_indices, input_indices;
    wk_condition *conditions;
    size_t condition_count;
    const char **condition_texts; // without repeats
    size_t condition_text_count;
    wk_pytree_node *argument_tree, *result_tree;

    wk_operator_use *operators;
    size_t operator_count;
    bool lacks_operators;
    wk_dtype default_dtype; // as it was during the export
    const char *torch_version;
    wk_ints *output_orders; // each output's dimensions as they lay in memory, or {0}
    bool enables_grad;      // in some node, whatever the caller's mode
    bool calls_custom;      // functions, which may have tensors of their own that require grad
    bool is_interpreted;    // the user has asked for no rewrites and no plans
    bool uses_bfloat16;     // the user allows it for the factors of layers' products

    wk_mutex mutex;
    struct wk_optimized *latest_optimized; // retained, for clones to find; or NULL
} wk_definition;

struct wk_program {
    wk_object object;
    const wk_allocator *allocator;
    wk_definition *definition; // retained
    wk_device device;
    wk_mutex mutex;                 // guards the pointers below
    struct wk_optimized *optimized; // retained; or NULL
    wk_list *weights;               // retained, and not changed while anything else retains it
};

/** An empty definition, in the scope. */
wk_definition *wk_definition_new(wk_ctx *c);

/** A program in the scope. It retains the definition and the list. */
wk_program *wk_program_new(wk_ctx *c, wk_definition *definition, wk_list *weights,
                           wk_device device);

/** The weights as they are now, in the scope. */
wk_list *wk_current_weights(wk_ctx *c, const wk_program *program);

/** How a public function starts: fails unless it can go on with this program. */
bool wk_check_program(wk_ctx *c, const wk_program *program, const char *caller);
bool wk_check_no_keywords(wk_ctx *c, const wk_arg *keywords, const char *caller);

/** The device that a WK_DEVICE keyword names, or WK_NO_DEVICE and an error. */
wk_device wk_device_keyword(wk_ctx *c, const wk_arg *keyword, const char *caller);

/** Fails, naming them all, if any operators are missing. */
bool wk_check_operators(wk_ctx *c, const wk_definition *definition);
