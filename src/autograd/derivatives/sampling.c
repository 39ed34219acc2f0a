/** The derivatives of grid_sample and embedding_bag. */
#include "autograd/derivatives/derivatives.h"
#include "ops/nn/bags.h"
#include "ops/resizing/points.h"

void wk_sample_points_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *points,
                               int64_t mode, int64_t padding, bool align_corners,
                               wk_step_operand *to_self, wk_step_operand *to_points) {
    const int64_t channels = self->sizes[1];
    wk_point_taps taps;
    wk_find_point_taps(c, &taps, self, points, (wk_sample_mode)mode, (wk_sample_padding)padding,
                       align_corners);
    wk_tensor *planes = wk_flatten(c, self, WK_START_DIM(2)), *zero = wk_int(c, 0);
    wk_tensor *of_planes = wk_wants(to_self) ? wk_zeros_like(c, planes) : NULL;
    wk_tensor *of_points = wk_wants(to_points) ? wk_zeros_like(c, points) : NULL;
    const size_t mark = c->scope_count;
    for (int i = 0; i < taps.count; i++) {
        const wk_axis_tap tap = wk_point_tap(c, &taps, i, -1, channels);
        if (of_planes)
            wk_scatter_add_(c, of_planes, 2, tap.offset,
                            wk_where(c, tap.is_inside, wk_mul(c, grad, tap.weight), zero));
        if (of_points) {
            wk_tensor *dots = wk_sum(c, wk_mul(c, grad, wk_read_tap(c, planes, &tap)), WK_DIM(1));
            for (int axis = 0; axis < taps.dims; axis++) {
                wk_tensor *slopes = wk_point_tap(c, &taps, i, axis, channels).weight;
                wk_addcmul_(c, wk_select(c, of_points, 2, axis), dots, wk_select(c, slopes, 1, 0));
            }
        }
        wk_scope_drop(c, mark);
    }
    if (of_planes) wk_give(c, to_self, wk_reshape_as(c, of_planes, self));
    if (of_points) wk_give(c, to_points, of_points);
}

wk_tensor *wk_sum_bags_backward(wk_ctx *c, wk_tensor *total, wk_tensor *grad, wk_tensor *indices,
                                wk_tensor *bounds, wk_tensor *scales, int64_t padding_idx,
                                bool averages, bool scale_grad_by_freq) {
    if (averages) grad = wk_div(c, grad, wk_bag_divisors(c, bounds, indices, padding_idx));
    grad = wk_index_select(c, grad, 0, wk_bag_numbers(c, bounds, indices));
    if (scales) grad = wk_mul(c, grad, wk_unsqueeze(c, scales, 1));
    grad = wk_type_as(c, grad, total);
    return wk_ready(c)
               ? wk_embedding_backward(c, total, grad, indices,
                                       padding_idx < 0 ? NULL : &padding_idx, scale_grad_by_freq)
               : NULL;
}

wk_tensor *wk_bag_scales_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight, wk_tensor *indices,
                                  wk_tensor *bounds, int64_t padding_idx) {
    grad = wk_index_select(c, wk_widened(c, grad), 0, wk_bag_numbers(c, bounds, indices));
    wk_tensor *dots = wk_sum(c, wk_mul(c, grad, wk_embedding(c, indices, weight)), WK_DIM(1));
    return wk_where(c, wk_eq(c, indices, wk_int(c, padding_idx)), wk_int(c, 0), dots);
}
