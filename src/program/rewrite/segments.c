/** Cutting a graph into segments, between the nodes that must be interpreted in every run. */
#include "program/builtins.h"
#include "program/rewrite/rewriter.h"

enum { MAX_SEGMENT_NODES = 4096, MAX_SEGMENT_INPUTS = 256 }; // so that planning stays linear

bool wk_is_replayable(const wk_graph_node *node) {
    if (node->kind == WK_NODE_ARITHMETIC || node->kind == WK_NODE_LAYER) return true;
    if (node->kind == WK_NODE_BUILTIN) return !node->builtin->reads_memory;
    if (node->kind != WK_NODE_OPERATOR || wk_node_argument(node, "out")) return false;
    for (uint32_t i = 0; i < node->arg_count; i++)
        if (node->args[i].fixed.kind == WK_KIND_SUBSCRIPTS) return false; // a graph's are tensors
    return node->op->is_replayable;
}

bool wk_is_foldable(const wk_graph_node *node) {
    return wk_is_replayable(node) || (node->kind == WK_NODE_OPERATOR && node->op->is_foldable);
}

typedef struct {
    wk_ctx *c;
    wk_optimized *optimized;
    const wk_graph *graph;
    wk_buffer nodes;      // of the new graph
    uint32_t *last_users; // by value: one more than the last node that reads it
    uint32_t *made_in;    // by value: the segment that made its memory, counting from 1
    uint32_t *named_in;   // by value: the last segment that has a number of its own for it
    wk_value_id *names;   // by value: that number
    uint32_t segment;
} cutter;

static void *new_array(const cutter *k, size_t count, size_t size) {
    return wk_arena_allocate(k->c, &k->optimized->arena, count, size);
}

static void note_last_users(cutter *k, const wk_node_arg *args, uint32_t count, uint32_t user) {
    for (uint32_t i = 0; i < count; i++) {
        if (args[i].items) note_last_users(k, args[i].items, args[i].item_count, user);
        if (args[i].value != WK_NO_VALUE) k->last_users[args[i].value] = user + 1;
    }
}

/** Whether the memory of all of an argument's tensors was made in the current segment. */
static bool is_local(const cutter *k, wk_node_arg *arg) {
    const wk_node_args list = wk_items_of(arg);
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].value == WK_NO_VALUE || k->made_in[list.items[i].value] != k->segment)
            return false;
    return true;
}

/** Gives the values that the arguments read from outside the segment their numbers, as its inputs.
 */
static void find_inputs(cutter *k, const wk_node_arg *args, uint32_t count, wk_buffer *inputs) {
    for (uint32_t i = 0; i < count; i++) {
        if (args[i].items) find_inputs(k, args[i].items, args[i].item_count, inputs);
        const wk_value_id value = args[i].value;
        if (value == WK_NO_VALUE || k->named_in[value] == k->segment) continue;
        k->named_in[value] = k->segment;
        k->names[value] = (wk_value_id)(inputs->size / sizeof *args);
        wk_buffer_add(k->c, inputs, &args[i], sizeof *args);
    }
}

/** Adds a node to the current segment, if it may join. */
static bool join(cutter *k, const wk_graph_node *node, wk_buffer *inputs) {
    if (!wk_is_replayable(node)) return false;
    const bool writes = node->kind == WK_NODE_OPERATOR && node->op->flags & WK_OP_IN_PLACE;
    wk_node_arg *source = wk_aliased_argument(node);
    const bool is_own = !source || is_local(k, source);
    if ((writes && !is_own) || (node->kind == WK_NODE_OPERATOR && wk_updates_statistics(node)))
        return false;
    find_inputs(k, node->args, node->arg_count, inputs);
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == WK_NO_VALUE) continue;
        k->named_in[node->outputs[i]] = k->segment;
        k->made_in[node->outputs[i]] = is_own ? k->segment : 0;
    }
    return true;
}

static wk_node_arg *renumbered(const cutter *k, const wk_node_arg *args, uint32_t count) {
    wk_node_arg *copy = wk_arena_copy(k->c, &k->optimized->arena, args, count, sizeof *args);
    for (uint32_t i = 0; copy && i < count; i++) {
        if (copy[i].items) copy[i].items = renumbered(k, copy[i].items, copy[i].item_count);
        if (copy[i].value != WK_NO_VALUE) copy[i].value = k->names[copy[i].value];
    }
    return copy;
}

/** Copies the nodes from `first` to end - 1 into a graph. Lists the values that later nodes read.
 */
static void fill_graph(cutter *k, wk_graph *graph, uint32_t first, uint32_t end,
                       wk_buffer *results) {
    graph->nodes = new_array(k, end - first, sizeof *graph->nodes);
    for (const wk_graph_node *node = k->graph->nodes + first;
         node < k->graph->nodes + end && wk_ready(k->c); node++) {
        if (node->kind == WK_NODE_UNBOUND) continue;
        wk_graph_node *copy = &graph->nodes[graph->node_count++];
        *copy = *node;
        copy->grad_mode = WK_GRAD_AS_CALLER;
        copy->args = renumbered(k, node->args, node->arg_count);
        copy->outputs = new_array(k, node->output_count, sizeof *copy->outputs);
        for (uint32_t i = 0; copy->outputs && i < node->output_count; i++) {
            const wk_value_id value = node->outputs[i];
            copy->outputs[i] =
                value == WK_NO_VALUE ? WK_NO_VALUE : (wk_value_id)graph->value_count++;
            if (value == WK_NO_VALUE) continue;
            k->names[value] = copy->outputs[i];
            if (k->last_users[value] > end) wk_buffer_add(k->c, results, &value, sizeof value);
        }
    }
}

static void add_segment(cutter *k, uint32_t first, uint32_t end, const wk_buffer *inputs) {
    wk_ctx *c = k->c;
    wk_arena *arena = &k->optimized->arena;
    wk_graph *graph = new_array(k, 1, sizeof *graph);
    wk_segment *segment = new_array(k, 1, sizeof *segment);
    if (!segment) return;
    *segment = (wk_segment){
        .graph = graph, .workspace = &k->optimized->workspace, .next = k->optimized->segments};
    wk_mutex_init(&segment->cache.mutex);
    k->optimized->segments = segment;

    graph->value_count = graph->input_count = (uint32_t)(inputs->size / sizeof(wk_node_arg));
    wk_buffer results = {0};
    fill_graph(k, graph, first, end, &results);
    graph->output_count = (uint32_t)(results.size / sizeof(wk_value_id));
    const wk_graph_node node = {.kind = WK_NODE_SEGMENT,
                                .arg_count = graph->input_count,
                                .output_count = graph->output_count,
                                .args = wk_arena_copy(c, arena, inputs->data, inputs->size, 1),
                                .outputs = wk_arena_copy(c, arena, results.data, results.size, 1),
                                .segment = segment};
    wk_buffer_free(c->allocator, &results);
    if (!(graph->outputs = new_array(k, graph->output_count, sizeof *graph->outputs))) return;
    for (uint32_t i = 0; i < graph->output_count; i++)
        graph->outputs[i].value = k->names[node.outputs[i]];
    if (wk_analyze_liveness(c, arena, graph)) wk_buffer_add(c, &k->nodes, &node, sizeof node);
}

static void add_interpreted(cutter *k, wk_graph_node node) {
    node.grad_mode = WK_GRAD_AS_CALLER;
    node.outputs = wk_arena_copy(k->c, &k->optimized->arena, node.outputs, node.output_count,
                                 sizeof *node.outputs);
    for (int g = 0; wk_is_control_flow(&node) && g < 2 && node.graphs[g]; g++)
        node.graphs[g] = wk_cut_into_segments(k->c, k->optimized, node.graphs[g]);
    wk_buffer_add(k->c, &k->nodes, &node, sizeof node);
}

/** Adds one segment or one other node, and returns the node after it. */
static uint32_t add_next(cutter *k, uint32_t first) {
    const wk_graph_node *nodes = k->graph->nodes;
    wk_buffer inputs = {0};
    uint32_t end = first, joined = 0;
    k->segment++;
    for (; end < k->graph->node_count && joined < MAX_SEGMENT_NODES &&
           inputs.size < MAX_SEGMENT_INPUTS * sizeof(wk_node_arg);
         end++) {
        if (nodes[end].kind == WK_NODE_UNBOUND) continue;
        if (!join(k, &nodes[end], &inputs)) break;
        joined++;
    }
    const bool computes = nodes[first].kind == WK_NODE_LAYER ||
                          (nodes[first].kind == WK_NODE_OPERATOR && !nodes[first].op->may_alias);
    if (joined > 1 || (joined && computes)) {
        add_segment(k, first, end, &inputs);
    } else {
        add_interpreted(k, nodes[first]);
        end = first + 1;
    }
    wk_buffer_free(k->c->allocator, &inputs);
    return end;
}

wk_graph *wk_cut_into_segments(wk_ctx *c, wk_optimized *optimized, const wk_graph *graph) {
    wk_arena temporaries = {0};
    cutter k = {.c = c, .optimized = optimized, .graph = graph};
    k.last_users = wk_arena_allocate(c, &temporaries, graph->value_count, sizeof *k.last_users);
    k.made_in = wk_arena_allocate(c, &temporaries, graph->value_count, sizeof *k.made_in);
    k.named_in = wk_arena_allocate(c, &temporaries, graph->value_count, sizeof *k.named_in);
    k.names = wk_arena_allocate(c, &temporaries, graph->value_count, sizeof *k.names);
    for (uint32_t n = 0; n < graph->node_count && wk_ready(c); n++)
        note_last_users(&k, graph->nodes[n].args, graph->nodes[n].arg_count, n);
    if (wk_ready(c)) note_last_users(&k, graph->outputs, graph->output_count, graph->node_count);
    for (uint32_t n = 0; n < graph->node_count && wk_ready(c);)
        n = graph->nodes[n].kind == WK_NODE_UNBOUND ? n + 1 : add_next(&k, n);

    wk_graph cut = *graph;
    cut.node_count = (uint32_t)(k.nodes.size / sizeof *cut.nodes);
    cut.nodes = wk_arena_copy(c, &optimized->arena, k.nodes.data, k.nodes.size, 1);
    wk_buffer_free(c->allocator, &k.nodes);
    wk_arena_free(c->allocator, &temporaries);
    if (wk_ready(c)) wk_analyze_liveness(c, &optimized->arena, &cut);
    return wk_arena_copy(c, &optimized->arena, &cut, 1, sizeof cut);
}
