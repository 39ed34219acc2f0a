/** What a node takes for granted about its arguments, made explicit as conversions before it. The
 *  file's record of each tensor's dtype and strides says what is needed. */
#include "program/builtins.h"
#include "program/import/importer.h"

#include <string.h>

/** Whether the target is "aten.NAME.overload" for one of the names, which spaces surround. */
static bool is_one_of(const char *target, const char *names) {
    char word[48] = " ";
    if (strncmp(target, "aten.", strlen("aten.")) != 0) return false;
    target += strlen("aten.");
    const size_t length = strcspn(target, ".");
    if (length + sizeof "  " > sizeof word) return false;
    memcpy(word + 1, target, length);
    word[length + 1] = ' ';
    return strstr(names, word) != NULL;
}

// Autocast. Under it a graph has no casts, yet the dtypes of its results show them. Products
// convert their inputs down to a 16-bit result, and a node with a float32 result converts them up.

static const char PRODUCTS[] =
    " addbmm addmm addmv addr baddbmm bilinear bmm chain_matmul conv1d conv2d conv3d conv_tbc "
    "conv_transpose1d conv_transpose2d conv_transpose3d convolution _convolution einsum gru "
    "gru_cell inner linalg_multi_dot linalg_vecdot linear lstm lstm_cell matmul mm mv prelu "
    "rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell scaled_dot_product_attention tensordot ";

static void add_casts(wk_importer *m, const wk_namespace *names, wk_graph_node *node) {
    static const char *const ARG_NAMES[] = {"self", "dtype"};
    const wk_node_arg result = {.value = node->outputs[0]};
    const wk_dtype wanted = wk_dtype_in_meta(wk_meta_of(names->builder, &result));
    if (wanted != WK_FLOAT32 && !(wk_is_half(wanted) && is_one_of(node->target, PRODUCTS))) return;
    for (uint32_t i = 0; i < node->arg_count; i++)
        if (node->args[i].fixed.kind == WK_KIND_DTYPE) return;
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const wk_node_args list = wk_items_of(&node->args[i]);
        for (uint32_t j = 0; j < list.count; j++) {
            const wk_dtype dtype = wk_dtype_in_meta(wk_meta_of(names->builder, &list.items[j]));
            if (dtype != wanted && wk_compute_dtype(dtype) == WK_FLOAT32)
                list.items[j] =
                    wk_add_call(m, names, node, "aten.to.dtype", ARG_NAMES, list.items[j],
                                wk_fixed_arg(wk_arg_of(0, WK_KIND_DTYPE, wanted)));
        }
    }
}

// Layout. These operators address memory directly, so their input must lie as it did.

static const char ADDRESSING[] = " as_strided as_strided_copy as_strided_scatter view_as_complex ";

/** The sizes or the strides of the example. Returns their count, or -1 if any is unknown. */
static int read_example(const wk_json_value *meta, const char *key, int64_t *numbers) {
    const wk_json_value *list = meta ? wk_json_find(meta, key) : NULL;
    if (!list || list->type != WK_JSON_LIST || list->count > WK_MAX_DIMS) return -1;
    for (uint32_t d = 0; d < list->count; d++) {
        const wk_json_value *formula = wk_json_find(&list->items[d], "as_expr");
        const wk_json_value *holder = formula ? wk_json_find(formula, "hint") : &list->items[d];
        const wk_json_value *number = holder ? wk_json_find(holder, "as_int") : NULL;
        if (!number || number->type != WK_JSON_INT) return -1;
        numbers[d] = number->integer;
    }
    return (int)list->count;
}

/** Orders the dimensions from the outermost. Returns their count, or -1 if the example had gaps. */
static int find_dense_order(const wk_json_value *meta, int64_t *order) {
    int64_t sizes[WK_MAX_DIMS], strides[WK_MAX_DIMS];
    const int ndim = read_example(meta, "sizes", sizes);
    if (ndim < 0 || ndim != read_example(meta, "strides", strides)) return -1;
    for (int d = 0; d < ndim; d++) {
        int at = d;
        for (; at && strides[order[at - 1]] < strides[d]; at--) order[at] = order[at - 1];
        order[at] = d;
    }
    int64_t span = 1;
    for (int at = ndim - 1; at >= 0; at--)
        if (sizes[order[at]] != 1 &&
            (strides[order[at]] != span || __builtin_mul_overflow(span, sizes[order[at]], &span)))
            return -1;
    return ndim;
}

wk_ints wk_read_dense_order(wk_importer *m, const wk_json_value *meta) {
    int64_t order[WK_MAX_DIMS];
    const int ndim = find_dense_order(meta, order);
    if (ndim < 0) return (wk_ints){0};
    return (wk_ints){wk_arena_copy(m->c, m->arena, order, (size_t)ndim, sizeof *order),
                     (size_t)ndim};
}

static void restore_layout(wk_importer *m, const wk_namespace *names, wk_graph_node *node) {
    const wk_ints order = wk_read_dense_order(m, wk_meta_of(names->builder, node->args));
    if (!order.items) return;
    node->args[0] =
        wk_add_call(m, names, node, wk_restore_layout.name, wk_restore_layout.params, node->args[0],
                    wk_fixed_arg(wk_arg_ints(0, order.items, order.count)));
}

void wk_add_implicit_conversions(wk_importer *m, const wk_namespace *names, wk_graph_node *node) {
    if (!node->output_count || !node->arg_count) return;
    if (names->is_autocast) add_casts(m, names, node);
    if (is_one_of(node->target, ADDRESSING) || strcmp(node->target, "aten.view.dtype") == 0)
        restore_layout(m, names, node);
}
