/** The layers whose ATen overloads have other parameters than their public functions. */
#include "ops/aten/aten.h"
#include "ops/nn/nn.h"
#include "ops/resizing/resample.h"

wk_tensor *wk_op_convolution(wk_ctx *c, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                             wk_ints stride, wk_ints padding, wk_ints dilation, bool transposed,
                             wk_ints output_padding, int64_t groups) {
    typedef wk_tensor *function(wk_ctx *, wk_tensor *, wk_tensor *, const wk_arg *);
    static function *const functions[2][3] = {
        {wk_conv1d, wk_conv2d, wk_conv3d},
        {wk_conv_transpose1d, wk_conv_transpose2d, wk_conv_transpose3d},
    };
    if (weight->ndim < 3 || weight->ndim > 5)
        return wk_fail(c, WK_ESHAPE, "the weight must have 3 to 5 dimensions, not shape %s",
                       wk_shape_text(weight).chars);
    const wk_arg keywords[] = {
        WK_BIAS(bias),
        WK_STRIDE_LIST(stride.items, stride.count),
        WK_PADDING_LIST(padding.items, padding.count),
        WK_DILATION_LIST(dilation.items, dilation.count),
        WK_GROUPS(groups),
        transposed ? WK_OUTPUT_PADDING_LIST(output_padding.items, output_padding.count) : WK_END,
        WK_END,
    };
    return functions[transposed][weight->ndim - 3](c, input, weight, keywords);
}

static bool is_one(const wk_number *number) {
    return number->kind != WK_KIND_COMPLEX && wk_number_real(number) == 1;
}

wk_tensor *wk_op_scaled_elu(wk_ctx *c, wk_tensor *self, const wk_number *alpha,
                            const wk_number *scale, const wk_number *input_scale) {
    wk_tensor *factor = wk_number_tensor(c, alpha);
    if (is_one(scale) && is_one(input_scale)) return wk_elu(c, self, WK_ALPHA(factor));
    if (!wk_check_floating(c, self->dtype)) return NULL;
    wk_tensor *wide = wk_widened(c, self), *is_positive = wk_gt(c, self, wk_int(c, 0));
    wk_tensor *negatives = wk_masked_fill(c, wide, is_positive, wk_int(c, 0));
    wk_tensor *curve = wk_expm1(c, wk_mul(c, negatives, wk_number_tensor(c, input_scale)));
    wk_tensor *result = wk_where(c, is_positive, wide, wk_mul(c, curve, factor));
    return wk_to_dtype(c, wk_mul(c, result, wk_number_tensor(c, scale)), self->dtype);
}

wk_tensor *wk_op_scaled_elu_(wk_ctx *c, wk_tensor *self, const wk_number *alpha,
                             const wk_number *scale, const wk_number *input_scale) {
    if (is_one(scale) && is_one(input_scale))
        return wk_elu_(c, self, WK_ALPHA(wk_number_tensor(c, alpha)));
    return wk_copy_(c, self, wk_op_scaled_elu(c, self, alpha, scale, input_scale));
}

wk_tensor *wk_op_safe_softmax(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype) {
    wk_tensor *zero = wk_int(c, 0);
    wk_tensor *is_hidden = wk_all(c, wk_isneginf(c, self), WK_DIM(dim), WK_KEEPDIM);
    wk_tensor *scores = wk_masked_fill(c, self, is_hidden, zero);
    return wk_masked_fill(c, wk_softmax(c, scores, dim, dtype ? WK_DTYPE(dtype) : WK_END),
                          is_hidden, zero);
}

wk_tensor *wk_op_dropout_with_mask(wk_ctx *c, wk_tensor *self, double p, bool train,
                                   wk_tensor **mask) {
    if (!wk_check_dropout_rate(c, p)) return NULL;
    if (train && wk_tensor_numel(self))
        return wk_check_floating(c, self->dtype)
                   ? wk_native_dropout(c, self, wk_dropout_scale(c, p), p, NULL, mask)
                   : NULL;
    *mask = wk_ones_like(c, self, WK_DTYPE(WK_BOOL));
    return wk_clone(c, self);
}

wk_tensor *wk_op_embedding_rows(wk_ctx *c, wk_tensor *weight, wk_tensor *indices,
                                int64_t padding_idx, bool scale_grad_by_freq) {
    return wk_embedding(c, indices, weight, WK_SCALE_GRAD_BY_FREQ_IF(scale_grad_by_freq),
                        padding_idx < 0 ? WK_END : WK_PADDING_IDX(padding_idx));
}

wk_tensor *wk_op_embedding_renorm_(wk_ctx *c, wk_tensor *self, wk_tensor *indices, double max_norm,
                                   double norm_type) {
    wk_embedding(c, indices, wk_detach(c, self), WK_MAX_NORM(max_norm), WK_NORM_TYPE(norm_type));
    return wk_ready(c) ? self : NULL;
}

wk_tensor *wk_op_upsample(wk_ctx *c, wk_tensor *self, wk_ints output_size, const char *mode,
                          const bool *align_corners, bool antialias, double scales_d,
                          double scales_h, double scales_w) {
    const double scales[WK_MAX_RESIZED_AXES] = {scales_d, scales_h, scales_w};
    const size_t count = (size_t)wk_imin((int64_t)output_size.count, WK_MAX_RESIZED_AXES);
    const wk_floats factors = {scales + WK_MAX_RESIZED_AXES - count, count};
    return wk_resize_images(c, self, &output_size, &factors, mode, align_corners, false, antialias);
}
