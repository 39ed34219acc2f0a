/** Gathering the Gram matrices of a program's linear layers while it is interpreted. */
#include "program/import/matrices.h"
#include "program/interpreter.h"

#include <wick/autograd.h>
#include <wick/calibration.h>
#include <wick/ops.h>

typedef struct {
    wk_observer base;
    const wk_matrix_uses *found;
    const size_t *owners; // by weight: the one whose layers add to its matrix
    wk_tensor *const *grams;
    int64_t *rows; // of this run
} gatherer;

static bool is_layer(const wk_matrix_reader *reader) {
    return reader->weight != WK_NO_VALUE && reader->use & (WK_AS_LAYER | WK_AS_TRANSPOSED) &&
           reader->input->value != WK_NO_VALUE;
}

static void see(wk_ctx *c, wk_observer *self, uint32_t node, const wk_arg *values) {
    const gatherer *g = (const gatherer *)self;
    const wk_matrix_reader *reader = &g->found->readers[node];
    if (!is_layer(reader)) return;
    const size_t weight = g->found->firsts[reader->weight], mark = c->scope_count;
    const wk_arg *input = &values[reader->input->value];
    wk_tensor *gram = g->grams[weight];
    // The layer itself refuses an input of another size.
    if (!gram || g->owners[weight] != weight || input->kind != WK_KIND_TENSOR ||
        !input->as.tensor->ndim || wk_size_from_end(input->as.tensor, 1) != gram->sizes[0])
        return;
    wk_tensor *rows = wk_reshape(c, wk_detach(c, input->as.tensor), WK_LIST(-1, gram->sizes[0]));
    rows = wk_to_dtype(c, rows, WK_FLOAT32);
    if (wk_addmm_(c, gram, wk_t(c, rows), rows)) g->rows[weight] += rows->sizes[0];
    wk_scope_drop(c, mark);
}

static bool may_write(const wk_graph_node *node) {
    if (node->kind == WK_NODE_OPERATOR) return node->op->flags & WK_OP_IN_PLACE;
    return node->kind != WK_NODE_BUILTIN && node->kind != WK_NODE_ARITHMETIC;
}

/** Weights that one layer each reads share a matrix if those layers have the same input, and
 *  nothing is written in between. */
static bool find_owners(wk_ctx *c, const wk_definition *d, const wk_matrix_uses *found,
                        const wk_program_matrix *matrices, size_t *owners) {
    const wk_graph *graph = d->graph;
    size_t *layer_counts = wk_scratch(c, d->weight_count * sizeof *layer_counts);
    struct {
        size_t weight;
        uint32_t node;
    } *by_input = wk_scratch(c, graph->value_count * sizeof *by_input);
    if (!wk_ready(c)) return false;
    for (size_t i = 0; i < d->weight_count; i++) {
        layer_counts[i] = 0;
        owners[i] = SIZE_MAX;
    }
    for (uint32_t i = 0; i < graph->value_count; i++) by_input[i].weight = SIZE_MAX;
    for (uint32_t n = 0; n < graph->node_count; n++)
        if (is_layer(&found->readers[n])) layer_counts[found->firsts[found->readers[n].weight]]++;
    for (uint32_t n = 0, after_write = 0; n < graph->node_count; n++) {
        const wk_matrix_reader *reader = &found->readers[n];
        if (may_write(&graph->nodes[n])) after_write = n + 1;
        if (!is_layer(reader) || !matrices[reader->weight].kind) continue;
        const size_t weight = found->firsts[reader->weight];
        const wk_value_id input = reader->input->value;
        owners[weight] = weight;
        if (layer_counts[weight] > 1) continue;
        if (by_input[input].weight != SIZE_MAX && by_input[input].node >= after_write) {
            owners[weight] = by_input[input].weight;
        } else {
            by_input[input].weight = weight;
            by_input[input].node = n;
        }
    }
    return true;
}

/** Makes the matrices that are missing, in the scope. */
static bool provide_grams(wk_ctx *c, const wk_program *program, const wk_matrix_uses *found,
                          const wk_program_matrix *matrices, const size_t *owners,
                          wk_tensor *const *grams, wk_tensor **made) {
    const wk_definition *d = program->definition;
    for (size_t i = 0; i < d->weight_count && wk_ready(c); i++) {
        made[i] = grams[i];
        if (owners[i] != i) continue;
        const int64_t inputs = d->weights[i].sizes[!matrices[i].is_transposed];
        const int64_t sizes[] = {inputs, inputs};
        if (!made[i])
            made[i] = wk_zeros(c, sizes, 2, WK_DTYPE(WK_FLOAT32), WK_DEVICE(program->device));
        else if (made[i]->dtype != WK_FLOAT32 || !wk_has_sizes(made[i], 2, sizes))
            wk_report(c, WK_ESHAPE, "the Gram matrix of %s must be float32 of shape %s",
                      wk_quote(d->weights[i].name).chars, wk_ints_text(sizes, 2).chars);
    }
    for (size_t i = 0; i < d->weight_count && wk_ready(c); i++)
        if (owners[found->firsts[i]] != SIZE_MAX) made[i] = made[owners[found->firsts[i]]];
    return wk_ready(c);
}

wk_list *(wk_calibrate_program)(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs,
                                size_t input_count, wk_tensor **grams, int64_t *rows, size_t count,
                                const wk_arg *keywords) {
    static const char CALLER[] = "calibrate_program";
    if (!wk_check_program(c, program, CALLER) || !wk_check_no_keywords(c, keywords, CALLER))
        return NULL;
    const wk_definition *d = program->definition;
    if (count != d->weight_count || (count && (!grams || !rows)))
        return wk_fail(c, WK_EARGUMENT, "%s: needs lists with an item for each of %zu weights",
                       CALLER, d->weight_count);
    const size_t mark = c->scope_count;
    wk_program_matrix *matrices = wk_scratch(c, count * sizeof *matrices);
    size_t *owners = wk_scratch(c, count * sizeof *owners);
    wk_tensor **made = wk_scratch(c, count * sizeof(wk_tensor *));
    int64_t *new_rows = wk_scratch(c, count * sizeof *new_rows);
    wk_matrix_uses found;
    wk_list *results = NULL;
    if (wk_find_program_matrices(c, program, matrices, count) &&
        wk_find_matrix_uses(c, d->graph, wk_current_weights(c, program), &found) &&
        find_owners(c, d, &found, matrices, owners) &&
        provide_grams(c, program, &found, matrices, owners, grams, made)) {
        for (size_t i = 0; i < count; i++) new_rows[i] = 0;
        gatherer g = {{d->graph, see}, &found, owners, made, new_rows};
        wk_observer *outer = c->observer;
        const bool was_enabled = wk_set_grad_enabled(c, false);
        c->observer = &g.base;
        results = wk_run(c, program, inputs, input_count);
        c->observer = outer;
        wk_set_grad_enabled(c, was_enabled);
    }
    for (size_t i = 0; results && i < count; i++) {
        const size_t owner = owners[found.firsts[i]];
        grams[i] = made[i];
        if (owner != SIZE_MAX) rows[i] += new_rows[owner];
    }
    if (!results) wk_scope_drop(c, mark);
    return results;
}
