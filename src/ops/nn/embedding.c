/** From indices to vectors: embedding and one_hot. */
#include "ops/indexing/lookup.h"
#include "ops/nn/nn.h"

#include <wick/ops.h>

static wk_tensor *rows_of(wk_ctx *c, wk_tensor *matrix, wk_tensor *indices) {
    wk_shape shape = wk_shape_of(indices);
    wk_lookup lookup;
    if (!wk_check_ndim(c, (size_t)shape.ndim + 1) || !wk_lookup_init(c, &lookup, matrix, indices))
        return NULL;
    wk_lookup_set_axis(&lookup, 0, 1, false, WK_EINDEX);
    wk_remove_dim(lookup.table, 0);
    for (int d = 0; d < shape.ndim; d++) wk_insert_dim(lookup.table, d, shape.sizes[d], 0);
    wk_insert_dim(lookup.index, shape.ndim, 1, 0);
    return wk_lookup_read(c, &lookup, NULL, NULL);
}

bool wk_check_embedding(wk_ctx *c, const wk_tensor *weight, const int64_t *padding_idx) {
    if (weight->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "the weight must be a matrix, not of shape %s",
                       wk_shape_text(weight).chars);
    if (padding_idx && (*padding_idx < -weight->sizes[0] || *padding_idx >= weight->sizes[0]))
        return wk_fail(c, WK_EINDEX, "padding_idx %" PRId64 " is outside a weight of shape %s",
                       *padding_idx, wk_shape_text(weight).chars);
    return true;
}

wk_tensor *wk_op_embedding(wk_ctx *c, wk_tensor *self, wk_tensor *weight,
                           const int64_t *padding_idx, const double *max_norm, double norm_type,
                           WK_UNUSED bool scale_grad_by_freq, WK_UNUSED bool sparse) {
    if (!wk_check_embedding(c, weight, padding_idx)) return NULL;
    wk_tensor *rows = rows_of(c, weight, self);
    if (!rows || !max_norm || !wk_tensor_numel(rows)) return rows;

    wk_tensor *norms =
        wk_vector_norm(c, wk_widened(c, rows), WK_ORD(norm_type), WK_DIM(-1), WK_KEEPDIM);
    wk_tensor *limit = wk_float(c, *max_norm);
    wk_tensor *shrinking = wk_div(c, limit, wk_add(c, norms, wk_float(c, 1e-7)));
    wk_mul_(c, rows, wk_where(c, wk_gt(c, norms, limit), shrinking, wk_int(c, 1)));
    return wk_index_put_(c, weight, &self, 1, rows) ? rows : NULL;
}

bool wk_check_classes(wk_ctx *c, wk_tensor *classes, int64_t count, wk_code refusal) {
    if (!classes || !wk_tensor_numel(classes)) return classes != NULL;
    wk_tensor *high, *low = wk_aminmax(c, classes, &high);
    int64_t least = wk_item_int(c, low), greatest = wk_item_int(c, high);
    if (least >= 0 && greatest < count) return wk_ready(c);
    return wk_fail(c, refusal, "class %" PRId64 " is not one of the %" PRId64 " that count from 0",
                   least < 0 ? least : greatest, count);
}

wk_tensor *wk_op_one_hot(wk_ctx *c, wk_tensor *tensor, int64_t num_classes) {
    if (tensor->dtype != WK_INT64)
        return wk_fail(c, WK_EDTYPE, "the classes must be int64, not %s",
                       wk_dtype_name(tensor->dtype));
    if (!wk_tensor_numel(tensor) && num_classes <= 0)
        return wk_fail(c, WK_EVALUE, "an empty tensor needs a positive num_classes");
    if (num_classes == -1)
        num_classes = wk_imin(wk_imax(wk_item_int(c, wk_amax(c, tensor)), 0), INT64_MAX - 1) + 1;
    if (!wk_check_ndim(c, (size_t)tensor->ndim + 1) ||
        !wk_check_classes(c, tensor, num_classes, WK_EVALUE))
        return NULL;
    wk_shape shape = wk_shape_of(tensor);
    shape.sizes[shape.ndim++] = num_classes;
    wk_tensor *result = wk_new_zeros(c, tensor, shape.sizes, (size_t)shape.ndim);
    return wk_scatter_value_(c, result, -1, wk_unsqueeze(c, tensor, -1), wk_int(c, 1));
}
