/** What the formulas in ops/ call, beyond operators. A formula's `name(...)` is wk_name(c, ...).
 *
 *  All are made of public operators, so they run on any device and can be differentiated again.
 *  None writes to its arguments, except to a formula's `accumulated`. A gradient that one returns
 * may be in any dtype, and of a shape that wk_give can sum or expand. While an error is pending,
 * those that a formula gives another call's result do nothing. */
#pragma once

#include "autograd/strided.h"
#include "ops/nn/nn.h"
#include "tensor/primitives/conv.h"

#include <string.h>
#include <wick/ops.h>

// common.c

/** Converts to the dtype that the step's pointwise row computes in, keeping a real tensor real.
 *  Passes NULL on. */
wk_tensor *wk_promoted(wk_ctx *c, const wk_step *s, wk_tensor *self);

/** `conj`, but a number stays one. */
wk_tensor *wk_conjugated(wk_ctx *c, wk_tensor *self);

/** grad * conj(factor). */
wk_tensor *wk_scaled(wk_ctx *c, wk_tensor *grad, const wk_number *factor);

/** a / b for a real b, but 0 where b is. */
wk_tensor *wk_divided(wk_ctx *c, wk_tensor *a, wk_tensor *b);

/** One zero, or a row-major tensor of them, with the gradient's dtype and device. */
wk_tensor *wk_zeros_for(wk_ctx *c, wk_tensor *grad);
wk_tensor *wk_blank(wk_ctx *c, const wk_tensor_meta *meta, wk_tensor *grad);

/** A formula's `accumulated`: the operand's gradient so far, or new zeros if it has none. */
WK_INLINE wk_tensor *wk_accumulated(wk_ctx *c, const wk_step_operand *operand, wk_tensor *grad) {
    return operand->total ? operand->total : wk_blank(c, operand->meta, grad);
}

/** Fails, for an operator that has no derivative although its result depends on its input. */
wk_tensor *wk_refusal(wk_ctx *c, const char *name);

/** An `out=` argument that reuses a finished temporary. It is None while recording, since the graph
 *  may have saved that tensor, and while steps are fused, which then store no temporary. */
WK_INLINE wk_arg wk_reusing(const wk_ctx *c, wk_tensor *temporary) {
    return c->records || c->recorder || !temporary ? wk_arg_of(WK_KEY_OUT, WK_KIND_NONE, 0)
                                                   : WK_OUT(temporary);
}

WK_INLINE bool wk_is_text(const char *text, const char *wanted) {
    return text && !strcmp(text, wanted);
}

/** Makes non-negative a dimension that the forward call has checked. */
WK_INLINE int64_t wk_wrapped(int64_t dim, size_t ndim) {
    return dim >= 0 ? dim : dim + wk_imax((int64_t)ndim, 1);
}

WK_INLINE int64_t wk_count_in(wk_ints shape) { return wk_product(shape.items, (int)shape.count); }

// pointwise.c

/** The input, clamped to a range beyond which every activation's slope is constant. An infinity
 *  then cannot meet a zero and make NaN. */
wk_tensor *wk_moderated(wk_ctx *c, wk_tensor *self);

/** The derivatives of sigmoid, for complex numbers too; of gelu_tanh_slope, sinc and digamma. */
wk_tensor *wk_logistic_slope(wk_ctx *c, wk_tensor *self);
wk_tensor *wk_gelu_tanh_curvature(wk_ctx *c, wk_tensor *self);
wk_tensor *wk_sinc_slope(wk_ctx *c, wk_tensor *self);
wk_tensor *wk_trigamma(wk_ctx *c, wk_tensor *self);
wk_tensor *wk_erfcx_slope(wk_ctx *c, wk_tensor *self, wk_tensor *result);

/** value / x, for a function whose slope at 0 is 1/2, as that of a Bessel function of order 1. */
wk_tensor *wk_over_argument(wk_ctx *c, wk_tensor *value, wk_tensor *x);

/** Fails, for a parameter in which the derivative has no closed form. */
wk_tensor *wk_no_derivative(wk_ctx *c, const char *parameter);

/** The gradient where `a` is not less than `b`, but half of it where they are equal. */
wk_tensor *wk_share_of_greater(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *b);
wk_tensor *wk_clamp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *min,
                             wk_tensor *max);

wk_tensor *wk_pow_base_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *exponent);
wk_tensor *wk_pow_exponent_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self,
                                    wk_tensor *exponent, wk_tensor *result);
wk_tensor *wk_logit_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const double *eps);
wk_tensor *wk_frexp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *exponent);

// reductions.c

/** The dimensions that a reduction took. */
typedef struct {
    wk_shape kept; // the input's shape, with 1 for each
    int64_t dims[WK_MAX_DIMS];
    size_t dim_count;
    int64_t count; // of the elements that made one result
} wk_over;

/** NULL or an empty list means all. */
wk_over wk_over_dims(const wk_tensor_meta *meta, const wk_ints *dim);

/** A result or its gradient with all the input's dimensions; and a sum in that shape. */
wk_tensor *wk_kept(wk_ctx *c, wk_tensor *result, const wk_over *over);
wk_tensor *wk_total(wk_ctx *c, wk_tensor *self, const wk_over *over);

/** Divides the gradient equally among the elements that equal the result. */
wk_tensor *wk_shared_by_equals(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                               const wk_over *over);

/** The gradient of std, or of var if `std` is NULL. */
wk_tensor *wk_spread_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *std,
                              const wk_over *over, bool unbiased, const wk_number *correction);
wk_tensor *wk_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                            const wk_number *order, const wk_over *over);
wk_tensor *wk_logsumexp_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *result,
                                 const wk_over *over);

/** The gradient of cdist for x1. */
wk_tensor *wk_distances_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *x1, wk_tensor *x2,
                                 wk_tensor *result, double p, bool by_product);

// running_products.c

wk_tensor *wk_prod_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const wk_over *over);
wk_tensor *wk_cumprod_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, int64_t dim);

// quantile.c

void wk_quantile_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *q,
                          const int64_t *dim, const char *interpolation, bool skips_nan,
                          wk_step_operand *to_self, wk_step_operand *to_q);

// shapes.c

void wk_cat_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts, int64_t dim);
void wk_hstack_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts);
void wk_stack_backward(wk_ctx *c, wk_tensor *grad, wk_step_operands parts, int64_t dim);
void wk_diff_backward(wk_ctx *c, wk_tensor *grad, int64_t n, int64_t dim, wk_step_operand *prepend,
                      wk_step_operand *self, wk_step_operand *append);
wk_tensor *wk_permute_backward(wk_ctx *c, wk_tensor *grad, wk_ints dims);
wk_tensor *wk_repeat_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape);
wk_tensor *wk_roll_backward(wk_ctx *c, wk_tensor *grad, wk_ints shifts, const wk_ints *dims);
wk_tensor *wk_pad_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_ints pad,
                           const char *mode);
wk_tensor *wk_view_as_real_backward(wk_ctx *c, wk_tensor *grad);

// fourier.c

/** The adjoint of the row fourier_transform, with no window. */
wk_tensor *wk_fourier_adjoint(wk_ctx *c, wk_tensor *grad, wk_ints dim, int64_t kind, int64_t n,
                              bool is_inverse, double scale);

/** The frames, of that shape, that overlap_add summed to a signal like `grad`. */
wk_tensor *wk_frames_of(wk_ctx *c, wk_tensor *grad, wk_ints shape, int64_t hop);

// indexing.c

/** Pads the tensor with zeros, at the end of each dimension, to this shape. */
wk_tensor *wk_cornered(wk_ctx *c, wk_tensor *self, wk_ints shape);
wk_tensor *wk_indexed_by(wk_ctx *c, wk_tensor *self, wk_tensors indices);

wk_tensor *wk_masked_scatter_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *mask, wk_ints shape);
wk_tensor *wk_take_along_dim_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                      const int64_t *dim);
wk_tensor *wk_repeat_interleave_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape,
                                         wk_tensor *repeats, const int64_t *dim);
wk_tensor *wk_repeat_evenly_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int64_t repeats,
                                     const int64_t *dim);

/** Adds to a view of `accumulated`. That is still all zeros unless `has_total`. */
wk_tensor *wk_add_to_part(wk_ctx *c, wk_tensor *part, wk_tensor *grad, bool has_total);

/** Adds the weight's gradient to `total`. */
wk_tensor *wk_embedding_backward(wk_ctx *c, wk_tensor *total, wk_tensor *grad, wk_tensor *indices,
                                 const int64_t *padding_idx, bool scale_grad_by_freq);

wk_tensor *wk_sum_of_taps_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                   wk_tensor *weights);
wk_tensor *wk_scatter_reduce_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, int64_t dim,
                                      wk_tensor *index, wk_tensor *src, const char *reduce,
                                      bool include_self, bool is_for_src);

// products.c: each takes the metadata of the factor whose gradient it gives, and the other factor

wk_tensor *wk_matmul_left_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *left,
                                   wk_tensor *right);
wk_tensor *wk_matmul_right_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *left,
                                    const wk_tensor_meta *right);
wk_tensor *wk_linear_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight);
wk_tensor *wk_linear_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                     const wk_tensor_meta *weight);

// contractions.c, likewise

wk_tensor *wk_tensordot_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *own,
                                 wk_tensor *other, wk_ints own_dims, wk_ints other_dims,
                                 bool is_second);
wk_tensor *wk_inner_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *own,
                             wk_tensor *other, bool is_second);
void wk_einsum_backward(wk_ctx *c, wk_tensor *grad, const char *equation, wk_tensors operands,
                        wk_step_operands to_operands);

// factorisations.c

wk_tensor *wk_cholesky_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *factor, bool upper);
wk_tensor *wk_cholesky_factor_backward(wk_ctx *c, wk_tensor *for_b, wk_tensor *x, wk_tensor *factor,
                                       bool upper);
void wk_solve_triangular_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *x,
                                  bool upper, bool left, bool is_unit, wk_step_operand *to_a,
                                  wk_step_operand *to_b);
void wk_solve_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *a, wk_tensor *x,
                       wk_step_operand *to_a, wk_step_operand *to_b);
wk_tensor *wk_det_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *det);
wk_tensor *wk_slogdet_backward(wk_ctx *c, wk_tensor *for_sign, wk_tensor *for_logarithm,
                               wk_tensor *self, wk_tensor *sign);
wk_tensor *wk_lu_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *lu, wk_tensor *pivots);
wk_tensor *wk_qr_backward(wk_ctx *c, wk_tensor *for_Q, wk_tensor *for_R, wk_tensor *Q, wk_tensor *R,
                          const char *mode);
void wk_reflect_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *vectors, wk_tensor *tau,
                         wk_tensor *other, bool adjoint, wk_step_operand *to_vectors,
                         wk_step_operand *to_tau);

// spectra.c

wk_tensor *wk_eigh_backward(wk_ctx *c, wk_tensor *for_values, wk_tensor *for_V, wk_tensor *values,
                            wk_tensor *V);
wk_tensor *wk_eigvalsh_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, const char *UPLO);
wk_tensor *wk_eig_backward(wk_ctx *c, wk_tensor *for_values, wk_tensor *for_V, wk_tensor *values,
                           wk_tensor *V);
wk_tensor *wk_eigvals_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *values);
wk_tensor *wk_svd_backward(wk_ctx *c, wk_tensor *for_U, wk_tensor *for_S, wk_tensor *for_Vh,
                           wk_tensor *U, wk_tensor *S, wk_tensor *Vh);
wk_tensor *wk_svdvals_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self);
wk_tensor *wk_pinv_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *A, wk_tensor *P);
void wk_least_squares_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *A, wk_tensor *b, double rcond,
                               const char *driver, wk_step_operand *to_A, wk_step_operand *to_b);

// norms.c

wk_tensor *wk_softmax_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *result, int64_t dim);
wk_tensor *wk_log_softmax_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *result, int64_t dim);
wk_tensor *wk_log_softmax_at_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *grad_logs,
                                      wk_tensor *logs, int64_t dim, wk_tensor *index);
void wk_layer_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_ints shape,
                            wk_tensor *weight, double eps, wk_step_operand *to_self,
                            wk_step_operand *to_weight);
void wk_rms_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_ints shape,
                          wk_tensor *weight, const double *eps, wk_step_operand *to_self,
                          wk_step_operand *to_weight);
void wk_channel_norm_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *mean,
                              wk_tensor *scale, wk_tensor *weight, int64_t groups, double eps,
                              wk_step_operand *to_self, wk_step_operand *to_weight,
                              wk_step_operand *to_bias);

// convolution.c: `shape` is that of the tensor whose gradient it gives

wk_tensor *wk_convolution_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                         wk_ints shape, wk_ints stride, wk_ints padding,
                                         wk_ints dilation, int64_t groups);
wk_tensor *wk_transposed_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                        wk_ints shape, wk_ints stride, wk_ints padding,
                                        wk_ints dilation, int64_t groups);
wk_tensor *wk_convolution_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                          wk_ints shape, wk_ints stride, wk_ints padding,
                                          wk_ints dilation, int64_t groups);
wk_tensor *wk_named_padding_input_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight,
                                           wk_ints shape, wk_ints stride, const char *padding,
                                           wk_ints dilation, int64_t groups);
wk_tensor *wk_named_padding_weight_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *input,
                                            wk_ints shape, wk_ints stride, const char *padding,
                                            wk_ints dilation, int64_t groups);
wk_tensor *wk_convolution_bias_backward(wk_ctx *c, wk_tensor *grad, int weight_ndim);

// correlation.c

/** The gradient of a weight with those sizes as images, in any shape, from images that are not
 *  empty. Does nothing while an error is pending. */
wk_tensor *wk_correlate(wk_ctx *c, wk_tensor *grad, wk_tensor *input, const int64_t *sizes,
                        const wk_window *window, int64_t groups);

// pooling.c: `dims` counts those that the window slides along

wk_tensor *wk_max_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, wk_tensor *indices,
                                int dims, wk_ints dilation);
wk_tensor *wk_avg_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int dims,
                                wk_ints kernel_size, const wk_ints *stride, wk_ints padding,
                                bool ceil_mode, bool count_include_pad,
                                const int64_t *divisor_override);
wk_tensor *wk_adaptive_avg_pool_backward(wk_ctx *c, wk_tensor *grad, wk_ints shape, int dims);

// sampling.c

void wk_sample_points_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *self, wk_tensor *points,
                               int64_t mode, int64_t padding, bool align_corners,
                               wk_step_operand *to_self, wk_step_operand *to_points);
wk_tensor *wk_sum_bags_backward(wk_ctx *c, wk_tensor *total, wk_tensor *grad, wk_tensor *indices,
                                wk_tensor *bounds, wk_tensor *scales, int64_t padding_idx,
                                bool averages, bool scale_grad_by_freq);
wk_tensor *wk_bag_scales_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *weight, wk_tensor *indices,
                                  wk_tensor *bounds, int64_t padding_idx);

// sequences.c

void wk_recur_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *states, wk_tensor *gates,
                       wk_tensor *weight, wk_tensor *bias, wk_tensor *projection,
                       wk_ints batch_sizes, int64_t cell_kind, bool reverse,
                       wk_step_operand *to_gates, wk_step_operand *to_initial,
                       wk_step_operand *to_weight, wk_step_operand *to_bias,
                       wk_step_operand *to_projection);
wk_tensor *wk_ctc_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *log_probs, wk_tensor *labels,
                           wk_tensor *input_lengths, wk_tensor *last_states, wk_tensor *losses,
                           wk_tensor *alphas, bool zero_infinity);

// attention.c

void wk_attention_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *query, wk_tensor *key,
                           wk_tensor *value, wk_tensor *mask, double dropout_p, bool is_causal,
                           double scale, int64_t seed, wk_step_operand *to_query,
                           wk_step_operand *to_key, wk_step_operand *to_value,
                           wk_step_operand *to_mask);
