/** The norms that also return their statistics. */
#include "ops/aten/aten.h"
#include "ops/nn/nn.h"
#include "tensor/list.h"

/** Returns the mean, and sets `rstd` to 1 / sqrt(variance + eps). As in PyTorch, they have the
 *  dtype of the weight if there is one. Passes NULL on. */
static wk_tensor *statistics(wk_ctx *c, wk_tensor *self, wk_ints dims, bool keepdim,
                             const wk_tensor *weight, double eps, wk_tensor **rstd) {
    if (!self) return NULL;
    const wk_dtype dtype = weight ? weight->dtype : self->dtype;
    wk_tensor *mean,
        *variance = wk_var_mean(c, wk_widened(c, self), &mean, WK_CORRECTION(0),
                                WK_DIM_LIST(dims.items, dims.count), WK_KEEPDIM_IF(keepdim));
    *rstd = wk_to_dtype(c, wk_rsqrt(c, wk_add(c, variance, wk_float(c, eps))), dtype);
    return wk_to_dtype(c, mean, dtype);
}

wk_tensor *wk_op_native_layer_norm(wk_ctx *c, wk_tensor *self, wk_ints normalized_shape,
                                   wk_tensor *weight, wk_tensor *bias, double eps, wk_tensor **mean,
                                   wk_tensor **rstd) {
    wk_tensor *result = wk_layer_norm(c, self, normalized_shape.items, normalized_shape.count,
                                      WK_WEIGHT(weight), WK_BIAS(bias), WK_EPS(eps));
    if (!result) return NULL;
    *mean = statistics(c, self, wk_last_dims(normalized_shape.count), true, weight, eps, rstd);
    return result;
}

wk_tensor *wk_op_native_group_norm(wk_ctx *c, wk_tensor *self, wk_tensor *weight, wk_tensor *bias,
                                   int64_t group, double eps, wk_tensor **mean, wk_tensor **rstd) {
    wk_tensor *result =
        wk_group_norm(c, self, group, WK_WEIGHT(weight), WK_BIAS(bias), WK_EPS(eps));
    if (!result) return NULL;
    const int64_t length = wk_product(self->sizes + 1, self->ndim - 1) / group;
    wk_tensor *groups = wk_reshape(c, self, WK_LIST(self->sizes[0], group, length));
    *mean = statistics(c, groups, wk_last_dims(1), false, weight, eps, rstd);
    return result;
}

/** Lists every dimension but one in `room`, and returns the list. */
static wk_ints dims_except(const wk_tensor *self, int64_t kept, int64_t *room) {
    size_t count = 0;
    for (int d = 0; d < self->ndim; d++)
        if (d != kept) room[count++] = d;
    return (wk_ints){room, count};
}

wk_list *wk_op_native_batch_norm(wk_ctx *c, wk_tensor *self, wk_tensor *weight, wk_tensor *bias,
                                 double momentum, double eps, wk_tensor *running_mean,
                                 wk_tensor *running_var, bool training, bool has_reserve,
                                 bool is_functional) {
    if (is_functional) {
        running_mean = wk_clone(c, running_mean);
        running_var = wk_clone(c, running_var);
    }
    wk_tensor *result =
        wk_batch_norm(c, self, running_mean, running_var, WK_WEIGHT(weight), WK_BIAS(bias),
                      WK_TRAINING_IF(training), WK_MOMENTUM(momentum), WK_EPS(eps));
    wk_tensor *mean = wk_new_empty(c, weight ? weight : self, WK_LIST(0)), *rstd = mean;
    int64_t room[WK_MAX_DIMS];
    if (training) mean = statistics(c, self, dims_except(self, 1, room), false, weight, eps, &rstd);
    wk_tensor *reserve = wk_new_empty(c, self, WK_LIST(0), WK_DTYPE(WK_UINT8));

    wk_list *list = wk_ready(c) ? wk_list_new(c, 6) : NULL;
    if (!list) return NULL;
    wk_list_append(list, result);
    wk_list_append(list, mean);
    wk_list_append(list, rstd);
    if (has_reserve) wk_list_append(list, reserve);
    if (is_functional) {
        wk_list_append(list, running_mean);
        wk_list_append(list, running_var);
    }
    return list;
}
