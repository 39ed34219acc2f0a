#include "program/import/matrices.h"

#include "program/builtins.h"
#include "program/rewrite/rewriter.h"

typedef struct {
    wk_value_id weight; // that a value is, or is the transpose of
    bool is_flipped;
    bool varies; // it depends on the elements of an input
} origin;

static origin origin_of(const origin *origins, const wk_node_arg *arg) {
    return arg->value == WK_NO_VALUE ? (origin){.weight = WK_NO_VALUE} : origins[arg->value];
}

static bool are_both_dims(int64_t a, int64_t b) {
    return a >= -2 && a < 2 && b >= -2 && b < 2 && (a + b) % 2;
}

/** Whether the node transposes its first argument, if that is a matrix. */
static bool transposes(const wk_graph_node *node) {
    if (wk_calls(node, "transpose")) {
        const wk_arg *a = wk_constant_argument(node, "dim0"),
                     *b = wk_constant_argument(node, "dim1");
        return a && b && a->kind == WK_KIND_INT && b->kind == WK_KIND_INT &&
               are_both_dims(a->as.integer, b->as.integer);
    }
    if (wk_calls(node, "permute")) {
        const wk_arg *dims = wk_constant_argument(node, "dims");
        return dims && dims->kind == WK_KIND_INTS && dims->as.ints.count == 2 &&
               are_both_dims(dims->as.ints.items[0], dims->as.ints.items[1]) &&
               dims->as.ints.items[0] % 2;
    }
    return wk_calls(node, "t") || wk_calls(node, "T") || wk_calls(node, "mT");
}

/** Describes a node, and returns the argument through which it reads a matrix, or NULL. */
static const wk_node_arg *classify(const wk_graph_node *node, origin *origins,
                                   wk_matrix_reader *reader) {
    *reader = (wk_matrix_reader){.weight = WK_NO_VALUE};
    if (node->output_count != 1) return NULL;
    wk_product_args product;
    if (wk_read_product(node, &product)) {
        const origin from = origin_of(origins, product.factor);
        const unsigned use =
            product.is_transposed != from.is_flipped ? WK_AS_TRANSPOSED : WK_AS_LAYER;
        *reader = (wk_matrix_reader){from.weight, use, product.input, product.addend};
        return product.factor;
    }
    if (wk_calls(node, "embedding")) { // as ATen has it, with the weight first
        const origin from = origin_of(origins, node->args);
        if (from.is_flipped) return NULL;
        const unsigned use =
            origin_of(origins, &node->args[1]).varies ? WK_AS_TABLE : WK_BY_POSITION;
        *reader = (wk_matrix_reader){from.weight, use, &node->args[1], NULL};
        return node->args;
    }
    if (!transposes(node)) return NULL;
    const origin from = origin_of(origins, node->args);
    reader->weight = from.weight;
    if (*node->outputs != WK_NO_VALUE)
        origins[*node->outputs] = (origin){from.weight, !from.is_flipped, from.varies};
    return node->args;
}

static void note_other_uses(const origin *origins, wk_node_arg *args, uint32_t count,
                            const wk_node_arg *excepted, unsigned *uses) {
    for (wk_node_arg *arg = args; count--; arg++) {
        const wk_node_args list = wk_items_of(arg);
        for (uint32_t i = 0; arg != excepted && i < list.count; i++) {
            const wk_value_id weight = origin_of(origins, &list.items[i]).weight;
            if (weight != WK_NO_VALUE) uses[weight] |= WK_AS_OTHER;
        }
    }
}

static void note_variation(origin *origins, const wk_graph_node *node) {
    if (node->kind == WK_NODE_BUILTIN && !node->builtin->reads_memory && !wk_aliased_argument(node))
        return; // it reads only sizes
    bool varies = false;
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const wk_node_args list = wk_items_of(&node->args[i]);
        for (uint32_t j = 0; j < list.count; j++)
            varies |= origin_of(origins, &list.items[j]).varies;
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != WK_NO_VALUE) origins[node->outputs[i]].varies = varies;
}

/** The first number that was given with this address. */
static size_t first_at(wk_ctx *c, wk_arena *arena, wk_name_map *firsts, const void *address,
                       size_t number) {
    const char *key = wk_arena_format(c, arena, "%p", address);
    const int64_t first = key ? wk_name_map_find(firsts, key) : 0;
    if (first < 0) wk_name_map_set(c, arena, firsts, key, (int64_t)number);
    return first < 0 ? number : (size_t)first;
}

/** A weight must also stay as it is if a run may change it through another view of its storage. */
static void join_ties(wk_ctx *c, const wk_graph *graph, const wk_list *weights,
                      const wk_matrix_uses *found) {
    wk_arena arena = {0};
    wk_name_map firsts = {0};
    bool *is_written = wk_arena_allocate(c, &arena, weights->count, sizeof *is_written);
    for (size_t i = 0; i < weights->count && wk_ready(c); i++) {
        found->firsts[i] = first_at(c, &arena, &firsts, weights->items[i], i);
        found->uses[found->firsts[i]] |= found->uses[i];
        is_written[first_at(c, &arena, &firsts, weights->items[i]->storage, i)] |=
            (graph->effects[i] & (WK_WRITTEN | WK_GIVEN_TO_CUSTOM)) != 0;
    }
    for (size_t i = 0; i < weights->count && wk_ready(c); i++) {
        found->uses[i] = found->uses[found->firsts[i]];
        if (is_written[first_at(c, &arena, &firsts, weights->items[i]->storage, i)])
            found->uses[i] |= WK_AS_OTHER;
    }
    wk_arena_free(c->allocator, &arena);
}

bool wk_find_matrix_uses(wk_ctx *c, const wk_graph *graph, const wk_list *weights,
                         wk_matrix_uses *found) {
    if (!wk_ready(c)) return false;
    origin *origins = wk_scratch(c, graph->value_count * sizeof *origins);
    found->readers = wk_scratch(c, graph->node_count * sizeof *found->readers);
    found->firsts = wk_scratch(c, weights->count * sizeof *found->firsts);
    found->uses = wk_scratch(c, weights->count * sizeof *found->uses);
    if (!wk_ready(c)) return false;
    for (size_t i = 0; i < weights->count; i++) found->uses[i] = 0;
    for (size_t v = 0; v < graph->value_count; v++)
        origins[v] = (origin){v < weights->count ? (wk_value_id)v : WK_NO_VALUE, false,
                              v >= weights->count && v < graph->input_count};

    for (uint32_t n = 0; n < graph->node_count; n++) {
        const wk_graph_node *node = &graph->nodes[n];
        wk_matrix_reader *reader = &found->readers[n];
        const wk_node_arg *matrix = classify(node, origins, reader);
        if (reader->weight != WK_NO_VALUE) found->uses[reader->weight] |= reader->use;
        note_other_uses(origins, node->args, node->arg_count, matrix, found->uses);
        note_variation(origins, node);
    }
    note_other_uses(origins, graph->outputs, graph->output_count, NULL, found->uses);
    join_ties(c, graph, weights, found);
    return wk_ready(c);
}
