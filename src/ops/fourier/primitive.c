/** The internal row that every transform goes through, a dimension at a time. */
#include "ops/fourier/fourier.h"

static wk_fourier_operand operand_of(const wk_tensor *self) {
    wk_fourier_operand operand = {wk_tensor_data(self), self->storage, {0}};
    for (int d = 0; d < self->ndim; d++)
        operand.strides[d] =
            wk_scale_stride(self->strides[d], wk_dtype_is_complex(self->dtype) + 1);
    return operand;
}

static wk_tensor *new_output(wk_ctx *c, const wk_tensor *self, const wk_fourier_problem *p) {
    wk_shape shape = wk_shape_of(self);
    const int64_t n = p->sizes[p->dim];
    shape.sizes[p->dim] = p->kind == WK_FOURIER_FROM_REAL ? n / 2 + 1 : n;
    const wk_dtype dtype = p->kind == WK_FOURIER_TO_REAL ? p->dtype : wk_complex_dtype(p->dtype);
    if (!wk_shape_from(c, &shape, shape.sizes, (size_t)shape.ndim)) return NULL;
    return wk_tensor_new(c, wk_backend_of(self), dtype, shape.ndim, shape.sizes, NULL);
}

/** Completes the problem, and solves it. A complex transform overwrites a temporary. */
static wk_tensor *transformed(wk_ctx *c, wk_tensor *self, bool is_temporary, wk_fourier_problem *p,
                              int64_t n, wk_tensor *window) {
    const wk_backend *backend = wk_backend_of(self);
    for (int d = 0; d < self->ndim; d++) p->sizes[d] = self->sizes[d];
    if (p->kind == WK_FOURIER_TO_REAL) p->sizes[p->dim] = n;
    if (!wk_tensor_numel(self)) return new_output(c, self, p);
    if (!backend->fourier) {
        wk_tensor *input = window ? wk_mul(c, self, window) : self;
        wk_tensor *sums =
            wk_transform_by_products(c, input, p->dim, p->kind, p->sizes[p->dim], p->is_inverse);
        return wk_contiguous(c, wk_mul(c, sums, wk_float(c, p->scale)));
    }
    wk_tensor *output =
        is_temporary && p->kind == WK_FOURIER_COMPLEX ? self : new_output(c, self, p);
    if (!output) return NULL;
    p->input = operand_of(self);
    p->output = operand_of(output);
    p->window = window ? operand_of(window) : (wk_fourier_operand){0};
    return backend->fourier(c, p) ? output : NULL;
}

wk_tensor *wk_op_fourier_transform(wk_ctx *c, wk_tensor *self, wk_tensor *window, wk_ints dim,
                                   int64_t kind, int64_t n, bool is_inverse, double scale) {
    wk_fourier_problem p = {.is_inverse = is_inverse,
                            .dtype = wk_part_dtype(self->dtype),
                            .scale = scale,
                            .ndim = self->ndim};
    if (window && !(window = wk_dense_in(c, window, p.dtype))) return NULL;
    const size_t mark = c->scope_count, last = dim.count - 1;
    wk_tensor *result = self;
    for (size_t i = 0; i <= last && result; i++) {
        const size_t at = kind == WK_FOURIER_TO_REAL ? i : last - i; // the real side is outermost
        p.dim = (int)dim.items[at];
        p.kind = at == last ? (wk_fourier_kind)kind : WK_FOURIER_COMPLEX;
        result = wk_scope_drop_but(c, mark, transformed(c, result, i > 0, &p, n, window));
        p.scale = 1;
    }
    return result;
}
