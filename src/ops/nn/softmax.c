/** softmax and log_softmax. */
#include "ops/nn/nn.h"

#include <wick/ops.h>

static wk_tensor *composite(wk_ctx *c, wk_tensor *self, int dim, bool takes_log) {
    wk_reduced over = self->ndim ? wk_dims_between(self, dim, dim + 1) : (wk_reduced){0, true, 1};
    wk_tensor *wide = wk_widened(c, self);
    wk_dtype dtype = wk_compute_dtype(self->dtype);
    wk_tensor *gaps = wk_sub(c, wide, wk_reduce_to(c, wide, over, WK_REDUCE_MAX, dtype));
    wk_tensor *powers = wk_exp(c, gaps);
    wk_tensor *sums = wk_reduce_to(c, powers, over, WK_REDUCE_SUM, dtype);
    wk_tensor *result = takes_log ? wk_sub_(c, gaps, wk_log_(c, sums)) : wk_div_(c, powers, sums);
    return wk_dense_in(c, result, self->dtype);
}

static wk_tensor *softmax(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype, bool takes_log,
                          wk_tensor *dest) {
    if (!dtype) dtype = self->dtype;
    if (!wk_wrap_dim(c, self->ndim, &dim) || !wk_check_floating(c, dtype)) return NULL;
    self = wk_dense_in(c, self, dtype);
    if (!self) return NULL;

    const wk_backend *backend = wk_backend_of(self);
    int64_t count = wk_tensor_numel(self);
    if (count && !wk_has_primitive(self, WK_PRIMITIVE_SOFTMAX))
        return composite(c, self, (int)dim, takes_log);
    const wk_shape shape = wk_shape_of(self);
    wk_tensor *result = wk_new_result(c, dest, backend, dtype, &shape, NULL);
    if (!result || !count) return result;
    int64_t outer = wk_product(self->sizes, (int)dim), length = self->ndim ? self->sizes[dim] : 1;
    wk_softmax_problem problem;
    wk_problem_init(&problem.base, WK_PRIMITIVE_SOFTMAX, (const wk_tensor *[]){result, self}, 2);
    problem.takes_log = takes_log;
    problem.outer = outer;
    problem.length = length;
    problem.inner = count / outer / length;
    return wk_run_problem(c, &problem.base) ? result : NULL;
}

wk_tensor *wk_op_softmax(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype, wk_tensor *dest) {
    return softmax(c, self, dim, dtype, false, dest);
}

wk_tensor *wk_op_log_softmax(wk_ctx *c, wk_tensor *self, int64_t dim, wk_dtype dtype,
                             wk_tensor *dest) {
    return softmax(c, self, dim, dtype, true, dest);
}

static int64_t given_or_guessed(wk_ctx *c, const wk_tensor *self, const int64_t *dim) {
    if (dim) return *dim;
    int guess = self->ndim == 2 || self->ndim > 3;
    wk_warn(c, "leaving dim out is deprecated; pass dim=%d for this result", guess);
    return guess;
}

static wk_arg dtype_keyword(wk_dtype dtype) { return dtype ? WK_DTYPE(dtype) : WK_END; }

wk_tensor *wk_op_softmax_functional(wk_ctx *c, wk_tensor *self, const int64_t *dim,
                                    WK_UNUSED int64_t _stacklevel, wk_dtype dtype) {
    return wk_softmax(c, self, given_or_guessed(c, self, dim), dtype_keyword(dtype));
}

wk_tensor *wk_op_log_softmax_functional(wk_ctx *c, wk_tensor *self, const int64_t *dim,
                                        WK_UNUSED int64_t _stacklevel, wk_dtype dtype) {
    return wk_log_softmax(c, self, given_or_guessed(c, self, dim), dtype_keyword(dtype));
}
