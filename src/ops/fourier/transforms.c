/** The functions of wick.fft: their dimensions, lengths and normalizations. */
#include "ops/aten/aten.h"
#include "ops/fourier/fourier.h"

#include <math.h>
#include <string.h>

/** Cuts a dimension, or pads it with zeros. Passes NULL on. */
static wk_tensor *with_length(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t length) {
    if (!self || self->sizes[dim] == length) return self;
    if (self->sizes[dim] > length) return wk_narrow(c, self, dim, 0, length);
    int64_t pad[2 * WK_MAX_DIMS] = {0};
    const size_t count = 2 * (size_t)(self->ndim - dim);
    pad[count - 1] = length - self->sizes[dim];
    return wk_constant_pad_nd(c, self, pad, count);
}

/** `s` and `dim` may be NULL. A length of -1 is the input's own. */
static wk_tensor *transform(wk_ctx *c, wk_tensor *self, const wk_ints *s, const wk_ints *dim,
                            int64_t normalization, wk_fourier_kind kind, bool is_inverse) {
    if (normalization < WK_UNSCALED || normalization > WK_BY_N)
        return wk_fail(c, WK_EVALUE, "%" PRId64 " is no normalization", normalization);
    if (kind == WK_FOURIER_FROM_REAL && wk_dtype_is_complex(self->dtype))
        return wk_fail(c, WK_EDTYPE, "needs real numbers, not %s", wk_dtype_name(self->dtype));
    const size_t count = dim ? dim->count : s ? s->count : (size_t)self->ndim;
    if (s && s->count != count)
        return wk_fail(c, WK_ESHAPE, "s has %zu lengths, for %zu dimensions", s->count, count);
    if (dim && !wk_wrap_dims(c, self->ndim, *dim, NULL, &(uint32_t){0})) return NULL;
    if (count > (size_t)self->ndim)
        return wk_fail(c, WK_ESHAPE, "cannot transform %zu dimensions of shape %s", count,
                       wk_shape_text(self).chars);
    if (!count && kind != WK_FOURIER_COMPLEX)
        return wk_fail(c, WK_ESHAPE, "needs at least one dimension to transform");

    const wk_dtype real = wk_fourier_dtype(c, self->dtype);
    const wk_dtype dtype = kind == WK_FOURIER_FROM_REAL ? real : wk_complex_dtype(real);
    if (!count) return wk_to_dtype(c, self, dtype, WK_COPY);
    int64_t dims[WK_MAX_DIMS], n = 0;
    double points = 1;
    wk_tensor *input = self;
    for (size_t i = 0; i < count; i++) {
        dims[i] = dim ? dim->items[i] : (int64_t)i - (int64_t)count;
        dims[i] += dims[i] < 0 ? self->ndim : 0;
        const bool is_half = kind == WK_FOURIER_TO_REAL && i == count - 1;
        const int64_t size = self->sizes[dims[i]];
        n = s && s->items[i] != -1 ? s->items[i] : is_half ? wk_scale_stride(size - 1, 2) : size;
        if (n < 1)
            return wk_fail(c, WK_EVALUE,
                           "cannot transform %" PRId64 " points in dimension %" PRId64, n, dims[i]);
        input = with_length(c, input, dims[i], is_half ? n / 2 + 1 : n);
        points *= (double)n;
    }
    const double scales[] = {1, 1 / sqrt(points), 1 / points};
    if (input && input->dtype != dtype) input = wk_to_dtype(c, input, dtype);
    return wk_fourier_transform(c, input, NULL, dims, count, kind, n, is_inverse,
                                scales[normalization]);
}

wk_tensor *wk_op_transform_dims(wk_ctx *c, wk_tensor *self, const wk_ints *s, const wk_ints *dim,
                                const char *norm, wk_fourier_kind kind, bool is_inverse) {
    static const char *const norms[] = {"backward", "ortho", "forward"};
    int64_t index = 0;
    while (norm && index <= WK_BY_N && strcmp(norm, norms[index]) != 0) index++;
    if (index > WK_BY_N)
        return wk_fail(c, WK_EVALUE, "norm must be 'backward', 'ortho' or 'forward', not %s",
                       wk_quote(norm).chars);
    return transform(c, self, s, dim, is_inverse ? WK_BY_N - index : index, kind, is_inverse);
}

wk_tensor *wk_op_transform_dim(wk_ctx *c, wk_tensor *self, const int64_t *n, int64_t dim,
                               const char *norm, wk_fourier_kind kind, bool is_inverse) {
    if (n && *n < 1) return wk_fail(c, WK_EVALUE, "cannot transform %" PRId64 " points", *n);
    return wk_op_transform_dims(c, self, n ? &(wk_ints){n, 1} : NULL, &(wk_ints){&dim, 1}, norm,
                                kind, is_inverse);
}

wk_tensor *wk_op_complex_transform(wk_ctx *c, wk_tensor *self, wk_ints dim, int64_t normalization,
                                   bool forward) {
    return transform(c, self, NULL, &dim, normalization, WK_FOURIER_COMPLEX, !forward);
}

wk_tensor *wk_op_transform_from_real(wk_ctx *c, wk_tensor *self, wk_ints dim, int64_t normalization,
                                     bool onesided) {
    return transform(c, self, NULL, &dim, normalization,
                     onesided ? WK_FOURIER_FROM_REAL : WK_FOURIER_COMPLEX, false);
}

wk_tensor *wk_op_transform_to_real(wk_ctx *c, wk_tensor *self, wk_ints dim, int64_t normalization,
                                   int64_t last_dim_size) {
    if (!wk_check_ndim(c, dim.count)) return NULL;
    int64_t s[WK_MAX_DIMS];
    for (size_t i = 0; i < dim.count; i++) s[i] = i + 1 < dim.count ? -1 : last_dim_size;
    return transform(c, self, &(wk_ints){s, dim.count}, &dim, normalization, WK_FOURIER_TO_REAL,
                     true);
}

wk_tensor *wk_op_shift_halves(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool is_inverse) {
    if (dim && !wk_check_ndim(c, dim->count)) return NULL;
    const size_t count = !self->ndim ? 0 : dim ? dim->count : (size_t)self->ndim;
    if (!count) return wk_clone(c, self);
    int64_t dims[WK_MAX_DIMS], shifts[WK_MAX_DIMS];
    for (size_t i = 0; i < count; i++) {
        dims[i] = dim ? dim->items[i] : (int64_t)i;
        if (!wk_wrap_dim(c, self->ndim, &dims[i])) return NULL;
        shifts[i] = self->sizes[dims[i]] / (is_inverse ? -2 : 2);
    }
    return wk_roll(c, self, shifts, count, wk_arg_ints(WK_KEY_DIMS, dims, count));
}
