/** When each value is last read, so that its memory can be used again at once. */
#include "program/graph.h"

#include <string.h>

/** Marks the values that some arguments read. Adds those that were not marked yet to `first_seen`,
 *  unless it is NULL, and returns their count. */
static uint32_t mark_reads(wk_node_arg *args, uint32_t count, bool *is_read,
                           wk_value_id *first_seen) {
    uint32_t seen = 0;
    for (uint32_t i = 0; i < count; i++) {
        const wk_node_args list = wk_items_of(&args[i]);
        for (uint32_t j = 0; j < list.count; j++) {
            const wk_value_id value = list.items[j].value;
            if (value == WK_NO_VALUE || is_read[value]) continue;
            is_read[value] = true;
            if (first_seen) first_seen[seen++] = value;
        }
    }
    return seen;
}

static bool *read_by_outputs(wk_ctx *c, const wk_graph *graph) {
    bool *is_read = wk_ready(c) ? wk_scratch(c, graph->value_count) : NULL;
    if (!is_read) return NULL;
    memset(is_read, 0, graph->value_count);
    mark_reads(graph->outputs, graph->output_count, is_read, NULL);
    return is_read;
}

bool *wk_find_read_values(wk_ctx *c, const wk_graph *graph) {
    bool *is_read = read_by_outputs(c, graph);
    for (uint32_t n = 0; is_read && n < graph->node_count; n++)
        mark_reads(graph->nodes[n].args, graph->nodes[n].arg_count, is_read, NULL);
    return is_read;
}

bool wk_analyze_liveness(wk_ctx *c, wk_arena *arena, wk_graph *graph) {
    const size_t mark = c->scope_count;
    bool *is_read_later = read_by_outputs(c, graph);
    wk_value_id *drops = wk_arena_allocate(c, arena, graph->value_count, sizeof *drops);
    if (!drops) return false;
    memset(is_read_later, true, graph->input_count); // which are borrowed, and so never dropped
    for (uint32_t n = graph->node_count; n--;) {
        wk_graph_node *node = &graph->nodes[n];
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != WK_NO_VALUE && !is_read_later[node->outputs[i]])
                node->outputs[i] = WK_NO_VALUE;
        node->drops = drops;
        node->drop_count = mark_reads(node->args, node->arg_count, is_read_later, drops);
        drops += node->drop_count;
    }
    wk_scope_drop(c, mark);
    return true;
}
