/** Loading a program some of whose weights are stored as the images of quantised matrices. The
 *  file's graph is the one that was exported, so the nodes that read those weights are replaced. */
#include "program/import/matrices.h"
#include "program/rewrite/lowbit_layer.h"
#include "program/rewrite/optimized.h"
#include "quant/quant.h"

#include <stdio.h>

bool wk_is_image_for(const wk_value_info *weight, const wk_tensor *stored) {
    return wk_dtype_is_float(weight->dtype) && weight->ndim == 2 && stored->dtype == WK_UINT8 &&
           stored->ndim == 1 && stored->strides[0] == 1;
}

bool wk_check_stand_in(wk_ctx *c, const wk_value_info *weight, unsigned uses,
                       const wk_quantized *matrix) {
    const wk_quantized_meta *meta = &matrix->meta;
    const int64_t sizes[] = {meta->is_transposed ? meta->columns : meta->rows,
                             meta->is_transposed ? meta->rows : meta->columns};
    if (weight->dtype != meta->dtype || weight->ndim != 2 || weight->sizes[0] != sizes[0] ||
        weight->sizes[1] != sizes[1])
        return wk_fail(
            c, WK_ESHAPE, "the graph expects %s of shape %s, and the matrix was made from %s of %s",
            wk_dtype_name(weight->dtype), wk_ints_text(weight->sizes, weight->ndim).chars,
            wk_dtype_name(meta->dtype), wk_ints_text(sizes, 2).chars);
    if (!meta->rows || !meta->columns) return wk_fail(c, WK_ESHAPE, "the matrix is empty");
    if (uses & WK_AS_OTHER)
        return wk_fail(c, WK_EVALUE,
                       "only linear layers and embeddings can read a quantised matrix");
    return wk_serves_uses(uses, meta->is_transposed) ||
           wk_fail(c, WK_EVALUE, "the graph reads the matrix the other way round");
}

/** Turns an error about an image into one about the file. */
static void blame_file(wk_ctx *c, const wk_definition *d, const char *name) {
    if (c->status == WK_OK || c->status == WK_ENOMEM) return;
    char cause[WK_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", c->message);
    wk_clear(c);
    wk_refuse(c, wk_pt2_input(d->archive), "its quantised weight %s cannot be used: %s",
              wk_quote(name).chars, cause);
}

/** The image in this machine's layout, which is the stored one if that has it. */
static wk_tensor *native_image(wk_ctx *c, const wk_quantized *matrix, wk_tensor *stored) {
    if (matrix->image->storage == stored->storage) return stored;
    wk_evict_weight(stored);
    return wk_tensor_alias(c, matrix->image);
}

/** To the user the weight is now a buffer of bytes, since it cannot be trained. */
static void describe_image(wk_ctx *c, wk_definition *d, size_t index, const wk_tensor *image) {
    wk_value_info *info = &d->weights[index];
    const char *text = wk_arena_format(c, &d->arena, "%" PRId64, image->sizes[0]);
    info->sizes = wk_arena_copy(c, &d->arena, image->sizes, 1, sizeof *image->sizes);
    info->size_texts = wk_arena_copy(c, &d->arena, &text, 1, sizeof text);
    info->ndim = 1;
    info->dtype = WK_UINT8;
    info->requires_grad = false;
    if (info->role == WK_VALUE_PARAMETER) info->role = WK_VALUE_BUFFER;
    d->graph->types[index] = (wk_value_type){WK_KIND_TENSOR, WK_UINT8, 1};
    d->is_quantized[index] = true;
}

static void adopt_image(wk_ctx *c, wk_definition *d, wk_list *weights, const wk_matrix_uses *found,
                        size_t index) {
    const size_t mark = c->scope_count, first = found->firsts[index];
    wk_tensor *stored = weights->items[index];
    wk_tensor *image = d->is_quantized[first] ? weights->items[first] : stored;
    const wk_quantized *matrix = wk_quantized_from_image(c, image);
    if (matrix && wk_check_stand_in(c, &d->weights[index], found->uses[index], matrix) &&
        (image = native_image(c, matrix, image))) {
        weights->items[index] = wk_retain(image);
        wk_release(stored);
        describe_image(c, d, index, image);
    }
    blame_file(c, d, d->weights[index].name);
    wk_scope_drop(c, mark);
}

static void replace_reader(wk_ctx *c, wk_arena *arena, const wk_matrix_reader *reader,
                           wk_graph_node *node) {
    const wk_node_arg args[] = {*reader->input,
                                {.fixed.kind = WK_KIND_TENSOR, .value = reader->weight},
                                reader->addend ? *reader->addend
                                               : (wk_node_arg){.value = WK_NO_VALUE}};
    node->kind = WK_NODE_BUILTIN;
    const bool looks_up = reader->use & (WK_AS_TABLE | WK_BY_POSITION);
    node->builtin = looks_up ? &wk_lowbit_embedding : &wk_lowbit_linear;
    node->arg_count = looks_up ? 2 : 3;
    node->args = wk_arena_copy(c, arena, args, node->arg_count, sizeof *args);
}

void wk_adopt_images(wk_ctx *c, wk_definition *d, wk_list *weights) {
    wk_graph *graph = d->graph;
    wk_matrix_uses found;
    d->is_quantized = wk_arena_allocate(c, &d->arena, d->weight_count, sizeof *d->is_quantized);
    if (!wk_find_matrix_uses(c, graph, weights, &found)) return;
    for (size_t i = 0; i < d->weight_count && wk_ready(c); i++)
        if (wk_is_image_for(&d->weights[i], weights->items[i]))
            adopt_image(c, d, weights, &found, i);

    uint32_t count = 0;
    for (uint32_t n = 0; n < graph->node_count && wk_ready(c); n++) {
        const wk_matrix_reader *reader = &found.readers[n];
        const bool reads_image = reader->weight != WK_NO_VALUE && d->is_quantized[reader->weight];
        if (reads_image && !reader->use) continue; // its own readers now take the image
        if (reads_image) replace_reader(c, &d->arena, reader, &graph->nodes[n]);
        graph->nodes[count++] = graph->nodes[n];
    }
    graph->node_count = count;
    if (wk_ready(c)) wk_analyze_liveness(c, &d->arena, graph);
}
