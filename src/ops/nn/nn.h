/** What the operators of neural networks share. */
#pragma once

#include "ops/generated/internal.h"
#include "ops/random/random.h"
#include "ops/reductions/reduce.h"
#include "tensor/primitives/nn.h"

/** The tensor in the dtype that arithmetic on it is done in. Passes NULL on. */
wk_tensor *wk_widened(wk_ctx *c, wk_tensor *self);

/** False if no element is NaN, or on an error. It waits for the device, and may also be true of
 *  infinities and of elements whose sum overflows. */
bool wk_may_hold_nan(wk_ctx *c, wk_tensor *self);

/** Channels-last for a tensor of 4 or 5 dimensions that lies in that order, else row-major. */
wk_memory_format wk_format_to_keep(const wk_tensor *self);

/** Fails unless a weight or the like is absent, or of the input's dtype or its compute dtype. */
bool wk_check_parameter_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *parameter,
                              const char *name);

/** The same for a norm's weight, bias or statistics, which may also be 16-bit floats beside a
 *  float32 input. */
bool wk_check_norm_parameter_dtype(wk_ctx *c, const wk_tensor *self, const wk_tensor *parameter,
                                   const char *name);

/** What to multiply deviations by: 1 / sqrt(spread^2 + eps), with no overflow on the way. */
wk_tensor *wk_inverse_spread(wk_ctx *c, wk_tensor *spread, double eps);

/** The eps of rms_norm, unless one is given. */
WK_INLINE double wk_usual_rms_eps(wk_dtype dtype) {
    return wk_dtype_epsilon(wk_compute_dtype(dtype));
}

/** Fails unless each element of an int64 tensor is from 0 to count - 1. Passes NULL on. */
bool wk_check_classes(wk_ctx *c, wk_tensor *classes, int64_t count, wk_code refusal);

/** Fails unless the weight is a matrix that has the row padding_idx, which may be NULL. */
bool wk_check_embedding(wk_ctx *c, const wk_tensor *weight, const int64_t *padding_idx);

bool wk_check_dropout_rate(wk_ctx *c, double p);

/** What dropout multiplies the elements that it keeps by. */
wk_tensor *wk_dropout_scale(wk_ctx *c, double p);

/** The dimensions from `first` to `end` - 1, to be reduced and kept. */
WK_INLINE wk_reduced wk_dims_between(const wk_tensor *self, int first, int end) {
    return (wk_reduced){(1U << end) - (1U << first), true,
                        wk_product(self->sizes + first, end - first)};
}
