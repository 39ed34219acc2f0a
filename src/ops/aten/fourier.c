/** Complex Fourier transforms, as products with the transform's matrix. A line of n elements takes
 *  time, and the matrix takes memory, in proportion to n^2. */
#include "ops/aten/aten.h"

#include <math.h>
#include <string.h>

enum { UNSCALED, BY_ROOT_N, BY_N }; // ATen's normalizations

/** Angles are reduced as integers and computed in float64, so each entry is rounded only once. */
static wk_tensor *matrix_for(wk_ctx *c, wk_tensor *self, int64_t n, int64_t normalization,
                             bool forward) {
    wk_tensor *k = wk_arange(c, wk_int(c, 0), wk_int(c, n), WK_DEVICE(WK_CPU));
    wk_tensor *angles = wk_mul(c, wk_to_dtype(c, k, WK_FLOAT64),
                               wk_float(c, (forward ? -2 : 2) * acos(-1) / (double)n));
    const double scale = pow((double)n, -0.5 * (double)normalization);
    wk_tensor *roots = wk_polar(c, wk_full_like(c, angles, wk_float(c, scale)), angles);
    wk_tensor *powers = wk_remainder(c, wk_outer(c, k, k), wk_int(c, n));
    return wk_type_as(c, wk_take(c, roots, powers), self);
}

wk_tensor *wk_op_complex_transform(wk_ctx *c, wk_tensor *self, wk_ints dim, int64_t normalization,
                                   bool forward) {
    if (!wk_dtype_is_complex(self->dtype))
        return wk_fail(c, WK_EDTYPE, "needs complex numbers, not %s", wk_dtype_name(self->dtype));
    if (normalization < UNSCALED || normalization > BY_N)
        return wk_fail(c, WK_EVALUE, "%" PRId64 " is no normalization", normalization);
    int dims[WK_MAX_DIMS];
    uint32_t chosen;
    if (!wk_wrap_dims(c, self->ndim, dim, dims, &chosen)) return NULL;
    if (!dim.count || !self->ndim || !wk_tensor_numel(self)) return wk_clone(c, self);
    wk_tensor *result = self;
    for (size_t i = 0; i < dim.count; i++) {
        wk_tensor *matrix = matrix_for(c, self, self->sizes[dims[i]], normalization, forward);
        wk_tensor *lines = wk_matmul(c, wk_transpose(c, result, dims[i], -1), matrix);
        result = wk_transpose(c, lines, dims[i], -1);
    }
    return result;
}

/** Cuts a dimension, or pads it with zeros. A length of -1 leaves it. Passes NULL on. */
static wk_tensor *with_length(wk_ctx *c, wk_tensor *self, int64_t dim, int64_t length) {
    if (!self || !wk_wrap_dim(c, self->ndim, &dim)) return NULL;
    if (length == -1) return self;
    if (length < 1) return wk_fail(c, WK_EVALUE, "a length of %" PRId64 " is not positive", length);
    wk_tensor *lines = wk_transpose(c, self, dim, -1);
    return wk_transpose(c, wk_pad(c, lines, WK_LIST(0, length - self->sizes[dim])), dim, -1);
}

wk_tensor *wk_op_fftn(wk_ctx *c, wk_tensor *self, const wk_ints *s, const wk_ints *dim,
                      const char *norm) {
    static const char *const norms[] = {"backward", "ortho", "forward"};
    int64_t normalization = UNSCALED;
    while (normalization <= BY_N && strcmp(norm, norms[normalization]) != 0) normalization++;
    if (normalization > BY_N) return wk_fail(c, WK_EVALUE, "%s is no norm", wk_quote(norm).chars);
    const size_t count = dim ? dim->count : s ? s->count : (size_t)self->ndim;
    if (count > (size_t)self->ndim || (s && s->count != count))
        return wk_fail(c, WK_ESHAPE, "s and dim must have one length, of at most %d", self->ndim);

    int64_t dims[WK_MAX_DIMS];
    const bool is_wide = self->dtype == WK_FLOAT64 || self->dtype == WK_COMPLEX128;
    wk_tensor *input = wk_to_dtype(c, self, is_wide ? WK_COMPLEX128 : WK_COMPLEX64);
    for (size_t i = 0; i < count; i++) {
        dims[i] = dim ? dim->items[i] : (int64_t)i - (int64_t)count;
        if (s) input = with_length(c, input, dims[i], s->items[i]);
    }
    return input ? wk_op_complex_transform(c, input, (wk_ints){dims, count}, normalization, true)
                 : NULL;
}
