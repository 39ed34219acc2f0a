/** The norms that rescale each line of a tensor by itself: layer_norm, rms_norm and normalize. */
#include "iter/promote.h"
#include "ops/nn/nn.h"

#include <math.h>
#include <wick/ops.h>

typedef struct {
    bool centers;
    wk_ints shape;
    wk_tensor *weight, *bias;
    double eps;
} line_norm;

static bool check_parameter_shape(wk_ctx *c, const wk_tensor *parameter, const char *name,
                                  wk_ints shape) {
    if (!parameter || wk_has_sizes(parameter, (int)shape.count, shape.items)) return true;
    return wk_fail(c, WK_ESHAPE, "%s must be of normalized_shape %s, not %s", name,
                   wk_ints_text(shape.items, shape.count).chars, wk_shape_text(parameter).chars);
}

static bool check_shapes(wk_ctx *c, const wk_tensor *self, const line_norm *norm) {
    wk_ints shape = norm->shape;
    if (!shape.count) return wk_fail(c, WK_ESHAPE, "normalized_shape needs at least one size");
    bool fits = shape.count <= (size_t)self->ndim;
    for (size_t i = 0; fits && i < shape.count; i++)
        fits = self->sizes[(size_t)self->ndim - shape.count + i] == shape.items[i];
    if (!fits)
        return wk_fail(c, WK_ESHAPE, "the input's shape %s does not end with normalized_shape %s",
                       wk_shape_text(self).chars, wk_ints_text(shape.items, shape.count).chars);
    return check_parameter_shape(c, norm->weight, "the weight", shape) &&
           check_parameter_shape(c, norm->bias, "the bias", shape);
}

/** As in PyTorch, the squares are of the numbers themselves, and not of their magnitudes. */
static wk_tensor *complex_rms_norm(wk_ctx *c, wk_tensor *self, wk_reduced over,
                                   const line_norm *norm) {
    wk_tensor *mean = wk_reduce_to(c, wk_square(c, self), over, WK_REDUCE_MEAN, self->dtype);
    wk_tensor *result = wk_mul(c, self, wk_rsqrt_(c, wk_add_(c, mean, wk_float(c, norm->eps))));
    return norm->weight ? wk_mul_(c, result, norm->weight) : result;
}

static wk_tensor *composite(wk_ctx *c, wk_tensor *self, wk_reduced over, const line_norm *norm) {
    wk_dtype real = wk_compute_dtype(self->dtype);
    wk_tensor *result = wk_widened(c, self), *spread, *mean = NULL;
    if (norm->centers) {
        spread = wk_reduce(c, self, over,
                           (wk_reduce_request){WK_REDUCE_STD, {real, real}, 0, {NULL}}, &mean);
        result = wk_sub(c, result, mean);
    } else {
        spread = wk_div_(c, wk_reduce_to(c, self, over, WK_REDUCE_NORM_2, real),
                         wk_float(c, sqrt((double)over.count)));
    }
    result = wk_mul(c, result, wk_inverse_spread(c, spread, norm->eps));
    if (norm->weight) wk_mul_(c, result, norm->weight);
    if (norm->bias) wk_add_(c, result, norm->bias);
    return wk_dense_in(c, result, self->dtype);
}

static wk_tensor *normalize_lines(wk_ctx *c, wk_tensor *self, const line_norm *norm) {
    const wk_backend *backend = wk_backend_of(self);
    wk_reduced over = wk_dims_between(self, self->ndim - (int)norm->shape.count, self->ndim);
    int64_t count = wk_tensor_numel(self);
    if (count && wk_dtype_is_complex(self->dtype)) return complex_rms_norm(c, self, over, norm);
    if (count && !wk_has_primitive(self, WK_PRIMITIVE_NORMALIZE))
        return composite(c, self, over, norm);

    wk_tensor *result = wk_tensor_new(c, backend, self->dtype, self->ndim, self->sizes, NULL);
    if (!result || !count) return result;
    wk_dtype compute = wk_compute_dtype(self->dtype);
    const wk_tensor *operands[] = {result, wk_dense_in(c, self, self->dtype),
                                   wk_dense_in(c, norm->weight, compute),
                                   wk_dense_in(c, norm->bias, compute)};
    if (!wk_ready(c)) return NULL;
    wk_normalize_problem problem = {.centers = norm->centers,
                                    .eps = norm->eps,
                                    .lines = count / over.count,
                                    .length = over.count};
    wk_problem_init(&problem.base, WK_PRIMITIVE_NORMALIZE, operands, WK_COUNT_OF(operands));
    return wk_run_problem(c, &problem.base) ? result : NULL;
}

wk_tensor *wk_op_layer_norm(wk_ctx *c, wk_tensor *self, wk_ints normalized_shape, wk_tensor *weight,
                            wk_tensor *bias, double eps) {
    line_norm norm = {true, normalized_shape, weight, bias, eps};
    if (!check_shapes(c, self, &norm) || !wk_check_floating(c, self->dtype) ||
        !wk_check_norm_parameter_dtype(c, self, weight, "the weight") ||
        !wk_check_norm_parameter_dtype(c, self, bias, "the bias"))
        return NULL;
    return normalize_lines(c, self, &norm);
}

wk_tensor *wk_op_rms_norm(wk_ctx *c, wk_tensor *self, wk_ints normalized_shape, wk_tensor *weight,
                          const double *eps) {
    line_norm norm = {false, normalized_shape, weight, NULL,
                      eps ? *eps : wk_usual_rms_eps(self->dtype)};
    if (!check_shapes(c, self, &norm)) return NULL;
    if (!wk_dtype_is_complex(self->dtype) && !wk_check_floating(c, self->dtype)) return NULL;
    if (weight && !wk_can_cast(weight->dtype, self->dtype))
        return wk_fail(c, WK_EDTYPE, "a weight of dtype %s does not suit an input of %s",
                       wk_dtype_name(weight->dtype), wk_dtype_name(self->dtype));
    return normalize_lines(c, self, &norm);
}

/** The result is of the compute dtype. Passes NULL on. */
static wk_tensor *unit_vectors(wk_ctx *c, wk_tensor *self, double p, wk_ints dim, double eps) {
    self = wk_widened(c, self);
    wk_tensor *norms =
        wk_vector_norm(c, self, WK_ORD(p), WK_DIM_LIST(dim.items, dim.count), WK_KEEPDIM);
    return wk_div(c, self, wk_clamp_min(c, norms, wk_float(c, eps)));
}

wk_tensor *wk_op_normalize(wk_ctx *c, wk_tensor *self, double p, wk_ints dim, double eps) {
    return wk_to_dtype(c, unit_vectors(c, self, p, dim, eps), self->dtype);
}

wk_tensor *wk_op_cosine_similarity(wk_ctx *c, wk_tensor *x1, wk_tensor *x2, int64_t dim,
                                   double eps) {
    if (!(eps >= 0)) return wk_fail(c, WK_EVALUE, "eps must not be negative, and is %g", eps);
    wk_tensor *both[] = {x1, x2};
    wk_shape shape;
    wk_dtype dtype = wk_common_dtype(c, both, 2);
    if (!dtype || !wk_broadcast_shape(c, both, 2, &shape) || !wk_wrap_dim(c, shape.ndim, &dim))
        return NULL;
    if (!wk_dtype_is_float(dtype))
        return wk_fail(c, WK_EDTYPE, "needs floating-point inputs, not %s", wk_dtype_name(dtype));
    for (int i = 0; i < 2; i++) {
        // Broadcasting changes a norm only where it repeats elements along `dim`.
        wk_shape own = shape;
        for (int d = 0, at = both[i]->ndim - shape.ndim; d < shape.ndim; d++, at++)
            if (d != dim) own.sizes[d] = at < 0 ? 1 : both[i]->sizes[at];
        wk_tensor *wide = wk_to_dtype(c, both[i], wk_compute_dtype(dtype));
        both[i] = unit_vectors(c, wk_expand(c, wide, own.sizes, (size_t)own.ndim), 2,
                               (wk_ints){&dim, 1}, eps);
        if (!both[i]) return NULL;
    }
    return wk_to_dtype(c, wk_sum(c, wk_mul(c, both[0], both[1]), WK_DIM(dim)), dtype);
}
